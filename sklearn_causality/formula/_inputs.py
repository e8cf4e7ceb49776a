"""Checks of the table and the target, with errors that name the column."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import column_or_1d

from sklearn_causality._tables.table import Table, as_numbers, read_target
from sklearn_causality.formula._categories import (
    encode,
    holds_categories,
    list_categories,
    most_categories,
    read_labels,
)
from sklearn_causality.formula._compound import Category

_FEWEST_ROWS = 4

Categories = dict[int, list[Category]]


def column_names(estimator: BaseEstimator) -> list[str]:
    """Return the names seen in ``fit``, or x0, x1 and so on."""
    default = (f"x{column}" for column in range(estimator.n_features_in_))
    return list(
        getattr(estimator, "feature_names_in_", getattr(estimator, "_joined_names", default))
    )


def read_training_rows(
    estimator: BaseEstimator, X: Any, y: Any
) -> tuple[np.ndarray, np.ndarray, Categories]:
    """Return the complete rows of ``X`` and ``y`` as floats, and the categories by column.

    A category is stored as its position in its list. A column that cannot be used is all zeros.
    """
    table = Table(X)
    table.record(estimator, True)
    # scikit-learn keeps only names that are text, and a formula needs text.
    estimator.__dict__.pop("_joined_names", None)
    if all(isinstance(name, tuple) for name in table.names):
        estimator._joined_names = ["_".join(filter(None, map(str, name))) for name in table.names]
    if table.n_rows < _FEWEST_ROWS:
        raise ValueError(f"A formula needs at least {_FEWEST_ROWS} rows; n_samples={table.n_rows}.")
    labelled = [column for column in table.non_numeric() if holds_categories(table, column)]
    values = _read_numbers(table, sorted(set(range(len(table.names))) - set(labelled)))
    target = _read_response(y, table)
    rows = np.arange(table.n_rows)
    if np.isnan(values).any():
        values, rows = _complete_rows(values, table)

    categories = {}
    for column in labelled:
        cells = read_labels(table, column)
        labels = [cells[row] for row in rows]
        found = list_categories(labels)
        if len(found) > most_categories(len(rows)):
            _warn(
                f"Column {table.names[column]!r} is left out: it has {len(found):,} categories, "
                f"and with {len(rows):,} rows the limit is {most_categories(len(rows)):,}. "
                "Merge some categories, or drop the column."
            )
        elif len(found) > 1:
            categories[column], values[:, column] = found, encode(labels, found)
    return values, target[rows], categories


def read_new_rows(
    estimator: BaseEstimator, X: Any, used: list[int], categories: Categories, means: np.ndarray
) -> np.ndarray:
    """Return the ``used`` columns of ``X`` as floats, in their places.

    A missing number becomes its column's entry in ``means``, and an unknown category NaN.
    """
    table = Table(X)
    table.record(estimator, False)
    values = np.array(_read_numbers(table, [column for column in used if column not in categories]))
    for column in used:
        if column in categories:
            values[:, column] = encode(read_labels(table, column), categories[column])
        unknown = np.isnan(values[:, column])
        if unknown.any():
            found = "a category not seen in fit" if column in categories else "a missing value"
            _warn(
                f"Column {table.names[column]!r} has {found} in {unknown.sum():,} rows, first in "
                f"row {unknown.argmax()}. They get the column's average in fit."
            )
            values[unknown, column] = np.nan if column in categories else means[column]
    return values


def check_magnitudes(sizes: np.ndarray, labels: Sequence[str], limit: float) -> None:
    """Refuse columns whose largest magnitude is so extreme that coefficients could overflow."""
    extreme = (sizes > limit) | ((sizes > 0) & (sizes < 1 / limit))
    if extreme.any():
        column = int(extreme.argmax())
        raise ValueError(
            f"{labels[column]} has values of size {sizes[column]:.3g}. Change its unit, so that "
            f"the largest lies between {1 / limit:g} and {limit:g}."
        )


def _read_numbers(table: Table, columns: list[int]) -> np.ndarray:
    """Return the table with ``columns`` as floats, and zeros elsewhere."""
    shape = table.n_rows, len(table.names)
    if len(columns) == shape[1] and table.array is not None and table.array.dtype.kind == "f":
        values = table.array.astype(np.float64, copy=False)
    else:
        values = np.zeros(shape)
        for column in columns:
            values[:, column] = table.numbers(column)
    _refuse(np.isinf(values), "infinity", _labels(table.names))
    return values


def _read_response(y: Any, table: Table) -> np.ndarray:
    """Return ``y`` as finite floats, one for each row of the table."""
    if y is None:
        raise ValueError("FormulaSearch requires y to be passed, but the target y is None.")
    values, name, _ = read_target(y, table)
    if np.asarray(y).ndim == 2:
        column_or_1d(values[:, None], warn=True)
    target = as_numbers(values, name)
    _refuse(np.isnan(target)[:, None], "a missing value (NaN)", ["The target y"])
    _refuse(np.isinf(target)[:, None], "infinity", ["The target y"])
    return target


def _complete_rows(values: np.ndarray, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have no gap, and their positions. An empty column costs no row."""
    gaps = np.isnan(values)
    empty = gaps.all(axis=0)
    if empty.any():
        names = ", ".join(repr(table.names[column]) for column in np.flatnonzero(empty))
        _warn(f"These columns are empty, and are left out: {names}.")
    gaps[:, empty] = False
    rows = np.flatnonzero(~gaps.any(axis=1))
    if len(rows) < len(values):
        worst = gaps.sum(axis=0).argmax()
        cause = (
            f"Column {table.names[worst]!r} has the most missing values (NaN): "
            f"{gaps[:, worst].sum():,}, from row {gaps[:, worst].argmax()} on. "
            f"{len(rows):,} of {len(values):,} rows are complete"
        )
        remedy = "Fill the gaps, or drop the columns that have many."
        if len(rows) < _FEWEST_ROWS:
            raise ValueError(f"{cause}, and a formula needs {_FEWEST_ROWS}. {remedy}")
        _warn(f"{cause}, and only those are used. {remedy}")
    return np.where(empty, 0.0, values[rows]), rows


def _labels(names: Iterable[Any]) -> list[str]:
    return [f"Column {name!r}" for name in names]


def _refuse(bad: np.ndarray, found: str, labels: Sequence[str]) -> None:
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        raise ValueError(f"{labels[int(column)]} has {found} in row {row}. Drop or fill such rows.")


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=4)
