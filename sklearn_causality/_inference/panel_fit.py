"""The fit of a panel's null model, and the way in which any column is scored against it."""

from copy import copy
from functools import reduce

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.panel_search import Regression
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import stack_times


class PanelFit:
    """Pooled slopes by instruments, and each group's own around them. Arrays are [column, row].

    The first ``n_fixed`` predictors of ``pooled`` are those that no shock can move, and the groups
    may differ in their slopes on the first of the predictors ``varying``. Where ``pooled`` has a
    first axis of sets, so have the attributes and the columns that are scored.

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
        self.terms, self.n_fixed, self._net = pooled.terms, n_fixed, pooled.net[..., :-1, :]
        self._moved = self.terms.instruments(pooled.columns[n_fixed:-1])
        if n_fixed:
            self._moved = np.concatenate([pooled.net[..., :n_fixed, :], self._moved], axis=-2)
        self._products = self._moved @ pooled.net.mT
        self._solve(pooled, varying, self._inverse_of(pooled))

    def _inverse_of(self, pooled: Regression) -> Array:
        """Invert the products of the instruments with the predictors in use."""
        unmix = pooled.weights
        square = unmix.mT @ self._products[..., :-1] @ unmix
        # The ridge gives up a direction for which the instruments say nothing.
        ridge = 1e-14 * np.eye(unmix.shape[-1])
        return unmix @ np.linalg.solve(square.mT @ square + ridge, square.mT) @ unmix.mT

    def _solve(self, pooled: Regression, varying: Array, inverse: Array) -> None:
        self.pooled, self.varying, self.rank, self._inverse = pooled, varying, pooled.rank, inverse
        # Least squares overfits the groups' terms by a bounded amount. The instruments of a random
        # walk are weak, so their step away from it is trusted only that far.
        step = pooled.contrast[..., None, :] @ self._products.mT @ inverse.mT
        step = stack_times(step, self._net)
        most = tuned.OVERFIT_ROWS * self.terms.n_own * pooled.noise[..., None]
        step *= np.minimum(np.sqrt(most / (np.vecdot(step, step) + 1e-300)), 1)[..., None]
        count = min(max(int(self.terms.length) // tuned.ROWS_PER_COLUMN, 1), tuned.MOST_OWN_SLOPES)
        self._fit_slopes(pooled.within[..., varying[..., :count], :])
        self.errors = self._net_of_slopes(pooled.errors[..., None, :] - step)[..., 0, :]
        self.weights = np.maximum(self.slack, tuned.LEAST_SLACK) ** -0.5

    def without(self, columns: Array) -> PanelFit:
        """Fit again without some predictors, from the same products."""
        smaller, pooled = copy(self), self.pooled.without(columns)
        smaller._solve(
            pooled, self.varying[~np.isin(self.varying, columns)], self._inverse_of(pooled)
        )
        return smaller

    def without_each(self, blocks: Array) -> PanelFit:
        """Drop each block of predictors in turn, along a first axis. None may depend on others."""
        # A part of a matrix has as its inverse a Schur complement in the inverse of the whole.
        smaller, whole = copy(self), self._inverse
        corners = np.linalg.pinv(whole[blocks[:, :, None], blocks[:, None]])
        inverse = whole - whole.T[blocks].mT @ corners @ whole[blocks]
        kept = (self.varying[:, None] != blocks[:, None]).all(axis=-1)
        varying = np.broadcast_to(self.varying, kept.shape)[kept].reshape(len(blocks), -1)
        smaller._solve(self.pooled.without_each(blocks), varying, inverse)
        return smaller

    def with_predictors(self, columns: Array) -> PanelFit:
        """Fit afresh, on the predictors that were not dropped from the end, and on some more."""
        old = self.pooled.columns
        pooled = Regression(self.terms, np.vstack([old[self.pooled.used], columns, old[-1:]]))
        return PanelFit(pooled, self.n_fixed, self.varying)

    def plain(self, columns: Array) -> Array:
        """Return some columns net of the terms and the pooled predictors, by least squares."""
        net = self.terms.net(columns)
        weights = self.pooled.weights
        net -= reduce(stack_times, (net, self._net.mT, weights, weights.mT, self._net))
        return net

    def directions(
        self, columns: Array, exogeneity: float | Array = 0.0, plain: Array | None = None
    ) -> Array:
        """Return what stands for some columns in a score, free of the whole null model.

        It is their instruments, and with the weight ``exogeneity`` their ``plain`` form. That
        is stronger, above all for slow series, but biased if the effect's shocks move it.
        """
        moved = self.terms.instruments(columns)
        moved -= reduce(stack_times, (moved, self._net.mT, self._inverse, self._moved))
        if np.any(exogeneity):
            plain = self.plain(columns) if plain is None else plain
            weight = np.asarray(exogeneity)[..., None, None]
            ratio = np.vecdot(plain, plain) / (np.vecdot(moved, moved) + 1e-300)
            moved *= (1 - weight) * np.sqrt(np.minimum(ratio, 1))[..., None]
            moved += weight * plain
        return self._net_of_slopes(moved)

    def _fit_slopes(self, columns: Array) -> None:
        """Treat the groups' slopes as random, with variances by the method of moments.

        Each group has its own orthonormal directions, so slow and fast groups are fitted alike.
        """
        runs, pooled, self.slack = self.terms.runs, self.pooled, self.terms.slack
        self._columns, self._shares = np.empty((0, runs.n_rows)), np.empty(0)
        self.unfitted_slopes = np.array(0.0)
        if not columns.size:
            return
        both = np.concatenate([columns, pooled.errors[..., None, :]], axis=-2)
        grams, n_groups = runs.products(both, both), self.terms.n_groups
        diagonal = np.einsum("...ii->...i", grams)
        noise = (diagonal[..., -1] + tuned.NOISE_ROWS * pooled.noise[..., None]) / (
            runs.sums(self.slack) + tuned.NOISE_ROWS
        )
        # The ridge turns a column that depends on others into nothing, where it would fail.
        diagonal += 1e-9 * diagonal + 1e-9
        factors = np.linalg.cholesky(grams)
        gains = np.sum(factors[..., -1, :-1] ** 2 / noise[..., None], axis=-2) / n_groups
        excess = np.maximum(gains - 1 - tuned.SLOPE_SCORE * np.sqrt(2 / n_groups), 0)
        shares = 1 - 1 / (1 + tuned.SLOPE_EXCESS * excess)
        self.unfitted_slopes = np.vecdot(excess, 1 - shares) / self.terms.length
        if (used := np.atleast_2d(shares).any(axis=0)).any():
            unmix = np.linalg.inv(factors[..., :-1, :-1])[..., used, :]
            self._columns, self._shares = runs.combine(unmix, columns), shares[..., None, used]
            self.slack = self.slack - ((1 - (1 - self._shares) ** 2) @ self._columns**2)[..., 0, :]

    def _net_of_slopes(self, columns: Array) -> Array:
        runs = self.terms.runs
        # The groups' slopes and the dates' terms are fitted in turn.
        for _ in range(bool(len(self._columns)) * (1 + bool(len(self.terms.of_dates)))):
            slopes = runs.products(columns, self._columns) * self._shares[..., None, :]
            columns = self.terms.net_of_dates(columns - runs.combine(slopes, self._columns))
        return columns
