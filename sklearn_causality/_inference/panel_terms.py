"""What a panel's test takes out: terms with a coefficient for each group, or for each date.

A group's fitted mean contains its later noise, so lags that are centred by it correlate with the
errors (Nickell, 1981), and the same goes for any term that a group fits for itself. Instruments
that use only the past, and are orthogonal to those terms, have no such bias (Arellano and Bover,
1995; Hayakawa, 2009).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, sum_of_squares
from sklearn_causality._numerics.runs import Recursion, Runs, recursions

# One matrix product is faster than running sums up to this many rows a group. Making it pays
# if there is a group for this many of them.
_MOST_MATRIX_ROWS, _ROWS_PER_GROUP = 128, 5


class Factor(NamedTuple):
    """How a shared shock was found: the mix of columns that showed it, and each run's loading."""

    contrast: Array
    loadings: Array


@dataclass(frozen=True)
class PanelTerms:
    """The terms of some rows. Arrays are [column, row].

    Attributes
    ----------
    date : ndarray of int
        Each row's date, counted from 0.
    of_groups : ndarray
        Columns that are orthonormal within each group; the first is its mean.
    of_dates : ndarray
        Columns that are orthonormal within each date: the groups' loadings on what they share.
    words : tuple of str
        What the groups have for themselves, beyond their means.
    date_effects : bool
        Whether the first of ``of_dates`` is the same for all groups.
    trends : bool
        Whether each group has a line that the search for shared terms gave it.
    factors : tuple of Factor
        The shared shocks.
    inside : ndarray of shape (n_sets, 1, n_rows), or None
        The rows of each of many windows. Terms and columns are then [..., set, column, row], and
        0 outside. Counts are those of the first.
    """

    runs: Runs
    date: Array
    of_groups: Array
    of_dates: Array
    words: tuple[str, ...] = ()
    date_effects: bool = False
    trends: bool = False
    factors: tuple[Factor, ...] = ()
    inside: Array | None = None

    @classmethod
    def means(cls, group: Array, date: Array, inside: Array | None = None) -> PanelTerms:
        """Start with a mean for each group, in each set of rows that ``inside`` marks."""
        runs, inside = Runs(group), None if inside is None else 1.0 * inside[:, None]
        mean = (runs.spread(runs.sizes**-0.5) if inside is None else runs.unit(inside))[None]
        return cls(runs, date - date.min(), mean, mean[:0], inside=inside)

    @cached_property
    def n_rows(self) -> Array:
        """The number of rows, in each set if there are any."""
        return np.array(self.runs.n_rows) if self.inside is None else self.inside.sum(axis=(1, 2))

    @cached_property
    def n_groups(self) -> int:
        """The number of groups that have rows."""
        return (
            len(self.runs)
            if self.inside is None
            else int(np.count_nonzero(self.runs.sums(self.inside[0])))
        )

    @cached_property
    def n_dates(self) -> int:
        """The number of dates from the first to the last."""
        return int(self.date.max()) + 1

    @property
    def length(self) -> float:
        """The mean number of rows in a group."""
        return float(self.n_rows.flat[0]) / self.n_groups

    @cached_property
    def n_own(self) -> float:
        """The number of coefficients that the groups fit for themselves."""
        first = self.of_groups if self.inside is None else self.of_groups[:, 0]
        return float(np.vdot(first, first))

    def describe(self, dated: bool) -> list[str]:
        """Say what is taken out, beyond the groups' means."""
        moment, n_factors = "date" if dated else "step", len(self.of_dates) - self.date_effects
        shared = [f"what all groups share at each {moment}"] * self.date_effects
        if n_factors:
            shocks = "a shared shock" if n_factors == 1 else f"{n_factors} shared shocks"
            shared.append(f"{shocks}, with a loading for each group")
        return [*shared, *dict.fromkeys(self.words)]

    def by_date(self, values: Array) -> Array:
        """Sum a column, or each of several, over the groups at each date."""
        if values.ndim == 1:
            return np.bincount(self.date, values, self.n_dates)
        flat = values.reshape(-1, values.shape[-1])
        if self._is_balanced:
            sums = np.ones(len(self.runs)) @ flat.reshape(len(flat), -1, self.n_dates)
        else:
            sums = np.array([self.by_date(column) for column in flat])
        return sums.reshape(*values.shape[:-1], -1)

    @cached_property
    def _is_balanced(self) -> bool:
        return np.array_equal(self.date, np.arange(len(self.date)) % self.n_dates) and (
            len(self.date) == len(self.runs) * self.n_dates
        )

    def with_own(self, columns: Array, words: str = "") -> PanelTerms:
        """Give each group a coefficient of its own on some columns."""
        terms = self
        for column in columns:
            unit = self.runs.unit(terms.within(column), 1e-8 * self.runs.sums(column**2) + 1e-12)
            terms = replace(terms, of_groups=np.concatenate([terms.of_groups, unit[None]]))
        return replace(terms, words=(*self.words, words)) if words else terms

    def with_trends(self) -> PanelTerms:
        """Give each group a line."""
        line = self.date[None] / self.length
        return replace(self.with_own(line, "a trend for each group"), trends=True)

    def with_date_effects(self) -> PanelTerms:
        """Take out the groups' mean at each date, as the first of what they share."""
        return replace(self._with_loadings(np.ones(len(self.date))), date_effects=True)

    def with_factor(self, by_date: Array, factor: Factor) -> PanelTerms:
        """Take out a shared shock both along time and across the groups."""
        terms = self.with_own(by_date.take(self.date, axis=-1)[None])
        terms = terms._with_loadings(self.runs.spread(factor.loadings))
        return replace(terms, factors=(*self.factors, factor))

    def _with_loadings(self, loadings: Array) -> PanelTerms:
        loadings = loadings if self.inside is None else loadings * self.inside
        net = self._across(loadings)
        squares, floor = self.by_date(net * net), 1e-8 * self.by_date(loadings * loadings)
        unit = net * (np.where(squares > floor, squares, np.inf) ** -0.5).take(self.date, axis=-1)
        return replace(self, of_dates=np.concatenate([self.of_dates, unit[None]]))

    def within(self, values: Array) -> Array:
        """Take out the groups' terms."""
        if (one := self._any_group) is not None:
            steps = values.reshape(-1, len(one.date))
            # With one term, ``@`` takes a loop that is several times slower.
            fit = np.dot(steps @ one.of_groups.T, one.of_groups)
            return np.subtract(steps, fit, out=fit).reshape(values.shape)
        values = values - self.runs.means(values, self.inside)
        if self.inside is not None:
            values *= self.inside
        for column in self.of_groups[1:]:
            values = self.runs.net_of(column, values)
        return values

    def net(self, values: Array) -> Array:
        """Take out all terms."""
        return self.net_of_dates(self.within(values))

    @cached_property
    def slack(self) -> Array:
        """The share of each row's noise that the terms leave."""
        slack = np.maximum(1 - sum_of_squares(self.of_groups), 0) * self.date_slack
        return slack if self.inside is None else (slack * self.inside)[:, 0]

    @cached_property
    def date_slack(self) -> Array:
        """The share that the dates' terms alone leave."""
        return np.maximum(1 - sum_of_squares(self.of_dates), 0)

    def instruments(self, values: Array) -> Array:
        """Return columns that are free of all terms, and depend only on each row's past."""
        values = values if self.inside is None else values * self.inside
        return self.net_of_dates(self._in_each_group(PanelTerms._instrumented, values))

    def forward(self, errors: Array) -> Array:
        """Return errors net of the groups' terms that hold no noise of earlier rows."""
        return self._in_each_group(PanelTerms._forwarded, errors)

    def _instrumented(self, values: Array) -> Array:
        for step in self._backward:
            values = step.backward(values)
        for step in self._forward[::-1]:
            values = step.forward_transposed(values)
        return values

    def _forwarded(self, errors: Array) -> Array:
        for step in self._forward:
            errors = step.forward(errors)
        return errors

    def _in_each_group(self, change: Callable[[PanelTerms, Array], Array], values: Array) -> Array:
        """Apply a linear change; as one matrix, where short groups have the same terms."""
        one = self._any_group
        if one is None or self.n_dates > min(_MOST_MATRIX_ROWS, _ROWS_PER_GROUP * len(self.runs)):
            return change(self, values)
        if change not in self._matrices:
            self._matrices[change] = change(one, np.eye(len(one.date)))
        return (values.reshape(-1, len(one.date)) @ self._matrices[change]).reshape(values.shape)

    @cached_property
    def _matrices(self) -> dict[Callable[..., Array], Array]:
        return {}

    @cached_property
    def _any_group(self) -> PanelTerms | None:
        """The terms of one group, if all groups have the same."""
        if not self._is_balanced or self.inside is not None:
            return None
        columns = self.of_groups.reshape(len(self.of_groups), -1, self.n_dates)
        if np.abs(columns - columns[:, :1]).max() > NEGLIGIBLE:
            return None
        dates = self.date[: self.n_dates]
        return replace(PanelTerms.means(0 * dates, dates), of_groups=columns[:, 0])

    @property
    def has_later_rows(self) -> Array:
        """Mark the rows that :meth:`forward` does not use up."""
        return np.all([step.own > 0.1 for step in self._forward], axis=0)

    @cached_property
    def _backward(self) -> list[Recursion]:
        # These only make the instruments stronger, so they must leave a row to the forward ones.
        count = max(int(self.length) - len(self.of_groups) - 1, 1)
        return recursions(self.runs, self.of_groups[:count], later=False)

    @cached_property
    def _forward(self) -> list[Recursion]:
        return recursions(self.runs, self.of_groups, later=True)

    def _across(self, values: Array) -> Array:
        if len(self.of_dates) and self._is_separable:
            loadings = np.ascontiguousarray(self.of_dates[:, :: self.n_dates])
            table = values.reshape(-1, len(self.runs), self.n_dates)
            fit = loadings.T @ (loadings @ table)
            return np.subtract(table, fit, out=fit).reshape(values.shape)
        for column in self.of_dates:
            fit = self.by_date(column * values).take(self.date, axis=-1)
            values = np.subtract(values, np.multiply(fit, column, out=fit), out=fit)
        return values

    def net_of_dates(self, values: Array) -> Array:
        """Take the dates' terms out of columns that are free of the groups'."""
        # Where groups differ in their dates, the step across them brings a little of their own
        # terms back.
        if not len(self.of_dates):
            return values
        return self._across(values) if self._is_separable else self.within(self._across(values))

    @cached_property
    def _is_separable(self) -> bool:
        """Whether all groups have the same terms, and all dates the same loadings."""
        if self._any_group is None:
            return False
        loadings = self.of_dates.reshape(len(self.of_dates), -1, self.n_dates)
        return bool(np.abs(loadings - loadings[..., :1]).max(initial=0) < NEGLIGIBLE)
