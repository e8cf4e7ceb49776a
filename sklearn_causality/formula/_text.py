"""Terms and formulas as text, in Python's notation."""

import keyword
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from sklearn_causality.formula._compound import AnyTerm, Flag, factors_of
from sklearn_causality.formula._terms import Term


def quote(name: str) -> str:
    """Put backticks, as pandas and R do, round a name that would not read as one symbol."""
    stem = re.sub(r"\[[^\[\]]*\]$", "", name)  # A subscript such as [t-1] binds tightly.
    return name if stem.isidentifier() and not keyword.iskeyword(stem) else f"`{name}`"


def write_any_term(term: AnyTerm, names: Sequence[str]) -> str:
    """Write a term, a flag such as ``(region == 'north')``, or a product of two of them."""
    return "*".join(
        _write_flag(factor, names[factor.column])
        if isinstance(factor, Flag)
        else write_term(factor, names[factor.column])
        for factor in factors_of(term)
    )


def write_term(term: Term, name: str) -> str:
    """Write one term, such as ``1/x`` or ``log(x + 1)**2``."""
    inner = quote(name)
    if term.origin:
        inner = f"({inner} {'-' if term.origin > 0 else '+'} {_number(abs(term.origin))})"
    if term.transform == "exp":
        return _write_exponential(inner, term.exponent, term.scale)
    if term.scale != 1:
        inner = f"({inner}/{_number(term.scale)})"
    bare, size = _unwrapped(inner), _fraction(abs(term.exponent))
    if term.transform == "log":
        inner = bare = f"log({bare})"
    if size == "1/2":
        inner = f"sqrt({bare})"
    elif size != "1":
        inner += f"**({size})" if "/" in size else f"**{size}"
    return inner if term.exponent > 0 else f"1/{inner}"


def write_formula(
    target: str,
    terms: Sequence[str],
    weights: Sequence[float],
    tolerances: Sequence[float],
) -> str:
    """Write an equation. ``weights`` starts with the intercept; each is kept to its tolerance."""
    numbers = [round_to(*pair) for pair in zip(weights, tolerances, strict=True)]
    text = f"{quote(target)} = {_number(numbers[0])}"
    for term, number in zip(terms, numbers[1:], strict=True):
        if abs(number) != 1:
            term = _number(abs(number)) + (term[1:] if term.startswith("1/") else f"*{term}")
        text += f" {'-' if number < 0 else '+'} {term}"
    return text


def _write_flag(flag: Flag, name: str) -> str:
    name = quote(name)
    return f"{name}.isna()" if flag.category is None else f"({name} == {flag.category!r})"


def _write_exponential(inner: str, exponent: float, scale: float) -> str:
    if exponent == scale:
        return f"exp({_unwrapped(inner)})"
    top, _, bottom = _fraction(abs(exponent)).partition("/")
    divisor = float(f"{float(bottom or 1) * scale:.15g}")
    factor = "-" * (exponent < 0) + ("" if top == "1" else f"{top}*")
    return f"exp({factor}{inner}{'' if divisor == 1 else '/' + _number(divisor)})"


def _unwrapped(text: str) -> str:
    return text[1:-1] if text.startswith("(") else text


def round_to(value: float, tolerance: float) -> float:
    """Drop the digits that are worth less than ``tolerance``."""
    return round(value, -math.floor(math.log10(2 * tolerance))) if tolerance else value


def _number(value: float) -> str:
    """Write the shortest text that reads back as ``value``."""
    short = f"{value + 0.0:g}"  # Adding zero drops the sign of -0.
    return short if float(short) == value else repr(value).removesuffix(".0")


@lru_cache
def _fraction(value: float) -> str:
    fraction = Fraction(value).limit_denominator(12)
    return str(fraction) if float(fraction) == value else _number(value)
