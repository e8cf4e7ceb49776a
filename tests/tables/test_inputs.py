"""Tables as users bring them. Every rule must hold for every measure and its test."""

import datetime
import io
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    Geweke,
    KernelGeweke,
    PermutationTest,
    PredictiveCausality,
    SpectralGeweke,
    TransferEntropy,
)

CONDITIONAL = {
    "Geweke": Geweke,
    "Spectral": SpectralGeweke,
    "Kernel": partial(KernelGeweke, alpha=[0.1, 1.0], gamma=0.2),
    "Predictive": partial(PredictiveCausality, Ridge()),
    "HSNCIC": HSNCIC,
    "knn": TransferEntropy,
    "bins": partial(TransferEntropy, method="bins"),
}
ALL = CONDITIONAL | {"HSIC": partial(HSIC, lags=1)}
every_measure = pytest.mark.parametrize("measure", ALL.values(), ids=ALL)
conditional = pytest.mark.parametrize("measure", CONDITIONAL.values(), ids=CONDITIONAL)
XY = {"cause": "x", "effect": "y"}


def result(measure, X, y=None):
    test = PermutationTest(measure, n_permutations=49).fit(X, y)
    return test.measure_, test.statistic_, test.pvalue_, test.estimator_.n_samples_


def same(first, second, rel=1e-6):
    assert first == pytest.approx(second, rel=rel, abs=1e-9)


def linear(X, **params):
    fitted = Geweke(**XY | params).fit(X)
    return fitted.measure_, fitted.pvalue_, fitted.n_samples_


@every_measure
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e14, 0), (1, 1e7), (1e200, 0)])
def test_units_do_not_matter(chain, measure, scale, offset):
    changed = chain.assign(x=chain.x * scale + offset * 2, y=chain.y * scale - offset)
    same(result(measure(**XY), changed), result(measure(**XY), chain), rel=1e-4)


def read_only(values):
    values = np.asfortranarray(values)
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype("int64"),
        lambda frame: frame.astype("float32"),
        lambda frame: frame.astype("Int64"),
        lambda frame: frame.astype("Float64"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("category"),
        lambda frame: frame.set_axis([7, 5, 3], axis=1).rename(columns={7: 0, 5: 1}),
        lambda frame: frame.set_axis([0, 1, "z"], axis=1),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.to_numpy().astype(np.int8),
        lambda frame: read_only(frame.to_numpy()),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
    ],
)
def test_containers_and_types(chain, convert):
    whole = (3 * chain).round()
    measure = Geweke(cause=0, effect=1, given=2)
    same(result(measure, convert(whole)), result(measure, whole.to_numpy()))
    same(measure.fit(convert(whole)).score(convert(whole)), measure.fit(whole).score(whole))


@pytest.mark.parametrize("dtype", [bool, "boolean"])
def test_flags(chain, dtype):
    same(linear((chain > 1).astype(dtype)), linear((chain > 1).astype(float)))


@pytest.mark.parametrize("dtype", ["Float64", "Int64", "boolean", object])
def test_nullable_gaps(chain, dtype):
    flags = (chain > 1).astype(float).mask(np.arange(200)[:, None] % 17 == [3, 5, 7])
    nullable = flags.astype("Float64").astype(dtype)
    same(linear(nullable), linear(flags))
    same(linear(pl.DataFrame(flags.to_dict("list")).fill_nan(None)), linear(flags))


@every_measure
def test_input_is_never_changed(chain, measure):
    values = chain.to_numpy().copy()
    result(measure(cause=0, effect=1), values)
    np.testing.assert_array_equal(values, chain.to_numpy())


def as_column(frame, form):
    return frame.reset_index().assign(date=lambda table: table.date.dt.strftime(form))


