"""The statistic of the linear test, for any stack of causes, effects or windows.

It is a Wald test on orthonormal directions of the cause, net of the null model. The methods page
of the manual has its equations.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.crowding import crowding
from sklearn_causality._inference.linear_fit import Design, column_gains
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, whiten_stack

# Keeps an autocorrelation off ±1.
_INSIDE = 1 - 1e-6
# Hotelling's approximation can leave none, where a test still needs a finite critical value.
_LEAST_DOF = 1.5
# A row that the model fits on its own has no residual to scale up.
_LEAST_SLACK = 1e-3


class Scores(NamedTuple):
    """What the test needs. A last axis counts the tested directions; leading ones broadcast.

    ``scores`` are the directions times the effect, ``bias`` their mean with no link, and ``robust``
    their sandwich covariance. ``noise`` is the full model's error variance and ``dof`` its degrees
    of freedom. ``quartic`` is each direction's sum of fourth powers, and ``first`` and ``second``
    are its autocorrelations. ``slow_effect`` runs from 0 for noise to 1 for a random walk, and
    ``crowding`` is the share of variance that other persistent series add.
    """

    scores: Array
    bias: Array
    robust: Array
    noise: Array
    dof: Array
    n_rows: Array
    quartic: Array
    first: Array
    second: Array
    slow_effect: Array
    crowding: Array


class Wald(NamedTuple):
    """The F statistic and its degrees of freedom, for each nested test."""

    statistic: Array
    n_tested: Array
    dof: Array


def describe_directions(
    directions: Array, lags: Array, squares: Array | None = None
) -> tuple[Array, Array, Array]:
    """Return ``quartic``, ``first`` and ``second`` of unit-length directions [..., column, row].

    Joint causes share one figure a lag, which does not depend on their order.
    """
    squares = directions * directions if squares is None else squares
    first, second = (np.vecdot(directions[..., lag:], directions[..., :-lag]) for lag in (1, 2))
    if len(set(lags.tolist())) == len(lags):
        return np.vecdot(squares, squares), first, second
    _, starts, owner, sizes = np.unique(
        lags, return_index=True, return_inverse=True, return_counts=True
    )
    squares = np.add.reduceat(squares, starts, axis=-2)
    # For c normal columns, the sum is c (c + 2) / 3 times that of one.
    quartic = np.vecdot(squares, squares) * 3 / (sizes * (sizes + 2))
    first, second = (np.add.reduceat(each, starts, axis=-1) / sizes for each in (first, second))
    return quartic[..., owner], first[..., owner], second[..., owner]


def with_leverage(squares: Array, slack: Array) -> Array:
    """Scale up squared residuals, given one minus their leverage; see :func:`at_usual_leverage`.

    Dividing once is unbiased among equal variances. But a burst of volatility gives a few rows most
    of the leverage, and the fit then absorbs more of their errors.
    """
    # The floor seldom binds, and looking costs a quarter of applying it.
    slack = slack if slack.min() > _LEAST_SLACK else np.maximum(slack, _LEAST_SLACK)
    return squares / (slack * slack)


def at_usual_leverage(sandwiches: Array, dof: Array, n_rows: Array) -> Array:
    """Undo the second division for rows of a normal design's leverage, which need none."""
    return sandwiches * (dof / (n_rows + 2))[..., None, None]


def corrections(
    design: Design,
    coefficients: Array,
    covariance: Array,
    tested: Array,
    targets: Array,
    n_rows: float | Array,
    new_slow: float | Array = 0.0,
    own_slow: float | Array = 0.0,
) -> tuple[Array, Array, Array]:
    """Return the columns' bias, the targets' ``slow_effect``, and the ``tested`` blocks' crowding.

    The last series may have ``own_slow`` slow columns of time that the design does not tell of,
    ``new_slow`` of which are in no other series' model.
    """
    if not design.lags.all():
        # A series whose present is a column fits itself exactly, which says nothing of its memory.
        now, coefficients = np.flatnonzero(design.lags == 0), coefficients.copy()
        coefficients[..., design.n_fixed + now, design.owners[now]] = 0.0
    chosen = dict(design.null.chosen)
    own = np.array([chosen.get(place, 0.0) for place in design.places])
    own = own + np.multiply.outer(own_slow, np.arange(len(own)) == len(own) - 1)
    n_slow = np.asarray(new_slow + sum(term.slow_columns(n_rows) for term in design.null.time))
    n_terms = n_slow[..., None] + tuned.CHOSEN_TERM_EXCESS * own
    return (
        small_sample_bias(design, coefficients, covariance, n_rows, n_terms),
        slow_effects(design, coefficients, targets, n_rows),
        crowding(design, coefficients, tested, targets, n_rows),
    )


