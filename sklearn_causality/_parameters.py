"""Checks of estimator parameters. Each error names the parameter and what it accepts."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Require one of ``choices``."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Require a whole number of at least ``minimum``, and return it."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any, below: float = float("inf")) -> float:
    """Require a number strictly between 0 and ``below``, and return it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        bound = "" if below == float("inf") else f" and below {below:g}"
        raise ValueError(f"{name} must be a finite number above 0{bound}; got {value!r}.")
    return float(value)
