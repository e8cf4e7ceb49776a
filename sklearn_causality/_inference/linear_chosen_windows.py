"""Linear networks in all windows, with side information that is chosen or left out.

Side information, lags and null models are chosen in a window, as a network on its own would, and
then serve until a small share of the rows is new.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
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
from sklearn_causality._inference.linear_extension import own_blocks
from sklearn_causality._inference.linear_fit import LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles
from sklearn_causality._inference.panel_null import grown_null
from sklearn_causality._inference.panel_pairs import SharedPanelNulls
from sklearn_causality._inference.panel_windows import (
    LaterWindows,
    continues,
    in_units_of,
    logs_within,
)
from sklearn_causality._inference.rechecks import served_windows
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.windows import (
    as_shifts_leave,
    fit_in_windows,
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
    if len(starts) < 2:
        return None
    found = np.full((2, len(starts), *[len(series.names)] * 2), np.nan)
    for windows in served_windows(series, starts, stops):
        first, ends, found[:, windows] = starts[windows[0]], stops[windows], np.nan
        window, span = series.between(first, ends[0]), span_of(series, first, ends)
        if window.constant.any() or not window.counts.all():
            continue
        bounds = starts[windows] - first, ends - first
        if not series.timeline.grouped:
            nulls = SharedNulls(window, ask(window))
            served = _Served(nulls, span.after(nulls.checked), *bounds)
        elif continues(window, span.series):
            nulls = SharedPanelNulls(window, ask(window))
            served = _ServedPanels(nulls, span, *bounds)
        else:
            continue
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
    span: CheckedSeries
    starts: Array
    stops: Array

    @cached_property
    def blocks(self) -> CauseBlocks:
        return CauseBlocks(self.span, len(self.nulls.series.values))

    def results(self, request: Lags | OpenLags) -> Array:
        models = self.nulls.shared(request)
        found = np.full(
            (N_LINK_RESULTS, len(self.starts), sum(len(each.slots) for each in models)), np.nan
        )
        self._fill(models, request, found)
        left, second = np.isnan(found[:2]).any(axis=0), np.full_like(found, np.nan)
        self._fill(self.nulls.apart(models, left.any(axis=0)), request, second)
        found = np.where(left, second, found)
        return with_logs(found[1:], found[0])

    def _fill(self, models: list[Shared], request: Lags | OpenLags, found: Array) -> None:
        for shared, lags, fit in self.nulls.null_models(self.nulls.planned(models, request)):
            # What the controls did to the effect is fitted in each window, and so is not shared.
            if fit.design.null.memory.controls:
                continue
            roles = self._roles(shared)
            for null, part in as_shifts_leave(
                fit.design.null, np.arange(len(self.starts)), self.starts
            ):
                model = _Model(shared, lags, null, roles.sources(lags, null.order))
                self._run(model, part, (score_inner, self.blocks.test), found)
            self._measure(shared, lags, found)

    def _roles(self, shared: Shared) -> Roles:
        names = [self.span.series.names[place] for place in shared.places]
        return Roles(names, list(range(len(names))), [])

    def _measure(self, shared: Shared, lags: Lags, found: Array) -> None:
        """Measure the causes that were tested, unless that came with the test."""
        shared = shared.only(
            (np.isnan(found[1][:, shared.slots]) & ~np.isnan(found[0][:, shared.slots])).any(axis=0)
        )
        has_gaps = bool(np.isnan(self.span.values[:, shared.places]).any())
        shared, sources = measured(shared, self._roles(shared), lags, has_gaps)
        model, windows = (
            _Model(shared, lags, LinearNull(lags.restricted), sources),
            np.arange(len(self.starts)),
        )
        self._run(model, windows, (measure_inner, self.blocks.measure), found)

    def _run(self, model: _Model, windows: Array, work: tuple[Work, Work], found: Array) -> None:
        """Do some work on the inner causes, and some on the outer ones."""
        shared, lags, null, sources = model
        if not len(shared.causes):
            return
        checked = _part(self.span, shared.places).whitened(null.whitened)
        with suppress(TooFewRowsError):
            design, timeline = build_design(checked, null, 0, sources), checked.series.timeline
            cells = design.width * (len(design.steps) + len(shared.causes) * null.order)
            for part in row_slices(len(windows), max(_CELLS_AT_ONCE // cells, 1)):
                batch = windows[part]
                fit = fit_in_windows(design, timeline, self.starts[batch], self.stops[batch])
                for do, (causes, slots) in zip(work, shared.by_kind(), strict=True):
                    if len(causes):
                        at = np.s_[:, batch[:, None], slots]
                        found[at] = known_first(do(fit, lags, causes), found[at])


@dataclass(frozen=True)
class _ServedPanels(_Served):
    """The same in groups."""

    nulls: SharedPanelNulls

    @cached_property
    def _scaled(self) -> CheckedSeries:
        return in_units_of(self.nulls.panel, self.span.series)

    def _fill(self, models: list[Shared], request: Lags | OpenLags, found: Array) -> None:
        for shared, lags in self.nulls.planned(models, request):
            shared = shared.only(self.nulls.testable(shared, lags))
            if not len(shared.causes):
                continue
            with suppress(TooFewRowsError, UntestableError):
                self._test(shared, lags, found[0])
            # Only a design's own columns are centred by group in each window.
            for each in (shared.only(shared.inner), *shared.only(~shared.inner).each_inner()):
                self._measure(each, lags, found)

    def _test(self, shared: Shared, lags: Lags, logs: Array) -> None:
        null = grown_null(self.nulls.panel.part(shared.places), lags)
        later = LaterWindows(null, _part(self._scaled, shared.places))
        (owners, inner_slots), (causes, outer_slots) = shared.by_kind()
        design, tested = later.design, np.array(lags.for_test().cause)
        inner = []
        if len(owners) and null.lags_are_distinct:
            inner = list(
                zip(inner_slots, own_blocks(design, owners, lags.for_test())[0], strict=True)
            )
        outer = [
            (
                outer_slots[at],
                self._scaled.near[design.steps - own[:, None], causes[at]],
                own,
                share,
            )
            for alike, own, shares in self.nulls.outer_tests(null, causes)
            for at, share in zip(alike, shares, strict=True)
        ]
        for part, fit in later.fits(self.starts, self.stops):
            for slot, block in inner:
                columns = design.matrix.T[block[: len(tested)]]
                logs[part, slot] = logs_within(
                    fit.without(block), columns, tested, null.endogeneity, lags
                )
            for slot, columns, own, share in outer:
                broken = (fit.terms.inside * np.isnan(columns)).any(axis=(1, 2))
                found = logs_within(fit, np.nan_to_num(columns), own, share, lags)
                logs[part, slot] = np.where(broken, np.nan, found)


def _part(span: CheckedSeries, places: list[int]) -> CheckedSeries:
    known = span.known and [span.known[place] for place in places]
    return CheckedSeries(
        span.series.select(places[0], places[1:], []), span.values[:, places], known
    )
