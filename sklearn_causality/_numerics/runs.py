"""Sums and projections within many runs of consecutive rows, all at once.

Arrays are [..., row], so that each column lies together in memory.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import group_bounds

# A column with less than this sum of squares so far says nothing of its coefficient yet.
_UNSEEN = 1e-9
# Rows that one product sums at a time: longer strides waste more of it on the triangle.
_STRIDE = 16
_TRIANGLE = np.triu(np.ones((_STRIDE, _STRIDE)))


class Runs:
    """The rows of each group, from a non-decreasing code for each row."""

    def __init__(self, group: Array) -> None:
        self.starts, self.sizes = group_bounds(group)
        self.n_rows = len(group)

    def __len__(self) -> int:
        return len(self.starts)

    def sums(self, values: Array) -> Array:
        """Sum each run."""
        if len(self._alike) == 1:
            # A product is several times faster than a reduction over many short runs.
            block = values.reshape(*values.shape[:-1], len(self), -1)
            return block @ np.ones(block.shape[-1], dtype=np.result_type(values, np.float32))
        return np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, values: Array) -> Array:
        """Give each row the value of its run."""
        return values.repeat(self.sizes, axis=-1)

    def means(self, values: Array, inside: Array | None = None) -> Array:
        """Return the mean of each row's run, or of its rows ``inside``, ready to broadcast."""
        if inside is None:
            means = self.sums(values) / self.sizes
        else:
            means = self.sums(values * inside) / np.maximum(self.sums(1.0 * inside), 1)
        return means if len(self) == 1 else self.spread(means)

    def earlier(self, values: Array) -> Array:
        """Sum the earlier rows of each row's run."""
        moved = self._padded(values)
        moved[..., 1 : self.n_rows], moved[..., 0] = values[..., :-1], 0.0
        # Emptying the sum at each start keeps the rounding of one run out of the next.
        moved[..., self.starts[1:]] -= self.sums(values)[..., :-1]
        return self._running_sums(moved)

    def later(self, values: Array) -> Array:
        """Sum the later rows of each row's run."""
        moved = self._padded(values)
        np.negative(values, out=moved[..., : self.n_rows])
        moved[..., self.starts] += self.sums(values)
        return self._running_sums(moved)

    def _padded(self, values: Array) -> Array:
        padded = np.empty((*values.shape[:-1], -(-self.n_rows // _STRIDE) * _STRIDE))
        padded[..., self.n_rows :] = 0.0
        return padded

    def _running_sums(self, padded: Array) -> Array:
        """Sum by strides, since a product with a small triangle is twice as fast as ``cumsum``."""
        strides = padded.reshape(-1, _STRIDE)
        totals = (strides @ np.ones(_STRIDE)).reshape(*padded.shape[:-1], -1)
        padded[..., _STRIDE::_STRIDE] += totals[..., :-1].cumsum(axis=-1)
        return (strides @ _TRIANGLE).reshape(padded.shape)[..., : self.n_rows]

    def net_of(self, column: Array, values: Array) -> Array:
        """Take out of ``values`` a column that has unit length in each run."""
        fit = self.spread(self.sums(column * values))
        fit *= column
        return np.subtract(values, fit, out=fit)

    def unit(self, column: Array, floor: float | Array = _UNSEEN) -> Array:
        """Scale a column to unit length in each run, or to 0 where it is below ``floor``."""
        squares = self.sums(column * column)
        return column * self.spread(np.where(squares > floor, squares, np.inf) ** -0.5)

    @cached_property
    def _alike(self) -> list[Array]:
        if self.sizes.min() == self.sizes.max():
            return [np.arange(len(self))]
        order = np.argsort(self.sizes, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.sizes[order])) + 1)

    def blocks(self, values: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the runs of each length, and their values as [..., run, step]."""
        for runs in self._alike:
            if len(runs) == len(self):
                yield runs, values.reshape(*values.shape[:-1], len(runs), -1)
            else:
                yield runs, values[..., self.starts[runs, None] + np.arange(self.sizes[runs[0]])]

    def products(self, left: Array, right: Array) -> Array:
        """Multiply two sets of columns within each run: [..., run, left column, right column]."""
        stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        products = np.empty((*stack, len(self), left.shape[-2], right.shape[-2]))
        for (runs, one), (_, other) in zip(self.blocks(left), self.blocks(right), strict=True):
            products[..., runs, :, :] = one.swapaxes(-3, -2) @ other.swapaxes(-3, -2).mT
        return products

    def combine(self, weights: Array, columns: Array) -> Array:
        """Mix columns with each run's own weights, [..., run, result, column]."""
        mixed = np.empty((*weights.shape[:-3], weights.shape[-2], self.n_rows))
        for (runs, block), (_, rows) in zip(
            self.blocks(columns), self.blocks(np.arange(self.n_rows)), strict=True
        ):
            part = (weights[..., runs, :, :] @ block.swapaxes(-3, -2)).swapaxes(-3, -2)
            if len(runs) == len(self):
                return part.reshape(mixed.shape)
            mixed[..., rows] = part
        return mixed


class Recursion(NamedTuple):
    """Takes one column out of others with a coefficient from each run's earlier or later rows only.

    These are recursive residuals (Brown, Durbin and Evans, 1975): white noise stays white.
    """

    runs: Runs
    column: Array
    own: Array
    other: Array

    @classmethod
    def of(cls, runs: Runs, column: Array, later: bool) -> Recursion:
        """Prepare to remove ``column``, as the earlier rows fit it or the ``later`` ones."""
        squares = column * column
        seen = runs.later(squares) if later else runs.earlier(squares)
        seen = np.maximum(seen, 0) + _UNSEEN
        scale = (seen * (seen + squares)) ** -0.5
        return cls(runs, column, seen * scale, column * scale)

    def backward(self, values: Array) -> Array:
        """Return each row less its fit from the earlier ones."""
        return self._triangle(values, self.column, self.other)

    def forward(self, values: Array) -> Array:
        """Return each row less its fit from the later ones."""
        fit = self.runs.later(self.column * values)
        fit *= self.other
        return np.subtract(self.own * values, fit, out=fit)

    def forward_transposed(self, values: Array) -> Array:
        """Return what, times any errors, equals ``values`` times their :meth:`forward` form."""
        return self._triangle(values, self.other, self.column)

    def _triangle(self, values: Array, inner: Array, outer: Array) -> Array:
        fit = self.runs.earlier(inner * values)
        fit *= outer
        return np.subtract(self.own * values, fit, out=fit)


def recursions(runs: Runs, columns: Array, later: bool) -> list[Recursion]:
    """Prepare to remove several columns, each in the form in which the earlier steps leave it."""
    steps: list[Recursion] = []
    while len(columns):
        steps.append(Recursion.of(runs, columns[0], later))
        columns = columns[1:]
        if len(columns):
            columns = (steps[-1].forward if later else steps[-1].backward)(columns)
            # What is left of a column that the others span is the ridge's doing.
            columns *= runs.spread(runs.sums(columns * columns) > 1e3 * _UNSEEN)
    return steps
