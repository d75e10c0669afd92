"""Terms and seasons, which every family shares."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from arima_worlds import arima, frame
from numpy.testing import assert_allclose

import steadycast as sc

FAMILIES = [sc.SteadyARIMA, sc.AutoARIMA, sc.AutoETS, sc.Theta, sc.Blend]


def daily(y, **columns):
    days = [date(2020, 1, 1) + timedelta(t) for t in range(len(y))]
    return pl.DataFrame({"ds": days, "y": y, **columns})


def wave(n, period, harmonic=1):
    return np.sin(2 * np.pi * harmonic * np.arange(n) / period + 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_uses_a_regressor(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    fit = family().fit(100 + 5 * x + 0.3 * arima(rng, 120, d=1), x)

    change = fit.forecast(2, [1.0, 3.0]).point - fit.forecast(2, [0.0, 0.0]).point

    assert_allclose(change, [5, 15], rtol=0.05)
    assert 0 < fit.se["x1"] < 0.1


def test_a_baseline_refuses_regressors_rather_than_ignore_them():
    with pytest.raises(sc.InputError, match="does not use regressors"):
        sc.Naive().fit([1.0, 2, 3], [4.0, 5, 7])


@pytest.mark.parametrize("family", FAMILIES)
def test_fourier_terms_carry_a_fractional_period_forward(family):
    truth = 50 + 6 * wave(460, 30.4) + 3 * wave(460, 30.4, 3)
    y = truth[:400] + 0.3 * np.random.default_rng(1).normal(size=400)

    fit = family(terms=[sc.Fourier(30.4)]).fit(y)

    assert_allclose(fit.forecast(60).point, truth[400:], atol=0.5)
    assert "fourier_30.4_cos3" in fit.coef and "fourier_30.4_cos9" not in fit.coef


def test_fourier_and_trend_terms_are_least_squares():
    y = np.random.default_rng(2).normal(size=50) + wave(50, 7) + 0.1 * np.arange(50)
    angle, t = 2 * np.pi * np.arange(55) / 7, np.arange(55)
    design = np.c_[np.ones(55), t, np.sin(angle), np.cos(angle)]

    fit = sc.ARIMA(terms=[sc.Trend(), sc.Fourier(7, harmonics=1)]).fit(y)

    assert_allclose(fit.forecast(5).point, design[50:] @ np.linalg.lstsq(design[:50], y)[0])


def test_a_radial_basis_follows_a_wandering_level():
    truth = 5 * np.sin(np.arange(300) / 40)
    y = truth + np.random.default_rng(3).normal(size=300)

    fit = sc.ARIMA(terms=[sc.RadialBasis()]).fit(y)

    assert np.sqrt(np.mean((y - fit.residuals - truth) ** 2)) < 0.35


def test_a_lag_needs_future_values_only_beyond_its_reach():
    x = np.random.default_rng(4).normal(size=60)
    data, model = daily(np.r_[0, 0, 3 * x[:-2]], x=x), sc.ARIMA(terms=[sc.Lag("x", 2)])
    plan = pl.DataFrame({"ds": [date(2020, 3, 1)], "x": [10.0]})

    assert_allclose(sc.forecast(data, 2, model)["forecast"], 3 * x[-2:], atol=1e-6)
    assert sc.forecast(data, 3, model, future=plan)["forecast"][2] == pytest.approx(30)
    with pytest.raises(sc.InputError, match="future"):
        sc.forecast(data, 3, model)


def test_hinges_separate_rises_from_falls():
    x = np.random.default_rng(5).normal(size=80).cumsum()
    change = np.diff(x, prepend=x[0])
    data = daily(4 * np.maximum(change, 0) + np.minimum(change, 0), fx=x)

    coef = sc.fit(data, sc.ARIMA(terms=[sc.Hinge("fx")]))["y"].coef

    assert coef == pytest.approx({"intercept": 0, "fx_up": 4, "fx_down": 1}, abs=1e-6)


def test_an_event_covers_its_dates_and_lasts_if_it_has_no_end():
    month = np.array([(date(2020, 1, 1) + timedelta(t)).month for t in range(150)])
    data = daily(10.0 - 7 * (month == 2) + 3 * (month >= 4))
    terms = [sc.Event("2020-02", "2020-02"), sc.Event(date(2020, 4, 1), "2020-05-30")]

    ending = sc.forecast(data, 2, sc.ARIMA(terms=terms))
    lasting = sc.forecast(data, 2, sc.ARIMA(terms=[terms[0], sc.Event("2020-04")]))

    assert_allclose(ending["forecast"], [13, 10], atol=1e-6)
    assert_allclose(lasting["forecast"], [13, 13], atol=1e-6)


@pytest.mark.parametrize("model", [None, sc.SteadyARIMA()])
def test_daily_dates_bring_the_week_and_the_year(model):
    truth = 100 + 20 * wave(1300, 365.25) + 5 * (np.arange(1300) % 7 < 2)
    y = truth[:1200] + np.random.default_rng(6).normal(size=1200)

    assert_allclose(sc.forecast(daily(y), 100, model)["forecast"], truth[1200:], atol=1.5)


@pytest.mark.parametrize("seasons", [52, 288, 365, (24, 168)])
def test_long_and_multiple_seasons_are_followed(seasons):
    longest = np.max(seasons)
    truth = 100 + sum(8 * wave(5 * longest, m) for m in np.atleast_1d(seasons))
    y = truth[: 4 * longest] + np.random.default_rng(7).normal(size=4 * longest)

    forecast = sc.SteadyARIMA(season_length=seasons).fit(y).forecast(int(longest))

    assert np.abs(forecast.point - truth[4 * longest :]).mean() < 0.6


@pytest.mark.parametrize("seasons", [1, 4, 7, 12, 30, 52, 365, (24, 168)])
def test_the_season_of_undated_data_is_found(seasons):
    rng = np.random.default_rng(8)
    n = max(150, 6 * np.max(seasons))
    patterns = [3 * rng.normal(size=m)[np.arange(n) % m] for m in np.atleast_1d(seasons)]
    y = sum(patterns) + arima(rng, n, ar=[0.6]) + 0.02 * np.arange(n)

    assert sc.Theta(season_length="auto").fit(y).season_length == seasons


def test_noise_and_random_walks_seldom_get_a_season():
    rng = np.random.default_rng(9)
    data = frame([arima(rng, 200, d=d) for d in (0, 1) for _ in range(100)])

    summary = sc.fit(data, sc.SeasonalNaive(season_length="auto")).summary

    assert (summary["season_length"] > 1).mean() <= 0.05


def test_baselines_bridge_gaps_and_widen_with_distance():
    y = np.array([1.0, 10, 2, 12, 4, np.nan])

    naive, seasonal = sc.Naive().fit(y), sc.SeasonalNaive(season_length=2).fit(y)

    assert_allclose(seasonal.forecast(3).point, [4, 12, 4])
    assert naive.sigma2 == pytest.approx(np.mean(np.diff(y[:5]) ** 2))
    reach = naive.forecast(2).hi[95] - 4
    assert_allclose(reach, 1.959964 * np.sqrt(naive.sigma2 * np.array([2, 3])), rtol=1e-6)
