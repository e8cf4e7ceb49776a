"""A fitted model's columns, built from data that it has not seen."""

from dataclasses import dataclass

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import earlier_sums, place_in_group
from sklearn_causality._tables.columns import complete_steps, control_columns, stack
from sklearn_causality._tables.rows import Layout
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class NewRows:
    """Predictors in the fitted units. A forecast is ``level + unit * prediction``."""

    steps: Array
    design: Array
    effect: Array
    level: Array
    unit: float


def rows_like(series: SeriesSet, layout: Layout, fill: bool) -> NewRows | None:
    """Build the columns that ``layout`` describes; None if no row is complete.

    With ``fill``, a row needs only the latest past of each series, and a lag that is missing
    takes the value of the next more recent one. The rows then do not depend on the lags.
    """
    restricted, cause = layout.restricted, layout.cause
    controls = control_columns(series, layout.levels)[0]
    sources = [*restricted, *cause]
    needed = [(place, min(lag, 1)) for place, lag in sources] if fill else sources
    steps = complete_steps(series, needed + [(0, 0)] * fill, controls)
    if not len(steps):
        return None
    values = series.values
    if fill:
        # Each lag becomes a series of its own, which is then read at lag 0.
        values = _filled_lags(series, [(0, 0), *sources])
        restricted = [(1 + column, 0) for column in range(len(restricted))]
        cause = [(1 + len(restricted) + column, 0) for column in range(len(cause))]
    matrix = stack(values, restricted, controls, cause, steps)

    group = series.timeline.group[steps]
    fitted = {label: number for number, label in enumerate(layout.labels)}
    known = np.array([fitted.get(label, -1) for label in series.timeline.labels])[group]
    centres = layout.centres[known]
    if (known < 0).any():
        # A new recording is centred on its own past, never on its future. The first column,
        # the effect a step ago, stands in for the effect.
        past = np.column_stack([matrix[:, :-1], matrix[:, 0]])
        running = (earlier_sums(past, group) + past) / (place_in_group(group)[:, None] + 1)
        centres[known < 0] = running[known < 0]
    units = layout.units
    divisors = np.where(units > 0, units, np.inf)
    design = (matrix - centres)[:, :-1] / divisors[:-1]
    return NewRows(steps, design, matrix[:, -1], centres[:, -1], units[-1])


def _filled_lags(series: SeriesSet, sources: list[tuple[int, int]]) -> Array:
    filled = np.empty((len(series.values), len(sources)), order="F")
    for place in {place for place, _ in sources}:
        wanted = {lag: column for column, (of, lag) in enumerate(sources) if of == place}
        nearer = series.values[:, place]
        for lag in range(max(wanted) + 1):
            shifted = np.roll(series.values[:, place], lag)
            nearer = np.where((series.timeline.place < lag) | np.isnan(shifted), nearer, shifted)
            if lag in wanted:
                filled[:, wanted[lag]] = nearer
    return filled
