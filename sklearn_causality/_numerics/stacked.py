"""One regression in each of many sets of rows, such as windows or what each cause's gaps leave."""

import numpy as np

from sklearn_causality._numerics.blocks import LEAST_PIVOT
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    grams_within,
    invert_lower,
    orthonormalise,
    stack_times,
)


class StackedFits:
    """The last columns of a matrix regressed on a constant and the others, in each set of rows.

    ``matrix`` is [row, column], or [set, row, column] where the sets differ in their columns too.
    ``inside`` is [set, row]. Every attribute has a first axis that counts the sets.

    Attributes
    ----------
    independent : ndarray of bool, shape (n_sets, n_columns)
        The columns that are far enough from the earlier ones. The others' directions are 0.
    basis, weights : ndarray
        A nested orthonormal basis that is 0 outside the set, and what turns the columns into it.
    explained, errors : ndarray
        The targets' coordinates in the basis, and what they leave.
    inexact : ndarray of bool, shape (n_sets, n_targets)
        The targets whose errors are more than rounding.
    """

    def __init__(self, matrix: Array, n_targets: int, inside: Array) -> None:
        columns, width, inside = matrix.mT, matrix.shape[-1] - n_targets, 1.0 * inside
        change = np.eye(width)
        if matrix.ndim == 2:
            # The triangle that makes the first set orthonormal keeps the models nested, and leaves
            # the Gram matrices of overlapping sets well conditioned, on prices too.
            first = np.flatnonzero(inside[0])
            columns = columns - columns[:, first].mean(axis=1, keepdims=True)
            kept, _, whitening = orthonormalise(columns[:width, first].T)
            change[kept] = whitening.T
        ones = np.ones_like(columns[..., :1, :])
        predictors = np.concatenate([ones, change @ columns[..., :width, :]], axis=-2)
        if matrix.ndim == 2:
            grams = grams_within(predictors, inside)
        else:
            grams = (predictors * inside[:, None]) @ predictors.mT
        # The ridge turns a column that depends on others into a tiny pivot, where it would fail.
        sizes = np.einsum("sii->si", grams)
        floors = LEAST_PIVOT * sizes + 2 * (sizes == 0)
        sizes += NEGLIGIBLE * sizes + (sizes == 0)
        factors = np.linalg.cholesky(grams)
        independent = np.einsum("sii->si", factors) ** 2 > floors
        unmix = np.array([invert_lower(factor) for factor in factors]) * independent[..., None]

        basis = stack_times(unmix, predictors)
        basis *= inside[:, None]
        errors = columns[..., width:, :] * inside[:, None]
        totals, explained = np.vecdot(errors, errors), basis @ errors.mT
        errors -= explained.mT @ basis
        self.independent, self.n_rows = independent[:, 1:], np.maximum(inside.sum(axis=1), 1)
        self.dof = np.maximum(self.n_rows - independent.sum(axis=1), 1)
        self.basis, self.weights = basis[:, 1:].mT, (unmix[:, 1:, 1:] @ change).mT
        self.explained, self.errors = explained[:, 1:], errors.mT
        self.noise = np.vecdot(errors, errors) / self.dof[:, None]
        self.inexact = self.noise * self.dof[:, None] > LEAST_PIVOT * totals
