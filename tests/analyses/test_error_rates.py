"""Quick, seeded versions of benchmarks/validity.py.

Levels are pooled over systems: at least 600 runs must reject at most 7.5%, which a true rate of 10%
passes once in fifty times or less. No one system may be far off either.
"""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    DelayScan,
    Geweke,
    KernelGeweke,
    PermutationTest,
    PredictiveCausality,
    RollingWindow,
    TransferEntropy,
)
from sklearn_causality.datasets import (
    AWKWARD_NULL_SYSTEMS,
    INGREDIENTS,
    MARKOV_SYSTEMS,
    NULL_SYSTEMS,
    make_random_system,
    make_sparse_var,
    make_system,
)

# A fixed kernel keeps the runs short, and a bad one must not matter.
KERNEL = partial(KernelGeweke, alpha=100.0, gamma=1e-3, max_rank=5, cv=2)
BINS = partial(TransferEntropy, method="bins")


def bound(runs):
    return 0.05 + 3.6 * np.sqrt(0.0475 / runs)


def resampled(measure, **settings):
    return lambda **roles: PermutationTest(measure(**roles), n_permutations=99, **settings)


def rate(make, name, runs, n=250, **params):
    systems = (make_system(name, n, random_state=seed) for seed in range(runs))
    return np.mean(
        [make(**each.roles, **params).fit(each.data).pvalue_ <= 0.05 for each in systems]
    )


def assert_level_holds(make, names, runs, **params):
    rates = [rate(make, name, runs, **params) for name in names]
    assert len(names) * runs >= 600
    assert np.mean(rates) <= 0.075
    assert max(rates) <= bound(runs) + 0.03, names[int(np.argmax(rates))]


# A narrow band is refused, as tests/inference shows.
AWKWARD = [name for name in AWKWARD_NULL_SYSTEMS if name != "narrow_band"]


@pytest.mark.parametrize("lags", ["auto", 2])
@pytest.mark.parametrize(
    "names", [[name for name in NULL_SYSTEMS if not name.endswith("driver")], AWKWARD]
)
def test_level_of_geweke(names, lags):
    assert_level_holds(Geweke, names, 70, lags=lags)


def test_level_of_geweke_on_random_systems():
    linear = set(INGREDIENTS) - {"nonlinear_driver"}
    systems = (make_random_system(ingredients=linear, random_state=seed) for seed in range(1000))
    assert (
        0.025
        <= np.mean([Geweke(**each.roles).fit(each.data).pvalue_ <= 0.05 for each in systems])
        <= 0.07
    )


@pytest.mark.parametrize(("names", "lags"), [(NULL_SYSTEMS, 2), (AWKWARD, "auto")])
def test_level_in_the_mean(names, lags):
    assert_level_holds(resampled(KERNEL), names, 36, lags=lags)


@pytest.mark.parametrize(
    ("names", "lags"),
    [([name for name in NULL_SYSTEMS if name != "shared_volatility"], "auto"), (AWKWARD, 2)],
)
def test_level_in_the_distribution(names, lags):
    assert_level_holds(resampled(partial(HSNCIC, gamma=0.2, max_rank=5)), names, 36, lags=lags)


def test_level_of_the_residual_test():
    def make(**roles):
        return PermutationTest(BINS(**roles), method="residual", n_permutations=19)

    names = ["autocorrelated", "reverse", "common_driver", "walks", "period_12", "ties"]
    assert_level_holds(make, names, 100, n=120, lags=1)


@pytest.mark.parametrize(
    "measure", [HSNCIC, TransferEntropy, partial(PredictiveCausality, Ridge(), cv=2)]
)
def test_level_under_a_common_driver(measure):
    assert rate(resampled(measure), "common_driver", 25, lags=2) <= bound(25)


def test_the_papers_shuffle_fails_there():
    assert rate(resampled(BINS, method="shuffle"), "common_driver", 5, n=2000, lags=1) > 0.5


def test_level_for_symbols():
    assert_level_holds(resampled(partial(TransferEntropy, method="discrete")), MARKOV_SYSTEMS, 200)


def test_level_of_hsic():
    assert_level_holds(resampled(HSIC), ["autocorrelated", "rare_events", "heavy_tails"], 200)


def test_level_after_a_search_over_lags():
    def search(**roles):
        return GridSearchCV(Geweke(**roles), {"lags": [1, 4]}, cv=TimeSeriesSplit(2))

    assert rate(resampled(search), "long_memory", 40) <= bound(40)


@pytest.mark.parametrize(
    "analysis", [partial(RollingWindow, window=200, step=10), partial(DelayScan, delays=3)]
)
def test_level_of_scans(analysis):
    names = ["autocorrelated", "long_memory", "period_12", "trends", "shared_shift", "walks"]
    assert_level_holds(lambda **roles: analysis(Geweke(**roles)), names, 100)


@pytest.mark.parametrize(("n_series", "n"), [(8, 300), (16, 80)])
def test_false_discovery_rate(n_series, n):
    shares = []
    for seed in range(40 if n_series == 8 else 8):
        truth = make_sparse_var(n, n_series=n_series, strength=0.5, random_state=seed)
        found = CausalityNetwork(Geweke(lags=2)).fit(truth.data).adjacency_
        shares.append((found & ~truth.graph).sum() / found.sum())
    assert np.mean(shares) <= 0.05 + 2 * np.std(shares) / np.sqrt(len(shares))


@pytest.mark.parametrize("measure", [KERNEL, BINS])
def test_mean_power(measure):
    links = ("linear", "square", "sine", "interaction")
    assert np.mean([rate(resampled(measure), name, 25, lags=2) for name in links]) >= 0.42


@pytest.mark.parametrize(
    ("make", "name", "lags"),
    [
        (Geweke, "delayed_linear", "auto"),
        (resampled(KERNEL), "delayed_square", "auto"),
        (resampled(HSNCIC), "delayed_square", "auto"),
        (resampled(BINS), "volatility", 2),
    ],
)
def test_power(make, name, lags):
    assert rate(make, name, 40, lags=lags) >= 0.85


@pytest.mark.parametrize(
    ("make", "name", "n", "lags", "needed"),
    [
        (Geweke, "slow_cause", 200, "auto", 0.6),
        (Geweke, "cointegration", 200, "auto", 0.7),
        (Geweke, "valuation_ratio", 200, "auto", 0.55),
        (Geweke, "strong_linear", 40, "auto", 0.55),
        (Geweke, "strong_linear", 40, 4, 0.4),
        (Geweke, "delayed_with_gaps", 1000, "auto", 0.95),
        (resampled(KERNEL), "two_lags_together", 300, "auto", 0.73),
    ],
)
def test_power_on_ordinary_links(make, name, n, lags, needed):
    runs = 200 if make is Geweke else 60
    assert rate(make, name, runs, n, lags=lags) >= needed - 2 * np.sqrt(
        needed * (1 - needed) / runs
    )
