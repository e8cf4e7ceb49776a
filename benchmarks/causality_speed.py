"""The causality rows of ``speed.py``: (job, peer's name, our call, the peer's call, target)."""

from functools import partial

import numpy as np
import pandas as pd
import peers
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    Geweke,
    KernelGeweke,
    PermutationTest,
    RollingWindow,
    TransferEntropy,
    datasets,
)

PAIR = {"cause": 0, "effect": 1}
TRIPLE = PAIR | {"given": 2}


def fit(estimator, X):
    return partial(estimator.fit, X)


def resampled(measure, X, resamples=999):
    return fit(PermutationTest(measure, n_permutations=resamples), X)


def counted(call, items):
    def run():
        call()
        return items

    return run


def cases():
    yield from geweke_cases()
    yield from distribution_cases()
    yield from analysis_cases()
    yield from panel_cases()


def geweke_cases():
    X = datasets.make_nonlinear_chain(1000).data
    plain = resampled(KernelGeweke(lags=1, **TRIPLE), X)
    wide = resampled(KernelGeweke(lags=1, **peers.GRID, **TRIPLE), X)
    defaults = resampled(KernelGeweke(**TRIPLE), X)
    recipe = partial(peers.textbook_kernel_test, X)
    yield "KernelGeweke test, n=1,000", "textbook recipe", plain, recipe, 100
    yield (
        "KernelGeweke test, n=1,000, the recipe's 7 x 5 grid",
        "textbook recipe",
        wide,
        recipe,
        100,
    )
    yield "KernelGeweke test, n=1,000", "causal-learn KCI", plain, partial(peers.kci, X), 2
    yield "KernelGeweke test, n=1,000, automatic lags", "the same at 1 lag", defaults, plain, 0.2

    for n, target in ((1000, 1 / 3), (10_000, 1 / 5)):
        chain = datasets.make_nonlinear_chain(n).data
        ours, peer = resampled(KernelGeweke(lags=1, **TRIPLE), chain), partial(peers.rcit, chain)
        yield f"KernelGeweke test, n={n:,}", "causal-learn RCIT", ours, peer, target

    search = GridSearchCV(KernelGeweke(lags=1, **TRIPLE), peers.GRID, cv=TimeSeriesSplit())

    def allowance():
        return defaults(), search.fit(X), search.fit(X)

    yield (
        "KernelGeweke test around a search",
        "a test and two searches",
        resampled(search, X),
        allowance,
        1,
    )

    pair = Geweke(cause=1, effect=0, lags=5)
    for kind, data in (("array", X[:, :2]), ("frame", pd.DataFrame(X[:, :2], columns=["x", "y"]))):
        yield (
            f"Geweke, n=1,000, 5 lags, {kind}",
            "grangercausalitytests",
            fit(pair, data),
            partial(peers.granger, data, 5),
            2,
        )


def distribution_cases():
    for n in (1000, 10_000):
        X = datasets.make_nonlinear_chain(n).data
        hsic, label = resampled(HSIC(lags=1, **PAIR), X, 200), f"HSIC test, 200 resamples, n={n:,}"
        yield label, "causal-learn gamma", hsic, partial(peers.gamma_hsic, X), 1
        if n == 1000:
            yield label, "hyppo Hsic", hsic, partial(peers.hyppo_hsic, X, 200), 300
            hsncic = resampled(HSNCIC(lags=1, **TRIPLE), X)
            yield "HSNCIC test, n=1,000", "causal-learn KCI", hsncic, partial(peers.kci, X), 2
        entropy, label = TransferEntropy(lags=1, **TRIPLE), f"Nearest-neighbour entropy, n={n:,}"
        yield label, "ennemi", fit(entropy, X), partial(peers.ennemi_estimates, X), 1
        # A loop's cost is its length, so 20 estimates are timed and both sides count per item.
        yield (
            f"{label}, test, per resample",
            "a loop of ennemi",
            counted(resampled(entropy, X), 1000),
            counted(partial(peers.ennemi_estimates, X, 20), 20),
            3,
        )
    X = datasets.make_system("linear", 100_000).data
    symbols = np.digitize(X, np.quantile(X, [0.25, 0.5, 0.75]))
    for method, data in (("bins", X), ("discrete", symbols)):
        ours = resampled(TransferEntropy(method=method, lags=1, **PAIR), data)
        loop = partial(peers.pyinform_test, symbols)
        yield f"Entropy test, {method}, n=100,000", "a loop of pyinform", ours, loop, 2


def analysis_cases():
    for n_series in (20, 200):
        X = datasets.make_sparse_var(2000, n_series=n_series, lags=3).data
        ours = counted(fit(CausalityNetwork(Geweke(lags=3)), X), n_series)
        peer = partial(peers.ols_network, X, 3, 400 // n_series)
        yield (
            f"Linear network, {n_series} series, 3 lags, per effect",
            "OLS and f_test",
            ours,
            peer,
            20,
        )
    returns = datasets.make_system("linear", 5000).data
    for kind, X in (("returns", returns), ("prices", 1000 + returns.cumsum(axis=0))):
        ours = fit(RollingWindow(Geweke(lags=5, **PAIR)), X)
        peer = partial(peers.rolling_ols, X, 5, 250)
        yield f"Linear windows, n=5,000, 5 lags, {kind}", "two RollingOLS", ours, peer, 5
    X = datasets.make_sparse_var(1000, n_series=300, lags=2).data
    ours = fit(CausalityNetwork(Geweke(lags=2), conditioning="none"), X)
    yield (
        "Pairwise network, 300 series, 2 lags",
        "widestats",
        ours,
        partial(peers.pairwise_f_tests, X, 2),
        0.2,
    )
    X = np.column_stack([returns[:3000], np.arange(3000) % 5])
    ours, plain = (fit(RollingWindow(Geweke(controls=each, **PAIR)), X) for each in (2, None))
    yield "Linear windows, n=3,000, a weekday control", "the same without", ours, plain, 1 / 3
    X = datasets.make_lorenz96(forcing=40).data
    ours, peer = fit(CausalityNetwork(KernelGeweke()), X), partial(peers.linear_pcmci, X)
    yield "Kernel network, Lorenz-96, 20 series", "tigramite's linear PCMCI", ours, peer, 0.5


def panel_cases():
    """Time ten draws, since chance decides whether a check searches further."""

    def fit_all(measure, tables):
        def run():
            for table in tables:
                measure.fit(table)

        return counted(run, len(tables))

    for n_groups, n_steps in (
        (20, 40),
        (10, 250),
        (100, 100),
        (200, 500),
        (2000, 10),
        (20_000, 10),
    ):
        seeds, group = range(10), np.repeat(np.arange(n_groups), n_steps)
        # One recording cut into groups is the hardest comparison: it has no shifts to search for.
        systems = [datasets.make_system("linear", len(group), random_state=at) for at in seeds]
        tables = [np.column_stack([each.data, group]) for each in systems]
        ours, plain = (fit_all(Geweke(groups=each, **PAIR), tables) for each in (2, None))
        label = f"Geweke, {n_groups:,} groups of {n_steps} steps"
        yield label, "the same without groups", ours, plain, 1 / 3
