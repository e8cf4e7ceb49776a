"""Which lags enter a measure and its test."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from sklearn_causality._parameters import check_count

Pins = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Lags:
    """A complete choice of lags, which every measure accepts as its ``lags``.

    A fitted measure holds one as ``lag_plan_``. Pass it on to repeat an automatic choice on
    other data.

    Parameters
    ----------
    cause : tuple of int
        The lags of the cause in the measure; 0 is its present.
    restricted : int
        The measure uses lags 1 to ``restricted`` of the effect and the given series.
    null : int
        The default test conditions on lags 1 to ``null`` of the effect and the given series.
    scan : bool, default=False
        Whether the default test looks at all lags of the cause up to ``null``, and allows for
        their number. Each fit then chooses the measure's own orders again, up to ``null``, so
        that the measure shows whatever link the test finds.
    check : bool, default=False
        Whether the test may add to its null model what the data call for: more lags, seasons,
        trends, shifts. Every ``lag_plan_`` that was not given as ``Lags`` allows it.
    pinned : tuple of (str, int), default=()
        Further lags to condition on, each as the name of a given series or a cause and a lag; 0 is
        the present. Those that are tested, or that name no such series, are left out.
    only_pinned : bool, default=False
        Whether ``restricted`` and ``null`` apply to the effect alone, so that all other series
        enter by their ``pinned`` lags and no others.
    """

    cause: tuple[int, ...]
    restricted: int
    null: int
    check: bool = field(default=False, kw_only=True, compare=False)
    scan: bool = False
    pinned: Pins = field(default=(), kw_only=True, repr=False)
    only_pinned: bool = field(default=False, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        cause = sorted({check_count("each lag of Lags.cause", lag, 0) for lag in self.cause})
        if not cause:
            raise ValueError("Lags.cause is empty; give at least one lag.")
        object.__setattr__(self, "cause", tuple(cause))
        check_count("Lags.restricted", self.restricted, 0)
        check_count("Lags.null", self.null, 0)
        object.__setattr__(self, "pinned", tuple(self.pinned))
        if self.pinned:
            check_count("each lag of Lags.pinned", min(lag for _, lag in self.pinned), 0)

    @property
    def same_time(self) -> bool:
        """Whether the cause's present is tested."""
        return 0 in self.cause

    def for_test(self) -> Lags:
        """Return the lags of the rows that the default test uses.

        Returns
        -------
        Lags
            The tested lags as ``cause`` and the null model's order as ``restricted``.
        """
        if not self.scan and self.restricted == self.null:
            return self
        cause = tuple(range(1, self.null + 1)) if self.scan else self.cause
        return replace(self, cause=cause, restricted=self.null)

    def for_measure(self) -> Lags:
        """Return the lags of the measure's own rows.

        Returns
        -------
        Lags
            The measure's lags, with nothing left for a test to scan or add.
        """
        return replace(self, null=self.restricted, scan=False, check=False)


@dataclass(frozen=True)
class OpenLags:
    """Lags that the data are to choose: of the cause's past, or around a test of its present."""

    same_time: bool = False
    pinned: Pins = ()


def parse_lags(lags: Any, n_rows: int, instantaneous: bool, minimum: int = 1) -> Lags | OpenLags:
    """Read a ``lags`` parameter."""
    if isinstance(lags, OpenLags):
        return lags
    if isinstance(lags, Lags):
        return replace(lags, cause=(0,), scan=False) if instantaneous else lags
    if isinstance(lags, str) and lags == "auto":
        return OpenLags(instantaneous)
    if isinstance(lags, Integral):
        order = check_count("lags", lags, minimum)
        # Rows run out long before; this only keeps an absurd order from filling memory.
        cause = tuple(range(1, min(order, n_rows) + 1)) or (0,)
    elif isinstance(lags, Iterable) and not isinstance(lags, str) and (listed := list(lags)):
        cause = tuple(sorted({check_count("each of lags", lag, minimum) for lag in listed}))
        order = cause[-1]
    else:
        raise ValueError(f"lags must be 'auto', a whole number or a list of them; got {lags!r}.")
    return Lags((0,) if instantaneous else cause, order, order, check=True)
