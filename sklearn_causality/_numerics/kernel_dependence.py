"""HSIC and HSNCIC, from thin Gram factors or, where none would do, whole Gram matrices."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from sklearn_causality._numerics.device import (
    Array,
    Device,
    DeviceArray,
    Features,
    to_host,
)
from sklearn_causality._numerics.gram import (
    centred_gram,
    factor_gram,
    side_by_side,
    thin_factor,
    whole_gram,
)
from sklearn_causality._numerics.least_squares import shifted_inverse

# HSIC is of the order of gamma², so its tolerance shrinks with a small gamma.
_TOLERANCE = 1e-8
# An error e in a Gram matrix's diagonal changes the trace of R by about e / alpha. Strong
# regularisation shrinks the whole of HSNCIC, so the tolerance cannot grow with it.
_ACCURACY, _STRONG_ALPHA = 2e-4, 0.01


def hsic(first: Features, second: Features) -> float:
    """Return tr(K H L H) / n² for K = F F' and L = G G'."""
    xp, n_rows, split = first.device.xp, first.n_rows, first.width
    cross: DeviceArray = 0.0
    sums: DeviceArray = 0.0
    for _, block in side_by_side([first, second]).blocks():
        cross = cross + block[:, :split].T @ block[:, split:]
        sums = sums + xp.sum(block, axis=0)
    means = to_host(sums) / n_rows
    expected = np.outer(means[:split], means[split:])
    covariances = to_host(cross) / n_rows - expected
    return float(np.sum(covariances**2))


def hsncic(
    spaces: list[Array], gammas: list[float], alpha: float, rank: int, device: Device
) -> float:
    """Return tr[R_SZ (I - R_Z) R_YZ (I - R_Z)], where R = K (K + n alpha I)⁻¹.

    ``spaces`` has the points of (S, Z), (Y, Z) and Z, and ``gammas`` the width of each.
    """
    factors = []
    for points, gamma in zip(spaces, gammas, strict=True):
        tolerance = _ACCURACY * min(alpha, _STRONG_ALPHA) * min(10 * gamma, 1)
        if (factor := thin_factor(points, gamma, tolerance, rank)) is None:
            return _hsncic_of_whole(
                map(whole_gram, spaces, gammas, strict=True), len(points) * alpha
            )
        factors.append(factor.features(device))
    return _hsncic_of_factors(factors[0], factors[1], factors[2], alpha)


def _hsncic_of_whole(grams: Iterable[Array], penalty: float) -> float:
    def left_over(gram: Array) -> Array:
        """Return I - R."""
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        return penalty * shifted_inverse(gram, penalty)

    with_cause, with_effect, given = map(left_over, grams)
    return float(np.vdot(given - with_cause @ given, given - given @ with_effect))


def _hsncic_of_factors(
    with_cause: Features, with_effect: Features, given: Features, alpha: float
) -> float:
    """Each R is P P' with P = F (F'F + n alpha I)^(-1/2), so the trace is a Frobenius norm."""
    gram = centred_gram(side_by_side([with_cause, with_effect, given]))
    split = with_cause.width + with_effect.width
    sz, yz, z = slice(with_cause.width), slice(with_cause.width, split), slice(split, None)

    def whiten(span: slice, matrix: Array) -> Array:
        own = gram[span, span]
        root = cholesky(own + given.n_rows * alpha * np.eye(len(own)), lower=True)
        return solve_triangular(root, matrix, lower=True)

    through = whiten(z, gram[z, :split])
    partial = gram[sz, yz] - through[:, sz].T @ through[:, yz]
    return float(np.sum(whiten(yz, whiten(sz, partial).T) ** 2))


def hsic_features(points: Array, gamma: float, rank: int, device: Device) -> Features:
    """Return a factor of one Gram matrix of HSIC."""
    return factor_gram(points, gamma, _TOLERANCE * min(gamma, 1), rank).features(device)
