"""The linear measure and its test for all pairs of a network, from a few shared fits.

Each pair gets what a separate fit would give, or NaN where it needs that fit's special care.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import (
    N_LINK_RESULTS,
    block_logs,
    block_sizes,
    blocks_of,
    with_logs,
)
from sklearn_causality._inference.linear_causes import Shared
from sklearn_causality._inference.linear_extension import is_plain
from sklearn_causality._inference.linear_fit import LinearFit, LinearNull, build_design
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_present import present_pairs
from sklearn_causality._inference.linear_procedure import (
    leaves_lags_out,
    reaches_beyond,
    shared_lags,
)
from sklearn_causality._inference.panel_pairs import SharedPanelNulls
from sklearn_causality._numerics.device import Array
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet


def all_pairs(series: SeriesSet, request: Lags | OpenLags, effects: list[int]) -> Array | None:
    """Return the results of a fast path, [result, cause, effect], each given all other series."""
    places, grouped = list(range(len(series.names))), series.timeline.grouped
    if reaches_beyond(request) or series.distinct(places) != places:
        return None
    # From here on no series has a role, and all are informative.
    series = replace(series, n_given=len(places) - 1)
    checked, panel = CheckedSeries.of(series), SharedPanelNulls(series, []) if grouped else None
    if request.same_time and not grouped and checked.observed is None:
        return present_pairs(checked, request, effects)
    found = np.full((N_LINK_RESULTS, len(places), len(places)), np.nan)
    logs, sizes = found[0], found[1:]
    for lags, members, roles in shared_questions(checked, request, effects):
        try:
            if panel:
                for effect in members:
                    others = [place for place in places if place != effect]
                    causes = np.intersect1d(others, roles.causes)
                    shared = Shared([effect, *others], causes, causes)
                    logs[causes, effect] = panel.logs(shared, lags)
            else:
                _test(checked, lags, roles, members, roles.causes, found)
                for cause in whitened_causes(checked, lags):
                    others = [effect for effect in members if effect != cause]
                    _test(checked.whitened((cause,)), lags, roles, others, [cause], found)
            if left := [at for at in members if np.isnan(sizes[1, roles.causes[0], at])]:
                sizes[:, np.c_[roles.causes], left] = _sizes(checked, lags, roles, left)
        except TooFewRowsError:
            logs[:, members] = np.nan
    return with_logs(sizes, logs)[..., effects]


def whitened_causes(checked: CheckedSeries, lags: Lags) -> list[int]:
    """List the series that, as causes, are tested by their innovations."""
    tested = checked.own if lags.check and not lags.same_time else ()
    return [place for place, own in enumerate(tested) if own.narrow_band]


def shared_questions(
    checked: CheckedSeries, request: Lags | OpenLags, effects: list[int]
) -> Iterator[tuple[Lags, list[int], Roles]]:
    """Yield the effects that have the same lags, rows and columns, with those."""
    series, places = checked.series, list(range(len(checked.series.names)))
    alike: dict[tuple[Lags, bytes], list[int]] = {}
    for effect, lags in zip(effects, shared_lags(series, request, effects), strict=True):
        if lags.check and not series.timeline.grouped and checked.own[effect].too_smooth:
            continue
        if lags.same_time:
            # An effect's own present is no column of its model, so it shares that with no other.
            present = dict(lags.pinned)
            causes = [at for at in places if at != effect and series.names[at] in present]
            rest = [effect, *(at for at in places if at != effect and at not in causes)]
            if causes:
                yield lags, [effect], Roles(series.names, rest, causes)
        else:
            gaps = b"" if checked.observed is None else checked.observed[:, effect].tobytes()
            alike.setdefault((lags, gaps), []).append(effect)
    for (lags, _), members in alike.items():
        yield lags, members, Roles(series.names, [], places)


def _sizes(checked: CheckedSeries, lags: Lags, roles: Roles, effects: list[int]) -> Array | float:
    plain, order = lags.for_measure(), lags.restricted
    if checked.observed is not None and leaves_lags_out(lags):
        return np.nan
    design = build_design(checked, LinearNull(order), effects[0], roles.sources(plain, order))
    blocks = blocks_of(design, [[cause] for cause in roles.causes], roles.tested(plain))
    return block_sizes(LinearFit(checked, design), effects, blocks, len(lags.cause), lags.scan)


def _test(
    checked: CheckedSeries,
    lags: Lags,
    roles: Roles,
    effects: list[int],
    causes: list[int],
    found: Array,
) -> None:
    """Write the log p-values of some causes of some effects, and any sizes that are free."""
    n_tested = len(lags.for_test().cause)
    for members, fit in checked_fits(checked, lags, effects, roles):
        blocks = blocks_of(fit.design, [[cause] for cause in causes], roles.tested(lags))
        found[0, np.c_[causes], members] = block_logs(fit, members, blocks, n_tested, lags.scan)
        if is_plain(fit.design, lags):
            found[1:, np.c_[causes], members] = block_sizes(
                fit, members, blocks, n_tested, lags.scan
            )
