"""The spillovers of many windows, from one lagged matrix and one small factorisation for each.

Each window gets what a separate fit would give, or NaN where it needs that fit's special care.
"""

import numpy as np
from scipy.linalg import lapack

from sklearn_causality._inference.autoregression import Autoregression
from sklearn_causality._inference.spillover import Forecasts
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import independent_cholesky
from sklearn_causality._tables.columns import complete_steps, control_columns, gather
from sklearn_causality._tables.controls import categories_of
from sklearn_causality._tables.question import past_sources
from sklearn_causality._tables.rows import MOST_CELLS
from sklearn_causality._tables.series import SeriesSet

# The share of its sum of squares that a column must keep. The first is ten times that at which a
# separate fit takes a series for a blend of others; below the second, products lose needed digits.
_NO_BLEND, _WELL_CONDITIONED = 1e-4, 1e-8
# The impulse responses that are held at once; more would leave the cache.
_CELLS = 2**17


def spillovers_in_windows(
    series: SeriesSet, order: int, forecasts: Forecasts, starts: Array, stops: Array, lost: int
) -> Array:
    """Return the tables from each start to its stop, [window, all or a band, cause, effect].

    The first ``lost`` rows of each window count as empty, as a transformer would leave them.
    """
    size = len(series.names)
    tables = np.full((len(starts), 1 + len(forecasts.held), size, size), np.nan)
    if series.timeline.grouped or len(series.values) * size * (order + 1) > MOST_CELLS:
        return tables
    places = series.distinct(list(range(size)))
    if 1 < len(places) < size and not series.constant.any():
        # Cross rates are sums of others in every window. Where a window disagrees, it is declined.
        alike = np.flatnonzero(
            [
                stop - start > lost + size
                and series.between(start + lost, stop).distinct(list(range(size))) == places
                for start, stop in zip(starts, stops, strict=True)
            ]
        )
        rest = series.select(places[0], [], places[1:])
        cells = np.ix_(alike, np.arange(tables.shape[1]), np.array(places), np.array(places))
        tables[cells] = spillovers_in_windows(
            rest, order, forecasts, starts[alike], stops[alike], lost
        )
        return tables
    sources = past_sources(range(size), order) + [(place, 0) for place in range(size)]
    controls = _controls(series)
    steps = complete_steps(series, sources, controls)
    firsts, lasts = np.searchsorted(steps, [starts + lost + order, stops])
    roomy = lasts - firsts > len(sources) + controls.shape[1] + 1
    numbers = np.flatnonzero(roomy & _encoded_alike(series, starts, stops))
    if not len(numbers):
        return tables
    # Standardising would let later rows round earlier ones.
    rows = np.ascontiguousarray(np.hstack([controls[steps], gather(series.values, sources, steps)]))
    least = np.full(rows.shape[1], _WELL_CONDITIONED)
    least[controls.shape[1] :][:size] = _NO_BLEND
    for part in row_slices(len(numbers), _CELLS // (max(forecasts.horizon, order) * size**2) + 1):
        with np.errstate(all="ignore"):
            fits = {
                at: _fit(rows[firsts[at] : lasts[at]], size, order, least) for at in numbers[part]
            }
        if sound := {at: fit for at, fit in fits.items() if fit is not None}:
            slopes, roots = map(np.array, zip(*sound.values(), strict=True))
            # In units of each series' error, beside which the trace of noise is negligible.
            spreads = np.sqrt(np.vecdot(roots, roots))
            roots /= spreads[..., None]
            slopes *= np.tile(spreads, order)[..., None] / spreads[:, None]
            tables[list(sound)] = forecasts.percent(Autoregression.of(slopes, roots @ roots.mT))
    return tables


def _fit(rows: Array, size: int, order: int, least: Array) -> tuple[Array, Array] | None:
    """Regress the last ``size`` columns; return the lags' slopes and a root of the errors' Gram."""
    centred = rows - np.full(len(rows), 1 / len(rows)) @ rows
    gram = centred.T @ centred
    kept, factor = independent_cholesky(gram, least * gram.diagonal())
    width = size * (order + 1)
    # Controls may drop out, as a category does that the window lacks, but no lag may.
    if len(kept) < width or kept[-width] != len(gram) - width:
        return None
    past, present = slice(-width, -size), slice(-size, None)
    slopes = lapack.dtrtrs(factor[past, past], factor[present, past].T, lower=True, trans=1)[0]
    return slopes, factor[present, present]


def _controls(series: SeriesSet) -> Array:
    """Encode the controls without the first category of each, which the mean repeats."""
    levels = series.control_levels
    rest = {
        name: each if each is None or len(each) < 2 else each[1:] for name, each in levels.items()
    }
    return control_columns(series, rest)[0]


def _encoded_alike(series: SeriesSet, starts: Array, stops: Array) -> Array:
    """Mark the windows that would take each control for what the whole table does."""
    alike, group = np.ones(len(starts), dtype=bool), series.timeline.group
    for name, values in series.controls.items():
        as_number = series.control_levels[name] is None
        if values.dtype.kind != "U":
            alike &= [
                (categories_of(values[rows], group[rows], False) is None) == as_number
                for rows in map(slice, starts, stops, strict=True)
            ]
    return alike
