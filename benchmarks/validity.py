"""Measure false-positive rates, power and false discovery rates at level 0.05, in percent.

    python benchmarks/validity.py [--share 0.1] [--jobs 2] [words that a row's label must contain]
    python benchmarks/validity.py real --real FILE

FILE holds unrelated real series, one a column. A rate is marked "missed" above
5 + 360 sqrt(0.0475 / runs), which is 7.5 at 1,000 runs. ``ablation.py`` switches parts off.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from cases import (
    DISTRIBUTION,
    KERNEL,
    LEVEL,
    PAIR,
    add_options,
    burst,
    drawn,
    level_shift,
    named,
    oscillations,
    pvalue,
    repeat,
    resampled,
    seeds,
)
from scipy.linalg import block_diag
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils import Bunch

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    DelayScan,
    Geweke,
    KernelGeweke,
    PredictiveCausality,
    RollingWindow,
    TransferEntropy,
)
from sklearn_causality.datasets import (
    ALTERNATIVE_PANELS,
    AWKWARD_ALTERNATIVE_SYSTEMS,
    AWKWARD_NULL_SYSTEMS,
    INGREDIENTS,
    MARKOV_SYSTEMS,
    NULL_PANELS,
    NULL_SYSTEMS,
    PANEL_INGREDIENTS,
    make_panel,
    make_random_panel,
    make_random_system,
    make_sparse_var,
    make_system,
)

NULLS = (*NULL_SYSTEMS, *AWKWARD_NULL_SYSTEMS)
LINEAR = tuple(name for name in NULLS if not name.endswith("driver"))
UNCONDITIONAL = ("autocorrelated", "heavy_tails", "ties", "own_volatility", "rare_events")
MEAN_LINKS = ("linear", "square", "sine", "interaction")
VARIED = (
    "autocorrelated",
    "reverse",
    "own_volatility",
    "walks",
    "period_12",
    "trends",
    "shared_shift",
)
BINS, SYMBOLS = (partial(TransferEntropy, method=method) for method in ("bins", "discrete"))


def on(names, n=None):
    return {name: named(name, n) for name in names}


def searched(measure, grid):
    return resampled(lambda **roles: GridSearchCV(measure(**roles), grid, cv=TimeSeriesSplit(3)))


def analysed(analysis, measure, **settings):
    return lambda **roles: analysis(measure(**roles), **settings)


class AnyLink:
    """A network of the columns, with the least adjusted p-value as its own."""

    def __init__(self, lags):
        self.network = CausalityNetwork(Geweke(lags=lags))

    def fit(self, X):
        self.pvalue_ = np.nanmin(self.network.fit(X).adjusted_pvalues_)
        return self


class LastWindow:
    """Windows, with the p-value of the last, whose null model is the oldest, as their own."""

    def __init__(self, measure, window):
        self.windows = RollingWindow(measure, window=window)

    def fit(self, X):
        self.pvalue_ = self.windows.fit(X).pvalues_[-1]
        return self


class KCI:
    """The kernel conditional independence test of causal-learn, on the same lags."""

    def __init__(self, lags, **_):
        self.lags = lags

    def fit(self, X):
        from causallearn.utils.KCI.KCI import KCI_CInd

        cause, effect = (
            np.column_stack([column[self.lags - lag : -lag] for lag in range(1, self.lags + 1)])
            for column in X.T
        )
        self.pvalue_ = KCI_CInd().compute_pvalue(cause, X[self.lags :, 1:], effect)[0]
        return self


def ten_series(name, seed):
    pairs = [make_system(name, 250, random_state=5 * seed + at).data for at in range(5)]
    return Bunch(data=np.hstack(pairs), roles={})


def real_pair(series, seed):
    """Cut two of the series to one length, of 600 at most, at random places."""
    rng = np.random.default_rng(seed)
    pair = [series[at] for at in rng.choice(len(series), 2, replace=False)]
    length = min(600, *map(len, pair))
    starts = [rng.integers(len(values) - length + 1) for values in pair]
    cut = [values[start : start + length] for values, start in zip(pair, starts, strict=True)]
    return Bunch(data=np.column_stack(cut), roles=PAIR)


def random_rows():
    """Yield (label, estimator from roles, system, lags, runs)."""
    linear = drawn(without=["nonlinear_driver"])
    yield "Geweke", Geweke, linear, "auto", 8000
    yield "Geweke", Geweke, linear, 2, 4000
    yield "KernelGeweke", KERNEL, drawn(), "auto", 2000
    # Shared volatility is a link in the distribution.
    yield "HSNCIC and entropy", DISTRIBUTION, drawn(without=["volatility"]), "auto", 2000


def panels(names):
    return {name: partial(panel, name) for name in names}


def panel(name, seed):
    return make_panel(name, random_state=seed)


def random_panel(without, most_rows, seed):
    """Draw the size as the generator does, but again while it is past ``most_rows``."""
    sizes = np.exp(np.random.default_rng(seed).uniform(np.log([2, 6]), np.log(501), (99, 2)))
    size = next(each for each in sizes.astype(int) if each.prod() <= most_rows)
    kept = [name for name in PANEL_INGREDIENTS if name != without]
    return make_random_panel(None, *size, ingredients=kept, random_state=seed)


def random_panel_rows():
    linear = partial(random_panel, "nonlinear_driver", 500**2)
    yield "Geweke", Geweke, linear, "auto", 2000
    yield "Geweke", Geweke, linear, 2, 1000
    yield "KernelGeweke", KERNEL, partial(random_panel, None, 10_000), "auto", 1000
    yield (
        "HSNCIC and entropy",
        DISTRIBUTION,
        partial(random_panel, "volatility", 10_000),
        "auto",
        600,
    )


def panel_rows():
    linear = panels(name for name in NULL_PANELS if name != "wavy_driver")
    yield "Geweke", Geweke, linear, "auto", 1000
    yield "Geweke", Geweke, linear, 2, 1000
    yield "KernelGeweke", KERNEL, panels(NULL_PANELS), "auto", 400
    yield "HSNCIC and entropy", DISTRIBUTION, panels(NULL_PANELS), "auto", 200


def panel_power_rows():
    yield "Geweke", Geweke, panels(ALTERNATIVE_PANELS[:-1]), "auto", 1000
    yield "KernelGeweke", KERNEL, panels(ALTERNATIVE_PANELS), "auto", 200
    yield "HSNCIC and entropy", DISTRIBUTION, panels(ALTERNATIVE_PANELS), "auto", 100


def level_rows():
    """Yield (label, estimator from roles, systems, lags, runs)."""
    steady = [name for name in NULLS if name != "shared_volatility"]
    breaks = {
        "last 15 of 90 rows times 8": partial(burst, 90, np.s_[-15:], 8),
        "last 25 of 250 times 4": partial(burst, 250, np.s_[-25:], 4),
        "4 of 250 times 10": partial(burst, 250, np.s_[125:129], 10),
        "10 of 50 times 4": partial(burst, 50, np.s_[25:35], 4),
        "shift of 20": partial(level_shift, 250, 125, 20, 0),
        "persistent, shift of 12": partial(level_shift, 250, 225, 12, 0.7),
        "persistent, shift of 4 in 90 rows": partial(level_shift, 90, 70, 4, 0.7),
    }
    for lags in ("auto", 2):
        yield "bursts and breaks", Geweke, breaks, lags, 1000
        yield "Geweke", Geweke, on(LINEAR) | {"oscillations": oscillations}, lags, 1000
        yield "KernelGeweke", KERNEL, on(NULLS), lags, 200
        yield "HSNCIC and entropy", DISTRIBUTION, on(steady), lags, 200
        yield "symbols", resampled(SYMBOLS), on(MARKOV_SYSTEMS), lags, 500
    yield "HSIC", resampled(HSIC), on(UNCONDITIONAL), 0, 500
    for name, measure in (
        ("HSNCIC", partial(HSNCIC, max_rank=40)),
        ("knn", TransferEntropy),
        ("bins", BINS),
    ):
        residual = resampled(measure, method="residual", n_permutations=19)
        yield f"residual {name}", residual, on((*VARIED, "common_driver", "ties")), 2, 200
    grid = {"alpha": [0.01, 1.0], "gamma": [0.03, 0.3], "lags": [1, 3]}
    yield "search over KernelGeweke", searched(KernelGeweke, grid), on(VARIED[:4]), "auto", 50
    trees = resampled(partial(PredictiveCausality, ExtraTreesRegressor(10, min_samples_leaf=3)))
    yield "PredictiveCausality, trees", trees, on(VARIED[:5]), 2, 40
    paper = resampled(KernelGeweke, method="shuffle", n_permutations=39)
    yield "shuffle (no target), KernelGeweke", paper, on(["autocorrelated"]), 2, 60


def first_rows(count, seed):
    return Bunch(data=oscillations(seed).data[:count], roles=PAIR)


def long_panel(name, seed):
    return make_panel(name, 12, 109, random_state=seed)


def analysis_rows():
    for lags in ("auto", 2):
        networks = {
            name: partial(ten_series, name)
            for name in ("period_12", "overlapping_sums", "walks", "trends")
        }
        yield "network of 10, any link", AnyLink, networks, lags, 200
        yield (
            "windows of 80",
            analysed(RollingWindow, Geweke, window=80, step=4),
            on(["period_12", "overlapping_sums"], 500),
            lags,
            200,
        )
        yield "windows of 250", analysed(RollingWindow, Geweke, step=5), on(VARIED, 600), lags, 200
        windows = analysed(LastWindow, Geweke, window=100)
        single = {
            "oscillations": partial(first_rows, 109),
            "fresh shift": partial(level_shift, 109, 101, 4, 0),
        }
        yield "last window before a check", windows, single, lags, 1000
        grouped = {name: partial(long_panel, name) for name in NULL_PANELS if name != "wavy_driver"}
        yield "last window before a check, panels", windows, grouped, lags, 400
    yield "delays", analysed(DelayScan, Geweke), on((*VARIED, "moving_average")), "auto", 300


def power_rows():
    yield "Geweke", Geweke, on(["linear"]), 2, 1000
    yield "Geweke", Geweke, on(["delayed_linear", *AWKWARD_ALTERNATIVE_SYSTEMS[:-1]]), "auto", 1000
    yield "Geweke", Geweke, on(["strong_linear"]), 4, 1000
    yield "KernelGeweke", KERNEL, on(MEAN_LINKS), 2, 1000
    yield "HSNCIC and entropy", DISTRIBUTION, on([*MEAN_LINKS, "volatility"]), 2, 1000
    yield "HSNCIC and entropy", DISTRIBUTION, on(["delayed_square"]), "auto", 200
    several = on(["two_lags_together"]) | {
        "random smooth": drawn("nonlinear", 250, without=INGREDIENTS)
    }
    yield "KernelGeweke", KERNEL, several | on(["delayed_square", "slow_cause"]), "auto", 600
    yield "KernelGeweke", KERNEL, several, 3, 600
    yield "KCI", KCI, several | {"no link": drawn(None, 250, without=INGREDIENTS)}, 3, 600


def network_rows():
    """Yield (label, network, system from a seed, runs)."""
    for conditioning, n_series, n, runs in (
        ("auto", 10, 500, 500),
        ("auto", 30, 150, 40),
        ("all", 30, 150, 200),
    ):
        system = {"n_samples": n, "n_series": n_series, "n_causes": 2, "lags": 2}
        network = CausalityNetwork(
            Geweke(lags=2) if n_series > 10 else None, conditioning=conditioning
        )
        yield (
            f"linear, {n_series} series, n={n}, {conditioning}",
            network,
            partial(make_sparse_var, **system),
            runs,
        )
    system = {"n_samples": 200, "n_series": 6, "nonlinear": True}
    yield (
        "nonlinear, 6 series, n=200, auto",
        CausalityNetwork(KernelGeweke()),
        partial(make_sparse_var, **system),
        50,
    )
    for conditioning, n_series, n, runs in (
        ("auto", 8, 500, 200),
        ("auto", 30, 300, 60),
        ("none", 30, 300, 60),
    ):
        network, label = CausalityNetwork(conditioning=conditioning), f"random, {n_series} series"
        yield (
            f"{label}, n={n}, {conditioning}",
            network,
            partial(random_network, n_series // 2, n),
            runs,
        )


def random_network(n_pairs, n_samples, random_state):
    """Put independent random systems side by side, every other one with a link."""
    # With these, the graph of a system leaves out links that truly help to predict.
    kept = set(INGREDIENTS) - {"ties", "correlated_shocks", "driver", "nonlinear_driver"}
    systems = [
        make_random_system(
            "linear" if at % 2 else None,
            n_samples,
            ingredients=kept,
            random_state=n_pairs * random_state + at,
        )
        for at in range(n_pairs)
    ]
    graph = block_diag(*(each.graph for each in systems))
    return Bunch(data=np.hstack([each.data for each in systems]), graph=graph)


def discoveries(network, system, seed):
    warnings.simplefilter("ignore")
    truth = system(random_state=seed)
    found = network.fit(truth.data).adjacency_
    return (found & ~truth.graph).sum() / max(found.sum(), 1), found[truth.graph].mean()


def with_ingredients(make, system, lags, seed):
    """Return one run's p-value, and then whether it had each ingredient."""
    sample = system(seed)
    drawn = [name in sample.get("ingredients", ()) for name in PANEL_INGREDIENTS]
    return pvalue(make, lambda _: sample, lags, seed), *drawn


