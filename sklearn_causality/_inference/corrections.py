"""Allowing for many tests."""

from functools import partial

import numpy as np
from scipy.stats import false_discovery_control

from sklearn_causality._numerics.device import Array


def adjust(pvalues: Array, correction: str | None) -> Array:
    """Adjust p-values by Benjamini and Hochberg ("fdr") or Holm, along the last axis.

    NaN is no test and stays. The leading axes hold families that have it in the same places.
    """
    adjusted = pvalues.copy()
    tested = ~np.isnan(pvalues).all(axis=tuple(range(pvalues.ndim - 1)))
    if correction is not None and tested.any():
        rule = _holm if correction == "holm" else partial(false_discovery_control, axis=-1)
        adjusted[..., tested] = rule(pvalues[..., tested])
    return adjusted


def _holm(pvalues: Array) -> Array:
    order = np.argsort(pvalues)
    ranked = np.take_along_axis(pvalues, order, -1) * np.arange(order.shape[-1], 0, -1)
    raised = np.minimum(np.maximum.accumulate(ranked, axis=-1), 1.0)
    return np.take_along_axis(raised, np.argsort(order), -1)


def simes(pvalues: Array) -> Array:
    """Return the p-value of "none of the hypotheses along the first axis is false".

    Simes' rule holds for positively dependent tests and, unlike Bonferroni's, does not charge
    overlapping windows as if each were new.
    """
    ratios = np.sort(pvalues.T) / np.arange(1, len(pvalues) + 1)
    counts = np.count_nonzero(~np.isnan(ratios), axis=-1, keepdims=True)
    return np.fmin.reduce(ratios * counts, axis=-1, initial=1.0).T
