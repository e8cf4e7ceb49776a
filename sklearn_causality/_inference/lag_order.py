"""How far back linear models must look.

``past`` holds ``n_series`` columns for lag 1, then as many for lag 2, and so on.
"""

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import with_gaps_bridged
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, sum_of_squares, whitener
from sklearn_causality._tables.columns import control_columns
from sklearn_causality._tables.history import History, read_history
from sklearn_causality._tables.series import SeriesSet


def longest_order(series: SeriesSet, places: list[int], n_regressed: int) -> int:
    """Return the most lags that leave a model on ``n_regressed`` series well short of saturated."""
    n_rows = _count_rows(series, places, 1)
    schwert = int(tuned.SCHWERT_FACTOR * (n_rows / 100) ** 0.25)
    share = tuned.KEPT_OF_GROUPS if series.timeline.grouped else tuned.KEPT_BETWEEN_GAPS
    return affordable_order(
        series, places, n_regressed, min(schwert, tuned.MOST_AUTOMATIC_LAGS), share
    )


def affordable_order(
    series: SeriesSet, places: list[int], n_regressed: int, most: int, share: float
) -> int:
    """Step down from ``most`` lags while they leave under ``share`` of the rows, or too few."""
    n_rows, per_lag = _count_rows(series, places, 1), tuned.ROWS_PER_COLUMN * n_regressed
    widths = (1 if levels is None else len(levels) for levels in series.control_levels.values())
    fixed = sum(widths) + len(series.timeline.labels) - 1
    for order in range(min(most, (n_rows - fixed) // per_lag), 1, -1):
        if _count_rows(series, places, order) >= max(share * n_rows, fixed + per_lag * order):
            return order
    return 1


def _count_rows(series: SeriesSet, places: list[int], order: int) -> int:
    """Count the rows that have the effect, the controls and all lags."""
    if not series.has_gaps and not series.controls:
        return int(np.count_nonzero(series.timeline.place >= order))
    missing = np.cumsum(np.isnan(series.values[:, places]).any(axis=1))
    usable = (series.timeline.place >= order) & ~np.isnan(series.values[:, places[0]])
    usable &= ~np.isnan(control_columns(series, series.control_levels)[0]).any(axis=1)
    usable[order:] &= missing[order - 1 : -1] == np.append(0, missing)[: -order - 1]
    return int(usable.sum())


def automatic_orders(
    series: SeriesSet, places: list[int], effects: list[int], joining: int = 0
) -> Array:
    """Return the null model's order for each effect, given as a position among ``places``.

    It leaves room for the lags of ``joining`` more series.
    """
    bridged = with_gaps_bridged(series)
    history = read_history(bridged, places, longest_order(bridged, places, len(places) + joining))
    if history is None:
        return np.ones(len(effects), dtype=int)
    return generous_orders(history, history.present[:, effects], effects)


def generous_orders(history: History, targets: Array, owners: list[int]) -> Array:
    """Choose, for each target, an order that leaves no linear memory to speak of.

    It is the largest of three, plus a margin: the corrected AIC order on the target's own past
    (series ``owners[i]``), that on all series, and the last lag with a clearly non-zero weight.
    The rule is the same whichever series is the cause, so a network shares it among its pairs.
    """
    past, most, n_series = history.past, history.order, history.present.shape[1]
    n_rows = len(past)
    gram, cross, totals = past.T @ past, past.T @ targets, sum_of_squares(targets)
    kept, weights = whitener(gram)
    gains, lags = weights.T @ cross, kept // n_series + 1
    noise = np.maximum(totals - sum_of_squares(gains), NEGLIGIBLE * n_rows) / (n_rows - len(kept))
    # Centring groups makes each own lag gain this chi-square, and the lags of an echo a quarter.
    faked = tuned.CENTRING_GAIN * (history.n_groups - 1) ** 2 / n_rows
    credit = faked * np.where((kept % n_series)[:, None] == owners, 1, 0.25)
    worth = np.ones(len(owners))
    if history.date is not None:
        worth /= _design_effect(history.date, targets - past @ (weights @ gains))
    own_worth, joint_worth = worth / _volatility_effects(history, targets, gram, cross, owners)
    orders = _aic_orders(gains**2, credit * noise, joint_worth, lags, totals, n_rows, most)

    squared_t = (weights @ gains)[kept] ** 2 / np.outer(sum_of_squares(weights[kept].T), noise)
    charge = 2 * np.log(past.shape[1]) + tuned.CLEAR_LAG_CHARGE
    clear = (squared_t - 2 * credit) * joint_worth > charge
    orders = np.maximum(orders, (clear * lags[:, None]).max(axis=0, initial=0))

    # An echo hides the own lags that it carries, so these need the same low charge in any model.
    for target, owner in enumerate(owners):
        own = slice(owner, None, n_series)
        kept, weights = whitener(gram[own, own])
        gains = (weights.T @ cross[own, target, None]) ** 2
        own_order = _aic_orders(
            gains,
            faked * noise[target],
            own_worth[target],
            kept + 1,
            totals[target],
            n_rows,
            most,
        )[0]
        orders[target] = max(orders[target], own_order)
    return with_margin(orders, history)


def _volatility_effects(
    history: History,
    targets: Array,
    gram: Array,
    cross: Array,
    owners: list[int],
) -> Array:
    """Return how many times more a lag gains by chance, as large errors follow large changes.

    The result is [own lags or those of all series, target].
    """
    past, n_series = history.past, history.present.shape[1]
    errors = targets.T.copy()
    for at, owner in enumerate(owners):
        # A long fit would absorb a short burst.
        own = slice(owner, 2 * n_series, n_series)
        weights = whitener(gram[own, own])[1]
        errors[at] -= past[:, own] @ (weights @ (cross[own, at] @ weights))
    # Changes show the volatility of slow series too.
    changes = (history.present - past[:, :n_series]).T ** 2
    changes /= changes.mean(axis=1, keepdims=True) + 1e-300
    sums = np.cumsum(np.vstack([changes[owners], changes.mean(axis=0)]), axis=1)
    order, squares = history.order, errors[:, history.order + 1 :] ** 2
    recent = (sums[:, order:-1] - sums[:, : -order - 1]) / order
    effects = np.array([np.vecdot(squares, recent[:-1]), squares @ recent[-1]])
    return np.maximum(effects / (np.vecdot(errors, errors) + 1e-300), 1)


def _design_effect(date: Array, errors: Array) -> Array:
    """Return how many times more an autocorrelation varies as the groups' errors move together."""
    products = (errors[1:] * errors[:-1]).T
    sums = np.array([np.bincount(date[1:], column - column.mean()) for column in products])
    return np.maximum(np.vecdot(sums, sums) / (np.vecdot(products, products) + 1e-300), 1)


def with_margin(orders: Array, history: History) -> Array:
    """Add the safety margin to orders. In groups, each lag costs a row of every one."""
    orders, most = np.maximum(orders, 1), history.order
    if history.n_groups > 1:
        most = min(most, history.length // tuned.ROWS_PER_MARGIN_LAG)
    return np.maximum(orders, np.minimum(orders + tuned.LAG_MARGIN, most))


def _aic_orders(
    gains: Array, faked: Array, worth: Array, lags: Array, totals: Array, n_rows: int, most: int
) -> Array:
    """Choose by the columns' ``gains`` less what is ``faked``; a row counts as ``worth``."""
    within = lags <= np.arange(1, most + 1)[:, None]
    errors = np.maximum(totals - within @ np.maximum(gains - faked, 0), NEGLIGIBLE * n_rows)
    sizes = within.sum(axis=1, keepdims=True) + 1
    rows = worth * n_rows
    penalty = 2 * sizes * rows / np.maximum(rows - sizes - 1, 1)
    return (rows * np.log(errors) + penalty).argmin(axis=0) + 1


def bic_order(errors: Array, sizes: Array, n_rows: int | Array) -> Array:
    """Return the position, along the last axis, of the nested model that BIC prefers."""
    floor = NEGLIGIBLE * errors[..., :1] + 1e-20
    return (n_rows * np.log(np.maximum(errors, floor)) + sizes * np.log(n_rows)).argmin(axis=-1)
