"""Ordinary series that a short autoregression describes badly, with and without a link."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
lazy from scipy import signal

from sklearn_causality._numerics.device import Array
from sklearn_causality.datasets._bunch import BURN_IN, autoregress, past

Series = dict[str, Array]
Simulate = Callable[[Generator, int], Series]


def _twice(draw: Callable[..., Array], **settings: float) -> Simulate:
    """Make x and y independent draws of one process."""
    return lambda rng, n: {name: draw(rng, n, **settings) for name in "xy"}


def _noise(rng: Generator, n: int, memory: float = 0.5) -> Array:
    return autoregress(rng.standard_normal(n), memory)


def _clock(n: int) -> Array:
    """Run from 0 to 1 over the rows that are kept."""
    return (np.arange(n) - BURN_IN) / (n - BURN_IN)


def _with_gaps(rng: Generator, values: Array, share: float) -> Array:
    return np.where(rng.random(len(values)) < share, np.nan, values)


def _seasonal(rng: Generator, n: int, period: int, gaps: float = 0.0) -> Array:
    values = autoregress(_noise(rng, n + 20 * period), *[0.0] * (period - 1), 0.8)[-n:]
    return _with_gaps(rng, values, gaps)


def _yearly(rng: Generator, n: int) -> Array:
    return _noise(rng, n) + 2 * np.sin(2 * np.pi * np.arange(n) / 365)


def _shifted(rng: Generator, n: int, shared: bool, slope: float = 0.0) -> Series:
    dates = rng.uniform(0.2, 0.8, 2)[[0, 1 - shared]]
    x, y = (_noise(rng, n) + 3 * (_clock(n) > date) + slope * _clock(n) for date in dates)
    return {"x": x, "y": y}


def _overlapping(rng: Generator, n: int) -> Array:
    return signal.lfilter(np.ones(12), 1, rng.standard_normal(n))


def _correlated(rng: Generator, n: int, correlation: float) -> tuple[Array, Array]:
    first, second = rng.standard_normal((2, n))
    return first, correlation * first + np.sqrt(1 - correlation**2) * second


def _moving_average(rng: Generator, n: int) -> Series:
    own, shock = _correlated(rng, n, 0.7)
    return {"x": autoregress(own, 0.8), "y": shock - 0.9 * past(shock)}


def _narrow_band(rng: Generator, n: int) -> Array:
    sections = signal.butter(4, [8, 12], "bandpass", fs=250, output="sos")
    return signal.sosfilt(sections, rng.standard_normal(n + 1000))[-n:]


def _cumulative_counts(rng: Generator, n: int) -> Array:
    peak, width = rng.uniform(0.3, 0.7), rng.uniform(0.1, 0.2)
    return rng.poisson(1 + 100 * np.exp(-(((_clock(n) - peak) / width) ** 2))).cumsum() * 1.0


def _logistic_map(rng: Generator, n: int) -> Array:
    values = [rng.uniform(0.1, 0.9)]
    for _ in range(n - 1):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return np.array(values)


def _linear(
    rng: Generator,
    n: int,
    cause_memory: float,
    memory: float,
    slope: float,
    correlation: float = 0.0,
    delay: int = 1,
    gaps: float = 0.0,
) -> Series:
    own, shock = _correlated(rng, n, correlation)
    x = autoregress(own, cause_memory)
    y = autoregress(slope * past(x, delay) + shock, memory)
    return {"x": _with_gaps(rng, x, gaps), "y": _with_gaps(rng, y, gaps)}


def _two_lags(rng: Generator, n: int) -> Series:
    x = _noise(rng, n, 0.4)
    return {"x": x, "y": autoregress(0.25 * past(x) * past(x, 2) + rng.standard_normal(n), 0.4)}


_VALUATION = partial(_linear, cause_memory=0.98, memory=0.0, correlation=-0.95)

AWKWARD_NULLS: dict[str, Simulate] = {
    **{f"period_{period}": _twice(_seasonal, period=period) for period in (12, 24, 52)},
    "period_7_with_gaps": _twice(_seasonal, period=7, gaps=0.05),
    "yearly_cycle": _twice(_yearly),
    "trends": _twice(lambda rng, n: _noise(rng, n) + 5 * _clock(n)),
    "shared_shift": partial(_shifted, shared=True),
    "separate_shifts": partial(_shifted, shared=False),
    "trends_and_shift": partial(_shifted, shared=True, slope=5.0),
    "overlapping_sums": _twice(_overlapping),
    "moving_average": _moving_average,
    "twice_integrated": _twice(lambda rng, n: rng.standard_normal(n).cumsum().cumsum()),
    "forward_filled": _twice(lambda rng, n: np.repeat(_noise(rng, n, 0.8), 5)[:n]),
    "narrow_band": _twice(_narrow_band),
    "cumulative_counts": _twice(_cumulative_counts),
    "logistic_maps": _twice(_logistic_map),
    "endogenous_ratio": partial(_VALUATION, slope=0.0),
    "endogenous_walk": partial(_VALUATION, slope=0.0, cause_memory=1.0),
}
AWKWARD_LINKS: dict[str, Simulate] = {
    "slow_cause": partial(_linear, cause_memory=0.95, memory=0.5, slope=0.08),
    "cointegration": partial(_linear, cause_memory=1.0, memory=0.9, slope=0.1),
    "valuation_ratio": partial(_VALUATION, slope=0.06),
    "strong_linear": partial(_linear, cause_memory=0.5, memory=0.5, slope=0.45),
    "delayed_with_gaps": partial(_linear, cause_memory=0, memory=0.5, slope=1, delay=3, gaps=0.1),
    "two_lags_together": _two_lags,
}
