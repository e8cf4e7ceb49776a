"""Bands of frequencies, as users name them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_positive

# Edges that were computed, such as 1 / 5, must fall on the side that their exact value would.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Bands:
    """The bands' names, and their edges in cycles a step, [band, low or high]."""

    names: list[Hashable]
    edges: Array

    @classmethod
    def parse(cls, bands: Any, sampling_rate: Any) -> Bands:
        """Read a ``bands`` parameter: None, a dict from name to (low, high), or a list of pairs."""
        rate = check_positive("sampling_rate", sampling_rate)
        if bands is None:
            return cls([], np.empty((0, 2)))
        edges = _as_pairs(bands.values() if isinstance(bands, Mapping) else bands)
        if edges is None:
            raise ValueError(
                "bands must be a list of pairs (low, high), or a dict of them by name, such as "
                f"{{'alpha': (8, 12)}}; got {bands!r}."
            )
        for low, high in edges:
            if not 0 <= low < high <= rate * (0.5 + _ROUNDING):
                raise ValueError(
                    f"Each of bands needs 0 <= low < high <= {rate / 2:g}, which is half of "
                    f"sampling_rate={rate:g}; got ({low:g}, {high:g}). For bands in hertz, set "
                    "sampling_rate to the rows a second."
                )
        spans: list[Hashable] = [f"{low:.4g}-{high:.4g}" for low, high in edges]
        return cls(list(bands) if isinstance(bands, Mapping) else spans, edges / rate)

    def grids(self, count: int) -> Array:
        """Return the middles of ``count`` equal parts of each band, [band, part]."""
        low, high = self.edges.T[..., None]
        return low + (high - low) * (np.arange(count) + 0.5) / count

    def hold(self, frequencies: Array) -> Array:
        """Mark [band, frequency]. A band has its lower edge, and its upper one only at 0.5."""
        low, high = self.edges.T[..., None] - _ROUNDING
        return (low <= frequencies) & ((frequencies < high) | (high > 0.5 - 2 * _ROUNDING))


def _as_pairs(pairs: Iterable[Any]) -> Array | None:
    try:
        edges = np.array(list(pairs), dtype=float)
    except TypeError, ValueError:
        return None
    return edges.reshape(-1, 2) if edges.shape[1:] == (2,) or edges.shape == (0,) else None
