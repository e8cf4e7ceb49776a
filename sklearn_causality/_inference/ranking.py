"""Evidence for ranking the linear links of a panel, beyond their p-values.

A panel's test gives up much of the likelihood to hold its level, and alone ranks weak links little
better than chance. What is added here also counts what the groups share, and so is damped.
"""

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.panel_series import chance_offsets
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, sum_of_squares, unit_columns
from sklearn_causality._tables.series import SeriesSet

# Ridge penalties, as shares of the rows; the marginal likelihood picks one for each effect.
_PENALTIES = np.logspace(-3, 2, 21)
# Beside 1 for the test, these ranked best on simulated panels: gene networks, sparse
# autoregressions at one or several delays, and blurred ones.
_LIKELIHOOD_WEIGHT, _RIDGE_WEIGHT = 2.0, 4.0


def further_evidence(series: SeriesSet, pairs: Array, likelihood: Array, lag_one: bool) -> Array:
    """Return what adds to the scores of some pairs, given their log ``likelihood`` ratios.

    With ``lag_one``, a ridge autoregression on all series has a say too. It weighs many weak
    causes against each other, where a choice of side information takes a few and drops the rest.
    """
    evidence = _LIKELIHOOD_WEIGHT * _damped(likelihood)
    if lag_one:
        evidence += _RIDGE_WEIGHT * _damped(ridge_evidence(series)[pairs[:, 0], pairs[:, 1]])
    return evidence


def _damped(evidence: Array) -> Array:
    return tuned.CLEAR_EVIDENCE * np.log1p(evidence / tuned.CLEAR_EVIDENCE)


def ridge_evidence(series: SeriesSet) -> Array:
    """Return half the squared z-score of each slope, [cause, effect]; own slopes are not shrunk."""
    values = np.nan_to_num(CheckedSeries.of(series).near + chance_offsets(series))
    steps = np.flatnonzero(series.timeline.place > 0)
    past, present = unit_columns(values[steps - 1]), unit_columns(values[steps])
    present -= past * np.mean(past * present, axis=0)
    sizes, directions = np.linalg.eigh(past.T @ past)
    sizes, cross = np.maximum(sizes, 0), directions.T @ (past.T @ present)
    penalties = len(steps) * _PENALTIES[:, None]
    left = sum_of_squares(present) - (1 / (sizes + penalties)) @ cross**2 + NEGLIGIBLE
    costs = len(steps) * np.log(left) + np.log1p(sizes / penalties).sum(axis=1, keepdims=True)
    best = costs.argmin(axis=0)
    shrink = 1 / (sizes + penalties[best]).T
    noise = left[best, np.arange(len(best))] / len(steps)
    variances = directions**2 @ (sizes[:, None] * shrink**2) * noise
    return (directions @ (shrink * cross)) ** 2 / (2 * variances + NEGLIGIBLE)
