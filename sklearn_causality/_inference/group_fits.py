"""A separate regression in each group: its own measure, and Dumitrescu and Hurlin's statistic."""

from typing import NamedTuple

import numpy as np
from scipy import special

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.rows import LaggedRows

# With this ridge, a column that depends on others leaves a pivot a thousand times below any other.
_RIDGE = 0.1 * NEGLIGIBLE


class GroupFits(NamedTuple):
    """Each group's log ratio, its number of tested columns, and its degrees of freedom.

    The log ratio is NaN where a group has too few rows for a regression of its own.
    """

    measures: Array
    n_tested: Array
    dof: Array

    @classmethod
    def of(cls, rows: LaggedRows, n_groups: int) -> GroupFits:
        """Fit the columns of ``rows``, which are centred in each group."""
        runs, split = Runs(rows.group), rows.restricted.shape[1]
        measures, n_tested, dof = np.full((3, n_groups), np.nan)
        roomy = runs.sizes > split + rows.cause.shape[1] + 1
        if not roomy.any():
            return cls(measures, n_tested, dof)
        columns = np.vstack([rows.restricted.T, rows.cause.T, rows.effect])
        if not roomy.all():
            columns, runs = columns[:, runs.spread(roomy)], Runs(rows.group[runs.spread(roomy)])
        grams = runs.products(columns, columns)
        diagonal = np.einsum("gii->gi", grams)
        # Centring a constant leaves rounding, which is no column.
        diagonal += _RIDGE * diagonal + NEGLIGIBLE**2
        floor = 1e3 * (_RIDGE * diagonal + NEGLIGIBLE**2)
        factors = np.linalg.cholesky(grams)
        pivots = np.einsum("gii->gi", factors) ** 2
        real, full = pivots > floor, pivots[:, -1]
        restricted = full + np.sum(factors[:, -1, split:-1] ** 2 * real[:, split:-1], axis=1)
        ratios = np.where(real[:, -1], np.log(restricted / full), np.inf)
        fitted = np.unique(rows.group)[roomy]
        measures[fitted] = np.where(restricted > floor[:, -1], ratios, 0.0)
        n_tested[fitted] = real[:, split:-1].sum(axis=1)
        dof[fitted] = runs.sizes - 1 - real[:, :-1].sum(axis=1)
        return cls(measures, n_tested, dof)

    def dumitrescu_hurlin(self) -> tuple[float, float]:
        """Return Z-tilde and its two-sided p-value, from the groups whose statistic has a variance.

        It standardises the mean Wald statistic by the exact moments of the F distribution
        (Dumitrescu and Hurlin, 2012).
        """
        used = (self.dof > 4) & (self.n_tested > 0)
        if not used.any():
            return np.nan, np.nan
        count, dof = self.n_tested[used], self.dof[used]
        wald, mean = np.expm1(self.measures[used]) * dof, count * dof / (dof - 2)
        variance = 2 * count * dof**2 * (dof + count - 2) / ((dof - 2) ** 2 * (dof - 4))
        statistic = np.sum(wald - mean) / np.sqrt(variance.sum())
        return float(statistic), float(2 * special.ndtr(-abs(statistic)))
