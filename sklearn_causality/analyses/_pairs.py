"""Testing many causes of many effects: the engine of networks and of selection."""

from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from sklearn_causality._inference.corrections import adjust
from sklearn_causality._inference.result import CONSTANT, Caution
from sklearn_causality._inference.side_information import (
    SideInformation,
    conditions_on_all,
    side_information,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_positive
from sklearn_causality._tables.roles import free_columns
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Table
from sklearn_causality._threads import one_blas_thread
from sklearn_causality.analyses._nesting import (
    first_measure,
    is_search,
    measures_in,
    refuse_grid_over,
    with_settings,
)
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._testing import (
    MOST_EVIDENCE,
    Tested,
    Tester,
    refine_smallest_pvalues,
    split_test,
)
from sklearn_causality.analyses._wrapped import (
    Fitted,
    fit_wrapped,
    oldest_first,
    timeline_of,
    without_transformers,
)
from sklearn_causality.measures._fast_paths import fast_paths_of, overrides

MOST_SERIES = 2000
_CAUSES_A_TASK = 32
# The parameters that say which series there are, and so must be the same in every fit.
_READ_ROLES = ("given", "controls", "time", "groups", "kind")
_NO_SIDE_INFORMATION = "The series {} are empty in most rows, and so are no side information."
_COSTLY_ROWS = "The series {} are empty in most rows, and so cost every pair those rows."
_REPEATS = (
    "The series {} repeat others. A series cannot add to its own copy, so links from either can be "
    "missed. Drop the repeats."
)

Pairs = tuple[int, list[int]]


@dataclass(frozen=True)
class Links:
    """Results by [cause, effect], with NaN where the two are one series."""

    names: list[str]
    columns: list[int]
    measures: Array
    pvalues: Array
    adjusted: Array
    scores: Array
    given: list[list[list[str]]] | None
    cautions: list[Caution]
    arrow: str
    transformers: list[Any]


@dataclass(frozen=True)
class _Study:
    """Everything that a worker needs. Series are named by their position in ``series``."""

    estimator: Any
    series: SeriesSet
    always: list[int]
    conditioning: str
    # A search, or a subclass's own fit, gets the table itself, and the series' columns in it.
    table: tuple[Any, Any, list[Any]] | None

    def test(self, tester: Tester, task: Pairs) -> list[tuple[Tested, list[int]]]:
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
            outcome = tester(self._fit(effect, cause, given))
            results.append((outcome._replace(score=outcome.score + side.evidence), given))
        return results

    def _fit(self, effect: int, cause: int, given: list[int]) -> Fitted:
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


def find_links(
    estimator: Any,
    X: Any,
    y: Any,
    conditioning: str,
    correction: str | None,
    level: float,
    runner: Runner,
) -> Links:
    """Test every free column of X as a cause of every other or, if it is passed, of y."""
    check_choice("conditioning", conditioning, ("auto", "all", "none"))
    check_choice("correction", correction, ("fdr", "holm", None))
    check_positive("level", level, below=1)
    estimator, tester = split_test(estimator)
    X, y = oldest_first(estimator, X, y)
    estimator, X, transformers = without_transformers(estimator, X, y)
    measure, table = _one_reading(estimator), Table(X)
    series, columns, nodes = _read_nodes(measure, table, y)
    effects = nodes if y is None else [0]
    lags, procedure = measure._requested_lags(table.n_rows), measure._procedure()
    cautions = [
        (CONSTANT, series.names[place])
        for place in sorted({*nodes, *effects})
        if series.constant[place]
    ]

    # Constant series keep measure 0 and p-value 1, and take no part in the other pairs.
    live = np.flatnonzero(~series.constant)
    is_node, is_effect = np.isin(live, nodes), np.isin(live, effects)
    wanted = is_effect[:, None] & is_node & ~np.eye(len(live), dtype=bool)
    pairs = np.argwhere(wanted)[:, ::-1]
    results = np.zeros((3, len(columns), len(columns)))
    results[1] = 1.0
    given = None
    if len(pairs):
        active = series.select(live[0], [], live[1:].tolist()) if series.constant.any() else series
        if not procedure.conditional:
            conditioning = "none"
        elif conditioning == "auto" and conditions_on_all(active, lags, procedure):
            conditioning = "all"
        if conditioning != "none":
            cautions += _poor_side_information(
                active, np.flatnonzero(is_node).tolist(), conditioning
            )
        labels = [None if columns[place] < 0 else table.label(columns[place]) for place in live]
        always = np.flatnonzero(~is_node & ~is_effect).tolist()
        needs_table = is_search(estimator) or overrides(measure, "fit", since="_fit_series")
        study = _Study(
            estimator, active, always, conditioning, (X, y, labels) if needs_table else None
        )
        found, chosen = _test_all(study, tester, pairs, correction, level, runner)
        results[:, live[pairs[:, 0]], live[pairs[:, 1]]] = found
        if conditioning == "auto":
            names = {
                tuple(pair): [active.names[place] for place in places]
                for pair, places in zip(live[pairs].tolist(), chosen, strict=True)
            }
            given = [[names.get((cause, effect), []) for effect in effects] for cause in nodes]
    results[:, np.eye(len(columns), dtype=bool)] = np.nan
    measures, pvalues, scores = results[:, nodes][:, :, effects]
    return Links(
        [series.names[place] for place in nodes],
        [columns[place] for place in nodes],
        measures,
        pvalues,
        adjust(pvalues, correction),
        scores,
        given,
        cautions,
        "↔" if lags.same_time else "→",
        transformers,
    )


def _one_reading(estimator: Any) -> Any:
    """Return the measure that reads the table, after checking that a search cannot disagree."""
    refuse_grid_over(estimator, ("cause", "effect", *_READ_ROLES), "A network")
    for role in _READ_ROLES:
        if len({repr(getattr(measure, role)) for measure in measures_in(estimator)}) > 1:
            raise ValueError(
                f"The measures in the search's grid differ in {role}; give them the same."
            )
    return first_measure(estimator)


def _poor_side_information(series: SeriesSet, nodes: list[int], conditioning: str) -> list[Caution]:
    """Name the series that keep a network from conditioning as the user would expect."""
    if series.sparse.any():
        message = _NO_SIDE_INFORMATION if conditioning == "auto" else _COSTLY_ROWS
        return [(message, series.names[place]) for place in np.flatnonzero(series.sparse)]
    kept = series.distinct(nodes)
    return [(_REPEATS, series.names[place]) for place in nodes if place not in kept]


def _read_nodes(measure: Any, table: Table, y: Any) -> tuple[SeriesSet, list[int], list[int]]:
    """Return all series, each one's column of X (-1 for y), and which of them are nodes."""
    given = table.find_all(measure.given, "given")
    taken = given + table.find_all(measure.controls, "controls")
    free = free_columns(table, timeline_of(measure, table, y), taken)
    if not 2 - (y is not None) <= len(free) <= MOST_SERIES:
        raise ValueError(
            f"Between {2 - (y is not None)} and {MOST_SERIES:,} series are needed, but X has "
            f"{len(free)} with no other role (n_features={len(table.names)}). {table.listing()}"
        )
    columns = [-1, *given, *free] if y is not None else [free[0], *given, *free[1:]]
    reader = copy(measure)
    reader.effect = None if y is not None else table.label(free[0])
    reader.cause = [table.label(column) for column in columns[1 + len(given) :]]
    nodes = np.flatnonzero(np.isin(columns, free)).tolist()
    return reader._read(table, y), columns, nodes


def _test_all(
    study: _Study,
    tester: Tester,
    pairs: Array,
    correction: str | None,
    level: float,
    runner: Runner,
) -> tuple[Array, list[list[int]]]:
    """Return each pair's measure, p-value and score, and its side information if it was chosen."""
    effects = np.unique(pairs[:, 1]).tolist()
    # Measure, p-value and score, by pair.
    found = np.full((3, len(pairs)), np.nan)
    if study.conditioning == "all" and study.table is None and not tester.always_resample:
        lags = study.estimator._requested_lags(len(study.series.values))
        with one_blas_thread():
            scanned = fast_paths_of(study.estimator).pairs(study.series, lags, effects)
        if scanned is not None:
            index = pairs[:, 0], np.searchsorted(effects, pairs[:, 1])
            measures, logs = (matrix[index] for matrix in scanned)
            found[:] = measures, np.exp(logs), np.minimum(np.abs(logs), MOST_EVIDENCE)
    left = np.flatnonzero(np.isnan(found[0]))
    if not len(left):
        return found, []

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
    found[2, left] = [outcome.score for outcome in outcomes]
    return found, list(chosen)
