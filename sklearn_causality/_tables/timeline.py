"""The order of a table's rows: by recording, then oldest first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import place_in_group
from sklearn_causality._tables.countdowns import find_countdowns
from sklearn_causality._tables.table import Column, Columns, Table, is_missing
from sklearn_causality._tables.time_columns import TimeColumn, find_time, index_levels, table_column
from sklearn_causality._tables.times import as_times, join_times


@dataclass(frozen=True)
class Timeline:
    """How the rows of a table follow each other.

    Attributes
    ----------
    order : ndarray
        The table's row numbers, by recording and then by time. ``group`` and ``times`` are in
        this order.
    group : ndarray
        Each row's recording, as a position in ``labels``.
    times : ndarray or None
        Each row's date or counter, where the table has one.
    columns : tuple of int
        The table's columns that hold the time and the groups.
    zone : str or None
        The name of the dates' time zone. ``times`` are in UTC.
    countdowns : tuple of int
        Where there are no times, the columns that fall as a counter would in newest-first rows.
    """

    order: Array
    group: Array
    labels: list[Any]
    times: Array | None
    newest_first: bool
    columns: tuple[int, ...]
    zone: str | None = None
    countdowns: tuple[int, ...] = ()

    @cached_property
    def place(self) -> Array:
        """The number of earlier rows in each row's recording."""
        return place_in_group(self.group)

    @property
    def grouped(self) -> bool:
        """Whether there are several recordings."""
        return len(self.labels) > 1

    @cached_property
    def calendar(self) -> tuple[Array, Array]:
        """Each row's position among the dates of all recordings, and those dates."""
        assert self.times is not None
        dated = self.times == self.times
        # A row with no date is an empty one, and stays behind the row above it.
        above = np.maximum.accumulate(np.where(dated, np.arange(len(dated)), dated.argmax()))
        dates = np.unique(self.times[dated])
        return np.searchsorted(dates, self.times[above]), dates

    @cached_property
    def shares_dates(self) -> bool:
        """Whether the recordings run side by side: a third of the rows repeat another's date."""
        return self.times is not None and 3 * len(self.calendar[1]) <= 2 * len(self.times)

    @property
    def moment(self) -> Array:
        """When each row happened, for what recordings share: its date, or its step of the trial."""
        return self.calendar[0] if self.shares_dates else self.place

    @property
    def clock(self) -> Array:
        """Each row's time step. Recordings that share a date, or a place, share a step."""
        return self.calendar[0] if self.grouped and self.times is not None else self.place

    def between(self, start: int, stop: int) -> tuple[slice | Array, Timeline]:
        """Return the rows of some time steps, and their own timeline."""
        if not self.grouped:
            steps = np.arange(stop - start)
            return slice(start, stop), Timeline(steps, 0 * steps, [None], None, False, ())
        rows = np.flatnonzero((self.clock >= start) & (self.clock < stop))
        codes, group = np.unique(self.group[rows], return_inverse=True)
        labels, times = [self.labels[code] for code in codes], self.times
        times = None if times is None else times[rows]
        return rows, Timeline(np.arange(len(rows)), group, labels, times, False, (), self.zone)

    def restore(self, values: Array) -> Array:
        """Put values that are in time order back in the table's order."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored


def read_timeline(
    table: Table, time: Columns, groups: Column, index: Any = None, numbered: bool = False
) -> Timeline:
    """Find the recordings and the dates of a table, and check that they give one order.

    ``index`` stands in for a table that has none of its own. With ``numbered``, an index of
    labels that end in their row's number ("row0", "row1", ...) counts as in order.
    """
    levels = index_levels(index if table.index is None else table.index, numbered)
    columns: list[int] = []

    def fetch(column: Column, role: str) -> TimeColumn:
        for place, level in enumerate(levels):
            if not table.is_several(column) and level.name == column not in table.names:
                return levels.pop(place)
        columns.append(table.find(column, role))
        return table_column(table, columns[-1])

    group, labels = np.zeros(table.n_rows, dtype=np.intp), [None]
    if groups is not None:
        group, labels = _encode_groups(fetch(groups, "groups").values, groups, table)
    order = np.argsort(group, kind="stable") if len(labels) > 1 else np.arange(table.n_rows)
    group = group[order]
    if time is None:
        found = find_time(table, levels, columns, order, group)
        columns += [part.position for part in found if part.position is not None]
    else:
        found = [fetch(column, "time") for column in table.listed(time)]
        if not found:
            raise ValueError("time is an empty list. Name a column, or leave it at None.")
    if not found:
        countdowns = find_countdowns(table, order, group, columns)
        return Timeline(order, group, labels, None, False, tuple(columns), None, tuple(countdowns))
    times = join_times([as_times(part.values, part.title, part.library) for part in found])
    backward = _runs_backward(times[order], group, order, found)
    if backward.any():
        place = place_in_group(group)
        mirrored = np.arange(len(group)) - 2 * place + np.bincount(group)[group] - 1
        order = np.where(backward[group], order[mirrored], order)
    if time is None and found[0].numbers_rows:
        # An index such as "id" may only number the lines of a newest-first file.
        find_countdowns(table, order, group, columns)
    newest_first = bool(backward.any())
    return Timeline(order, group, labels, times[order], newest_first, tuple(columns), found[0].zone)


def _encode_groups(values: Array, name: Column, table: Table) -> tuple[Array, list[Any]]:
    missing = is_missing(values)
    if missing.any():
        filled = np.flatnonzero(missing)
        for position in table.flat_columns():
            rows = filled[~is_missing(table.raw(position)[filled])]
            if len(rows) or missing.all():
                raise ValueError(
                    f"groups={name!r} is empty in row {rows[0] if len(rows) else 0}. "
                    "Fill it in or drop the row."
                )
        # A wholly empty row is a gap in the recording above it.
        source = np.maximum.accumulate(np.where(missing, missing.argmin(), np.arange(len(values))))
        values = values[source]
    labels, group = np.unique(
        values.astype(str) if values.dtype == object else values, return_inverse=True
    )
    return group, labels.tolist()


def _runs_backward(times: Array, group: Array, order: Array, parts: list[TimeColumn]) -> Array:
    """Mark the groups that are newest first; any other disorder is an error."""
    dated = np.flatnonzero(times == times)
    name = parts[0].title if len(parts) == 1 else [part.title for part in parts]
    if not len(dated):
        raise ValueError(f"The dates in {name!r} are all missing. Fill them in or drop them.")
    times, codes = times[dated], group[dated]
    within = codes[1:] == codes[:-1]
    rising, falling = within & (times[1:] > times[:-1]), within & (times[1:] < times[:-1])
    n_groups = group[-1] + 1
    backward = np.bincount(codes[1:][falling], minlength=n_groups) > np.bincount(
        codes[1:][rising], minlength=n_groups
    )
    wrong = np.flatnonzero(within & ~np.where(backward[codes[1:]], falling, rising))
    if len(wrong):
        at = wrong[0] + 1
        own = times[codes == codes[at]]
        if len(np.unique(own)) < len(own):
            fault = "repeated"
            remedy = (
                "Name the column that separates the recordings as groups, give time a list if it "
                "takes several columns to order the rows, or drop the repeats and sort by date."
            )
        else:
            fault = "out of order"
            remedy = (
                "Sort the rows by date, or name the column that separates the recordings as groups."
            )
        if len(parts) > 1:
            remedy += " In time, the slowest column comes first."
        before, after = (
            " ".join(str(part.values[row]) for part in parts)
            for row in order[dated[at - 1 : at + 1]]
        )
        raise ValueError(
            f"The dates in {name!r} are {fault}: row {order[dated[at]]} has {after} after "
            f"{before}. {remedy}"
        )
    return backward
