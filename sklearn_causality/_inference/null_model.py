"""The null model: what the restricted columns say of the effect's mean and spread.

It tunes itself, whatever the user's settings, and it errs on the side of too many terms: a term
that is left out, and for which the cause is a proxy, becomes a false link. So it takes every term
that predicts the effect *or* the cause (double selection: Belloni, Chernozhukov and Hansen, 2014).
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.aspects import MEAN, NO_TERMS, Aspect, Further, usual_spread
from sklearn_causality._inference.basis_search import BasisSearch
from sklearn_causality._inference.siblings import ALONE, Siblings
from sklearn_causality._numerics.device import (
    Array,
    Features,
    held,
    subsample,
    to_host,
)
from sklearn_causality._numerics.least_squares import (
    orthonormalise,
    residuals,
    sum_of_squares,
    whitener,
)
from sklearn_causality._tables.rows import LaggedRows


@dataclass(frozen=True)
class NullModel:
    """An orthonormal basis of functions of the restricted columns, and what it leaves.

    Attributes
    ----------
    fitted : ndarray of shape (n_rows,)
        The fit of the effect's mean.
    expected, errors : ndarray of shape (n_rows, n_tested)
        The fit of each column that the aspect tests, and what that leaves.
    relevant : list of int
        The restricted columns, those that matter most first.
    linear : bool
        Whether the basis is just the columns themselves.
    words : str
        What it holds.
    n_joint : int
        The number of its kernel columns.
    """

    aspect: Aspect
    basis: Features
    fitted: Array
    expected: Array
    errors: Array
    relevant: list[int]
    linear: bool = True
    words: str = ""
    n_joint: int = 0

    @property
    def joint_odds(self) -> float:
        """How much likelier this model makes it that a cause acts together with other series."""
        left = np.var(self.errors[:, 0])
        noisy = left / (left + tuned.HALF_MISFIT * np.var(self.fitted) + 1e-300)
        return 1 + tuned.JOINT_ODDS * noisy * self.n_joint / (self.n_joint + tuned.HALF_JOINT)

    def without(self, bias: Array) -> NullModel:
        """Move a bias, given per unit of noise, from the errors of the mean into the fit."""
        net = (bias - self.basis.times(self.basis.cross(bias))) * self.errors[:, 0].std()
        errors = np.column_stack([self.errors[:, 0] - net, self.errors[:, 1:]])
        return replace(self, fitted=self.fitted + net, errors=errors)

    def new_errors(self, errors: Array, rng: np.random.Generator) -> Array:
        """Draw errors with no link.

        The fit has absorbed some of the noise. Like the real errors, new ones must add none to
        it, and have the same size (Freedman and Lane, 1983).
        """
        drawn = self.aspect.redraw(errors, self.expected, rng)
        drawn = drawn - self.basis.times(self.basis.cross(drawn))
        return drawn * np.sqrt((errors @ errors) / (drawn @ drawn + 1e-300))

    def new_effect(self, errors: Array, rows: LaggedRows, rng: np.random.Generator) -> LaggedRows:
        """Replace the effect of a measure's rows, and leave their other columns as they are."""
        drawn = self.fitted + self.new_errors(errors, rng)
        return replace(rows, effect=self.aspect.as_observed(drawn, rows.effect))


