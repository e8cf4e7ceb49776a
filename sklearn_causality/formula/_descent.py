"""Steepest descent over a pool, where a column may have several terms or a group of flags."""

from collections.abc import Sequence

import numpy as np

from sklearn_causality.formula._criteria import EXACT_FIT
from sklearn_causality.formula._evaluator import TOLERANCE
from sklearn_causality.formula._moves import exchange_residuals
from sklearn_causality.formula._pool import NO_COLUMN, Formula, Pool, Scored

# An exchange takes a hundred times as long as a score, so only the likeliest groups get one.
_GROUPS_EXCHANGED = 3


class Descent:
    """Move downhill among the formulas of a pool.

    A move drops a single term, adds an ``offered`` one, or does both. Or it lets a group of flags
    enter or leave, or puts one of ``bundles`` in place of its columns' terms.
    ``max_terms`` holds for all columns, or has a limit for each entry of ``Pool.counts``.
    """

    def __init__(
        self,
        pool: Pool,
        offered: np.ndarray,
        max_terms: int | np.ndarray = 1,
        bundles: Sequence[Formula] = (),
    ) -> None:
        self._pool, self._max_terms = pool, max_terms
        # Charging a term as a factor on the residuals saves a logarithm for each move.
        self._factors = np.where(offered, np.exp(pool.charges / pool.criterion.n_rows), np.inf)
        self._owners = pool.owners.tolist()
        self._bundles = [
            (each, {self._owners[at] for at in each} - {NO_COLUMN}) for each in bundles
        ]
        self._ends: dict[Formula, Scored] = {}

    def run(self, formula: Formula) -> Scored:
        """Return the formula at which no move gains."""
        path = []
        while formula not in self._ends:
            path.append(formula)
            score, best = self._step(formula)
            # A score's rounding depends on its batch, so only the path rules out a cycle.
            if best in path:
                self._ends[formula] = Scored(score, formula)
            else:
                formula = best
        self._ends.update(dict.fromkeys(path, self._ends[formula]))
        return self._ends[formula]

    def best_move(self, formula: Formula) -> Formula:
        """Return the best of a formula and of those that differ from it by single terms."""
        pool = self._pool
        if len(formula) > pool.criterion.max_terms + 1:
            return formula
        # One spare slot of padding: to let it leave is to add a term and drop none.
        positions = [*sorted(formula), pool.padding, pool.target]
        rows, slots = pool.rows(positions), np.array(positions[:-1])
        block = pool.with_ridge(rows[None, :, positions])
        without, exchanged = exchange_residuals(block, rows[None, :-1], rows[-1], pool.ridge)
        without, exchanged = without[0], np.maximum(exchanged[0], EXACT_FIT) * self._factors

        is_full = (pool.counts(formula) >= self._max_terms)[pool.owners]
        exchanged[is_full & (pool.owners != pool.owners[slots, None])] = np.inf
        exchanged[:, slots] = np.inf
        flags = np.flatnonzero(~pool.is_single[slots[:-1]])
        exchanged[flags] = without[flags] = np.inf
        pool.evaluator.n_evaluations += int(np.count_nonzero(exchanged < np.inf))

        unexplained = np.array([without, exchanged.min(axis=1)])
        n_terms = np.add.outer([len(formula) - 1, len(formula)], slots == pool.padding)
        # The charges of the terms that stay are the same for all moves, and are left out.
        charges = -pool.charges[slots]
        scores = pool.criterion(unexplained, n_terms, charges, pool.further_flags(slots))
        adds, slot = divmod(int(scores.argmin()), len(slots))
        if scores[adds, slot] == np.inf:
            return formula
        left = formula - {int(slots[slot])}
        return left | {int(exchanged[slot].argmin())} if adds else left

    def _step(self, formula: Formula) -> tuple[float, Formula]:
        """Return a formula's score, and the formula to go on to: itself if no move gains."""
        pool = self._pool
        switched = [formula ^ group for group in pool.groups.values()]
        bundled = [
            bundle.union(at for at in formula if self._owners[at] not in columns)
            for bundle, columns in self._bundles
        ]
        # The update formulas lose digits on collinear terms, so each move is scored afresh.
        candidates = [formula, *switched, self.best_move(formula), *bundled]
        scores = pool.score(candidates)
        score = float(scores[0])
        if switched and scores.min() >= score - TOLERANCE:
            # A group may be worth its place only instead of a single term, or the reverse.
            nearest = scores[1 : 1 + len(switched)].argsort(kind="stable")[:_GROUPS_EXCHANGED]
            candidates = [self.best_move(switched[at]) for at in nearest]
            scores = pool.score(candidates)
        return score, candidates[scores.argmin()] if scores.min() < score - TOLERANCE else formula
