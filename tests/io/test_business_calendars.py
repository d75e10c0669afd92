"""Opening hours, financial years of whole weeks, and weeks that are not ISO."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import steadycast as sc
from steadycast.io.appending import append_rows
from steadycast.io.reader import load_panel


def continued(times, ahead, **options):
    """Read all but the last times, and return the panel and the times that it says come next."""
    panel = load_panel(pd.DataFrame({"ds": times[:-ahead], "y": 1.0}), **options)
    positions = panel.lengths[0] + np.arange(ahead)
    return panel, panel.calendar.times(np.zeros(ahead, dtype=int), positions).to_list()


def hours(is_open, days=35, freq="h", zone=None):
    times = pd.date_range("2024-03-04", periods=days * 96, freq="15min", tz=zone)
    times = pd.date_range(times[0], times[-1], freq=freq)
    return times[is_open(times.dayofweek, times.hour)]


HOURS = {
    "every day": (hours(lambda d, h: (h >= 7) & (h <= 16)), [10, 70]),
    "weekdays": (hours(lambda d, h: (d < 5) & (h >= 9) & (h < 17), freq="30min"), [16, 80]),
    "lunch break": (hours(lambda d, h: (d < 6) & np.isin(h, [9, 10, 11, 14, 15])), [5, 30]),
    "short Saturday": (hours(lambda d, h: (d < 6) & (h >= 9) & (h < 17 - 4 * (d == 5))), [44, 0]),
    "past midnight": (hours(lambda d, h: (h >= 20) | (h < 2)), [6, 42]),
    "round the clock on weekdays": (hours(lambda d, h: d < 5), [24, 120]),
    "clock change": (hours(lambda d, h: (h >= 8) & (h < 18), zone="Europe/Paris"), [10, 70]),
    "ten days": (hours(lambda d, h: (d < 5) & (h >= 9) & (h < 17), days=16), [8, 40]),
}


@pytest.mark.parametrize("shop", HOURS)
def test_opening_hours_continue_with_a_day_of_their_length(shop):
    times, seasons = HOURS[shop]
    ahead = len(times) // 3

    panel, following = continued(times, ahead)

    assert following == list(times[-ahead:])
    assert panel.calendar.seasons[0].tolist() == seasons
    assert not np.isnan(panel.values).any()


def test_a_holiday_is_a_gap_in_opening_hours_and_an_outage_makes_none():
    times = HOURS["every day"][0]
    panel, _ = continued(times.delete(range(50, 60)), 1)
    assert np.flatnonzero(np.isnan(panel.values)).tolist() == list(range(50, 60))

    always = hours(lambda d, h: h >= 0)
    panel, _ = continued(always[np.random.default_rng(0).random(len(always)) > 0.3], 1)
    assert panel.calendar.seasons[0].tolist() == [24, 168]


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
def test_each_shop_keeps_its_hours_through_an_update_and_a_save(tmp_path):
    def rows(name, part):
        return pd.DataFrame({"unique_id": name, "ds": HOURS[name][0][part], "y": 1.0})

    old = pd.concat([rows("weekdays", slice(-9)), rows("lunch break", slice(-9))])
    new = pd.concat([rows("weekdays", slice(-9, -2)), rows("every day", slice(-2))])
    sc.fit(old, sc.Naive()).update(new).save(tmp_path / "model")

    found = sc.load(tmp_path / "model").forecast(2)

    for name, first in (("every day", -2), ("lunch break", -9), ("weekdays", -2)):
        assert found.ds[found.unique_id == name].tolist() == list(HOURS[name][0][first:][:2])


def periods(weeks, variation, month, weekday=5, at_end=False):
    """Each period's first or last day, in years whose ends pandas finds."""
    year = pd.offsets.FY5253(weekday=weekday, startingMonth=month, variation=variation)
    ends = pd.date_range("2010-06-01", periods=15, freq=year)
    starts = [end + timedelta(1 + 7 * int(n)) for end in ends for n in np.cumsum([0, *weeks[:-1]])]
    return pd.DatetimeIndex(starts) - timedelta(int(at_end))


