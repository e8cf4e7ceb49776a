"""What the simulators share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils import Bunch
lazy from scipy.signal import lfilter

from sklearn_causality._extras import import_extra
from sklearn_causality._numerics.device import Array

BURN_IN = 200


def autoregress(drive: Array, *weights: float) -> Array:
    """Return the series that is its own weighted past plus ``drive``."""
    return lfilter([1.0], [1.0, *(-weight for weight in weights)], drive)


def past(series: Array, steps: int = 1) -> Array:
    """Return the series some steps ago. What wraps around falls in the burn-in."""
    return np.roll(series, steps, axis=-1)


def bundle(
    columns: dict[str, Array], links: Iterable[tuple[str, str]], as_frame: bool, **extras: Any
) -> Bunch:
    """Pack named series and their links."""
    names = list(columns)
    graph = np.zeros((len(names), len(names)), dtype=bool)
    for cause, effect in links:
        graph[names.index(cause), names.index(effect)] = True
    if as_frame:
        data = import_extra("pandas", "pandas").DataFrame(columns)
    else:
        data = np.column_stack(list(columns.values())).astype(np.float64)
    return Bunch(data=data, feature_names=names, graph=graph, **extras)
