"""Signs that a table with no readable time is newest first.

There is one rule, for numbers and for the numbers in any text: they fall within each recording,
and they do so as a count of time does, not as a price does.
"""

from enum import IntEnum

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.counters import (
    FEWEST_STEPS,
    USUAL_SHARE,
    are_packed_dates,
    are_years,
    is_named_as_unit,
)
from sklearn_causality._tables.table import Column, Table, first_value
from sklearn_causality._tables.text import numbers_in

# Noise rises in more than a third of this many steps 98 times in 100, and is looked at no further.
_FIRST_STEPS = 23
# Text is slow to take apart, and this many changes of it show its direction.
_MOST_TEXTS = 1000
# A year's months, and a heading or an empty cell; two words may be a unit and an empty cell.
_FEWEST_MONTHS, _MOST_MONTHS = 3, 14
# Censuses are ten years apart.
_MOST_YEARS_A_STEP = 10
# Unix time from 2001 to 2039, in seconds; it is also kept in thousandths, millionths and so on.
_UNIX_TIME = (1e9, 2.2e9)


class Countdown(IntEnum):
    """How surely a column counts time backward."""

    NO = 0
    LIKELY = 1  # It falls as a counter does, but could be a series.
    CALENDAR = 2  # Its values are years or dates.


def find_countdowns(table: Table, order: Array, group: Array, skip: list[int]) -> list[int]:
    """Return the columns that are likely to count time backward; refuse one that surely does."""
    if table.array is not None and table.array.dtype.kind in "iuf":
        head = table.array[order[: _FIRST_STEPS + 1]]
        rises = head[1:] > head[:-1]
        if group[len(head) - 1]:
            rises = rises[np.diff(group[: len(head)]) == 0]
        counts = rises.sum(axis=0).tolist()
        suspects = [position for position, count in enumerate(counts) if count <= len(head) // 3]
        if not suspects:
            return []
    else:
        suspects = table.flat_columns()

    def rate(position: int, rows: Array, owners: Array) -> Countdown:
        return countdown(table.raw(position)[rows], owners, table.names[position])

    rated = {at: rate(at, order, group) for at in suspects if at not in skip}
    likely = [position for position, rating in rated.items() if rating]
    for position in likely:
        if rated[position] == Countdown.CALENDAR:
            raise runs_backward(table.names[position])
    # Row numbers fall in a table that was saved newest first and then sorted by its years.
    if likely and any(
        rate(position, order[::-1], group[::-1]) == Countdown.CALENDAR
        for position in table.flat_columns()
    ):
        return []
    return likely


def runs_backward(name: Column) -> ValueError:
    """Return the error for a column that counts time backward."""
    return ValueError(
        f"Column {name!r} counts rows or dates, and runs backward, as if X were newest first. "
        f"Sort the rows oldest first, or set time={name!r} (or a list of columns, such as year "
        "and month) on the measure and on any transformer before it. If the rows are oldest "
        "first already, drop the column."
    )


def countdown(values: Array, group: Array, name: Column) -> Countdown:
    """Rate a column whose rows are sorted by recording."""
    named = is_named_as_unit(name)
    if len(values) <= FEWEST_STEPS or values.dtype.kind not in "iufOUS":
        return Countdown.NO
    if values.dtype.kind in "iuf":
        return _rate(values.astype(np.float64, copy=False), group, named)
    # Headings may come first and notes last, so the middle speaks for the column.
    if not any(map(str.isdecimal, str(first_value(values[len(values) // 2 :])))):
        return Countdown.NO
    texts = np.array([str(value) for value in values], dtype=object)
    # Of a run of equal values only the first is taken apart.
    fresh = np.append(True, texts[1:] != texts[:-1])
    run = np.cumsum(fresh) - 1
    run = run[run < _MOST_TEXTS]
    texts = texts[fresh][:_MOST_TEXTS]
    fields = numbers_in(texts)
    # Amounts keep their unit. Words that take turns beside a number are months, in any language.
    words = {"".join(filter(str.isalpha, text)) for text in texts}
    named |= _FEWEST_MONTHS <= len(words) <= _MOST_MONTHS
    # Beside a year that hardly moves, the other numbers of a text are its months and days.
    years = [field[np.isfinite(field)] for field in fields] if len(fields) > 1 else []
    named |= any(len(year) and are_years(year) and np.ptp(year) <= 1 for year in years)
    ratings = [_rate(field[run], group[: len(run)], named) for field in fields]
    return max(ratings, default=Countdown.NO)


def _rate(values: Array, group: Array, named: bool) -> Countdown:
    known = np.isfinite(values)
    values, group = values[known], group[known]
    steps = np.where(group[1:] == group[:-1], values[:-1] - values[1:], 0)
    # Recordings that never fall are left out: one that is newest first is enough.
    falling = np.zeros(group.max(initial=0) + 1, dtype=bool)
    falling[group[1:][steps > 0]] = True
    moves = np.flatnonzero((steps != 0) & falling[group[1:]])
    drops = steps[moves]
    # Some rises are allowed, where the months start again or the next country does.
    if np.count_nonzero(drops > 0) <= USUAL_SHARE * len(drops):
        return Countdown.NO
    steady, step = drops.min() > 0, np.median(drops[drops > 0])
    equal_steps = _mostly_near(drops, step)
    waits = np.diff(moves)
    even_pace = len(waits) > 0 and _mostly_near(waits, np.median(waits), slack=np.inf)
    whole = not (drops % 1).any()

    if equal_steps and are_years(values) and step <= (_MOST_YEARS_A_STEP if whole else 0.5):
        return Countdown.CALENDAR if even_pace else Countdown.LIKELY
    if len(drops) < FEWEST_STEPS:
        return Countdown.NO
    if are_packed_dates(values):
        return Countdown.CALENDAR
    if named and (steady or equal_steps):
        return Countdown.LIKELY
    if not steady:
        return Countdown.NO
    # A price may fall in equal steps too, but in fractions or with pauses, and not to zero.
    every_row = np.median(waits) == 1
    counts = equal_steps and even_pace and ((whole and every_row) or abs(values.min()) <= step)
    return Countdown.LIKELY if counts or (whole and _is_unix_time(values)) else Countdown.NO


def _mostly_near(steps: Array, usual: float, slack: float = 3.0) -> bool:
    # Months differ by a tenth of their length, which is three days.
    return bool(np.mean(np.abs(steps - usual) <= min(usual / 10, slack)) > USUAL_SHARE)


def _is_unix_time(values: Array) -> bool:
    low, high = _UNIX_TIME
    units = (1, 1e3, 1e6, 1e9)
    return any(low * unit <= values.min() and values.max() <= high * unit for unit in units)
