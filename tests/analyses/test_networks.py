from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from statsmodels.stats.multitest import multipletests

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    CausalSelector,
    FormulaSearch,
    Geweke,
    KernelGeweke,
    PermutationTest,
    RollingWindow,
    SpectralGeweke,
    TransferEntropy,
)
from sklearn_causality._numerics import relevance
from sklearn_causality.datasets import make_lorenz96, make_random_system, make_sparse_var
from sklearn_causality.preprocessing import Difference, Lagged

KERNEL = KernelGeweke(alpha=0.1, gamma=0.1, lags=1)


def auroc(graph, scores):
    off_diagonal = ~np.eye(len(graph), dtype=bool)
    return roc_auc_score(graph[off_diagonal], scores[off_diagonal])


@given(
    seed=st.integers(0, 99),
    lags=st.sampled_from([1, 3, "auto", [2]]),
    n_walks=st.sampled_from([0, 1, 4]),
    extra=st.sampled_from([{}, {"controls": "c"}, {"groups": "c"}, {"given": "c"}]),
    gaps=st.booleans(),
)
def test_linear_pairs_equal_separate_fits(seed, lags, n_walks, extra, gaps):
    X = make_sparse_var(300, n_series=4, lags=2, random_state=seed, as_frame=True).data
    names = list(X)
    X.iloc[:, :n_walks] = X.iloc[:, :n_walks].cumsum()
    if gaps:
        X.iloc[[5, 90], [1, 2]] = np.array([[np.nan, 0], [0, np.nan]])
    if extra:
        X["c"] = np.cos(np.arange(300) ** 2) if "given" in extra else np.arange(300) // 150
    network = CausalityNetwork(Geweke(lags=lags, **extra), conditioning="all").fit(X)
    for cause, effect in np.argwhere(~np.eye(4, dtype=bool)):
        given = [name for name in names if name not in (names[cause], names[effect])]
        roles = extra | {"given": given + ["c"] * ("given" in extra)}
        fit = Geweke(cause=names[cause], effect=names[effect], lags=lags, **roles).fit(X)
        assert network.measures_[cause, effect] == pytest.approx(fit.measure_, 1e-7, 1e-11)
        assert network.pvalues_[cause, effect] == pytest.approx(fit.pvalue_, 1e-6)


@pytest.mark.parametrize(
    "measure", [KernelGeweke(), HSNCIC(), TransferEntropy(), SpectralGeweke(), HSIC(lags=1)]
)
def test_other_pairs_equal_separate_fits(measure):
    X = make_sparse_var(120, n_series=4, strength=0.6, as_frame=True).data
    network = CausalityNetwork(PermutationTest(measure), correction=None).fit(X)
    for cause, effect in ((0, 1), (3, 2), (2, 0)):
        roles = {"cause": f"x{cause}", "effect": f"x{effect}"}
        if "given" in measure.get_params():
            others = [name for name in X if name not in roles.values()]
            roles["given"] = network.given_[cause][effect] if network.given_ else others
        fit = PermutationTest(clone(measure).set_params(**roles)).fit(X)
        assert network.measures_[cause, effect] == pytest.approx(fit.measure_)
        assert network.pvalues_[cause, effect] == fit.pvalue_


@pytest.mark.parametrize(("correction", "method"), [("fdr", "fdr_bh"), ("holm", "holm")])
def test_corrections_leave_out_the_diagonal(correction, method):
    network = CausalityNetwork(correction=correction).fit(make_sparse_var(200, n_series=6).data)
    tested = ~np.eye(6, dtype=bool)
    rejected, adjusted = multipletests(network.pvalues_[tested], method=method)[:2]
    np.testing.assert_allclose(network.adjusted_pvalues_[tested], adjusted)
    np.testing.assert_array_equal(network.adjacency_[tested], rejected)
    assert not network.adjacency_.diagonal().any()


def test_direction_conditioning_and_exports(chain):
    network = CausalityNetwork(KernelGeweke()).fit(chain.reset_index())
    assert set(network.to_networkx().edges) == {("x", "y"), ("y", "z")}
    assert network.to_networkx().edges["x", "y"]["measure"] == network.measures_[0, 1]
    table = network.to_frame()
    assert table[table.significant][["cause", "effect"]].to_numpy().tolist() == [
        ["x", "y"],
        ["y", "z"],
    ]
    assert "2 of 6 links" in network.summary()
    assert CausalityNetwork(KernelGeweke(), conditioning="none").fit(chain).adjacency_[0, 2]


