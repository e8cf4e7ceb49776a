"""How a measure's lags are chosen and how its link is tested: the general way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_causality._inference.aspects import DISTRIBUTION, MEAN, Aspect
from sklearn_causality._inference.lag_choice import nonlinear_lags
from sklearn_causality._inference.links import Link, linear_links, nonlinear_links
from sklearn_causality._inference.null_model import NullModel, fit_null_model, score_inflation
from sklearn_causality._inference.persistence import (
    reversion,
)
from sklearn_causality._inference.resampling import (
    NO_EVIDENCE,
    Measured,
    Recomputing,
    ResamplingTest,
)
from sklearn_causality._inference.score_test import score_test
from sklearn_causality._inference.short_groups import are_short, remove_panel_bias
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import LaggedRows, lagged_rows
from sklearn_causality._tables.series import SeriesSet

# The values that a wrapped search tried, for each of the measure's parameters that had several.
# The measure's own class counts as the parameter "class".
Searched = Mapping[str, list[Any]]

_CLEAR_GAIN = 1.25


@dataclass(frozen=True)
class Procedure:
    """All that a measure tells the inference layer. Subclasses have other rules or tests.

    Attributes
    ----------
    aspect : Aspect
        What of the effect is asked about.
    nonlinear : bool
        Whether the test looks for nonlinear links too.
    conditional : bool
        Whether there is a restricted model.
    least_squares : bool
        Whether the measure bears many columns well, so that a network may condition on all.
    gamma : float or None
        A kernel width that suits the cause, for one of the kinds of link.
    own_links : callable or None
        Gives further kinds of link on the test's rows.
    """

    aspect: Aspect = DISTRIBUTION
    nonlinear: bool = True
    conditional: bool = True
    least_squares: bool = False
    gamma: float | None = None
    own_links: Callable[[LaggedRows], list[Link]] | None = None

    def plan(self, series: SeriesSet, request: Lags | OpenLags) -> Lags:
        """Choose whatever the requested lags leave open."""
        if isinstance(request, OpenLags):
            return self.choose_lags(series, request)
        return self.choose_within(series, request) if request.scan else request

    def choose_lags(self, series: SeriesSet, request: OpenLags) -> Lags:
        """Choose all lags."""
        return nonlinear_lags(series, request, self.aspect)

    def choose_within(self, series: SeriesSet, lags: Lags) -> Lags:
        """Choose the measure's orders among the lags that the test scans."""
        own = self.choose_lags(series, OpenLags())
        return replace(
            lags, cause=own.cause[: lags.null], restricted=min(own.restricted, lags.null)
        )

    def test(self, series: SeriesSet, lags: Lags, searched: Searched) -> ResamplingTest:
        """Prepare the default test: the sign-flip score test."""
        rows = self._test_rows(in_canonical_order(series), lags, searched)
        if rows.uninformative:
            return NO_EVIDENCE
        null = fit_null_model(rows, self.aspect)
        links = linear_links(rows.cause, rows.cause_lags, rows.device)
        # A search that preferred a linear model to others has looked at the linear link already.
        if self.nonlinear or {"class", "kernel"} & set(searched):
            # A series may matter only together with the cause, so recent values always take part.
            recent = [column for column in null.relevant if rows.restricted_lags[column] == 1]
            partners = rows.restricted[
                :, list(dict.fromkeys(null.relevant[:2] + recent + null.relevant))[:8]
            ]
            links += nonlinear_links(rows.cause, rows.cause_lags, partners, self.gamma, rows.device)
        links += self.aspect.further_links(rows)
        links += self.own_links(rows) if self.own_links else []
        inflation = score_inflation(rows.effect, rows.cause[:, 0], self.aspect is not MEAN)
        sampler = score_test(null, links, inflation, rows.device)
        return ResamplingTest(sampler, "sign-flip score test", "", len(rows))

    def residual_test(self, measured: Measured, searched: Searched) -> ResamplingTest:
        """Prepare a test of the measure's own value, on effects drawn from the null model."""
        rows = self._test_rows(measured.series, measured.lags, searched)
        if rows.uninformative:
            return NO_EVIDENCE
        sampler = Recomputing(
            measured.compute, rows, fit_null_model(rows, self.aspect).redrawing(rows)
        )
        return ResamplingTest(sampler, "residual resampling", "", len(rows))

    def null_measures(self, measured: Measured, count: int, rng: np.random.Generator) -> Array:
        """Return ``count`` values that the measure takes on its own rows with no link."""
        rows = lagged_rows(measured.series, measured.series.question(measured.lags))
        redraw = fit_null_model(rows, self.aspect).redrawing(rows)
        return Recomputing(measured.compute, measured.rows, redraw).draw(rng, count)

    def _test_rows(self, series: SeriesSet, lags: Lags, searched: Searched) -> LaggedRows:
        """Build the default test's rows, free of what persistence or short groups would fake."""
        if "lags" in searched:
            # The search looked at the effect, so its choice is no hypothesis of the user's.
            automatic = self.choose_lags(series, OpenLags(lags.same_time))
            lags = replace(automatic, null=max(automatic.null, lags.null))
        question = series.question(lags.for_test())
        rows = lagged_rows(series, question)
        if rows.uninformative or not are_short(rows.group):
            return rows
        # Centring short groups blurs a nonlinear dependence that both series share, and the cause
        # then stands in for what was lost. It can blur it out of sight, but in recordings with
        # equal means it still shows when they are centred together.
        pooled = lagged_rows(replace(series, pooled=True), question)
        centred, together = fit_null_model(rows, MEAN), fit_null_model(pooled, MEAN)
        better_pooled = _noise(centred, rows) > _CLEAR_GAIN * _noise(together, pooled)
        if centred.both_nonlinear or (better_pooled and together.both_nonlinear):
            raise ValueError(
                "The groups are short, and both the cause and the effect depend nonlinearly on the "
                "conditioning series, so no p-value would hold with a mean for each group. Use "
                "longer groups or, if the recordings share their means, leave groups out and put a "
                "row of NaN between them."
            )
        effect = remove_panel_bias(rows.effect, rows.restricted, rows.cause, rows.group)
        return replace(rows, effect=effect)


def in_canonical_order(series: SeriesSet, given: bool = True) -> SeriesSet:
    """Sort the given series and the causes, slowest first, so that their listing cannot matter."""
    if max(series.n_given * given, len(series.causes)) < 2:
        return series
    speed = reversion(series).round(6).__getitem__
    return series.select(
        0, sorted(series.conditions[1:], key=speed), sorted(series.causes, key=speed)
    )


def _noise(null: NullModel, rows: LaggedRows) -> float:
    """Return the null model's error variance, in the effect's own units."""
    dof = max(len(rows) - null.basis.width - len(rows.layout.labels) + 1, 1)
    return float(np.sum(null.errors**2) * rows.layout.units[-1] ** 2 / dof)
