import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_causality import (
    HSIC,
    CausalityNetwork,
    DelayScan,
    Geweke,
    KernelGeweke,
    PermutationTest,
    RollingWindow,
    SpectralGeweke,
    TransferEntropy,
)
from sklearn_causality._inference.checked_series import CheckedSeries
from sklearn_causality._inference.linear_fit import LinearFit, build_design
from sklearn_causality._inference.linear_null import fit_of_question
from sklearn_causality._inference.linear_test import block_scores
from sklearn_causality._inference.rechecks import scheduled_windows
from sklearn_causality._inference.wald_test import log_pvalues, wald
from sklearn_causality._tables.table import Table
from sklearn_causality.datasets import make_eight_series, make_sparse_var, make_system
from sklearn_causality.preprocessing import Difference

YZ = {"cause": "y", "effect": "z"}


@given(
    seed=st.integers(0, 99),
    prices=st.booleans(),
    gaps=st.booleans(),
    expanding=st.booleans(),
    step=st.sampled_from([3, 17, 70]),
    params=st.sampled_from(
        [
            {"lags": 1},
            {"lags": "auto"},
            {"lags": 4, "given": 2},
            {"lags": [1, 3], "cause": [0, 2]},
            {"lags": 2, "kind": "instantaneous"},
        ]
    ),
)
def test_linear_windows_equal_separate_fits(seed, prices, gaps, expanding, step, params):
    X = make_sparse_var(260, n_series=3, random_state=seed).data
    X = 1e6 + (X + 0.3).cumsum(axis=0) if prices else X
    if gaps:
        X[[0, 90, 130], [0, 1, 2]] = np.nan
    measure = Geweke(**{"cause": 0, "effect": 1} | params)
    rolling = RollingWindow(measure, window=100, step=step, expanding=expanding).fit(X)
    fits = [
        clone(rolling.estimator_).fit(X[0 if expanding else end - 99 : end + 1])
        for end in rolling.times_
    ]
    np.testing.assert_allclose(rolling.measures_, [fit.measure_ for fit in fits], 1e-7, 1e-10)
    checked = scheduled_windows((rolling.times_ - 99) * (not expanding), rolling.times_ + 1)
    pvalues = np.array([fit.pvalue_ for fit in fits])
    np.testing.assert_allclose(rolling.pvalues_[checked], pvalues[checked], 1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        KernelGeweke(alpha=[0.1, 1], **YZ),
        HSIC(cause="x", effect="y", lags=1),
        TransferEntropy(**YZ),
        PermutationTest(SpectralGeweke(**YZ), method="shift", n_permutations=19),
        make_pipeline(Difference(periods=2), Geweke(**YZ)),
        make_pipeline(StandardScaler(), Geweke(cause=1, effect=2)),
    ],
)
def test_tuning_each_window_equals_separate_fits(chain, estimator):
    rolling = RollingWindow(estimator, window=120, step=80, tune="each").fit(chain[::-1])
    np.testing.assert_array_equal(rolling.times_, chain.index[[119, 199]])
    last = clone(estimator).fit(chain[80:])
    last = last[-1] if hasattr(last, "steps") else last
    last = last if hasattr(last, "pvalue_") else PermutationTest(last).fit(chain[80:])
    assert (rolling.measures_[1], rolling.pvalues_[1]) == pytest.approx(
        (last.measure_, last.pvalue_)
    )


def test_a_pipeline_takes_the_fast_path_to_the_same_result(chain):
    pipeline = make_pipeline(Difference(periods=2), Geweke(lags=2, **YZ))
    rolling = RollingWindow(pipeline, window=120, step=40).fit(chain)
    fits = [clone(pipeline).fit(chain[start : start + 120])[-1] for start in (0, 40, 80)]
    np.testing.assert_allclose(rolling.pvalues_, [fit.pvalue_ for fit in fits])


@pytest.mark.parametrize(
    "estimator",
    [
        Geweke(**YZ),
        KernelGeweke(**YZ),
        GridSearchCV(Geweke(**YZ), {"lags": [1, 2, 3]}, cv=TimeSeriesSplit(2)),
        CausalityNetwork(),
    ],
)
def test_later_rows_change_no_earlier_window(chain, estimator):
    changed = chain.copy()
    changed.iloc[140:] = 1e6 * np.random.default_rng(0).standard_normal((60, 3))
    before, after = (RollingWindow(estimator, window=100, step=20).fit(X) for X in (chain, changed))
    np.testing.assert_array_equal(before.measures_[:3], after.measures_[:3])
    np.testing.assert_array_equal(before.pvalues_[:3], after.pvalues_[:3])
    assert not np.allclose(before.measures_[3], after.measures_[3])


