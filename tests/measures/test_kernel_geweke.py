from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)

from sklearn_causality import (
    HSIC,
    HSNCIC,
    FormulaSearch,
    Geweke,
    KernelGeweke,
    PermutationTest,
    PredictiveCausality,
)
from sklearn_causality.datasets import make_nonlinear_chain

ROLES = {"cause": "x", "effect": "y", "given": "z"}
FOLDS = KFold(5, shuffle=True, random_state=0)


@given(
    seed=st.integers(0, 99),
    n_rows=st.sampled_from([40, 150, 450]),
    lags=st.integers(1, 3),
    alpha=st.sampled_from([1e-4, 1e-2, 1.0, 100.0]),
    gamma=st.sampled_from([1e-3, 0.1, 1.0, 20.0]),
)
def test_equals_two_kernel_ridge_fits(literal_rows, seed, n_rows, lags, alpha, gamma):
    table = make_nonlinear_chain(n_rows, random_state=seed, as_frame=True).data
    effect, restricted, cause = literal_rows(table, "x", "y", ["z"], lags)
    designs = restricted, np.hstack([restricted, cause])
    ridge = KernelRidge(kernel="rbf", alpha=alpha, gamma=gamma)
    measure = partial(KernelGeweke, alpha=alpha, gamma=gamma, lags=lags, **ROLES)

    scoring = {"cv": FOLDS, "scoring": "neg_mean_squared_error"}
    folded = [cross_val_score(ridge, design, effect, **scoring).mean() for design in designs]
    assert measure().fit(table).measure_ == pytest.approx(np.log(folded[0] / folded[1]), abs=1e-4)
    fits = [ridge.fit(design, effect).predict(design) for design in designs]
    trained = measure(error="train").fit(table)
    ratio = np.mean((effect - fits[0]) ** 2) / np.mean((effect - fits[1]) ** 2)
    assert trained.measure_ == pytest.approx(np.log(ratio), abs=1e-4)
    forecasts = (trained.forecast(table)[lags:] - table.y[lags:].mean()) / table.y.std(ddof=0)
    np.testing.assert_allclose(forecasts, fits[1], atol=2e-3)


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3), ShuffleSplit(3, random_state=1)])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_search_equals_grid_search(chain, literal_rows, cv, kernel):
    grid = {"alpha": np.logspace(-4, 2, 7)} | ({"gamma": [0.01, 0.1, 1]} if kernel == "rbf" else {})
    measure = KernelGeweke(kernel=kernel, cv=cv, lags=1, **grid, **ROLES).fit(chain)
    effect, *parts = literal_rows(chain, "x", "y", ["z"])
    search = GridSearchCV(
        KernelRidge(kernel=kernel),
        grid,
        cv=FOLDS if cv == 5 else cv,
        scoring="neg_mean_squared_error",
    ).fit(np.hstack(parts), effect)
    assert measure.best_params_ == search.best_params_
    assert measure.cv_results_["params"] == search.cv_results_["params"]
    for key in ("mean_test_score", "std_test_score", "split1_test_score"):
        np.testing.assert_allclose(measure.cv_results_[key], search.cv_results_[key], 1e-4, 1e-6)


def test_default_grid_is_refitted_exactly_above_the_search_rank():
    table = make_nonlinear_chain(800, as_frame=True).data
    searched = KernelGeweke(lags=3, **ROLES).fit(table)
    exact = KernelGeweke(lags=3, max_rank=None, **ROLES).fit(table)
    assert searched.best_params_ == exact.best_params_
    assert searched.measure_ == pytest.approx(exact.measure_, abs=1e-4)


def test_linear_kernel_gives_geweke(chain):
    measure = KernelGeweke(kernel="linear", alpha=1e-8, error="train", lags=2, **ROLES).fit(chain)
    assert measure.measure_ == pytest.approx(Geweke(lags=2, **ROLES).fit(chain).measure_)


def test_nonlinear_chain():
    kernel, runs = partial(KernelGeweke, alpha=[0.01, 1], gamma=0.1, lags=2), 30
    questions = (
        Geweke(cause=0, effect=1, lags=2),
        kernel(cause=0, effect=1),
        kernel(cause=0, effect=2),
        kernel(cause=0, effect=2, given=1),
    )
    samples = [make_nonlinear_chain(300, random_state=seed).data for seed in range(runs)]
    linear, direct, indirect, mediated = (
        np.mean([PermutationTest(question).fit(X).pvalue_ <= 0.05 for X in samples])
        for question in questions
    )
    assert min(direct, indirect) >= 0.95
    assert max(linear, mediated) <= 0.05 + 3.6 * np.sqrt(0.0475 / runs)


