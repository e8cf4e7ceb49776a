"""Linear networks in all windows, with each pair given all other series.

Lags and null models are chosen in a window, and then serve until a small share of the rows is new.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import N_LINK_RESULTS, with_logs
from sklearn_causality._inference.linear_fit import LinearNull
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_pairs import shared_questions, whitened_causes
from sklearn_causality._inference.linear_procedure import leaves_lags_out, reaches_beyond
from sklearn_causality._inference.linear_windows import WindowedQuestion
from sklearn_causality._inference.rechecks import served_windows
from sklearn_causality._inference.windows import as_shifts_leave, shared_checks
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet


def all_networks(
    series: SeriesSet, request: Lags | OpenLags, starts: Array, stops: Array
) -> Array | None:
    """Return the results of a fast path, [result, window, cause, effect]."""
    n_series = len(series.names)
    if reaches_beyond(request) or series.timeline.grouped or len(starts) < 2:
        return None
    series = replace(series, n_given=n_series - 1)
    found = np.full((N_LINK_RESULTS, len(starts), n_series, n_series), np.nan)
    served = list(served_windows(series, starts, stops))
    for windows, checked in shared_checks(series, starts, stops, served):
        found[:, windows] = np.nan
        bounds = starts[windows], stops[windows]
        missing = np.isnan(series.values[bounds[0][0] : bounds[1][-1]])
        try:
            for lags, effects, roles in _questions(checked, request):
                if missing.any() and leaves_lags_out(lags):
                    continue
                causes = [[cause] for cause in roles.causes]
                for null, members in _null_models(checked, lags, effects, roles, missing):
                    later = null.later_by(int(bounds[0][0]))
                    runs = list(as_shifts_leave(later, np.arange(len(windows)), bounds[0]))
                    question = WindowedQuestion(series, *bounds, roles, causes, members)
                    found[:, windows[:, None, None], np.c_[roles.causes], members] = (
                        question.results(lags, lags, runs)
                    )
                for cause in whitened_causes(checked, lags):
                    white, logs = (
                        checked.whitened((cause,)),
                        np.full((len(windows), n_series), np.nan),
                    )
                    others = [effect for effect in effects if effect != cause]
                    for null, members in _null_models(white, lags, others, roles, missing):
                        question = WindowedQuestion(
                            series, starts, stops, roles, [[cause]], members
                        )
                        logs[:, members] = question.whitened_logs(white, null, lags, windows)[:, 0]
                    at = np.s_[:, windows[:, None], cause, others]
                    found[at] = with_logs(np.delete(found[at], 1, axis=0), logs[:, others])
        except TooFewRowsError:
            found[:, windows] = np.nan
    return found


def _questions(
    checked: CheckedSeries, request: Lags | OpenLags
) -> Iterable[tuple[Lags, list[int], Roles]]:
    """List what one window asks; nothing if it needs a separate fit's care."""
    places = list(range(len(checked.series.names)))
    if checked.series.informative != places or checked.series.constant[0]:
        return ()
    return shared_questions(checked, request, places)


def _null_models(
    checked: CheckedSeries, lags: Lags, effects: list[int], roles: Roles, missing: Array
) -> Iterator[tuple[LinearNull, list[int]]]:
    """Yield the null models that a window chooses, with the effects that have the same rows."""
    for members, fit in checked_fits(checked, lags, effects, roles):
        # What the controls did to the effect is fitted in each window, and so is not shared.
        if not fit.design.null.memory.controls:
            alike: dict[bytes, list[int]] = {}
            for effect in members:
                alike.setdefault(missing[:, effect].tobytes(), []).append(effect)
            yield from ((fit.design.null, each) for each in alike.values())
