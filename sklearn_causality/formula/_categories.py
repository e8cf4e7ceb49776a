"""Text and categorical columns: their categories, codes and flags."""

import math
import unicodedata
from collections import Counter

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_causality._tables.table import Table, is_missing
from sklearn_causality.formula._compound import Category, Flag

_MOST_CATEGORIES = 1000  # Each move of the search costs the square of the number of flags.


def holds_categories(table: Table, column: int) -> bool:
    """Tell whether a column holds categories, and not numbers, even badly read ones."""
    if not table.is_labels(column):
        return False
    labels = set(read_labels(table, column)) - {None}
    if all(isinstance(label, bool) for label in labels):
        return False
    if table.library and table.frame.schema[table.names[column]] in (nw.Categorical, nw.Enum):
        return True
    # Flags for "1,5", "3%" or numbers beside "#N/A" would hide a mistake in reading the file.
    # A few whole numbers that each recur, as in "4", "6" and "rotary", lose nothing as flags.
    amounts = [str(label) for label in labels if _is_amount(label)]
    are_codes = len(amounts) ** 2 <= table.n_rows and all(map(str.isdigit, amounts))
    return are_codes or 2 * len(amounts) <= len(labels)


def read_labels(table: Table, column: int) -> list[Category]:
    """Return a column's cells as built-in values, with None for the empty ones."""
    cells = table.raw(column)
    return [
        None if empty else _built_in(cell)
        for cell, empty in zip(cells.tolist(), is_missing(cells).tolist(), strict=True)
    ]


def list_categories(labels: list[Category]) -> list[Category]:
    """List the categories: first the commonest, which needs no flag, then the rest in order."""
    counts = Counter(labels)
    ordered = sorted(counts, key=lambda label: (label is None, isinstance(label, str), label))
    commonest = max(ordered, key=counts.__getitem__)
    return [commonest, *(label for label in ordered if label != commonest)]


def encode(labels: list[Category], categories: list[Category]) -> np.ndarray:
    """Return each label's position among the categories; NaN if it is not there."""
    codes = {category: float(code) for code, category in enumerate(categories)}
    return np.array([codes.get(label, np.nan) for label in labels])


def most_categories(n_rows: int) -> int:
    """Return the most categories that a column may have: with more, it names its rows."""
    return min(n_rows // 2, _MOST_CATEGORIES)


def make_flags(column: int, categories: list[Category], X: np.ndarray) -> list[Flag]:
    """Return a flag for each category but the first."""
    shares = (np.bincount(X[:, column].astype(int)) / len(X)).tolist()
    return [Flag(column, categories[code], code, shares[code]) for code in range(1, len(shares))]


def _built_in(cell: object) -> Category:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return cell if isinstance(cell, int | float) else str(cell)


def _is_amount(label: Category) -> bool:
    """Tell whether a label is a number, bar separators and signs of currency or percent."""
    bare = "".join(
        sign for sign in str(label) if unicodedata.category(sign) not in ("Po", "Sc", "Zs")
    )
    try:
        return math.isfinite(float(bare.replace("\N{MINUS SIGN}", "-")))
    except ValueError:
        return False
