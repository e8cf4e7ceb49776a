"""The linear test of a panel, whose hypothesis is that no group has a link.

One part looks for a slope that the groups have in common, one for slopes that differ, and one for a
link in a single group. They share the level. A first axis counts causes that are tested apart,
or the sets of a fit that has some.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_null import PanelNull
from sklearn_causality._inference.result import Result
from sklearn_causality._inference.wald_test import (
    Scores,
    describe_directions,
    log_pvalues,
    nested_ends,
    wald,
    with_share,
)
from sklearn_causality._numerics.blocks import inverse_factors
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE

_PARTS = ("a common slope", "slopes that differ", "a link in one group")


class PanelScores(NamedTuple):
    """Causes' orthonormal directions, [cause, column, row], and all that the tests need of them.

    ``sound`` marks the columns that add anything; the others' directions are 0. ``columns`` are
    their numbers among those of the question.
    """

    fit: PanelFit
    directions: Array
    lags: Array
    endogeneity: Array
    sound: Array
    scores: Scores
    columns: Array


class ScoredPanel(NamedTuple):
    """One question's null model, and the scores of its cause."""

    null: PanelNull
    scores: PanelScores


class Part(NamedTuple):
    """One part of the test, for each cause: its log p-value, and its F statistic."""

    log_pvalue: Array
    statistic: Array
    n_tested: Array
    dof: Array


def exogeneity(fit: PanelFit, endogeneity: Array) -> Array:
    """Return the weight that keeps the bias of plain columns to a fraction of a score's noise."""
    return 1 / (1 + tuned.ENDOGENEITY_CHARGE * fit.terms.n_own * endogeneity)


def panel_scores(fit: PanelFit, columns: Array, lags: Array, endogeneity: Array) -> PanelScores:
    """Score each cause's columns, [cause, column, row]."""
    width, n_rows, weight = columns.shape[1], fit.terms.n_rows, exogeneity(fit, endogeneity)
    plain = fit.plain(columns)
    raw = fit.directions(columns, weight, plain)
    floors = 1e3 * NEGLIGIBLE * np.maximum(np.vecdot(columns, columns), 1)
    unmix, sound = inverse_factors(raw @ raw.mT, floors)
    dof = fit.slack.sum(axis=-1) - fit.rank - width
    sound &= ((dof >= 1) & (fit.pooled.noise > NEGLIGIBLE))[..., None]
    directions, dof = unmix @ raw, np.maximum(dof, 1)
    scores = np.vecdot(directions, fit.errors[..., None, :])
    errors = fit.errors - (scores[:, None] @ directions)[:, 0]
    squares = directions * directions
    slack = fit.slack - (fit.rank / n_rows)[..., None] - squares.sum(axis=1)
    products = directions * (errors * errors / np.maximum(slack, tuned.LEAST_SLACK))[:, None]
    # Slopes that a short group cannot fit bias the score of a cause that echoes the effect. So do
    # the plain columns, which take over where a group has no row left for instruments.
    plain_share = (weight * unmix[:, 0, 0]) ** 2 * np.vecdot(plain[:, 0], plain[:, 0])
    unfitted = tuned.SLOPE_DOUBT * n_rows * fit.unfitted_slopes**2
    excess = (unfitted + plain_share * fit.terms.n_own) * endogeneity
    leading = slice(tuned.JOINT_CAUSES)
    mixed = unmix[:, leading, leading] @ columns[:, leading]
    excess += _excess_by_date(fit, directions[:, leading], errors, mixed)
    found = Scores(
        scores,
        np.zeros(scores.shape),
        products @ directions.mT,
        np.vecdot(errors, errors) / dof,
        np.asarray(dof),
        n_rows,
        *describe_directions(directions, lags, squares),
        np.array(0.0),
        excess,
    )
    return PanelScores(fit, directions, lags, endogeneity, sound, found, np.arange(width))


def scores_of_question(null: PanelNull) -> PanelScores | None:
    """Score those of one question's columns that add anything; None if none does."""
    kept, endogeneity = np.arange(len(null.cause)), np.array([null.endogeneity])
    while len(kept):
        scored = panel_scores(null.fit, null.cause[None, kept], null.cause_lags[kept], endogeneity)
        if scored.sound.all():
            return scored._replace(columns=kept)
        kept = kept[scored.sound[0]]
    return None


def _excess_by_date(fit: PanelFit, directions: Array, errors: Array, causes: Array) -> Array:
    """Return how much more the scores vary when they are summed by date than row by row.

    That is the trace of shared shocks that were too faint to be taken out.
    """
    terms, count = fit.terms, directions.shape[1]
    # In forward form the products have mean 0 at every date, and not only in total.
    forward = terms.forward(np.hstack([directions, causes, errors[:, None]]))
    products = forward[:, :count] * forward[:, -1:]
    sums, link = terms.by_date(products), terms.by_date(forward[:, :count] * forward[:, count:-1])
    # A true link adds to every date in this proportion.
    sums -= link * (np.vecdot(link, sums) / (np.vecdot(link, link) + 1e-300))[..., None]
    sizes = np.abs(link[:, 0])
    n_dates = np.maximum(np.sum(sizes > 1e-4 * sizes.max(axis=1, keepdims=True), axis=1), 2)
    ratio = np.vecdot(sums, sums).sum(axis=1) / (np.vecdot(products, products).sum(axis=1) + 1e-300)
    chance = 1 + tuned.DATE_SCORE * np.sqrt(2 / (n_dates - 1) / count)
    return np.maximum(ratio * n_dates / (n_dates - 1) - chance, 0)


