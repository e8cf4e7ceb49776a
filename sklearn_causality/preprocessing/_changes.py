"""Differences and log returns."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from sklearn_causality._inference.persistence import like_a_random_walk
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import mean_reversion
from sklearn_causality._numerics.least_squares import unit_columns
from sklearn_causality._parameters import check_count
from sklearn_causality._tables.table import Column, Columns, Table, read_target
from sklearn_causality._tables.timeline import Timeline
from sklearn_causality.preprocessing._base import SeriesTransformer, earlier, with_columns


class Difference(SeriesTransformer):
    """Replace series by their changes. The first rows of each recording become NaN.

    A frame stays a frame, in its own row order, and its other columns pass through.

    Parameters
    ----------
    periods : int, default=1
        The number of steps that a change spans.
    columns : column or list of columns, default=None
        The columns to transform. None takes all but the time, the groups, text, categories and
        flags; name them to leave numeric controls as they are.
    time : column or list of columns, default=None
        What orders the rows, where it is not a date index or the one date column. In a list, such
        as ``["year", "month"]``, the slowest column comes first.
    groups : column, default=None
        The column that marks separate recordings.

    Attributes
    ----------
    columns_ : list of int
        The positions of the transformed columns.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The names of the columns of X, where they are all strings.

    Examples
    --------
    >>> from sklearn_causality.preprocessing import Difference
    >>> Difference().fit_transform([[1.0], [3.0], [7.0]]).ravel()
    array([nan,  2.,  4.])
    """

    def __init__(
        self,
        *,
        periods: int = 1,
        columns: Columns = None,
        time: Columns = None,
        groups: Column = None,
    ) -> None:
        self.periods = periods
        self.columns = columns
        self.time = time
        self.groups = groups

    @property
    def lookback(self) -> int:
        """How many earlier rows each output row depends on."""
        return self.periods

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the columns to transform.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.
        y : array of shape (n_steps,), default=None
            Never transformed. One that is still in levels is refused.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_count("periods", self.periods)
        table, timeline = self._fit_columns(X, y, pass_labels=True)
        values = self._ordered(table, timeline)
        if not self.columns_:
            # Nothing but text: most likely numbers that were misread, as this will say.
            table.numbers(len(table.names) - 1)
        self._levels(values, table)
        if y is not None:
            target = read_target(y, table)[0]
            if target.dtype.kind in "iuf":
                self._refuse_levels(target[timeline.order].astype(float), values, timeline.group)
        return self

    def _compute(self, table: Table, timeline: Timeline) -> Any:
        levels = self._levels(self._ordered(table, timeline), table)
        with np.errstate(invalid="ignore"):
            changes = timeline.restore(levels - earlier(levels, timeline, self.periods))
        if table.library and self._from_frame:
            return with_columns(table, self.columns_, changes)
        result = np.asarray(table.native)
        numeric = len(self.columns_) == len(table.names) or result.dtype.kind in "biuf"
        result = result.astype(np.float64 if numeric else object)
        result[:, self.columns_] = changes
        return table.device.put(result)

    def _levels(self, values: Array, table: Table) -> Array:
        return values

    def _refuse_levels(self, target: Array, values: Array, group: Array) -> None:
        """Keep changes from being tested against prices, since a pipeline leaves y as it is."""
        known = np.isfinite(target)
        # Class labels and other targets with few values are no prices.
        if len(np.unique(target[known])) <= 10:
            return
        reversion = mean_reversion(unit_columns(target[known, None]), group[known])[0]
        is_column = (values[known] == target[known, None]).all(axis=0).any()
        if is_column or like_a_random_walk(reversion, known.sum() / (group[-1] + 1)):
            raise ValueError(
                f"{type(self).__name__} transforms X but not y, and y looks like untransformed "
                "prices or levels. Put that series in X and name it with effect=..., or "
                "transform y before the pipeline."
            )


class LogReturns(Difference):
    """Replace prices by the changes of their logarithms. The first rows become NaN.

    A frame stays a frame, in its own row order, and its other columns pass through. A zero price
    gives an infinite return, which every measure reports with its column and row.

    Parameters
    ----------
    periods : int, default=1
        The number of steps that a return spans.
    columns : column or list of columns, default=None
        The columns to transform. None takes all but the time, the groups, text, categories and
        flags; name them to leave numeric controls as they are.
    time : column or list of columns, default=None
        What orders the rows, where it is not a date index or the one date column. In a list, such
        as ``["year", "month"]``, the slowest column comes first.
    groups : column, default=None
        The column that marks separate recordings.

    Attributes
    ----------
    columns_ : list of int
        The positions of the transformed columns.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The names of the columns of X, where they are all strings.
    """

    def _levels(self, values: Array, table: Table) -> Array:
        negative = (values < 0).any(axis=0)
        if negative.any():
            place = int(negative.argmax())
            raise ValueError(
                f"Negative values in data: column {table.names[self.columns_[place]]!r} goes down "
                f"to {np.nanmin(values[:, place]):g} and has no log returns. Use Difference, or "
                "leave it out of columns."
            )
        with np.errstate(divide="ignore"):
            return np.log(values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
