"""One fitted vector autoregression, from which spectra are read."""

from dataclasses import dataclass

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import centre_groups
from sklearn_causality._numerics.least_squares import coefficients, orthonormalise, residuals
from sklearn_causality._numerics.spectral import causal_spectrum
from sklearn_causality._tables.columns import complete_steps, control_columns, gather
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.question import Question, past_sources
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class Autoregression:
    """Coefficients [lag - 1, effect, source] and the errors' covariance; the causes come last."""

    weights: Array
    noise: Array
    n_causes: int

    def spectrum(self, frequencies: Array) -> Array:
        """Return Geweke's measure from the causes to the first series, given the others."""
        return causal_spectrum(self.weights, self.noise, self.n_causes, frequencies)


def fit_autoregression(series: SeriesSet, question: Question) -> Autoregression:
    """Fit every series on the past of all; the effect's equation is the question's full model."""
    places, order = series.informative, question.reach
    past = past_sources(places, order)
    sources = [(place, 0) for place in places] + past
    controls = control_columns(series, series.control_levels)[0]
    steps = complete_steps(series, sources, controls)
    if len(steps) <= len(sources):
        raise TooFewRowsError(
            f"Too few rows: the spectrum needs more than {len(sources)} that are complete in "
            f"all series, but there are {len(steps)}. Use more rows or fewer lags."
        )
    matrix = np.hstack([gather(series.standard[0], sources, steps), controls[steps]])
    centre_groups(matrix, series.timeline.group[steps])
    matrix = residuals(orthonormalise(matrix[:, len(sources) :])[1], matrix[:, : len(sources)])
    targets, design = matrix[:, : len(places)], matrix[:, len(places) :]
    weights = coefficients(design, targets)
    used = np.array([source in question.conditioning + question.tested for source in past])
    weights[:, 0] = 0.0
    weights[used, 0] = coefficients(design[:, used], targets[:, 0])
    errors = targets - design @ weights
    # A trace of noise keeps the Riccati equation solvable when a series is deterministic.
    noise = errors.T @ errors / len(steps) + 1e-12 * np.eye(len(places))
    n_causes = sum(place in series.causes for place in places)
    return Autoregression(
        weights.reshape(order, len(places), -1).transpose(0, 2, 1), noise, n_causes
    )
