"""Systems of several series with known graphs."""

import numpy as np
from sklearn.utils import Bunch

from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_count
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality.datasets._bunch import BURN_IN, autoregress, bundle, past


def make_nonlinear_chain(
    n_samples: int = 500, *, random_state: RandomState = 0, as_frame: bool = False
) -> Bunch:
    """Simulate the chain x → y → z of Amblard, Vincent, Michel and Richard (2012).

    With right-hand sides one step earlier: x = 0.2 x + e, y = 0.5 y + 0.8 x² + e and
    z = 0.8 z + 0.7 y + e.

    Parameters
    ----------
    n_samples : int, default=500
        The number of rows.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        ``data``, ``feature_names`` and ``graph``.
    """
    rng = np.random.default_rng(draw_seed(random_state))
    noise = rng.standard_normal((3, check_count("n_samples", n_samples) + BURN_IN))
    x = autoregress(noise[0], 0.2)
    y = autoregress(0.8 * past(x) ** 2 + noise[1], 0.5)
    z = autoregress(0.7 * past(y) + noise[2], 0.8)
    columns = {"x": x[BURN_IN:], "y": y[BURN_IN:], "z": z[BURN_IN:]}
    return bundle(columns, [("x", "y"), ("y", "z")], as_frame)


def make_eight_series(
    n_samples: int = 250, *, random_state: RandomState = 0, as_frame: bool = False
) -> Bunch:
    """Simulate eight correlated, delayed series, in a reconstruction after Zaremba and Aste.

    Gaussian noise has correlation 0.7 within {1, 2}, {3, 4} and {5, 6, 7, 8}, and 0.1 elsewhere.
    The series are then delayed by 0, 0, 0, 1, 0, 1, 2 and 3 steps.

    Parameters
    ----------
    n_samples : int, default=250
        The number of rows.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        ``data``, ``feature_names``, ``graph`` (the delayed links of 0.7), and ``delays``:
        the delay of each link of 0.7, 0 for the instantaneous pair, and -1 elsewhere.
    """
    rng = np.random.default_rng(draw_seed(random_state))
    cluster, delay = np.array([0, 0, 1, 1, 2, 2, 2, 2]), np.array([0, 0, 0, 1, 0, 1, 2, 3])
    linked = (cluster[:, None] == cluster) & ~np.eye(8, dtype=bool)
    correlation = 0.1 + 0.6 * linked + 0.9 * np.eye(8)
    noise = np.linalg.cholesky(correlation) @ rng.standard_normal(
        (8, check_count("n_samples", n_samples) + 3)
    )
    columns = {f"s{place + 1}": past(noise[place], int(delay[place]))[3:] for place in range(8)}
    later = np.maximum(delay - delay[:, None], -1)
    delays = np.where(linked, later, -1)
    return _with_graph(columns, delays > 0, as_frame, delays=delays)


def make_lorenz96(
    n_samples: int = 250,
    *,
    n_series: int = 20,
    forcing: float = 10.0,
    random_state: RandomState = 0,
    as_frame: bool = False,
) -> Bunch:
    """Simulate Lorenz's 1996 model, dx[i]/dt = (x[i+1] - x[i-2]) x[i-1] - x[i] + F, on a ring.

    It is sampled every 0.1 after a burn-in, with observation noise of 0.1.

    Parameters
    ----------
    n_samples : int, default=250
        The number of rows.
    n_series : int, default=20
        The number of series, at least 4.
    forcing : float, default=10.0
        F; larger is more chaotic.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the start and the noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        ``data``, ``feature_names`` and ``graph``.
    """
    rng = np.random.default_rng(draw_seed(random_state))
    ring = np.arange(check_count("n_series", n_series, 4))
    ahead, behind, two_behind = (ring + 1) % n_series, ring - 1, ring - 2

    def slope(x: Array) -> Array:
        return (x[ahead] - x[two_behind]) * x[behind] - x + forcing

    n_steps = max(10, int(abs(forcing) / 2))
    state, step = forcing + rng.standard_normal(n_series), 0.1 / n_steps
    samples = np.empty((check_count("n_samples", n_samples) + BURN_IN, n_series))
    for sample in samples:
        for _ in range(n_steps):
            first = slope(state)
            second = slope(state + step / 2 * first)
            third = slope(state + step / 2 * second)
            fourth = slope(state + step * third)
            state = state + step / 6 * (first + 2 * second + 2 * third + fourth)
        sample[:] = state
    observed = samples[BURN_IN:] + 0.1 * rng.standard_normal((n_samples, n_series))
    graph = np.zeros((n_series, n_series), dtype=bool)
    graph[np.stack([ahead, behind, two_behind]), ring] = True
    return _with_graph({f"x{place}": observed[:, place] for place in ring}, graph, as_frame)


def make_sparse_var(
    n_samples: int = 500,
    *,
    n_series: int = 10,
    n_causes: int = 1,
    lags: int = 1,
    strength: float = 0.3,
    nonlinear: bool = False,
    random_state: RandomState = 0,
    as_frame: bool = False,
) -> Bunch:
    """Simulate a stable autoregression in which each series has a few random causes.

    Parameters
    ----------
    n_samples : int, default=500
        The number of rows.
    n_series : int, default=10
        The number of series. Each keeps 0.3 of its last value.
    n_causes : int, default=1
        The number of other series that drive each one.
    lags : int, default=1
        Each link acts at one random delay up to this.
    strength : float, default=0.3
        The size of a link's weight, whose sign is random. Linear weights shrink where the system
        would otherwise be unstable.
    nonlinear : bool, default=False
        Let causes act through 2 cos(1.5 x), which has no linear part.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the graph and the noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        ``data``, ``feature_names`` and ``graph``.
    """
    rng = np.random.default_rng(draw_seed(random_state))
    check_count("n_series", n_series, check_count("n_causes", n_causes, 0) + 1)
    weights = np.zeros((check_count("lags", lags), n_series, n_series))
    for effect in range(n_series):
        causes = rng.choice(np.delete(np.arange(n_series), effect), n_causes, replace=False)
        signs = rng.choice([-1.0, 1.0], n_causes)
        weights[rng.integers(lags, size=n_causes), causes, effect] = strength * signs
    if not nonlinear:
        # Absolute weights that sum to less than one are enough for stability.
        weights *= min(1.0, 0.65 / max(abs(strength) * n_causes, 1e-12))
    series = rng.standard_normal((check_count("n_samples", n_samples) + BURN_IN, n_series))
    for step in range(lags, len(series)):
        recent = series[step - lags : step][::-1]
        acting = 2 * np.cos(1.5 * recent) if nonlinear else recent
        series[step] += 0.3 * recent[0] + acting.ravel() @ weights.reshape(-1, n_series)
    columns = {f"x{place}": series[BURN_IN:, place] for place in range(n_series)}
    return _with_graph(columns, np.abs(weights).sum(axis=0) > 0, as_frame)


def _with_graph(columns: dict[str, Array], graph: Array, as_frame: bool, **extras: Array) -> Bunch:
    names = list(columns)
    links = [(names[cause], names[effect]) for cause, effect in np.argwhere(graph)]
    return bundle(columns, links, as_frame, **extras)
