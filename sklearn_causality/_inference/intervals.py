"""Intervals for a measure, and for the difference of two, from their values on halves.

Percentiles of those values would not do: a measure is like a square, so with no link they all lie
above the truth. Their mean and variance fix a shape that is right at 0 too.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import optimize, special

from sklearn_causality._numerics.device import Array

# A test's p-value holds an interval down toward 0 until it is this many times below the level.
CLEAR_EVIDENCE = 20
# No p-value is told apart beyond this many standard errors.
_MOST_ERRORS = 1e4


@dataclass(frozen=True)
class Draws:
    """Values on halves, [draw, output], with the degrees of freedom of their blocks."""

    values: Array
    block_dof: float

    @cached_property
    def variance(self) -> Array:
        """The variance of each output."""
        return self.values.var(axis=0, ddof=1)

    @property
    def dof(self) -> float:
        """The degrees of freedom of that variance, for few blocks and few draws."""
        return 1 / (1 / self.block_dof + 1 / (len(self.values) - 1))


def _with_excess(
    variance: Array, dof: float | Array, wider: Array, wider_dof: float | Array
) -> tuple[Array, Array, Array]:
    """Add what blocks of dates show beyond the groups'; return its share and the dof too."""
    total = np.maximum(variance, wider)
    share = (total - variance) / (total + 1e-300)
    # By Satterthwaite's rule. The excess is as unsure as all the dates' variance, once it is clear.
    return total, share, 1 / ((1 - share) / dof + share / wider_dof)


@dataclass(frozen=True)
class Uncertainty:
    """How far the outputs of one fit may be from the truth.

    Attributes
    ----------
    value : ndarray of shape (n_outputs,)
        What the fit gave.
    other : ndarray of shape (n_outputs,)
        A second estimate, which errs in other cases. An interval holds for both.
    variance, bias, dof : ndarray of shape (n_outputs,)
        The variance over halves, their mean less ``value``, and the variance's degrees of freedom.
    squared : bool
        Whether the outputs are known to be squared lengths of nearly normal vectors.
    draws : list of Draws
        By each kind of block.
    """

    value: Array
    other: Array
    variance: Array
    bias: Array
    dof: Array
    squared: bool
    draws: list[Draws]

    @classmethod
    def of(
        cls, value: Array, checked: Array | None, draws: list[Draws], null_mean: float | None
    ) -> Uncertainty:
        """Combine the draws; with no ``checked`` value, the second estimate is net of the bias."""
        first, last = draws[0], draws[-1]
        variance, share, dof = _with_excess(first.variance, first.dof, last.variance, last.dof)
        bias = (1 - share) * first.values.mean(axis=0) + share * last.values.mean(axis=0) - value
        # Halves understate a bias that fades more slowly than 1 / rows, as that of sparse counts.
        largest = np.where(bias > 0, np.maximum(bias, null_mean or 0.0), bias)
        other = value - largest if checked is None else checked
        return cls(value, other, variance, bias, dof, checked is not None, draws)

    def output(self, at: int) -> Uncertainty:
        """Keep one of the outputs."""
        by_output = "value", "other", "variance", "bias", "dof"
        return replace(
            self,
            draws=[replace(each, values=each.values[:, [at]]) for each in self.draws],
            **{name: getattr(self, name)[[at]] for name in by_output},
        )

    def limits(self, errors: float | Array) -> tuple[Array, Array]:
        """Return the limits at some number of standard errors, [estimate, output]."""
        estimates, spread = np.array([self.value, self.other]), np.sqrt(self.variance)
        # c times a noncentral chi-square has the variance c (4 value + 2 bias) over halves.
        size = 4 * np.maximum(self.value, 0) + 2 * np.maximum(self.bias, 0) + 1e-300
        if not self.squared:
            # Its noise may also be even, so only a bounded part of that skew is allowed for. An
            # estimate that was raised for its bias does not need it again.
            skew = errors**2 * self.variance / (size + 4 * spread)
            upper = np.maximum(estimates, np.minimum(estimates, self.value) + skew)
            return estimates - errors * spread, upper + errors * spread
        # Its root is nearly normal with variance c, about the root of the truth plus bias less c.
        scale = self.variance / np.maximum(size, np.sqrt(2) * spread)
        roots, margin = np.sqrt(estimates), errors * np.sqrt(scale)
        excess = np.maximum(self.bias - scale, 0)
        lower = np.maximum(np.maximum(roots - margin, 0) ** 2 - excess, 0)
        return lower, np.maximum((roots + margin) ** 2 - excess, margin**2)

    def interval(self, level: float, pvalue: float) -> Array:
        """Return the intervals, [output, 2], which reach 0 unless the test finds a link."""
        lower, upper = self.limits(special.stdtrit(self.dof, 1 - level / 2))
        lowest = np.min([each.values.min(axis=0) for each in self.draws], axis=0)
        # A measure that is never negative on a half cannot be so in truth.
        lower = lower.min(axis=0).clip(lowest.clip(max=0))
        share = np.where(self.value > 0, _share(pvalue, level), 1)
        lower = np.minimum(lower, self.value * share)
        return np.column_stack([lower, np.maximum(upper.max(axis=0), np.maximum(self.value, 0))])


