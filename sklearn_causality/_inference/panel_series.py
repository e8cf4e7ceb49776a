"""A panel's series as its tests see them: at one scale, and net of what the groups share."""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.panel_search import (
    Regression,
    agreement,
    with_shared_terms,
)
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.timeline import Timeline


def changes_of(values: Array, runs: Runs) -> Array:
    """Return each series' changes, [series, row]; NaN at a group's start and around gaps."""
    changes = np.empty(values.T.shape)
    np.subtract(values.T[:, 1:], values.T[:, :-1], out=changes[:, 1:])
    changes[:, runs.starts] = np.nan
    return changes


def group_scales(series: SeriesSet, innovations: Array | None = None) -> Array:
    """Return what brings each standardised series to one scale in all groups, [row, series].

    A group's scale is that of its innovations, as far as the groups truly differ in it. Scales that
    followed its noise would make equal slopes unequal, and would bias a test in short groups.
    """
    values, runs = series.standard[0], Runs(series.timeline.group)
    squares = (pooled_innovations(series) if innovations is None else innovations) ** 2
    counts, sums = runs.sums(1.0 * (squares > 0)), runs.sums(squares)
    seen = sums > 1e-24 * counts
    logs = np.log(np.where(seen, sums / np.maximum(counts, 1), 1))
    n_seen = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    gaps = (logs - logs.sum(axis=1, keepdims=True) / n_seen) * seen
    noise = tuned.LOG_SCALE_NOISE / np.maximum(counts.mean(axis=0), 1)
    # Series often differ by one factor, such as a country's size, whose ratios must stay exact.
    sizes, patterns = np.linalg.eigh(gaps @ gaps.T / len(runs))
    chance = noise.mean() * (1 + np.sqrt(len(gaps) / len(runs))) ** 2
    true = np.maximum(sizes - chance, 0)[:, None]
    scales = np.exp(-patterns @ (patterns.T @ gaps * true / (true + noise)) / 2)
    variances = np.vecdot(runs.sums(np.fmax(values.T**2, 0)), scales**2) / runs.n_rows
    return runs.spread(scales / np.sqrt(np.where(variances > 0, variances, 1))[:, None]).T


def pooled_innovations(series: SeriesSet) -> Array:
    """Return the errors of each series' pooled autoregression of order 2; 0 where there is none."""
    values = series.standard[0]
    changes = changes_of(values, Runs(series.timeline.group))
    columns = np.zeros((len(changes), 3, changes.shape[1]))
    columns[:, 0, 1:], columns[:, 1, 1:], columns[:, 2] = values.T[:, :-1], changes[:, :-1], changes
    np.copyto(columns, 0.0, where=np.isnan(columns[:, 1:2] + columns[:, 2:]))
    grams = columns @ columns.transpose(0, 2, 1)
    slopes = np.linalg.pinv(grams[:, :2, :2], hermitian=True) @ grams[:, :2, 2:]
    return columns[:, 2] - (slopes.transpose(0, 2, 1) @ columns[:, :2])[:, 0]


def chance_offsets(series: SeriesSet) -> Array:
    """Return the part of each group's mean that is only its noise, standardised, [row, series].

    Curves are sought around the true means. In recordings that are alike, that is their common one.
    """
    values, scales = series.standard
    runs, known = Runs(series.timeline.group), ~np.isnan(values.T)
    counts = np.maximum(runs.sums(1.0 * known), 1)
    raw = (series.values - np.fmin.reduce(series.values)) / np.where(scales > 0, scales, np.inf)
    means = runs.sums(np.nan_to_num(raw.T)) / counts
    means -= np.sum(means * counts, axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    # The two halves of a group differ by as much as its mean is in doubt, and more if it is slow.
    halves = np.sign(series.timeline.place + 0.5 - runs.spread(runs.sizes) / 2)
    noise = np.mean((runs.sums(np.nan_to_num(values.T) * halves) / counts) ** 2, axis=1)
    share = noise * tuned.MEAN_NOISE_EXCESS / (np.mean(means**2, axis=1) + 1e-300)
    return runs.spread(means * np.minimum(share, 1)[:, None]).T


def move_together(values: Array, timeline: Timeline) -> Array:
    """Mark the series whose groups agree in their changes or in their slow swings."""
    runs, moment = Runs(timeline.group), timeline.moment
    changes = np.nan_to_num(changes_of(values, runs))
    together = np.array([agreement(each, moment) > tuned.CHANGE_SCORE for each in changes])
    evidence, levels = 0.0, np.nan_to_num(values.T)
    for n_swings in tuned.SWINGS:
        # Haar's wavelets: the rise within each stretch of the dates.
        stretch, half = np.divmod(moment * (2 * n_swings) // (moment.max() + 1), 2)
        cells, date = timeline.group * n_swings + stretch, np.tile(np.arange(n_swings), len(runs))
        for level in levels * (2 * half - 1):
            evidence += agreement(np.bincount(cells, level, len(date)), date)
    # One series' swings are too few to tell, and a false link needs those of both.
    needed = tuned.SWING_SCORE * (1 - 1 / len(runs))
    return together | (evidence > needed * np.sqrt(len(tuned.SWINGS) * len(levels)))


def without_shared(series: SeriesSet) -> SeriesSet:
    """Take out of each series what its groups share, and their own trends and scales."""
    timeline, columns = series.timeline, (series.standard[0] * group_scales(series)).T.copy()
    for column, together in zip(columns, move_together(columns.T, timeline), strict=True):
        known = np.flatnonzero((column == column) & (timeline.place > 0))
        steps = known[column[known - 1] == column[known - 1]]
        if len(steps) > tuned.ROWS_PER_COLUMN:
            pair, terms = (
                column[[steps - 1, steps]],
                PanelTerms.means(timeline.group[steps], timeline.moment[steps]),
            )
            fit = with_shared_terms(Regression(terms, pair), np.ones(1), np.ones(1, bool), together)
            if fit.terms is not terms:
                column[:], column[steps] = np.nan, fit.net[1]
    return replace(series, values=columns.T)
