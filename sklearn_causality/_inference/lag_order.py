"""How far back linear models must look.

``past`` holds ``n_series`` columns for lag 1, then as many for lag 2, and so on.
"""

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import group_bounds
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, sum_of_squares, whitener
from sklearn_causality._tables.columns import complete_steps, control_columns
from sklearn_causality._tables.question import past_sources
from sklearn_causality._tables.series import SeriesSet

# An order that is too low leaves memory of the effect that a cause can stand in for.
_MARGIN = 2
MOST_AUTOMATIC_LAGS = 24
_ROWS_PER_COLUMN = 3
_KEPT_SHARE = 2 / 3


def longest_order(series: SeriesSet, places: list[int], n_regressed: int) -> int:
    """Return the most lags that leave a model on ``n_regressed`` series well short of saturated.

    It starts from Schwert's rule and steps down while gaps or short groups cost too many rows.
    """
    controls = control_columns(series, series.control_levels)[0]

    def usable(order: int) -> Array:
        return complete_steps(series, [(0, 0), *past_sources(places, order)], controls)

    steps = usable(1)
    if not len(steps):
        return 1
    fixed = controls.shape[1] + len(group_bounds(series.timeline.group[steps])[0]) - 1
    order = min(
        MOST_AUTOMATIC_LAGS,
        int(12 * (len(steps) / 100) ** 0.25),
        (len(steps) - fixed) // (_ROWS_PER_COLUMN * n_regressed),
    )
    while order > 1:
        count = len(usable(order))
        if count >= max(_KEPT_SHARE * len(steps), fixed + _ROWS_PER_COLUMN * n_regressed * order):
            return order
        order -= 1
    return 1


def generous_orders(past: Array, targets: Array, owners: list[int], n_series: int) -> Array:
    """Choose, for each target, an order that leaves no linear memory to speak of.

    It is the largest of three, plus a margin: the corrected AIC order on the target's own past
    (series ``owners[i]``), that on all series, and the last lag with a clearly non-zero weight.
    The rule is the same whichever series is the cause, so a network shares it among its pairs.
    """
    n_rows, most = len(past), past.shape[1] // n_series
    gram, cross, totals = past.T @ past, past.T @ targets, sum_of_squares(targets)
    kept, weights = whitener(gram)
    gains = weights.T @ cross
    orders = _aic_orders(gains, kept // n_series + 1, totals, n_rows, most)

    noise = np.maximum(totals - sum_of_squares(gains), NEGLIGIBLE * n_rows) / (n_rows - len(kept))
    squared_t = (weights @ gains)[kept] ** 2 / np.outer(sum_of_squares(weights[kept].T), noise)
    clear = squared_t > 2 * np.log(past.shape[1]) + 6
    orders = np.maximum(orders, (clear * (kept // n_series + 1)[:, None]).max(axis=0, initial=0))

    for target, owner in enumerate(owners):
        own = slice(owner, None, n_series)
        kept, weights = whitener(gram[own, own])
        gains = weights.T @ cross[own, target, None]
        own_order = _aic_orders(gains, kept + 1, totals[target], n_rows, most)[0]
        orders[target] = max(orders[target], own_order)
    return with_margin(orders, most)


def with_margin(orders: Array, most: int) -> Array:
    """Add the safety margin to orders, up to ``most``."""
    return np.minimum(np.maximum(orders, 1) + _MARGIN, most)


def _aic_orders(gains: Array, lags: Array, totals: Array, n_rows: int, most: int) -> Array:
    within = lags <= np.arange(1, most + 1)[:, None]
    errors = np.maximum(totals - within @ gains**2, NEGLIGIBLE * n_rows)
    sizes = within.sum(axis=1, keepdims=True) + 1
    penalty = 2 * sizes * n_rows / np.maximum(n_rows - sizes - 1, 1)
    return (n_rows * np.log(errors) + penalty).argmin(axis=0) + 1


def bic_order(errors: Array, sizes: Array, n_rows: int | Array) -> Array:
    """Return the position, along the last axis, of the nested model that BIC prefers."""
    floor = NEGLIGIBLE * errors[..., :1] + 1e-20
    return (n_rows * np.log(np.maximum(errors, floor)) + sizes * np.log(n_rows)).argmin(axis=-1)


def least_bic(errors: Array, sizes: Array, n_rows: int | Array) -> Array:
    """Return the error of the nested model that BIC prefers."""
    return np.take_along_axis(errors, bic_order(errors, sizes, n_rows)[..., None], -1)[..., 0]
