"""Geweke's measure for all pairs, or all windows, at once.

Each function gives what separate fits would, and declines whatever needs their special care.
"""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference.lag_order import generous_orders, least_bic, longest_order
from sklearn_causality._inference.linear_tests import (
    BlockTests,
    compare_blocks,
    score_log_pvalues,
    settle,
    tested_ends,
)
from sklearn_causality._inference.persistence import like_a_random_walk, reversion, tested_question
from sklearn_causality._inference.rolling import compare_in_windows, window_reversion
from sklearn_causality._inference.short_groups import are_short
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import centre_groups
from sklearn_causality._numerics.least_squares import log_ratio
from sklearn_causality._tables.columns import (
    complete_steps,
    control_columns,
    gather,
    stack,
)
from sklearn_causality._tables.history import read_history
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import past_sources
from sklearn_causality._tables.rows import MOST_CELLS, MOST_COLUMNS
from sklearn_causality._tables.series import SeriesSet

# Row products take the square of the columns; wider models gain nothing from sharing them.
_MOST_WINDOW_COLUMNS = 48
_MOST_WINDOW_PRODUCTS = 2**24


def all_pairs(
    series: SeriesSet, lags: Lags | None, effects: list[int]
) -> tuple[Array, Array] | None:
    """Return the measures and log p-values, [cause, effect], each given all other series."""
    places = list(range(len(series.names)))
    if lags is None:
        history = read_history(series, places, longest_order(series, places, len(places)))
        if history is None:
            return None
        orders = generous_orders(history.past, history.present[:, effects], effects, len(places))
    elif lags != Lags(tuple(range(1, len(lags.cause) + 1)), len(lags.cause), len(lags.cause)):
        return None
    else:
        orders = np.full(len(effects), lags.null)
    # Effects with the same order and the same gaps share their rows.
    alike: dict[tuple[int, bytes], list[int]] = {}
    for column, effect in enumerate(effects):
        gaps = np.isnan(series.values[:, effect]).tobytes() if series.has_gaps else b""
        alike.setdefault((int(orders[column]), gaps), []).append(column)

    measures, log_pvalues = np.empty((2, len(places), len(effects)))
    persistent = like_a_random_walk(reversion(series), len(series.values))
    for (order, _), columns in alike.items():
        targets = [effects[column] for column in columns]
        plain = _compare_all(series, order, targets, augment=False)
        augmented = _compare_all(series, order, targets, True) if persistent.any() else plain
        if plain is None or augmented is None:
            return None
        (tests, n_rows), ends = plain, tested_ends(np.arange(order), scan=lags is None)
        full = least_bic(tests.full[..., ends - 1], ends, n_rows)
        measures[:, columns] = log_ratio(tests.restricted, full, n_rows)
        logs = score_log_pvalues(tests.score, ends, tests.dof)
        if persistent.any():
            tests = augmented[0]
            logs[persistent] = score_log_pvalues(tests.score[persistent], ends, tests.dof)
        log_pvalues[:, columns] = logs
    return measures, settle(measures, log_pvalues)


def _compare_all(
    series: SeriesSet, order: int, effects: list[int], augment: bool
) -> tuple[BlockTests, int] | None:
    n_series, values = len(series.names), series.standard[0]
    controls = control_columns(series, series.control_levels)[0]
    width = n_series * (order + augment) + controls.shape[1]
    if width > min(MOST_COLUMNS, MOST_CELLS // len(values), len(values) - order):
        return None
    sources = past_sources(range(n_series), order + augment)
    steps = complete_steps(series, [(effects[0], 0), *sources], controls)
    group = series.timeline.group[steps]
    n_means = len(np.unique(group))
    if len(steps) < width + n_means + 2 or are_short(group):
        return None
    past = gather(values, sources, steps)
    blocks = controls.shape[1] + np.arange(len(sources)).reshape(-1, n_series).T
    if augment:
        # The oldest lag stays a level, in the restricted model; the others become changes.
        past[:, :-n_series] = past[:, :-n_series] - past[:, n_series:]
        blocks = np.roll(blocks, 1, axis=1)
    design = np.hstack([controls[steps], past]) if controls.size else past
    targets = gather(values, [(effect, 0) for effect in effects], steps)
    centre_groups(design, group)
    centre_groups(targets, group)
    tests = compare_blocks(design, blocks, targets, n_means, untested=int(augment))
    return None if tests is None else (tests, len(steps))


def all_windows(
    series: SeriesSet, lags: Lags, starts: Array, stops: Array
) -> tuple[Array, Array] | None:
    """Return the measure and log p-value of the rows from each start to its stop."""
    width = len(series.names) * (lags.null + 2)
    too_large = width > _MOST_WINDOW_COLUMNS or width**2 * (stops - starts).max() > (
        _MOST_WINDOW_PRODUCTS
    )
    if (
        len(series.informative) < len(series.names)
        or too_large
        or series.controls
        or len(series.timeline.labels) > 1
    ):
        return None
    tested = lags.for_test()
    measured = tested if lags.scan else lags
    ends = tested_ends(np.repeat(tested.cause, len(series.causes)), lags.scan)
    speeds = window_reversion(series.values[:, series.causes], starts, stops)
    persistent = like_a_random_walk(np.fmin.reduce(speeds, axis=1), stops - starts)
    as_measured = ~persistent & (measured == tested)
    errors, scores, dof = _compare_windows(series, measured, False, starts, stops, as_measured)
    # Errors are relative to the effect's unexplained part, which is never nil in a sound window.
    n_rows = np.maximum(dof + len(series.conditions) * measured.restricted + 1, 1)
    measures = log_ratio(errors[:, 0], least_bic(errors[:, ends], ends, n_rows[:, None]), 0.0)
    for augment, chosen in ((True, persistent), (False, ~persistent & ~as_measured)):
        if chosen.any():
            _, scores[chosen], dof[chosen] = _compare_windows(
                series, tested, augment, starts[chosen], stops[chosen], chosen[chosen]
            )
    unsound = np.isnan(errors[:, 0]) | np.isnan(scores[:, 0])
    log_pvalues = score_log_pvalues(np.nan_to_num(scores), ends, np.maximum(dof, 1))
    return np.where(unsound, np.nan, measures), log_pvalues


def _compare_windows(
    series: SeriesSet, lags: Lags, augment: bool, starts: Array, stops: Array, scored: Array
) -> tuple[Array, Array, Array]:
    question = tested_question(series, replace(lags, null=lags.restricted), augment)
    restricted, cause = question.conditioning, question.tested
    earlier = [(place, lag + 1) for place, lag in cause if augment]
    sources = [(0, 0), *restricted, *cause, *earlier]
    no_controls = np.empty((len(series.values), 0))
    steps = complete_steps(series, sources, no_controls)
    matrix = np.empty((0, len(restricted) + len(cause) + 1))
    if len(steps):
        matrix = stack(series.values, restricted, no_controls, cause, steps, earlier)
    depth = max(lag for _, lag in sources)
    return compare_in_windows(
        matrix,
        len(cause),
        np.searchsorted(steps, starts + depth),
        np.searchsorted(steps, stops),
        scored,
    )
