"""The linear measure and its test in all windows, from shared products of the rows.

The null model is checked in a window, and then serves until a small share of the rows is new. With
that null model, each window gets what a separate fit would give, or NaN where it needs that fit's
special care.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import (
    Sizes,
    block_logs,
    block_sizes,
    blocks_of,
    with_logs,
)
from sklearn_causality._inference.linear_fit import LinearNull, StackedFit, build_design
from sklearn_causality._inference.linear_null import Roles, checked_null
from sklearn_causality._inference.panel_windows import panel_windows
from sklearn_causality._inference.rechecks import encoded_alike, served_windows
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.windows import (
    as_shifts_leave,
    fit_in_windows,
    shared_checks,
    span_of,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import Source
from sklearn_causality._tables.series import SeriesSet

# Wider models gain nothing from being fitted together.
_MOST_COLUMNS = 256
# The windows that one check serves should fit in a batch, whose every step has a fixed cost.
_WINDOWS_AT_ONCE, _CELLS_AT_ONCE = 128, 2**20


def all_windows(series: SeriesSet, lags: Lags, starts: Array, stops: Array) -> Array | None:
    """Return the measure and log p-value of the rows from each start to its stop."""
    if len(starts) < 2 or lags.pinned or lags.only_pinned:
        return None
    roles = Roles(series.names, list(series.conditions), list(series.causes))
    widest = replace(lags.for_test(), check=False) if lags.scan else lags
    question = WindowedQuestion(series, starts, stops, roles, [roles.causes], [0])
    if series.timeline.grouped:
        logs = panel_windows(series, lags, roles, starts, stops)
        sizes = question.sizes(widest, lags.scan, np.flatnonzero(~np.isnan(logs)))
        return with_logs(sizes[..., 0, 0], logs)[:2]
    return _of_one_recording(question, widest, lags)[:2, :, 0, 0]


@dataclass(frozen=True)
class WindowedQuestion:
    """Sets of ``causes``, each tested on its own, of ``effects`` that have the same rows."""

    series: SeriesSet
    starts: Array
    stops: Array
    roles: Roles
    causes: list[list[int]]
    effects: list[int]

    def results(self, measured: Lags, lags: Lags, runs: list[tuple[LinearNull, Array]]) -> Array:
        """Return those of a fast path, [result, window, cause, effect], under some null models."""
        logs = np.full((len(self.starts), len(self.causes), len(self.effects)), np.nan)
        sizes, plain = np.full((len(Sizes._fields), *logs.shape), np.nan), measured.for_measure()
        sources, bare = self._plain_sources(plain), LinearNull(plain.restricted)
        for null, windows in runs:
            for batch, fit in self._fits(null, self.roles.sources(lags, null.order), windows):
                logs[batch] = block_logs(fit, self.effects, *self._blocks(fit, lags), lags.scan)
                if null == bare and fit.design.sources == sources:
                    sizes[:, batch] = self._sizes(fit, plain, lags.scan, batch)
        left = np.flatnonzero(np.isnan(sizes[1, :, 0, 0]) & ~np.isnan(logs).all(axis=(1, 2)))
        sizes[:, left] = self.sizes(measured, lags.scan, left)[:, left]
        return with_logs(sizes, logs)

    def whitened_logs(
        self, checked: CheckedSeries, null: LinearNull, lags: Lags, windows: Array
    ) -> Array:
        """Test some windows on the innovations by which the first, ``checked``, is tested."""
        first, stops = self.starts[windows[0]], self.stops[windows]
        span = span_of(self.series, first, stops).after(checked).whitened(null.whitened)
        series, starts = replace(span.series, values=span.values), self.starts[windows] - first
        question = replace(self, series=series, starts=starts, stops=stops - first)
        logs = np.full((len(windows), len(self.causes), len(self.effects)), np.nan)
        for model, part in as_shifts_leave(null, np.arange(len(windows)), starts):
            for batch, fit in question._fits(model, self.roles.sources(lags, null.order), part):
                logs[batch] = block_logs(fit, self.effects, *self._blocks(fit, lags), lags.scan)
        return logs

    def sizes(self, measured: Lags, scan: bool, windows: Array) -> Array:
        """Stack the :class:`Sizes` of some windows, [result, window, cause, effect]."""
        shape = len(Sizes._fields), len(self.starts), len(self.causes), len(self.effects)
        sizes, plain = np.full(shape, np.nan), measured.for_measure()
        for batch, fit in self._fits(
            LinearNull(plain.restricted), self._plain_sources(plain), windows
        ):
            sizes[:, batch] = self._sizes(fit, plain, scan, batch)
        return sizes

    def _plain_sources(self, plain: Lags) -> list[Source]:
        sources = self.roles.sources(plain, plain.restricted)
        last = sources.index(self.roles.tested(plain)[-1])
        return sources[: last + 1] if len(self.causes) == 1 else sources

    @cached_property
    def _rows_before(self) -> Array:
        """The number of rows before each time step."""
        return np.append(0, np.bincount(self.series.timeline.clock).cumsum())

    def _blocks(self, fit: StackedFit, lags: Lags) -> tuple[Array, int]:
        tested = self.roles.tested(lags)
        return blocks_of(fit.design, self.causes, tested), len(tested) // len(
            self.roles.causes
        ) * len(self.causes[0])

    def _sizes(self, fit: StackedFit, plain: Lags, scan: bool, batch: Array) -> Array:
        sizes = block_sizes(fit, self.effects, *self._blocks(fit, plain), scan)
        if scan:
            # Among many gaps, a separate fit may take fewer automatic lags.
            first = np.minimum(self.starts[batch] + plain.restricted, self.stops[batch])
            whole = self._rows_before[self.stops[batch]] - self._rows_before[first]
            fewest = tuned.ROWS_PER_COLUMN * len(fit.design.sources)
            needed = np.clip(tuned.KEPT_FOR_MEASURE * whole, fewest, whole)
            sizes[0, fit.n_rows < needed] = np.nan
        return sizes

    def _fits(
        self, null: LinearNull, sources: list[Source], windows: Array
    ) -> Iterator[tuple[Array, StackedFit]]:
        """Fit some windows at a time."""
        while len(windows) and len(sources) <= _MOST_COLUMNS:
            bounds = (
                self._rows_before[each[windows[:_WINDOWS_AT_ONCE]]]
                for each in (self.starts, self.stops)
            )
            count = _windows_at_once(next(bounds), next(bounds), len(sources))
            first, stops = self.starts[windows[0]], self.stops[windows[:count]]
            stops = stops[stops <= encoded_alike(self.series, first, stops[0], stops[-1])]
            batch, windows = windows[: len(stops)], windows[len(stops) :]
            with suppress(TooFewRowsError):
                checked = span_of(self.series, first, stops)
                design = build_design(checked, null.later_by(-first), self.effects[0], sources)
                yield (
                    batch,
                    fit_in_windows(
                        design, checked.series.timeline, self.starts[batch] - first, stops - first
                    ),
                )


def _windows_at_once(starts: Array, stops: Array, width: int) -> int:
    spans = stops - starts[0]
    # Windows that overlap little would mostly multiply zeros.
    fitting = np.arange(1, len(spans) + 1) * spans * width <= _CELLS_AT_ONCE
    return max(int(np.sum(fitting & (spans <= 3 * spans[0]))), 1)


def _of_one_recording(question: WindowedQuestion, measured: Lags, lags: Lags) -> Array:
    starts, stops = question.starts, question.stops
    if not lags.check:
        return question.results(measured, lags, [(LinearNull(lags.null), np.arange(len(starts)))])
    parts: list[tuple[LinearNull, Array]] = []
    whitened = []
    # Batches span several checks here, so each keeps only the windows that no later one takes over.
    planned = [*served_windows(question.series, starts, stops), np.array([len(starts)])]
    served = [each[each < later[0]] for each, later in pairwise(planned)]
    for windows, window in shared_checks(question.series, starts, stops, served):
        if Roles.of(window.series, lags) != question.roles:
            continue
        with suppress(TooFewRowsError, UntestableError):
            null = checked_null(window, lags)
            # What the controls did to the effect is fitted in each window, and so is not shared.
            if null.memory.controls:
                continue
            if null.whitened:
                whitened.append((windows, question.whitened_logs(window, null, lags, windows)))
            else:
                parts += as_shifts_leave(null.later_by(int(starts[windows[0]])), windows, starts)
    alike = groupby(parts, key=lambda part: part[0])
    runs = [(null, np.concatenate([windows for _, windows in run])) for null, run in alike]
    found = question.results(measured, lags, runs)
    for windows, logs in whitened:
        found[:, windows] = with_logs(
            question.sizes(measured, lags.scan, windows)[:, windows], logs
        )
    return found
