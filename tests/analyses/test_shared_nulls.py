"""Networks whose causes share their effect's null model, and windows that share their products."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import clone

from sklearn_causality import CausalityNetwork, Geweke, KernelGeweke, Lags, RollingWindow
from sklearn_causality._inference import cause_blocks
from sklearn_causality._inference.aspects import MEAN
from sklearn_causality._inference.linear_causes import SharedNulls
from sklearn_causality._inference.procedure import Procedure
from sklearn_causality._inference.ranking import ridge_evidence
from sklearn_causality._inference.side_information import SideSearch
from sklearn_causality._numerics.blocks import Blocks, Extension
from sklearn_causality._numerics.runs import Runs
from sklearn_causality._tables.lags import OpenLags
from sklearn_causality._tables.question import Causes
from sklearn_causality._tables.table import Table
from sklearn_causality.datasets import make_lorenz96, make_panel, make_sparse_var, make_system

KERNEL = KernelGeweke(alpha=1.0, gamma=0.1, cv=2, max_rank=5)


def ordered_pairs(count):
    return [(cause, effect) for cause in range(count) for effect in range(count) if cause != effect]


@pytest.mark.parametrize("chosen", [[3], [0, 1, 3]])
def test_extensions_equal_statsmodels(chosen):
    rng = np.random.default_rng(0)
    base, columns = rng.standard_normal((60, 3)), rng.standard_normal((4, 3, 60))
    base, columns[1, 1] = base - base.mean(axis=0), 2 * columns[1, 0]
    basis, triangle = np.linalg.qr(base[:, :2])
    explained = basis.T @ base[:, 2:]
    blocks = Blocks.centred(columns, Runs(np.zeros(60, int)))
    errors = base[:, 2:] - basis @ explained
    extended = Extension(blocks.only(np.array(chosen)), basis[None], errors[None])
    assert extended.independent[0].all(axis=1).tolist() == [block != 1 for block in chosen]
    both = extended.coefficients(np.linalg.inv(triangle)[None], explained[None])
    slopes = np.concatenate(both, axis=2)[0, -1]
    for at, target in enumerate([base[:, 2], columns[3, 2]]):
        fit = sm.OLS(target, np.column_stack([base[:, :2], *columns[3, :2]])).fit()
        np.testing.assert_allclose(slopes[:, at], fit.params)
        assert extended.unexplained[0, -1, at, at] == pytest.approx(fit.ssr)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 99),
    lags=st.sampled_from([2, 3, [1, 3], Lags((1, 2), 2, 3)]),
    names=st.lists(
        st.sampled_from(["linear", "walks", "trends", "shared_shift", "twice_integrated"]),
        min_size=2,
        max_size=2,
    ),
    controls=st.sampled_from([None, 4]),
    empty_start=st.booleans(),
)
def test_pairwise_networks_equal_separate_fits(seed, lags, names, controls, empty_start):
    parts = [make_system(name, 200, random_state=seed + at).data for at, name in enumerate(names)]
    X = np.column_stack(parts + [np.arange(200) % 5] * bool(controls))
    X[: int(empty_start), :4] = np.nan
    measure = Geweke(lags=lags, controls=controls)
    network = CausalityNetwork(measure, conditioning="none").fit(X)
    for pair in ordered_pairs(4):
        alone = measure.set_params(cause=pair[0], effect=pair[1]).fit(X)
        assert network.measures_[pair] == pytest.approx(alone.measure_, abs=1e-8)
        assert network.pvalues_[pair] == pytest.approx(alone.pvalue_, rel=1e-5)
        assert network.n_samples_[pair] == alone.n_samples_


@pytest.mark.parametrize("groups", [None, 12])
def test_few_pairs_need_a_fit_of_their_own(monkeypatch, groups):
    fits, fit = [], Geweke._fit_series
    monkeypatch.setattr(Geweke, "_fit_series", lambda *each: fits.append(1) or fit(*each))
    system = make_sparse_var(240, n_series=12, strength=0.5)
    X = np.column_stack([system.data, np.arange(240) // 60])[:, : 13 if groups else 12]
    X[0, :12] = np.nan
    network = CausalityNetwork(Geweke(groups=groups)).fit(X)
    assert network.given_ is not None
    assert len(fits) <= 15
    assert network.adjacency_[system.graph].mean() >= 0.9
    assert network.adjacency_[~system.graph].sum() <= 3


@given(seed=st.integers(0, 99), kind=st.sampled_from(["lagged", "instantaneous"]))
@settings(max_examples=6)
def test_causes_with_gaps_equal_separate_fits(seed, kind):
    rng, X = np.random.default_rng(seed), make_sparse_var(200, n_series=4, random_state=seed).data
    X[rng.random(X.shape) < 0.03], X[:70, 2] = np.nan, np.nan
    measure = Geweke(lags=Lags((1, 2), 2, 2), kind=kind)
    network = CausalityNetwork(measure, conditioning="none").fit(X)
    alone = {
        pair: clone(measure).set_params(cause=pair[0], effect=pair[1]).fit(X)
        for pair in ordered_pairs(4)
    }
    for pair, fit in alone.items():
        if kind == "instantaneous":
            fit = max(fit, alone[pair[::-1]], key=lambda each: each.pvalue_)
        assert network.measures_[pair] == pytest.approx(fit.measure_, abs=1e-8)
        assert network.pvalues_[pair] == pytest.approx(fit.pvalue_, rel=0.05)
        assert (network.n_samples_[pair], network.signs_[pair]) == (
            fit.n_samples_,
            fit.result_.sign,
        )


@settings(max_examples=8)
@given(
    seed=st.integers(0, 99),
    lags=st.sampled_from([Lags((1, 2), 2, 3), Lags((2,), 3, 3), Lags((0,), 1, 2)]),
    n_groups=st.sampled_from([1, 6]),
)
def test_causes_among_the_side_information_equal_separate_fits(seed, lags, n_groups):
    X = make_sparse_var(120, n_series=4, strength=0.6, random_state=seed).data
    X = np.column_stack([X, np.arange(120) * n_groups // 120])
    lags = replace(lags, pinned=tuple((f"x{at}", 0) for at in range(4) if lags.same_time))
    measure = Geweke(lags=lags, groups=4, kind="instantaneous" if lags.same_time else "lagged")
    series = clone(measure).set_params(effect=0)._read(Table(X))
    questions = [Causes(0, [2, 3], [1]), Causes(0, [1, 3], [2])]
    found = np.hstack(measure.__fast_paths__().causes(series, lags, questions))
    for slot, (_, side, causes) in enumerate(questions):
        alone = measure.set_params(effect=0, given=side, cause=causes).fit(X)
        assert found[0, slot] == pytest.approx(alone.measure_, abs=1e-9)
        assert found[1, slot] == pytest.approx(alone.result_.log_pvalue, rel=1e-6)


@pytest.mark.parametrize("kind", ["lagged", "instantaneous"])
def test_a_pairwise_network_of_two_equals_separate_fits(kind):
    X = make_system("linear", 200).data
    network = CausalityNetwork(Geweke(kind=kind), conditioning="none").fit(X)
    alone = [Geweke(kind=kind, cause=at, effect=1 - at).fit(X).pvalue_ for at in (0, 1)]
    expected = alone if kind == "lagged" else [max(alone)] * 2
    np.testing.assert_allclose(network.pvalues_[[0, 1], [1, 0]], expected, rtol=1e-6)


def test_a_smooth_cause_with_a_model_of_its_own_equals_a_separate_fit():
    noise = np.random.default_rng(0).standard_normal((500, 3))
    X = np.column_stack([noise[:, :2], lfilter([1], [1, -1.98 * np.cos(0.6), 0.98], noise[:, 2])])
    alone = Geweke(effect=0, given=1, cause=2, lags=2).fit(X[300:])
    assert "innovations" in alone.result_.null_model
    nulls = SharedNulls(alone._read(Table(X[300:])), [Causes(0, [1], [2])])
    nulls.blocks.test = lambda fits, lags, causes: np.full((5, 1, 1), np.nan)
    found = nulls.test(alone.lag_plan_)[:2, 0]
    np.testing.assert_allclose(found, [alone.measure_, alone.result_.log_pvalue])


def test_an_echo_gets_no_credit_for_faint_memory_in_a_wide_model():
    found = []
    for seed in range(150):
        noise = np.random.default_rng(seed).standard_normal((400, 10))
        effect = lfilter([1], [1, -0.3, 0, 0, 0, -0.2], noise[:, 0])
        X = np.column_stack([effect, np.roll(effect, 2) + 0.3 * noise[:, 1], noise[:, 2:]])[100:]
        found.append(Geweke(effect=0, cause=1, given=[*range(2, 10)]).fit(X).pvalue_ < 0.05)
    assert np.mean(found) < 0.09


def test_scattered_gaps_leave_a_wide_network_its_side_information():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 40))
    X[1:, 1] += 1.5 * X[:-1, 0]
    X[1:, 2] += 1.5 * X[:-1, 1]
    X[rng.random(X.shape) < 0.02] = np.nan
    network = CausalityNetwork().fit(X)
    assert np.argwhere(network.adjacency_[:3, :3]).tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(("measure", "n_series"), [(Geweke(), 3), (Geweke(), 30), (KERNEL, 3)])
def test_an_instantaneous_network_is_given_the_others_present(measure, n_series):
    X = np.random.default_rng(0).standard_normal((300, n_series))
    X[:, 1] += X[:, 0]
    X[:, 2] -= X[:, 1]
    network = CausalityNetwork(clone(measure).set_params(kind="instantaneous"), level=0.01).fit(X)
    table = network.to_frame()
    assert len(table) == n_series * (n_series - 1) // 2
    found = table.query("significant")[["cause", "effect", "sign", "delay"]]
    assert found.to_numpy().tolist() == [["x0", "x1", 1, 0], ["x1", "x2", -1, 0]]
    np.testing.assert_array_equal(network.adjusted_pvalues_, network.adjusted_pvalues_.T)
    assert len(network.to_networkx().edges) == 2


@settings(max_examples=10)
@given(
    seed=st.integers(0, 99),
    lags=st.sampled_from(["auto", 1, 3]),
    name=st.sampled_from(["linear", "walks", "trends", "moving_average", "shared_volatility"]),
    side=st.sampled_from([[], [3]]),
)
def test_links_within_a_step_from_one_fit_equal_separate_fits(seed, lags, name, side):
    rng = np.random.default_rng(seed)
    X = np.column_stack([make_system(name, 300, random_state=seed).data, rng.random((300, 2))])
    X += rng.standard_normal((300, 1))
    X[7:, 2] += X[:-7, 0] * (seed % 2)
    measure = Geweke(lags=lags, kind="instantaneous")
    nodes, series = range(4 - len(side)), clone(measure).set_params(effect=0)._read(Table(X))
    request = replace(measure._requested_lags(300), pinned=tuple((f"x{at}", 0) for at in nodes))
    found = measure.__fast_paths__().pairs(series, request, list(nodes))
    for cause, effect in ordered_pairs(len(nodes)):
        others = [at for at in range(4) if at not in (cause, effect)]
        alone = measure.set_params(cause=cause, effect=effect, given=others, lags=request).fit(X)
        expected = alone.measure_, alone.result_.log_pvalue, alone.n_samples_
        np.testing.assert_allclose(found[:3, cause, effect], expected, rtol=1e-5, atol=1e-9)
        assert alone.pvalue_ > 0.01 or found[3, cause, effect] == alone.result_.sign


def test_no_series_is_chosen_to_stand_in_for_a_season():
    rng, system = np.random.default_rng(0), make_sparse_var(250, n_series=30)
    waves = 2 * np.sin(np.arange(250)[:, None] * np.pi / 6 + rng.uniform(0, 6, 30))
    network = CausalityNetwork().fit(system.data + waves)
    idle = [
        not system.graph[network.names_.index(name), effect]
        for effect, given in enumerate(network.given_[0])
        for name in given
    ]
    assert sum(idle) <= 10
    assert network.adjacency_[system.graph].mean() >= 0.75


def test_an_instantaneous_measure_is_the_partial_correlation_of_the_shocks():
    X = np.random.default_rng(0).standard_normal((200, 4)) @ np.tri(4)
    precision = np.linalg.inv(sm.tsa.VAR(X).fit(2).sigma_u)
    squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    np.fill_diagonal(squares, np.nan)
    network = CausalityNetwork(Geweke(lags=2, kind="instantaneous")).fit(X)
    np.testing.assert_allclose(network.measures_, -np.log1p(-squares))


@pytest.mark.parametrize(
    ("measure", "conditioning"), [(Geweke(), "all"), (Geweke(), "none"), (KERNEL, "none")]
)
def test_links_have_a_sign_and_a_main_delay(measure, conditioning):
    X = np.random.default_rng(0).standard_normal((500, 4))
    X[3:, 1] += 0.3 * X[2:-1, 0] - 0.9 * X[:-3, 0]
    X[2:, 3] += 0.7 * X[:-2, 2]
    network = CausalityNetwork(measure, conditioning=conditioning).fit(X)
    assert (network.signs_[0, 1], network.delays_[0, 1]) == (-1, 3)
    assert network.to_networkx().edges["x2", "x3"].items() >= {"sign": 1, "delay": 2}.items()
    assert "negative, delay 3" in network.summary()


@pytest.mark.parametrize("settings", [{}, {"lags": 2}, {"kind": "instantaneous", "given": 3}])
@pytest.mark.parametrize(("conditioning", "n_series"), [("auto", 4), ("none", 4), ("auto", 9)])
def test_rolling_networks_equal_separate_fits_where_they_choose(settings, conditioning, n_series):
    X = make_sparse_var(280, n_series=n_series).data
    X[230, 1] = np.nan
    X[:, 2] += np.arange(280) / 50
    network = CausalityNetwork(Geweke(**settings), conditioning=conditioning)
    windows = RollingWindow(network, window=200).fit(X)
    # Beside a gap in a cause, a window gives it a model of its own, with automatic lags to suit.
    for start in (
        (20, 60) if (conditioning, n_series) == ("auto", 4) or "lags" in settings else (20,)
    ):
        alone = network.fit(X[start : start + 200])
        np.testing.assert_allclose(windows.measures_[start], alone.measures_, 1e-6)
        np.testing.assert_allclose(windows.pvalues_[start], alone.pvalues_, 1e-3)
        np.testing.assert_array_equal(windows.significant_[start], alone.adjacency_)
    X[250:] = X[250:][::-1] * 3
    changed = RollingWindow(network, window=200).fit(X)
    np.testing.assert_array_equal(changed.pvalues_[:51], windows.pvalues_[:51])


def test_the_size_of_a_stretch_changes_nothing(monkeypatch):
    X = np.hstack([make_system("trends", 150, random_state=seed).data for seed in range(4)])
    network = CausalityNetwork(conditioning="none")
    expected = network.fit(X).pvalues_
    monkeypatch.setattr(cause_blocks, "_CELLS_HELD", 3 * 4 * 150)
    np.testing.assert_allclose(network.fit(X).pvalues_, expected, rtol=1e-7)


@pytest.mark.parametrize("groups", [None, 3])
def test_a_late_cause_is_found_beside_an_effect_with_no_memory(groups):
    X = np.random.default_rng(0).standard_normal((1200, 3))
    X[7:, 1] += 0.3 * X[:-7, 0]
    X = np.column_stack([X, np.arange(1200) // 120])[:, : 4 if groups else 3]
    network = CausalityNetwork(Geweke(groups=groups), conditioning="none", level=0.001).fit(X)
    assert np.argwhere(network.adjacency_).tolist() == [[0, 1]]


def test_pairwise_networks_in_groups_allow_for_what_those_share():
    panels = [make_panel("business_cycle", random_state=seed).data for seed in range(6)]
    X = np.column_stack([*(panel[:, :2] for panel in panels), panels[0][:, 2]])
    network = CausalityNetwork(Geweke(groups=12, lags=1), conditioning="none").fit(X)
    assert np.mean(network.pvalues_[~np.eye(12, dtype=bool)] <= 0.05) <= 0.11
    for pair in ordered_pairs(3):
        alone = Geweke(cause=pair[0], effect=pair[1], groups=12, lags=1).fit(X)
        assert network.measures_[pair] == pytest.approx(alone.measure_)


def test_a_flow_is_tested_at_the_one_lag_that_it_needs():
    system = make_lorenz96(n_series=8)
    found = CausalityNetwork(KERNEL).fit(system.data).adjacency_
    assert found[system.graph].mean() >= 0.85


def test_short_noisy_systems_do_not_pass_for_flows():
    taken = []
    for seed in range(6):
        X = make_sparse_var(100, n_series=6, random_state=seed).data
        search = SideSearch(KernelGeweke(effect=0)._read(Table(X)), OpenLags(), Procedure(MEAN))
        taken += [
            search.choose(effect, [(effect + 1) % 6])[0].lags is not None for effect in range(6)
        ]
    assert np.mean(taken) <= 0.2


def test_a_ridge_ranks_links_by_their_squared_z_scores():
    system = make_sparse_var(2000, n_series=4)
    X = np.column_stack([system.data, np.arange(2000) // 500])
    found = ridge_evidence(Geweke(effect=0, groups=4)._read(Table(X)))
    literal = sm.tsa.VAR(system.data).fit(1).tvalues[1:] ** 2 / 2
    np.testing.assert_allclose(found[system.graph], literal[system.graph], 0.15)
    assert found[~system.graph & ~np.eye(4, dtype=bool)].max() < found[system.graph].min()


def test_an_echo_does_not_shorten_the_null_model():
    """The effect needs two of its own lags together, and a copy of the older one must not count."""
    for seed in range(4):
        X = np.random.default_rng(seed).standard_normal((300, 4))
        for step in range(2, 300):
            last, older = X[step - 1, 0], X[step - 2, 0]
            X[step, 0] = 0.2 * X[step, 0] + 1.5 * np.sin(2 * last + 3 * older)
        X[1:, 1] = X[:-1, 0] + 0.05 * X[1:, 1]
        search = SideSearch(KernelGeweke(effect=0)._read(Table(X)), OpenLags(), Procedure(MEAN))
        assert search.choose(0, [1])[0].lags is None


def test_a_shared_ridge_search_equals_separate_fits():
    X = make_sparse_var(120, n_series=3, nonlinear=True).data
    network = CausalityNetwork(KernelGeweke(lags=1), conditioning="none").fit(X)
    for cause, effect in ordered_pairs(3):
        alone = KernelGeweke(lags=1, cause=cause, effect=effect).fit(X)
        assert network.measures_[cause, effect] == pytest.approx(alone.measure_)


@pytest.mark.parametrize(
    "control", [np.arange(400) % 5, np.cos(np.arange(400.0) ** 2), np.arange(400) // 150]
)
@pytest.mark.parametrize("lags", [2, Lags((1,), 1, 2)])
def test_windows_with_a_control_equal_separate_fits(control, lags):
    X = np.column_stack([make_system("linear", 400).data + 0.2 * control[:, None], control])
    measure = Geweke(cause=0, effect=1, controls=2, lags=lags)
    windows = RollingWindow(measure, window=200).fit(X)
    # The null model is checked anew in every twentieth window.
    for start in range(0, 200, 20):
        alone = measure.fit(X[start : start + 200])
        assert windows.measures_[start] == pytest.approx(alone.measure_)
        assert windows.pvalues_[start] == pytest.approx(alone.pvalue_, rel=1e-5)
