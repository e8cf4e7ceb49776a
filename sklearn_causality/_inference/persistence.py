"""The one rule for whether a series behaves like a random walk."""

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import mean_reversion
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.question import Question, past_sources
from sklearn_causality._tables.series import SeriesSet


def like_a_random_walk(speed: Array, n_rows: float | Array) -> Array:
    """Judge by n (1 - autocorrelation), the speed at which a series returns to its mean."""
    return speed < np.minimum(25.0, 0.3 * n_rows)


def reversion(series: SeriesSet) -> Array:
    """Return each series' n (1 - autocorrelation): small for prices and trends."""
    return mean_reversion(series.standard[0], series.timeline.group)


def has_persistent_cause(series: SeriesSet) -> bool:
    """Tell whether a cause may be a random walk."""
    causes = [place for place in series.informative if place in series.causes]
    return not series.symbols and bool(
        like_a_random_walk(reversion(series)[causes], len(series.values)).any()
    )


def tested_question(series: SeriesSet, lags: Lags, augment: bool) -> Question:
    """Return the question of the default test; with ``augment``, that of Toda and Yamamoto."""
    question = series.question(lags.for_test())
    if not augment or lags.same_time:
        return Question(question.tested, question.conditioning, augment)
    conditions = [place for place in series.informative if place in series.conditions]
    oldest = [(place, lags.null + 1) for place in series.informative if place in series.causes]
    return Question(question.tested, (*past_sources(conditions, lags.null + 1), *oldest), True)
