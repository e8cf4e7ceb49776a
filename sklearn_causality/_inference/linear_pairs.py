"""The linear measure and its test for all pairs of a network, from a few shared fits.

Each pair gets what a separate fit would give, or NaN where it needs that fit's special care.
"""

from dataclasses import replace

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.lag_order import automatic_orders, least_bic
from sklearn_causality._inference.linear_fit import LinearFit, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_procedure import scanned_lags
from sklearn_causality._inference.linear_test import block_scores
from sklearn_causality._inference.panel_pairs import SharedPanelNulls
from sklearn_causality._inference.wald_test import at_the_extremes, log_pvalues, nested_ends, wald
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import block_coordinates, log_ratio
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet


def all_pairs(
    series: SeriesSet, request: Lags | OpenLags, effects: list[int]
) -> tuple[Array, Array, Array] | None:
    """Return the measures, log p-values and rows, [cause, effect], each given all other series."""
    places = list(range(len(series.names)))
    # A cause's lags must be among those that it has as side information in the other pairs.
    beyond = (
        isinstance(request, Lags)
        and request.for_test().cause[-1] > min(request.null, request.restricted)
        and not request.scan
    )
    if request.same_time or beyond or series.distinct(places) != places:
        return None
    # From here on no series has a role, and all are informative.
    series = replace(series, n_given=len(places) - 1)
    checked, roles = CheckedSeries.of(series), Roles([], places)
    panel = SharedPanelNulls(series, 0) if series.timeline.grouped else None
    alike: dict[tuple[Lags, bytes], list[int]] = {}
    for effect, lags in zip(effects, _plans(series, request, effects), strict=True):
        if panel or not (lags.check and checked.own[effect].too_smooth):
            gaps = b"" if checked.observed is None else checked.observed[:, effect].tobytes()
            alike.setdefault((lags, gaps), []).append(effect)
    measures, logs, counts = np.full((3, len(places), len(places)), np.nan)
    for (lags, _), members in alike.items():
        try:
            measures[:, members], counts[:, members] = _measures(checked, lags, roles, members)
            if panel:
                logs[:, members] = np.transpose([panel.given_all(lags, each) for each in members])
                continue
            _test(checked, lags, roles, members, places, logs)
            for cause in places if lags.check else ():
                if checked.own[cause].narrow_band:
                    others = [effect for effect in members if effect != cause]
                    _test(checked.whitened((cause,)), lags, roles, others, [cause], logs)
        except TooFewRowsError:
            measures[:, members] = np.nan
    measures[np.isnan(logs)] = np.nan
    return measures[:, effects], at_the_extremes(measures, logs)[:, effects], counts[:, effects]


def _plans(series: SeriesSet, request: Lags | OpenLags, effects: list[int]) -> list[Lags]:
    """Return each effect's lags, with all of the cause's that BIC may choose among."""
    if isinstance(request, Lags) and not request.scan:
        return [request] * len(effects)
    places = list(range(len(series.names)))
    if isinstance(request, Lags):
        orders, check = [request.null] * len(effects), request.check
    else:
        orders, check = automatic_orders(series, places, effects).tolist(), True
    plans = []
    for effect, order in zip(effects, orders, strict=True):
        own = (
            series.select(effect, [at for at in places if at != effect], [])
            if series.has_gaps
            else series
        )
        plans.append(scanned_lags(own, order, check))
    return plans


def _blocks(fit: LinearFit, causes: list[int]) -> Array | None:
    """Return each cause's columns, the tested first; None if one depends on other columns."""
    design = fit.design
    first = design.width - len(design.sources)
    owners = np.array([place for place, _ in design.sources])
    blocks = first + np.argsort(owners, kind="stable").reshape(len(design.places), -1)[causes]
    return blocks if fit.weights[first:].any(axis=1).all() else None


def _measures(
    checked: CheckedSeries, lags: Lags, roles: Roles, effects: list[int]
) -> tuple[Array, int]:
    plain = Lags(lags.cause, lags.restricted, lags.restricted)
    sources = roles.sources(plain, lags.restricted)
    fit = LinearFit(
        checked, build_design(checked, LinearNull(lags.restricted), effects[0], sources)
    )
    blocks, n_rows = _blocks(fit, roles.causes), len(fit.basis)
    # Where lags are left out, each cause has rows of its own between the gaps.
    if blocks is None or (checked.observed is not None and len(lags.cause) < lags.restricted):
        return np.full((len(roles.causes), len(effects)), np.nan), 0
    gains = (block_coordinates(fit.weights, blocks) @ fit.explained[:, effects]).transpose(0, 2, 1)
    unexplained = np.broadcast_to((fit.noise[effects] * fit.dof)[:, None], (*gains.shape[:2], 1))
    errors = np.cumsum(np.concatenate([unexplained, gains[..., ::-1] ** 2], axis=-1), axis=-1)[
        ..., ::-1
    ]
    ends = nested_ends(np.array(lags.cause), lags.scan)
    return log_ratio(errors[..., 0], least_bic(errors[..., ends], ends, n_rows), n_rows), n_rows


def _test(
    checked: CheckedSeries,
    lags: Lags,
    roles: Roles,
    effects: list[int],
    causes: list[int],
    logs: Array,
) -> None:
    """Write the log p-values of some causes of some effects."""
    tested = np.array(lags.for_test().cause)
    for members, fit in checked_fits(checked, lags, effects, roles):
        blocks, cells = _blocks(fit, causes), np.ix_(causes, members)
        logs[cells] = np.nan
        if blocks is not None:
            scores = block_scores(fit, members, blocks, len(tested), unbiased=False)
            logs[cells] = log_pvalues(wald(scores, nested_ends(tested, lags.scan))).min(axis=-1)
