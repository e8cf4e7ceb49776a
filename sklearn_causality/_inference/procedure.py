"""How a measure's lags are chosen and how its link is tested: the general way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_causality._inference.aspects import DISTRIBUTION, Aspect
from sklearn_causality._inference.lag_choice import nonlinear_lags
from sklearn_causality._inference.links import Link, linear_links, nonlinear_links
from sklearn_causality._inference.null_model import NullModel, fit_null_model
from sklearn_causality._inference.null_rows import NullRows, null_rows
from sklearn_causality._inference.persistence import (
    in_canonical_order,
)
from sklearn_causality._inference.resampling import (
    NO_EVIDENCE,
    Measured,
    Recomputing,
    ResamplingTest,
)
from sklearn_causality._inference.score_test import score_test
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import LaggedRows, lagged_rows, rows_at
from sklearn_causality._tables.series import SeriesSet

# The values that a wrapped search tried, for each of the measure's parameters that had several.
# The measure's own class counts as the parameter "class".
Searched = Mapping[str, list[Any]]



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
        start = null_rows(in_canonical_order(series), self._unsearched(series, lags, searched))
        if start is None:
            return NO_EVIDENCE
        rows = replace(start.rows, effect=start.rows.effect - start.bias)
        null = fit_null_model(rows, self.aspect, start.terms)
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
        inflation = start.inflation + self.aspect.further_inflation(rows)
        sampler = score_test(null, links, inflation, rows.device)
        return ResamplingTest(sampler, "sign-flip score test", _words(start, null), len(rows), start.sign)

    def residual_test(self, measured: Measured, searched: Searched) -> ResamplingTest:
        """Prepare a test of the measure's own value, on effects drawn from the null model."""
        lags = self._unsearched(measured.series, measured.lags, searched)
        null_lags = lags if self.conditional else Procedure.choose_lags(self, measured.series, OpenLags(lags.same_time))
        start = null_rows(in_canonical_order(measured.series), replace(null_lags, cause=lags.cause))
        own = measured.build_rows(lags)
        if start is None or own.uninformative:
            return NO_EVIDENCE
        null = fit_null_model(start.rows, self.aspect, start.terms)
        steps, in_own, in_null = np.intersect1d(own.steps, start.rows.steps, return_indices=True)
        redraw = null.redrawing(start.rows.effect, start.bias, in_null)
        sampler = Recomputing(measured.retuned, rows_at(own, in_own), redraw)
        return ResamplingTest(sampler, "residual resampling", _words(start, null), len(steps), start.sign)

    def null_measures(self, measured: Measured, count: int, rng: np.random.Generator) -> Array:
        """Return ``count`` values that the measure takes on its own rows with no link."""
        rows = lagged_rows(measured.series, measured.series.question(measured.lags))
        redraw = fit_null_model(rows, self.aspect).redrawing(rows.effect)
        return Recomputing(measured.compute, measured.rows, redraw).draw(rng, count)

    def _unsearched(self, series: SeriesSet, lags: Lags, searched: Searched) -> Lags:
        """Replace lags that a search chose: it looked at the effect, so they are no hypothesis."""
        if "lags" not in searched:
            return lags
        automatic = self.choose_lags(series, OpenLags(lags.same_time))
        return replace(automatic, null=max(automatic.null, lags.null))


def _words(start: NullRows, null: NullModel) -> str:
    return "; ".join([start.words, *null.words])