DATED = {
    "index": lambda frame: frame,
    "column": lambda frame: frame.reset_index(),
    "zone": lambda frame: frame.tz_localize("Asia/Tokyo"),
    "zone column": lambda frame: frame.tz_localize("America/New_York").reset_index(),
    "periods": lambda frame: frame.to_period("D"),
    "period column": lambda frame: frame.to_period("D").reset_index(),
    "date objects": lambda frame: frame.set_axis(frame.index.date),
    "iso column": lambda frame: as_column(frame, "%Y-%m-%d"),
    "iso index": lambda frame: as_column(frame, "%Y-%m-%d").set_index("date"),
    "offsets": lambda frame: as_column(frame, "%Y-%m-%dT%H:%M:%S+02:00"),
    "slashes": lambda frame: as_column(frame, "%Y/%-m/%-d"),
    "quarters": lambda frame: frame.reset_index(drop=True).assign(
        quarter=[f"{1950 + at // 4}Q{at % 4 + 1}" for at in range(len(frame))]
    ),
    "day first": lambda frame: as_column(frame, "%d/%m/%Y"),
    "month names": lambda frame: as_column(frame, "%b %d, %Y").set_index("date"),
    "short years": lambda frame: as_column(frame, "%d-%b-%y"),
    "compact": lambda frame: as_column(frame, "%Y%m%d"),
    "clock": lambda frame: frame.reset_index(drop=True).assign(
        at=[f"{9 + row // 60}:{row % 60:02d}:00" for row in range(len(frame))]
    ),
    "named years": lambda frame: frame.set_axis(pd.Index(range(1800, 2000), name="year")),
    "polars": lambda frame: pl.DataFrame({"date": list(frame.index.date), **frame.to_dict("list")}),
    "polars text": lambda frame: pl.DataFrame(as_column(frame, "%Y-%m-%d").to_dict("list")),
}


@pytest.mark.parametrize("form", DATED.values(), ids=DATED)
def test_newest_first_equals_oldest_first(chain, form):
    table, expected = form(chain), linear(chain.reset_index(drop=True), cause=None)
    same(linear(table, cause=None), expected)
    same(linear(table[::-1], cause=None), expected)


@every_measure
def test_newest_first_for_every_measure(chain, measure):
    assert result(measure(**XY), chain[::-1]) == result(measure(**XY), chain)


def test_dates_survive_a_step_that_drops_them(chain):
    pipeline = make_pipeline(StandardScaler(), Geweke(cause=1, effect=2))
    for estimator in (pipeline, GridSearchCV(pipeline, {})):
        measure = PermutationTest(estimator).fit(chain[::-1]).measure_
        same(measure, linear(chain, cause="y", effect="z")[0])


