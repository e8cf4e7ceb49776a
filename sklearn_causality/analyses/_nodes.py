"""Reading the series of a network, a selection or a graph, once for all their links."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_causality._inference.result import CONSTANT, Caution
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.roles import free_columns
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Table
from sklearn_causality.analyses._nesting import (
    first_measure,
    is_search,
    measures_in,
    refuse_grid_over,
)
from sklearn_causality.analyses._origins import origins
from sklearn_causality.analyses._wrapped import oldest_first, timeline_of, without_transformers
from sklearn_causality.measures._fast_paths import overrides

MOST_SERIES = 2000
# The parameters that say which series there are, and so must be the same in every fit.
_READ_ROLES = ("given", "controls", "time", "groups", "kind")
_NO_SIDE_INFORMATION = "The series {} are empty in most rows, and so are no side information."
_COSTLY_ROWS = "The series {} are empty in most rows, and so cost every pair those rows."
_EMPTY = (
    "The series {} have no values, so their pairs are NaN. A trailing separator adds such a column."
)
_BLENDS = (
    "The series {} are sums of multiples of others, up to rounding. Given all the rest, none of "
    "those has anything to add, so a link may be missed, or credited to another of them. Drop one."
)
_REPEATS = (
    "The series {} repeat others. A series cannot add to its own copy, so links from either can be "
    "missed. Drop the repeats."
)


@dataclass(frozen=True)
class Nodes:
    """All series that were read. The other attributes count them by position.

    Attributes
    ----------
    estimator : measure or search
        What is left of the user's estimator after its ``transformers``.
    names, columns : list
        Each series' name, and its column of the transformed X; -1 for y.
    free : list of int
        The series that have no other role.
    empty : ndarray of bool
        Those of them that have no value.
    live : ndarray of int
        The series that are neither that nor constant. No others take part in a link.
    table : tuple or None
        X, y and the live series' columns, where a search or a subclass's own fit needs them.
    """

    estimator: Any
    transformers: list[Any]
    series: SeriesSet
    names: list[Any]
    columns: list[int]
    free: list[int]
    empty: Array
    live: Array
    table: tuple[Any, Any, list[Any]] | None
    cautions: list[Caution]

    @classmethod
    def read(cls, estimator: Any, X: Any, y: Any) -> Nodes:
        """Apply the transformers, and read every series."""
        X, y = oldest_first(estimator, X, y)
        estimator, X, transformers = without_transformers(estimator, X, y)
        measure, table = _one_reading(estimator), Table(X)
        if is_search(estimator):
            _refuse_moved_columns(estimator, table, X, y)
        series, columns, free = read_nodes(measure, table, y)
        asked = free if y is None else [0, *free]
        empty = (series.counts == 0) & np.isin(np.arange(len(columns)), free)
        cautions = [(CONSTANT, series.names[place]) for place in asked if series.constant[place]]
        cautions += [(_EMPTY, series.names[place]) for place in np.flatnonzero(empty)]
        # Two-level names stay what they are; others are text.
        names = [
            table.names[at] if at >= 0 and isinstance(table.names[at], tuple) else name
            for at, name in zip(columns, series.names, strict=True)
        ]
        live, whole = np.flatnonzero(~series.constant & ~empty), None
        if is_search(estimator) or overrides(measure, "fit", since="_fit_series"):
            whole = X, y, [None if columns[at] < 0 else table.label(columns[at]) for at in live]
        return cls(
            estimator, transformers, series, names, columns, free, empty, live, whole, cautions
        )

    def in_order(self, places: list[int]) -> Nodes:
        """List the live series in the order that they have among ``places``."""
        order = np.argsort(np.argsort(places)[self.live])
        table = self.table and (*self.table[:2], [self.table[2][at] for at in order])
        return replace(self, live=self.live[order], table=table)

    def active(self) -> SeriesSet:
        """Return the live series."""
        if len(self.live) == len(self.names) and (np.diff(self.live) > 0).all():
            return self.series
        return self.series.select(self.live[0], [], self.live[1:].tolist())


def _one_reading(estimator: Any) -> Any:
    """Return the measure that reads the table, after checking that a search cannot disagree."""
    refuse_grid_over(estimator, ("cause", "effect", *_READ_ROLES), "A network")
    for role in _READ_ROLES:
        if len({repr(getattr(measure, role)) for measure in measures_in(estimator)}) > 1:
            raise ValueError(
                f"The measures in the search's grid differ in {role}; give them the same."
            )
    return first_measure(estimator)


def _refuse_moved_columns(search: Any, table: Table, X: Any, y: Any) -> None:
    """Refuse transformers inside a search that would hand the measure the wrong columns."""
    _, output, transformers = without_transformers(search.estimator, X, y)
    moved = Table(output)
    if not transformers or (
        table.library and moved.library and set(table.names) <= set(moved.names)
    ):
        return
    fixed = list(timeline_of(search, table, y).columns)
    found = origins(transformers, X, list(range(len(moved.names))), fixed)
    if any(origin not in (column, -1) for column, origin in enumerate(found)):
        raise ValueError(
            "The pipeline inside the search moves the columns, so a pair's roles would fall on "
            "others. Put those steps first: make_pipeline(step, GridSearchCV(measure, ...))."
        )


def poor_side_information(series: SeriesSet, nodes: list[int], conditioning: str) -> list[Caution]:
    """Name the series that keep a network from conditioning as the user would expect."""
    if series.sparse.any():
        message = _NO_SIDE_INFORMATION if conditioning == "auto" else _COSTLY_ROWS
        return [(message, series.names[place]) for place in np.flatnonzero(series.sparse)]
    kept = series.distinct(nodes)
    return [
        (
            _BLENDS if all(len(series.distinct([at, place])) == 2 for at in kept) else _REPEATS,
            series.names[place],
        )
        for place in nodes
        if place not in kept
    ]


def read_nodes(measure: Any, table: Table, y: Any) -> tuple[SeriesSet, list[int], list[int]]:
    """Return all series, each one's column of X (-1 for y), and which of them are nodes."""
    given = table.find_all(measure.given, "given")
    taken = given + table.find_all(measure.controls, "controls")
    free = free_columns(table, timeline_of(measure, table, y), taken)
    if not 2 - (y is not None) <= len(free) <= MOST_SERIES:
        raise ValueError(
            f"Between {2 - (y is not None)} and {MOST_SERIES:,} series are needed, but X has "
            f"{len(free)} with no other role (n_features={len(table.names)}). {table.listing()}"
        )
    columns = [-1, *given, *free] if y is not None else [free[0], *given, *free[1:]]
    reader = copy(measure)
    reader.effect = None if y is not None else table.label(free[0])
    reader.cause = [table.label(column) for column in columns[1 + len(given) :]]
    nodes = np.flatnonzero(np.isin(columns, free)).tolist()
    return reader._read(table, y), columns, nodes
