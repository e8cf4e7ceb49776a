"""Gaussian Gram matrices as products of a thin factor.

Pivoted Cholesky picks landmark rows until the Gram matrix is matched to a tolerance, or the rank
reaches its cap. Small problems get an exact factor and large ones a Nyström approximation, by
the same steps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import pdist

from sklearn_causality._numerics.device import (
    HOST,
    Array,
    Device,
    DeviceArray,
    Features,
    held,
    subsample,
)
from sklearn_causality._numerics.least_squares import invert_lower
from sklearn_causality._parameters import check_count

EXACT_ROWS = 2000
AUTOMATIC_RANK = 600
MOST_RANK = 10_000
_LANDMARK_POOL = 5000
_PIVOTS_AT_ONCE = 96
_DENSE_ROWS = 400
# A factor whose rank is this share of the rows costs as much as the whole matrix. An attempt that
# stops at the second share wastes a tenth of that.
_WHOLE_SHARE, _THIN_SHARE = 0.6, 0.3
# A narrower kernel on standardised points would drown in the rounding of its exponent.
_ROUNDING, _LEAST_WIDTH = 1e-8, 1e-4


def resolve_rank(max_rank: Any, n_rows: int) -> int:
    """Read a ``max_rank`` parameter."""
    if isinstance(max_rank, str) and max_rank == "auto":
        return min(n_rows, max(AUTOMATIC_RANK, EXACT_ROWS**2 // n_rows))
    rank = n_rows if max_rank is None else min(check_count("max_rank", max_rank), n_rows)
    if rank > MOST_RANK:
        raise ValueError(
            f"max_rank={max_rank!r} on {n_rows:,} rows asks for a kernel factor of rank {rank:,}, "
            f"past the limit of {MOST_RANK:,}. Use max_rank='auto', or {MOST_RANK} at most."
        )
    return rank


def gaussian(points: DeviceArray, others: DeviceArray, gamma: float, xp: Any = np) -> DeviceArray:
    """Return exp(-gamma |a - b|²) for every point a and other point b."""
    return _exponential(_lift(points, gamma, 0, xp) @ _lift(others, gamma, 1, xp).T, xp)


def _lift(points: DeviceArray, gamma: float, side: int, xp: Any = np) -> DeviceArray:
    """Append two columns, so that one product of a left and a right side is the whole exponent."""
    gamma = min(gamma, _LEAST_WIDTH**-2)
    norms = -gamma * xp.sum(points * points, axis=1, keepdims=True)
    ends = [norms, xp.ones_like(norms)]
    return xp.concat([(2 * gamma) ** 0.5 * points, ends[side], ends[1 - side]], axis=1)


def _exponential(exponent: DeviceArray, xp: Any = np) -> DeviceArray:
    # The floor avoids subnormal numbers, which are slow.
    if xp is np:
        return np.exp(np.maximum(exponent, -60.0, out=exponent), out=exponent)
    return xp.exp(xp.clip(exponent, min=-60.0))


def median_gamma(points: Array) -> float:
    """Return 1 / width², where the width is the median of the non-zero distances between points."""
    squares = pdist(points[subsample(len(points), EXACT_ROWS)], "sqeuclidean")
    # Ties that differ by rounding count as zero; so do ties with jitter, if they are most pairs.
    for tied in (_ROUNDING, _LEAST_WIDTH):
        n_zero = int(np.count_nonzero(squares < tied**2))
        if n_zero == len(squares):
            return 1.0
        middle = np.array([n_zero + len(squares) - 1, n_zero + len(squares)]) // 2
        width = np.sqrt(_order_statistics(squares, middle)).mean()
        if width >= _LEAST_WIDTH:
            break
    return float(width**-2)


def _order_statistics(values: Array, ranks: Array) -> Array:
    """Select neighbouring ranks, sorting only what a sample says lies near them."""
    sample = np.sort(values[np.random.default_rng(0).integers(len(values), size=16_384)])
    centre = ranks[0] * len(sample) // len(values)
    for margin in (200, len(sample)):
        low = sample[centre - margin] if centre >= margin else -np.inf
        high = sample[centre + margin] if centre + margin < len(sample) else np.inf
        above = values >= low
        near = values[np.flatnonzero(above & (values <= high))]
        within = ranks - (len(values) - np.count_nonzero(above))
        if within[0] >= 0 and within[-1] < len(near):
            break
    return np.sort(near)[within]


@dataclass(frozen=True)
class GramFactor:
    """K ≈ F F', with F = k(points, landmarks) L'⁻¹ and L L' the landmarks' own Gram matrix.

    ``known`` holds the rows of F: all of them if ``complete``, otherwise the landmarks' only.
    """

    points: Array
    gamma: float
    pivots: Array
    known: Array
    complete: bool

    @property
    def rank(self) -> int:
        """The number of landmarks."""
        return len(self.pivots)

    @property
    def unmixing(self) -> Array:
        """The matrix L'⁻¹."""
        return invert_lower(np.tril(self.known[self.pivots] if self.complete else self.known)).T

    def features(self, device: Device = HOST, points: Array | None = None) -> Features:
        """Return F, for the factored points or for others."""
        if points is None and self.complete:
            return held(self.known, device)
        rows = self.points if points is None else points
        landmarks = device.put(self.points[self.pivots])
        unmix = device.put(self.unmixing)

        def take(index: slice | Array) -> DeviceArray:
            return gaussian(device.put(rows[index]), landmarks, self.gamma, device.xp) @ unmix

        return Features(take, len(rows), self.rank, device)


