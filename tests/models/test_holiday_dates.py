"""What the lists of public holidays leave out, or say in their own way."""

import holidays
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadycast as sc
from steadycast.models.terms.holiday_dates import holidays_in
from steadycast.models.terms.holiday_rules import foretell


def forecast_of(ds, truth, horizon, country):
    y = np.asarray(truth[:-horizon]) + np.random.default_rng(0).normal(size=len(ds) - horizon)
    model = sc.SteadyARIMA(terms=[sc.Holidays(country)])
    return sc.forecast(pd.DataFrame({"ds": ds[:-horizon], "y": y}), horizon, model)["forecast"]


def days_off(ds, country):
    listed = holidays.country_holidays(country, years=range(ds[0].year, ds[-1].year + 1))
    return ds.isin(pd.to_datetime(list(listed))), ds.isin(
        pd.to_datetime([*listed.weekend_workdays])
    )


def test_a_holiday_that_is_listed_only_where_it_moved_to_shows_in_weeks():
    ds = pd.date_range("2017-01-02", "2023-12-31")
    daily = pd.Series(100.0 * (ds.weekday < 5) * ~days_off(ds, "CO")[0], ds)
    truth = daily.resample("W-MON", closed="left", label="left").sum()

    missed = forecast_of(truth.index, truth, 52, "CO").to_numpy() - truth[-52:]

    moved = pd.to_datetime(["2023-01-09", "2023-03-20", "2023-05-22", "2023-08-21", "2023-11-06"])
    assert_allclose(missed[moved], 0, atol=25)


def test_a_weekend_that_is_worked_is_like_a_working_day():
    ds = pd.date_range("2021-01-01", "2024-10-31")
    off, worked = days_off(ds, "CN")
    truth = np.where(((ds.weekday < 5) & ~off) | worked, 100.0, 30.0)

    assert worked[-60:].sum() == 3
    assert_allclose(forecast_of(ds, truth, 60, "CN"), truth[-60:], atol=10)


@pytest.mark.parametrize(("country", "rest", "half"), [("IL", 5, 4), ("SA", 4, 5)])
def test_a_holiday_is_like_the_countrys_own_day_of_rest(country, rest, half):
    ds = pd.date_range("2019-01-01", "2024-12-31")
    truth = np.where(ds.weekday == half, 60.0, 100.0)
    truth[(ds.weekday == rest) | days_off(ds, country)[0]] = 10.0

    assert_allclose(forecast_of(ds, truth, 365, country), truth[-365:], atol=10)


@pytest.mark.parametrize(
    ("country", "title", "slack"),
    [
        ("US", "Independence Day", 0),
        ("US", "Thanksgiving Day", 0),
        ("GB", "Good Friday", 0),
        ("LK", "Vap Full Moon Poya Day", 1),
        ("LK", "Eid al-Fitr", 1),
        ("CN", "Dragon Boat Festival", 1),
    ],
)
def test_a_holiday_is_carried_on_by_its_own_rule(country, title, slack):
    known, later = (holidays_in(country, None, *y)[title] for y in [(2010, 2021), (2022, 2025)])

    found = [day for year in range(2022, 2026) for day in foretell(known, year)]

    assert_allclose(found, later, rtol=0, atol=slack)


def test_holidays_go_on_past_the_last_year_that_is_listed():
    last = holidays.country_holidays("LK").end_year
    ds = pd.date_range(f"{last - 3}-01-01", f"{last + 1}-02-10")
    truth = np.where(days_off(ds, "LK")[0], 30.0, 100.0)

    forecast = forecast_of(ds, truth, 41, "LK").to_numpy()

    assert forecast[34] == pytest.approx(30, abs=5)  # Independence Day
    assert np.median(forecast) == pytest.approx(100, abs=2)
