"""The linear part of every null model, and the check that makes it grow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.lag_order import longest_order
from sklearn_causality._inference.own_charges import chi_square_at
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.terms import NO_MEMORY, Memory, TimeTerm, time_columns
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import centre_groups, group_bounds, lagged_view
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    orthonormalise,
    residuals,
    sum_of_squares,
    whitener,
)
from sklearn_causality._tables.columns import gather
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import Source, past_sources
from sklearn_causality._tables.rows import refuse_oversize, too_few_rows
from sklearn_causality._tables.series import SeriesSet

TOO_SMOOTH = (
    "The past of {} predicts it almost exactly, as after a steep filter or repeated summing, so "
    "no p-value would hold. Test the unfiltered series, keep only every few rows, or take "
    "differences. For the measure alone, fix the null model with lags=Lags(...)."
)


@dataclass(frozen=True)
class LinearNull:
    """What a test conditions on.

    Attributes
    ----------
    order : int
        The near lags, of the effect and of each given series.
    memory : Memory
        The effect's own far lags and moving averages.
    time : tuple of TimeTerm
        Trends, level shifts and cycles.
    unsettled : tuple of int
        The steps that are left out, since the effect's lags there straddle a shift of its own.
    chosen : tuple of (int, float)
        The series that asked for terms of time, each with the number of its slow columns.
    required : frozenset of Source, or None
        The sources that a row must have observed, while others may be filled in; None for all.
    """

    order: int
    memory: Memory = NO_MEMORY
    time: tuple[TimeTerm, ...] = ()
    unsettled: tuple[int, ...] = ()
    chosen: tuple[tuple[int, float], ...] = ()
    required: frozenset[Source] | None = None

    def later_by(self, steps: int) -> "LinearNull":
        """Express the model in steps that are counted from ``steps`` earlier."""
        time = tuple(term.later_by(steps) for term in self.time)
        return replace(self, time=time, unsettled=tuple(step + steps for step in self.unsettled))


@dataclass(frozen=True)
class Design:
    """The columns of a null model and of the cause, on the rows that a test uses.

    Attributes
    ----------
    steps : ndarray of shape (n_rows,)
        The rows.
    matrix : ndarray of shape (n_rows, n_columns)
        Controls and terms of time; the effect's own memory; the ``sources``; and then the present
        of each of ``places``.
    n_fixed : int
        The number of leading columns that no series' shock can move.
    owners, lags, decays : ndarray of shape (n_columns - n_fixed - n_places,)
        For each other column: its series among ``places``, its lag, and its decay if it has one.
    """

    null: LinearNull
    places: list[int]
    sources: list[Source]
    steps: Array
    matrix: Array
    n_fixed: int
    owners: Array
    lags: Array
    decays: Array

    @property
    def width(self) -> int:
        """The number of predictors."""
        return self.matrix.shape[1] - len(self.places)


def build_design(
    checked: CheckedSeries, null: LinearNull, effect: int, sources: list[Source]
) -> Design:
    """Gather the columns, without crossing a recording's start or a gap that cannot be bridged."""
    series, timeline, memory = checked.series, checked.series.timeline, null.memory
    far = [(effect, lag) for lag in memory.far_lags]
    reach = max(lag for _, lag in far + sources)
    refuse_oversize(series, reach, len(sources) + checked.controls.shape[1], len(sources))
    usable = timeline.place >= reach
    if checked.controls.size:
        usable &= ~np.isnan(checked.controls).any(axis=1)
    for step in null.unsettled:
        usable[step : step + 1] &= step < 0
    if checked.observed is not None:
        bridged = checked.observed if null.required is None else ~np.isnan(checked.near)
        for place, lag in sources:
            usable[lag:] &= bridged[: len(usable) - lag, place]
        for place, lag in [(effect, 0), *far, *(null.required or ())]:
            usable[lag:] &= checked.observed[: len(usable) - lag, place]
    steps = np.flatnonzero(usable)
    if len(steps) < len(sources) + 3:
        raise too_few_rows(series, reach, len(steps), len(sources) + 1)

    own = checked.filled[:, effect]
    fixed = [column[steps] for column in checked.controls.T] + time_columns(null.time, steps)
    fixed += [start[steps] for start in memory.starts(timeline.place)]
    extra = fixed + [mean[steps] for mean in memory.means(own, timeline.group)]
    places = sorted({effect, *(place for place, _ in sources)})
    matrix = np.empty((len(steps), len(extra) + len(far) + len(sources) + len(places)), order="F")
    for column, values in enumerate(extra):
        matrix[:, column] = values
    present = [(place, 0) for place in places]
    gather(checked.filled, far + sources + present, steps, matrix[:, len(extra) :])
    if checked.observed is not None:
        # Another series' present only serves to estimate a bias, for which its past will do.
        last = gather(checked.filled, [(place, 1) for place in places], steps)
        now = matrix[:, -len(places) :]
        np.copyto(now, np.nan_to_num(last), where=np.isnan(now))
    owners, lags = np.array([(effect, 1)] * len(memory.decays) + far + sources).T
    decays = np.append(memory.decays, np.zeros(len(far) + len(sources)))
    return Design(
        null,
        places,
        sources,
        steps,
        matrix,
        len(fixed),
        np.searchsorted(places, np.asarray(owners)),
        lags,
        decays,
    )


