"""What recurs or has a cause is no shock, and what is left has chances. The truth is simulated."""

import numpy as np
import pandas as pd
import pytest
from business_worlds import dated
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
WEEK = np.array([0.9, 0.85, 0.9, 1.0, 1.2, 1.35, 0.8])


def forecasts(series, freq, horizon, model=None):
    """Return each column of the forecast as (series, horizon), each series fitted alone."""
    data = dated(np.array(series, dtype=float), freq)
    table = sc.forecast(data, horizon, model or sc.Blend(pool=False), point="mean")
    return {name: table[name].to_numpy().reshape(-1, horizon) for name in table.columns[2:]}


def decembers(rng, months):
    return rng.poisson(np.where(np.arange(months) % 12 == 11, 200, 20), (30, months))


@pytest.mark.parametrize("months", [25, 32, 35])
def test_a_peak_that_was_seen_twice_is_forecast(months):
    y = decembers(np.random.default_rng(0), months)

    fits = sc.fit(dated(y, "MS"), sc.Blend(pool=False))

    assert fits.shocks["size"].abs().lt(100).all()
    assert np.mean(fits.forecast(12)["forecast"][35 - months :: 12] > 120) >= 0.9


def test_a_peak_that_was_seen_once_keeps_both_readings():
    y = decembers(np.random.default_rng(1), 24)

    found = forecasts(y[:, :18], "MS", 6)

    assert np.mean(y[:, -1] <= found["hi_95"][:, -1]) >= 0.9
    assert (found["lo_80"][:, -1] < 25).all() and (found["forecast"][:, -1] < 100).all()
    assert found["hi_95"][:, :-1].max() < 60


def test_a_peak_that_other_years_lack_does_not_come_back():
    y = np.random.default_rng(2).poisson(20, (20, 42))
    y[:, 35] = 200

    assert forecasts(y, "MS", 12)["forecast"].max() < 30


def test_a_few_months_that_repeat_closely_show_a_season():
    rng = np.random.default_rng(3)
    truth = np.tile(rng.uniform(50, 150, (20, 12)), 2)

    found = forecasts(truth[:, :18] * rng.normal(1, 0.02, (20, 18)), "MS", 6)

    assert np.median(np.abs(found["forecast"] / truth[:, 18:] - 1)) < 0.05


def test_short_noise_seldom_shows_a_season():
    noise = np.random.default_rng(4).normal(100, 10, (300, 18))

    assert sc.fit(dated(noise, "MS"), sc.SteadyARIMA()).summary["D"].mean() <= 0.05


@pytest.mark.parametrize("model", [None, sc.SteadyARIMA()], ids=["default", "steady"])
def test_spikes_that_keep_coming_are_in_the_mean_and_the_upper_tail(model):
    rng = np.random.default_rng(5)
    y = rng.poisson(25, (20, 500)) + 300 * (rng.random((20, 500)) < 0.04)

    found = forecasts(y, "D", 14, model)

    assert found["forecast"].mean() == pytest.approx(y.mean(), rel=0.08)
    assert np.median(found["hi_95"]) > 200 and np.median(found["hi_80"]) < 45


@pytest.mark.parametrize(
    ("rows", "factor"), [([20], 10), ([20, 47], 1000), ([3, 6, 8, 13, 15], 4)], ids=str
)
def test_slips_and_spikes_that_ceased_stay_out_of_the_mean(rows, factor):
    y = np.random.default_rng(6).normal(100, 3, (1, 96))
    y[:, rows] *= factor

    assert forecasts(y, "MS", 6)["forecast"] == pytest.approx(100, rel=0.05)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    factor=st.floats(-2, 3).map(lambda power: 10**power),
    noise=st.sampled_from([0.005, 0.02, 0.08]),
    freq=st.sampled_from(["MS", "D"]),
)
def test_after_a_jump_the_forecast_lies_inside_its_80_percent_interval(factor, noise, freq):
    y = np.random.default_rng(7).normal(100, 100 * noise, (4, 60))
    y[:, -1] *= factor

    found = forecasts(y, freq, 4)

    assert ((found["lo_80"] <= found["forecast"]) & (found["forecast"] <= found["hi_80"])).all()


def test_a_large_move_is_news_where_such_moves_have_stayed():
    rng = np.random.default_rng(8)
    changes = lfilter([1], [1, -0.4], 0.1 * rng.standard_t(2.5, (40, 300)).clip(-8, 8))
    changes[:, -1] = -1.2
    y = changes.cumsum(axis=1)
    y += 3 - y.min(axis=1, keepdims=True)

    found = forecasts(y, "MS", 1)["forecast"][:, 0]

    expected = y[:, -1] + 0.4 * changes[:, -1]
    assert np.abs(found - expected).mean() < np.abs(y[:, -1] - expected).mean()