def test_dates_of_y_order_an_array(chain):
    backward = chain[::-1]
    fitted = Geweke().fit(backward[["y"]].to_numpy(), backward.z)
    same(fitted.measure_, linear(chain, cause="y", effect="z")[0])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.sample(frac=1, random_state=0), "out of order.*Sort"),
        (lambda frame: pd.concat([frame, frame]), "repeated.*groups"),
        (lambda frame: frame.set_axis([f"row {at}" for at in range(200)]), "Parse the dates"),
        (lambda frame: as_column(frame[:12], "%d/%m/%Y"), "two readings.*Parse the dates"),
        (lambda frame: frame.reset_index().assign(end=datetime.date(2021, 1, 1)), "several date"),
        (lambda frame: frame.assign(x=["1,5"] * 200), "'x' holds text such as '1,5'"),
        (lambda frame: frame.assign(y=["1.5"] * 199 + ["#N/A"]), "'y' holds text such as '#N/A'"),
        (lambda frame: frame.rename(columns={"x": "X"}), "'x' is not a column.*'X', 'y', 'z'"),
        (lambda frame: frame.set_axis(["x", "y", "y"], axis=1), "duplicate column names"),
        (lambda frame: frame.to_numpy()[:, :2], "set_output"),
        (lambda frame: frame.assign(x=[1.0] * 9 + [-np.inf] * 191), "'x' is infinite in row 9"),
        (lambda frame: pl.DataFrame(frame.to_dict("list")).lazy(), "collect"),
        (lambda frame: pd.read_csv(io.StringIO(frame.to_csv(sep=";"))), "separator"),
        (lambda frame: frame.assign(x=[1.0] + [np.nan] * 199), "'x' has 199 empty values"),
        (lambda frame: frame[:4], "at least 6 consecutive rows"),
        (lambda frame: frame.assign(x=np.nan), "'x' has 200 empty values"),
    ],
)
def test_faults_are_named(chain, spoil, message):
    table = spoil(chain)
    names = {"cause": "price", "effect": "rate"} if isinstance(table, np.ndarray) else {}
    with pytest.raises(ValueError, match=message):
        linear(table, **names)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"given": "x"}, "two roles"),
        ({"cause": ["x", "y"]}, "two roles"),
        ({"controls": "y"}, "two roles"),
        ({"effect": None}, "effect"),
        ({"lags": 0}, "lags"),
        ({"lags": 1.5}, "lags"),
        ({"lags": []}, "lags"),
        ({"lags": 90}, "Too few rows"),
        ({"lags": 10**12}, "Too few rows"),
        ({"kind": "both"}, "kind"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_bad_parameters(chain, params, message):
    with pytest.raises(ValueError, match=message):
        linear(chain, **params)


def test_effect_or_y(chain):
    same(Geweke(cause="x").fit(chain[["x"]], chain.y).measure_, linear(chain)[0])
    with pytest.raises(ValueError, match="only one"):
        Geweke(**XY).fit(chain, chain.y)
    with pytest.raises(ValueError, match="index of y differs"):
        Geweke().fit(chain[["x"]], chain.y[::-1])


@pytest.mark.parametrize(
    "counter",
    [
        np.arange(200),
        np.arange(1800, 2000),
        1959 + np.arange(200) / 4,
        pd.bdate_range("2024-01-01", periods=200).strftime("%Y%m%d").astype(int),
        pd.date_range("2000-01-01", periods=200, freq="MS").strftime("%Y%m").astype(int),
        pd.bdate_range("2024-01-01", periods=200).as_unit("s").astype("int64"),
    ],
)
def test_counter_columns(chain, counter):
    table = chain.reset_index(drop=True).assign(when=np.asarray(counter))
    for estimator in (Geweke(effect="y"), CausalityNetwork()):
        with pytest.raises(ValueError, match="time='when'"):
            estimator.fit(table)
    with pytest.raises(ValueError, match=r"'when'.*runs backward"):
        linear(table[::-1])
    same(linear(table), linear(chain))
    same(linear(table[::-1], cause=None, time="when"), linear(chain, cause=None))


def test_years_in_the_index(chain):
    panel = chain.set_axis(
        pd.MultiIndex.from_product([[1, 2], range(1900, 2000)], names=["id", "yr"])
    )
    same(linear(panel[::-1], groups="id"), linear(panel, groups="id"))
    with pytest.raises(ValueError, match="out of order"):
        linear(chain.set_axis(pd.Index(range(200), name="year")).sample(frac=1, random_state=0))
    with pytest.raises(ValueError, match="If these are years"):
        linear(chain.set_axis(range(2000, 1800, -1)))


def test_irregular_timestamps_are_no_series(chain):
    stamps = 1_700_000_000 + np.cumsum(np.random.default_rng(0).integers(1, 99, 200))
    with pytest.raises(ValueError, match="time='timestamp'"):
        CausalityNetwork().fit(chain.reset_index(drop=True).assign(timestamp=stamps))


def test_growing_counts_are_series(chain):
    table = chain.assign(x=np.cumsum(np.random.default_rng(0).poisson(50, 200)))
    assert Geweke(effect="y").fit(table).link_ == "x, z → y"


def test_newest_first_under_time_series_split(chain):
    search = GridSearchCV(Geweke(**XY), {"lags": [1, 2]}, cv=TimeSeriesSplit(), error_score="raise")
    with pytest.raises(ValueError, match="Sort X by date"):
        search.fit(chain[::-1])
    with pytest.raises(ValueError, match="Sort X by date"):
        PermutationTest(search.set_params(error_score=np.nan)).fit(chain[::-1])
    assert np.isfinite(search.set_params(cv=KFold(3)).fit(chain).best_score_)


@every_measure
def test_unused_columns_cost_nothing(chain, measure):
    table = chain.assign(z=np.nan, note="n/a", rate="3%", wild=np.inf)
    assert result(measure(**XY), table) == result(measure(**XY), chain)


def test_rows_are_lagged_before_gaps_are_dropped(chain):
    chain.iloc[[0, 50], 0] = np.nan
    chain.iloc[100] = np.nan
    lagged = pd.concat([chain.y, chain[["x", "y"]].shift(1), chain[["x", "y"]].shift(2)], axis=1)
    rows = np.column_stack([lagged.dropna(), np.ones(len(lagged.dropna()))])
    errors = [np.linalg.lstsq(rows[:, used], rows[:, 0])[1][0] for used in ([2, 4, 5], slice(1, 6))]
    measure, _, n_samples = linear(chain, lags=2)
    same((measure, n_samples), (np.log(errors[0] / errors[1]), len(rows)))


def test_an_empty_line_of_a_file_is_a_gap(chain):
    lines = chain.assign(g="a").to_csv().splitlines()
    lines[60] = ",,,,"
    chain.iloc[59] = np.nan
    for read in (pd.read_csv, pl.read_csv):
        table = read(io.BytesIO("\n".join(lines).encode()))
        same(linear(table[::-1], groups="g"), linear(chain))


@pytest.fixture
def panel(chain):
    dates = np.tile(chain.index[:50], 4)
    return chain.reset_index(drop=True).assign(date=dates, firm=np.repeat(list("abcd"), 50))


@every_measure
def test_recordings(panel, measure):
    expected = result(measure(**XY, groups="firm"), panel)
    for table in (
        panel.sort_values(["date", "firm"], ascending=False),
        panel.set_index(["firm", "date"]),
    ):
        same(result(measure(**XY, groups="firm"), table), expected)
    offsets = np.repeat([0, 50, -20, 7], 50)
    shifted = panel.assign(x=panel.x + offsets, y=panel.y + 3 * offsets)
    same(measure(**XY, groups="firm").fit(shifted).measure_, expected[0], rel=1e-4)
    assert measure(**XY, groups="firm", lags=3).fit(panel).n_samples_ == 4 * 47


@every_measure
@pytest.mark.parametrize("name", ["x", "y"])
def test_constant_series(chain, measure, name):
    with pytest.warns(UserWarning, match=f"Constant.*'{name}'") as caught:
        value, _, pvalue, _ = result(measure(**XY), chain.assign(**{name: 0.1}))
    assert (value, pvalue, len(caught)) == (0, 1, 1)


@conditional
@pytest.mark.parametrize("given", [["z", "flat"], ["copy", "z"], ["z", "copy", "twin"]])
def test_redundant_side_information(chain, measure, given):
    table = chain.assign(flat=3.0, copy=2 * chain.z + 1, twin=chain.y)
    same(result(measure(**XY, given=given), table), result(measure(**XY, given="z"), table), 1e-4)


@pytest.mark.parametrize("given", [["z", "w", "sum"], ["sum", "w", "z"]])
def test_collinear_side_information(chain, given):
    noise = np.random.default_rng(0).standard_normal(200)
    table = chain.assign(w=noise, sum=chain.z + noise)
    same(linear(table, given=given), linear(table, given=["z", "w"]))


@conditional
def test_a_cause_that_repeats_the_restricted_model(chain, measure):
    for table, roles in ((chain.assign(x=chain.y), {}), (chain.assign(z=-chain.x), {"given": "z"})):
        value, _, pvalue, _ = result(measure(**XY, **roles), table)
        assert (value, pvalue) == (0, 1)


@every_measure
def test_an_exact_delayed_copy(chain, measure):
    value, _, pvalue, _ = result(measure(**XY), chain.assign(y=chain.x.shift(1)))
    assert pvalue == 1 / 50
    assert value == np.inf if measure in (Geweke, SpectralGeweke) else value > 0.02


def test_an_effect_that_its_own_past_determines(chain):
    assert linear(chain.assign(y=np.sin(np.arange(200))), lags=2)[:2] == (0, 1)


@every_measure
def test_many_ties(measure):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 2)).round() * (rng.random((400, 2)) < 0.2)
    value, _, pvalue, _ = result(measure(cause=0, effect=1), X)
    assert abs(value) < 0.2
    assert pvalue > 0.02


