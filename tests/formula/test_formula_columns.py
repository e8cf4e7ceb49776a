"""Awkward columns, bad input, and the written formula."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_causality.formula import IEDA, FormulaSearch, GeneticAlgorithm, LocalSearch
from sklearn_causality.formula._terms import Forms, Term
from sklearn_causality.formula._text import write_term

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "negative": lambda rng, n: -rng.lognormal(size=n),
    "counts": lambda rng, n: rng.poisson(2.0, size=n).astype(float),
    "flags": lambda rng, n: rng.choice([-1.0, 1.0], size=n),
    "constant": lambda rng, n: np.ones(n),
    "zero": lambda rng, n: np.zeros(n),
    "offset": lambda rng, n: 1e12 + rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(sigma=12, size=n),
}
shapes = st.sampled_from(list(SHAPES))
units = st.sampled_from([1.0, 7.0, 1e-8, 1e14, 1e-200, 1e200])
quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@quick
@given(shapes, units, st.integers(0, 99))
def test_every_form_is_finite_and_equals_its_text(evaluate, shape, unit, seed):
    X = unit * SHAPES[shape](np.random.default_rng(seed), 30)[:, None]
    forms = Forms(None, None, X.min(axis=0), X.max(axis=0))
    values = forms.values(X)[0]
    assert np.isfinite((values**2).sum())
    if len(np.unique(X)) > 2:
        for form, expected in enumerate(values):
            (term,) = forms.terms(np.array([form]), X)
            np.testing.assert_array_equal(term.values(X), expected)
            np.testing.assert_allclose(evaluate(write_term(term, "x0"), X), expected, rtol=1e-9)


@quick
@given(
    st.lists(st.tuples(shapes, units), min_size=1, max_size=4),
    st.sampled_from(["auto", "aic"]),
    st.sampled_from(["level", "line"]),
    st.sampled_from([1.0, 1e-100, 1e100]),
    st.integers(4, 40),
)
def test_formula_equals_predict_and_is_finite_anywhere(
    evaluate, columns, criterion, extrapolation, unit, n_rows
):
    rng = np.random.default_rng(n_rows)
    raw = np.column_stack([SHAPES[shape](rng, n_rows) for shape, _ in columns])
    X = raw * [size for _, size in columns]
    y = unit * (np.tanh(raw - raw[1]).sum(axis=1) + 0.1 * rng.normal(size=n_rows))
    model = FormulaSearch(criterion=criterion, extrapolation=extrapolation).fit(X, y)
    assert np.abs(evaluate(model.formula_, X) - model.predict(X)).max() <= 1e-5 * y.std()
    assert model.score(X, y) >= -1e-9
    wild = rng.choice([0.0, 5e-324, -1.0, 1.79e308, -1.79e308], size=(30, X.shape[1]))
    assert np.isfinite(model.predict(wild)).all()


@pytest.mark.parametrize(
    ("term", "name", "text"),
    [
        (("power", 2.0, 0, 1), "x[t-1]", "x[t-1]**2"),
        (("power", -0.5, 0, 1), "体重", "1/sqrt(体重)"),
        (("power", 1 / 3, -1, 1), "price in $", "(`price in $` + 1)**(1/3)"),
        (("log", -2.0, 0, 0.1), "a-b[t-2]", "1/log(`a-b[t-2]`/0.1)**2"),
        (("exp", -0.5, 1900, 10), "year", "exp(-(year - 1900)/20)"),
        (("exp", 1.0, 0, 1), "class", "exp(`class`)"),
    ],
)
def test_terms_read_well(term, name, text):
    assert write_term(Term(0, *term), name) == text


def test_pandas_evaluates_the_formula(curved):
    X = pd.DataFrame(curved[0], columns=["net price", "体重", "noise", "US$"])
    model = FormulaSearch().fit(X, pd.Series(curved[1], name="sales"))
    assert model.terms_ == ["`net price`**2", "1/体重", "`US$`"]
    np.testing.assert_allclose(X.eval(model.formula_)["sales"], model.predict(X), atol=1e-4)


@pytest.mark.parametrize("unit", [1e-200, 1e-8, 1e14, 1e200])
def test_powers_do_not_depend_on_units(curved, unit):
    X, y = curved
    expected = FormulaSearch().fit(X, y).predict(X)
    np.testing.assert_allclose(FormulaSearch().fit(X * unit, y).predict(X * unit), expected)


@pytest.mark.parametrize("search", ["auto", "stepwise", "full", IEDA(50, 40)], ids=str)
def test_constant_binary_and_collinear_columns(search):
    rng = np.random.default_rng(0)
    a, b, flag = rng.normal(size=100), rng.normal(size=100), rng.random(100) < 0.3
    X = np.column_stack([np.full(100, 0.1), flag, a, 2 * a, np.zeros(100), b, a + b])
    y = 3 * flag + a - 2 * b + 0.1 * rng.normal(size=100)
    model = FormulaSearch(search=search).fit(X, y)
    assert model.terms_[0] == "x1"
    assert len(model.terms_) == 3
    assert model.score(X, y) > 0.99


def test_exact_laws_come_out_shortest():
    X = np.random.default_rng(0).uniform(1, 5, size=(5000, 5))
    X[:, 4] = X[:, 3]
    for criterion in ("auto", "aic"):
        model = FormulaSearch(criterion=criterion).fit(X, 2 + 3 / X[:, 0] - np.log(X[:, 3]))
        assert model.formula_.replace("x4", "x3") == "y = 2 + 3/x0 - log(x3)"


def test_constant_target(curved):
    model = FormulaSearch().fit(curved[0], np.full(120, 0.1))
    assert model.formula_ == "y = 0.1"
    assert model.transform(curved[0]).shape == (120, 0)
    np.testing.assert_array_equal(model.predict(curved[0]), 0.1)


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 100))
    y = 3 * X[:, 7] ** 2 - 4 * X[:, 90] + 0.1 * rng.normal(size=60)
    assert {"x7**2", "x90"} <= set(terms := FormulaSearch().fit(X, y).terms_)
    assert len(terms) <= 4


def test_extrapolation():
    x = np.linspace(1, 3, 20)[:, None]
    model = FormulaSearch().fit(x, x[:, 0] ** 2)
    np.testing.assert_allclose(model.predict([[0], [2], [5]]), [1, 4, 9])
    model.set_params(extrapolation="line")
    np.testing.assert_allclose(model.predict([[0], [2], [5]]), [-3, 4, 17])


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.float32),
        lambda X: X.astype(int).tolist(),
        np.asfortranarray,
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pl.DataFrame(X, schema=["x0", "x1", "x2", "x3"]),
    ],
)
def test_containers_agree(curved, convert):
    X, y = np.round(100 * curved[0]), curved[1]
    X.flags.writeable = y.flags.writeable = False
    assert FormulaSearch().fit(convert(X), y).formula_ == FormulaSearch().fit(X, y).formula_


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1.0, 2.0, None, 4.0], "NaN.* row 2"),
        ([1.0, np.inf, 3.0, 4.0], "infinity in row 1"),
        (["1", "3%", "3", "4"], "'3%'"),
        ([datetime.date(2024, 1, day) for day in (1, 2, 3, 4)], "not a number"),
        ([1e300, 1.0, 2.0, 3.0], "Change its unit"),
    ],
)
def test_bad_columns_are_named(frame, cells, message):
    with pytest.raises(ValueError, match=f"Column 'rate' .*{message}"):
        FormulaSearch().fit(frame({"good": [1.0, 2, 3, 5], "rate": cells}), [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, np.nan, 3, 4], "target y has a missing value"),
        (["a", "b", "c", "d"], "'y' holds text such as 'a'"),
        ([1, 2, 3], r"4 rows of X; its shape is \(3,\)"),
        (pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0]), "index of y differs"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        FormulaSearch().fit(pd.DataFrame({"a": [1, 2, 3, 5]}), y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"criterion": "AIC"}, "criterion must be one of"),
        ({"search": IEDA}, "search must be one of"),
        ({"extrapolation": "flat"}, "extrapolation must be one of"),
        ({"max_terms": 0}, "max_terms must be a whole number"),
        ({"interactions": 2}, "interactions must be 'auto', True or False"),
        ({"max_terms": 2, "search": "ieda"}, "need search='auto' or 'local'"),
        ({"interactions": True, "search": "full"}, "need search='auto' or 'local'"),
        ({"transforms": "log"}, "transforms must be a list"),
        ({"transforms": ["sin"]}, "transforms must be one of"),
        ({"transforms": ["drop"]}, "transforms must include"),
        ({"exponents": [0]}, "exponents must be non-zero"),
        ({"exponents": [9]}, "from -5 to 5"),
        ({"search": IEDA(population=1)}, "population must"),
        ({"search": IEDA(learning_rate=1.5)}, "learning_rate must"),
        ({"search": IEDA(mutation_rates=0.5)}, "mutation_rates must"),
        ({"search": GeneticAlgorithm(crossover="x")}, "crossover must"),
        ({"search": LocalSearch(patience=0)}, "patience must"),
        ({"search": "exhaustive"}, r"give 37\*\*10"),
        ({"search": "full"}, "needs 13 rows"),
    ],
)
def test_bad_settings(parameters, message):
    with pytest.raises(ValueError, match=message):
        FormulaSearch(**parameters).fit(np.eye(10), np.arange(10))


def test_refuses_a_table_that_needs_too_much_memory():
    X = np.broadcast_to(np.arange(8000.0)[:, None], (8000, 500))
    with pytest.raises(ValueError, match=r"1 GiB.*at most 16775"):
        FormulaSearch().fit(X, X[:, 0])
