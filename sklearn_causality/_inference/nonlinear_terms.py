"""Which nonlinear terms of which columns a target needs: a fast, greedy screen.

One search serves the choice of lags, of side information and of the null model's basis.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, special

from sklearn_causality._inference import constants as tuned
from sklearn_causality._numerics.device import Array, DeviceArray
from sklearn_causality._numerics.least_squares import (
    extend_basis,
    residuals,
    sum_of_squares,
)

# The finest curve has eight of these cells to each half wave.
_MOST_CELLS = 256


class Term(NamedTuple):
    """A column (``"linear"``), a product of two (``"product"``), or a spline (``"curve"``)."""

    kind: str
    columns: tuple[int, ...]
    knots: tuple[float, ...] = ()
    level: int = 0

    def evaluate(self, points: DeviceArray, xp: Any = np) -> DeviceArray:
        """Return the term's features, one row a point."""
        first, last = (
            points[:, column : column + 1] for column in (self.columns[0], self.columns[-1])
        )
        if self.kind != "curve":
            return first if self.kind == "linear" else first * last
        knots = xp.asarray(self.knots, dtype=points.dtype, device=points.device)
        # Truncated cubes that point outward from the centre stay far better conditioned than
        # ones that all point the same way.
        beyond = xp.where(knots < 0, knots - first, first - knots)
        beyond = xp.maximum(beyond, xp.zeros_like(first))
        square = first * first
        return xp.concat([first, square, square * first, beyond * beyond * beyond], axis=1)


