"""Links within one time step among all series, from one autoregression.

Given everyone's past, a series' regression on the others' present follows from the inverse of the
errors' products. So effects that have the same null model share one fit, though each has other
predictors.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import N_LINK_RESULTS, sizes_of, with_logs
from sklearn_causality._inference.linear_fit import Design, LinearFit, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_procedure import shared_lags
from sklearn_causality._inference.wald_test import (
    Scores,
    at_usual_leverage,
    describe_directions,
    log_pvalues,
    slow_effects,
    wald,
    with_leverage,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, orthonormalise, residuals
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags

_NOW = np.array([0])


def present_pairs(checked: CheckedSeries, request: Lags | OpenLags, effects: list[int]) -> Array:
    """Return the results of a fast path, [result, cause, effect], for series with no gaps."""
    names, pinned = checked.series.names, dict(request.pinned)
    joint = np.array([at for at, name in enumerate(names) if name in pinned or at in effects])
    roles, fitting = Roles(names, list(range(len(names))), []), partial(PresentFit, joint)
    alike: dict[Lags, list[int]] = {}
    for effect, lags in zip(effects, shared_lags(checked.series, request, effects), strict=True):
        if not (lags.check and checked.own[effect].too_smooth):
            alike.setdefault(replace(lags, pinned=()), []).append(effect)
    found = np.full((N_LINK_RESULTS, len(names), len(names)), np.nan)
    for lags, members in alike.items():
        with suppress(TooFewRowsError):
            sources, null = roles.sources(lags, lags.restricted), LinearNull(lags.restricted)
            plain = fitting(checked, build_design(checked, null, members[0], sources))
            for passed, fit in checked_fits(checked, lags, members, roles, fitting):
                assert isinstance(fit, PresentFit)
                for effect in passed if fit.distinct and plain.distinct else ():
                    found[:, joint[joint != effect], effect] = (
                        fit.logs(effect),
                        *plain.sizes(effect),
                    )
    return with_logs(found[1:], found[0])[..., effects]


class PresentFit(LinearFit):
    """Each of the ``joint`` series regressed on a design, and on the present of the others.

    ``errors``, ``noise``, ``dof`` and ``coefficients`` are those of these regressions, and the
    basis is that of the design alone. Results have one entry for each other joint series.
    """

    def __init__(self, joint: Array, checked: CheckedSeries, design: Design) -> None:
        super().__init__(checked, design)
        self._joint, self.dof = joint, self.dof - (len(joint) - 1)
        if self.dof < 2:
            raise TooFewRowsError
        floor = NEGLIGIBLE * np.maximum(self.gram.diagonal()[design.width + joint], 1)
        kept, self._shocks, weights = orthonormalise(self.errors[:, joint], floor)
        self.distinct = len(kept) == len(joint) and bool(self.sound(_NOW))
        # Each row of the weights gives a series' shock net of all the others'.
        self._lengths = 1 / np.sqrt(np.vecdot(weights, weights) + NEGLIGIBLE)
        units = weights * self._lengths[:, None]
        self._own, self._overlaps = units @ self._shocks.T, units @ units.T
        self.errors[:, joint] = self._own.T * self._lengths
        self.noise = np.vecdot(self.errors.T, self.errors.T) / self.dof
        self.coefficients[:, joint] = self.coefficients[:, joint] @ (
            self._overlaps * self._lengths / self._lengths[:, None]
        )
        leverage = np.vecdot(self.basis, self.basis) + np.vecdot(self._shocks, self._shocks)
        self._slack = 1 - 1 / self.n_rows - leverage

    def net(self, column: Array, target: int) -> Array:
        """Return what a target's predictors leave of some other column."""
        own = self._own[np.searchsorted(self._joint, target)]
        return residuals(self._shocks, super().net(column, target)) + own * (own @ column)

    def sizes(self, effect: int) -> Array:
        """Stack the :class:`Sizes` of an effect's links."""
        gains = self._gains(effect)[:, None]
        unexplained = np.full(len(gains), self.noise[effect] * self.dof)
        return sizes_of(gains, np.ones((1, 1)), unexplained, _NOW, False, np.array(self.n_rows))

    def logs(self, effect: int) -> Array:
        """Return the log p-values of an effect's links."""
        others, overlaps, apart = self._beside(effect)
        own, gains = self._own[~others][0], self._gains(effect)[:, None]
        directions = ((self._own[others] - np.outer(overlaps, own)) / apart[:, None])[:, None]
        squares = directions * directions
        variances = with_leverage(self.errors[:, effect] ** 2, self._slack + own * own)
        dof, n_rows = np.array(self.dof), np.array(self.n_rows)
        scores = Scores(
            gains,
            0 * gains,
            at_usual_leverage((squares @ variances)[..., None], dof, n_rows),
            self.noise[effect],
            dof,
            n_rows,
            *describe_directions(directions, _NOW, squares),
            slow_effects(self.design, self.coefficients, np.array([effect]), self.n_rows),
            np.array(0.0),
        )
        return log_pvalues(wald(scores, _NOW + 1))[:, 0]

    def _beside(self, effect: int) -> tuple[Array, Array, Array]:
        """Mark the other series, with the cosine and sine between their shocks and the effect's."""
        others = self._joint != effect
        overlaps = self._overlaps[others, ~others]
        return others, overlaps, np.sqrt(np.maximum(1 - overlaps**2, NEGLIGIBLE))

    def _gains(self, effect: int) -> Array:
        others, overlaps, apart = self._beside(effect)
        return -overlaps / apart * self._lengths[~others]
