"""Lagged rows of bin numbers."""

from dataclasses import replace

from sklearn_causality._numerics.counts import bin_values
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.rows import LaggedRows, lagged_rows
from sklearn_causality._tables.series import SeriesSet


def binned(series: SeriesSet, lags: Lags, n_bins: int, binning: str) -> LaggedRows:
    """Build lagged rows of bin numbers. Each series is binned once, as a whole, after centring."""
    plain = lagged_rows(series, series.question(lags))
    if plain.uninformative:
        return plain
    controls = {
        name: values
        if series.control_levels[name] is not None
        else bin_values(values[:, None], n_bins, binning)[:, 0]
        for name, values in series.controls.items()
    }
    kept = series.informative
    values = bin_values(series.standard[0][:, kept], n_bins, binning)
    symbols = replace(
        series,
        values=values,
        names=[series.names[place] for place in kept],
        n_given=sum(place in series.conditions for place in kept) - 1,
        controls=controls,
        symbols=True,
        pooled=True,
    )
    return lagged_rows(symbols, symbols.question(lags))
