"""The linear test against the equations of the methods page, and against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR
from statsmodels.tsa.arima_process import arma_acf

from sklearn_causality import CausalityNetwork, Geweke, Lags
from sklearn_causality._inference import constants
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_test import score_question
from sklearn_causality.datasets import make_system
from sklearn_causality.measures._base import fit_measure


def lagged(values, order):
    return np.column_stack([values[order - lag : -lag] for lag in range(1, order + 1)])


def literal_test(x, y, q):
    """Return F and its degrees of freedom, for q lags of both series."""
    own, cause, now = sm.add_constant(lagged(y, q)), lagged(x, q), np.column_stack([y, x])[q:]
    design, n = np.hstack([own, cause]), len(now)
    directions = np.linalg.qr(design)[0][:, -q:]
    full = sm.OLS(now[:, 0], design).fit()
    weights = np.linalg.lstsq(design, now)[0]
    shocks, dof = now - design @ weights, full.df_resid

    turn = np.exp(-2j / n * np.arange(1, q + 1))
    reverting = np.eye(2) - np.column_stack([turn @ weights[1 : 1 + q], turn @ weights[1 + q :]])
    response = np.linalg.solve(reverting, shocks.T @ shocks[:, 0] / dof).real
    slow_roots = np.clip(np.trace(np.linalg.inv(np.eye(2) + n / 40 * reverting)).real, 0, 2)
    products = -(1.5 + slow_roots / 2) * np.append(0, np.repeat(response, q))
    bias = np.linalg.lstsq(design, directions)[0].T @ products

    inflation = []
    for column in directions.T:
        first, second = column[1:] @ column[:-1], column[2:] @ column[:-2]
        fit = np.linalg.solve([[1, first], [first, 1]], [first, second])
        inflation.append(1 + 4 / n * np.sum(arma_acf(np.append(1, -fit), [1], 20_000)[1:] ** 2))
    slow = 1 / (1 + ((1 - weights[1 : 1 + q, 0].sum()) * (n + 200) / 40) ** 2)
    inflation = np.array(inflation) + 0.2 * slow
    own_dof = dof / n / np.sum(directions**4, axis=0)
    slack = 1 - full.get_influence().hat_matrix_diag
    variances = (full.resid / slack) ** 2 * dof / (n + 2)
    excess = max(np.mean(variances @ directions**2) / full.scale - 1, 0)
    prior = 18 / (1 + dof / 40) / (1 + 4 * excess**2)
    trust = own_dof / (own_dof + prior)
    scale = np.diag(np.sqrt(trust * inflation))
    doubt = 0.3 * np.outer(bias, bias)
    robust = scale @ (directions.T * variances) @ directions @ scale
    robust += np.diag((1 - trust) * inflation) * full.scale + doubt
    centred = directions.T @ now[:, 0] - bias
    least = 0.75 * full.scale * np.diag(inflation) + doubt
    chi_square = min(centred @ np.linalg.solve(each, centred) for each in (robust, least))

    joint = min(stats.hmean(own_dof) * 1.5 * (q + 1) / (q + 2), dof)
    share = (joint / (joint + prior)) ** 2
    left = max(1 / (share / joint + (1 - share) / dof) - share * (q - 1), 1.5)
    return chi_square / q * left / (left + share * (q - 1)), left


@given(
    st.sampled_from(["shared_volatility", "walks", "endogenous_ratio", "rare_events", "linear"]),
    st.integers(1, 3),
    st.integers(0, 99),
)
def test_equals_the_equations(name, q, seed):
    x, y = make_system(name, 150, random_state=seed).data.T
    result = Geweke(lags=Lags(tuple(range(1, q + 1)), q, q)).fit(x[:, None], y).result_
    statistic, left = literal_test(x, y, q)
    assert (result.statistic, *result.degrees_of_freedom) == pytest.approx(
        (statistic, q, left), 1e-4
    )
    assert result.pvalue == pytest.approx(stats.f.sf(statistic, q, left), 1e-3)


def test_crowding_equals_its_equation():
    X = lfilter([1], [1, 0, -0.9], np.random.default_rng(0).standard_normal((200, 5)), axis=0)
    series = fit_measure(Geweke(cause=0, effect=1, given=[2, 3, 4]), X, None)
    scored = score_question(CheckedSeries.of(series), Lags((1, 2), 2, 2))
    values, z = series.values, np.exp(1j * np.linspace(0, np.pi, 121))
    own = [np.diag(weights) for weights in VAR(values).fit(2).coefs]
    a, slope = 1 - np.outer(z, own[0]) - np.outer(z**2, own[1]), own[0] + np.outer(2 * z, own[1])
    duration = np.average(abs(slope / a), axis=0, weights=abs(a) ** -2)
    filled = (5 * duration / 198) ** 2
    slow = (filled - 0.03**2) / (filled + 0.11**2)
    pair = slow[[0, *series.testable(Lags((1, 2), 2, 2))]]
    others = slow.sum() - pair.sum()
    expected = 0.95 * np.sqrt(pair.prod()) * others / (others + 2.7)
    assert scored.scores.crowding.item() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    "memory", [[1, -1], [1, 0, 0, 0, -0.9], [1, -1.5, 0.9], [1, *[0] * 11, -0.8]]
)
def test_the_level_holds_among_many_persistent_series(memory):
    noise = np.random.default_rng(0).standard_normal((10, 500, 20))
    network = CausalityNetwork(Geweke(lags=1), conditioning="all")
    pvalues = np.array([network.fit(X).pvalues_ for X in lfilter([1], memory, noise, axis=1)])
    pvalues = pvalues[:, ~np.eye(20, dtype=bool)]
    assert 0.025 < np.mean(pvalues <= 0.05) < 0.065
    assert np.mean(pvalues <= 0.005) < 0.009


@pytest.mark.parametrize(("n_rows", "burst"), [(90, np.s_[-15:]), (250, np.s_[120:126])])
def test_the_level_holds_in_a_short_burst_of_volatility(n_rows, burst):
    noise = np.random.default_rng(0).standard_normal((40, n_rows, 4))
    noise[:, burst] *= 8
    pvalues = np.array([CausalityNetwork(conditioning="none").fit(X).pvalues_ for X in noise])
    assert np.mean(pvalues[:, ~np.eye(4, dtype=bool)] <= 0.05) < 0.06


def test_changing_volatility_does_not_pass_for_memory():
    noise = np.random.default_rng(0).standard_normal((20, 1000, 2))
    noise[:, 500:550] *= 8
    assert np.median([Geweke(cause=0, effect=1).fit(X).lag_plan_.null for X in noise]) <= 4


@pytest.mark.parametrize(("root", "size"), [(0, 20), (0.7, 12), (0.7, 50)])
def test_a_large_shift_is_found_at_its_date(root, size):
    noise = lfilter([1], [1, -root], np.random.default_rng(0).standard_normal((20, 2, 250)))
    noise[..., 125:] += size
    models = [Geweke(cause=0, effect=1).fit(X.T).result_.null_model for X in noise]
    assert all("125" in model for model in models)


def test_without_its_corrections_it_is_the_hc3_wald_test(monkeypatch):
    for name in ("PRIOR_ROWS", "SLOW_EXCESS", "SLOW_EFFECT_EXCESS", "LEAST_VARIANCE_SHARE"):
        monkeypatch.setattr(constants, name, 1e-12)
    x, y = make_system("shared_volatility", 300).data.T
    result = Geweke(lags=Lags((0,), 2, 2)).fit(x[:, None], y).result_
    design = sm.add_constant(np.column_stack([lagged(y, 2), lagged(x, 2), x[2:]]))
    fit = sm.OLS(y[2:], design).fit(cov_type="HC3")
    assert result.statistic == pytest.approx(fit.tvalues[-1] ** 2 * (fit.nobs + 2) / fit.df_resid)
    assert result.sign == np.sign(fit.params[-1])


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_sign_is_that_of_the_summed_slopes(sign):
    x, noise = np.random.default_rng(0).standard_normal((2, 500))
    y = noise + sign * (0.9 * np.roll(x, 2) - 0.3 * np.roll(x, 1))
    assert Geweke().fit(x[:, None], y).result_.sign == sign


def test_a_strong_link_does_not_saturate_in_few_rows():
    x, noise = np.random.default_rng(0).standard_normal((2, 40))
    pvalues = [
        Geweke(lags=1).fit(x[:, None], noise + size * np.roll(x, 1)).pvalue_
        for size in (1, 10, 100)
    ]
    assert pvalues[2] < 1e-10 * pvalues[1] < 1e-20 * pvalues[0]
