"""Whether forecasts with a cause beat those without it: the test of Clark and West (2007).

Their statistic multiplies what the cause changes in a forecast by the error without it. That takes
the smaller model to be right; where it misses a season or a trend, any series that has one helps.
So the product must also be significant once both factors are net of the null model.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from sklearn_causality._inference.aspects import MEAN
from sklearn_causality._inference.null_model import fit_null_model
from sklearn_causality._inference.null_rows import null_rows
from sklearn_causality._inference.panel_average import TOO_FEW_DATES, lags_for_average, views_of
from sklearn_causality._inference.panel_nonlinear import curved_panel
from sklearn_causality._inference.panel_null import null_of_question
from sklearn_causality._inference.panel_test import panel_scores, scores_of_question
from sklearn_causality._inference.result import NOTHING_TO_TEST, Result, cautions_of
from sklearn_causality._inference.wald_test import (
    Scores,
    at_usual_leverage,
    describe_directions,
    log_pvalues,
    wald,
    with_leverage,
    with_share,
)
from sklearn_causality._numerics.device import Array, to_host
from sklearn_causality._numerics.least_squares import (
    NEGLIGIBLE,
    extend_basis,
    orthonormalise,
    residuals,
    sum_of_squares,
)
from sklearn_causality._tables.empty_rows import TooFewRowsError
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.series import SeriesSet

_NO_EVIDENCE = Result(1.0, 0.0, test=NOTHING_TO_TEST)
_ONE_COLUMN = np.ones(1, dtype=np.intp)


class ClarkWest(NamedTuple):
    """The classical t-statistic, and the logarithm of its one-sided p-value."""

    statistic: float
    log_pvalue: float


def clark_west(effect: Array, forecasts: Array, clock: Array) -> ClarkWest:
    """Test the adjusted loss differences, summed over the groups at each step."""
    restricted, full = forecasts.T
    adjusted = 2 * (effect - restricted) * (full - restricted)
    sums = np.bincount(np.unique(clock, return_inverse=True)[1], adjusted)
    if len(sums) < 2 or not sums.any():
        return ClarkWest(0.0, 0.0)
    spread = max(sums.std(ddof=1), NEGLIGIBLE * np.abs(sums).max())
    statistic = float(sums.mean() * np.sqrt(len(sums)) / spread)
    return ClarkWest(statistic, float(stats.norm.logsf(statistic)))


def forecast_test(
    series: SeriesSet, lags: Lags, nonlinear: bool, change: Array, classical: ClarkWest
) -> Result:
    """Test the ``change`` that the cause makes in each row's forecast, NaN where there is none."""
    size = np.nanmax(np.abs(change))
    if not size or not series.testable(lags) or series.constant[0]:
        return replace(_NO_EVIDENCE, warnings=cautions_of(series))
    shares, views = zip(*views_of(series), strict=True)
    results = [_of_view(view, series, lags, nonlinear, change / size) for view in views]
    logs = np.array([result.log_pvalue for result in results])
    logs = logs if len(logs) == 1 else with_share(logs, np.array(shares))
    # Both must hold, so the larger p-value needs no correction.
    log_pvalue = max(float(logs.min()), classical.log_pvalue)
    return replace(
        results[int(logs.argmin())],
        pvalue=float(np.exp(log_pvalue)),
        log_pvalue=log_pvalue,
        statistic=float(stats.norm.isf(np.clip(np.exp(log_pvalue), 1e-300, 1 - 1e-16))),
        warnings=cautions_of(series),
    )


def _of_view(
    view: SeriesSet, series: SeriesSet, lags: Lags, nonlinear: bool, change: Array
) -> Result:
    if view.timeline.grouped:
        return _of_panel(view, lags, nonlinear, change)
    if not series.timeline.grouped:
        return _of_recording(view, lags, nonlinear, change)
    moment, known = series.timeline.moment, ~np.isnan(change)
    counts = np.bincount(moment, known)
    mean = np.bincount(moment, np.nan_to_num(change)) / np.where(counts > 0, counts, np.nan)
    try:
        return _of_recording(view, lags_for_average(view, lags), nonlinear, mean)
    except TooFewRowsError:
        return replace(_NO_EVIDENCE, test=TOO_FEW_DATES)