class LinearFit:
    """Every series regressed on a design: a vector autoregression with the null model's terms.

    Attributes
    ----------
    kept : ndarray of int
        The columns that do not depend on earlier ones.
    basis, weights : ndarray
        An orthonormal basis, which is the design times ``weights``.
    explained, errors : ndarray
        Each series' coordinates in the basis, and what they leave.
    """

    def __init__(self, checked: CheckedSeries, design: Design) -> None:
        self.design, self.group = design, checked.series.timeline.group[design.steps]
        self.n_means = len(group_bounds(self.group)[0])
        centre_groups(design.matrix, self.group)
        columns, present = design.matrix[:, : design.width], design.matrix[:, design.width :]
        self.kept, self.basis, self.weights = orthonormalise(columns, least=NEGLIGIBLE)
        self.explained = self.basis.T @ present
        self.errors = present - self.basis @ self.explained
        self.dof = len(design.steps) - self.n_means - len(self.kept)
        if self.dof < 2:
            n_parameters = len(self.kept) + self.n_means
            raise too_few_rows(
                checked.series, int(design.lags.max()), len(design.steps), n_parameters
            )

    @cached_property
    def noise(self) -> Array:
        """Each series' error variance."""
        return sum_of_squares(self.errors) / self.dof

    @cached_property
    def coefficients(self) -> Array:
        """The coefficients, [column, series]."""
        return self.weights @ self.explained


@dataclass(frozen=True)
class Roles:
    """The series that are conditioned on, and those whose lags are tested; a network has both."""

    conditions: list[int]
    causes: list[int]

    @classmethod
    def of(cls, series: SeriesSet, lags: Lags) -> "Roles":
        """Take the informative series of one question."""
        conditions = [place for place in series.informative if place in series.conditions]
        return cls(conditions, series.testable(lags))

    def sources(self, lags: Lags, order: int) -> list[Source]:
        """List the conditioning sources, the tested ones, and then the causes' other lags.

        Those are in no model that is tested. They keep the fit free of which series is the cause.
        """
        tested = self.tested(lags)
        past = past_sources(self.causes, order)
        others = [source for source in past if source not in tested]
        conditioning = past_sources(self.conditions, order)
        return conditioning + (others + tested if lags.same_time else tested + others)

    def tested(self, lags: Lags) -> list[Source]:
        """List the tested sources, lag by lag."""
        return [(place, lag) for lag in lags.for_test().cause for place in self.causes]


