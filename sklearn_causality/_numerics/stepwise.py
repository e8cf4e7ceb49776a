"""Stepwise regression on a Gram matrix, with moves that add, drop or swap a column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sklearn_causality._numerics.blocks import LEAST_PIVOT
from sklearn_causality._numerics.device import Array

# A move must gain more than rounding, or ties would go round in circles.
_LEAST_GAIN = 1e-6
# Larger tables of scores would fill memory, as they come with many series.
_MOST_KEPT_SCORES = 1000


@dataclass(frozen=True)
class Stepwise:
    """Minimises n ln(RSS / n) plus the ``charges`` of the chosen columns, which have unit variance.

    The candidates are the first columns of ``gram``, one for each charge, and up to ``most`` of
    them are taken. The columns ``held`` are in every model. As in the corrected AIC, the
    charges grow by n / (n - k - 2) with k columns, or on few rows each would make way for the next.
    """

    gram: Array
    target: int
    held: list[int]
    n_rows: int
    charges: Array
    most: int
    _known: dict[tuple[int, ...], Array] = field(default_factory=dict, init=False)

    def search(self, start: Sequence[int], allowed: Array) -> tuple[float, tuple[int, ...]]:
        """Take the best move until none gains; return the score and the columns."""
        chosen, barred = list(start), np.append(np.where(allowed, 0.0, np.inf), 0.0)
        best = np.inf, tuple(start)
        # A move's gain is confirmed afresh, since near-dependent columns can fake one.
        while (score := float((scores := self._scores(chosen))[-1, -1])) < best[0]:
            best, scores = (score, tuple(chosen)), scores + barred
            if len(chosen) >= self.most:
                scores[-1] = np.inf
            dropped, added = divmod(int(scores.argmin()), len(barred))
            if scores[dropped, added] > score - _LEAST_GAIN:
                break
            chosen = chosen[:dropped] + chosen[dropped + 1 :] + [added] * (added < len(allowed))
        return best

    def best_gains(self, chosen: Sequence[int]) -> Array:
        """Return what each candidate gains, by joining some columns or replacing one of them."""
        scores = self._scores(list(chosen))
        return scores[-1, -1] - scores[:, :-1].min(axis=0)

    def replacement(
        self, chosen: Sequence[int], column: int, allowed: Array, within: float
    ) -> list[int]:
        """Return the allowed candidate that best replaces a column, if it loses little."""
        scores = self._scores(list(chosen))
        losses = np.where(allowed, scores[chosen.index(column), :-1] - scores[-1, -1], np.inf)
        losses[column] = np.inf
        return [int(losses.argmin())] if losses.min() < within else []

    def _scores(self, chosen: list[int]) -> Array:
        """Recall the scores of all moves: searches that allow other columns pass the same way."""
        if (scores := self._known.get(key := tuple(chosen))) is None:
            scores = self._score_moves(chosen)
            if scores.size <= _MOST_KEPT_SCORES:
                self._known[key] = scores
        return scores

    def _score_moves(self, chosen: list[int]) -> Array:
        """Score all moves, [dropped, added]. The last row drops none; the last column adds none."""
        used, count = chosen + self.held, len(self.charges)
        rows = self.gram[used]
        # The ridge only matters for held columns that repeat each other.
        inverse = np.linalg.inv(rows[:, used] + 1e-13 * self.n_rows * np.eye(len(used)))
        slopes = inverse @ rows[:, :count]
        freed = np.zeros((len(chosen) + 1, count))
        variances = np.abs(inverse.diagonal()[: len(chosen), None])
        freed[:-1] = slopes[: len(chosen)] / variances**0.5
        cross = self.gram[self.target, :count] - rows[:, self.target] @ slopes
        cross = cross + freed * freed[:, self.target, None]
        sizes = (
            self.gram.diagonal()[:count] - np.einsum("kc,kc->c", rows[:, :count], slopes) + freed**2
        )
        floor, errors = LEAST_PIVOT * self.n_rows, np.empty((len(freed), count + 1))
        errors[:, -1], free = cross[:, self.target], sizes > floor
        errors[:, :-1] = np.where(
            free, errors[:, -1:] - cross**2 / np.maximum(sizes, floor), np.inf
        )
        # The charges and the number of columns that each move leaves.
        dropped = self._costs[:, [*chosen, -1], None]
        paid, width = dropped.sum(axis=1, keepdims=True) - dropped + self._costs[:, None]
        spare = np.maximum(self.n_rows - len(self.held) - 2 - width, 1)
        return self.n_rows * (np.log(np.maximum(errors, floor) / self.n_rows) + paid / spare)

    @cached_property
    def _costs(self) -> Array:
        """Each candidate's charge over a row of ones; and last, zeros for no column."""
        costs = np.zeros((2, len(self.charges) + 1))
        costs[0, :-1], costs[1, :-1] = self.charges, 1.0
        return costs
