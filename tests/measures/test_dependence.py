import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.preprocessing import KernelCenterer

from sklearn_causality import HSIC, HSNCIC, PermutationTest, TransferEntropy
from sklearn_causality._inference.shift_test import shift_test
from sklearn_causality._numerics.device import held
from sklearn_causality._numerics.gram import median_gamma
from sklearn_causality.datasets import make_nonlinear_chain, make_system


def centred_gram(*parts, gamma):
    points = np.column_stack(parts)
    distances = pdist(points)
    gamma = gamma or np.median(distances[distances > 0]) ** -2
    return KernelCenterer().fit_transform(rbf_kernel(points, gamma=gamma))


cases = {
    "seed": st.integers(0, 99),
    "n_rows": st.sampled_from([30, 200, 450]),
    "lags": st.integers(1, 3),
    "gamma": st.sampled_from([None, 1e-3, 0.3, 10.0]),
}


@given(**cases)
def test_hsic_equals_its_formula(literal_rows, seed, n_rows, lags, gamma):
    table = make_nonlinear_chain(n_rows, random_state=seed, as_frame=True).data
    effect, _, cause = literal_rows(table, "x", "y", lags=lags)
    expected = np.mean(centred_gram(cause, gamma=gamma) * centred_gram(effect, gamma=gamma))
    measure = HSIC(cause="x", effect="y", lags=lags, gamma=gamma).fit(table)
    assert measure.measure_ == pytest.approx(expected, rel=1e-3, abs=0)


@given(alpha=st.sampled_from([None, 1e-5, 1.0]), **cases)
def test_hsncic_equals_its_formula(literal_rows, seed, n_rows, lags, gamma, alpha):
    table = make_nonlinear_chain(n_rows, random_state=seed, as_frame=True).data
    Y, Z, S = literal_rows(table, "x", "y", ["z"], lags)
    ridge = len(Y) * (alpha or 0.01) * np.eye(len(Y))
    grams = (centred_gram(*parts, gamma=gamma) for parts in ((S, Z), (Y, Z), (Z,)))
    sz, yz, z = (np.linalg.solve(gram + ridge, gram) for gram in grams)
    expected = np.trace(sz @ yz - 2 * sz @ yz @ z + sz @ z @ yz @ z)
    measure = HSNCIC(cause="x", effect="y", given="z", lags=lags, gamma=gamma, alpha=alpha)
    assert measure.fit(table).measure_ == pytest.approx(expected, rel=1e-3, abs=0)


@given(st.integers(0, 99), st.integers(3, 300), st.integers(0, 3))
def test_median_width(seed, n_rows, decimals):
    points = np.random.default_rng(seed).standard_normal((n_rows, 2)).round(decimals)
    distances = pdist(points)
    assert median_gamma(points) == pytest.approx(np.median(distances[distances > 0]) ** -2)


def test_hsic_pairs_the_same_time_by_default(chain):
    scaled = (chain - chain.mean()) / chain.std(ddof=0)
    grams = [np.exp(-(squareform(pdist(scaled[[name]])) ** 2)) for name in "yz"]
    centring = np.eye(200) - 1 / 200
    expected = np.trace(grams[0] @ centring @ grams[1] @ centring) / 200**2
    assert HSIC(cause="y", effect="z", gamma=1).fit(chain).measure_ == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(("n_rows", "stride"), [(60, 1), (6000, 3)])
def test_shifts_by_fft_equal_a_loop(n_rows, stride):
    first, second = np.random.default_rng(0).standard_normal((2, n_rows, 2))
    test = shift_test(held(first), held(second))
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    half = n_rows // 2
    for early, late in ((0, 0), (3, 17)):
        covariance = first[:half].T @ np.roll(second, -stride * early, axis=0)[:half]
        covariance += first[half:].T @ np.roll(second, -stride * late, axis=0)[half:]
        fast = test.covariances[0, early] + test.covariances[1, late]
        assert np.sum(fast**2) == pytest.approx(np.sum((covariance / n_rows) ** 2))


@pytest.mark.parametrize("name", ["walks", "drifting_walks"])
def test_hsic_refuses_random_walks(name):
    with pytest.raises(ValueError, match="Take differences"):
        PermutationTest(HSIC(cause=0, effect=1)).fit(make_system(name).data)


@pytest.mark.parametrize(
    "measure", [HSIC(lags=1), HSNCIC(), TransferEntropy(), TransferEntropy(method="bins")]
)
def test_score_counts_standard_deviations_above_the_null(measure):
    X = make_nonlinear_chain(400).data
    noise = np.random.default_rng(0).standard_normal((400, 1))
    assert measure.fit(X[:, :1], X[:, 1]).score(X[:, :1], X[:, 1]) > 5
    assert abs(measure.fit(noise, X[:, 1]).score(noise, X[:, 1])) < 3.5


def test_a_search_does_not_reward_overfitting():
    search = GridSearchCV(
        HSNCIC(cause=0, effect=1, lags=1), {"alpha": [1e-9, 1e-2]}, cv=TimeSeriesSplit(3)
    )
    assert search.fit(make_nonlinear_chain(400).data).best_params_ == {"alpha": 1e-2}
