"""Cross-validated kernel ridge regression on a grid, from one factor a width."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from sklearn_causality._numerics.device import Array, Device, Features, held, to_host
from sklearn_causality._numerics.gram import (
    AUTOMATIC_RANK,
    GramFactor,
    factor_gram,
    gaussian,
    thin_factor,
    whole_gram,
)
from sklearn_causality._numerics.least_squares import invert_lower, shifted_factor

Folds = list[tuple[Array, Array]]

# An error e in the Gram matrix's diagonal moves the mean squared error by about 2 e / alpha.
_ACCURACY = 1e-5
# One reduction to tridiagonal form costs about this many Cholesky factorisations.
_FEW_ALPHAS = 3
_MOST_HELD_FOLDS = 20
# A rough search has this rank for each root of the rows, and resolves one part in this many, plus
# a tenth of the rows. On average its choice is then 1% worse than the grid's best.
_ROUGH_RANK, _ROUGH_ROWS = 4.0, 1000
_ROUGH_POOL = 1000  # the rows among which it seeks landmarks


@dataclass(frozen=True)
class RidgeSearch:
    """The errors of a grid, indexed [alpha, gamma, fold], and the refit at its best point."""

    errors: Array
    train_error: float
    landmarks: Array | None
    weights: Array

    @property
    def cv_error(self) -> float:
        """The cross-validated mean squared error at the best point."""
        return float(self.errors.mean(axis=2).min())


def ridge_path(gram: Array, target: Array, alphas: Array) -> Array:
    """Solve (gram + alpha I) w = target, with a column of the result for each alpha."""
    size = len(gram)
    # Rounding can leave a Gram matrix slightly indefinite.
    alphas = np.maximum(alphas, 1e-14 * np.trace(gram) + 1e-300)
    if len(alphas) <= _FEW_ALPHAS or size < 3:
        solutions = []
        for alpha in alphas:
            shifted = np.array(gram.T, order="F")
            shifted[np.diag_indices(size)] += alpha
            solutions.append(lapack.dposv(shifted, target, lower=True, overwrite_a=True)[1])
        return np.column_stack(solutions)
    # In tridiagonal form each further alpha costs O(size), at a quarter of the price of the
    # eigenvectors.
    packed, diagonal, beside, scales, _ = lapack.dsytrd(gram.T, lower=True, lwork=24 * size)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(columns: Array, way: str) -> Array:
        turned = lapack.dormqr("L", way, reflectors, scales, columns[1:], lwork=columns.shape[1])
        return np.vstack([columns[:1], turned[0]])

    rotated = rotate(target[:, None], "T")
    # One system holds them all, with no coupling between one alpha's block and the next.
    coupling = np.tile(np.append(beside, 0.0), len(alphas))[:-1]
    shifted = (diagonal + alphas[:, None]).ravel()
    solved = lapack.dptsv(shifted, coupling, np.tile(rotated, (len(alphas), 1)))[2]
    return rotate(solved.reshape(len(alphas), size).T, "N")


def search_ridge(
    points: Array,
    target: Array,
    alphas: Array,
    gammas: list[float | None],
    folds: Folds,
    max_rank: int,
    device: Device,
) -> RidgeSearch:
    """Cross-validate every alpha and gamma (None is the linear kernel), and refit the best."""
    errors = np.full((len(alphas), len(gammas), len(folds)), np.inf)
    partition, tolerance = _is_partition(folds, len(points)), _ACCURACY * alphas.min()
    one_point = errors.shape[:2] == (1, 1) and (partition or not folds)
    for column, gamma in enumerate(gammas):
        factor: GramFactor | None = None
        if gamma is not None:
            factor = (thin_factor if one_point else factor_gram)(points, gamma, tolerance, max_rank)
            if factor is None:
                return _whole_fit(points, target, float(alphas[0]), gamma, folds)
        features = held(points, device) if factor is None else factor.features(device)
        errors[:, column], moments = _fold_errors(features, target, alphas, folds, partition)
        # On a tie the first point wins, alpha varying slowest, as in GridSearchCV.
        row, best_column = divmod(int(errors.sum(axis=2).argmin()), len(gammas))
        if best_column == column:
            leader = row, factor, features, moments
    row, factor, features, moments = leader
    gram, cross = moments or features.moments(target)
    weights = ridge_path(gram, cross, alphas[row, None])
    error = float(_squared_errors(gram, cross, target @ target, weights)[0]) / len(target)
    if factor is None:
        return RidgeSearch(errors, error, None, weights[:, 0])
    return RidgeSearch(errors, error, points[factor.pivots], factor.unmixing @ weights[:, 0])


def rough_errors(
    points: Array, target: Array, alphas: Array, gammas: list[float], folds: Folds, device: Device
) -> Array:
    """Cross-validate a grid on thin factors, well enough to choose a point of it."""
    n_rows, n_columns = points.shape
    rank = min(2 * n_columns + int(_ROUGH_RANK * n_rows**0.5), AUTOMATIC_RANK)
    partition, errors = _is_partition(folds, n_rows), []
    for gamma in gammas:
        factor = factor_gram(points, gamma, 1 / (_ROUGH_ROWS + n_rows / 10), rank, _ROUGH_POOL)
        errors.append(_fold_errors(factor.features(device), target, alphas, folds, partition)[0])
    return np.stack(errors, axis=1)


def _whole_fit(
    points: Array, target: Array, alpha: float, gamma: float, folds: Folds
) -> RidgeSearch:
    """Fit all rows once. A fold's errors follow from its block of the inverse."""
    root = invert_lower(shifted_factor(whole_gram(points, gamma), alpha)).T
    dual = root @ (target @ root)
    left_out = [lapack.dposv((own := root[test]) @ own.T, dual[test])[1] for _, test in folds]
    errors = np.array([[[each @ each / len(each) for each in left_out]]])
    return RidgeSearch(errors, alpha**2 * float(dual @ dual) / len(dual), points, dual)


