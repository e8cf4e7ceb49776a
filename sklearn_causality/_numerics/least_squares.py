"""Least squares through Cholesky factors, with columns that depend on earlier ones skipped."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from sklearn_causality._numerics.device import Array

# A column that keeps less than this share of its sum of squares is taken as explained. It lies
# above the rounding of single-precision data, whose rescaled copies must count as duplicates.
NEGLIGIBLE = 1e-12
# Beyond this size, OpenBLAS multiplies triangles twice as fast as it inverts them.
_SMALL_TRIANGLE = 64
# Up to this many long columns, a dot product for each pair beats a matrix product.
_FEW_COLUMNS = 6


def independent_cholesky(gram: Array, floor: Array | None = None) -> tuple[Array, Array]:
    """Factor a Gram matrix in the order of its columns.

    Returns the columns that keep more than ``floor`` of their sum of squares after the earlier
    ones, and the lower Cholesky factor of their Gram matrix.
    """
    if floor is None:
        floor = NEGLIGIBLE * gram.diagonal()
    factor, failed = lapack.dpotrf(gram, lower=True)
    if not failed and (factor.diagonal() ** 2 > floor).all():
        return np.arange(len(gram)), factor
    factor = np.zeros_like(gram)
    kept: list[int] = []
    for column in range(len(gram)):
        done = factor[column:, : len(kept)]
        remainder = gram[column:, column] - done @ done[0]
        if remainder[0] > floor[column]:
            factor[column:, len(kept)] = remainder / np.sqrt(remainder[0])
            kept.append(column)
    return np.array(kept, dtype=np.intp), factor[kept, : len(kept)]


def invert_lower(factor: Array) -> Array:
    """Invert a lower triangular matrix, which has zeros above its diagonal."""
    if len(factor) <= _SMALL_TRIANGLE:
        return lapack.dtrtri(factor, lower=True)[0] if len(factor) else factor
    half, inverse = len(factor) // 2, np.zeros_like(factor, order="F")
    inverse[:half, :half] = first = invert_lower(factor[:half, :half])
    inverse[half:, half:] = second = invert_lower(factor[half:, half:])
    corner = blas.dtrmm(-1.0, first, factor[half:, :half], side=1, lower=True)
    inverse[half:, :half] = blas.dtrmm(1.0, second, corner, lower=True, overwrite_b=True)
    return inverse


def inverse_triangle(factor: Array) -> Array:
    """Return the lower triangle of a matrix's inverse, from its lower Cholesky factor."""
    return lapack.dlauum(invert_lower(factor), lower=True, overwrite_c=True)[0]


def shifted_factor(gram: Array, shift: float) -> Array:
    """Factor a Gram matrix plus ``shift`` times the identity; it is overwritten."""
    # Rounding can leave a Gram matrix slightly indefinite.
    gram.flat[:: len(gram) + 1] += max(shift, 1e-14 * np.trace(gram))
    return lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]


def shifted_inverse(gram: Array, shift: float) -> Array:
    """Invert the same."""
    lower = inverse_triangle(shifted_factor(gram, shift))
    inverse = lower + lower.T
    inverse.flat[:: len(gram) + 1] /= 2
    return inverse


def whitener(gram: Array, floor: Array | None = None) -> tuple[Array, Array]:
    """Return the independent columns and the triangular W for which A W is orthonormal.

    W has a row for every column of A, zero for the dependent ones.
    """
    kept, factor = independent_cholesky(gram, floor)
    weights = np.zeros((len(gram), len(kept)))
    weights[kept] = invert_lower(factor).T
    return kept, weights


def orthonormalise(
    design: Array, floor: Array | None = None, least: float = 0.0
) -> tuple[Array, Array, Array]:
    """Return the independent columns, a nested orthonormal basis, and W with basis = design W.

    A column must keep more than ``floor`` of its sum of squares; by default, a negligible share
    of it, or ``least`` if that is more.
    """
    gram = design.T @ design
    if floor is None:
        floor = np.maximum(NEGLIGIBLE * gram.diagonal(), least)
    kept, weights = whitener(gram, floor)
    basis = times_weights(design, weights)
    return (
        second_pass(kept, basis, weights) if loses_digits(gram, weights) else (kept, basis, weights)
    )


def loses_digits(gram: Array, weights: Array) -> bool:
    """Tell whether a :func:`whitener` is too rough, as it is for prices and trends."""
    # It loses the square of the condition number.
    return bool(weights.size and (gram.diagonal() @ weights**2).max() > 1e3)


