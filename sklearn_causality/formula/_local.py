"""Iterated local search, the default for all but the smallest problems."""

from collections.abc import Iterator
from heapq import nsmallest
from operator import itemgetter

import numpy as np

from sklearn_causality._parameters import check_count
from sklearn_causality.formula._evaluator import Evaluator
from sklearn_causality.formula._genes import rank_fitness, roulette
from sklearn_causality.formula._moves import descend
from sklearn_causality.formula._search import Search
from sklearn_causality.formula._terms import DROP

_KICKS = 24
_MAX_CHANGES = 7
_PARENTS = 24
_MAX_PATIENCE = 30
_IDLE_MOVES = 10**6  # Patience times the size of a neighbourhood stays near this.
_MAX_BACKWARD = 300  # Backward selection costs the fourth power of the number of variables.
_DROP_CHANCE = 0.75

Archive = dict[bytes, tuple[float, np.ndarray]]


class LocalSearch(Search):
    """Iterated local search for :class:`FormulaSearch`.

    A descent takes the best of all moves that drop a term, add one, or exchange one for any
    form of any free variable, until none gains. The first round descends from no variable and
    from the results of forward and (up to 300 variables) backward stepwise selection. Each later
    round changes a few variables at random in several good formulas found so far, and descends
    again. Second terms, products and flags enter afterwards, in a closing descent.

    Parameters
    ----------
    patience : int, default=None
        Stop after this many rounds in a row without a gain. ``None`` waits longer the more
        terms the best formula has, since long formulas have more local optima, but less long
        where a round is very costly.
    max_rounds : int, default=200
        Stop after this many rounds in any case.

    Examples
    --------
    >>> from sklearn_causality import FormulaSearch, LocalSearch
    >>> FormulaSearch(search=LocalSearch(patience=100))
    FormulaSearch(search=LocalSearch(patience=100))
    """

    def __init__(self, patience: int | None = None, max_rounds: int = 200) -> None:
        self.patience = patience
        self.max_rounds = max_rounds

    def _max_steps(self, n_rows: int, n_variables: int, n_forms: int) -> int:
        if self.patience is not None:
            check_count("patience", self.patience)
        return check_count("max_rounds", self.max_rounds)

    def _steps(self, evaluator: Evaluator, rng: np.random.Generator) -> Iterator[None]:
        ends = np.full((2, evaluator.n_variables), [[DROP], [0]])
        starts = [ends[0]]
        # Backward selection keeps variables that help only together.
        for end in ends[: 1 + (evaluator.n_variables <= _MAX_BACKWARD)]:
            path = list(descend(evaluator, end[None], set(), stepwise=True))
            starts.append(min(path, key=lambda step: step[1][0])[0][0])
        candidates = np.array(starts)

        seen: set[bytes] = set()
        archive: Archive = {}
        idle = -1
        while idle < (self.patience or _patience(evaluator)):
            before = evaluator.best_score
            for moved, scores in descend(evaluator, candidates, seen):
                _record(archive, moved, scores)
            idle = 0 if evaluator.best_score < before else idle + 1
            yield
            candidates = _kick(_draw_parents(archive, rng), evaluator.n_forms, rng)


def _patience(evaluator: Evaluator) -> int:
    n_terms = int((evaluator.best != DROP).sum())
    affordable = _IDLE_MOVES // ((n_terms + 1) * evaluator.correlations.padding)
    return min(1 + min(n_terms * (n_terms - 1) // 2, affordable), _MAX_PATIENCE)


def _record(archive: Archive, candidates: np.ndarray, scores: np.ndarray) -> None:
    """Keep the best candidate for each set of variables, so that the parents stay diverse."""
    for candidate, used, score in zip(candidates, candidates != DROP, scores.tolist(), strict=True):
        if score < archive.get(key := used.tobytes(), (np.inf,))[0]:
            archive[key] = score, candidate


def _draw_parents(archive: Archive, rng: np.random.Generator) -> np.ndarray:
    scores, candidates = zip(*nsmallest(_PARENTS, archive.values(), key=itemgetter(0)), strict=True)
    return np.array(candidates)[roulette(rank_fitness(np.array(scores)), _KICKS, rng)]


def _kick(parents: np.ndarray, n_forms: int, rng: np.random.Generator) -> np.ndarray:
    """Drop a few variables of each parent, or give them a random form."""
    used = parents != DROP
    # Used and unused variables are hit equally often, however few the used ones are.
    n_used = used.sum(axis=1, keepdims=True)
    keys = rng.exponential(size=used.shape) * np.where(used, n_used, used.shape[1] - n_used)
    n_changes = rng.integers(2, _MAX_CHANGES + 1, size=n_used.shape)
    forms = rng.integers(n_forms, size=used.shape)
    forms[used & (rng.random(used.shape) < _DROP_CHANCE)] = DROP
    return np.where(keys.argsort(axis=1).argsort(axis=1) < n_changes, forms, parents)
