"""Trends, spurious regressions and means, on series with known truth."""

import numpy as np
import polars as pl
import pytest
from arima_worlds import arima, frame
from business_worlds import dated
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.stattools import adfuller

import steadycast as sc
from steadycast.core.marginals import Mapped, Normal
from steadycast.models.arima.differencing import fit_lines
from steadycast.models.stages.transforms import Transform, restrained

STEADY = sc.SteadyARIMA()


def line(rng, n=200, ar=0.0):
    return 95 + 0.2 * np.arange(n) + 10 * np.sqrt(1 - ar**2) * arima(rng, n, [ar])


def points(series, horizon, model=STEADY):
    return sc.forecast(frame(series), horizon, model)["forecast"].to_numpy().reshape(-1, horizon)


@pytest.mark.parametrize(("n", "ar", "least"), [(200, 0, 0.95), (200, 0.5, 0.8), (1000, 0.7, 0.95)])
def test_a_line_in_noise_keeps_its_slope(n, ar, least):
    rng = np.random.default_rng(0)

    found = points([line(rng, n, ar) for _ in range(40)], 60)

    assert least < np.mean(found[:, 59] - found[:, 19]) / (0.2 * 40) < 1.1


@pytest.mark.parametrize("n", [30, 60, 200])
def test_random_walks_get_no_trend_with_stationary_errors(n):
    rng = np.random.default_rng(1)

    fits = sc.fit(frame([100 + arima(rng, n, d=1) for _ in range(300)]), STEADY)

    assert fits.summary["structure"].str.contains("mean and drift").sum() <= 1


def test_a_trend_agrees_with_statsmodels_gaps_and_regressor_included():
    rng = np.random.default_rng(2)
    x = rng.normal(size=303)
    y = 95 + 0.2 * np.arange(300) + 4 * x[:300] + 3 * arima(rng, 300, [0.5])
    y[[40, 41, 170]] = np.nan

    fit = sc.SteadyARIMA(transform=None, robust=False).fit(y, {"x": x[:300]})
    theirs = ARIMA(y, x[:300], order=(1, 0, 0), trend="ct").fit()

    assert fit.structure == "ARIMA(1,0,0) with mean and drift"
    assert_allclose([fit.coef[name] for name in ("drift", "x", "ar1")], theirs.params[1:4], 0.01)
    assert fit.se["drift"] == pytest.approx(theirs.bse[1], rel=0.2)
    assert_allclose(fit.forecast(3, {"x": x[300:]}).point, theirs.forecast(3, exog=x[300:]), 1e-3)


def test_a_trend_is_saved_updated_and_explained(tmp_path):
    data = frame([line(np.random.default_rng(3), 230)])
    sc.fit(data[:200], STEADY).save(tmp_path / "line.scm")

    fits = sc.load(tmp_path / "line.scm").update(data[200:])
    parts = sc.explain(data, 40, STEADY).components

    drift = fits.coefficients.filter(term="drift").row(0, named=True)
    assert drift["lo"] < 0.2 < drift["hi"]
    assert fits.forecast(40)["forecast"][-1] == pytest.approx(95 + 0.2 * 269, abs=5)
    assert_allclose(parts["trend"], parts["forecast"], atol=1)


def test_dickey_fuller_agrees_with_statsmodels():
    y = line(np.random.default_rng(4), ar=0.8)

    found = fit_lines(sc.Naive().fit(y).batch).dickey_fuller[0]

    assert found == pytest.approx(adfuller(y, 0, "ct", autolag=None)[0], rel=0.02)


def test_the_summary_says_why_it_differenced_or_did_not():
    rng = np.random.default_rng(5)
    walk = 100 + arima(rng, 200, d=1)
    lines = [sc.Blend().fit(line(rng)).summary() for _ in range(10)]

    assert sum("Not differenced: a trend with stationary" in text for text in lines) > 5
    assert "Differenced once: it beat the best model without" in STEADY.fit(walk).summary()
    assert "Differenced once, by the KPSS test" in sc.AutoARIMA().fit(walk).summary()
    assert "ifferenced" not in sc.ARIMA((0, 1, 0)).fit(walk).summary()


@pytest.mark.parametrize("steepness", [8, 11])
def test_growth_that_has_levelled_off_stays_level(steepness):
    truth = 1e4 / (1 + np.exp(-(np.arange(54) / 42 - 0.55) * steepness))
    series = truth[:42] * np.random.default_rng(6).normal(1, 0.015, (20, 42))

    fits = sc.fit(dated(list(series), "MS"), STEADY)

    assert_allclose(fits.forecast(12)["forecast"], np.tile(truth[42:], 20), rtol=0.1)
    assert "has levelled off" in fits[0].summary()


def p_values(pairs, model=STEADY):
    ys, xs = zip(*pairs, strict=True)
    data = frame(ys).with_columns(x=np.concatenate(xs))
    with pytest.warns(sc.LeftOutWarning):
        return sc.fit(data, model, regressors=["x"]).coefficients.filter(pl.col("term") == "x")["p"]


def test_independent_walks_are_seldom_significant():
    rng = np.random.default_rng(7)

    p = p_values([[arima(rng, 30, d=1, drift=0.5) for _ in "yx"] for _ in range(1500)])

    assert (p < 0.05).mean() <= 0.07 and (p < 0.001).mean() <= 0.015


def test_a_stationary_regressor_keeps_its_power():
    rng = np.random.default_rng(8)

    p = p_values([(0.5 * x + rng.normal(size=30), x) for x in rng.normal(size=(400, 30))])

    assert (p < 0.05).mean() >= 0.6  # The exact t test has 0.72.


@pytest.mark.parametrize("model", [STEADY, sc.Blend()], ids=lambda model: model.name)
def test_the_mean_of_a_rate_without_drift_stays_near_its_median(model):
    rng = np.random.default_rng(9)
    data = frame([np.exp(0.08 * arima(rng, 400, d=1)) for _ in range(12)])

    table = sc.forecast(data, 240, model, quantiles=[0.5], point="mean").filter(ds=639)

    level = np.maximum(table["q_0.5"], data.filter(ds=399)["y"])
    assert np.median((table["forecast"] - table["q_0.5"]) / level) < 0.12


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.01, 0.9), st.floats(1, 100))
def test_a_lognormal_keeps_the_skew_of_its_first_step_or_a_tenth(first, growth):
    logs, knee = Transform(power=np.zeros(1), unit=np.ones(1)), np.full(1, 1e100)
    sd = first * np.array([[1, growth]])

    found = Mapped(restrained(Normal(np.zeros((1, 2)), sd), logs, knee), logs.inverse)

    exact = np.exp(np.minimum(sd[0] ** 2 / 2, max(first**2 / 2, np.log(1.1))))
    assert_allclose(found.mean()[0], exact, rtol=0.01)
    assert_allclose(found.at(np.array([-1.0, 0.0]))[0, 1], [np.exp(-sd[0, 1]), 1])


@pytest.mark.parametrize("season", [1, 12])
def test_the_default_carries_most_of_a_faint_line(season):
    rng = np.random.default_rng(6)

    found = points([line(rng) for _ in range(60)], 60, sc.Blend(season_length=season, pool=False))

    assert np.polyfit(np.arange(60), found.mean(axis=0), 1)[0] > 0.7 * 0.2