def small_sample_bias(
    design: Design, coefficients: Array, covariance: Array, n_rows: float | Array, n_terms: Array
) -> Array:
    """Return the mean of (column times error) with no link, [..., column, effect].

    A shock moves all later values of a slow series, and with them the mean and the fit that are
    taken out of its column, so the two correlate (Stambaugh, 1999). The product is minus the
    series' summed response to the shock, times the number of slow directions in the fit.
    ``coefficients`` are [..., column, series], ``covariance`` [..., series, effect], and
    ``n_terms`` [..., series] counts the slow columns of time.
    """
    length = np.asarray(n_rows)[..., None]
    turn = np.exp(-1j * tuned.RESPONSE_FREQUENCY / length)
    gains = column_gains(design.lags, design.decays, turn)
    identity = np.eye(len(design.places))
    gains, lagged = (
        identity[:, design.owners] * gains[..., None, :],
        coefficients[..., design.n_fixed :, :],
    )
    summed = gains.real.copy() @ lagged + 1j * (gains.imag.copy() @ lagged)
    reverting = identity - np.swapaxes(summed, -1, -2)
    response = np.linalg.solve(reverting + NEGLIGIBLE * identity, covariance).real
    slowness = np.linalg.inv(identity + reverting * (length[..., None] / tuned.HALF_SLOW_SPEED))
    n_slow_roots = np.clip(np.einsum("...ii", slowness).real, 0, len(identity))
    factor = ((3 + n_slow_roots) / 2)[..., None] + n_terms
    bias = np.zeros((*coefficients.shape[:-1], covariance.shape[-1]))
    bias[..., design.n_fixed :, :] = -(factor[..., None] * response)[..., design.owners, :]
    return bias


def slow_effects(
    design: Design, coefficients: Array, targets: Array, n_rows: float | Array
) -> Array:
    """Tell how nearly each target's own weights sum to one, [..., target]."""
    own = design.owners[:, None] == targets
    left = 1 - np.sum(coefficients[..., design.n_fixed :, targets] * own, axis=-2)
    speed = left * (np.asarray(n_rows)[..., None] + tuned.SLOW_EFFECT_ROWS)
    return 1 / (1 + (speed / tuned.HALF_SLOW_SPEED) ** 2)


def wald(given: Scores, ends: Array) -> Wald:
    """Test the leading ``ends`` directions, for each of ``ends``."""
    dof, n_rows, noise = given.dof[..., None], given.n_rows[..., None], given.noise[..., None]
    noise = noise + 1e-300
    own_dof, prior = _robust_dof(given.quartic, dof, n_rows), _prior_rows(given)[..., None]
    trust = own_dof / (own_dof + prior)
    inflation = slow_inflation(given)

    scale = np.sqrt(trust * inflation)
    doubt = np.sqrt(tuned.BIAS_DOUBT) * given.bias
    covariance = (
        given.robust * scale[..., None] * scale[..., None, :]
        + doubt[..., None] * doubt[..., None, :]
    )
    diagonal = np.einsum("...ii->...i", covariance)
    diagonal += (1 - trust + NEGLIGIBLE) * inflation * noise + NEGLIGIBLE * diagonal
    centred = given.scores - given.bias
    robust = np.cumsum(whiten_stack(centred, covariance) ** 2, axis=-1)

    # The same with the least classical variance, by Sherman and Morrison's formula.
    least = tuned.LEAST_VARIANCE_SHARE * noise * inflation
    plain, cross, doubted = np.cumsum(
        np.array([centred**2, centred * doubt, doubt**2]) / least, axis=-1
    )
    chi_square = np.minimum(robust, plain - cross**2 / (1 + doubted))[..., ends - 1]

    # Hotelling's approximation, for a covariance that is part robust and part classical.
    mean_dof = ends / np.cumsum(1 / own_dof, axis=-1)[..., ends - 1]
    joint_dof = np.minimum(mean_dof * 1.5 * (ends + 1) / (ends + 2), dof)
    share, total_dof = _blended_dof(joint_dof, prior, dof)
    lost = share * (ends - 1)
    left = np.maximum(total_dof - lost, _LEAST_DOF)
    return Wald(np.maximum(chi_square, 0) / ends * left / (left + lost), ends, left)


def sum_variances(given: Scores, weights: Array) -> tuple[Array, Array]:
    """Return the variance and degrees of freedom that :func:`wald` gives some sums of scores.

    ``given`` are those of one question. ``weights`` [sum, leading direction] have unit length.
    """
    count, squares = weights.shape[1], weights * weights
    dof, noise = given.dof.item(), given.noise.item()
    quartic, inflation = (
        squares @ each.ravel()[:count] for each in (given.quartic, slow_inflation(given))
    )
    own_dof, prior = _robust_dof(quartic, dof, given.n_rows.item()), _prior_rows(given).item()
    robust = given.robust.reshape(given.robust.shape[-2:])[:count, :count]
    blend = (own_dof * np.vecdot(weights @ robust, weights) + prior * noise) / (own_dof + prior)
    variance = np.maximum(blend, tuned.LEAST_VARIANCE_SHARE * noise) * inflation
    variance += tuned.BIAS_DOUBT * (weights @ given.bias.ravel()[:count]) ** 2
    return variance, np.maximum(_blended_dof(own_dof, prior, dof)[1], _LEAST_DOF)


