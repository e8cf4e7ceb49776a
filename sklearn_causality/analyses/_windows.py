"""Cutting a table into windows, and fitting an estimator in each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_causality._inference.rechecks import scheduled_windows
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._parameters import check_count
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.rows import MOST_CELLS
from sklearn_causality._tables.table import Table
from sklearn_causality._tables.timeline import Timeline
from sklearn_causality._threads import one_blas_thread
from sklearn_causality.analyses._testing import Tested, Tester, untested
from sklearn_causality.analyses._wrapped import (
    Fitted,
    fit_wrapped,
    take_rows,
    timeline_of,
    without_transformers,
)
from sklearn_causality.measures._base import BaseMeasure
from sklearn_causality.measures._fast_paths import fast_paths_of
from sklearn_causality.preprocessing import Difference, LogReturns

_LEAST_TUNING_STEPS = 100
# A window with this share of its rows chooses nearly the lags that a whole one would.
_FILLED_SHARE = 0.75
_MOST_TASKS = 200


class Transformed(NamedTuple):
    """A pipeline's last step, its table, and the rows that each column loses in a window."""

    last: Any
    table: Table
    lost: Array


@dataclass(frozen=True)
class Windows:
    """Ranges of time steps. Recordings that share a date, or a place, share a step."""

    X: Any
    y: Any
    order: Array
    clock: Array
    starts: Array
    stops: Array
    ends: Array

    @classmethod
    def cut(
        cls, X: Any, y: Any, estimator: Any, window: int, step: int, expanding: bool
    ) -> Windows:
        """Lay windows over a table."""
        table = Table(X)
        timeline = timeline_of(estimator, table, y)
        clock, labels = _clock(table, timeline)
        if zone := _zone(table, timeline):
            moments = labels.astype("datetime64[us]").tolist()
            labels = np.array([at and at.replace(tzinfo=UTC).astimezone(zone) for at in moments])
        if check_count("window", window, 2) > len(labels):
            raise ValueError(
                f"window={window} is longer than the {len(labels)} time steps of X "
                f"(n_samples={table.n_rows}). Use a shorter window."
            )
        stops = np.arange(window, len(labels) + 1, check_count("step", step))
        starts = np.zeros_like(stops) if expanding else stops - window
        by_clock = np.argsort(clock, kind="stable")
        return cls(
            X, y, timeline.order[by_clock], clock[by_clock], starts, stops, labels[stops - 1]
        )

    def rows(self, number: int) -> tuple[Any, Any]:
        """Return X and y of one window, oldest first."""
        first, last = np.searchsorted(self.clock, [self.starts[number], self.stops[number]])
        rows = self.order[first:last]
        return take_rows(self.X, rows), take_rows(self.y, rows)

    def first_fit(
        self, estimator: Any, fit: Callable[..., Fitted] = fit_wrapped
    ) -> tuple[int, Fitted]:
        """Fit the earliest window that has enough complete rows; return its number too."""
        for number in range(len(self.stops) - 1):
            try:
                return number, fit(estimator, *self.rows(number))
            except TooFewRowsError, UntestableError:
                continue
        return len(self.stops) - 1, fit(estimator, *self.rows(-1))

    def can_tune(self, first: Fitted) -> bool:
        """Tell whether choices made in the first window are fit for all the others."""
        too_short = self.starts[-1] == 0 and self.stops[0] < _LEAST_TUNING_STEPS
        return not (too_short or first.series.constant.any() or _share_used(first) < 0.5)

    def first_filled(self, estimator: Any, first: int, fitted: Fitted) -> tuple[int, Fitted]:
        """Move on from a half-empty window, as at a series' start, to one that has its rows."""
        later_ones = [at for at in scheduled_windows(self.starts, self.stops) if at > first]
        for number in later_ones if _share_used(fitted) < 0.5 else ():
            with suppress(TooFewRowsError, UntestableError):
                later = fit_wrapped(estimator, *self.rows(number))
                if _share_used(later) >= _FILLED_SHARE and self.can_tune(later):
                    return number, later
        return first, fitted

    def test(self, estimator: Any, tester: Tester, numbers: Array) -> list[Tested]:
        """Fit and test some windows; one that falls in a gap of the data is left untested."""
        outcomes = []
        for number in numbers:
            try:
                outcomes.append(tester(fit_wrapped(estimator, *self.rows(number))))
            except TooFewRowsError:
                outcomes.append(untested())
            except UntestableError as error:
                outcomes.append(untested(error.caution))
        return outcomes

    def scan(self, estimator: Any, check_each: bool) -> Any:
        """Ask the measure for all windows at once, unless each must check its own null model."""
        if (shared := self.shared_rows(estimator)) is None:
            return None
        measure, table, starts = shared
        series = measure._read(table, self.y)
        lags = measure._requested_lags(len(series.values))
        if check_each and getattr(lags, "check", True):
            return None
        with one_blas_thread():
            return fast_paths_of(measure).windows(series, lags, starts, self.stops)

    def shared_rows(self, estimator: Any) -> tuple[BaseMeasure, Table, Array] | None:
        """Return the measure, its table and the windows' starts, if all windows can share them."""
        once = self.transformed_once(estimator)
        if once is None or not isinstance(once.last, BaseMeasure):
            return None
        return once.last, once.table, np.minimum(self.starts + once.lost.max(), self.stops - 1)

    def transformed_once(self, estimator: Any) -> Transformed | None:
        """Apply a pipeline's steps to all rows, if each only looks back a fixed number of them."""
        steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []
        last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if isinstance(last, Pipeline) or not all(_looks_back(step) for _, step in steps):
            return None
        _, X, fitted = without_transformers(estimator, self.X, self.y)
        table = Table(X)
        lost = np.zeros(len(table.names), dtype=np.intp)
        for _, step in fitted[0].steps if fitted else ():
            lost[getattr(step, "columns_", [])] += getattr(step, "lookback", 0)
        return Transformed(last, table, lost)

    def refuse_oversize(self, cells: int) -> None:
        """Refuse results of this many ``cells`` a window if they would not fit in memory."""
        total = len(self.stops) * cells
        if total > MOST_CELLS // 2:
            step = int(np.diff(self.stops).max(initial=1)) * -(-2 * total // MOST_CELLS)
            raise ValueError(
                f"{len(self.stops):,} windows of {cells:,} results each are past the limit of "
                f"{MOST_CELLS // 2:,} cells. Use step={step}."
            )


def in_tasks(numbers: Array) -> list[Array]:
    """Split windows into tasks that are worth sending to a worker."""
    size = max(-(-len(numbers) // _MOST_TASKS), 1)
    return [numbers[part] for part in row_slices(len(numbers), size)]


def _looks_back(step: Any) -> bool:
    if type(step) is FunctionTransformer:
        # Such as np.log or np.abs. Any other function might look ahead.
        return isinstance(step.func, np.ufunc) and not step.validate
    return type(step) in (Difference, LogReturns)


def _share_used(fitted: Fitted) -> float:
    return fitted.measure.n_samples_ / len(fitted.series.values)


def _clock(table: Table, timeline: Timeline) -> tuple[Array, Array]:
    """Return each row's time step, and each step's date or label."""
    times = timeline.times
    if times is not None and timeline.grouped:
        return timeline.clock, timeline.calendar[1]
    if times is None and not timeline.grouped and table.index is not None:
        times = np.asarray(table.index)
    return timeline.place, np.arange(timeline.place.max() + 1) if times is None else times


def _zone(table: Table, timeline: Timeline) -> tzinfo | None:
    """Return the time zone of the dates, as the user's own object; rows are ordered in UTC."""
    if timeline.zone is None:
        return None
    levels = getattr(table.index, "levels", [table.index])
    zones = [getattr(level, "tz", None) for level in levels]
    for position in timeline.columns:
        if table.zone(position):
            zones.insert(0, table.frame.get_column(table.names[position]).drop_nulls()[0].tzinfo)
    return next(filter(None, zones))
