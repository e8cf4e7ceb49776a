"""Measure the coverage of 95% intervals, and the level and power of ``Contrast``, in percent.

python benchmarks/intervals_validity.py [--share 0.1] [words that a row's label must contain]
"""

import argparse
import warnings
from functools import cache, partial

import numpy as np
from cases import LEVEL, REFUSALS, add_options, repeat
from scipy.signal import lfilter

from sklearn_causality import (
    HSNCIC,
    Bootstrap,
    Contrast,
    Geweke,
    KernelGeweke,
    SpectralGeweke,
    TransferEntropy,
)
from sklearn_causality.datasets import (
    INGREDIENTS,
    PANEL_INGREDIENTS,
    make_random_panel,
    make_random_system,
)

WARM_UP = 300
# x = memory x + u and y = own y + slope x + e, with these changes to plain white shocks.
SYSTEMS = {
    "plain": {},
    "60 rows": {"n": 60},
    "GARCH": {"n": 500, "volatility": "garch"},
    "shared volatility": {"n": 500, "volatility": "shared"},
    "regimes": {"volatility": "regimes"},
    "heavy tails": {"volatility": "tails"},
    "slow cause": {"memory": 0.97},
    "slow, endogenous": {"memory": 0.98, "own": 0.0, "correlation": -0.9},
    "season": {"n": 500, "added": "season"},
    "trend": {"added": "trend"},
    "panel": {"groups": 30, "n": 30},
    "short panel": {"groups": 100, "n": 10},
    "shared shocks": {"groups": 20, "n": 40, "shared": 1.0},
    "uneven loadings": {"groups": 10, "n": 150, "shared": 1.0, "loadings": 0.7},
    "own scales": {"groups": 20, "n": 40, "shared": 0.5, "scales": 0.7},
    "common cause": {"groups": 10, "n": 150, "shared": 1.0, "common": True},
}
STATIONARY = [name for name, system in SYSTEMS.items() if "added" not in system]


