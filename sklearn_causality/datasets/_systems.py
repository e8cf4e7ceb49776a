"""Small systems on which a test's false positives and power are measured."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from sklearn.utils import Bunch

from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality.datasets._awkward import AWKWARD_LINKS, AWKWARD_NULLS, Series, Simulate
from sklearn_causality.datasets._bunch import BURN_IN, autoregress, bundle, past

_PANEL_ROWS = 21


def _independent(rng: Generator, n: int, memory: float, drift: float = 0.0) -> Series:
    x, y = autoregress(drift + rng.standard_normal((2, n)), memory)
    return {"x": x, "y": y}


def _ties(rng: Generator, n: int) -> Series:
    return {name: np.round(series) for name, series in _independent(rng, n, 0.9).items()}


def _heavy_tails(rng: Generator, n: int) -> Series:
    x, y = autoregress(rng.standard_t(3, (2, n)), 0.4)
    return {"x": x, "y": y}


def _reverse(rng: Generator, n: int) -> Series:
    own, shared = rng.standard_normal((2, n))
    y = autoregress(shared, 0.8)
    return {"x": autoregress(0.8 * past(y) + 0.5 * own + 0.6 * shared, 0.5), "y": y}


def _common_driver(rng: Generator, n: int, shape: Callable[[Array], Array]) -> Series:
    noise = rng.standard_normal((3, n))
    z = autoregress(noise[2], 0.7)
    x = autoregress(shape(z) + 0.5 * noise[0], 0.3)
    return {"x": x, "y": autoregress(shape(past(z)) + 0.5 * noise[1], 0.3), "z": z}


def _product_driver(rng: Generator, n: int) -> Series:
    return _common_driver(rng, n, lambda z: np.tanh(z) * past(z))


def _chain(rng: Generator, n: int) -> Series:
    noise = rng.standard_normal((3, n))
    x = autoregress(noise[0], 0.5)
    z = autoregress(0.8 * past(x) ** 2 + noise[2], 0.4)
    return {"x": x, "y": autoregress(0.6 * past(z) + noise[1], 0.4), "z": z}


def _garch(rng: Generator, n: int, sharing: Array, memory: float) -> Series:
    series, variance = rng.standard_normal((n, 2)), np.ones(2)
    for step in range(1, n):
        variance = 0.05 + sharing @ series[step - 1] ** 2 + memory * variance
        series[step] *= np.sqrt(variance)
    return {"x": series[:, 0], "y": series[:, 1]}


def _volatility_regimes(rng: Generator, n: int) -> Series:
    spread = np.where(np.arange(n) * 6 // n % 2, 4.0, 1.0)
    x, y = autoregress(spread * rng.standard_normal((2, n)), 0.4)
    return {"x": x, "y": y}


def _rare_events(rng: Generator, n: int) -> Series:
    x, y = rng.random((2, n)) < np.array([[0.06], [0.1]])
    return {"x": x.astype(float), "y": y.astype(float)}


def _long_memory(rng: Generator, n: int, moving_average: bool) -> Series:
    own, shock = rng.standard_normal((2, n))
    y = (
        autoregress(shock + 0.5 * past(shock), 0.5)
        if moving_average
        else autoregress(shock, 0.5, 0.3)
    )
    return {"x": y + 0.5 * own, "y": y}


def _seasonal(rng: Generator, n: int) -> Series:
    month = np.arange(n) % 12 + 1
    cycle = 2 * np.sin(2 * np.pi * month / 12)
    return {name: own + cycle for name, own in _independent(rng, n, 0.5).items()} | {"month": month}


def _short_panel(rng: Generator, n: int) -> Series:
    # Groups are stretches of one long run, far enough apart to be independent.
    group = np.maximum(np.arange(n) - BURN_IN, 0) // _PANEL_ROWS
    spaced = _reverse(rng, n + 50 * int(group[-1] + 1))
    rows = np.arange(n) + 50 * group
    means = 3 * rng.standard_normal((2, group[-1] + 1))
    means[0] += means[1]
    return {
        "x": spaced["x"][rows] + means[0, group],
        "y": spaced["y"][rows] + means[1, group],
        "group": group,
    }


def _markov(rng: Generator, n: int, sources: dict[str, str]) -> Series:
    """Three symbols; each series repeats itself, copies its source's last symbol, or is new."""
    names = list(sources)
    fresh, choice = rng.integers(3, size=(n, len(names))), rng.random((n, len(names)))
    source = [names.index(name) for name in sources.values()]
    for step in range(1, n):
        copied = np.where(choice[step] < 0.35, fresh[step - 1], fresh[step - 1, source])
        fresh[step] = np.where(choice[step] < 0.75, copied, fresh[step])
    return dict(zip(names, fresh.T, strict=True))


def _alternative(
    rng: Generator, n: int, link: Callable[[float, float, float], float], delay: int = 1
) -> Series:
    x = autoregress(rng.standard_normal(n), 0.5)
    y = [0.0]
    for cause, noise in zip(past(x, delay).tolist(), rng.standard_normal(n).tolist(), strict=True):
        y.append(0.5 * y[-1] + link(cause, y[-1], noise) + noise)
    return {"x": x, "y": np.array(y[1:])}


