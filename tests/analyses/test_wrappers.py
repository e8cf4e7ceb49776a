"""A wrapper must put the same question as the measure alone, and leave the user's objects be."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
    TimeSeriesSplit,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sklearn_causality
from sklearn_causality import (
    HSIC,
    HSNCIC,
    BaseMeasure,
    CausalityNetwork,
    CausalSelector,
    DelayScan,
    FastPaths,
    FormulaSearch,
    Geweke,
    KernelGeweke,
    Lags,
    PermutationTest,
    PredictiveCausality,
    RollingWindow,
    SpectralGeweke,
    TransferEntropy,
)
from sklearn_causality.datasets import make_sparse_var

YZ = {"cause": "y", "effect": "z"}


@pytest.fixture
def one_link():
    """Three series, of which the first drives the second after two steps."""
    X = np.random.default_rng(0).standard_normal((300, 3))
    X[2:, 1] += X[:-2, 0]
    return X


def swapping(*measures, search=GridSearchCV, **settings):
    steps = Pipeline([("m", Geweke())])
    return search(steps, {"m": list(measures)}, cv=TimeSeriesSplit(2), **settings)


@pytest.mark.parametrize("settings", [{}, {"search": RandomizedSearchCV, "n_iter": 2}])
def test_a_grid_that_swaps_the_measure_keeps_the_roles(one_link, settings):
    measures = [Geweke(cause=0, effect=1, lags=lags) for lags in (2, 3)]
    search = swapping(*measures, **settings)
    assert np.argwhere(CausalityNetwork(search).fit(one_link).adjacency_).tolist() == [[0, 1]]
    assert [(each.cause, each.given) for each in measures] == [(0, None)] * 2


def test_a_grid_that_swaps_the_measure_keeps_the_delay(one_link):
    search = swapping(Geweke(cause=0, effect=1), SpectralGeweke(cause=0, effect=1))
    scan = DelayScan(search, delays=3, level=0.01).fit(one_link)
    assert scan.delays_[scan.adjusted_pvalues_ <= 0.01].tolist() == [2]


def test_what_swapped_measures_differ_in_counts_as_searched(one_link):
    with pytest.raises(ValueError, match="luckiest pair"):
        PermutationTest(swapping(Geweke(cause=0, effect=1), Geweke(cause=2, effect=1))).fit(
            one_link
        )
    with pytest.raises(ValueError, match="differ in given"):
        CausalityNetwork(swapping(Geweke(), Geweke(given=2))).fit(one_link)
    with pytest.raises(ValueError, match="take given out"):
        CausalityNetwork(GridSearchCV(Geweke(), {"given": [None, 2]})).fit(one_link)
    with pytest.raises(ValueError, match="take lags out"):
        DelayScan(GridSearchCV(Geweke(cause=0, effect=1), {"lags": [2]})).fit(one_link)


@pytest.mark.parametrize("analysis", [PermutationTest, RollingWindow, DelayScan, CausalityNetwork])
@pytest.mark.parametrize(
    ("search", "cv"),
    [
        (HalvingGridSearchCV, TimeSeriesSplit(2)),
        (GridSearchCV, KFold(5, shuffle=True, random_state=0)),
        (GridSearchCV, ShuffleSplit(2, random_state=0)),
    ],
)
def test_searches_that_resample_rows_are_refused(one_link, analysis, search, cv):
    with pytest.raises(ValueError, match="shuffles or subsamples"):
        analysis(search(KernelGeweke(cause=0, effect=1), {"alpha": [0.1, 1]}, cv=cv)).fit(one_link)


def test_a_splitter_of_groups_gets_them(chain):
    table = chain.reset_index(drop=True).assign(g=np.arange(200) // 50)
    search = GridSearchCV(Geweke(groups="g", **YZ), {"lags": [1, 2]}, cv=GroupKFold(2))
    expected = clone(search).fit(table, groups=table.g).best_score_
    assert PermutationTest(search).fit(table).estimator_.best_score_ == expected
    halves = np.arange(200) // 100
    expected = clone(search).fit(table, groups=halves).best_score_
    assert PermutationTest(search).fit(table, groups=halves).estimator_.best_score_ == expected


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        ColumnTransformer([("first", "passthrough", [2])], remainder="passthrough"),
        ColumnTransformer([("kept", "passthrough", [2, 0])]),
        FunctionTransformer(lambda X: np.asarray(X)[:, ::-1]),
    ],
)
def test_selector_follows_columns_through_a_pipeline(chain, one_link, step, as_frame):
    X = np.column_stack([one_link[:200, [0, 2]], chain.x])
    X = chain.assign(**dict(zip("xyz", X.T, strict=True))) if as_frame else X
    selector = CausalSelector(make_pipeline(step, Geweke()), level=1e-6).fit(X, one_link[:200, 1])
    assert selector.support_.tolist() == [True, False, False]


def test_selector_refuses_a_pipeline_that_mixes_columns(one_link):
    with pytest.raises(ValueError, match="mixes the columns"):
        CausalSelector(make_pipeline(PCA(), Geweke())).fit(one_link[:, [0, 2]], one_link[:, 1])


PLANS = st.builds(
    Lags,
    st.sets(st.integers(0, 4), min_size=1, max_size=3).map(tuple),
    st.integers(1, 4),
    st.integers(1, 4),
) | st.sampled_from(["auto", 1, 3, [2], [1, 3], Lags((1,), 3, 3, scan=True), Lags((1, 2), 2, 2)])


@given(PLANS, st.sampled_from(["lagged", "lagged", "instantaneous"]), st.integers(0, 99))
def test_fast_paths_equal_the_plain_loop(lags, kind, seed):
    class Plain(Geweke):
        def __fast_paths__(self):
            return FastPaths()

    X = make_sparse_var(160, n_series=3, lags=3, random_state=seed).data
    X[:, seed % 3] = X[:, seed % 3].cumsum() if seed % 2 else X[:, seed % 3]
    for analysis in (CausalityNetwork, lambda measure: RollingWindow(measure, window=120, step=5)):
        fast, plain = (
            analysis(measure(cause=0, effect=1, lags=lags, kind=kind)).fit(X)
            for measure in (Geweke, Plain)
        )
        np.testing.assert_allclose(fast.measures_, plain.measures_, 1e-6, 1e-10)
        # A null model that checks itself is carried from every third of these windows to the next.
        carried = hasattr(fast, "times_") and not isinstance(lags, Lags)
        every = slice(None, None, 3 if carried else 1)
        np.testing.assert_allclose(fast.pvalues_[every], plain.pvalues_[every], 1e-6)


@pytest.mark.parametrize("wrap", [lambda frozen: frozen, make_pipeline])
@pytest.mark.parametrize(
    "analysis",
    [PermutationTest, DelayScan, CausalityNetwork, lambda each: RollingWindow(each, window=90)],
)
def test_a_frozen_measure_is_never_refitted(chain, analysis, wrap):
    measure = Geweke(**YZ).fit(chain[:100])
    before = pickle.dumps(measure)
    fitted = analysis(wrap(FrozenEstimator(measure))).fit(chain[100:])
    assert pickle.dumps(measure) == before
    assert (
        fitted.summary()
        == analysis(Geweke(lags=measure.lag_plan_, **YZ)).fit(chain[100:]).summary()
    )


def test_a_frozen_regressor_is_refused(chain):
    frozen = FrozenEstimator(Ridge().fit(chain[["x", "y"]], chain.z))
    with pytest.raises(ValueError, match="frozen"):
        PredictiveCausality(frozen, **YZ).fit(chain)


def test_the_formula_is_the_model_that_forecasts():
    rng = np.random.default_rng(0)
    x = rng.uniform(0.2, 5, 300)
    y = np.append(0, 3 * np.log(x[:-1])) + 0.1 * rng.standard_normal(300)
    measure = PredictiveCausality(FormulaSearch(), lags=1).fit(x[:, None], y)
    written = measure.formula_.partition("=")[2].replace("x0[t-1]", "x").replace("y[t-1]", "y")
    assert "log(x)" in written
    values = eval(written, {"log": np.log, "x": x[:-1], "y": y[:-1]})
    np.testing.assert_allclose(measure.forecast(x[:, None], y)[1:], values, atol=1e-4)
    assert not hasattr(measure.set_params(estimator=Ridge()).fit(x[:, None], y), "formula_")


def test_windows_pass_on_a_networks_warnings_once(chain):
    with pytest.warns(UserWarning, match="'twin'. repeat others") as caught:
        RollingWindow(CausalityNetwork(), window=150, step=25).fit(chain.assign(twin=chain.x))
    assert len(caught) == 1


def test_delays_of_any_collection_and_the_instantaneous_kind(chain):
    for delays in ({3, 1}, np.array([1, 3]), (delay for delay in (1, 3))):
        assert DelayScan(Geweke(**YZ), delays=delays).fit(chain).delays_.tolist() == [1, 3]
    same_time = Geweke(kind="instantaneous", lags=2, **YZ)
    with pytest.raises(ValueError, match="delay 0 alone"):
        DelayScan(same_time).fit(chain)
    assert DelayScan(same_time, delays=[0]).fit(chain).pvalue_ == same_time.fit(chain).pvalue_


@pytest.mark.parametrize("measure", [Geweke, KernelGeweke, HSNCIC, TransferEntropy, HSIC])
def test_the_order_of_joint_columns_changes_no_pvalue(measure):
    X = make_sparse_var(150, n_series=5, strength=0.1).data
    tests = [
        PermutationTest(
            measure(cause=[0, 1][::way], effect=2, lags=2).set_params(
                **({} if measure is HSIC else {"given": [3, 4][::way]})
            )
        ).fit(X)
        for way in (1, -1)
    ]
    assert tests[0].pvalue_ == tests[1].pvalue_


def values_everywhere(measure, X):
    return [
        clone(measure).fit(X).measure_,
        PermutationTest(measure, n_permutations=9).fit(X).measure_,
        CausalityNetwork(measure, conditioning="all").fit(X[["y", "z"]]).measures_[0, 1],
        RollingWindow(measure, window=len(X)).fit(X).measures_[0],
        DelayScan(measure, delays=1).fit(X).measures_[0],
    ]


@pytest.mark.parametrize("base", [Geweke, SpectralGeweke, TransferEntropy])
def test_an_override_of_compute_is_honoured(chain, base):
    class Own(base):
        def compute(self, rows):
            return 7 + np.mean(rows.effect * rows.cause[:, 0])

    test = PermutationTest(Own(lags=1, **YZ), n_permutations=9).fit(chain)
    assert test.null_distribution_.min() > 6
    np.testing.assert_allclose(values_everywhere(Own(lags=1, **YZ), chain), test.measure_)


def test_an_override_of_fit_is_honoured(chain):
    class OnRanks(Geweke):
        def fit(self, X, y=None):
            return super().fit(X.rank(), y)

    expected = PermutationTest(Geweke(lags=1, **YZ)).fit(chain.rank())
    np.testing.assert_allclose(values_everywhere(OnRanks(lags=1, **YZ), chain), expected.measure_)
    assert PermutationTest(OnRanks(lags=1, **YZ)).fit(chain).statistic_ == expected.statistic_


def test_no_parameter_of_a_subclass_collides_with_ours(chain):
    class Own(BaseMeasure):
        def __init__(
            self, bias=1, read=1, frozen=1, conditional=0, max_rank="x", refit=1, estimator=1
        ):
            super().__init__(lags=1, **YZ)
            vars(self).update(bias=bias, read=read, frozen=frozen, conditional=conditional)
            vars(self).update(max_rank=max_rank, refit=refit, estimator=estimator)

        def compute(self, rows):
            return np.mean(rows.effect * rows.cause[:, 0])

    assert PermutationTest(Own(), n_permutations=19).fit(chain).pvalue_ == 0.05
    assert RollingWindow(Own(), window=200).fit(chain).pvalue_ == 0.001
    own = {name for name in vars(BaseMeasure) if not name.startswith(("_", "set_"))}
    assert own == {"fit", "score", "summary", "compute", "whole_distribution"}


@pytest.mark.parametrize("jitter", [0, 1e-12, 1e-9, 1e-7, 1e-5, 1e-3])
@pytest.mark.parametrize("measure", [HSNCIC(), HSNCIC(gamma=1e18), HSIC(lags=1)])
def test_step_series_with_jitter(measure, jitter):
    steps = np.arange(300)[:, None] > [270, 285]
    X = steps + jitter * np.random.default_rng(0).standard_normal((300, 2))
    assert np.isfinite(clone(measure).set_params(cause=0, effect=1).fit(X).measure_)


def test_source_can_be_inspected():
    assert "def compute" in inspect.getsource(Geweke)
    assert "def fit" in inspect.getsource(sklearn_causality.preprocessing.Difference)


def test_imports_from_a_checkout_that_is_not_installed():
    script = (
        "import importlib.metadata as m, sklearn, narwhals;"
        "m.Distribution.discover = lambda **_: iter(());"
        "import sklearn_causality"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize(
    "grid",
    [lambda each: {"m": np.array(each)}, lambda each: {"steps": [[("m", one)] for one in each]}],
)
def test_swapped_measures_are_found_in_any_grid(one_link, grid):
    measures = [Geweke(cause=0, effect=1, lags=lags) for lags in (2, 3)]
    search = GridSearchCV(Pipeline([("m", measures[0])]), grid(measures), cv=TimeSeriesSplit(2))
    assert np.argwhere(CausalityNetwork(search).fit(one_link).adjacency_).tolist() == [[0, 1]]


def test_a_setting_that_a_subclass_cannot_take_is_an_error(chain):
    class Bare(Geweke):
        def __init__(self, cause=None, effect=None):
            super().__init__(cause=cause, effect=effect, lags=1)

    with pytest.raises(ValueError, match="must take them"):
        DelayScan(Bare(**YZ)).fit(chain)


def test_columns_that_move_are_named_by_their_origin_or_refused(one_link):
    swap = make_pipeline(ColumnTransformer([("both", "passthrough", [1, 0])]), Geweke())
    X, y = one_link[:, [0, 2]], one_link[:, 1]
    assert "x0 → y" in CausalSelector(swap, level=1e-6).fit(X, y).summary()
    with pytest.raises(ValueError, match="moves the columns"):
        CausalSelector(GridSearchCV(swap, {"geweke__lags": [1, 2]}, cv=2)).fit(X, y)


def test_windows_honour_a_networks_own_fit(chain):
    class WithoutZ(CausalityNetwork):
        def fit(self, X, y=None):
            return super().fit(X.drop(columns="z"))

    assert RollingWindow(WithoutZ(), window=200).fit(chain).names_ == ["x", "y"]
