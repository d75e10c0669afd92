"""Cycles, shapes, moved days and festivals: the simplest pattern is found, named and forecast."""

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadycast as sc

WEEK = np.array([1.0, 1.1, 0.9, 1.0, 1.2, 0.8, 0.6])
DAYS = pd.date_range("2019-01-01", "2023-12-31")


def fitted(truth, horizon, *terms, noise=0.03):
    """Return the fit to a noisy past, and the names of the calendar effects that it found."""
    past = truth[:-horizon] * (1 + np.random.default_rng(0).normal(0, noise, len(truth) - horizon))
    data = pd.DataFrame({"ds": past.index, "y": past.to_numpy()})
    fits = sc.fit(data, sc.SteadyARIMA(terms=terms))
    design = fits.pieces[0][1].design
    pairs = zip(design.terms, design.term_names, strict=True)
    return fits, [name for term, names in pairs if term.label == "calendar" for name in names]


def assert_forecast(fits, truth, horizon, share=0.1):
    forecast = fits.forecast(horizon)["forecast"]
    assert_allclose(
        forecast, truth[-horizon:], rtol=share / 2, atol=share * truth[-horizon:].mean()
    )


def since_1970(ds):
    return (ds - pd.Timestamp("1970-01-01")).days.to_numpy()


def paid(ds, day, roll):
    due = pd.date_range("2018-12-01", "2024-02-01", freq="MS") + pd.Timedelta(days=day - 1)
    return ds.isin([roll(date) for date in due])


def festival(ds, country, title, first, last):
    listed = holidays.country_holidays(country, years=range(2005, 2026), language="en_US")
    days = pd.to_datetime(sorted(listed.get_named(title, lookup="startswith")))
    starts = days[np.diff(since_1970(days), prepend=0) > 30]
    return sum(ds.isin(starts + pd.Timedelta(days=k)) for k in range(first, last + 1))


