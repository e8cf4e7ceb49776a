"""Columns of an array or a data frame, by name or position."""

import datetime
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import validate_data

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.containers import as_frame_or_array, device_of, without_wrapping
from sklearn_causality._tables.text import reads_as_number

Column = Hashable
Columns = Column | Sequence[Column] | None
_NAMES_SHOWN = 30
_COLLECTIONS = (list, tuple, set, dict, np.ndarray)


class Table:
    """A user's ``X``. A column is converted only when it is asked for.

    Attributes
    ----------
    names : list
        The frame's column names; x0, x1, ... for an array.
    index : pandas.Index or None
        The frame's index, if it has one.
    library : str or None
        The frame's library; None for an array.
    """

    def __init__(self, X: Any) -> None:
        self.device = device_of(X)
        X = as_frame_or_array(X)
        self.index: Any = None
        self.library: str | None = None
        # All columns as one array, where that is at hand: asking a frame for each is slow.
        self.array: Any = None
        if nw.dependencies.is_pandas_dataframe(X):
            self.names: list[Any] = X.columns.tolist()
            _refuse_repeated_names(self.names)
            self.native, self.index, self.library = X, X.index, "pandas"
            if all(dtype == np.float64 for dtype in X.dtypes.to_numpy()):
                self.array = X.to_numpy()
        elif isinstance(X, np.ndarray):
            self.native = self.array = X
            self.names = [f"x{position}" for position in range(X.shape[1])]
        else:
            self.native = X
            self.names, self.library = self.frame.columns, self.frame.implementation.value
        self._raw: dict[int, Array] = {}
        self.n_rows = self.native.shape[0]
        if not self.names:
            raise ValueError("X has no columns. If a selector comes first, it found no cause.")
        if not self.n_rows:
            raise ValueError("X has no rows.")
        if self.library and len(self.names) == 1 and {";", "\t"} & set(str(self.names[0])):
            raise ValueError(
                f"X has the one column {self.names[0]!r}. Read the file with its own separator."
            )

    @cached_property
    def frame(self) -> Any:
        """The narwhals view of a data frame."""
        return nw.from_native(self.native, eager_only=True)

    def record(self, estimator: Any, reset: bool) -> None:
        """Store the columns' number and names on an estimator, or check them against it."""
        named = self.library and all(isinstance(name, str) for name in self.names)
        if not reset:
            data = self.native if named else np.empty((1, len(self.names)))
            validate_data(estimator, data, reset=False, skip_check_array=True)
            return
        # validate_data would take longer than a whole linear fit to read the names again.
        estimator.n_features_in_ = len(self.names)
        vars(estimator).pop("feature_names_in_", None)
        if named:
            estimator.feature_names_in_ = np.array(self.names, dtype=object)

    def find(self, column: Column, role: str) -> int:
        """Return the position of a column that is given by name or position."""
        if self.is_several(column):
            raise ValueError(f"{role} takes one column; got {column!r}. {self.listing()}")
        if self.library is not None and column in self.names:
            return self.names.index(column)
        width = len(self.names)
        if isinstance(column, Integral) and -width <= int(column) < width:
            return int(column) % width
        if column in self.names:
            return self.names.index(column)
        for position, name in enumerate(self.names):
            # Among two-level names, pandas calls a plain column ("Date", "").
            if isinstance(name, tuple) and name == (column, *[""] * (len(name) - 1)):
                return position
        advice = (
            " X has no column names: if a pipeline step dropped them, call "
            "set_output(transform='pandas') on the pipeline, or give positions."
        )
        raise ValueError(
            f"{role}={column!r} is not a column of X. {self.listing()}"
            + (advice if self.library is None else "")
        )

    def label(self, position: int) -> Column:
        """Return what names a column without doubt, even among integer names."""
        return position if self.library is None else self.names[position]

    def find_all(self, columns: Columns, role: str) -> list[int]:
        """Return the positions of no column, one column or a list of them."""
        if columns is None:
            return []
        return list(dict.fromkeys(self.find(column, role) for column in self.listed(columns)))

    def is_several(self, columns: Columns) -> bool:
        """Tell a list of columns from one column, whose name may be a tuple."""
        if columns is None or isinstance(columns, str | int | bytes):
            return False
        if isinstance(columns, tuple):
            # A misspelt two-level name is still one name; its parts are no columns.
            two_level = isinstance(self.names[0], tuple) and any(
                isinstance(part, str) for part in columns
            )
            return columns not in self.names and not two_level
        return isinstance(columns, Iterable)

    def listed(self, columns: Any) -> list[Column]:
        """Return one column, or several, as a list."""
        return list(columns) if self.is_several(columns) else [columns]

    def listing(self) -> str:
        """List the columns, for an error message."""
        more = ", ..." if len(self.names) > _NAMES_SHOWN else ""
        return f"The columns are {', '.join(map(repr, self.names[:_NAMES_SHOWN]))}{more}."

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self.frame.schema.values())

    def is_nested(self, position: int) -> bool:
        """Tell whether a frame's column holds lists or structs."""
        if self.array is not None:
            return False
        dtype = self._dtypes[position]
        if isinstance(dtype, nw.Object):
            return isinstance(first_value(self._values(position)), _COLLECTIONS)
        return dtype.is_nested()

    def flat_columns(self) -> list[int]:
        """Return the positions of the columns that hold one value a row."""
        return [position for position in range(len(self.names)) if not self.is_nested(position)]

    def non_numeric(self) -> list[int]:
        """Return the positions of the flat columns whose type is not a number."""
        if self.array is not None:
            return [] if self.array.dtype.kind in "biuf" else self.flat_columns()
        return [
            position
            for position in self.flat_columns()
            if not (self._dtypes[position].is_numeric() or self._dtypes[position] == nw.Boolean)
        ]

    def raw(self, position: int) -> Array:
        """Return a column in its own type, with None, NaN or NaT where it is empty."""
        if self.array is not None:
            return self.array[:, position]
        if self.is_nested(position):
            raise ValueError(
                f"Column {self.names[position]!r} holds lists or structs, not one value a row. "
                "Unpack it into columns, or leave it out."
            )
        return self._values(position)

    def _values(self, position: int) -> Array:
        if position not in self._raw:
            self._raw[position] = series_values(self.frame.get_column(self.names[position]))
        return self._raw[position]

    def zone(self, position: int) -> str | None:
        """Return the name of a column's time zone, if it has one."""
        if self.array is not None:
            return None
        return getattr(self._dtypes[position], "time_zone", None)

    def numbers(self, position: int) -> Array:
        """Return a column as floats."""
        return as_numbers(self.raw(position), self.names[position])

    def is_labels(self, position: int) -> bool:
        """Tell whether a column holds text, categories, flags or lists, not amounts."""
        labels = (nw.Categorical, nw.Enum, nw.Boolean)
        if self.array is None and (self._dtypes[position] in labels or self.is_nested(position)):
            return True
        values = self.raw(position)
        return values.dtype.kind in "OUS" and any(
            isinstance(value, str | bytes) for value in values
        )


