"""Calendars against pandas' own date arithmetic."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from steadycast import InputError
from steadycast.io.reader import load_panel

SEASONS = {
    "YS": (0, 0),
    "YE-JUN": (0, 0),
    "4YS": (0, 0),
    "6MS": (2, 0),
    "QS": (4, 0),
    "QE-NOV": (4, 0),
    "BQE": (4, 0),
    "MS": (12, 0),
    "ME": (12, 0),
    "BME": (12, 0),
    "BMS": (12, 0),
    "W-SUN": (52.18, 0),
    "2W-WED": (26.09, 0),
    "28D": (13, 0),
    "D": (7, 365.25),
    "B": (5, 0),
    "6h": (4, 28),
    "h": (24, 168),
    "15min": (96, 672),
    "s": (60, 3600),
}


def panel_of(times, **options):
    frame = pd.DataFrame({"ds": times, "y": np.arange(len(times), dtype=float)})
    return load_panel(frame, **options)


def times_of(panel, ahead=0, series=0):
    n = panel.lengths[series] + ahead
    return panel.calendar.times(np.full(n, series), np.arange(n)).to_list()


@pytest.mark.parametrize("freq", SEASONS)
def test_future_times_and_seasons_follow_the_frequency(freq):
    times = pd.date_range("1899-11-17" if "Y" in freq else "2019-11-17", periods=60, freq=freq)

    panel = panel_of(times[:40])

    assert times_of(panel, ahead=20) == list(times)
    assert_allclose(panel.calendar.seasons[0], SEASONS[freq], atol=0.01)


@given(
    freq=st.sampled_from(list(SEASONS)),
    start=st.dates(date(1950, 1, 1), date(2030, 1, 1)),
    absent=st.sets(st.integers(1, 58), max_size=8),
    seed=st.integers(0, 99),
)
def test_gaps_keep_their_place_in_any_row_order(freq, start, absent, seed):
    times = pd.date_range(start, periods=60, freq=freq)
    frame = pd.DataFrame({"ds": times, "y": np.arange(60.0)}).drop(list(absent))

    panel = load_panel(frame.sample(frac=1, random_state=seed))

    assert_array_equal(panel.values, [np.nan if n in absent else n for n in range(60)])
    assert times_of(panel) == list(times)


def test_a_series_is_read_the_same_alone_and_among_others():
    parts = [
        pd.DataFrame(
            {"unique_id": freq, "ds": pd.date_range("2001-03-09", periods=30, freq=freq), "y": 1.0}
        )
        for freq in SEASONS
    ]
    together = load_panel(pd.concat(parts))

    for part in parts:
        series = together.index(part["unique_id"][0])
        assert times_of(together, 9, series) == times_of(load_panel(part), 9)


def test_the_thirtieth_survives_february():
    times = [date(2023, 11, 30), date(2023, 12, 30), date(2024, 1, 30), date(2024, 2, 29)]

    assert times_of(panel_of(times), 1)[-1] == date(2024, 3, 30)


@pytest.mark.parametrize("week", ["Mon Tue Wed Thu Fri Sat", "Sun Mon Tue Wed Thu", "Mon Wed Fri"])
def test_other_working_weeks(week):
    times = pd.bdate_range("2024-01-01", periods=50, freq="C", weekmask=week)

    panel = panel_of(times[:40])

    assert times_of(panel, 10) == list(times)
    assert panel.calendar.seasons[0, 0] == len(week.split())


def test_weeks_moved_by_holidays_keep_their_dates():
    times = list(pd.date_range("2024-01-05", periods=20, freq="W-FRI"))
    times[0] -= timedelta(1)
    times[12] -= timedelta(1)

    panel = panel_of(times[:18])

    assert times_of(panel, 2) == times
    assert times_of(panel.take(np.array([0, 0])), 2, series=1) == times


def test_local_business_days_written_in_utc_still_skip_weekends():
    times = pd.bdate_range("2023-10-02", periods=50, tz="America/New_York").tz_convert("UTC")

    assert times_of(panel_of(times[:40]), 10) == list(times)


def test_a_loggers_jitter_is_not_a_gap():
    exact = pd.date_range("2024-01-01", periods=50, freq="10min")
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-2, 3, 50), "s")

    assert_array_equal(panel_of(exact + jitter).values, np.arange(50))


@pytest.mark.parametrize("freq", ["h", "D", "B", "MS", "30min"])
@pytest.mark.parametrize("start", ["2023-03-20", "2023-10-23"])
def test_named_zones_cross_clock_changes(freq, start):
    times = pd.date_range(start, periods=400, freq=freq, tz="Europe/Berlin")[
        : 100 if freq == "MS" else 400
    ]

    for n in (20, len(times) - 10):
        panel = panel_of(times[:n])
        made = panel.calendar.times(np.zeros(len(times), int), np.arange(len(times)))
        assert made.dtype.time_zone == "Europe/Berlin"
        assert_array_equal(made.dt.epoch("us"), times.as_unit("us").asi8)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("freq", ["h", "D"])
def test_written_offsets_continue_on_the_last_one(zone, freq):
    times = pd.date_range(end="2023-11-09", periods=400, freq=freq, tz=zone)

    panel = panel_of([time.isoformat() for time in times[:-1]])

    assert_array_equal(panel.values, np.arange(399))
    assert times_of(panel, 1)[-1].isoformat() == times[-1].isoformat()


def test_whole_numbers_keep_their_step():
    panel = panel_of([1952, 1956, 1964])

    assert times_of(panel, 1) == [1952, 1956, 1960, 1964, 1968]
    assert not panel.calendar.seasons.any()


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (pd.to_datetime(["2020-01-03", "2020-01-20", "2020-03-11", "2020-03-19"]), "irregular"),
        ([*pd.date_range("2020-01", periods=9, freq="MS"), datetime(2020, 4, 15)], "2020-04-15"),
        ([date(2020, 1, 1)], "freq="),
    ],
)
def test_dates_without_a_calendar_are_refused(times, words):
    with pytest.raises(InputError, match=words):
        panel_of(times)


def test_freq_and_aggregate_group_dates_into_periods():
    times = pd.date_range("2020-01-01", periods=6, freq="SMS")

    panel = panel_of(times, freq="ME", aggregate="sum")

    assert_array_equal(panel.values, [1, 5, 9])
    assert times_of(panel)[1] == datetime(2020, 2, 29)
    with pytest.raises(InputError, match="aggregate="):
        panel_of(times, freq="M")


def test_short_series_borrow_the_panels_frequency():
    days = pd.bdate_range("2024-01-01", periods=20)
    frame = pd.DataFrame(
        {
            "unique_id": ["long"] * 20 + ["new"] * 3 + ["one"],
            "ds": [*days, *days[-3:], days[-1]],
            "y": 1.0,
        }
    )

    panel = load_panel(frame)

    assert [times_of(panel, 1, series)[-1] for series in range(3)] == [datetime(2024, 1, 29)] * 3


def test_a_mistyped_year_is_refused_before_gaps_are_filled():
    times = [*pd.date_range("2020-01-01", periods=50, freq="s"), datetime(2202, 1, 1)]

    with pytest.raises(InputError, match=r"2202-01-01.*limit"):
        panel_of(times)


@pytest.mark.parametrize(
    ("when", "left", "right"),
    [
        ("2020-03", 2, 3),
        ("Mar 2020", 2, 3),
        ("2020Q2", 3, 6),
        (2021, 12, 24),
        (date(2020, 3, 31), 2, 3),
        ("2020-03-15", 2, 2),
        (datetime(2020, 3, 31, 12), 3, 3),
        ("1990", 0, 0),
    ],
)
def test_locate_bounds_the_period_named(when, left, right):
    calendar = panel_of(pd.date_range("2020-01", periods=14, freq="ME")).calendar

    assert calendar.locate(np.array([0]), when)[0] == left
    assert calendar.locate(np.array([0]), when, side="right")[0] == right


def test_locate_reads_text_on_the_zones_wall_clock():
    calendar = panel_of(
        pd.date_range("2023-10-28", periods=99, freq="h", tz="Europe/Berlin")
    ).calendar

    assert calendar.locate(np.array([0]), "2023-10-29", side="right")[0] == 49
    assert calendar.locate(np.array([0]), "2023-10-28T00:00Z")[0] == 2
    with pytest.raises(InputError, match="not a date"):
        calendar.locate(np.array([0]), "spring")


def test_many_series_span_several_blocks():
    lengths = np.random.default_rng(0).integers(3, 90, 3000)
    steps = np.concatenate([np.arange(n) for n in lengths])
    ids = np.repeat(np.arange(3000), lengths)
    frame = pl.DataFrame(
        {
            "unique_id": ids,
            "ds": np.datetime64("2020-01-04") + steps * (1 + 6 * (ids % 2)),
            "y": steps,
        }
    )

    panel = load_panel(frame.sample(fraction=1, shuffle=True, seed=0))

    assert_array_equal(panel.values, steps)
    assert_array_equal(np.rint(panel.calendar.seasons[:, 0]), np.tile([7, 52], 1500))
