"""Which other series each pair of a network conditions on."""

from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import with_gaps_bridged
from sklearn_causality._inference.lag_choice import ScreenedPast
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.relevance import relevance
from sklearn_causality._tables.history import read_history
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet


def conditions_on_all(series: SeriesSet, request: Lags | OpenLags, procedure: Procedure) -> bool:
    """Tell whether a pair's side information can simply be every other series."""
    places = list(range(len(series.names)))
    if len(_overlapping(series, int(series.counts.argmax()))) < len(places):
        return False
    # Given all the others, no member of an identity has anything to add.
    if len(places) > 2 and series.distinct(places) != places:
        return False
    rows_a_column = tuned.ROWS_PER_INSTRUMENT if series.timeline.grouped else tuned.ROWS_PER_COLUMN
    columns = len(series.names) * (
        request.null if isinstance(request, Lags) else 1 + tuned.LAG_MARGIN
    )
    roomy = procedure.least_squares and rows_a_column * columns <= len(series.values)
    return roomy or len(series.names) <= 3


class SideInformation(NamedTuple):
    """A cause's side information, and the log Bayes factor that the choice found for the cause."""

    given: list[int]
    evidence: float = 0.0


def side_information(
    series: SeriesSet,
    effect: int,
    causes: list[int],
    request: Lags | OpenLags,
    procedure: Procedure,
) -> list[SideInformation]:
    """Choose, for each cause, the other series whose past predicts the effect.

    The screen runs again without each cause that it chose. Otherwise a cause that merely echoes a
    true driver could crowd it out, and then be credited with its effect.
    """
    lags = request if isinstance(request, Lags) else None
    places = _overlapping(series, effect)
    order = (
        min(longest_order(series, places, 4), tuned.MOST_GIVEN_LAGS) if lags is None else lags.null
    )
    history = read_history(series, places, order)
    if history is None:
        return [SideInformation([]) for _ in causes]
    past = ScreenedPast(history, order, places.index(effect))
    owners = np.array(places)[past.owners]

    def screened(without: int) -> Array:
        return past.needed(
            tuned.GIVEN_LEVEL, procedure.aspect, procedure.nonlinear, owners != without
        ).columns

    needed, evidence = screened(-1), np.zeros(len(series.names))
    if procedure.nonlinear:
        # Older lags join only for a series that acts through them alone. Others would take
        # evidence away from the series whose past they repeat.
        recent = [effect, *owners[needed[past.lags[needed] == 1]]]
        columns = np.union1d(
            np.flatnonzero(past.lags == 1), needed[~np.isin(owners[needed], recent)]
        )
        evidence = relevance(
            past.screen.points[:, columns], past.target, owners[columns], len(evidence)
        )
    jointly = np.argsort(-evidence, kind="stable")[
        : np.sum(evidence > tuned.CLEAR_EVIDENCE)
    ].tolist()
    # Leave the measure's own model five rows a column.
    room = max(len(past.target) // (tuned.ROWS_PER_TERM * min(order, 1 + tuned.LAG_MARGIN)) - 2, 1)
    # The evidence is about recent lags, and says nothing of a test that leaves those out.
    applies = lags is None or 1 in lags.cause
    chosen = []
    for cause in causes:
        columns = screened(cause) if cause in owners[needed] else needed
        strongest_first = dict.fromkeys(jointly + owners[columns].tolist())
        given = [place for place in strongest_first if place not in (effect, cause)][:room]
        given = _without_identity(series, effect, given, cause)
        chosen.append(SideInformation(sorted(given), float(evidence[cause]) * applies))
    return chosen


def _overlapping(series: SeriesSet, effect: int) -> list[int]:
    """Return the effect and the series that, all together, leave it more than half of its rows."""
    if not series.has_gaps:
        return list(range(len(series.names)))
    known = ~np.isnan(with_gaps_bridged(series).values)
    places, common = {effect}, known[:, effect]
    for place in np.argsort(-series.counts, kind="stable").tolist():
        if (
            not series.sparse[place]
            and 2 * (common & known[:, place]).sum() > known[:, effect].sum()
        ):
            places.add(place)
            common = common & known[:, place]
    return sorted(places)


def _without_identity(series: SeriesSet, effect: int, given: list[int], cause: int) -> list[int]:
    """Drop the weakest side information that, with other series, adds up to the cause."""

    def adds(others: list[int]) -> bool:
        return cause in series.distinct([*others, cause])

    # A plain copy stays: the cause then really has nothing to add.
    while given and not adds([effect, *given]) and all(adds([place]) for place in (effect, *given)):
        needed = next(
            (at for at in reversed(given) if adds([effect, *(set(given) - {at})])), given[-1]
        )
        given = [place for place in given if place != needed]
    return given
