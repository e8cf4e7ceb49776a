"""A panel as one recording, which is how a series that all groups have in common is tested."""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import carried_forward
from sklearn_causality._inference.lag_order import automatic_orders
from sklearn_causality._inference.panel_search import (
    leading_factor,
)
from sklearn_causality._inference.panel_series import changes_of, group_scales
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.timeline import Timeline

ON_AVERAGE = ", on the groups as one recording, since a series is the same in all"
TOO_FEW_DATES = "none, as a series is the same in all groups, and has too few steps for a test"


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
