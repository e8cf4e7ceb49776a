"""The linear test of a panel, whose hypothesis is that no group has a link.

One part looks for a slope that the groups have in common, one for slopes that differ, and one for a
link in a single group. They share the level.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_null import PanelNull
from sklearn_causality._inference.result import NOTHING_TO_TEST, Result
from sklearn_causality._inference.wald_test import (
    Scores,
    describe_directions,
    log_pvalues,
    nested_ends,
    wald,
    with_share,
)
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import NEGLIGIBLE, sum_of_squares, whitener


class PanelScores(NamedTuple):
    """The cause's orthonormal directions, [column, row], their lags, and their scores."""

    directions: Array
    lags: Array
    scores: Scores


def panel_scores(null: PanelNull) -> PanelScores | None:
    """Score the cause's columns; None if they cannot add anything."""
    fit = null.fit
    raw = fit.directions(null.cause, null.exogeneity)
    floor = 1e3 * NEGLIGIBLE * np.maximum(np.vecdot(null.cause, null.cause), 1)
    kept, weights = whitener(raw @ raw.T, floor)
    dof = float(fit.slack.sum()) - len(fit.basis) - len(kept)
    if not len(kept) or dof < 1 or fit.pooled.noise < NEGLIGIBLE:
        return None
    directions, lags, n_rows = weights.T @ raw, null.cause_lags[kept], len(fit.errors)
    scores = directions @ fit.errors
    errors = fit.errors - scores @ directions
    slack = fit.slack - sum_of_squares(directions) - sum_of_squares(fit.basis)
    products = directions * (errors / np.sqrt(np.maximum(slack, tuned.LEAST_SLACK)))
    # Slopes that a short group cannot fit bias the score of a cause that echoes the effect.
    doubt = tuned.SLOPE_DOUBT * n_rows * fit.unfitted_slopes**2 * null.endogeneity
    # So do the plain columns, which take over where a group has no row left for instruments.
    plain = null.exogeneity * fit.plain(null.cause[kept[:1]])[0] * weights[kept[0], 0]
    doubt += (plain @ plain) * fit.terms.n_own * null.endogeneity
    excess = doubt + _excess_by_date(fit, directions, errors, weights.T @ null.cause)
    return PanelScores(
        directions,
        lags,
        Scores(
            scores,
            np.zeros(len(scores)),
            products @ products.T,
            np.array(errors @ errors / dof),
            np.array(dof),
            np.array(n_rows),
            *describe_directions(directions, lags),
            np.array(0.0),
            np.array(excess),
        ),
    )


def _excess_by_date(fit: PanelFit, directions: Array, errors: Array, cause: Array) -> float:
    """Return how much more the scores vary when they are summed by date than row by row.

    That is the trace of shared shocks that were too faint to be taken out.
    """
    terms, count = fit.terms, min(len(directions), tuned.JOINT_CAUSES)
    # In forward form the products have mean 0 at every date, and not only in total.
    forward = terms.forward(np.vstack([directions[:count], cause[:count], errors]))
    products = forward[:count] * forward[-1]
    sums, link = terms.by_date(products), terms.by_date(forward[:count] * forward[count:-1])
    # A true link adds to every date in this proportion.
    sums -= link * (np.vecdot(link, sums) / (np.vecdot(link, link) + 1e-300))[:, None]
    n_dates = max(int(np.sum(np.abs(link[0]) > 1e-4 * np.abs(link[0]).max())), 2)
    ratio = np.vdot(sums, sums) / (np.vdot(products, products) + 1e-300) * n_dates / (n_dates - 1)
    return float(max(ratio - 1 - tuned.DATE_SCORE * np.sqrt(2 / (n_dates - 1) / count), 0))


class GroupEvidence(NamedTuple):
    """One part of the test: its log p-value, its F statistic, and what it looks for."""

    log_pvalue: float
    statistic: float
    n_tested: int
    words: str


def group_evidence(null: PanelNull, directions: Array, shares: Array) -> list[GroupEvidence]:
    """Test the groups' squared scores by their sum, and by their largest.

    Each direction is tested on its own, with its part ``shares`` of the level.
    """
    fit = null.fit
    runs, products = fit.terms.runs, directions * fit.errors
    noise = runs.sums(fit.errors**2) / np.maximum(runs.sums(fit.slack), tuned.LEAST_SLACK)
    variances = np.maximum(
        runs.sums((products * fit.weights) ** 2),
        tuned.LEAST_GROUP_VARIANCE * noise * runs.sums(directions**2),
    )
    seen = variances > 1e-9 * variances.mean()
    # Summed over many groups, the least error in their variances would pass for a link.
    tolerance = 1 + tuned.GROUP_TOLERANCE + tuned.SHORT_TOLERANCE * len(runs) / fit.pooled.dof
    tolerance += tuned.FEEDBACK_TOLERANCE * null.endogeneity
    squares = seen * runs.sums(products) ** 2 / (tolerance * variances + 1e-300)
    counts, totals, largest = (
        np.maximum(seen.sum(axis=1), 1),
        squares.sum(axis=1),
        squares.max(axis=1),
    )
    summed = with_share(_log_chi_square_tail(counts, totals), shares)
    single = with_share(_log_chi_square_tail(np.ones(1), largest), shares / counts)
    one, other = summed.argmin(), single.argmin()
    return [
        GroupEvidence(summed[one], totals[one] / counts[one], counts[one], "slopes that differ"),
        GroupEvidence(single[other], largest[other], 1, "a link in one group"),
    ]


def _log_chi_square_tail(dof: Array, values: Array) -> Array:
    tail, ratio = special.chdtrc(dof, values), np.maximum(values / dof, 1)
    # Where it underflows, Chernoff's bound keeps links in order.
    bound = np.minimum(dof / 2 * (1 + np.log(ratio) - ratio), np.log(1e-300))
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), bound)


def lag_shares(lags: Array, scan: bool) -> Array:
    """Share the level among columns: evenly, or as 1 / lag² if the lags were open."""
    shares = 1 / np.maximum(lags, 1) ** 2 if scan else np.ones(len(lags))
    return shares / shares.sum()


def panel_test(null: PanelNull, scan: bool) -> Result:
    """Test the cause's columns; with ``scan``, each order of them."""
    scored = panel_scores(null)
    if scored is None:
        return Result(1.0, 0.0, test=NOTHING_TO_TEST, null_model=null.words)
    ends = nested_ends(scored.lags, scan)
    tests = wald(scored.scores, ends)
    logs = log_pvalues(tests)
    best = int(logs.argmin())
    parts = [
        GroupEvidence(logs[best], tests.statistic[best], ends[best], "a common slope"),
        *group_evidence(null, scored.directions, lag_shares(scored.lags, scan)),
    ]
    logs = with_share(np.array([part.log_pvalue for part in parts]), np.array(tuned.PANEL_SHARES))
    decisive = parts[int(logs.argmin())]
    plain = null.fit.plain(null.cause[null.cause_lags <= scored.lags[ends[best] - 1]])
    # The slopes of the instruments' own regression.
    directions = scored.directions[: ends[best]]
    slopes = np.linalg.lstsq(directions @ plain.T, scored.scores.scores[: ends[best]])[0]
    return Result(
        float(np.exp(logs.min())),
        float(logs.min()),
        float(decisive.statistic),
        f"panel test of no link in any group, most telling for {decisive.words}",
        (int(decisive.n_tested), float(tests.dof[best]) if decisive is parts[0] else np.inf),
        n_samples=len(null.fit.errors),
        sign=int(np.sign(slopes.sum())),
        null_model=null.words,
    )
