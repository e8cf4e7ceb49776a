"""Transformers for time series. They keep the row count and respect dates and groups."""

from sklearn_causality._pickling import pickle_by_public_name
from sklearn_causality.preprocessing._changes import Difference, LogReturns
from sklearn_causality.preprocessing._lagged import Lagged
from sklearn_causality.preprocessing._trials import stack_trials

__all__ = ["Difference", "Lagged", "LogReturns", "stack_trials"]

pickle_by_public_name(globals())
