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
    whole = np.zeros(len(windows.stops), dtype=bool)
    if scanned is not None:
        # A network needs all its pairs. One is fitted in any case, which checks the settings.
        whole = np.isnan(scanned[0]).sum(axis=(1, 2)) == scanned.shape[-1]
        whole[whole.argmax()] = False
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
        measures[whole], pvalues[whole] = scanned[:, whole]
        adjusted[whole] = adjust_links(pvalues[whole], network.correction, first._mutual)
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


def _at_once(windows: Windows, network: Any, estimator: Any) -> Array | None:
    """Ask the fast paths for the measures and p-values, [2, window, cause, effect]."""
    if (shared := windows.shared_rows(estimator)) is None:
        return None
    measure, table, starts = shared
    series, _, nodes = read_nodes(measure, table, None)
    if network.conditioning != "none":
        measure = given_the_present(measure, [series.names[at] for at in nodes], table.n_rows)
    lags, places = measure._requested_lags(table.n_rows), range(len(series.names))
    # One model for all effects serves the windows from here on.
    first = len(starts)
    if not series.timeline.grouped and network.conditioning != "none":
        first = (
            0
            if network.conditioning == "all"
            else _first_given_all(series, measure, starts, windows.stops)
        )
    given = [place for place in places if place not in nodes]
    pairs = np.array(list(permutations(nodes, 2)))[:, ::-1]

    def ask(window: SeriesSet) -> list[Causes]:
        conditioning = network.conditioning
        if conditioning == "auto" and conditions_on_all(window, lags, measure._procedure()):
            conditioning = "all"
        return questions_of(Study(measure, window, given, conditioning, None), pairs)

    paths = fast_paths_of(measure)
    results = np.full((2, len(starts), len(places), len(places)), np.nan)
    for part, path in (
        (slice(first), partial(paths.chosen_networks, ask=ask)),
        (slice(first, None), paths.networks),
    ):
        with one_blas_thread():
            found = (
                path(series, lags, starts[part], windows.stops[part]) if len(starts[part]) else None
            )
        if found is not None:
            results[:, part] = found[0], np.exp(found[1])
    results[..., places, places] = np.nan
    results = results[:, :, nodes][..., nodes]
    if np.isnan(results).all():
        return None
    return both_ways(results) if lags.same_time else results


def _first_given_all(series: SeriesSet, measure: Any, starts: Array, stops: Array) -> int:
    """Return the first window that has room for all series, as expanding ones come to have."""
    lags, procedure = measure._requested_lags(len(series.values)), measure._procedure()
    for number in scheduled_windows(starts, stops):
        if conditions_on_all(series.between(starts[number], stops[number]), lags, procedure):
            return number
    return len(starts)
