"""The linear measure and its test for many causes of one effect, each on its own.

The null model is built once for the effect and its side information, and each cause extends it by a
block of columns. A cause that needs more than that gets NaN, and is left to a separate fit.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries, innovations_of
from sklearn_causality._inference.lag_order import automatic_orders, least_bic, longest_order
from sklearn_causality._inference.linear_fit import Design, LinearFit, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_procedure import scanned_lags
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.terms import TimeTerm, time_columns
from sklearn_causality._inference.wald_test import (
    Scores,
    at_the_extremes,
    corrections,
    describe_directions,
    leverage_weights,
    log_pvalues,
    nested_ends,
    wald,
)
from sklearn_causality._numerics.blocks import Blocks, Extension
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.groups import lagged_view
from sklearn_causality._numerics.least_squares import log_ratio, sum_of_squares
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.question import Causes, past_sources
from sklearn_causality._tables.series import SeriesSet

# The cells that are worked on at once, so that they stay in the cache; and those that are held.
_CELLS_AT_ONCE, _CELLS_HELD = 2**15, 2**21
# Effects differ in their rows and their terms of time, but most of them in the same few ways.
_STRETCHES_HELD = 8


class _Stretch(NamedTuple):
    """The blocks of some of a stretch of series, and each series' place among them.

    ``new_slow`` and ``own_slow`` count each block's slow columns of time: those that the null model
    lacks, and all that its series asked for.
    """

    blocks: Blocks
    places: Array
    new_slow: Array
    own_slow: Array


class SharedNulls:
    """The series of a network, with all that does not depend on the effect."""

    def __init__(self, series: SeriesSet, n_given: int) -> None:
        # No series has a role, and their own models are charged as in a typical question.
        self.series = series
        self.checked = CheckedSeries(series, series.standard[0], n_asked=n_given + 2)
        self._values = np.ascontiguousarray(self.checked.values.T)
        self._held = max(_CELLS_HELD // (tuned.OWN_ORDER * len(series.values)), 1)
        n_stretches = min(_STRETCHES_HELD, max(_CELLS_HELD // len(series.values), 1))
        self._stretch = lru_cache(n_stretches)(self._new_stretch)

    @cached_property
    def _innovations(self) -> Array:
        return innovations_of(self.checked.own)

    @cached_property
    def _timed(self) -> Array:
        return np.array([bool(model.time) for model in self.checked.own])

    @cached_property
    def _narrow(self) -> Array:
        return np.array([model.narrow_band for model in self.checked.own])

    def test(self, request: Lags | OpenLags, question: Causes) -> Array:
        """Return the measures, the log p-values and the rows, [3, cause]."""
        found, causes = np.full((3, len(question.causes)), np.nan), np.array(question.causes)
        series = self.series.select(question.effect, question.given, [])
        places = list(range(len(series.names)))
        if series.informative != places or request.same_time:
            return found
        lags = _plan(series, request)
        if lags.for_test().cause[-1] > min(lags.null, lags.restricted) and not lags.scan:
            return found
        checked, sources = CheckedSeries.of(series), past_sources(places, lags.restricted)
        try:
            plain = LinearFit(
                checked, build_design(checked, LinearNull(lags.restricted), 0, sources)
            )
            logs = self._tested(series, lags, question)
        except (TooFewRowsError, UntestableError):
            return found
        for part in self._parts(causes, ~np.isnan(logs) & self._observed(causes, plain.design)):
            found[0, part] = self._measures(plain, lags, causes[part])
        found[1], found[2] = at_the_extremes(found[0], logs), len(plain.basis)
        return found

    def _tested(self, series: SeriesSet, lags: Lags, question: Causes) -> Array:
        """Return the causes' log p-values; ``series`` are the effect and its side information."""
        places, causes = [question.effect, *question.given], np.array(question.causes)
        known = [self.checked.own[place] for place in places] if lags.check else None
        checked = CheckedSeries(series, series.standard[0], known, n_asked=len(places) + 1)
        fit = next(checked_fits(checked, lags, [0], Roles(series.informative, [])))[1]
        logs, wanted = np.full(len(causes), np.nan), self._observed(causes, fit.design)
        if lags.check:
            wanted &= ~self._narrow[causes]
        if lags.check and (lags.scan or question.given):
            errors = fit.errors[:, 0] / np.sqrt(fit.noise[0] + 1e-20)
            order = lags.null if lags.scan else fit.design.null.order
            wanted &= ~self._acts_later(series, fit.design.steps, errors, order, causes)
        for part in self._parts(causes, wanted):
            logs[part] = self._logs(fit, lags, causes[part])
        return logs

    def _observed(self, causes: Array, design: Design) -> Array:
        """Mark the causes that have no gap in a design's rows, or within its near lags of them."""
        if self.checked.observed is None:
            return np.ones(len(causes), dtype=bool)
        needed = np.zeros(len(self.checked.observed), dtype=bool)
        needed[design.steps - np.arange(design.null.order + 1)[:, None]] = True
        return np.count_nonzero(~self.checked.observed[needed], axis=0)[causes] == 0

    def _acts_later(
        self, series: SeriesSet, steps: Array, errors: Array, order: int, causes: Array
    ) -> Array:
        """Mark the causes whose innovations clearly predict the errors from beyond ``order``."""
        most = longest_order(series, series.informative, len(series.informative) + 1)
        spread = np.zeros(len(series.values), dtype=np.float32)
        spread[steps] = errors.clip(-tuned.CLIP, tuned.CLIP)
        older, spread = lagged_view(self._innovations[causes], most)[:, order + 1 :], spread[most:]
        squares = np.max(np.vecdot(older, spread) ** 2, axis=1, initial=0)
        return squares > (2 * np.log(most) + tuned.CLEAR_LAG_CHARGE) * (spread @ spread)

    def _parts(self, causes: Array, wanted: Array) -> Iterator[Array]:
        """Yield the wanted causes' positions, by the stretch of series whose blocks are held."""
        stretch = causes // self._held
        for first in np.unique(stretch[wanted]):
            yield np.flatnonzero(wanted & (stretch == first))

    def _new_stretch(
        self, first: int, rows: bytes, lags: tuple[int, ...], held: tuple[TimeTerm, ...] | None
    ) -> _Stretch:
        """Lay out the lags and the present of a stretch of series.

        Beside a null model that has ``held`` terms of time, take only the series that have some
        too, with those that it lacks in front.
        """
        steps, n_rows = np.frombuffer(rows, dtype=np.intp), self._values.shape[1]
        members = np.arange(first, min(first + self._held, len(self._values)))
        chosen = members if held is None else members[self._timed[members]]
        own = [() if held is None else self.checked.own[place].time for place in chosen]
        new = [
            tuple(term for term in time if not term.is_among(held or (), n_rows)) for time in own
        ]
        leading = [time_columns(time, steps) for time in new]
        width = max(map(len, leading))
        columns = np.zeros((len(chosen), width + len(lags) + 1, len(steps)))
        for block, terms in zip(columns, leading, strict=True):
            if terms:
                block[: len(terms)] = terms
        values = np.nan_to_num(self._values[chosen])
        columns[:, width:] = values.take(steps - np.array([*lags, 0])[:, None], axis=1)
        runs = Runs(self.series.timeline.group[steps])
        slow = _slow_columns(new, len(steps)), _slow_columns(own, n_rows)
        return _Stretch(Blocks.centred(columns, runs), np.searchsorted(chosen, members), *slow)

    def _extended(
        self,
        fit: LinearFit,
        causes: Array,
        lags: tuple[int, ...],
        held: tuple[TimeTerm, ...] | None = None,
    ) -> tuple[Extension, Array, Array]:
        """Extend a fit by each cause; return their slow columns of time too."""
        first = int(causes[0]) // self._held * self._held
        stretch = self._stretch(first, fit.design.steps.tobytes(), lags, held)
        chosen = stretch.places[causes - first]
        extended = Extension(stretch.blocks, chosen, fit.basis, fit.errors)
        return extended, stretch.new_slow[chosen], stretch.own_slow[chosen]

    def _measures(self, plain: LinearFit, lags: Lags, causes: Array) -> Array:
        extended = self._extended(plain, causes, lags.cause)[0]
        squares = np.hstack([extended.gains[..., 0] ** 2, extended.unexplained[:, 0, :1]])
        errors = np.cumsum(squares[:, ::-1], axis=1)[:, ::-1]
        ends, n_rows = nested_ends(np.array(lags.cause), lags.scan), len(plain.basis)
        measures = log_ratio(errors[:, 0], least_bic(errors[:, ends], ends, n_rows), n_rows)
        return np.where(extended.sound & (plain.dof > len(lags.cause) + 2), measures, np.nan)

    def _logs(self, fit: LinearFit, lags: Lags, causes: Array) -> Array:
        """Test the causes, each beside the terms of time that it needs and the null model lacks."""
        null, tested = fit.design.null, lags.for_test().cause
        order = (*tested, *(lag for lag in range(1, null.order + 1) if lag not in tested))
        timed = self._timed[causes] if lags.check else np.zeros(len(causes), dtype=bool)
        logs = np.empty(len(causes))
        for part, held in ((~timed, None), (timed, null.time)):
            if part.any():
                extended, *slow = self._extended(fit, causes[part], order, held)
                logs[part] = _test(fit, extended, order, len(tested), lags.scan, slow[0], slow[1])
        return logs


