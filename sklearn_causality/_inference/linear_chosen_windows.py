"""Linear networks in all windows, with side information that is chosen or left out.

Side information, lags and null models are chosen in a window, as a network on its own would, and
then serve until a small share of the rows is new.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference.cause_blocks import CauseBlocks
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import N_LINK_RESULTS, with_logs
from sklearn_causality._inference.linear_causes import (
    Shared,
    SharedNulls,
    Work,
    known_first,
    measure_inner,
    measured,
    score_inner,
)
from sklearn_causality._inference.linear_fit import LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles
from sklearn_causality._inference.windows import (
    as_shifts_leave,
    can_share_rows,
    fit_in_windows,
    served_windows,
    span_of,
)
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.question import Causes, Source
from sklearn_causality._tables.series import SeriesSet

# The cells of the windows' bases, and of their pairs' small matrices, that are held at once.
_CELLS_AT_ONCE = 2**19


def chosen_networks(
    series: SeriesSet,
    request: Lags | OpenLags,
    starts: Array,
    stops: Array,
    ask: Callable[[SeriesSet], list[Causes]],
) -> Array | None:
    """Return the measures and log p-values, [result, window, cause, effect]."""
    if series.timeline.grouped or not can_share_rows(series, starts, stops):
        return None
    found = np.full((2, len(starts), *[len(series.names)] * 2), np.nan)
    for windows in served_windows(starts, stops):
        first, ends = starts[windows[0]], stops[windows]
        window = series.between(first, ends[0])
        if window.constant.any() or not window.counts.all():
            continue
        nulls = SharedNulls(window, ask(window))
        span = replace(span_of(series, first, ends), known=nulls.checked.own)
        served = _Served(
            nulls, CauseBlocks(span, len(window.values)), starts[windows] - first, ends - first
        )
        causes, effects = np.array(
            [(at, each.effect) for each in nulls.questions for at in each.causes]
        ).T
        found[:, windows[:, None], causes, effects] = served.results(request)[:2]
    return found


class _Model(NamedTuple):
    shared: Shared
    lags: Lags
    null: LinearNull
    sources: list[Source]


@dataclass(frozen=True)
class _Served:
    """The windows that one choice serves. Results are [result, window, slot]."""

    nulls: SharedNulls
    blocks: CauseBlocks
    starts: Array
    stops: Array

    def results(self, request: Lags | OpenLags) -> Array:
        models = self.nulls.shared(request)
        found = np.full(
            (N_LINK_RESULTS, len(self.starts), sum(len(each.slots) for each in models)), np.nan
        )
        self._fill(models, request, found)
        # A cause with gaps, or one that acts later, gets a model that holds it.
        left = np.isnan(found[:2]).any(axis=(0, 1))
        own = [
            Shared([*shared.places, cause], np.array([cause]), np.array([slot]))
            for shared in models
            for cause, slot in zip(
                *shared.only(left[shared.slots] & ~shared.inner)[1:], strict=True
            )
            if not self.nulls.is_whitened(cause, request)
        ]
        self._fill(own, request, found)
        return with_logs(found[1:], found[0])

    def _fill(self, models: list[Shared], request: Lags | OpenLags, found: Array) -> None:
        nulls, windows = self.nulls, np.arange(len(self.starts))
        for shared, lags, fit in nulls.null_models(nulls.planned(models, request)):
            # The controls' past effect and a cause's innovations are each window's own.
            if fit.design.null.memory.controls:
                continue
            tested = shared.only(
                np.array([not nulls.is_whitened(at, request) for at in shared.causes], bool)
            )
            span = self.blocks.checked.series.select(shared.places[0], shared.places[1:], [])
            roles = Roles(span.names, list(span.conditions), [])
            for null, part in as_shifts_leave(fit.design.null, windows, self.starts):
                model = _Model(tested, lags, null, roles.sources(lags, null.order))
                self._run(model, part, (score_inner, self.blocks.test), found)
            unmeasured = tested.only(np.isnan(found[1][:, tested.slots]).any(axis=0))
            unmeasured, sources = measured(unmeasured, roles, lags, span.has_gaps)
            model = _Model(unmeasured, lags, LinearNull(lags.restricted), sources)
            self._run(model, windows, (measure_inner, self.blocks.measure), found)

    def _run(self, model: _Model, windows: Array, work: tuple[Work, Work], found: Array) -> None:
        """Do some work on the inner causes, and some on the outer ones."""
        (shared, lags, null, sources), span = model, self.blocks.checked
        if not len(shared.causes):
            return
        series = span.series.select(shared.places[0], shared.places[1:], [])
        with suppress(TooFewRowsError):
            design = build_design(
                CheckedSeries(series, span.values[:, shared.places]), null, 0, sources
            )
            cells = design.width * (len(design.steps) + len(shared.causes) * null.order)
            for part in row_slices(len(windows), max(_CELLS_AT_ONCE // cells, 1)):
                batch = windows[part]
                fit = fit_in_windows(design, series.timeline, self.starts[batch], self.stops[batch])
                for do, (causes, slots) in zip(work, shared.by_kind(), strict=True):
                    if len(causes):
                        at = np.s_[:, batch[:, None], slots]
                        found[at] = known_first(do(fit, lags, causes), found[at])
