"""Each series' own model, grown until its errors are unpredictable from its past and from time.

It starts from a short autoregression. Each round takes the far lag, moving average, bend, level
shift or cycle whose gain most exceeds its charge. A series that needs none costs one round.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.own_charges import Charges
from sklearn_causality._inference.own_glance import glance
from sklearn_causality._inference.own_screen import FAMILIES, LINE, OwnFit, OwnRows, own_columns
from sklearn_causality._inference.own_seasons import with_fixed_season
from sklearn_causality._inference.terms import NO_MEMORY, Memory, TimeTerm, time_columns
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    coefficients,
    residuals,
    sum_of_squares,
)

# Series are screened together while that stays in the cache.
_CELLS_AT_ONCE = 8192
Grown = tuple[Memory, tuple[TimeTerm, ...]]


@dataclass(frozen=True)
class OwnModel:
    """What one series needs on its own.

    Attributes
    ----------
    memory : Memory
        Its far lags and moving averages.
    time : tuple of TimeTerm
        Its trend, shifts and cycles, the most needed first.
    errors : ndarray of shape (n_rows,)
        Its standardised innovations; 0 in the rows that the model cannot use.
    narrow_band : bool
        Whether a few frequencies carry it, as in twice-integrated or band-passed series.
    too_smooth : bool
        Whether its past predicts it almost, but not quite, exactly, as after a steep filter.
    """

    memory: Memory
    time: tuple[TimeTerm, ...]
    errors: Array
    narrow_band: bool
    too_smooth: bool


def own_models(rows: OwnRows, surcharge: float) -> list[OwnModel]:
    """Grow a model for each series; ``surcharge`` raises what every term must gain."""
    n_series, n_rows = rows.values.shape
    models: dict[int, OwnModel] = {}
    # A series with no gaps gets the same model whatever gaps the others have.
    whole = (
        np.arange(n_series) if rows.observed is None else np.flatnonzero(rows.observed.all(axis=1))
    )
    if rows.has_clock and n_rows > tuned.LEAST_PLAIN_SPEED:
        for part in row_slices(len(whole), max(8 * _CELLS_AT_ONCE // n_rows, 1)):
            clear, trending, errors = glance(rows.values[whole[part]], surcharge)
            for at in np.flatnonzero(clear).tolist():
                time = (LINE,) if trending[at] else ()
                models[int(whole[part][at])] = OwnModel(NO_MEMORY, time, errors[at], False, False)
    rest = np.array([series for series in range(n_series) if series not in models])
    for part in row_slices(len(rest), max(_CELLS_AT_ONCE // n_rows, 1)):
        first = OwnFit(rows.only(rest[part]), NO_MEMORY, (), surcharge)
        for at, series in enumerate(rest[part].tolist()):
            models[series] = _finish(*_with_season(*_grow(first, at)))
    return [models[series] for series in range(n_series)]


def continued(model: OwnModel, rows: OwnRows) -> OwnModel:
    """Carry a model's errors on through one series whose first rows it was fitted to."""
    columns, seen = own_columns(rows, model.memory, model.time)[0][0], len(model.errors)
    errors = columns[-1] - coefficients(columns[:-1, :seen].T, columns[-1, :seen]) @ columns[:-1]
    return replace(model, errors=errors / (errors[:seen].std() + 1e-300))


def terms_of_time(values: Array, steps: Array) -> tuple[TimeTerm, ...]:
    """Return those of one recording that is known at some steps, counted from the first of them."""
    place = np.arange(steps[-1] - steps[0] + 1)
    spread, observed = np.zeros(len(place)), np.zeros(len(place), dtype=bool)
    spread[steps - steps[0]], observed[steps - steps[0]] = values, True
    rows = OwnRows(spread[None], None if observed.all() else observed[None], place, 0 * place)
    return own_models(rows, 0.0)[0].time


def _grow(fit: OwnFit, series: int) -> tuple[OwnFit, int]:
    for _ in range(tuned.MOST_TERMS):
        margin, grown = max(_proposals(fit, series), key=lambda each: each[0], default=(0, None))
        if grown is None or margin <= 0:
            break
        fit, series = (
            OwnFit(fit.rows.only(slice(series, series + 1)), *grown, fit.charges.surcharge),
            0,
        )
    return fit, series


def _with_season(fit: OwnFit, series: int) -> tuple[OwnFit, int]:
    """Start again from a fixed seasonal pattern, if that is what the terms so far stand in for."""
    seasonal = fit.memory != NO_MEMORY or any(term.kind == "cycle" for term in fit.time)
    if not (seasonal and fit.rows.has_clock):
        return fit, series
    if (time := with_fixed_season(fit.rows.values[series], fit.time)) is None:
        return fit, series
    rows = fit.rows.only(slice(series, series + 1))
    return _grow(OwnFit(rows, NO_MEMORY, time, fit.charges.surcharge), 0)


