"""Least squares on the chosen terms, and their values on new rows."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtrs

from sklearn_causality.formula._compound import AnyTerm, Flag, factors_of

_HUGE = 1e305  # Room to add up without overflow.


def term_values(terms: Sequence[AnyTerm], X: np.ndarray) -> np.ndarray:
    """Evaluate the terms, one a column."""
    values = np.empty((len(X), len(terms)), order="F")
    for index, term in enumerate(terms):
        values[:, index] = term.values(X)
    return values


def least_squares(values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Regress a centred ``y`` on ``values`` and an intercept.

    Return the columns kept, their coefficients and the residual sum of squares. A column that
    is constant, or a combination of earlier ones, is left out.
    """
    centred = values - values.sum(axis=0) / len(y)
    noise = 1e-11 * np.sqrt(np.vecdot(values.T, values.T))
    kept = np.arange(values.shape[1])
    while True:
        factor = dgeqrf(np.vstack([centred.T[kept], y]).T)[0][: len(kept) + 1]
        redundant = np.abs(factor.diagonal()[:-1]) <= noise[kept]
        if not redundant.any():
            coef = dtrtrs(factor[:-1, :-1], factor[:-1, -1])[0] if len(kept) else np.empty(0)
            return kept, coef, factor[-1, -1] ** 2
        # Pivots after the first redundant column mean nothing.
        kept = np.delete(kept, redundant.argmax())


def residuals(terms: Sequence[AnyTerm], X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return what the terms and an intercept leave of a centred ``y``."""
    values = term_values(terms, X)
    kept, coef, _ = least_squares(values, y)
    return y - (values - values.mean(axis=0))[:, kept] @ coef


def extended_values(
    terms: Sequence[AnyTerm], X: np.ndarray, low: np.ndarray, high: np.ndarray, level: bool
) -> np.ndarray:
    """Evaluate the terms anywhere.

    Outside [low, high] a term stays level, or else each of its factors follows the line through
    its two ends.
    """
    inside = np.clip(X, low, high)
    if level:
        return term_values(terms, inside)
    values, ends = np.ones((len(X), len(terms))), np.array([low, high])
    with np.errstate(over="ignore"):
        for index, term in enumerate(terms):
            for factor in factors_of(term):
                line, at = factor.values(inside), factor.column
                if not isinstance(factor, Flag):
                    widths = _finite((X[:, at] - inside[:, at]) / (high[at] - low[at]))
                    line = _finite(line + np.diff(factor.values(ends)) * widths)
                values[:, index] = _finite(values[:, index] * line)
    return values


def combine(values: np.ndarray, coef: np.ndarray, intercept: float) -> np.ndarray:
    """Add up the weighted terms, short of overflow."""
    limit = _HUGE / max(len(coef), 1)
    with np.errstate(over="ignore"):
        return intercept + np.clip(values * coef, -limit, limit).sum(axis=1)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -_HUGE, _HUGE)