def _share(pvalue: float, level: float) -> float:
    """Return the share of its estimate that a limit nearer 0 may keep, given a link's p-value."""
    return float(np.clip(np.log(level / max(pvalue, 1e-300)) / np.log(CLEAR_EVIDENCE), 0, 1)) ** 2


@dataclass(frozen=True)
class Difference:
    """The second of two measures less the first, with the p-values of their own links.

    Its limits join those of the two, as in Zou and Donner's recovery of variance estimates.
    """

    first: Uncertainty
    second: Uncertainty
    pvalues: tuple[float, float]
    same_dates: bool = False

    @property
    def value(self) -> float:
        """The difference."""
        return float(self.second.value[0] - self.first.value[0])

    @cached_property
    def spread(self) -> tuple[float, float]:
        """The variance of the difference, and its degrees of freedom."""
        both = self.first.draws, self.second.draws
        apart, by_date = ([draws[at] for draws in both] for at in (0, -1))
        count = min(len(each.values) for each in by_date)
        # What the conditions share at each date cancels in their difference.
        joint = np.var(by_date[1].values[:count, 0] - by_date[0].values[:count, 0], ddof=1)
        dof = min(each.dof for each in by_date) if self.same_dates else _summed(by_date)[1]
        wider = joint if self.same_dates else _summed(by_date)[0]
        variance, _, dof = _with_excess(*_summed(apart), np.asarray(wider), dof)
        return float(variance), float(dof)

    def interval(self, level: float) -> Array:
        """Return the interval, which holds 0 unless the stronger condition has a link at all."""
        lower, upper = self._limits(special.stdtrit(self.spread[1], 1 - level / 2))
        first, second = (_share(pvalue, level) for pvalue in self.pvalues)
        lower = min(lower, self.value * (second if self.value > 0 else 1))
        return np.array([lower, max(upper, self.value * (first if self.value < 0 else 1))])

    def test(self) -> tuple[float, float]:
        """Return the level at which the interval touches 0, and the t statistic of its limits."""
        rising = self.value > 0

        def nearer_limit(errors: float) -> float:
            return self._limits(errors)[0] if rising else -self._limits(errors)[1]

        errors = 0.0
        if nearer_limit(_MOST_ERRORS) > 0:
            errors = _MOST_ERRORS
        elif nearer_limit(0) > 0:
            errors = optimize.brentq(nearer_limit, 0, _MOST_ERRORS, xtol=1e-9)
        pvalue = float(2 * special.stdtr(self.spread[1], -errors))
        return max(pvalue, self.pvalues[rising]), errors if rising or not errors else -errors

    def _limits(self, errors: float) -> tuple[float, float]:
        both = self.first, self.second
        centres = np.array([each.limits(0)[0][:, 0] for each in both])
        below, above = np.abs(np.stack([each.limits(errors) for each in both], 1)[..., 0] - centres)
        variances = [each.variance[0] for each in both]
        shared = (sum(variances) - self.spread[0]) / (2 * np.sqrt(np.prod(variances)) + 1e-300)

        def joined(one: Array, other: Array) -> Array:
            return np.sqrt((one - other) ** 2 + 2 * (1 - np.clip(shared, -1, 1)) * one * other)

        middle = centres[1] - centres[0]
        lower, upper = middle - joined(below[1], above[0]), middle + joined(above[1], below[0])
        return float(lower.min()), float(upper.max())


def _summed(parts: list[Draws]) -> tuple[Array, Array]:
    """Return the variance of a sum of independent measures, and its degrees of freedom."""
    variances = np.array([each.variance[0] for each in parts]) + 1e-150
    shares = variances / variances.sum()
    return variances.sum(), 1 / (shares**2 @ [1 / each.dof for each in parts])
