"""The check that makes a panel's null model grow."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.describe import describe_null
from sklearn_causality._inference.gaps import gaps_are_costly, with_required
from sklearn_causality._inference.linear_fit import Design, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles
from sklearn_causality._inference.panel_curves import own_curves
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_memory import (
    ErrorScreen,
    Own,
    OwnTerms,
    own_terms,
    shared_time,
)
from sklearn_causality._inference.panel_search import Regression, with_shared_terms
from sklearn_causality._inference.panel_series import (
    group_scales,
    move_together,
    pooled_innovations,
)
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._inference.terms import Memory
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, sum_of_squares, whitener
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class Panel:
    """Series in groups, ready for a test. Nothing here depends on which is the cause.

    Attributes
    ----------
    checked : CheckedSeries
        The series, at one scale in all groups.
    scales : ndarray of shape (n_rows, n_series)
        What the standardised series were multiplied by for that.
    innovations : ndarray of shape (n_series, n_rows)
        What their own past leaves of them.
    together : ndarray of bool, shape (n_series,)
        Whether their groups move together.
    """

    checked: CheckedSeries
    scales: Array
    innovations: Array
    together: Array

    @classmethod
    def of(cls, series: SeriesSet) -> Panel:
        """Prepare some series."""
        innovations = pooled_innovations(series)
        scales = group_scales(series, innovations)
        values = series.standard[0] * scales
        together = move_together(values, series.timeline)
        return cls(CheckedSeries(series, values), scales, innovations * scales.T, together)

    def part(self, places: list[int]) -> Panel:
        """Keep an effect and its side information."""
        checked = CheckedSeries(self.checked.series.part(places), self.checked.values[:, places])
        return Panel(
            checked, self.scales[:, places], self.innovations[places], self.together[places]
        )


@dataclass(frozen=True)
class PanelNull:
    """A checked null model, and any cause's columns on its rows.

    ``endogeneity`` is the largest share of another series' innovations that the effect explains.
    """

    panel: Panel
    lags: Lags
    design: Design
    fit: PanelFit
    endogeneity: float
    own: list[Own]
    cause: Array = field(default_factory=lambda: np.empty((0, 0)))
    cause_lags: Array = field(default_factory=lambda: np.empty(0))

    @cached_property
    def screen(self) -> ErrorScreen:
        """What the errors show of far lags and of time."""
        return ErrorScreen(self.fit, self.design.steps)

    @property
    def lags_are_distinct(self) -> bool:
        """Whether no lagged column depends on others, so that any series can be left out."""
        return bool(self.fit.pooled.weights[self.design.n_fixed :].any(axis=1).all())

    @property
    def words(self) -> str:
        """What the model holds."""
        parts = [describe_null(self.panel.checked, self.design.null, self.lags)]
        parts += self.fit.terms.describe(self.panel.checked.series.timeline.shares_dates)
        return "; ".join(parts + ["slopes that differ by group"] * bool(self.fit.unfitted_slopes))


def null_of_question(series: SeriesSet, lags: Lags) -> PanelNull:
    """Grow the model with the cause in it, as a network does for all pairs, and then drop that."""
    full, tested = grown_null(Panel.of(series), lags), Roles.of(series, lags).tested(lags)
    design = full.design
    first = design.column_of(tested[0])
    return replace(
        full,
        fit=full.fit.without(np.arange(first, design.width)),
        cause=design.matrix.T[first : first + len(tested)],
        cause_lags=np.array([lag for _, lag in tested]),
    )


def grown_null(panel: Panel, lags: Lags) -> PanelNull:
    """Grow a model on the past of all series until its errors pass the check."""
    checked, series = panel.checked, panel.checked.series
    length, order = len(series.values) // len(series.timeline.labels), lags.null
    if lags.check and not lags.scan:
        order = max(order, min(order + tuned.LAG_MARGIN, length // tuned.ROWS_PER_MARGIN_LAG))
    most = min(int(length * tuned.CHECKED_SHARE), tuned.MOST_AUTOMATIC_LAGS)
    own = shared_time(checked) if lags.check and panel.together.any() else []
    own += own_curves(checked) if lags.check else []
    fit = partial(_fitted, panel, lags)
    fitted = fit(LinearNull(order), own)
    if not lags.check:
        return fitted
    # Where the rows cannot carry a larger model, the last one stands.
    with suppress(TooFewRowsError):
        while (null := _with_far_lag(fitted)) is not None:
            fitted = fit(null, own)
        if more := own_terms(checked, fitted.design, fitted.fit, fitted.screen.suspicion):
            own += more
            fitted = fit(fitted.design.null, own)
        while (order := _needed_order(fitted, most)) > (null := fitted.design.null).order:
            fitted = fit(replace(null, order=order, memory=null.memory.beyond(order)), own)
    return fitted


def _with_far_lag(fitted: PanelNull) -> LinearNull | None:
    """Add the far lag that the groups need most, with the step beyond that a season reaches."""
    null = fitted.design.null
    held = null.memory.far_lags
    far = fitted.screen.far_lag(null.order + tuned.PANEL_CHECKED_LAGS, held)
    if not far or len(held) >= tuned.MOST_PANEL_FAR_LAGS:
        return None
    return replace(null, memory=Memory(tuple(sorted({*held, far, far + 1}))))


def _fitted(panel: Panel, lags: Lags, null: LinearNull, own: list[Own]) -> PanelNull:
    checked = panel.checked
    sources = Roles.of(checked.series, lags).sources(lags, null.order)
    null, laid = with_own_terms(checked, replace(null, required=None), own)
    if lags.check and gaps_are_costly(checked, 0, sources):
        null = with_required(checked, null, 0, sources)
    design = build_design(checked, null, 0, sources)
    matrix, terms = design.matrix.T, first_terms(checked, design, laid)
    pooled = with_shared_terms(
        Regression(terms, matrix[: design.width + 1]),
        np.append(np.zeros(design.n_fixed), design.lags),
        np.append(np.zeros(design.n_fixed, dtype=bool), design.owners == 0),
        bool(panel.together[0]),
    )
    # The slopes likeliest to differ by group: the effect's first two, then by lag and strength.
    delays, strength = design.lags, np.abs(pooled.contrast[design.n_fixed : -1])
    likeliest = np.lexsort([-strength, delays, (design.owners > 0) | (delays > 2)])
    shares = endogeneities(design, pooled.terms, panel.innovations[design.places[1:]])
    return PanelNull(
        panel,
        lags,
        design,
        PanelFit(pooled, design.n_fixed, design.n_fixed + likeliest),
        1.0 if lags.same_time else float(shares.max(initial=0)),
        list(own),
    )


def with_own_terms(
    checked: CheckedSeries, null: LinearNull, own: list[Own]
) -> tuple[LinearNull, list[OwnTerms]]:
    """Lay out the groups' own terms, and leave the rows that they unsettle out of a model."""
    laid = [each(checked) for each in own]
    return replace(null, unsettled=tuple(*each.unsettled for each in laid)), laid


