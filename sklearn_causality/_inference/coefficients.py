"""The cause's linear coefficients with intervals, read from the scores of the linear test.

A coefficient is a weighted sum of those scores. Its interval holds the values that the test of that
one sum would not reject, and so allows for all that the test does.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sklearn_causality._inference.wald_test import Scores, sum_variances
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.rows import Layout

COVERAGE = 0.95
# Least squares gives way wholly at this many half-widths outside an interval. Any figure up to 1
# keeps the blend inside; a small one keeps blends rare, without a jump.
_GIVING_WAY = 0.25


class Slopes(NamedTuple):
    """The scores of a test, and how they give the slopes of its leading columns.

    ``sources`` has each column's cause, by name, and its lag. ``weights`` [column, direction] turn
    scores into slopes in the series' own units. ``adjusted`` tells whether the test's model holds
    something that more lags could not stand in for, such as a trend or a season. ``share`` is the
    part of the level that the intervals get.
    """

    sources: list[tuple[str, int]]
    weights: Array
    scores: Scores
    adjusted: bool
    share: float = 1.0


class Coefficients(NamedTuple):
    """The coefficients to report, [cause, lag], and their intervals, then those of their sums.

    ``moved`` tells whether ``values`` went from those of least squares toward the test's.
    """

    values: Array
    intervals: Array
    sum_intervals: Array
    moved: bool


def in_own_units(weights: Array, layout: Layout, places: list[int], lags: Lags) -> Array:
    """Lay out the cause's part of a full model's weights as [cause, lag]; 0 where it has none."""
    values, first = np.zeros((len(places), len(lags.cause))), len(weights) - len(layout.cause)
    own = weights[first:] * (layout.units[-1] / layout.units[first:-1])
    for (place, lag), value in zip(layout.cause, own.tolist(), strict=True):
        values[places.index(place), lags.cause.index(lag)] = value
    return values


def with_intervals(
    plain: Array, causes: list[str], lags: Lags, found: list[Slopes]
) -> Coefficients:
    """Give the least-squares coefficients their intervals; NaN where no test saw the column.

    They stand as long as they lie within those. Where a trend, a season or what groups share has
    pushed them out, the test's coefficients take their place.
    """
    # A last column holds the sums.
    plain = np.concatenate([plain, plain.sum(axis=1, keepdims=True)], axis=1)
    checked, margins = plain.copy(), np.full(plain.shape, np.nan)
    for slopes in found:
        weights = np.zeros((*plain.shape, slopes.weights.shape[1]))
        for (name, lag), row in zip(slopes.sources, slopes.weights, strict=True):
            weights[causes.index(name), lags.cause.index(lag)] = row
        weights[:, -1] = weights.sum(axis=1)
        seen = weights.any(axis=-1)
        checked[seen], margins[seen] = _estimates(weights[seen], slopes.scores, slopes.share)
    values, gaps = plain, np.abs(plain - checked)
    # Lags that the user set are the user's regression, even if the test would add a few.
    moved = (lags.scan or any(each.adjusted for each in found)) and bool((gaps > margins).any())
    if moved:
        outside = (
            np.fmax.reduce(
                gaps / np.maximum(margins, 1e-9 * gaps + 1e-300), axis=1, keepdims=True, initial=1.0
            )
            - 1
        )
        values = plain + np.minimum(outside / _GIVING_WAY, 1) * (checked - plain)
    ends = np.empty((*plain.shape, 2))
    np.minimum(checked - margins, values, out=ends[..., 0])
    np.maximum(checked + margins, values, out=ends[..., 1])
    return Coefficients(values[:, :-1], ends[:, :-1], ends[:, -1], moved)


def _estimates(weights: Array, scores: Scores, share: float) -> tuple[Array, Array]:
    """Return some weighted sums of the leading scores, and the half-widths of their intervals."""
    lengths = np.sqrt(np.vecdot(weights, weights))
    variances, dof = sum_variances(scores, weights / lengths[:, None])
    margins = special.stdtrit(dof, (1 + COVERAGE**share) / 2) * np.sqrt(variances) * lengths
    return weights @ (scores.scores - scores.bias).ravel()[: weights.shape[1]], margins


def describe_interval(value: float, interval: Array, level: float) -> str:
    """Put an estimate and its interval in words."""
    if np.isnan(interval).any():
        return f"{value:.4g}"
    return f"{value:.4g} ({100 * (1 - level):g}% interval {interval[0]:.3g} to {interval[1]:.3g})"
