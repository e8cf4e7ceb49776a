"""The forms that a variable can take, and their values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sklearn_causality._parameters import check_choice

DROP = -1
PLAIN, SQUARE = ("power", 1.0), ("power", 2.0)
TRANSFORMS = ("power", "log", "exp")
EXPONENTS = tuple(sign * size for size in (1, 2, 3, 4, 1 / 2, 1 / 3) for sign in (1, -1))

# Together these bounds keep every term, and the sum of its squares, finite.
_MAX_EXPONENT = 5
_MAX_POWER_BASE = 1e15
_MAX_EXP_ARGUMENT = 30
_MIN_RATIO = 1e-12


@dataclass(frozen=True)
class Term:
    """One column in one form: ``transform((x - origin) / scale) ** exponent``."""

    column: int
    transform: str
    exponent: float
    origin: float
    scale: float

    def values(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the term on rows that lie inside its domain."""
        return _apply(self.transform, self.exponent, (X[:, self.column] - self.origin) / self.scale)


class Forms:
    """Every form of every variable, for columns that run from ``low`` to ``high``.

    Form ``t * n_exponents + e`` has transform ``t`` and exponent ``e``. Form 0 is the plain one
    whenever that is on offer, so that ties go to it. A column with ``low == high`` is constant in
    every form, whatever it holds; that keeps the codes of categories from being read as amounts.
    """

    def __init__(self, transforms: Any, exponents: Any, low: np.ndarray, high: np.ndarray) -> None:
        transforms, exponents = _check_transforms(transforms), _check_exponents(exponents)
        self.n_transforms, self.n_exponents = len(transforms), len(exponents)
        self.pairs = [(transform, exponent) for transform in transforms for exponent in exponents]
        self.ranges = list(zip(low.tolist(), high.tolist(), strict=True))
        self._constant = set(np.flatnonzero(low == high).tolist())
        # Forms with the same domain share their origins and scales.
        self._frames = {
            domain: np.array([_frame(*domain, *bounds) for bounds in self.ranges]).T
            for domain in {_domain(*pair) for pair in self.pairs}
        }

    def terms(self, candidate: np.ndarray, X: np.ndarray) -> list[Term]:
        """Return the terms of a candidate, which holds a form or ``DROP`` for each variable."""
        return [
            self.term(column, form, X)
            for column, form in enumerate(candidate.tolist())
            if form != DROP and column not in self._constant
        ]

    def term(self, column: int, form: int, X: np.ndarray) -> Term:
        """Return one form of one column."""
        low, high = self.ranges[column]
        # On two values every form gives the same fit, and the plain one reads best.
        two_values = all(value in (low, high) for value in X[:, column])
        return framed_term(column, PLAIN if two_values else self.pairs[form], low, high)

    def values(self, X: np.ndarray) -> np.ndarray:
        """Evaluate all forms, in shape (variables, forms, rows)."""
        columns = np.array(X.T, order="C")
        for column in self._constant:
            columns[column] = self.ranges[column][0]
        arguments = {
            domain: (columns - origin[:, None]) / scale[:, None]
            for domain, (origin, scale) in self._frames.items()
        }
        values = np.empty((X.shape[1], len(self.pairs), len(X)))
        for form, pair in enumerate(self.pairs):
            values[:, form] = _apply(*pair, arguments[_domain(*pair)])
        return values


def framed_term(column: int, form: tuple[str, float], low: float, high: float) -> Term:
    """Return a column's term, with the origin and scale that its form needs on [low, high]."""
    return Term(column, *form, *_frame(*_domain(*form), low, high))


def _apply(transform: str, exponent: float, argument: np.ndarray) -> np.ndarray:
    if transform == "exp":
        return np.exp(exponent * argument)
    base = np.log(argument) if transform == "log" else argument
    if not exponent.is_integer():
        return base**exponent
    # Products are many times faster than pow, above all for a negative base.
    power = base
    for _ in range(int(abs(exponent)) - 1):
        power = power * base
    return power if exponent > 0 else 1 / power


def _domain(transform: str, exponent: float) -> tuple[str, bool, bool]:
    """Return the transform, and whether the exponent rules out a zero and a negative base."""
    if transform == "exp":
        return transform, False, False
    return transform, exponent < 0, not exponent.is_integer()


def _frame(
    transform: str, no_zero: bool, no_negative: bool, low: float, high: float
) -> tuple[float, float]:
    """Choose a round origin and scale that put [low, high] in the domain; (0, 1) if it is there."""
    if low == high:  # A constant column: any point of the domain will do.
        return low - (abs(low) or 1.0) * 2, abs(low) or 1.0
    spread, size = high - low, max(-low, high)
    if transform == "exp":
        if size <= _MAX_EXP_ARGUMENT and spread >= 1e-3:
            return 0.0, 1.0
        scale = _power_of_ten(3 * spread)
        return (0.0 if size <= _MAX_EXP_ARGUMENT * scale else _origin_below(low, high)), scale

    if transform == "log":
        outside = low <= 1e-300 * max(high, 1)  # Any lower, and high / scale could overflow.
    else:
        touches_zero = low <= _MIN_RATIO * size and high >= -_MIN_RATIO * size
        outside = (no_negative and low < 0) or (no_zero and touches_zero)
    # Far from zero, rounding error swamps the curvature that tells the forms apart.
    origin = _origin_below(low, high) if outside or size > 1e6 * spread else 0.0
    low, high = low - origin, high - origin

    if transform == "log":
        outside = (no_negative and low < 1) or (no_zero and low < 1.001)
        return origin, (_power_of_ten(low / 2) if outside else 1.0)
    size = max(-low, high)
    return origin, (1.0 if 1 / _MAX_POWER_BASE <= size <= _MAX_POWER_BASE else _power_of_ten(size))


def _power_of_ten(value: float) -> float:
    """Round down to a power of ten."""
    return float(f"1e{math.floor(math.log10(value))}")


def _origin_below(low: float, high: float) -> float:
    """Return a round number a little below ``low``."""
    if low == 0 and 1 <= high <= 1e6:
        return -1.0  # Counts get the customary log(x + 1).
    digit = math.floor(math.log10(high - low)) - 1
    origin = float(f"{math.floor(low / 10.0**digit) - 1}e{digit}")
    return min(origin, math.nextafter(low, -math.inf))


def _as_list(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list or None; got {values!r}.")
    return list(values)


def _check_transforms(transforms: Any) -> list[str]:
    given = _as_list("transforms", TRANSFORMS if transforms is None else transforms)
    for transform in given:
        check_choice("Each of transforms", transform, ("drop", *TRANSFORMS))
    chosen = [transform for transform in TRANSFORMS if transform in given]
    if not chosen:
        raise ValueError(f"transforms must include one of {TRANSFORMS}; got {transforms!r}.")
    return chosen


def _check_exponents(exponents: Any) -> list[float]:
    given = _as_list("exponents", EXPONENTS if exponents is None else exponents)
    if not given or not all(
        isinstance(value, Real) and 0 < abs(float(value)) <= _MAX_EXPONENT for value in given
    ):
        raise ValueError(
            f"exponents must be non-zero numbers from -{_MAX_EXPONENT} to {_MAX_EXPONENT}; "
            f"got {exponents!r}."
        )
    return sorted(dict.fromkeys(map(float, given)), key=lambda exponent: exponent != 1)
