"""Panels and trials: the algebra against literal formulas, then the error rates."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

from sklearn_causality import (
    HSIC,
    BaseMeasure,
    CausalityNetwork,
    DelayScan,
    Geweke,
    KernelGeweke,
    PermutationTest,
    RollingWindow,
    TransferEntropy,
)
from sklearn_causality._inference.panel_terms import PanelTerms
from sklearn_causality._numerics.runs import Runs
from sklearn_causality.datasets import (
    NULL_PANELS,
    PANEL_INGREDIENTS,
    make_panel,
    make_random_panel,
)
from sklearn_causality.preprocessing import stack_trials

KERNEL = partial(KernelGeweke, alpha=100.0, gamma=1e-3, max_rank=5, cv=2)
BINS = partial(TransferEntropy, method="bins")
LINEAR = [name for name in NULL_PANELS if name != "wavy_driver"]


class Correlation(BaseMeasure):
    whole_distribution = False

    def compute(self, rows):
        return abs(np.corrcoef(rows.cause[:, 0], rows.effect)[0, 1])


def resampled(measure):
    return lambda **roles: PermutationTest(measure(**roles), n_permutations=99)


def rate(make, name, runs, *size, **params):
    panels = (make_panel(name, *size, random_state=seed) for seed in range(runs))
    return np.mean([make(**each.roles, **params).fit(each.data).pvalue_ <= 0.05 for each in panels])


def bound(runs):
    return 0.05 + 3.6 * np.sqrt(0.0475 / runs)


def random_terms(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(7, 14, 4) if seed % 2 else np.full(4, 9)
    group, date = np.repeat(np.arange(4), sizes), np.concatenate([np.arange(n) for n in sizes])
    columns = np.array([date / 10, rng.standard_normal(len(date)) * (group > 0)])
    return PanelTerms.means(group, date).with_own(columns), group, columns


@pytest.mark.parametrize("seed", range(4))
def test_runs_equal_a_loop_over_groups(seed):
    _, group, _ = random_terms(seed)
    rng, runs = np.random.default_rng(seed), Runs(group)
    values, weights = rng.standard_normal((3, len(group))), rng.standard_normal((4, 2, 3))
    parts = [values[:, group == at] for at in range(4)]
    close = partial(np.testing.assert_allclose, atol=1e-12)
    close(runs.sums(values).T, [part.sum(axis=1) for part in parts])
    close(runs.earlier(values), np.hstack([part.cumsum(axis=1) - part for part in parts]))
    close(runs.products(values, values[:2]), [part @ part[:2].T for part in parts])
    close(runs.combine(weights, values), np.hstack([*map(np.matmul, weights, parts, strict=True)]))


@pytest.mark.parametrize("seed", range(4))
def test_instruments_use_only_the_past_and_are_free_of_the_groups_terms(seed):
    terms, group, columns = random_terms(seed)
    dummies = group == np.arange(4)[:, None]
    design = np.vstack([dummies, *(dummies * column for column in columns)])
    # Row s is what a unit value in row s does to the instruments.
    operator = terms.instruments(np.eye(len(group)))
    assert np.abs(np.tril(operator, -1)).max() < 1e-8
    assert np.abs(operator @ design.T).max() < 1e-3
    assert np.abs(operator).max() > 0.5
    literal = np.eye(len(group)) - np.linalg.pinv(design) @ design
    np.testing.assert_allclose(terms.within(np.eye(len(group))), literal, atol=1e-9)
    forward = terms.forward(np.eye(len(group)))
    np.testing.assert_allclose(forward @ forward.T, literal, atol=1e-3)
    assert np.abs(np.triu(forward, 1)).max() < 1e-8


def test_forward_errors_are_the_recursive_residuals_of_statsmodels():
    values, date = np.random.default_rng(0).standard_normal(30), np.arange(30)
    terms = PanelTerms.means(0 * date, date).with_own(date[None] / 30)
    fit = sm.OLS(values[::-1], sm.add_constant(date[::-1])).fit()
    scaled = sm.stats.recursive_olsresiduals(fit, skip=2)[4]
    np.testing.assert_allclose(terms.forward(values)[::-1][2:], scaled[2:], atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_group_measures_and_z_tilde_equal_separate_fits(seed):
    panel = make_random_panel("linear", 6, 40, ingredients=["unbalanced"], random_state=seed)
    fitted = Geweke(lags=2, **panel.roles).fit(panel.data)
    fits = [
        Geweke(cause=0, effect=1, lags=2).fit(panel.data[panel.data[:, 2] == label, :2])
        for label in fitted.group_labels_
    ]
    np.testing.assert_allclose(fitted.group_measures_, [fit.measure_ for fit in fits], atol=1e-9)
    steps = np.array([fit.n_samples_ + 2 for fit in fits])
    means = 2 * (steps - 7) / (steps - 9)
    variances = 4 * (steps - 7) ** 2 * (steps - 7) / ((steps - 9) ** 2 * (steps - 11))
    wald = np.mean([2 * fit.f_statistic_ for fit in fits])
    expected = np.sqrt(6) * (wald - means.mean()) / np.sqrt(variances.mean())
    assert fitted.dh_statistic_ == pytest.approx(expected)
    assert "Z-tilde" in fitted.summary()


def test_groups_that_cannot_be_fitted_alone():
    X = make_panel("date_shocks", 4, 30).data
    X[X[:, 2] == 1, 0] = 1.0
    fitted = Geweke(cause=0, effect=1, groups=2, time=3, lags=2).fit(X[:-24])
    assert fitted.group_measures_[1] == 0
    assert np.isnan(fitted.group_measures_).tolist() == [False, False, False, True]
    assert np.isfinite(fitted.dh_pvalue_)


def test_grunfeld(reference):
    table = pd.read_csv(reference("grunfeld/series.csv.gz"))
    roles = {"cause": "value", "effect": "inv", "groups": "recording", "time": "year"}
    for lags, statistic, pvalue in ((1, 3.2896, 0.001003), (2, 1.6832, 0.09234)):
        fitted = Geweke(lags=lags, **roles).fit(table)
        assert fitted.dh_statistic_ == pytest.approx(statistic, abs=5e-5)
        assert fitted.dh_pvalue_ == pytest.approx(pvalue, rel=5e-4)
    assert PermutationTest(KernelGeweke(**roles)).fit(table).result_.n_samples >= 150


@pytest.mark.parametrize("lags", ["auto", 2])
def test_level_of_geweke(lags):
    rates = [rate(Geweke, name, 90, lags=lags) for name in LINEAR]
    assert 0.02 <= np.mean(rates) <= 0.075
    assert max(rates) <= bound(90)


def test_level_on_random_panels():
    linear, rng = set(PANEL_INGREDIENTS) - {"nonlinear_driver"}, np.random.default_rng(0)
    sizes = np.exp(rng.uniform(np.log([2, 8]), np.log([40, 100]), (400, 2))).astype(int)
    panels = (
        make_random_panel(None, *size, ingredients=linear, random_state=seed)
        for seed, size in enumerate(sizes)
    )
    pvalues = np.array([Geweke(**each.roles).fit(each.data).pvalue_ for each in panels])
    assert 0.015 <= np.mean(pvalues <= 0.05) <= 0.075


@pytest.mark.parametrize("measure", [KERNEL, BINS])
def test_level_of_resampling_tests(measure):
    rates = [rate(resampled(measure), name, 25) for name in NULL_PANELS]
    assert np.mean(rates) <= bound(200)
    assert max(rates) <= bound(25)


@pytest.mark.parametrize("name", ["date_shocks", "evoked"])
def test_level_of_other_measures(name):
    def symbols(**roles):
        test = resampled(TransferEntropy)(method="discrete", **roles)
        fit = test.fit
        test.fit = lambda X: fit(np.column_stack([X[:, :2] > 0.5, X[:, 2:]]))
        return test

    for make in (resampled(partial(HSIC, max_rank=10)), resampled(Correlation), symbols):
        assert rate(make, name, 25, lags=1) <= bound(25)


@pytest.mark.parametrize(
    ("make", "name", "needed"),
    [
        (Geweke, "short_groups", 0.9),
        (Geweke, "opposite_slopes", 0.95),
        (Geweke, "few_groups_linked", 0.75),
        (Geweke, "common_link", 0.8),
        (resampled(KERNEL), "short_groups", 0.85),
        (resampled(KERNEL), "opposite_slopes", 0.95),
        (resampled(KERNEL), "short_square", 0.9),
        (resampled(Correlation), "short_groups", 0.6),
    ],
)
def test_power(make, name, needed):
    assert rate(make, name, 60 if make is Geweke else 20) >= needed


def test_slopes_that_cancel_on_a_common_cause():
    rng = np.random.default_rng(0)
    x, signs = rng.standard_normal(200), np.tile([1, -1], 5)[:, None]
    y = 0.5 * signs * np.roll(x, 1) + rng.standard_normal((10, 200))
    X = stack_trials(np.stack([3 * signs * x + signs, y], axis=1))
    for test in (Geweke, resampled(KERNEL)):
        result = test(cause="x0", effect="x1", groups="trial").fit(X).result_
        assert result.pvalue <= 0.01
        assert "as one recording" in result.test


def test_a_common_cause_beside_one_that_adds_nothing():
    table = make_panel("common_link", as_frame=True).data.assign(flat=1.0)
    assert Geweke(effect="y", groups="group", time="date").fit(table).pvalue_ < 0.05


def test_five_links_in_trials_of_ten_steps():
    weights = np.zeros((4, 5, 5))
    weights[1:3, 0, 0] = 0.95 * 2**0.5, -0.9025
    weights[2, 0, [1, 3]], weights[3, 0, 2] = (0.5, -0.5), -0.4
    weights[1, 3:, 3:] = np.array([[1, -1], [1, 1]]) * 2**0.5 / 4
    values = np.random.default_rng(0).standard_normal((500, 110, 5))
    for step in range(3, 110):
        values[:, step] += sum(values[:, step - lag] @ weights[lag] for lag in (1, 2, 3))
    network = CausalityNetwork(Geweke(groups="trial")).fit(stack_trials(values[:, 100:], 1))
    np.testing.assert_array_equal(network.adjacency_, weights.any(axis=0) & ~np.eye(5, dtype=bool))


def test_analyses_allow_for_what_groups_share():
    pvalues = [
        analysis(Geweke(**panel.roles)).fit(panel.data).pvalue_
        for panel in (make_panel("date_shocks", 15, 60, random_state=seed) for seed in range(15))
        for analysis in (partial(DelayScan, delays=3), partial(RollingWindow, window=40, step=10))
    ]
    assert np.mean(np.array(pvalues) <= 0.05) <= bound(30)


@pytest.mark.parametrize("seed", range(4))
def test_labels_units_and_row_order_do_not_matter(seed):
    panel = make_random_panel("linear", 12, 50, random_state=seed, as_frame=True)
    table, expected = panel.data, Geweke(**panel.roles).fit(panel.data).pvalue_
    moved = table.assign(
        x=1e6 * table.x + 1e7 * table.group,
        y=-1e-4 * table.y,
        group=[f"g{5 * at % 12}" for at in table.group],
        date=pd.Timestamp("2000-01-01") + pd.to_timedelta(table.date, "D"),
    ).sort_values("date", ascending=False)
    assert Geweke(**panel.roles).fit(moved).pvalue_ == pytest.approx(expected, rel=1e-4)


def test_summary_says_what_was_removed():
    def words(name, **changes):
        panel = make_panel(name, as_frame=True)
        return Geweke(**panel.roles).fit(panel.data.assign(**changes)).summary()

    assert "share at each date" in words("date_shocks")
    assert "a loading for each group" in words("business_cycle")
    assert "a trend for each group" in words("own_drifts")
    assert "share at each" not in words("scaled")
    # Trials that follow each other on one clock share their steps, not their dates.
    assert "share at each step" in words("evoked", date=np.arange(2000))


@pytest.mark.parametrize("n_years", [60, 64, 300])
@pytest.mark.parametrize("n_groups", [2, 8])
def test_years_are_date_effects_whatever_their_number(n_groups, n_years):
    table = make_panel("date_shocks", n_groups, n_years, as_frame=True).data
    table["date"] += 1900
    roles = {"cause": "x", "effect": "y", "groups": "group", "time": "date", "lags": 1}
    fitted = Geweke(controls="date", **roles).fit(table)
    as_text = Geweke(controls="year", **roles).fit(table.assign(year="y" + table.date.astype(str)))
    assert fitted.measure_ == pytest.approx(as_text.measure_)
    assert f"date as {n_years} categories" in fitted.summary()


def test_amounts_stay_numbers_and_a_huge_calendar_says_so():
    rng, steps = np.random.default_rng(0), np.arange(4400)
    table = pd.DataFrame({"x": rng.standard_normal(4400), "y": rng.standard_normal(4400)})
    measure = BINS(cause="x", effect="y", controls="c", lags=1)
    for amounts in (
        rng.integers(100, size=4400),
        steps,
        rng.integers(1, 9, 440).cumsum().repeat(10),
    ):
        assert "c as a number" in measure.fit(table.assign(c=amounts)).summary()
    with pytest.warns(UserWarning, match="too many values"):
        measure.fit(table.assign(c=steps // 4))


def test_the_matrix_of_a_short_group_equals_running_sums(monkeypatch):
    sample = make_panel("business_cycle")
    expected = Geweke(**sample.roles).fit(sample.data).pvalue_
    monkeypatch.setattr("sklearn_causality._inference.panel_terms._MOST_MATRIX_ROWS", 0)
    assert Geweke(**sample.roles).fit(sample.data).pvalue_ == pytest.approx(expected)


@pytest.mark.parametrize(("n_groups", "n_steps", "noise"), [(20, 40, 0.03), (30, 14, 0.02)])
def test_levels_that_grow_at_their_groups_rate_are_no_link(n_groups, n_steps, noise):
    pvalues = []
    for seed in range(25):
        rng = np.random.default_rng([seed, 1])
        sizes, rates = rng.normal([[[0]], [[0.04]]], [[[1]], [[0.02]]], (2, n_groups, 1))
        swings = lfilter([noise], [1, -0.7], rng.standard_normal((2, n_groups, n_steps)))
        levels = np.exp(sizes + rates * np.arange(n_steps) + swings).reshape(2, -1)
        X = np.column_stack([*levels, np.repeat(np.arange(n_groups), n_steps)])
        pvalues.append(Geweke(cause=0, effect=1, groups=2, lags=1).fit(X).pvalue_)
    assert np.mean(np.array(pvalues) <= 0.05) <= bound(25)
