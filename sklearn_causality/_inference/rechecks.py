"""Which windows check their null model, which then serves those that follow.

A check is due once a small share of the rows is new, and sooner if the new rows are unlike the
window's. Whether a window is checked depends on no later row.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.series import SeriesSet

# In the window's standard deviations. It keeps squares finite where a flat series starts to move.
_FARTHEST = 1e6
# After a surprise, a check serves up to this many times as many windows as the last one did.
_GROWTH = 4


def scheduled_windows(starts: Array, stops: Array) -> list[int]:
    """List the first window, and each that has enough new rows since the last of these."""
    numbers = [0]
    while (due := _due(starts[numbers[-1]], stops[numbers[-1]])) <= stops[-1]:
        numbers.append(int(np.searchsorted(stops, due)))
    return numbers


def served_windows(series: SeriesSet, starts: Array, stops: Array) -> Iterator[Array]:
    """Yield the windows that each check is to serve, the checked one first.

    After a surprise, the next check takes over the rest of them. So later rows do not even change
    the shape, and with it the rounding, of earlier work. Windows that lie too far apart to share a
    check are left out, as a fit would cost no more.
    """
    for at, due in pairwise([*scheduled_windows(starts, stops), len(starts)]):
        end = due
        while at < due and stops[at] + stops[1] - stops[0] < _due(starts[at], stops[at]):
            start, stop = starts[at], stops[at]
            until = encoded_alike(series, start, stop, stops[end - 1])
            windows = np.arange(at, end)[stops[at:end] <= until]
            yield windows
            steps = _unsurprising_steps(series.between(start, until), stop - start)
            served = int(np.sum(stops[windows] <= stop + steps))
            # Surprises come in runs, which would otherwise redo the same windows many times.
            at, end = at + served, min(at + served + _GROWTH * served, due)


def encoded_alike(series: SeriesSet, start: int, stop: int, until: int) -> int:
    """Return how far, up to ``until``, a window can grow before its controls' categories change."""

    def categories(end: int) -> list[list[object] | None]:
        levels = series.between(start, end).control_levels.values()
        return [None if each is None else each.tolist() for each in levels]

    if not series.controls or (first := categories(stop)) == categories(until):
        return until
    ends = range(stop + 1, until)
    return stop + bisect_left(ends, True, key=lambda end: categories(end) != first)


def _due(start: int, stop: int) -> float:
    return stop + max((stop - start) * tuned.RECHECKED_SHARE, 1)


def _unsurprising_steps(span: SeriesSet, length: int) -> int:
    """Count the steps after a window of this ``length`` that its null model can serve.

    A link takes two series, so the second most surprising one decides. Two shifts that the model
    lacks move a z-score by the product of their own z-scores, over the root of the rows.
    """
    clock = span.timeline.clock
    n_series, n_steps, n_rows = len(span.names), clock.max(initial=0) + 1, np.sum(clock < length)
    if n_steps <= length:
        return 0
    errors = _errors(span, clock < length)
    sums, energy = errors, errors * errors - 1
    if span.timeline.grouped:
        cells = (n_steps * np.arange(n_series)[:, None] + clock).ravel()
        sums, energy = (
            np.bincount(cells, at.ravel()).reshape(n_series, -1) for at in (sums, energy)
        )
    # Errors that stay on one side, as those of smooth series do, make long sums vary more.
    old, reach = np.cumsum(sums[:, :length], axis=1), int(np.ceil(length * tuned.RECHECKED_SHARE))
    variance = np.maximum(
        np.mean(sums[:, :length] ** 2, axis=1),
        np.mean((old[:, reach:] - old[:, :-reach]) ** 2, axis=1) / reach,
    )
    spread = np.sqrt(np.outer(variance + 1e-12, np.arange(1, n_steps - length + 1)))
    shifts = np.abs(np.cumsum(sums[:, length:], axis=1)) / spread
    shifts, energy = np.sort([shifts, np.cumsum(energy[:, length:], axis=1)], axis=1)[:, -2:]
    harm = shifts.prod(axis=0) - 2 * np.log(max(n_series / 2, 1))
    stale = (harm > tuned.STALE_SCORE * np.sqrt(n_rows)) | (energy[0] > tuned.STALE_ENERGY * n_rows)
    return int(np.append(stale, True).argmax())


def _errors(span: SeriesSet, old: Array) -> Array:
    """Return the errors of one own lag, [series, row], as the ``old`` rows fit and scale them."""
    runs, values = Runs(span.timeline.group), span.values.T
    known = ~np.isnan(values)
    fitted = known & old
    counts = runs.sums(1.0 * fitted)
    known &= runs.spread(counts > 2)
    counts = np.maximum(counts, 1)
    with np.errstate(over="ignore"):
        values = values - runs.spread(runs.sums(np.where(fitted, values, 0)) / counts)
        sizes = runs.sums(np.abs(np.where(fitted, values, 0))) / counts
        values = np.where(known, values / runs.spread(sizes + 1e-300), 0)
    values = values.clip(-_FARTHEST, _FARTHEST)
    known &= np.roll(known, 1, axis=1) & (span.timeline.place > 0)
    past, values = np.roll(values, 1, axis=1) * known, values * known
    weights = past * old
    slopes = np.vecdot(weights, values) / (np.vecdot(weights, past) + 1e-12)
    errors = values - slopes[:, None] * past
    variances = np.vecdot(errors * old, errors) / np.maximum((known & old).sum(axis=1), 1)
    return errors / np.sqrt(variances + 1e-12)[:, None]
