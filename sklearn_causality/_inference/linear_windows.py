"""The linear measure and its test in all windows, from shared products of the rows.

The null model is checked in a window, and then serves until a small share of the rows is new. With
that null model, each window gets what a separate fit would give, or NaN where it needs that fit's
special care.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries, check_together
from sklearn_causality._inference.lag_order import least_bic
from sklearn_causality._inference.linear_fit import Design, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles, null_of_question
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.wald_test import (
    Scores,
    corrections,
    describe_directions,
    leverage_weights,
    log_pvalues,
    nested_ends,
    slow_effects,
    wald,
)
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import log_ratio
from sklearn_causality._numerics.rolling import SingularWindowsError, WindowFits
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import Source
from sklearn_causality._tables.series import SeriesSet

# Row products take the square of the columns; wider models gain nothing from sharing them.
_MOST_COLUMNS, _MOST_PRODUCTS = 96, 2**24
_WINDOWS_AT_ONCE = 128


def all_windows(
    series: SeriesSet, lags: Lags, starts: Array, stops: Array
) -> tuple[Array, Array] | None:
    """Return the measure and log p-value of the rows from each start to its stop."""
    if series.timeline.grouped or len(starts) < 2:
        return None
    # A control's encoding must be the one that a window would choose for itself.
    first = series.between(starts[0], stops[0]).control_levels
    if any((first[name] is None) != (at is None) for name, at in series.control_levels.items()):
        return None
    roles = Roles(list(series.conditions), list(series.causes))
    measures, logs = np.full((2, len(starts)), np.nan)
    runs = _runs_of_one_null(series, lags, starts, stops)
    for batch, checked, bounds in _batches(
        series, np.arange(len(starts) if runs else 0), starts, stops
    ):
        with suppress(SingularWindowsError, TooFewRowsError):
            measures[batch] = _measures(checked, lags, roles, *bounds)
    for null, windows in runs:
        for batch, checked, bounds in _batches(series, windows, starts, stops):
            with suppress(SingularWindowsError, TooFewRowsError):
                logs[batch] = _test(checked, lags, roles, null.later_by(-starts[batch[0]]), *bounds)
    return np.where(np.isnan(logs), np.nan, measures), logs


def _batches(
    series: SeriesSet, windows: Array, starts: Array, stops: Array
) -> Iterator[tuple[Array, CheckedSeries, tuple[Array, Array]]]:
    """Yield some windows at a time, the rows that they span, and their bounds among those."""
    # Windows that overlap little would mostly multiply zeros.
    overlapping = (stops[0] - starts[0]) // (stops[1] - stops[0])
    for part in row_slices(len(windows), min(max(2 * overlapping, 1), _WINDOWS_AT_ONCE)):
        batch = windows[part]
        span = series.between(starts[batch[0]], stops[batch[-1]])
        bounds = starts[batch] - starts[batch[0]], stops[batch] - starts[batch[0]]
        # Standardising would let later rows round earlier ones. Only an offset has to go.
        offset = np.fmin.reduce(span.values[: bounds[1][0]])
        yield batch, CheckedSeries(span, span.values - offset), bounds


def checked_windows(starts: Array, stops: Array) -> list[int]:
    """List the windows whose null model is checked: the first, and each with enough new rows."""
    checked = [0]
    while True:
        last = checked[-1]
        due = stops[last] + max((stops[last] - starts[last]) * tuned.RECHECKED_SHARE, 1)
        if due > stops[-1]:
            return checked
        checked.append(int(np.searchsorted(stops, due)))


def _runs_of_one_null(
    series: SeriesSet, lags: Lags, starts: Array, stops: Array
) -> list[tuple[LinearNull, Array]]:
    """Return each null model, in steps of the whole series, with the windows that it serves."""
    if not lags.check:
        return [(LinearNull(lags.null), np.arange(len(starts)))]
    firsts = checked_windows(starts, stops)
    served = np.split(np.arange(len(starts)), firsts[1:])
    # For a window on its own, the check would be most of a separate fit.
    shared = [first for first, windows in zip(firsts, served, strict=True) if len(windows) > 1]
    checked = check_together([series.between(starts[first], stops[first]) for first in shared])
    found = {
        first: _null_of(each, lags, int(starts[first]))
        for first, each in zip(shared, checked, strict=True)
    }
    parts = [
        part
        for first, windows in zip(firsts, served, strict=True)
        if (null := found.get(first))
        for part in _as_shifts_leave(null, windows, starts)
    ]
    runs = groupby(parts, key=lambda part: part[0])
    return [(null, np.concatenate([windows for _, windows in run])) for null, run in runs]


def _as_shifts_leave(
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


def _null_of(checked: CheckedSeries, lags: Lags, start: int) -> LinearNull | None:
    window = checked.series
    if Roles.of(window, lags) != Roles(list(window.conditions), list(window.causes)):
        return None
    if not lags.same_time and any(checked.own[cause].narrow_band for cause in window.causes):
        return None
    try:
        null = null_of_question(checked, lags)
    except (TooFewRowsError, UntestableError):
        return None
    # What the controls did to the effect is fitted in each window, and so cannot be shared.
    return None if null.memory.controls else null.later_by(start)


def _design(checked: CheckedSeries, null: LinearNull, sources: list[Source]) -> Design:
    """Build a design without each control's first category, which the constant repeats."""
    design, levels = build_design(checked, null, 0, sources), checked.series.control_levels.values()
    widths = np.array([1 if each is None else len(each) for each in levels], dtype=np.intp)
    repeated = (np.cumsum(widths) - widths)[[each is not None for each in levels]]
    if not len(repeated):
        return design
    matrix = np.delete(design.matrix, repeated, axis=1)
    return replace(design, matrix=matrix, n_fixed=design.n_fixed - len(repeated))