@pytest.mark.parametrize("factor", [0, 0.2])
def test_sales_are_back_after_the_latest_of_many_stock_outs(factor):
    truth = 200 * np.resize(WEEK, 314)
    y = truth[:300] * np.random.default_rng(9).normal(1, 0.04, (5, 300))
    for start, length in [(30, 6), (95, 9), (150, 4), (210, 8), (287, 10)]:
        y[:, start : start + length] *= factor

    assert forecasts(y, "D", 14)["forecast"] / truth[300:] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("factor", [0.001, 0.01, 100])
def test_four_months_settle_a_change_of_unit(factor):
    truth = 4000 + 1000 * np.sin(np.arange(84) * np.pi / 6)
    y = truth[:72] * np.random.default_rng(10).normal(1, 0.03, (5, 72))
    y[:, :-4] *= factor

    assert forecasts(y, "MS", 12)["forecast"] / truth[72:] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("terms", [[], [sc.Holidays("US")]], ids=["found", "named"])
def test_a_holiday_that_never_sold_is_forecast_as_zero(terms):
    days = pd.date_range("2020-06-01", "2023-12-20")
    y = np.random.default_rng(11).normal(100, 4, len(days)) * np.linspace(1, 3, len(days))
    y[(days.strftime("%m-%d") == "12-25") | (days.weekday == 6)] = 0

    table = sc.forecast(pd.Series(y, days), 7, sc.Blend(terms=terms))

    assert table["hi_95"][3:5].tolist() == [0, 0]  # a Sunday, and Christmas
    assert table["forecast"].drop([3, 4]).between(270, 330).all()


def test_a_slow_mover_sells_only_in_its_season():
    rng = np.random.default_rng(12)
    rate = np.where(np.arange(240) % 12 < 3, 5.0, 0.0)

    found = forecasts(rng.poisson(rate * rng.gamma(0.5, 2, (30, 240))), "MS", 12)["forecast"]

    assert found[:, 3:].max() == 0 and found[:, :3].mean() == pytest.approx(5, rel=0.3)


def test_zeros_that_chance_explains_close_nothing():
    y = np.random.default_rng(13).poisson(0.3, (200, 48))

    found = forecasts(y, "MS", 12, sc.Intermittent())["forecast"]

    assert np.mean(np.ptp(found, axis=1) > 0) <= 0.02


def test_a_write_off_is_no_demand():
    y = np.zeros((3, 30))
    y[[0, 1, 2], [0, 12, 29]] = -5368

    assert forecasts(y, "W", 8)["forecast"] == pytest.approx(0, abs=1)


def test_a_shutdown_makes_every_day_a_weekend():
    days, shut = pd.date_range("2022-01-03", periods=528), np.zeros(528)
    for start, length in [(40, 12), (145, 20), (250, 9), (390, 15), (505, 14)]:
        shut[start : start + length] = 1
    truth = np.where((days.weekday < 5) & (shut == 0), 2000.0, 400.0)
    y = truth * np.random.default_rng(14).normal(1, 0.04, 528)
    data = pd.DataFrame({"ds": days, "y": y, "shut": shut})

    table = sc.forecast(data[:500], 28, regressors="shut", future=data[500:].drop(columns="y"))

    assert table["forecast"].to_numpy() == pytest.approx(truth[500:], rel=0.15)


def test_a_boom_that_is_over_leaves_no_trace():
    truth = 200 * np.resize(WEEK, 414)
    y = truth[:400] * np.random.default_rng(15).normal(1, 0.04, (5, 400))
    y[:, 386:397] *= 3

    assert forecasts(y, "D", 14)["forecast"] / truth[400:] == pytest.approx(1, abs=0.1)


def test_what_takes_most_of_each_month_is_no_interruption():
    days = pd.date_range("2020-01-01", "2023-12-31")
    y = np.random.default_rng(16).normal(100, 4, len(days)) * np.where(days.day <= 5, 2, 1)

    fits = sc.fit(pd.Series(y, days), sc.SteadyARIMA(calendar=False))

    assert len(fits.shocks) < len(days) / 4


def test_two_orders_in_the_last_days_are_no_new_level():
    rng = np.random.default_rng(17)
    y = rng.poisson(20, (10, 365)) + 300 * (rng.random((10, 365)) < 0.04)
    y[:5, -3:], y[5:, -3:] = [20, 320, 322], [320, 22, 321]

    assert np.median(forecasts(y, "D", 7)["forecast"].max(axis=1)) < 70


def test_a_flag_that_only_passes_does_not_explain_a_change_of_unit():
    days = pd.date_range("2023-01-02", periods=314)
    truth = 200 * np.resize(WEEK, 314) * (days.weekday != 6)
    y = truth * np.random.default_rng(18).normal(1, 0.04, 314)
    y[:273] *= 1000
    data = pd.DataFrame({"ds": days, "y": y, "open": 1 * (truth > 0)})

    table = sc.forecast(data[:300], 14, regressors="open", future=data[300:].drop(columns="y"))

    assert table["forecast"].to_numpy() == pytest.approx(truth[300:], rel=0.1)


