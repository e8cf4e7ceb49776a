"""Whether a cause would have improved real forecasts."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_causality._inference.describe import result_lines
from sklearn_causality._inference.forecast_test import clark_west, forecast_test
from sklearn_causality._inference.result import warn
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE
from sklearn_causality._parameters import check_count, check_positive
from sklearn_causality._summary import labelled_lines
from sklearn_causality._tables.conditions import from_time
from sklearn_causality._tables.dates import is_date
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.frames import time_column
from sklearn_causality._tables.table import Table
from sklearn_causality._threads import threads_for
from sklearn_causality.analyses._base import BaseAnalysis
from sklearn_causality.analyses._forecasts import Forecaster, is_linear
from sklearn_causality.analyses._nesting import first_measure, measures_in
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._windows import Windows
from sklearn_causality.analyses._wrapped import fit_wrapped, take_rows, timeline_of
from sklearn_causality.measures._forecasting import ForecastingMeasure
from sklearn_causality.plotting._forecasts import plot_forecast_gain

# A costly model is refitted this many times. Its rows then grow by a tenth at most between fits.
_COSTLY_REFITS = 10


class OutOfSampleTest(BaseAnalysis):
    """Forecast one step ahead from earlier rows only, without and with the cause, and compare.

    Searches, automatic lags and a pipeline's transformers are settled in the first window. As in
    :class:`RollingWindow`, the cause's order and ``KernelGeweke``'s own grids stay open.

    Parameters
    ----------
    estimator : Geweke, KernelGeweke, PredictiveCausality, Pipeline or search
        A measure that forecasts, a pipeline that ends in one, or a search over either.
    initial : int, float or date, default=None
        The time steps before the first forecast, their share of all, or the date of the first
        forecast, such as "2008-01-01". None is ``window`` if that is set, and otherwise a half.
    step : int, default=None
        The time steps between refits. None refits ``Geweke`` at every step, and others ten times.
    window : int, default=None
        Fit on this many of the latest time steps; None fits on all earlier ones.
    n_jobs : int, default=None
        The number of joblib workers. It never changes the result.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    forecasts_ : ndarray of shape (n_steps, 2)
        Without and with the cause, in the effect's units and the order of X. NaN in the first
        window, and where the effect or a lag is missing.
    gain_ : float
        The out-of-sample R²: the share of the squared error that the cause saves.
    pvalue_ : float
        The p-value to trust: Clark and West's test, which must also hold net of the null model.
    result_ : Result
        The same, with the link's sign and what the null model holds.
    cw_statistic_, cw_pvalue_ : float
        The classical one-sided test, which assumes that the model without the cause is right.
    n_forecasts_, n_refits_ : int
        The number of forecasts, and of the fits that made them.
    estimator_ : estimator
        The copy of ``estimator`` that was fitted on the first window.
    link_ : str
        What was asked, as an arrow.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The names of the columns of X, where they are all strings.

    Examples
    --------
    >>> from sklearn_causality import Geweke, OutOfSampleTest
    >>> from sklearn_causality.datasets import make_system
    >>> X = make_system("delayed_linear", 1000).data
    >>> test = OutOfSampleTest(Geweke(cause=0, effect=1)).fit(X)
    >>> test.gain_ > 0.05 and test.pvalue_ < 0.01
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        initial: int | float | None = None,
        step: int | None = None,
        window: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.initial = initial
        self.step = step
        self.window = window
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Make the forecasts and test them.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.
        y : array of shape (n_steps,), default=None
            The effect, if the measure's ``effect`` is not set.

        Returns
        -------
        self
            The fitted test.
        """
        for measure in [first_measure(self.estimator), *measures_in(self.estimator)]:
            if not isinstance(measure, ForecastingMeasure):
                raise ValueError(
                    f"{type(measure).__name__} makes no forecasts of the mean. Use Geweke, "
                    "KernelGeweke or PredictiveCausality as the estimator."
                )
        self._read(X)
        steps = Windows.cut(X, y, self.estimator, 2, 1, expanding=True)
        X, y = (take_rows(part, steps.order) for part in (X, y))
        n_steps = int(steps.stops[-1])
        initial = self.initial
        if is_date(initial) or isinstance(initial, np.datetime64):
            timeline = timeline_of(self.estimator, Table(X), y)
            initial = int(
                steps.clock[timeline.restore(from_time(timeline, initial, "initial"))].min()
            )
        initial = self._initial(initial, n_steps)
        reach = n_steps if self.window is None else check_count("window", self.window, 2)
        low, n_first = np.searchsorted(steps.clock, [initial - reach, initial]).tolist()
        try:
            first = fit_wrapped(
                self.estimator, *(take_rows(part, np.arange(low, n_first)) for part in (X, y))
            )
        except TooFewRowsError as error:
            raise TooFewRowsError(
                f"In the first window, of {min(initial, reach)} steps (see initial and window) "
                f"with n_features={self.n_features_in_}: {error}"
            ) from error
        usual = 1 if is_linear(first.measure) else -((initial - n_steps) // _COSTLY_REFITS)
        stops = np.arange(
            initial, n_steps, usual if self.step is None else check_count("step", self.step)
        )
        forecaster = Forecaster.of(first, X, y, steps.clock, n_first)
        with threads_for(forecaster.series.values.size):
            forecasts = forecaster.forecasts(
                np.maximum(stops - reach, 0), stops, Runner(self.n_jobs, self.verbose)
            )
            made = self._compare(forecaster, forecasts)
        self.estimator_, self.link_, self.n_refits_ = (
            first.estimator,
            first.measure.link_,
            len(stops),
        )

        series, (slope, offset) = forecaster.series, forecaster.units(X, n_first)
        self._values = offset + slope * np.column_stack([series.values[made, 0], forecasts[made]])
        self.forecasts_ = np.full_like(forecasts, np.nan)
        self.forecasts_[steps.order[series.timeline.order[made]]] = self._values[:, 1:]
        self._steps, self._times = forecaster.clock[made], steps.ends[forecaster.clock[made] - 1]
        labels = series.timeline.labels
        self._groups = (
            [labels[code] for code in series.timeline.group[made]] if len(labels) > 1 else []
        )
        warn(self.result_.warnings)
        return self

    def summary(self) -> str:
        """Describe the result in a few lines.

        Returns
        -------
        str
            The forecasts, their gain, and its test.
        """
        check_is_fitted(self)
        rows = "all earlier steps" if self.window is None else f"the latest {self.window} steps"
        lines = {
            "forecasts": f"{self.n_forecasts_}, from {self.n_refits_} fits on {rows}",
            "gain": f"{self.gain_:.2%} of the squared error (out-of-sample R²)",
            **result_lines(self.result_),
            "classical test": f"z = {self.cw_statistic_:.4g}, p = {self.cw_pvalue_:.3g} (for "
            "comparison only: it takes the model without the cause to be right)",
        }
        return labelled_lines(f"OutOfSampleTest: {self.link_}", lines)

    def to_frame(self) -> Any:
        """Tabulate the forecasts.

        Returns
        -------
        data frame
            One row a forecast, oldest first: time, group (if there are any), effect, and the
            restricted and the full model's forecast.
        """
        check_is_fitted(self)
        times = time_column(self._times)
        values = dict(zip(("effect", "restricted", "full"), self._values.T, strict=True))
        return self._frame(
            {"time": times, **({"group": self._groups} if self._groups else {}), **values}
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the squared error saved so far, which rises while the cause helps, up to ``gain_``.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        check_is_fitted(self)
        last = np.append(np.diff(self._steps) > 0, True)
        title = f"{self.link_}: gain {self.gain_:.1%}, p = {self.pvalue_:.2g}"
        return plot_forecast_gain(self._times[last], _gains(self._values)[last], title, ax)

    def _initial(self, initial: Any, n_steps: int) -> int:
        initial = (self.window or 0.5) if initial is None else initial
        name = "window" if self.initial is None and self.window else "initial"
        if isinstance(initial, Integral) or name == "window":
            count = check_count(name, initial, 2)
        else:
            count = max(int(check_positive(name, initial, below=1) * n_steps), 1)
        if count > n_steps - 2:
            raise ValueError(
                f"{name}={initial} leaves fewer than 2 of the {n_steps} time steps to forecast "
                f"(n_samples={n_steps}). Use a smaller {name}."
            )
        return count

    def _compare(self, forecaster: Forecaster, forecasts: Array) -> Array:
        """Store the gain and the tests; return the rows that have forecasts, oldest first."""
        series, measure = forecaster.series, forecaster.first.measure
        values = np.column_stack([series.values[:, 0], forecasts])
        made = np.flatnonzero(~np.isnan(values).any(axis=1))
        made = made[np.argsort(forecaster.clock[made], kind="stable")]
        if len(made) < 2:
            raise TooFewRowsError(
                f"Too few rows: only {len(made)} after the first window are complete "
                f"(n_samples={len(values)}). Use a smaller initial or fewer lags."
            )
        change = np.full(len(values), np.nan)
        change[made] = forecasts[made, 1] - forecasts[made, 0]
        procedure = measure._procedure()
        lags = procedure.plan(series, measure._requested_lags(len(values)))
        lags = replace(lags, null=max(lags.null, measure.lag_plan_.restricted))
        classical = clark_west(values[made, 0], forecasts[made], forecaster.clock[made])
        self.result_ = forecast_test(series, lags, procedure.nonlinear, change, classical)
        self.pvalue_, self.n_forecasts_ = self.result_.pvalue, len(made)
        self.cw_statistic_, self.cw_pvalue_ = (
            classical.statistic,
            float(np.exp(classical.log_pvalue)),
        )
        self.gain_ = float(_gains(values[made])[-1])
        return made


def _gains(values: Array) -> Array:
    """Cumulate what the full model saves, from rows of (effect, restricted, full)."""
    restricted, full = (values[:, :1] - values[:, 1:]).T ** 2
    total = restricted.sum()
    exact = total <= NEGLIGIBLE * np.sum((values[:, 0] - values[0, 0]) ** 2)
    return np.cumsum(restricted - full) / (np.inf if exact else total)