def _fit(design: Design, n_targets: int, starts: Array, stops: Array) -> tuple[WindowFits, Array]:
    """Fit the rows whose lags all lie inside each window; return their number too."""
    first, last = np.searchsorted(design.steps, [starts + design.lags.max(), stops])
    width = design.width + n_targets
    if (
        width > _MOST_COLUMNS
        or width**2 * len(design.steps) > _MOST_PRODUCTS
        or (last - first).min() < width + 4
    ):
        raise SingularWindowsError
    return WindowFits(design.matrix[:, :width], n_targets, first, last), last - first


def _measures(
    checked: CheckedSeries, lags: Lags, roles: Roles, starts: Array, stops: Array
) -> Array:
    order = lags.null if lags.scan else lags.restricted
    plain = Lags(lags.for_test().cause, order, order)
    sources, tested = roles.sources(plain, order), roles.tested(plain)
    sources = sources[: sources.index(tested[-1]) + 1]
    design = _design(checked, LinearNull(order), sources)
    fits, n_rows = _fit(design, 1, starts, stops)
    squares = np.hstack([fits.explained[:, -len(tested) :, 0] ** 2, fits.unexplained[:, 0]])
    errors = np.cumsum(squares[:, ::-1], axis=1)[:, ::-1]
    ends = nested_ends(design.lags[-len(tested) :], lags.scan)
    measures = log_ratio(errors[:, 0], least_bic(errors[:, ends], ends, n_rows[:, None]), 0.0)
    # Among many gaps, a separate fit may take fewer automatic lags.
    roomy = n_rows >= np.maximum(
        tuned.ROWS_PER_COLUMN * len(sources), tuned.KEPT_FOR_MEASURE * (stops - starts)
    )
    return np.where(
        fits.sound & (roomy | (not lags.scan or checked.observed is None)), measures, np.nan
    )


def _test(
    checked: CheckedSeries, lags: Lags, roles: Roles, null: LinearNull, starts: Array, stops: Array
) -> Array:
    sources, tested = roles.sources(lags, null.order), roles.tested(lags)
    design = _design(checked, null, sources)
    # The cause's present is a column already when it is tested.
    fits, n_rows = _fit(design, 1 if lags.same_time else len(design.places), starts, stops)
    stop = design.column_of(tested[-1]) + 1
    columns = slice(stop - len(tested), stop)
    explained = fits.explained[:, 1:]
    gains = explained[:, columns, 0]
    bias, coefficients = np.zeros_like(gains), fits.weights @ explained
    crowd, effect = np.zeros(len(gains)), np.array([0])
    slow = slow_effects(design, coefficients, effect, n_rows)
    if not lags.same_time:
        block = np.arange(columns.start, stop)[None]
        covariance = fits.unexplained[..., :1] / (n_rows - 1 - design.width)[:, None, None]
        products, slow, crowd = corrections(design, coefficients, covariance, block, effect, n_rows)
        bias = (products.transpose(0, 2, 1) @ fits.weights[..., columns])[:, 0]
    directions = fits.directions(columns)
    variances = fits.errors(stop) ** 2 * leverage_weights(1 - fits.leverages(stop))
    robust = (directions * variances[:, None]) @ directions.transpose(0, 2, 1)
    dof = n_rows - 1 - stop
    noise = (fits.unexplained[:, 0, 0] + np.sum(explained[:, stop:, 0] ** 2, axis=1)) / dof
    tested_lags = np.array([lag for _, lag in tested])
    shapes = describe_directions(directions, tested_lags)
    scores = Scores(gains, bias, robust, noise, dof, n_rows, *shapes, slow[:, 0], crowd.ravel())
    ends = nested_ends(tested_lags, lags.scan)
    return np.where(fits.sound, log_pvalues(wald(scores, ends)).min(axis=-1), np.nan)
