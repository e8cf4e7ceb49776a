"""What all ways of fitting many windows at once share: their rows and their checks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries, check_together
from sklearn_causality._inference.linear_fit import Design, LinearNull, StackedFit
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.timeline import Timeline


def span_of(series: SeriesSet, start: int, stops: Array) -> CheckedSeries:
    """Return the rows of some windows, near unit size by those of the first.

    So later rows round no earlier one.
    """
    span = series.between(start, stops[-1])
    first = span.values[span.timeline.clock < stops[0] - start]
    low, high = np.fmin.reduce(first), np.fmax.reduce(first)
    return CheckedSeries(
        span, (span.values - (low / 2 + high / 2)) / np.where(high > low, high - low, 1.0)
    )


def rows_inside(design: Design, timeline: Timeline, starts: Array, stops: Array) -> Array:
    """Mark each window's rows of a design: those whose lags all lie inside it."""
    oldest, newest = (timeline.clock[design.steps - lag] for lag in (design.lags.max(), 0))
    inside = (oldest >= starts[:, None]) & (newest < stops[:, None])
    if np.count_nonzero(inside[0]) <= design.width:
        raise TooFewRowsError
    return inside


def fit_in_windows(design: Design, timeline: Timeline, starts: Array, stops: Array) -> StackedFit:
    """Fit a design in some windows."""
    inside = rows_inside(design, timeline, starts, stops)
    if timeline.grouped:
        columns = design.matrix.T - Runs(timeline.group[design.steps]).means(
            design.matrix.T, inside[:, None]
        )
        design = replace(design, matrix=columns.mT)
    return StackedFit(design, inside)


def shared_checks(
    series: SeriesSet, starts: Array, stops: Array, served: list[Array]
) -> Iterator[tuple[Array, CheckedSeries]]:
    """Pair each set of ``served`` windows with the check of its first."""
    checks = check_together([series.between(starts[each[0]], stops[each[0]]) for each in served])
    return zip(served, checks, strict=True)


def as_shifts_leave(
    null: LinearNull, windows: Array, starts: Array
) -> Iterator[tuple[LinearNull, Array]]:
    """Drop each shift from the windows that have no row before it."""
    reach = max((null.order, *null.memory.far_lags))
    for shift in sorted(term for term in null.time if term.kind == "shift"):
        count = max(int(np.searchsorted(starts[windows] + reach, shift.value)), 1)
        yield null, windows[:count]
        null, windows = (
            replace(null, time=tuple(term for term in null.time if term != shift)),
            windows[count:],
        )
    yield null, windows
