"""Which other series each pair of a network conditions on."""

from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries, with_gaps_bridged
from sklearn_causality._inference.lag_choice import NeededColumns, ScreenedPast
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.terms import TimeTerm
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import orthonormalise, residuals, sum_of_squares
from sklearn_causality._numerics.relevance import Relevance
from sklearn_causality._tables.history import History, read_history
from sklearn_causality._tables.lags import Lags, OpenLags
from sklearn_causality._tables.series import SeriesSet

# Each round of filling a series' gaps with its fit shrinks their harm by their share of the rows.
_IMPUTATIONS = 4
# Among more series, searching the measure's grid for each idle cause takes a third of the time.
_MOST_SEARCHED_SERIES = 8


def conditions_on_all(series: SeriesSet, request: Lags | OpenLags, procedure: Procedure) -> bool:
    """Tell whether a pair's side information can simply be every other series."""
    places = list(range(len(series.names)))
    if len(_overlapping(series, with_gaps_bridged(series), int(series.counts.argmax()))) < len(
        places
    ):
        return False
    # Given all the others, no member of an identity has anything to add.
    if len(places) > 2 and series.distinct(places) != places:
        return False
    if isinstance(request, Lags):
        rows_a_column, order = tuned.ROWS_PER_COLUMN, request.null
    else:
        rows_a_column, order = tuned.ROWS_PER_GIVEN_COLUMN, 1 + tuned.LAG_MARGIN
    if series.timeline.grouped:
        if len(places) > tuned.MOST_GIVEN_IN_GROUPS:
            return False
        rows_a_column = tuned.ROWS_PER_INSTRUMENT
    roomy = procedure.least_squares and rows_a_column * order * len(places) <= len(series.values)
    return roomy or len(series.names) <= 3


class SideInformation(NamedTuple):
    """A cause's side information, and the log Bayes factor that the choice found for the cause.

    ``lags`` replace automatic ones, where the choice found that one lag of all series will do. A
    ``minor`` cause is one that the choice passed over, in a wide network.
    """

    given: list[int]
    evidence: float = 0.0
    lags: Lags | None = None
    minor: bool = False


