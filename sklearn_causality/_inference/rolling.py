"""Linear tests on many overlapping windows at once."""

import numpy as np

from sklearn_causality._inference.linear_tests import leverage_weights, nested_scores
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import orthonormalise

_WINDOWS_AT_ONCE = 96
# A window whose Gram matrix is this far from its batch's first is left to a separate fit.
_LEAST_PIVOT = 1e-5


def compare_in_windows(
    matrix: Array, n_tested: int, starts: Array, stops: Array, scored: Array
) -> tuple[Array, Array, Array]:
    """Compare the restricted and the full model on ``matrix[start:stop]``, for each window.

    The columns are the restricted ones, ``n_tested`` of the cause, and the effect. Returns the
    nested errors (restricted first), the nested score statistics, and the restricted model's
    degrees of freedom. Scores may be skipped where ``scored`` is False, and windows that are
    close to singular get NaN.
    """
    errors = np.full((len(starts), n_tested + 1), np.nan)
    scores = np.full((len(starts), n_tested), np.nan)
    wide = np.flatnonzero(stops - starts > matrix.shape[1] + 2)
    for part in row_slices(len(wide), _batch_size(starts, stops)):
        batch = wide[part]
        first = starts[batch[0]]
        rows = matrix[first : stops[batch[-1]]]
        result = _compare_batch(
            rows, n_tested, starts[batch] - first, stops[batch] - first, bool(scored[batch].any())
        )
        if result is not None:
            errors[batch], scores[batch] = result
    return errors, scores, stops - starts - (matrix.shape[1] - n_tested)


def window_reversion(series: Array, starts: Array, stops: Array) -> Array:
    """Return n (1 - lag-one autocorrelation) of each column in each window, skipping NaN."""

    def sums(values: Array, first: Array) -> Array:
        padded = np.vstack([np.nan_to_num(values), np.zeros(values.shape[1])])
        return np.add.reduceat(padded, np.column_stack([first, stops]).ravel())[::2]

    present = ~np.isnan(series)
    levels = series - series[present.argmax(axis=0), np.arange(series.shape[1])]
    changes = sums(np.diff(levels, axis=0, prepend=0.0) ** 2, starts + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        counts = sums(present, starts)
        variances = sums(levels**2, starts) / counts - (sums(levels, starts) / counts) ** 2
        return changes / (2 * variances)


def _batch_size(starts: Array, stops: Array) -> int:
    """Batch only windows that mostly overlap; others would multiply zeros."""
    if len(stops) < 2:
        return 1
    step = max((stops[-1] - stops[0]) / (len(stops) - 1), 1)
    return int(np.clip(2 * (stops[0] - starts[0]) / step, 1, _WINDOWS_AT_ONCE))


def _compare_batch(
    rows: Array, n_tested: int, starts: Array, stops: Array, scored: bool
) -> tuple[Array, Array] | None:
    # The triangular change of basis that makes the first window orthonormal keeps the models
    # nested, and leaves every window's Gram matrix well conditioned, on prices too.
    centred = rows - rows[: stops[0]].mean(axis=0)
    kept, _, weights = orthonormalise(centred[: stops[0]])
    if len(kept) < rows.shape[1]:
        return None
    columns = np.vstack([np.full(len(rows), stops[0] ** -0.5), weights.T @ centred.T])
    width, split = len(columns), len(columns) - 1 - n_tested
    inside = (np.arange(len(rows)) >= starts[:, None]) & (np.arange(len(rows)) < stops[:, None])
    later, sooner = np.tril_indices(width)
    products = columns[later] * columns[sooner]
    unpack = np.empty((width, width), dtype=np.intp)
    unpack[later, sooner] = unpack[sooner, later] = np.arange(len(later))
    grams = (inside.astype(float) @ products.T).take(unpack, axis=1)
    try:
        factors = np.linalg.cholesky(grams)
    except np.linalg.LinAlgError:
        return None
    pivots = np.diagonal(factors, axis1=1, axis2=2) ** 2
    sound = (pivots > _LEAST_PIVOT * np.maximum(np.diagonal(grams, axis1=1, axis2=2), 1)).all(1)

    # The effect's column was mixed with the cause's; undo that to get the effect itself.
    mixing = np.append(0.0, np.linalg.inv(weights)[:, -1])
    gains = (mixing @ factors)[:, split:]
    errors = np.where(sound[:, None], np.cumsum(gains[:, ::-1] ** 2, axis=1)[:, ::-1], np.nan)
    scores = np.full((len(starts), n_tested), np.nan)
    if not scored:
        return errors, scores
    inverses = _invert_lower_stack(factors)
    residuals = np.einsum("wk,wkj->wj", gains, inverses[:, split:]) @ columns
    own = inverses[:, :split, :split]
    pairs = slice(split * (split + 1) // 2)
    precisions = (own.transpose(0, 2, 1) @ own)[:, later[pairs], sooner[pairs]]
    leverages = (precisions * (2 - (later == sooner)[pairs])) @ products[pairs]
    variances = residuals**2 * leverage_weights(1 - leverages) * inside
    tested = inverses[:, split:-1]
    spreads = tested @ (variances @ products.T).take(unpack, axis=1) @ tested.transpose(0, 2, 1)
    noise = errors[:, 0] / (stops - starts - split)
    scores[sound] = nested_scores(gains[sound, :-1], spreads[sound], noise[sound])
    return errors, scores


def _invert_lower_stack(factors: Array) -> Array:
    """Invert many small triangular matrices by substitution; NumPy has no routine for it."""
    inverses = np.zeros_like(factors)
    for row in range(factors.shape[1]):
        inverses[:, row, :row] = -(factors[:, row, None, :row] @ inverses[:, :row, :row])[:, 0]
        inverses[:, row, row] = 1.0
        inverses[:, row] /= factors[:, row, row, None]
    return inverses
