"""The kinds of link that the score test looks for, and how likely each is thought to be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sklearn_causality._numerics.device import Array, Device, DeviceArray
from sklearn_causality._numerics.gram import factor_gram

# Gaussian bumps at these centres, with this sharpness, span smooth and wiggly curves.
_SMOOTH = np.linspace(-4.0, 4.0, 7), 0.3
_WIGGLY = np.linspace(-3.0, 3.0, 15), 3.5
_JOINT_CAUSES, _JOINT_PARTNERS, _JOINT_RANK = 8, 4, 40
# Lags get links of their own, the most recent first, up to this many cause columns.
_MOST_SEPARATE = 48
_CLIP = 4.0


@dataclass(frozen=True)
class Link:
    """A kind of link: its features, [feature, row], on the device, and its prior weight."""

    take: Callable[[slice], DeviceArray]
    weight: float


def linear_links(cause: Array, lags: Array, device: Device) -> list[Link]:
    """Return a straight line in each lag of the cause, and one in all of them."""

    def line(columns: Array | slice, rows: slice) -> DeviceArray:
        return device.put(cause.T[columns, rows])

    links = [Link(partial(line, columns), 0.3 * weight) for columns, weight in _by_lag(lags)]
    return [*links, Link(partial(line, slice(None)), 0.06)]


def nonlinear_links(
    cause: Array, lags: Array, partners: Array, gamma: float | None, device: Device
) -> list[Link]:
    """Return curves in each lag, products with ``partners``, and Gaussian kernels on both.

    ``partners`` are a few restricted columns, the most relevant first.
    """
    xp = device.xp
    cause, partners = np.clip(cause, -_CLIP, _CLIP), np.clip(partners, -_CLIP, _CLIP)
    damping = device.put(np.arange(1.0, partners.shape[1] + 1)[:, None] ** -0.5)

    def bumps(centres: Array, sharpness: float, columns: Array, rows: slice) -> DeviceArray:
        gaps = device.put(cause.T[columns, None, rows]) - device.put(centres[:, None])
        return xp.reshape(xp.exp(-sharpness * gaps * gaps), (-1, gaps.shape[2]))

    def products(columns: Array, rows: slice) -> DeviceArray:
        pairs = device.put(cause.T[columns, None, rows]) * (
            device.put(partners.T[:, rows]) * damping
        )
        return xp.reshape(pairs, (-1, pairs.shape[2]))

    links = []
    for columns, weight in _by_lag(lags):
        links += [
            Link(partial(bumps, *_SMOOTH, columns), 0.2 * weight),
            Link(partial(bumps, *_WIGGLY, columns), 0.14 * weight),
            Link(partial(products, columns), 0.22 * weight),
        ]
    both = np.hstack([cause[:, :_JOINT_CAUSES], partners[:, :_JOINT_PARTNERS]])
    joint = factor_gram(both, gamma or 1 / both.shape[1], 1e-3, _JOINT_RANK).features(device)
    # The latest value of the cause, with a slope that varies with all partners at once.
    slope = factor_gram(partners, 0.7 / partners.shape[1], 1e-3, _JOINT_RANK).features(device)
    return [
        *links,
        Link(lambda rows: joint.take(rows).T, 0.05),
        Link(lambda rows: slope.take(rows).T * device.put(cause[rows, 0]), 0.06),
    ]


def size_link(cause: Array, lags: Array, device: Device) -> Link:
    """Return the recent size of the cause's moves, through which volatility spills over."""
    size = (np.minimum(np.abs(cause), _CLIP) ** 1.5 @ 0.8**lags)[None]
    return Link(lambda rows: device.put(size[:, rows]), 0.15)


def _by_lag(lags: Array) -> list[tuple[Array, float]]:
    """Return the columns of each lag, in sets of at most four, and weights that sum to one."""
    sets = []
    for rank, lag in enumerate(np.unique(lags[:_MOST_SEPARATE]), start=1):
        columns = np.flatnonzero(lags == lag)
        parts = np.array_split(columns, -(-len(columns) // 4))
        sets += [(part, rank**-1.5 / len(parts)) for part in parts]
    total = sum(weight for _, weight in sets)
    return [(columns, weight / total) for columns, weight in sets]
