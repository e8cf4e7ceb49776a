import ennemi
import numpy as np
import pandas as pd
import pyinform
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import digamma
from scipy.stats import ks_2samp

from sklearn_causality import Geweke, PermutationTest, TransferEntropy
from sklearn_causality._inference.stratified_test import stratified_test
from sklearn_causality._numerics import counts
from sklearn_causality.datasets import make_nonlinear_chain, make_system


@given(
    st.integers(0, 99),
    st.sampled_from([40, 130]),
    st.integers(1, 3),
    st.integers(1, 6),
    st.integers(0, 5),
)
def test_neighbours_equal_the_literal_counts(literal_rows, seed, n_rows, lags, k, theiler):
    table = make_nonlinear_chain(n_rows, random_state=seed, as_frame=True).data
    Y, Z, S = literal_rows(table, "x", "y", ["z"], lags)
    too_close = np.abs(np.subtract.outer(*[np.arange(len(Y))] * 2)) <= theiler

    def distances(*parts):
        points = np.column_stack(parts)
        return np.where(too_close, np.inf, cdist(points, points, "chebyshev"))

    radius = np.sort(distances(Y, Z, S))[:, [k - 1]] - 1e-12
    z, yz, sz = (digamma(1 + (distances(*of) < radius).sum(axis=1)) for of in ([Z], [Y, Z], [S, Z]))
    measure = TransferEntropy(
        cause="x", effect="y", given="z", lags=lags, n_neighbors=k, theiler=theiler
    )
    np.testing.assert_allclose(
        measure.fit(table).local_values_[lags:], digamma(k) + z - yz - sz, atol=1e-12
    )
    assert np.nanmean(measure.local_values_) == pytest.approx(measure.measure_)


@pytest.mark.parametrize("given", [[], ["z"]])
def test_agrees_with_ennemi(literal_rows, given):
    table = make_nonlinear_chain(3500, as_frame=True).data
    Y, Z, S = literal_rows(table, "x", "y", given)
    expected = ennemi.estimate_mi(Y, S, cond=Z, k=4, preprocess=False).item()
    measure = TransferEntropy(cause="x", effect="y", given=given, lags=1).fit(table)
    assert measure.measure_ == pytest.approx(expected, abs=1e-6)  # ennemi approximates digamma


@pytest.mark.parametrize(
    ("file", "cause", "effect", "lags", "theiler", "expected"),
    [
        ("te_two_columns.txt", 0, 1, 1, 0, 0.3058006),
        ("te_two_columns.txt", 1, 0, 1, 0, -0.0029744),
        ("te_two_columns.txt", 0, 1, 1, 10, 0.2930714),
        ("te_two_columns.txt", 1, 0, 1, 10, -0.0387031),
        ("te_four_columns.txt", 0, 2, 2, 0, 0.1400645),
        ("te_four_columns.txt", 2, 0, 2, 0, -0.0181459),
        ("te_four_columns.txt", 1, 3, 2, 0, 0.1639186),
        ("te_four_columns.txt", 3, 1, 2, 0, 0.0036976),
    ],
)
def test_published_values(reference, file, cause, effect, lags, theiler, expected):
    measure = TransferEntropy(cause=cause, effect=effect, lags=lags, theiler=theiler)
    assert measure.fit(np.loadtxt(reference(file))).measure_ == pytest.approx(expected, abs=1e-6)


def test_breathing_drives_the_heart(reference):
    table = pd.read_csv(reference("santafe_b.csv"))
    forward, backward = (
        TransferEntropy(cause=cause, effect=effect, lags=2).fit(table).measure_
        for cause, effect in (("chest_volume", "heart_rate"), ("heart_rate", "chest_volume"))
    )
    assert forward > backward > 0


def test_is_half_of_geweke_on_gaussian_data():
    X, roles = make_system("reverse", 10_000).data, {"cause": 1, "effect": 0, "lags": 1}
    half = Geweke(**roles).fit(X).measure_ / 2
    assert TransferEntropy(**roles).fit(X).measure_ == pytest.approx(half, abs=0.02)


