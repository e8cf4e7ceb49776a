"""One round of the search for a series' own terms: a fit, and the score of every further term.

FFTs and running sums score all far lags, level shifts and cycles at once, for many series.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import fft

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.own_charges import BENDS, FEWEST_CYCLES, Charges, polynomials
from sklearn_causality._inference.terms import Memory, TimeTerm, time_columns
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, orthonormalise, sum_of_squares

LINE = TimeTerm("trend", 1)
FAMILIES = ("far lag", "decay", "trend", "shift", "cycle")


@dataclass(frozen=True)
class OwnRows:
    """Filled, standardised series [series, row], where they were observed, and the recordings."""

    values: Array
    observed: Array | None
    place: Array
    group: Array

    @property
    def order(self) -> int:
        """The number of near lags."""
        return min(tuned.OWN_ORDER, max(len(self.place) // tuned.ROWS_PER_OWN_LAG, 1))

    @property
    def reach(self) -> int:
        """One more than the longest far lag."""
        return int(tuned.FAR_SHARE * len(self.place) / (self.group[-1] + 1))

    @property
    def has_clock(self) -> bool:
        """Whether terms of time apply: only one recording has one trend, or one date of a shift."""
        return bool(self.group[0] == self.group[-1])

    def only(self, series: slice | Array) -> OwnRows:
        """Keep some of the series."""
        observed = None if self.observed is None else self.observed[series]
        return replace(self, values=self.values[series], observed=observed)


class OwnFit:
    """The same terms and a straight line, fitted to each of some series.

    Attributes
    ----------
    basis : ndarray of shape (n_series, n_columns + 1, n_rows)
        An orthonormal basis of the model, then its errors at unit length; 0 in unusable rows.
    errors, clipped : ndarray of shape (n_series, n_rows)
        The standardised errors, and the same with outliers drawn in.
    left : ndarray of shape (n_series, order)
        The error variance with 1, 2, ... near lags.
    line_gain : ndarray of shape (n_series,)
        The chi-square that the line gains.
    charges : Charges
        What each further term must gain.
    frequencies : ndarray of shape (n_series,)
        The number of independent frequencies that carry the series, net of isolated cycles.
    best, margins : ndarray of shape (n_families, n_series)
        Each family's best candidate, and by how much its score exceeds its charge.
    """

    def __init__(
        self, rows: OwnRows, memory: Memory, time: tuple[TimeTerm, ...], surcharge: float
    ) -> None:
        self.rows, self.memory, self.time = rows, memory, time
        columns, self.usable = own_columns(rows, memory, time)
        gram = columns @ columns.transpose(0, 2, 1)
        width, self.counts = gram.shape[1] - 1, np.maximum(gram[:, 0, 0], 1)
        self.dof = np.maximum(self.counts - width, 1)
        # The ridge turns a column that depends on others into nothing, where it would fail.
        diagonal = np.einsum("sii->si", gram)
        diagonal += 0.1 * NEGLIGIBLE * diagonal + 1e-30
        factor = np.linalg.cholesky(gram)
        unmix = np.linalg.inv(factor)
        self.basis = unmix @ columns
        self.errors = self.basis[:, -1] * np.sqrt(self.dof)[:, None]
        self.clipped = np.clip(self.errors, -tuned.CLIP, tuned.CLIP)
        sums = np.cumsum(factor[:, -1, ::-1] ** 2, axis=1)[:, ::-1]
        self.left = sums[:, -1 - rows.order : -1] / self.dof[:, None]
        self.line_gain = self.dof * np.log(sums[:, -2] / sums[:, -1])
        # All else enters as a difference, so the level's weight is the speed of reversion.
        self._reversion = unmix[..., -2 - rows.order] * (self.counts / unmix[:, -1, -1])[:, None]
        self.charges = Charges(self.counts, np.abs(self._reversion[:, -1]), surcharge)

        self.margins = np.full((len(FAMILIES), len(gram)), -np.inf)
        self.best = np.zeros(self.margins.shape)
        self._screen()
        room = np.minimum(self.counts / tuned.ROWS_PER_TERM, self.counts / 2 - rows.order)
        exact = sums[:, -1] <= 1e2 * NEGLIGIBLE * diagonal[:, -1] + 1e-20
        self.margins[:, exact | (width - rows.order > room)] = -np.inf

    def gain(self, series: int, columns: list[Array], n_held: int = 0) -> tuple[float, Charges]:
        """Return the chi-square that columns gain beside the first ``n_held``, and the new charges.

        The gain is the lesser of the classical and the robust one. A true shift or cycle makes a
        series seem slow only until it is in the model, whereas a random walk stays slow.
        """
        basis, errors, dof = self.basis[series, :-1].T, self.errors[series], self.dof[series]
        raw = (columns * self.usable[series]).T
        overlap = basis.T @ raw
        kept, added, weights = orthonormalise(raw - basis @ overlap, 1e-9 * sum_of_squares(raw))
        scores = errors @ added
        new = scores * (kept >= n_held)
        plain, total = float(new @ new), max(dof - scores @ scores + new @ new, NEGLIGIBLE)
        robust = plain**2 / ((added @ new) ** 2 @ (errors - added @ scores) ** 2 + 1e-300)
        moved = self._reversion[series, :-1] @ overlap @ weights @ scores / np.sqrt(dof)
        speed = np.abs(self._reversion[series, -1] + moved)
        charges = Charges(self.counts[series], speed, self.charges.surcharge)
        return min(-dof * np.log(max(1 - plain / total, NEGLIGIBLE)), robust), charges

    def _screen(self) -> None:
        n_series, n_columns, n_rows = self.basis.shape
        # Twice the rows keep lags from wrapping around, and put a frequency near any peak.
        size = fft.next_fast_len(2 * n_rows, real=True)
        stack = np.zeros((n_series, n_columns + 2, size), dtype=np.float32)
        stack[:, :-2, :n_rows], stack[:, -2, :n_rows] = self.basis, self.clipped
        stack[:, -1, 1:n_rows] = _changes(self.rows, self.time)
        power = np.abs(fft.rfft(stack))
        power *= power
        flattened = power[:, -1] * _flattening(size, n_rows)
        squares = np.vecdot(flattened, flattened) * size / (2 * n_rows)
        self.frequencies = (flattened.sum(axis=1) ** 2 + 1e-9) / (squares + 1e-20)
        if self.rows.reach > self.rows.order + 1:
            self._screen_memory(fft.irfft(power[:, -2], size)[:, : self.rows.reach])
        if self.rows.has_clock:
            self._screen_time(power[:, :-2], size)

    def _screen_memory(self, products: Array) -> None:
        """Score by the errors' autocorrelations, from their lagged ``products``."""
        first = self.rows.order + 1
        scores = products[:, first:] * (np.sqrt(self.counts) / (products[:, 0] + 1e-9))[:, None]
        # A long lag has fewer pairs of rows.
        pairs = np.maximum(1 - np.arange(first, self.rows.reach) / self.counts[:, None], 0.5)
        margins = scores**2 / pairs - self.charges.of_far_lags(first, self.rows.reach)
        margins[:, [lag - first for lag in self.memory.far_lags if lag < self.rows.reach]] = -np.inf
        self.best[0], self.margins[0] = first + margins.argmax(axis=1), margins.max(axis=1)
        self.margins[1] = self.charges.decay_hint(scores, self.left)

    def _screen_time(self, power: Array, size: int) -> None:
        """Score each candidate net of the model: (its product with the errors)² / what is left."""
        n_rows, counts, dof = self.errors.shape[1], self.counts[:, None], self.dof[:, None]

        least = replace(self.charges, speed=np.array(np.inf))

        def note(family: int, products: Array, left: Array, values: Array) -> None:
            gains = products / np.maximum(left, 1e-4 * counts) * dof
            self.best[family] = values[gains.argmax(axis=1)]
            charge = least.of(FAMILIES[family], self.best[family])
            self.margins[family] = gains.max(axis=1) - charge

        bends = polynomials(n_rows)[:, BENDS] * n_rows**0.5
        squares = (self.basis @ bends) ** 2
        note(2, squares[:, -1], self.usable @ bends**2 - squares[:, :-1].sum(axis=1), BENDS)

        sums = np.cumsum(self.basis, axis=2)
        left = sums[:, 0] * np.sqrt(counts) - np.einsum("sij,sij->sj", sums[:, :-1], sums[:, :-1])
        note(3, sums[:, -1] ** 2, np.maximum(left, tuned.ROWS_PER_SHIFT), np.arange(1, n_rows + 1))
        self.best[3] = _exact_dates(self.best[3], sums[:, -1], left)

        first = min(int(np.ceil(FEWEST_CYCLES * size / n_rows)), size // 2)
        left = (counts - power[:, :-1, first:].sum(axis=1)) / 2
        note(4, power[:, -1, first:], left, np.arange(first, size // 2 + 1) / size)


def _exact_dates(dates: Array, products: Array, left: Array) -> Array:
    """Move each series' shift to the best date nearby, however little of it the model leaves.

    Beside lags that have learnt a large shift, the true one looks like a single outlier. The floor
    that guards against those would give the place to a neighbour.
    """
    rows, last = int(tuned.ROWS_PER_SHIFT), products.shape[1]
    near = (dates.astype(np.intp)[:, None] + np.arange(-rows, rows + 1)).clip(rows, last - rows)
    products, left = (np.take_along_axis(each, near - 1, axis=1) for each in (products, left))
    best = np.argmax(products**2 / left.clip(0.5), axis=1)
    # At either end a shift is an outlier, and stays where it is.
    inside = (dates >= rows) & (dates <= last - rows)
    return np.where(inside, near[np.arange(len(near)), best], dates)


def own_columns(rows: OwnRows, memory: Memory, time: tuple[TimeTerm, ...]) -> tuple[Array, Array]:
    """Lay out [series, column, row]: 1, the terms, the level, its changes, the line, the target.

    Differences span the same models as lags do, and stay well conditioned on slow series.
    """
    (n_series, n_rows), order = rows.values.shape, rows.order
    reach, steps = max((order, *memory.far_lags)), np.arange(n_rows)
    padded = np.hstack([np.zeros((n_series, reach)), rows.values])

    def ago(lag: int) -> Array:
        return padded[:, reach - lag : reach - lag + n_rows]

    parts: list[Array | float] = [1.0, *time_columns(time, steps), *memory.starts(rows.place)]
    parts += [mean - ago(1) for mean in memory.means(rows.values[0], rows.group)]
    parts += [ago(lag) - ago(1) for lag in memory.far_lags]
    parts += [ago(1), *(ago(lag) - ago(lag + 1) for lag in range(1, order))]
    parts += [LINE.columns(steps)[0] * rows.has_clock, ago(0) - ago(1)]
    columns = np.empty((n_series, len(parts), n_rows))
    for column, part in enumerate(parts):
        columns[:, column] = part
    usable = np.tile(rows.place >= reach, (n_series, 1))
    for term in time:
        usable[:, term.unsettled(order)] = False
    if rows.observed is not None:
        usable &= ~np.isnan(columns).any(axis=1)
        for lag in (0, 1, *memory.far_lags):
            usable &= np.roll(rows.observed, lag, axis=1)
    series, skipped = np.nonzero(~usable)
    columns[series, :, skipped] = 0.0
    return columns, 1.0 * usable


def _changes(rows: OwnRows, time: tuple[TimeTerm, ...]) -> Array:
    """Return the changes, net of their mean and of isolated cycles, at a common scale."""
    changes = np.diff(rows.values)
    if rows.observed is not None or not rows.has_clock:
        changes = np.nan_to_num(changes) * (rows.place[1:] > 0)
    changes -= changes.mean(axis=1, keepdims=True)
    # Cycles that crowd together are no seasons, but a narrow band of noise.
    cycles = np.array([term.value for term in time if term.kind == "cycle"])
    if len(cycles):
        near = np.abs(cycles - cycles[:, None]) * len(rows.place) < tuned.CROWDED_CYCLES
        isolated = [TimeTerm("cycle", value) for value in cycles[near.sum(axis=1) == 1]]
        waves = np.array([np.ones(changes.shape[1]), *time_columns(isolated, rows.place[1:])]).T
        changes -= (waves @ np.linalg.lstsq(waves, changes.T)[0]).T
    return changes / np.sqrt(np.vecdot(changes, changes) + 1e-300)[:, None]


@lru_cache(8)
def _flattening(size: int, n_rows: int) -> Array:
    """Turn the spectrum of changes into that of levels, flat below a few cycles a sample."""
    corner = 2 * np.pi * tuned.FLATTENED_CYCLES / n_rows
    difference = 2 - 2 * np.cos(2 * np.pi * np.arange(size // 2 + 1) / size)
    return (corner**2 / (difference + corner**2)).astype(np.float32)
