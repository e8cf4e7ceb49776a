"""The spillovers of a system of series: which take part, at which order, and their shares."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.autoregression import (
    Autoregression,
    present_and_past,
    with_errors,
)
from sklearn_causality._inference.bands import Bands
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.result import Caution, cautions_of
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    coefficients,
    orthonormalise,
    sum_of_squares,
)
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._tables.empty_rows import (
    TooFewRowsError,
    refuse_misaligned,
    refuse_recurring_empty_rows,
)
from sklearn_causality._tables.rows import MOST_CELLS
from sklearn_causality._tables.series import SeriesSet

_CONSTANT = (
    "Constant in the data, or in a window of it: {}. A constant series neither gives nor receives "
    "spillovers, and is left out of the total."
)
_EMPTY = "The series {} have no values, in the data or in a window of it, and are NaN there."
_REPEATS = (
    "The series {} repeat others, or are sums of multiples of them, and so have no shocks of their "
    "own. They are left out, and NaN."
)
# The longest order that is tried leaves this many times the rows that one equation needs. Nearer to
# saturation, the determinant of the errors' covariance falls faster than any criterion charges for.
_SPARSENESS = 2


@dataclass(frozen=True)
class Forecasts:
    """Whose errors are split, and how. ``held`` marks each band's Fourier frequencies."""

    horizon: int
    generalized: bool
    bands: Bands
    held: Array

    @classmethod
    def checked(cls, horizon: Any, method: Any, bands: Bands, n_series: int) -> Forecasts:
        """Read a user's parameters."""
        check_choice("method", method, ("generalized", "cholesky"))
        if check_count("horizon", horizon) * n_series**2 > MOST_CELLS // 4:
            raise ValueError(
                f"horizon={horizon} with {n_series} series is past the limit of "
                f"{MOST_CELLS // 4:,} responses. Use a shorter horizon or fewer series."
            )
        held = bands.hold(np.fft.rfftfreq(horizon))
        for name, (low, high), marks in zip(bands.names, bands.edges, held, strict=True):
            if not marks.any():
                raise ValueError(
                    f"horizon={horizon} resolves only multiples of 1/{horizon} cycles a step, and "
                    f"band {name!r} holds none. Use horizon={np.ceil(1 / (high - low)):.0f} or "
                    "more."
                )
        return cls(int(horizon), method == "generalized", bands, held)

    def percent(self, model: Autoregression) -> Array:
        """Return the tables, [..., all and then each band, cause, effect]."""
        return 100 * model.variance_shares(self.horizon, self.generalized, self.held)


class Spillovers(NamedTuple):
    """The tables [all and then each band, cause, effect], and what they rest on."""

    tables: Array
    n_series: int
    order: int
    n_rows: int
    cautions: list[Caution]


def fit_spillovers(series: SeriesSet, order: int | None, forecasts: Forecasts) -> Spillovers:
    """Fit the series that have shocks of their own; an order of None is chosen from the data."""
    places, cautions = taking_part(series)
    size = len(series.names)
    tables = np.full((1 + len(forecasts.held), size, size), np.nan)
    constant = np.flatnonzero(series.constant).tolist()
    known = np.array(places + constant)
    tables[:, known[:, None], known] = 0.0
    tables[0, constant, constant] = 100.0
    if not places:
        return Spillovers(tables, 0, order or 1, 0, cautions)
    system = series.select(places[0], [], places[1:]) if len(places) < size else series
    refuse_misaligned(system)
    if order is None:
        refuse_recurring_empty_rows(system)
        order = system_order(system)
    present, past = present_and_past(system, list(range(len(places))), order)
    model = with_errors(present, past, coefficients(past, present))
    tables[:, np.c_[places], places] = forecasts.percent(model)
    return Spillovers(tables, len(places), order, len(present), cautions)


def taking_part(series: SeriesSet) -> tuple[list[int], list[Caution]]:
    """Return the series that have shocks of their own, and a warning for each of the others."""
    empty = series.counts == 0
    if np.count_nonzero(~empty) < 2:
        raise TooFewRowsError(
            f"Too few rows: spillovers need two series, but {series.names[empty.argmax()]!r} has "
            "no values."
        )
    varying = np.flatnonzero(~series.constant & ~empty).tolist()
    places = series.distinct(varying) if varying else []
    cautions = [
        (_EMPTY if empty[at] else _CONSTANT if series.constant[at] else _REPEATS, name)
        for at, name in enumerate(series.names)
        if at not in places
    ]
    of_controls = [caution for caution in cautions_of(series) if caution[1] in series.controls]
    return places, cautions + of_controls


def system_order(series: SeriesSet) -> int:
    """Choose the order by Hannan and Quinn's criterion, or further where one lag is clear.

    Each needless lag adds noise that counts as spillover, so the order is not generous. But among
    many series no criterion would pay for a whole lag for the sake of one strong link.
    """
    places = list(range(len(series.names)))
    size, most = len(places), longest_order(series, places, _SPARSENESS * len(places))
    if most == 1:
        return 1
    present, past = present_and_past(series, places, most)
    kept, basis, weights = orthonormalise(past)
    lags, gains, n_rows = kept // size + 1, basis.T @ present, len(past)
    errors = present - basis @ gains
    floor = errors.T @ errors + 1e3 * NEGLIGIBLE * n_rows * np.eye(size)
    orders = np.arange(1, most + 1)
    misfit = [np.linalg.slogdet(floor + gains[lags > at].T @ gains[lags > at])[1] for at in orders]
    # Charged by the rows that are left free, as the corrected AIC is.
    n_free = n_rows - orders * size - len(series.timeline.labels)
    charge = 2 * np.log(np.log(n_rows)) * orders * size**2 / np.maximum(n_free, 1)
    order = int(np.argmin(misfit + charge)) + 1

    # Bursts of volatility would make lags seem clear by the classical variance, and outliers by the
    # robust one.
    influence, slack = basis @ weights[kept].T, np.maximum(1 - np.vecdot(basis, basis), 1e-3)
    squares = errors**2 / slack[:, None] + 1e3 * NEGLIGIBLE
    classical = np.outer(sum_of_squares(influence), squares.mean(axis=0))
    variances = np.maximum(classical, (influence**2).T @ squares)
    bar = 2 * np.log(gains.size + 1) + tuned.CLEAR_LAG_CHARGE
    clear = ((weights[kept] @ gains) ** 2 > bar * variances).any(axis=1)
    return int(lags[clear].max(initial=order))


def read_tables(tables: Array, n_series: int) -> dict[str, Array]:
    """Name all that follows from tables [..., all or a band, cause, effect]."""
    missing = np.isnan(np.einsum("...ii->...i", tables))
    others = np.nan_to_num(tables) * (1 - np.eye(tables.shape[-1]))
    gives, receives = (np.where(missing, np.nan, others.sum(axis)) for axis in (-1, -2))
    totals = np.where(missing.all(axis=-1), np.nan, others.sum(axis=(-2, -1))) / max(n_series, 1)
    axis = tables.ndim - 3
    results: dict[str, Array] = {}
    for whole, by_band, values in (
        ("total_", "band_totals_", totals),
        ("table_", "band_tables_", tables),
        ("to_", "band_to_", gives),
        ("from_", "band_from_", receives),
        ("net_", "band_net_", gives - receives),
    ):
        results |= {whole: np.asarray(values.take(0, axis)), by_band: np.delete(values, 0, axis)}
    return results
