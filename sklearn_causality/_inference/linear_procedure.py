"""The procedure of the linear measures: lags by information criteria, and a p-value by formula."""

from dataclasses import dataclass, replace

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.aspects import MEAN, Aspect
from sklearn_causality._inference.lag_order import (
    affordable_order,
    automatic_orders,
    bic_order,
)
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.wald_test import nested_ends
from sklearn_causality._numerics.least_squares import nested_fit
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import lagged_rows
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class LinearProcedure(Procedure):
    """Lags by information criteria, and a p-value by formula."""

    aspect: Aspect = MEAN
    nonlinear: bool = False
    least_squares: bool = True

    def choose_lags(self, series: SeriesSet, request: OpenLags) -> Lags:
        """Choose the null model's order generously, then the cause's order within it by BIC."""
        order = int(automatic_orders(series, series.informative, [0])[0])
        if request.same_time:
            return Lags((0,), measured_order(series, order), order, check=True)
        return self.choose_within(series, Lags((1,), order, order, scan=True, check=True))

    def choose_within(self, series: SeriesSet, lags: Lags) -> Lags:
        """Choose the cause's order by BIC."""
        order = measured_order(series, lags.null)
        widest = replace(lags, cause=tuple(range(1, order + 1)), restricted=order)
        rows = lagged_rows(series, series.question(widest))
        if rows.uninformative:
            return replace(widest, cause=(1,))
        errors = nested_fit(rows.full, rows.effect, rows.cause.shape[1]).errors
        ends = nested_ends(rows.cause_lags, scan=True)
        best = ends[bic_order(errors[ends], ends, len(rows))]
        return replace(widest, cause=widest.cause[: rows.cause_lags[best - 1]])


def measured_order(series: SeriesSet, order: int) -> int:
    """Return the most lags, up to ``order``, for which a measure has enough complete rows."""
    if not series.has_gaps:
        return order
    places = series.informative
    return affordable_order(series, places, len(places), order, tuned.KEPT_FOR_MEASURE)


def shared_lags(
    series: SeriesSet, request: Lags | OpenLags, effects: list[int], joining: int = 0
) -> list[Lags]:
    """Return each effect's lags for any cause, with all of those that BIC may choose among.

    They leave room for the lags of ``joining`` more series.
    """
    if isinstance(request, Lags) and not request.scan:
        return [request] * len(effects)
    places, check = list(range(len(series.names))), getattr(request, "check", True)
    if isinstance(request, Lags):
        orders = [request.null] * len(effects)
    else:
        orders = automatic_orders(series, places, effects, joining).tolist()
    plans = []
    for effect, order in zip(effects, orders, strict=True):
        others = [place for place in places if place != effect]
        own = series.select(effect, others, []) if series.has_gaps and effect else series
        measured, scan = measured_order(own, order), not request.same_time
        cause = tuple(range(1, measured + 1)) if scan else (0,)
        plans.append(Lags(cause, measured, order, scan, check=check, pinned=request.pinned))
    return plans


def leaves_lags_out(lags: Lags) -> bool:
    """Tell whether a cause has fewer lags than other series, and so its own rows between gaps."""
    return len(lags.cause) < lags.restricted and not lags.same_time


def reaches_beyond(request: Lags | OpenLags) -> bool:
    """Tell whether a cause has lags that it would not have as side information in other pairs."""
    if request.pinned and not (request.same_time and max(lag for _, lag in request.pinned) == 0):
        return True
    return isinstance(request, Lags) and (
        request.only_pinned
        or (request.same_time and len(request.cause) > 1)
        or (not request.scan and request.cause[-1] > min(request.null, request.restricted))
    )
