"""The series of a network as blocks of columns, each of which can extend any effect's fit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import N_LINK_RESULTS
from sklearn_causality._inference.linear_extension import (
    ExtendedFit,
    RefittedCauses,
    block_lags,
    is_plain,
)
from sklearn_causality._inference.linear_fit import AlikeFits, Design, Fits
from sklearn_causality._inference.terms import TimeTerm
from sklearn_causality._numerics.blocks import Blocks
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.columns import as_slice
from sklearn_causality._tables.lags import Lags

# The cells that are worked on at once, so that they stay in the cache; and those that are held.
_CELLS_STACKED, _CELLS_HELD = 2**17, 2**21
# Effects differ in their rows and their terms of time, but most of them in the same few ways.
_STRETCHES_HELD = 8


class _Stretch(NamedTuple):
    """The blocks of some of a stretch of series, and each series' place among them.

    ``slow`` counts each block's slow columns of time: those that the null model lacks, and all that
    its series asked for.
    """

    blocks: Blocks
    places: Array
    slow: Array


class CauseBlocks:
    """Results are [result, set, cause]: the log p-value, and then the :class:`Sizes`.

    Where the sets are windows, ``window`` is the rows of the first, which found the own models.
    """

    def __init__(self, checked: CheckedSeries, window: int = 0) -> None:
        self.checked, self._window, n_rows = checked, window, len(checked.values)
        self._values = np.ascontiguousarray(checked.near.T)
        self._zeroed = self._values if checked.observed is None else np.nan_to_num(self._values)
        self._held = max(_CELLS_HELD // (tuned.OWN_ORDER * n_rows), 1)
        n_stretches = min(_STRETCHES_HELD, max(_CELLS_HELD // n_rows, 1))
        self._columns_of = lru_cache(self._held)(partial(TimeTerm.columns, steps=np.arange(n_rows)))
        self._stretch = lru_cache(n_stretches)(self._new_stretch)

    @cached_property
    def narrow(self) -> Array:
        """Mark the series in a narrow band, which are tested by their innovations."""
        return np.array([model.narrow_band for model in self.checked.own])

    @cached_property
    def _timed(self) -> Array:
        return np.array([bool(model.time) for model in self.checked.own])

    @cached_property
    def _whitened(self) -> CauseBlocks:
        white = self.checked.whitened(tuple(np.flatnonzero(self.narrow).tolist()))
        if self._window:
            # Windows share their rows, so the first innovations take their mean and cost none.
            lost = np.isnan(white.values) & ~np.isnan(self.checked.values)
            white = replace(white, values=np.where(lost, 0.0, white.values))
        return CauseBlocks(white, self._window)

    def test(self, fits: Fits, lags: Lags, causes: Array) -> Array:
        """Test each cause beside the terms of time that it needs and the null models lack.

        Sizes come along where they are free.
        """
        design, found = fits.design, np.full((N_LINK_RESULTS, len(fits.dof), len(causes)), np.nan)
        timed, narrow = np.zeros((2, len(causes)), dtype=bool)
        if lags.check:
            timed, narrow = self._timed[causes], self.narrow[causes] & (not lags.same_time)
        order, tested = block_lags(lags.for_test(), design.null.order)
        for with_time, in_band in {*zip(timed.tolist(), narrow.tolist(), strict=True)}:
            form = self._whitened if in_band else self
            alike = np.flatnonzero((timed == with_time) & (narrow == in_band))
            for sets, part, extended, slow in form._extended(
                fits, causes[alike], order, tested, with_time if lags.check else None
            ):
                found[0][sets, alike[part]] = extended.logs(lags.scan, *slow)
                whole = isinstance(extended, ExtendedFit) and not (with_time or in_band)
                if whole and is_plain(design, lags):
                    found[1:, sets, alike[part]] = extended.sizes(lags.scan)
        return found

    def measure(self, fits: Fits, lags: Lags, causes: Array) -> Array:
        """Measure each cause, and test none."""
        found = np.full((N_LINK_RESULTS, len(fits.dof), len(causes)), np.nan)
        order, tested = block_lags(lags.for_measure(), lags.restricted)
        for sets, part, extended, _ in self._extended(fits, causes, order[: tested.stop], tested):
            found[1:, sets, part] = extended.sizes(lags.scan)
        return found

    def _extended(
        self,
        fits: Fits,
        causes: Array,
        lags: tuple[int, ...],
        tested: slice,
        timed: bool | None = None,
    ) -> Iterator[tuple[slice, Array, ExtendedFit | RefittedCauses, Array]]:
        """Yield some sets, some causes' positions, their fits, and their slow columns of time.

        Causes with gaps come a few at a time, since each has a whole fit of its own. In a checked
        test, ``timed`` tells whether the causes have terms of time.
        """
        design, stretches = fits.design, causes // self._held
        complete = known_in(design, None if self._window else self.checked.observed, causes)
        for number in np.unique(stretches).tolist():
            held = design.null.time if timed else ()
            stretch = self._stretch(number * self._held, design.steps.tobytes(), lags, timed, held)
            whole, broken = (
                np.flatnonzero((stretches == number) & kind) for kind in (complete, ~complete)
            )
            if len(whole):
                chosen = stretch.places[causes[whole] % self._held]
                extended = ExtendedFit(fits, stretch.blocks.only(chosen), lags, tested)
                if self._window:
                    extended.sound &= self._unbroken(fits, causes[whole], lags)
                yield slice(None), whole, extended, stretch.slow[:, chosen]
            if not isinstance(fits, AlikeFits):
                continue
            for part in row_slices(len(broken), max(_CELLS_STACKED // design.matrix.size, 1)):
                own, runs = (
                    causes[broken[part]],
                    Runs(self.checked.series.timeline.group[design.steps]),
                )
                chosen = stretch.places[own % self._held]
                inside = self._rows_of(design, own, np.array(lags), timed is not None)
                for at, fit in enumerate(fits.each):
                    refitted = RefittedCauses(
                        fit.design, stretch.blocks.columns[chosen], lags, tested, inside, runs
                    )
                    yield slice(at, at + 1), broken[part], refitted, stretch.slow[:, chosen]

    def _unbroken(self, fits: Fits, causes: Array, lags: tuple[int, ...]) -> Array | bool:
        """Mark the windows in which each cause has no gap, [set, cause]."""
        if self.checked.observed is None:
            return True
        needed = fits.design.steps - np.array([0, *lags])[:, None]
        return ~(fits.inside @ ~self.checked.observed[:, causes][needed].all(axis=0))

    def _new_stretch(
        self,
        first: int,
        rows: bytes,
        lags: tuple[int, ...],
        timed: bool | None,
        held: tuple[TimeTerm, ...],
    ) -> _Stretch:
        """Lay out the lags and the present of the series in a stretch that are as ``timed``.

        The terms of time that are not ``held`` in the null model go in front.
        """
        steps = np.frombuffer(rows, dtype=np.intp)
        members = np.arange(first, min(first + self._held, len(self._values)))
        chosen = members if timed is None else members[self._timed[members] == timed]
        own = [self.checked.own[place].time if timed else () for place in chosen]
        n_rows = self._window or self._values.shape[1]
        new = [tuple(term for term in time if not term.is_among(held, n_rows)) for time in own]
        leading = [[column for term in time for column in self._columns_of(term)] for time in new]
        width = max(map(len, leading))
        columns = np.zeros((len(chosen), width + len(lags) + 1, len(steps)))
        for block, terms in zip(columns, leading, strict=True):
            if terms:
                block[: len(terms)] = np.array(terms)[:, as_slice(steps)]
        values = self._zeroed[chosen]
        for column, lag in enumerate([*lags, 0], start=width):
            columns[:, column] = values[:, as_slice(steps - lag)]
        runs = Runs(self.checked.series.timeline.group[steps])
        slow = np.array(
            [_slow_columns(new, int(np.sum(steps < n_rows))), _slow_columns(own, n_rows)]
        )
        # Each window centres for itself, so that later rows round no earlier one.
        blocks = Blocks.of(columns) if self._window else Blocks.centred(columns, runs)
        return _Stretch(blocks, np.searchsorted(chosen, members), slow)

    def _rows_of(self, design: Design, causes: Array, lags: Array, bridge: bool) -> Array:
        """Mark the rows that each cause's gaps leave, [cause, row]."""
        assert self.checked.observed is not None
        needed = design.steps - lags[:, None]
        seen = self.checked.observed.T[causes][:, needed]
        inside = np.logical_and.reduce(seen, axis=1)
        if not bridge:
            return inside
        known = np.where(lags[:, None] > 0, ~np.isnan(self._values[causes][:, needed]), seen)
        bridged = known.all(axis=1)
        costly = inside.sum(axis=1) < (1 - tuned.AFFORDABLE_LOSS) * bridged.sum(axis=1)
        return np.where(costly[:, None] | (design.null.required is not None), bridged, inside)


def known_in(design: Design, known: Array | None, causes: Array) -> Array:
    """Mark the causes that are ``known`` in a design's rows and their near lags."""
    if known is None:
        return np.ones(len(causes), dtype=bool)
    needed = np.zeros(len(known), dtype=bool)
    needed[design.steps - np.arange(design.null.order + 1)[:, None]] = True
    return np.count_nonzero(~known[:, causes][needed], axis=0) == 0


def _slow_columns(terms: list[tuple[TimeTerm, ...]], n_rows: int) -> list[float]:
    return [float(sum(term.slow_columns(n_rows) for term in time)) for time in terms]
