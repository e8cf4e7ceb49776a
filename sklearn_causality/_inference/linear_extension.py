"""Fits of effects, extended by a block of columns for each of many causes in turn.

A block has the cause's own terms of time, its ``lags``, and its present. The lags before the
``tested`` ones are in both models, and those after them in neither.
"""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.linear_blocks import block_logs, block_sizes, sizes_of
from sklearn_causality._inference.linear_fit import Design, Fits, LinearNull, StackedFit
from sklearn_causality._inference.wald_test import (
    Scores,
    at_usual_leverage,
    corrections,
    describe_directions,
    log_pvalues,
    nested_ends,
    wald,
    with_leverage,
)
from sklearn_causality._numerics.blocks import Blocks, Extension
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import column_products
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.lags import Lags


def block_lags(lags: Lags, order: int) -> tuple[tuple[int, ...], slice]:
    """Return the lags of a cause's block beside a model of this order, and the tested ones."""
    others = tuple(lag for lag in range(1, order + 1) if lag not in lags.cause)
    if lags.same_time:
        return (*others, 0), slice(len(others), len(others) + 1)
    return (*lags.cause, *others), slice(0, len(lags.cause))


def own_blocks(design: Design, owners: Array, lags: Lags) -> tuple[Array, int]:
    """Return the blocks of some of a design's own series, and the number of tested columns."""
    order, tested = block_lags(lags, design.null.order)
    held = [lag for lag in order[tested.start :] if (owners[0], lag) in design.sources]
    blocks = [[design.column_of((owner, lag)) for lag in held] for owner in owners]
    return np.array(blocks), tested.stop - tested.start


def is_plain(design: Design, lags: Lags) -> bool:
    """Tell whether a test's models are the measure's too."""
    order = lags.restricted
    tested, measured = (block_lags(each, order) for each in (lags.for_test(), lags.for_measure()))
    return (
        design.null == LinearNull(order) and tested == measured and len(tested[0]) == tested[1].stop
    )


class ExtendedFit:
    """Causes that are known in all rows of some fits, and so share their products.

    Results are [set, cause].
    """

    def __init__(self, fit: Fits, blocks: Blocks, lags: tuple[int, ...], tested: slice) -> None:
        self.fit, self.lags, self.tested_lags = fit, lags, np.array(lags[tested])
        self.extension = extension = Extension(blocks, fit.basis, fit.errors, fit.inside)
        self.n_timed = extension.gains.shape[-2] - len(lags)
        self.tested = slice(self.n_timed + tested.start, self.n_timed + tested.stop)
        self.sound = extension.inexact & extension.independent[..., self.n_timed :].all(axis=-1)
        if fit.inside is not None:
            self.sound &= fit.sound(np.array([0]))

    def sizes(self, scan: bool) -> Array:
        """Stack the causes' :class:`Sizes`. No column may follow the tested ones."""
        extension, tested = self.extension, self.tested
        sizes = sizes_of(
            extension.gains[..., tested, 0],
            extension.unmix[..., tested, tested],
            extension.unexplained[..., 0, 0],
            self.tested_lags,
            scan,
            self.fit.n_rows[:, None],
        )
        return np.where(self.sound & (self.fit.dof[:, None] > len(self.lags) + 2), sizes, np.nan)

    def logs(self, scan: bool, new_slow: Array, own_slow: Array) -> Array:
        """Return the causes' log p-values; the counts of slow columns go to ``corrections``."""
        fit, extension, tested = self.fit, self.extension, self.tested
        n_timed = extension.independent[..., : self.n_timed].sum(axis=-1)
        dof, gains = fit.dof[:, None] - n_timed - len(self.lags), extension.gains[..., 0]
        sound, dof = self.sound & (dof >= np.maximum(2 * n_timed, 2)), np.maximum(dof, 2)
        bias, slow, crowd = self._corrections(dof, new_slow, own_slow)
        robust, shapes = self._robust()
        dof, untested = dof + gains.shape[-1] - tested.stop, gains[..., tested.stop :]
        left = extension.unexplained[..., 0, 0] + np.vecdot(untested, untested)
        scores = Scores(
            gains[..., tested],
            bias,
            at_usual_leverage(robust, dof, fit.n_rows[:, None]),
            np.abs(left) / dof,
            dof,
            fit.n_rows[:, None],
            shapes[0],
            shapes[1],
            shapes[2],
            slow,
            crowd,
        )
        logs = log_pvalues(wald(scores, nested_ends(self.tested_lags, scan))).min(axis=-1)
        return np.where(sound, logs, np.nan)

    def _corrections(self, dof: Array, *slow: Array) -> tuple[Array, Array, Array]:
        """Return the tested directions' bias, the effect's slowness, and the crowding."""
        fit, extension, design = self.fit, self.extension, self.fit.design
        # The autoregression of all series, with the cause last; terms of time play no part in it.
        weights, n_lagged = fit.weights[:, design.n_fixed :], len(design.owners)
        base, own = extension.coefficients(weights, fit.explained)
        products, slow_effect, crowd = corrections(
            replace(_with_cause(design, self.lags), n_fixed=0),
            np.concatenate([base, own[..., self.n_timed :, :]], axis=-2),
            extension.unexplained[..., :1] / dof[..., None, None],
            n_lagged + np.arange(1)[None],
            np.array([0]),
            fit.n_rows[:, None],
            *slow,
        )
        of_block = -np.vecdot(
            extension.overlaps, (products[..., :n_lagged, 0] @ weights)[:, :, None]
        )
        of_block[..., self.n_timed :] += products[..., n_lagged:, 0]
        lagged = 0 not in self.tested_lags
        bias = np.vecdot(extension.unmix[..., self.tested, :], of_block[..., None, :])
        return bias * lagged, slow_effect[..., 0], crowd[..., 0, 0] * lagged

    def _robust(self) -> tuple[Array, Array]:
        """Return the scores' sandwich covariance, and the directions' description."""
        fit, tested, count = self.fit, self.tested, len(self.tested_lags)
        slack = 1 - 1 / fit.n_rows[:, None] - np.einsum("sij,sij->si", fit.basis, fit.basis)
        robust = np.empty((*self.sound.shape, count, count))
        shapes = np.empty((3, *robust.shape[:-1]))
        for part, values in self.extension.rows(tested.stop):
            squares, directions = values * values, values[..., tested, :]
            left = slack[part[0], None] - squares[..., 0, :]
            for column in range(1, tested.stop):
                left -= squares[..., column, :]
            variances = with_leverage(squares[..., -1, :], left)
            robust[part] = column_products(directions * variances[..., None, :], directions)
            shapes[:, *part] = describe_directions(
                directions, self.tested_lags, squares[..., tested, :]
            )
        return robust, shapes


