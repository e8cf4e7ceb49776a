"""Means, running means and persistence within runs of consecutive rows.

``group`` is always a non-decreasing integer code, one a row.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided
lazy from scipy.signal import lfilter

from sklearn_causality._numerics.device import Array


def group_bounds(group: Array) -> tuple[Array, Array]:
    """Return each group's first row and its number of rows."""
    if group[0] == group[-1]:
        return np.array([0]), np.array([len(group)])
    starts = np.flatnonzero(np.diff(group, prepend=group[0] - 1))
    return starts, np.diff(starts, append=len(group))


def place_in_group(group: Array) -> Array:
    """Count the earlier rows of each row's group."""
    return np.arange(len(group)) - np.repeat(*group_bounds(group))


def centre_groups(matrix: Array, group: Array) -> Array:
    """Subtract each group's column means in place, skipping NaN, and return those means."""
    starts, sizes = group_bounds(group)
    sums = matrix.sum(axis=0)[None] if len(starts) == 1 else np.add.reduceat(matrix, starts)
    means = sums / sizes[:, None]
    if np.isnan(means).any():
        present = ~np.isnan(matrix)
        counts = np.add.reduceat(present, starts, dtype=np.intp)
        means = np.add.reduceat(np.where(present, matrix, 0.0), starts) / np.maximum(counts, 1)
    # Lagged columns lie together in memory, and so must what is taken off them.
    matrix -= means if len(starts) == 1 else np.repeat(means.T, sizes, axis=-1).T
    return means


def earlier_sums(matrix: Array, group: Array, decay: float = 1.0) -> Array:
    """Sum the earlier rows of each row's group, discounted by ``decay`` a step."""
    sums = lfilter([0.0, 1.0], [1.0, -decay], matrix, axis=0)
    if group[0] == group[-1]:
        return sums
    place = place_in_group(group)
    return sums - decay ** place[:, None] * sums[np.arange(len(group)) - place]


def lagged_view(series: Array, order: int) -> Array:
    """View [series, row] as [series, lag, row], for lags 0 to ``order`` and rows from there on."""
    (n_series, n_rows), (across, along) = series.shape, series.strides
    shape = n_series, order + 1, n_rows - order
    return as_strided(series, shape, (across, along, along), writeable=False)[:, ::-1]


def mean_reversion(series: Array, group: Array) -> Array:
    """Return n (1 - autocorrelation) of each standardised column, n rows a group; skips NaN."""
    steps, n_groups = series[1:] - series[:-1], 1
    if group[0] != group[-1]:
        steps, n_groups = steps[group[1:] == group[:-1]], len(group_bounds(group)[0])
    return np.fmax(steps * steps, 0.0).sum(axis=0) / (2 * n_groups)
