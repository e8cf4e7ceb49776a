"""How a measure's lags are chosen and how its link is tested: the general way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.aspects import DISTRIBUTION, Aspect
from sklearn_causality._inference.lag_choice import nonlinear_lags
from sklearn_causality._inference.links import Link, linear_links, nonlinear_links
from sklearn_causality._inference.null_model import fit_null_model
from sklearn_causality._inference.null_rows import null_rows
from sklearn_causality._inference.persistence import (
    in_canonical_order,
)
from sklearn_causality._inference.resampling import (
    NO_EVIDENCE,
    Measured,
    Recomputing,
    ResamplingTest,
)
from sklearn_causality._inference.residual_draws import Redrawing, Response, responses
from sklearn_causality._inference.score_test import run_length, score_test
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import LaggedRows, lagged_rows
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
    own_links : callable or None
        Gives further kinds of link on the test's rows.
    """

    aspect: Aspect = DISTRIBUTION
    nonlinear: bool = True
    conditional: bool = True
    least_squares: bool = False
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
        rows, null = (
            start.rows,
            fit_null_model(start.rows, self.aspect, start.terms).without(start.bias),
        )
        if np.var(rows.effect - null.fitted) < tuned.DETERMINED_SHARE:
            return NO_EVIDENCE
        # The bias of a slow level is known only beside linear terms.
        links = linear_links(
            start.line if null.linear else rows.cause, rows.cause_lags, rows.device
        )
        # A search that preferred a linear model to others has looked at the linear link already.
        if self.nonlinear or {"class", "kernel"} & set(searched):
            # A series may matter only together with the cause, so recent values always take part.
            recent = [column for column in null.relevant if rows.restricted_lags[column] == 1]
            partners = rows.restricted[
                :,
                list(dict.fromkeys(null.relevant[:2] + recent + null.relevant))[
                    : tuned.MOST_PARTNERS
                ],
            ]
            links += nonlinear_links(start.line, rows.cause_lags, partners, rows.device)
        links += self.aspect.further_links(rows)
        links += self.own_links(rows) if self.own_links else []
        chosen = max(null.basis.width - tuned.FREE_COLUMNS, 0) / len(rows)
        sampler = score_test(
            null,
            links,
            start.inflation + tuned.CHOSEN_COLUMN_EXCESS * chosen,
            run_length(rows.effect),
            rows.device,
        )
        return ResamplingTest(sampler, "sign-flip score test", null.words, len(rows), start.sign)

    def residual_test(self, measured: Measured, searched: Searched, refit: bool) -> ResamplingTest:
        """Prepare a test of the measure itself, on series drawn from the null model.

        Whatever a fit chooses from the data brings its luck along. So with ``refit`` each draw
        chooses again; otherwise the measure is computed on all the lags that a test scans.
        """
        series, lags = measured.series, self._unsearched(measured.series, measured.lags, searched)
        null_lags = lags
        if not self.conditional:
            null_lags = replace(
                Procedure.choose_lags(self, series, OpenLags(lags.same_time)), cause=lags.cause
            )
        start = null_rows(series, null_lags)
        if start is None or measured.rows.uninformative:
            return NO_EVIDENCE
        null = fit_null_model(start.rows, self.aspect, start.terms)
        filters: dict[int, list[Response]] = {0: []}
        if start.linear is not None:
            checked, fit, columns, _ = start.linear
            others = [at for at in fit.design.places[1:] if at not in checked.as_innovations]
            filters = responses(fit, columns[0], [] if lags.same_time else others)
        else:
            null = null.without(start.bias)
        errors = start.rows.effect - null.fitted
        measure = partial(measured.compute_on, lags=replace(lags.for_test(), scan=False))
        if refit:
            measure = partial(measured.refit, automatic="lags" in searched)
        sampler = Redrawing(series, measure, null, start.rows.steps, errors, filters)
        return ResamplingTest(
            sampler, "residual resampling", null.words, len(start.rows), start.sign
        )

    def null_measures(self, measured: Measured, count: int, rng: np.random.Generator) -> Array:
        """Return ``count`` values that the measure takes on its own rows with no link."""
        rows = lagged_rows(measured.series, measured.series.question(measured.lags))
        null = fit_null_model(rows, self.aspect)
        redraw = partial(null.new_effect, rows.effect - null.fitted)
        return Recomputing(measured.compute, measured.rows, redraw).draw(rng, count)

    def _unsearched(self, series: SeriesSet, lags: Lags, searched: Searched) -> Lags:
        """Replace lags that a search chose: it looked at the effect, so they are no hypothesis."""
        if "lags" not in searched:
            return lags
        automatic = self.choose_lags(series, OpenLags(lags.same_time))
        return replace(automatic, null=max(automatic.null, lags.null))
