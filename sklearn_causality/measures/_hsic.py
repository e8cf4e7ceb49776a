"""The Hilbert-Schmidt independence criterion."""

from typing import Any

from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.shift_test import ShiftProcedure
from sklearn_causality._numerics.gram import median_gamma, resolve_rank
from sklearn_causality._numerics.kernel_dependence import hsic, hsic_features
from sklearn_causality._parameters import check_positive
from sklearn_causality._random import RandomState
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.rows import LaggedRows
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Column, Columns
from sklearn_causality.measures._base import BaseMeasure
from sklearn_causality.measures._doc import shared_doc


@shared_doc
class HSIC(BaseMeasure):
    """Dependence of any kind between two series: tr(K H L H) / n², with Gaussian kernels.

    It conditions on nothing, not even the effect's own past, so it tells dependence, not
    direction. Its test refuses two series that both behave like random walks.

    Parameters
    ----------
    gamma : float, default=None
        The inverse squared width of both kernels. None takes, for each, the median of the
        non-zero distances as the width.
    lags : int, list of int, "auto" or Lags, default=0
        0 pairs rows of the same time. An int p pairs the effect with lags 1 to p of the cause, a
        list with exactly those lags.
    {max_rank}
    {roles}

    Attributes
    ----------
    measure_ : float
        The biased estimate of HSIC.
    gammas_ : list of float
        The inverse squared widths used for the cause and for the effect.
    {fitted}
    """

    given = controls = None
    kind = "lagged"

    def __init__(
        self,
        *,
        gamma: float | None = None,
        lags: Any = 0,
        max_rank: int | str | None = "auto",
        cause: Columns = None,
        effect: Column = None,
        time: Columns = None,
        groups: Column = None,
        random_state: RandomState = 0,
    ) -> None:
        self.gamma = gamma
        self.lags = lags
        self.max_rank = max_rank
        self.cause = cause
        self.effect = effect
        self.time = time
        self.groups = groups
        self.random_state = random_state

    def compute(self, rows: LaggedRows) -> float:
        """Return HSIC on lagged rows, at the widths that the fit chose.

        Parameters
        ----------
        rows : LaggedRows
            Standardised, complete rows.

        Returns
        -------
        float
            The measure.
        """
        rank = resolve_rank(self.max_rank, len(rows))
        return hsic(
            hsic_features(rows.cause, self.gammas_[0], rank, rows.device),
            hsic_features(rows.effect[:, None], self.gammas_[1], rank, rows.device),
        )

    def _procedure(self) -> Procedure:
        return ShiftProcedure(gammas=getattr(self, "gammas_", None), max_rank=self.max_rank)

    def _check_size(self, series: SeriesSet, lags: Lags | OpenLags) -> None:
        resolve_rank(self.max_rank, len(series.values))

    def _learn(self, rows: LaggedRows, series: SeriesSet) -> None:
        self.gammas_ = [
            median_gamma(points) if self.gamma is None else check_positive("gamma", self.gamma)
            for points in (rows.cause, rows.effect[:, None])
        ]
