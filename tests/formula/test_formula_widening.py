"""Second terms and products."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from sklearn_causality import IEDA, FormulaSearch, GeneticAlgorithm, PredictiveCausality
from sklearn_causality.formula import _pairs, _products
from sklearn_causality.formula._categories import make_flags
from sklearn_causality.formula._compound import Flag, Product, count_further_flags
from sklearn_causality.formula._criteria import Criterion
from sklearn_causality.formula._descent import Descent
from sklearn_causality.formula._evaluator import Evaluator
from sklearn_causality.formula._jackknife import jackknife_gains
from sklearn_causality.formula._pool import Pool
from sklearn_causality.formula._refit import term_values
from sklearn_causality.formula._space import Space
from sklearn_causality.formula._terms import Forms, Term

pytestmark = pytest.mark.filterwarnings("error")

LAWS = {
    "valley": lambda X: (X[:, 0] - 2.4) ** 2,
    "product": lambda X: X[:, 1] * X[:, 3],
    "saddle": lambda X: (X[:, 1] - 2.5) * (X[:, 3] - 3.2),
}


def simulate(law, n_rows=600, n_columns=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, size=(n_rows, n_columns))
    return X, law(X) + 0.1 * law(X).std() * rng.normal(size=n_rows)


def rss(columns, y):
    design = np.column_stack([np.ones(len(y)), columns])
    return ((y - design @ np.linalg.lstsq(design, y)[0]) ** 2).sum()


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (-3, 7), (1e4, 1), (1e9, 1e-8), (0, 1e200)])
def test_bends_in_any_units(evaluate, law, offset, unit):
    for seed in range(3):
        X, y = simulate(LAWS[law], seed=seed)
        X = (X + offset) * unit
        model = FormulaSearch().fit(X[:300], y[:300])
        assert model.score(X[300:], y[300:]) > 0.98
        assert model.history_[-1] == pytest.approx(model.criterion_, abs=1e-3)
        error = evaluate(model.formula_, X[:300]) - model.predict(X[:300])
        assert np.abs(error).max() <= 1e-5 * y.std()


def test_exact_laws_read_plainly():
    X = np.random.default_rng(0).uniform(1, 5, size=(100, 5))
    model = FormulaSearch().fit(X, (X[:, 0] - 2) ** 2 + 3 * X[:, 1] * X[:, 3])
    assert model.formula_ == "y = 4 - 4*x0 + x0**2 + 3*x1*x3"
    assert model.support_.tolist() == [True, True, False, True, False]
    assert [factor["column"] for factor in model.forms_[-1]["factors"]] == [1, 3]
    assert "3 of 5 columns kept" in model.summary()
    assert "  x0, x0**2: fitted for x0 from" in model.summary()


def test_a_valley_far_from_zero_is_written_about_its_centre():
    year = np.arange(1960.0, 2021)[:, None]
    model = FormulaSearch().fit(year, (year[:, 0] - 1980) ** 2)
    assert model.formula_ == "y = -39700 + 20*x0 + (x0 - 1990)**2"


@pytest.mark.parametrize("n_columns", [2, 5])
def test_a_product_does_not_stand_in_for_a_sum(n_columns):
    rng = np.random.default_rng(0)
    for _ in range(10):
        X = rng.normal(50, 3, size=(200, n_columns))
        model = FormulaSearch().fit(X, X[:, 0] + X[:, 1] + rng.normal(size=200))
        assert all(form["transform"] != "product" for form in model.forms_)


def test_a_faint_product_is_found_behind_strong_ones_among_many_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    y = 10 * X[:, 3] * X[:, 40] + 0.1 * X[:, 7] * X[:, 59] + 0.1 * rng.normal(size=400)
    assert FormulaSearch().fit(X, y).terms_ == ["x3*x40", "x7*x59"]


def test_one_outlier_buys_no_product():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + rng.normal(size=200)
    X[0, 1:], y[0] = 2.5, 30
    forms = FormulaSearch(transforms=["power"], exponents=[1], interactions=True).fit(X, y).forms_
    assert all(form["transform"] != "product" for form in forms)
    assert (
        "x1*x2" in FormulaSearch(criterion="bic", exponents=[1], interactions=True).fit(X, y).terms_
    )


def test_each_parameter_limits_its_own_terms():
    X, y = simulate(lambda X: 4 * (X[:, 0] - 3) ** 3 - 9 * X[:, 0] + X[:, 1] * X[:, 2], 300, 3)
    for max_terms in (1, 2, 3):
        for interactions in (False, True):
            forms = FormulaSearch(max_terms=max_terms, interactions=interactions).fit(X, y).forms_
            counts = np.bincount([form["column"] for form in forms if "column" in form])
            assert counts.max() <= max_terms
            assert interactions or all("column" in form for form in forms)
    assert counts[0] == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"search": IEDA(20, 10)},
        {"search": GeneticAlgorithm(20, 10)},
        {"search": "exhaustive"},
        {"search": "stepwise"},
        {"criterion": "aic"},
        {"transforms": ["power"], "exponents": [1]},
    ],
    ids=str,
)
def test_other_searches_and_criteria_keep_one_form_a_column(settings):
    X, y = simulate(lambda X: (X[:, 0] - 2.4) ** 2 + X[:, 1] * X[:, 2], 100, 3)
    model = FormulaSearch(**settings).fit(X, y)
    assert [form["column"] for form in model.forms_] == np.flatnonzero(model.support_).tolist()
    assert "seldom fits a valley" in model.summary()


def test_extrapolation_treats_each_factor_as_a_term():
    X = np.array([(a, b) for a in np.linspace(1, 3, 7) for b in np.linspace(1, 3, 7)])
    model = FormulaSearch().fit(X, X.prod(axis=1))
    np.testing.assert_allclose(model.predict([[10, 2], [-5, 7]]), [6, 3])
    model.set_params(extrapolation="line")
    np.testing.assert_allclose(model.predict([[10, 2], [-5, 7]]), [20, -35])
    assert np.isfinite(model.predict([[1e308, -1e308], [0, 1e308]])).all()


def test_predictive_causality_shows_an_interaction():
    x, y = np.random.default_rng(0).normal(size=(2, 400))
    for t in range(1, 400):
        y[t] += 0.6 * x[t - 1] * y[t - 1]
    measure = PredictiveCausality(FormulaSearch(), cause="x", effect="y", lags=1)
    measure.fit(pd.DataFrame({"x": x, "y": y}))
    assert measure.formula_.endswith(("*y[t-1]*x[t-1]", "*x[t-1]*y[t-1]"))
    assert measure.measure_ > 0.2


@pytest.fixture
def mixed(curved):
    """Two numbers and a column of four codes, with their forms, flags and pairs."""
    X, y = curved[0][:, :3].copy(), curved[1]
    X[:, 2] = np.arange(len(X)) % 4
    y = y + 3 * X[:, 2] + X[:, 0] * X[:, 1]
    forms = Forms(["power"], [1, 2, -1], X.min(axis=0), X.max(axis=0) * [1, 1, 0])
    flags = make_flags(2, list("abcd"), X)
    return X, (y - y.mean()) / y.std(), forms, flags, _pairs.Pairs(forms, flags, X, Space(2, True))


@pytest.mark.parametrize("batch", [10, 2**18])
def test_the_screen_equals_a_regression_on_each_pair(mixed, batch, monkeypatch):
    monkeypatch.setattr(_pairs, "BATCH_ELEMENTS", batch)
    X, y, _, _, pairs = mixed
    centred = term_values(pairs.factors, X)
    centred -= centred.mean(axis=0)
    expected = {
        (i, j): 1 - rss(centred[:, i] * centred[:, j], y) / len(y)
        for i in range(2)
        for j in range(i, 5)
    }
    assert pairs.n_products == len(expected) - 2
    assert pairs.screen(y, 100) == pytest.approx(expected)
    assert list(pairs.screen(y, 3)) == sorted(expected, key=expected.get, reverse=True)[:3]


@pytest.mark.parametrize("storage", ["matrix", "blocks of rows", "terms"])
def test_pool_scores_and_moves_equal_refits(mixed, storage, monkeypatch):
    if storage == "blocks of rows":
        monkeypatch.setattr(_products, "_BLOCK_ELEMENTS", 500)
    if storage == "terms":
        monkeypatch.setattr(_products, "_CHEAP_WIDTH", 0)
    X, y, forms, flags, pairs = mixed
    if storage == "terms":
        X, y = X[:10], (y[:10] - y[:10].mean()) / y[:10].std()
    n, criterion = len(X), Criterion("auto", len(X), 3, 3, 0.0, 7)
    evaluator = Evaluator(forms, _products.Correlations(forms, X, y), criterion)
    assert evaluator.correlations._is_wide == (storage == "terms")
    added = dict.fromkeys(flags, 0.0) | {
        Product(*pairs.factors[:2]): 5.0,
        Product(pairs.factors[1], flags[1]): 9.0,
    }
    pool = Pool(evaluator, criterion, added, X, y)

    def literal(formula):
        terms = pool.terms(formula)
        k, further = len(terms) + 1, count_further_flags(terms)
        charge = np.log(n) + (k - 1 - further) * np.log(3 * n) + 2 * further
        fit = n * np.log(rss(term_values(list(terms), X), y) / n)
        return fit + charge * n / (n - k - 1) + sum(terms.values())

    rng = np.random.default_rng(0)
    singles = [*range(6), *list(pool.positions.values())[3:]]
    for size in range(4):
        for group in (frozenset(), pool.groups[2]):
            start = group.union(rng.choice(singles, size, replace=False).tolist())
            bases = [start, *(start - {at} for at in start - group)]
            moves = bases + [
                base | {at}
                for base in bases
                for at in singles
                if at > 6 or sum(other // 3 == at // 3 for other in base) < 2
            ]
            expected = [literal(move) for move in moves]
            np.testing.assert_allclose(pool.score(moves), expected, atol=1e-4)
            found = Descent(pool, pool.is_single, 2).best_move(start)
            assert literal(found) == pytest.approx(min(expected), abs=1e-4)


def test_jackknife_gains_equal_statsmodels(mixed):
    X, y = mixed[:2]
    first, second = (Term(column, "power", 1.0, 0.0, 1.0) for column in (0, 1))
    terms = [first, second, Flag(2, "b", 1, 0.25), Product(first, second)]
    fit = sm.OLS(y, sm.add_constant(term_values(terms, X))).fit(cov_type="HC3")
    expected = len(y) * np.log1p(fit.tvalues[1:] ** 2 / fit.df_resid)
    np.testing.assert_allclose(jackknife_gains([*terms, first], X, y), [*expected, 0], rtol=1e-7)
