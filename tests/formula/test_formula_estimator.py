"""The scikit-learn interface and the reports."""

import gzip
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_causality import formula
from sklearn_causality.formula import IEDA, FormulaSearch


@estimator_checks.parametrize_with_checks([FormulaSearch(), FormulaSearch(search=IEDA(30, 10))])
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_checks_of_names(check):
    check("FormulaSearch", FormulaSearch())


def test_terms_feed_a_pipeline(curved):
    X, y = pd.DataFrame(curved[0], columns=list("abcd")), curved[1]
    pipeline = make_pipeline(FormulaSearch(), LinearRegression()).set_output(transform="pandas")
    search, regression = pipeline.fit(X, y)
    assert list(regression.feature_names_in_) == ["a**2", "1/b", "d"]
    assert search.support_.tolist() == [True, True, False, True]
    np.testing.assert_allclose(pipeline.predict(X), search.predict(X))


def test_settings_of_a_search_can_be_tuned(curved):
    grid = {"search__generations": [1, 30]}
    tuned = GridSearchCV(FormulaSearch(search=IEDA(30)), grid, cv=2).fit(*curved)
    assert len(tuned.best_estimator_.history_) == 30


def test_a_pickle_names_only_public_classes(curved):
    model = FormulaSearch(search=IEDA(20, 5)).fit(*curved)
    data = pickle.dumps(model)
    modules = {text for _, text, _ in pickletools.genops(data) if "sklearn_causality" in str(text)}
    public = {getattr(formula, name).__module__ for name in formula.__all__}
    assert modules <= public | {"sklearn_causality"}
    assert pickle.loads(data).summary() == model.summary()


def test_released_pickles_open_with_the_space_that_they_searched():
    path = Path(__file__).parents[1] / "package" / "pickles" / "format_01.pickle.gz"
    X, entries = pickle.loads(gzip.decompress(path.read_bytes()))
    measure, model = entries[3][0], entries[-1][0]
    y = X[:, 2] + np.roll(X[:, 0], 1)
    for old in (model, measure.estimator, measure.estimator_):
        assert (old.get_params()["max_terms"], old.get_params()["interactions"]) == (1, False)
    assert set(vars(model)) == set(vars(clone(model).fit(X, y)))
    assert model.summary().startswith(model.formula())
    with pytest.warns(UserWarning, match="a missing value"):
        assert np.isfinite(model.predict(np.full((1, 3), np.nan))).all()
    released = model.formula_, measure.formula_
    assert (model.fit(X, y).formula_, clone(measure).fit(X).formula_) == released


def test_formula_takes_other_names(curved):
    model = FormulaSearch()
    with pytest.raises(NotFittedError):
        model.formula()
    model.fit(*curved)
    assert model.formula() == model.formula_
    expected = model.formula_.replace("y", "z[t]").replace("x0", "`a b`").replace("x1", "c[t-1]")
    assert model.formula(["a b", "c[t-1]", "x2", "x3"], "z[t]") == expected
    with pytest.raises(ValueError, match="feature_names should have length"):
        model.formula(["a"])


def test_summary(curved):
    X, y = curved
    model = FormulaSearch(criterion="bic").fit(X, y)
    summary = model.summary()
    assert summary.startswith(model.formula_)
    assert f"120 rows; R² {model.score(X, y):.4f}" in summary
    assert f"BIC {model.criterion_:.3f}" in summary
    assert f"x1 from {X[:, 1].min():.6g} to {X[:, 1].max():.6g}" in summary


def test_progress_bar(curved, capsys):
    FormulaSearch(search=IEDA(10, 5)).fit(*curved)
    assert capsys.readouterr().err == ""
    FormulaSearch(search=IEDA(10, 5), verbose=1).fit(*curved)
    assert capsys.readouterr().err.endswith("#] 5/5\n")
    FormulaSearch(search="exhaustive", verbose=1).fit(*curved)
    assert capsys.readouterr().err.endswith("#] 8/8\n")


def test_plot_shows_the_history_and_the_label_as_typed(curved):
    model = FormulaSearch(criterion="aic", search=IEDA(10, 5)).fit(*curved)
    ax = model.plot(Figure().subplots(), label=r"_$\bad$")
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.history_)
    assert ax.get_ylabel().startswith("AIC")
    assert len(ax.get_legend().get_texts()) == 1
