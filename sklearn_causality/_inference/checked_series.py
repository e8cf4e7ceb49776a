"""The series of a question, made ready for a test: gaps bridged, and each one's own model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.own_model import OwnModel, continued, own_models
from sklearn_causality._inference.own_screen import OwnRows
from sklearn_causality._inference.terms import TimeTerm
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import centre_groups
from sklearn_causality._numerics.least_squares import orthonormalise, residuals
from sklearn_causality._tables.columns import control_columns
from sklearn_causality._tables.series import SeriesSet

# The rows of windows that are held at once.
_CELLS = 2**14


@dataclass(frozen=True)
class CheckedSeries:
    """Nothing here depends on which series is the cause, so a network shares it among its pairs.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_series)
        The standardised series.
    known : list of OwnModel, or None
        The series' own models, where they have been found already.
    as_innovations : tuple of int
        The series whose ``values`` are their innovations.
    n_asked : int
        The number of series in a question, where that is not all the informative ones.
    beside : tuple of TimeTerm
        The terms of time that other series of the same table need.
    """

    series: SeriesSet
    values: Array
    known: list[OwnModel] | None = None
    as_innovations: tuple[int, ...] = ()
    n_asked: int = 0
    beside: tuple[TimeTerm, ...] = ()

    @classmethod
    def of(cls, series: SeriesSet) -> CheckedSeries:
        """Start from the standardised series."""
        return cls(series, series.standard[0])

    @property
    def n_series(self) -> int:
        """The number of series in the question."""
        return self.n_asked or len(self.series.informative)

    @cached_property
    def controls(self) -> Array:
        """The encoded controls."""
        return control_columns(self.series, self.series.control_levels)[0]

    @cached_property
    def observed(self) -> Array | None:
        """Where each series has a value; None if all have everywhere."""
        missing = np.isnan(self.values)
        return ~missing if missing.any() else None

    @cached_property
    def filled(self) -> Array:
        """The series with each short gap bridged by the value before it."""
        return self.values if self.observed is None else carried_forward(self.values, self.series)

    @cached_property
    def near(self) -> Array:
        """The same, but for wholly empty rows: those may separate recordings, and stay empty."""
        if self.observed is None:
            return self.values
        return np.where(self.observed.any(axis=1, keepdims=True), self.filled, np.nan)

    @cached_property
    def net(self) -> Array:
        """The filled series less what the controls explain."""
        if not self.controls.size:
            return self.filled
        known = ~np.isnan(self.controls).any(axis=1, keepdims=True)
        return _net_of(
            self.controls, np.where(known, self.filled, np.nan), self.series.timeline.group
        )

    @cached_property
    def own(self) -> list[OwnModel]:
        """Each series' own model."""
        return self.known or self.beside_controls(self._own_models(self.net))

    def beside_controls(self, models: list[OwnModel]) -> list[OwnModel]:
        """Complete the models of the series net of the controls."""
        if not self.controls.size:
            return models
        if any(model.too_smooth for model in models):
            # The controls' fit of one outlier can be smooth, where the series is not.
            plain = self._own_models(self.filled)
            models = [
                replace(model, too_smooth=model.too_smooth and other.too_smooth)
                for model, other in zip(models, plain, strict=True)
            ]
        return [
            replace(model, memory=replace(model.memory, controls=remembers))
            for model, remembers in zip(models, self._remember_controls(), strict=True)
        ]

    def _own_models(self, values: Array) -> list[OwnModel]:
        return own_models(self._own_rows(values), surcharge(self.n_series))

    def _own_rows(self, values: Array) -> OwnRows:
        timeline, observed = self.series.timeline, ~(np.isnan(self.values) | np.isnan(values))
        return OwnRows(
            values.T, None if observed.all() else observed.T, timeline.place, timeline.group
        )

    def after(self, window: CheckedSeries) -> CheckedSeries:
        """Take the own models of a window that these rows start with, and continue innovations."""
        known = [
            continued(model, self._own_rows(self.filled).only(slice(at, at + 1)))
            if model.narrow_band
            else model
            for at, model in enumerate(window.own)
        ]
        return replace(self, known=known)

    def _remember_controls(self) -> list[bool]:
        """Tell for each series whether the controls' past is needed.

        A series' lags carry what the controls did to it, and a cause that they moved too can tell
        that part from the rest. The past of a calendar, though, follows from its present.
        """
        fit = self.filled - self.net
        earlier = np.where(self.series.timeline.place[:, None] > 0, np.roll(fit, 1, axis=0), np.nan)
        earlier[np.isnan(self.controls).any(axis=1)] = np.nan
        new = np.nansum(_net_of(self.controls, earlier, self.series.timeline.group) ** 2, axis=0)
        noise = np.nansum(self.net**2, axis=0) / len(fit)
        return list(new > (self.controls.shape[1] + tuned.CLEAR_LAG_CHARGE) * noise)

    @cached_property
    def innovations(self) -> Array:
        """The informative series' own errors, [series, row], with outliers drawn in."""
        return innovations_of([self.own[place] for place in self.series.informative])

    @cached_property
    def time(self) -> list[TimeTerm]:
        """The terms of time that any series needs, each one's most needed first.

        A term that only the cause seems to need may be faint in the effect too, and the cause
        would then stand in for it (double selection).
        """
        ranked = sorted(
            (rank, term)
            for place in self.series.informative
            for rank, term in enumerate(self.own[place].time)
        )
        terms: list[TimeTerm] = []
        for term in [*(term for _, term in ranked), *self.beside]:
            if not term.is_among(terms, len(self.values)):
                terms.append(term)
        return terms

    @cached_property
    def chosen(self) -> tuple[tuple[int, float], ...]:
        """The series that asked for terms of time, each with the number of its slow columns."""
        terms = ((place, self.own[place].time) for place in self.series.informative)
        n_rows = len(self.values)
        return tuple(
            (at, sum(float(term.slow_columns(n_rows)) for term in time))
            for at, time in terms
            if time
        )

    def whitened(self, places: tuple[int, ...]) -> CheckedSeries:
        """Replace some series by their innovations."""
        if not places:
            return self
        values = self.values.copy()
        for place in places:
            errors = self.own[place].errors
            values[:, place] = np.where(errors == 0, np.nan, errors)
        return replace(self, values=values, known=self.own, as_innovations=places)


