"""Windows of panels, and of networks that choose their side information, beside separate fits."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sklearn_causality import CausalityNetwork, Geweke, Lags, RollingWindow
from sklearn_causality.datasets import make_panel, make_sparse_var
from sklearn_causality.preprocessing import Difference

ROLES = {"cause": "x", "effect": "y", "groups": "group", "time": "date"}


def window_of(table, start, length):
    return table[table.date.isin(np.unique(table.date)[start : start + length])]


def count_fits(monkeypatch):
    fits, fit = [], Geweke._fit_series
    monkeypatch.setattr(Geweke, "_fit_series", lambda *each: fits.append(1) or fit(*each))
    return fits


def uneven(table, seed):
    """Let one group start late and another end early, and drop some values and dates."""
    rng, dates, groups = np.random.default_rng(seed), np.unique(table.date), table.group.unique()
    late = (table.group == groups[0]) & (table.date < dates[83])
    early = (table.group == groups[1]) & (table.date > dates[12])
    kept = table[~late & ~early & (rng.random(len(table)) > 0.01)]
    return kept.assign(x=kept.x.mask(rng.random(len(kept)) < 0.01))


@settings(max_examples=10)
@given(
    seed=st.integers(0, 99),
    name=st.sampled_from(["date_shocks", "own_drifts", "own_dynamics", "scaled", "evoked"]),
    lags=st.sampled_from(["auto", 2, [1, 3]]),
    balanced=st.booleans(),
)
def test_windows_of_a_panel_equal_separate_fits(seed, name, lags, balanced):
    table = make_panel(name, 6, 100, random_state=seed, as_frame=True).data
    table = table if balanced else uneven(table, seed)
    windows = RollingWindow(Geweke(lags=lags, **ROLES), window=80).fit(table)
    for start in (5, 8, 15, 16):
        alone = windows.estimator_.fit(window_of(table, start, 80))
        assert windows.measures_[start] == pytest.approx(alone.measure_, abs=1e-9)
        # A shared shock is read off the errors once more, where a separate fit stops.
        if start % 8 == 0 and "shared shock" not in alone.result_.null_model:
            assert windows.pvalues_[start] == pytest.approx(alone.pvalue_, rel=0.01)


@pytest.mark.parametrize("expanding", [False, True])
@pytest.mark.parametrize("name", ["business_cycle", "shared_season", "evoked"])
def test_windows_of_a_panel_keep_what_its_groups_share_out(monkeypatch, name, expanding):
    table = make_panel(name, 12, 130, as_frame=True).data
    table = table.assign(weekday=table.groupby("group").cumcount() % 5)
    fits = count_fits(monkeypatch)
    measure = Geweke(controls="weekday", lags=2, **ROLES)
    windows = RollingWindow(measure, window=100, expanding=expanding).fit(table)
    assert len(fits) <= 2
    alone = measure.fit(window_of(table, 0, 110) if expanding else window_of(table, 10, 100))
    assert windows.pvalues_[10] == pytest.approx(alone.pvalue_, rel=0.05)
    assert windows.pvalues_.min() > 0.001 > alone.f_pvalue_


def test_windows_of_a_panel_do_not_look_ahead():
    table = make_panel("business_cycle", 8, 110, as_frame=True).data
    pipeline = make_pipeline(Difference(groups="group", time="date"), Geweke(**ROLES))
    before = RollingWindow(pipeline, window=80).fit(table)
    later = table.date > np.unique(table.date)[92]
    changed = table.assign(x=table.x + 50 * later, y=table.y * (1 + 9 * later))
    newcomer = changed[later & (table.group == table.group.iloc[0])].assign(
        group=table.group.max() + 1
    )
    after = RollingWindow(pipeline, window=80).fit(
        pd.concat([changed, newcomer], ignore_index=True)
    )
    np.testing.assert_allclose(after.pvalues_[:14], before.pvalues_[:14], rtol=1e-9)
    np.testing.assert_allclose(after.measures_[:14], before.measures_[:14], rtol=1e-9)
    assert (after.pvalues_[14:] != before.pvalues_[14:]).all()


def test_windows_of_a_panel_find_when_a_link_is_on():
    x, noise = np.random.default_rng(0).standard_normal((2, 4, 300))
    y = noise + 0.4 * np.roll(x, 1, axis=1) * (np.arange(300) >= 200)
    X = np.column_stack([x.ravel(), y.ravel(), np.arange(1200) // 300])
    windows = RollingWindow(Geweke(cause=0, effect=1, groups=2), window=100, level=0.001).fit(X)
    assert not windows.significant_[:101].any()
    assert windows.significant_[-20:].all()


@settings(max_examples=6)
@given(
    seed=st.integers(0, 99),
    lags=st.sampled_from([Lags((1, 2), 2, 3), Lags((2,), 3, 3), Lags((0,), 1, 2)]),
    expanding=st.booleans(),
    controls=st.sampled_from([None, 4]),
)
def test_pairwise_windows_with_a_set_null_model_equal_separate_fits(
    seed, lags, expanding, controls
):
    X = make_sparse_var(130, n_series=4, random_state=seed).data.cumsum(axis=0) + 1e4
    X[105, 2] = np.nan
    X = np.column_stack([X, *[np.arange(130) % 5] * bool(controls)])
    kind = "instantaneous" if lags.same_time else "lagged"
    measure = Geweke(lags=lags, controls=controls, kind=kind)
    network = CausalityNetwork(measure, conditioning="none")
    windows = RollingWindow(network, window=100, expanding=expanding).fit(X)
    for start, cause, effect in product((3, 9, 17), (0, 2), (1, 2)):
        if cause != effect:
            rows = X[start * (not expanding) : start + 100]
            alone = clone(measure).set_params(cause=cause, effect=effect).fit(rows)
            pvalues = [alone.pvalue_]
            if lags.same_time:
                pvalues.append(alone.set_params(cause=effect, effect=cause).fit(rows).pvalue_)
            else:
                assert windows.measures_[start, cause, effect] == pytest.approx(
                    alone.measure_, abs=1e-8
                )
            # The rows beside a gap count as neighbours in a separate fit's autocorrelations.
            tolerance = 0.02 if 2 in (cause, effect) else 1e-5
            assert windows.pvalues_[start, cause, effect] == pytest.approx(max(pvalues), tolerance)


def test_a_wide_network_chooses_only_where_it_is_checked(monkeypatch):
    system, fits, find = make_sparse_var(180, n_series=9, strength=0.6), [], CausalityNetwork._find
    monkeypatch.setattr(CausalityNetwork, "_find", lambda *each: fits.append(1) or find(*each))
    windows = RollingWindow(CausalityNetwork(), window=151).fit(system.data)
    assert len(fits) == 1
    found = windows.significant_.mean(axis=0)
    links = system.graph & ~np.eye(9, dtype=bool)
    assert found[links].mean() > 0.7
    assert found[~system.graph].mean() < 0.03


def oscillating(n_rows, n_series):
    noise = np.random.default_rng(0).standard_normal((n_rows + 300, n_series))
    X = lfilter([1], [1, -1.98 * np.cos(0.6), 0.99**2], noise, axis=0)[300:]
    X[:, 1] = noise[300:, 1] + 0.3 * noise[299:-1, 0]
    return X


@pytest.mark.parametrize("conditioning", [None, "all", "none"])
def test_windows_test_a_smooth_cause_by_its_innovations(monkeypatch, conditioning):
    X, fits = oscillating(240, 3), count_fits(monkeypatch)
    estimator = Geweke(cause=0, effect=1, lags=2)
    if conditioning:
        estimator = CausalityNetwork(Geweke(lags=2), conditioning=conditioning)
    windows = RollingWindow(estimator, window=201).fit(X)
    assert len(fits) <= 1
    for start, tolerance in ((21, 0.25 if conditioning == "none" else 1e-3), (30, 0.5)):
        alone = Geweke(cause=0, effect=1, given=2 if conditioning == "all" else None, lags=2)
        at, alone = (start, 0, 1) if conditioning else start, alone.fit(X[start : start + 201])
        assert "innovations" in alone.result_.null_model
        assert windows.measures_[at] == pytest.approx(alone.measure_)
        assert np.log(windows.pvalues_[at]) == pytest.approx(np.log(alone.pvalue_), tolerance)


@pytest.mark.parametrize("conditioning", ["auto", "none", "all"])
def test_rolling_networks_in_groups_equal_separate_fits(monkeypatch, conditioning):
    X = make_sparse_var(280, n_series=4).data
    X = np.column_stack([X + np.tile(X[:70, :1], (4, 1))[::-1], np.arange(280) // 70])
    network, fits, find = (
        CausalityNetwork(Geweke(groups=4), conditioning=conditioning),
        [],
        CausalityNetwork._find,
    )
    monkeypatch.setattr(CausalityNetwork, "_find", lambda *each: fits.append(1) or find(*each))
    windows = RollingWindow(network, window=59).fit(X)
    assert len(fits) == 1
    alone = network.fit(X[np.isin(np.arange(280) % 70, range(6, 65))])
    np.testing.assert_allclose(windows.measures_[6], alone.measures_, atol=1e-9)
    np.testing.assert_allclose(windows.pvalues_[6], alone.pvalues_, rtol=0.02)


@pytest.mark.parametrize("n_groups", [1, 3])
def test_a_later_gap_changes_no_earlier_network(n_groups):
    X = make_sparse_var(120 * n_groups, n_series=3).data
    X = np.column_stack([X, np.arange(len(X)) // 120])
    network = CausalityNetwork(Geweke(groups=3), conditioning="none")
    before = RollingWindow(network, window=100).fit(X).pvalues_
    X[115:119, 0] = np.nan
    np.testing.assert_allclose(RollingWindow(network, window=100).fit(X).pvalues_[:16], before[:16])


def test_a_cause_with_lags_left_out_keeps_its_own_rows_between_gaps():
    X = make_sparse_var(115, n_series=3).data
    X[[30, 60], 0] = np.nan
    windows = RollingWindow(CausalityNetwork(Geweke(lags=[2, 4])), window=100).fit(X)
    alone = Geweke(cause=0, effect=1, given=2, lags=[2, 4]).fit(X[5:105])
    assert windows.measures_[5, 0, 1] == pytest.approx(alone.measure_)


def test_a_network_can_choose_in_each_window():
    X = make_sparse_var(106, n_series=7).data
    windows = RollingWindow(CausalityNetwork(), window=100, tune="each").fit(X)
    np.testing.assert_array_equal(windows.pvalues_[5], CausalityNetwork().fit(X[5:105]).pvalues_)


def test_windows_of_a_subclass_run_its_own_fit():
    class Reversed(CausalityNetwork):
        def fit(self, X, y=None):
            return super().fit(X[:, ::-1])

    X = make_sparse_var(120, n_series=3).data
    windows = RollingWindow(Reversed(), window=100).fit(X)
    np.testing.assert_allclose(windows.pvalues_[5], Reversed().fit(X[5:105]).pvalues_)


@pytest.mark.parametrize(
    ("event", "n_groups"), [("shift", 1), ("shift", 8), ("crash", 8), ("end of a peg", 8)]
)
def test_a_break_between_checks_is_no_link(event, n_groups):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(15):
        values = rng.standard_normal((n_groups, 99, 2))
        if event == "shift":
            values[:, 92:] += 4
        elif event == "crash":
            values[:, 92:94] += np.array([[-8], [6]]) * rng.uniform(0.3, 1.7, (n_groups, 1, 2))
        else:
            values[0, :92] /= 100
        X = np.column_stack([values.reshape(-1, 2), np.arange(n_groups).repeat(99)])
        measure = Geweke(cause=0, effect=1, groups=2)
        pvalues.append(RollingWindow(measure, window=90).fit(X).pvalues_[5:9])
    assert np.mean(np.array(pvalues) <= 0.05) < 0.2


@pytest.mark.parametrize("conditioning", [None, "all", "none"])
@pytest.mark.parametrize("n_groups", [1, 4])
@pytest.mark.parametrize("later", ["category", "amount", "shift", "nothing"])
def test_later_rows_do_not_choose_how_a_window_is_tested(conditioning, n_groups, later):
    rng, step = np.random.default_rng(0), np.tile(np.arange(80), n_groups)
    X = np.column_stack(
        [rng.standard_normal((len(step), 3)), step % 4, np.arange(n_groups).repeat(80)]
    )
    X[rng.random(len(X)) < 0.03, 0] = np.nan
    measure = Geweke(cause=0, effect=1, controls=3, groups=4)
    analysis = CausalityNetwork(measure, conditioning=conditioning) if conditioning else measure
    expected = RollingWindow(analysis, window=60).fit(X).pvalues_
    last = {"category": 74, "amount": 75}.get(later, 72)
    if later == "shift":
        X[step >= last, :3] += 9
    else:
        X[step >= last, 3] = 2.5 if later == "amount" else 7
    changed = RollingWindow(analysis, window=60).fit(X[step < last] if later == "nothing" else X)
    # The instruments of a panel magnify rounding in a window's last rows.
    tolerance = 1e-9 if n_groups == 1 else 1e-4
    np.testing.assert_allclose(changed.pvalues_[: last - 59], expected[: last - 59], tolerance)


def test_tuning_in_each_window_checks_each_null_model():
    X = make_sparse_var(110, n_series=2).data
    X[103:] += 1.5
    measure = Geweke(cause=0, effect=1, lags=2)
    windows = RollingWindow(measure, window=100, tune="each").fit(X)
    assert windows.pvalues_.tolist() == [measure.fit(X[at : at + 100]).pvalue_ for at in range(11)]


@pytest.mark.parametrize("conditioning", ["auto", "none"])
@pytest.mark.parametrize("n_groups", [1, 3])
def test_idle_series_leave_the_others_their_batches(monkeypatch, conditioning, n_groups):
    X = make_sparse_var(170 * n_groups, n_series=6).data
    step = np.tile(np.arange(170), n_groups)
    X[:, 1], X[step < 168, 3], X[step >= 20, 4] = 7.0, np.nan, 0.5
    X = np.column_stack([X, np.arange(n_groups).repeat(170)])
    network = CausalityNetwork(Geweke(lags=1, groups=6), conditioning=conditioning)
    fits, fit = [], CausalityNetwork._find
    monkeypatch.setattr(CausalityNetwork, "_find", lambda *each: fits.append(1) or fit(*each))
    with pytest.warns(UserWarning, match="series") as caught:
        windows = RollingWindow(network, window=100).fit(X)
    assert len(fits) < len(windows.times_) / 4
    assert any("x4" in str(each.message) for each in caught)
    for start in (5, 45, 66):
        with pytest.warns(UserWarning, match="constant|no values"):
            alone = network.fit(X[(step >= start) & (step < start + 100)])
        np.testing.assert_allclose(windows.measures_[start], alone.measures_, atol=1e-9)
        np.testing.assert_array_equal(np.isnan(windows.pvalues_[start]), np.isnan(alone.pvalues_))
        idle = alone.measures_ == 0
        np.testing.assert_array_equal(windows.pvalues_[start][idle], alone.pvalues_[idle])


def test_a_late_series_joins_a_rolling_network():
    X = make_sparse_var(260, n_series=4, strength=0.6).data
    X[:110, 3] = np.nan
    network = CausalityNetwork(Geweke(lags=1))
    with pytest.warns(UserWarning, match="x3"):
        windows = RollingWindow(network, window=100).fit(X)
    assert np.isnan(windows.pvalues_[:11, 3]).all()
    np.testing.assert_allclose(windows.measures_[150], network.fit(X[150:250]).measures_)
    np.testing.assert_array_equal(windows.significant_[150], network.adjacency_)
