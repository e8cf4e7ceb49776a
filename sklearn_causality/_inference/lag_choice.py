"""Automatic lags, by a criterion that sees nonlinear links."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.aspects import Aspect
from sklearn_causality._inference.checked_series import with_gaps_bridged
from sklearn_causality._inference.lag_order import generous_orders, longest_order, with_margin
from sklearn_causality._inference.nonlinear_terms import Screen, Term
from sklearn_causality._inference.terms import TimeTerm, time_columns
from sklearn_causality._numerics.device import Array, subsample
from sklearn_causality._numerics.least_squares import orthonormalise, residuals, unit_columns
from sklearn_causality._tables.history import History, read_history
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet


class NeededColumns(NamedTuple):
    """The mean's columns; those and the spread's; the errors, if it is curved; their variance."""

    of_mean: Array
    columns: Array
    errors: Array | None
    noise: float


class ScreenedPast:
    """A history, screened for the terms that predict one of its series.

    With ``same_time``, the other series' present is a candidate too.
    """

    def __init__(self, history: History, order: int, effect: int, same_time: bool = False) -> None:
        within = history.lags <= order
        size = max(tuned.SCREENED_CELLS // int(within.sum()), tuned.FEWEST_SCREENED_ROWS)
        rows, now = (
            subsample(len(history.past), size),
            np.arange(history.present.shape[1] * same_time),
        )
        self.lags = np.append(history.lags[within], 0 * now)
        self.owners = np.append(history.owners[within], now)
        points = np.hstack([history.past[rows][:, within], history.present[rows][:, now]])
        self.screen = Screen(unit_columns(points), 1 / np.maximum(self.lags, 1) ** 2)
        self.target, self.effect, self.rows = history.present[rows, effect], effect, rows
        self._timed: list[Array] = []

    def of(self, history: History, effect: int, time: tuple[TimeTerm, ...]) -> ScreenedPast:
        """Turn to another series, beside some terms of ``time``, and keep the screen's work."""
        other = copy(self)
        other._timed = time_columns(time, history.steps[self.rows])
        other.target, other.effect = history.present[self.rows, effect], effect
        return other

    def needed(
        self, level: float, aspect: Aspect, nonlinear: bool = True, allowed: Array | None = None
    ) -> NeededColumns:
        """Find the columns that the mean needs, and those that the spread needs."""
        n_rows, others = len(self.target), (self.lags > 0) | (self.owners != self.effect)
        allowed = others if allowed is None else others & allowed
        start = orthonormalise(
            np.column_stack([np.ones(n_rows), *self._timed, self.screen.points[:, self.effect]])
        )[1]

        def select(target: Array) -> tuple[list[Term], Array]:
            return self.screen.select(
                start,
                target,
                level,
                min(n_rows // tuned.ROWS_PER_COLUMN, tuned.MOST_SCREENED_COLUMNS),
                nonlinear=nonlinear,
                allowed=allowed,
                active=(self.effect,),
            )

        terms, basis = select(self.target)
        errors = residuals(basis, self.target)
        spread = [term for target in aspect.further_targets(errors) for term in select(target)[0]]
        curved = any(term.kind != "linear" for term in terms)
        return NeededColumns(
            _columns_of(terms),
            _columns_of([*terms, *spread]),
            errors if curved else None,
            float(errors.var()),
        )


def _columns_of(terms: Iterable[Term]) -> Array:
    return np.array([column for term in terms for column in term.columns], dtype=np.intp)


def nonlinear_lags(series: SeriesSet, request: OpenLags, aspect: Aspect) -> Lags:
    """Reach back to the last lag in any significant term; the test's null model looks further."""
    series, places = with_gaps_bridged(series), series.informative
    most = longest_order(series, places, len(places))
    history = read_history(series, places, most)
    cause = restricted = null = 1
    if history is not None and most > 1:
        linear = generous_orders(history, history.present[:, :1], [0])[0]
        reach = min(most, tuned.MOST_SCREENED_LAGS)
        if history.n_groups > 1:
            # Centring short groups makes every lag look significant.
            reach = min(reach, max(linear, history.length // tuned.ROWS_PER_SCREENED_LAG))
        past = ScreenedPast(history, reach, 0)
        mean, both, errors, _ = past.needed(tuned.NONLINEAR_LAG_LEVEL, aspect)
        of_cause = np.isin(np.array(places)[past.owners[both]], series.causes)
        cause = int(past.lags[both][of_cause].max(initial=1))
        restricted = int(past.lags[mean].max(initial=cause))
        if errors is not None:
            # Long linear lags may only be standing in for the nonlinear terms. In a nearly
            # deterministic system they would leave a true cause nothing to add.
            sampled = replace(history, past=history.past[past.rows], date=None)
            left = generous_orders(sampled, errors[:, None], [0])[0]
            linear = min(linear, left)
        null = int(max(linear, with_margin(np.array(restricted), history)))
    if request.same_time:
        return Lags((0,), restricted, null, check=True)
    return Lags(tuple(range(1, cause + 1)), restricted, null, scan=True, check=True)