def with_volatility(rng, shocks, kind):
    if kind == "garch":
        variance = np.ones(shocks.shape[:2])
        for step in range(shocks.shape[2]):
            shocks[..., step] *= np.sqrt(variance)
            variance = 0.05 + 0.1 * shocks[..., step] ** 2 + 0.85 * variance
    elif kind == "shared":
        shocks *= np.exp(lfilter([0.15], [1, -0.95], rng.standard_normal(shocks.shape[2])))
    elif kind == "regimes":
        shocks *= 1 + 2 * (np.arange(shocks.shape[2]) // 50 % 2)
    elif kind == "tails":
        shocks /= np.sqrt(rng.chisquare(5, shocks.shape) / 3)
    return shocks


def simulate(seed, slope, n=250, groups=1, memory=0.5, own=0.5, **changes):
    """Return x, y and the group as columns. ``slope`` may differ by group and step."""
    rng, length = np.random.default_rng(seed), WARM_UP + n
    shocks = rng.standard_normal((2, groups, length))
    loadings = 1 + changes.get("loadings", 0) * np.sin(np.arange(groups) + np.c_[:2])[..., None]
    shocks += changes.get("shared", 0) * loadings * rng.standard_normal((2, 1, length))
    u, e = with_volatility(rng, shocks, changes.get("volatility"))
    correlation = changes.get("correlation", 0)
    x = lfilter([1], [1, -memory], correlation * e + np.sqrt(1 - correlation**2) * u)
    x = np.tile(x[0], (groups, 1)) if changes.get("common") else x
    clock = np.arange(length)
    waves = {
        "trend": np.outer([5, 4], clock / n),
        "season": 2 * np.sin(2 * np.pi * (clock - np.array([[0], [2]])) / 24),
    }.get(changes.get("added"), np.zeros((2, 1)))
    slopes = np.pad(np.broadcast_to(slope, (groups, n)), [(0, 0), (WARM_UP, 0)], "edge")
    y = lfilter([1], [1, -own], slopes * np.roll(x, 1, axis=1) + e)
    scales = np.exp(changes.get("scales", 0) * np.sin(np.arange(groups) ** 2))[:, None]
    columns = scales * (x + waves[0]), scales * (y + waves[1]), np.indices(x.shape)[0]
    return np.column_stack([column[:, WARM_UP:].ravel() for column in columns])


def roles(name):
    return {"cause": 0, "effect": 1} | ({"groups": 2} if "groups" in SYSTEMS[name] else {})


def slope_for(name, strength):
    """Return the slope whose t statistic is about ``strength``."""
    system = SYSTEMS[name]
    rows = system.get("n", 250) * (1 if system.get("common") else system.get("groups", 1))
    return strength * np.sqrt((1 - system.get("memory", 0.5) ** 2) / rows)


def slope_covered(name, strength, lags, seed):
    slope = slope_for(name, strength)
    fit = Geweke(lags=lags, **roles(name)).fit(simulate(seed, slope, **SYSTEMS[name]))
    lower, upper = fit.slope_interval_[0]
    return lower <= slope <= upper


@cache
def truth(make, name, strength, n):
    """Fit the measure on a long recording."""
    system = SYSTEMS[name] | {"n": n // SYSTEMS[name].get("groups", 1)}
    return make(**roles(name)).fit(simulate(0, slope_for(name, strength), **system))


def measure_covered(make, name, strength, n_long, seed):
    X = simulate(seed, slope_for(name, strength), **SYSTEMS[name])
    fit = Bootstrap(make(**roles(name)), random_state=seed).fit(X)
    long = truth(make, name, strength, n_long if strength else 2000)
    if hasattr(fit, "spectrum_interval_"):
        true, (lower, upper) = long.spectrum_ * bool(strength), fit.spectrum_interval_.T
    else:
        true, (lower, upper) = long.measure_ * bool(strength), fit.interval_
    return np.mean((lower <= true) & (true <= upper)), np.ptp(fit.interval_), fit.measure_


def rejects(estimator, X, condition, seed):
    warnings.simplefilter("ignore")
    X = np.column_stack([X, condition])
    try:
        return Contrast(estimator, X.shape[1] - 1, random_state=seed).fit(X).pvalue_ <= LEVEL
    except ValueError as error:
        if not any(words in str(error) for words in REFUSALS):
            raise
        return np.nan


def contrast_rejects(make, name, strengths, share, seed):
    """Give the first ``share`` of twice the system's groups, or else of its steps, one link."""
    system = {"n": 250, "groups": 1} | SYSTEMS[name]
    axis = "groups" if system["groups"] > 1 else "n"
    system[axis] *= 2
    index = np.indices((system["groups"], system["n"]))[int(axis == "n")]
    second = index >= share * system[axis]
    X = simulate(seed, slope_for(name, np.where(second, strengths[1], strengths[0])), **system)
    return rejects(make(**roles(name)), X, second.ravel(), seed)


def random_null_rejects(make, panel, seed):
    kept = set(PANEL_INGREDIENTS if panel else INGREDIENTS) - {"nonlinear_driver"}
    rng = np.random.default_rng(seed)
    sizes = (rng.integers(4, 40), rng.integers(15, 100)) if panel else ()
    draw = make_random_panel if panel else make_random_system
    system = draw(None, *sizes, ingredients=kept, random_state=seed)
    index = system.data[:, system.roles["groups"]] if panel else np.arange(len(system.data))
    second = index > rng.uniform(0.3, 0.7) * index.max()
    return rejects(make(**system.roles), system.data, second, seed)


ONE_LAG, TWO_LAGS = partial(Geweke, lags=1), partial(Geweke, lags=2)
SPECTRUM = partial(SpectralGeweke, n_frequencies=16)
NONLINEAR = {
    "KernelGeweke": partial(KernelGeweke, lags=1),
    "TransferEntropy": partial(TransferEntropy, lags=1),
    "HSNCIC": partial(HSNCIC, lags=1, max_rank=30),
}


def rows():
    """Yield (label, a call from a system's name and a seed, the systems, runs)."""
    few = ["plain", "shared volatility", "slow cause", "shared shocks"]
    for strength in (0, 3, 8):
        for lags in ("auto", 2):
            call = partial(_with, slope_covered, (), (strength, lags))
            yield f"slope covered: t={strength}, lags={lags}", call, SYSTEMS, 500
    for strength in (0, 1.5, 4, 10):
        call = partial(_with, measure_covered, (TWO_LAGS,), (strength, 200_000))
        yield f"measure covered: Geweke, t={strength}", call, STATIONARY, 300
    for strength in (0, 5):
        call = partial(_with, measure_covered, (SPECTRUM,), (strength, 200_000))
        yield f"spectrum covered: t={strength}", call, few, 60
    for label, make in list(NONLINEAR.items())[:2]:
        for strength in (0, 2, 8):
            call = partial(_with, measure_covered, (make,), (strength, 20_000))
            yield f"measure covered: {label}, t={strength}", call, few[:3], 40
    for strengths, share in (
        ((4, 4), 0.5),
        ((8, 8), 0.5),
        ((8, 8), 0.2),
        ((0, 5), 0.5),
        ((4, 9), 0.5),
    ):
        call = partial(_with, contrast_rejects, (Geweke,), (strengths, share))
        yield f"contrast rejects: Geweke, t={strengths}, share {share}", call, SYSTEMS, 200
    for label, make in NONLINEAR.items():
        for strengths, share in (((8, 8), 0.2), ((0, 10), 0.5)):
            call = partial(_with, contrast_rejects, (make,), (strengths, share))
            yield f"contrast rejects: {label}, t={strengths}, share {share}", call, few[:1], 50
    for label, make, runs in (("Geweke", Geweke, 1000), ("entropy", TransferEntropy, 100)):
        call = partial(_random, make)
        yield f"contrast on random nulls: {label}", call, ["systems", "panels"][: runs // 100], runs


def _with(call, before, after, name, seed):
    return call(*before, name, *after, seed)


def _random(make, name, seed):
    return random_null_rejects(make, name == "panels", seed)


def cell(name, outcomes):
    """Give a rate; for intervals also their mean width, over 3.92 standard deviations."""
    if outcomes.ndim == 2:
        covered, widths, measures = outcomes.T
        width = widths.mean() / (3.92 * measures.std() + 1e-300)
        return f"{name} {100 * covered.mean():.1f} (width {width:.2f})"
    refused = np.isnan(outcomes).mean()
    return f"{name} {100 * np.nanmean(outcomes):.1f}" + f" ({refused:.1%} refused)" * bool(refused)


def main():
    options = add_options(argparse.ArgumentParser(description=__doc__)).parse_args()
    for label, call, names, runs in rows():
        wanted = [
            name for name in names if all(word in f"{label}, {name}" for word in options.words)
        ]
        if wanted:
            outcomes = [repeat(options, partial(call, name), runs) for name in wanted]
            cells = ", ".join(map(cell, wanted, outcomes, strict=True))
            print(f"{label}, {len(outcomes[0])} runs: {cells}", flush=True)


if __name__ == "__main__":
    main()
