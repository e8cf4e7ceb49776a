"""Allowing for many tests."""

import numpy as np
from scipy.stats import false_discovery_control

from sklearn_causality._numerics.device import Array


def adjust(pvalues: Array, correction: str | None) -> Array:
    """Adjust p-values by Benjamini and Hochberg ("fdr") or Holm; NaN is no test and stays."""
    adjusted = pvalues.copy()
    tested = ~np.isnan(pvalues)
    if correction is not None and tested.any():
        rule = _holm if correction == "holm" else false_discovery_control
        adjusted[tested] = rule(pvalues[tested])
    return adjusted


def _holm(pvalues: Array) -> Array:
    order = np.argsort(pvalues)
    raised = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1.0)[np.argsort(order)]


def simes(pvalues: Array) -> float:
    """Return the p-value of "none of these hypotheses is false".

    Simes' rule holds for positively dependent tests and, unlike Bonferroni's, does not charge
    overlapping windows as if each were new.
    """
    return float(np.fmin.reduce(adjust(pvalues, "fdr"), axis=None, initial=1.0))