def test_where_tuning_happens(chain):
    for tune, rows in (("first", chain[:100]), ("all", chain)):
        rolling = RollingWindow(KernelGeweke(**YZ), window=100, step=100, tune=tune).fit(chain)
        tuned = KernelGeweke(**YZ).fit(rows)
        assert rolling.estimator_.gamma == (tuned.best_params_["gamma"] if tune == "all" else None)
        assert rolling.estimator_.lags == tuned.lag_plan_


@pytest.mark.parametrize(
    ("measure", "link"), [(Geweke(), lambda x: 0.8 * x), (KernelGeweke(), np.square)]
)
def test_a_link_that_switches_on_is_located(measure, link):
    x, noise = np.random.default_rng(0).standard_normal((2, 1200))
    y = noise + (np.arange(1200) >= 600) * link(np.roll(x, 2))
    rolling = RollingWindow(measure, window=150, step=75, level=0.005).fit(x[:, None], y)
    assert not rolling.significant_[rolling.times_ < 600].any()
    assert rolling.significant_[rolling.times_ >= 749].all()
    assert rolling.measures_[rolling.times_ >= 749].min() > 0.15 > rolling.measures_[:7].max()
    assert rolling.pvalue_ <= 0.005
    assert rolling.acceptance_rate_ == rolling.significant_.mean()


def test_a_poor_first_window_settles_nothing():
    x, noise = np.random.default_rng(0).standard_normal((2, 400))
    y, late = noise + np.roll(x, 5), np.where(np.arange(400) < 160, np.nan, x)
    rolling = RollingWindow(Geweke(), window=150, step=4).fit(late[:, None], y)
    assert rolling.pvalues_[-1] < 0.01
    assert rolling.pvalues_[20] == Geweke().fit(late[80:230, None], y[80:230]).pvalue_
    assert rolling.estimator_.lags.null >= 5
    growing = RollingWindow(Geweke(), window=20, step=95, expanding=True).fit(x[:, None], y)
    assert growing.pvalues_[-1] < 1e-4


@pytest.mark.parametrize("zone", ["Europe/Berlin", datetime.timezone(datetime.timedelta(hours=2))])
def test_windows_keep_the_time_zone(chain, zone):
    zoned = chain.tz_localize(zone)
    expected = zoned.index[[99, 199]]
    for X in (zoned, zoned.reset_index()[::-1]):
        rolling = RollingWindow(Geweke(**YZ), window=100, step=100).fit(X)
        assert [at.isoformat() for at in rolling.times_] == [at.isoformat() for at in expected]
        assert rolling.to_frame().time.tolist() == expected.tolist()
        assert rolling.plot().has_data()
    table = pl.from_pandas(chain.tz_localize("Asia/Tokyo").reset_index())
    rolling = RollingWindow(Geweke(**YZ), window=100, step=100).fit(table)
    assert rolling.to_frame()["time"].dtype.time_zone == "Asia/Tokyo"


def test_spectrum_has_no_delay_zero(chain):
    with pytest.raises(ValueError, match="delay 0"):
        DelayScan(SpectralGeweke(**YZ), delays=[0, 1]).fit(chain)


def test_constant_and_empty_stretches(chain):
    chain.iloc[50:110, 1] = 2.0
    chain.iloc[150:, 2] = np.nan
    with pytest.warns(UserWarning, match="'y'") as caught:
        rolling = RollingWindow(Geweke(lags=1, **YZ), window=50, step=5).fit(chain)
    assert len(caught) == 1
    assert (rolling.measures_[10], rolling.pvalues_[10]) == (0, 1)
    assert np.isnan(rolling.pvalues_[-1])
    assert rolling.pvalues_[0] == pytest.approx(Geweke(lags=1, **YZ).fit(chain[:50]).pvalue_)


def test_windows_over_a_panel_take_every_recording(chain):
    panel = chain.set_axis(np.tile(chain.index[:100], 2)).assign(g=np.repeat([1, 2], 100))
    measure = Geweke(groups="g", lags=1, **YZ)
    rolling = RollingWindow(measure, window=60, step=40).fit(panel)
    assert rolling.measures_[1] == measure.fit(panel[panel.index >= chain.index[40]]).measure_


def test_rolling_network(chain):
    rolling = RollingWindow(CausalityNetwork(), window=150, step=50).fit(chain)
    np.testing.assert_array_equal(rolling.pvalues_[1], CausalityNetwork().fit(chain[50:]).pvalues_)
    assert rolling.acceptance_rate_[1, 2] == 1
    assert "y → z" in rolling.summary()
    table = rolling.to_frame().query("cause == 'y' and effect == 'z'")
    np.testing.assert_array_equal(table.measure, rolling.measures_[:, 1, 2])


