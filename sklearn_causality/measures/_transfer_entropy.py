"""Transfer entropy from nearest neighbours, histograms or symbols."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.symbols import SymbolProcedure, symbol_states
from sklearn_causality._numerics import counts, neighbours
from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._random import RandomState
from sklearn_causality._tables.bins import binned
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import LaggedRows
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Column, Columns
from sklearn_causality.measures._base import BaseMeasure
from sklearn_causality.measures._doc import shared_doc

_MOST_SEARCH_COST = 6e10
# The mean with no link varies little in large problems, so those get fewer resamples for it.
_BIAS_CELLS, _MOST_BIAS_RESAMPLES = 100_000, 10


@shared_doc
class TransferEntropy(BaseMeasure):
    """The information, in nats, that the cause's past adds about the effect: I(Y; S | Z).

    Parameters
    ----------
    method : {"knn", "bins", "discrete"}, default="knn"
        Estimate from nearest neighbours (Kraskov, Stögbauer and Grassberger's algorithm 1), from
        a histogram, or from symbols taken as they are. Symbols may be text.
    n_neighbors : int, default=4
        The number of neighbours, for "knn".
    theiler : int, default=0
        Rows at most this many steps apart are not neighbours, for "knn".
    bins : int, default=4
        The number of bins of each series, for "bins".
    binning : {"quantile", "uniform"}, default="quantile"
        Bins of equal count or of equal width, for "bins".
    {roles}
    {conditioning}

    Attributes
    ----------
    measure_ : float
        The estimate. With no link, "knn" scatters around 0 and the others lie above it;
        :class:`PermutationTest` reports the value net of that bias.
    local_values_ : ndarray of shape (n_steps,)
        Each row's part, in the order of X, with NaN where the lags are missing. Their mean is
        ``measure_``.
    {fitted}
    """

    def __init__(
        self,
        *,
        method: str = "knn",
        n_neighbors: int = 4,
        theiler: int = 0,
        bins: int = 4,
        binning: str = "quantile",
        cause: Columns = None,
        effect: Column = None,
        given: Columns = None,
        controls: Columns = None,
        lags: Any = "auto",
        time: Columns = None,
        kind: str = "lagged",
        groups: Column = None,
        random_state: RandomState = 0,
    ) -> None:
        super().__init__(
            cause=cause,
            effect=effect,
            given=given,
            controls=controls,
            lags=lags,
            time=time,
            kind=kind,
            groups=groups,
            random_state=random_state,
        )
        self.method = method
        self.n_neighbors = n_neighbors
        self.theiler = theiler
        self.bins = bins
        self.binning = binning

    def compute(self, rows: LaggedRows) -> float:
        """Return the estimate on lagged rows.

        Parameters
        ----------
        rows : LaggedRows
            Complete rows: standardised for "knn", symbols otherwise.

        Returns
        -------
        float
            The measure.
        """
        return float(self._local_values(rows).mean())

    def _procedure(self) -> Procedure:
        return SymbolProcedure() if self._takes_symbols() else Procedure()

    def _build_rows(self, series: SeriesSet, lags: Lags) -> LaggedRows:
        if self.method != "bins":
            return super()._build_rows(series, lags)
        check_choice("binning", self.binning, ("quantile", "uniform"))
        bins = check_count("bins", self.bins, 2)
        if bins > max(len(series.values), 1000):
            raise ValueError(
                f"bins={bins} is more than the rows; use {len(series.values)} at most."
            )
        return binned(series, lags, bins, self.binning)

    def _null_mean(self, series: SeriesSet, seed: int) -> float:
        if not self.measure_:
            return 0.0
        cells = series.values.size * self.lag_plan_.restricted
        count = int(np.clip(_BIAS_CELLS // cells, 1, _MOST_BIAS_RESAMPLES))
        return float(self._null_measures(self._measured(series), count, seed).mean())

    def _check_size(self, series: SeriesSet, lags: Lags | OpenLags) -> None:
        if self.method == "knn" and isinstance(lags, Lags) and lags.restricted < len(series.values):
            width = lags.restricted * len(series.conditions) + len(lags.cause) * len(series.causes)
            _refuse_long_search(len(series.values), width + 1)

    def _learn(self, rows: LaggedRows, series: SeriesSet) -> float:
        local = np.full(len(series.values), np.nan)
        local[rows.steps] = 0.0 if rows.uninformative else self._local_values(rows)
        self.local_values_ = series.timeline.restore(local)
        return float(local[rows.steps].mean())

    def _local_values(self, rows: LaggedRows) -> Array:
        if self.method != "knn":
            return counts.local_information(*symbol_states(rows))
        n_neighbors = check_count("n_neighbors", self.n_neighbors)
        theiler = check_count("theiler", self.theiler, 0)
        if len(rows) <= n_neighbors + 2 * theiler:
            raise TooFewRowsError(
                f"Too few rows: n_neighbors={n_neighbors} with theiler={theiler} needs at least "
                f"{n_neighbors + 2 * theiler + 1} complete rows, but there are {len(rows)}."
            )
        _refuse_long_search(len(rows), len(rows.names) + 1)
        # Spacing the recordings apart keeps the Theiler window from reaching across them.
        steps = rows.steps + (theiler + 1) * rows.group
        return neighbours.local_information(
            rows.effect, rows.cause, rows.restricted, steps, n_neighbors, theiler
        )

    def _takes_symbols(self) -> bool:
        check_choice("method", self.method, ("knn", "bins", "discrete"))
        return self.method == "discrete"

    def _details(self) -> dict[str, str]:
        return {"estimator": f"{self.method}, in nats"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = self.method == "discrete"
        return tags


def _refuse_long_search(n_rows: int, width: int) -> None:
    if neighbours.search_cost(n_rows, width) > _MOST_SEARCH_COST:
        fitting = int(np.sqrt(_MOST_SEARCH_COST / width))
        raise ValueError(
            f"A neighbour search on {n_rows:,} rows of {width} columns is past the limit. "
            f"Use fewer lags or series, at most {fitting:,} rows, method='bins', or HSNCIC."
        )
