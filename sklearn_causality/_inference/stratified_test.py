"""Tests of conditional independence between symbols."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from sklearn_causality._numerics.counts import local_information, pair_states
from sklearn_causality._numerics.device import Array, row_slices

# Drawing a cell of a table costs about as much as shuffling and counting this many rows.
_ROWS_PER_CELL = 6
_DRAWN_CELLS = 2**21


def g_pvalue(effect: Array, cause: Array, given: Array) -> float:
    """Return a cautious chi-square p-value of conditional independence, for screening."""
    sizes = np.bincount(given)
    free = [
        np.bincount(given[np.unique(pair_states(given, codes), return_index=True)[1]]) - 1
        for codes in (effect, cause)
    ]
    # Williams' correction: sparse tables inflate the statistic.
    cells = (free[0] + 2) * (free[1] + 2)
    dof = np.sum(free[0] * free[1] * (1 + cells / (6 * np.maximum(sizes, 1))))
    statistic = 2 * local_information(effect, cause, given).sum()
    return float(special.chdtrc(dof, max(statistic, 0))) if dof else 1.0


@dataclass(frozen=True)
class StratifiedTest:
    """The plug-in estimate when the effect is permuted among rows with the same given state.

    A large stratum is redrawn as a table with its margins, at a cost free of its rows.
    """

    statistic: float
    constant: float
    n_rows: int
    margins: list[tuple[Array, Array]]
    strata: Array
    cells: Array
    effect: Array
    batch_size: int = 250

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Return the statistic of ``size`` resamples."""
        sums = np.zeros(size)
        for cause, effect in self.margins:
            for part in row_slices(size, max(_DRAWN_CELLS // (len(cause) * len(effect)), 1)):
                tables = stats.random_table.rvs(
                    cause, effect, size=part.stop - part.start, method="patefield", random_state=rng
                )
                sums[part] += special.xlogy(tables, tables).sum(axis=(1, 2))
        n_loose = len(self.effect)
        for part in row_slices(size if n_loose else 0, max(_DRAWN_CELLS // max(n_loose, 1), 1)):
            count = part.stop - part.start
            order = np.argsort(self.strata + rng.random((count, n_loose)), axis=1)
            codes = np.sort(self.cells + self.effect[order], axis=1)
            starts = np.flatnonzero(np.diff(codes, axis=1, prepend=-1))
            runs = np.diff(starts, append=codes.size)
            sums[part] += np.bincount(starts // n_loose, runs * np.log(runs), minlength=count)
        return (sums + self.constant) / self.n_rows


def stratified_test(effect: Array, cause: Array, given: Array) -> StratifiedTest:
    """Prepare the test from state codes."""
    n_rows, sizes = len(effect), np.bincount(given)
    with_cause, with_effect = pair_states(given, cause), pair_states(given, effect)
    counts = [np.bincount(codes) for codes in (with_cause, with_effect)]
    widths = []
    for codes, count in zip((with_cause, with_effect), counts, strict=True):
        owner = np.empty(len(count), dtype=np.intp)
        owner[codes] = given
        widths.append(np.bincount(owner))
    # Where the cause or the effect has one value, no permutation changes anything.
    mixed = (widths[0] > 1) & (widths[1] > 1)
    tabled = mixed & (sizes > _ROWS_PER_CELL * widths[0] * widths[1])
    ends = [np.cumsum(width) for width in widths]
    margins = [
        (
            counts[0][ends[0][stratum] - widths[0][stratum] : ends[0][stratum]],
            counts[1][ends[1][stratum] - widths[1][stratum] : ends[1][stratum]],
        )
        for stratum in np.flatnonzero(tabled)
    ]
    loose = np.flatnonzero((mixed & ~tabled)[given])
    loose = loose[np.argsort(given[loose], kind="stable")]
    joint = pair_states(with_cause, effect)
    statistic = float(local_information(effect, cause, given).mean())
    moving = np.log(np.bincount(joint))[joint[mixed[given]]].sum()
    return StratifiedTest(
        statistic=statistic,
        constant=statistic * n_rows - moving,
        n_rows=n_rows,
        margins=margins,
        strata=given[loose],
        cells=with_cause[loose] * (int(effect.max()) + 1),
        effect=effect[loose],
    )
