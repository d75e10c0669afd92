"""Future regressors and new rows, matched to a panel."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from steadycast import InputError
from steadycast.io import appending
from steadycast.io.future import load_future
from steadycast.io.reader import load_panel


def append_rows(*arguments, **options):
    return appending.append_rows(*arguments, **options).panel


def shops(freq="MS", tz=None, start="2023-01-01"):
    times = pd.date_range(start, periods=30, freq=freq, tz=tz)
    n = np.arange(60.0)
    return pd.DataFrame(
        {
            "shop": np.repeat([7, 10], 30),
            "day": times.append(times),
            "y": n,
            "price": 100 + n,
            "promo": -n,
        }
    )


def split(frame, at=24):
    past = frame["y"] % 30 < at
    return load_panel(frame[past], id="shop", regressors=["price", "promo"]), frame[~past]


EXPECTED = shops()[["price", "promo"]].to_numpy().reshape(2, 30, 2)[:, 24:]


@pytest.mark.parametrize("tz", [None, "Europe/Berlin"])
@pytest.mark.parametrize("freq", ["MS", "ME", "B", "W", "h"])
def test_future_values_are_matched_by_id_time_and_name(freq, tz):
    frame = shops(freq, tz)
    panel, _ = split(frame)
    plan = frame.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=str.upper)

    assert_array_equal(load_future(panel, plan, 6), EXPECTED)


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y", "%b %Y"])
def test_the_calendar_settles_a_plans_dates(file, pattern):
    panel, plan = split(shops())

    path = file(plan.to_csv(index=False, date_format=pattern))

    assert_array_equal(load_future(panel, path, 6), EXPECTED)


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("horizon", [1, 6, 12])
def test_a_year_long_plan_is_not_taken_for_twelve_days(pattern, horizon):
    panel, _ = split(shops())
    months = pd.date_range("2025-01", periods=12, freq="MS").strftime(pattern)
    plan = pd.DataFrame({"day": months, "price": np.arange(12), "promo": 0})

    assert_array_equal(load_future(panel, plan, horizon)[0, :, 0], np.arange(horizon))


def test_a_plan_may_change_its_offset():
    frame = shops("D", "Europe/Berlin", start="2023-10-03")
    panel, plan = split(frame.assign(day=frame["day"].map(pd.Timestamp.isoformat)))

    assert_array_equal(load_future(panel, plan, 6), EXPECTED)


def test_a_plan_without_ids_serves_all_series():
    panel, plan = split(shops())

    values = load_future(panel, plan[:6][["day", "promo"]], 6, columns=["promo"])

    assert_array_equal(values[:, :, 1], EXPECTED[[0, 0], :, 1])
    assert np.isnan(values[:, :, 0]).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda plan: plan[:-2], "'price' for 2025-05-01 in series '10'.*2025-01-01 to 2025-06-01"),
        (lambda plan: plan.assign(day=plan["day"] - pd.DateOffset(years=1)), "for 2025-01-01"),
        (lambda plan: plan[:6], "series '10'"),
        (lambda plan: plan.assign(promo=np.inf), "finite future value of 'promo'"),
        (lambda plan: plan.drop(columns="price"), "no regressor column 'price'"),
        (lambda plan: plan[["shop", "price", "promo"]], "add the column 'day'"),
        (lambda plan: pd.concat([plan, plan[:1]]), "more than once"),
        (lambda plan: plan.assign(day=range(12)), "must hold dates"),
        (lambda plan: None, "--future"),
    ],
)
def test_short_or_stale_plans_are_refused(change, words):
    panel, plan = split(shops())

    with pytest.raises(InputError, match=words):
        load_future(panel, change(plan), 6)


@given(freq=st.sampled_from(["MS", "QE", "B", "W", "h"]), at=st.integers(8, 29))
def test_appending_equals_reading_everything(freq, at):
    frame = shops(freq)
    panel, rest = split(frame, at)

    grown, whole = append_rows(panel, pl.from_pandas(rest[::-1])), split(frame, 30)[0]

    for name in ("values", "offsets", "regressors"):
        assert_array_equal(getattr(grown, name), getattr(whole, name))
    assert_array_equal(grown.calendar.grids, whole.calendar.grids)


def test_one_new_row_may_leave_a_gap_that_a_later_one_fills():
    panel, rest = split(shops())

    grown = append_rows(panel, rest[1:2])
    filled = append_rows(grown, rest[:2])

    assert grown.lengths.tolist() == [26, 24]
    assert_array_equal(grown.values[23:26], [23, np.nan, 25])
    assert_array_equal(filled.values[23:26], [23, 24, 25])


def test_arrays_continue_a_lone_series():
    assert_array_equal(append_rows(load_panel([1.0, 2]), [3.0]).values, [1, 2, 3])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"day": pd.Timestamp("2023-01-02")},
            "'y' at 2023-01-02 in series '7' was 0, and is now 24",
        ),
        ({"day": pd.Timestamp("2091-03-05")}, "2091-03-05, lies far beyond"),
        ({"y": np.inf}, "infinite"),
    ],
)
def test_rows_that_do_not_belong_are_refused(change, words):
    panel, rest = split(shops("B"))

    with pytest.raises(InputError, match=words):
        append_rows(panel, rest[:1].assign(**change))


def test_new_rows_are_grouped_as_the_first_were():
    days = pd.DataFrame({"ds": pd.date_range("2023-01-01", "2023-05-31"), "y": 1.0})
    panel = load_panel(days[:90], freq="M", aggregate="sum")

    assert_array_equal(append_rows(panel, days[90:]).values, [31, 28, 31, 30, 31])


def grouped_and_rest(step, freq, cut, last):
    rows = pd.DataFrame({"ds": pd.date_range("2022-01-01", last, freq=step), "y": 1.0})
    return load_panel(rows[rows.ds < cut], freq=freq, aggregate="sum"), rows[rows.ds >= cut]


@pytest.mark.parametrize(
    ("step", "freq", "cut", "last", "total"),
    [
        ("D", "M", "2023-01-01", "2023-02-09", 9),
        ("D", "M", "2023-01-01", "2023-01-01", 1),
        ("D", "ME", "2023-01-01", "2023-01-30", 30),
        ("D", "M", "2023-01-01", "2023-04-28", 28),
        ("D", "W", "2023-01-02", "2023-01-11", 3),
        ("W-MON", "M", "2023-01-01", "2023-01-23", 4),
        ("MS", "Q", "2023-01-01", "2023-05-01", 2),
        ("h", "D", "2022-02-01", "2022-02-02 11:00", 12),
        ("15min", "h", "2022-01-03", "2022-01-03 01:30", 3),
    ],
)
def test_part_of_a_period_is_held_for_the_next_update(step, freq, cut, last, total):
    panel, rest = grouped_and_rest(step, freq, cut, last)

    grown = append_rows(panel, rest)

    assert grown.held.values.sum() - panel.held.values.sum() == len(rest)
    assert grown.values.sum() - panel.values.sum() == len(rest) - total


@pytest.mark.parametrize(
    ("step", "freq", "cut", "last", "total"),
    [
        ("B", "M", "2023-01-01", "2023-04-28", 20),
        ("B", "W", "2023-01-02", "2023-01-06", 5),
        ("W-MON", "M", "2023-01-01", "2023-04-24", 4),
        ("MS", "Q", "2023-01-01", "2023-03-01", 3),
        ("MS", "M", "2023-02-01", "2023-03-01", 1),
        ("B", "B", "2023-01-02", "2023-01-06", 1),
        ("D", "D", "2023-01-01", "2023-01-01", 1),
        ("h", "D", "2022-02-01", "2022-02-01 23:00", 24),
    ],
)
def test_a_period_is_whole_if_the_next_row_would_fall_after_it(step, freq, cut, last, total):
    panel, rest = grouped_and_rest(step, freq, cut, last)

    assert append_rows(panel, rest).values[-1] == total


def test_blank_rows_do_not_complete_a_period():
    panel, rest = grouped_and_rest("D", "M", "2023-01-01", "2023-01-31")

    grown = append_rows(panel, rest.assign(y=rest.y.where(rest.ds <= "2023-01-10")))

    assert_array_equal(grown.values, panel.values)


@pytest.mark.parametrize("kept", [[7], [7, 10]])
def test_a_plan_whose_id_column_has_another_name_is_refused(kept):
    panel, plan = split(shops())
    plan = plan[plan["shop"].isin(kept)].rename(columns={"shop": "outlet"})

    with pytest.raises(InputError, match=r"'outlet' seems to hold .* rename it 'shop'"):
        load_future(panel, plan, 6)


def test_a_plan_that_overlaps_blank_rows_is_told_why_it_falls_short():
    frame = shops()
    frame.loc[frame["y"] % 30 >= 24, "y"] = np.nan
    panel = load_panel(frame, id="shop", regressors=["price"])

    with pytest.raises(InputError, match=r"2025-07-01.*after the data's last blank rows"):
        load_future(panel, frame, 6)
