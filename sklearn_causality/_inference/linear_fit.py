"""The linear part of a null model: what it holds, its columns, and their fit."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.terms import NO_MEMORY, Memory, TimeTerm, time_columns
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import centre_groups, group_bounds
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    block_coordinates,
    loses_digits,
    residuals,
    second_pass,
    sum_of_squares,
    times_weights,
    whitener,
)
from sklearn_causality._numerics.stacked import StackedFits
from sklearn_causality._tables.columns import gather
from sklearn_causality._tables.question import Source
from sklearn_causality._tables.rows import refuse_oversize, too_few_rows


@dataclass(frozen=True)
class LinearNull:
    """What a test conditions on.

    Attributes
    ----------
    order : int
        The near lags, of the effect and of each given series.
    memory : Memory
        The effect's own far lags and moving averages.
    time : tuple of TimeTerm
        Trends, level shifts and cycles.
    unsettled : tuple of int
        The steps that are left out, since the effect's lags there straddle a shift of its own.
    chosen : tuple of (int, float)
        The series that asked for terms of time, each with the number of its slow columns.
    seasonal : tuple of int
        Beside an effect with far lags, the series whose own models have some too.
    required : frozenset of Source, or None
        The sources that a row must have observed, while others may be filled in; None for all.
    whitened : tuple of int
        The series that enter by their innovations.
    """

    order: int
    memory: Memory = NO_MEMORY
    time: tuple[TimeTerm, ...] = ()
    unsettled: tuple[int, ...] = ()
    chosen: tuple[tuple[int, float], ...] = ()
    seasonal: tuple[int, ...] = ()
    required: frozenset[Source] | None = None
    whitened: tuple[int, ...] = ()

    def later_by(self, steps: int) -> LinearNull:
        """Express the model in steps that are counted from ``steps`` earlier."""
        time = tuple(term.later_by(steps) for term in self.time)
        return replace(self, time=time, unsettled=tuple(step + steps for step in self.unsettled))


@dataclass(frozen=True)
class Design:
    """The columns of a null model and of the cause, on the rows that a test uses.

    Attributes
    ----------
    steps : ndarray of shape (n_rows,)
        The rows.
    matrix : ndarray of shape (n_rows, n_columns)
        Controls and terms of time; the effect's own memory; the ``sources``; and then the present
        of each of ``places``.
    n_fixed : int
        The number of leading columns that no series' shock can move.
    owners, lags, decays : ndarray of shape (n_columns - n_fixed - n_places,)
        For each other column: its series among ``places``, its lag, and its decay if it has one.
    """

    null: LinearNull
    places: list[int]
    sources: list[Source]
    steps: Array
    matrix: Array
    n_fixed: int
    owners: Array
    lags: Array
    decays: Array

    @property
    def width(self) -> int:
        """The number of predictors."""
        return self.matrix.shape[-1] - len(self.places)

    def column_of(self, source: Source) -> int:
        """Return the position in ``matrix`` of one of the ``sources``."""
        return self.width - len(self.sources) + self.sources.index(source)


def column_gains(lags: Array, decays: Array, turn: Array) -> Array:
    """Return the frequency response of columns with these lags and decays, at exp(-i omega)."""
    return (1 - decays) * turn**lags / (1 - decays * turn)


def build_design(
    checked: CheckedSeries, null: LinearNull, effect: int, sources: list[Source]
) -> Design:
    """Gather the columns, without crossing a recording's start or a gap that cannot be bridged."""
    series, timeline, memory = checked.series, checked.series.timeline, null.memory
    far = [(effect, lag) for lag in memory.far_lags]
    reach = max(lag for _, lag in far + sources)
    refuse_oversize(series, reach, len(sources) + checked.controls.shape[1], len(sources))
    usable = timeline.place >= reach
    if checked.controls.size:
        usable &= ~np.isnan(checked.controls).any(axis=1)
    usable[[step for step in null.unsettled if 0 <= step < len(usable)]] = False
    if checked.observed is not None:
        bridged = checked.observed if null.required is None else ~np.isnan(checked.near)
        for place, lag in sources:
            usable[lag:] &= bridged[: len(usable) - lag, place]
        for place, lag in [(effect, 0), *far, *(null.required or ())]:
            usable[lag:] &= checked.observed[: len(usable) - lag, place]
    steps = np.flatnonzero(usable)
    if len(steps) < len(sources) + 3:
        raise too_few_rows(series, reach, len(steps), len(sources) + 1)

    own = checked.filled[:, effect]
    fixed = [column[steps] for column in checked.controls.T] + time_columns(null.time, steps)
    fixed += [start[steps] for start in memory.starts(timeline.place)]
    if memory.controls:
        moved = np.nan_to_num(own - checked.net[:, effect])
        fixed += [moved[steps - lag] for lag in range(1, min(null.order, tuned.OWN_ORDER) + 1)]
    extra = fixed + [mean[steps] for mean in memory.means(own, timeline.group)]
    places = sorted({effect, *(place for place, _ in sources)})
    matrix = np.empty((len(steps), len(extra) + len(far) + len(sources) + len(places)), order="F")
    for column, values in enumerate(extra):
        matrix[:, column] = values
    present = [(place, 0) for place in places]
    gather(checked.filled, far + sources + present, steps, matrix[:, len(extra) :])
    if checked.observed is not None:
        # Another series' present only serves to estimate a bias, for which its past will do.
        last = gather(checked.filled, [(place, 1) for place in places], steps)
        now = matrix[:, -len(places) :]
        np.copyto(now, np.nan_to_num(last), where=np.isnan(now))
    owners, lags = np.array([(effect, 1)] * len(memory.decays) + far + sources).T
    decays = np.append(memory.decays, np.zeros(len(far) + len(sources)))
    return Design(
        null,
        places,
        sources,
        steps,
        matrix,
        len(fixed),
        np.searchsorted(places, np.asarray(owners)),
        lags,
        decays,
    )


