"""The check that makes the linear part of every null model grow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.gaps import gaps_are_costly, same_gaps, with_required
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.linear_fit import Design, LinearFit, LinearNull, build_design
from sklearn_causality._inference.own_charges import chi_square_at
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.terms import NO_MEMORY
from sklearn_causality._numerics.groups import lagged_view
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import Source, conditioning_sources, past_sources
from sklearn_causality._tables.series import SeriesSet

TOO_SMOOTH = (
    "The past of {} predicts it almost exactly, as after a steep filter or repeated summing, so "
    "no p-value would hold. Test the unfiltered series, keep only every few rows, or take "
    "differences. For the measure alone, fix the null model with lags=Lags(...)."
)


@dataclass(frozen=True)
class Roles:
    """The series that are conditioned on, and those whose lags are tested; a network has both."""

    names: list[str]
    conditions: list[int]
    causes: list[int]
    only_tested: bool = False

    @classmethod
    def of(cls, series: SeriesSet, lags: Lags) -> Roles:
        """Take the informative series of one question."""
        conditions = [place for place in series.informative if place in series.conditions]
        return cls(series.names, conditions, series.testable(lags))

    def sources(self, lags: Lags, order: int) -> list[Source]:
        """List the conditioning sources, the tested ones, and then the causes' other lags.

        Those are in no model that is tested. They keep the fit free of which series is the cause.
        """
        tested = self.tested(lags)
        held = conditioning_sources(lags, order, self.names, self.conditions, self.causes)
        taken = {*held, *tested}
        others = [source for source in past_sources(self.causes, order) if source not in taken]
        return held + tested + ([] if self.only_tested else others)

    def tested(self, lags: Lags) -> list[Source]:
        """List the tested sources, lag by lag."""
        return [(place, lag) for lag in lags.for_test().cause for place in self.causes]


def first_null(checked: CheckedSeries, lags: Lags, effect: int, most: int) -> LinearNull:
    """Start a null model from the lags that were set and the series' own models."""
    if not lags.check:
        return LinearNull(lags.null)
    own, order, n_rows = checked.own[effect], lags.null, len(checked.values)
    refuse_too_smooth(checked, lags, [effect])
    if not lags.scan:
        order = max(order, min(order + tuned.LAG_MARGIN, n_rows // tuned.ROWS_PER_MARGIN_LAG, most))
    if own.narrow_band:
        # A few lags leave such a series' errors small, but far from white.
        order = max(order, min(tuned.SMOOTHNESS_LAGS, most))
    # The terms of time may take half of the degrees of freedom that the lags leave.
    n_usable = n_rows if checked.observed is None else int(checked.observed.all(axis=1).sum())
    n_lags = order * checked.n_series + len(own.memory.far_lags)
    room = (n_usable - max((order, *own.memory.far_lags)) - n_lags) // 2
    widths = accumulate(1 + (term.kind == "cycle") for term in checked.time)
    steps = range(n_rows)
    return LinearNull(
        order,
        own.memory.beyond(order),
        tuple(term for term, width in zip(checked.time, widths, strict=True) if width <= room),
        tuple(step for term in own.time for step in steps[term.unsettled(tuned.OWN_ORDER)]),
        checked.chosen,
        tuple(
            at
            for at in checked.series.informative
            if own.memory.far_lags and checked.own[at].memory.far_lags
        ),
        whitened=checked.as_innovations,
    )


def checked_fits(
    checked: CheckedSeries,
    lags: Lags,
    effects: Sequence[int],
    roles: Roles,
    fitting: Callable[[CheckedSeries, Design], LinearFit] = LinearFit,
) -> Iterator[tuple[list[int], LinearFit]]:
    """Grow each effect's null model until its errors pass; yield the effects that share a fit."""
    most = _most_lags(checked, lags)
    pending = {effect: first_null(checked, lags, effect, most) for effect in effects}
    while pending:
        first, null = next(iter(pending.items()))
        alike = [first]
        if null.memory == NO_MEMORY:
            alike = [
                each
                for each in pending
                if pending[each] == null and same_gaps(checked, each, first)
            ]
        for effect in alike:
            del pending[effect]
        sources = roles.sources(lags, null.order)
        if lags.check and null.required is None and gaps_are_costly(checked, first, sources):
            pending |= {each: with_required(checked, null, each, sources) for each in alike}
            continue
        fit = fitting(checked, build_design(checked, null, first, sources))
        orders = _needed_orders(checked, fit, alike, most)
        for effect, order in zip(alike, orders, strict=True):
            if order > null.order:
                pending[effect] = replace(
                    null, order=order, memory=null.memory.beyond(order), required=None
                )
        if passed := [effect for effect in alike if effect not in pending]:
            yield passed, fit


def fit_of_question(checked: CheckedSeries, lags: Lags) -> tuple[CheckedSeries, LinearFit]:
    """Check the null model of one question; return the series as they are tested, and the fit."""
    roles = Roles.of(checked.series, lags)
    checked = _as_tested(checked, lags)
    try:
        return checked, next(checked_fits(checked, lags, [0], roles))[1]
    except TooFewRowsError:
        # The causes' untested lags are a luxury.
        return checked, next(checked_fits(checked, lags, [0], replace(roles, only_tested=True)))[1]


def _as_tested(checked: CheckedSeries, lags: Lags) -> CheckedSeries:
    """Replace the causes that lie in a narrow band by their innovations."""
    if not lags.check or lags.same_time:
        return checked
    # Beside its own other lags, a cause is as good as whitened already.
    series, pinned = checked.series, dict(lags.pinned)
    free = [at for at in series.testable(lags) if series.names[at] not in pinned]
    return checked.whitened(tuple(at for at in free if checked.own[at].narrow_band))


def checked_null(checked: CheckedSeries, lags: Lags) -> LinearNull:
    """Check the null model of one question, with no fit if the series' own models settle it."""
    null = first_null(checked, lags, 0, _most_lags(checked, lags))
    if _own_model_suffices(checked, null) and _as_tested(checked, lags).observed is None:
        return null
    return fit_of_question(checked, lags)[1].design.null


def _most_lags(checked: CheckedSeries, lags: Lags) -> int:
    """Return the order to which a null model may grow."""
    if not lags.check:
        return lags.null
    series = checked.series
    bridged = series if checked.observed is None else replace(series, values=checked.near)
    return longest_order(bridged, series.informative, checked.n_series)


def _own_model_suffices(checked: CheckedSeries, null: LinearNull) -> bool:
    """Tell whether all lags are checked already: there is no given series, and own ones were."""
    return checked.n_series == 2 and null.order >= tuned.OWN_ORDER


def refuse_too_smooth(checked: CheckedSeries, lags: Lags, places: Sequence[int]) -> None:
    """Refuse series whose fit is so ill-conditioned that it would say nothing, or nonsense."""
    for place in places if lags.check else ():
        if checked.own[place].too_smooth:
            raise UntestableError(TOO_SMOOTH, checked.series.names[place])


def _needed_orders(
    checked: CheckedSeries, fit: LinearFit, effects: list[int], most: int
) -> list[int]:
    """Return the order that each effect needs for its errors to be free of older innovations."""
    order = fit.design.null.order
    count = min(tuned.CHECKED_LAGS, most - order)
    if count < 1 or _own_model_suffices(checked, fit.design.null):
        return [order] * len(effects)
    columns = np.searchsorted(fit.design.places, effects)
    errors = np.zeros((len(checked.values), len(effects)), dtype=np.float32)
    scaled = fit.errors[:, columns] / np.sqrt(fit.noise[columns] + 1e-20)
    errors[fit.design.steps] = scaled.clip(-tuned.CLIP, tuned.CLIP)
    errors = errors[order + count :]
    # [lag, series, row], the lags running from order + 1 up.
    older = lagged_view(checked.innovations, order + count)[:, order + 1 :].transpose(1, 0, 2)
    squares = (older @ errors) ** 2
    # The level is shared among all pairs of series, and falls with the lag's distance.
    charges = chi_square_at(
        tuned.ORDER_LEVEL / older.shape[1] ** 2 / np.arange(1, count + 1) ** 1.5
    )
    orders = [order] * len(effects)
    # A cause that echoes a lag hides part of it, so those that come near are scored net of the fit.
    near = squares > tuned.LEAST_VISIBLE_SHARE * charges[:, None, None] * len(scaled)
    for step, series, at in zip(*np.nonzero(near), strict=True):
        lag = order + 1 + int(step)
        column = np.roll(checked.innovations[series], lag)[fit.design.steps]
        products = fit.net(column, columns[at]) * scaled[:, at]
        if products.sum() ** 2 > charges[step] * max(products @ products, 1.0):
            orders[at] = max(orders[at], min(lag + 1, most))
    return orders
