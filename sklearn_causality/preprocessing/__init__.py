"""Transformers for time series. They keep the row count and respect dates and groups."""

from sklearn_causality.preprocessing._changes import Difference, LogReturns
from sklearn_causality.preprocessing._lagged import Lagged
from sklearn_causality.preprocessing._trials import stack_trials

__all__ = ["Difference", "Lagged", "LogReturns", "stack_trials"]

# Pickles name a class by its public module, so that the files can move.
for _name in __all__:
    globals()[_name].__module__ = __name__
