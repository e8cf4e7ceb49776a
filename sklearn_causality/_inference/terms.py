"""The terms that a null model holds beyond the near lags: far lags, moving averages and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._numerics.device import Array
from sklearn_causality._numerics.groups import earlier_sums


@dataclass(frozen=True)
class Memory:
    """A series' far lags, the decays of sums of its past, and whether it needs the controls'."""

    far_lags: tuple[int, ...] = ()
    decays: tuple[float, ...] = ()
    controls: bool = False

    def beyond(self, order: int) -> Memory:
        """Leave out the lags that a model of this order has already."""
        return replace(self, far_lags=tuple(lag for lag in self.far_lags if lag > order))

    def means(self, values: Array, group: Array) -> list[Array]:
        """Return the exponential sums, as weighted means of the past."""
        known = np.nan_to_num(values)[:, None] if self.decays else values
        return [(1 - decay) * earlier_sums(known, group, decay)[:, 0] for decay in self.decays]

    def starts(self, place: Array) -> list[Array]:
        """Return how each sum's unknown start fades; the model estimates its size."""
        return [decay**place for decay in self.decays]


NO_MEMORY = Memory()


class TimeTerm(NamedTuple):
    """A power of time ("trend"), a "shift" at a step, or a "cycle" in cycles a step."""

    kind: str
    value: float

    def columns(self, steps: Array) -> list[Array]:
        """Evaluate the term at some steps, which are in order."""
        if self.kind == "trend":
            clock = (2 * steps - steps[0] - steps[-1]) / max(steps[-1] - steps[0], 1)
            return [reduce(np.multiply, [clock] * int(self.value))]
        if self.kind == "shift":
            return [1.0 * (steps >= self.value)]
        angles = 2 * np.pi * self.value * steps
        return [np.cos(angles)] if self.value == 0.5 else [np.cos(angles), np.sin(angles)]

    def slow_columns(self, n_rows: float | Array) -> float | Array:
        """Count the term's columns that vary as slowly as a random walk does."""
        return 2 * slow_share(self.value * n_rows) if self.kind == "cycle" else 1.0

    def is_among(self, terms: Sequence[TimeTerm], n_rows: int) -> bool:
        """Tell whether the term is one of some; cycles are if they stay in step for ``n_rows``."""
        same = tuned.SAME_CYCLE / n_rows * (self.kind == "cycle")
        return any(self.kind == kind and abs(self.value - at) <= same for kind, at in terms)

    def unsettled(self, order: int) -> slice:
        """Return the steps whose first ``order`` lags straddle the term, if it is a shift."""
        return slice(int(self.value), int(self.value) + order) if self.kind == "shift" else slice(0)

    def later_by(self, steps: int) -> TimeTerm:
        """Express the term in steps that are counted from ``steps`` earlier."""
        return self._replace(value=self.value + steps) if self.kind == "shift" else self


def slow_share(turns: float | Array) -> float | Array:
    """Weigh a cycle of some turns as a random walk's spectrum does: by the inverse square."""
    return 1 / (1 + (turns / tuned.SLOW_CYCLES) ** 2)


def time_columns(terms: Sequence[TimeTerm], steps: Array) -> list[Array]:
    """Evaluate several terms."""
    return [column for term in terms for column in term.columns(steps)]
