"""Sales exports: whole periods, zeros, one present, and the updates that continue them."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.core.time.intake import Survey
from steadycast.io.appending import append_rows
from steadycast.io.reader import load_panel, survey_of

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")

WEEKLY = {"id": "sku", "target": "units", "freq": "W", "aggregate": "sum"}
MONDAY = datetime(2024, 1, 1)


def export(seed=0, days=70, start=MONDAY):
    """Four products, from one that sells all day to one that hardly does."""
    rng = np.random.default_rng(seed)
    sku = np.repeat(list("abcd"), [20 * days, days // 2, days // 8, 2])
    minutes = rng.integers(0, days, len(sku)) * 1440 + rng.integers(480, 1080, len(sku))
    when = np.datetime64(start, "us") + minutes.astype("m8[m]")
    units = rng.integers(1, 9, len(sku)).astype(float)
    return pl.DataFrame({"sku": sku, "when": when, "units": units}).sort("when")


def zero_filled(rows, last):
    """The weekly table, made by pandas."""
    parts = []
    for sku, own in rows.to_pandas().groupby("sku"):
        sums = own.groupby(own["when"].dt.to_period("W").dt.start_time)["units"].sum()
        weeks = pd.date_range(sums.index[0], last, freq="7D")
        parts += [(sku, week, sums.get(week, 0.0)) for week in weeks]
    return parts


def daily(first, last, freq="D", **columns):
    return pd.DataFrame({"ds": pd.date_range(first, last, freq=freq), "y": 1.0, **columns})


def test_transactions_are_zero_filled_from_each_first_sale_to_one_present():
    assert sc.read(export(), **WEEKLY).rows() == zero_filled(export(), "2024-03-04")


@pytest.mark.parametrize("extra", range(1, 7))
def test_an_unfinished_last_week_changes_no_forecast(extra):
    rows = export(days=70 + extra)
    whole = rows.filter(pl.col("when") < MONDAY + timedelta(70))

    with pytest.warns(sc.LeftOutWarning, match="unfinished last period from 2024-03-11") as caught:
        found = sc.forecast(rows, 2, sc.Naive(), **WEEKLY)

    assert caught[0].filename == __file__
    assert_frame_equal(found, sc.forecast(whole, 2, sc.Naive(), **WEEKLY))
    assert set(found["when"].dt.date()) == {date(2024, 3, 11), date(2024, 3, 18)}


def test_a_product_that_sold_only_in_the_unfinished_first_week_stays_in_the_plan():
    rows = export(start=MONDAY + timedelta(2), days=68)
    once = rows.head(1).with_columns(sku=pl.lit("z"))

    with pytest.warns(sc.LeftOutWarning, match="unfinished first period from 2024-01-01"):
        table = sc.read(pl.concat([rows, once]), **WEEKLY)

    assert table["ds"].min() == MONDAY + timedelta(7)
    assert table.filter(unique_id="z")["y"].to_list() == [0] * 9


def test_a_week_is_whole_once_the_shop_has_closed_for_it():
    rows = export().filter(pl.col("when").dt.weekday() <= 5)

    assert sc.read(rows, **WEEKLY)["ds"].max() == datetime(2024, 3, 4)


@pytest.mark.parametrize(
    ("step", "first", "last", "freq", "sums"),
    [
        ("MS", "2020-01", "2022-09", "Y", [12, 12]),
        ("ME", "2020-02", "2022-12-31", "Y", [12, 12]),
        ("QS", "2020-01", "2021-10", "Y", [4, 4]),
        ("D", "2023-01-02", "2024-12-31", "Y", [364, 366]),
        ("D", "2024-01-05", "2024-04-29", "M", [29, 31]),
        ("B", "2024-01-01", "2024-01-26", "W", [5, 5, 5, 5]),
        ("h", "2024-01-01 05:00", "2024-01-04 22:00", "D", [24, 24]),
        ("SMS", "2024-01-01", "2024-04-01", "M", [2, 2, 2]),
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_only_whole_periods_of_regular_rows_count(step, first, last, freq, sums, copies):
    rows = pd.concat([daily(first, last, step)] * copies)

    assert_array_equal(sc.read(rows, freq=freq, aggregate="sum")["y"] / copies, sums)


def test_monthly_rows_that_are_summed_over_shops_keep_their_last_month():
    rows = pd.concat([daily("2023-01", "2023-12", "MS")] * 2)

    for freq in (None, "M"):
        assert_array_equal(sc.read(rows, freq=freq, aggregate="sum")["y"], [2] * 12)


def test_a_gauge_that_was_down_leaves_gaps_unless_told_otherwise():
    rows = daily("2023-01-01", "2023-06-30")
    rows = rows[~rows.ds.between("2023-02-05", "2023-03-31")]

    with pytest.warns(sc.LeftOutWarning, match="missing='zero'"):
        panel = load_panel(rows, freq="M", aggregate="sum")

    assert not panel.transactions
    assert_array_equal(panel.values, [31, np.nan, np.nan, 30, 31, 30])
    zeros = load_panel(rows, freq="M", aggregate="sum", missing="zero")
    assert_array_equal(zeros.values, [31, 4, 0, 30, 31, 30])


def test_a_blank_is_never_zero_and_gaps_can_be_asked_for():
    rows = pl.DataFrame({"ds": [1, 1, 2, 5, 6], "y": [1.0, 2.0, None, 4.0, 5.0]})

    assert_array_equal(load_panel(rows, aggregate="sum").values, [3, np.nan, 0, 0, 4, 5])
    gaps = load_panel(rows, aggregate="sum", missing="gap")
    assert_array_equal(gaps.values, [3, np.nan, np.nan, np.nan, 4, 5])


def test_a_slow_movers_months_are_not_taken_for_quarters():
    rows = pd.concat(
        [
            daily("2023-01", "2023-12", "MS", unique_id="fast"),
            daily("2023-01", "2023-07", "QS", unique_id="slow"),
        ]
    )

    table = sc.read(rows, missing="zero", as_of="2023-12")

    assert table.y[table.unique_id == "slow"].tolist() == [1, 0, 0] * 3 + [0, 0, 0]


def test_an_empty_period_keeps_the_last_price():
    rows = pl.DataFrame({"ds": [1, 1, 2, 5], "y": 1.0, "price": [2.0, 4.0, 5.0, 6.0]})

    assert sc.read(rows, aggregate="sum", regressors="price")["price"].to_list() == [3, 5, 5, 5, 6]


@pytest.mark.parametrize(
    ("as_of", "start"),
    [
        ("2023-12-31", "2024-01"),
        ("2023-12-01", "2024-01"),
        ("2023-12-15", "2023-12"),
        ("2023Q3", "2023-10"),
        (date(2024, 2, 29), "2024-03"),
        (pd.Timestamp("2023-06-30"), "2023-07"),
    ],
)
def test_as_of_gives_every_series_one_present(as_of, start):
    ends = {"a": "2023-12", "b": "2023-04"}
    rows = pd.concat(daily("2022-01", last, "MS", unique_id=key) for key, last in ends.items())

    with pytest.warns(sc.LeftOutWarning, match="1 of 2 series end early"):
        sc.read(rows)
    assert sc.forecast(rows, 1, sc.Naive(), as_of=as_of).ds.tolist() == [pd.Timestamp(start)] * 2


@pytest.mark.parametrize("as_of", ["2024-02-18", datetime(2024, 2, 18), "2024-02-21", "2024-03-24"])
def test_as_of_cuts_an_export_or_runs_it_on(as_of):
    sunday = pd.offsets.Week(weekday=6).rollback(pd.Timestamp(as_of))
    known = export().filter(pl.col("when") < sunday + timedelta(1))

    assert sc.read(export(), as_of=as_of, **WEEKLY).rows() == zero_filled(known, sunday)


def test_since_leaves_out_earlier_rows():
    assert sc.read(daily("2023-01", "2023-12", "MS"), since="2023-10").y.size == 3
    assert sc.read([1.0, 2.0, 3.0, 4.0], since=2).rows() == [("y", 2, 3.0), ("y", 3, 4.0)]


def test_a_mistyped_year_does_not_become_everyones_present():
    slip = export().tail(1).with_columns(when=datetime(2042, 3, 1))

    with pytest.raises(sc.InputError, match=r"2042-03-01 lies far beyond.*as_of"):
        sc.read(pl.concat([export(), slip]), **WEEKLY)


def test_a_vast_gap_is_refused_at_once():
    rows = pl.DataFrame({"ds": [*range(60), *range(9_000_000, 9_000_060)], "y": 1.0})

    with pytest.raises(sc.InputError, match="none between 59 and 9000000"):
        sc.forecast(rows, 1)
    with pytest.raises(sc.InputError, match="nearly all without a row"):
        sc.read(rows.head(60), as_of=9_000_000)


def test_a_models_setting_is_not_taken_for_a_reading_option():
    with pytest.raises(sc.InputError, match=r"model=sc.Blend\(lower=0\)"):
        sc.forecast([1.0, 2.0], 1, lower=0)


def test_partitions_with_one_survey_read_as_the_whole_does():
    rows = export(days=73, start=MONDAY - timedelta(2))
    parts = rows.sort("sku").partition_by("sku")

    survey = Survey.merged(survey_of(part, **WEEKLY) for part in parts)

    tables = [sc.read(part, survey=survey, **WEEKLY) for part in parts]
    assert_frame_equal(pl.concat(tables), sc.read(rows, **WEEKLY))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 50),
    cuts=st.lists(st.integers(30 * 24, 69 * 24), min_size=1, max_size=3, unique=True),
    overlap=st.sampled_from([0, 2, 11, 99]),
)
def test_updates_cut_anywhere_add_up_to_the_whole_export(seed, cuts, overlap):
    rows, when = export(seed), pl.col("when")
    # A period counts as whole from its last day on, so the cuts fall between days.
    edges = sorted({MONDAY + timedelta(hours // 24) for hours in cuts})
    panel = load_panel(rows.filter(when < edges[0]), **WEEKLY)

    for start, stop in zip(edges, [*edges[1:], None], strict=True):
        part = rows.filter(when >= start - timedelta(overlap), when < (stop or datetime.max))
        panel = append_rows(panel, part, as_of=None if stop else "2024-03-10").panel

    assert sc.read(panel).rows() == zero_filled(rows, "2024-03-04")


@pytest.mark.parametrize("cut", [datetime(2024, 2, 14, 12), datetime(2024, 2, 18, 12)])
def test_an_export_that_stopped_at_noon_is_completed(cut):
    rows = export()
    panel = load_panel(rows.filter(pl.col("when") < cut), **WEEKLY)

    grown = append_rows(panel, rows.filter(pl.col("when") >= cut), as_of="2024-03-10").panel

    assert sc.read(grown).rows() == zero_filled(rows, "2024-03-04")


def test_a_series_absent_from_an_update_gets_zeros_unless_that_is_partial():
    rows, cut = export(), pl.col("when") < datetime(2024, 2, 26)
    panel, new = load_panel(rows.filter(cut), **WEEKLY), rows.filter(~cut, sku="a")

    alone, dated = (append_rows(panel, new, partial=x).panel for x in (True, False))

    assert (alone.lengths - panel.lengths).tolist() == [2] + [0] * (len(panel) - 1)
    assert (dated.lengths - panel.lengths).tolist() == [2] * len(panel)
    assert dated.values[-2:].tolist() == [0, 0]


def test_daily_rows_complete_a_month_one_at_a_time():
    rows = daily("2023-01-01", "2023-04-30")
    panel = load_panel(rows[:-3], freq="M", aggregate="sum")

    for day in (-3, -2, -1):
        assert len(panel.values) == 3
        panel = append_rows(panel, rows.iloc[[day]]).panel

    assert_array_equal(panel.values, [31, 28, 31, 30])


def test_a_held_row_is_contradicted_only_with_revise():
    rows = daily("2023-01-01", "2023-04-30")
    panel = load_panel(rows[:-5], freq="M", aggregate="sum")
    again = rows[-10:].assign(y=2.0)

    with pytest.raises(sc.InputError, match=r"2023-04-21 differ.*revise"):
        append_rows(panel, again)
    assert append_rows(panel, again, revise=True).panel.values[-1] == 40


@pytest.mark.parametrize("revise", [False, True])
@pytest.mark.parametrize("day", [14, 16, 47, 50])
def test_a_back_dated_order_is_added_once(day, revise):
    late = export().head(1).with_columns(when=MONDAY + timedelta(day, hours=7), units=100.0)
    rows, old = export(), pl.col("when") < MONDAY + timedelta(52)
    panel, new = load_panel(rows.filter(old), **WEEKLY), pl.concat([late, rows.filter(~old)])

    for _ in range(2):
        panel = append_rows(panel, new, revise, as_of="2024-03-10").panel

    assert sc.read(panel).rows() == zero_filled(pl.concat([late, rows]), "2024-03-04")


@pytest.mark.parametrize("whole_days", [False, True])
def test_an_export_made_again_corrects_and_cancels_orders(whole_days):
    rows = export().with_columns(pl.col("when").dt.truncate("1d" if whole_days else "1m"))
    panel, sku, number = load_panel(rows, **WEEKLY), pl.col("sku"), pl.int_range(pl.len())
    again = rows.filter((sku != "c") | (number.over("sku") != 4)).with_columns(
        units=pl.when(number == 900).then(77.0).otherwise("units")
    )
    recent = again.filter(pl.col("when") >= MONDAY + timedelta(9))

    with pytest.raises(sc.InputError, match="revise=True"):
        append_rows(panel, recent)
    revised = append_rows(panel, recent, revise=True).panel

    assert sc.read(revised).rows() == zero_filled(again, "2024-03-04")


def test_one_row_corrects_an_order_a_weeks_total_or_a_month_of_a_year():
    rows, months = export().filter(sku="a"), daily("2020-01", "2022-12", "MS")
    weeks, years = load_panel(rows, **WEEKLY), load_panel(months, freq="Y", aggregate="sum")
    order = rows[0].with_columns(pl.col("units") + 50)
    total = order.with_columns(when=MONDAY, units=9.0)

    assert append_rows(weeks, order, revise=True).panel.values[0] == weeks.values[0] + 50
    assert append_rows(weeks, total, revise=True).panel.values.tolist() == [9, *weeks.values[1:]]
    corrected = append_rows(years, months[15:16].assign(y=5.0), revise=True).panel
    assert corrected.values.tolist() == [12, 16, 12]


def test_a_skipped_export_is_warned_of_and_can_be_added_later():
    rows, day = export().filter(sku="a"), pl.col("when").dt.ordinal_day()
    panel = load_panel(rows.filter(day <= 35), **WEEKLY)

    panel, _, cautions = append_rows(panel, rows.filter(day > 49), as_of="2024-03-10")
    mended = append_rows(panel, rows.filter(day.is_between(36, 49))).panel

    assert "No series has a row between 2024-02-04" in cautions[0]
    assert sc.read(mended).rows() == zero_filled(rows, "2024-03-04")


def test_transactions_need_a_frequency():
    with pytest.raises(sc.InputError, match=r"irregular times.*--freq"):
        sc.read(export(), id="sku", aggregate="sum")


def test_readings_taken_now_and_then_have_no_unfinished_periods():
    times = pd.to_datetime(["2024-01-09", "2024-01-11", "2024-02-20", "2024-03-03", "2024-03-04"])

    table = sc.read(pd.DataFrame({"ds": times, "y": range(5)}), freq="M", aggregate="mean")

    assert table.y.tolist() == [0.5, 2, 3.5]
