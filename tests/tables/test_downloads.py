"""Tables as people download them, through every kind of estimator."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    CausalSelector,
    DelayScan,
    FormulaSearch,
    Geweke,
    KernelGeweke,
    PermutationTest,
    PredictiveCausality,
    RollingWindow,
    SpectralGeweke,
    TransferEntropy,
)
from sklearn_causality._tables.table import Table
from sklearn_causality._tables.timeline import read_timeline
from sklearn_causality.preprocessing import Difference, Lagged, LogReturns, stack_trials

N = 96
ROWS = np.arange(N)
MONTHS = pd.date_range("1999-01-01", periods=N, freq="MS")
DAYS = pd.bdate_range("1999-01-04", periods=N)
HOURS = pd.date_range("1999-01-04", periods=N, freq="7h")
YEARS = pd.date_range("1920-01-01", periods=N, freq="YS")
QUARTERS = pd.date_range("1990-01-01", periods=N, freq="QS")
MINUTES = pd.date_range("1970-01-01 09:00", periods=N, freq="5min")


@pytest.fixture
def plain():
    """Positive series in which x drives y, with no dates."""
    x, noise = np.random.default_rng(0).standard_normal((2, N))
    return pd.DataFrame({"x": 9 + x, "y": 9 + np.roll(x, 1) + noise / 2})


def backward(frame):
    return frame[::-1].reset_index(drop=True)


def polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


def measures(x="x", y="y", **roles):
    roles |= {"cause": x, "effect": y, "lags": 1}
    kinds = (Geweke, SpectralGeweke, HSIC, HSNCIC, TransferEntropy)
    return [
        *(kind(**roles) for kind in kinds),
        KernelGeweke(alpha=1.0, gamma=0.2, **roles),
        PredictiveCausality(Ridge(), **roles),
    ]


def estimators(x="x", y="y", **roles):
    """Every measure, analysis and transformer that can be told which columns to use."""
    measure = Geweke(cause=x, effect=y, lags=1, **roles)
    return [
        *measures(x, y, **roles),
        PermutationTest(measure),
        RollingWindow(measure, window=20, step=10),
        DelayScan(measure, delays=2),
        *(
            make_pipeline(kind(columns=[x, y], **roles), clone(measure))
            for kind in (Difference, LogReturns)
        ),
    ]


def outcome(estimator, X, y=None):
    fitted = clone(estimator).fit(X, y)
    fitted = fitted[-1] if hasattr(fitted, "steps") else fitted
    return fitted.measures_ if hasattr(fitted, "measures_") else fitted.measure_


def agree(first, X, second, clean):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(outcome(one, X), outcome(other, clean), 1e-7, err_msg=repr(one))


def linear(X, **roles):
    return Geweke(cause="x", effect="y", lags=1, **roles).fit(X).measure_


def timeline(X, time=None):
    return read_timeline(Table(X), time, None)


UNREAD = {
    "years as text": {"a": YEARS.strftime("%Y")},
    "years": {"a": YEARS.year},
    "every fifth year": {"a": 1550 + 5 * ROWS},
    "decimal years": {"a": (1999 + ROWS / 12).round(2)},
    "labelled years": {"a": YEARS.strftime("%Y [YR%Y]")},
    "packed months": {"a": MONTHS.strftime("%Y%m")},
    "packed month numbers": {"a": MONTHS.strftime("%Y%m").astype(int)},
    "half years": {"a": [f"{1960 + row // 2}-S{row % 2 + 1}" for row in ROWS]},
    "weeks": {"a": [f"{2019 + row // 52}-W{row % 52 + 1}" for row in ROWS]},
    "quarter first": {"a": [f"Q{date.quarter} {date.year}" for date in QUARTERS]},
    "chinese": {"a": [f"{date.year}年{date.month}月{date.day}日" for date in DAYS]},
    "spreadsheet days": {"a": (MONTHS - pd.Timestamp("1899-12-30")).days},
    "unix time": {"a": 1_700_000_000 + np.cumsum(ROWS * 37 % 50 + 1)},
    "seconds": {"a": ROWS / 250},
    "year and month": {"a": MONTHS.year, "b": MONTHS.month},
    "year and month's name": {"a": MONTHS.year, "b": MONTHS.strftime("%b")},
    "year and period": {"a": MONTHS.strftime("%Y"), "b": MONTHS.strftime("M%m")},
    "year, month and day": {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
    "day and hour": {"a": ROWS // 12, "b": ROWS % 12},
}


@pytest.mark.parametrize("columns", UNREAD.values(), ids=UNREAD)
@pytest.mark.parametrize("library", [pd.DataFrame, polars])
def test_a_falling_time_is_refused_until_it_is_named(plain, columns, library):
    table, expected = plain.assign(**columns), linear(plain)
    with pytest.raises(ValueError, match=r"runs backward.*Sort.*time='(a|month)'"):
        linear(library(backward(table)))
    assert linear(library(table)) == expected
    assert linear(library(backward(table)), time=list(columns)) == expected


def test_every_estimator_refuses_a_falling_time_and_reads_a_named_one(plain):
    table, time = backward(plain.assign(year=MONTHS.year, month=MONTHS.month)), ["year", "month"]
    scaled = PermutationTest(make_pipeline(StandardScaler(), Geweke(cause=0, effect=1)))
    for estimator in [*estimators(), scaled, CausalityNetwork(), Lagged(), Difference()]:
        with pytest.raises(ValueError, match=r"'year'.*runs backward"):
            estimator.fit(table)
    with pytest.raises(ValueError, match="runs backward"):
        CausalSelector().fit(table.drop(columns="y"), table.y)
    with pytest.raises(ValueError, match="runs backward"):
        Geweke(cause=0, effect=1).fit(table.to_numpy())
    named = [*estimators(time=time), CausalityNetwork(Geweke(time=time))]
    agree(named, table, [*estimators(), CausalityNetwork()], plain)
    lagged = Lagged(time=time).fit_transform(table)
    pd.testing.assert_frame_equal(backward(lagged), Lagged().fit_transform(plain))


def test_falling_times_that_hide(plain):
    french = [f"{date.day} {('janv.', 'févr.')[date.month % 2]} {date.year}" for date in DAYS]
    stacked = plain.assign(a=np.tile(np.arange(2020, 2024), N // 4))
    one_reversed = plain.assign(a=np.r_[1900:1948, 1947:1899:-1], g=ROWS // 48)
    for table, roles in (
        (plain.assign(a=french), {}),
        (plain.assign(a=[*YEARS.strftime("%Y")[:-2], None, "Source: a bank"]), {}),
        (plain.assign(a=DAYS.strftime("%d-%b")), {}),
        (plain.assign(a=MONTHS.strftime("%b.é-%y")), {}),
        (stacked, {}),
        (stacked.assign(g=ROWS // 4), {"groups": "g"}),
        (one_reversed, {"groups": "g"}),
        (plain.assign(a=YEARS.year), {"controls": "a"}),
        (plain.assign(month=MONTHS.month), {"controls": "month"}),
    ):
        with pytest.raises(ValueError, match="runs backward"):
            linear(backward(table), **roles)


NO_TIME = {
    "a price": 100 * np.exp(-np.cumsum(ROWS * 7 % 5 + 1) / 500),
    "a price on a line": np.linspace(100, 50, N),
    "a rounded price": np.linspace(100, 80, N).round(),
    "a price near 2000": 2050 - np.cumsum(ROWS * 7 % 5 + 1),
    "a price as text": [f"{price:.2f}" for price in np.linspace(1999, 1800, N)],
    "a price with a comma": [f"{price:.2f}".replace(".", ",") for price in 1999 - ROWS**1.1],
    "a rate that is cut": 5 - ROWS // 20 / 4,
    "a flag": (ROWS < 40).astype(int),
    "a population": 9_000_000 - np.cumsum(ROWS * 37 % 50 + 1),
    "ages": ["10-20", "20-30"] * (N // 2),
    "months": MONTHS.month,
    "names of months": MONTHS.month_name(),
    "notes": ["lot 5 of 2019", "50% off"] * (N // 2),
    "the day of the download": ["15/03/24 23:00:00"] * N,
}


@pytest.mark.parametrize("column", NO_TIME.values(), ids=NO_TIME)
def test_other_unused_columns_are_no_sign_of_time(plain, column):
    assert linear(plain.assign(a=column)) == linear(polars(plain.assign(a=column))) == linear(plain)


def test_an_index_of_line_numbers_does_not_hide_falling_years(plain):
    with pytest.raises(ValueError, match=r"'year'.*runs backward"):
        linear(backward(plain.assign(year=YEARS.year)).rename_axis("line"))


def test_an_empty_date_column_is_no_time(plain):
    assert linear(backward(plain.assign(a=DAYS, b=pd.NaT))) == linear(plain)


def test_row_numbers_may_fall_where_the_years_rise(plain):
    assert linear(plain.assign(row=ROWS[::-1], year=YEARS.year)) == linear(plain)


@pytest.mark.parametrize("form", ["%Y", "YR%Y", "%Y [YR%Y]", "%Y-S1", "%Y01"])
def test_a_transposed_table(plain, form):
    wide = plain.set_axis(YEARS.strftime(form)).T
    assert linear(wide.T[::-1]) == linear(wide.T) == linear(plain)


def test_levels_of_the_index(plain):
    split = plain.set_axis(pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month]))
    assert linear(split) == linear(plain)
    for table in (split, plain.set_axis(MONTHS.strftime("%Y%m").astype(int))):
        with pytest.raises(ValueError, match=r"falls from.*sort_index"):
            linear(table[::-1])
    time = ["year", "month"]
    assert linear(split.rename_axis(time)[::-1], time=time) == linear(plain)


@pytest.mark.parametrize("ids", [[7, 8], [2001, 2002], ["a", "b"]])
@pytest.mark.parametrize("dates", [DAYS[:48], range(1950, 1998), range(48)])
def test_a_panel_index_needs_groups(plain, ids, dates):
    panel = plain.set_axis(pd.MultiIndex.from_product([ids, dates], names=["id", "when"]))
    for table in (panel, panel.swaplevel().sort_index()):
        for estimator in (Geweke(effect="y"), CausalityNetwork(), Difference()):
            with pytest.raises(ValueError, match="as groups"):
                estimator.fit(table)
    assert linear(panel[::-1], groups="id") == linear(plain.assign(g=ROWS // 48), groups="g")
    assert linear(panel[:48]) == linear(plain[:48])


@pytest.mark.parametrize(
    ("dates", "form"),
    [
        *(
            (DAYS, form)
            for form in (
                *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", " %Y-%m-%d ", "%d %b %Y"),
                *("%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%B %d, %Y", "%a, %d %b %Y", "%d%b%Y"),
            )
        ),
        *((MONTHS, form) for form in ("%Y-%m", "%YM%m", "%Y %b", "%b-%y", "%B %Y", "%m/%Y")),
        *(
            (HOURS, form)
            for form in ("%Y-%m-%dT%H:%MZ", "%m/%d/%Y %I:%M %p", "%d/%m/%Y %H:%M:%S.%f")
        ),
        *((MINUTES, form) for form in ("%H:%M", "%I:%M %p")),
        (YEARS, "%d/%m/%Y"),
        (QUARTERS, "%YQ"),
        (QUARTERS, "%Y-Q"),
        (QUARTERS, "%Y:Q"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_date_text_with_one_reading(plain, dates, form):
    texts = dates.strftime(form) + (dates.quarter.astype(str) if form.endswith("Q") else "")
    table = backward(plain.assign(a=texts))
    for X in (table, table.set_index("a"), table.astype({"a": "category"}), polars(table)):
        np.testing.assert_array_equal(timeline(X).times, dates)


def test_an_array_reads_only_dates_that_start_with_the_year(plain):
    X = backward(plain.assign(a=DAYS.strftime("%Y/%m/%d"))).to_numpy()
    np.testing.assert_array_equal(timeline(X).times, DAYS)
    with pytest.raises(ValueError, match="Parse the dates"):
        timeline(plain.assign(a=DAYS.strftime("%d %b %Y")).to_numpy())


@pytest.mark.parametrize(
    ("column", "time", "message"),
    [
        (MONTHS.strftime("%d/%m/%Y"), None, "two readings: '01/02/1999'"),
        ([*DAYS.strftime("%Y-%m-%d")[1:], "Source: a bank"], None, "'Source: a bank'.*notes"),
        (["spring", "autumn"] * (N // 2), "a", "order in time of 'a' is unknown"),
        (MONTHS.year, "a", "repeated: row 1 has 1999 after 1999.*give time a list"),
        (MONTHS.year, ["b", "a"], "slowest column comes first"),
        (np.nan, "a", "all missing"),
        (MONTHS.year, [], "empty list"),
    ],
)
def test_faults_of_the_time_are_named(plain, column, time, message):
    table = plain.assign(a=column, b=MONTHS.month)
    for X in (table, polars(table)):
        with pytest.raises(ValueError, match=message):
            linear(X, time=time)


def test_several_columns_give_one_time(plain):
    table = plain.assign(year=MONTHS.year, month=MONTHS.month)
    np.testing.assert_allclose(timeline(table, ["year", "month"]).times, 1999 + ROWS / 12)
    measure = Geweke(cause="x", effect="y", time=["year", "month"])
    search = GridSearchCV(measure, {}, cv=TimeSeriesSplit(2), error_score="raise")
    with pytest.raises(ValueError, match="Sort X by date"):
        search.fit(backward(table))
    for clock in (HOURS.strftime("%H:%M"), HOURS.time, HOURS.hour, HOURS - HOURS.normalize()):
        table = backward(plain.assign(day=HOURS.strftime("%Y-%m-%d"), clock=clock))
        np.testing.assert_array_equal(timeline(table, ["day", "clock"]).times, HOURS)


def test_the_time_zone_is_known(plain):
    dates = DAYS.tz_localize("Asia/Tokyo")
    table = plain.assign(a=dates)
    zoned = pl.col("a").dt.replace_time_zone("Asia/Tokyo")
    in_polars = polars(plain).with_columns(a=pl.Series(DAYS.to_numpy())).with_columns(zoned)
    for X in (table, table.set_index("a"), in_polars):
        assert timeline(X).zone == "Asia/Tokyo"
        np.testing.assert_array_equal(timeline(X).times, dates.tz_convert(None))
    assert timeline(plain.set_axis(DAYS)).zone is None


def test_masked_cells_are_missing(plain):
    hidden = (ROWS % 30 == 7)[:, None] & [True, False]
    whole = (100 * plain).round().to_numpy()
    masked = np.ma.masked_equal(np.where(hidden, -999, whole).astype(int), -999)
    gaps = np.where(hidden, np.nan, whole)
    every = [*estimators(0, 1), CausalityNetwork()]
    agree(every, masked, every, gaps)
    assert outcome(Geweke(), whole[:, 1:], masked[:, 0]) == outcome(
        Geweke(), whole[:, 1:], gaps[:, 0]
    )
    with pytest.warns(UserWarning, match="missing values"):
        formulas = {FormulaSearch().fit(X, whole[:, 1]).formula() for X in (masked, gaps)}
    assert len(formulas) == 1
    with pytest.raises(ValueError, match="missing value"):
        FormulaSearch().fit(whole, masked[:, 0])


class Labelled:
    """What matters of an xarray.DataArray: NumPy can read it, and would drop its dates."""

    coords = None

    def __array__(self, dtype=None, copy=None):
        return np.ones((N, 2))


def test_other_containers_are_refused(plain):
    trials = np.ones((3, 2, N))
    for X, message in (
        (Labelled(), "to_pandas"),
        (polars(plain).lazy(), "collect"),
        (plain.to_dict("list"), "pandas.DataFrame"),
        (plain.to_records(), "pandas.DataFrame"),
        (trials, "stack_trials"),
        (trials.tolist(), "stack_trials"),
        ([trials[0], trials[1, :, :50]], "stack_trials"),
        ([plain, plain], "stack_trials"),
    ):
        for estimator in (*estimators(0, 1), CausalityNetwork(), Lagged()):
            with pytest.raises(ValueError, match=message):
                estimator.fit(X)
        for estimator in (FormulaSearch(), CausalSelector()):
            with pytest.raises(ValueError, match=message):
                estimator.fit(X, plain.y)
    with pytest.raises(ValueError, match=r"y is of type .*Labelled.*to_pandas"):
        Geweke().fit(plain, Labelled())


def test_dask_frames_are_refused(plain):
    pytest.importorskip("pyarrow")
    lazy = pytest.importorskip("dask.dataframe").from_pandas(plain)
    for X, y in ((lazy[["x"]], plain.y), (lazy.x, plain.y), (plain[["x"]], lazy.y)):
        with pytest.raises(ValueError, match="compute"):
            Geweke().fit(X, y)


def test_two_series(plain):
    dated = plain.set_axis(DAYS)[::-1]
    measure = Geweke(lags=1)
    for estimator in (
        *measures(None, None),
        PermutationTest(measure),
        RollingWindow(measure, window=40, step=20),
        DelayScan(measure, delays=2),
        CausalSelector(),
    ):
        expected = outcome(estimator, plain[["x"]], plain.y)
        for x, y in ((dated.x, dated.y), polars(plain)):
            np.testing.assert_allclose(outcome(estimator, x, y), expected)
    assert measure.fit(dated.x, dated.y).link_ == "x → y"
    assert list(Lagged().fit_transform(dated.x)) == ["x_lag1"]
    assert list(FormulaSearch().fit(plain.x, plain.y).feature_names_in_) == ["x"]


def test_columns_of_lists_are_never_read(plain):
    nested = {"a": [[row, 1] for row in range(N)], "b": [{"day": -row} for row in range(N)]}
    arrays = plain.assign(**nested, c=list(np.ones((N, 2))))
    fixed = polars(plain.assign(**nested)).with_columns(c=pl.col("a").list.to_array(2))
    for table in (arrays, fixed):
        agree(estimators(), table, estimators(), plain)
        assert list(Difference().fit_transform(table)["a"][3]) == [3, 1]
        for estimator in (Geweke(effect="y"), CausalityNetwork(), Lagged()):
            with pytest.raises(ValueError, match="'a' holds lists"):
                estimator.fit(table)
        with pytest.raises(ValueError, match="'a' holds lists"):
            FormulaSearch().fit(table, plain.y.to_numpy())


@pytest.mark.parametrize("effect", [["y"], ("x", "y"), np.array(["x", "y"])])
def test_a_list_as_effect(plain, effect):
    for measure in measures(None, effect):
        with pytest.raises(ValueError, match=r"one effect.*CausalityNetwork"):
            PermutationTest(measure).fit(plain)


@pytest.mark.parametrize("output", [None, "pandas"])
def test_two_level_names(plain, output):
    x, y = names = pd.MultiIndex.from_product([["Close"], ["x", "y"]], names=["Price", "Ticker"])
    table = plain.set_axis(names, axis=1).set_axis(DAYS.rename("Date"))[::-1]
    with config_context(transform_output=output or "default"):
        agree(estimators(x, y), table, estimators(), plain)
        agree(estimators(x, y, time="Date"), table.reset_index(), estimators(), plain)
    changes = Difference().set_output(transform=output).fit_transform(table)
    pd.testing.assert_frame_equal(changes, table.diff(-1))
    lagged = Lagged().set_output(transform=output).fit_transform(table)
    expected = table.shift(-1).rename(columns="{}_lag1".format, level=1)
    pd.testing.assert_frame_equal(lagged, expected)
    assert FormulaSearch().fit(table[[x]], table[[y]].squeeze()).predict(table[[x]]).shape == (N,)
    with pytest.raises(ValueError, match=r"\('Close', 'z'\) is not a column"):
        Geweke(cause=("Close", "z"), effect=y).fit(table)


def test_cumulative_counts_beside_dates_are_series(plain):
    table = plain.set_axis(MONTHS)
    rare = np.cumsum(ROWS % 7 < 3)
    for name, counts in (("a", ROWS + rare // 3), ("a", 1900 + rare), ("cases_to_date", ROWS**2)):
        assert len(CausalityNetwork().fit(table.assign(**{name: counts})).names_) == 3
        assert len(Difference().fit(table.assign(**{name: counts})).columns_) == 3
    for name, counter in (
        ("a", ROWS),
        ("a", MONTHS.year),
        ("a", MONTHS.as_unit("s").astype("int64")),
        ("Unnamed: 0", ROWS + rare // 3),
    ):
        with pytest.raises(ValueError, match="counts rows or dates"):
            CausalityNetwork().fit(table.assign(**{name: counter}))


def test_transformers_that_never_see_the_dates(plain):
    table = plain.assign(date=DAYS)
    lagged = make_column_transformer((Lagged(), ["x"]), ("passthrough", ["y"]))
    pipeline = make_pipeline(lagged, Geweke(cause=0, effect=1, lags=1))
    for analysis in (PermutationTest(pipeline), RollingWindow(pipeline, window=40, step=20)):
        np.testing.assert_allclose(outcome(analysis, backward(table)), outcome(analysis, table))
    dated = plain.set_axis(DAYS)
    for step in (Lagged(), Difference()):
        pipeline = make_pipeline(StandardScaler(), step).fit(dated[["x"]], dated.y)
        with pytest.raises(ValueError, match="dates of y are newest first"):
            pipeline.fit(dated[["x"]][::-1], dated.y[::-1])


@pytest.mark.parametrize("transformer", [Difference(), LogReturns(), Lagged()])
def test_polars_gets_nulls(plain, transformer):
    converting = clone(transformer).set_output(transform="polars")
    for step, X in ((transformer, polars(plain)), (converting, plain.to_numpy())):
        result = clone(step).fit_transform(X)
        assert result.null_count().row(0) == (1, 1)
        assert result.shape == (N, 2)


def test_a_conversion_that_loses_falling_dates_is_refused(plain):
    table = polars(plain).with_columns(a=pl.Series(list(DAYS.date)))[::-1]
    assert isinstance(Lagged().fit(table).transform(table), pl.DataFrame)
    with config_context(transform_output="pandas"), pytest.raises(ValueError, match="would lose"):
        Lagged().fit(table).transform(table)
    with pytest.raises(ValueError, match="would lose"):
        clone(Lagged().set_output(transform="pandas")).fit_transform(table)


def test_dates_of_python_and_durations(plain):
    for column in (list(DAYS.date), [datetime.timedelta(hours=int(row)) for row in ROWS]):
        table = backward(plain.assign(a=pd.Series(column, dtype=object)))
        assert linear(table, time="a") == linear(plain)


def test_stacked_trials(plain):
    expected = plain.assign(trial=ROWS // 24)
    epochs = plain.to_numpy().reshape(4, 24, 2).transpose(0, 2, 1)
    for trials, axis in (
        (epochs, -1),
        (epochs.transpose(0, 2, 1), 1),
        (epochs.transpose(2, 0, 1), 0),
        (list(epochs), -1),
        ([trial.T for trial in epochs], 0),
        ([pd.DataFrame(trial.T) for trial in epochs], -1),
    ):
        table = stack_trials(trials, axis, names=["x", "y"])
        pd.testing.assert_frame_equal(table.reset_index(drop=True), expected)
    assert Geweke(effect="y", groups="trial", lags=2).fit(table).n_samples_ == 4 * 22
    assert stack_trials([polars(plain)[:24], polars(plain)[24:48]]).equals(polars(expected)[:48])
    ragged = stack_trials([epochs[0], np.ma.masked_less(epochs[1, :, :5], 99)])
    assert ragged.count().to_dict() == {"x0": 24, "x1": 24, "trial": 29}


@pytest.mark.parametrize(
    ("trials", "options", "message"),
    [
        (np.ones((2, 9)), {}, "three axes"),
        ([], {}, "no trials"),
        ([np.ones((9, 2)), np.ones((8, 2))], {}, "Trial 1 has other channels.*time_axis"),
        ([np.ones((9, 2))], {"time_axis": 1}, "0 or -1 for a list"),
        (np.ones((3, 2, 9)), {"time_axis": 3}, "time_axis"),
        (np.ones((3, 2, 9)), {"names": ["a"]}, "2 different names"),
        (np.ones((3, 2, 9)), {"names": ["a", "trial"]}, "2 different names"),
        (Labelled(), {}, "to_pandas"),
    ],
)
def test_faults_of_trials_are_named(trials, options, message):
    with pytest.raises(ValueError, match=message):
        stack_trials(trials, **options)