def second_pass(kept: Array, basis: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Make a rough result of :func:`orthonormalise` exact."""
    again, correction = whitener(basis.T @ basis, np.full(len(kept), 1e-2))
    return kept[again], times_weights(basis, correction), weights @ correction


def times_weights(design: Array, weights: Array) -> Array:
    """Return a design times its :func:`whitener`; a large triangle takes half of the work."""
    if len(weights) == weights.shape[1] > _SMALL_TRIANGLE:
        return blas.dtrmm(1.0, weights.T, design, side=1, lower=True, trans_a=True)
    return design @ weights


def residuals(basis: Array, targets: Array) -> Array:
    """Remove from ``targets`` what an orthonormal basis explains."""
    return targets - basis @ (basis.T @ targets)


def extend_basis(basis: Array, columns: Array) -> Array:
    """Return the orthonormal directions that ``columns`` add to ``basis``."""
    floor = 1e2 * NEGLIGIBLE * sum_of_squares(columns)
    return orthonormalise(residuals(basis, columns), floor)[1]


def coefficients(design: Array, targets: Array) -> Array:
    """Solve least squares; a column that depends on earlier ones gets zero."""
    _, basis, weights = orthonormalise(design)
    return weights @ (basis.T @ targets)


class NestedFit(NamedTuple):
    """The errors without some last columns and then with each more, and the full model."""

    errors: Array
    coefficients: Array
    rank: int


def nested_fit(design: Array, target: Array, n_last: int) -> NestedFit:
    """Fit least squares, and tell what each of the last ``n_last`` columns adds."""
    kept, basis, weights = orthonormalise(design)
    gains = np.zeros(design.shape[1])
    gains[kept] = explained = basis.T @ target
    left = target - basis @ explained
    squares = np.append(gains[len(gains) - n_last :] ** 2, left @ left)
    return NestedFit(np.cumsum(squares[::-1])[::-1], weights @ explained, len(kept))


def block_coordinates(weights: Array, blocks: Array) -> Array:
    """Span each block's leading columns, net of the rest of a design; [..., block, column, basis].

    ``weights`` [..., column, basis] turn the design into a nested orthonormal basis, and ``blocks``
    has a row of column numbers for each block.
    """
    (*stack, _, n_basis), width = weights.shape, blocks.shape[1]
    later = weights[..., blocks[0].min() :, :].any(axis=(*range(len(stack)), -1))
    in_order = len(blocks) == 1 and (blocks[0, 1:] > blocks[0, :-1]).all()
    if in_order and np.count_nonzero(later) == width <= n_basis:
        # The basis is nested, so its end serves a block that ends the design.
        return np.broadcast_to(np.eye(width, n_basis, n_basis - width), (*stack, 1, width, n_basis))
    # The rows of W are dual to the design's columns, and so are orthonormalised last to first.
    duals = weights[..., blocks, :]
    for at in reversed(range(width)):
        last, earlier = duals[..., at : at + 1, :], duals[..., :at, :]
        last /= np.sqrt(np.vecdot(last, last) + 1e-300)[..., None]
        earlier -= np.vecdot(earlier, last)[..., None] * last
    return duals


def stack_times(stack: Array, matrix: Array) -> Array:
    """Return ``stack @ matrix``; as one large product, if all of the stack share the matrix."""
    if matrix.ndim > 2:
        return stack @ matrix
    return (stack.reshape(prod(stack.shape[:-1]), len(matrix)) @ matrix).reshape(
        *stack.shape[:-1], matrix.shape[1]
    )


def column_products(left: Array, right: Array) -> Array:
    """Return ``left right'`` for stacks of columns, [..., column, row]."""
    if left.shape[-2] > _FEW_COLUMNS:
        return left @ right.mT
    return np.vecdot(left[..., None, :], right[..., None, :, :])


def weighted_grams(columns: Array, weights: Array) -> Array:
    """Return ``columns diag(w) columns'`` for each row w of ``weights``; leading axes broadcast."""
    width = columns.shape[-2]
    if 2 * weights.shape[-2] <= width + 1:
        columns = columns[..., None, :, :]
        return column_products(columns * weights[..., None, :], columns)
    later, sooner, unpack = triangle(width)
    products = columns[..., later, :] * columns[..., sooner, :]
    return (weights @ products.mT).take(unpack, axis=-1)


def grams_within(columns: Array, inside: Array) -> Array:
    """Return the columns' products in each set of rows, [..., set, column, column]."""
    # Overlapping windows have most of their rows in common.
    common = inside.all(axis=0)
    shared = columns[..., common]
    grams = weighted_grams(columns[..., ~common], 1.0 * inside[:, ~common])
    grams += (shared @ shared.mT)[..., None, :, :]
    return grams


@lru_cache(16)
def triangle(width: int) -> tuple[Array, Array, Array]:
    """List the cells of a lower triangle row by row, and where each cell of the square is."""
    later, sooner = np.tril_indices(width)
    unpack = np.empty((width, width), dtype=np.intp)
    unpack[later, sooner] = unpack[sooner, later] = np.arange(len(later))
    return later, sooner, unpack


def whiten_stack(vectors: Array, covariances: Array) -> Array:
    """Decorrelate stacked vectors in order, so that leading parts are whitened on their own."""
    width = vectors.shape[-1]
    if vectors.size == width:
        # LAPACK itself has a fraction of the overhead, which is much of a single small fit.
        factor = lapack.dpotrf(covariances.reshape(width, width), lower=True)[0]
        return lapack.dtrtrs(factor, vectors.ravel(), lower=True)[0].reshape(vectors.shape)
    factors, whitened = np.linalg.cholesky(covariances), np.empty_like(vectors)
    for at in range(width):
        earlier = np.vecdot(factors[..., at, :at], whitened[..., :at])
        whitened[..., at] = (vectors[..., at] - earlier) / factors[..., at, at]
    return whitened


def sum_of_squares(matrix: Array) -> Array:
    """Sum the squares down each column."""
    return np.einsum("i...,i...->...", matrix, matrix)


def unit_columns(matrix: Array) -> Array:
    """Centre the columns and scale them to unit variance; constant ones become zero."""
    centred = matrix - matrix.mean(axis=0)
    spread = np.sqrt(sum_of_squares(centred) / len(matrix))
    return centred / np.where(spread > 1e-10, spread, np.inf)


def log_ratio(restricted: Array | float, full: Array | float, total: Array | float) -> Array:
    """Return ln(restricted / full) for errors of a target whose own error is ``total``.

    It is infinite where only the full model is exact, and zero where the restricted one is.
    """
    floor = NEGLIGIBLE * total
    left = np.where(full > floor, full, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(restricted / left)
    return np.where(restricted > floor, ratio, 0.0)