@given(st.integers(0, 99))
def test_symbols_agree_with_pyinform(seed):
    x, y, z = make_system("markov_common_driver", 300, random_state=seed).data.astype(int).T
    table = pd.DataFrame({"x": np.array(["down", "flat", "up"])[x], "y": 10 * y - 7, "z": z})
    measure = TransferEntropy(method="discrete", cause="z", effect="y", given="x", lags=1).fit(
        table
    )
    local = pyinform.transfer_entropy(z, y, k=1, condition=x[None], local=True).ravel() * np.log(2)
    assert measure.measure_ == pytest.approx(local.mean())


@pytest.mark.parametrize(("binning", "cut"), [("quantile", pd.qcut), ("uniform", pd.cut)])
def test_bins_are_symbols_of_the_binned_series(chain, binning, cut):
    roles = {"cause": "x", "effect": "y", "given": "z", "lags": 2}
    symbols = chain.apply(lambda column: cut(column, 4, labels=False))
    expected = TransferEntropy(method="discrete", **roles).fit(symbols).measure_
    measure = TransferEntropy(method="bins", binning=binning, **roles).fit(chain)
    assert measure.measure_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] * 18 + [1, 1], [0] * 18 + [1, 1]),
        ([0, 0] + [1] * 18, [0, 0] + [1] * 18),
        ([-2, -1] + [0] * 16 + [1, 2], [0, 0] + [1] * 16 + [2, 2]),
    ],
)
def test_quantile_bins_keep_rare_values_apart(values, expected):
    binned = counts.bin_values(np.array(values, float)[:, None], 4, "quantile")
    assert counts.states(binned).tolist() == expected


def test_dozens_of_symbols_with_many_lags():
    X = np.random.default_rng(0).integers(60, size=(2000, 2))
    test = PermutationTest(TransferEntropy(method="discrete", cause=0, effect=1, lags=12)).fit(X)
    # Every past is unique, so it says all there is, and each resample ties.
    assert (test.measure_, test.pvalue_) == (0, 1)


def test_symbols_find_their_delay():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=800)
    y = np.where(rng.random(800) < 0.7, np.roll(x, 3), rng.integers(3, size=800))
    test = PermutationTest(TransferEntropy(method="discrete")).fit(x[:, None], y)
    assert (test.estimator_.lags_, test.pvalue_) == (3, 0.001)


@pytest.mark.parametrize("n_given", [2, 40])
def test_drawn_tables_equal_permutation_within_strata(n_given):
    rng = np.random.default_rng(0)
    effect, cause, given = (
        counts.states(rng.integers(size, size=(300, 1))) for size in (3, 2, n_given)
    )
    order = np.argsort(given, kind="stable")
    effect, cause, given = effect[order], cause[order], given[order]
    literal = [
        counts.local_information(effect[np.argsort(given + rng.random(300))], cause, given).mean()
        for _ in range(1500)
    ]
    assert ks_2samp(stratified_test(effect, cause, given).draw(rng, 1500), literal).pvalue > 1e-3


@pytest.mark.parametrize("method", ["bins", "discrete"])
def test_summary_shows_the_value_net_of_bias(method):
    X = np.random.default_rng(0).standard_normal((600, 2))
    X = np.sign(X.round()) if method == "discrete" else X
    test = PermutationTest(TransferEntropy(method=method, cause=0, effect=1, lags=2)).fit(X)
    # The bias is above 0.1 here, and the estimate's standard deviation about 0.015.
    assert abs(test.corrected_measure_) < 0.045 < test.measure_ / 2
    assert f"bias-corrected  {test.corrected_measure_:.4g}" in test.summary()


def test_symbols_in_groups():
    rng = np.random.default_rng(0)
    measure = TransferEntropy(method="discrete", cause=0, effect=1, groups=2, lags=1)

    def recordings(size):
        group = np.arange(2000) // size
        return np.column_stack([rng.random((2000, 2)) < 0.2 + 0.6 * (group[:, None] % 2), group])

    assert PermutationTest(measure).fit(recordings(1000)).pvalue_ > 0.01
    short = [PermutationTest(measure).fit(recordings(20)).pvalue_ for _ in range(10)]
    assert np.sum(np.array(short) <= 0.05) <= 2
    linked = recordings(20)
    linked[1:, 1] = np.where(rng.random(1999) < 0.3, linked[:-1, 0], linked[1:, 1])
    assert PermutationTest(measure).fit(linked).pvalue_ <= 0.01