@dataclass
class Screen:
    """Standardised columns among which terms are sought.

    ``prior`` says how plausible each column is, up to a factor: a term must reach a p-value below
    its share of the search's level.
    """

    points: Array
    prior: Array

    @cached_property
    def _clipped(self) -> Array:
        return np.ascontiguousarray(np.clip(self.points, -tuned.CLIP, tuned.CLIP).T)

    @cached_property
    def _sizes(self) -> Array:
        return sum_of_squares(self.points)

    @cached_property
    def _squares(self) -> Array:
        return self._clipped**2

    @cached_property
    def _centred_squares(self) -> tuple[Array, Array]:
        centred = self._squares - self._squares.mean(axis=1, keepdims=True)
        return centred, centred**2

    @cached_property
    def _order(self) -> Array:
        # Ties fall in a fixed random order. In time order they would pass off drift as a curve.
        shuffled = np.random.default_rng(0).permutation(len(self.points))
        return shuffled[np.argsort(np.round(self.points[shuffled].T, 9), axis=1, kind="stable")]

    @cached_property
    def _cost(self) -> Array:
        return -2 * np.log(self.prior / self.prior.sum())

    def curve(self, column: int, level: int) -> Term:
        """Return a cubic spline whose knots lie at quantiles of the column."""
        n_rows = len(self.points)
        size = min(
            tuned.CURVE_SIZES[min(level, len(tuned.CURVE_SIZES) - 1)], n_rows // tuned.ROWS_PER_KNOT
        )
        # The outer knots leave five rows beyond them, and stay within three standard deviations.
        reach = min(-special.ndtri(min(5 / n_rows, 0.4)), 3.0) * (1 - 1 / max(size, 1))
        ranks = (special.ndtr(np.linspace(-reach, reach, size)) * n_rows).astype(int)
        knots = np.unique(np.round(self.points[self._order[column, ranks], column], 9))
        return Term("curve", (column,), tuple(knots.tolist()), level)

    def select(
        self,
        basis: Array,
        target: Array,
        level: float,
        most: int,
        *,
        linear: bool = True,
        nonlinear: bool = True,
        allowed: Array | None = None,
        active: tuple[int, ...] = (),
    ) -> tuple[list[Term], Array]:
        """Add terms to an orthonormal basis until none is significant or it has ``most`` columns.

        Returns the terms and the extended basis. Products are tried between every column and the
        most plausible ones or those in use, which start as ``active``.
        """
        cost = self._cost - 2 * np.log(level)
        if allowed is not None:
            cost = np.where(allowed, cost, np.inf)
        in_use = list(active)
        errors, floor = residuals(basis, target), 1e-10 * (target @ target)
        terms: list[Term] = []
        while basis.shape[1] < most and errors @ errors > floor:
            scaled = errors / np.sqrt(errors @ errors / (len(errors) - basis.shape[1]))
            proposals = self._linear(scaled, cost, basis) if linear else []
            if nonlinear:
                proposals += self._products(scaled, cost, in_use) + self._curves(scaled, cost)
            for _, term in sorted(proposals, reverse=True):
                if term in terms:
                    continue
                added = extend_basis(basis, term.evaluate(self.points))
                if 0 < added.shape[1] <= most - basis.shape[1]:
                    break
            else:
                break
            terms.append(term)
            in_use += [column for column in term.columns if column not in in_use]
            basis, errors = np.hstack([basis, added]), residuals(added, errors)
        return terms, basis

    def _linear(self, errors: Array, cost: Array, basis: Array) -> list[tuple[float, Term]]:
        # Neighbouring lags are so alike that only their variance net of the basis will do.
        products = np.column_stack([basis, errors]).T @ self.points
        plain = self._sizes - sum_of_squares(products[:-1])
        # Few columns pass even with the classical variance, and only those need the robust one.
        near = np.flatnonzero(_margin(products[-1], plain, plain, cost + 1) > 0)
        net = residuals(basis, self.points[:, near])
        margin = _margin(errors @ net, sum_of_squares(net), errors**2 @ net**2, cost[near] + 1)
        return [(margin[best], Term("linear", (int(near[best]),))) for best in _best(margin)]

    def _products(self, errors: Array, cost: Array, in_use: list[int]) -> list[tuple[float, Term]]:
        values, squares, weights = self._clipped, self._squares, errors**2
        n_rows, n_columns = len(errors), len(values)
        centred, fourth = self._centred_squares
        margin = _margin(centred @ errors, fourth.sum(axis=1), fourth @ weights, cost + 1)
        found = [(margin[best], Term("product", (best, best))) for best in _best(margin)]

        plausible = np.flatnonzero(cost <= cost.min() + 1e-9).tolist()
        partners = list(dict.fromkeys(in_use + plausible))[: tuned.MOST_PRODUCT_PARTNERS]
        partner_cost = self._cost[partners].copy()
        partner_cost[: len(in_use)] = 2 * np.log(len(in_use) + 1)
        left = values[partners]
        stacked = np.vstack([left * errors, left, left * weights]) @ values.T
        scores, sums, weighted = stacked.reshape(3, len(partners), n_columns)
        plain, robust = (
            np.vstack([squares[partners], squares[partners] * weights]) @ squares.T
        ).reshape(2, len(partners), n_columns)
        means = sums / n_rows
        margin = _margin(
            scores,
            plain - sums * means,
            robust - 2 * means * weighted + means**2 * weights.sum(),
            partner_cost[:, None] + cost,
        )
        margin[np.arange(len(partners)), partners] = -np.inf
        for best in _best(margin.ravel()):
            pair = sorted((partners[best // n_columns], best % n_columns))
            found.append((margin.flat[best], Term("product", tuple(pair))))
        return found

    def _curves(self, errors: Array, cost: Array) -> list[tuple[float, Term]]:
        # Cosines of a column's ranks are orthonormal, so one transform scores every level.
        sizes = np.array(
            [size for size in tuned.CURVE_SIZES if tuned.ROWS_PER_KNOT * size <= len(errors)]
        )
        if not len(sizes):
            return []
        ordered = np.clip(errors, -tuned.CLIP, tuned.CLIP).take(self._order)
        edges, cosines = _cosines(len(errors), sizes[-1])
        cells = ordered if len(edges) == len(errors) else np.add.reduceat(ordered, edges, axis=1)
        waves = cells @ cosines
        gains = np.cumsum(waves**2, axis=1)[:, sizes - 1]
        margin = _evidence(gains, sizes) - cost[:, None] - 2 - np.arange(len(sizes))
        return [
            (margin.flat[best], self.curve(*divmod(best, len(sizes))))
            for best in _best(margin.ravel())
        ]


@lru_cache(8)
def _cosines(n_rows: int, count: int) -> tuple[Array, Array]:
    """Cut rows into cells; return their starts, and what makes cosine scores of their sums."""
    n_cells = min(n_rows, _MOST_CELLS)
    edges = np.arange(n_cells) * n_rows // n_cells
    waves = fft.dct(np.eye(n_cells), norm="ortho", axis=1)[:, 1 : count + 1]
    return edges, waves / np.sqrt(np.diff(edges, append=n_rows))[:, None]


def _evidence(chi_square: Array, dof: Any) -> Array:
    """Approximate -2 ln p of a chi-square statistic, from Chernoff's bound."""
    ratio = np.maximum(chi_square / dof, 1.0)
    return dof * (ratio - 1 - np.log(ratio)) + np.log1p(np.pi * dof * (ratio - 1) ** 2)


def _margin(scores: Array, plain: Array, robust: Array, cost: Array) -> Array:
    """Rank by the classical statistic those terms that also pass with the robust variance."""
    squared = scores**2
    # Evidence exceeds the statistic by about its logarithm, which is near 3 at any usual cost.
    passes = squared > np.maximum(np.maximum(plain, robust), 1e-8) * (cost - 3)
    return np.where(passes, squared / np.maximum(plain, 1e-8) + 3 - cost, -np.inf)


def _best(margin: Array, count: int = 2) -> list[int]:
    """Return the positions of the largest positive margins."""
    passing = np.flatnonzero(margin > 0)
    return passing[np.argsort(-margin[passing])[:count]].tolist()
