"""A panel's nonlinear null model, and the sums from which its score test is made."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.aspects import Aspect
from sklearn_causality._inference.links import Link
from sklearn_causality._inference.null_model import NullModel, fit_null_model, with_cause_held
from sklearn_causality._inference.panel_fit import PanelFit
from sklearn_causality._inference.panel_null import Panel, PanelNull, grown_null, null_of_question
from sklearn_causality._inference.panel_search import Regression, with_factors
from sklearn_causality._inference.panel_series import chance_offsets
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._inference.panel_test import (
    PanelScores,
    exogeneity,
    group_parts,
    scores_of_question,
)
from sklearn_causality._inference.resampling import Mixture, PvalueEvidence, Sampler
from sklearn_causality._inference.score_test import RunSums, random_signs, run_length, score_test
from sklearn_causality._inference.wald_test import slow_inflation, with_share
from sklearn_causality._numerics.device import Array, subsample, to_host
from sklearn_causality._numerics.least_squares import coefficients, unit_columns
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.rows import LaggedRows, lagged_rows
from sklearn_causality._tables.series import SeriesSet


@dataclass(frozen=True)
class NonlinearPanel:
    """The panel's null model with curves, their pooled ``basis``, and the question's rows."""

    null: PanelNull
    basis: NullModel
    rows: LaggedRows
    scored: PanelScores

    @property
    def words(self) -> str:
        """What the model holds."""
        return "; ".join(filter(None, [self.null.words, self.basis.words]))

    @property
    def sign(self) -> int:
        """That of the first lag's common slope."""
        return int(np.sign(self.scored.scores.scores[0, 0]))

    def sampler(self, links: list[Link]) -> Sampler:
        """Prepare the sign-flip score test, with the evidence of slopes that differ beside it."""
        rows = self.rows
        chosen = max(self.basis.basis.width - tuned.FREE_COLUMNS, 0) / len(rows)
        inflation = slow_inflation(self.scored.scores)[0, 0] + tuned.CHOSEN_COLUMN_EXCESS * chosen
        parts = group_parts(self.scored, scan=True)
        shares = np.array(tuned.PANEL_SHARES[1:])
        logs = with_share(np.array([part.log_pvalue[0] for part in parts]), shares / shares.sum())
        return Mixture(
            (
                score_test(self._sums(links), inflation),
                PvalueEvidence(float(logs.min()), tuned.DIFFERING_POWER),
            ),
            (1 - tuned.DIFFERING_WEIGHT, tuned.DIFFERING_WEIGHT),
        )

    def _sums(self, links: list[Link]) -> Iterator[RunSums]:
        n_rows, shapes = len(self.rows), list(self._shapes())
        run = np.arange(n_rows) // run_length(self.rows.effect)
        signs = random_signs(n_rows)[:, 0]
        for link in links:
            features = to_host(link.take(slice(None)))
            for weight, (fit, kept, plain_share) in zip(
                self.basis.aspect.weights, shapes, strict=False
            ):
                directions = fit.directions(features[:, kept], plain_share)
                errors, runs = fit.errors * fit.weights, Runs(run[kept])
                sums, plain = np.zeros((2, run[-1] + 1, len(features)))
                sums[run[kept][runs.starts]] = runs.sums(directions * errors).T
                plain[run[kept][runs.starts]] = runs.sums(directions * signs[kept]).T
                yield RunSums(
                    directions @ fit.errors,
                    sums,
                    plain,
                    float(np.mean(fit.errors**2)),
                    float(np.vdot(features, features)),
                    link.weight * weight,
                )

    def _shapes(self) -> Iterator[tuple[PanelFit, slice | Array, float]]:
        """Yield the fit of each column that the aspect tests, its rows, and its exogeneity."""
        mean = self.null.fit
        yield mean, slice(None), float(exogeneity(mean, self.scored.endogeneity)[0])
        # The size of a centred error would depend on earlier shocks, which a cause can echo.
        terms, kept = mean.terms, np.flatnonzero(mean.terms.has_later_rows)
        if len(self.basis.aspect.weights) == 1 or len(kept) < 2 * mean.rank + 4:
            return
        own = PanelTerms.means(self.rows.group[kept], terms.date[kept])
        for shape in self.basis.aspect.tested(terms.forward(mean.errors)[kept]).T[1:]:
            plain = Regression(own, np.vstack([mean.pooled.columns[:-1, kept], shape]))
            yield PanelFit(with_factors(plain), mean.n_fixed, mean.varying[:0]), kept, 0.0


def nonlinear_panel(series: SeriesSet, lags: Lags, aspect: Aspect) -> NonlinearPanel | None:
    """Add curves to the checked null model and score the cause; None if it cannot add anything."""
    curved = curved_panel(series, lags, aspect)
    scored = None if curved is None else scores_of_question(curved[0])
    return None if curved is None or scored is None else NonlinearPanel(*curved, scored)


