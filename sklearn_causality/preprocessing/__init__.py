"""Transformers for time series. They keep the row count and respect dates and groups."""

from sklearn_causality._pickling import pickle_by_public_name
from sklearn_causality.preprocessing._changes import Difference, LogReturns
from sklearn_causality.preprocessing._lagged import Lagged

__all__ = ["Difference", "Lagged", "LogReturns"]

pickle_by_public_name(globals())
