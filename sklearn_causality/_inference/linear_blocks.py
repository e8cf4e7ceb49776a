"""The linear measure and its test for blocks of one design's columns, each given all the others.

Results have a last two axes [block, effect], after any that count the fit's sets of rows.
"""

from typing import NamedTuple

import numpy as np

from sklearn_causality._inference.lag_order import bic_order
from sklearn_causality._inference.linear_fit import Design, Fits, LinearFit
from sklearn_causality._inference.linear_test import block_scores
from sklearn_causality._inference.wald_test import (
    at_the_extremes,
    log_pvalues,
    nested_ends,
    wald,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import log_ratio
from sklearn_causality._tables.question import Source


class Sizes(NamedTuple):
    """Links' measures, the rows behind them, their slopes' signs, and their clearest lags."""

    measure: Array
    n_rows: Array
    sign: Array
    delay: Array


# A link has a log p-value beside those.
N_LINK_RESULTS = 1 + len(Sizes._fields)


def with_logs(sizes: Array, logs: Array) -> Array:
    """Put log p-values after the measures of stacked :class:`Sizes`, as fast paths return them."""
    measures = np.where(np.isnan(logs), np.nan, sizes[0])
    return np.array([measures, at_the_extremes(measures, logs), *sizes[1:]])


def sizes_of(
    gains: Array, unmix: Array, unexplained: Array, lags: Array, scan: bool, n_rows: Array
) -> Array:
    """Stack the :class:`Sizes` of links; with ``scan``, at the order that BIC prefers.

    ``gains`` [..., column] are the effect's coordinates in the orthonormal directions that the
    triangle ``unmix`` makes of the cause's columns. The effect has unit variance.
    """
    squares = np.concatenate([gains**2, unexplained[..., None]], axis=-1)
    errors = np.cumsum(squares[..., ::-1], axis=-1)[..., ::-1]
    ends = nested_ends(lags, scan)
    count = ends[bic_order(errors[..., ends], ends, np.asarray(n_rows)[..., None])][..., None]
    measures = log_ratio(errors[..., 0], np.take_along_axis(errors, count, -1)[..., 0], n_rows)
    used = np.arange(len(lags)) < count
    slopes = np.einsum("...k,...kl->...l", gains * used, unmix)
    variances = np.einsum("...k,...kl->...l", used, unmix**2) + 1e-300
    delays = lags[np.argmax(used * slopes**2 / variances, axis=-1)]
    # Beside an exact model, the slopes are rounding.
    signs = np.sign(slopes.sum(axis=-1)) * (measures > 0)
    return np.array(np.broadcast_arrays(measures, n_rows, signs, delays))


def blocks_of(design: Design, causes: list[list[int]], tested: list[Source]) -> Array:
    """Return the columns of each set of causes, from its first tested one on, a row a set."""
    first = design.sources.index(tested[0])
    owned: dict[int, list[int]] = {}
    for column, (place, _) in enumerate(design.sources[first:], design.column_of(tested[0])):
        owned.setdefault(place, []).append(column)
    return np.array([sorted(at for place in joint for at in owned[place]) for joint in causes])


def block_sizes(
    fit: LinearFit | Fits, effects: list[int], blocks: Array, n_tested: int, scan: bool
) -> Array:
    """Stack the :class:`Sizes` of each block's first columns, with its others in neither model."""
    design, targets = fit.design, np.searchsorted(fit.design.places, effects)
    coordinates = fit.coordinates(blocks)
    gains = (coordinates @ fit.explained[..., None, :, :][..., targets]).mT
    unmix = coordinates[..., :n_tested, :] @ fit.weights[..., blocks[:, :n_tested], :].mT
    left = (fit.noise[..., targets] * np.asarray(fit.dof)[..., None])[..., None, :]
    sizes = sizes_of(
        gains[..., :n_tested],
        unmix[..., None, :, :],
        left + np.sum(gains[..., n_tested:] ** 2, axis=-1),
        design.lags[blocks[0, :n_tested] - design.n_fixed],
        scan,
        np.asarray(fit.n_rows)[..., None, None],
    )
    return np.where(fit.sound(targets)[..., None, :], sizes, np.nan)


def block_logs(
    fit: LinearFit | Fits,
    effects: list[int],
    blocks: Array,
    n_tested: int,
    scan: bool,
    slow: tuple[Array, ...] = (),
) -> Array:
    """Return the log p-values of the same; ``slow`` is as in :func:`block_scores`."""
    design = fit.design
    lags = design.lags[blocks[0, :n_tested] - design.n_fixed]
    scores = block_scores(fit, effects, blocks, n_tested, 0 in lags, slow)
    logs = log_pvalues(wald(scores, nested_ends(lags, scan))).min(axis=-1)
    return np.where(fit.sound(np.searchsorted(design.places, effects))[..., None, :], logs, np.nan)
