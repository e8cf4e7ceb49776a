"""A first look at series' own errors, which clears most ordinary series at little cost.

The search scores each term net of the model. A series with no sharp peak in its spectrum has lags
that can absorb little of any term, so there the plain products with the errors will do.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.own_charges import BENDS, Charges, polynomials
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import lagged_view
from sklearn_causality._numerics.least_squares import NEGLIGIBLE


class Glance(NamedTuple):
    """By series: whether it needs no search, whether it has a trend, and its errors."""

    clear: Array
    trending: Array
    errors: Array


def glance(values: Array, surcharge: float) -> Glance:
    """Fit an autoregression to complete series [series, row] by Yule and Walker, and check it."""
    (n_series, n_rows), order = values.shape, tuned.OWN_ORDER
    powers = polynomials(n_rows)
    line = values @ powers[:, :2]
    padded = np.zeros((n_series, n_rows + order))
    np.subtract(values, line @ powers[:, :2].T, out=padded[:, order:])
    lagged = lagged_view(padded, order)
    covariances = (lagged @ padded[:, order:, None])[..., 0] / n_rows
    covariances[:, 0] += NEGLIGIBLE * covariances[:, 0] + 1e-300
    factor = np.linalg.cholesky(covariances[:, _toeplitz(order)])
    left = np.einsum("sii->si", factor)[:, 1:] ** 2
    whitening = np.linalg.inv(factor)[:, -1, ::-1]
    errors = (whitening[:, None] @ lagged)[:, 0]
    errors[:, :order] = 0.0

    # How far the filter is from a root on the unit circle, at each frequency, in n (1 - root).
    speeds = np.abs(whitening @ _waves(order)) * (n_rows / whitening[:, :1])
    charges = Charges(np.array(n_rows), speeds[:, 0], surcharge)
    size = fft.next_fast_len(2 * n_rows, real=True)
    clipped = errors.clip(-tuned.CLIP, tuned.CLIP)
    power = np.abs(fft.rfft(clipped.astype(np.float32), size)) ** 2
    reach = int(tuned.FAR_SHARE * n_rows)
    products = fft.irfft(power, size)
    scores = products[:, order + 1 : reach] * (n_rows**0.5 / (products[:, :1] + 1e-9))
    margins = [
        tuned.LEAST_PLAIN_SPEED - speeds.min(axis=1),
        (scores**2 - charges.of_far_lags(order + 1, reach)).max(axis=1),
        charges.decay_hint(scores, left),
        ((errors @ powers[:, 2:]) ** 2).max(axis=1) - charges.of("trend", int(BENDS[0])),
        (np.cumsum(errors, axis=1) ** 2 * _shift_weights(n_rows)).max(axis=1)
        - charges.of("shift", 0),
        2 / n_rows * power.max(axis=1) - charges.of("cycle", 0.5),
    ]
    trending = (line[:, 1] * whitening.sum(axis=1)) ** 2 > charges.of("trend", 1)
    return Glance(np.max(margins, axis=0) <= 0, trending, errors)


@lru_cache(1)
def _toeplitz(order: int) -> Array:
    return np.abs(np.arange(order + 1) - np.arange(order + 1)[:, None])


@lru_cache(1)
def _waves(order: int) -> Array:
    return np.exp(-1j * np.outer(np.arange(order + 1), np.linspace(0, np.pi, 64 * order)))


@lru_cache(4)
def _shift_weights(n_rows: int) -> Array:
    """Return one over the variance of each running sum of errors, net of a line."""
    explained = np.sum(np.cumsum(polynomials(n_rows)[:, :2], axis=0) ** 2, axis=1)
    return 1 / np.maximum(np.arange(1, n_rows + 1) - explained, tuned.ROWS_PER_SHIFT)
