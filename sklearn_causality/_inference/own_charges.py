"""What a term must gain, as a chi-square, to enter a series' own model."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.terms import slow_share
from sklearn_causality._numerics.device import Array

# The powers of time that may bend a trend.
BENDS = np.array([2, 3, 4])
# A cycle must show more than once, or it is a bend.
FEWEST_CYCLES = 1.5
_DECAY_REACH = 64


@dataclass(frozen=True)
class Charges:
    """The charges for some series, from their rows and their n (1 - sum of own weights)."""

    n_rows: Array
    speed: Array
    surcharge: float

    def of(self, family: str, value: float | Array) -> Array:
        """Return the charge for a "decay", "trend", "shift" or "cycle" with the given value."""
        charge: float | Array
        slow_columns: float | Array
        if family == "decay":
            charge, slow_columns = tuned.DECAY_CHARGE, 1.0 * (value > 0)
        elif family == "trend":
            charge, slow_columns = (
                tuned.TREND_CHARGE + (value > 1) * (tuned.BEND_CHARGE + value - 2),
                1.0,
            )
        elif family == "shift":
            # Its date is fitted too.
            charge, slow_columns = tuned.SHIFT_CHARGE, 2.0
        else:
            charge = 2 * np.log(self.n_rows) + tuned.CYCLE_CHARGE
            slow_columns = 2 * slow_share(value * self.n_rows)
        slow = tuned.SLOW_CHARGE / (1 + (self.speed / tuned.HALF_SLOW_SPEED) ** 2)
        return self.surcharge + charge + slow_columns * slow

    def of_far_lags(self, first: int, reach: int) -> Array:
        """Return the charge for each lag from ``first`` up to ``reach``."""
        return _far_charges(first, reach) + self.surcharge

    def decay_hint(self, scores: Array, left: Array) -> Array:
        """Return a positive number where the exact gain of a moving average is worth computing.

        It shows in ``scores``, the errors' standardised autocorrelations beyond the near lags, or
        in what the last near lags take off ``left``, the error variance by order.
        """
        recent = scores[:, :_DECAY_REACH]
        hint = ((recent @ _decay_weights(recent.shape[1])) ** 2).max(axis=1)
        # These have one more degree of freedom, which is worth 2.
        ratio = left[:, :2].min(axis=1) / left[:, -1]
        last_lags = self.n_rows * np.log(ratio) - 2
        return np.maximum(hint, last_lags) - tuned.DECAY_CHARGE - self.surcharge


@lru_cache(8)
def _far_charges(first: int, reach: int) -> Array:
    """Share the level among the lags in proportion to 1 / lag."""
    lags = np.arange(first, reach)
    return chi_square_at(tuned.FAR_LEVEL / (lags * np.sum(1 / lags)))


def chi_square_at(level: Array) -> Array:
    """Return what a squared standard normal passes with a small probability, roughly."""
    return -2 * np.log(level) - 3


@lru_cache(8)
def _decay_weights(n_lags: int) -> Array:
    weights = np.array(tuned.DECAYS) ** np.arange(n_lags)[:, None]
    return weights / np.linalg.norm(weights, axis=0)


@lru_cache(4)
def polynomials(n_rows: int) -> Array:
    """Return the orthonormal polynomials of time up to the highest bend, [row, degree]."""
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_rows), BENDS[-1])
    return powers / np.linalg.norm(powers, axis=0)
