"""Wide regressions and long seasonal windows, which take short cuts."""

import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import steadycast as sc
from steadycast.kernels.regression import Regression, regress, regression_space

STEADY = sc.SteadyARIMA()


def hourly(y, zone=None, start="2023-01-02"):
    return pd.DataFrame({"ds": pd.date_range(start, periods=len(y), freq="h", tz=zone), "y": y})


def busy_week(hours):
    """A daily wave that is half as high at the weekend."""
    return 100 + 20 * np.sin(np.pi * hours / 24) ** 2 * np.where(hours % 168 < 120, 1, 0.5)


def filtered(y, x, season, errors, means=0.0, weights=0.0):
    shape = 1, x.shape[1]
    task = Regression(
        y, x, np.array([0]), np.array([len(y)]), np.array([season]), np.array([errors]),
        np.zeros(shape) + means, np.zeros(shape) + weights, *np.full((2, *shape), np.nan),
    )  # fmt: skip
    regress(task, regression_space(len(y), x.shape[1]))
    return task.slopes[0], task.variances[0]


def test_filtered_least_squares_is_near_the_exact_likelihoods_answer():
    rng, errors = np.random.default_rng(0), (0.4, -0.7, 0.6, -0.3)
    ar, ma = (
        np.convolve([1, -1.4, 0.4], [1, 0, 0, 0, -0.6]),
        np.convolve([1, -0.7], [1, 0, 0, 0, -0.3]),
    )
    x = rng.normal(size=(2000, 19))
    y = x @ np.arange(19) + lfilter(ma, ar, rng.normal(size=2000))
    y[rng.random(2000) < 0.02] = np.nan
    fixed = dict(zip(["ar1", "ma1", "sar1", "sma1"], errors, strict=True))
    model = sc.ARIMA((1, 1, 1), (1, 0, 1), season_length=4, constant=True, fixed=fixed)
    data = pd.DataFrame(x).add_prefix("x").assign(ds=np.arange(2000), y=y)
    exact = sc.fit(data, model, regressors=list(data)[:19]).pieces[0][1].slopes[0]

    slopes, variances = filtered(y, x, 4, errors)

    assert (np.abs(slopes - exact) < 0.5 * np.sqrt(variances)).all()
    assert 0.6 < np.std((slopes - np.arange(19)) / np.sqrt(variances)) < 1.4


def test_a_prior_is_a_ridge_penalty_and_a_repeated_column_gets_no_slope():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    x[:, 2] = x[:, 1]
    changes = np.column_stack([np.diff(x[:, :2], axis=0), np.ones(39)])[1:]
    rows, values = np.vstack([changes, [3, 0, 0]]), np.append(np.diff(y)[1:], 3 * 5)

    slopes, _ = filtered(y, x, 0, (0.0, 0.0, 0.0, 0.0), [5, 0, 0], [9, 0, 0])

    assert_allclose(slopes, [*np.linalg.lstsq(rows, values, rcond=None)[0][:2], np.nan])


@pytest.mark.parametrize("gaps", ["none", "scattered", "long"])
def test_a_long_hourly_series_is_forecast_with_its_own_noise(gaps):
    rng, truth = np.random.default_rng(2), busy_week(np.arange(6168))
    y = truth[:6000] + lfilter([1], [1, -0.6], rng.normal(size=6000))
    missing = {"none": [], "scattered": rng.integers(0, 5990, 200), "long": slice(5000, 5700)}
    y[missing[gaps]] = np.nan

    fits = sc.fit(hourly(y), sc.SteadyARIMA(transform=None))

    assert np.abs(fits.forecast(168)["forecast"] - truth[6000:]).mean() < 0.5
    assert fits.summary["sigma2"][0] == pytest.approx(1, abs=0.15)


def test_rows_older_than_the_fit_do_not_set_the_daily_pattern():
    hours = np.arange(8024)
    truth = 100 + np.sin(np.pi * hours / 12) * np.where(hours < 5000, 5, 20)
    y = truth[:8000] + np.random.default_rng(3).normal(size=8000)

    assert_allclose(sc.forecast(hourly(y), 24, STEADY)["forecast"], truth[8000:], atol=1)


def test_long_and_short_windows_keep_their_bits_together():
    rng = np.random.default_rng(4)
    series = [hourly(busy_week(np.arange(n)) + rng.normal(size=n)) for n in (100, 700, 2500)]
    series[1].loc[300:400, "y"] = np.nan
    panel = pd.concat([data.assign(unique_id=i) for i, data in enumerate(series)])

    together = sc.forecast(panel, 5, STEADY, threads=1)["lo_80"]

    assert_array_equal(together, pd.concat([sc.forecast(s, 5, STEADY) for s in series])["lo_80"])