PATTERNS = {
    "Friday of week 1 in 2": lambda ds: since_1970(ds) % 14 == 1,
    "day 4 of a cycle of 45 days": lambda ds: since_1970(ds) % 45 == 3,
    "days 3 to 6 of a cycle of 9 days": lambda ds: np.isin(since_1970(ds) % 9, range(2, 6)),
    "cycle of 23 days": lambda ds: since_1970(ds) % 23 / 23,
    "cycle of 60 days": lambda ds: np.sin(np.pi * since_1970(ds) / 60) ** 2,
    "shape of the month": lambda ds: np.exp(-ds.day.to_numpy() / 8),
    "days 1 to 5 of the month": lambda ds: ds.day <= 5,
    "second Tuesday of the month": lambda ds: (ds.weekday == 1) & ((ds.day - 1) // 7 == 1),
    "day 25 of the month or the working day before": lambda ds: paid(
        ds, 25, pd.offsets.BDay().rollback
    ),
    "day 10 of the month or the working day after": lambda ds: paid(
        ds, 10, pd.offsets.BDay().rollforward
    ),
    "5 August to 15 August": lambda ds: (ds.month == 8) & (ds.day >= 5) & (ds.day <= 15),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_over_days_is_one_effect(name):
    truth = pd.Series(500 * WEEK[DAYS.weekday] * (1 + PATTERNS[name](DAYS)), DAYS)

    fits, names = fitted(truth, 150)

    assert names == [name]
    assert_forecast(fits, truth, 150)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(2, 92).filter(lambda days: days != 7), st.integers(0, 2**16))
def test_a_cycle_of_any_length_and_shape_is_forecast(days, seed):
    shape = np.random.default_rng(seed).permutation(np.linspace(1, 2, days))
    truth = pd.Series(100 * shape[since_1970(DAYS) % days], DAYS)

    assert_forecast(fitted(truth, 92)[0], truth, 92)


@pytest.mark.parametrize("freq", ["D", "W-MON", "MS"])
@pytest.mark.parametrize(
    ("country", "title", "first", "last"),
    [("MY", "Eid al-Fitr", -29, -1), ("VN", "Lunar New Year's Eve", -6, 11)],
)
def test_a_festivals_weeks_are_learned(freq, country, title, first, last):
    days = pd.date_range("2012-01-02", "2024-06-30")
    daily = pd.Series(100 * (1 - 0.6 * festival(days, country, title, first, last)), days)
    truth = daily.resample(freq, closed="left", label="left").sum()[1:]
    horizon = (truth.index >= "2024").sum()

    fits, names = fitted(truth, horizon, sc.Holidays(country), noise=0.02)

    assert any(country in name for name in names)
    assert_forecast(fits, truth, horizon)


@pytest.mark.parametrize(
    ("name", "busy"),
    [
        ("Fridays to Saturdays", lambda ds: ds.weekday.isin([4, 5])),
        ("Friday of week 1 in 2", lambda ds: since_1970(ds) % 14 == 1),
    ],
)
def test_months_follow_the_count_of_their_busy_days(name, busy):
    days = pd.date_range("2014-01-01", "2023-12-31")
    truth = pd.Series(1.0 + 100 * busy(days), days).resample("MS").sum()

    fits, names = fitted(truth, 12, noise=0.01)

    assert name in names
    assert_forecast(fits, truth, 12, 0.03)


def test_an_effect_grows_with_the_level():
    growth = 1.4 ** (np.arange(len(DAYS)) / 365)
    truth = 100 * growth * WEEK[DAYS.weekday] * (DAYS.weekday < 6) * np.where(DAYS.day == 20, 2, 1)
    truth = pd.Series(truth, DAYS)

    assert_forecast(fitted(truth, 14)[0], truth, 14)


def test_a_closure_is_found_though_it_once_fell_on_a_closed_sunday():
    ds = pd.date_range("2020-06-01", "2023-12-31")
    shut = (ds.weekday == 6) | ((ds.month == 12) & (ds.day == 25))
    truth = pd.Series(500 * WEEK[ds.weekday] * ~shut, ds)

    fits, names = fitted(truth, 14)

    assert names == ["25 December"]
    assert_forecast(fits, truth, 14)


def test_a_shutdown_has_no_weekly_pattern():
    shut = (DAYS.month == 8) & (DAYS.day >= 5) & (DAYS.day <= 18)
    truth = pd.Series(np.where(shut, 300.0, 1000 * WEEK[DAYS.weekday]), DAYS)

    assert_forecast(fitted(truth, 160)[0], truth, 160, 0.05)


def test_a_slump_that_came_once_is_no_pattern():
    truth = pd.Series(500 * WEEK[DAYS.weekday], DAYS)
    truth["2021-12-20":"2021-12-30"] *= 0.2

    assert fitted(truth, 30)[1] == []


def test_a_lone_value_in_easter_week_is_no_pattern():
    truth = pd.Series(0.0, pd.date_range("2022-10-03", periods=50, freq="W-MON"))
    truth["2023-04-03"] = -847

    assert fitted(truth, 8)[1] == []


def test_a_saved_festival_and_shape_forecast_as_they_did(tmp_path):
    dip = 1 - 0.5 * festival(DAYS, "CN", "Chinese New Year (Spring", -4, 12)
    truth = pd.Series(dip * (100 + since_1970(DAYS) % 23 * 5.0), DAYS)
    fits, names = fitted(truth, 1, sc.Holidays("CN"))
    fits.save(tmp_path / "kept.model")

    far = sc.load(tmp_path / "kept.model").forecast(5000).set_index("ds")["forecast"]

    assert "cycle of 23 days" in names
    assert_array_equal(far, fits.forecast(5000)["forecast"])
    assert far["2037-02-23":"2037-02-26"].max() < 0.7 * far["2037-03-18":"2037-03-21"].max()
