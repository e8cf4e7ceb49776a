"""The terms on offer to the closing descent, and the scoring of formulas made from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sklearn_causality.formula._compound import AnyTerm, Flag, Product, columns_of
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._evaluator import BATCH_ELEMENTS, Evaluator
from sklearn_causality.formula._products import correlate_added
from sklearn_causality.formula._terms import DROP, PLAIN, Term

Formula = frozenset[int]  # Positions in the pool.
NO_COLUMN = -1


class Scored(NamedTuple):
    """A formula and its criterion."""

    score: float
    formula: Formula


class Pool:
    """The evaluator's terms, padding and target, followed by flags and second-order terms.

    Attributes
    ----------
    charges : ndarray
        What each term costs over a plain one.
    owners : ndarray
        The column against whose ``max_terms`` each term counts, or ``NO_COLUMN``.
    is_single : ndarray
        Marks the terms that enter and leave alone: all but the flags, padding and target.
    groups : dict
        The flags of each categorical column.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        criterion: Criterion,
        added: dict[AnyTerm, float],
        X: np.ndarray,
        y: np.ndarray,
    ) -> None:
        self.evaluator, self.criterion, self._X = evaluator, criterion, X
        correlations = evaluator.correlations
        self.padding, self.target = correlations.padding, correlations.target
        self._first_added, self._added = self.target + 1, list(added)
        self.positions = {term: at for at, term in enumerate(added, start=self._first_added)}
        self._border = correlate_added(evaluator.forms, self._added, X, y)
        self._rows = dict(enumerate(self._border, start=self._first_added))

        groups: dict[int, list[int]] = {}
        for term, position in self.positions.items():
            if isinstance(term, Flag):
                groups.setdefault(term.column, []).append(position)
        self.groups = {column: frozenset(group) for column, group in groups.items()}
        # Rounding error in a factorisation grows with its size, which flags can make large.
        self.ridge = correlations.ridge * (1 + sum(map(len, groups.values())) / 16)

        columns, forms = np.divmod(np.arange(self.padding), evaluator.n_forms)
        owners = [NO_COLUMN if isinstance(term, Product) else term.column for term in added]
        self.owners = np.concatenate([columns, [NO_COLUMN, NO_COLUMN, *owners]])
        self.charges = np.concatenate([evaluator.charges[forms], [0, 0, *added.values()]])
        self.is_single = np.ones(len(self.owners), dtype=bool)
        self.is_single[[self.padding, self.target]] = False
        self._is_further_flag = np.zeros(len(self.owners), dtype=bool)
        for group in groups.values():
            self.is_single[group], self._is_further_flag[group[1:]] = False, True

    def simple(self, forms: list[int]) -> np.ndarray:
        """Mark the given forms of each column, and the second-order terms."""
        marked = self.is_single.copy()
        by_column = marked[: self.padding].reshape(-1, self.evaluator.n_forms)
        by_column[:] = False
        by_column[:, forms] = True
        return marked

    def rows(self, positions: list[int]) -> np.ndarray:
        """Correlate the terms at ``positions`` with the whole pool."""
        # On a wide table a row takes a pass over all terms, and a descent asks for few rows, often.
        if new := [at for at in positions if at not in self._rows]:
            held = self.evaluator.correlations.rows(np.array(new), slice(None))
            self._rows.update(zip(new, np.hstack([held, self._border[:, new].T]), strict=True))
        return np.array([self._rows[at] for at in positions])

    def with_ridge(self, blocks: np.ndarray) -> np.ndarray:
        """Set the diagonal of each submatrix, so that collinear terms can be factorised."""
        np.einsum("bii->bi", blocks)[:] = 1 + self.ridge
        return blocks

    def score(self, formulas: Sequence[Formula]) -> np.ndarray:
        """Return the criterion of each formula; infinite if it has too many terms."""
        sizes = [len(formula) for formula in formulas]
        width, used = max(sizes), sorted({self.padding, self.target}.union(*formulas))
        indices = np.array(
            [
                [*sorted(each), *[self.padding] * (width - len(each)), self.target]
                for each in formulas
            ]
        )
        matrix, places = self.rows(used)[:, used], np.searchsorted(used, indices)
        step = max(1, BATCH_ELEMENTS // (width + 1) ** 2)
        pivots = np.empty(len(formulas))
        for start in range(0, len(formulas), step):
            part = places[start : start + step]
            blocks = self.with_ridge(matrix[part[:, :, None], part[:, None]])
            pivots[start : start + step] = np.linalg.cholesky(blocks)[:, -1, -1]
        self.evaluator.n_evaluations += len(formulas)
        charges = self.charges[indices].sum(axis=1)
        return self.criterion(pivots**2, np.array(sizes), charges, self.further_flags(indices))

    def further_flags(self, indices: np.ndarray) -> np.ndarray | None:
        """Count the flags after the first of each group, along the last axis, if there are any."""
        return self._is_further_flag[indices].sum(axis=-1) if self.groups else None

    def found(self) -> Formula:
        """Return the best formula that the evaluator has met."""
        best, n_forms = self.evaluator.best.tolist(), self.evaluator.n_forms
        return frozenset(
            column * n_forms + form
            for column, form in enumerate(best)
            if form != DROP and column not in self.groups
        )

    def plain(self, column: int) -> Formula:
        """Return a column's first form, or its flags."""
        return self.groups.get(column, frozenset([column * self.evaluator.n_forms]))

    def term(self, position: int) -> AnyTerm:
        """Return the term at a position."""
        if position < self.padding:
            return self.evaluator.forms.term(*divmod(position, self.evaluator.n_forms), self._X)
        return self._added[position - self._first_added]

    def terms(self, formula: Formula) -> dict[AnyTerm, float]:
        """Return a formula's terms and their charges: by column, and the products last."""
        terms = {}
        for position in sorted(formula):
            term = self.term(position)
            # A column of two values is written plainly in any form, and is charged as written.
            is_plain = isinstance(term, Term) and (term.transform, term.exponent) == PLAIN
            terms[term] = 0.0 if is_plain else float(self.charges[position])
        order = sorted(terms, key=lambda term: (isinstance(term, Product), columns_of(term)))
        return {term: terms[term] for term in order}

    def counts(self, formula: Formula) -> np.ndarray:
        """Count each column's terms. A last entry, always 0, answers for ``NO_COLUMN``."""
        owners = self.owners[list(formula)]
        return np.bincount(owners[owners != NO_COLUMN], minlength=self.evaluator.n_variables + 1)