@pytest.mark.parametrize("model", [STEADY, sc.Blend()])
@pytest.mark.parametrize("rows", [890, 940, 1200])
def test_the_day_follows_the_local_clock_across_a_change(model, rows):
    data = hourly(np.zeros(rows + 96), "Europe/Berlin", start="2023-02-16")
    local = data["ds"].dt.hour + 24 * data["ds"].dt.weekday
    truth = busy_week(local) + 80 * data["ds"].dt.hour.isin([8, 17, 18])
    data["y"] = truth + np.random.default_rng(5).normal(size=len(data))

    assert_allclose(sc.forecast(data[:rows], 96, model)["forecast"], truth[rows:], atol=4)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from([30, 48, 52.18, 168]), st.floats(0, 1), st.floats(0.1, 0.9), st.booleans())
def test_harmonics_stay_on_scale_whatever_part_of_the_cycle_is_seen(period, start, seen, asked):
    t = np.arange(int(6 * period))
    phase = (t / period - start) % 1
    y = 100 + 40 * np.sin(np.pi * phase / seen) + np.random.default_rng(6).normal(size=len(t))
    y[phase > seen] = np.nan
    model = sc.SteadyARIMA(
        **{"terms": [sc.Fourier(period)]} if asked else {"season_length": period}
    )

    forecast = model.fit(y).forecast(int(period)).point

    assert forecast.min() > 0 and forecast.max() < 250


def test_a_year_and_a_half_bring_the_year_only_if_it_repeats():
    rng, ds = np.random.default_rng(7), pd.date_range("2021-01-03", periods=104, freq="W")
    truth = 100 + 30 * np.sin(4 * np.pi * np.arange(104) / 52.18) ** 3
    walks = rng.normal(size=(100, 80)).cumsum(axis=1).ravel()
    panel = pd.DataFrame(
        {"unique_id": np.arange(8000) // 80, "ds": np.tile(ds[:80], 100), "y": walks}
    )
    data = pd.DataFrame({"ds": ds[:80], "y": truth[:80] + rng.normal(size=80)})

    assert_allclose(sc.forecast(data, 24, STEADY)["forecast"], truth[80:], atol=4)
    assert sc.fit(panel, STEADY).summary["model"].str.contains("season").mean() <= 0.05


def test_a_lag_list_is_one_regressor_with_a_coefficient_each():
    x = np.random.default_rng(8).normal(size=60)
    data = pd.DataFrame({"ds": range(58), "x": x[2:], "y": 3 * x[1:-1] - 2 * x[:-2]})

    fits = sc.fit(data, sc.ARIMA(terms=[sc.Lag("x", [1, 2])]))

    assert fits.forecast(1)["forecast"][0] == pytest.approx(3 * x[-1] - 2 * x[-2])
    assert [group.label for group in fits.pieces[0][1].design.groups] == ["x_lag1,2"]


def test_the_indicators_of_one_column_stand_or_fall_together():
    rng = np.random.default_rng(9)
    weather, colour = rng.integers(0, 3, (2, 300))
    columns = {f"weather={i}": weather == i for i in (1, 2)}
    columns |= {f"colour={i}": colour == i for i in (1, 2)}
    data = pd.DataFrame(columns, dtype=float).assign(ds=range(300))
    data["y"] = 5 * (weather == 1) + rng.normal(size=300)

    with pytest.warns(sc.LeftOutWarning, match="colour"):
        fitted = sc.fit(data, STEADY, regressors=list(columns)).pieces[0][1]

    assert np.isnan(fitted.slopes[0]).tolist() == [False, False, True, True]
    assert [group.label for group in fitted.design.groups] == ["weather", "colour"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_script_inside_a_fit_that_would_take_hours():
    script = """
import numpy as np, steadycast as sc
from steadycast.models.arima import search
y, kernel = np.random.default_rng(0).normal(size=200_000), search.search
y[::7] = np.nan
sc.ARIMA((1, 0, 1)).fit(y[:50])  # compiles
search.search = lambda *space: (print(flush=True), kernel(*space))
sc.forecast(y, 1, sc.ARIMA((2, 0, 2), (2, 1, 2), season_length=365))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)

            assert process.communicate(timeout=60)[1].strip().endswith(b"KeyboardInterrupt")
        finally:
            process.kill()
