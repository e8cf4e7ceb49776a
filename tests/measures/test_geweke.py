import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from statsmodels.tsa.stattools import grangercausalitytests

from sklearn_causality import Geweke, SpectralGeweke, geweke_decomposition
from sklearn_causality.datasets import make_eight_series, make_sparse_var, make_system


def past(frame, lags):
    return pd.concat([frame.shift(lag).add_suffix(f"_{lag}") for lag in lags], axis=1)


def ols_comparison(effect, restricted, cause):
    rows = pd.concat([effect, restricted, cause], axis=1).dropna().astype(float)
    small, large = (
        sm.OLS(rows[effect.name], sm.add_constant(rows[columns])).fit()
        for columns in (list(restricted), [*restricted, *cause])
    )
    return np.log(small.ssr / large.ssr), *large.compare_f_test(small)[:2]


def classical(measure):
    return measure.measure_, measure.f_statistic_, measure.f_pvalue_


@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from(["linear", "drifting_walks"]))
def test_equals_statsmodels(seed, lags, name):
    X = make_system(name, 120, random_state=seed).data
    expected = grangercausalitytests(X[:, ::-1], [lags])[lags][0]["ssr_ftest"][:2]
    assert classical(Geweke(cause=0, effect=1, lags=lags).fit(X))[1:] == pytest.approx(
        expected, 1e-8
    )


def test_every_role_equals_least_squares(chain):
    table = chain.assign(
        w=np.cos(np.arange(200) ** 2), trend=np.arange(200), g=np.arange(200) // 50
    )
    x, y, z, w = (table[[name]] for name in "xyzw")
    both = past(y.join(z), [1, 2])
    within = pd.concat([past(part, [1]) for _, part in table[["x", "y"]].groupby(table.g)])
    dummies = pd.get_dummies(table.g, prefix="g", drop_first=True)
    for params, restricted, cause in (
        ({"cause": ["x", "w"], "given": "z"}, both, past(x.join(w), [1, 2])),
        ({"lags": [1, 3]}, past(y, [1, 2, 3]), past(x, [1, 3])),
        (
            {"given": "z", "controls": ["z", "trend"]},
            both.join(table[["z", "trend"]]),
            past(x, [1, 2]),
        ),
        ({"kind": "instantaneous", "given": "z"}, both.join(past(x, [1, 2])), x),
        ({"groups": "g", "lags": 1}, within[["y_1"]].join(dummies), within[["x_1"]]),
    ):
        measure = Geweke(**{"cause": "x", "effect": "y", "lags": 2} | params).fit(table)
        assert classical(measure) == pytest.approx(ols_comparison(table.y, restricted, cause), 1e-8)


def test_published_values(reference):
    table = pd.read_csv(reference("chickegg.csv"))
    eggs = Geweke(cause="egg", effect="chicken", lags=3).fit(table)
    assert classical(eggs) == pytest.approx((0.3137311, 5.405, 0.002966), 2e-4)
    hens = Geweke(cause="chicken", effect="egg", lags=3).fit(table)
    assert classical(hens)[1:] == pytest.approx((0.5916, 0.6238), 1e-4)
    table = pd.read_csv(reference("canada.csv"))
    expected = ols_comparison(
        table.U, past(table[["U", "prod", "rw"]], [1, 2]), past(table[["e"]], [1, 2])
    )
    jobs = Geweke(cause="e", effect="U", given=["prod", "rw"], lags=2).fit(table)
    assert classical(jobs) == pytest.approx(expected, 1e-8)


def test_value_that_r_gives():
    growth = np.log(sm.datasets.macrodata.load_pandas().data[["realgdp", "realcons"]]).diff()
    measure = Geweke(cause="realgdp", effect="realcons", lags=2).fit(growth)
    assert classical(measure)[1:] == pytest.approx((0.243097, 0.7844328), 1e-5)


def test_automatic_lags_find_the_delay_and_can_be_repeated():
    X = make_system("delayed_linear", 600).data
    measure = Geweke(cause=0, effect=1).fit(X)
    assert (measure.lags_, measure.pvalue_ < 1e-4) == (3, True)
    again = Geweke(cause=0, effect=1, lags=measure.lag_plan_).fit(X)
    assert (again.measure_, again.pvalue_) == (measure.measure_, measure.pvalue_)


def test_forecasts_equal_least_squares_in_the_rows_own_order(chain):
    design = sm.add_constant(past(chain[["y", "z"]], [1, 2]))
    fit = sm.OLS(chain.z[:150], design[:150], missing="drop").fit()
    measure = Geweke(cause="y", effect="z", lags=2).fit(chain[:150])
    expected = fit.predict(design).to_numpy()
    np.testing.assert_allclose(measure.forecast(chain), expected)
    np.testing.assert_allclose(measure.forecast(chain[::-1]), expected[::-1])
    np.testing.assert_allclose(measure.forecast(chain.assign(z=[*chain.z[:-1], np.nan])), expected)


