"""Which lags a row must have observed, where gaps are too many to drop every incomplete row."""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_fit import LinearFit, LinearNull, build_design
from sklearn_causality._numerics.blocks import inverse_factors
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE
from sklearn_causality._tables.question import Source


def same_gaps(checked: CheckedSeries, first: int, second: int) -> bool:
    """Tell whether two series are observed in the same rows."""
    observed = checked.observed
    return observed is None or np.array_equal(observed[:, first], observed[:, second])


def gaps_are_costly(checked: CheckedSeries, effect: int, sources: list[Source]) -> bool:
    """Tell whether bridging gaps would save more than a few rows."""
    if checked.observed is None:
        return False
    complete, bridged = checked.observed[:, effect].copy(), checked.observed[:, effect].copy()
    known = ~np.isnan(checked.near)
    places, lags = np.array(sources).T
    for lag in np.unique(lags):
        complete &= np.roll(checked.observed[:, places[lags == lag]].all(axis=1), lag)
        bridged &= np.roll(known[:, places[lags == lag]].all(axis=1), lag)
    return bool(complete.sum() < (1 - tuned.AFFORDABLE_LOSS) * bridged.sum())


def with_required(
    checked: CheckedSeries, null: LinearNull, effect: int, sources: list[Source]
) -> LinearNull:
    """Require the sources that matter. Where one is filled in, a cause may know its true value."""
    least = {(effect, 1), *(source for source in sources if not source[1])}
    fit = LinearFit(
        checked, build_design(checked, replace(null, required=frozenset(least)), effect, sources)
    )
    gains = dict(zip(sources, _source_gains(fit, effect), strict=True))
    own = [
        lag
        for (place, lag), gain in gains.items()
        if place == effect and gain > tuned.OWN_REQUIRED_GAIN
    ]
    wanted = {source for source, gain in gains.items() if gain > tuned.REQUIRED_GAIN}
    wanted |= {(effect, lag) for lag in own}
    if null.memory.decays:
        wanted |= {source for source in sources if source[0] == effect}
    # The least needed give way first, if too few rows would be left.
    assert checked.observed is not None
    usable = np.ones(len(fit.design.steps), dtype=bool)
    for place, lag in sorted(wanted, key=lambda source: -gains[source]):
        left = usable & checked.observed[fit.design.steps - lag, place]
        if left.sum() >= min(tuned.ROWS_PER_COLUMN * fit.design.width, len(usable)):
            usable = left
            least.add((place, lag))
    return replace(null, required=frozenset(least))


def _source_gains(fit: LinearFit, effect: int) -> Array:
    """Return each source's squared t-statistic, beside its own series' lags and the effect's.

    Among all series, one with no gaps could take the credit from one that is filled in.
    """
    design, target = fit.design, fit.design.places.index(effect)
    owners = np.append(np.full(design.n_fixed, target), design.owners)
    own, series = np.flatnonzero(owners == target), np.arange(len(design.places))[:, None]
    others = (owners == series) & (series != target)
    # A series with fewer columns is padded with others', which count as zeros.
    theirs = np.argsort(~others, axis=1, kind="stable")[:, : others.sum(axis=1).max()]
    used = np.hstack([np.tile(own, (len(series), 1)), theirs])
    real = np.ones(used.shape, dtype=bool)
    real[:, len(own) :] = np.take_along_axis(others, theirs, axis=1)
    grams = fit.gram[used[:, :, None], used[:, None]] * real[:, :, None] * real[:, None]
    unmix, present = (
        inverse_factors(grams, NEGLIGIBLE * np.einsum("sii->si", grams))[0],
        design.width + target,
    )
    explained = np.vecdot(unmix, fit.gram[used, present][:, None])
    noise = np.abs(fit.gram[present, present] - np.vecdot(explained, explained)) / fit.dof
    slopes, variances = np.vecdot(unmix.mT, explained[:, None]), np.vecdot(unmix.mT, unmix.mT)
    squared_t, gains = slopes**2 / (noise[:, None] * variances + 1e-300), np.zeros(design.width)
    asked = real & (owners[used] == series)
    gains[used[asked]] = squared_t[asked]
    return gains[-len(design.sources) :]