def _common_slope(scored: PanelScores, scan: bool) -> Part:
    ends = nested_ends(scored.lags, scan)
    tests = wald(scored.scores, ends)
    logs = log_pvalues(tests)
    best = np.arange(len(logs)), logs.argmin(axis=1)
    return Part(logs[best], tests.statistic[best], ends[best[1]], tests.dof[best])


def group_parts(scored: PanelScores, scan: bool) -> list[Part]:
    """Test the groups' squared scores by their sum, and by their largest.

    Each direction is tested on its own. They share the level evenly or, with ``scan``, as 1 / lag².
    """
    fit, directions, runs = scored.fit, scored.directions, scored.fit.terms.runs
    errors, n_groups = fit.errors[..., None, :], fit.terms.n_groups
    noise = runs.sums(errors**2) / np.maximum(runs.sums(fit.slack[..., None, :]), tuned.LEAST_SLACK)
    energy = directions * directions
    variances = np.maximum(
        runs.sums(energy * (errors * fit.weights[..., None, :]) ** 2),
        tuned.LEAST_GROUP_VARIANCE * noise * runs.sums(energy),
    )
    seen = variances > 1e-9 * variances.mean(axis=-1, keepdims=True)
    # Summed over many groups, the least error in their variances would pass for a link.
    tolerance = 1 + tuned.GROUP_TOLERANCE + tuned.SHORT_TOLERANCE * n_groups / fit.pooled.dof
    variances *= (tolerance + tuned.FEEDBACK_TOLERANCE * scored.endogeneity)[:, None, None]
    squares = seen * runs.sums(directions * errors) ** 2 / (variances + 1e-300)
    shares, counts = np.maximum(scored.lags, 1) ** (-2.0 * scan), np.maximum(seen.sum(axis=-1), 1)
    parts = []
    for values, dof in (
        (squares.sum(axis=-1), counts),
        (squares.max(axis=-1), np.ones_like(counts)),
    ):
        logs = with_share(_log_chi_square_tail(dof, values), shares / shares.sum() * dof / counts)
        best = np.arange(len(logs)), logs.argmin(axis=1)
        parts.append(Part(logs[best], (values / dof)[best], dof[best], np.full(len(logs), np.inf)))
    return parts


def _log_chi_square_tail(dof: Array, values: Array) -> Array:
    tail, ratio = special.chdtrc(dof, values), np.maximum(values / dof, 1)
    # Where it underflows, Chernoff's bound keeps links in order.
    bound = np.minimum(dof / 2 * (1 + np.log(ratio) - ratio), np.log(1e-300))
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), bound)


def _all_parts(scored: PanelScores, scan: bool) -> tuple[list[Part], Array]:
    """Return the parts, and their log p-values with their shares of the level, [part, cause]."""
    parts, shares = [_common_slope(scored, scan), *group_parts(scored, scan)], tuned.PANEL_SHARES
    return parts, with_share(np.array([part.log_pvalue for part in parts]), np.c_[list(shares)])


def panel_logs(fit: PanelFit, columns: Array, lags: Array, endogeneity: Array, scan: bool) -> Array:
    """Return each cause's log p-value; NaN where one of its columns adds nothing."""
    scored = panel_scores(fit, columns, lags, endogeneity)
    return np.where(scored.sound.all(axis=1), _all_parts(scored, scan)[1].min(axis=0), np.nan)


def panel_test(null: PanelNull, scored: PanelScores, scan: bool) -> Result:
    """Test one question's cause; with ``scan``, each order of its columns."""
    parts, logs = _all_parts(scored, scan)
    best, count = int(logs.argmin()), parts[0].n_tested[0]
    # The slopes of the instruments' own regression.
    moved = scored.directions[0, :count] @ null.cause[null.cause_lags <= scored.lags[count - 1]].T
    slopes = np.linalg.lstsq(moved, scored.scores.scores[0, :count])[0]
    return Result(
        float(np.exp(logs.min())),
        float(logs.min()),
        float(parts[best].statistic[0]),
        f"panel test of no link in any group, most telling for {_PARTS[best]}",
        (int(parts[best].n_tested[0]), float(parts[best].dof[0])),
        n_samples=len(null.fit.errors),
        sign=int(np.sign(slopes.sum())),
        delay=int(null.cause_lags[np.abs(slopes).argmax()]),
        null_model=null.words,
    )
