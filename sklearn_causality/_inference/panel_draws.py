"""A panel's effect drawn from its null model, for testing a measure by its own value."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_causality._inference.panel_nonlinear import NonlinearPanel
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.least_squares import orthonormalise
from sklearn_causality._tables.rows import LaggedRows


@dataclass(frozen=True)
class PanelDraws:
    """Replaces the errors in the effect of a measure's rows, and leaves their other columns.

    All that the groups share, and the bias of centring them, stays in every draw.
    """

    panel: NonlinearPanel
    errors: Array

    @classmethod
    def of(cls, panel: NonlinearPanel) -> PanelDraws:
        """Leave in the errors just the linear evidence that the instruments see."""
        fit, scores = panel.null.fit, panel.scored.scores
        columns = orthonormalise(fit.plain(panel.null.cause).T)[1][:, : scores.scores.shape[1]]
        errors = fit.plain(fit.errors[None])[0]
        evidence = scores.scores[0, : columns.shape[1]] / np.sqrt(1 + scores.crowding)
        return cls(panel, errors - columns @ (errors @ columns - evidence))

    def __call__(self, rows: LaggedRows, rng: np.random.Generator) -> LaggedRows:
        """Draw the effect of ``rows`` anew."""
        null, basis = self.panel.null, self.panel.basis
        steps, series = null.design.steps, null.panel.checked.series
        drawn = null.fit.plain(basis.aspect.redraw(self.errors, basis.expected, rng)[None])[0]
        drawn *= np.sqrt((self.errors @ self.errors) / (drawn @ drawn + 1e-300))
        effect = series.standard[0][:, 0].copy()
        effect[steps] += (drawn - self.errors) / null.panel.scales[steps, 0]
        # The rows' own centring, or their bins, carry over by rank or by difference.
        change = effect[rows.steps] - series.standard[0][rows.steps, 0]
        moved = effect[rows.steps] if rows.pooled else rows.effect + change
        return replace(rows, effect=basis.aspect.as_observed(moved, rows.effect))