def test_tables_come_in_the_inputs_library(chain):
    polars = pl.DataFrame({"date": list(chain.index.date), **chain.to_dict("list")})
    for X, library in ((chain, pd.DataFrame), (polars, pl.DataFrame)):
        table = RollingWindow(Geweke(**YZ), window=199).fit(X).to_frame()
        assert isinstance(table, library)
        assert str(table["time"][1]).startswith("2020-07-18")
        assert isinstance(DelayScan(Geweke(**YZ)).fit(X).to_frame(), library)
        assert isinstance(CausalityNetwork().fit(X).to_frame(), library)


@pytest.mark.parametrize(("window", "message"), [(500, "longer than"), (8, "Too few rows")])
def test_windows_that_do_not_fit(chain, window, message):
    with pytest.raises(ValueError, match=message):
        RollingWindow(Geweke(lags=3, **YZ), window=window).fit(chain)


def test_each_delay_is_given_the_others(chain):
    scan = DelayScan(Geweke(lags=1, **YZ), delays=[1, 4]).fit(chain)
    for delay, measure in zip((1, 4), scan.measures_, strict=True):
        columns = {("y", lag): chain.y.shift(lag) for lag in range(1, 5)}
        columns |= {("z", lag): chain.z.shift(lag) for lag in range(1, delay + 1)}
        full = sm.add_constant(pd.DataFrame(columns)[4:])
        errors = [
            sm.OLS(chain.z[4:], at).fit().ssr for at in (full.drop(columns=[("y", delay)]), full)
        ]
        assert measure == pytest.approx(np.log(errors[0] / errors[1]))


@pytest.mark.parametrize("measure", [Geweke(), KernelGeweke(), SpectralGeweke()])
def test_only_the_direct_delay_of_a_rhythm_is_marked(measure):
    noise = np.random.default_rng(0).standard_normal((2, 500))
    x = lfilter([1], [1, -0.95 * 2**0.5, 0.9025], noise[0])
    scan = DelayScan(measure, delays=6).fit(x[:, None], 0.5 * np.roll(x, 2) + noise[1])
    assert scan.to_frame().query("significant").delay.tolist() == [2]
    assert scan.best_delay_ == scan.delays_[scan.measures_.argmax()] == 2


def test_delays_that_cancel_are_both_marked():
    x, noise = np.random.default_rng(0).standard_normal((2, 400))
    scan = DelayScan(Geweke(), delays=5).fit(x.cumsum()[:, None], 0.3 * np.roll(x, 2) + noise)
    assert scan.to_frame().query("significant").delay.tolist() == [2, 3]
    assert scan.pvalue_ < 0.05


@pytest.mark.parametrize("measure", [Geweke, HSIC, TransferEntropy])
def test_eight_series_each_link_at_its_own_delay(measure):
    system = make_eight_series()
    for cause, effect in np.argwhere(system.delays >= 0):
        scan = DelayScan(measure(cause=cause, effect=effect, lags=1), delays=range(5)).fit(
            system.data
        )
        assert (scan.best_delay_, scan.pvalue_ < 0.01) == (system.delays[cause, effect], True)


def test_delay_of_a_persistent_cause():
    x = make_system("walks", 500).data[:, 0]
    y = np.roll(x, 3) + np.random.default_rng(0).standard_normal(500)
    assert DelayScan(Geweke(), delays=6).fit(x[3:, None], y[3:]).best_delay_ == 3


@given(st.integers(0, 99), st.sampled_from(["trends_and_shift", "period_12", "moving_average"]))
def test_windows_between_checks_equal_a_fit_with_that_null_model(seed, name):
    X, measure = make_system(name, 230, random_state=seed).data, Geweke(cause=0, effect=1, lags=2)
    lags = measure.fit(X).lag_plan_
    checked, fit = fit_of_question(CheckedSeries.of(measure._read(Table(X[:200]))), lags)
    later, null = CheckedSeries.of(measure._read(Table(X[7:207]))), fit.design.null.later_by(-7)
    assume(
        not checked.as_innovations
        and all(term.value > 20 for term in null.time if term.kind == "shift")
    )
    own = LinearFit(later, build_design(later, null, 0, fit.design.sources))
    block = own.design.width - null.order + np.arange(null.order)
    expected = log_pvalues(wald(block_scores(own, [0], block[None], 2, False), np.array([2])))
    found = RollingWindow(measure, window=200).fit(X).pvalues_[7]
    assert found == pytest.approx(np.exp(expected.item()), 1e-5)


def test_a_kernel_follows_a_link_that_starts_late():
    x, noise = np.random.default_rng(0).standard_normal((2, 600))
    y = noise + (np.arange(600) >= 300) * 2 * np.sin(3 * np.roll(x, 1))
    first, each = (
        RollingWindow(KernelGeweke(), window=150, step=150, tune=tune).fit(x[:, None], y).measures_
        for tune in ("first", "each")
    )
    np.testing.assert_allclose(first, each, atol=0.1)
    assert first[-1] > 0.5
