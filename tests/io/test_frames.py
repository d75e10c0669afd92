import json
from dataclasses import fields
from datetime import date, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import steadycast as sc
from steadycast.core.panel import TIME, Panel
from steadycast.io.reader import load_panel

MONTHS = pd.date_range("2020-01", periods=4, freq="MS")
TIMES = {
    "ns": MONTHS.as_unit("ns"),
    "s": MONTHS.as_unit("s"),
    "zone": MONTHS.tz_localize("America/Sao_Paulo"),
    "utc": MONTHS.tz_localize("UTC"),
    "offset": MONTHS.tz_localize(timezone(timedelta(hours=5, minutes=30))),
    "dates": MONTHS.date,
    "int16": np.arange(4, dtype=np.int16),
}
PANDAS_TIMES = TIMES | {
    "months": MONTHS.to_period("M"),
    "fiscal quarters": pd.period_range("2020Q1", periods=4, freq="Q-MAR"),
    "weeks": pd.period_range("2020-01-01", periods=4, freq="W"),
    "years": pd.period_range("2020", periods=4, freq="Y"),
    "arrow dates": pd.array(MONTHS.date, dtype="date32[pyarrow]"),
    "nullable": pd.array(range(4), dtype="Int64"),
}


def round_trip(data, **options):
    panel = load_panel(data, **options)
    series = np.repeat(np.arange(len(panel)), panel.lengths)
    positions = np.arange(len(series)) - panel.offsets[series]
    return panel.export(panel.table(series, {TIME: positions, "y": panel.values}))


def frame_of(times=MONTHS, ids=("a", "b"), dtype=None):
    parts = [pd.DataFrame({"unique_id": key, "ds": times, "y": np.arange(4.0)}) for key in ids]
    frame = pd.concat(parts, ignore_index=True)
    return frame.astype({"unique_id": dtype}) if dtype else frame


@pytest.mark.parametrize("kind", PANDAS_TIMES)
def test_pandas_times_come_back_in_their_type(kind):
    frame = frame_of(PANDAS_TIMES[kind])

    assert_frame_equal(round_trip(frame), frame)


