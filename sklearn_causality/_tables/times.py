"""Turning the columns that tell the time into values that sort as time runs."""

import calendar
import datetime
from numbers import Number

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.counters import are_years, is_calendar
from sklearn_causality._tables.dates import NO_DAY, is_date, parse_dates
from sklearn_causality._tables.table import Column, is_missing
from sklearn_causality._tables.text import numbers_in, pieces, reads_as_number

_DAY = np.timedelta64(1, "D").astype("timedelta64[us]")


def as_times(values: Array, name: Column, library: str | None) -> Array:
    """Convert a column to dates or numbers; ``library`` parses what NumPy cannot."""
    if values.dtype.kind not in "OUS":
        return values
    if all(value is None or isinstance(value, Number) for value in values):
        return values.astype(np.float64)
    texts, present = _texts(values)
    if not texts:
        return np.full(len(values), np.nan)
    found = parse_dates(texts, name, library)
    if found is None:
        found = _sorting_numbers(texts)
    if found is None:
        shapes = [_shape(text) for text in texts]
        odd = next((at for at, shape in enumerate(shapes) if shape != shapes[0]), 0)
        raise ValueError(
            f"The order in time of {name!r} is unknown: it holds text such as "
            f"{' and '.join(map(repr, dict.fromkeys([texts[0], texts[odd]])))}. Parse the dates "
            "first, for example with pandas.to_datetime(..., format=...), and drop rows of notes."
        )
    return _scatter(found, present)


def is_calendar_text(values: Array) -> bool:
    """Tell whether text sorts by a year that it holds, as "2019", "YR2019" and "1960-S1" do."""
    numbers = _sorting_numbers(_texts(values)[0])
    return numbers is not None and is_calendar(numbers)


def join_times(parts: list[Array]) -> Array:
    """Merge columns that order the rows together, the slowest first.

    The later ones share out one step of the first evenly, so April 2019 is 2019.25. A date and a
    time of day add up.
    """
    if len(parts) == 1:
        return parts[0]
    first, rest = parts[0], join_times(parts[1:])
    present = ~(is_missing(first) | is_missing(rest))
    first, rest = first[present], rest[present]
    dated = first.dtype.kind in "Mm"
    if dated and rest.dtype.kind == "m":
        return _scatter(first + rest, present)
    if dated and rest.dtype.kind == "M" and (rest.astype(NO_DAY.dtype) == NO_DAY).all():
        return _scatter(first + (rest - NO_DAY), present)
    first = first.astype(f"{first.dtype.kind}8[us]" if dated else np.float64)
    starts, start = np.unique(first, return_inverse=True)
    places, place = np.unique(rest, return_inverse=True)
    if len(np.unique(start * len(places) + place)) == len(starts):
        # The later columns only repeat the first, as in "2019 [YR2019]".
        return _scatter(first, present)
    step = np.diff(starts).min(initial=_DAY if dated else 1.0)
    return _scatter(first + step * place / len(places), present)


def _texts(values: Array) -> tuple[list[str], Array]:
    """Return the values that are not empty, as text, and mark their rows."""
    present = ~is_missing(values)
    texts = [_text(value) for value in values[present]]
    present[present] = [bool(text) for text in texts]
    return [text for text in texts if text], present


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, bytes):
        return value.decode().strip()
    return str(value.to_timestamp() if hasattr(value, "to_timestamp") else value).strip()


def _shape(text: str) -> list[str]:
    return ["0" if part.isdecimal() else part for part in pieces(text)]


def _sorting_numbers(texts: list[str]) -> Array | None:
    """Order names of months, and text that differs only in its numbers; None for other text."""
    distinct, back = np.unique(texts, return_inverse=True)
    labels: list[str] = distinct.tolist()
    months = {
        month.lower(): float(number)
        for names in (calendar.month_name, calendar.month_abbr)
        for number, month in enumerate(names)
    }
    if all(label.lower() in months for label in labels):
        return np.array([months[label.lower()] for label in labels])[back]
    if not all(map(reads_as_number, labels)):
        shape = _shape(labels[0])
        if "0" not in shape or any(_shape(label) != shape for label in labels):
            return None
    fields = list(numbers_in(labels))
    if len(fields) > 1 and not are_years(fields[0]):
        if len(fields) == 2 and are_years(fields[1]):
            fields.reverse()
        elif is_date(texts[0]) or any(map(are_years, fields)):
            # Day and month come before the year, in an order that no parser found.
            return None
    return join_times(fields)[back]


def _scatter(times: Array, present: Array) -> Array:
    """Put times in their rows, with NaN or NaT in the others."""
    empty = "NaT" if times.dtype.kind in "Mm" else np.nan
    result = np.full(len(present), empty, dtype=times.dtype)
    result[present] = times
    return result
