"""Patterns of empty cells that no model can work around, each with its own remedy."""

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.series import SeriesSet

# A pattern recurs if it shows this often, and at one interval in this share of the cases.
_FEWEST_REPEATS, _USUAL_SHARE = 4, 0.6
# The days of a working week at most, and the half hours of a trading day.
_WEEK, _SESSION = 6, 24


class TooFewRowsError(ValueError):
    """The complete rows cannot carry the model."""


def refuse_misaligned(series: SeriesSet) -> None:
    """Refuse a series that never has a value in the same row as the effect."""
    if not series.has_gaps or series.counts[0] <= 2:
        return
    known = ~np.isnan(series.values)
    apart = ~(known & known[:, :1]).any(axis=0) & (series.counts > 2)
    if apart.any():
        raise TooFewRowsError(
            f"No row holds both {series.names[0]!r} and {series.names[apart.argmax()]!r}. Align "
            "them first: put their dates in one time zone, resample them to one frequency, or "
            "check that their periods overlap."
        )


def refuse_recurring_empty_rows(series: SeriesSet) -> None:
    """Refuse closed days or hours, which would hide every delay that reaches across them."""
    if not series.has_gaps:
        return
    empty = np.isnan(series.values).all(axis=1)
    edges = np.diff(empty.astype(np.int8), prepend=0, append=0)
    starts, stops = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
    if len(starts) < _FEWEST_REPEATS:
        return
    length, stretch = _usual(stops - starts), _usual(starts[1:] - stops[:-1])
    times = series.timeline.times
    # One empty row with no date is how recordings are kept apart.
    dated = times is not None and bool((times[empty] == times[empty]).all())
    if length and stretch and (stretch <= _SESSION if dated else length > 1 and stretch <= _WEEK):
        raise TooFewRowsError(
            f"After every {stretch} rows come {length} that are empty in every series, as weekends "
            "are on a calendar of all days. Drop them, for example with dropna(how='all'), so "
            "that lags count the rows that have data. If they separate recordings, use groups."
        )


def _usual(values: Array) -> int:
    """Return the value that most of them have; 0 if none does."""
    counts = np.bincount(values)
    return int(counts.argmax()) * bool(counts.max() > _USUAL_SHARE * len(values))
