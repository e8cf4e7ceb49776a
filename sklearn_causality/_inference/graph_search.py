"""The graph that fits best, which says what each link's test conditions on.

Series are put in an order within one time step, and each takes its best parents from all lags and
from the present of those before it. The order is improved by moving one series at a time to its
best place (Andrews, Ramsey, Sanchez-Romero, Camchong and Kummerfeld, 2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.graph_candidates import Candidates, searched_series
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.parent_scores import (
    LinearParents,
    Parents,
    ScreenedParents,
)
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._tables.question import Source
from sklearn_causality._tables.rows import MOST_COLUMNS

# Orders that fit alike differ by rounding, which must not choose among them.
_TIE = 1e-4


@dataclass(frozen=True)
class Structure:
    """An ``order`` of the series within one step, and each one's parents under that order."""

    chooser: LinearParents
    neighbours: list[frozenset[int]]
    order: list[int]

    @property
    def max_lag(self) -> int:
        """The longest delay that is asked about."""
        return self.chooser.max_lag

    @cached_property
    def _fits(self) -> list[Parents]:
        return [self._fit(effect, self.order) for effect in range(len(self.order))]

    def parents(self, effect: int) -> list[Source]:
        """List the lags and the presents that act on a series."""
        fit = self._fits[effect]
        sources = self._sources([*fit.columns, *self.chooser.further(effect, fit)], effect)
        for series in self.shared(effect):
            if (series, 0) in sources:
                # A present is its shock plus its lags; only those tell more than a hidden driver.
                sources = [at for at in sources + self.shock_sources(series) if at != (series, 0)]
        if season := self.chooser.seasons[effect]:
            # Seasonal errors carry each parent's effect over to the next season.
            sources += [
                (at, lag + season) for at, lag in sources if at != effect and lag <= self.max_lag
            ]
        return list(dict.fromkeys(sources))

    def shared(self, effect: int) -> list[int]:
        """List the earlier series whose shocks, but not whose values, move with the effect's."""
        first = self.chooser.n_sources
        return [column - first for column in self._fits[effect].columns if column >= first]

    def shock_sources(self, series: int) -> list[Source]:
        """List the sources that together make up a series' shock."""
        return [(series, 0), *self._sources(self.chooser.lagged[series].columns, -1)]

    def far_lags(self, series: int) -> list[int]:
        """List the lags at which a series remembers itself from a season ago."""
        own = [lag for at, lag in self._sources(self._fits[series].columns, -1) if at == series]
        far = {*self.chooser.far_lags[series], *own}
        return sorted(lag for lag in far if lag >= tuned.SHORTEST_SEASON)

    def is_curved(self, cause: int, effect: int) -> bool:
        """Tell whether a present acts through a curve, which on its own shows its direction."""
        return cause in self._fits[effect].curved

    def rivals(self, effect: int, source: Source) -> list[Source]:
        """List what could most nearly take a parent's place."""
        column, fit = source[1] * len(self.order) + source[0], self._fits[effect]
        # The search may have taken a link within one step the wrong way, and a lag for its place.
        present = self.chooser.present_in
        beside = (effect, 0) in self._sources(self._fits[source[0]].columns, source[0])
        rivals = [(source[0], 0)] * (beside and source[1] > 0)
        if column in fit.columns:
            later = {effect}
            for series in self.order[self.order.index(effect) :]:
                if later.intersection(present(self._fits[series])):
                    later.add(series)
            # Beside its shock, a series' present is its lags over again.
            others = frozenset(self.order) - later - {*self.shared(effect)}
            rivals += self._sources(self.chooser.rivals(effect, fit, column, others), effect)
        return rivals

    def margin(self, cause: int, effect: int) -> float:
        """Return how much worse the best nearby order fits that has the effect first."""
        without = [[at for at in self.order if at != moved] for moved in (effect, cause)]
        without[0].insert(without[0].index(cause), effect)
        without[1].insert(without[1].index(effect) + 1, cause)
        changed = self.neighbours[cause] | self.neighbours[effect]
        scores = [self._score(changed, order) for order in (self.order, *without)]
        return min(scores[1:]) - scores[0]

    def improved(self) -> Structure:
        """Move each series to its best place, until none moves."""
        order, moved = self.order, True
        while moved:
            moved = False
            for series, near in enumerate(self.neighbours):
                rest = [at for at in order if at != series]
                best = self._score(near | {series}, order) - _TIE
                for place in [0, *(1 + at for at, other in enumerate(rest) if other in near)]:
                    tried = [*rest[:place], series, *rest[place:]]
                    if (score := self._score(near | {series}, tried)) < best:
                        order, best, moved = tried, score - _TIE, True
        return Structure(self.chooser, self.neighbours, order)

    def _fit(self, effect: int, order: list[int]) -> Parents:
        earlier = self.neighbours[effect].intersection(order[: order.index(effect)])
        return self.chooser.best(effect, earlier)

    def _score(self, effects: frozenset[int], order: list[int]) -> float:
        return sum(self._fit(effect, order).score for effect in sorted(effects))

    def _sources(self, columns: Sequence[int], effect: int) -> list[Source]:
        """Name some columns, but for shocks and the effect's far lags, which its test finds."""
        cells = (
            divmod(at, len(self.order))
            for at in dict.fromkeys(columns)
            if at < self.chooser.n_sources
        )
        sources = ((series, self.chooser.lags[block]) for block, series in cells)
        return [(series, lag) for series, lag in sources if series != effect or lag <= self.max_lag]


def search_graph(checked: CheckedSeries, max_lag: int | None, procedure: Procedure) -> Structure:
    """Find the structure of series that have no roles; with no ``max_lag``, choose that too."""
    series, n_series = checked.series, len(checked.series.names)
    most = MOST_COLUMNS // n_series - 1
    if (max_lag or 1) > most:
        raise ValueError(
            f"{n_series} series at lags 0 to {max_lag or 1} are past the limit of "
            f"{MOST_COLUMNS:,} lagged columns. Use fewer series, or max_lag={max(most, 1)}."
        )

    def chooser_of(reach: int) -> LinearParents:
        candidates = Candidates.read(checked, reach, linear=procedure.least_squares)
        if procedure.least_squares:
            return LinearParents(candidates)
        return ScreenedParents(candidates, procedure.aspect, procedure.nonlinear)

    if max_lag is None:
        # A model of a few series has to fit, not one of all.
        reach = min(
            longest_order(
                searched_series(series, tuned.MOST_SCREENED_LAGS), list(range(n_series)), 4
            ),
            tuned.MOST_SCREENED_LAGS,
            most,
        )
        max_lag = min(max(chooser_of(reach).last_clear_lag(), tuned.LAG_MARGIN) + 1, reach)
    chooser = chooser_of(max_lag)
    likeliest = [chooser.neighbours(at)[: tuned.MOST_NEIGHBOURS] for at in range(n_series)]
    neighbours = [
        frozenset(near).union(at for at in range(n_series) if place in likeliest[at])
        for place, near in enumerate(likeliest)
    ]
    return Structure(chooser, neighbours, list(range(n_series))).improved()
