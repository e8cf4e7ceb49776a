"""What the measures that compare two forecasts of the effect's mean have in common."""

import warnings
from abc import abstractmethod
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, check_cv

from sklearn_causality._numerics.device import Array, Device
from sklearn_causality._numerics.ridge import Folds
from sklearn_causality._parameters import check_count
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.new_rows import rows_like
from sklearn_causality._tables.rows import LaggedRows, Layout
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality.measures._base import BaseMeasure


class ForecastingMeasure(BaseMeasure):
    """A measure whose full model can forecast. ``_learn`` must store ``_layout``."""

    whole_distribution = False
    _layout: Layout

    @abstractmethod
    def _predict(self, design: Array, device: Device) -> Array:
        """Return the full model's prediction of the standardised effect."""

    def forecast(self, X: Any, y: Any = None) -> Array:
        """Forecast each row's effect one step ahead, with the full model.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.
        y : array of shape (n_steps,), default=None
            The effect, if ``effect`` is not set.

        Returns
        -------
        ndarray of shape (n_steps,)
            In the effect's units and the order of X; NaN where the lags are missing.
        """
        series = self._read_again(X, y, scoring=False)
        return series.timeline.restore(self._forecasts(series, fill=False))

    def score(self, X: Any, y: Any = None, sample_weight: None = None) -> float:
        """Return the R² of the full model's one-step-ahead forecasts.

        Every row with one step of past is scored, so that models with different lags meet the
        same rows. A lag that reaches past the data takes the value of the next more recent one.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.
        y : array of shape (n_steps,), default=None
            The effect, if ``effect`` is not set.
        sample_weight : None
            Not supported; present because ``Pipeline`` routes it.

        Returns
        -------
        float
            What a search over the measure's parameters should maximise.
        """
        series = self._read_again(X, y, scoring=True, sample_weight=sample_weight)
        forecasts = self._forecasts(series, fill=True)
        scored = ~np.isnan(forecasts)
        if scored.sum() < 2:
            raise TooFewRowsError("Too few rows: a score needs at least 3 consecutive rows.")
        return float(r2_score(series.values[scored, 0], forecasts[scored]))

    def _forecasts(self, series: SeriesSet, fill: bool) -> Array:
        forecasts = np.full(len(series.values), np.nan)
        rows = rows_like(series, self._layout, fill)
        if rows is not None:
            predicted = self._predict(rows.design, series.device)
            forecasts[rows.steps] = rows.level + rows.unit * predicted
        return forecasts

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 kept the layout as a dict.
        if isinstance(state.get("_layout"), dict):
            state = state | {"_layout": Layout(**state["_layout"])}
        super().__setstate__(state)


def split_rows(cv: Any, rows: LaggedRows, seed: int) -> Folds:
    """Split lagged rows: by randomised k-fold for an int, or with any splitter."""
    if isinstance(cv, Integral):
        if check_count("cv", cv, 2) > len(rows):
            raise TooFewRowsError(
                f"Too few rows: cv={cv} needs at least {cv} complete rows, but there are "
                f"{len(rows)}. Use more rows or fewer folds."
            )
        return list(KFold(cv, shuffle=True, random_state=seed).split(rows.effect))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(check_cv(cv).split(rows.restricted, rows.effect, rows.group))
