"""Reading a table and stepping back in time, for all transformers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.roles import free_columns, refuse_countdowns
from sklearn_causality._tables.table import Column, Columns, Table, is_missing
from sklearn_causality._tables.time_columns import index_of
from sklearn_causality._tables.timeline import Timeline, read_timeline


class _Converted(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The ``transform`` whose result scikit-learn converts to what ``set_output`` asks for."""

    def transform(self, X: Any, table: Table, timeline: Timeline) -> Any:
        return self._compute(table, timeline)

    def _compute(self, table: Table, timeline: Timeline) -> Any:
        raise NotImplementedError


# scikit-learn has no public way to ask what set_output was given. So this class opts out of the
# conversion, and looks at what its parent's returns. Subclasses get set_output back by default.
class SeriesTransformer(_Converted, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that works on some columns, in time order, within each recording."""

    columns: Columns
    time: Columns
    groups: Column

    def transform(self, X: Any) -> Any:  # type: ignore[override]
        """Transform the series, each within its recording and in the order of time.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.

        Returns
        -------
        array or data frame of shape (n_steps, n_output_columns)
            In the library and the row order of X. What is missing is NaN, or null in polars.
        """
        check_is_fitted(self)
        table = Table(X)
        table.record(self, reset=False)
        timeline = read_timeline(table, self.time, self.groups, numbered=True)
        result = super().transform(X, table, timeline)
        if not nw.dependencies.is_into_dataframe(result):
            return result
        library = nw.from_native(result).implementation.value
        if timeline.newest_first and library != table.library:
            raise ValueError(
                f"X is newest first, and converting it to {library} would lose its dates and so "
                "reverse time. Sort X oldest first, or leave set_output at X's own library."
            )
        if library != "pandas":
            return _with_nulls(result, self._new_columns())
        if table.library == "pandas" and table.native.columns.nlevels > 1:
            # scikit-learn knows only names that are text, and puts x0, x1, ... for the others.
            result.columns = self._two_level_names(table.native.columns)
        return result

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to a table, then transform it.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.
        y : array of shape (n_steps,), default=None
            Passed to ``fit``, and never transformed.

        Returns
        -------
        array or data frame of shape (n_steps, n_output_columns)
            As from ``transform``.
        """
        return self.fit(X, y).transform(X)

    def _new_columns(self) -> list[int]:
        """Return the positions of the output's computed columns."""
        return self.columns_

    def _two_level_names(self, names: Any) -> Any:
        """Return the output's column index, given that of the input."""
        return names

    def _fit_columns(self, X: Any, y: Any, pass_labels: bool) -> tuple[Table, Timeline]:
        table = Table(X)
        timeline = read_timeline(table, self.time, self.groups, numbered=True)
        if timeline.times is None and table.index is None:
            self._refuse_lost_dates(table, index_of(y))
        self.columns_ = table.find_all(self.columns, "columns")
        if self.columns is None:
            labels = filter(table.is_labels, range(len(table.names))) if pass_labels else []
            self.columns_ = free_columns(table, timeline, list(labels))
        refuse_countdowns(table, timeline, self.columns_)
        if (
            self.columns is None
            and table.library
            and self.groups is None
            and timeline.times is None
        ):
            _refuse_stacked(table)
        for column in self.columns_:
            table.numbers(column)
        table.record(self, reset=True)
        self._from_frame = table.library is not None
        return table, timeline

    def _refuse_lost_dates(self, table: Table, index: Any) -> None:
        """Refuse rows that only the index of y shows to be newest first: transform gets no y."""
        if index is None or len(index) != table.n_rows:
            return
        if read_timeline(table, None, self.groups, index).newest_first:
            raise ValueError(
                f"The dates of y are newest first, but X reaches {type(self).__name__} without "
                "dates, so its past would be taken from the future. Sort X and y oldest first, or "
                "call set_output(transform='pandas') on the pipeline."
            )

    def _ordered(self, table: Table, timeline: Timeline) -> Array:
        """Return the chosen columns, by recording and then oldest first."""
        values = np.empty((table.n_rows, len(self.columns_)), order="F")
        for place, column in enumerate(self.columns_):
            values[:, place] = table.numbers(column)[timeline.order]
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _refuse_stacked(table: Table) -> None:
    """Refuse a column that looks like the labels of recordings stacked end to end."""
    for position in table.flat_columns():
        name, values = table.names[position], table.raw(position)
        values = values[~is_missing(values)]
        runs = values[np.flatnonzero(np.append(True, values[1:] != values[:-1]))[: len(values)]]
        whole = values.dtype.kind in "OUiu" or (values.dtype.kind == "f" and not (runs % 1).any())
        if 1 < len(runs) <= len(values) // 10 and len(set(runs)) == len(runs) and whole:
            raise ValueError(
                f"Column {name!r} looks like the labels of separate recordings. Set "
                f"groups={name!r} here and on the measure, or name the series in columns."
            )


def _with_nulls(result: Any, positions: list[int]) -> Any:
    """Mark what is missing as polars and Arrow do: to them NaN is a value."""
    frame = nw.from_native(result, eager_only=True)
    dtypes = frame.schema.dtypes()
    return frame.with_columns(
        nw.when(~nw.nth(position).is_nan()).then(nw.nth(position))
        for position in positions
        if dtypes[position].is_float()
    ).to_native()


def earlier(values: Array, timeline: Timeline, steps: int) -> Array:
    """Return each row's values ``steps`` ago; NaN where its recording had not begun."""
    return np.where(timeline.place[:, None] < steps, np.nan, np.roll(values, steps, axis=0))


def with_columns(table: Table, positions: list[int], values: Array) -> Any:
    """Return a copy of a frame with new values in some columns."""
    if table.library == "pandas":
        # By position, since narwhals takes only names that are text.
        result = table.native.copy()
        result.isetitem(positions, values)
        return result
    names = [table.names[position] for position in positions]
    return table.frame.with_columns(_series(table, names, values)).to_native()


def frame_like(table: Table, names: list[str], values: Array) -> Any:
    """Build a frame of new columns, in a table's library and with its index."""
    if table.library == "pandas":
        pandas = nw.get_native_namespace(table.frame)
        return pandas.DataFrame(values, index=table.index, columns=names)
    return table.frame.with_columns(_series(table, names, values)).select(names).to_native()


def _series(table: Table, names: list[str], values: Array) -> list[Any]:
    return [
        nw.new_series(name, column, backend=table.frame.implementation)
        for name, column in zip(names, values.T, strict=True)
    ]