@pytest.mark.parametrize(
    ("ids", "dtype"),
    [
        ("ab", object),
        ("ab", "string"),
        ("ab", "category"),
        ("ab", pd.CategoricalDtype(["z", "b", "a"], ordered=True)),
        ((2, 10), "category"),
        ((2, 10), "uint8"),
        ((2, 10), "Int32"),
        ((2, 10), object),
        ((0.5, 2.0), None),
        ((False, True), None),
    ],
)
def test_pandas_ids_come_back_in_their_type(ids, dtype):
    frame = frame_of(ids=ids, dtype=dtype)

    assert_frame_equal(round_trip(frame[::-1]), frame)


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("ids", [pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_arrow_tables_come_back_in_their_types(kind, ids):
    table = pa.table(frame_of(TIMES[kind])).replace_schema_metadata()
    table = table.set_column(0, "unique_id", table[0].cast(pa.string()).cast(ids))

    result = round_trip(table)

    assert result.schema == table.schema
    assert result.to_pylist() == table.to_pylist()


@pytest.mark.parametrize("ids", [pl.String, pl.Categorical, pl.Enum(["b", "a"])])
@pytest.mark.parametrize("times", [pl.Date, pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo")])
def test_polars_frames_come_back_in_their_types(ids, times):
    frame = pl.from_pandas(frame_of()).cast({"unique_id": ids, "ds": times})

    result = round_trip(frame.reverse().lazy())

    assert result.schema == frame.schema
    assert result.equals(frame)


def test_times_that_outgrow_their_type_are_not_wrapped():
    for times, ahead, last in [
        (np.arange(4, dtype=np.int8), 300, "300"),
        (TIMES["ns"], 3600, "2320"),
    ]:
        for frame in (frame_of(times), pl.from_pandas(frame_of(times))):
            panel = load_panel(frame)
            table = panel.export(panel.table(np.array([0]), {TIME: np.array([ahead])}))
            assert str(table["ds"][0]).startswith(last)


def test_indexes_hold_times_and_ids():
    frame = frame_of()
    alone = frame[:4].drop(columns="unique_id")

    assert_frame_equal(round_trip(frame.set_index(["unique_id", "ds"])), frame)
    assert_frame_equal(round_trip(pd.Series(np.arange(4.0), MONTHS)), alone)
    assert_frame_equal(round_trip(pd.DataFrame({"y": np.arange(4.0)}, MONTHS)), alone)
    assert load_panel(
        frame.pivot(index="unique_id", columns="ds", values="y")
    ).lengths.tolist() == [4, 4]


def test_row_numbers_left_by_sorting_are_not_times():
    assert_array_equal(load_panel(pd.Series([5.0, 6, 7], index=[2, 1, 0])).values, [5, 6, 7])
    assert_array_equal(
        load_panel(pd.Series([5.0, 6, 7], index=[0, 1, 3])).values, [5, 6, np.nan, 7]
    )


def test_text_in_frames_gets_the_care_of_a_file():
    dates = pd.date_range("2020-01", periods=14, freq="MS")
    frame = pd.DataFrame(
        {
            "Date": dates.strftime("%m/%d/%Y"),
            "Sales": ["1,200.5", Decimal(3), 4, None, "n/a", *"123456789"],
        }
    )

    table = sc.read(frame)

    assert list(table["ds"]) == list(dates)
    assert_array_equal(table["y"][:6], [1200.5, 3, 4, np.nan, np.nan, 1])


def test_columns_of_other_types_are_left_alone():
    frame = pl.DataFrame({"t": [1, 2, 3], "v": [5.0, 7, 6], "tags": [[1], [2], []], "ok": True})

    assert_array_equal(load_panel(frame).values, [5, 7, 6])


def test_a_saved_index_is_not_a_target():
    frame = pl.read_csv(b",date,n\n0,2020-01,5\n1,2020-02,7\n2,2020-03,6")

    assert_array_equal(load_panel(frame).values, [5, 7, 6])


def test_packed_months_are_not_counts():
    table = sc.read(pl.DataFrame({"ds": [201911, 201912, 202001], "y": [1, 2, 3]}))

    assert table["ds"][-1] == date(2020, 1, 1)


def test_blanks_are_trimmed_in_front_and_kept_behind():
    frame = pl.DataFrame({"ds": range(5), "y": [None, 1, None, 3, None], "x": range(5)})

    panel = load_panel(frame, regressors="x")

    assert_array_equal(panel.values, [1, np.nan, 3, np.nan])
    assert_array_equal(panel.regressors[:, 0], [1, 2, 3, 4])
    assert panel.calendar.text(0, 0) == "1"


def test_bad_members_cost_the_others_nothing():
    frame = frame_of(ids="abcd")
    frame.loc[frame["unique_id"] == "a", "y"] = np.nan
    frame.loc[9, "y"] = np.inf
    panel = load_panel(frame)

    with pytest.warns(sc.SeriesWarning, match="3 of 4") as caught:
        failures = panel.report_failures({3: "no fit"})

    assert len(caught) == 1
    assert failures["unique_id"].to_list() == ["a", "c", "d"]
    assert "infinite at 2020-02-01" in failures["error"][1]
    assert panel.lengths.tolist() == [0, 4, 0, 4]
    assert set(panel.take(np.array([2, 1, 2])).problems) == {0, 2}
    with pytest.raises(sc.InputError, match="All 4 series failed"):
        panel.report_failures({1: "no fit", 3: "no fit"})


def test_a_panel_is_plain_data():
    panel = load_panel(frame_of(TIMES["zone"], dtype="category"))

    for owner in (panel, panel.calendar):
        for field in fields(owner):
            value = getattr(owner, field.name)
            if field.name == "ids" or isinstance(value, np.ndarray):
                assert np.asarray(value).dtype != object
            elif field.name != "calendar":
                json.dumps(value)


def test_the_callers_data_is_never_shared():
    y = np.arange(4.0)

    for data in (y, pd.Series(y, copy=False), pl.DataFrame({"y": y})):
        values = load_panel(data).values
        assert values.flags.writeable and not np.shares_memory(values, y)


def test_arrays_take_regressors_by_name():
    panel = Panel.from_arrays([np.nan, 1, 2], pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}))

    assert panel.regressor_names == ("a", "b")
    assert_array_equal(panel.regressors, [[2, 5], [3, 6]])


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (np.ones((3, 2)), {}, "1-D"),
        ([1, np.inf], {}, "infinite"),
        ([], {}, "no values"),
        (["a"], {}, "numbers"),
        (None, {}, "give a path"),
        (3.5, {}, "give a path"),
        (frame_of(), {"target": "sales"}, "no target column 'sales'; the columns are"),
        (frame_of(), {"regressors": "y", "target": "y"}, "two roles"),
        (frame_of(), {"freq": "fortnightly"}, "freq is"),
        (frame_of(), {"aggregate": "total"}, "aggregate is"),
        (frame_of(), {"taget": "y"}, "no option 'taget'"),
        (frame_of()[:0], {}, "no rows"),
        (frame_of([*MONTHS[:3], None]), {}, "row 3: the time is blank"),
    ],
)
def test_refusals(data, options, words):
    with pytest.raises(sc.InputError, match=words):
        load_panel(data, **options)


@pytest.mark.parametrize("dtype", ["int64", "uint8", "Int32", "int64[pyarrow]", "float64"])
def test_whole_number_times_may_be_null_in_a_result(dtype):
    panel = load_panel(pd.DataFrame({"ds": range(4), "y": 1.5}).astype({"ds": dtype}))

    times = panel.export(pl.DataFrame({"ds": [2, None]}))["ds"]

    assert times[0] == 2
    assert times.isna().tolist() == [False, True]


def test_a_result_named_like_the_time_column_keeps_its_own_type():
    frame = pd.DataFrame({"term": pd.date_range("2020", periods=4), "y": 1.5})

    table = load_panel(frame).export(pl.DataFrame({"term": ["ar1"]}))

    assert table["term"].tolist() == ["ar1"]


@pytest.mark.parametrize(
    "convert",
    [lambda f: f, pl.DataFrame.to_arrow, lambda f: f.to_pandas(use_pyarrow_extension_array=True)],
)
def test_decimal_ids_and_times_keep_their_types(convert):
    types = {"unique_id": pl.Decimal(5, 1), "ds": pl.Decimal(9, 0)}
    frame = pl.DataFrame({"unique_id": [1.5] * 3 + [10.0] * 3, "ds": [1, 2, 3] * 2, "y": 1.0})

    found = pl.DataFrame(sc.forecast(convert(frame.cast(types)), 1, sc.Naive())).select(*types)

    assert found.schema == types
    assert found.rows() == [(1.5, 4), (10, 4)]
