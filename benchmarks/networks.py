"""Measure how well networks rank true links: the AUROC of ``scores_``, and the links found.

    python benchmarks/networks.py [--jobs 2]
    python benchmarks/networks.py --data series.csv --truth links.csv [--groups g --time t]

The truth file lists one link a row, cause then effect, by name or position.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sklearn_causality import CausalityNetwork, Geweke, KernelGeweke
from sklearn_causality.datasets import make_lorenz96


def grades(graph, network):
    """Return the AUROC, the F1 of ``adjacency_``, and its true and false links."""
    off_diagonal, found = ~np.eye(len(graph), dtype=bool), network.adjacency_
    area = roc_auc_score(graph[off_diagonal], np.nan_to_num(network.scores_[off_diagonal]))
    true, false = np.sum(found & graph), np.sum(found & ~graph)
    return area, 2 * true / (found.sum() + graph[off_diagonal].sum()), true, false


def report(label, results):
    words = "{}: AUROC {:.3f}, F1 {:.2f}, links found {:.1f}, false links {:.1f}"
    print(words.format(label, *np.mean(results, axis=0)), flush=True)


def lorenz(jobs):
    for forcing in (10, 40):
        systems = [make_lorenz96(forcing=forcing, random_state=seed) for seed in range(5)]
        for measure in (Geweke(), KernelGeweke()):
            network = CausalityNetwork(measure, n_jobs=jobs)
            results = [grades(system.graph, network.fit(system.data)) for system in systems]
            report(f"Lorenz-96, F={forcing}, {measure}", results)


def needle(jobs):
    X = np.random.default_rng(0).standard_normal((250, 30))
    X[1:, 7] += 0.8 * X[:-1, 20] ** 2
    network = CausalityNetwork(KernelGeweke(), n_jobs=jobs).fit(X)
    print(f"One link, x20 → x7, among 30 series. {network.summary()}")


def from_files(options):
    measure = Geweke(lags=options.lags or "auto", groups=options.groups, time=options.time)
    network = CausalityNetwork(measure, n_jobs=options.jobs).fit(pd.read_csv(options.data))
    places = {name: place for place, name in enumerate(network.names_)}
    places |= {str(place): place for place in places.values()}
    graph = np.zeros_like(network.adjacency_)
    truth = pd.read_csv(options.truth, sep=None, engine="python", header=None, dtype=str)
    for cause, effect in truth.iloc[:, :2].itertuples(index=False):
        if cause in places:
            graph[places[cause], places[effect]] = True
    report(options.data, [grades(graph, network)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "truth", "groups", "time"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--lags", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.data:
        from_files(options)
    else:
        lorenz(options.jobs)
        needle(options.jobs)