@conditional
@pytest.mark.parametrize("n_rows", [12, 25])
def test_automatic_lags_leave_degrees_of_freedom(chain, measure, n_rows):
    fitted = PermutationTest(measure(**XY, given="z")).fit(chain[:n_rows]).estimator_
    assert 3 * fitted.lag_plan_.null <= fitted.n_samples_ / 3 + 1
    assert np.isfinite(fitted.measure_)


@pytest.mark.parametrize(
    "month",
    [
        lambda dates: dates.month,
        lambda dates: dates.month.astype(float),
        lambda dates: dates.month_name(),
        lambda dates: pd.Categorical(dates.month),
    ],
)
def test_categories_are_one_hot_encoded(chain, month):
    dummies = pd.get_dummies(chain.index.month, prefix="m").set_axis(chain.index)
    expected = linear(chain.join(dummies), controls=list(dummies), lags=2)
    same(linear(chain.assign(month=month(chain.index)), controls="month", lags=2), expected)


def test_a_control_of_misread_numbers_is_refused(chain):
    with pytest.raises(ValueError, match="'z' holds text"):
        linear(chain.assign(z=chain.z.map("{:.3f}%".format)), controls="z")


@pytest.mark.parametrize(
    ("estimator", "n_rows", "remedy"),
    [
        (Geweke(lags=2000), 100_000, "Use lags=1342"),
        (KernelGeweke(max_rank=None), 100_000, "max_rank='auto'"),
        (HSIC(max_rank=10**6), 100_000, "max_rank='auto'"),
        (HSNCIC(max_rank=None), 100_000, "max_rank='auto'"),
        (PredictiveCausality(), 100_000, "Use KernelGeweke"),
        (TransferEntropy(lags=20), 100_000, "fewer lags"),
        (TransferEntropy(method="bins", bins=10**9), 2000, "2000 at most"),
        (PermutationTest(Geweke(), n_permutations=10**10), 100, "100,000,000 at most"),
    ],
)
def test_jobs_past_a_limit_are_refused(estimator, n_rows, remedy):
    X = np.random.default_rng(0).standard_normal((n_rows, 2))
    with pytest.raises(ValueError, match=remedy):
        estimator.fit(X[:, :1], X[:, 1])


