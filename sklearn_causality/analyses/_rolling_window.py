"""When a link is on."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from sklearn_causality._inference.corrections import simes
from sklearn_causality._inference.result import Caution, warn
from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_positive
from sklearn_causality.analyses._base import BaseAnalysis
from sklearn_causality.analyses._kept import KeepsFurther
from sklearn_causality.analyses._nesting import with_choices_fixed
from sklearn_causality.analyses._network import CausalityNetwork
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._rolling_networks import roll_networks
from sklearn_causality.analyses._rolling_spillover import reader_of, roll_spillovers, spillover_in
from sklearn_causality.analyses._testing import Tested, Tester, refine_smallest_pvalues, split_test
from sklearn_causality.analyses._window_reports import LinkReport, NetworkReport, SpilloverReport
from sklearn_causality.analyses._windows import Windows, in_tasks
from sklearn_causality.analyses._wrapped import fit_wrapped
from sklearn_causality.measures._further import NOTHING_FURTHER, further_results, stacked


class RollingWindow(KeepsFurther, BaseAnalysis):
    """Fit and test a measure, a whole network, or spillovers, in moving windows.

    For a network, every result gains two axes, [cause, effect]. Spillovers have no test, so their
    p-values are NaN.

    Parameters
    ----------
    estimator : measure, Pipeline, search, PermutationTest, CausalityNetwork or Spillover
        What to fit in each window. A measure with no p-value of its own gets a default test.
    window : int, default=250
        The time steps in a window, including those that the lags use up.
    step : int, default=1
        The time steps from one window's end to the next.
    expanding : bool, default=False
        Start every window at the first row.
    tune : {"first", "each", "all"}, default="first"
        Where automatic lags, grids and searches are settled: in the first window, in each, or
        once on all rows, as Zaremba and Aste do. Only "all" lets later rows affect a window.
        With "first", what would hide a link that appears later stays open: the cause's order, up
        to the settled reach, and ``KernelGeweke``'s own grids. Null models are checked as the
        window moves, and so are all of a network's choices; "each" makes those in every window.
    level : float, default=0.05
        The level at which a window counts as significant. A network applies its own.
    n_jobs : int, default=None
        The number of joblib workers. It never changes the result.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    times_ : ndarray of shape (n_windows,)
        The date of each window's last row, or its index. Dates with a time zone are ``datetime``
        objects that keep it.
    measures_, pvalues_ : ndarray of shape (n_windows,)
        Each window's result; NaN where it has too few complete rows.
    significant_ : ndarray of bool, shape (n_windows,)
        Whether each window is significant.
    acceptance_rate_ : float
        The share of the tested windows that are significant.
    pvalue_ : float
        The p-value of a link in any window, allowing for their number.
    estimator_ : estimator
        The unfitted estimator, with its choices fixed, of which each window fits a copy.
    names_ : list of str
        For a network or spillovers, the series.
    frequencies_, band_names_, spectra_, band_measures_, band_pvalues_ : ndarray or list
        Only around :class:`SpectralGeweke`: each window's results, by frequency or band on a last
        axis.
    tables_, to_, from_, net_ : ndarray
        Only around :class:`Spillover`, whose totals are ``measures_``: its results with a first
        axis of windows. Those by band, such as ``band_totals_``, are kept likewise.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The names of the columns of X, where they are all strings.

    Examples
    --------
    >>> from sklearn_causality import Geweke, RollingWindow
    >>> from sklearn_causality.datasets import make_system
    >>> X = make_system("linear", 1000).data
    >>> RollingWindow(Geweke(cause=0, effect=1), window=500, step=250).fit(X).times_
    array([499, 749, 999])
    """

    # Pickles from before the measure's name was kept fall back on this.
    _measure_name = "measure"

    def __init__(
        self,
        estimator: Any,
        *,
        window: int = 250,
        step: int = 1,
        expanding: bool = False,
        tune: str = "first",
        level: float = 0.05,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.step = step
        self.expanding = expanding
        self.tune = tune
        self.level = level
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit every window.

        Parameters
        ----------
        X : array or data frame of shape (n_steps, n_columns)
            One row a time step.
        y : array of shape (n_steps,), default=None
            The effect, if the measure's ``effect`` is not set.

        Returns
        -------
        self
            The fitted analysis.
        """
        check_choice("tune", self.tune, ("first", "each", "all"))
        check_positive("level", self.level, below=1)
        table, estimator = self._read(X), self.estimator
        # A network chooses within each window, so a frozen one has nothing to keep.
        network = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
        is_network, is_spillover = isinstance(network, CausalityNetwork), spillover_in(estimator)
        if is_network or is_spillover:
            estimator = network._pair_estimator() if is_network else reader_of(estimator)
        inner, tester = split_test(estimator)
        windows = Windows.cut(X, y, inner, self.window, self.step, self.expanding)
        self.times_ = windows.ends
        runner = Runner(self.n_jobs, self.verbose)
        self._keep(NOTHING_FURTHER)
        if is_network:
            cautions = self._fit_networks(network, windows, runner, len(table.names))
        elif is_spillover:
            cautions = self._fit_spillovers(windows, runner)
        else:
            cautions = self._fit_measures(inner, tester, windows, runner)
        tested = np.count_nonzero(~np.isnan(self.pvalues_), axis=0)
        self.acceptance_rate_ = self.significant_.sum(axis=0) / np.where(tested, tested, np.nan)
        warn(cautions)
        return self

    def summary(self) -> str:
        """Describe the result in a few lines.

        Returns
        -------
        str
            How often the link is significant; for a network, its 15 most frequent links; for
            spillovers, the range of the total and the mean net spillovers.
        """
        return self._report().summary()

    def to_frame(self) -> Any:
        """Tabulate the windows.

        Returns
        -------
        data frame
            One row a window: time, measure, pvalue, significant. For a network, one row a window
            and pair, with cause and effect too. Bands add columns such as pvalue_alpha. Spillovers
            have no test, but columns such as to_x, from_x and net_x.
        """
        return self._frame(self._report().columns())

    def plot(self, ax: Any = None, kind: str = "measure") -> Any:
        """Draw the measure above its p-value, over time.

        A network shows its 15 most frequent links, and spillovers their total above the net ones.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default. Two panels share its place.
        kind : {"measure", "spectra"}, default="measure"
            "spectra" draws one link's measure by time and frequency.

        Returns
        -------
        matplotlib Axes
            The axes drawn on; of two panels, the upper.
        """
        report = self._report()
        check_choice("kind", kind, report.kinds)
        return report.plot(ax, kind)

    def _report(self) -> LinkReport | NetworkReport | SpilloverReport:
        check_is_fitted(self, "acceptance_rate_")
        if self.measures_.ndim > 1:
            return NetworkReport(self)
        return SpilloverReport(self) if spillover_in(self.estimator_) else LinkReport(self)

    def _fit_measures(
        self, estimator: Any, tester: Tester, windows: Windows, runner: Runner
    ) -> list[Caution]:
        if self.tune == "all":
            first, tuned = 0, fit_wrapped(estimator, windows.X, windows.y)
        else:
            first, tuned = windows.first_fit(estimator)
        settled = first
        if self.tune == "first":
            settled, tuned = windows.first_filled(estimator, first, tuned)
        self.link_ = tuned.measure.link_
        self._measure_name = f"{type(tuned.measure).__name__} measure"
        once = self.tune == "all" or (self.tune == "first" and windows.can_tune(tuned))
        self.estimator_ = (
            with_choices_fixed(tuned.estimator, self.tune == "first") if once else clone(estimator)
        )
        self.measures_, self.pvalues_ = np.full((2, len(windows.stops)), np.nan)
        if hasattr(tuned.measure, "pvalue_") and not tester.always_resample:
            scanned = windows.scan(self.estimator_, self.tune == "each")
            if scanned is not None:
                self.measures_[settled:] = scanned[0][settled:]
                self.pvalues_[settled:] = np.exp(scanned[1][settled:])

        def run(numbers: Array, tester: Tester) -> list[Tested]:
            # The windows before the one that settles the choices must make their own.
            outcomes = []
            for each, part in (
                (estimator, numbers < settled),
                (self.estimator_, numbers >= settled),
            ):
                work = partial(windows.test, each, tester)
                for done in (
                    runner.map(work, in_tasks(numbers[part]), "windows") if part.any() else ()
                ):
                    outcomes += done
            return outcomes

        left = first + np.flatnonzero(np.isnan(self.measures_[first:]))
        outcomes = run(left, tester)
        self.measures_[left] = [outcome.measure for outcome in outcomes]
        self.pvalues_[left] = [outcome.result.pvalue for outcome in outcomes]
        further = {at: outcome.further for at, outcome in zip(left, outcomes, strict=True)}
        self._keep(stacked(further, self.measures_.shape))
        if np.isnan(self.measures_).all():
            # No window could be tested; fitting one says why.
            tester(fit_wrapped(self.estimator_, *windows.rows(-1)))
        self.significant_ = self.pvalues_ <= self.level
        # Extra resamples depend on the other windows, so they serve the overall p-value alone.
        refined = self.pvalues_.copy()
        refined[left] = refine_smallest_pvalues(
            [outcome.result for outcome in outcomes],
            lambda hidden, longer: run(left[hidden], longer),
            tester,
            "fdr",
            self.level,
            True,
        )
        self.pvalue_: Any = float(simes(refined))
        return [caution for outcome in outcomes for caution in outcome.result.warnings]

    def _fit_networks(
        self, network: CausalityNetwork, windows: Windows, runner: Runner, n_columns: int
    ) -> list[Caution]:
        windows.refuse_oversize(n_columns**2)
        self.estimator_ = clone(network)
        rolled = roll_networks(self.estimator_, windows, self.tune, runner)
        self.measures_, self.pvalues_, self.significant_, networks = rolled
        first = next(iter(networks.values()))
        self.names_, self._arrow = first.names_, first._arrow
        further = {at: further_results(each) for at, each in networks.items()}
        self._keep(stacked(further, windows.stops.shape))
        self.pvalue_ = simes(self.pvalues_)
        np.fill_diagonal(self.pvalue_, np.nan)
        return [caution for network in networks.values() for caution in network._cautions]

    def _fit_spillovers(self, windows: Windows, runner: Runner) -> list[Caution]:
        rolled = roll_spillovers(self.estimator, windows, self.tune, runner)
        self.estimator_, self.measures_ = rolled.estimator, rolled.totals
        self._keep(rolled.further)
        self.pvalues_, self.pvalue_ = np.full(len(rolled.totals), np.nan), np.nan
        self.significant_ = np.zeros(len(rolled.totals), dtype=bool)
        return rolled.cautions