class RefittedCauses:
    """Causes with gaps, each beside the effect's columns on the rows ``inside`` that it leaves."""

    def __init__(
        self,
        design: Design,
        blocks: Array,
        lags: tuple[int, ...],
        tested: slice,
        inside: Array,
        runs: Runs,
    ) -> None:
        n_timed, width = blocks.shape[1] - len(lags) - 1, design.width
        shared = np.broadcast_to(design.matrix.T, (len(blocks), *design.matrix.T.shape))
        timed, lagged, present = np.split(blocks, [n_timed, -1], axis=1)
        columns = np.hstack([timed, shared[:, :width], lagged, shared[:, width:], present])
        if len(runs) > 1:
            columns -= runs.means(columns, inside[:, None])
        longer = replace(_with_cause(design, lags), n_fixed=n_timed + design.n_fixed)
        self.fit = StackedFit(replace(longer, matrix=columns.mT), inside)
        self.block = n_timed + width + np.arange(tested.start, len(lags))[None]
        self.n_tested = tested.stop - tested.start
        # With fewer rows, a separate fit would take fewer lags, or say what is missing.
        needed = tuned.ROWS_PER_COLUMN * (width + len(lags) + len(runs))
        self.roomy = self.fit.n_rows >= max(needed, tuned.KEPT_FOR_MEASURE * runs.n_rows)

    def sizes(self, scan: bool) -> Array:
        """Stack the causes' :class:`Sizes`."""
        sizes = block_sizes(self.fit, [0], self.block, self.n_tested, scan)
        return np.where(self.roomy, sizes[:, None, :, 0, 0], np.nan)

    def logs(self, scan: bool, new_slow: Array, own_slow: Array) -> Array:
        """Return the causes' log p-values; the counts of slow columns go to ``corrections``."""
        logs = block_logs(self.fit, [0], self.block, self.n_tested, scan, (new_slow, own_slow))
        return np.where(self.roomy, logs[None, :, 0, 0], np.nan)


def _with_cause(design: Design, lags: tuple[int, ...]) -> Design:
    """Describe the columns of a design, and then the lags of one more series."""
    cause = len(design.places)
    return replace(
        design,
        places=[*design.places, cause],
        owners=np.append(design.owners, [cause] * len(lags)),
        lags=np.append(design.lags, lags),
        decays=np.append(design.decays, np.zeros(len(lags))),
    )
