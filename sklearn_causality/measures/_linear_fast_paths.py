"""The many fits at once that the linear measure offers."""

from collections.abc import Callable

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_causes import SharedNulls
from sklearn_causality._inference.linear_chosen_windows import chosen_networks
from sklearn_causality._inference.linear_networks import all_networks
from sklearn_causality._inference.linear_pairs import all_pairs
from sklearn_causality._inference.linear_sources import all_sources
from sklearn_causality._inference.linear_windows import all_windows
from sklearn_causality._inference.panel_pairs import SharedPanelNulls
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.question import Causes, Sources
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality.measures._fast_paths import FastPaths


class LinearFastPaths(FastPaths):
    """Networks and windows of Geweke's measure, from shared fits."""

    def pairs(self, series: SeriesSet, lags: Lags | OpenLags, effects: list[int]) -> Array | None:
        return all_pairs(series, lags, effects)

    def causes(
        self, series: SeriesSet, lags: Lags | OpenLags, questions: list[Causes]
    ) -> list[Array] | None:
        kind = SharedPanelNulls if series.timeline.grouped else SharedNulls
        ends = np.cumsum([len(each.causes) for each in questions])
        return np.split(kind(series, questions).test(lags), ends[:-1], axis=1)

    def windows(
        self, series: SeriesSet, lags: Lags | OpenLags, starts: Array, stops: Array
    ) -> Array | None:
        return all_windows(series, lags, starts, stops) if isinstance(lags, Lags) else None

    def networks(
        self, series: SeriesSet, lags: Lags | OpenLags, starts: Array, stops: Array
    ) -> Array | None:
        return all_networks(series, lags, starts, stops)

    def chosen_networks(
        self,
        series: SeriesSet,
        lags: Lags | OpenLags,
        starts: Array,
        stops: Array,
        ask: Callable[[SeriesSet], list[Causes]],
    ) -> Array | None:
        return chosen_networks(series, lags, starts, stops, ask)

    def sources(self, checked: CheckedSeries, questions: list[Sources]) -> list[Array] | None:
        return all_sources(checked, questions)
