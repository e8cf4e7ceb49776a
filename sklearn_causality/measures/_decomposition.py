"""Geweke's decomposition of the linear dependence between two series."""

from dataclasses import replace
from typing import Any, NamedTuple

from sklearn_causality._inference.result import cautions_of, warn
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.table import Column, Columns, Table
from sklearn_causality.measures._geweke import Geweke


class Decomposition(NamedTuple):
    """The parts of the linear dependence between two series.

    Attributes
    ----------
    forward, backward, instantaneous : float
        Geweke's measure from the first series to the second, from the second to the first, and
        between their presents.
    total : float
        Their sum, Geweke's measure of total linear dependence.
    pvalues : dict of float
        The robust p-value of each of the three parts, by name.
    lags : int
        The order of all models.
    """

    forward: float
    backward: float
    instantaneous: float
    total: float
    pvalues: dict[str, float]
    lags: int


def geweke_decomposition(
    X: Any,
    first: Column,
    second: Column,
    *,
    given: Columns = None,
    controls: Columns = None,
    lags: int | str = "auto",
    time: Columns = None,
    groups: Column = None,
) -> Decomposition:
    """Split the linear dependence of two series into both directions and the instantaneous part.

    All three parts use one lag order and the same rows, so they sum to the total exactly.

    Parameters
    ----------
    X : array or data frame of shape (n_steps, n_columns)
        One row a time step.
    first, second : column
        The two series, by name or position.
    given, controls : column or list of columns, default=None
        As in :class:`Geweke`.
    lags : "auto" or int, default="auto"
        The order. "auto" takes the more generous of the two directions' restricted orders.
    time, groups : column, default=None
        As in :class:`Geweke`.

    Returns
    -------
    Decomposition
        The three parts, their sum and their p-values.
    """
    measure = Geweke(
        cause=first,
        effect=second,
        given=given,
        controls=controls,
        lags=lags,
        time=time,
        groups=groups,
    )
    forward = measure._read(Table(X))
    last = len(forward.names) - 1
    backward = forward.select(last, list(range(1, last)), [0])
    if len(forward.causes) > 1:
        raise ValueError(f"first must be one column; got {first!r}.")
    request, procedure = measure._requested_lags(len(forward.values)), measure._procedure()
    plans = [procedure.plan(series, request) for series in (forward, backward)]
    order = max(plan.restricted for plan in plans)
    lagged = Lags(tuple(range(1, order + 1)), order, order, check=plans[0].check)
    parts = {
        "forward": Geweke(lags=lagged)._fit_series(forward.where_present(last)),
        "backward": Geweke(lags=lagged)._fit_series(backward.where_present(last)),
        "instantaneous": Geweke(lags=replace(lagged, cause=(0,)))._fit_series(forward),
    }
    warn(cautions_of(forward))
    values = [part.measure_ for part in parts.values()]
    pvalues = {name: part.pvalue_ for name, part in parts.items()}
    return Decomposition(values[0], values[1], values[2], sum(values), pvalues, order)
