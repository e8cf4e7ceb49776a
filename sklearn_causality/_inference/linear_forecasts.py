"""The linear model's forecasts from all origins at once, as separate fits would make them."""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference.lag_order import bic_order
from sklearn_causality._inference.wald_test import nested_ends
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.recursive import Spans, recursive_forecasts
from sklearn_causality._tables.columns import complete_steps, control_columns, stack
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet


def linear_forecasts(
    series: SeriesSet, first: SeriesSet, lags: Lags, clock: Array, starts: Array, stops: Array
) -> Array | None:
    """Forecast without and with the cause, [row, 2], from the steps in each start to stop.

    Returns None if later rows change the columns that the ``first`` window had, as a new category
    of a control does.
    """
    widest = replace(lags, cause=tuple(range(1, lags.restricted + 1))) if lags.scan else lags
    question, levels = first.question(widest), first.control_levels
    alike = all(np.array_equal(levels[name], each) for name, each in series.control_levels.items())  # type: ignore[arg-type]
    if not (alike and question.tested and question == series.question(widest)):
        return None
    controls = control_columns(series, levels)[0]
    steps = complete_steps(series, [(0, 0), *question.conditioning, *question.tested], controls)
    matrix = stack(series.values, question.conditioning, controls, question.tested, steps)
    n_restricted = len(question.conditioning) + controls.shape[1]
    ends = nested_ends(np.array([lag for _, lag in question.tested]), lags.scan)

    def choose(errors: Array, n_rows: Array) -> Array:
        best = bic_order(errors[:, n_restricted + ends - 1], ends, np.maximum(n_rows, 1))
        return n_restricted + ends[best]

    enter = np.searchsorted(stops, clock[steps], "right")
    oldest = clock[steps - question.reach]
    leave = np.searchsorted(starts, oldest, "right").clip(enter)
    spans = Spans(series.timeline.group[steps], enter, leave)
    forecasts = np.full((len(series.values), 2), np.nan)
    forecasts[steps] = recursive_forecasts(matrix, spans, len(stops), n_restricted, choose)
    return forecasts
