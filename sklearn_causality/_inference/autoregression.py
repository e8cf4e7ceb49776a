"""One fitted vector autoregression, from which spectra and spillovers are read."""

from dataclasses import dataclass

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import centre_groups
from sklearn_causality._numerics.least_squares import coefficients, orthonormalise, residuals
from sklearn_causality._numerics.spectral import causal_spectrum
from sklearn_causality._numerics.variance_shares import variance_shares
from sklearn_causality._tables.columns import complete_steps, control_columns, gather
from sklearn_causality._tables.question import Question, past_sources
from sklearn_causality._tables.rows import refuse_oversize, too_few_rows
from sklearn_causality._tables.series import SeriesSet

# A trace of noise keeps the Riccati equation solvable, and shares of variance defined, when a
# series is deterministic.
_TRACE_OF_NOISE = 1e-12


@dataclass(frozen=True)
class Autoregression:
    """Coefficients [lag - 1, effect, source] and the errors' covariance; any causes come last.

    For ``variance_shares``, both may have a first axis of windows.
    """

    weights: Array
    noise: Array
    n_causes: int = 0

    @classmethod
    def of(cls, slopes: Array, covariance: Array, n_causes: int = 0) -> Autoregression:
        """Take a regression's slopes [..., column, effect], whose columns run lag by lag."""
        n_series = slopes.shape[-1]
        weights = slopes.reshape(*slopes.shape[:-2], -1, n_series, n_series).mT
        return cls(weights, covariance + _TRACE_OF_NOISE * np.eye(n_series), n_causes)

    def spectrum(self, frequencies: Array) -> Array:
        """Return Geweke's measure from the causes to the first series, given the others."""
        return causal_spectrum(self.weights, self.noise, self.n_causes, frequencies)

    def variance_shares(self, horizon: int, generalized: bool, bands: Array) -> Array:
        """Split the forecast errors by shock: [..., all and then each band, cause, effect]."""
        return variance_shares(self.weights, self.noise, horizon, generalized, bands)


def fit_autoregression(series: SeriesSet, question: Question) -> Autoregression:
    """Fit every series on the past of all; the effect's equation is the question's full model."""
    places, order = series.informative, question.reach
    present, past = present_and_past(series, places, order)
    slopes = coefficients(past, present)
    sources = question.conditioning + question.tested
    used = np.array([source in sources for source in past_sources(places, order)])
    slopes[:, 0] = 0.0
    slopes[used, 0] = coefficients(past[:, used], present[:, 0])
    return with_errors(present, past, slopes, sum(place in series.causes for place in places))


def with_errors(present: Array, past: Array, slopes: Array, n_causes: int = 0) -> Autoregression:
    """Complete a regression's slopes with the covariance of what they leave."""
    errors = present - past @ slopes
    return Autoregression.of(slopes, errors.T @ errors / len(errors), n_causes)


def present_and_past(series: SeriesSet, places: list[int], order: int) -> tuple[Array, Array]:
    """Return some series and their lags, on complete rows and net of means and controls."""
    width = len(places) * order
    refuse_oversize(series, order, width, width)
    sources = [(place, 0) for place in places] + past_sources(places, order)
    controls = control_columns(series, series.control_levels)[0]
    steps = complete_steps(series, sources, controls)
    if len(steps) <= len(sources):
        raise too_few_rows(series, order, len(steps), len(sources) - 1)
    matrix = np.hstack([gather(series.standard[0], sources, steps), controls[steps]])
    n_means = len(centre_groups(matrix, series.timeline.group[steps]))
    fixed = orthonormalise(matrix[:, len(sources) :])[1]
    # The errors' covariance needs a spare row for each series.
    if len(steps) < (needed := len(sources) + n_means + fixed.shape[1]):
        raise too_few_rows(series, order, len(steps), needed - 2)
    matrix = residuals(fixed, matrix[:, : len(sources)])
    return matrix[:, : len(places)], matrix[:, len(places) :]