def _of_recording(series: SeriesSet, lags: Lags, nonlinear: bool, change: Array) -> Result:
    start = null_rows(series, lags)
    if start is None:
        return _NO_EVIDENCE
    rows, linear = start.rows, start.linear.scores
    columns = np.column_stack([np.ones(len(rows)), rows.restricted, start.terms.columns])
    words = "; ".join(start.terms.words)
    if nonlinear:
        null = fit_null_model(rows, MEAN, start.terms)
        columns, words = to_host(null.basis.take(slice(None))), null.words
    # Earlier rows' noise is in the forecasts, so the model is fitted on the forecast rows alone.
    kept = np.flatnonzero(~np.isnan(change[rows.steps]))
    basis = orthonormalise(columns[kept], least=NEGLIGIBLE)[1]
    direction, dof = (
        extend_basis(basis, change[rows.steps[kept], None]).T,
        len(kept) - basis.shape[1] - 1,
    )
    if dof < 2:
        raise TooFewRowsError(
            f"Too few rows: the test's null model needs at least {basis.shape[1] + 3} forecasts, "
            f"but has {len(kept)} (n_samples={len(series.values)}). Use more rows, fewer lags or "
            "a smaller initial."
        )
    if not len(direction):
        return _NO_EVIDENCE
    basis = np.hstack([basis, direction.T])
    errors = residuals(basis, rows.effect[kept])
    noise = errors @ errors / dof
    products = direction * np.sqrt(with_leverage(errors**2, 1 - sum_of_squares(basis.T)))
    scores = Scores(
        direction @ rows.effect[kept],
        direction @ start.bias[kept] * np.sqrt(noise),
        at_usual_leverage(products @ products.T, np.array(dof), np.array(len(kept))),
        np.array(noise),
        np.array(dof),
        np.array(len(kept)),
        *describe_directions(direction, _ONE_COLUMN),
        linear.slow_effect.ravel()[0],
        linear.crowding.ravel()[0],
    )
    return _one_sided(scores, len(kept), start.sign, words)


def _of_panel(series: SeriesSet, lags: Lags, nonlinear: bool, change: Array) -> Result:
    if nonlinear:
        curved = curved_panel(series, lags, MEAN)
        if curved is None:
            return _NO_EVIDENCE
        null, words = curved[0], "; ".join(filter(None, [curved[0].words, curved[1].words]))
    else:
        null = null_of_question(series, lags)
        words = null.words
    steps = null.design.steps
    column = np.nan_to_num(change[steps]) * null.panel.scales[steps, 0]
    # A forecast holds the effect's earlier noise whatever the cause is, so it needs instruments.
    scored = panel_scores(null.fit, column[None, None], _ONE_COLUMN, np.ones(1))
    of_cause = scores_of_question(null)
    if of_cause is None or not scored.sound.all():
        return _NO_EVIDENCE
    sign = int(np.sign(of_cause.scores.scores[0, 0]))
    return _one_sided(scored.scores, int(np.count_nonzero(column)), sign, words)


def _one_sided(scores: Scores, n_rows: int, sign: int, words: str) -> Result:
    half = log_pvalues(wald(scores, _ONE_COLUMN)).item() - np.log(2)
    log_pvalue = half if (scores.scores - scores.bias).item() > 0 else np.log1p(-np.exp(half))
    return Result(
        float(np.exp(log_pvalue)),
        float(log_pvalue),
        test="Clark-West test, one-sided, both as it is and net of the null model",
        n_samples=n_rows,
        sign=sign,
        null_model=words,
    )