def factor_gram(
    points: Array, gamma: float, tolerance: float, max_rank: int, n_pooled: int = _LANDMARK_POOL
) -> GramFactor:
    """Factor the Gram matrix until its diagonal is off by ``tolerance`` on average."""
    pool = subsample(len(points), max(n_pooled, 2 * max_rank))
    rows = _lift(points[pool], gamma, 0)
    columns = rows.T[[*range(points.shape[1]), -1, -2]]
    max_rank, tolerance = min(max_rank, len(pool)), max(tolerance, 1e-13)
    if max_rank == len(points) <= _DENSE_ROWS:
        # So small a matrix is quickest factored whole.
        triangle, order, rank, _ = lapack.dpstrf(
            whole_gram(points, gamma).T, lower=True, tol=tolerance, overwrite_a=True
        )
        ordered = np.tril(triangle[:, :rank])
        return GramFactor(points, gamma, order[:rank] - 1, ordered[np.argsort(order)], True)
    factor = np.empty((max_rank, len(pool)))
    left = np.ones(len(pool))
    pivots = np.empty(0, dtype=np.intp)
    while len(pivots) < max_rank and (mass := left.cumsum())[-1] > tolerance * len(pool):
        rank = len(pivots)
        # Proposals in proportion to what is left favour the bulk of the data, where taking the
        # largest would spend the rank on outliers.
        count = min(max(24 * points.shape[1], rank), _PIVOTS_AT_ONCE)
        proposed = np.unique(np.searchsorted(mass, (np.arange(count) + 0.382) / count * mass[-1]))
        known = factor[:rank, proposed]
        block = _exponential(rows[proposed] @ columns[:, proposed]) - known.T @ known
        np.fill_diagonal(block, left[proposed])
        # Small pivots wait for a later round, which keeps the triangle well conditioned.
        triangle, order, accepted, _ = lapack.dpstrf(
            block, lower=True, tol=0.03 * mass[-1] / len(pool)
        )
        accepted = min(accepted, max_rank - rank)
        chosen = order[:accepted] - 1
        remainder = _exponential(rows[proposed[chosen]] @ columns)
        if rank:
            remainder -= known[:, chosen].T @ factor[:rank]
        inverse = lapack.dtrtri(triangle[:accepted, :accepted], lower=True)[0]
        added = blas.dtrmm(
            1.0, inverse, remainder.T, side=1, lower=True, trans_a=True, overwrite_b=True
        ).T
        factor[rank : rank + accepted] = added
        pivots = np.append(pivots, proposed[chosen])
        left = np.maximum(left - np.einsum("ij,ij->j", added, added), 0.0)
        left[pivots] = 0.0
    pooled = factor[: len(pivots)].T
    if len(pool) == len(points):
        return GramFactor(points, gamma, pivots, pooled, True)
    return GramFactor(points, gamma, pool[pivots], pooled[pivots], False)


def thin_factor(points: Array, gamma: float, tolerance: float, max_rank: int) -> GramFactor | None:
    """Factor the Gram matrix, unless it is quicker to work on the whole of it."""
    n_rows = len(points)
    if max_rank < _WHOLE_SHARE * n_rows:
        return factor_gram(points, gamma, tolerance, max_rank)
    if n_rows <= _DENSE_ROWS:
        return None
    factor = factor_gram(points, gamma, tolerance, int(_THIN_SHARE * n_rows))
    return factor if factor.rank < int(_THIN_SHARE * n_rows) else None


def whole_gram(points: Array, gamma: float) -> Array:
    """Return the Gram matrix itself."""
    gram = gaussian(points, points, gamma)
    np.fill_diagonal(gram, 1.0)
    return gram


def side_by_side(parts: list[Features]) -> Features:
    """Join the columns of several feature matrices."""
    device = parts[0].device

    def take(index: slice | Array) -> DeviceArray:
        return device.xp.concat([part.take(index) for part in parts], axis=1)

    return Features(take, parts[0].n_rows, sum(part.width for part in parts), device)


def centred_gram(features: Features) -> Array:
    """Return the Gram matrix of the centred columns."""
    gram, sums = features.moments(np.ones((features.n_rows, 1)))
    return gram - sums @ sums.T / features.n_rows
