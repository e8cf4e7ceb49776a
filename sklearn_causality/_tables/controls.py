"""Whether a control is a set of categories or a number."""

import numpy as np

from sklearn_causality._numerics.device import Array

MOST_CATEGORIES = 1000
# A calendar's columns are limited to half a gigabyte.
_MOST_CALENDAR_CELLS = 2**26
# Whole numbers in no order are codes if they have as few values as these, each this often.
_MOST_CODES, _FEWEST_REPEATS = 60, 3
# A calendar may skip, as holidays and short months do, in this share of its moves.
_SKIPPED_SHARE = 0.25


def categories_of(values: Array, group: Array, symbols: bool) -> Array | None:
    """Return a control's categories; None if it is a number."""
    if values.dtype.kind == "U":
        return np.unique(values[values != ""])
    distinct = np.unique(values[~np.isnan(values)])
    if symbols or len(distinct) <= 2:
        return distinct
    if len(distinct) <= min(_MOST_CODES, len(values) // _FEWEST_REPEATS):
        return None if (distinct % 1).any() else distinct
    fits = len(distinct) <= min(MOST_CATEGORIES, _MOST_CALENDAR_CELLS // len(values))
    return distinct if fits and is_calendar(values, group) else None


def is_calendar(values: Array, group: Array) -> bool:
    """Tell years, days of the year or steps of a trial from amounts, whatever their number.

    They are whole numbers that recur, and that nearly always move up to the next of their values.
    """
    known = ~np.isnan(values)
    values, group = values[known], group[known]
    if (values % 1).any():
        return False
    distinct, ranks = np.unique(values, return_inverse=True)
    if not len(values) or len(values) < 2 * len(distinct):
        return False
    moves = np.diff(ranks)[np.diff(group) == 0]
    onward = moves == 1
    # A running total rises through its values too, but in uneven steps.
    steps = np.unique(np.diff(distinct), return_counts=True)[1]
    even = steps.max(initial=0) >= len(distinct) // 2
    return bool(even and onward.any() and onward.sum() >= (1 - _SKIPPED_SHARE) * np.sum(moves != 0))