def curved_panel(
    series: SeriesSet, lags: Lags, aspect: Aspect, holds_cause: bool = False
) -> tuple[PanelNull, NullModel, LaggedRows] | None:
    """Return the model with curves, their basis, and the rows; the model may hold the cause too."""
    question = series.question(lags.for_test())
    if not question.tested or series.constant[0]:
        return None
    null = grown_null(Panel.of(series), lags) if holds_cause else null_of_question(series, lags)
    values = null.panel.checked.filled + chance_offsets(series) * null.panel.scales
    rows = lagged_rows(replace(series, values=values, pooled=True), question, null.design.steps)
    if rows.uninformative:
        return None
    held = with_cause_held(rows) if holds_cause else rows
    cause = rows.cause[:, 0] if holds_cause else null.cause[0]
    fit = _with_own_curves(null.fit.with_predictors(rows.cause.T[:0]), rows, cause, holds_cause)
    if len(fit.terms.of_dates):
        # Where the effect's memory follows what the groups share, the cause could tell how.
        terms, first = fit.terms, rows.cause[:, 0]
        n_others = np.maximum(np.bincount(terms.date) - 1, 1)[terms.date]
        of_others = (terms.by_date(first)[terms.date] - first) / n_others
        fit = fit.with_predictors((of_others * rows.restricted[:, 0])[None])
    # The search sees the effect with no part that is some group's own, or is shared.
    line = -fit.pooled.contrast[:-1] @ fit.pooled.net[:-1]
    effect = fit.errors + held.restricted @ coefficients(held.restricted, line)
    effect = unit_columns(effect[:, None])[:, 0]
    basis = fit_null_model(replace(held, effect=effect), aspect)
    if basis.basis.width > 1 + held.restricted.shape[1]:
        fit = fit.with_predictors(to_host(basis.basis.take(slice(None))).T * np.sqrt(len(rows)))
    return replace(null, fit=fit), basis, replace(rows, effect=effect)


def _with_own_curves(fit: PanelFit, rows: LaggedRows, cause: Array, holds_cause: bool) -> PanelFit:
    """Give each group curves of its own in the columns on which the effect or the cause bends.

    A group's mean is only estimated, which shifts its curve sideways, and the cause could tell by
    how much. A wave spans all its own shifts, and shows in each group however the means differ.
    """
    lagged = np.flatnonzero(rows.restricted_lags > 0)[: tuned.CURVE_COLUMNS]
    pooled, points = fit.pooled, rows.restricted.T[lagged]
    # The effect's own older lags are left out: terms in them would bias every group's fit.
    points = points[[place > 0 or lag == 1 for place, lag in rows.layout.restricted[: len(lagged)]]]
    points = np.vstack([points, rows.cause.T[: tuned.JOINT_CAUSES * holds_cause]])
    # Without its own past, a slow cause would seem to bend with any other slow series.
    before = cause[
        np.maximum(np.arange(len(cause)) - 1, fit.terms.runs.spread(fit.terms.runs.starts))
    ]
    for _ in range(tuned.MOST_OWN_CURVES):
        # A curve that is left out is a false link, so it may take nearly all of a group's rows.
        if not len(points) or pooled.terms.length < len(pooled.terms.of_groups) + 3.5:
            break
        of_cause = Regression(pooled.terms, np.vstack([pooled.columns[:-1], before, cause]))
        for target in (pooled,) if holds_cause else (pooled, of_cause):
            wave = _best_wave(target, points)
            if target.gain(wave).is_clear(1 + 2 / pooled.terms.length, tuned.CURVE_SCORE):
                pooled = pooled.under(pooled.terms.with_own(wave, "curves for each group"))
                break
        else:
            break
    return fit if pooled is fit.pooled else PanelFit(pooled, fit.n_fixed, fit.varying)


def _best_wave(fit: Regression, points: Array) -> Array:
    """Return the cosine and sine, in one of the columns, that the groups' errors follow most."""
    runs = fit.terms.runs
    chosen = np.zeros(len(runs), dtype=bool)
    chosen[subsample(len(runs), max(int(tuned.CURVE_ROWS / fit.terms.length), 1))] = True
    sample = np.flatnonzero(runs.spread(chosen))
    sample = sample[subsample(len(sample), tuned.CURVE_ROWS)]
    runs = Runs(runs.spread(np.arange(len(runs)))[sample])
    errors, rates = fit.scaled[sample].astype(np.float32), np.linspace(*tuned.CURVE_WAVES)
    angles = (points[:, None, sample] * rates[:, None]).astype(np.float32)
    gains, sizes = np.zeros((2, *angles.shape[:2], len(runs)))
    for wave in (np.cos(angles), np.sin(angles)):
        wave -= runs.spread(runs.sums(wave) / runs.sizes.astype(np.float32))
        gains += runs.sums(wave * errors) ** 2
        sizes += runs.sums(wave * wave)
    column, rate = np.unravel_index(
        np.sum(gains / (sizes + 0.1), axis=-1).argmax(), angles.shape[:2]
    )
    best = rates[rate] * points[column]
    return np.array([np.cos(best), np.sin(best)])
