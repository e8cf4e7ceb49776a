"""The terms beyond one form of one column: flags of categories, and products."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_causality.formula._terms import Term

Category = str | int | float | None  # None is the category of the empty cells.


@dataclass(frozen=True)
class Flag:
    """1 where a column holds ``category``, which the table stores as ``code``, and else 0."""

    column: int
    category: Category
    code: int
    share: float

    def values(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the flag. An unknown category, stored as NaN, gets the flag's mean."""
        codes = X[:, self.column]
        return np.where(np.isnan(codes), self.share, codes == self.code)


Factor = Term | Flag


@dataclass(frozen=True)
class Product:
    """One column times another."""

    first: Factor
    second: Factor

    def values(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the product."""
        return self.first.values(X) * self.second.values(X)


AnyTerm = Factor | Product


def factors_of(term: AnyTerm) -> tuple[Factor, ...]:
    """Return the two factors of a product, or else the term alone."""
    return (term.first, term.second) if isinstance(term, Product) else (term,)


def columns_of(term: AnyTerm) -> list[int]:
    """Return the columns that a term reads."""
    return [factor.column for factor in factors_of(term)]


def count_further_flags(terms: Iterable[AnyTerm]) -> int:
    """Count the flags after the first of each column."""
    columns = [term.column for term in terms if isinstance(term, Flag)]
    return len(columns) - len(set(columns))


def to_form(term: AnyTerm) -> dict[str, Any]:
    """Describe a term in built-in types, as ``forms_`` does."""
    if isinstance(term, Product):
        return {"transform": "product", "factors": [to_form(term.first), to_form(term.second)]}
    return {"transform": "flag", **vars(term)} if isinstance(term, Flag) else dict(vars(term))


def from_form(form: dict[str, Any]) -> Any:
    """Rebuild a term from its entry in ``forms_``."""
    if form["transform"] == "product":
        return Product(*map(from_form, form["factors"]))
    if form["transform"] == "flag":
        return Flag(form["column"], form["category"], form["code"], form["share"])
    return Term(**form)
