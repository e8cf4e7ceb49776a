"""Lagged rows: the one place where series become a regression problem."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_causality._numerics.device import HOST, Array, Device
from sklearn_causality._numerics.groups import (
    centre_groups,
    group_bounds,
)
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, independent_cholesky
from sklearn_causality._tables.columns import (
    complete_steps,
    control_columns,
    stack,
)
from sklearn_causality._tables.empty_rows import TooFewRowsError, refuse_recurring_empty_rows
from sklearn_causality._tables.question import Question, Source
from sklearn_causality._tables.series import SeriesSet

MOST_CELLS = 2**28
MOST_COLUMNS = 5000
_SPARE_ROWS = 2


@dataclass(frozen=True)
class Layout:
    """What is needed to build the columns of :class:`LaggedRows` from other data.

    ``units`` and ``centres`` have an entry for each column of ``full``, and then for the effect.

    Attributes
    ----------
    restricted, cause : list of tuple
        Each column's series, by position, and its lag. Controls follow the restricted columns.
    levels : dict
        The categories of each control; None for one that is a number.
    labels : list
        The recordings.
    units : ndarray of shape (n_columns + 1,)
        What each column was divided by; 0 for a constant one.
    centres : ndarray of shape (n_recordings, n_columns + 1)
        What was subtracted before that.
    """

    restricted: list[Source]
    cause: list[Source]
    levels: dict[str, Array | None]
    labels: list[Any]
    units: Array
    centres: Array


@dataclass(frozen=True)
class LaggedRows:
    """One row for each time step at which the effect and all that predicts it are known.

    Series are standardised, and each column is centred within its recording.

    Attributes
    ----------
    effect : ndarray of shape (n_samples,)
        The effect now.
    restricted : ndarray of shape (n_samples, n_restricted)
        The past of the effect and of the given series, then the controls.
    cause : ndarray of shape (n_samples, n_cause)
        The cause's past, most recent lag first.
    cause_lags, restricted_lags : ndarray of int
        The lag of each column. Controls have lag 0.
    names : list of str
        The name of each column of ``full``, such as ``"rate[t-1]"``.
    group : ndarray of int
        The recording of each row.
    steps : ndarray of int
        The place of each row among all rows of the table, in time order.
    uninformative : bool
        Whether the cause cannot add anything: it is constant or repeats the restricted columns,
        or those already determine the effect.
    pooled : bool
        Whether the recordings were centred together, not each on its own.
    device : Device
        Where the input lives.
    layout : Layout
        What is needed to build the same columns from other data.
    """

    effect: Array
    restricted: Array
    cause: Array
    cause_lags: Array
    restricted_lags: Array
    names: list[str]
    group: Array
    steps: Array
    layout: Layout
    uninformative: bool = False
    pooled: bool = False
    device: Device = HOST

    @property
    def full(self) -> Array:
        """The restricted columns, then the cause's."""
        return np.hstack([self.restricted, self.cause])

    def up_to(self, lag: int) -> LaggedRows:
        """Keep the cause's lags up to ``lag``, on the same rows."""
        count = int(np.sum(self.cause_lags <= lag))
        columns = [*range(self.restricted.shape[1] + count), -1]
        layout = replace(
            self.layout,
            cause=self.layout.cause[:count],
            units=self.layout.units[columns],
            centres=self.layout.centres[:, columns],
        )
        return replace(
            self,
            cause=self.cause[:, :count],
            cause_lags=self.cause_lags[:count],
            names=self.names[: len(columns) - 1],
            uninformative=self.uninformative or not count,
            layout=layout,
        )

    def __len__(self) -> int:
        return len(self.effect)


