"""`fit` and `forecast` on panels, and on the series that break forecasting tools."""

import os
import signal
import subprocess
import sys
import warnings
from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from arima_worlds import arima, frame, seasonal_sales
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import steadycast as sc
from steadycast.cli.main import run

AUTOMATIC = [sc.SteadyARIMA, sc.AutoARIMA, sc.AutoETS, sc.Theta, sc.Blend]
NUMBERS = ["forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


def mixed_panel():
    """Series of all lengths, with gaps, shocks and shifts, and a regressor."""
    rng = np.random.default_rng(0)
    series = [seasonal_sales(rng, n) for n in rng.integers(8, 140, 60)]
    for y in series[::4]:
        y[len(y) // 2] = np.nan
    for y in series[::3]:
        y[len(y) // 3] += 90
        y[-len(y) // 4 :] += 60
    data = frame(series)
    x = rng.normal(size=data.height)
    future = data.group_by("unique_id").agg(pl.col("ds").max() + 1).with_columns(x=1.0)
    return data.with_columns(y=pl.col("y") + 4 * x, x=x), future


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
@pytest.mark.parametrize("regressors", [None, "x"])
@pytest.mark.parametrize("family", [sc.SteadyARIMA, sc.AutoARIMA, sc.Blend])
def test_threads_row_order_and_company_change_nothing(family, regressors):
    data, future = mixed_panel()
    model = family(season_length=(12, 30) if regressors else 12)
    options = {"regressors": regressors, "future": future if regressors else None}

    whole = sc.forecast(data, 1, model, threads=1, **options)
    shuffled = sc.forecast(
        data.sample(fraction=1, shuffle=True, seed=1), 1, model, threads=3, **options
    )
    alone = [sc.forecast(part, 1, model, **options) for part in data.partition_by("unique_id")[:15]]

    assert_frame_equal(shuffled, whole, check_exact=True)
    if family is sc.Blend:
        whole = sc.forecast(data, 1, replace(model, pool=False), **options)
    assert_frame_equal(pl.concat(alone), whole.head(15), check_exact=True)


@pytest.mark.parametrize("scale", [1e-9, 1e15])
@pytest.mark.parametrize("family", [sc.SteadyARIMA, sc.AutoARIMA, sc.Blend])
def test_a_change_of_scale_changes_only_the_units(family, scale):
    data, model = mixed_panel()[0].drop("x"), family(season_length=12)

    scaled = sc.forecast(data.with_columns(pl.col("y") * scale), 12, model)

    assert_allclose(scaled[NUMBERS].to_numpy() / scale, sc.forecast(data, 12, model)[NUMBERS], 1e-6)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.Table])
def test_tables_come_back_in_the_callers_type(examples, kind):
    data = pl.read_csv(examples / "stores.csv", try_parse_dates=True)
    given = {pd.DataFrame: data.to_pandas(), pa.Table: data.to_arrow()}.get(kind, data)

    fits, table = sc.fit(given), sc.forecast(given, 3)

    for each in (
        table,
        fits.summary,
        fits.coefficients,
        fits.residuals,
        fits.shocks,
        fits.failures,
    ):
        assert isinstance(each, kind)
    assert pl.DataFrame(table).columns == ["store", "month", *NUMBERS]
    assert_frame_equal(pl.DataFrame(fits.forecast(3)), pl.DataFrame(table))
    north = pl.DataFrame(table).filter(store="north")["forecast"]
    assert_allclose(fits["north"].forecast(3).point, north)


def test_quantiles_and_the_point_are_those_of_the_distribution():
    y = np.exp(np.random.default_rng(5).normal(1, 0.8, 300))
    model = sc.ARIMA((0, 0, 0), transform="log")
    truth = stats.lognorm(np.log(y).std(ddof=1), scale=np.exp(np.log(y).mean()))

    table = sc.forecast(y, 1, model, level=80, quantiles=[0.9, 0.05])
    mean = sc.fit(y, model).forecast(1, level=None, point="mean")

    assert table.columns == ["ds", "forecast", "lo_80", "hi_80", "q_0.05", "q_0.9"]
    assert_allclose(table.row(0)[1:], truth.ppf([0.5, 0.1, 0.9, 0.05, 0.9]), rtol=5e-3)
    assert_allclose(mean.row(0), [300, truth.mean()], rtol=5e-3)


def test_the_command_line_takes_what_the_library_does(examples, capsys):
    options = "--horizon 3 --model theta --quantiles 0.1,0.5 --point median --total-by cumulative"

    run(["forecast", str(examples / "stores.csv"), *options.split()])

    asked = {"quantiles": [0.1, 0.5], "point": "median", "total_by": "cumulative"}
    expected = sc.forecast(examples / "stores.csv", 3, "theta", **asked)
    printed = pl.read_csv(StringIO(capsys.readouterr().out), try_parse_dates=True)
    assert_frame_equal(printed, expected)


@pytest.mark.parametrize("asked", [{}, {"hierarchy": []}])
def test_too_many_forecasts_are_refused_before_any_fit(asked):
    data = frame([np.arange(3.0)] * 2000)

    with pytest.raises(sc.InputError, match="200,000,000 forecasts"):
        sc.forecast(data, 100_000, **asked)


@pytest.mark.parametrize(
    ("n_series", "horizon", "asked"),
    [
        (1, 100_000, {"total_by": "cumulative"}),
        (2000, 20_000, {"total_by": "horizon"}),
        (1, 100_000, {"future": "forecast", "regressors": ["a", "b"]}),
        (2000, 5000, {"quantiles": np.arange(1, 100) / 100}),
    ],
)
def test_dearer_forecasts_have_lower_limits(n_series, horizon, asked):
    data = frame([np.arange(3.0)] * n_series).with_columns(a=1.0, b=2.0)

    with pytest.raises(sc.InputError, match="more than the limit"):
        sc.forecast(data, horizon, **asked)


def test_an_outside_models_label_reaches_the_caller(examples):
    with pytest.warns(sc.LeftOutWarning, match="replay"):
        sc.forecast(examples / "stores.csv", 3, lambda y, horizon: [y[-1]] * horizon)


def test_a_failing_series_is_named_and_costs_the_others_nothing():
    rng = np.random.default_rng(1)
    good = [seasonal_sales(rng) for _ in range(2)]
    data = frame([good[0], np.array([1.0]), good[1], -good[0], np.full(9, np.nan)])
    model = sc.AutoARIMA(transform="log")

    with pytest.warns(sc.SeriesWarning, match="3 of 5") as caught:
        fits = sc.fit(data, model)

    assert len(caught) == 1 and list(fits) == [0, 2]
    assert fits.failures["unique_id"].to_list() == [1, 3, 4]
    assert_allclose(fits.forecast(4)["forecast"], sc.forecast(frame(good), 4, model)["forecast"])
    with pytest.raises(sc.InputError, match="positive values"):
        fits[3]
    with pytest.raises(sc.InputError, match="All 2 series failed"):
        sc.forecast(frame([-y for y in good]), 1, model)


def test_a_pandas_series_brings_its_season_and_its_gaps():
    y = pd.Series(
        seasonal_sales(np.random.default_rng(2)), pd.date_range("2015", periods=96, freq="MS")
    )

    fit = sc.AutoARIMA().fit(y.drop(y.index[40]))

    assert fit.season_length == 12 and len(fit.residuals) == 96 and np.isnan(fit.residuals[40])


EXACT = {
    "constant": np.full(46, 42.5),
    "zero": np.zeros(46),
    "line": 15 + 2.5 * np.arange(46),
    "short line": 0.3 - 0.1 * np.arange(12),
    "season": np.tile([3.0, 1, 4, 1.5], 12)[:46],
    "season and line": np.tile([3.0, -1, 4, 1], 12)[:46] + 0.1 * np.arange(46),
}


@pytest.mark.parametrize("shape", EXACT)
@pytest.mark.parametrize("family", [sc.SteadyARIMA, sc.AutoARIMA, sc.Blend])
def test_exact_series_are_continued_exactly(family, shape):
    y = EXACT[shape]

    forecast = family(season_length=4).fit(y[:-6]).forecast(6)

    for values in (forecast.point, forecast.lo[95], forecast.hi[95]):
        assert_allclose(values, y[-6:], atol=1e-5)


@pytest.mark.parametrize("n", range(2, 10))
@pytest.mark.parametrize("family", AUTOMATIC)
def test_very_short_series_are_forecast_near_their_level(family, n):
    y = np.array([51.0, 48, 53, 50, 47, 52, 49, 54, 50])[:n]

    forecast = family(season_length=12).fit(y).forecast(3)

    assert np.abs(forecast.point - 50).max() < 10
    assert (forecast.lo[95] < forecast.point).all() and np.isfinite(forecast.hi[95]).all()


@pytest.mark.parametrize("family", AUTOMATIC)
def test_intermittent_demand_is_forecast_near_its_mean(family):
    rng = np.random.default_rng(3)
    y = (rng.random((40, 200)) < 0.15) * rng.integers(1, 9, (40, 200)).astype(float)

    point = sc.forecast(frame(list(y)), 14, family(season_length=7), point="mean")["forecast"]

    assert point.mean() == pytest.approx(y.mean(), rel=0.25)


@pytest.mark.parametrize("n", [8, 24, 36, 60])
@pytest.mark.parametrize("back", [1, 2, 3])
def test_a_late_tenfold_slip_does_not_run_away(n, back):
    rng = np.random.default_rng(n)
    series = [seasonal_sales(rng, n) if n > 8 else 200 + rng.normal(size=n) for _ in range(20)]
    for y in series:
        y[-back] *= 10

    point = sc.forecast(frame(series), 12, sc.SteadyARIMA(season_length=12))["forecast"]

    assert point.min() > 100 and point.max() < 350


def test_one_late_sale_is_no_new_level():
    y = np.r_[np.zeros(59), 40]

    assert sc.forecast(y, 3, "steady-arima")["forecast"].max() < 2
    # The default's is a mean in which old values fade.
    assert sc.forecast(y, 3)["forecast"].max() < 4
    assert sc.forecast(y, 3, point="median")["forecast"].max() == 0


def test_two_full_years_show_their_season():
    truth = 100 + 30 * np.isin(np.arange(36) % 12, [5, 6, 11])
    y = truth[:24] + np.random.default_rng(4).normal(size=24)

    assert_allclose(sc.SteadyARIMA(season_length=12).fit(y).forecast(12).point, truth[24:], atol=4)


COLUMNS_OF_TERMS = {(): 0, (sc.Trend(),): 1, (sc.Fourier(7.5),): 6, (sc.RadialBasis(),): 12}


@st.composite
def awkward(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(2, 130))
    shapes = [arima(rng, n, d=rng.integers(3)), rng.standard_cauchy(n), rng.poisson(0.4, n) * 1.0]
    shapes += [np.exp(rng.normal(size=n) * 5), np.repeat(rng.normal(size=n), 9)[:n], np.ones(n)]
    y = (shapes[rng.integers(6)] + rng.choice([0, 1e3, 1e9])) * 10.0 ** rng.choice([-100, 0, 100])
    y[1:-1][rng.random(n - 2) < rng.choice([0, 0.05, 0.7])] = np.nan
    stages = {
        "season_length": draw(st.sampled_from([None, 2, 4, 12, 24, 52.18, (3, 20), "auto"])),
        "robust": draw(st.booleans()),
        "transform": draw(st.sampled_from([None, "auto"])),
        "terms": draw(st.sampled_from([(), *COLUMNS_OF_TERMS])),
    }
    return y, draw(st.sampled_from([*AUTOMATIC, sc.SeasonalNaive, sc.Drift]))(**stages)


@settings(max_examples=300)
@given(awkward())
def test_any_series_gets_ordered_finite_intervals_or_a_message(case):
    y, model = case
    try:
        with warnings.catch_warnings(action="error"):
            fit = model.fit(y)
            forecast = fit.forecast(7)
            fit.summary()
    except sc.InputError as error:
        # Too few rows are the only excuse, and a term's columns each need one more.
        assert np.isfinite(y).sum() < 8 + COLUMNS_OF_TERMS[model.terms], error
        return

    ends = np.array([forecast.lo[95], forecast.lo[80], forecast.hi[80], forecast.hi[95]])
    assert np.isfinite([*ends, forecast.point]).all() and (np.diff(ends, axis=0) >= 0).all()
    if not isinstance(model, sc.Blend):  # The mean of a skewed forecast may lie outside.
        assert ((ends[1] <= forecast.point) & (forecast.point <= ends[2])).all()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_leaves_the_remaining_pieces_undone():
    script = """
import os, numpy as np, polars as pl, steadycast as sc
from steadycast.parallel import reporting_progress
y = np.random.default_rng(0).normal(size=4_000_000)
data = pl.DataFrame({"unique_id": np.arange(len(y)) // 100, "ds": np.arange(len(y)) % 100, "y": y})
try:
    with reporting_progress(lambda done, total: print(done / total, flush=True)):
        sc.forecast(data, 1, sc.AutoARIMA(season_length=12))
except KeyboardInterrupt:
    os._exit(130)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        shares = (first + process.stdout.read()).split()

    assert process.returncode == 130 and float(shares[-1]) < 0.2