# Each system: how to simulate it, and its links as pairs of letters, cause first.
_NULLS: dict[str, tuple[Simulate, str]] = {
    "autocorrelated": (partial(_independent, memory=0.9), ""),
    "reverse": (_reverse, "yx"),
    "common_driver": (partial(_common_driver, shape=lambda z: 0.5 * z**2), "zx zy"),
    "wavy_driver": (partial(_common_driver, shape=lambda z: np.sin(2 * z)), "zx zy"),
    "product_driver": (_product_driver, "zx zy"),
    "chain": (_chain, "xz zy"),
    "shared_volatility": (partial(_garch, sharing=np.full((2, 2), 0.125), memory=0.7), ""),
    "own_volatility": (partial(_garch, sharing=0.15 * np.eye(2), memory=0.8), ""),
    "volatility_regimes": (_volatility_regimes, ""),
    "heavy_tails": (_heavy_tails, ""),
    "rare_events": (_rare_events, ""),
    "walks": (partial(_independent, memory=1.0), ""),
    "drifting_walks": (partial(_independent, memory=1.0, drift=0.2), ""),
    "ties": (_ties, ""),
    "long_memory": (partial(_long_memory, moving_average=False), "yx"),
    "long_memory_arma": (partial(_long_memory, moving_average=True), "yx"),
    "seasonal": (_seasonal, ""),
    "short_panel": (_short_panel, "yx"),
}
_MARKOV: dict[str, tuple[Simulate, str]] = {
    "markov_independent": (partial(_markov, sources={"x": "x", "y": "y"}), ""),
    "markov_reverse": (partial(_markov, sources={"x": "y", "y": "y"}), "yx"),
    "markov_common_driver": (partial(_markov, sources={"x": "z", "y": "z", "z": "z"}), "zx zy"),
}
_ALTERNATIVES: dict[str, tuple[Simulate, str]] = {
    name: (partial(_alternative, link=link, delay=delay), "xy")
    for name, link, delay in (
        ("linear", lambda x, y, e: 0.15 * x, 1),
        ("square", lambda x, y, e: 0.13 * x**2, 1),
        ("sine", lambda x, y, e: 0.4 * np.sin(3 * x), 1),
        ("interaction", lambda x, y, e: 0.25 * x * np.tanh(y), 1),
        ("volatility", lambda x, y, e: 0.8 * abs(x) * e, 1),
        ("delayed_linear", lambda x, y, e: 0.35 * x, 3),
        ("delayed_square", lambda x, y, e: 0.8 * x**2, 3),
        # A low x stretches the noise below -0.5, and so moves no quantile above the 31st.
        ("lower_tail", lambda x, y, e: 2 * max(-x, 0) * min(e + 0.5, 0), 1),
    )
}
_SYSTEMS = (
    _NULLS
    | _MARKOV
    | _ALTERNATIVES
    | {name: (simulate, "") for name, simulate in AWKWARD_NULLS.items()}
    | {name: (simulate, "xy") for name, simulate in AWKWARD_LINKS.items()}
)
AWKWARD_NULL_SYSTEMS, AWKWARD_ALTERNATIVE_SYSTEMS = tuple(AWKWARD_NULLS), tuple(AWKWARD_LINKS)
NULL_SYSTEMS, MARKOV_SYSTEMS, ALTERNATIVE_SYSTEMS = (
    tuple(_NULLS),
    tuple(_MARKOV),
    tuple(_ALTERNATIVES),
)
_ROLES = {"x": "cause", "y": "effect", "z": "given", "month": "controls", "group": "groups"}


def make_system(
    name: str, n_samples: int = 250, *, random_state: RandomState = 0, as_frame: bool = False
) -> Bunch:
    """Simulate a system in which the question is whether x drives y, given z if there is one.

    Parameters
    ----------
    name : str
        One of ``NULL_SYSTEMS``, ``AWKWARD_NULL_SYSTEMS`` (seasons, trends, gaps and the like) or
        ``MARKOV_SYSTEMS`` (symbols), where the answer is no, or of ``ALTERNATIVE_SYSTEMS`` or
        ``AWKWARD_ALTERNATIVE_SYSTEMS``, where it is yes.
    n_samples : int, default=250
        The number of rows. "short_panel" cuts them into groups of 21.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        ``data``, ``feature_names``, ``graph``, and ``roles``: the arguments that put the question
        to a measure, as in ``Geweke(**system.roles)``.
    """
    check_choice("name", name, _SYSTEMS)
    simulate, links = _SYSTEMS[name]
    rng = np.random.default_rng(draw_seed(random_state))
    simulated = simulate(rng, check_count("n_samples", n_samples) + BURN_IN)
    columns = {label: series[BURN_IN:] for label, series in simulated.items()}
    roles = {_ROLES[label]: label if as_frame else place for place, label in enumerate(columns)}
    return bundle(columns, [(link[0], link[1]) for link in links.split()], as_frame, roles=roles)
