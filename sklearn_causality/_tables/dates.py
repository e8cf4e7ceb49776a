"""Dates that are written as text.

Text that starts with the year has one reading, and NumPy parses it, so that arrays need no frame
library. For other text, its first value shows which formats are possible, and the frame library
tries each on all the values.
"""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.table import Column
from sklearn_causality._tables.text import pieces, reads_as_number

# The day on which a time of day is put.
NO_DAY = np.datetime64("1970-01-01", "D")
# The orders in which people write year, month and day. A clock may follow, or stand alone.
_ORDERS = ("Ymd", "dmY", "mdY", "Ym", "mY", "")
_DATE_MARKS = ("-", "/", ".")
# "Mon, 4 Jan 1999 9:30:00.5 PM EST" has 19. Longer text is prose, and slow to try.
_MOST_PIECES = 19


def is_date(value: object) -> bool:
    """Tell whether a value is a date or a period, or text that reads as one."""
    if isinstance(value, datetime.date) or hasattr(value, "to_timestamp"):
        return True
    return isinstance(value, str) and not is_clock(value) and _tells_time(value.strip())


def is_clock(value: object) -> bool:
    """Tell whether a value is a time of day with no date."""
    text = str(value).strip()
    return ":" in text[1:3] and _tells_time(text)


def _tells_time(text: str) -> bool:
    # "1234.5" is a number that was read as text, not May 1234.
    if not text or ("." in text and reads_as_number(text)):
        return False
    return _parse_year_first([text]) is not None or bool(_formats(text))


def parse_dates(texts: list[str], name: Column, library: str | None) -> Array | None:
    """Return the dates, in UTC; None if no one format reads them all."""
    dates = _parse_year_first(texts)
    if dates is not None or library is None:
        return dates
    attempts = [_parse_with(texts, form, library) for form in _formats(texts[0])]
    readings = [dates for dates in attempts if dates is not None]
    for other in readings[1:]:
        if (other != readings[0]).any():
            raise ValueError(
                f"The dates in {name!r} have two readings: "
                f"{texts[(other != readings[0]).argmax()]!r} may be day first or month first. "
                "Parse the dates first, for example with pandas.to_datetime(..., format=...)."
            )
    return readings[0] if readings else None


def _parse_year_first(texts: list[str]) -> Array | None:
    with suppress(ValueError), warnings.catch_warnings():
        # NumPy converts a UTC offset correctly, and warns that it does not keep it.
        warnings.filterwarnings("ignore", "no explicit representation of timezones")
        return np.array([_iso_text(text) for text in texts], dtype="datetime64[us]")
    return None


def _iso_text(text: str) -> str:
    """Respell text that starts with the year, or a time of day, as ISO 8601 has it."""
    if len(text) >= 10 and text[4] == text[7] == "-":
        return text
    # Outside these centuries, eight digits are more likely an identifier.
    if len(text) == 8 and text.isdecimal() and "18" <= text[:2] <= "21":
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    match pieces(text):
        case [hour, ":", *rest] if len(hour) <= 2:
            return f"{NO_DAY}T{hour:0>2}:{''.join(rest)}"
        case [year, *_] if len(year) != 4:
            pass  # NumPy would read "1-2-24" as an early year.
        case [year, mark, month, again, day, *clock] if mark in _DATE_MARKS and again == mark:
            return f"{year}-{month:0>2}-{day:0>2}{''.join(clock)}"
        case [year, *between, number]:
            unit = "".join(between).upper()
            if unit.strip("-: ") == "Q":
                return f"{year}-{3 * int(number) - 2:02d}"
            if unit.strip("-: ") == "M" or unit in _DATE_MARKS:
                return f"{year}-{number:0>2}"
    raise ValueError(text)


def _parse_with(texts: list[str], form: str, library: Any) -> Array | None:
    # Not every library parses a date that lacks its day.
    if "%d" not in form:
        start, codes = ("1 ", "%d ") if "%y" in form.lower() else (f"{NO_DAY} ", "%Y-%m-%d ")
        texts, form = [start + text for text in texts], codes + form
    if library == "polars":
        form = form.replace(".%f", "%.f")
    series = nw.new_series("dates", texts, nw.String(), backend=library)
    try:
        return series.str.to_datetime(form).to_numpy().astype("datetime64[us]")
    except Exception:  # Each library has its own class of error for a value that does not fit.
        return None


def _formats(text: str) -> list[str]:
    """List the formats, in the codes of ``strptime``, that read one piece of text."""
    parts = pieces(text)
    if not any(part.isdecimal() for part in parts):
        return []
    marks = "".join(part for part in parts if not part.isalnum())
    if len(parts) > _MOST_PIECES or marks.strip(" -/.,:"):
        return []
    forms = ["".join(codes) for order in _ORDERS for codes in product(*_codes(parts, order))]
    return [form for form in forms if _is_customary(form) and _fits(text, form)]


def _codes(parts: list[str], order: str) -> Iterator[list[str]]:
    """Yield what each part may stand for, if the date is written in this order."""
    twelve_hours = any(_fits(part, "%p") for part in parts)
    fields = iter([*order, "I" if twelve_hours else "H", "M", "S", "f"])
    for part in parts:
        if part.isdecimal():
            field = next(fields, None)
            yield [] if field is None else ["%y" if (field, len(part)) == ("Y", 2) else f"%{field}"]
        elif months := [code for code in ("%b", "%B") if _fits(part, code)]:
            yield months if next(fields, None) == "m" else []
        else:
            yield [code for code in ("%a", "%A", "%p") if _fits(part, code)] or [part]


def _is_customary(form: str) -> bool:
    """Tell a date's format from one that would read "1,2345", "10-20" or "lot 5 of 2019"."""
    date, hour, clock = form.replace("%I", "%H").partition("%H")
    if hour and not clock.startswith(":%M"):
        return False
    date = date.removesuffix("T").replace("%a", "").replace("%A", "").strip(" ,")
    if "%b" in date.lower():
        has_words = sum(map(str.isalpha, date)) > date.count("%")
        return not has_words and ("%Y" in date or date.endswith("%y"))
    if date.count("%") == 3:
        return len(date) == 8 and date[2] == date[5] in _DATE_MARKS and date[1] != "y"
    return date in ("%m/%Y", "%m-%Y") or bool(hour and not date)


def _fits(text: str, form: str) -> bool:
    # strptime cannot compile a format that has a code twice.
    codes = [code[0] for code in form.split("%")[1:]]
    if len(set(codes)) < len(codes):
        return False
    try:
        datetime.datetime.strptime(text, form)
    except ValueError:
        return False
    return True