def first_null(checked: CheckedSeries, lags: Lags, effect: int, most: int) -> LinearNull:
    """Start a null model from the lags that were set and the series' own models."""
    if not lags.check:
        return LinearNull(lags.null)
    own, order, n_rows = checked.own[effect], lags.null, len(checked.values)
    refuse_too_smooth(checked, lags, [effect])
    if not lags.scan:
        order = max(order, min(order + tuned.LAG_MARGIN, n_rows // tuned.ROWS_PER_MARGIN_LAG, most))
    if own.narrow_band:
        # A few lags leave such a series' errors small, but far from white.
        order = max(order, min(tuned.SMOOTHNESS_LAGS, most))
    # The terms of time may take half of the degrees of freedom that the lags leave.
    n_usable = n_rows if checked.observed is None else int(checked.observed.all(axis=1).sum())
    n_lags = order * len(checked.series.informative) + len(own.memory.far_lags)
    room = (n_usable - max((order, *own.memory.far_lags)) - n_lags) // 2
    widths = accumulate(1 + (term.kind == "cycle") for term in checked.time)
    steps = range(n_rows)
    return LinearNull(
        order,
        own.memory.beyond(order),
        tuple(term for term, width in zip(checked.time, widths, strict=True) if width <= room),
        tuple(step for term in own.time for step in steps[term.unsettled(tuned.OWN_ORDER)]),
        checked.chosen,
    )


def checked_fits(
    checked: CheckedSeries, lags: Lags, effects: Sequence[int], roles: Roles
) -> Iterator[tuple[list[int], LinearFit]]:
    """Grow each effect's null model until its errors pass; yield the effects that share a fit."""
    most = _most_lags(checked, lags)
    pending = {effect: first_null(checked, lags, effect, most) for effect in effects}
    while pending:
        first, null = next(iter(pending.items()))
        alike = [first]
        if null.memory == NO_MEMORY:
            alike = [
                each
                for each in pending
                if pending[each] == null and _same_gaps(checked, each, first)
            ]
        for effect in alike:
            del pending[effect]
        sources = roles.sources(lags, null.order)
        if lags.check and null.required is None and _gaps_are_costly(checked, first, sources):
            pending |= {each: _with_required(checked, null, each, sources) for each in alike}
            continue
        fit = LinearFit(checked, build_design(checked, null, first, sources))
        orders = _needed_orders(checked, fit, alike, most)
        for effect, order in zip(alike, orders, strict=True):
            if order > null.order:
                pending[effect] = replace(
                    null, order=order, memory=null.memory.beyond(order), required=None
                )
        if passed := [effect for effect in alike if effect not in pending]:
            yield passed, fit


def fit_of_question(checked: CheckedSeries, lags: Lags) -> tuple[CheckedSeries, LinearFit]:
    """Check the null model of one question; return the series as they are tested, and the fit."""
    roles = Roles.of(checked.series, lags)
    if lags.check and not lags.same_time:
        checked = checked.whitened(tuple(at for at in roles.causes if checked.own[at].narrow_band))
    return checked, next(checked_fits(checked, lags, [0], roles))[1]


def null_of_question(checked: CheckedSeries, lags: Lags) -> LinearNull:
    """Check the null model of one question, with no fit if the series' own models settle it."""
    null = first_null(checked, lags, 0, _most_lags(checked, lags))
    if checked.observed is None and _own_model_suffices(checked, null):
        return null
    return fit_of_question(checked, lags)[1].design.null


def _most_lags(checked: CheckedSeries, lags: Lags) -> int:
    """Return the order to which a null model may grow."""
    if not lags.check:
        return lags.null
    series = checked.series
    bridged = series if checked.observed is None else replace(series, values=checked.near)
    return longest_order(bridged, series.informative, len(series.informative))


def _own_model_suffices(checked: CheckedSeries, null: LinearNull) -> bool:
    """Tell whether all lags are checked already: there is no given series, and own ones were."""
    return len(checked.series.informative) == 2 and null.order >= tuned.OWN_ORDER


def refuse_too_smooth(checked: CheckedSeries, lags: Lags, places: Sequence[int]) -> None:
    """Refuse series whose fit is so ill-conditioned that it would say nothing, or nonsense."""
    for place in places if lags.check else ():
        if checked.own[place].too_smooth:
            raise UntestableError(TOO_SMOOTH, checked.series.names[place])


def _same_gaps(checked: CheckedSeries, first: int, second: int) -> bool:
    observed = checked.observed
    return observed is None or np.array_equal(observed[:, first], observed[:, second])


def _gaps_are_costly(checked: CheckedSeries, effect: int, sources: list[Source]) -> bool:
    """Tell whether bridging gaps would save more than a few rows."""
    if checked.observed is None:
        return False
    complete, bridged = checked.observed[:, effect].copy(), checked.observed[:, effect].copy()
    known = ~np.isnan(checked.near)
    for place, lag in sources:
        complete &= np.roll(checked.observed[:, place], lag)
        bridged &= np.roll(known[:, place], lag)
    return bool(complete.sum() < (1 - tuned.AFFORDABLE_LOSS) * bridged.sum())


def _with_required(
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
    design = fit.design
    gram, target = design.matrix.T @ design.matrix, design.places.index(effect)
    owners = np.append(np.full(design.n_fixed, target), design.owners)
    gains = np.zeros(design.width)
    for series in range(len(design.places)):
        used = np.flatnonzero((owners == target) | (owners == series))
        weights = whitener(gram[used[:, None], used])[1]
        explained = weights.T @ gram[used, design.width + target]
        noise = (
            gram[-len(design.places) + target, design.width + target] - explained @ explained
        ) / fit.dof
        squared_t = (weights @ explained) ** 2 / (abs(noise) * sum_of_squares(weights.T) + 1e-300)
        gains[used[owners[used] == series]] = squared_t[owners[used] == series]
    return gains[-len(design.sources) :]


def _needed_orders(
    checked: CheckedSeries, fit: LinearFit, effects: list[int], most: int
) -> list[int]:
    """Return the order that each effect needs for its errors to be free of older innovations."""
    order = fit.design.null.order
    count = min(tuned.CHECKED_LAGS, most - order)
    if count < 1 or _own_model_suffices(checked, fit.design.null):
        return [order] * len(effects)
    columns = np.searchsorted(fit.design.places, effects)
    errors = np.zeros((len(checked.values), len(effects)), dtype=np.float32)
    scaled = fit.errors[:, columns] / np.sqrt(fit.noise[columns] + 1e-20)
    errors[fit.design.steps] = scaled.clip(-tuned.CLIP, tuned.CLIP)
    errors = errors[order + count :]
    # [lag, series, row], the lags running from order + 1 up.
    older = lagged_view(checked.innovations, order + count)[:, order + 1 :].transpose(1, 0, 2)
    squares = (older @ errors) ** 2
    # The level is shared among all pairs of series, and falls with the lag's distance.
    charges = chi_square_at(
        tuned.ORDER_LEVEL / older.shape[1] ** 2 / np.arange(1, count + 1) ** 1.5
    )
    orders = [order] * len(effects)
    # A cause that echoes a lag hides part of it, so those that come near are scored net of the fit.
    near = squares > tuned.LEAST_VISIBLE_SHARE * charges[:, None, None] * len(scaled)
    for step, series, at in zip(*np.nonzero(near), strict=True):
        lag = order + 1 + int(step)
        net = residuals(fit.basis, np.roll(checked.innovations[series], lag)[fit.design.steps])
        products = net * scaled[:, at]
        if products.sum() ** 2 > charges[step] * max(products @ products, 1.0):
            orders[at] = max(orders[at], min(lag + 1, most))
    return orders
