"""Change one setting at a time, and show what that costs beside the plain job, on one thread.

    python benchmarks/settings.py [words that a row's label must contain]

The first figure of a row is in seconds, and the others are multiples of it. Windows in groups are
counted for the same number of windows, each of which has four times the rows.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import sklearn_causality as causality
from sklearn_causality.datasets import make_sparse_var
from sklearn_causality.preprocessing import Difference

MEASURES = (
    "Geweke",
    "SpectralGeweke",
    "KernelGeweke",
    "HSNCIC",
    "TransferEntropy",
    "VolatilityCausality",
    "QuantileCausality",
)
SETTINGS = {
    "lags=1": {"lags": 1},
    "lags=8": {"lags": 8},
    "control": {"controls": "weekday"},
    "groups": {"groups": "firm"},
    "gaps": {},
    "ragged": {},
    "walks": {},
    "trends": {},
    "seasons": {},
    "smooth": {},
    "same time": {"kind": "instantaneous"},
    "pipeline": {},
}


def table(n_rows, n_series, setting):
    rng = np.random.default_rng(0)
    X = make_sparse_var(n_rows, n_series=n_series).data
    if setting == "gaps":
        X[rng.random(X.shape) < 0.02] = np.nan
    if setting == "ragged":
        X[np.arange(n_rows)[:, None] < rng.integers(-n_rows // 3, n_rows // 3, n_series)] = np.nan
    if setting in ("walks", "pipeline"):
        X = X.cumsum(axis=0)
    if setting == "trends":
        X += np.linspace(0, 1, n_rows)[:, None] * rng.normal(0, 4, n_series)
    if setting == "seasons":
        X += 2 * np.sin(np.arange(n_rows)[:, None] * np.pi / 6 + rng.uniform(0, 6, n_series))
    if setting == "smooth":
        X = lfilter([1], [1, -1.98 * np.cos(0.6), 0.99**2], X, axis=0)
    frame = pd.DataFrame(X).add_prefix("s")
    extra = {"weekday": np.arange(n_rows) % 5, "firm": np.arange(n_rows) * 4 // n_rows}
    return frame.assign(
        **{name: at for name, at in extra.items() if name in SETTINGS.get(setting, {}).values()}
    )


def jobs():
    """Yield a label, the analysis, the measure's name, and the rows and series."""
    network, rolling = causality.CausalityNetwork, partial(causality.RollingWindow, window=100)
    for name in MEASURES:
        fast = name == "Geweke"
        yield f"test, {name}", causality.PermutationTest, name, 500, 3
        yield f"delays, {name}", partial(causality.DelayScan, delays=4), name, 500, 3
        yield f"windows, {name}", partial(rolling, step=1 if fast else 80), name, 500, 3
        yield f"bootstrap, {name}", partial(causality.Bootstrap, n_resamples=20), name, 500, 3
        yield f"network of 4, {name}", network, name, 500, 4
        yield f"graph of 4, {name}", causality.CausalGraph, name, 500, 4
    yield "forecasts, Geweke", causality.OutOfSampleTest, "Geweke", 500, 3
    for n_series in (10, 40):
        for given in ("auto", "all", "none"):
            analysis = partial(network, conditioning=given)
            yield f"network of {n_series}, {given}", analysis, "Geweke", 1200, n_series
        yield f"graph of {n_series}", causality.CausalGraph, "Geweke", 1200, n_series
    for n_series in (5, 100, 1000):
        yield f"network of {n_series}, short", network, "Geweke", 250, n_series
    for n_series, given in ((4, "auto"), (4, "none"), (8, "auto")):
        analysis = partial(
            lambda given, each: rolling(network(each, conditioning=given), step=2), given
        )
        yield f"rolling network of {n_series}, {given}", analysis, "Geweke", 480, n_series


def seconds(analysis, name, n_rows, n_series, setting):
    roles = {"cause": "s0", "effect": "s1"} | ({"given": "s2"} if n_series == 3 else {})
    measure = getattr(causality, name)(**roles, **SETTINGS.get(setting, {}))
    estimator = analysis(make_pipeline(Difference(), measure) if setting == "pipeline" else measure)
    X, best, spent = table(n_rows, n_series, setting), np.inf, 0.0
    while spent < 0.05:
        start = time.process_time()
        try:
            estimator.fit(X)
        except ValueError:
            return np.nan
        elapsed = time.process_time() - start
        best, spent = min(best, elapsed), spent + elapsed
    # Groups side by side have fewer time steps, and so fewer windows.
    if setting == "groups" and hasattr(estimator, "times_"):
        best *= ((n_rows - estimator.window) // estimator.step + 1) / len(estimator.times_)
    return best


def main(words):
    warnings.simplefilter("ignore")
    print(f"{'':<36}{'plain':>8}" + "".join(f"{name:>10}" for name in SETTINGS))
    for label, *job in jobs():
        if all(word in label for word in words):
            plain = seconds(*job, "plain")
            ratios = "".join(f"{seconds(*job, setting) / plain:>10.1f}" for setting in SETTINGS)
            print(f"{label:<36}{plain:>8.3f}{ratios}".replace("    nan", "refused"), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
