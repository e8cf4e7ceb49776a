"""From a fitted measure to a null distribution, drawn in batches over the workers."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sklearn_causality._inference.resampling import (
    SURROGATES,
    ResamplingTest,
    Sampler,
    surrogate_test,
)
from sklearn_causality._inference.result import Result, cautions_of
from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality._threads import threads_for
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._wrapped import Fitted

MOST_RESAMPLES = 10**8
# Short tasks keep the progress bar moving and let an interrupt take hold.
_FEWEST_TASKS, _MOST_TASKS, _BATCHES_A_TASK = 64, 20_000, 16


@dataclass(frozen=True)
class Resampling:
    """The settings of a resampling test."""

    method: str = "auto"
    count: int = 999
    seed: int = 0

    @classmethod
    def checked(cls, method: str, count: int, random_state: RandomState) -> Resampling:
        """Validate a user's settings."""
        check_choice("method", method, ("auto", "residual", *SURROGATES))
        if check_count("n_permutations", count) > MOST_RESAMPLES:
            raise ValueError(f"n_permutations is past the limit; use {MOST_RESAMPLES:,} at most.")
        return cls(method, int(count), draw_seed(random_state))

    def run(self, fitted: Fitted, runner: Runner | None = None) -> tuple[Result, Array]:
        """Return the result and the null distribution; with no runner, draw it in place."""
        with threads_for(fitted.series.values.size):
            test = self._prepare(fitted)
            statistic = test.sampler.statistic
        n_batches = -(-self.count // test.sampler.batch_size)
        if runner is None:
            null = self._draw(test.sampler, range(n_batches))
        else:
            n_tasks = min(n_batches, max(_FEWEST_TASKS, n_batches // _BATCHES_A_TASK), _MOST_TASKS)
            parts = np.array_split(np.arange(n_batches), n_tasks)
            tasks = [range(part[0], part[-1] + 1) for part in parts]
            null = np.concatenate(runner.map(partial(self._draw, test.sampler), tasks, "resamples"))
        return replace(test.result(statistic, null), warnings=cautions_of(fitted.series)), null

    def _prepare(self, fitted: Fitted) -> ResamplingTest:
        measure, series = fitted.measure, fitted.series
        if self.method in SURROGATES:
            return surrogate_test(measure._measured(series), self.method)
        if self.method == "auto" and measure._has_own_test():
            procedure = replace(measure._procedure(), siblings=fitted.siblings)
            return procedure.test(series, measure.lag_plan_, fitted.searched)
        return measure._procedure().residual_test(
            measure._measured(series), fitted.searched, refit=self.method == "residual"
        )

    def _draw(self, sampler: Sampler, batches: range) -> Array:
        # A batch's numbers depend on its position alone, not on who draws it.
        size = sampler.batch_size
        return np.concatenate(
            [
                sampler.draw(
                    np.random.default_rng([self.seed, batch]), min(size, self.count - batch * size)
                )
                for batch in batches
            ]
        )