def lagged_rows(series: SeriesSet, question: Question, steps: Array | None = None) -> LaggedRows:
    """Lag the series, drop the incomplete rows, and drop cause columns that add nothing.

    ``steps`` may name the complete rows that are to be used.
    """
    restricted, cause = list(question.conditioning), list(question.tested)
    conditional = bool(restricted)
    controls, control_names, numeric = control_columns(series, series.control_levels)
    width = len(restricted) + controls.shape[1] + len(cause)
    # One column of each category repeats the mean.
    repeats = sum(levels is not None for levels in series.control_levels.values())
    n_parameters = (width - repeats) * conditional
    reach = question.reach
    refuse_oversize(series, reach, width, n_parameters)
    if steps is None:
        steps = complete_steps(series, [(0, 0), *restricted, *cause], controls)
    group = series.centring[steps]
    starts = group_bounds(group)[0] if len(steps) else np.array([0])
    if len(steps) < n_parameters + len(starts) + _SPARE_ROWS:
        raise too_few_rows(series, reach, len(steps), n_parameters + len(starts))

    values, scales = series.standard
    values = series.values if series.symbols else values
    matrix = stack(values, restricted, controls, cause, steps)
    split = len(restricted) + controls.shape[1]
    units = np.ones(matrix.shape[1])
    units[: len(restricted)] = scales[[place for place, _ in restricted]]
    units[split:] = scales[[*(place for place, _ in cause), 0]]
    kept, determined = np.arange(len(cause)), not scales[0]
    if not series.symbols:
        centres = centre_groups(matrix, group)
        for column in len(restricted) + numeric:
            spread = matrix[:, column].std()
            units[column] = spread * (spread > 1e-15 * np.abs(centres[:, column]).max())
            matrix[:, column] /= units[column] or np.inf
        if conditional:
            kept, determined = _informative_columns(matrix, split)
    places, delays = np.array([*restricted, *cause, (0, 0)]).T
    lagged, at = series.values[steps[starts, None] - delays, places], len(restricted)
    first_rows = np.concatenate([lagged[:, :at], controls[steps[starts]], lagged[:, at:]], axis=1)
    columns = [*range(split), *(split + kept), -1]
    cause = [cause[column] for column in kept]
    return LaggedRows(
        effect=matrix[:, -1],
        restricted=matrix[:, :split],
        cause=matrix[:, split + kept],
        cause_lags=np.array([lag for _, lag in cause], dtype=np.intp),
        restricted_lags=np.array([lag for _, lag in restricted] + [0] * len(control_names)),
        names=_names(series, restricted) + control_names + _names(series, cause),
        group=series.timeline.group[steps],
        pooled=series.pooled,
        steps=steps,
        uninformative=determined or not cause,
        device=series.device,
        layout=Layout(
            restricted=restricted,
            cause=cause,
            levels=series.control_levels,
            labels=[series.timeline.labels[code] for code in group[starts]],
            units=units[columns],
            centres=(first_rows - matrix[starts] * units)[:, columns],
        ),
    )


def _informative_columns(matrix: Array, split: int) -> tuple[Array, bool]:
    """Return the cause columns that the restricted ones do not explain, and if those fix y."""
    gram = matrix.T @ matrix
    # Series have unit variance, so a column that is constant on these rows is all rounding.
    floor = NEGLIGIBLE * np.maximum(gram.diagonal(), 1.0)
    kept = independent_cholesky(gram, floor)[0]
    effect = len(gram) - 1
    determined = False
    if effect not in kept[-1:]:
        own = [*range(split), effect]
        determined = split not in independent_cholesky(gram[np.ix_(own, own)], floor[own])[0]
    return kept[(kept >= split) & (kept < effect)] - split, determined


def _names(series: SeriesSet, sources: list[Source]) -> list[str]:
    return [series.names[place] + (f"[t-{lag}]" if lag else "[t]") for place, lag in sources]


def refuse_oversize(series: SeriesSet, order: int, width: int, n_parameters: int) -> None:
    """Refuse, before anything is allocated, lags that the rows or the memory cannot carry."""
    n_rows = len(series.values)
    if n_rows - order <= n_parameters:
        raise too_few_rows(series, order, max(n_rows - order, 0), n_parameters + 1)
    most = min(MOST_COLUMNS, MOST_CELLS // n_rows)
    if width > most:
        fitting = order * most // width
        remedy = f"Use lags={fitting} or fewer" if fitting else "Use fewer series or rows"
        raise ValueError(
            f"{n_rows:,} rows by {width:,} lagged columns is past the limit of {MOST_COLUMNS:,} "
            f"columns and {MOST_CELLS:,} cells. {remedy}."
        )


def too_few_rows(series: SeriesSet, order: int, usable: int, n_parameters: int) -> ValueError:
    """Return the error for a model that the complete rows cannot carry."""
    refuse_recurring_empty_rows(series)
    needed = n_parameters + _SPARE_ROWS
    gaps = np.isnan(series.values).sum(axis=0)
    worst = int(gaps.argmax())
    return TooFewRowsError(
        f"Too few rows: this model needs at least {needed + order} consecutive rows, or {needed} "
        f"that are complete after {order} lags, but only {usable} are "
        f"(n_samples={len(series.values)}). "
        + (f"Column {series.names[worst]!r} has {gaps[worst]} empty values. " if gaps.any() else "")
        + (
            "Fill or drop that column, or use fewer lags."
            if 2 * gaps[worst] > len(series.values)
            else "Use more rows, fewer lags or fewer series."
        )
    )


def on_rows(rows: LaggedRows, kept: Array) -> LaggedRows:
    """Keep some of the rows, by number or by mask."""
    by_row = "effect", "restricted", "cause", "group", "steps"
    return replace(rows, **{name: getattr(rows, name)[kept] for name in by_row})