def cell(name, pvalues, bounded=True):
    rate, refused = np.mean(pvalues <= LEVEL), np.isnan(pvalues).mean()
    missed = bounded and rate > LEVEL + 3.6 * np.sqrt(0.0475 / len(pvalues))
    return (
        f"{name} {100 * rate:.1f}"
        + " missed" * int(missed)
        + f" ({refused:.1%} refused)" * bool(refused)
    )


def main():
    parser = add_options(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("--real", help="a CSV file of unrelated series")
    options = parser.parse_args()

    def wanted(title):
        return all(word in title for word in options.words)

    rows = [("random", *row) for row in random_rows()]
    rows += [("random panels", *row) for row in random_panel_rows()]
    if options.real:
        import pandas as pd

        series = [values.dropna().to_numpy() for _, values in pd.read_csv(options.real).items()]
        tests = (
            ("Geweke", Geweke, "auto", 3000),
            ("Geweke", Geweke, 2, 3000),
            ("KernelGeweke", KERNEL, "auto", 1000),
            ("HSNCIC and entropy", DISTRIBUTION, "auto", 1000),
        )
        rows += [
            ("real", label, make, partial(real_pair, series), *rest) for label, make, *rest in tests
        ]
    for kind, label, make, system, lags, runs in rows:
        if wanted(title := f"{kind}: {label}, lags={lags}"):
            outcomes = repeat(options, partial(with_ingredients, make, system, lags), runs)
            pvalues, having = (
                outcomes[:, 0],
                dict(zip(PANEL_INGREDIENTS, outcomes.T[1:] > 0, strict=True)),
            )
            cells = [cell("all", pvalues), f"at level 0.01 {100 * np.mean(pvalues <= 0.01):.1f}"]
            cells += [cell(name, pvalues[runs]) for name, runs in having.items() if any(runs)]
            print(f"{title}, {len(pvalues)} runs: {', '.join(cells)}", flush=True)
    tables = {"power": power_rows, "level": level_rows, "analysis": analysis_rows}
    for kind, table in (
        tables | {"named panels": panel_rows, "panel power": panel_power_rows}
    ).items():
        for label, make, systems, lags, runs in table():
            if wanted(title := f"{kind}: {label}, lags={lags}"):
                bounded = "power" not in kind and "no target" not in label
                cells = [
                    cell(name, repeat(options, partial(pvalue, make, system, lags), runs), bounded)
                    for name, system in systems.items()
                ]
                print(f"{title}, {len(seeds(options, runs))} runs: {', '.join(cells)}", flush=True)
    if wanted(title := "power: KCI at the threshold that rejects 5% with no link, lags=3"):
        null, link = (
            repeat(options, partial(pvalue, KCI, drawn(kind, 250, without=INGREDIENTS), 3), 600)
            for kind in (None, "nonlinear")
        )
        print(f"{title}: {100 * np.mean(link <= np.quantile(null, LEVEL)):.1f}", flush=True)
    for label, network, system, runs in network_rows():
        if wanted(title := f"discovery: {label}"):
            results = 100 * repeat(options, partial(discoveries, network, system), runs)
            (false, found), error = (
                results.mean(axis=0),
                results[:, 0].std() / np.sqrt(len(results)),
            )
            print(
                f"{title}, {len(results)} runs: false discovery rate {false:.1f} "
                f"(standard error {error:.1f}), links found {found:.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
