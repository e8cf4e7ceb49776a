"""Information criteria, split into a part for the fit and charges for the terms."""

import math

import numpy as np

from sklearn_causality.formula._terms import SQUARE

CRITERIA = {"auto": "Search-adjusted BIC", "aic": "AIC", "aicc": "AICc", "bic": "BIC"}

# Below this share of the target's variance, residuals from cross-products are rounding error.
# All such fits count as exact, so the shortest of them wins.
EXACT_FIT = 1e-11

# AIC's charge, for a number that is estimated but not searched for: a centre, or a flag after
# its group's first. A group of noise then enters about as seldom as one column of noise does.
_UNSEARCHED = 2.0


def max_terms(n_rows: int, n_variables: int) -> int:
    """Return the most terms that a formula may have."""
    # AICc needs n - k - 1 > 0. If the variables could fill all those places, some choice of
    # them would fit any target, so half of the rows are kept for the residuals.
    return n_variables if n_variables <= n_rows - 3 else (n_rows - 1) // 2


def max_terms_widened(n_rows: int, n_variables: int, n_flags: int) -> int:
    """Return the most terms that a formula may have with flags, second terms and products."""
    plain = max(max_terms(n_rows, n_variables), max_terms(n_rows, n_variables + n_flags))
    return max(plain, max_terms(n_rows, n_rows))


def complexity(transform: str, exponent: float) -> int:
    """Count the steps from x to a form.

    A logarithm, an exponential, a reciprocal, and a square or its root are one step each. Any
    other power is two.
    """
    powers = {1.0: 0, 2.0: 1, 0.5: 1}
    return (transform != "power") + (exponent < 0) + powers.get(abs(exponent), 2)


class Criterion:
    """``n ln(RSS / n)``, plus a charge for the number of terms and one for each term's form.

    A formula may have ``most`` terms; by default, as many as one term a variable allows.
    """

    def __init__(
        self,
        name: str,
        n_rows: int,
        n_variables: int,
        n_forms: int,
        log_variance: float,
        most: int | None = None,
    ) -> None:
        self.n_rows, self._n_forms, self._log_variance = n_rows, n_forms, log_variance
        self.max_terms = max_terms(n_rows, n_variables) if most is None else most
        k = np.arange(1.0, self.max_terms + 2)
        small_sample = n_rows / (n_rows - k - 1)
        if name == "auto":
            charges = (k * math.log(n_rows) + (k - 1) * math.log(n_variables)) * small_sample
        elif name == "bic":
            charges = k * math.log(n_rows)
        else:
            charges = 2 * k * (small_sample if name == "aicc" else 1)
        self._size_charges = np.append(charges, np.inf)
        self.pays_for_search = name == "auto"
        self._step_charge = self.pays_for_search * 2 * math.log(n_forms)
        self.term_charge = math.log(n_rows * n_variables)  # Of the default, in a large sample.
        rebate = self.pays_for_search * (self.term_charge - _UNSEARCHED)
        self._flag_rebates = rebate * small_sample

    def form_charge(self, transform: str, exponent: float) -> float:
        """Return what a term of this form costs over a plain one."""
        return self._step_charge * complexity(transform, exponent)

    def centred_square_charge(self, distance: float) -> float:
        """Return what a square costs over a plain term, with a centre ``distance`` ranges out."""
        # Beside x, a centred square fits as x**2 does, so this only settles how a valley is
        # written: as x**2 near zero, and centred from two ranges out, where the coefficients of x
        # and x**2 (or 1/x) would be huge and cancel.
        preference = (2 - distance) / (2 + distance)
        return self.form_charge(*SQUARE) + self.pays_for_search * _UNSEARCHED * preference

    def product_charge(self, n_products: int, centred: bool = False, raw: bool = False) -> float:
        """Return what one of ``n_products`` products costs over a plain term.

        Columns with a mean of zero have one product. Others have a ``centred`` and a ``raw`` one.
        """
        # A product is one step, chosen among the forms and the products.
        charge = 2 * math.log(self._n_forms + n_products) + centred * _UNSEARCHED
        # Far from zero, x*z is nearly a sum of x and z, and must not be the cheap way to say so.
        return self.pays_for_search * (charge + raw * self.term_charge)

    def __call__(
        self,
        unexplained: np.ndarray | float,
        n_terms: np.ndarray | int,
        form_charges: np.ndarray | float,
        further_flags: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """Score models from their share ``RSS / TSS``; infinite beyond ``max_terms``.

        ``further_flags`` of the ``n_terms`` follow the first flag of their group.
        """
        if further_flags is not None:
            rebates = further_flags * self._flag_rebates.take(n_terms, mode="clip")
            form_charges = form_charges - rebates
        fit = self.n_rows * (np.log(np.maximum(unexplained, EXACT_FIT)) + self._log_variance)
        return fit + self._size_charges.take(n_terms, mode="clip") + form_charges
