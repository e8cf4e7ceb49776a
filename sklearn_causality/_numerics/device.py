"""Where the work that grows with the rows runs, and in what blocks.

Products over rows are written against the array API and run on the input's device. The small
matrices that they give are factorised on the host, where LAPACK has the routines for them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DeviceArray = Any

# On a CPU, blocks that stay in the cache beat larger ones.
_HOST_BLOCK_BYTES = 2**22
_namespace = cache(import_module)


@dataclass(frozen=True)
class Device:
    """An array library, one of its devices, and the bytes that temporary arrays may take."""

    library: str = "numpy"
    handle: Any = "cpu"
    memory: int = 2**30

    @property
    def xp(self) -> Any:
        """The array API namespace. Held by name, because a module cannot be pickled."""
        return _namespace(self.library)

    def put(self, array: Array) -> DeviceArray:
        """Move an array to the device."""
        return self.xp.asarray(array, device=self.handle)

    def block_rows(self, width: int) -> int:
        """How many rows of ``width`` floats to handle at a time."""
        # Several temporaries of a block's size are alive at once.
        budget = self.memory // 8
        if self.library == "numpy":
            budget = min(budget, max(_HOST_BLOCK_BYTES, 8 * 1024 * width))
        return max(1, budget // (8 * max(width, 1)))


HOST = Device()


def to_host(array: DeviceArray) -> Array:
    """Bring an array of any library to NumPy."""
    if isinstance(array, np.ndarray):
        return array
    if hasattr(array, "detach"):
        # DLPack refuses a tensor that needs gradients, and PyTorch 2.8 cannot name a device to it.
        return array.detach().cpu().numpy()
    return np.from_dlpack(array, device="cpu")


def row_slices(n_rows: int, size: int) -> Iterator[slice]:
    """Cut ``n_rows`` rows into consecutive slices of at most ``size``."""
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def subsample(n_rows: int, size: int) -> Array:
    """Pick at most ``size`` row numbers, in order, the same ones every time."""
    if n_rows <= size:
        return np.arange(n_rows)
    # Random rather than evenly spaced, which could lock on to a seasonal cycle.
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


@dataclass(frozen=True)
class Features:
    """A tall matrix that is made block by block and never held whole.

    ``take`` gives the rows that a slice or an index array names, on the device.
    """

    take: Callable[[slice | Array], DeviceArray]
    n_rows: int
    width: int
    device: Device

    def blocks(self, rows: Array | None = None) -> Iterator[tuple[slice | Array, DeviceArray]]:
        """Yield all rows, or the given ones, as (row numbers, block)."""
        count = self.n_rows if rows is None else len(rows)
        for part in row_slices(count, self.device.block_rows(self.width)):
            index = part if rows is None else rows[part]
            yield index, self.take(index)

    def moments(self, targets: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """Return F'F and F'targets."""
        gram: DeviceArray = 0.0
        cross: DeviceArray = 0.0
        for index, block in self.blocks(rows):
            gram = gram + block.T @ block
            cross = cross + block.T @ self.device.put(targets[index])
        return to_host(gram), to_host(cross)

    def __reduce__(self) -> tuple[Any, ...]:
        # What makes the blocks is a closure, which only some of joblib's backends can send.
        return held, (np.concatenate([to_host(block) for _, block in self.blocks()]), self.device)

    def kept(self) -> Features:
        """Hold the whole matrix if it is small beside the working memory, to make it only once."""
        if 8 * self.n_rows * self.width > self.device.memory // 8:
            return self
        return held(np.concatenate([to_host(block) for _, block in self.blocks()]), self.device)

    def cross(self, targets: Array) -> Array:
        """Return F'targets."""
        put = self.device.put
        return to_host(sum(block.T @ put(targets[index]) for index, block in self.blocks()))

    def times(self, weights: Array) -> Array:
        """Return F weights."""
        placed = self.device.put(weights)
        return np.concatenate([to_host(block @ placed) for _, block in self.blocks()])


def held(matrix: Array, device: Device = HOST) -> Features:
    """View a matrix that is already in memory as features."""
    return Features(lambda index: device.put(matrix[index]), len(matrix), matrix.shape[1], device)
