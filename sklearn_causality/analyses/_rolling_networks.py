"""A network in each window: all at once where the measure can, else one by one."""

from functools import partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from sklearn_causality._inference.rechecks import scheduled_windows
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.side_information import conditions_on_all
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.question import Causes
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._threads import one_blas_thread
from sklearn_causality.analyses._network import CausalityNetwork
from sklearn_causality.analyses._nodes import read_nodes
from sklearn_causality.analyses._pairs import adjust_links, both_ways, given_the_present
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._study import Study, questions_of
from sklearn_causality.analyses._testing import split_test
from sklearn_causality.analyses._windows import Windows
from sklearn_causality.measures._fast_paths import fast_paths_of


class RolledNetworks(NamedTuple):
    """Results by [window, cause, effect], and the networks that were fitted on their own."""

    measures: Array
    pvalues: Array
    significant: Array
    fitted: dict[int, Any]


def roll_networks(network: Any, windows: Windows, tune: str, runner: Runner) -> RolledNetworks:
    """Fit a network in every window; one that falls in a gap of the data is NaN."""
    estimator, tester = split_test(network._pair_estimator())
    one_by_one = tune == "each" or type(network).fit is not CausalityNetwork.fit
    scanned = (
        None if tester.always_resample or one_by_one else _at_once(windows, network, estimator)
    )
    whole = np.zeros(len(windows.stops), dtype=bool) if scanned is None else scanned[1]
    left = np.flatnonzero(~whole).tolist()
    done = runner.map(partial(_one_window, windows, network), left, "windows")
    fitted = {
        at: each for at, each in zip(left, done, strict=True) if not isinstance(each, Exception)
    }
    if not fitted:
        raise done[-1]

    first = next(iter(fitted.values()))
    measures, pvalues, adjusted = np.full((3, len(whole), *first.pvalues_.shape), np.nan)
    if scanned is not None:
        measures[whole], pvalues[whole] = scanned[0][:, whole]
        # Windows are adjusted together if the same series are empty in them.
        kinds = np.unique(np.isnan(pvalues).all(axis=-1), axis=0, return_inverse=True)[1]
        for alike in (whole & (kinds == kind) for kind in np.unique(kinds[whole])):
            adjusted[alike] = adjust_links(pvalues[alike], network.correction, first._mutual)
    for at, each in fitted.items():
        measures[at], pvalues[at], adjusted[at] = (
            each.measures_,
            each.pvalues_,
            each.adjusted_pvalues_,
        )
    return RolledNetworks(measures, pvalues, adjusted <= network.level, fitted)


def _one_window(windows: Windows, network: Any, number: int) -> Any:
    """Fit a network in one window; return the error if it falls in a gap of the data."""
    network = clone(network).set_params(n_jobs=1, verbose=0)
    network._report = lambda: None
    try:
        return network.fit(windows.rows(number)[0])
    except (TooFewRowsError, UntestableError) as error:
        return error
    finally:
        del network._report


