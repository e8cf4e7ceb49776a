"""Least-squares fits, extended by each of many blocks of columns in turn."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import column_products, grams_within
from sklearn_causality._numerics.runs import Runs

# A column that keeps less than this share of its sum of squares has lost too many digits to the
# products, and its block is left to a separate fit.
LEAST_PIVOT = 1e-7
# The cells that are worked on at once, so that they stay in the cache.
_CELLS_AT_ONCE = 2**17


class Blocks(NamedTuple):
    """Columns, [block, column, row], and their products. Each block ends with a target."""

    columns: Array
    grams: Array

    @classmethod
    def of(cls, columns: Array) -> Blocks:
        """Take some columns as they are."""
        return cls(columns, column_products(columns, columns))

    @classmethod
    def centred(cls, columns: Array, runs: Runs) -> Blocks:
        """Centre some columns in each run, in place. Columns of zeros count as none."""
        columns -= runs.means(columns)
        return cls.of(columns)

    def only(self, chosen: Array) -> Blocks:
        """Keep some of the blocks, in rising order."""
        if len(chosen) == len(self.grams):
            return self
        return Blocks(self.columns[chosen], self.grams[chosen])


class Extension:
    """What each block adds to each of some orthonormal bases, which left a target some errors.

    ``basis`` is [set, row, direction] and ``errors`` [set, row, target]. With ``inside``, which is
    [set, row], each set has only those rows, and a constant of its own; otherwise all
    must be centred. The targets are those of
    the errors, and then the block's. Every attribute has first axes [set, block].

    Attributes
    ----------
    independent : ndarray of bool, shape (..., width)
        The columns that are far enough from the earlier ones. The others' directions are 0.
    overlaps : ndarray of shape (..., width, n_basis)
        The columns' coordinates in the basis.
    unmix : ndarray of shape (..., width, width)
        The triangle that makes them orthonormal, once they are net of it.
    gains : ndarray of shape (..., width, n_targets)
        The targets' coordinates in those directions.
    unexplained : ndarray of shape (..., n_targets, n_targets)
        The sums of products of what is left.
    inexact : ndarray of bool
        Whether what is left of the first target is more than rounding.
    """

    def __init__(
        self, blocks: Blocks, basis: Array, errors: Array, inside: Array | None = None
    ) -> None:
        columns, raw, n_basis = blocks.columns, blocks.grams, basis.shape[-1]
        (n_blocks, size, n_rows), parts = columns.shape, [basis.mT, errors.mT]
        if inside is not None:
            inside = 1.0 * inside
            parts.insert(1, (inside / np.sqrt(inside.sum(axis=1, keepdims=True) + 1e-300))[:, None])
            raw = grams_within(columns, inside).swapaxes(0, 1)
        both, split = np.concatenate(parts, axis=1), n_basis + (inside is not None)
        products = both.reshape(-1, n_rows) @ columns.reshape(-1, n_rows).T
        # Products of small matrices are several times faster if neither is a transposed view.
        products = products.reshape(len(both), -1, n_blocks, size).swapaxes(1, 2)
        flipped, products = products[..., :split, :], np.ascontiguousarray(products.mT)
        net, sizes = raw - products[..., :split] @ flipped, np.einsum("...ii->...i", raw)[..., :-1]
        self.unmix, self.independent = inverse_factors(net[..., :-1, :-1], LEAST_PIVOT * sizes)
        targets = np.concatenate([products[..., split:], net[..., -1:]], axis=-1)
        self.gains = self.unmix @ targets[..., :-1, :]
        totals = np.empty((*targets.shape[:2], *[targets.shape[-1]] * 2))
        totals[..., :-1, :-1] = (errors.mT @ errors)[:, None]
        totals[..., -1, :] = totals[..., -1] = targets[..., -1, :]
        self.unexplained = totals - np.ascontiguousarray(self.gains.mT) @ self.gains
        self.inexact = self.unexplained[..., 0, 0] > LEAST_PIVOT * totals[..., 0, 0]
        self.overlaps, self._fitted = products[..., :-1, :n_basis], products[..., :-1, :split]
        self._flipped, self._columns = flipped[..., :n_basis, :], columns
        self._shared, self._inside = both[:, : split + 1], inside

    def rows(self, count: int) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """Yield some sets and blocks, and their values as [set, block, column, row].

        The columns are the first ``count`` directions, then what they leave of the first target.
        """
        unmix, gains = self.unmix[..., :count, :count], self.gains[..., None, :count, 0]
        mix = np.concatenate([unmix, -gains @ unmix], axis=-2)
        shared = np.zeros((*mix.shape[:-1], self._shared.shape[1]))
        shared[..., :-1], shared[..., -1, -1] = -mix @ self._fitted[..., :count, :], 1.0
        (n_sets, n_blocks), n_rows = mix.shape[:2], self._columns.shape[-1]
        at_once = max(_CELLS_AT_ONCE // (n_rows * (count + 1)), 1)
        for blocks, sets in product(
            row_slices(n_blocks, at_once), row_slices(n_sets, max(at_once // n_blocks, 1))
        ):
            part = sets, blocks
            values = mix[part] @ self._columns[blocks, :count]
            if self._inside is not None:
                values *= self._inside[sets, None, None]
            weights = shared[part].reshape(len(values), -1, shared.shape[-1])
            values += (weights @ self._shared[sets]).reshape(values.shape)
            yield part, values

    def coefficients(self, weights: Array, explained: Array) -> tuple[Array, Array]:
        """Return those of the designs that ``weights`` turn into the bases, and of each block.

        ``explained`` has the first targets' coordinates in the bases.
        """
        own = np.ascontiguousarray(self.unmix.mT) @ self.gains
        left = -(self._flipped[..., :-1] @ own)
        left[..., :-1] += explained[:, None]
        left[..., -1] += self._flipped[..., -1]
        return weights[:, None] @ left, own


def inverse_factors(grams: Array, floors: Array) -> tuple[Array, Array]:
    """Invert the Cholesky factors of many small matrices, and mark the pivots above ``floors``.

    A row with a smaller one is left at 0, where NumPy would fail for all of the matrices.
    """
    # With the matrices along the last axis, each step is one long loop and not many short ones.
    shape, width = grams.shape, grams.shape[-1]
    floors = np.broadcast_to(floors, shape[:-1]).reshape(-1, width).T
    grams = np.ascontiguousarray(grams.reshape(-1, width, width).transpose(1, 2, 0))
    unmix, sound = np.zeros_like(grams), np.empty(floors.shape, dtype=bool)
    for at in range(width):
        earlier = unmix[:at, :at]
        along = np.einsum("ijb,jb->ib", earlier, grams[at, :at])
        pivot = grams[at, at] - np.einsum("ib,ib->b", along, along)
        sound[at] = pivot > floors[at]
        pivot[~sound[at]] = np.inf
        unmix[at, at] = 1 / np.sqrt(pivot)
        unmix[at, :at] = np.einsum("ib,ijb->jb", along * -unmix[at, at], earlier)
    return np.ascontiguousarray(unmix.transpose(2, 0, 1)).reshape(shape), sound.T.reshape(
        shape[:-1]
    )