def _plan(series: SeriesSet, request: Lags | OpenLags) -> Lags:
    """Return the effect's lags, with all of a cause's that BIC may choose among."""
    if isinstance(request, Lags) and not request.scan:
        return request
    if isinstance(request, Lags):
        order, check = request.null, request.check
    else:
        places = series.informative
        order, check = int(automatic_orders(series, places, [0], joining=1)[0]), True
    return scanned_lags(series, order, check)


def _slow_columns(terms: list[tuple[TimeTerm, ...]], n_rows: int) -> Array:
    return np.array([sum(term.slow_columns(n_rows) for term in time) for time in terms], float)


def _test(
    fit: LinearFit,
    extended: Extension,
    lags: tuple[int, ...],
    n_tested: int,
    scan: bool,
    new_slow: Array,
    own_slow: Array,
) -> Array:
    """Return the log p-value of each block, whose columns end with the ``lags`` of its cause."""
    design, n_rows, (n_blocks, width, _) = fit.design, len(fit.basis), extended.gains.shape
    first = width - len(lags)
    tested, dof = slice(first, first + n_tested), fit.dof - extended.n_columns
    sound = (
        extended.sound & (dof >= 2) & (2 * (extended.n_columns - len(lags)) <= np.maximum(dof, 0))
    )
    dof = np.maximum(dof, 2)

    # The autoregression of all series, with the cause last; terms of time play no part in its bias.
    base, own = extended.coefficients(fit.weights, fit.explained)
    coefficients = np.concatenate([base[:, design.n_fixed :], own[:, first:]], axis=1)
    covariance = extended.unexplained[..., :1] / dof[:, None, None]
    longer = _with_cause(design, lags)
    columns = len(design.owners) + np.arange(n_tested)[None]
    products, slow, crowd = corrections(
        longer, coefficients, covariance, columns, np.array([0]), n_rows, new_slow, own_slow
    )
    of_base = fit.weights[design.n_fixed :].T @ products[:, : len(design.owners)]
    of_block = np.concatenate(
        [np.zeros((n_blocks, first, 1)), products[:, len(design.owners) :]], 1
    )
    bias = extended.unmix @ (of_block - extended.overlaps @ of_base)

    gains, slack = extended.gains[..., 0], 1 - 1 / n_rows - sum_of_squares(fit.basis.T)
    robust, shapes = np.empty((n_blocks, n_tested, n_tested)), np.empty((3, n_blocks, n_tested))
    for part in row_slices(n_blocks, max(_CELLS_AT_ONCE // n_rows, 1)):
        directions = extended.directions(part, tested.stop)
        variances = fit.errors[:, 0] - (gains[part, None, : tested.stop] @ directions)[:, 0]
        variances *= variances
        variances *= leverage_weights(slack - np.einsum("bij,bij->bj", directions, directions))
        directions = directions[:, tested]
        robust[part] = (directions * variances[:, None]) @ directions.transpose(0, 2, 1)
        shapes[:, part] = describe_directions(directions, np.array(lags[:n_tested]))
    dof = dof + width - tested.stop
    noise = (extended.unexplained[:, 0, 0] + np.sum(gains[:, tested.stop :] ** 2, axis=1)) / dof
    scores = Scores(
        gains[:, tested],
        bias[:, tested, 0],
        robust,
        np.abs(noise),
        dof,
        np.array(n_rows),
        shapes[0],
        shapes[1],
        shapes[2],
        slow[:, 0],
        crowd[:, 0, 0],
    )
    logs = log_pvalues(wald(scores, nested_ends(np.array(lags[:n_tested]), scan))).min(axis=-1)
    return np.where(sound, logs, np.nan)


def _with_cause(design: Design, lags: tuple[int, ...]) -> Design:
    """Describe the lagged columns of a design, and then those of one more series."""
    cause = len(design.places)
    return replace(
        design,
        places=[*design.places, cause],
        n_fixed=0,
        owners=np.append(design.owners, [cause] * len(lags)),
        lags=np.append(design.lags, lags),
        decays=np.append(design.decays, np.zeros(len(lags))),
    )
