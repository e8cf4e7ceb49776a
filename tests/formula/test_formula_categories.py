"""Text and categorical columns, and missing cells."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_causality.formula import IEDA, FormulaSearch

pytestmark = pytest.mark.filterwarnings("error")

EFFECTS = {"east": 0.0, "it's west": 3.0, "north": -2.0, "南": 0.0}
FLAGS = ['(region == "it\'s west")', "(region == 'north')", "(region == '南')"]


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "region": rng.choice(list(EFFECTS), 200, p=[0.4, 0.2, 0.2, 0.2]),
            "size": rng.uniform(1, 5, 200),
            "colour": rng.choice(list("rgb"), 200),
            "age": rng.normal(size=200),
        }
    )
    return X, X["region"].map(EFFECTS).rename("y") + 2 * X["size"] + 0.3 * rng.normal(size=200)


@pytest.mark.parametrize("search", ["auto", "stepwise", "exhaustive", IEDA(30, 20)], ids=str)
def test_flags_enter_as_a_group(shops, search):
    X, y = shops
    model = FormulaSearch(search=search).fit(X, y)
    assert model.terms_ == [*FLAGS, "size"]
    assert model.support_.tolist() == [True, True, False, False]
    assert model.history_[-1] == pytest.approx(model.criterion_)
    assert "4 categories of region, against 'east'" in model.summary()
    np.testing.assert_allclose(X.eval(model.formula_)["y"], model.predict(X), atol=1e-4)


def test_the_full_model_equals_statsmodels(shops):
    X, y = shops
    model = FormulaSearch(search="full", criterion="bic").fit(X, y)
    refit = sm.OLS(y, sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float))).fit()
    np.testing.assert_allclose(model.predict(X), refit.fittedvalues)
    assert model.criterion_ == pytest.approx(refit.bic - len(y) * (1 + np.log(2 * np.pi)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype({"region": "category", "colour": object}),
        lambda X: X.astype({"region": "string"}),
        lambda X: X.to_numpy(),
        lambda X: pl.DataFrame(X.to_dict("list")),
        lambda X: pl.DataFrame(X.to_dict("list")).cast({"region": pl.Categorical}),
    ],
)
def test_containers_agree(shops, convert):
    X, y = shops
    found = FormulaSearch().fit(convert(X), y.to_numpy()).predict(convert(X))
    np.testing.assert_allclose(found, FormulaSearch().fit(X, y).predict(X))


def test_categorical_numbers_and_intervals_are_categories():
    x = np.arange(120) % 4
    y = np.array([0.0, 5, -3, 1])[x]
    model = FormulaSearch().fit(pd.DataFrame({"a": pd.Categorical(x)}), y)
    assert model.formula_ == "y = 0 + 5*(a == 1) - 3*(a == 2) + (a == 3)"
    bands = pd.DataFrame({"a": pd.cut(x, 4)})
    assert model.fit(bands, y).score(bands, y) == pytest.approx(1)
    assert b"pandas" not in pickle.dumps(model)


def test_a_few_whole_numbers_among_text_are_categories():
    X = pd.DataFrame({"cylinders": ["4", "6", "8", "rotary"] * 10})
    model = FormulaSearch().fit(X, [0, 1, 1, 5] * 10)
    assert [form["category"] for form in model.forms_] == ["6", "8", "rotary"]


def test_a_slope_may_differ_by_category(shops):
    X, y = shops
    y = y + 4 * X["age"] * (X["colour"] == "g")
    assert FormulaSearch().fit(X, y).score(X, y) > 0.99


def test_groups_of_noise_seldom_enter():
    rng = np.random.default_rng(0)
    kept = 0
    for _ in range(40):
        X = pd.DataFrame(
            {size: pd.Categorical(rng.integers(size, size=200)) for size in (2, 5, 30)}
        )
        kept += bool(FormulaSearch().fit(X, rng.normal(size=200)).terms_)
    assert kept <= 4


def test_a_new_category_gets_the_average(shops):
    X, y = shops
    model = FormulaSearch().fit(X, y)
    average = model.predict(X.assign(size=2.0)).mean()
    with pytest.warns(UserWarning, match="'region' has a category not seen in fit in 200 rows"):
        found = model.predict(X.assign(size=2.0, region="south", colour="unused"))
    np.testing.assert_allclose(found, average)


def test_empty_cells_of_text_are_a_category(shops):
    X, y = shops
    X["region"] = X["region"].where(X["region"] != "north")
    model = FormulaSearch().fit(X, y)
    assert "region.isna()" in model.terms_
    np.testing.assert_allclose(X.eval(model.formula_)["y"], model.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "cells", [["1,5", "2,25"], ["3%", "-4 %"], ["$1,200", "1e-3"], [1.5, 2, "#N/A"]]
)
def test_badly_read_numbers_are_refused(shops, cells):
    X, y = shops
    X["rate"] = (cells * 100)[:200]
    with pytest.raises(ValueError, match="Column 'rate' holds text such as"):
        FormulaSearch().fit(X, y)


def test_names_of_rows_and_empty_columns_are_left_out(shops):
    X, y = shops
    expected = FormulaSearch().fit(X, y).formula_
    with pytest.warns(UserWarning, match="'id' is left out: it has 200 categories"):
        assert (
            FormulaSearch().fit(X.assign(id=[f"s{row}" for row in X.index]), y).formula_ == expected
        )
    with pytest.warns(UserWarning, match="empty, and are left out: 'blank'"):
        model = FormulaSearch().fit(X.assign(blank=np.nan), y)
    assert model.formula_ == expected
    assert model.score(X.assign(blank=np.nan, age=np.nan), y) > 0.98


def test_rows_with_gaps(shops):
    X, y = shops
    X.loc[3:12, "size"] = np.nan
    with pytest.warns(UserWarning, match="'size' has the most missing.* 190 of 200 rows"):
        model = FormulaSearch().fit(X, y)
    assert model.formula_ == FormulaSearch().fit(X.dropna(), y[X["size"].notna()]).formula_
    with pytest.warns(UserWarning, match="'size' has a missing value in 10 rows, first in row 3"):
        found = model.predict(X)
    np.testing.assert_allclose(found, model.predict(X.fillna(X["size"].mean())))
    assert X["size"].isna().sum() == 10


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(4, 60), st.integers(0, 999), st.sampled_from(["auto", "aic"]), st.booleans())
def test_formula_equals_predict_on_tangled_tables(n_rows, seed, criterion, exact):
    rng = np.random.default_rng(seed)
    codes = rng.integers(rng.integers(1, 9), size=n_rows)
    X = pd.DataFrame(
        {
            "town": pd.Categorical(codes),
            "county": pd.Categorical(codes // 2),
            "height": 1e3 + codes**2,
            "kind": rng.choice(["a", "b"], n_rows),
            "x": rng.lognormal(size=n_rows),
        }
    )
    y = (
        np.sin(codes)
        + X["x"].to_numpy() * (codes == 1)
        + (not exact) * rng.normal(size=n_rows) / 10
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is left out")
        model = FormulaSearch(criterion=criterion, max_terms=2, interactions=True).fit(X, y)
    assert np.abs(X.eval(model.formula_)["y"] - model.predict(X)).max() <= 1e-5 * y.std()
    assert np.isfinite(model.criterion_)
    assert model.score(X, y) >= -1e-9
