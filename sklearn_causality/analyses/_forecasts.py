"""Forecasts without and with the cause, each made from earlier rows only."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from sklearn_causality._inference.linear_forecasts import linear_forecasts
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Table
from sklearn_causality.analyses._nesting import is_search
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._wrapped import Fitted, take_rows
from sklearn_causality.measures._base import fit_measure
from sklearn_causality.measures._fast_paths import overrides


def is_linear(measure: Any) -> bool:
    """Tell whether a measure forecasts by plain least squares."""
    own = any(overrides(measure, name, "_procedure") for name in ("fit", "_learn", "_predict"))
    return measure._procedure().least_squares and not own


@dataclass(frozen=True)
class Forecaster:
    """A table as a measure sees it, oldest first, with the choices of the first window.

    ``clock`` has each row's time step. Arrays by row follow ``series``, not ``X``.
    """

    first: Fitted
    X: Any
    y: Any
    series: SeriesSet
    clock: Array

    @classmethod
    def of(cls, first: Fitted, X: Any, y: Any, clock: Array, n_first: int) -> Forecaster:
        """Apply the fitted transformers, and refuse any that read past the ``n_first`` rows."""
        measure, transformed = first.measure, _transformed(first.estimator, X)
        series = _series_of(measure, transformed, y)
        if len(series.values) != len(clock):
            raise ValueError("The pipeline must keep every row of X; leave NaN in place of one.")
        if transformed is not X or overrides(measure, "fit", "_read"):
            head, head_y = (take_rows(part, np.arange(n_first)) for part in (X, y))
            alone = _series_of(measure, _transformed(first.estimator, head), head_y)
            early, late = (each.timeline.restore(each.values)[:n_first] for each in (alone, series))
            if not np.allclose(early, late, 1e-6, 1e-6 * alone.standard[1], equal_nan=True):
                raise ValueError(
                    "The estimator changes earlier rows when it sees later ones, as a centred "
                    "filter or an interpolation does. Use steps that only look back."
                )
        return cls(first, transformed, y, series, clock[series.timeline.order])

    def forecasts(self, starts: Array, stops: Array, runner: Runner) -> Array:
        """Forecast from each stop up to the next, by a fit from its start on: [row, 2]."""
        measure = self.first.measure._with_choices_fixed(for_other_rows=True)
        lags = self.first.measure.lag_plan_
        if is_linear(measure):
            fast = linear_forecasts(self.series, self.first.series, lags, self.clock, starts, stops)
            if fast is not None:
                return fast
            # Gaps must not move the order from one window to the next.
            measure.set_params(lags=replace(lags, null=lags.restricted))
        spans = list(zip(starts, stops, [*stops[1:], self.clock.max() + 1], strict=True))
        forecasts = np.full((len(self.clock), 2), np.nan)
        for rows, values in runner.map(partial(self._from_origin, measure), spans, "refits"):
            forecasts[rows] = values
        return forecasts

    def units(self, X: Any, n_first: int) -> tuple[float, float]:
        """Return the slope and the offset that undo a pipeline's rescaling of the effect."""
        table, effect, name = Table(X), self.first.measure.effect, self.series.names[0]
        column = table.names.index(name) if name in table.names else effect
        if X is self.X or effect is None or not isinstance(column, Integral):
            return 1.0, 0.0
        seen = self.series.timeline.restore(self.series.values[:, 0])[:n_first]
        # Under another name or place the effect may be any column, or one of text.
        with suppress(ValueError, IndexError):
            pair = np.column_stack([seen, table.numbers(int(column))[:n_first]])
            pair = pair[~np.isnan(pair).any(axis=1)]
            (variance, cross), (_, other) = np.cov(pair.T)
            if cross**2 > (1 - 1e3 * NEGLIGIBLE) * variance * other > 0:
                return cross / variance, pair[:, 1].mean() - cross / variance * pair[:, 0].mean()
        return 1.0, 0.0

    def _from_origin(self, measure: Any, span: tuple[int, int, int]) -> tuple[Array, Array]:
        start, stop, end = span
        timeline, full = self.series.timeline, clone(measure)
        earlier = np.sort(timeline.order[(self.clock >= start) & (self.clock < stop)])
        try:
            series = fit_measure(full, take_rows(self.X, earlier), take_rows(self.y, earlier))
        except TooFewRowsError:
            return earlier[:0], np.empty((0, 2))
        rows, restricted = full._build_rows(series, full.lag_plan_), full
        if not rows.uninformative:
            restricted = copy(full)
            restricted._learn(rows.up_to(-1), series)
        # A group with no earlier rows has no mean to forecast from.
        seen = np.array([label in rows.layout.labels for label in timeline.labels])[timeline.group]
        asked = np.flatnonzero((self.clock >= stop) & (self.clock < end) & seen)
        both = [each._forecasts(self.series, fill=False)[asked] for each in (restricted, full)]
        return asked, np.column_stack(both)


def _transformed(fitted: Any, X: Any) -> Any:
    while is_search(fitted) or isinstance(fitted, Pipeline):
        if is_search(fitted):
            fitted = fitted.best_estimator_
        else:
            X, fitted = fitted[:-1].transform(X) if len(fitted) > 1 else X, fitted[-1]
    return X


def _series_of(measure: Any, X: Any, y: Any) -> SeriesSet:
    """Read a measure's series; a subclass's ``fit`` may change them on the way."""
    if overrides(measure, "fit", "_read"):
        return fit_measure(clone(measure), X, y)
    return measure._read(Table(X), y)
