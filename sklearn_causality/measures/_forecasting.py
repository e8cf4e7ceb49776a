"""What the measures that compare two forecasts of the effect's mean have in common."""

import warnings
from abc import abstractmethod
from functools import lru_cache, partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.validation import check_is_fitted

from sklearn_causality._numerics.device import HOST, Array, Device
from sklearn_causality._numerics.response import response_curves, spread_rows
from sklearn_causality._numerics.ridge import Folds
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.new_rows import rows_like
from sklearn_causality._tables.rows import LaggedRows, Layout
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality.measures._base import BaseMeasure
from sklearn_causality.plotting._effects import COLOURS, plot_response

# A response is averaged over this many rows, whose extremes are near the 1st and 99th percentiles,
# and is drawn through this many values of the cause.
_KEPT_ROWS, _DRAWN_VALUES = 100, 41


class ForecastingMeasure(BaseMeasure):
    """A measure whose full model can forecast. ``_learn`` must call ``_remember``."""

    whole_distribution = False
    _layout: Layout
    # Some rows of the full model, for its response. Pickles from before they were kept have none.
    _sample: Array | None = None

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

    def plot(self, ax: Any = None, kind: str = "response", cause: str | None = None) -> Any:
        """Draw how the forecast moves with the cause, the rest held as it was.

        Each line sets one lag of the cause to the values on the axis, and shows the mean change
        from the forecast with that lag at its mean. The band holds 80% of the rows' own changes:
        it is wide where the cause acts together with other columns, and is no confidence band.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        kind : {"response"}, default="response"
            What to draw. Of many lags, the six that move the forecast most are shown.
        cause : str, default=None
            Which of several causes; by default, the one that moves the forecast most.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        check_is_fitted(self)
        check_choice("kind", kind, ("response",))
        if cause is not None:
            check_choice("cause", str(cause), self._causes.values())
        places = [at for at, name in self._causes.items() if cause is None or name == str(cause)]
        responses = {place: self._response(place) for place in places}
        place = max(places, key=lambda at: np.ptp(responses[at][1], axis=-1).max())
        names = self._causes[place], self._effect
        return plot_response(*responses[place], names, self.link_, ax)

    def _response(self, place: int) -> tuple[Array, Array, list[int]]:
        """Return a cause's values, the curves of its strongest lags in own units, and the lags."""
        layout = self._layout
        first = len(layout.units) - 1 - len(layout.cause)
        columns = {lag: first + at for at, (of, lag) in enumerate(layout.cause) if of == place}
        if not columns:
            # A cause that adds nothing is in no model.
            return np.array([-1.0, 1.0]), np.zeros((1, 3, 2)), [self.lag_plan_.cause[0]]
        own, centres = list(columns.values()), layout.centres.mean(axis=0)
        rows, ends = self._sample, (-2.0, 2.0)
        if rows is None:
            rows = np.zeros((1, len(layout.units) - 1))
        else:
            ends = rows[:, own[0]].min(), rows[:, own[0]].max()
        unit, predict = layout.units[own[0]], partial(self._predict, device=HOST)
        values = centres[own[0]] + unit * np.linspace(*ends, _DRAWN_VALUES)
        curves = layout.units[-1] * np.array(
            [response_curves(predict, rows, at, (values - centres[at]) / unit) for at in own]
        )
        shown = np.sort(np.argsort(-np.ptp(curves, axis=-1).max(axis=1))[: len(COLOURS)])
        return values, curves[shown], [list(columns)[at] for at in shown]

    def _remember(self, rows: LaggedRows, series: SeriesSet) -> None:
        """Keep what forecasts and the response need, apart from the model."""
        kept = spread_rows(len(rows), _KEPT_ROWS)
        self._layout, self._effect = rows.layout, series.names[0]
        self._causes = {place: series.names[place] for place in series.causes}
        self._sample = np.concatenate([rows.restricted[kept], rows.cause[kept]], axis=1)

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
        if "_layout" in state and "_causes" not in state:
            state = state | _names_in_link(state["link_"], state["_layout"])
        super().__setstate__(state)


def _names_in_link(link: str, layout: Layout) -> dict[str, Any]:
    """Recover the names that formats 1 to 3 kept only in words."""
    causes, _, rest = link.replace(" ↔ ", " → ").partition(" → ")
    names, places = causes.split(", "), sorted({place for place, _ in layout.cause}) or [1]
    if len(names) != len(places):
        names = [causes] if len(places) == 1 else [f"series {place}" for place in places]
    causes_by_place = dict(zip(places, names, strict=True))
    return {"_causes": causes_by_place, "_effect": rest.partition(", given ")[0]}


@lru_cache(1)
def _random_folds(count: int, n_rows: int, seed: int) -> Folds:
    return list(KFold(count, shuffle=True, random_state=seed).split(np.empty(n_rows)))


def split_rows(cv: Any, rows: LaggedRows, seed: int) -> Folds:
    """Split lagged rows: by randomised k-fold for an int, or with any splitter."""
    if isinstance(cv, Integral):
        if check_count("cv", cv, 2) > len(rows):
            raise TooFewRowsError(
                f"Too few rows: cv={cv} needs at least {cv} complete rows, but there are "
                f"{len(rows)}. Use more rows or fewer folds."
            )
        return _random_folds(int(cv), len(rows), seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        return list(check_cv(cv).split(rows.restricted, rows.effect, rows.group))
