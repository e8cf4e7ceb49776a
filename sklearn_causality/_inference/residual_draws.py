"""Series drawn from the null model, for testing a measure by its own value.

A new error does not stay in its row: it is the effect's past in later ones, and the cause may
echo it. A measure of the whole distribution sees that, in slow and seasonal series above all, so
each draw passes the change of the errors through the fitted linear memory.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.signal import lfilter

from sklearn_causality._inference.linear_fit import LinearFit
from sklearn_causality._inference.null_model import NullModel
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.series import SeriesSet

# Moving averages are written out to this many lags, where the slowest has faded to a twentieth.
_DECAY_LAGS = 100

# The numerator and the denominator through which a shock to the effect reaches one series.
Response = tuple[Array, Array]


def responses(fit: LinearFit, first_cause: int, echoes: list[int]) -> dict[int, list[Response]]:
    """Return the filters, to be applied in turn, from the effect's errors to it and to ``echoes``.

    The effect's equation ends before column ``first_cause``, as it must with no link.
    """
    design = fit.design
    count = int(np.searchsorted(fit.kept, first_cause))
    restricted = fit.weights[:, :count] @ fit.explained[:count, 0]

    def polynomial(coefficients: Array, place: int) -> Array:
        weights = np.zeros(int(design.lags.max()) + 1 + _DECAY_LAGS * bool(design.decays.any()))
        own = np.flatnonzero(design.owners == design.places.index(place))
        for weight, lag, decay in zip(
            coefficients[design.n_fixed + own], design.lags[own], design.decays[own], strict=True
        ):
            weights[lag:] += weight * (1 - decay) * decay ** np.arange(len(weights) - lag)
        return weights

    def recursion(coefficients: Array, place: int) -> Array:
        weights = polynomial(coefficients, place)
        # An explosive estimate would let a draw grow without bound.
        radius = max(np.abs(np.roots(np.append(1, -weights[1:]))).max(initial=1), 1)
        return np.append(1, -weights[1:] / radius ** np.arange(1, len(weights)))

    own = recursion(restricted, 0)
    found = {0: [(np.ones(1), own)]}
    for place in echoes:
        column = design.places.index(place)
        numerator = polynomial(fit.coefficients[:, column], 0)
        at_once = fit.errors[:, column] @ fit.errors[:, 0] / (fit.noise[0] * fit.dof + 1e-300)
        found[place] = [
            *found[0],
            (numerator + at_once * own, recursion(fit.coefficients[:, column], place)),
        ]
    return found


@dataclass(frozen=True)
class Redrawing:
    """Evaluates ``measure`` on series in which the effect's errors at ``steps`` are drawn anew."""

    series: SeriesSet
    measure: Callable[[SeriesSet], float]
    null: NullModel
    steps: Array
    errors: Array
    responses: dict[int, list[Response]]
    batch_size: int = 10

    @property
    def statistic(self) -> float:
        """The measure on the series as they are."""
        return float(self.measure(self.series))

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Return the measure of ``size`` draws."""
        return np.array([self.measure(self._new_series(rng)) for _ in range(size)], float)

    def _new_series(self, rng: np.random.Generator) -> SeriesSet:
        observed, scales = self.series.standard
        centres = self.series.values - observed * scales
        values, shocks = observed.copy(), np.zeros(len(observed))
        shocks[self.steps] = self.null.new_errors(self.errors, rng) - self.errors
        for place, filters in self.responses.items():
            change = shocks
            for numerator, denominator in filters:
                change = lfilter(numerator, denominator, change)
            known = ~np.isnan(observed[:, place])
            values[known, place] = _with_ties(
                values[known, place] + change[known], observed[known, place]
            )
        return replace(self.series, values=values * scales + centres)


def _with_ties(drawn: Array, observed: Array) -> Array:
    """Give values that are next to each other by rank one value, wherever the observed ones tie."""
    order = np.argsort(drawn)
    _, counts = np.unique(observed, return_counts=True)
    tied = np.empty(len(drawn))
    tied[order] = np.repeat(
        np.add.reduceat(drawn[order], np.cumsum(counts) - counts) / counts, counts
    )
    return tied
