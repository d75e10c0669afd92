"""Holidays, events, and the calendar effects that are found without being asked."""

from datetime import date, timedelta

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadycast as sc
from steadycast.cli import specs
from steadycast.models.terms import almanac, holiday_dates

STEADY = sc.SteadyARIMA()
OFFICE_WEEK = np.array([100.0, 105, 105, 100, 95, 40, 30])


def frame(ds, y, **columns):
    return pd.DataFrame({"ds": ds, "y": y, **columns})


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def forecast_of(ds, truth, horizon, model=STEADY, sd=1.0):
    y = np.asarray(truth[:-horizon]) + sd * noise(len(ds) - horizon)
    return sc.forecast(frame(ds[:-horizon], y), horizon, model)["forecast"].to_numpy()


def slopes(data, model=STEADY):
    """Return each series' regression coefficients, harmonics aside."""
    found = {}
    for series, fitted in sc.fit(data, model, threads=1).pieces:
        for i, row in zip(series.tolist(), fitted.slopes, strict=True):
            named = zip(fitted.design.names, row, strict=True)
            found[i] = {k: v for k, v in named if not (np.isnan(v) or k.startswith("season"))}
    return found


def on(ds, days):
    return ds.normalize().tz_localize(None).isin(pd.to_datetime(list(days)))


def easters(offset=0):
    return [easter(year) + timedelta(offset) for year in range(1990, 2030)]


def test_easter_agrees_with_dateutil():
    years = np.arange(1583, 4100)

    days = almanac.easter_sundays(years).astype("M8[D]").tolist()

    assert days == [easter(year) for year in years.tolist()]


RULES = {
    "25 December": lambda ds: (ds.month == 12) & (ds.day == 25),
    "9 July": lambda ds: (ds.month == 7) & (ds.day == 9),
    "day 15 of the month": lambda ds: ds.day == 15,
    "last day of the month": lambda ds: ds.is_month_end,
    "last working day of the month": lambda ds: ds.isin(pd.date_range(ds[0], ds[-1], freq="BME")),
    "Easter Sunday, 2 days before": lambda ds: on(ds, easters(-2)),
    "first Monday of September": lambda ds: (ds.month == 9) & (ds.weekday == 0) & (ds.day < 8),
}


@pytest.mark.parametrize("name", RULES)
def test_a_recurring_day_is_found_named_and_forecast(name):
    ds = pd.date_range("2019-01-01", "2023-12-31")
    truth = OFFICE_WEEK[ds.weekday] + 40 * RULES[name](ds)

    found = slopes(frame(ds, truth + noise(len(ds))))[0]

    assert found.pop(name) == pytest.approx(40, abs=2)
    assert np.abs(list(found.values())).sum() < 1
    assert_allclose(forecast_of(ds, truth, 365), truth[-365:], atol=3)


def test_christmas_on_a_quiet_sunday_costs_little():
    ds = pd.date_range("2018-01-01", "2022-12-31")
    level = np.array([500.0, 500, 500, 500, 500, 20, 20])[ds.weekday]
    truth = np.where((ds.month == 12) & (ds.day == 25), 0.05, 1) * level
    y = truth * (1 + 0.05 * noise(len(ds)))

    forecast = sc.forecast(frame(ds, y)[:-10], 10, sc.SteadyARIMA(transform=None, lower=None))

    assert -20 < forecast["forecast"].iloc[3] < 20


@pytest.mark.parametrize("anchor", ["W-SUN", "W-WED"])
def test_a_sharp_week_is_not_spread_over_its_neighbours(anchor):
    ds = pd.date_range("2014-01-01", "2020-12-31", freq=anchor)
    truth = 1000 + 1500 * ((ds.month == 3) & (ds.day >= 10) & (ds.day < 17))

    assert_allclose(forecast_of(ds, truth, 52, sd=20), truth[-52:], atol=60)


def test_months_follow_their_lengths_and_easter():
    ds = pd.date_range("2008-01-01", "2024-12-01", freq="MS")
    days = pd.date_range("2008-01-01", "2024-12-31")
    festive = on(days, [day for back in range(-6, 2) for day in easters(back)])
    truth = pd.Series(1000.0 + 300 * festive, days).resample("MS").sum().to_numpy()

    assert_allclose(forecast_of(ds, truth, 12, sd=50), truth[-12:], atol=200)


