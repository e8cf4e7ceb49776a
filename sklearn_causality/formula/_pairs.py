"""Squares and products of the columns, and the screen that shortlists them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from sklearn_causality.formula._compound import AnyTerm, Factor, Flag, Product
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._evaluator import BATCH_ELEMENTS
from sklearn_causality.formula._refit import term_values
from sklearn_causality.formula._space import Space
from sklearn_causality.formula._terms import PLAIN, SQUARE, Forms, Term, framed_term
from sklearn_causality.formula._text import round_to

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
        self._ranges, self._interactions = forms.ranges, space.interactions
        self._has_square = np.arange(len(self.factors)) < len(numbers)
        self._has_square &= space.max_terms > 1 and SQUARE in forms.pairs
        self.n_products = (
            len(self.factors) ** 2 - int(np.sum(np.bincount(self._columns) ** 2))
        ) // 2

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

    def charged_terms(self, pair: Pair, criterion: Criterion) -> dict[AnyTerm, float]:
        """Return a pair's terms beyond the forms, the centred one first, with their charges.

        A centred term is nearly uncorrelated with its columns, so it shows its worth before they
        enter, and it loses no digits to an offset. A raw product alone gives a law such as ``x*z``.
        """
        raw, centred = [self.factors[at] for at in pair], [self._centred(at) for at in pair]
        if pair[0] != pair[1]:
            charge = partial(criterion.product_charge, self.n_products)
            if centred == raw:
                return {Product(*raw): charge()}
            terms: dict[AnyTerm, float] = {Product(*centred): charge(centred=True)}
            # A raw product with a flag could pose as that flag, and let it in without its group.
            if not any(isinstance(factor, Flag) for factor in raw):
                terms[Product(*raw)] = charge(raw=True)
            return terms
        base = centred[0]
        if centred == raw or isinstance(base, Flag):
            return {}
        low, high = self._ranges[base.column]
        square = Term(base.column, *SQUARE, base.origin, base.scale)
        return {square: criterion.centred_square_charge(abs(base.origin) / (high - low))}

    def _centred(self, position: int) -> Factor:
        factor = self.factors[position]
        if isinstance(factor, Flag):
            return factor
        error = float(self._deviations[position]) / math.sqrt(len(self._standard)) * factor.scale
        mean = factor.origin + float(self._means[position]) * factor.scale
        # A mean within chance of 0 is taken for 0. Others are rounded too little to move the fit.
        centre = 0.0 if abs(mean) <= 3 * error else round_to(mean, error / 4)
        return Term(factor.column, *PLAIN, centre, factor.scale)
