"""Which column of a table each column of its transformed version comes from."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_causality._numerics.device import Array, to_host
from sklearn_causality._tables.table import Table, is_missing


def origins(transformers: list[Any], X: Any, outputs: list[int], fixed: list[int]) -> list[int]:
    """Return the column of X behind each of some transformed columns; -1 for a constant one.

    Names tell where they survive. Otherwise columns are rotated in time, half of them at once,
    and the outputs that change spell out the binary digits of their origin. That works for any
    transformer, whatever it calls its outputs. The ``fixed`` columns, dates and groups, stay.
    """
    if not transformers:
        return outputs
    table = Table(X)

    def transformed(data: Any) -> Table:
        for transformer in transformers:
            data = transformer.transform(data)
        return Table(data)

    plain = transformed(X)
    names = [plain.names[column] for column in outputs]
    if table.library and plain.library and set(names) <= set(table.names):
        return [table.names.index(name) for name in names]

    movable = np.setdiff1d(np.arange(len(table.names)), fixed)

    def changes(columns: Array) -> Array:
        moved = transformed(_rotated(table, columns.tolist()))
        return np.array([_differ(plain.raw(column), moved.raw(column)) for column in outputs])

    found = np.zeros(len(outputs), dtype=int)
    for digit in range(int(movable.max()).bit_length() or 1):
        has_digit = (movable >> digit) % 2 == 1
        with_digit, without = changes(movable[has_digit]), changes(movable[~has_digit])
        if (with_digit & without).any():
            raise ValueError(
                "The pipeline mixes the columns of X, so no column of X can be selected for it. "
                "Put the steps that mix columns before the selector."
            )
        found += with_digit << digit
    return np.where(with_digit | without, found, -1).tolist()


def _rotated(table: Table, columns: list[int]) -> Any:
    rows = np.roll(np.arange(table.n_rows), 1)
    if table.library is None:
        values = np.array(to_host(table.native))
        values[:, columns] = values[rows][:, columns]
        return values
    frame = table.frame
    if table.library == "pandas":
        # pandas would align the rotated columns on their index, and so undo the rotation.
        frame = nw.from_native(table.native.iloc[rows].set_axis(table.index), eager_only=True)
    else:
        frame = frame[rows]
    moved = [frame.get_column(table.names[column]) for column in columns]
    return table.frame.with_columns(moved).to_native() if moved else table.native


def _differ(first: Array, second: Array) -> bool:
    return bool(((first != second) & ~(is_missing(first) & is_missing(second))).any())