def _at_once(windows: Windows, network: Any, estimator: Any) -> tuple[Array, Array] | None:
    """Ask the fast paths for the measures and p-values, [2, window, cause, effect].

    Also marks the windows for which they are complete.
    """
    if (shared := windows.shared_rows(estimator)) is None:
        return None
    measure, table, starts = shared
    series, _, nodes = read_nodes(measure, table, None)
    if network.conditioning != "none":
        measure = given_the_present(measure, [series.names[at] for at in nodes], table.n_rows)
    is_node = np.isin(np.arange(len(series.names)), nodes)
    constant, empty = _idle(series, starts, windows.stops)
    empty &= is_node
    idle = constant | empty
    # As in a network of its own, a constant series has measure 0 and p-value 1.
    results = np.zeros((2, *idle.shape, len(is_node)))
    results[1], whole = 1.0, np.zeros(len(starts), dtype=bool)
    changes = np.flatnonzero(np.diff(np.hstack([constant, empty]), axis=0).any(axis=1)) + 1
    for part in np.split(np.arange(len(starts)), changes):
        live = np.flatnonzero(~idle[part[0]])
        if len(part) > 1 and is_node[live].sum() > 1:
            active = series.select(int(live[0]), [], live[1:].tolist())
            found = _of_live(
                network, measure, active, is_node[live], starts[part], windows.stops[part]
            )
            results[:, part[:, None, None], live[:, None], live] = found
            wanted = np.outer(is_node[live], is_node[live]) & ~np.eye(len(live), dtype=bool)
            whole[part] = ~np.isnan(found[0][:, wanted]).any(axis=1)
            # One is fitted in any case, which checks the settings and warns of the idle series.
            whole[part[whole[part].argmax()]] = False
    results[:, empty[:, None] | empty[..., None] | np.eye(len(is_node), dtype=bool)] = np.nan
    results = results[:, :, nodes][..., nodes]
    same_time = measure._requested_lags(table.n_rows).same_time
    return both_ways(results) if same_time else results, whole


def _idle(series: SeriesSet, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Mark the series that are constant, and those that are empty, [window, series]."""
    values, timeline = series.values, series.timeline
    known, rows = ~np.isnan(values), np.arange(len(values))[:, None]
    last = np.roll(np.maximum.accumulate(np.where(known, rows, 0), axis=0), 1, axis=0)
    earlier = np.take_along_axis(values, last, axis=0)
    moves = known & (values != earlier) & ~np.isnan(earlier)
    moves &= (last < rows) & (timeline.group[last] == timeline.group[:, None])
    by_clock = np.argsort(timeline.clock, kind="stable")
    first, after = np.searchsorted(timeline.clock[by_clock], [starts, stops])
    totals = np.pad(np.cumsum([known[by_clock], moves[by_clock]], axis=1), ((0, 0), (1, 0), (0, 0)))
    n_known, n_moves = totals[:, after] - totals[:, first]
    return (n_moves == 0) & (n_known > 2), n_known == 0


def _of_live(
    network: Any, measure: Any, series: SeriesSet, is_node: Array, starts: Array, stops: Array
) -> Array:
    """Return the same for windows in which all of some series vary; NaN where paths decline."""
    lags, n_series = measure._requested_lags(len(series.values)), len(series.names)
    # One model for all effects serves the windows from here on.
    first = len(starts)
    if not series.timeline.grouped and network.conditioning != "none":
        first = (
            0 if network.conditioning == "all" else _first_given_all(series, measure, starts, stops)
        )
    given = np.flatnonzero(~is_node).tolist()
    pairs = np.array(list(permutations(np.flatnonzero(is_node), 2)))[:, ::-1]

    def ask(window: SeriesSet) -> list[Causes]:
        conditioning = network.conditioning
        if conditioning == "auto" and conditions_on_all(window, lags, measure._procedure()):
            conditioning = "all"
        return questions_of(Study(measure, window, given, conditioning, None), pairs)

    paths = fast_paths_of(measure)
    results = np.full((2, len(starts), n_series, n_series), np.nan)
    for part, path in (
        (slice(first), partial(paths.chosen_networks, ask=ask)),
        (slice(first, None), paths.networks),
    ):
        with one_blas_thread():
            found = path(series, lags, starts[part], stops[part]) if len(starts[part]) else None
        if found is not None:
            results[:, part] = found[0], np.exp(found[1])
    return results


def _first_given_all(series: SeriesSet, measure: Any, starts: Array, stops: Array) -> int:
    """Return the first window that has room for all series, as expanding ones come to have."""
    lags, procedure = measure._requested_lags(len(series.values)), measure._procedure()
    for number in scheduled_windows(starts, stops):
        if conditions_on_all(series.between(starts[number], stops[number]), lags, procedure):
            return number
    return len(starts)
