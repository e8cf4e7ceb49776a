"""Which series a Gaussian process needs, when each column has a kernel width of its own.

Term-by-term screening misses drivers that act only together, as in chaotic flows. Fitting all
widths at once by marginal likelihood (automatic relevance determination) finds them.
"""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from sklearn_causality._numerics.device import Array, subsample
from sklearn_causality._numerics.gram import gaussian
from sklearn_causality._numerics.least_squares import inverse_triangle

_MOST_ROWS, _MOST_EVALUATIONS = 400, 20
# The root of gamma times the columns, at first. From a wider kernel, flows end in a worse optimum.
_START = 0.9
# The optimiser's first step has length one, so widths are counted in tenths.
_UNIT = 0.1


class Relevance:
    """A Gaussian process on standardised ``points`` and ``target``; ``owners`` are their series.

    Attributes
    ----------
    evidence : ndarray of shape (n_series,)
        For each series, the log Bayes factor for keeping its columns; never below 0.
    used : ndarray of bool, shape (n_columns,)
        The columns that kept a width.
    error : float
        The mean squared error of forecasts that leave their own row out.
    """

    def __init__(self, points: Array, target: Array, owners: Array, n_series: int) -> None:
        self._rows = rows = subsample(len(target), _MOST_ROWS)
        points, target = self._data = points[rows], target[rows] - target[rows].mean()
        self.evidence, self.used, self.error = np.zeros(n_series), owners < 0, np.inf
        if not target.any():
            return
        self._best = _optimum(points, target)
        self.used = self._best[:-1] > 0
        self._least, _, factor, dual = _loss(self._best, points, target)
        self.error = float(np.mean((dual / inverse_triangle(factor).diagonal()) ** 2))
        for series in np.unique(owners[self.used]):
            without = _loss(self._best * np.append(owners != series, True), points, target)[0]
            # BIC's charge for a width that was tuned on these rows.
            self.evidence[series] = max(without - self._least - np.log(len(rows)) / 2, 0)

    @property
    def widths_a_row(self) -> float:
        """The number of tuned widths, the noise's included, over the rows behind them."""
        return (1 + np.count_nonzero(self.used)) / len(self._rows)

    def loss_with(self, column: int, values: Array) -> float:
        """Return how much log marginal likelihood is lost if other values replace a column."""
        points = self._data[0].copy()
        points[:, column] = values[self._rows]
        return _loss(self._best, points, self._data[1])[0] - self._least


def _optimum(points: Array, target: Array) -> Array:
    start = np.append(np.full(points.shape[1], _START / np.sqrt(points.shape[1]) / _UNIT), -2.0)
    return minimize(
        _loss_and_gradient,
        start,
        args=(points, target),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, 3 / _UNIT)] * points.shape[1] + [(-12, 5)],
        options={"maxfun": _MOST_EVALUATIONS, "maxiter": _MOST_EVALUATIONS, "ftol": 1e-5},
    ).x


def _loss(parameters: Array, points: Array, target: Array) -> tuple[float, Array, Array, Array]:
    """Return minus the log marginal likelihood, with the signal's variance profiled out."""
    scaled = points * (_UNIT * parameters[:-1])
    gram = gaussian(scaled, scaled, 1.0)
    np.fill_diagonal(gram, 1 + np.exp(parameters[-1]))
    factor = lapack.dpotrf(gram.T, lower=True)[0]
    dual = lapack.dpotrs(factor, target, lower=True)[0]
    loss = len(target) / 2 * np.log(target @ dual) + np.log(factor.diagonal()).sum()
    return float(loss), gram, factor, dual


def _loss_and_gradient(parameters: Array, points: Array, target: Array) -> tuple[float, Array]:
    loss, gram, factor, dual = _loss(parameters, points, target)
    # Twice the loss's slope in each cell of the lower triangle; the upper one stays 0.
    slope = blas.dsyr(
        -len(dual) / (target @ dual), dual, lower=True, a=inverse_triangle(factor), overwrite_a=True
    )
    by_noise = np.trace(slope) / 2 * np.exp(parameters[-1])
    slope *= gram.T
    sums = slope.sum(axis=0) + slope.sum(axis=1)
    distances = sums @ points**2 - 2 * np.sum(slope @ points * points, axis=0)
    return loss, np.append(-2 * _UNIT**2 * parameters[:-1] * distances, by_noise)