def fit_null_model(
    rows: LaggedRows, aspect: Aspect, terms: Further = NO_TERMS, siblings: Siblings = ALONE
) -> NullModel:
    """Choose the basis on a sample of the rows, and fit it on all of them."""
    effect, cause, device = rows.effect, rows.cause, rows.device
    n_rows, n_restricted = rows.restricted.shape
    restricted = np.hstack([rows.restricted, terms.columns]) if terms.lags else rows.restricted
    further = aspect.further_columns(rows, restricted)
    restricted = np.hstack([restricted, further.columns]) if further.lags else restricted
    lags = np.array([*rows.restricted_lags, *terms.lags, *further.lags])
    width = restricted.shape[1]
    sample = subsample(
        n_rows, max(min(tuned.SCREENED_ROWS, tuned.SCREENED_CELLS // width), 10 * width)
    )
    points, targets = restricted[sample], [effect[sample]]

    def for_the_effect() -> BasisSearch:
        search = BasisSearch(points, lags, siblings)
        search.add_terms(targets[0], tuned.EFFECT_TERM_LEVEL)
        return search

    search = copy(siblings.share("terms", [points, lags, *targets], for_the_effect))
    for column in cause[sample, : tuned.SCREENED_CAUSES].T:
        search.add_terms(column, tuned.CAUSE_TERM_LEVEL)
    for target in aspect.further_targets(residuals(search.basis, targets[0])):
        targets.append(target)
        search.add_terms(target, tuned.EFFECT_TERM_LEVEL)
    search.refine_curves()
    relevant = [column for column in search.relevant(targets[0]) if column < n_restricted]
    for columns in search.kernel_columns(relevant):
        search.add_kernel(np.column_stack([*targets, cause[sample, 0]]), columns)

    basis = held(search.basis, device)
    if len(sample) < n_rows:
        basis = _orthonormal(search.features(restricted, device), sample)
    fitted = basis.times(basis.cross(effect))
    tested = aspect.tested(effect - fitted)
    expected = basis.times(basis.cross(tested))
    return NullModel(
        aspect,
        basis,
        fitted,
        expected,
        tested - expected,
        relevant,
        not search.words(),
        "; ".join([*terms.words, *further.words, *search.words()]),
        sum(directions.shape[1] for *_, directions in search.kernels),
    )


def with_cause_held(rows: LaggedRows) -> LaggedRows:
    """Count the cause among the restricted columns, so that a model of the mean takes it in."""
    lags = np.append(rows.restricted_lags, rows.cause_lags)
    return replace(rows, restricted=rows.full, restricted_lags=lags, cause=rows.cause[:, :1])


def mean_errors(
    rows: LaggedRows, terms: Further = NO_TERMS, bias: Array | None = None
) -> tuple[Array, str]:
    """Return the errors of a model of the mean, each as large as its row's noise, and its words.

    The terms are chosen with the errors at an even size, or they would chase those of a crisis.
    """
    columns = [np.ones(len(rows)), rows.restricted, *[terms.columns] * bool(terms.lags)]
    errors = residuals(orthonormalise(np.column_stack(columns))[1], rows.effect)
    even = rows.effect - errors + errors / usual_spread(errors, rows.group)
    # A column that is held already stands in for the cause, whose own terms are not needed.
    null = fit_null_model(replace(rows, effect=even, cause=rows.restricted[:, :1]), MEAN, terms)
    basis, effect = null.basis, rows.effect
    if bias is not None:
        effect = effect - bias * errors.std()
    leverage = np.concatenate([sum_of_squares(to_host(block).T) for _, block in basis.blocks()])
    errors = effect - basis.times(basis.cross(effect))
    return errors / np.sqrt(np.maximum(1 - leverage, tuned.LEAST_SLACK)), null.words


def _orthonormal(features: Features, sample: Array) -> Features:
    """Orthonormalise features on all rows."""

    def mixed(weights: Array) -> Features:
        placed = features.device.put(weights)
        return replace(
            features, take=lambda index: features.take(index) @ placed, width=weights.shape[1]
        )

    # The sample's triangle leaves the Gram matrix of all rows well conditioned. A column that
    # the sample cannot tell from others, such as a rare flag, may still differ elsewhere.
    kept, _, rough = orthonormalise(to_host(features.take(sample)))
    rough = np.hstack([rough, np.delete(np.eye(len(rough)), kept, axis=1)])
    gram = mixed(rough).moments(np.zeros(features.n_rows))[0]
    return mixed(rough @ whitener(gram, 1e-10 * gram.diagonal())[1]).kept()