class _Spanned:
    """Keeps the last blocks' coordinates, which a test and its measure both need."""

    weights: Array
    _last: tuple[list[list[int]], Array] | None = None

    def coordinates(self, blocks: Array) -> Array:
        """Return the :func:`block_coordinates` of some blocks of columns."""
        if self._last is None or self._last[0] != blocks.tolist():
            self._last = blocks.tolist(), block_coordinates(self.weights, blocks)
        return self._last[1]


class _Held(_Spanned):
    """Fits that hold their whole basis."""

    basis: Array

    def bases(self) -> Iterator[tuple[Any, Array]]:
        """Yield it as :meth:`StackedFits.bases` does its parts."""
        yield ..., self.basis


class LinearFit(_Held):
    """Every series regressed on a design: a vector autoregression with the null model's terms.

    Attributes
    ----------
    kept : ndarray of int
        The columns that do not depend on earlier ones.
    gram : ndarray
        The products of all of the design's columns.
    weights : ndarray
        What turns the predictors into an orthonormal basis.
    explained : ndarray
        Each series' coordinates in that basis.
    """

    def __init__(self, checked: CheckedSeries, design: Design) -> None:
        group, self.design = checked.series.timeline.group[design.steps], design
        n_means, self.n_rows = len(group_bounds(group)[0]), len(design.steps)
        centre_groups(design.matrix, group)
        width, self.gram = design.width, design.matrix.T @ design.matrix
        gram = self.gram[:width, :width]
        self.kept, self.weights = whitener(gram, NEGLIGIBLE * np.maximum(gram.diagonal(), 1))
        if loses_digits(gram, self.weights):
            self.kept, self.basis, self.weights = second_pass(self.kept, self.basis, self.weights)
            self.explained = self.basis.T @ design.matrix[:, width:]
        else:
            self.explained = self.weights.T @ self.gram[:width, width:]
        self.dof = len(design.steps) - n_means - len(self.kept)
        if self.dof < 2:
            n_parameters = len(self.kept) + n_means
            raise too_few_rows(
                checked.series, int(design.lags.max()), len(design.steps), n_parameters
            )

    @cached_property
    def basis(self) -> Array:  # type: ignore[override]
        """The orthonormal basis, which a measure does without."""
        return times_weights(self.design.matrix[:, : self.design.width], self.weights)

    @cached_property
    def errors(self) -> Array:
        """What the basis leaves of each series."""
        return self.design.matrix[:, self.design.width :] - self.basis @ self.explained

    @cached_property
    def noise(self) -> Array:
        """Each series' error variance."""
        totals = self.gram.diagonal()[self.design.width :]
        left = totals - sum_of_squares(self.explained)
        # Beside a close fit, the difference has too few digits.
        return (left if (left > 1e-3 * totals).all() else sum_of_squares(self.errors)) / self.dof

    def net(self, column: Array, target: int) -> Array:
        """Return what a target's predictors leave of some other column."""
        return residuals(self.basis, column)

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients, [column, series]."""
        return self.weights @ self.explained

    def sound(self, targets: Array) -> Array:
        """Mark the targets for which blocks of sources can be tested: none depends on others."""
        first = self.design.width - len(self.design.sources)
        return np.full(
            len(targets), np.count_nonzero(self.kept >= first) == len(self.design.sources)
        )


class StackedFit(StackedFits, _Spanned):
    """The same in each of many sets of a design's rows, which ``inside`` marks."""

    def __init__(self, design: Design, inside: Array) -> None:
        super().__init__(design.matrix, len(design.places), inside)
        self.design, self.coefficients = design, self.weights @ self.explained
        self.inside: Array | None = inside

    def sound(self, targets: Array) -> Array:
        """Mark the sets and targets whose results can be used, [set, target]."""
        lagged = self.independent[:, self.design.n_fixed :].all(axis=1)
        return (lagged & (self.dof > 3))[:, None] & self.inexact[:, targets]


class AlikeFits(_Held):
    """Fits whose designs differ only in their values, as the sets of one :class:`StackedFit`."""

    inside = None

    def __init__(self, fits: list[LinearFit]) -> None:
        self.each, self.design = fits, fits[0].design
        self.basis = np.array([fit.basis.T for fit in fits]).mT
        self.errors = np.array([fit.errors.T for fit in fits]).mT
        self.weights = np.array([fit.weights for fit in fits])
        self.explained = np.array([fit.explained for fit in fits])
        self.coefficients = self.weights @ self.explained
        self.n_rows, self.dof = np.array([(fit.n_rows, fit.dof) for fit in fits]).T
        self.noise = np.vecdot(self.errors.mT, self.errors.mT) / self.dof[:, None]

    @staticmethod
    def kind(fit: LinearFit) -> Hashable:
        """Return what is equal among fits that are alike."""
        design = fit.design
        return design.null, design.n_fixed, *design.sources, design.steps.tobytes(), len(fit.kept)

    def sound(self, targets: Array) -> Array:
        """Mark the sets and targets whose results can be used, [set, target]."""
        return np.array([fit.sound(targets) for fit in self.each])


Fits = StackedFit | AlikeFits
