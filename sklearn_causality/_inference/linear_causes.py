"""The linear measure and its test for many causes of many effects, each on its own.

An effect and its side information get one null model. An outer cause extends it by a block of
columns, and an inner one, which is among the side information, is a block of it already. Models
of one shape are worked on together. A cause that needs more gets NaN, and a separate fit.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.cause_blocks import CauseBlocks
from sklearn_causality._inference.checked_series import CheckedSeries, innovations_of, surcharge
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.linear_blocks import (
    N_LINK_RESULTS,
    block_logs,
    block_sizes,
    with_logs,
)
from sklearn_causality._inference.linear_extension import is_plain, own_blocks
from sklearn_causality._inference.linear_fit import (
    AlikeFits,
    Fits,
    LinearFit,
    LinearNull,
    build_design,
)
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_procedure import (
    leaves_lags_out,
    reaches_beyond,
    shared_lags,
)
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import lagged_view
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.question import Causes, Source
from sklearn_causality._tables.series import SeriesSet

# The cells of the models that wait for others of their shape.
_CELLS_WAITING = 2**21
# The cells of the pairs' small matrices that are worked on at once, so that they stay in the cache.
_CELLS_AT_ONCE = 2**18
# A round of work costs as much as this many pairs, so as many may be done in vain.
_PAIRS_A_ROUND = 50


class Shared(NamedTuple):
    """The ``causes`` that share a model of ``places``, an effect and its side information.

    ``slots`` are the positions of their results.
    """

    places: list[int]
    causes: Array
    slots: Array

    @property
    def inner(self) -> Array:
        """Mark the causes that are among the side information."""
        return (self.causes[:, None] == self.places).any(axis=1)

    @property
    def owners(self) -> Array:
        """Each inner cause's position among ``places``; 0 for an outer one."""
        return (self.causes[:, None] == self.places).argmax(axis=1)

    def by_kind(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """Return the inner causes' owners and slots, and then the outer causes and theirs."""
        inner = self.inner
        return (self.owners[inner], self.slots[inner]), (self.causes[~inner], self.slots[~inner])

    def each_inner(self) -> list[Shared]:
        """Give each of these outer causes a model of its own, in which it is an inner one."""
        return [
            Shared([*self.places, cause], self.causes[at : at + 1], self.slots[at : at + 1])
            for at, cause in enumerate(self.causes.tolist())
        ]

    def only(self, wanted: Array) -> Shared:
        """Keep some of the causes."""
        return Shared(self.places, self.causes[wanted], self.slots[wanted])


class Model(NamedTuple):
    """A fit, and the causes that are tested or measured with it."""

    shared: Shared
    lags: Lags
    fit: LinearFit


Work = Callable[[Fits, Lags, Array], Array]


class SharedNulls:
    """The series of a network, with all that does not depend on the effect."""

    def __init__(self, series: SeriesSet, questions: list[Causes]) -> None:
        self.series, self.questions = series, questions
        # No series has a role, and their own models are charged as in a typical question.
        n_given = int(np.median([len(each.given) for each in questions] or [0]))
        self.checked = CheckedSeries(series, series.standard[0], n_asked=n_given + 2)
        self.blocks = CauseBlocks(self.checked)

    @cached_property
    def _innovations(self) -> Array:
        return innovations_of(self.checked.own)

    def test(self, request: Lags | OpenLags) -> Array:
        """Return the results of a fast path, [result, cause], for one question after another."""
        found = np.full((N_LINK_RESULTS, sum(len(each.causes) for each in self.questions)), np.nan)
        models = self.shared(request)
        self._fill(models, request, found)
        self._fill(self.apart(models, np.isnan(found[:2]).any(axis=0)), request, found)
        return with_logs(found[1:], found[0])

    def _fill(self, models: list[Shared], request: Lags | OpenLags, found: Array) -> None:
        planned = list(self.planned(models, request))
        self._test(planned, found)
        unmeasured = ~np.isnan(found[0]) & np.isnan(found[1])
        wanted = [(shared.only(unmeasured[shared.slots]), lags) for shared, lags in planned]
        _in_batches(self._plain_models(wanted), measure_inner, self.blocks.measure, found)

    def apart(self, models: list[Shared], left: Array) -> list[Shared]:
        """Give each outer cause that is ``left``, as one that acts later is, a model of its own."""
        return [
            own
            for shared in models
            for own in shared.only(left[shared.slots] & ~shared.inner).each_inner()
        ]

    def shared(self, request: Lags | OpenLags) -> list[Shared]:
        """Gather the causes by their model. One that is alone in its question is an inner one."""
        models: dict[tuple[int, ...], tuple[list[int], list[int]]] = {}
        first = 0
        for effect, given, causes in self.questions:
            alone = len(causes) == 1 and not self._is_whitened(causes[0], request)
            # An inner cause's present would be side information for the others.
            alone &= not request.same_time or (self.series.names[causes[0]], 0) in request.pinned
            members, slots = models.setdefault((effect, *sorted(given + causes * alone)), ([], []))
            members += causes
            slots += range(first, first := first + len(causes))
        return [Shared([*places], *map(np.array, lists)) for places, lists in models.items()]

    def _is_whitened(self, cause: int, request: Lags | OpenLags) -> bool:
        """Tell whether a cause is tested by its innovations, which others' models cannot hold."""
        checked = getattr(request, "check", True) and not self.series.timeline.grouped
        return checked and not request.same_time and bool(self.blocks.narrow[cause])

    def planned(
        self, models: list[Shared], request: Lags | OpenLags
    ) -> Iterator[tuple[Shared, Lags]]:
        """Choose each model's lags; leave out those that need a separate fit's care."""
        for shared in () if reaches_beyond(request) else models:
            series = self.series.part(shared.places)
            if len(series.informative) == len(shared.places):
                lags = shared_lags(series, request, [0], int(not shared.inner.all()))[0]
                if lags.same_time:
                    present = [(self.series.names[at], 0) for at in shared.causes[shared.inner]]
                    lags = replace(lags, pinned=tuple(dict.fromkeys([*lags.pinned, *present])))
                yield shared, lags

    def null_models(self, planned: Iterable[tuple[Shared, Lags]]) -> Iterator[Model]:
        """Check each null model, and keep the causes for which it reaches far enough back."""
        for shared, lags in planned:
            series, outer = self.series.part(shared.places), ~shared.inner
            known = [self.checked.own[place] for place in shared.places] if lags.check else None
            n_asked = len(shared.places) + int(outer.any())
            checked = CheckedSeries(series, series.standard[0], known, n_asked=n_asked)
            if not outer.any() and self._is_whitened(shared.causes[0], lags):
                checked = checked.whitened((int(shared.owners[0]),))
            with suppress(TooFewRowsError, UntestableError):
                fit = next(checked_fits(checked, lags, [0], Roles.of(series, lags)))[1]
                if lags.check and outer.any() and (lags.scan or lags.same_time or n_asked > 2):
                    errors = fit.errors[:, 0] / np.sqrt(fit.noise[0] + 1e-20)
                    late = self._late_evidence(series, fit.design.steps, errors, shared.causes)
                    order = lags.null if lags.scan else fit.design.null.order
                    shared = shared.only(~(outer & self._acts_later(late, order)))
                yield Model(shared, lags, fit)

    def _test(self, planned: list[tuple[Shared, Lags]], found: Array) -> None:
        _in_batches(self.null_models(planned), score_inner, self.blocks.test, found)

    def _plain_models(self, planned: list[tuple[Shared, Lags]]) -> Iterator[Model]:
        """Fit the measure's restricted models."""
        for shared, lags in planned:
            series, null = self.series.part(shared.places), LinearNull(lags.restricted)
            shared, sources = measured(shared, Roles.of(series, lags), lags, series.has_gaps)
            if len(shared.causes):
                checked = CheckedSeries.of(series)
                with suppress(TooFewRowsError):
                    yield Model(
                        shared, lags, LinearFit(checked, build_design(checked, null, 0, sources))
                    )

    def _late_evidence(
        self, series: SeriesSet, steps: Array, errors: Array, causes: Array
    ) -> Array:
        """Return the chi-square with which innovations predict the errors, [cause, lag - 1]."""
        most = longest_order(series, series.informative, len(series.informative) + 1)
        spread = np.zeros(len(series.values), dtype=np.float32)
        spread[steps] = errors.clip(-tuned.CLIP, tuned.CLIP)
        older, spread = lagged_view(self._innovations[causes], most)[:, 1:], spread[most:]
        return np.vecdot(older, spread) ** 2 / (spread @ spread + 1e-20)

    def _acts_later(self, evidence: Array, order: int) -> Array:
        """Mark the causes that clearly predict the errors from beyond ``order``."""
        charge = 2 * np.log(evidence.shape[1]) + surcharge(len(self.series.names))
        return (evidence[:, order:] > charge + tuned.CLEAR_LAG_CHARGE).any(axis=1)


def measured(
    shared: Shared, roles: Roles, lags: Lags, has_gaps: bool
) -> tuple[Shared, list[Source]]:
    """Return the causes that one model can measure, and its sources."""
    sources = roles.sources(lags, lags.restricted)
    if not (has_gaps and leaves_lags_out(lags)):
        return shared, sources
    if len(shared.causes) > 1 or not shared.inner.any():
        return shared.only(~shared.inner), sources
    return shared, [(at, lag) for at, lag in sources if at != shared.owners[0] or lag in lags.cause]


def score_inner(fits: Fits, lags: Lags, owners: Array) -> Array:
    """Test some of the fits' own series, as :meth:`CauseBlocks.test` does others."""
    found = np.full((N_LINK_RESULTS, len(fits.dof), len(owners)), np.nan)
    if is_plain(fits.design, lags):
        found = measure_inner(fits, lags, owners)
    blocks = own_blocks(fits.design, owners, lags.for_test())
    found[0] = block_logs(fits, [0], *blocks, lags.scan)[..., 0]
    return found


def measure_inner(fits: Fits, lags: Lags, owners: Array) -> Array:
    """Measure some of the fits' own series, as :meth:`CauseBlocks.measure` does others."""
    blocks = own_blocks(fits.design, owners, lags.for_measure())
    sizes = block_sizes(fits, [0], *blocks, lags.scan)[..., 0]
    return np.concatenate([np.full_like(sizes[:1], np.nan), sizes])


def _in_batches(models: Iterable[Model], on_inner: Work, on_outer: Work, found: Array) -> None:
    """Do some work on the causes of all models, and put its results in their slots."""
    for alike in _alike(models):
        kinds = zip(*(each.shared.by_kind() for each in alike), strict=True)
        for work, asked in zip((on_inner, on_outer), kinds, strict=True):
            for members, causes in _rounds([own for own, _ in asked], alike[0].fit.design.width):
                results = work(AlikeFits([alike[at].fit for at in members]), alike[0].lags, causes)
                for at, values in zip(members, results.swapaxes(0, 1), strict=True):
                    own, slots = asked[at]
                    found[:, slots] = known_first(
                        values[:, np.searchsorted(causes, own)], found[:, slots]
                    )


def known_first(new: Array, old: Array) -> Array:
    """Return the ``new`` results, and the ``old`` ones where there are none."""
    return np.where(np.isnan(new), old, new)


def _alike(models: Iterable[Model]) -> Iterator[list[Model]]:
    """Sort models by their shape, as many at a time as memory allows."""
    waiting: dict[Hashable, list[Model]] = {}
    cells = 0
    for model in models:
        waiting.setdefault((model.lags, AlikeFits.kind(model.fit)), []).append(model)
        cells += model.fit.design.matrix.size
        if cells > _CELLS_WAITING:
            yield from waiting.values()
            waiting, cells = {}, 0
    yield from waiting.values()


def _rounds(asked: list[Array], width: int) -> Iterator[tuple[list[int], Array]]:
    """Yield some models' positions with all causes that any of them asks for, but few in vain."""
    members: list[int] = []
    causes = np.empty(0, dtype=np.intp)
    for at in sorted(range(len(asked)), key=lambda at: -len(asked[at])):
        if not len(asked[at]):
            break
        joined = np.union1d(causes, asked[at])
        n_pairs = (len(members) + 1) * len(joined)
        in_vain = n_pairs - len(members) * len(causes) - len(asked[at])
        if members and (
            in_vain > _PAIRS_A_ROUND or n_pairs * _cells_a_pair(width) > _CELLS_AT_ONCE
        ):
            yield members, causes
            members, joined = [], np.unique(asked[at])
        members, causes = [*members, at], joined
    if members:
        yield members, causes


def _cells_a_pair(width: int) -> int:
    return (width + tuned.OWN_ORDER) * tuned.OWN_ORDER
