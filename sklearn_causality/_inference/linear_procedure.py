"""The procedure of the linear measures: lags by information criteria, and a p-value by formula."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_causality._inference.aspects import MEAN, Aspect
from sklearn_causality._inference.lag_order import bic_order, generous_orders, longest_order
from sklearn_causality._inference.linear_tests import (
    BlockTests,
    compare_blocks,
    score_log_pvalues,
    settle,
    tested_ends,
)
from sklearn_causality._inference.persistence import has_persistent_cause, tested_question
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.result import Result, cautions_of
from sklearn_causality._inference.short_groups import are_short, panel_scores
from sklearn_causality._numerics.groups import group_bounds
from sklearn_causality._tables.history import read_history
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import LaggedRows, lagged_rows
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class LinearProcedure(Procedure):
    """Lags by information criteria, and a p-value by formula."""

    aspect: Aspect = MEAN
    nonlinear: bool = False
    least_squares: bool = True

    def choose_lags(self, series: SeriesSet, request: OpenLags) -> Lags:
        """Choose the restricted order generously, then the cause's order within it by BIC."""
        places = series.informative
        history = read_history(series, places, longest_order(series, places, len(places)))
        order = 1
        if history is not None:
            order = int(generous_orders(history.past, history.present[:, :1], [0], len(places))[0])
        if request.same_time:
            return Lags((0,), order, order)
        return self.choose_within(series, Lags((1,), order, order, scan=True))

    def choose_within(self, series: SeriesSet, lags: Lags) -> Lags:
        """Choose the cause's order by BIC."""
        widest = lags.for_test()
        rows = lagged_rows(series, series.question(widest))
        tests = compare(rows)
        if tests is None:
            return replace(widest, cause=(1,))
        ends = tested_ends(rows.cause_lags, scan=True)
        best = ends[bic_order(tests.full[0, 0, ends - 1], ends, len(rows))]
        return replace(widest, cause=widest.cause[: rows.cause_lags[best - 1]])


def linear_test(series: SeriesSet, lags: Lags, measure: float) -> tuple[Result, float]:
    """Return the result and the evidence."""
    rows = lagged_rows(series, tested_question(series, lags, has_persistent_cause(series)))
    tests, log_pvalue = compare(rows), 0.0
    if tests is not None:
        score = tests.score[0, 0]
        if are_short(rows.group):
            score = np.cumsum(
                panel_scores(rows.effect, rows.restricted, rows.cause, rows.group)[1] ** 2
            )
        ends = tested_ends(rows.cause_lags[: len(score)], lags.scan)
        log_pvalue = float(score_log_pvalues(score, ends, tests.dof))
    log_pvalue = float(settle(np.array(measure), np.array(log_pvalue)))
    result = Result(float(np.exp(log_pvalue)), log_pvalue, warnings=cautions_of(series))
    return result, len(rows) * measure / 2 if are_short(rows.group) else abs(log_pvalue)


def compare(rows: LaggedRows) -> BlockTests | None:
    """Compare the restricted and the full model."""
    if rows.uninformative:
        return None
    block = rows.restricted.shape[1] + np.arange(rows.cause.shape[1])
    n_means = len(group_bounds(rows.group)[0])
    return compare_blocks(rows.full, block[None], rows.effect[:, None], n_means)
