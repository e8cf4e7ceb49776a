"""The default test of the linear measures, for one question or for many that share a fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.describe import describe_null
from sklearn_causality._inference.linear_fit import Fits, LinearFit
from sklearn_causality._inference.linear_null import Roles, fit_of_question, refuse_too_smooth
from sklearn_causality._inference.panel_average import (
    ON_AVERAGE,
    TOO_FEW_DATES,
    lags_for_average,
    views_of,
)
from sklearn_causality._inference.panel_null import null_of_question
from sklearn_causality._inference.panel_test import ScoredPanel, panel_test, scores_of_question
from sklearn_causality._inference.result import NOTHING_TO_TEST, Result, cautions_of
from sklearn_causality._inference.wald_test import (
    Scores,
    at_usual_leverage,
    corrections,
    describe_directions,
    log_pvalues,
    nested_ends,
    wald,
    with_leverage,
    with_share,
)
from sklearn_causality._numerics.device import Array, row_slices
from sklearn_causality._numerics.least_squares import weighted_grams
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet

# The cells of the blocks that are worked on at once, so that they stay in the cache.
_CELLS_AT_ONCE = 2**17


class ScoredQuestion(NamedTuple):
    """The series as tested, their fit, the tested columns that add anything, and their scores."""

    checked: CheckedSeries
    fit: LinearFit
    columns: Array
    scores: Scores

    @property
    def directions(self) -> Array:
        """The tested columns, net of the null model and orthonormal: [column, row]."""
        return self.fit.basis.T[np.searchsorted(self.fit.kept, self.columns)]

    def sign(self, count: int) -> int:
        """Return the sign of the sum of the slopes of the first ``count`` tested columns."""
        return int(np.sign(self.unmix(count).sum(axis=0) @ self.scores.scores[0, 0, :count]))

    def delay(self, count: int) -> int:
        """Return the lag whose slope is the clearest among the same."""
        unmix, design = self.unmix(count), self.fit.design
        squared_t = (unmix @ self.scores.scores[0, 0, :count]) ** 2 / np.vecdot(unmix, unmix)
        return int(design.lags[self.columns[squared_t.argmax()] - design.n_fixed])

    def unmix(self, count: int) -> Array:
        """Return what turns the scores of the first ``count`` tested columns into slopes."""
        columns = self.columns[:count]
        return self.fit.weights[columns][:, np.searchsorted(self.fit.kept, columns)]


def score_question(checked: CheckedSeries, lags: Lags) -> ScoredQuestion | None:
    """Check a question's null model and score its cause; None if that cannot add anything."""
    tested = Roles.of(checked.series, lags).tested(lags)
    if not tested or checked.series.constant[0]:
        return None
    checked, fit = fit_of_question(checked, lags)
    design = fit.design
    first = design.column_of(tested[0])
    block = fit.kept[fit.kept >= first]
    columns = block[block < first + len(tested)]
    if not len(columns):
        return None
    return ScoredQuestion(
        checked, fit, columns, block_scores(fit, [0], block[None], len(columns), lags.same_time)
    )


class Outcome(NamedTuple):
    """A result, and the scores of each form in which its question was tested."""

    result: Result
    scored: tuple[ScoredQuestion | ScoredPanel, ...] = ()


def linear_test(series: SeriesSet, lags: Lags, measure: float) -> Outcome:
    """Test a linear link. A ``measure`` of 0 or infinity, from an exact model, decides it."""
    if measure in (0, np.inf):
        if not series.timeline.grouped:
            refuse_too_smooth(CheckedSeries.of(series), lags, [0])
        name = "none, as the cause predicts the effect exactly" if measure else NOTHING_TO_TEST
        return Outcome(
            Result(float(not measure), -measure, test=name, warnings=cautions_of(series))
        )
    if not series.timeline.grouped:
        result, scored = _one_recording(CheckedSeries.of(series), lags)
        return Outcome(replace(result, warnings=cautions_of(series)), scored)
    shares, views = zip(*views_of(series), strict=True)
    results, by_view = zip(*(_of_view(view, lags) for view in views), strict=True)
    logs = with_share(np.array([result.log_pvalue for result in results]), np.array(shares))
    result = replace(
        results[int(logs.argmin())],
        pvalue=float(np.exp(logs.min())),
        log_pvalue=float(logs.min()),
        warnings=cautions_of(series),
    )
    return Outcome(result, sum(by_view, ()))


def _of_view(view: SeriesSet, lags: Lags) -> Outcome:
    if not view.testable(lags):
        return Outcome(Result(1.0, 0.0, test=NOTHING_TO_TEST))
    if view.timeline.grouped:
        null = null_of_question(view, lags)
        if (scores := scores_of_question(null)) is None:
            return Outcome(Result(1.0, 0.0, test=NOTHING_TO_TEST, null_model=null.words))
        return Outcome(panel_test(null, scores, lags.scan), (ScoredPanel(null, scores),))
    try:
        result, scored = _one_recording(CheckedSeries.of(view), lags_for_average(view, lags))
    except TooFewRowsError:
        return Outcome(Result(1.0, 0.0, test=TOO_FEW_DATES))
    return Outcome(replace(result, test=result.test + ON_AVERAGE), scored)


