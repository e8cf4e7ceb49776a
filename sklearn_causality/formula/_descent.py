"""Steepest descent over a pool, where a column may have several terms or a group of flags."""

from collections.abc import Sequence

import numpy as np

from sklearn_causality.formula._criteria import EXACT_FIT
from sklearn_causality.formula._evaluator import TOLERANCE
from sklearn_causality.formula._moves import exchange_residuals
from sklearn_causality.formula._pool import NO_COLUMN, Formula, Pool

Limits = int | np.ndarray  # For all columns, or for each entry of Pool.counts.


def best_move(pool: Pool, formula: Formula, offered: np.ndarray, max_terms: Limits) -> Formula:
    """Return the best formula that drops a single term, adds an ``offered`` one, or does both."""
    # One spare slot of padding: to let it leave is to add a term and drop none.
    indices = pool.indices([formula], len(formula) + 1)
    slots, criterion = indices[0, :-1], pool.criterion
    rows = np.vstack([pool.rows(slots[:-1]), np.zeros(len(offered))])
    without, exchanged = (
        each[0]
        for each in exchange_residuals(
            pool.blocks(indices), rows[None], pool.with_target, pool.ridge
        )
    )

    owners = pool.owners[slots]
    filled = slots != pool.padding
    barred = (pool.counts(formula) >= max_terms)[pool.owners] & (pool.owners != owners[:, None])
    barred |= ~offered
    barred[:, slots] = True
    stuck = filled & ~pool.is_single[slots]
    barred[stuck], without[stuck] = True, np.inf
    pool.evaluator.n_evaluations += barred.size - np.count_nonzero(barred)

    exchanged = np.maximum(exchanged, EXACT_FIT) * np.exp(pool.charges / criterion.n_rows)
    exchanged[barred] = np.inf
    unexplained = np.array([without, exchanged.min(axis=1)])
    n_terms = len(formula) - filled + np.array([[0], [1]])
    scores = criterion(unexplained, n_terms, -pool.charges[slots], pool.further_flags(slots))
    adds, slot = divmod(int(scores.argmin()), len(slots))
    if np.isinf(scores[adds, slot]):
        return formula
    left = formula - {int(slots[slot])}
    return left | {int(exchanged[slot].argmin())} if adds else left


class Descent:
    """Move downhill among the formulas of a pool, with at most ``max_terms`` terms a column.

    A move drops, adds or exchanges a single term, or lets a group of flags enter or leave beside
    such a change. Where none gains, each of ``bundles`` is tried in place of its columns' terms.
    """

    def __init__(
        self,
        pool: Pool,
        offered: np.ndarray,
        max_terms: Limits = 1,
        bundles: Sequence[Formula] = (),
    ) -> None:
        self._pool, self._offered, self._max_terms = pool, offered, max_terms
        self._owners = pool.owners.tolist()
        self._bundles = [
            (each, {self._owners[at] for at in each} - {NO_COLUMN}) for each in bundles
        ]
        self._ends: dict[Formula, tuple[float, Formula]] = {}

    def run(self, formula: Formula) -> tuple[float, Formula]:
        """Return the score and the formula at which no move gains."""
        score, path = float(self._pool.score([formula])[0]), []
        while formula not in self._ends:
            path.append(formula)
            for neighbours in (self._moves, self._bundled):
                # The update formulas lose digits on collinear terms, so each move is scored afresh.
                candidates = [each for each in neighbours(formula) if each != formula]
                if (
                    candidates
                    and (scores := self._pool.score(candidates)).min() < score - TOLERANCE
                ):
                    score, formula = float(scores.min()), candidates[scores.argmin()]
                    break
            else:
                self._ends[formula] = score, formula
        self._ends.update(dict.fromkeys(path, self._ends[formula]))
        return self._ends[formula]

    def _moves(self, formula: Formula) -> list[Formula]:
        pool = self._pool
        bases = [formula, *(formula ^ group for group in pool.groups.values())]
        return [
            best_move(pool, base, self._offered, self._max_terms)
            for base in bases
            if len(base) <= pool.criterion.max_terms + 1
        ]

    def _bundled(self, formula: Formula) -> list[Formula]:
        return [
            bundle.union(at for at in formula if self._owners[at] not in columns)
            for bundle, columns in self._bundles
        ]
