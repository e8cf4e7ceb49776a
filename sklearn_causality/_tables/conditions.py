"""A column that splits the rows into two conditions, and the series of each."""

import re
from dataclasses import replace
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import earlier_sums
from sklearn_causality._tables.dates import parse_dates
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Column, is_missing
from sklearn_causality._tables.timeline import Timeline

_LABELS_SHOWN = 5


def read_conditions(values: Array, name: Column) -> tuple[list[Any], Array]:
    """Return the two labels, sorted, and each row's place among them; -1 where it has none."""
    known, codes = ~is_missing(values), np.full(len(values), -1)
    labels = values[known]
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    labels, codes[known] = np.unique(labels, return_inverse=True)
    if len(labels) != 2:
        more = ", ..." * (len(labels) > _LABELS_SHOWN)
        raise ValueError(
            f"condition={name!r} must have two values, but has {len(labels)} "
            f"(n_samples={len(values)}): "
            f"{', '.join(map(repr, labels[:_LABELS_SHOWN].tolist()))}{more}. Make a column with "
            "two, and leave it empty in the rows that belong to neither."
        )
    return labels.tolist(), codes


def from_time(timeline: Timeline, start: Any, name: str) -> Array:
    """Mark, in time order, the rows from a date or a number on; with no times, from a step on."""
    times = timeline.place if timeline.times is None else timeline.times
    dated = times.dtype.kind == "M"
    moment = _date(start, timeline.zone, name) if dated else start
    if moment is None or not (dated or isinstance(start, Real)):
        kind = "a date such as '2008-09-15'" if dated else "a number, as X has no dates"
        raise ValueError(f"{name} must be {kind}; got {start!r}.")
    late = times >= moment
    if not late.any() or not (times < moment).any():
        first, last = np.fmin.reduce(times), np.fmax.reduce(times)
        raise ValueError(f"{name}={start!r} must lie within the time of X, {first} to {last}.")
    # A row with no date stays behind the row above it.
    return late[np.maximum.accumulate(np.where(times == times, np.arange(len(times)), 0))]


def _date(value: Any, zone: str | None, name: str) -> np.datetime64 | None:
    """Read a date that starts with its year, in UTC. One with no offset is in the table's zone."""
    text = str(value)
    dates = parse_dates([f"{text}-01" if re.fullmatch(r"\d{4}", text) else text], name, None)
    if dates is None or zone is None or re.search(r":\d\d(\.\d+)?(Z|[+-][\d:]+)$", text):
        return None if dates is None else dates[0]
    try:
        return dates[0] - np.timedelta64(ZoneInfo(zone).utcoffset(dates[0].item()))
    except KeyError, ValueError:
        raise ValueError(f"Give {name} a time zone, as the dates of X have one.") from None


def series_where(series: SeriesSet, chosen: Array) -> SeriesSet:
    """Keep the rows whose effect is to be explained, marked in time order.

    Each recording is cut to the span of its chosen rows. Other rows within it stay as their past.
    """
    timeline = series.timeline
    before = earlier_sums(1.0 * chosen[:, None], timeline.group)[:, 0]
    inside = (before + chosen > 0) & (before < np.bincount(timeline.group, chosen)[timeline.group])
    kept, group = np.unique(timeline.group[inside], return_inverse=True)
    controls = {name: values[inside] for name, values in series.controls.items()}
    if not chosen[inside].all():
        # A constant control explains nothing, but rows where it is missing are dropped.
        controls[""] = np.where(chosen[inside], 0.0, np.nan)
    timeline = replace(
        timeline,
        order=np.arange(len(group)),
        group=group,
        labels=[timeline.labels[code] for code in kept],
        times=None if timeline.times is None else timeline.times[inside],
    )
    return replace(series, values=series.values[inside], controls=controls, timeline=timeline)
