"""The check that makes a panel's null model grow."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.describe import describe_null
from sklearn_causality._inference.gaps import gaps_are_costly, with_required
from sklearn_causality._inference.linear_fit import Design, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_memory import ErrorScreen, OwnTerms, own_terms, shared_time
from sklearn_causality._inference.panel_search import Regression, with_shared_terms
from sklearn_causality._inference.panel_series import group_scales, move_together
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._inference.terms import Memory
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, whitener
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class PanelNull:
    """A checked null model, and the cause's columns on its rows.

    Attributes
    ----------
    scales : ndarray of shape (n_rows, n_series)
        What the standardised series were multiplied by.
    endogeneity : float
        The largest share of another series' innovations that the effect's past and present explain.
    """

    checked: CheckedSeries
    scales: Array
    design: Design
    fit: PanelFit
    cause: Array
    cause_lags: Array
    endogeneity: float

    @property
    def exogeneity(self) -> float:
        """The weight that keeps the bias of the plain columns to a fraction of a score's noise."""
        return 1 / (1 + tuned.ENDOGENEITY_CHARGE * self.fit.terms.n_own * self.endogeneity)

    @cached_property
    def screen(self) -> ErrorScreen:
        """What the errors show of far lags and of time."""
        return ErrorScreen(self.fit, self.design.steps)

    @property
    def words(self) -> str:
        """What the model holds."""
        parts = [describe_null(self.checked, self.design.null, 0 in self.cause_lags)]
        parts += self.fit.terms.describe(self.checked.series.timeline.shares_dates)
        return "; ".join(parts + ["slopes that differ by group"] * bool(self.fit.unfitted_slopes))


def panel_null(series: SeriesSet, lags: Lags) -> PanelNull:
    """Grow the null model of one question until its errors pass the check."""
    scales = group_scales(series)
    checked = CheckedSeries(series, series.standard[0] * scales)
    length, order = len(series.values) // len(series.timeline.labels), lags.null
    if lags.check and not lags.scan:
        order = max(order, min(order + tuned.LAG_MARGIN, length // tuned.ROWS_PER_MARGIN_LAG))
    most = min(int(length * tuned.CHECKED_SHARE), tuned.MOST_AUTOMATIC_LAGS)
    together = move_together(checked.values, series.timeline)
    own = shared_time(checked) if lags.check and together.any() else []
    fit = partial(_fitted, checked, scales, lags, bool(together[0]))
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


def _fitted(
    checked: CheckedSeries,
    scales: Array,
    lags: Lags,
    together: bool,
    null: LinearNull,
    own: list[OwnTerms],
) -> PanelNull:
    roles, timeline = Roles.of(checked.series, lags), checked.series.timeline
    sources, tested = roles.sources(lags, null.order), roles.tested(lags)
    null = replace(null, required=None, unsettled=sum((each.unsettled for each in own), ()))
    if lags.check and gaps_are_costly(checked, 0, sources):
        null = with_required(checked, null, 0, sources)
    design = build_design(checked, null, 0, sources)
    first = design.width - len(sources) + sources.index(tested[0])
    matrix, steps, n_lagged = design.matrix.T, design.steps, first - design.n_fixed
    terms = PanelTerms.means(timeline.group[steps], timeline.moment[steps])
    for each in own:
        terms = terms.with_own(each.columns[:, steps], each.words)
    pooled = with_shared_terms(
        Regression(terms, matrix[[*range(first), design.width]]),
        design.n_fixed + np.flatnonzero(design.owners[:n_lagged] == 0),
        together,
    )
    recent = design.n_fixed + np.argsort(design.lags[:n_lagged], kind="stable")
    return PanelNull(
        checked,
        scales,
        design,
        PanelFit(pooled, design.n_fixed, recent[: tuned.MOST_OWN_SLOPES]),
        matrix[first : first + len(tested)],
        np.array([lag for _, lag in tested]),
        1.0 if lags.same_time else _endogeneity(design, pooled.terms),
    )


def _endogeneity(design: Design, terms: PanelTerms) -> float:
    net = terms.net(design.matrix.T[design.n_fixed :])
    gram, present, shares = net @ net.T, len(design.owners), [0.0]
    for series in range(1, len(design.places)):
        own = np.flatnonzero(design.owners == series)
        used = np.concatenate([own, np.flatnonzero(design.owners == 0), [present]])
        kept, weights = whitener(gram[used[:, None], used])
        gains = (weights.T @ gram[used, present + series]) ** 2
        left = gram[present + series, present + series] - gains[kept < len(own)].sum()
        shares.append(gains[kept >= len(own)].sum() / (abs(left) + NEGLIGIBLE * len(terms.date)))
    return float(min(max(shares), 1))


def _needed_order(null: PanelNull, most: int) -> int:
    """Score the next lags of all that is conditioned on, and return the last that is needed."""
    order, series, steps = null.design.null.order, null.checked.series, null.design.steps
    further = range(order + 1, min(order + tuned.PANEL_CHECKED_LAGS, most) + 1)
    if not further:
        return order
    places = [place for place in series.informative if place in series.conditions]
    # Where a lag reaches past a group's start, its first value is as good an instrument.
    first, values = steps - series.timeline.place[steps], null.checked.filled.T[places]
    columns = np.vstack([values.take(np.maximum(steps - lag, first), axis=1) for lag in further])
    products = null.fit.directions(np.nan_to_num(columns)) * null.fit.errors
    scaled = products * null.fit.weights
    squared = products.sum(axis=1) ** 2 / (np.vecdot(scaled, scaled) + NEGLIGIBLE**2)
    needed = np.flatnonzero(squared > tuned.PANEL_ORDER_CHARGE + 2 * np.log(len(places)))
    return further[needed[-1] // len(places)] if len(needed) else order
