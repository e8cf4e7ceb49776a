"""A panel's series as its tests see them: at one scale, and as one recording where need be."""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import carried_forward
from sklearn_causality._inference.lag_order import automatic_orders
from sklearn_causality._inference.panel_search import (
    Regression,
    agreement,
    leading_factor,
    with_shared_terms,
)
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.timeline import Timeline

ON_AVERAGE = ", on the groups as one recording, since a series is the same in all"
TOO_FEW_DATES = "none, as a series is the same in all groups, and has too few steps for a test"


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


def common_series(series: SeriesSet) -> dict[int, Array]:
    """Return the series that are the same in all groups but for level and unit, in one unit."""
    timeline = series.timeline
    runs, moment = Runs(timeline.group), timeline.moment
    common = {}
    # Uneven weights, in which units of opposite signs cannot cancel.
    start = runs.spread(1 + np.sin(np.arange(len(runs)) ** 2) / 4)
    for place, changes in enumerate(changes_of(series.standard[0], runs)):
        known = changes == changes
        changes, loadings = np.where(known, changes, 0), start * known
        shared = (np.bincount(moment, known) > 1)[moment]
        total, left = changes**2 @ shared, np.inf
        # Units that differ take a few rounds; any other series stops gaining after the first.
        while total > 0:
            factor = np.bincount(moment, loadings * changes)
            factor = (factor / (np.bincount(moment, loadings**2) + 1e-300))[moment] * known
            slopes = runs.sums(factor * changes) / (runs.sums(factor**2) + 1e-300)
            loadings = runs.spread(slopes) * known
            before, left = left, np.sum((changes - loadings * factor) ** 2) / total
            if left < tuned.OWN_SHARE or left > min(before / 2, 0.2):
                break
        if left < tuned.OWN_SHARE:
            units = np.where(np.abs(slopes) > 1e-6 * np.abs(slopes).max(), slopes, np.nan)
            common[place] = series.standard[0][:, place] / runs.spread(units)
    return common


def views_of(series: SeriesSet) -> list[tuple[float, SeriesSet]]:
    """Return the forms in which a question is tested, each with its share of the level.

    A cause or an effect that all groups have in common is one recording, and holds no more evidence
    than that. It is tested beside the groups' average and, as their slopes may cancel in that,
    beside their leading contrast.
    """
    if not series.timeline.grouped:
        return [(1.0, series)]
    common = common_series(series)
    shared = [place for place in series.causes if {0, place} & {*common}]
    if not shared:
        return [(1.0, series)]
    given, own = list(series.conditions[1:]), [at for at in series.causes if at not in shared]
    views = [(1.0, series.select(0, given, own))] if own else []
    places, series = [0, *given, *shared], series.select(0, given, shared)
    scaled = series.standard[0] * group_scales(series)
    weightings: list[tuple[float, float | Array]] = [(1.0, 1.0)]
    if 0 not in common and (contrast := _contrast(series, scaled)) is not None:
        weightings.append((tuned.CONTRAST_WEIGHT, contrast))
    for weight, of_groups in weightings:
        columns = [
            common.get(place, own * of_groups) for place, own in zip(places, scaled.T, strict=True)
        ]
        views.append((weight, averaged(series, np.column_stack(columns))))
    total = sum(weight for weight, _ in views)
    return [(weight / total, view) for weight, view in views]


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
            fit = with_shared_terms(Regression(terms, pair), np.ones(1), together)
            if fit.terms is not terms:
                column[:], column[steps] = np.nan, fit.net[1]
    return replace(series, values=columns.T)


def lags_for_average(view: SeriesSet, lags: Lags) -> Lags:
    """Choose automatic lags anew for the groups as one recording, which has far fewer rows."""
    if not lags.scan:
        return lags
    order = int(automatic_orders(view, view.informative, [0])[0])
    return replace(lags, cause=(1,), restricted=order, null=order)


def _contrast(series: SeriesSet, scaled: Array) -> Array | None:
    """Return each row's loading on what the effect's changes share beyond their mean."""
    terms = PanelTerms.means(series.timeline.group, series.timeline.moment).with_date_effects()
    runs = terms.runs
    changes = terms.net(np.nan_to_num(changes_of(scaled[:, :1], runs)[0]))
    if len(runs) == 2:
        return runs.spread(np.array([1.0, -1.0])) if changes.std() > 1e-6 else None
    factor = leading_factor(terms, changes)
    return None if factor is None else runs.spread(runs.sums(changes * factor[terms.date]))


def averaged(series: SeriesSet, values: Array) -> SeriesSet:
    """Chain the groups' mean changes, so that one that enters or leaves causes no jump."""
    timeline, moment, runs = series.timeline, series.timeline.moment, Runs(series.timeline.group)
    seen, bridged = changes_of(values, runs), changes_of(carried_forward(values, series), runs)
    # A change across a gap serves only where no group saw that step.
    weights = (seen == seen) + 1e-9 * (bridged == bridged)
    columns = [
        np.where(
            np.bincount(moment, level == level) > 0,
            np.cumsum(
                np.bincount(moment, weight * change) / (np.bincount(moment, weight) + 1e-300)
            ),
            np.nan,
        )
        for level, change, weight in zip(values.T, np.nan_to_num(bridged), weights, strict=True)
    ]
    first = np.unique(moment, return_index=True)[1]
    times = timeline.calendar[1] if timeline.shares_dates else None
    return replace(
        series,
        values=np.column_stack(columns),
        controls={name: each[first] for name, each in series.controls.items() if name},
        timeline=Timeline(
            np.arange(len(first)), 0 * first, [None], times, False, (), timeline.zone
        ),
    )