@pytest.mark.parametrize("weeks", [[4, 4, 5] * 4, [4, 5, 4] * 4, [5, 4, 4] * 4, [4] * 13])
@pytest.mark.parametrize(
    "year", [("nearest", 1), ("last", 8), ("nearest", 12, 6), ("last", 2, 4, True)]
)
def test_financial_years_continue_through_their_53rd_weeks(weeks, year):
    times = periods(weeks, *year)[5:]

    panel, following = continued(times.delete(20), 80)

    assert following == list(times[-80:])
    assert panel.calendar.seasons[0].tolist() == [len(weeks), 0]
    assert np.flatnonzero(np.isnan(panel.values)).tolist() == [20]


def test_periods_are_not_regrouped_by_calendar_month():
    times = periods([4, 4, 5] * 4, "nearest", 1)

    panel, following = continued(times, 6, freq="M", aggregate="sum")

    assert following == list(times[-6:])
    assert (panel.values == 1).all()


def test_first_fridays_stay_monthly():
    panel, _ = continued(pd.date_range("2023-01", periods=13, freq="WOM-1FRI"), 1)

    assert panel.calendar.frequency(0).name == "monthly"


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
def test_a_young_product_takes_the_companys_periods():
    times = periods([4, 5, 4] * 4, "nearest", 1)[:100]
    old, young = (pd.DataFrame({"unique_id": n, "ds": times[-n:], "y": 1.0}) for n in (100, 3))

    for panel in (load_panel(pd.concat([old, young])), append_rows(load_panel(old), young).panel):
        assert panel.calendar.frequency(0) == panel.calendar.frequency(1)


@pytest.mark.parametrize(
    ("lengths", "first"),
    [
        ({2019: 52, 2020: 53, 2021: 52}, date(2018, 12, 31)),
        ({2013: 52, 2014: 53, 2015: 52, 2016: 52}, date(2012, 12, 30)),
        ({2016: 52, 2017: 53, 2018: 52}, date(2016, 1, 4)),
    ],
)
def test_a_53rd_week_is_read_whatever_the_numbering(lengths, first):
    weeks = [(year, week + 1, 1.0) for year, length in lengths.items() for week in range(length)]

    table = sc.read(pl.DataFrame(weeks, schema=["year", "week", "y"], orient="row"))

    assert table["ds"].to_list() == [first + timedelta(weeks=n) for n in range(len(weeks))]


def test_the_local_clock_skips_a_position_in_spring():
    times = pd.date_range("2024-03-30", periods=72, freq="h", tz="Europe/Paris")
    calendar = load_panel(pd.DataFrame({"ds": times, "y": 1.0})).calendar

    assert_array_equal(calendar.on_clock(np.zeros(72, dtype=int), np.arange(72)) % 24, times.hour)


@pytest.mark.parametrize(
    ("weeks", "year", "start"),
    [
        ([4, 5, 4] * 4, ("nearest", 1), "2019-02-03"),
        ([4, 5, 4] * 4, ("nearest", 1), "2021-01-31"),
        ([4, 4, 5] * 4, ("nearest", 12), "2017-12-31"),
        ([4, 4, 5] * 4, ("nearest", 12), "2017-05-01"),
        ([5, 4, 4] * 4, ("last", 9), "2019-09-29"),
        ([4] * 13, ("nearest", 12), "2017-12-31"),
    ],
)
def test_a_first_53rd_week_is_foretold(weeks, year, start):
    times = periods(weeks, *year)
    times = times[times >= start]
    long = np.flatnonzero(np.diff(times) > np.timedelta64(7 * weeks[-1], "D"))
    long = next(
        n for n in long if (times[n + 1] - times[n + 1 - len(weeks)]).days == 371 and n > 13
    )

    assert continued(times[: long + 14], 16)[1] == list(times[long - 2 : long + 14])