def test_pipelines_and_searches(chain):
    expected = CausalityNetwork(Geweke(lags=1)).fit(chain.diff()).measures_
    pipeline = make_pipeline(Difference(), Geweke(lags=1))
    for estimator in (pipeline, GridSearchCV(pipeline, {"geweke__lags": [1]}, cv=2)):
        np.testing.assert_allclose(CausalityNetwork(estimator).fit(chain[::-1]).measures_, expected)
    outside = make_pipeline(Difference(), CausalityNetwork(Geweke(lags=1))).fit(chain)
    np.testing.assert_allclose(outside[-1].measures_, expected)


@pytest.mark.parametrize("measure", [Geweke(), KERNEL])
def test_constant_and_duplicate_series(chain, measure):
    with pytest.warns(UserWarning, match="'flat'") as caught:
        network = CausalityNetwork(measure).fit(chain.assign(flat=1.5)[["flat", "x", "y", "z"]])
    assert len(caught) == 1
    assert (network.pvalues_[0, 1:] == 1).all()
    assert (network.measures_[1:, 0] == 0).all()
    np.testing.assert_allclose(
        network.measures_[1:, 1:], CausalityNetwork(measure).fit(chain).measures_
    )
    with pytest.warns(UserWarning, match="'twin'. repeat others"):
        doubled = CausalityNetwork(measure, conditioning="all").fit(chain.assign(twin=chain.x))
    assert doubled.measures_[1, 2] == pytest.approx(network.measures_[2, 3])


@pytest.mark.parametrize("measure", [Geweke(), KERNEL])
def test_a_short_series_costs_the_other_pairs_nothing(chain, measure):
    short = np.where(np.arange(200) > 170, np.cos(np.arange(200) ** 2), np.nan)
    with pytest.warns(UserWarning, match="'short'. are empty in most rows"):
        network = CausalityNetwork(measure).fit(chain.assign(short=short)[["short", "y", "z"]])
    assert network.measures_[1, 2] == pytest.approx(
        clone(measure).fit(chain[["y"]], chain.z).measure_
    )


def test_links_with_no_direction_get_no_arrow(chain):
    assert "y ↔ z" in CausalityNetwork(HSIC()).fit(chain.assign(z=chain.x + chain.y)).summary()


def test_an_empty_selection_keeps_the_rows(chain):
    selector = CausalSelector().fit(chain[["z"]], chain.x)
    with pytest.warns(UserWarning, match="No features"):
        selected = selector.transform(chain[["z"]])
    assert selected.shape == (200, 0)
    with pytest.raises(ValueError, match="found no cause"):
        Lagged().fit(selected)


def test_one_link_survives_the_floor_of_resampling():
    X = np.random.default_rng(0).standard_normal((200, 5))
    X[1:, 3] += X[:-1, 1] ** 2
    # With 20 pairs, 99 resamples alone could give no adjusted p-value below 0.2.
    network = CausalityNetwork(PermutationTest(KERNEL, n_permutations=99)).fit(X)
    assert np.argwhere(network.adjacency_).tolist() == [[1, 3]]


def test_an_echo_of_the_true_driver_gets_no_credit():
    rng, credited = np.random.default_rng(0), []
    for _ in range(30):
        X = rng.standard_normal((60, 12))
        X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
        y = np.roll(X[:, 0], 1) + rng.standard_normal(60)
        credited.append(CausalSelector(Geweke(lags=2)).fit(X, y).pvalues_[1] <= 0.05)
    assert np.mean(credited) <= 0.05 + 3.6 * np.sqrt(0.0475 / 30)


def test_lorenz96():
    system = make_lorenz96(n_series=8)
    assert auroc(system.graph, CausalityNetwork(KERNEL).fit(system.data).scores_) >= 0.999


def test_marginal_likelihood_and_its_gradient():
    rng = np.random.default_rng(0)
    points, target, at = (
        rng.standard_normal((30, 3)),
        rng.standard_normal(30),
        np.array([2, 5, 1, -1.0]),
    )
    loss, gradient = relevance._loss_and_gradient(at, points, target)
    numeric = approx_fprime(at, lambda moved: relevance._loss(moved, points, target)[0])
    np.testing.assert_allclose(gradient, numeric, atol=1e-5)
    process = GaussianProcessRegressor(RBF(10 / at[:3] / 2**0.5), alpha=np.exp(-1), optimizer=None)
    quadratic = target @ process.fit(points, target).alpha_
    constant = 15 * np.log(quadratic / (2 * np.pi)) - quadratic / 2
    assert loss == pytest.approx(constant - process.log_marginal_likelihood_value_)


