"""Named panels, each with one thing that misleads a test or hides a link."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from sklearn.utils import Bunch

from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality.datasets._bunch import BURN_IN, autoregress, past
from sklearn_causality.datasets._random_systems import with_roles

# A system maps noise, [series, group, step], to its series, [group, step].
System = Callable[[Generator, Array], dict[str, Array]]


def _each(rng: Generator, noise: Array, low: float, high: float) -> Array:
    """Draw one number for each group."""
    return rng.uniform(low, high, (noise.shape[1], 1))


def _clock(noise: Array) -> Array:
    steps = np.arange(noise.shape[2]) - BURN_IN
    return steps / (steps[-1] + 1)


def _date_shocks(rng: Generator, noise: Array) -> dict[str, Array]:
    x, y = autoregress(noise[:2] + noise[2:4, :1], 0.5)
    return {"x": x, "y": y}


def _business_cycle(rng: Generator, noise: Array) -> dict[str, Array]:
    cycle = 0.6 * autoregress(noise[2, 0], 0.8)
    return {
        "x": autoregress(noise[0] + _each(rng, noise, 0, 2) * cycle, 0.5),
        "y": autoregress(noise[1] + _each(rng, noise, 0, 2) * past(cycle), 0.5),
    }


def _common_cause(rng: Generator, noise: Array, slope: float = 0.0) -> dict[str, Array]:
    x = np.broadcast_to(autoregress(noise[0, 0], 0.5), noise[0].shape)
    return {"x": x, "y": 0.65 * noise[2, 0] + noise[1] + slope * past(x)}


def _evoked(rng: Generator, noise: Array) -> dict[str, Array]:
    bumps = 3 * np.exp(-(((_clock(noise) - np.array([[[0.4]], [[0.45]]])) / 0.06) ** 2) / 2)
    x, y = autoregress(noise[:2], 0.5) + bumps
    return {"x": x, "y": y}


def _varying_response(rng: Generator, noise: Array) -> dict[str, Array]:
    bumps = np.exp(-(((_clock(noise) - np.array([[[0.3]], [[0.4]]])) / 0.07) ** 2) / 2)
    x, y = autoregress(noise[:2], 0.5) + _each(rng, noise, 0.5, 6) * bumps
    return {"x": x, "y": y}


def _shared_season(rng: Generator, noise: Array) -> dict[str, Array]:
    waves = np.sin((np.arange(noise.shape[2]) - np.array([[[0]], [[4]]])) * np.pi / 6)
    x, y = autoregress(noise[:2], 0.5) + _each(rng, noise, 0.5, 4) * waves
    return {"x": x, "y": y}


def _scaled(rng: Generator, noise: Array) -> dict[str, Array]:
    x, y = autoregress(noise[:2], 0.7) * np.exp(0.5 * noise[2, :, :1])
    return {"x": x, "y": y}


def _own_dynamics(rng: Generator, noise: Array) -> dict[str, Array]:
    roots = _each(rng, noise, 0, 0.9)[:, 0]
    y = np.array([autoregress(shocks, root) for shocks, root in zip(noise[1], roots, strict=True)])
    return {"x": autoregress(noise[0] + noise[1] + 0.5 * past(y), 0.4), "y": y}


def _own_drifts(rng: Generator, noise: Array) -> dict[str, Array]:
    x, y = autoregress(noise[:2], 0.5) + _each(rng, noise, -3, 6) * _clock(noise)
    return {"x": x, "y": y}


def _wavy_driver(rng: Generator, noise: Array) -> dict[str, Array]:
    z = autoregress(noise[2], 0.7)
    return {
        "x": autoregress(np.sin(2 * z) + 0.5 * noise[0], 0.3),
        "y": autoregress(np.sin(2 * past(z)) + 0.5 * noise[1], 0.3),
        "z": z,
    }


def _linked(link: Callable[[Array], Array], memory: float = 0.5) -> System:
    def system(rng: Generator, noise: Array) -> dict[str, Array]:
        x = autoregress(noise[0], memory)
        return {"x": x, "y": autoregress(noise[1] + link(past(x)), memory)}

    return system


def _nth(x: Array, every: int) -> Array:
    return np.arange(len(x))[:, None] % every == 0


# Each with its usual numbers of groups and steps.
_NULLS: dict[str, tuple[System, int, int]] = {
    "date_shocks": (_date_shocks, 20, 40),
    "business_cycle": (_business_cycle, 20, 40),
    "common_cause": (_common_cause, 10, 250),
    "evoked": (_evoked, 20, 100),
    "varying_response": (_varying_response, 40, 100),
    "shared_season": (_shared_season, 30, 50),
    "scaled": (_scaled, 20, 30),
    "own_dynamics": (_own_dynamics, 50, 20),
    "own_drifts": (_own_drifts, 20, 40),
    "wavy_driver": (_wavy_driver, 30, 20),
}
_LINKS: dict[str, tuple[System, int, int]] = {
    "short_groups": (_linked(lambda x: 0.2 * x), 50, 20),
    "opposite_slopes": (_linked(lambda x: np.where(_nth(x, 2), 0.8, -0.8) * x, 0.0), 10, 100),
    "few_groups_linked": (_linked(lambda x: 0.5 * _nth(x, 10) * x), 20, 100),
    "common_link": (lambda rng, noise: _common_cause(rng, noise, 0.2), 10, 250),
    "short_square": (_linked(lambda x: 0.2 * x**2), 50, 20),
}
NULL_PANELS, ALTERNATIVE_PANELS = tuple(_NULLS), tuple(_LINKS)


def make_panel(
    name: str,
    n_groups: int | None = None,
    n_steps: int | None = None,
    *,
    random_state: RandomState = 0,
    as_frame: bool = False,
) -> Bunch:
    """Simulate a named panel, in which the question is whether x drives y in any group.

    Each series has a mean of its own in each group.

    Parameters
    ----------
    name : str
        One of ``NULL_PANELS``, which have no such link, or of ``ALTERNATIVE_PANELS``.
    n_groups, n_steps : int, default=None
        None takes the size at which the benchmarks use the panel.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        As from :func:`make_random_panel`.
    """
    check_choice("name", name, (*_NULLS, *_LINKS))
    system, count, n = (_NULLS | _LINKS)[name]
    count = count if n_groups is None else check_count("n_groups", n_groups)
    n = n if n_steps is None else check_count("n_steps", n_steps)
    rng = np.random.default_rng(draw_seed(random_state))
    columns: dict[str, Array] = {
        label: values[:, BURN_IN:] + 0.7 * rng.standard_normal((count, 1))
        for label, values in system(rng, rng.standard_normal((4, count, BURN_IN + n))).items()
    }
    columns["group"], columns["date"] = np.indices((count, n))
    flat = {label: values.ravel() for label, values in columns.items()}
    drawn = {"feedback"} if name == "own_dynamics" else set()
    return with_roles(flat, name if name in _LINKS else None, drawn, as_frame)
