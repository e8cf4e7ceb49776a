"""Least squares in many overlapping windows, from one set of products of the rows."""

from functools import cached_property

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import orthonormalise, triangle

# A window whose Gram matrix is this far from the first one's is left to a separate fit.
_LEAST_PIVOT = 1e-5


class SingularWindowsError(ArithmeticError):
    """A column depends on the others in some of the windows."""


class WindowFits:
    """Some targets regressed on a constant and some columns, in ``rows[start:stop]``.

    Attributes
    ----------
    sound : ndarray of bool, shape (n_windows,)
        The windows that are well enough conditioned for their results to be used.
    explained : ndarray of shape (n_windows, 1 + n_columns, n_targets)
        The targets' coordinates in each window's nested orthonormal basis, the constant first.
    unexplained : ndarray of shape (n_windows, n_targets, n_targets)
        The errors' sums of products.
    """

    def __init__(self, rows: Array, n_targets: int, starts: Array, stops: Array) -> None:
        # The triangular change of basis that makes the first window orthonormal keeps the models
        # nested, and leaves every window's Gram matrix well conditioned, on prices too.
        first = slice(starts[0], stops[0])
        centred, width = rows - rows[first].mean(axis=0), rows.shape[1] - n_targets
        kept, _, weights = orthonormalise(centred[first])
        if len(kept) < rows.shape[1]:
            raise SingularWindowsError
        self._change = weights[:width, :width]
        self._columns = np.vstack(
            [np.full(len(rows), len(centred[first]) ** -0.5), weights.T @ centred.T]
        )
        steps = np.arange(len(rows))
        self.inside = 1.0 * ((steps >= starts[:, None]) & (steps < stops[:, None]))
        later, sooner, unpack = triangle(len(self._columns))
        self._products = self._columns[later] * self._columns[sooner]
        grams = (self.inside @ self._products.T).take(unpack, axis=1)
        try:
            self._factors = np.linalg.cholesky(grams)
        except np.linalg.LinAlgError as error:
            raise SingularWindowsError from error
        pivots = np.einsum("wii->wi", self._factors) ** 2
        self.sound = (pivots > _LEAST_PIVOT * np.maximum(np.einsum("wii->wi", grams), 1)).all(
            axis=1
        )
        # The targets were mixed with the columns; undo that to get the targets themselves.
        mixing = np.vstack([np.zeros(n_targets), np.linalg.inv(weights)[:, width:]])
        self._coordinates = self._factors.transpose(0, 2, 1) @ mixing
        self.explained, left = self._coordinates[:, : 1 + width], self._coordinates[:, 1 + width :]
        self.unexplained = left.transpose(0, 2, 1) @ left

    @cached_property
    def _inverses(self) -> Array:
        """Invert the many small triangles by substitution; NumPy has no routine for it."""
        factors = self._factors
        inverses = np.zeros_like(factors)
        for row in range(factors.shape[1]):
            inverses[:, row, :row] = -(factors[:, row, None, :row] @ inverses[:, :row, :row])[:, 0]
            inverses[:, row, row] = 1.0
            inverses[:, row, : row + 1] /= factors[:, row, row, None]
        return inverses

    @cached_property
    def weights(self) -> Array:
        """What turns each window's centred columns into its basis, [window, column, basis]."""
        span = slice(1, 1 + len(self._change))
        return self._change @ self._inverses[:, span, span].transpose(0, 2, 1)

    def directions(self, columns: slice) -> Array:
        """Return some of the basis, [window, column, row], with 0 outside each window."""
        mixing = self._inverses[:, 1 + columns.start : 1 + columns.stop]
        directions = (mixing.reshape(-1, mixing.shape[2]) @ self._columns).reshape(
            *mixing.shape[:2], -1
        )
        directions *= self.inside[:, None]
        return directions

    def errors(self, n_columns: int) -> Array:
        """Return the first target's errors with the leading columns only, [window, row]."""
        rest = slice(1 + n_columns, None)
        return (self._coordinates[:, None, rest, 0] @ self._inverses[:, rest])[:, 0] @ self._columns

    def leverages(self, n_columns: int) -> Array:
        """Return the leverage of each row in that model, [window, row]."""
        own = self._inverses[:, : 1 + n_columns, : 1 + n_columns]
        later, sooner, _ = triangle(1 + n_columns)
        precisions = (own.transpose(0, 2, 1) @ own)[:, later, sooner] * (2 - (later == sooner))
        return precisions @ self._products[: len(later)]