def first_terms(
    checked: CheckedSeries, design: Design, laid: list[OwnTerms], inside: Array | None = None
) -> PanelTerms:
    """Return the groups' means and own terms on a design's rows, or in some windows of those."""
    timeline, steps = checked.series.timeline, design.steps
    terms = PanelTerms.means(timeline.group[steps], timeline.moment[steps], inside)
    for each in laid:
        terms = terms.with_own(each.columns[:, steps], each.words)
    return terms


def endogeneities(design: Design, terms: PanelTerms, innovations: Array) -> Array:
    """Return the share of some series' innovations that the effect's past and present explain."""
    if not len(innovations):
        return np.empty(0)
    own = [*(design.n_fixed + np.flatnonzero(design.owners == 0)), design.width]
    effect, net = terms.net(design.matrix.T[own]), terms.net(innovations.take(design.steps, axis=1))
    explained = sum_of_squares(whitener(effect @ effect.T)[1].T @ (effect @ net.T))
    shares = explained / (np.vecdot(net, net) + NEGLIGIBLE * len(design.steps))
    return np.minimum(tuned.ENDOGENEITY_EXCESS * shares, 1)


def _needed_order(null: PanelNull, most: int) -> int:
    """Score the next lags of all series, and return the last that is needed."""
    design, checked = null.design, null.panel.checked
    order, steps = design.null.order, design.steps
    further = np.arange(order + 1, min(order + tuned.PANEL_CHECKED_LAGS, most) + 1)
    if not len(further):
        return order
    # Where a lag reaches past a group's start, its first value is as good an instrument.
    earlier = np.maximum(steps - further[:, None], steps - checked.series.timeline.place[steps])
    columns = np.nan_to_num(checked.filled.T[design.places].take(earlier, axis=1))
    # A cause that echoes the effect hides its lags, so those are scored beside its own past alone.
    own = null.fit.without(design.n_fixed + np.flatnonzero(design.owners > 0))
    needed = _squared_scores(own, columns[0]) > tuned.PANEL_ORDER_CHARGE
    squared = _squared_scores(null.fit, columns.reshape(-1, len(steps))).reshape(-1, len(further))
    needed |= squared.max(axis=0) > tuned.PANEL_ORDER_CHARGE + 2 * np.log(len(columns) ** 2)
    return int(further[needed].max(initial=order))


def _squared_scores(fit: PanelFit, columns: Array) -> Array:
    products = fit.directions(columns) * fit.errors
    scaled = products * fit.weights
    return products.sum(axis=1) ** 2 / (np.vecdot(scaled, scaled) + NEGLIGIBLE**2)
