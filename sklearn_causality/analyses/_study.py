"""Fitting and testing the pairs of a network: at once where the measure can, else one by one."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sklearn_causality._inference.ranking import further_evidence
from sklearn_causality._inference.result import Caution, UntestableError
from sklearn_causality._inference.siblings import ALONE, Siblings
from sklearn_causality._inference.side_information import (
    SideInformation,
    SideSearch,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.question import Causes
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._threads import threads_for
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
from sklearn_causality.measures._further import Further

# Tasks are small enough to share among workers, and large enough to be worth sending.
_PAIRS_A_TASK, _FEWEST_TASKS = 32, 8
# A pair has a measure, a p-value, a score, its rows, a sign and a main delay.
N_RESULTS = 6
_TOO_FEW_ROWS = "The series {} share too few rows with some others, so those pairs are NaN."


class Pair(NamedTuple):
    """A cause, an effect, and what was chosen for them."""

    cause: int
    effect: int
    side: SideInformation


@dataclass(frozen=True)
class Study:
    """Everything that a worker needs. Series are named by their position in ``series``."""

    estimator: Any
    series: SeriesSet
    always: list[int]
    conditioning: str
    # A search, or a subclass's own fit, gets the table itself, and the series' columns in it.
    table: tuple[Any, Any, list[Any]] | None

    @property
    def lags(self) -> Lags | OpenLags:
        """The lags that the measure asks for."""
        return first_measure(self.estimator)._requested_lags(len(self.series.values))

    def choose_sides(self, questions: list[Causes]) -> list[list[SideInformation]]:
        """Choose the side information of each cause of some effects."""
        search = SideSearch(self.series, self.lags, first_measure(self.estimator)._procedure())
        return [
            [
                side._replace(given=sorted({*self.always, *side.given})) if self.always else side
                for side in search.choose(effect, causes)
            ]
            for effect, _, causes in questions
        ]

    def test(self, tester: Tester, pairs: list[Pair]) -> list[tuple[Tested, list[int]]]:
        """Test some pairs; return the side information that each ended up with too."""
        results = []
        for _, alike in groupby(pairs, key=lambda pair: pair.effect):
            kept: dict[str, Any] = {}
            for pair in alike:
                given, siblings = pair.side.given, Siblings(kept, pair.side.minor)
                try:
                    outcome, given = self._test_pair(tester, pair, siblings)
                except TooFewRowsError:
                    rarer = min(pair.effect, pair.cause, key=self.series.counts.__getitem__)
                    outcome = untested((_TOO_FEW_ROWS, self.series.names[rarer]))
                except UntestableError as error:
                    outcome = untested(error.caution)
                results.append((outcome._replace(score=outcome.score + pair.side.evidence), given))
        return results

    def _test_pair(
        self, tester: Tester, pair: Pair, siblings: Siblings
    ) -> tuple[Tested, list[int]]:
        given = pair.side.given
        try:
            return tester(self.fit(pair, siblings)), given
        except TooFewRowsError:
            if self.conditioning != "auto" or not self.series.has_gaps or given == self.always:
                raise
        # What was chosen for the effect may be absent just when the cause is there.
        return tester(self.fit(pair._replace(side=SideInformation(self.always)))), self.always

    def fit(self, pair: Pair, siblings: Siblings = ALONE) -> Fitted:
        """Fit one pair."""
        cause, effect, side = pair
        given = [place for place in side.given if place not in (cause, effect)]
        if self.table is None:
            series, measure = self.series.select(effect, given, [cause]), deepcopy(self.estimator)
            measure.lags = side.lags or measure.lags
            return Fitted(measure._fit_series(series, siblings), measure, series, {}, siblings)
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
) -> tuple[Array, list[list[int]], list[Caution], dict[int, Further]]:
    """Return each pair's results; its side information; warnings; and its further results.

    ``pairs`` has a row of cause and effect for each, in the order of the effects.
    """
    sides = _sides(study, pairs, runner)
    found, chosen = np.full((N_RESULTS, len(pairs)), np.nan), [side.given for side in sides]
    if study.table is None and not tester.always_resample:
        # Only one wide model has products that are large enough to gain from threads.
        with threads_for(study.series.values.size * (study.conditioning == "all")):
            measures, logs, *more = _at_once(study, pairs, sides)
        found[:] = measures, np.exp(logs), np.minimum(np.abs(logs), MOST_EVIDENCE), *more
    left = np.flatnonzero(np.isnan(found[0]))
    if not len(left):
        return _ranked(study, pairs, found), chosen, [], {}
    # Pairs with the same effect and side information follow each other, and so share their work.
    left = np.array(sorted(left, key=lambda at: (pairs[at, 1], sides[at].given)))
    rest = [Pair(int(pairs[at, 0]), int(pairs[at, 1]), sides[at]) for at in left]

    def run(wanted: list[Pair], tester: Tester) -> list[tuple[Tested, list[int]]]:
        done = runner.map(partial(study.test, tester), _tasks(wanted), "pairs")
        return [*results for results in done]

    outcomes, used = zip(*run(rest, tester), strict=True)
    for at, given in zip(left, used, strict=True):
        chosen[at] = given
    found[0, left] = [outcome.measure for outcome in outcomes]
    found[1, left] = refine_smallest_pvalues(
        [outcome.result for outcome in outcomes],
        lambda hidden, longer: [each for each, _ in run([rest[at] for at in hidden], longer)],
        tester,
        correction,
        level,
    )
    found[2:, left] = np.array(
        [(each.score, each.n_samples, each.result.sign, each.result.delay) for each in outcomes],
        float,
    ).T
    if np.isnan(found[0]).all():
        # No pair could be tested; fitting one says why.
        tester(study.fit(rest[0]))
    untestable = (outcome.result for outcome in outcomes if np.isnan(outcome.measure))
    cautions = [caution for result in untestable for caution in result.warnings]
    further = {at: each.further for at, each in zip(left.tolist(), outcomes, strict=True)}
    return _ranked(study, pairs, found), chosen, cautions, further


def _ranked(study: Study, pairs: Array, found: Array) -> Array:
    """Add to the scores of linear links in groups what their test leaves out."""
    if study.series.timeline.grouped and first_measure(study.estimator)._procedure().least_squares:
        lags = study.lags
        lag_one = not lags.same_time and (isinstance(lags, OpenLags) or 1 in lags.cause)
        likelihood = np.clip(found[0] * found[3] / 2, 0, MOST_EVIDENCE)
        found[2] += further_evidence(
            study.series, pairs, likelihood, lag_one and study.conditioning != "none"
        )
    return found


def _tasks[Item](items: list[Item]) -> list[list[Item]]:
    size = min(_PAIRS_A_TASK, -(-len(items) // _FEWEST_TASKS))
    return [items[at : at + size] for at in range(0, len(items), size)]


def _by_effect(pairs: Array, given: list[int]) -> list[Causes]:
    effects, starts = np.unique(pairs[:, 1], return_index=True)
    causes = np.split(pairs[:, 0], starts[1:])
    return [
        Causes(effect, given, own.tolist())
        for effect, own in zip(effects.tolist(), causes, strict=True)
    ]


def _sides(study: Study, pairs: Array, runner: Runner) -> list[SideInformation]:
    """Return each pair's side information, which under "all" lists the pair itself too."""
    if study.conditioning != "auto":
        everything = list(range(len(study.series.names)))
        return [SideInformation(everything if study.conditioning == "all" else study.always)] * len(
            pairs
        )
    done = runner.map(study.choose_sides, _tasks(_by_effect(pairs, [])), "side information")
    return [*sides for task in done for sides in task]


