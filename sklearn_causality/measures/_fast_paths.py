"""Optional ways for a measure to do many fits at once."""

from collections.abc import Callable, Sequence
from typing import Any

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.question import Causes, Sources
from sklearn_causality._tables.series import SeriesSet


class FastPaths:
    """Many fits at once, for a measure that has a ``pvalue_`` of its own.

    A measure offers these by returning an instance from ``__fast_paths__()``. Each method gives
    what separate fits would, as measures and natural logarithms of p-values, or returns None to
    decline. A NaN measure declines that one fit. ``series.values`` has one row a time step, oldest
    first, and one column a series, named by ``series.names``. For networks, two more results
    may follow the three that are named below: each link's sign, and its main delay.
    """

    def pairs(
        self, series: SeriesSet, lags: Lags | OpenLags, effects: list[int]
    ) -> Sequence[Array] | Array | None:
        """Test every series as a cause of each effect, given all other series.

        Parameters
        ----------
        series : SeriesSet
            All series of a network.
        lags : Lags or OpenLags
            The measure's lags; anything but :class:`Lags` stands for "auto".
        effects : list of int
            The columns of the effects.

        Returns
        -------
        tuple of ndarray of shape (n_series, n_effects), or None
            The measures, the log p-values, and the number of rows behind each measure.
        """
        return None

    def causes(
        self, series: SeriesSet, lags: Lags | OpenLags, questions: list[Causes]
    ) -> list[Array] | None:
        """Test several causes of an effect, each on its own, given the same other series.

        Parameters
        ----------
        series : SeriesSet
            All series of a network.
        lags : Lags or OpenLags
            The measure's lags; anything but :class:`Lags` stands for "auto".
        questions : list of (int, list of int, list of int)
            Each has the columns of an effect, of its given series and of its causes.

        Returns
        -------
        list of ndarray of shape (3, n_causes), or None
            For each question: the measures, the log p-values, and the rows behind each measure.
        """
        return None

    def windows(
        self, series: SeriesSet, lags: Lags | OpenLags, starts: Array, stops: Array
    ) -> Sequence[Array] | Array | None:
        """Test the rows from each start to its stop.

        Parameters
        ----------
        series : SeriesSet
            The effect, then the given series, then the causes.
        lags : Lags or OpenLags
            The measure's lags; anything but :class:`Lags` stands for "auto".
        starts, stops : ndarray of int
            The windows, in order.

        Returns
        -------
        tuple of ndarray of shape (n_windows,), or None
            The measures and the log p-values.
        """
        return None

    def networks(
        self, series: SeriesSet, lags: Lags | OpenLags, starts: Array, stops: Array
    ) -> Sequence[Array] | Array | None:
        """Test every series as a cause of every other, given all the rest, in each window.

        Parameters
        ----------
        series : SeriesSet
            All series of a network.
        lags : Lags or OpenLags
            The measure's lags; anything but :class:`Lags` stands for "auto".
        starts, stops : ndarray of int
            The windows, in order.

        Returns
        -------
        tuple of ndarray of shape (n_windows, n_series, n_series), or None
            The measures, the log p-values, and the number of rows behind each measure.
        """
        return None

    def chosen_networks(
        self,
        series: SeriesSet,
        lags: Lags | OpenLags,
        starts: Array,
        stops: Array,
        ask: Callable[[SeriesSet], list[Causes]],
    ) -> Sequence[Array] | Array | None:
        """Test every pair in each window, given the side information that a network chooses.

        Parameters
        ----------
        series : SeriesSet
            All series of a network.
        lags : Lags or OpenLags
            The measure's lags; anything but :class:`Lags` stands for "auto".
        starts, stops : ndarray of int
            The windows, in order.
        ask : callable
            Takes the series of one window, and returns its questions as in :meth:`causes`.

        Returns
        -------
        tuple of ndarray of shape (n_windows, n_series, n_series), or None
            The measures and the log p-values.
        """
        return None

    def sources(self, checked: CheckedSeries, questions: list[Sources]) -> list[Array] | None:
        """Test single lags of many series, each given the effect's other parents.

        Parameters
        ----------
        checked : CheckedSeries
            Holds all series of a graph as ``series``, with the own models that its search found.
        questions : list of (int, list of (int, int), list of (int, int))
            Each has the column of an effect, and the column and lag of its parents and of the
            sources to test.

        Returns
        -------
        list of ndarray of shape (4, n_sources), or None
            For each question: the measures, the log p-values, the rows and the signs.
        """
        return None


def overrides(measure: Any, method: str, since: str) -> bool:
    """Tell whether ``method`` is no longer the one that the attribute ``since`` was written for."""
    cls = type(measure)
    author = next(base for base in cls.__mro__ if since in vars(base))
    return getattr(cls, method) is not getattr(author, method, None)


def fast_paths_of(measure: Any) -> FastPaths:
    """Return a measure's fast paths, unless they would bypass a subclass's own methods."""
    bypassed = any(overrides(measure, name, "__fast_paths__") for name in ("fit", "compute"))
    return FastPaths() if bypassed else measure.__fast_paths__()
