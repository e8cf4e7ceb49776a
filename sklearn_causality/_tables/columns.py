"""Gathering lagged columns and controls, without crossing a gap or a recording's start."""

from collections.abc import Sequence

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.controls import MOST_CATEGORIES
from sklearn_causality._tables.question import Source
from sklearn_causality._tables.series import SeriesSet


def complete_steps(series: SeriesSet, sources: Sequence[Source], controls: Array) -> Array:
    """Return the steps at which every source and every control is known."""
    depth = max(lag for _, lag in sources)
    n_rows = len(series.values)
    if not series.timeline.grouped and not series.has_gaps and not controls.size:
        return np.arange(depth, n_rows)
    complete = (series.timeline.place >= depth) & ~np.isnan(controls).any(axis=1)
    if series.has_gaps:
        present = ~np.isnan(series.values)
        for place, lag in sources:
            complete[lag:] &= present[: max(n_rows - lag, 0), place]
    return np.flatnonzero(complete)


def as_slice(steps: Array) -> slice | Array:
    """Return rising steps as a slice if they skip none, which copies several times faster."""
    first, last = int(steps[0]), int(steps[-1])
    return slice(first, last + 1) if last - first == len(steps) - 1 else steps


def gather(
    values: Array, sources: Sequence[Source], steps: Array, out: Array | None = None
) -> Array:
    """Return one column for each source, at the given steps."""
    if out is None:
        out = np.empty((len(steps), len(sources)), order="F")
    rows = as_slice(steps)
    own = {place: np.ascontiguousarray(values[:, place]) for place in dict(sources)}
    for column, (place, lag) in enumerate(sources):
        if isinstance(rows, slice):
            out[:, column] = own[place][rows.start - lag : rows.stop - lag]
        else:
            out[:, column] = own[place].take(steps - lag)
    return out


def stack(
    values: Array,
    restricted: Sequence[Source],
    controls: Array,
    cause: Sequence[Source],
    steps: Array,
) -> Array:
    """Lay out the restricted columns, the controls, the cause's columns and the effect."""
    split = len(restricted) + controls.shape[1]
    matrix = np.empty((len(steps), split + len(cause) + 1), order="F")
    gather(values, restricted, steps, matrix[:, : len(restricted)])
    matrix[:, len(restricted) : split] = controls[steps]
    gather(values, [*cause, (0, 0)], steps, matrix[:, split:])
    return matrix


def control_columns(
    series: SeriesSet, levels: dict[str, Array | None]
) -> tuple[Array, list[str], Array]:
    """Encode the controls: one column a category, or the number itself.

    Returns the columns, their names, and the positions of those that are numbers.
    """
    parts = [np.empty((len(series.values), 0))]
    names: list[str] = []
    numeric: list[int] = []
    for name, categories in levels.items():
        values = series.controls[name]
        if categories is None:
            numeric.append(len(names))
            parts.append(values[:, None])
            names.append(name)
            continue
        if len(categories) > MOST_CATEGORIES:
            raise ValueError(
                f"Control {name!r} has {len(categories):,} categories, past the limit of "
                f"{MOST_CATEGORIES:,}. Merge some, or name it as groups if it marks recordings."
            )
        missing = values == "" if values.dtype.kind == "U" else np.isnan(values)
        parts.append(np.where(missing[:, None], np.nan, values[:, None] == categories))
        names += [f"{name}={category}" for category in categories]
    return np.hstack(parts), names, np.array(numeric, dtype=np.intp)
