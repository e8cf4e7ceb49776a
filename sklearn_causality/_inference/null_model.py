"""The null model: what the restricted columns say of the effect's mean and spread.

It tunes itself, whatever the user's settings, and it errs on the side of too many terms: a term
that is left out, and for which the cause is a proxy, becomes a false link. So it takes every term
that predicts the effect *or* the cause (double selection: Belloni, Chernozhukov and Hansen, 2014).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sklearn_causality._inference.aspects import Aspect
from sklearn_causality._inference.basis_search import BasisSearch
from sklearn_causality._inference.resampling import Resample
from sklearn_causality._inference.short_groups import are_short
from sklearn_causality._numerics.device import (
    Array,
    Device,
    DeviceArray,
    Features,
    held,
    subsample,
    to_host,
)
from sklearn_causality._numerics.gram import side_by_side
from sklearn_causality._numerics.groups import mean_reversion
from sklearn_causality._numerics.least_squares import (
    orthonormalise,
    residuals,
    unit_columns,
    whitener,
)
from sklearn_causality._tables.rows import LaggedRows

_SCREENED_ROWS = 20_000
_SCREENED_CELLS = 400_000
_SCREENED_CAUSES = 4
_EFFECT_LEVEL, _CAUSE_LEVEL = 0.1, 0.01
_CLEAR_SHARE = 0.01
_SLOW_EXCESS = 4.0
_VOLATILITY_DECAYS = (0.75, 0.95)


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
    both_nonlinear : bool
        Whether rows are grouped, and both the effect and the cause depend nonlinearly on the
        restricted columns.
    """

    aspect: Aspect
    basis: Features
    fitted: Array
    expected: Array
    errors: Array
    relevant: list[int]
    both_nonlinear: bool

    def redrawing(self, rows: LaggedRows) -> Resample:
        """Return what replaces the effect by one that depends on the restricted columns alone."""
        errors = (rows.effect - self.fitted) / np.sqrt(1 - self.basis.width / len(rows))
        return partial(_redraw, self.aspect, self.fitted, errors, self.expected)


def _redraw(
    aspect: Aspect,
    fitted: Array,
    errors: Array,
    expected: Array,
    rows: LaggedRows,
    rng: np.random.Generator,
) -> LaggedRows:
    return replace(rows, effect=aspect.redraw(rows.effect, fitted, errors, expected, rng))


def fit_null_model(rows: LaggedRows, aspect: Aspect) -> NullModel:
    """Choose the basis on a sample of the rows, and fit it on all of them."""
    effect, cause, group, device = rows.effect, rows.cause, rows.group, rows.device
    n_rows, n_restricted = rows.restricted.shape
    further = aspect.further_columns(rows)
    restricted = np.hstack([rows.restricted, further]) if further.size else rows.restricted
    lags = np.append(rows.restricted_lags, np.full(further.shape[1], 2))
    width = restricted.shape[1]
    sample = subsample(n_rows, max(min(_SCREENED_ROWS, _SCREENED_CELLS // width), 10 * width))
    search = BasisSearch(restricted[sample], lags)
    targets = [effect[sample]]
    search.add_terms(targets[0], _EFFECT_LEVEL)
    grouped, own = group[0] != group[-1], None
    if (
        grouped
        and not rows.pooled
        and not are_short(group)
        and search.nonlinear_share(targets[0]) > 0
    ):
        # A recording's mean is only estimated, which shifts its curve sideways and upward.
        offsets = np.column_stack([np.ones(n_rows), search.shifts(restricted, targets[0], device)])
        own = _by_group(offsets, group, device)
    for column in cause[sample, :_SCREENED_CAUSES].T:
        search.add_terms(column, _CAUSE_LEVEL)
    for target in aspect.further_targets(residuals(search.basis, targets[0])):
        targets.append(target)
        search.add_terms(target, _EFFECT_LEVEL)
    search.refine_curves()
    relevant = [column for column in search.relevant(targets[0]) if column < n_restricted]
    for columns in search.kernel_columns(relevant):
        search.add_kernel(np.column_stack([*targets, cause[sample, 0]]), columns)

    both_nonlinear = grouped and all(
        search.nonlinear_share(values[sample]) > _CLEAR_SHARE for values in (effect, cause[:, 0])
    )
    basis = held(search.basis, device)
    if own is not None:
        basis = _orthonormal(side_by_side([search.features(restricted, device), own]), sample)
    elif len(sample) < n_rows:
        basis = _orthonormal(search.features(restricted, device), sample)
    fitted = basis.times(basis.cross(effect))
    tested = aspect.tested(effect - fitted)
    expected = basis.times(basis.cross(tested))
    return NullModel(aspect, basis, fitted, expected, tested - expected, relevant, both_nonlinear)


def score_inflation(effect: Array, cause: Array, distribution: bool) -> Array:
    """Return how much more a score varies than its sign flips do, for each column of errors.

    Fitting a slow regressor that is built from past errors leaves a slow error in the fit, with
    which a slow cause then correlates by chance. The excess falls as one over the sum of their
    n (1 - autocorrelation); its constant is calibrated on independent autoregressions.
    """
    own, of_cause = mean_reversion(unit_columns(np.column_stack([effect, cause])), np.zeros(1))
    mean = 1 + _SLOW_EXCESS / (own + of_cause)
    if not distribution:
        return np.array([mean])
    averages = len(effect) * (1 - np.array(_VOLATILITY_DECAYS))
    return np.array([mean, mean + np.sum(_SLOW_EXCESS / (averages + of_cause)), mean])


def _by_group(columns: Array, group: Array, device: Device) -> Features:
    """Give each group its own copy of some columns."""
    labels = np.unique(group)

    def take(index: slice | Array) -> DeviceArray:
        member = group[index, None] == labels
        return device.put((member[:, :, None] * columns[index, None]).reshape(len(member), -1))

    return Features(take, len(group), len(labels) * columns.shape[1], device)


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
