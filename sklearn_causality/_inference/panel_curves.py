"""Trends of each group's own, straight or bent, as levels have that grow at unequal rates.

Lags follow such a curve so nearly that the errors hide it, and a cause that grows at its group's
rate would be credited with the rest. So the curve is sought in the effect's changes.
"""

from functools import partial

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.panel_memory import Own, by_moment
from sklearn_causality._inference.panel_search import Gain, Regression
from sklearn_causality._inference.panel_series import changes_of
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._inference.terms import TimeTerm
from sklearn_causality._numerics.runs import Runs

# A quartic follows a tenfold growth to a thousandth of its size.
_HIGHEST_DEGREE = 4
# Each degree needs this many rows a group, since it costs the instruments two.
_ROWS_PER_DEGREE = 6


def own_curves(checked: CheckedSeries) -> list[Own]:
    """Return the powers of time that each group's effect needs, if any."""
    timeline, levels = checked.series.timeline, checked.values[:, :1]
    changes = changes_of(levels, Runs(timeline.group))[0]
    steps = np.flatnonzero(~np.isnan(changes + np.roll(changes, 1)))
    most = min(len(steps) // (_ROWS_PER_DEGREE * len(timeline.labels)), _HIGHEST_DEGREE)
    if not most or timeline.group[steps[0]] == timeline.group[steps[-1]]:
        return []
    # Changes that are as large as the levels, which have unit variance, leave no room for a curve.
    if np.mean(changes[steps] ** 2) > 1:
        return []
    clock = 2 * timeline.moment / timeline.moment.max() - 1
    terms = PanelTerms.means(timeline.group[steps], timeline.moment[steps]).with_date_effects()
    fit, degree = Regression(terms, changes[[steps - 1, steps]]), 1
    while degree < most and fit.gain(clock[None, steps] ** degree).is_clear(
        score=tuned.TREND_SCORE
    ):
        fit, degree = fit.under(fit.terms.with_own(clock[None, steps] ** degree)), degree + 1
    if degree == 1 and not _drifts_differ(fit):
        return []
    powers = [TimeTerm("trend", power) for power in range(1, degree + 1)]
    words = "a trend" + f" of degree {degree}" * (degree > 1) + " for each group"
    return [partial(by_moment, powers, words)]


def _drifts_differ(fit: Regression) -> bool:
    """Tell whether the groups' mean changes differ by more than their noise would make them."""
    terms, runs = fit.terms, fit.terms.runs
    drifts = fit.contrast @ fit.columns
    drifts -= (terms.by_date(drifts) / np.maximum(np.bincount(terms.date), 1))[terms.date]
    squares = np.sum(runs.sums(drifts) ** 2 / runs.sizes) / fit.noise
    return Gain(squares / (len(runs) - 1), len(runs) - 1, fit.contrast).is_clear()
