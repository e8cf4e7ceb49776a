"""The searches by name, and the loop that runs one."""

from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np

from sklearn_causality._parameters import check_choice
from sklearn_causality._progress import with_progress
from sklearn_causality.formula._classical import FullModel, Stepwise
from sklearn_causality.formula._evaluator import Evaluator
from sklearn_causality.formula._exhaustive import Exhaustive
from sklearn_causality.formula._genetic import GeneticAlgorithm
from sklearn_causality.formula._ieda import IEDA
from sklearn_causality.formula._local import LocalSearch
from sklearn_causality.formula._search import Search

SEARCHES: dict[str, Callable[[], Search]] = {
    "local": LocalSearch,
    "ieda": IEDA,
    "ga": GeneticAlgorithm,
    "good_point_ga": partial(GeneticAlgorithm, crossover="good_point"),
    "stepwise": Stepwise,
    "full": FullModel,
    "exhaustive": Exhaustive,
}
_QUICK_TO_ENUMERATE = 2**17


def choose_search(search: str | Search, n_variables: int, n_forms: int) -> Search:
    """Turn the ``search`` parameter into a search."""
    if isinstance(search, Search):
        return search
    check_choice("search", search, ("auto", *SEARCHES))
    if search == "auto":
        search = "exhaustive" if (n_forms + 1) ** n_variables <= _QUICK_TO_ENUMERATE else "local"
    return SEARCHES[search]()


def is_local(search: str | Search) -> bool:
    """Tell whether the ``search`` parameter names a search that can go beyond one form a column."""
    return isinstance(search, LocalSearch) or search in ("auto", "local")


def run_search(
    search: Search, evaluator: Evaluator, rng: np.random.Generator, n_steps: int, verbose: int
) -> np.ndarray:
    """Take up to ``n_steps`` steps, and return the best score after each."""
    steps = with_progress(
        islice(search._steps(evaluator, rng), n_steps), n_steps, "Searching", verbose
    )
    history = np.array([evaluator.best_score for _ in steps])
    if evaluator.best_score == np.inf:
        raise ValueError(
            f"The search met no formula of at most {evaluator.criterion.max_terms} terms, which "
            f"is all that {evaluator.criterion.n_rows} rows allow. Use search='auto'."
        )
    return history
