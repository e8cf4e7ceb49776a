"""Correlations among all terms and the target: all that a search needs of the rows."""

import math
from collections.abc import Sequence

import numpy as np

from sklearn_causality._progress import with_progress
from sklearn_causality.formula._compound import AnyTerm
from sklearn_causality.formula._terms import Forms

_MAX_ELEMENTS = 2**27  # 1 GiB
_BLOCK_ELEMENTS = 2**24
_CHEAP_WIDTH = 2048


class Correlations:
    """The correlation matrix of the terms, a padding column of zeros, and the target.

    Term ``variable * n_forms + form`` has that index. The diagonal is ``1 + ridge``: a ridge of
    the size of rounding error lets Cholesky factorise collinear terms. Where there are many
    more terms than rows, the standardised terms are kept instead of their larger matrix.
    """

    def __init__(self, forms: Forms, X: np.ndarray, y: np.ndarray, verbose: int = 0) -> None:
        n_rows, n_variables = X.shape
        self.padding = n_variables * len(forms.pairs)
        self.target = self.padding + 1
        self.ridge = 16 * np.finfo(float).eps * (16 + min(n_rows, n_variables))
        width = self.target + 1
        if width * min(width, n_rows) > _MAX_ELEMENTS:
            most = max(math.isqrt(_MAX_ELEMENTS), _MAX_ELEMENTS // n_rows) - 2
            raise ValueError(
                f"{n_variables} columns in {len(forms.pairs)} forms each need more than 1 GiB. "
                f"With {n_rows} rows, columns times forms can be at most {most}: "
                "pass fewer columns, transforms or exponents."
            )
        self._is_wide = width > max(n_rows, _CHEAP_WIDTH)
        if self._is_wide:
            self._stored = _stack(forms, X, y)
            centre = self._stored.mean(axis=1)
            self._stored -= centre[:, None]
            squares = np.einsum("ij,ij->i", self._stored, self._stored)
            self._stored *= _inverse_norms(squares, centre, n_rows)[:, None]
        else:
            self._stored = _correlate(forms, (), X, y, 0, verbose)
        self.with_target = self.rows(np.array(self.target), slice(None))

    def rows(self, indices: np.ndarray, columns: slice) -> np.ndarray:
        """Return part of the rows at ``indices``, without the ridge."""
        if self._is_wide:
            return self._stored[indices] @ self._stored[columns].T
        return self._stored[indices, columns]

    def blocks(self, indices: np.ndarray) -> np.ndarray:
        """Return one square submatrix for each row of ``indices``."""
        if self._is_wide:
            terms = self._stored[indices]
            blocks = terms @ terms.mT
        else:
            blocks = self._stored.take(indices[:, :, None] * len(self._stored) + indices[:, None])
        np.einsum("bii->bi", blocks)[:] = 1 + self.ridge
        return blocks

    def block_cost(self, size: int) -> int:
        """Count the array elements that one submatrix of ``size`` rows takes to build."""
        return size * (size + self._is_wide * self._stored.shape[1])


def correlate_added(
    forms: Forms, added: Sequence[AnyTerm], X: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return the rows that the correlation matrix gains when ``added`` follow the target."""
    first = _width(forms)
    if len(added) * (first + len(added)) > _MAX_ELEMENTS:
        raise ValueError(
            f"{len(added):,} flags and products beside {X.shape[1]:,} columns need more than "
            "1 GiB. Merge some categories, or pass fewer columns."
        )
    return _correlate(forms, added, X, y, first, 0) if added else np.empty((0, first))


def _width(forms: Forms) -> int:
    return len(forms.ranges) * len(forms.pairs) + 2


def _stack(forms: Forms, X: np.ndarray, y: np.ndarray, added: Sequence[AnyTerm] = ()) -> np.ndarray:
    more = (term.values(X) for term in added)
    return np.vstack([forms.values(X).reshape(-1, len(X)), np.zeros(len(X)), y, *more])


def _correlate(
    forms: Forms, added: Sequence[AnyTerm], X: np.ndarray, y: np.ndarray, first: int, verbose: int
) -> np.ndarray:
    """Accumulate the correlation matrix, from row ``first`` on, over blocks of the data's rows."""
    width = _width(forms) + len(added)
    n_blocks = math.ceil(len(X) * width / _BLOCK_ELEMENTS)
    matrix, sums, squares = np.zeros((width - first, width)), np.zeros(width), np.zeros(first)
    for start in with_progress(range(n_blocks), n_blocks, "Reading rows", verbose * (n_blocks > 1)):
        # Interleaved blocks make the first one's mean close to the true mean even in sorted
        # data, so the correction below cancels no digits.
        block = _stack(forms, X[start::n_blocks], y[start::n_blocks], added)
        if start == 0:
            centre = block.mean(axis=1)
        block -= centre[:, None]
        sums += block.sum(axis=1)
        leading = block[:first]
        squares += np.vecdot(leading, leading)
        matrix += block[first:] @ block.T
    matrix -= np.outer(sums[first:], sums / len(X))
    squares = np.append(squares - sums[:first] ** 2 / len(X), matrix.diagonal(first))
    weights = _inverse_norms(squares, centre, len(X))
    matrix *= weights
    matrix *= weights[first:, None]
    return matrix


def _inverse_norms(squares: np.ndarray, centre: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the weights that standardise; 0 for a term that varies only by rounding."""
    varies = squares > n_rows * (1e-11 * centre) ** 2
    return varies / np.sqrt(np.where(varies, squares, 1))
