"""From a fitted measure to its uncertainty, with the halves drawn in batches over the workers."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sklearn_causality._inference import on_halves
from sklearn_causality._inference.bands import Bands
from sklearn_causality._inference.evoked import net_of_shared
from sklearn_causality._inference.half_samples import Blocks, blocks_of
from sklearn_causality._inference.intervals import CLEAR_EVIDENCE, Draws, Uncertainty
from sklearn_causality._inference.misfit import step_to_checked
from sklearn_causality._inference.on_halves import Evaluate, OnHalves
from sklearn_causality._inference.result import Result
from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_count, check_positive
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality._threads import threads_for
from sklearn_causality.analyses._parallel import Runner
from sklearn_causality.analyses._resampling import Resampling
from sklearn_causality.analyses._testing import Tester
from sklearn_causality.analyses._wrapped import Fitted
from sklearn_causality.measures._fast_paths import overrides
from sklearn_causality.measures._geweke import Geweke
from sklearn_causality.measures._spectral_geweke import _POINTS_A_BAND, SpectralGeweke

# The draws and their batch size, where they are cheap and where each is a fit. Only their mean and
# variance are used, so a hundred widen an interval by 1%.
_CHEAP, _COSTLY = (999, 1000), (99, 10)
_FEWEST_DRAWS, _MOST_DRAWS = 10, 10**5


@dataclass(frozen=True)
class Halved:
    """A measure that is ready for its draws, with its mean under no link if that is known."""

    measure: OnHalves
    blocks: list[Blocks]
    null_mean: float | None


@dataclass(frozen=True)
class Halving:
    """The settings of an interval; ``count`` is None where the measure's cost decides."""

    level: float
    count: int | None
    seed: int
    runner: Runner

    @classmethod
    def checked(
        cls, level: float, n_resamples: int | str, random_state: RandomState, runner: Runner
    ) -> Halving:
        """Validate a user's settings."""
        automatic = isinstance(n_resamples, str) and n_resamples == "auto"
        count = None if automatic else check_count("n_resamples", n_resamples, _FEWEST_DRAWS)
        if count and count > _MOST_DRAWS:
            raise ValueError(f"n_resamples is past the limit; use {_MOST_DRAWS:,} at most.")
        return cls(check_positive("level", level, below=1), count, draw_seed(random_state), runner)

    def test(self, fitted: Fitted) -> Result:
        """Test for a link at all, with enough resamples for a p-value well below the level."""
        count = min(max(Resampling.count, math.ceil(CLEAR_EVIDENCE / self.level)), _MOST_DRAWS)
        return Tester(Resampling(count=count, seed=self.seed), always_resample=False)(fitted).result

    def prepare(self, fitted: Fitted, stream: int = 0) -> Halved:
        """Cut a measure's rows into blocks; each ``stream`` has draws of its own."""
        with threads_for(fitted.series.values.size):
            measure = _on_halves(fitted)
            null_mean = fitted.measure._null_mean(fitted.series, self.seed)
        return Halved(measure, blocks_of(fitted.series.timeline, measure.steps, stream), null_mean)

    def uncertainty(self, halved: Halved) -> Uncertainty:
        """Draw halves by each kind of block."""
        measure = halved.measure
        draws = [
            Draws(self._values(measure, each), each.dof(measure.energy)) for each in halved.blocks
        ]
        return Uncertainty.of(measure.value, measure.checked, draws, halved.null_mean)

    def at_size(self, found: Uncertainty, halved: Halved, n_rows: int) -> Uncertainty:
        """Take a nonlinear measure's mean on ``n_rows`` as its second estimate.

        Such a measure's bias depends on the rows, so only equal numbers of them compare fairly.
        """
        blocks, share = halved.blocks[0], n_rows / len(halved.measure.steps)
        if found.squared:
            return found
        if round(share * blocks.count) == blocks.count:
            return replace(found, other=found.value)
        return replace(found, other=self._values(halved.measure, blocks, share).mean(axis=0))

    def _values(self, measure: OnHalves, blocks: Blocks, share: float = 0.5) -> Array:
        default, size = _CHEAP if measure.cheap else _COSTLY
        count = self.count or default
        batches = [(first, min(size, count - first)) for first in range(0, count, size)]
        work = partial(_draw, measure.prepare(blocks), blocks, share, self.seed)
        # Cheap draws are over before a worker would have started.
        runner = replace(self.runner, n_jobs=1) if measure.cheap else self.runner
        values = np.concatenate(runner.map(work, batches, "resamples"))
        usable = np.isfinite(values).all(axis=1)
        if 2 * usable.sum() < count:
            raise ValueError(
                "The measure is NaN or infinite on most halves of the rows, so it has no interval. "
                "Use more rows or fewer lags."
            )
        return values[usable]


def _draw(
    evaluate: Evaluate, blocks: Blocks, share: float, seed: int, batch: tuple[int, int]
) -> Array:
    # A batch's numbers depend on its position alone, not on who draws it.
    rng = np.random.default_rng([seed, batch[0], *blocks.key])
    return evaluate(blocks.draw(rng, batch[1], share))


def _on_halves(fitted: Fitted) -> OnHalves:
    measure, series = fitted.measure, fitted.series
    rows = measure._measured(series).rows
    further = [getattr(measure, name, ()) for name in ("spectrum_", "band_measures_")]
    if rows.uninformative or np.isinf(measure.measure_):
        # The caller adds an infinite value back, as no arithmetic can be done on it.
        return on_halves.settled(rows.steps, np.zeros(1 + sum(map(len, further))))
    if not isinstance(measure, Geweke) or overrides(measure, "compute", since="_learn"):
        return on_halves.recomputed(measure.compute, rows, measure.measure_)
    if isinstance(measure, SpectralGeweke) and measure._net:
        series = net_of_shared(series)
        rows = measure._measured(series).rows
    step = step_to_checked(series, measure.lag_plan_, rows, measure.measure_)
    if isinstance(measure, SpectralGeweke):
        cycles = measure.frequencies_ / measure.sampling_rate
        grids = Bands.parse(measure.bands, measure.sampling_rate).grids(_POINTS_A_BAND)
        return on_halves.spectral(series, rows, step, cycles, grids)
    return on_halves.linear(series, rows, step)
