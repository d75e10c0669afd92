"""One stray row must not decide the calendar."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")

SUMS = {"id": "sku", "aggregate": "sum"}


def rows_at(times, sku="a"):
    return pd.DataFrame({"sku": sku, "ds": pd.to_datetime(times), "y": 1.0})


def shop(freq="D"):
    return pd.concat(
        2 * [rows_at(pd.date_range("2022", "2024-10-31", freq=freq), s) for s in "abcdef"]
    )


@pytest.mark.parametrize(("step", "freq"), [("D", "M"), ("D", None), ("7h", "W"), ("MS", None)])
@pytest.mark.parametrize("slips", [["2025-10-01"], ["2025-02-01"], ["2025-03-01", "2091-06-01"]])
def test_an_order_with_a_later_year_is_refused_by_fit_and_update(step, freq, slips):
    rows, slip = shop(step), rows_at(slips, "c")
    words = f"lies far beyond.*{slips[0]} in series 'c'"

    with pytest.raises(sc.InputError, match=words):
        sc.read(pd.concat([rows, slip]), freq=freq, **SUMS)
    with pytest.raises(sc.InputError, match=words):
        sc.fit(rows, sc.Naive(), freq=freq, **SUMS).update(slip)


def test_an_order_with_an_earlier_year_is_left_out():
    with pytest.warns(sc.LeftOutWarning, match="2014-03-05 in series 'c'.*since"):
        table = sc.read(pd.concat([shop(), rows_at(["2014-03-05"], "c")]), freq="M", **SUMS)

    assert_frame_equal(table, sc.read(shop(), freq="M", **SUMS))


def test_the_first_day_after_a_closure_is_no_slip():
    rows = shop()
    rows = rows[~rows.ds.between("2024-10-17", "2024-10-30")]

    assert sc.read(rows, **SUMS).ds.max() == pd.Timestamp("2024-10-31")


@pytest.mark.parametrize("freq", ["MS", "B", "W"])
@pytest.mark.parametrize("row", [-1, -6])
@pytest.mark.parametrize("years", [1, 67])
def test_a_reading_with_a_later_year_is_refused_by_fit_and_update(freq, row, years):
    times = pd.date_range("2019-01", "2024-09-30", freq=freq)
    late = times[row] + pd.DateOffset(years=years)
    rows, slip = (
        rows_at(times.delete(row)),
        rows_at([pd.offsets.BDay().rollforward(late) if freq == "B" else late]),
    )

    with pytest.raises(sc.InputError, match=str(2024 + years)):
        sc.read(pd.concat([rows, slip]))
    with pytest.raises(sc.InputError, match=str(2024 + years)):
        sc.fit(rows, sc.Naive()).update(slip)


@pytest.mark.parametrize(
    ("step", "options"),
    [("D", {}), ("MS", {}), ("MS", SUMS), ("D", {"freq": "M", "aggregate": "mean"})],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_one_more_row_a_year_late_is_refused(step, options, copies):
    times = pd.date_range("2020", "2024-09-20", freq=step)
    rows = pd.concat([rows_at(times)] * (copies if options else 1) + [rows_at(["2025-09-01"])])

    with pytest.raises(sc.InputError, match=r"2025-09-01,? lies far beyond"):
        sc.read(rows, **options)


def opening_hours(days):
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    return times[(times.dayofweek < 5) & (times.hour >= 9) & (times.hour < 17)]


BUSINESS_DAYS = pd.bdate_range("2024-01-01", periods=400)


@pytest.mark.parametrize(
    ("times", "strays"),
    [
        (BUSINESS_DAYS, ["2024-03-09"]),
        (BUSINESS_DAYS, ["2025-06-28"]),
        (BUSINESS_DAYS, ["2024-03-09", "2024-12-14", "2024-12-15", "2024-12-21"]),
        (BUSINESS_DAYS[:45], ["2024-01-13"]),
        (pd.bdate_range("2024", periods=90, freq="C", weekmask="Mon Wed Fri"), ["2024-02-06"]),
        (opening_hours(70), ["2024-01-17 22:00"]),
        (opening_hours(70), ["2024-01-17 11:17"]),
        (opening_hours(70), [f"2024-01-20 {hour}:00" for hour in range(9, 17)]),
        (opening_hours(23), ["2024-01-10 22:00"]),
        (pd.date_range("2024", periods=900, freq="h"), ["2024-01-10 22:17"]),
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_a_row_at_a_closed_time_is_left_out(times, strays, copies):
    rows = pd.concat([rows_at(times[:-10]), rows_at(strays)] * copies)
    options = SUMS if copies > 1 else {}

    with pytest.warns(sc.LeftOutWarning, match=f"seldom has one.*{strays[0][:10]}"):
        found = sc.forecast(rows, 10, sc.Naive(), **options)

    assert found.ds.tolist() == times[-10:].tolist()


def test_a_stray_saturday_counts_in_its_week_and_leaves_the_last_week_whole():
    rows = pd.concat([rows_at(BUSINESS_DAYS), rows_at(["2024-01-06"])])

    assert sc.read(rows, freq="W", **SUMS).y.tolist() == [6] + [5] * 79


def test_a_new_opening_day_counts_from_its_second_week():
    saturdays = BUSINESS_DAYS[[-11, -6]] + timedelta(1)
    fits = sc.fit(rows_at(BUSINESS_DAYS[:-10].union(saturdays[:1])), sc.Naive())

    updated = fits.update(rows_at(BUSINESS_DAYS[-10:-5].union(saturdays[1:])))

    assert 5 not in set(fits.forecast(6).ds.dt.dayofweek)
    assert 5 in set(updated.forecast(6).ds.dt.dayofweek)
    assert updated.residuals.set_index("ds").actual[saturdays].tolist() == [1, 1]


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6, 0.8])
@pytest.mark.parametrize("days", [25, 60, 400])
def test_days_that_are_absent_by_chance_make_no_strays(share, days):
    rng, times = np.random.default_rng(0), pd.date_range("2024", periods=days)
    rows = pd.concat(rows_at(times[rng.random(days) > share], sku) for sku in range(300))

    with pytest.warns():
        table = sc.read(pd.concat([rows, rows_at(times, -1)]), id="sku")

    assert len(table) == len(rows) + days