class SideSearch:
    """Chooses, for each pair of a network, the other series whose past predicts the effect."""

    def __init__(self, series: SeriesSet, request: Lags | OpenLags, procedure: Procedure) -> None:
        self.series, self.request, self.procedure = series, request, procedure
        # Scattered gaps in many series would leave no complete row.
        self._bridged = with_gaps_bridged(series)
        self._last: tuple[list[int], ScreenedPast, History] | None = None

    def choose(self, effect: int, causes: list[int]) -> list[SideInformation]:
        """Choose for some causes of one effect.

        The screen runs again without each cause that it chose. Otherwise a cause that merely
        echoes a true driver could crowd it out, and then be credited with its effect.
        """
        series, request, procedure = self.series, self.request, self.procedure
        places = _overlapping(series, self._bridged, effect)
        past = self._past(places, effect)
        if past is None:
            return [SideInformation([]) for _ in causes]
        owners = np.array(places)[past.owners]

        def screened(without: int) -> NeededColumns:
            allowed = owners != without
            return past.needed(tuned.GIVEN_LEVEL, procedure.aspect, procedure.nonlinear, allowed)

        needed, evidence, lags = screened(-1), np.zeros(len(series.names)), None
        if procedure.nonlinear and not request.same_time:
            evidence, one_lag = _joint_evidence(past, needed, owners, len(evidence))
            lags = Lags((1,), 1, 1) if one_lag and request == OpenLags() else None
        jointly = np.argsort(-evidence, kind="stable")[: np.sum(evidence > tuned.CLEAR_EVIDENCE)]
        # Leave the measure's own model five rows a column.
        order = min(int(past.lags.max()), 1 + tuned.LAG_MARGIN)
        room = max(len(past.target) // (tuned.ROWS_PER_TERM * order) - 2, 1)
        # The evidence is about recent lags, and says nothing of a test that leaves those out.
        evidence = evidence * (isinstance(request, OpenLags) or 1 in request.cause)

        def strongest(columns: Array, cause: int) -> list[int]:
            ranked = dict.fromkeys([*jointly.tolist(), *owners[columns].tolist()])
            return [place for place in ranked if place not in (effect, cause)][:room]

        usual, chosen = strongest(needed.columns, -1), []
        explained, taken = (
            _nearly_explained(series, [effect, *usual]),
            {*owners[needed.columns].tolist()},
        )
        wide = len(series.names) > _MOST_SEARCHED_SERIES and isinstance(request, OpenLags)
        in_order, bayes = sorted(usual), evidence.tolist()
        for cause in causes:
            given = in_order
            if cause in taken or explained[cause]:
                given = strongest((screened(cause) if cause in taken else needed).columns, cause)
                given = sorted(_without_identity(series, effect, given, cause))
            minor = wide and cause not in taken and cause not in usual
            chosen.append(SideInformation(given, bayes[cause], lags, minor))
        return chosen

    def _past(self, places: list[int], effect: int) -> ScreenedPast | None:
        """Screen the history of some series, which the effects that follow may share."""
        series, request = self._bridged, self.request
        if self._last is None or self._last[0] != places:
            order = min(longest_order(series, places, 4), tuned.MOST_GIVEN_LAGS)
            history = read_history(
                series, places, request.null if isinstance(request, Lags) else order
            )
            if history is None:
                return None
            past = ScreenedPast(history, history.order, 0, request.same_time)
            self._last = places, past, history
        return self._last[1].of(self._last[2], places.index(effect), self._time_of(effect))

    def _time_of(self, effect: int) -> tuple[TimeTerm, ...]:
        """Return the terms of time that a linear test will hold, so that no series stands in."""
        checks = self.procedure.least_squares and getattr(self.request, "check", True)
        if not checks or self.series.timeline.grouped:
            return ()
        # Charged as among all series, so that these are terms which any of its questions finds.
        own = self.series.part([effect])
        return CheckedSeries(own, own.standard[0], n_asked=len(self.series.names)).own[0].time


def _joint_evidence(
    past: ScreenedPast, needed: NeededColumns, owners: Array, n_series: int
) -> tuple[Array, bool]:
    """Return each series' evidence in a Gaussian process, and whether one lag of all will do.

    In a flow, a long past of the other series stands in for a cause, and hides its link. So the
    order is judged with the causes in the model: one lag will do if it forecasts better than the
    screen does with all its lags, and no cause owes its place to an older lag that it echoes.
    """
    # Older lags join only for a series that acts through them alone. Others would take evidence
    # away from the series whose past they repeat.
    points, chosen = past.screen.points, needed.columns
    latest = chosen[past.lags[chosen] == 1]
    recent = owners[np.append(latest, past.effect)]
    columns = np.union1d(np.flatnonzero(past.lags == 1), chosen[~np.isin(owners[chosen], recent)])
    process = Relevance(points[:, columns], past.target, owners[columns], n_series)
    clear = np.flatnonzero(
        process.used & (process.evidence[owners[columns]] > tuned.CLEAR_EVIDENCE)
    )
    error = process.error * np.exp(tuned.WIDTH_OPTIMISM * process.widths_a_row)
    if error > needed.noise or (past.lags[columns[clear]] > 1).any():
        return process.evidence, False
    for at in clear[columns[clear] != past.effect].tolist():
        older = (past.lags > 1) & (owners != owners[columns[at]])
        likeness = points[:, columns[at]] @ points * older
        source = np.abs(likeness).argmax()
        if (
            process.loss_with(at, np.sign(likeness[source]) * points[:, source])
            < tuned.CLEAR_EVIDENCE
        ):
            return process.evidence, False
    return process.evidence, True


def _nearly_explained(series: SeriesSet, places: list[int]) -> Array:
    """Mark the series that may be blends of some others."""
    values = series.standard[0]
    if series.has_gaps:
        values = values[~np.isnan(values[:, places]).any(axis=1)]
    if series.symbols or len(values) <= len(places):
        return np.ones(len(series.names), dtype=bool)
    known = ~np.isnan(values)
    values, basis = (
        np.where(known, values, 0),
        np.column_stack([np.ones(len(values)), values[:, places]]),
    )
    basis = orthonormalise(basis)[1]
    errors = residuals(basis, values)
    for _ in range(_IMPUTATIONS * series.has_gaps):
        errors = residuals(basis, errors * known)
    return sum_of_squares(errors * known) <= 0.01 * sum_of_squares(values)


def _overlapping(series: SeriesSet, bridged: SeriesSet, effect: int) -> list[int]:
    """Return the effect and the series that, all together, leave it more than half of its rows."""
    if not series.has_gaps:
        return list(range(len(series.names)))
    known = ~np.isnan(bridged.values)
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
