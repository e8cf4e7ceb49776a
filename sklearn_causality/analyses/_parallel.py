"""Running an analysis's tasks over joblib, with the same results on every backend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.utils.parallel import Parallel, delayed

from sklearn_causality._progress import with_progress
from sklearn_causality._threads import one_blas_thread


@dataclass(frozen=True)
class Runner:
    """The ``n_jobs`` and ``verbose`` of an analysis."""

    n_jobs: int | None = 1
    verbose: int = 0

    def map[Task, Done](
        self, work: Callable[[Task], Done], tasks: Sequence[Task], label: str
    ) -> list[Done]:
        """Apply ``work``, which holds the data, to each task, in order."""
        # joblib takes a new task as an earlier one ends, so counting them out shows progress on
        # every backend, also those that cannot yield results one by one.
        counted = with_progress(tasks, len(tasks), label, self.verbose)
        with one_blas_thread():
            return Parallel(self.n_jobs)(delayed(_run)(work, task) for task in counted)


# Not generic, since scikit-learn's wrapper of a generic function cannot be pickled.
def _run(work: Callable[[Any], Any], task: Any) -> Any:
    # BLAS rounds differently with different numbers of threads.
    with one_blas_thread():
        return work(task)
