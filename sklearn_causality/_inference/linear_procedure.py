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


def scanned_lags(series: SeriesSet, order: int, check: bool) -> Lags:
    """Return an effect's lags at this order, with all of a cause's that BIC may choose among."""
    measured = measured_order(series, order)
    return Lags(tuple(range(1, measured + 1)), measured, order, scan=True, check=check)
