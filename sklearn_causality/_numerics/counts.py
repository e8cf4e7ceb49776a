"""Conditional mutual information of symbols. Only observed states are counted."""

import numpy as np

from sklearn_causality._numerics.device import Array


def bin_values(values: Array, n_bins: int, binning: str) -> Array:
    """Replace each column by the number of its bin; NaN stays."""
    # Values that differ by rounding alone must not straddle an edge.
    values = np.round(values, 10)
    binned = np.full(values.shape, np.nan, order="F")
    for column, series in enumerate(values.T):
        present = series[series == series]
        if not len(present):
            continue
        shares = np.arange(1, n_bins) / n_bins
        if binning == "quantile":
            edges = np.quantile(present, shares)
            # A value that fills several quantiles, such as a zero return, gets a bin of its own.
            heavy = np.append(edges[1:][np.diff(edges) == 0], edges[edges == present.min()])
            edges = np.unique(np.append(edges, np.nextafter(heavy, np.inf)))
        else:
            edges = present.min() + shares * np.ptp(present)
        binned[series == series, column] = np.searchsorted(edges, present, "right")
    return binned


def states(columns: Array) -> Array:
    """Number the distinct rows of a matrix of symbols from 0."""
    codes = np.zeros(len(columns), dtype=np.int64)
    for column in columns.T:
        codes = pair_states(codes, column.astype(np.int64))
    return codes


def pair_states(first: Array, second: Array) -> Array:
    """Number the distinct pairs of two code arrays from 0, in lexical order."""
    width = int(second.max()) + 1
    codes = first * width + second
    if (int(first.max()) + 1) * width > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def local_information(effect: Array, cause: Array, given: Array) -> Array:
    """Return each row's part in the plug-in I(effect; cause | given), from state codes."""
    with_cause, with_effect = pair_states(given, cause), pair_states(given, effect)
    joint, alone, first, second = (
        np.log(np.maximum(np.bincount(codes), 1))[codes]
        for codes in (pair_states(with_cause, effect), given, with_cause, with_effect)
    )
    return joint + alone - first - second
