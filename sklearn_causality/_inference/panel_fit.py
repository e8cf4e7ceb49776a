"""The fit of a panel's null model, and the way in which any column is scored against it."""

from copy import copy

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.panel_search import Regression
from sklearn_causality._numerics.device import Array


class PanelFit:
    """Pooled slopes by instruments, and each group's own around them. Arrays are [column, row].

    The first ``n_fixed`` predictors of ``pooled`` are those that no shock can move, and the groups
    may differ in their slopes on the first of the predictors ``varying``.

    Attributes
    ----------
    rank : int
        The number of predictors that depend on no earlier one.
    errors, slack : ndarray of shape (n_rows,)
        What the whole model leaves, and the share of each row's noise that is.
    weights : ndarray of shape (n_rows,)
        What makes each error as large as its row's noise.
    unfitted_slopes : float
        The variance of the groups' slopes that their own rows could not resolve.
    """

    def __init__(self, pooled: Regression, n_fixed: int, varying: Array) -> None:
        self.terms, self.n_fixed, self._net = pooled.terms, n_fixed, pooled.net[:-1]
        moved = self.terms.instruments(pooled.columns[n_fixed:-1])
        self._moved = np.vstack([pooled.net[:n_fixed], moved])
        self._products = self._moved @ pooled.net.T
        self._solve(pooled, varying)

    def _solve(self, pooled: Regression, varying: Array) -> None:
        self.pooled, self.varying, self.rank, unmix = (
            pooled,
            varying,
            len(pooled.kept),
            pooled.weights,
        )
        # The ridge gives up a direction for which the instruments say nothing.
        square = unmix.T @ self._products[:, :-1] @ unmix
        inverse = np.linalg.solve(square.T @ square + 1e-14 * np.eye(self.rank), square.T)
        self._inverse = unmix @ inverse @ unmix.T
        # Least squares overfits the groups' terms by a bounded amount. The instruments of a random
        # walk are weak, so their step away from it is trusted only that far.
        step = inverse @ (unmix.T @ (self._products @ pooled.contrast))
        most = tuned.OVERFIT_ROWS * self.terms.n_own * pooled.noise
        step *= min(np.sqrt(most / (step @ step + 1e-300)), 1)
        count = min(max(int(self.terms.length) // tuned.ROWS_PER_COLUMN, 1), tuned.MOST_OWN_SLOPES)
        self._fit_slopes(pooled.within[varying[:count]])
        self.errors = self._net_of_slopes((pooled.errors - unmix @ step @ self._net)[None])[0]
        self.weights = np.maximum(self.slack, tuned.LEAST_SLACK) ** -0.5

    def without(self, columns: Array) -> "PanelFit":
        """Fit again without some predictors, from the same products."""
        smaller = copy(self)
        smaller._solve(self.pooled.without(columns), self.varying[~np.isin(self.varying, columns)])
        return smaller

    def with_predictors(self, columns: Array) -> "PanelFit":
        """Fit afresh, on the predictors that were not dropped from the end, and on some more."""
        old = self.pooled.columns
        pooled = Regression(self.terms, np.vstack([old[self.pooled.used], columns, old[-1:]]))
        return PanelFit(pooled, self.n_fixed, self.varying)

    def plain(self, columns: Array) -> Array:
        """Return some columns net of the terms and the pooled predictors, by least squares."""
        net = self.terms.net(columns)
        net -= net @ self._net.T @ self.pooled.weights @ self.pooled.weights.T @ self._net
        return net

    def directions(
        self, columns: Array, exogeneity: float | Array = 0.0, plain: Array | None = None
    ) -> Array:
        """Return what stands for some columns in a score, free of the whole null model.

        It is their instruments, and with the weight ``exogeneity`` their ``plain`` form. That
        is stronger, above all for slow series, but biased if the effect's shocks move it.
        """
        moved = self.terms.instruments(columns)
        moved -= moved @ self._net.T @ self._inverse @ self._moved
        if np.any(exogeneity):
            plain = self.plain(columns) if plain is None else plain
            weight = np.reshape(exogeneity, (-1, 1))
            ratio = np.vecdot(plain, plain) / (np.vecdot(moved, moved) + 1e-300)
            moved *= (1 - weight) * np.sqrt(np.minimum(ratio, 1))[:, None]
            moved += weight * plain
        return self._net_of_slopes(moved)

    def _fit_slopes(self, columns: Array) -> None:
        """Treat the groups' slopes as random, with variances by the method of moments.

        Each group has its own orthonormal directions, so slow and fast groups are fitted alike.
        """
        runs, pooled, self.slack = self.terms.runs, self.pooled, self.terms.slack
        self._columns, self._shares, self.unfitted_slopes = columns[:0], np.empty((0, 1)), 0.0
        if not len(columns):
            return
        both = np.vstack([columns, pooled.errors])
        grams = runs.products(both, both)
        diagonal = np.einsum("gii->gi", grams)
        noise = (diagonal[:, -1] + tuned.NOISE_ROWS * pooled.noise) / (
            runs.sums(self.slack) + tuned.NOISE_ROWS
        )
        # The ridge turns a column that depends on others into nothing, where it would fail.
        diagonal += 1e-9 * diagonal + 1e-9
        factors = np.linalg.cholesky(grams)
        gains = np.mean(factors[:, -1, :-1] ** 2 / noise[:, None], axis=0)
        excess = np.maximum(gains - 1 - tuned.SLOPE_SCORE * np.sqrt(2 / len(runs)), 0)
        shares = 1 - 1 / (1 + tuned.SLOPE_EXCESS * excess)
        self.unfitted_slopes = float(excess @ (1 - shares)) / self.terms.length
        if shares.any():
            unmix = np.linalg.inv(factors[:, :-1, :-1])[:, shares > 0]
            self._columns, self._shares = runs.combine(unmix, columns), shares[shares > 0]
            self.slack = self.slack - (1 - (1 - self._shares) ** 2) @ self._columns**2

    def _net_of_slopes(self, columns: Array) -> Array:
        runs = self.terms.runs
        # The groups' slopes and the dates' terms are fitted in turn.
        for _ in range(bool(len(self._columns)) * (1 + bool(len(self.terms.of_dates)))):
            slopes = runs.products(columns, self._columns) * self._shares
            columns = self.terms.net_of_dates(columns - runs.combine(slopes, self._columns))
        return columns
