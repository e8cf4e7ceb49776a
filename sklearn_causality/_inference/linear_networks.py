"""Linear networks in all windows, with each pair given all other series.

Lags and null models are chosen in a window, and then serve until a small share of the rows is new.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import Sizes
from sklearn_causality._inference.linear_fit import LinearNull
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_pairs import shared_questions
from sklearn_causality._inference.linear_procedure import reaches_beyond
from sklearn_causality._inference.linear_windows import WindowedQuestion
from sklearn_causality._inference.windows import as_shifts_leave, can_share_rows, shared_checks
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet


def all_networks(
    series: SeriesSet, request: Lags | OpenLags, starts: Array, stops: Array
) -> Array | None:
    """Return the results of a fast path, [result, window, cause, effect]."""
    n_series = len(series.names)
    if (
        reaches_beyond(request)
        or series.timeline.grouped
        or not can_share_rows(series, starts, stops)
    ):
        return None
    series = replace(series, n_given=n_series - 1)
    found = np.full((1 + len(Sizes._fields), len(starts), n_series, n_series), np.nan)
    for windows, checked in shared_checks(series, starts, stops):
        bounds = starts[windows], stops[windows]
        missing = np.isnan(series.values[bounds[0][0] : bounds[1][-1]])
        with suppress(TooFewRowsError):
            for lags, null, roles, effects in _null_models(checked, request):
                later = null.later_by(int(bounds[0][0]))
                runs = list(as_shifts_leave(later, np.arange(len(windows)), bounds[0]))
                alike: dict[bytes, list[int]] = {}
                for effect in effects:
                    alike.setdefault(missing[:, effect].tobytes(), []).append(effect)
                causes = [[cause] for cause in roles.causes]
                for members in alike.values():
                    question = WindowedQuestion(series, *bounds, roles, causes, members)
                    results = question.results(lags, lags, runs)
                    found[:, windows[:, None, None], np.c_[roles.causes], members] = results
    return found


def _null_models(
    checked: CheckedSeries, request: Lags | OpenLags
) -> Iterator[tuple[Lags, LinearNull, Roles, list[int]]]:
    """Yield what one window chooses, with the effects that share it; nothing if it needs care."""
    places = list(range(len(checked.series.names)))
    if checked.series.informative != places or checked.series.constant[0]:
        return
    for lags, effects, roles in shared_questions(checked, request, places):
        if lags.check and not lags.same_time and any(own.narrow_band for own in checked.own):
            return
        for members, fit in checked_fits(checked, lags, effects, roles):
            # What the controls did to the effect is fitted in each window, and so is not shared.
            if not fit.design.null.memory.controls:
                yield lags, fit.design.null, roles, members
