"""Geweke's measure by frequency."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_causality._inference.autoregression import fit_autoregression
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.spectral_procedure import SpectralProcedure
from sklearn_causality._parameters import check_count
from sklearn_causality._random import RandomState
from sklearn_causality._tables.question import Question
from sklearn_causality._tables.rows import LaggedRows
from sklearn_causality._tables.series import SeriesSet
from sklearn_causality._tables.table import Column, Columns
from sklearn_causality.measures._doc import shared_doc
from sklearn_causality.measures._fast_paths import FastPaths
from sklearn_causality.measures._geweke import Geweke
from sklearn_causality.plotting import plot_spectrum


@shared_doc
class SpectralGeweke(Geweke):
    """Geweke's linear measure by frequency, with side information too.

    The tests and forecasts are those of :class:`Geweke`. ``kind`` must be "lagged".

    Parameters
    ----------
    n_frequencies : int, default=256
        The number of equal bands between 0 and 0.5 cycles a step.
    {roles}
    {conditioning}

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_frequencies,)
        The middle of each band, in cycles a step.
    spectrum_ : ndarray of shape (n_frequencies,)
        The measure at each frequency.
    measure_ : float
        The average of ``spectrum_``.
    pvalue_, evidence_, f_statistic_, f_pvalue_ : float
        As in :class:`Geweke`, for a link at any frequency.
    {groups}
    {fitted}
    """

    def __init__(
        self,
        *,
        n_frequencies: int = 256,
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
        self.n_frequencies = n_frequencies

    def plot(self, ax: Any = None) -> Any:
        """Draw the measure against frequency.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        check_is_fitted(self)
        return plot_spectrum(self.frequencies_, self.spectrum_, self.link_, ax)

    def _procedure(self) -> Procedure:
        return SpectralProcedure()

    def _learn(self, rows: LaggedRows, series: SeriesSet) -> float:
        if self.lag_plan_.same_time:
            raise ValueError(
                "SpectralGeweke has no instantaneous kind, or delay 0. Use Geweke for that."
            )
        count = check_count("n_frequencies", self.n_frequencies)
        self.frequencies_ = (np.arange(count) + 0.5) / (2 * count)
        in_time = super()._learn(rows, series)
        if in_time in (0.0, np.inf):
            self.spectrum_ = np.full(count, in_time)
        else:
            question = Question(tuple(rows.layout.cause), tuple(rows.layout.restricted))
            self.spectrum_ = fit_autoregression(series, question).spectrum(self.frequencies_)
        return float(self.spectrum_.mean())

    def __fast_paths__(self) -> FastPaths:
        """Return none: each spectrum needs its own autoregression."""
        return FastPaths()
