"""Which column plays which part, and the series that result."""

from typing import Any

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.countdowns import runs_backward
from sklearn_causality._tables.counters import is_counter, is_named_as_unit
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import (
    Column,
    Columns,
    Table,
    as_numbers,
    is_missing,
    read_target,
)
from sklearn_causality._tables.timeline import Timeline, read_timeline

# Symbols that are whole numbers repeat, twice on average, within this many rows.
_FEW_ROWS = 200


def read_series(
    table: Table,
    y: Any = None,
    *,
    effect: Column = None,
    cause: Columns = None,
    given: Columns = None,
    controls: Columns = None,
    time: Columns = None,
    groups: Column = None,
    symbols: bool = False,
) -> SeriesSet:
    """Pick the series of one question from a table, oldest first.

    With ``symbols``, values are labels (text too) and become integer codes.
    """
    if effect is None and y is None:
        raise ValueError(
            "Name the effect with effect=..., or pass it as y: without effect, this estimator "
            "requires y to be passed, but the target y is None."
        )
    if effect is not None and y is not None:
        raise ValueError(f"effect={effect!r} is set and y is passed too; give only one of them.")
    if table.is_several(effect):
        raise ValueError(
            f"effect={effect!r} lists columns, but a measure has one effect. Name one column, or "
            "use CausalityNetwork to test several."
        )
    target = None if y is None else read_target(y, table)
    timeline = read_timeline(table, time, groups, None if target is None else target[2])
    roles = {
        "effect": [] if effect is None else [table.find(effect, "effect")],
        "given": table.find_all(given, "given"),
        "cause": table.find_all(cause, "cause"),
        "controls": table.find_all(controls, "controls"),
        "time or groups": list(timeline.columns),
    }
    _refuse_double_roles(table, roles)
    taken = [*positions for positions in roles.values()]
    if cause is None:
        roles["cause"] = free_columns(table, timeline, taken)
    # A month that serves as a control still tells which way time runs.
    timely = [at for at in roles["controls"] if is_named_as_unit(table.names[at])]
    refuse_countdowns(table, timeline, [at for at in taken if at not in timely])
    if not roles["cause"]:
        raise ValueError(
            f"No column is left to be the cause (n_features={len(table.names)}). {table.listing()}"
        )
    positions = roles["effect"] + roles["given"] + roles["cause"]
    columns = [(table.names[position], table.raw(position)) for position in positions]
    if target is not None:
        columns.insert(0, (target[1], target[0]))
    values = np.empty((table.n_rows, len(columns)), order="F")
    for place, (name, column) in enumerate(columns):
        numbers = _symbol_codes(column, name) if symbols else _finite_numbers(column, name, table)
        values[:, place] = numbers[timeline.order]
    return SeriesSet(
        values=values,
        names=[str(name) for name, _ in columns],
        n_given=len(roles["given"]),
        controls={
            str(table.names[position]): _control(table, position)[timeline.order]
            for position in roles["controls"]
        },
        timeline=timeline,
        device=table.device,
        symbols=symbols,
    )


def free_columns(table: Table, timeline: Timeline, taken: list[int]) -> list[int]:
    """Return the columns with no role, which become series by default; refuse a counter."""
    unavailable = {*taken, *timeline.columns}
    free = [position for position in range(len(table.names)) if position not in unavailable]
    refuse_countdowns(table, timeline, taken)
    for position in free if table.library else []:
        name, values = table.names[position], table.raw(position)
        if values.dtype.kind in "iuf" and is_counter(
            values[timeline.order].astype(np.float64), timeline.group, name, timeline.times
        ):
            raise ValueError(
                f"Column {name!r} counts rows or dates, and would be taken for a series. Set "
                f"time={name!r} (or a list of columns, such as year and month) on the measure and "
                "on any transformer before it, or drop the column."
            )
    return free


def refuse_countdowns(table: Table, timeline: Timeline, taken: list[int]) -> None:
    """Refuse an undated frame in which an unused counter suggests that time runs backward."""
    for position in timeline.countdowns if table.library else ():
        if position not in taken:
            raise runs_backward(table.names[position])


def _refuse_double_roles(table: Table, roles: dict[str, list[int]]) -> None:
    # A control's present may join a given series' past, and the time may serve as a trend.
    allowed = [("given", "controls"), ("controls", "time or groups")]
    seen: dict[int, str] = {}
    for role, positions in roles.items():
        for position in positions:
            if position in seen and (seen[position], role) not in allowed:
                raise ValueError(
                    f"Column {table.names[position]!r} has two roles, {seen[position]} and "
                    f"{role}; give it one. {table.listing()}"
                )
            seen.setdefault(position, role)


def _finite_numbers(values: Array, name: Column, table: Table) -> Array:
    numbers = as_numbers(values, name)
    infinite = np.isinf(numbers)
    if infinite.any():
        row = int(infinite.argmax())
        label = "" if table.index is None else f" (index {table.index[row]})"
        raise ValueError(
            f"Column {name!r} is infinite in row {row}{label}, as the log return of a zero price "
            "would be. Correct the value or set it to NaN."
        )
    return numbers


def _symbol_codes(values: Array, name: Column) -> Array:
    present = ~is_missing(values)
    labels = values[present]
    if labels.dtype == object:
        text = any(isinstance(label, str) for label in labels)
        labels = labels.astype(str if text else np.float64)
    codes = np.full(len(values), np.nan)
    symbols, codes[present] = np.unique(labels, return_inverse=True)
    # Counts may be nearly all different in a few rows; amounts are so in any number of them.
    amounts = symbols.dtype.kind == "f" and (symbols % 1).any()
    if 2 * len(symbols) > len(labels) and (amounts or len(labels) > _FEW_ROWS):
        raise ValueError(
            f"Column {name!r} has {len(symbols)} different values in {len(labels)} rows, so "
            "they are no symbols. For continuous values use method='bins' or method='knn'."
        )
    return codes


def _control(table: Table, position: int) -> Array:
    """Return a control as floats, or as text labels (empty where missing) for categories."""
    name, values = table.names[position], table.raw(position)
    missing = is_missing(values)
    if values.dtype.kind in "Mm":
        return np.where(missing, np.nan, values.astype(f"{values.dtype.kind}8[us]").view(np.int64))
    if values.dtype != bool and table.is_labels(position):
        labels = np.where(missing, "", values.astype(str))
        # Nearly all distinct: numbers that were read as text, which as_numbers will say.
        if len(np.unique(labels)) <= len(labels) // 2:
            return labels
    return _finite_numbers(values, name, table)