@pytest.mark.parametrize("name", ["random-rels_20_1A", "random-rels_40_1_3"])
def test_simulated_markets(reference, name):
    truth, graph = pd.read_csv(reference(f"financecpt/{name}_truth.csv")), np.zeros((25, 25), bool)
    graph[truth.cause, truth.effect] = True
    returns = pd.read_csv(reference(f"financecpt/{name}_returns.csv.gz"))
    assert auroc(graph, CausalityNetwork().fit(returns).scores_) >= 0.99


@pytest.mark.parametrize("measure", [None, KERNEL, make_pipeline(Geweke())])
def test_selector_keeps_the_drivers_and_the_dates(chain, measure):
    X = chain[["x", "y"]].assign(noise=np.cos(np.arange(200) ** 2)).reset_index()[::-1]
    y = chain.z.reset_index(drop=True)[::-1]
    selector = CausalSelector(measure).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["date", "y"]
    assert selector.to_frame().set_index("cause").significant.to_dict() == {
        "x": False,
        "y": True,
        "noise": False,
    }
    pipeline = make_pipeline(selector, Lagged(), HistGradientBoostingRegressor(max_iter=5)).fit(
        X, y
    )
    np.testing.assert_array_equal(pipeline[:-1].transform(X).y_lag1, chain.y.shift(1)[::-1])


@given(st.integers(0, 999), st.sampled_from(["auto", 1, 2]))
def test_pairs_of_awkward_series_equal_separate_fits(seed, lags):
    first, second = (make_random_system(None, 200, random_state=seed + at).data for at in (0, 1000))
    X = np.column_stack([first[:, :2], second[:, 1]])
    network = CausalityNetwork(Geweke(lags=lags), conditioning="all").fit(X)
    for cause, effect, other in permutations(range(3)):
        fit = Geweke(cause=cause, effect=effect, given=other, lags=lags).fit(X)
        found = [
            each[cause, effect]
            for each in (network.measures_, network.pvalues_, network.n_samples_)
        ]
        assert found == pytest.approx([fit.measure_, fit.pvalue_, fit.n_samples_], 1e-5, 1e-10)


def test_channels_that_sum_to_zero_keep_their_links():
    system = make_sparse_var(1000, n_series=6)
    with pytest.warns(UserWarning, match="sums of multiples of others"):
        network = CausalityNetwork().fit(system.data - system.data.mean(axis=1, keepdims=True))
    assert network.adjacency_[system.graph].all()


def test_no_link_is_found_in_rounding_error():
    logs = 0.007 * np.random.default_rng(0).standard_normal((3000, 3)).cumsum(axis=0)
    prices = np.exp(np.column_stack([logs, logs @ [1, 1, -1]])).round(6)
    returns = np.diff(np.log(prices), axis=0)
    assert Geweke(cause=3, effect=0, given=[1, 2]).fit(returns).pvalue_ == 1
    with pytest.warns(UserWarning, match="up to rounding"):
        assert not CausalityNetwork().fit(returns).adjacency_.any()


@pytest.mark.parametrize("measure", [Geweke(), KERNEL])
def test_empty_columns_and_series_that_never_overlap(chain, measure):
    expected = CausalityNetwork(measure).fit(chain)
    with pytest.warns(UserWarning, match="'Unnamed: 4'. have no values") as caught:
        network = CausalityNetwork(measure).fit(chain.assign(**{"Unnamed: 4": np.nan}))
    assert len(caught) == 1
    np.testing.assert_array_equal(network.pvalues_[:3, :3], expected.pvalues_)
    assert np.isnan(network.pvalues_[3]).all()

    early = np.arange(200) < 100
    with pytest.warns(UserWarning, match="share too few rows") as caught:
        network = CausalityNetwork(measure).fit(chain.assign(x=chain.x[early], z=chain.z[~early]))
    assert len(caught) == 1
    assert np.isnan(network.pvalues_[[0, 2], [2, 0]]).all()
    assert network.adjacency_[1, 2]
    assert 80 < network.n_samples_[0, 1] <= 100
    assert network.to_frame().n_samples.min() > 0


def test_two_level_names_are_kept(chain):
    names = [("close", name) for name in chain]
    table = chain.set_axis(pd.MultiIndex.from_tuples(names), axis=1)
    network = CausalityNetwork().fit(table)
    assert network.names_ == names
    assert (names[1], names[2]) in network.to_networkx().edges
    assert network.plot().has_data()
    assert set(RollingWindow(CausalityNetwork(), window=200).fit(table).to_frame().cause) == set(
        names
    )
    assert CausalSelector().fit(table[names[:2]], chain.z).transform(
        table[names[:2]]
    ).columns.tolist() == [names[1]]
    assert "close_y" in FormulaSearch().fit(table[names[:2]], 2 * chain.y + chain.z / 9).formula()