def _one_recording(checked: CheckedSeries, lags: Lags) -> Outcome:
    scored = score_question(checked, lags)
    if scored is None:
        return Outcome(Result(1.0, 0.0, test=NOTHING_TO_TEST))
    design, scores = scored.fit.design, scored.scores
    tested_lags = design.lags[scored.columns - design.n_fixed]
    ends = nested_ends(tested_lags, lags.scan)
    tests = wald(scores, ends)
    logs = log_pvalues(tests)[0, 0]
    best = int(logs.argmin())
    count = ends[best]
    result = Result(
        float(np.exp(logs[best])),
        float(logs[best]),
        float(tests.statistic[0, 0, best]),
        "robust Wald test"
        + f" at order {tested_lags[count - 1]}, allowing for the {len(ends)} orders tried"
        * (len(ends) > 1),
        (int(count), float(tests.dof[0, 0, best])),
        n_samples=len(design.steps),
        sign=scored.sign(count),
        delay=scored.delay(count),
        null_model=describe_null(scored.checked, design.null, lags),
    )
    return Outcome(result, (scored,))


def block_scores(
    fit: LinearFit | Fits,
    effects: list[int],
    blocks: Array,
    n_tested: int,
    unbiased: bool,
    slow: tuple[Array, ...] = (),
) -> Scores:
    """Score each block of columns, net of all the others, for each effect: [..., block, effect].

    ``blocks`` has a row of column numbers for each cause. The first ``n_tested`` are tested, and
    the rest are in neither model. ``slow`` has the last arguments of :func:`corrections`.
    """
    design, n_rows, dof = fit.design, np.asarray(fit.n_rows), np.asarray(fit.dof)
    targets, shape = np.searchsorted(design.places, effects), (*n_rows.shape, *blocks.shape, -1)
    coordinates = fit.coordinates(blocks).reshape(*n_rows.shape, blocks.size, -1)
    errors = fit.errors.mT.take(targets, axis=-2)
    gains = (coordinates @ fit.explained[..., targets]).reshape(shape).mT
    covariance = (errors @ fit.errors).mT / dof[..., None, None]
    products, slow_effect, crowd = corrections(
        design, fit.coefficients, covariance, blocks[:, :n_tested], targets, n_rows, *slow
    )
    bias = (coordinates @ (fit.weights.mT @ products)).reshape(shape).mT
    if unbiased:
        bias, crowd = 0 * bias, 0 * crowd

    lags = design.lags[blocks[0, :n_tested] - design.n_fixed]
    robust = np.empty((*gains.shape[:-1], n_tested, n_tested))
    described = np.empty((3, *shape[:-2], 1, n_tested))
    for part, basis in fit.bases():
        directions = (coordinates[part] @ basis.mT).reshape(*basis.shape[:-2], *blocks.shape, -1)
        slack = 1 - 1 / n_rows[part][..., None] - np.einsum("...ij,...ij->...i", basis, basis)
        robust[part] = _sandwiches(directions, errors[part], gains[part], slack, n_tested)
        described[:, part] = describe_directions(directions[..., None, :n_tested, :], lags)
    left = (fit.noise[..., targets] * dof[..., None])[..., None, :]
    dof = dof[..., None, None] + blocks.shape[1] - n_tested
    return Scores(
        gains[..., :n_tested],
        bias[..., :n_tested],
        at_usual_leverage(robust, dof, n_rows[..., None, None]),
        (left + np.sum(gains[..., n_tested:] ** 2, axis=-1)) / dof,
        dof,
        n_rows[..., None, None],
        described[0],
        described[1],
        described[2],
        slow_effect[..., None, :],
        crowd,
    )


def _sandwiches(directions: Array, errors: Array, gains: Array, slack: Array, count: int) -> Array:
    """Return the robust covariance of each block's first directions, [..., block, effect, :, :].

    The errors and one minus the leverage are those of the model with all of the directions.
    """
    robust = np.empty((*gains.shape[:-1], count, count))
    errors, slack = errors[..., None, :, :], slack[..., None, None, :]
    variances = with_leverage(errors**2, slack)
    cells = directions[..., 0, :, :].size * errors.shape[-2]
    for part in row_slices(directions.shape[-3], max(_CELLS_AT_ONCE // cells, 1)):
        tested, untested = directions[..., part, :count, :], directions[..., part, count:, :]
        if untested.size:
            variances = with_leverage(
                (errors + gains[..., part, :, count:] @ untested) ** 2,
                slack + np.sum(untested**2, axis=-2, keepdims=True),
            )
        robust[..., part, :, :, :] = weighted_grams(tested, variances)
    return robust