def series_values(series: Any) -> Array:
    """Convert a narwhals series, with None in place of the library's own missing value."""
    # NumPy has no integers this wide.
    values = (series.cast(nw.Float64) if series.dtype == nw.Int128 else series).to_numpy()
    if values.dtype == object:
        return np.where(series.is_null().to_numpy(), np.array(None), values)
    return values


def read_target(y: Any, table: Table) -> tuple[Array, str, Any]:
    """Return the values, the name and the index of ``y``, which must match the rows of X."""
    index = None
    name = "y"
    if nw.dependencies.is_into_dataframe(y) and y.shape[1] == 1:
        y = next(nw.from_native(y, eager_only=True).iter_columns()).to_native()
    if nw.dependencies.is_into_series(y):
        series = nw.from_native(y, series_only=True)
        values, index = series_values(series), nw.maybe_get_index(series)
        name = str(series.name or name)
    else:
        values = np.asarray(without_wrapping(y, "y"))
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must be real.")
    if values.shape not in ((table.n_rows,), (table.n_rows, 1)):
        raise ValueError(
            f"y must be one series with a value for each of the {table.n_rows} rows of X; "
            f"its shape is {values.shape}."
        )
    if index is not None and table.index is not None and not index.equals(table.index):
        raise ValueError(
            "The index of y differs from that of X, and rows are never paired by position. "
            "Align them first, for example with y.reindex(X.index)."
        )
    return values.ravel(), name, index


def is_missing(values: Array) -> Array:
    """Mark None, NaN and NaT."""
    missing = values != values
    return missing | np.equal(values, np.array(None)) if values.dtype == object else missing


def first_value(values: Array) -> object:
    """Return the first value that is not missing; None if all are."""
    for value in values:
        if isinstance(value, _COLLECTIONS) or (value is not None and value == value):
            return value
    return None


def as_numbers(values: Array, name: Column) -> Array:
    """Convert a column to float64. Text is refused, since "1,234" has two readings."""
    if values.dtype.kind in "Mmc" or isinstance(values[0], datetime.date):
        raise ValueError(
            f"Column {name!r} holds values such as {values[0]}, which is not a number. "
            "Leave it out, or name it as time if it orders the rows."
        )
    if values.dtype.kind in "OUS":
        texts = [str(value) for value in values if isinstance(value, str | bytes)]
        if texts:
            example = next((text for text in texts if not reads_as_number(text)), texts[0])
            raise ValueError(
                f"Column {name!r} holds text such as {example!r}. Convert it to numbers (when "
                "reading a file, set the header row, the decimal mark and the missing-value marks"
                "), name it as time or groups if that is its role, or leave it out."
            )
    return values.astype(np.float64, copy=False)


def _refuse_repeated_names(names: list[Any]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"X has duplicate column names {repeated}; rename them. The columns are {names}."
        )
