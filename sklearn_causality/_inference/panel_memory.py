"""The check of a panel's errors for far lags, and for each long group's own terms of time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries, surcharge
from sklearn_causality._inference.describe import describe_time
from sklearn_causality._inference.linear_fit import Design, column_gains
from sklearn_causality._inference.own_charges import Charges
from sklearn_causality._inference.own_model import OwnModel, own_models
from sklearn_causality._inference.own_screen import LINE, OwnRows
from sklearn_causality._inference.panel_average import averaged
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.terms import NO_MEMORY, TimeTerm, time_columns
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import group_bounds


class ErrorScreen:
    """What the errors of a fit show at ``steps``, which count from each group's start.

    Attributes
    ----------
    suspicion : ndarray of shape (n_groups,)
        By how much each group's best shift, cycle or far lag exceeds chance; -inf if it is short.
    """

    def __init__(self, fit: PanelFit, steps: Array) -> None:
        runs = fit.terms.runs
        steps = steps - runs.spread(steps[runs.starts])
        self.suspicion, self._fit = np.full(len(runs), -np.inf), fit
        spans = steps[runs.starts + runs.sizes - 1] + 1
        self._products, self._pairs = np.zeros((2, int(tuned.FAR_SHARE * spans.max()) + 2))
        errors = (runs.unit(fit.errors) * runs.spread(np.sqrt(runs.sizes))).clip(
            -tuned.CLIP, tuned.CLIP
        )
        # Groups of about one length are padded to it and screened together.
        octaves = np.log2(spans).astype(int)
        for octave in np.unique(octaves[runs.sizes >= tuned.FEWEST_SCREENED_STEPS]):
            members = octaves == octave
            rows = runs.spread(members)
            block = np.zeros((members.sum(), spans[members].max()), dtype=np.float32)
            block[runs.spread(members.cumsum() - 1)[rows], steps[rows]] = errors[rows]
            self.suspicion[members] = self._screen(block, runs.sizes[members, None])
        self.suspicion[runs.sizes < tuned.FEWEST_OWN_STEPS] = -np.inf

    def _screen(self, errors: Array, counts: Array) -> Array:
        length, reach = errors.shape[1], int(tuned.FAR_SHARE * errors.shape[1]) + 2
        size = fft.next_fast_len(length + reach, real=True)
        power = np.abs(fft.rfft(errors, size)) ** 2
        products = fft.irfft(power, size)[:, :reach]
        pairs = np.maximum(counts - np.arange(reach), 0)
        # Each term that a group fits takes the same from its errors' every autocorrelation.
        products += len(self._fit.terms.of_groups) * pairs / counts
        self._products[:reach] += products.sum(axis=0)
        self._pairs[:reach] += pairs.sum(axis=0)
        before = np.arange(1, length + 1, dtype=np.float32)
        shifts = errors.cumsum(axis=1) ** 2 / np.maximum(
            before * (1 - before / length), tuned.ROWS_PER_SHIFT
        )
        bar = 2 * np.log(counts[:, 0])
        return np.max(
            [
                shifts.max(axis=1) - tuned.SUSPECT_SHIFT,
                2 * power.max(axis=1) / counts[:, 0] - bar - tuned.SUSPECT_CYCLE,
                (products[:, 2:] ** 2).max(axis=1) / counts[:, 0] - bar - tuned.SUSPECT_FAR_LAG,
            ],
            axis=0,
        )

    def far_lag(self, order: int, held: tuple[int, ...]) -> int:
        """Return the lag beyond ``order`` that the groups together need most; 0 for none."""
        reach = len(self._products)
        if reach <= order + 1:
            return 0
        charges = Charges(self._pairs, self._pairs, 0.0).of_far_lags(order + 1, reach)
        pairs = self._pairs[order + 1 :]
        runs = self._fit.terms.runs
        # Least squares misses the slopes by about the inverse of the groups' length.
        doubt = 1 + tuned.FAR_DOUBT * pairs * (len(runs) / runs.n_rows) ** 2
        margins = self._products[order + 1 :] ** 2 / np.maximum(pairs, 1) / doubt - charges
        margins[[lag - order - 1 for lag in held if order < lag < reach]] = -np.inf
        return int(order + 1 + margins.argmax()) * bool(margins.max() > 0)


class OwnTerms(NamedTuple):
    """Columns on all rows that each group fits for itself, the rows to leave out, and words."""

    columns: Array
    unsettled: tuple[int, ...]
    words: str


# Lays terms out on the table in which they were found, or on one that goes on for longer.
Own = Callable[[CheckedSeries], OwnTerms]


def shared_time(checked: CheckedSeries) -> list[Own]:
    """Return the terms of time that the groups' average needs, if there are any."""
    series, moment = checked.series, checked.series.timeline.moment
    length = len(moment) // len(series.timeline.labels)
    if length < tuned.FEWEST_OWN_STEPS:
        return []
    average = replace(averaged(series, checked.values), controls={})
    time = CheckedSeries.of(average).time[: length // (3 * tuned.ROWS_PER_TERM)]
    # A straight line is the same for all but for its slope, which the groups' trends see to.
    if {*time} <= {LINE}:
        return []
    words = f"{', '.join(describe_time(time, average))}, with a size for each group"
    return [partial(by_moment, time, words)]


def by_moment(time: list[TimeTerm], words: str, checked: CheckedSeries) -> OwnTerms:
    """Lay out terms of time that all groups have."""
    moment = checked.series.timeline.moment
    straddling = np.zeros(moment.max() + 1, dtype=bool)
    for term in time:
        straddling[term.unsettled(tuned.OWN_ORDER)] = True
    columns = np.array(time_columns(time, np.arange(len(straddling)))).take(moment, axis=1)
    return OwnTerms(columns, tuple(np.flatnonzero(straddling[moment]).tolist()), words)


def own_terms(checked: CheckedSeries, design: Design, fit: PanelFit, suspicion: Array) -> list[Own]:
    """Search the own models of long groups, beyond what they share.

    Those whose errors are suspect are searched. So are a few ordinary ones, if the lags could have
    hidden their terms; where those have some too, the search goes on through the rest.
    """
    terms, steps, long = fit.terms, design.steps, np.flatnonzero(np.isfinite(suspicion))
    runs, suspect = terms.runs, suspicion[long] > 2 * np.log(len(suspicion))
    rest = long[~suspect] if len(long) and _lags_can_hide(design, fit) else long[:0]
    if not len(rest) and not suspect.any():
        return []
    values = checked.filled.T[design.places].take(steps, axis=1)
    values = np.where(values == values, terms.net(np.nan_to_num(values)), np.nan)

    def search(groups: Array) -> list[tuple[Array, list[OwnModel]]]:
        parts = [slice(runs.starts[at], runs.starts[at] + runs.sizes[at]) for at in groups]
        models = _own_models([(values[:, part], steps[part]) for part in parts]) if parts else []
        return [(steps[part], own) for part, own in zip(parts, models, strict=True) if _need(own)]

    found = search(long[suspect])
    rest = rest[np.argsort(np.abs(suspicion[rest] - np.median(suspicion[long])))]
    done, size = 0, tuned.FIRST_SEARCHED
    while len(batch := rest[done : done + size]):
        needy = search(batch)
        if len(needy) <= tuned.FRUITFUL_SHARE * len(batch):
            break
        found, done, size = found + needy, done + size, 2 * size
    timeline = checked.series.timeline
    by_label = {
        timeline.labels[timeline.group[rows[0]]]: (timeline.place[rows], own) for rows, own in found
    }
    return [partial(_laid_out, by_label)] if found else []


def _lags_can_hide(design: Design, fit: PanelFit) -> bool:
    """Tell whether the effect's own lags nearly cancel some frequency, such as a shift's."""
    slopes = -fit.pooled.contrast[design.n_fixed : -1]
    own = np.flatnonzero(design.owners[: len(slopes)] == 0)
    turn = np.exp(-1j * np.linspace(0, np.pi, tuned.CROWD_FREQUENCIES))
    response = 1 - slopes[own] @ column_gains(
        design.lags[own, None], design.decays[own, None], turn
    )
    return bool(np.abs(response).min() < tuned.HIDING_RESPONSE)


def _need(models: list[OwnModel]) -> bool:
    """Tell whether a group's series need more than near lags and a trend."""
    return models[0].memory != NO_MEMORY or any({*each.time} - {LINE} for each in models)


def _own_models(groups: list[tuple[Array, Array]]) -> list[list[OwnModel]]:
    """Search some groups together; each is its series, [series, row], and its steps."""
    n_series, length = len(groups[0][0]), max(steps[-1] - steps[0] + 1 for _, steps in groups)
    values, place = np.full((len(groups), n_series, length), np.nan), np.arange(length)
    for block, (series, steps) in zip(values, groups, strict=True):
        spread = np.sqrt(np.fmax(series**2, 0).mean(axis=1, keepdims=True))
        block[:, steps - steps[0]] = series / np.where(spread > 1e-9, spread, np.inf)
    values = values.reshape(-1, length)
    observed = ~np.isnan(values)
    rows = OwnRows(np.nan_to_num(values), None if observed.all() else observed, place, 0 * place)
    models = own_models(rows, surcharge(n_series))
    return [models[at : at + n_series] for at in range(0, len(models), n_series)]


def _laid_out(found: dict[Any, tuple[Array, list[OwnModel]]], checked: CheckedSeries) -> OwnTerms:
    """Put each group's first term in one column, its second in the next, and so on.

    ``found`` has the places in each group on which its models were searched, and those.
    """
    timeline, effect = checked.series.timeline, np.nan_to_num(checked.filled[:, 0])
    listed, unsettled = [], []
    for label, start, size in zip(timeline.labels, *group_bounds(timeline.group), strict=True):
        if label not in found:
            continue
        rows, steps, models = start + np.arange(size), start + found[label][0], found[label][1]
        memory, own = models[0].memory, effect[rows]
        ranked = (term for terms in zip_longest(*(each.time for each in models)) for term in terms)
        time = [term for term in dict.fromkeys(ranked) if term]
        columns = [own[np.maximum(np.arange(len(rows)) - lag, 0)] for lag in memory.far_lags]
        columns += memory.means(own, 0 * rows) + time_columns(time, rows - steps[0])
        listed.append((rows, columns[: len(steps) // tuned.ROWS_PER_TERM]))
        later = range(steps[0], steps[-1] + 1)
        unsettled += [step for term in time for step in later[term.unsettled(tuned.OWN_ORDER)]]
        unsettled += rows[: max(memory.far_lags, default=0)].tolist()
    matrix = np.zeros((max(len(columns) for _, columns in listed), len(effect)))
    for rows, columns in listed:
        matrix[: len(columns), rows] = columns
    words = f"shifts, cycles or seasons of their own in {len(found)} of the groups"
    return OwnTerms(matrix, tuple(unsettled), words)
