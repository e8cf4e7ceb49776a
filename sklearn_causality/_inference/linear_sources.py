"""The linear measure and its test for single lags of many series, given an effect's parents."""

from contextlib import suppress

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_blocks import Sizes, with_logs
from sklearn_causality._inference.linear_extension import ExtendedFit
from sklearn_causality._inference.linear_fit import AlikeFits, LinearFit
from sklearn_causality._inference.linear_null import Roles, checked_fits
from sklearn_causality._inference.linear_test import block_scores
from sklearn_causality._inference.result import UntestableError
from sklearn_causality._inference.wald_test import log_pvalues, wald
from sklearn_causality._numerics.blocks import Blocks
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import log_ratio
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.question import Source, Sources

_CELLS_AT_ONCE = 2**20


def all_sources(checked: CheckedSeries, questions: list[Sources]) -> list[Array] | None:
    """Return the results of a fast path for each question, [result, source]."""
    if checked.series.timeline.grouped:
        return None
    values = np.nan_to_num(checked.near.T)
    return [_results(checked, values, question) for question in questions]


def _results(checked: CheckedSeries, values: Array, question: Sources) -> Array:
    effect, parents, tested = question
    logs = np.full(len(tested), np.nan)
    sizes = np.full((len(Sizes._fields), len(tested)), np.nan)
    places = [effect, *sorted({place for place, _ in parents} - {effect})]
    series = checked.series.select(effect, places[1:], [])
    known = [checked.own[place] for place in places]
    own = CheckedSeries(
        series, checked.values[:, places], known, (), len(places) + 1, tuple(checked.time)
    )
    lags = question.lags_for((-1, 1), checked.series.names)
    roles = Roles(series.names, list(range(len(places))), [])
    with suppress(TooFewRowsError, UntestableError):
        fit = next(checked_fits(own, lags, [0], roles))[1]
        column = {
            (places[at], lag): fit.design.column_of((at, lag)) for at, lag in fit.design.sources
        }
        held = np.array([source in column for source in tested])
        if held.any():
            # The effect's own first lag leads, as the first block says whether a bias applies.
            blocks = np.c_[[column[effect, 1], *(column[at] for at in tested if at in column)]]
            if fit.sound(np.zeros(1)).all():
                scores = block_scores(fit, [0], blocks, 1, False)
                gains, left = scores.scores[1:, 0, 0], (scores.noise * scores.dof)[1:, 0]
                sizes[0, held] = log_ratio(left + gains**2, left, np.array(fit.n_rows))
                sizes[1, held], sizes[2, held] = fit.n_rows, np.sign(gains)
                logs[held] = log_pvalues(wald(scores, np.ones(1, dtype=int)))[1:, 0, 0]
        others = np.flatnonzero(~held)
        for part in row_slices(len(others), max(_CELLS_AT_ONCE // fit.n_rows, 1)):
            extended = _extended(fit, values, [tested[at] for at in others[part]])
            sizes[:, others[part]] = extended.sizes(False)[:, 0]
            logs[others[part]] = extended.logs(False, *np.zeros((2, len(others[part]))))[0]
    sizes[-1] = [lag for _, lag in tested]
    return with_logs(sizes, logs)


def _extended(fit: LinearFit, values: Array, sources: list[Source]) -> ExtendedFit:
    """Extend a fit by each source. For the bias, any lag of a slow series is like the first."""
    places, lags = np.array(sources).T[..., None]
    steps = fit.design.steps
    lagged = values[places, steps - lags] * (steps >= lags)
    columns = np.stack([lagged, values[places, steps] * (lags > 0)], axis=1)
    blocks = Blocks.centred(columns, Runs(0 * steps))
    return ExtendedFit(AlikeFits([fit]), blocks, (1,), slice(0, 1))
