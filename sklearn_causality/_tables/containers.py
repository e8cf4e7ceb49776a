"""What may hold a user's data, and how it becomes an array or an eager frame."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn import get_config
from sklearn.utils import check_array

from sklearn_causality._extras import import_extra
from sklearn_causality._numerics.device import Array, Device, to_host


def as_frame_or_array(X: Any) -> Any:
    """Return an eager frame as it is, a series as a frame, and anything else as a 2-D array."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X
    if nw.dependencies.is_pandas_dataframe(X) or nw.dependencies.is_into_dataframe(X):
        return X
    if nw.dependencies.is_pandas_series(X):
        return X.to_frame()
    if nw.dependencies.is_into_series(X):
        return nw.from_native(X, series_only=True).to_frame().to_native()
    X = without_wrapping(X, "X")
    listed = isinstance(X, list | tuple) and len(X) > 0
    if (1 + _n_axes(X[0]) if listed else getattr(X, "ndim", 0)) == 3:
        raise ValueError(
            "X has three axes, as trials of several channels do. Make one table of them with "
            "sklearn_causality.preprocessing.stack_trials(X), and set groups='trial'."
        )
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def without_wrapping(data: Any, name: str) -> Any:
    """Fetch an array from its device and empty its masked cells; refuse what would lose labels."""
    if isinstance(data, np.ma.MaskedArray):
        numeric = data.dtype.kind in "biuf"
        empty = np.array(np.nan if numeric else None)
        data = np.where(np.ma.getmaskarray(data), empty, data.data) if data.size else data.data
    if remedy := _conversion(data):
        kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
        raise ValueError(
            f"{name} is of type {kind.removeprefix('builtins.')}, which is no plain array, list or "
            f"eager data frame, so its dates and names cannot be read. Convert it first: {remedy}."
        )
    # A tensor that needs gradients refuses NumPy, with or without dispatch.
    return to_host(data) if _is_dispatched(data) or getattr(data, "requires_grad", False) else data


def device_of(X: Any) -> Device:
    """Return where an input lives."""
    memory = int(get_config()["working_memory"] * 2**20)
    if not _is_dispatched(X):
        return Device(memory=memory)
    compat = import_extra("array_api_compat", "gpu")
    xp, handle = compat.array_namespace(X), compat.device(X)
    # Sums of squares need double precision, so a device without it leaves the work to the host.
    if "float64" not in xp.__array_namespace_info__().dtypes(device=handle):
        return Device(memory=memory)
    return Device(xp.__name__, handle, memory)


def _conversion(data: Any) -> str | None:
    """Say how to convert a container that has labels, which NumPy would drop without a word."""
    # Asked of the class, since a lazy frame may compute what is asked of the object.
    kind = type(data)
    if hasattr(kind, "collect"):
        return "call its collect()"
    if hasattr(kind, "coords"):
        return "call its to_pandas(), with time along the rows, or use stack_trials on its values"
    if hasattr(kind, "columns") or (hasattr(kind, "index") and not callable(kind.index)):
        return "call its compute()" if hasattr(kind, "compute") else "make a pandas frame of it"
    has_fields = isinstance(data, np.ndarray) and data.dtype.names
    # A sparse matrix may be a dictionary too, and scikit-learn has its own words for it.
    if has_fields or (isinstance(data, Mapping) and not hasattr(kind, "toarray")):
        return "pass it to pandas.DataFrame or polars.DataFrame"
    return None


def _n_axes(row: Array) -> int:
    return len(row.shape) if hasattr(row, "shape") else np.array(row, dtype=object).ndim


def _is_dispatched(array: Any) -> bool:
    return (
        hasattr(array, "__dlpack__")
        and not isinstance(array, np.ndarray)
        and get_config()["array_api_dispatch"]
    )
