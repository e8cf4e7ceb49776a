"""The variance that a score gains among many persistent series.

Each shock of the effect lingers in its later values, and enough series that linger at the same
frequencies can trace it by chance. The bias allows for the mean of this; here is its spread.
"""

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.linear_fit import Design, column_gains
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import NEGLIGIBLE

# The spectra of this many series stay in the cache.
_SERIES_AT_ONCE = 128


def crowding(
    design: Design, coefficients: Array, tested: Array, targets: Array, n_rows: float | Array
) -> Array:
    """Return the share by which scores vary more, [..., block, target].

    ``coefficients`` are [..., column, series], and ``tested`` has a row of columns for each block.
    """
    n_series = len(design.places)
    # A pair has no others, and so is spared the cost.
    if n_series < 3:
        return np.zeros((*coefficients.shape[:-2], len(tested), len(targets)))
    filled = (_durations(design, coefficients) * n_series / np.asarray(n_rows)[..., None]) ** 2
    slow = np.maximum(filled - tuned.UNCROWDED**2, 0) / (filled + tuned.HALF_CROWDED**2)
    if design.null.memory.far_lags:
        # Only the effect has its far lags in the fit, so it speaks for the other seasonal series.
        seasonal = np.isin(design.places, design.null.seasonal)
        slow = np.maximum(slow, tuned.UNFITTED_SEASON_SHARE * seasonal * slow[..., targets[:1]])
    cause = slow[..., design.owners[tested - design.n_fixed]].mean(axis=-1)[..., None]
    effect = slow[..., None, targets]
    others = np.maximum(slow.sum(axis=-1)[..., None, None] - cause - effect, 0)
    return tuned.CROWD_EXCESS * np.sqrt(cause * effect) * others / (others + tuned.HALF_CROWD)


def _durations(design: Design, coefficients: Array) -> Array:
    """Return about how many steps a shock lasts in each series' own weights, [..., series].

    It is one over the distance to the nearest root, averaged over the series' spectrum, and so
    counts seasons and oscillations as well as slow levels.
    """
    kinds, kind = np.unique(design.lags + design.decays * 1j, return_inverse=True)
    lags, decays = kinds.real[:, None], kinds.imag[:, None]
    turn = np.exp(-1j * np.linspace(0, np.pi, tuned.CROWD_FREQUENCIES))
    gains = column_gains(lags, decays, turn)
    weights = np.zeros((*coefficients.shape[:-2], len(design.places), len(kinds)))
    columns = design.n_fixed + np.arange(len(kind))
    weights[..., design.owners, kind] = coefficients[..., columns, design.owners]
    flat, slopes = (
        weights.reshape(-1, len(kinds)),
        gains * (lags + decays * turn / (1 - decays * turn)),
    )
    # Real products are several times faster than complex ones.
    filters = np.array([[gains.real, slopes.real], [gains.imag, slopes.imag]])
    durations = np.empty(len(flat))
    for part in row_slices(len(flat), _SERIES_AT_ONCE):
        parts = flat[part] @ filters
        parts[0, 0] -= 1
        parts *= parts
        distance, slope = parts[0] + parts[1]
        power = 1 / (distance + NEGLIGIBLE**2)
        durations[part] = np.vecdot(np.sqrt(slope * power), power) / power.sum(axis=-1)
    return durations.reshape(weights.shape[:-1])