@pytest.mark.parametrize(("freq", "rows"), [("D", 1100), ("W", 260), ("MS", 120)])
@pytest.mark.parametrize("kind", ["normal", "heavy", "walk", "rare"])
def test_series_without_a_calendar_seldom_get_one(freq, rows, kind):
    rng, shape = np.random.default_rng(1), (100, rows)
    y = {
        "normal": lambda: rng.normal(size=shape),
        "heavy": lambda: rng.standard_t(3, shape),
        "walk": lambda: rng.normal(size=shape).cumsum(axis=1),
        "rare": lambda: rng.poisson(0.05, shape) * 1.0,
    }[kind]()
    ds = np.tile(pd.date_range("2010-01-01", periods=rows, freq=freq), len(y))
    data = frame(ds, y.ravel(), unique_id=np.arange(len(y)).repeat(rows))

    found = slopes(data, sc.Naive(calendar=True))

    assert np.mean([bool(effects) for effects in found.values()]) <= 0.08


def test_the_search_can_be_turned_off_and_leaves_a_regressor_its_effect():
    ds = pd.date_range("2021-01-01", "2022-12-31")
    data = frame(ds, 100 + 30 * (ds.day == 1) + noise(len(ds)))
    named = data.assign(payday=(ds.day == 1).astype(float))

    table = sc.fit(named, STEADY, regressors=["payday"]).coefficients.set_index("term")

    assert slopes(data, sc.SteadyARIMA(calendar=False)) == {0: {}}
    assert table.loc["payday", "estimate"] == pytest.approx(30, abs=1)
    assert "day 1 of the month" not in table.index


def office(ds, country="US", subdivision=None):
    """Holidays are like Sundays."""
    closed = on(ds, holidays.country_holidays(country, subdivision, range(2015, 2030)))
    return np.where(closed, OFFICE_WEEK[6], OFFICE_WEEK[ds.weekday])


@pytest.mark.parametrize("model", [sc.SteadyARIMA, sc.AutoARIMA, sc.AutoETS, sc.Blend])
def test_holidays_are_forecast_on_working_days_and_weekends(model):
    ds = pd.date_range("2020-01-01", "2023-12-31")
    truth = office(ds)

    forecast = forecast_of(ds, truth, 365, model(terms=[sc.Holidays("US")]))

    assert_allclose(forecast, truth[-365:], atol=6)


def test_a_holiday_that_was_never_seen_takes_after_the_others():
    ds = pd.date_range("2023-01-01", "2023-12-31")
    truth = office(ds)

    forecast = forecast_of(ds, truth, 45, sc.SteadyARIMA(terms=[sc.Holidays("US")]))

    assert_allclose(forecast, truth[-45:], atol=8)


def test_each_holiday_and_the_days_around_it_have_effects_of_their_own():
    ds = pd.date_range("2018-01-01", "2023-12-31")
    feast = holidays.US(years=range(2018, 2024), language="en_US").get_named("Thanksgiving")
    y = 100 - 50 * on(ds, feast) + 80 * on(ds - timedelta(1), feast) + noise(len(ds))

    found = slopes(frame(ds, y), sc.SteadyARIMA(terms=[sc.Holidays("US")]))[0]

    assert found.pop("Thanksgiving Day (US)") == pytest.approx(-50, abs=3)
    assert found.pop("Thanksgiving Day (US), 1 day after") == pytest.approx(80, abs=4)
    assert np.abs(list(found.values())).max() < 2


def test_a_holiday_that_fell_on_a_payday_is_not_credited_with_it():
    ds = pd.date_range("2019-01-01", "2022-12-31")
    truth = 100 + 50 * (ds.day == 1)

    forecast = forecast_of(ds, truth, 365, sc.SteadyARIMA(terms=[sc.Holidays("US")]))

    assert_allclose(forecast, truth[-365:], atol=3)


def test_an_hourly_holiday_has_the_shape_of_a_sunday():
    ds = pd.date_range("2023-01-01", "2023-07-05 23:00", freq="h", tz="America/Phoenix")
    rush = np.exp(-((ds.hour.to_numpy() - 9) ** 2) / 18)
    truth = 50 + rush * np.where(office(ds) > 50, 100, 0)

    forecast = forecast_of(ds, truth, 72, sc.SteadyARIMA(terms=[sc.Holidays("US")]))

    assert_allclose(forecast, truth[-72:], atol=12)


