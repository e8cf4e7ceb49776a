"""Fitting and testing the pairs of a network: at once where the measure can, else one by one."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from sklearn_causality._inference.result import Caution, UntestableError
from sklearn_causality._inference.side_information import (
    SideInformation,
    side_information,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._threads import one_blas_thread
from sklearn_causality.analyses._nesting import (
    first_measure,
    with_settings,
)
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._testing import (
    MOST_EVIDENCE,
    Tested,
    Tester,
    refine_smallest_pvalues,
    untested,
)
from sklearn_causality.analyses._wrapped import (
    Fitted,
    fit_wrapped,
)
from sklearn_causality.measures._fast_paths import fast_paths_of

_CAUSES_A_TASK = 32
_TOO_FEW_ROWS = "The series {} share too few rows with some others, so those pairs are NaN."

Pairs = tuple[int, list[int]]


@dataclass(frozen=True)
class Study:
    """Everything that a worker needs. Series are named by their position in ``series``."""

    estimator: Any
    series: SeriesSet
    always: list[int]
    conditioning: str
    # A search, or a subclass's own fit, gets the table itself, and the series' columns in it.
    table: tuple[Any, Any, list[Any]] | None

    def test(self, tester: Tester, task: Pairs) -> list[tuple[Tested, list[int]]]:
        """Test some causes of one effect; return each one's side information too."""
        effect, causes = task
        everything = list(range(len(self.series.names))) if self.conditioning == "all" else []
        sides = [SideInformation(everything)] * len(causes)
        if self.conditioning == "auto":
            measure = first_measure(self.estimator)
            lags = measure._requested_lags(len(self.series.values))
            sides = side_information(self.series, effect, causes, lags, measure._procedure())
        results = []
        for cause, side in zip(causes, sides, strict=True):
            given = sorted({*self.always, *side.given} - {effect, cause})
            try:
                outcome, given = self._test_pair(tester, effect, cause, given)
            except TooFewRowsError:
                rarer = min(effect, cause, key=self.series.counts.__getitem__)
                outcome = untested((_TOO_FEW_ROWS, self.series.names[rarer]))
            except UntestableError as error:
                outcome = untested(error.caution)
            results.append((outcome._replace(score=outcome.score + side.evidence), given))
        return results

    def _test_pair(
        self, tester: Tester, effect: int, cause: int, given: list[int]
    ) -> tuple[Tested, list[int]]:
        try:
            return tester(self.fit(effect, cause, given)), given
        except TooFewRowsError:
            if self.conditioning != "auto" or not self.series.has_gaps or given == self.always:
                raise
        # What was chosen for the effect may be absent just when the cause is there.
        return tester(self.fit(effect, cause, self.always)), self.always

    def fit(self, effect: int, cause: int, given: list[int]) -> Fitted:
        """Fit one pair."""
        if self.table is None:
            series = self.series.select(effect, given, [cause])
            measure = deepcopy(self.estimator)._fit_series(series)
            return Fitted(measure, measure, series, {})
        X, y, columns = self.table
        named = [columns[place] for place in given]
        estimator = with_settings(
            self.estimator, effect=columns[effect], cause=columns[cause], given=named
        )
        return fit_wrapped(estimator, X, y)


def evaluate_pairs(
    study: Study,
    tester: Tester,
    pairs: Array,
    correction: str | None,
    level: float,
    runner: Runner,
) -> tuple[Array, list[list[int]], list[Caution]]:
    """Return each pair's measure, p-value, score and rows; its side information; and warnings."""
    effects = np.unique(pairs[:, 1]).tolist()
    found = np.full((4, len(pairs)), np.nan)
    if study.conditioning == "all" and study.table is None and not tester.always_resample:
        lags = study.estimator._requested_lags(len(study.series.values))
        with one_blas_thread():
            scanned = fast_paths_of(study.estimator).pairs(study.series, lags, effects)
        if scanned is not None:
            index = pairs[:, 0], np.searchsorted(effects, pairs[:, 1])
            measures, logs, counts = (matrix[index] for matrix in scanned)
            found[:] = measures, np.exp(logs), np.minimum(np.abs(logs), MOST_EVIDENCE), counts
    left = np.flatnonzero(np.isnan(found[0]))
    if not len(left):
        return found, [], []

    def run(wanted: Array, tester: Tester) -> list[tuple[Tested, list[int]]]:
        parts = []
        for effect, group in groupby(wanted.tolist(), key=lambda pair: pair[1]):
            causes = [cause for cause, _ in group]
            # A lone effect is cut finer, so that workers have something to share.
            size = _CAUSES_A_TASK if len(effects) > 1 else -(-len(causes) // 8)
            parts += [(effect, causes[at : at + size]) for at in range(0, len(causes), size)]
        done = runner.map(partial(study.test, tester), parts, "pairs")
        return [result for results in done for result in results]

    outcomes, chosen = zip(*run(pairs[left], tester), strict=True)
    found[0, left] = [outcome.measure for outcome in outcomes]
    found[1, left] = refine_smallest_pvalues(
        [outcome.result for outcome in outcomes],
        lambda hidden, longer: [outcome for outcome, _ in run(pairs[left[hidden]], longer)],
        tester,
        correction,
        level,
    )
    found[2:, left] = np.array([(outcome.score, outcome.n_samples) for outcome in outcomes]).T
    if np.isnan(found[0]).all():
        # No pair could be tested; fitting one says why.
        cause, effect = pairs[0].tolist()
        tester(study.fit(effect, cause, chosen[0]))
    untestable = (outcome.result for outcome in outcomes if np.isnan(outcome.measure))
    return found, list(chosen), [caution for result in untestable for caution in result.warnings]