@pytest.mark.parametrize("weeks", [[4, 4, 5] * 4, [4] * 13])
@pytest.mark.parametrize("year", [("nearest", 6), ("last", 2, 4, True)])
def test_updates_pass_through_any_53rd_week(weeks, year):
    times = periods(weeks, *year)[5:]
    rows = pd.DataFrame({"ds": times, "y": np.arange(len(times))})
    panel = load_panel(rows[:20])

    for row in range(20, 100):
        panel = append_rows(panel, rows[row : row + 1]).panel

    assert sc.read(panel).values[:, 1:].tolist() == rows[:100].values.tolist()


def pay_days(days, move=None):
    months = pd.date_range("2021-01", periods=48, freq="MS")
    times = [month.replace(day=min(day, month.days_in_month)) for month in months for day in days]
    return pd.DatetimeIndex(map(getattr(pd.offsets.BDay(), move), times) if move else times)


@pytest.mark.parametrize("days", [(15, 31), (1, 15), (1, 16), (5, 20), (10, 25), (15, 30)])
@pytest.mark.parametrize("move", [None, "rollback", "rollforward"])
def test_pay_days_continue_twice_a_month(days, move):
    times = pay_days(days, move)[1:]

    panel, following = continued(times.delete(20), 40)

    assert following == list(times[-40:])
    assert panel.calendar.seasons[0].tolist() == [24, 0]
    assert np.flatnonzero(np.isnan(panel.values)).tolist() == [20]


def test_a_pay_day_that_a_holiday_moved_keeps_its_date():
    times = pay_days((1, 15), "rollback")
    times = times.where(times != "2024-01-01", pd.Timestamp("2023-12-29"))

    panel, following = continued(times, 9)

    assert following == list(times[-9:])
    assert sc.read(panel).ds.tolist() == list(times[:-9])


def test_fortnights_are_not_half_months():
    times = pd.date_range("2023-01-06", periods=40, freq="2W-FRI")
    moved = times.where(times != times[3], times[3] - timedelta(1))

    for n in (8, 12, 40):
        assert continued(moved[:n], 2)[1] == list(times[n - 2 : n])


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
@pytest.mark.parametrize(("count", "days"), [(13, 28), (52, 7), (53, 7)])
def test_periods_that_start_again_each_january(count, days, tmp_path):
    times = [
        date(year, 1, 1) + timedelta(days * n) for year in range(2019, 2025) for n in range(count)
    ]
    old, young = (
        pl.DataFrame({"unique_id": name, "ds": times[start : 4 * count - 2], "y": 1.0})
        for name, start in (("old", 3), ("young", 3 * count + 1))
    )
    sc.fit(pl.concat([old, young]), sc.Naive()).save(tmp_path / "model")

    fits = sc.load(tmp_path / "model")

    assert fits.forecast(20)["ds"].to_list() == 2 * times[4 * count - 2 :][:20]
    assert fits.panel.calendar.seasons[:, 0].tolist() == [count, count]


@pytest.mark.parametrize(
    "long_years", [(2015, 2020), (2014, 2020), (2017,), range(2013, 2022)], ids=str
)
@pytest.mark.parametrize("step", [1, 30])
def test_updates_number_their_weeks_as_all_the_rows_do(long_years, step):
    weeks = [(y, w + 1) for y in range(2013, 2022) for w in range(52 + (y in long_years))]
    rows = pl.DataFrame(weeks, schema=["year", "week"], orient="row").with_columns(y="week")
    first_long = weeks.index((long_years[0], 53))
    panel = load_panel(rows[: first_long - 3])

    for start in range(first_long - 3, first_long + (120 if step > 1 else 4), step):
        panel = append_rows(panel, rows[start : start + step]).panel
        assert sc.read(panel).equals(sc.read(rows[: start + step]))