def test_a_flag_that_stays_changed_explains_a_vast_fall():
    out = (np.arange(114) >= 88) & (np.arange(114) < 100)
    y = np.where(out, 2, 200) * np.random.default_rng(19).normal(1, 0.04, 114)
    data = pd.DataFrame({"ds": pd.date_range("2023-01-02", periods=114), "y": y, "out": 1 * out})

    table = sc.forecast(data[:100], 14, regressors="out", future=data[100:].drop(columns="y"))

    assert table["forecast"].to_numpy() == pytest.approx(200, rel=0.1)


def test_a_last_value_with_the_wrong_sign_hardly_moves_the_mean():
    y = np.random.default_rng(20).normal(200, 20, (10, 48))
    y[:, -1] *= -1

    assert forecasts(y, "MS", 4)["forecast"] == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize("row", [0, 1, 40, 78])
def test_a_keying_error_at_any_row_leaves_the_season_alone(row):
    truth = 4000 + 1000 * np.sin(np.arange(91) * np.pi / 6)
    y = truth[:79] * np.random.default_rng(21).normal(1, 0.04, (10, 79))
    y[:, row] *= 1000

    assert forecasts(y, "MS", 12)["forecast"] / truth[79:] == pytest.approx(1, abs=0.15)


def test_a_keying_error_at_christmas_is_no_holiday():
    weeks = pd.date_range("2021-09-06", periods=120, freq="W-MON")
    y = pd.Series(np.random.default_rng(22).normal(150, 5, 120), weeks)
    y["2021-12-20"] *= 1000
    y["2022-12-19"] += 15

    assert sc.forecast(y, 56)["forecast"].max() < 200


@pytest.mark.parametrize("since", [20, 200])
@pytest.mark.parametrize("factor", [0.001, 1000])
def test_closed_days_do_not_hide_a_change_of_unit(factor, since):
    truth = 4000 * np.resize(WEEK * (np.arange(7) != 6), 514)
    y = truth[:500] * np.random.default_rng(23).normal(1, 0.04, (5, 500))
    y[:, :-since] *= factor

    assert forecasts(y, "D", 14)["forecast"] == pytest.approx(np.tile(truth[500:], (5, 1)), rel=0.1)


def test_days_in_the_wrong_unit_leave_the_interval_alone():
    y = np.random.default_rng(24).normal(100, 4, (5, 300))
    y[:, 280:290] *= 1000

    assert forecasts(y, "D", 7)["hi_95"].max() < 200


def test_a_fit_in_logs_around_closed_days_is_carried_on():
    y = (
        4000
        * np.resize(WEEK * (np.arange(7) != 6), 307)
        * np.random.default_rng(25).normal(1, 0.04, 307)
    )
    y[:200] *= 1000
    data = pd.DataFrame({"ds": pd.date_range("2023-01-02", periods=307), "y": y})
    fits = sc.fit(data[:300])

    assert fits.update(data[300:], refit="none").coefficients.equals(fits.coefficients)


def test_keying_errors_in_february_are_no_leap_day():
    months = pd.date_range("2015-01-01", periods=72, freq="MS")
    y = pd.Series(np.random.default_rng(26).normal(200, 8, 72), months)
    y[["2016-02-01", "2020-02-01"]] *= [1000, 300]

    assert sc.forecast(y, 40)["forecast"].to_numpy() == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize(("dates", "share"), [(["05-01"], 1), (["05-01", "08-15", "11-01"], 0.7)])
def test_holidays_that_were_seen_once_keep_both_readings_across_a_leap_day(dates, share):
    days = pd.date_range("2023-01-02", "2024-04-28")
    y = np.where((days.weekday > 4) | days.strftime("%m-%d").isin(dates), 400, 1000)
    y = pd.Series(y * np.random.default_rng(27).normal(1, 0.03, len(days)), days)

    before, holiday = sc.forecast(y, 3).tail(2).itertuples()

    assert before.forecast == pytest.approx(1000, rel=0.05)
    assert holiday.forecast == pytest.approx(1000 * share, rel=0.15)
    assert holiday.lo_95 < 450 < 1000 < holiday.hi_95


def test_stock_outs_in_the_same_weeks_of_two_years_leave_the_level_alone():
    truth = 1000 * np.resize(WEEK, 702)
    y = truth[:688] * np.random.default_rng(28).normal(1, 0.05, (5, 688))
    y[:, np.r_[-666:-658, -380:-371, -98:-92, -13:-4]] = 0

    assert forecasts(y, "D", 14)["forecast"] / truth[688:] == pytest.approx(1, abs=0.15)