def innovations_of(models: list[OwnModel]) -> Array:
    """Return some series' own errors, [series, row], with outliers drawn in."""
    errors = np.array([model.errors for model in models], dtype=np.float32)
    return errors.clip(-tuned.CLIP, tuned.CLIP)


def check_together(windows: list[SeriesSet]) -> Iterator[CheckedSeries]:
    """Check windows of one recording; those that are alike in shape share their screens."""

    def shape(window: SeriesSet) -> tuple[int, int, bool]:
        gaps = window.has_gaps or np.isnan(control_columns(window, window.control_levels)[0]).any()
        return len(window.values), len(window.informative), bool(gaps)

    for (n_rows, n_informative, has_gaps), alike in groupby(windows, key=shape):
        while part := [CheckedSeries.of(each) for each in islice(alike, _CELLS // n_rows + 1)]:
            if has_gaps:
                yield from part
                continue
            timeline, width = part[0].series.timeline, part[0].values.shape[1]
            rows = OwnRows(
                np.vstack([each.net.T for each in part]), None, timeline.place, timeline.group
            )
            models = own_models(rows, surcharge(n_informative))
            for at, each in enumerate(part):
                yield replace(
                    each, known=each.beside_controls(models[at * width : (at + 1) * width])
                )


def _net_of(controls: Array, values: Array, group: Array) -> Array:
    """Take out of each column, in place, what the controls explain in its known rows."""
    alike: dict[bytes, list[int]] = {}
    for column, missing in enumerate(np.isnan(values).T):
        if not missing.all():
            alike.setdefault(missing.tobytes(), []).append(column)
    for columns in alike.values():
        rows = np.flatnonzero(~np.isnan(values[:, columns[0]]))
        used, part = controls[rows], values[rows[:, None], columns]
        centre_groups(used, group[rows])
        centre_groups(part, group[rows])
        values[rows[:, None], columns] = residuals(orthonormalise(used)[1], part)
    return values


def surcharge(n_series: int) -> float:
    """Return what keeps the chance of a needless term the same for any number of series."""
    return float(2 * np.log(max(n_series / 2, 1)))


def carried_forward(values: Array, series: SeriesSet) -> Array:
    """Bridge short gaps with the value before them, within each recording."""
    steps = np.arange(len(values))[:, None]
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, steps), axis=0)
    reach = np.minimum(series.timeline.place[:, None], tuned.LONGEST_FILL)
    return np.where(steps - last <= reach, np.take_along_axis(values, last, axis=0), np.nan)


def with_gaps_bridged(series: SeriesSet) -> SeriesSet:
    """Return the series from which lags are chosen, so that scattered gaps do not cap them."""
    # The tests of symbols bridge nothing.
    if not series.has_gaps or series.symbols:
        return series
    empty = np.isnan(series.values).all(axis=1, keepdims=True)
    return replace(series, values=np.where(empty, np.nan, carried_forward(series.values, series)))
