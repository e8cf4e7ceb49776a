"""The default test of the nonlinear measures: a sign-flip score test with a mixed alternative.

Features of the cause, net of the null model, are multiplied by the null model's errors. Under the
null hypothesis those products are martingale differences, so flipping their signs gives the
statistic's distribution, whatever the volatility does. The statistic is the log of a Bayes factor,
averaged over several kinds and strengths of link, so nothing is tuned on the cause.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sklearn_causality._inference import constants as tuned
from sklearn_causality._inference.links import Link
from sklearn_causality._inference.null_model import NullModel
from sklearn_causality._numerics.device import Array, Device, DeviceArray, row_slices, to_host
from sklearn_causality._numerics.least_squares import sum_of_squares


@dataclass(frozen=True)
class ScoreTest:
    """The statistic, and what is needed to draw from its null distribution.

    ``delay`` is the lag of the likeliest link among those that have only one.
    """

    statistic: float
    contributions: Array
    gains: Array
    offsets: Array
    delay: int | None = None
    batch_size: int = 500

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Return the statistic of ``size`` resamples."""
        n_runs = len(self.contributions)
        bits = np.unpackbits(
            rng.integers(256, size=(size, -(-n_runs // 8)), dtype=np.uint8), axis=1
        )
        signs = (2 * bits[:, :n_runs].view(np.int8) - 1).astype(np.float32)
        return _log_bayes_factor(signs @ self.contributions, self.gains, self.offsets).astype(float)


def run_length(effect: Array) -> int:
    """Return the number of consecutive rows whose signs flip together.

    An effect that holds its value, as after a forward fill, repeats its errors while it does.
    """
    held = len(effect) / (1 + np.count_nonzero(np.abs(np.diff(effect)) > 1e-9))
    return max(
        -(-len(effect) // tuned.MOST_RUNS),
        min(round(2 * held - 1), len(effect) // tuned.FEWEST_RUNS),
    )


class RunSums(NamedTuple):
    """One link's features, net of the null model, times one column of its errors.

    ``totals`` are over all rows, and ``runs`` [run, feature] over runs of them with leverage made
    up for. ``plain`` is the same with random signs for errors. ``noise`` is the errors' variance,
    ``energy`` the raw features' sum of squares, and ``weight`` and ``lag`` are the link's.
    """

    totals: Array
    runs: Array
    plain: Array
    noise: float
    energy: float
    weight: float
    lag: int | None = None


@lru_cache(1)
def random_signs(n_rows: int) -> Array:
    """Return a fixed column of random signs."""
    return 2.0 * np.random.default_rng(0).integers(2, size=(n_rows, 1)) - 1


def sums_of(null: NullModel, links: list[Link], run: int, device: Device) -> Iterator[RunSums]:
    """Make the sums of one recording in one pass over its rows."""
    observed, runs, energy, widths = _run_sums(null, links, run, device)
    noise = np.mean(null.errors**2, axis=0)
    for link, stop, width in zip(links, np.cumsum(widths), widths, strict=True):
        part = slice(stop - width, stop)
        for shape, weight in enumerate(null.aspect.weights):
            yield RunSums(
                observed[shape, part],
                runs[shape, :, part],
                runs[-1, :, part],
                noise[shape],
                energy[part].sum(),
                link.weight * weight,
                link.lag,
            )


def score_test(links: Iterable[RunSums], inflation: float) -> ScoreTest:
    """Prepare the test, allowing for the variance's ``inflation``."""
    scores, contributions, sizes, weights, lags = [], [], [], [], []
    for link in links:
        # Many features overfit a robust covariance, whose least directions would then hide a link.
        extra = tuned.RUNS_PER_FEATURE * (link.runs.shape[1] - 1)
        classical = extra / (extra + len(link.runs))
        robust = link.runs.T @ link.runs
        plain = link.plain.T @ link.plain
        matched = classical * robust.trace() / (plain.trace() + 1e-300)
        variances, directions = np.linalg.eigh((1 - classical) * robust + matched * plain)
        total = variances.sum()
        # What the null model explains entirely is rounding, not a direction to test.
        if total <= 1e-14 * link.energy * link.noise:
            continue
        kept = variances > tuned.LEAST_DIRECTION * total / np.sqrt(len(variances))
        whiten = directions[:, kept] / np.sqrt(variances[kept])
        least = tuned.LEAST_VARIANCE_SHARE * link.noise * np.sum(plain @ whiten * whiten, axis=0)
        contributions.append(link.runs @ whiten)
        least /= np.maximum(sum_of_squares(contributions[-1]), 1e-300)
        scores.append(link.totals @ whiten / np.sqrt(np.maximum(least, inflation)))
        sizes.append(variances[kept] / total)
        weights.append(link.weight)
        lags.append(link.lag)
    if not sizes:
        return ScoreTest(0.0, np.zeros((1, 1), np.float32), np.zeros((1, 1)), np.zeros(1))

    signal = np.concatenate(sizes)[:, None, None] * np.array(list(tuned.STRENGTHS))
    member = np.repeat(np.eye(len(sizes)), [len(size) for size in sizes], axis=0)[:, :, None]
    gains = (member * signal / (2 + 2 * signal)).reshape(len(signal), -1)
    priors = np.log(np.outer(np.array(weights) / sum(weights), list(tuned.STRENGTHS.values())))
    offsets = (priors - (member * np.log1p(signal)).sum(axis=0) / 2).ravel()
    statistic = _log_bayes_factor(np.concatenate(scores)[None], gains, offsets)[0]
    each = (np.concatenate(scores) ** 2 @ gains + offsets).reshape(len(lags), -1).max(axis=1)
    delay = next((lags[at] for at in np.argsort(-each) if lags[at] is not None), None)
    flipped = np.hstack(contributions).astype(np.float32)
    return ScoreTest(float(statistic), flipped, gains, offsets, delay)


def _log_bayes_factor(scores: Array, gains: Array, offsets: Array) -> Array:
    logs = (scores * scores) @ gains.astype(scores.dtype) + offsets.astype(scores.dtype)
    top = logs.max(axis=1)
    # The floor avoids subnormal numbers, which are slow.
    return top + np.log(np.exp(np.maximum(logs - top[:, None], -60)).sum(axis=1))


def _run_sums(
    null: NullModel, links: list[Link], run: int, device: Device
) -> tuple[Array, Array, Array, list[int]]:
    """Multiply features, net of the null basis, by errors.

    Returns the totals [shape, feature], the sums over runs of rows with leverage made up for
    [shape, run, feature], each feature's raw sum of squares, and each link's number of features.
    The sums have one more shape, random signs, which gives the variances that errors of constant
    size would.
    """
    xp, (n_rows, n_shapes), n_basis = device.xp, null.errors.shape, null.basis.width
    widths = [link.take(slice(0, 1)).shape[0] for link in links]
    block_rows = max(device.block_rows(n_basis + sum(widths)) // run, 1) * run
    overlap: DeviceArray = 0.0
    totals: DeviceArray = 0.0
    sums = []
    signs = random_signs(n_rows)
    whole = n_rows // run * run
    for part in [*row_slices(whole, block_rows), *([slice(whole, n_rows)] * (whole < n_rows))]:
        basis, errors = null.basis.take(part), device.put(null.errors[part])
        features = xp.concat([link.take(part) for link in links])
        overlap = overlap + features @ basis
        # The errors are orthogonal to the basis, so the totals need no projection.
        totals = totals + features @ errors
        slack = xp.clip(1 - xp.vecdot(basis, basis), min=1e-3)
        shaped = xp.concat([errors / xp.sqrt(slack)[:, None], device.put(signs[part])], axis=1)
        length = min(run, part.stop - part.start)
        by_run = xp.matrix_transpose(xp.reshape(shaped, (-1, length, n_shapes + 1)))
        sums.append([by_run @ xp.reshape(m, (-1, length, m.shape[1])) for m in (features.T, basis)])
    raw, with_basis = (
        xp.permute_dims(xp.concat(parts) if len(parts) > 1 else parts[0], (1, 0, 2))
        for parts in zip(*sums, strict=True)
    )
    energy = to_host(xp.sum(raw[-1, ...] ** 2, axis=0))
    net = with_basis @ -overlap.T
    net += raw
    return to_host(totals).T, to_host(net), energy, widths