def test_forecasts_of_a_new_recording_never_look_ahead(chain):
    table = chain.assign(g=np.arange(200) // 50)
    measure = Geweke(cause="y", effect="z", groups="g").fit(table[:150])
    changed = table[150:].copy()
    changed.iloc[30:, :3] += 100
    np.testing.assert_allclose(measure.forecast(changed)[:31], measure.forecast(table[150:])[:31])
    assert measure.score(table[150:].assign(z=lambda part: part.z + 1000)) > 0.5


def test_score_is_r2_on_rows_that_do_not_depend_on_the_lags(chain):
    short, long = (Geweke(cause="y", effect="z", lags=lags).fit(chain) for lags in (1, 6))
    assert short.score(chain) == pytest.approx(r2_score(chain.z[1:], short.forecast(chain)[1:]))
    # A model that could skip this shock by having long lags would win the search.
    chain.iloc[3, 2] += 60
    assert long.score(chain) == pytest.approx(short.score(chain), abs=0.1)


def test_search_finds_the_order():
    search = GridSearchCV(Geweke(cause=0, effect=1), {"lags": [1, 2, 3, 12]}, cv=TimeSeriesSplit())
    assert search.fit(make_system("delayed_linear", 800).data).best_params_ == {"lags": 3}


@pytest.mark.parametrize("given", [[], ["z"]])
def test_decomposition_sums_to_total_dependence(chain, given):
    chain.iloc[40, 0] = np.nan
    rows = chain.join(past(chain[["x", "y", *given]], [1, 2])).dropna()

    def errors(name, sources):
        design = sm.add_constant(rows[[f"{source}_{lag}" for source in sources for lag in (1, 2)]])
        return sm.OLS(rows[name], design).fit().resid

    alone = np.prod([errors(name, [name, *given]).var() for name in "xy"])
    together = np.linalg.det(np.cov([errors(name, ["x", "y", *given]) for name in "xy"]))
    parts = geweke_decomposition(chain, "x", "y", given=given, lags=2)
    assert parts.total == pytest.approx(np.log(alone / together))


def test_decomposition_points_the_right_way():
    X = make_eight_series(5000).data
    assert geweke_decomposition(X, 2, 3)[:3] == pytest.approx((0.673, 0, 0), abs=0.04)
    assert geweke_decomposition(X, 0, 1)[:3] == pytest.approx((0, 0, 0.673), abs=0.04)


def test_spectrum_equals_gewekes_bivariate_formula():
    X = make_system("reverse", 500).data
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    measure, fit = SpectralGeweke(cause=1, effect=0, lags=3).fit(X), sm.tsa.VAR(X).fit(3)
    phases = np.exp(-2j * np.pi * np.outer(measure.frequencies_, [1, 2, 3]))
    transfer = np.linalg.inv(np.eye(2) - np.tensordot(phases, fit.coefs, 1))
    noise = fit.sigma_u
    power = np.einsum("fi,ij,fj->f", transfer[:, 0], noise, transfer[:, 0].conj()).real
    causal = (noise[1, 1] - noise[0, 1] ** 2 / noise[0, 0]) * np.abs(transfer[:, 0, 1]) ** 2
    np.testing.assert_allclose(measure.spectrum_, np.log(power / (power - causal)), 1e-7)


@pytest.mark.parametrize("roles", [{"cause": 1}, {"cause": 1, "given": 2}, {"cause": [1, 2]}])
def test_spectrum_averages_to_the_measure_in_time(roles):
    X = make_sparse_var(8000, n_series=3, n_causes=2).data
    spectral, plain = (each(effect=0, lags=8, **roles).fit(X) for each in (SpectralGeweke, Geweke))
    assert spectral.measure_ == pytest.approx(plain.measure_, rel=0.01)


def test_spectrum_peaks_at_a_planted_frequency_unless_the_mediator_is_given():
    noise = np.random.default_rng(0).standard_normal((3, 3000))
    x = signal.lfilter([1], [1, -1.8 * np.cos(2 * np.pi * 0.2), 0.81], noise[0])
    z = 0.4 * np.roll(x, 1) + noise[1]
    X = np.column_stack([x, 0.6 * np.roll(z, 1) + noise[2], z])
    through = SpectralGeweke(cause=0, effect=1).fit(X)
    assert through.frequencies_[through.spectrum_.argmax()] == pytest.approx(0.2, abs=0.01)
    assert SpectralGeweke(cause=0, effect=1, given=2).fit(X).spectrum_.max() < 0.02


def test_spectrum_takes_the_many_faint_lags_of_a_narrow_band():
    band, peaks = signal.firwin(17, [0.075, 0.125], pass_zero=False, fs=1), []
    for seed in range(9):
        x, noise = np.random.default_rng(seed).standard_normal((2, 2000))
        measure = SpectralGeweke().fit(x[:, None], noise + 0.4 * signal.lfilter(band, 1, x))
        peaks.append((measure.spectrum_.max(), measure.frequencies_[measure.spectrum_.argmax()]))
    assert np.median(peaks, axis=0) == pytest.approx((np.log(1 + 0.4**2), 0.1), rel=0.3)