@pytest.mark.parametrize(
    "measure",
    [partial(KernelGeweke, alpha=0.1, gamma=0.1, given="z"), partial(HSNCIC, given="z"), HSIC],
)
def test_low_rank_factor_in_small_blocks(measure):
    table = make_nonlinear_chain(6000, as_frame=True).data
    measure = partial(measure, cause="x", effect="y", lags=1)
    fine = PermutationTest(measure()).fit(table)
    assert measure(max_rank=120).fit(table).measure_ == pytest.approx(fine.measure_, rel=0.02)
    with config_context(working_memory=2):
        blocked = PermutationTest(measure()).fit(table)
    assert blocked.measure_ == pytest.approx(fine.measure_, rel=1e-8)
    np.testing.assert_allclose(blocked.null_distribution_, fine.null_distribution_, 1e-4, 1e-4)


@pytest.mark.parametrize(
    "params",
    [
        {"alpha": 0},
        {"gamma": [1, -1]},
        {"alpha": []},
        {"kernel": "poly"},
        {"error": "x"},
        {"cv": 1},
    ],
)
def test_bad_parameters(chain, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        KernelGeweke(**params, **ROLES).fit(chain)


def test_predictive_is_the_ratio_of_out_of_fold_errors(chain, literal_rows):
    effect, restricted, cause = literal_rows(chain, "y", "z", ["x"], 2)
    errors = [
        np.mean((effect - cross_val_predict(LinearRegression(), design, effect, cv=FOLDS)) ** 2)
        for design in (restricted, np.hstack([restricted, cause]))
    ]
    roles = {"cause": "y", "effect": "z", "given": "x", "lags": 2}
    measure = PredictiveCausality(LinearRegression(), **roles).fit(chain)
    assert measure.measure_ == pytest.approx(np.log(errors[0] / errors[1]))
    np.testing.assert_allclose(measure.forecast(chain), Geweke(**roles).fit(chain).forecast(chain))


def test_predictive_default_agrees_with_kernel_geweke(chain):
    measure = PredictiveCausality(lags=1, **ROLES).fit(chain)
    kernel = KernelGeweke(lags=1, **measure.estimator_.param_grid, **ROLES).fit(chain)
    assert measure.estimator_.best_params_ == kernel.best_params_
    assert measure.measure_ == pytest.approx(kernel.measure_, abs=0.01)


@pytest.mark.parametrize("method", ["auto", "shuffle"])
def test_a_search_runs_once_a_model(chain, method):
    runs = []

    class CountedSearch(GridSearchCV):
        def fit(self, X, y):
            runs.append(X.shape)
            return super().fit(X, y)

    measure = PredictiveCausality(CountedSearch(Ridge(), {"alpha": [1, 10]}), lags=1, **ROLES)
    PermutationTest(measure, method=method, n_permutations=5).fit(chain)
    assert runs == [(199, 2), (199, 3)]


def test_an_unseeded_regressor_is_repeatable(chain):
    measure = PredictiveCausality(ExtraTreesRegressor(3), **ROLES)
    assert measure.fit(chain).measure_ == measure.fit(chain).measure_


def test_formula_shows_how_the_cause_acts():
    table = make_nonlinear_chain(1000, as_frame=True).data
    measure = PredictiveCausality(FormulaSearch(), lags=2, **ROLES).fit(table)
    terms = dict(term.split("*", 1)[::-1] for term in measure.formula_.split(" + ")[1:])
    assert {name: float(weight) for name, weight in terms.items()} == pytest.approx(
        {"y[t-1]": 0.5, "x[t-1]**2": 0.8}, abs=0.05
    )
    assert measure.formula_ in measure.summary()


def test_a_kernel_that_chooses_its_width_is_never_below_zero():
    samples = np.random.default_rng(0).standard_normal((12, 40, 2))
    measures = [KernelGeweke(cause=0, effect=1).fit(X).measure_ for X in samples]
    assert min(measures) == 0 < max(measures)