def _proposals(fit: OwnFit, series: int) -> Iterator[tuple[float, Grown]]:
    """Confirm the candidates that passed the screen, with a variance that allows for volatility."""
    rows, memory, time, steps = fit.rows, fit.memory, fit.time, fit.rows.place
    for family, value, screened in zip(
        FAMILIES, fit.best[:, series].tolist(), fit.margins[:, series], strict=True
    ):
        if screened <= 0:
            continue
        if family == "far lag":
            lag = int(value)
            gain = fit.gain(series, [np.append(np.zeros(lag), fit.clipped[series, :-lag])])[0]
            margin = (
                gain - fit.charges.of_far_lags(rows.order + 1, rows.reach)[lag - rows.order - 1]
            )
            # A seasonal factor times a near one reaches one step further.
            lags = tuple(sorted({*memory.far_lags, lag, lag + 1}))
            yield margin, (replace(memory, far_lags=lags), time)
            continue
        if family == "decay":
            if len(memory.decays) == tuned.MOST_DECAYS:
                continue
            value, gain, charges = _best_decay(fit, series)
            grown = replace(memory, decays=(*memory.decays, value)), time
        else:
            term = TimeTerm(family, _peak(fit, series, value) if family == "cycle" else int(value))
            lower = [
                TimeTerm(family, power) for power in range(2, int(value) * (family == "trend"))
            ]
            added = [each for each in (*lower, term) if each not in time]
            if not added:
                continue
            gain, charges = fit.gain(series, time_columns(added, steps))
            if family == "shift" and gain <= charges.of(family, value):
                # A persistent series jumps by more than a shift's column can fit. The model will
                # leave out that row, whose error would swamp a robust gain.
                gain, charges = fit.gain(series, [1.0 * (steps == value), *term.columns(steps)], 1)
            grown = memory, (*time, *added)
        yield gain - float(charges.of(family, value)), grown


def _best_decay(fit: OwnFit, series: int) -> tuple[float, float, Charges]:
    rows, usable = fit.rows, fit.usable[series]
    means = Memory(decays=tuned.DECAYS).means(rows.values[series], rows.group)
    net = residuals(fit.basis[series, :-1].T, (means * usable).T)
    best = int(np.argmax((fit.errors[series] @ net) ** 2 / (sum_of_squares(net) + 1e-9)))
    start = Memory(decays=(tuned.DECAYS[best],)).starts(rows.place)
    gain = fit.gain(series, [means[best], *start])[0] - fit.gain(series, start)[0]
    return tuned.DECAYS[best], gain, replace(fit.charges, speed=fit.charges.speed[series])


def _peak(fit: OwnFit, series: int, frequency: float) -> float:
    """Refine a cycle's frequency by ever narrower parabolas through its gain."""
    steps, basis, usable = fit.rows.place, fit.basis[series], fit.usable[series]
    for width in np.array([0.25, 0.04]) / len(steps):
        turns = np.outer(frequency + width * np.array([-1, 0, 1]), steps)
        # Single precision makes the waves ten times faster, and is ample within one turn.
        angles = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        waves = np.stack([np.cos(angles), np.sin(angles)], axis=1) * usable
        overlap = waves @ basis.T
        model, errors = overlap[..., :-1], overlap[..., -1:]
        left = (
            waves @ waves.transpose(0, 2, 1) - model @ model.transpose(0, 2, 1) + 1e-6 * np.eye(2)
        )
        low, middle, high = (errors * np.linalg.solve(left, errors)).sum(axis=(1, 2))
        bend = 2 * middle - low - high
        move = (high - low) / (2 * bend) if bend > 0 else np.sign(high - low)
        frequency = min(frequency + width * np.clip(move, -2, 2), 0.5)
    return float(frequency)


def _finish(fit: OwnFit, series: int) -> OwnModel:
    rows, time, left = fit.rows, fit.time, fit.left[series]
    if rows.has_clock and (
        fit.line_gain[series] > fit.charges.of("trend", 1)[series]
        or any(term.kind == "trend" for term in time)
    ):
        time = (LINE, *time)
    # Few series come near it, and only those are worth a longer fit.
    smooth = left[-1] < max(tuned.SMOOTHNESS_HINT * left[:2].min(), 1e3 * NEGLIGIBLE)
    seasonal = bool(fit.memory.far_lags) or any(term.kind == "cycle" for term in time)
    fewest = (1 + seasonal) * min(tuned.FEWEST_FREQUENCIES, tuned.FREQUENCY_SHARE * len(rows.place))
    few_seasons = len(rows.place) < tuned.FEWEST_SEASONS * max(fit.memory.far_lags[:1], default=0)
    return OwnModel(
        fit.memory,
        time,
        fit.errors[series],
        bool(fit.frequencies[series] < fewest or few_seasons),
        bool(smooth and _too_smooth(rows.values[series], rows.place, time)),
    )


def _too_smooth(values: Array, place: Array, time: tuple[TimeTerm, ...]) -> bool:
    """Tell a filtered series from an exact recurrence, whose errors vanish at one stroke."""
    order = min(tuned.SMOOTHNESS_LAGS, len(values) // tuned.ROWS_PER_OWN_LAG)
    lagged = [np.roll(values, lag) for lag in (*range(1, order + 1), 0)]
    columns = np.array([np.ones(len(values)), *time_columns(time, place), *lagged]).T
    columns = columns[(place >= order) & ~np.isnan(columns).any(axis=1)]
    if order < 3 or len(columns) < 2 * columns.shape[1]:
        return False
    # QR resolves the square of what a Gram matrix does.
    gains = np.asarray(np.linalg.qr(columns, mode="r"))[-order - 1 :, -1]
    left = np.cumsum(gains[::-1] ** 2)[::-1] / len(columns) + 1e-28
    # The first lag takes nearly everything off any slow series, so it does not count.
    if (left[2:] / left[1:-1]).min() < 1e3 * NEGLIGIBLE or left[1] < NEGLIGIBLE**2:
        return False
    return bool(left[-1] < max(tuned.LEAST_ERROR_SHARE * left[2], 10 * NEGLIGIBLE))