def predict_ridge(
    points: Array, landmarks: Array | None, weights: Array, gamma: float, device: Device
) -> Array:
    """Evaluate a fitted model, block by block."""
    if landmarks is None:
        return points @ weights
    placed = device.put(landmarks)
    return Features(
        lambda index: gaussian(device.put(points[index]), placed, gamma, device.xp),
        len(points),
        len(landmarks),
        device,
    ).times(weights)


def _fold_errors(
    features: Features, target: Array, alphas: Array, folds: Folds, partition: bool
) -> tuple[Array, tuple[Array, Array] | None]:
    """Return the errors, [alpha, fold], and the moments of all rows if they came for free."""
    errors = np.empty((len(alphas), len(folds)))
    if not folds:
        return errors, None
    if features.width > max(len(train) for train, _ in folds):
        # With more features than training rows, the rows' own Gram matrix is the smaller.
        whole = to_host(features.take(slice(None)))
        gram = whole @ whole.T
        for fold, (train, test) in enumerate(folds):
            band = gram[train]
            duals = ridge_path(band.take(train, axis=1), target[train], alphas)
            errors[:, fold] = np.mean((target[test] - (duals.T @ band)[:, test]) ** 2, axis=1)
        return errors, None
    tests = (features.moments(target, test) for _, test in folds)
    total: Any = None
    if partition:
        # One pass over the rows: each fold trains on the total less its own part.
        parts = list(tests)
        tests = (part for part in parts)
        total = sum(gram for gram, _ in parts), sum(cross for _, cross in parts)
    for fold, ((train, test), (test_gram, test_cross)) in enumerate(zip(folds, tests, strict=True)):
        gram, cross = (
            (total[0] - test_gram, total[1] - test_cross)
            if total
            else features.moments(target, train)
        )
        weights = ridge_path(gram, cross, alphas)
        errors[:, fold] = _squared_errors(
            test_gram, test_cross, target[test] @ target[test], weights
        ) / len(test)
    return errors, total


def _is_partition(folds: Folds, n_rows: int) -> bool:
    if not 0 < len(folds) <= _MOST_HELD_FOLDS:
        return False
    tested = np.bincount(np.concatenate([test for _, test in folds]), minlength=n_rows)
    return bool((tested == 1).all()) and all(
        (np.bincount(np.concatenate(fold), minlength=n_rows) == 1).all() for fold in folds
    )


def _squared_errors(gram: Array, cross: Array, total: Array, weights: Array) -> Array:
    explained = 2 * cross @ weights - np.einsum("ij,ij->j", weights, gram @ weights)
    return np.maximum(total - explained, 0.0)