@pytest.mark.parametrize(("freq", "first"), [("W-MON", 2016), ("MS", 2005)])
def test_a_moving_holiday_is_followed_in_weeks_and_months(freq, first):
    days = pd.date_range(f"{first}-01-01", "2024-12-29")
    feast = holidays.SG(years=range(first, 2025), language="en_US").get_named("Diwali", "exact")
    assert len(feast) > 8
    sums = pd.Series(100.0 + 500 * on(days, feast), days).resample(
        freq, closed="left", label="left"
    )
    truth = sums.mean()[1:-1]

    forecast = forecast_of(truth.index, truth, 11, sc.SteadyARIMA(terms=[sc.Holidays("SG")]))

    assert_allclose(forecast, truth[-11:], atol=4)


def test_a_saved_model_keeps_its_holiday_dates(tmp_path, monkeypatch):
    ds = pd.date_range("2021-01-01", "2023-06-30")
    model = sc.SteadyARIMA(terms=[sc.Holidays("au", subdivision="Victoria")])
    fits = sc.fit(frame(ds, office(ds, "AU", "VIC") + noise(len(ds))), model)
    fits.save(tmp_path / "kept.model")
    far = fits.forecast(6000)
    monkeypatch.setattr(holiday_dates, "_of_year", lambda *_: {})

    loaded = sc.load(tmp_path / "kept.model").forecast(1000)

    assert_array_equal(loaded["forecast"], far["forecast"][:1000])
    assert far.set_index("ds").loc["2038-11-02", "forecast"] < 50  # the Melbourne Cup


def test_a_series_gets_the_same_bits_in_any_company():
    ds = pd.date_range("2019-01-01", "2023-12-10")
    short = pd.date_range("2012-01-01", "2023-12-10")[2800:]
    series = {
        "a": frame(ds, office(ds) + 30 * (ds.day == 5) + noise(len(ds)))[900:],
        "b": frame(ds, 100 + 30 * (ds.day == 2) + noise(len(ds), 1))[:1300],
        "c": frame(short, 100 + noise(len(short), 2))[:200],
    }
    model = sc.SteadyARIMA(terms=[sc.Holidays("US")])
    panel = pd.concat([data.assign(unique_id=name) for name, data in series.items()])

    together = sc.forecast(panel, 40, model, threads=1)

    for name in series:
        alone = sc.forecast(series[name], 40, model)
        assert_array_equal(together[together["unique_id"] == name]["hi_80"], alone["hi_80"])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sc.Holidays("Atlantis"), "ISO code"),
        (lambda: sc.Holidays("AU", "Bavaria"), "VIC"),
        (lambda: sc.Holidays(44), "as text"),
        (lambda: sc.fit(noise(50), sc.ARIMA(terms=[sc.Holidays("US")])), "need dates"),
        (lambda: sc.Event([]), "number of the event's dates"),
        (lambda: sc.Event(["2020-01-01"], "2020-02-01"), "no end"),
        (lambda: sc.Lag("x", [1, -1]), "lag"),
    ],
)
def test_a_bad_term_is_refused_with_the_fix(make, words):
    with pytest.raises(sc.InputError, match=words):
        make()


def test_terms_are_written_on_the_command_line():
    written = ["holidays:AU-VIC", "event:2023-11-24,2024-11-29", "lag:a:b:2,1", "fourier:7:2"]

    assert list(map(specs.term, written)) == [
        sc.Holidays("AU", subdivision="VIC"),
        sc.Event(["2023-11-24", "2024-11-29"]),
        sc.Lag("a:b", [1, 2]),
        sc.Fourier(7, 2),
    ]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.dates(date(2020, 3, 1), date(2022, 6, 30)), min_size=1, max_size=6),
    st.sampled_from(["D", "W-TUE", "MS", "ME", "QE"]),
)
def test_listed_dates_mark_the_periods_that_hold_them(dates, freq):
    ds = pd.date_range("2020-01-01", "2022-12-31", freq=freq)
    period = {"W-TUE": "W-MON", "MS": "M", "ME": "M", "QE": "Q"}.get(freq, freq)
    marked = ds.to_period(period).isin(pd.to_datetime(dates).to_period(period))

    found = slopes(frame(ds, 5.0 + 7 * marked), sc.ARIMA(terms=[sc.Event(dates, name="sale")]))

    assert found[0] == {"sale": pytest.approx(7)}
