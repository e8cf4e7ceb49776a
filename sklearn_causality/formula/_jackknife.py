"""How much of a term's worth is left when no few rows may speak for it."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr, solve_triangular

from sklearn_causality.formula._compound import AnyTerm
from sklearn_causality.formula._refit import least_squares, term_values

_LEAST_SLACK = 1e-8  # A row with leverage 1 has no residual; this keeps rounding out of 0 / 0.


def jackknife_gains(terms: Sequence[AnyTerm], X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each term's gain in ``n ln(RSS)``, as its jackknife (HC3) t statistic implies it.

    With the classical t, ``n ln(1 + t**2 / (n - k))`` is exactly that gain. The jackknife agrees
    where all rows support a term, and has ``t**2`` near 1 where one row alone does.
    """
    values = term_values(terms, X)
    kept = least_squares(values, y)[0]
    basis, factor = qr((values - values.mean(axis=0))[:, kept], mode="economic", check_finite=False)
    slack = 1 - 1 / len(y) - np.vecdot(basis, basis)
    left_out_errors = (y - basis @ (y @ basis)) / np.maximum(slack, _LEAST_SLACK)
    # Row j holds the weights that turn y into coefficient j; its scale cancels in t.
    weights = solve_triangular(factor / np.abs(factor).max(axis=0), basis.T, check_finite=False)
    variances = np.maximum(weights**2 @ left_out_errors**2, np.finfo(float).eps ** 2)
    gains = np.zeros(len(terms))
    gains[kept] = len(y) * np.log1p((weights @ y) ** 2 / variances / (len(y) - len(kept) - 1))
    return gains
