"""One regression in each of many sets of rows, such as windows or what each cause's gaps leave."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sklearn_causality._numerics.blocks import LEAST_PIVOT
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    grams_within,
    invert_lower,
    orthonormalise,
    stack_times,
)

# Larger temporary arrays would leave the cache, and be asked of the operating system anew.
_CELLS_AT_ONCE = 2**16


class StackedFits:
    """The last columns of a matrix regressed on a constant and the others, in each set of rows.

    ``matrix`` is [row, column], or [set, row, column] where the sets differ in their columns too.
    ``inside`` is [set, row]. Every attribute has a first axis that counts the sets.

    Attributes
    ----------
    independent : ndarray of bool, shape (n_sets, n_columns)
        The columns that are far enough from the earlier ones. The others' directions are 0.
    weights : ndarray
        What turns the columns into a nested orthonormal ``basis``, which is 0 outside the set.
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

        errors = columns[..., width:, :] * inside[:, None]
        totals, explained = np.vecdot(errors, errors), stack_times(errors, predictors.mT) @ unmix.mT
        fitted = stack_times(explained @ unmix, predictors)
        fitted *= inside[:, None]
        errors -= fitted
        self._unmix, self._predictors, self._inside = unmix[:, 1:], predictors, inside
        self.independent, self.n_rows = independent[:, 1:], np.maximum(inside.sum(axis=1), 1)
        self.dof = np.maximum(self.n_rows - independent.sum(axis=1), 1)
        self.weights = stack_times(unmix[:, 1:, 1:], change).mT
        self.explained, self.errors = explained[..., 1:].mT, errors.mT
        self.noise = np.vecdot(errors, errors) / self.dof[:, None]
        self.inexact = self.noise * self.dof[:, None] > LEAST_PIVOT * totals

    @cached_property
    def basis(self) -> Array:
        """The bases of all sets, [set, row, direction]."""
        return self._basis_of(slice(None))

    def bases(self) -> Iterator[tuple[slice, Array]]:
        """Yield a few sets at a time with their bases, which then stay in the cache."""
        cells = self._unmix.shape[1] * self._inside.shape[1]
        for part in row_slices(len(self._inside), max(_CELLS_AT_ONCE // cells, 1)):
            yield part, self._basis_of(part)

    def _basis_of(self, sets: slice) -> Array:
        shared = self._predictors.ndim == 2
        basis = stack_times(
            self._unmix[sets], self._predictors if shared else self._predictors[sets]
        )
        basis *= self._inside[sets, None]
        return basis.mT