def questions_of(study: Study, pairs: Array) -> list[Causes]:
    """Choose some pairs' side information, and gather those that share it."""
    if study.conditioning == "all":
        places = range(len(study.series.names))
        return [
            Causes(effect, [at for at in places if at not in (cause, effect)], [cause])
            for cause, effect in pairs.tolist()
        ]
    return _questions(study, pairs, _sides(study, pairs, Runner()))[0]


def _questions(
    study: Study, pairs: Array, sides: list[SideInformation]
) -> tuple[list[Causes], Array]:
    """Return the questions, and the positions of their pairs."""
    if study.conditioning == "none":
        return _by_effect(pairs, study.always), np.arange(len(pairs))
    alike: dict[tuple[int, ...], list[int]] = {}
    for at, (effect, side) in enumerate(zip(pairs[:, 1].tolist(), sides, strict=True)):
        alike.setdefault((effect, *side.given), []).append(at)
    questions = [Causes(key[0], list(key[1:]), pairs[at, 0].tolist()) for key, at in alike.items()]
    return questions, np.concatenate(list(alike.values()))


def _at_once(study: Study, pairs: Array, sides: list[SideInformation]) -> Array:
    """Ask the fast paths for the pairs' results, which have no score; NaN where they decline."""
    paths, found = fast_paths_of(study.estimator), np.full((N_RESULTS - 1, len(pairs)), np.nan)
    if study.conditioning == "all":
        effects = np.unique(pairs[:, 1])
        scanned = paths.pairs(study.series, study.lags, effects.tolist())
        index = pairs[:, 0], np.searchsorted(effects, pairs[:, 1])
        if scanned is not None:
            found[: len(scanned)] = [matrix[index] for matrix in scanned]
        return found
    questions, order = _questions(study, pairs, sides)
    if (answers := paths.causes(study.series, study.lags, questions)) is not None:
        found[: len(answers[0]), order] = np.hstack(answers)
    return found
