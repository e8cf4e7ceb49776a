"""The columns among which a graph's search chooses each series' parents."""

from dataclasses import replace
from statistics import mode
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
lazy from scipy.signal import filtfilt

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries, with_gaps_bridged
from sklearn_causality._inference.terms import time_columns
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import (
    orthonormalise,
    residuals,
    unit_columns,
)
from sklearn_causality._tables.history import History, read_history
from sklearn_causality._tables.rows import too_few_rows
from sklearn_causality._tables.series import SeriesSet

_FEWEST_ROWS = 5


class Candidates(NamedTuple):
    """All series at each of ``lags`` in turn, and each one's moving averages; [row, column].

    The lags run from 0 to ``max_lag``. Where series are seasonal, the same follow a season later,
    and ``seasons`` has its length for each of those series and 0 for the rest. ``far_lags`` are
    those of each series' own model.
    """

    sources: Array
    memory: list[Array]
    lags: list[int]
    max_lag: int
    seasons: list[int]
    far_lags: list[tuple[int, ...]]
    n_groups: int

    @classmethod
    def read(cls, checked: CheckedSeries, max_lag: int, linear: bool) -> Candidates:
        """Lag all series, net of the controls, the terms of time, and what groups share.

        A ``linear`` graph is the same in weighted rows and after any filter. So volatile rows are
        kept from choosing its parents, and the seasonal memory that series share is taken out.
        """
        series = checked.series
        far: list[tuple[int, ...]] = [()] * len(series.names)
        if not series.timeline.grouped:
            far = [own.memory.far_lags for own in checked.own]
        season = mode([own[0] for own in far if own] or [0])
        history = _history(series, max_lag, season)
        steps, lags, seasons = history.steps, list(range(max_lag + 1)), [0] * len(series.names)
        sources, time = np.hstack([history.present, history.past]), [np.ones(len(steps))]
        memory = [history.present[:, :0]] * len(series.names)
        if not series.timeline.grouped:
            values, models = np.nan_to_num(checked.net), checked.own
            time += time_columns(checked.time, steps)[: len(steps) // tuned.ROWS_PER_TERM]
            for place in [at for at, own in enumerate(models) if own.memory.controls]:
                moved = np.nan_to_num(checked.filled[:, place] - checked.net[:, place])
                time += [moved[steps - lag] for lag in lags[1:]]
            if season:
                seasons = [season * (season in own) for own in far]
                older = np.hstack([values.take(steps - season - at, 0, mode="clip") for at in lags])
                sources -= older * linear * _seasonal_weight(history, season)
                first = max(max_lag + 1 - season, 0)
                sources = np.hstack([sources, older[:, first * len(models) :]])
                lags += [season + lag for lag in lags[first:]]
            sums = (
                own.memory.means(at, series.timeline.group)
                for own, at in zip(models, values.T, strict=True)
            )
            memory = [np.reshape(own, (-1, len(values))).T[steps] for own in sums]
        weights = _row_weights(history) if linear else np.ones((len(steps), 1))
        basis = orthonormalise(np.transpose(time) * weights)[1]

        def net(columns: Array) -> Array:
            return unit_columns(residuals(basis, columns * weights)) if columns.size else columns

        return cls(
            net(sources),
            [net(own) for own in memory],
            lags,
            max_lag,
            seasons,
            far,
            history.n_groups,
        )


def searched_series(series: SeriesSet, max_lag: int) -> SeriesSet:
    """Bridge short gaps, and fill the series that would cost too many rows with their means.

    The search only proposes. Each test then takes the rows that its own series have.
    """
    bridged = with_gaps_bridged(series)
    if not bridged.has_gaps:
        return bridged
    values = bridged.standard[0].copy()
    absent = np.isnan(values)
    empty = absent.all(axis=1)
    lost = maximum_filter1d(np.c_[absent, empty], max_lag + 1, axis=0)
    complete, fewest = ~lost[:, -1], tuned.LEAST_SEARCHED_SHARE * np.sum(~lost[:, -1])
    for place in np.argsort(-bridged.counts, kind="stable"):
        if (left := complete & ~lost[:, place]).sum() >= fewest:
            complete = left
        else:
            values[absent[:, place] & ~empty, place] = 0.0
    return replace(series, values=values)


def _history(series: SeriesSet, max_lag: int, season: int) -> History:
    history = read_history(
        searched_series(series, max_lag), list(range(len(series.names))), max_lag
    )
    if history is None or len(history.past) < history.n_groups + _FEWEST_ROWS:
        usable, n_groups = (0, 1) if history is None else (len(history.past), history.n_groups)
        raise too_few_rows(series, max_lag, usable, n_groups + _FEWEST_ROWS)
    # Rows with no season before them would keep all of its memory, and stand out from the rest.
    kept = history.steps >= season + max_lag
    if not season or 2 * kept.sum() < len(kept):
        return history
    return replace(
        history, present=history.present[kept], past=history.past[kept], steps=history.steps[kept]
    )


def _rough_errors(present: Array, past: Array) -> Array:
    """Return what each series' last value, which leads ``past``, leaves of its present."""
    present, last = unit_columns(present), unit_columns(past[:, : present.shape[1]])
    return present - last * np.mean(present * last, axis=0)


def _seasonal_weight(history: History, season: int) -> float:
    """Return the series' mean correlation with their errors a season earlier."""
    errors = unit_columns(_rough_errors(history.present, history.past))
    return float(np.sum(errors[season:] * errors[:-season]) / max(errors[season:].size, 1))


def _row_weights(history: History) -> Array:
    """Return one over the volatility that the series share, as a column."""
    sizes = np.abs(_rough_errors(history.present, history.past))
    shared = np.mean(sizes / (sizes.mean(axis=0) + 1e-12), axis=1)
    decay = tuned.SHARED_VOLATILITY_DECAY
    smooth = filtfilt([1 - decay], [1, -decay], shared, padtype="even", padlen=len(shared) - 1)
    return 1 / np.maximum(smooth, 1 / tuned.MOST_ROW_WEIGHT)[:, None]
