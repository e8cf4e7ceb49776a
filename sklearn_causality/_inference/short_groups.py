"""Tests on short recordings, where subtracting each one's mean would create a link.

A recording's mean contains its later noise, so centred lags correlate with centred errors
(Nickell, 1981). Instruments that use only the past and sum to zero in each recording remove the
means without that bias (Arellano and Bover, 1995; Hayakawa, 2009).
"""

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import earlier_sums, group_bounds, place_in_group
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    extend_basis,
    orthonormalise,
    whiten_stack,
)


def are_short(group: Array) -> bool:
    """Tell whether centring the groups would bias a test.

    The bias of a z-statistic is of the order of sqrt(groups / rows a group) (Nickell, 1981).
    """
    # A group of a row or two gives no row to a test.
    n_groups = int(np.count_nonzero(group_bounds(group)[1] > 2))
    return n_groups > 1 and n_groups**2 > tuned.SHORT_GROUP_BIAS**2 * len(group)


def instruments(columns: Array, group: Array) -> Array:
    """Return instruments that depend only on a row's past and sum to zero in each group."""
    place, sizes = place_in_group(group)[:, None], group_bounds(group)[1]
    later = np.repeat(sizes, sizes)[:, None] - 1 - place
    news = (place * columns - earlier_sums(columns, group)) / (place + 1) * later / (later + 1)
    # Pairing news with errors net of their later mean is the same as pairing this with errors.
    return news - earlier_sums(news / np.maximum(later, 1), group)


def panel_scores(
    effect: Array, restricted: Array, cause: Array, group: Array
) -> tuple[Array, Array]:
    """Return the cause's orthonormal directions, and a standard normal score for each."""
    restricted = orthonormalise(restricted)[1]
    cause = extend_basis(restricted, cause)
    own, tested = instruments(restricted, group), instruments(cause, group)
    inverse = np.linalg.pinv(own.T @ restricted)
    errors = effect - restricted @ (inverse @ (own.T @ effect))
    tested = tested - own @ (inverse.T @ (restricted.T @ tested))
    lost = len(group_bounds(group)[0]) + restricted.shape[1]
    # The floor guards against rare events that happened not to coincide.
    variances = np.maximum(errors**2, np.mean(errors**2) / 4)
    spread = (tested.T * variances) @ tested * len(effect) / (len(effect) - lost)
    ridge = 1e2 * NEGLIGIBLE * np.trace(spread) + 1e-300
    return cause, whiten_stack(tested.T @ errors, spread + ridge * np.eye(len(spread)))


def panel_bias(effect: Array, restricted: Array, cause: Array, group: Array) -> Array:
    """Return what centring adds to the effect's linear dependence on the cause, per unit of noise.

    Without it, a test that knows nothing of groups sees the evidence that the instruments give.
    """
    directions, scores = panel_scores(effect, restricted, cause, group)
    basis = orthonormalise(restricted)[1]
    errors = effect - basis @ (basis.T @ effect)
    spreads = np.sqrt(errors**2 @ directions**2)
    return directions @ (directions.T @ effect - spreads * scores) / (errors.std() + 1e-12)
