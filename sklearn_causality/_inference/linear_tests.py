"""Linear tests of whether blocks of columns help to predict targets."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    orthonormalise,
    sum_of_squares,
)

# A robust variance is trusted down to this share of the classical one. Far below it, the likely
# reason is rare events that happened not to coincide, which would look like a certain link.
LEAST_VARIANCE_SHARE = 0.75


@dataclass(frozen=True)
class BlockTests:
    """Results by block and target; a last axis counts the block's tested columns, nested.

    ``restricted`` and ``full`` are residual sums of squares, ``score`` the robust score
    statistic, and ``dof`` the residual degrees of freedom of the restricted model. ``weights``
    are the full model's coefficients, [column, target].
    """

    restricted: Array
    full: Array
    score: Array
    dof: int
    weights: Array


def compare_blocks(
    design: Array, blocks: Array, targets: Array, n_means: int = 1, untested: int = 0
) -> BlockTests | None:
    """Test each block of columns, given all the others, for each target.

    ``design`` and ``targets`` are centred. ``blocks`` has a row of column numbers for each block,
    whose first ``untested`` stay in the restricted model. One factorisation serves all blocks.
    Returns None if a column of a block depends on other columns.
    """
    kept, basis, weights = orthonormalise(design)
    if not weights[blocks].any(axis=-1).all():
        return None
    n_rows, n_blocks, width = len(design), len(blocks), blocks.shape[1] - untested
    directions = _net_directions(basis, weights, blocks[:, untested:])
    explained = basis.T @ targets
    errors = targets - basis @ explained
    slack = 1 - n_means / n_rows - sum_of_squares(basis.T)
    gains = np.einsum(
        "bwt->btw", (directions.reshape(-1, n_rows) @ targets).reshape(n_blocks, width, -1)
    )
    spreads = np.empty((*gains.shape, width))
    errors = np.ascontiguousarray(errors.T)
    for block, direction in enumerate(directions):
        variances = gains[block] @ direction
        variances += errors
        np.square(variances, out=variances)
        variances *= leverage_weights(slack + sum_of_squares(direction))
        spreads[block] = weighted_grams(direction, variances)
    unexplained = sum_of_squares(errors.T)[:, None]
    left = np.cumsum(gains[..., ::-1] ** 2, axis=-1)[..., ::-1] + unexplained
    full = np.empty_like(left)
    full[..., :-1], full[..., -1:] = left[..., 1:], unexplained
    dof = n_rows - n_means - len(kept) + width
    scores = nested_scores(gains, spreads, left[..., 0] / dof)
    return BlockTests(left[..., 0], full, scores, dof, weights @ explained)


def _net_directions(basis: Array, weights: Array, blocks: Array) -> Array:
    """Span each block's leading columns, net of the rest of the design; [block, column, row]."""
    if len(blocks) == 1 and blocks[0, 0] == len(weights) - blocks.shape[1]:
        # The basis is nested, so its end serves a block that ends the design.
        return basis.T[None, -blocks.shape[1] :]
    # The rows of W are dual to the design's columns, and so are orthonormalised last to first.
    duals = weights[blocks[:, ::-1]].transpose(0, 2, 1)
    coordinates = np.linalg.qr(duals)[0][:, :, ::-1].transpose(0, 2, 1)
    return (coordinates.reshape(-1, basis.shape[1]) @ basis.T).reshape(*blocks.shape, len(basis))


def leverage_weights(slack: Array) -> Array:
    """Return what makes a squared residual an unbiased variance, given one minus its leverage."""
    return 1 / np.maximum(slack, 1e-3)


def weighted_grams(columns: Array, weights: Array) -> Array:
    """Return ``columns diag(w) columns'`` for each row w of ``weights``."""
    width = len(columns)
    if len(weights) <= width:
        return np.array([(columns * row) @ columns.T for row in weights])
    upper, lower = np.triu_indices(width)
    grams = np.empty((len(weights), width, width))
    grams[:, upper, lower] = grams[:, lower, upper] = weights @ (columns[upper] * columns[lower]).T
    return grams


def whiten_scores(scores: Array, spreads: Array) -> Array:
    """Decorrelate stacked score vectors in order, so that leading parts are nested tests."""
    width = scores.shape[-1]
    # Mostly-zero data can leave a direction with no variance at all.
    ridge = 1e2 * NEGLIGIBLE * np.einsum("...ii", spreads) + 1e-300
    spreads = spreads + ridge[..., None, None] * np.eye(width)
    if scores.size == width:
        # LAPACK itself has a fraction of the overhead, which is much of a single small fit.
        factor = lapack.dpotrf(spreads.reshape(width, width), lower=True)[0]
        return lapack.dtrtrs(factor, scores.ravel(), lower=True)[0].reshape(scores.shape)
    factors = np.linalg.cholesky(spreads)
    return np.linalg.solve(factors, scores[..., None])[..., 0]


def nested_scores(gains: Array, spreads: Array, noise: Array) -> Array:
    """Return the robust score statistic of each leading part of orthonormal directions."""
    robust = np.cumsum(whiten_scores(gains, spreads) ** 2, axis=-1)
    least = LEAST_VARIANCE_SHARE * np.maximum(noise, 1e-300)[..., None]
    return np.minimum(robust, np.cumsum(gains**2, axis=-1) / least)


def score_log_pvalues(score: Array, ends: Array, dof: int | Array) -> Array:
    """Return the log p-value of the best of nested score tests, allowing for their number.

    ``ends`` are the numbers of columns in the tests. The k-th test gets a share of the level that
    falls as 1 / k², since recent lags are the likeliest (weighted Bonferroni, in Šidák's form).
    """
    dof = np.asarray(dof, dtype=float)[..., None]
    # A score statistic cannot exceed the degrees of freedom; its share of them is Beta.
    left = np.maximum(1 - score[..., ends - 1] / dof, 1e-12)
    shape, other = np.maximum(dof - ends, 1) / 2, ends / 2
    pvalues = special.betainc(shape, other, left)
    if len(ends) == 1 and pvalues.min() > 1e-300:
        return np.log(pvalues[..., 0])
    shares = 1 / np.arange(1, len(ends) + 1) ** 2
    shares /= shares.sum()
    with np.errstate(divide="ignore"):
        logs = np.log(-np.expm1(np.log1p(-pvalues) / shares))
    # Where the p-value underflows, the leading term of its series keeps links in order.
    tail = shape * np.log(left) - np.log(shape * shares) - special.betaln(shape, other)
    return np.where(pvalues > 1e-300, logs, np.minimum(tail, np.log(1e-300))).min(axis=-1)


def tested_ends(lags: Array, scan: bool) -> Array:
    """Return the number of columns in each nested test: one test a lag, or just one in all."""
    ends = np.append(np.flatnonzero(np.diff(lags)) + 1, len(lags))
    return ends if scan else ends[-1:]


def settle(measures: Array, log_pvalues: Array) -> Array:
    """Give an exact full model the smallest p-value, and an exact restricted model p = 1."""
    return np.where(np.isinf(measures), -np.inf, np.where(measures == 0, 0.0, log_pvalues))


def f_test(measure: float, n_tested: int, dof: int) -> tuple[float, float]:
    """Return the classical F statistic and its p-value; ``dof`` is the restricted model's."""
    statistic = np.expm1(measure) * (dof - n_tested) / n_tested
    return float(statistic), float(special.fdtrc(n_tested, dof - n_tested, statistic))
