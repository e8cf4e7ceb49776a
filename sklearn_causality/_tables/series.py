"""The series of one question, in time order, and their standardisation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sklearn_causality._numerics.device import Array, Device
from sklearn_causality._numerics.groups import centre_groups
from sklearn_causality._numerics.least_squares import independent_cholesky, sum_of_squares
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.controls import categories_of
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import Question, conditioning_sources
from sklearn_causality._tables.timeline import Timeline

# A series that others explain up to this share of its variance is their blend, and the rest is
# rounding: prices saved to five digits leave about a tenth of it in their returns.
_ROUNDING_SHARE = 1e-5
# The mean of this many recordings is about half their own noise.
_HALF_SHARED = 3
# A recording's multiple is drawn toward 1 as if by this many rows of noise, so that a mean that is
# only noise takes nothing off.
_LOADING_ROWS = 12


@dataclass(frozen=True)
class SeriesSet:
    """The effect, the given series and the causes of one question, oldest first.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_series)
        The effect, then the given series, then the causes. NaN marks gaps.
    names : list of str
        The name of each series.
    n_given : int
        The number of given series.
    controls : dict of ndarray
        Each control's numbers or category labels, by name.
    timeline : Timeline
        The rows' recordings and dates.
    device : Device
        Where the input lives.
    symbols : bool
        Whether values are codes of labels, which are neither centred nor scaled.
    pooled : bool
        Whether all recordings share one mean.
    """

    values: Array
    names: list[str]
    n_given: int
    controls: dict[str, Array]
    timeline: Timeline
    device: Device
    symbols: bool = False
    pooled: bool = False

    @property
    def conditions(self) -> range:
        """The positions of the effect and the given series."""
        return range(1 + self.n_given)

    @property
    def causes(self) -> range:
        """The positions of the causes."""
        return range(1 + self.n_given, len(self.names))

    @property
    def centring(self) -> Array:
        """The sets of rows that are centred together, as a code for each row."""
        return self.timeline.group * (not self.pooled)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any value is missing."""
        return bool(np.isnan(self.values).any())

    @cached_property
    def counts(self) -> Array:
        """The number of values in each series."""
        return np.count_nonzero(~np.isnan(self.values), axis=0)

    @property
    def sparse(self) -> Array:
        """Mark the series that would cost any model more than half of its rows."""
        return (
            2 * self.counts < self.counts.max()
            if self.has_gaps
            else np.zeros(len(self.names), bool)
        )

    @cached_property
    def standard(self) -> tuple[Array, Array]:
        """The series, centred by recording and of unit variance, and their scales.

        A constant series has scale zero and becomes zero.
        """
        peak = np.fmax.reduce(np.abs(self.values), axis=0, initial=np.finfo(float).tiny)
        # A power of two rescales without rounding, and keeps the squares from overflowing.
        unit = np.exp2(np.floor(np.log2(peak)))
        centred = self.values / unit
        if abs(centre_groups(centred, self.centring)).max() > 0.5:
            # The first mean carries the rounding of a large offset.
            centre_groups(centred, self.centring)
        if self.has_gaps:
            spread = np.sqrt(np.nansum(centred**2, axis=0) / np.maximum(self.counts, 1))
        else:
            spread = np.sqrt(sum_of_squares(centred) / len(centred))
        varies = spread > 4 * np.finfo(float).eps
        centred /= np.where(varies, spread, np.inf)
        return centred, np.where(varies, spread * unit, 0.0)

    @cached_property
    def idiosyncratic(self) -> Array:
        """The standardised series less each recording's multiple of their mean at each moment.

        A few recordings say little of what they share, so only a part of their mean is taken off.
        """
        values = self.standard[0]
        if not self.timeline.grouped:
            return values
        moment, columns = self.timeline.moment, np.nan_to_num(values.T)
        counts = 1.0 * np.bincount(moment)
        sums = np.array([np.bincount(moment, column) for column in columns])
        means = (sums * counts**3 / (counts**4 + _HALF_SHARED**4)).take(moment, axis=1)
        runs, net = Runs(self.timeline.group), columns - means
        noise = _LOADING_ROWS * np.mean(net * net, axis=1, keepdims=True) + 1e-300
        loadings = 1 + runs.sums(net * means) / (runs.sums(means * means) + noise)
        return values - (runs.spread(loadings) * means).T

    @cached_property
    def informative(self) -> list[int]:
        """The effect, and the series that are not constant or a blend of earlier ones."""
        varying = [place for place, flat in enumerate(self.constant) if not (place and flat)]
        if len(varying) <= 2:
            return varying
        conditions = self.distinct([place for place in varying if place in self.conditions])
        causes = self.distinct([place for place in varying if place in self.causes])
        return sorted({0, *conditions, *causes})

    def distinct(self, places: list[int]) -> list[int]:
        """Keep those of some series that are no blend of the ones before them."""
        levels = self.standard[0][:, places]
        changes = levels[1:] - levels[:-1]
        if self.has_gaps:
            levels, changes = (rows[~np.isnan(rows).any(axis=1)] for rows in (levels, changes))
            levels = levels - levels.sum(axis=0) / max(len(levels), 1)
        if len(places) > 1 and len(levels) > len(places) and not self.symbols:
            # Series that trend together are nearly blends in their levels, but not their changes.
            kept = _beyond_rounding(levels)
            if len(kept) < len(places) < len(changes):
                kept = np.union1d(kept, _beyond_rounding(changes))
            return [places[at] for at in kept]
        # Too few rows to tell, or labels, for which only a plain copy adds nothing.
        first: dict[bytes, int] = {}
        for place in places:
            first.setdefault(self.values[:, place].tobytes() if len(places) > 1 else b"", place)
        return list(first.values())

    @cached_property
    def constant(self) -> Array:
        """Mark the series that repeat one value. A nearly empty one must fail, not vanish."""
        flat = self.standard[1] == 0
        return flat & (self.counts > 2) if self.has_gaps else flat

    @property
    def constant_names(self) -> list[str]:
        """The effect and the causes that are constant."""
        return [self.names[place] for place in (0, *self.causes) if self.constant[place]]

    @cached_property
    def control_levels(self) -> dict[str, Array | None]:
        """The categories of each control; None for one that is a number."""
        return {
            name: categories_of(values, self.timeline.group, self.symbols)
            for name, values in self.controls.items()
        }

    def testable(self, lags: Lags) -> list[int]:
        """Return the informative causes, but for those whose past the conditions' past repeats."""
        causes = [place for place in self.informative if place in self.causes]
        if lags.same_time or lags.only_pinned or not lags.restricted or self.symbols:
            return causes
        return [place for place in causes if place in self._unrepeated]

    @cached_property
    def _unrepeated(self) -> list[int]:
        return self.distinct(self.informative)

    def question(self, lags: Lags, conditional: bool = True) -> Question:
        """Put the question that ``lags`` describe to the informative series."""
        conditions = [place for place in self.informative if place in self.conditions]
        causes = self.testable(lags)
        tested = [(place, lag) for lag in lags.cause for place in causes]
        # An order past the rows is refused later; this only keeps it from filling memory.
        order = min(lags.restricted, len(self.values)) * conditional
        past = conditioning_sources(lags, order, self.names, conditions, causes)
        return Question(tuple(tested), tuple(past))

    def where_present(self, place: int) -> SeriesSet:
        """Use only the rows in which one more series is known now, not just in the past."""
        # A constant control explains nothing, but rows where it is missing are dropped.
        marker = np.where(np.isnan(self.values[:, place]), np.nan, 0.0)
        return replace(self, controls={**self.controls, "": marker})

    def between(self, start: int, stop: int) -> SeriesSet:
        """Keep a stretch of the time steps."""
        rows, timeline = self.timeline.between(start, stop)
        controls = {name: values[rows] for name, values in self.controls.items()}
        return replace(self, values=self.values[rows], controls=controls, timeline=timeline)

    def select(self, effect: int, given: list[int], causes: list[int]) -> SeriesSet:
        """Give some of the series new roles."""
        places = [effect, *given, *causes]
        names = [self.names[place] for place in places]
        return replace(self, values=self.values[:, places], names=names, n_given=len(given))

    def part(self, places: list[int]) -> SeriesSet:
        """Keep an effect and its side information, and what was worked out for each series."""
        part, (values, scales) = self.select(places[0], places[1:], []), self.standard
        vars(part).update(
            standard=(values[:, places], scales[places]),
            idiosyncratic=self.idiosyncratic[:, places],
            control_levels=self.control_levels,
        )
        return part


def _beyond_rounding(columns: Array) -> Array:
    gram = columns.T @ columns
    # With few rows to spare, any column comes near the others' span by chance.
    spare = 1 - columns.shape[1] / len(columns)
    return independent_cholesky(gram, _ROUNDING_SHARE * spare**3 * gram.diagonal())[0]