@pytest.mark.parametrize("dated", [True, False])
def test_empty_weekends_are_named(chain, dated):
    table = chain.set_axis(pd.bdate_range("2020-01-01", periods=200)).asfreq("D")
    table = table if dated else table.reset_index(drop=True)
    for estimator in (Geweke(**XY), HSNCIC(**XY), Geweke(lags=5, **XY), CausalityNetwork()):
        with pytest.raises(ValueError, match=r"After every 5 rows come 2.*Drop them"):
            estimator.fit(table)
    assert linear(table, lags=1)[2] == 200 - 41


def test_one_empty_row_still_separates_recordings():
    trials = np.random.default_rng(0).standard_normal((300, 7, 2))
    trials[:, 2:, 1] += trials[:, :-2, 0]
    trials[:, -1] = np.nan
    fitted = Geweke(cause=0, effect=1).fit(trials.reshape(-1, 2))
    assert (fitted.lags_, fitted.pvalue_ < 1e-9) == (2, True)


@every_measure
def test_series_that_share_no_row(chain, measure):
    odd = np.arange(200) % 2 == 1
    with pytest.raises(ValueError, match=r"No row holds both 'y' and 'x'.*time zone"):
        measure(**XY).fit(chain.assign(x=chain.x[odd], y=chain.y[~odd]))


def test_continuous_values_are_no_symbols(chain):
    with pytest.raises(ValueError, match="method='bins' or method='knn'"):
        TransferEntropy(method="discrete", **XY).fit(chain)
    assert TransferEntropy(method="discrete", **XY).fit(chain.round() / 2).measure_ > 0
