"""The two classical choices: every variable, and stepwise selection."""

from collections.abc import Iterator

import numpy as np

from sklearn_causality.formula._criteria import max_terms
from sklearn_causality.formula._descent import Descent
from sklearn_causality.formula._evaluator import Evaluator
from sklearn_causality.formula._moves import descend
from sklearn_causality.formula._pool import Pool, Scored
from sklearn_causality.formula._search import Search
from sklearn_causality.formula._terms import DROP


class FullModel(Search):
    """Take every variable in its first form."""

    def _max_steps(self, n_rows: int, n_variables: int, n_forms: int) -> int:
        if n_variables > max_terms(n_rows, n_variables):
            raise ValueError(
                f"search='full' needs {n_variables + 3} rows for "
                f"{n_variables} columns; got {n_rows}. "
                "Use search='auto'."
            )
        return 1

    def _steps(self, evaluator: Evaluator, rng: np.random.Generator) -> Iterator[None]:
        evaluator.score(np.zeros((1, evaluator.n_variables), dtype=int))
        yield

    def _add_groups(self, pool: Pool) -> Scored:
        formula = pool.found().union(*pool.groups.values())
        # Each flag needs rows as a column does.
        self._max_steps(pool.criterion.n_rows, len(formula), 1)
        return Scored(float(pool.score([formula])[0]), formula)


class Stepwise(Search):
    """From no variable, add or drop the one that gains most, each in its first form."""

    def _max_steps(self, n_rows: int, n_variables: int, n_forms: int) -> int:
        return 4 * n_variables + 2

    def _steps(self, evaluator: Evaluator, rng: np.random.Generator) -> Iterator[None]:
        for _ in descend(
            evaluator, np.full((1, evaluator.n_variables), DROP), set(), stepwise=True
        ):
            yield

    def _add_groups(self, pool: Pool) -> Scored:
        return Descent(pool, pool.simple([0])).run(pool.found())
