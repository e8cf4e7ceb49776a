"""The search for what the groups of a panel share, and for a trend of each one's own."""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.panel_terms import Factor, PanelTerms
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    block_coordinates,
    stack_times,
    whitener,
)

# Power iterations for a factor that may not be there, and rounds of refining one that is.
_POWER_STEPS, _REFINEMENTS = 10, 2


class Gain(NamedTuple):
    """The mean chi-square that some coefficients gain, their number, and the slopes with them."""

    mean: float
    number: float
    slopes: Array

    def is_clear(self, by_chance: float = 1.0, score: float = tuned.SHARED_SCORE) -> bool:
        """Tell whether it is well above what chance gives, by Wilson and Hilferty's cube root."""
        ratio = self.mean / (tuned.GAIN_MARGIN * by_chance)
        return bool((np.cbrt(ratio) - 1) * np.sqrt(4.5 * self.number) > score)


class Regression:
    """The last of some columns, [column, row], on the others, net of a panel's terms.

    Where the terms are those of many windows, the results have a first axis that counts them.

    Attributes
    ----------
    within, net : ndarray
        The columns, net of the groups' terms and of all.
    used, weights, rank : ndarray
        The predictors in the model, what makes those that depend on no earlier one orthonormal,
        and their number.
    contrast : ndarray
        The combination of the columns that gives the ``errors``.
    """

    def __init__(self, terms: PanelTerms, columns: Array, used: Array | None = None) -> None:
        self.terms, self.columns, self.within = terms, columns, terms.within(columns)
        self.net = terms.net_of_dates(self.within)
        self.gram = self.net @ self.net.mT
        predictors = columns[:-1]
        sizes = (
            np.vecdot(predictors, predictors)
            if terms.inside is None
            else terms.inside[:, 0] @ predictors.T**2
        )
        # A column that the terms absorb leaves only rounding.
        self.floor = 1e3 * NEGLIGIBLE * np.maximum(sizes, 1)
        self._solve(np.arange(len(predictors)) if used is None else used)

    def _solve(self, used: Array) -> None:
        self.weights, self.used = _whiteners(self.gram, self.floor, used), used
        self._fit(self.weights.any(axis=-2).sum(axis=-1))

    def _fit(self, rank: Array) -> None:
        self.rank = rank
        self.dof = np.maximum(self.terms.slack.sum(axis=-1) - self.rank, 1.0)
        slopes = (self.gram[..., -1:, :-1] @ self.weights) @ self.weights.mT
        contrast = np.concatenate([-slopes, np.ones_like(slopes[..., :1])], axis=-1)
        self.contrast, self.errors = contrast[..., 0, :], stack_times(contrast, self.net)[..., 0, :]
        self.noise = np.vecdot(self.errors, self.errors) / self.dof + NEGLIGIBLE**2

    def without(self, columns: Array) -> Regression:
        """Fit again without some predictors, from the same products."""
        smaller = copy(self)
        smaller._solve(np.delete(np.arange(self.floor.shape[-1]), columns))
        return smaller

    def without_each(self, blocks: Array) -> Regression:
        """Drop each block of predictors in turn, along a first axis. None may depend on others."""
        smaller, spans = copy(self), block_coordinates(self.weights, blocks)
        smaller.weights = self.weights - (spans @ self.weights.T).mT @ spans
        smaller._fit(np.full(len(blocks), self.rank - blocks.shape[1]))
        return smaller

    @property
    def scaled(self) -> Array:
        """The errors at a common size, with outliers drawn in."""
        return (self.errors / np.sqrt(self.noise)).clip(-tuned.CLIP, tuned.CLIP)

    @property
    def room(self) -> int:
        """How many more terms each group can fit. Each costs its instruments two rows."""
        return max(int(self.terms.length) // 3, 2) - len(self.terms.of_groups)

    def gain(self, columns: Array) -> Gain:
        """Tell what coefficients of each group's own on some columns would gain."""
        terms = self.terms
        added = terms.with_own(columns).of_groups[-len(columns) :]
        overlaps = terms.runs.products(added, self.net).reshape(-1, len(self.net))
        gram = self.gram - overlaps.T @ overlaps
        weights = whitener(gram[self.used[:, None], self.used], self.floor[self.used])[1]
        explained = weights.T @ gram[self.used, -1]
        left = max(gram[-1, -1] - explained @ explained, 0.0)
        number = max(float(np.vdot(added * terms.date_slack, added)), 1e-6)
        noise = left / max(self.dof - number, 1) + NEGLIGIBLE * self.noise
        return Gain((self.noise * self.dof - left) / number / noise, number, weights @ explained)

    def under(self, terms: PanelTerms) -> Regression:
        """Fit the same columns with other terms."""
        return Regression(terms, self.columns, self.used)


def _whiteners(grams: Array, floors: Array, used: Array) -> Array:
    """Whiten the ``used`` columns; in a stack, with zeros for those that depend on others."""
    if grams.ndim == 2:
        kept = whitener(grams[used][:, used], floors[used])[1]
        weights = np.zeros((len(floors), kept.shape[1]))
        weights[used] = kept
        return weights
    weights = np.zeros((*floors.shape, len(used)))
    for padded, gram, floor in zip(weights, grams, floors, strict=True):
        own = _whiteners(gram, floor, used)
        padded[:, : own.shape[1]] = own
    return weights


def with_shared_terms(plain: Regression, lags: Array, own: Array, together: bool) -> Regression:
    """Add what the groups share, and their trends.

    ``lags`` has each predictor's, and ``own`` marks those of the effect. The groups may be known to
    move ``together``, where lags would hide that from the errors.
    """
    terms, long = plain.terms, lags > tuned.SHARED_ORDER
    absorbing = np.flatnonzero(long | ((lags > 0) & ~own))

    def with_shared(fit: Regression) -> Regression:
        found = with_factors(with_mean_shock(fit.without(absorbing), together)).terms
        return with_factors(fit if found is fit.terms else fit.under(found))

    fit, line = with_shared(plain), (terms.date / terms.n_dates)[None]
    # Without its recent lags, a slow cause would pass for a trend.
    if terms.length < 4 or not _need_trends(fit.without(np.flatnonzero(long)), line, own):
        return fit
    return with_shared(plain.under(terms.with_trends()))


def _need_trends(fit: Regression, line: Array, own: Array) -> bool:
    # A trend also gains by fitting the series' own swings. This follows the exact mean of that
    # gain for an autoregression of order 1, up to its value for a random walk. Further lags add
    # their own overfit.
    gain, length, own = fit.gain(line), fit.terms.length, own[fit.used]
    root = np.clip(gain.slopes[own].sum(), -0.9, 1)
    speed = length * (1 - root) / (1 + root) - 2 - 11 / length
    further = 4 * max(own.sum() - 1, 0) / max(length - own.sum(), 1)
    return gain.is_clear(1 + 3.8 / max(speed, 1.5) + further, tuned.TREND_SCORE)


def agreement(values: Array, date: Array) -> float:
    """Return how clearly the groups' values at one date correlate on average, as a z-score."""
    squares = values * values
    sums, sizes = np.bincount(date, values), np.bincount(date, squares)
    variance = max(2 * (sizes @ sizes - squares @ squares), 0) + 1e-9 * sizes.sum() ** 2 + 1e-300
    return float((sums @ sums - sizes.sum()) / np.sqrt(variance))


def with_mean_shock(fit: Regression, together: bool = False) -> Regression:
    """Take out date effects if the groups agree, and their loadings on that shock if those differ.

    Where all groups feel a shock, their mean shows it long before a principal component does.
    """
    terms, score = fit.terms, agreement(fit.scaled, fit.terms.date)
    if len(terms.runs) < 2 or terms.date_effects or not (together or score > tuned.SHARED_SCORE):
        return fit
    fit = fit.under(terms.with_date_effects())
    # A loading for each group costs short ones much of their power, so it takes more evidence.
    if not _has_room(fit) or score < tuned.SHARED_SCORE + tuned.LOADING_SCORE / terms.length:
        return fit
    mean = terms.by_date(fit.contrast @ fit.within) / np.maximum(terms.by_date(terms.slack), 1)
    differ = fit.gain(mean[None, terms.date]).is_clear(1 + tuned.SHORT_MARGIN / 5 / terms.length)
    return _with_factor(fit, mean) if differ else fit


def with_factors(fit: Regression) -> Regression:
    """Take out what the errors still share."""
    fit = with_mean_shock(fit)
    while _has_room(fit) and (factor := leading_factor(fit.terms, fit.scaled)) is not None:
        fit = _with_factor(fit, factor)
    return fit


def _has_room(fit: Regression) -> bool:
    # Each factor takes one group's worth of every date, and at least half must be left.
    most = min(tuned.MOST_FACTORS + fit.terms.date_effects, (len(fit.terms.runs) + 1) // 2)
    return fit.room > 0 and len(fit.terms.of_dates) < most


def leading_factor(terms: PanelTerms, errors: Array) -> Array | None:
    """Return the first principal component, by date, if noise could not make one as large."""
    runs = terms.runs
    matrix = csr_array(
        (errors, terms.date, np.append(runs.starts, runs.n_rows)), (len(runs), terms.n_dates)
    )
    # Any start will do that is no pattern of real data.
    flipped, factor = matrix.T, np.sin(np.arange(1.0, terms.n_dates + 1) ** 2)
    for _ in range(_POWER_STEPS):
        loadings = matrix @ factor
        loadings /= np.sqrt(loadings @ loadings) + 1e-300
        factor = flipped @ loadings
    size, squares = factor @ factor + 1e-300, errors * errors / np.maximum(terms.slack, 0.1)
    # Noise reaches Marchenko and Pastur's edge, for the groups and dates on which the component
    # rests. The memory that centring leaves in short groups is a spike that can reach further.
    across = terms.by_date(squares) @ factor**2 / size + 1e-300
    shape = runs.sums(squares) @ loadings**2 / across
    spike = max(tuned.SHORT_MARGIN / terms.length, np.sqrt(shape))
    return (
        factor if size > tuned.FACTOR_MARGIN * across * (1 + spike) * (1 + shape / spike) else None
    )


def _with_factor(fit: Regression, factor: Array) -> Regression:
    """Fit a factor, its loadings and the slopes in turn (Bai, 2009)."""
    terms, runs, grown = fit.terms, fit.terms.runs, fit
    for _ in range(_REFINEMENTS):
        errors, column = grown.contrast @ fit.net, terms.within(factor[terms.date])
        sizes = runs.sums(column * column)
        # A group that saw little of the factor gets a modest loading, not a wild one.
        found = Factor(
            grown.contrast, runs.sums(column * errors) / (sizes + 0.02 * sizes.mean() + 1e-300)
        )
        loadings = runs.spread(found.loadings)
        change = terms.by_date(loadings * (errors - loadings * column))
        factor = factor + change / (terms.by_date(loadings * loadings) + 1e-300)
        grown = fit.under(terms.with_factor(factor, found))
    return grown