def _robust_dof(quartic: Array, dof: Array, n_rows: Array) -> Array:
    """Return Satterthwaite's dof of each robust variance."""
    return dof / n_rows / np.maximum(quartic, 1 / n_rows)


def _prior_rows(given: Scores) -> Array:
    """Return the weight of the classical variance, which a much larger robust one refutes."""
    robust = np.einsum("...ii", given.robust) / given.robust.shape[-1]
    excess = np.maximum(robust / (given.noise + 1e-100) - 1, 0) / tuned.REFUTING_EXCESS
    return tuned.PRIOR_ROWS / (1 + given.dof / tuned.FADING_ROWS) / (1 + excess**2)


def _blended_dof(robust_dof: Array, prior: Array, dof: Array) -> tuple[Array, Array]:
    """Return the robust variance's squared share of the blend, and the blend's dof."""
    share = (robust_dof / (robust_dof + prior)) ** 2
    return share, 1 / (share / robust_dof + (1 - share) / dof)


def slow_inflation(given: Scores) -> Array:
    """Return how much more each score varies where its direction, or the effect, is slow."""
    squares = _squared_autocorrelations(given.first, given.second)
    of_effect = (tuned.SLOW_EFFECT_EXCESS * given.slow_effect + given.crowding)[..., None]
    return 1 + tuned.SLOW_EXCESS * squares / given.n_rows[..., None] + of_effect


def _squared_autocorrelations(first: Array, second: Array) -> Array:
    """Sum the squares of the autocorrelations at lags 1, 2, ..., as two of them imply."""
    first = first * _INSIDE
    older = ((second - first**2) / (1 - first**2)).clip(-_INSIDE, _INSIDE)
    newer = first * (1 - older)
    both = 2 * newer * older / (1 - older)
    total = (1 + first**2 - newer**2 + both * (first - newer)) / (
        1 - newer**2 - older**2 - both * newer
    )
    return total - 1


def log_pvalues(tests: Wald) -> Array:
    """Return the log p-value of each nested test, allowing for their number.

    The k-th test gets a share of the level that falls as 1 / k², since recent lags are the
    likeliest (weighted Bonferroni, in Šidák's form). The least of them is the p-value.
    """
    shape, other = tests.dof / 2, tests.n_tested / 2
    left = np.maximum(1 / (1 + tests.statistic * other / shape), 1e-300)
    pvalues = special.betainc(shape, other, left)
    logs = np.log(np.maximum(pvalues, 1e-300))
    if pvalues.min() <= 1e-300:
        # Where the p-value underflows, the leading term of its series keeps links in order.
        tail = shape * np.log(left) - np.log(shape) - special.betaln(shape, other)
        logs = np.where(pvalues > 1e-300, logs, np.minimum(tail, logs))
    if len(other) == 1:
        return logs
    return with_share(logs, order_shares(len(other)))


def order_shares(count: int) -> Array:
    """Return the share of the level that each of ``count`` nested tests gets."""
    shares = 1 / np.arange(1, count + 1) ** 2
    return shares / shares.sum()


def with_share(logs: Array, shares: Array) -> Array:
    """Return the log p-values of tests that get only a share of the level, by Šidák's rule."""
    pvalues = np.exp(logs).clip(1e-300, 1 - 1e-16)
    return np.where(
        pvalues > 1e-300, np.log(-np.expm1(np.log1p(-pvalues) / shares)), logs - np.log(shares)
    )


def nested_ends(lags: Array, scan: bool) -> Array:
    """Return the number of columns in each nested test: one test a lag, or just one in all."""
    return (
        np.append(np.flatnonzero(np.diff(lags)) + 1, len(lags)) if scan else np.array([len(lags)])
    )


def at_the_extremes(measures: Array, logs: Array) -> Array:
    """Give an exact full model the smallest p-value, and an exact restricted model p = 1."""
    return np.where(np.isinf(measures), -np.inf, np.where(measures == 0, 0.0, logs))


def classical_f_test(measure: float, n_tested: int, dof: int) -> tuple[float, float]:
    """Return the classical F statistic and its p-value; ``dof`` is the full model's."""
    statistic = np.expm1(measure) * dof / n_tested
    return float(statistic), float(special.fdtrc(n_tested, dof, statistic))
