"""Finding what tells the time in a table, where the user has not named it."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.countdowns import Countdown, countdown
from sklearn_causality._tables.counters import (
    is_calendar,
    is_counter,
    is_named_as_time,
    is_named_as_unit,
)
from sklearn_causality._tables.dates import is_clock, is_date
from sklearn_causality._tables.table import Column, Table, first_value, is_missing
from sklearn_causality._tables.times import is_calendar_text


@dataclass(frozen=True)
class TimeColumn:
    """A column, or a level of the index (which has no position), that may order the rows."""

    name: Column
    values: Array
    library: str | None
    zone: str | None
    position: int | None = None

    @property
    def title(self) -> Column:
        """What an error calls it."""
        return "the index" if self.name is None else self.name

    @property
    def is_text(self) -> bool:
        """Whether it holds text."""
        return self.values.dtype.kind in "OU" and isinstance(first_value(self.values), str)

    @property
    def is_dated(self) -> bool:
        """Whether it holds dates, judging text by its first value."""
        kind = self.values.dtype.kind
        return is_date(first_value(self.values)) if kind in "OU" else kind in "Mm"

    @property
    def is_clock(self) -> bool:
        """Whether it holds times of day."""
        return self.values.dtype.kind in "OU" and is_clock(first_value(self.values))

    @property
    def numbers_rows(self) -> bool:
        """Whether it holds plain numbers that neither its name nor its values tie to time."""
        if self.values.dtype.kind not in "iuf":
            return False
        return not (is_named_as_unit(self.name) or is_calendar(self.values))

    def is_fixed(self, order: Array, group: Array) -> bool:
        """Tell whether it repeats one value throughout each recording, and so orders nothing."""
        values = self.values[order]
        known = ~is_missing(values)
        values, group = values[known], group[known]
        within = group[1:] == group[:-1]
        return bool(within.any() and not (values[1:] != values[:-1])[within].any())


def table_column(table: Table, position: int) -> TimeColumn:
    """Return one of a table's columns."""
    name, zone = table.names[position], table.zone(position)
    return TimeColumn(name, table.raw(position), table.library, zone, position)


def index_levels(index: Any, numbered: bool = False) -> list[TimeColumn]:
    """Return the levels of a pandas index; none if it only numbers the rows upward.

    With ``numbered``, labels that end in their row's number ("row0", "row1", ...) do so too.
    """
    if index is None or (index.name is None and getattr(index, "step", 0) == 1):
        return []
    levels = []
    for number, name in enumerate(index.names):
        level = index.get_level_values(number)
        if hasattr(level, "categories"):
            level = level.categories.take(level.codes) if level.notna().all() else level
        if hasattr(level, "to_timestamp"):
            level = level.to_timestamp()
        zone = getattr(level, "tz", None)
        values = (level if zone is None else level.tz_convert(None)).to_numpy()
        if values.dtype == object:
            values = np.where(level.isna(), np.array(None), values)
        levels.append(TimeColumn(name, values, "pandas", None if zone is None else str(zone)))
    if numbered and len(levels) == 1 and levels[0].is_text:
        stem = str(levels[0].values[0])[:-1]
        if all(text == f"{stem}{row}" for row, text in enumerate(levels[0].values)):
            return []
    return levels


def index_of(y: Any) -> Any:
    """Return the index of a target if it holds dates; None otherwise."""
    indexed = nw.dependencies.is_pandas_series(y) or nw.dependencies.is_pandas_dataframe(y)
    return y.index if indexed and any(level.is_dated for level in index_levels(y.index)) else None


def find_time(
    table: Table, levels: list[TimeColumn], taken: list[int], order: Array, group: Array
) -> list[TimeColumn]:
    """Return the one level or column that orders the rows, or nothing.

    Dates come first, in the index and then in the columns; then a time of day; then an index that
    counts.
    """
    if not levels and not table.non_numeric():
        return []

    def moving(columns: list[TimeColumn]) -> list[TimeColumn]:
        # Text that never changes is a note, such as the day of the download.
        return [
            each
            for each in columns
            if first_value(each.values) is not None
            and not (each.is_text and each.is_fixed(order, group))
        ]

    if dated := moving([level for level in levels if level.is_dated]):
        return dated[:1]
    free = [table_column(table, at) for at in table.non_numeric() if at not in taken]
    dated = moving([column for column in free if column.is_dated])
    dated = dated or moving([column for column in free if column.is_clock])
    if len(dated) > 1:
        names = [column.name for column in dated]
        raise ValueError(f"X has several date columns, {names}. Name one as time.")
    if dated:
        return dated
    return _counting_index(
        [each for each in levels if not each.is_fixed(order, group)], order, group
    )


def _counting_index(levels: list[TimeColumn], order: Array, group: Array) -> list[TimeColumn]:
    """Return an undated index if it tells the time; refuse one that leaves the order in doubt."""
    if len(levels) == 1 and _counts(levels[0], order, group):
        return levels
    if len(levels) > 1 and not _is_split_date(levels):
        raise ValueError(
            f"The index has the levels {[level.name for level in levels]}, and no dates that order "
            "all its rows. Name the level that separates the recordings as groups, or the levels "
            "that order the rows as time; or sort the rows oldest first and call "
            "reset_index(drop=True)."
        )
    for level in levels:
        values = level.values[order]
        if level.is_text and len(levels) == 1:
            raise ValueError(
                f"The index holds text such as {first_value(values)!r}, whose order in time is "
                "unknown. Parse the dates, name the index as groups or as time, or sort the rows "
                "oldest first and call reset_index(drop=True)."
            )
        # Without a name, falling row numbers only say that the rows were once reversed.
        enough = Countdown.CALENDAR if level.name is None else Countdown.LIKELY
        if countdown(values, group, level.name) >= enough:
            where = "The index" if level.name is None else f"The index level {level.name!r}"
            raise ValueError(
                f"{where} falls from {values[0]} to {values[-1]}, as if X were newest first. If "
                "these are years or dates, call sort_index(), or name the index as time; if the "
                "rows are oldest first, call reset_index(drop=True)."
            )
    return []


def _counts(level: TimeColumn, order: Array, group: Array) -> bool:
    if level.is_text:
        return level.is_clock or is_calendar_text(level.values)
    if level.name is None or level.values.dtype.kind not in "iuf":
        return level.is_clock
    counts = level.values[order].astype(np.float64)
    distinct = np.diff(counts)[np.diff(group) == 0].all()
    return is_named_as_time(level.name) or bool(distinct and is_counter(counts, group, level.name))


def _is_split_date(levels: list[TimeColumn]) -> bool:
    """Tell an index of (year, month) from one of (firm, year) or (year, firm)."""
    first, *others = levels
    if any(level.values.dtype.kind not in "iuf" for level in levels):
        return False
    # Firms may well be numbered from 2001, but then it is the next level that holds the years.
    if not (is_named_as_unit(first.name) or is_calendar(first.values)):
        return False
    return all(
        (level.name is None or is_named_as_unit(level.name)) and not is_calendar(level.values)
        for level in others
    )
