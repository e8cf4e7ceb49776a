"""The terms on offer to the closing descent, and the scoring of formulas made from them."""

from collections.abc import Sequence

import numpy as np

from sklearn_causality.formula._compound import AnyTerm, Flag, Product, columns_of
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._evaluator import BATCH_ELEMENTS, Evaluator
from sklearn_causality.formula._products import correlate_added
from sklearn_causality.formula._terms import DROP, PLAIN, Term

Formula = frozenset[int]  # Positions in the pool.
NO_COLUMN = -1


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
    is_simple : ndarray
        Marks the first form of each column, and the second-order terms.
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
        self.with_target = self.rows(np.array([self.target]))[0]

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
        self.is_simple = self.is_single.copy()
        self.is_simple[: self.padding] = forms == 0

    def rows(self, positions: np.ndarray) -> np.ndarray:
        """Correlate the terms at sorted ``positions`` with the whole pool."""
        first, split = self._first_added, positions.searchsorted(self._first_added)
        rows = np.empty((len(positions), self._border.shape[1]))
        rows[:split, :first] = self.evaluator.correlations.rows(positions[:split], slice(None))
        rows[:split, first:] = self._border[:, positions[:split]].T
        rows[split:] = self._border[positions[split:] - first]
        return rows

    def blocks(self, indices: np.ndarray) -> np.ndarray:
        """Return one square submatrix of correlations for each row of ``indices``."""
        used = np.unique(indices)
        places = used.searchsorted(indices)
        blocks = self.rows(used)[:, used][places[:, :, None], places[:, None]]
        np.einsum("bii->bi", blocks)[:] = 1 + self.ridge
        return blocks

    def indices(self, formulas: Sequence[Formula], width: int) -> np.ndarray:
        """Return each formula's terms, padded to ``width``, and then the target."""
        return np.array(
            [
                [*sorted(each), *[self.padding] * (width - len(each)), self.target]
                for each in formulas
            ]
        )

    def score(self, formulas: Sequence[Formula]) -> np.ndarray:
        """Return the criterion of each formula; infinite if it has too many terms."""
        sizes = np.array([len(formula) for formula in formulas])
        indices = self.indices(formulas, sizes.max())
        step = max(1, BATCH_ELEMENTS // indices.shape[1] ** 2)
        pivots = [
            np.linalg.cholesky(self.blocks(indices[start : start + step]))[:, -1, -1]
            for start in range(0, len(indices), step)
        ]
        self.evaluator.n_evaluations += len(formulas)
        charges = self.charges[indices].sum(axis=1)
        return self.criterion(
            np.concatenate(pivots) ** 2, sizes, charges, self.further_flags(indices)
        )

    def further_flags(self, indices: np.ndarray) -> np.ndarray:
        """Count the flags after the first of each group, along the last axis."""
        return self._is_further_flag[indices].sum(axis=-1)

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
