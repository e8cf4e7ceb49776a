"""Squares and products of the columns, and the screen that shortlists them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sklearn_causality.formula._compound import AnyTerm, Factor, Flag, Product
from sklearn_causality.formula._evaluator import BATCH_ELEMENTS
from sklearn_causality.formula._refit import term_values
from sklearn_causality.formula._space import Space
from sklearn_causality.formula._terms import PLAIN, Forms, framed_term

Pair = tuple[int, int]  # Positions of two factors; equal for a square.


class Pairs:
    """The second-order terms that a space allows. There are too many to correlate them all."""

    def __init__(self, forms: Forms, flags: Sequence[Flag], X: np.ndarray, space: Space) -> None:
        numbers = [
            framed_term(column, PLAIN, *ends)
            for column, ends in enumerate(forms.ranges)
            if ends[0] < ends[1]
        ]
        self.factors: list[Factor] = [*numbers, *flags]
        self._columns = np.array([factor.column for factor in self.factors], dtype=int)
        self._interactions = space.interactions
        self._has_square = np.arange(len(self.factors)) < len(numbers)
        self._has_square &= space.max_terms > 1 and ("power", 2.0) in forms.pairs
        self.n_products = (len(self.factors) ** 2 - (np.bincount(self._columns) ** 2).sum()) // 2

        values = term_values(self.factors, X)
        self._means = values.mean(axis=0)
        values -= self._means
        self._deviations = np.sqrt(np.vecdot(values.T, values.T) / len(X))
        self._standard = np.divide(values, self._deviations, out=values)

    def screen(self, residuals: np.ndarray, size: int) -> dict[Pair, float]:
        """Return the ``size`` pairs whose centred product explains most of centred ``residuals``.

        Each comes with the share that it explains, and the best comes first.
        """
        standard, (n_rows, n_factors) = self._standard, self._standard.shape
        squares, weights = standard**2, residuals / (np.linalg.norm(residuals) or 1.0)
        found: list[tuple[Pair, float]] = []
        step = max(1, BATCH_ELEMENTS // max(n_factors, 1))
        for start in range(0, n_factors, step):
            part = slice(start, start + step)
            # Three matrix products give the sums for all pairs, without forming any pair.
            raw_squares = squares[:, part].T @ squares
            spread = raw_squares - (standard[:, part].T @ standard) ** 2 / n_rows
            covariance = (standard[:, part].T * weights) @ standard
            first, second = np.arange(n_factors)[part, None], np.arange(n_factors)
            allowed = (
                (first < second) & (self._columns[first] != self._columns) & self._interactions
            )
            allowed |= (first == second) & self._has_square
            # The square of a balanced two-valued column varies only by rounding.
            first, second = np.nonzero(allowed & (spread > 1e-9 * raw_squares))
            shares = covariance[first, second] ** 2 / spread[first, second]
            found += [
                ((start + int(first[best]), int(second[best])), float(shares[best]))
                for best in np.argsort(-shares, kind="stable")[:size]
            ]
        return dict(sorted(found, key=lambda entry: -entry[1])[:size])

    def term(self, pair: Pair, centred: bool) -> AnyTerm:
        """Return a pair's square or product, of the columns as they are or about their means."""
        first, second = (self._centred(at) if centred else self.factors[at] for at in pair)
        if pair[0] == pair[1] and not isinstance(first, Flag):
            return replace(first, exponent=2.0)
        return Product(first, second)

    def _centred(self, position: int) -> Factor:
        factor = self.factors[position]
        if isinstance(factor, Flag):
            return factor
        # Within two standard errors the data cannot tell a round centre, such as 0, from the mean.
        slack = 2 * self._deviations[position] / math.sqrt(len(self._standard)) * factor.scale
        mean = factor.origin + self._means[position] * factor.scale
        return replace(factor, origin=_roundest(float(mean), float(slack)))


def _roundest(value: float, slack: float) -> float:
    """Return the number with the fewest digits within ``slack`` of ``value``."""
    # Seventeen digits give any float exactly, so one of these is near enough.
    rounded = (float(f"{value:.{digits}e}") for digits in range(17))
    return 0.0 if abs(value) <= slack else next(x for x in rounded if abs(x - value) <= slack)
