"""What of the effect a test asks about. An aspect supplies the errors that the test multiplies."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.describe import describe_time
from sklearn_causality._inference.links import Link, size_link
from sklearn_causality._inference.own_model import terms_of_time
from sklearn_causality._inference.terms import time_columns
from sklearn_causality._numerics.device import Array, held
from sklearn_causality._numerics.groups import earlier_sums
from sklearn_causality._numerics.least_squares import unit_columns, whitener
from sklearn_causality._tables.rows import LaggedRows


class Further(NamedTuple):
    """Columns for a null model, their lags, and their description.

    A lag says how plausible curves and products in a column are. A term of time has an infinite
    one: a curve in it would be any function of time at all.
    """

    columns: Array = np.empty((0, 0))
    lags: tuple[float, ...] = ()
    words: tuple[str, ...] = ()


NO_TERMS = Further()


@dataclass(frozen=True)
class Aspect:
    """The effect's mean. A subclass asks about something else by overriding what differs.

    ``weights`` has the prior probability of a link in each column of :meth:`tested`.
    """

    name: str = "mean"
    weights: tuple[float, ...] = (1.0,)

    def tested(self, errors: Array) -> Array:
        """Turn the errors of the mean into columns that no cause predicts if there is no link."""
        return errors[:, None]

    def further_targets(self, errors: Array) -> list[Array]:
        """Return what, beside the effect itself, the null model must learn to predict."""
        return []

    def further_columns(self, rows: LaggedRows, held_already: Array) -> Further:
        """Return the columns that the null model needs for that."""
        return NO_TERMS

    def further_links(self, rows: LaggedRows) -> list[Link]:
        """Return the kinds of link that only this aspect calls for."""
        return []

    def redraw(self, errors: Array, expected: Array, rng: np.random.Generator) -> Array:
        """Draw errors with no link; ``expected`` is the null model's fit of :meth:`tested`."""
        return rng.choice([-1.0, 1.0], len(errors)) * errors

    def as_observed(self, drawn: Array, observed: Array) -> Array:
        """Put a drawn effect in the form in which the measure takes the observed one."""
        return drawn


@dataclass(frozen=True)
class Distribution(Aspect):
    """The effect's mean, spread and skew."""

    name: str = "distribution"
    weights: tuple[float, ...] = tuned.SHAPE_WEIGHTS

    def tested(self, errors: Array) -> Array:
        """Return bounded functions whose means follow the errors' mean, spread and skew."""
        # Wild errors would drown a link in the mean, so they are drawn in.
        limit, spread = tuned.CLIP * np.abs(errors).mean(), _bounded_size(errors)
        skew = np.sin(2 * np.sign(errors) * spread)
        return np.column_stack([np.clip(errors, -limit, limit), spread, skew])

    def further_targets(self, errors: Array) -> list[Array]:
        """Return the errors' size."""
        return [_bounded_size(errors)]

    def further_columns(self, rows: LaggedRows, held_already: Array) -> Further:
        """Return running averages of the size of earlier errors, and its terms of time.

        Volatility outlasts any practical number of lags, and has seasons and shifts of its own.
        A cause could stand in for any of those.
        """
        linear = held(held_already, rows.device)
        gram, cross = linear.moments(rows.effect)
        weights = whitener(gram)[1]
        size = _bounded_size(rows.effect - linear.times(weights @ (weights.T @ cross)))
        size -= size.mean()
        averages = [
            earlier_sums(size[:, None], rows.group, decay)[:, 0]
            for decay in tuned.VOLATILITY_DECAYS
        ]
        if len(rows) < tuned.ROWS_PER_TERM * (held_already.shape[1] + len(averages)):
            return NO_TERMS
        time = terms_of_time(size, rows.steps) if rows.group[0] == rows.group[-1] else ()
        timed = time_columns(time, rows.steps - rows.steps[0])
        words = [
            "running averages of volatility",
            *(f"{each} in volatility" for each in describe_time(time, None)),
        ]
        lags = (2,) * len(averages) + (np.inf,) * len(timed)
        return Further(unit_columns(np.column_stack(averages + timed)), lags, tuple(words))

    def further_links(self, rows: LaggedRows) -> list[Link]:
        """Return the recent size of the cause's moves, through which volatility spills over."""
        return [size_link(rows.cause, rows.cause_lags, rows.device)]

    def redraw(self, errors: Array, expected: Array, rng: np.random.Generator) -> Array:
        """Permute the errors, after scaling them by their fitted spread."""
        spread = np.maximum(expected[:, 1], tuned.LEAST_SPREAD)
        spread **= _spread_exponent(errors, spread)
        return spread * rng.permutation(errors / spread)

    def as_observed(self, drawn: Array, observed: Array) -> Array:
        """Hand out the real values by rank, which keeps their ties, or their bins."""
        ranked = np.empty(len(observed))
        ranked[np.argsort(drawn)] = np.sort(observed)
        return ranked


def _spread_exponent(errors: Array, spread: Array) -> float:
    """Return the power of a fitted bounded size that follows the errors' own size: 1 to 2."""
    logs = np.log(spread) - np.log(spread).mean()
    # The offset keeps errors of zero from dominating.
    sizes = np.log(np.abs(errors) + 0.03 * np.abs(errors).mean() + 1e-300)
    return float(np.clip(logs @ sizes / (logs @ logs + 1e-12), 1, 2))


def _bounded_size(errors: Array) -> Array:
    size = np.abs(errors)
    return 3 * np.tanh(size / max(np.minimum(size, tuned.CLIP * size.mean()).mean(), 1e-300) / 3)


MEAN, DISTRIBUTION = Aspect(), Distribution()
