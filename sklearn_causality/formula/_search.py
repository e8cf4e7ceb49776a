"""What a search is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from sklearn.base import BaseEstimator

from sklearn_causality.formula._descent import Descent
from sklearn_causality.formula._evaluator import Evaluator
from sklearn_causality.formula._pool import Pool, Scored


class Search(BaseEstimator, ABC):
    """Settings of a search. It proposes candidates; the evaluator keeps the best."""

    @abstractmethod
    def _max_steps(self, n_rows: int, n_variables: int, n_forms: int) -> int:
        """Check the settings against the problem, and return the most steps it can take."""

    @abstractmethod
    def _steps(self, evaluator: Evaluator, rng: np.random.Generator) -> Iterator[None]:
        """Search, and yield after each step."""

    def _add_groups(self, pool: Pool) -> Scored:
        """Bring the categorical columns into the formula found."""
        return Descent(pool, pool.is_single).run(pool.found())
