"""A replay sees nothing after its cutoff, and agrees with fitting each window by hand."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from backtest_worlds import panel
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import steadycast as sc

ROWS, HORIZON = 64, 3
AUTO = sc.AutoARIMA(season_length=4)
FAMILIES = {
    "arima": sc.ARIMA(order=(1, 1, 1)),
    "auto-arima": AUTO,
    "grid": sc.AutoARIMA(search="grid", d="search", ic="aic", max_order=2),
    "steady-arima": sc.SteadyARIMA(season_length=4),
    "auto-ets": sc.AutoETS(season_length=4),
    "theta": sc.Theta(season_length=4),
    "blend": sc.Blend(season_length=4),
    "seasonal-naive": sc.SeasonalNaive(season_length=4),
    "drift": sc.Drift(),
    "ridge": sc.Learner(Ridge(), lags=3),
    "forest": sc.Learner(RandomForestRegressor(3), lags=2, transform="log"),
}
STAGES = {
    "log": {"transform": "log"},
    "boxcox": {"transform": "boxcox"},
    "auto-transform": {"transform": "auto"},
    "robust": {"robust": True},
    "bounds": {"lower": 95.0, "upper": 110.0},
    "two-seasons": {"season_length": (4, 10)},
    "fourier": {"terms": [sc.Fourier(9.5), sc.Trend()]},
    "radial-basis": {"terms": [sc.RadialBasis()]},
    "event": {"terms": [sc.Event(20, 24)]},
    "lag": {"terms": [sc.Lag("x", HORIZON)]},
    "auto-season": {"season_length": "auto"},
}
VALUED = FAMILIES | {name: replace(AUTO, **stage) for name, stage in STAGES.items()}
CALLERS = {
    "coin": sc.Coin(),
    "signal": sc.Signal("x"),
    "classifier": sc.Learner(LogisticRegression(), lags=2),
}
CONDITIONAL = {
    "errors": AUTO,
    "equation": replace(AUTO, regression="equation"),
    "hinge": replace(AUTO, terms=[sc.Hinge("x")], robust=True),
    "staged": sc.AutoETS(),
}


def world(seed, series=1):
    """Seasonal walks with an outlier, a level shift and a gap, and a column that leads them."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(series, ROWS)).cumsum(axis=1)
    y = 100 + rng.normal(size=x.shape).cumsum(axis=1) + np.tile([3, 0, -4, 1], ROWS // 4)
    y += np.roll(x, 1, axis=1)
    y[:, rng.integers(10, 50)] += 25
    y[:, rng.integers(10, 50) :] += 15
    y[:, rng.integers(5, 55)] = np.nan
    return y, x


def made_by(cutoff, y, x, model, **settings):
    table = sc.backtest(panel(y, x=x), HORIZON, [model], start=cutoff - 3, step=4, **settings)
    return table.forecasts.filter(pl.col("cutoff") <= cutoff).drop("actual")


@pytest.mark.parametrize("name", [*VALUED, *CALLERS, *(f"given {name}" for name in CONDITIONAL)])
@settings(max_examples=5)
@given(
    seed=st.integers(0, 10**6),
    cutoff=st.integers(44, ROWS - HORIZON - 2),
    window=st.sampled_from([None, 36]),
    refit=st.booleans(),
)
def test_nothing_after_a_cutoff_changes_a_forecast_made_there(name, seed, cutoff, window, refit):
    conditional = name.startswith("given")
    model = CONDITIONAL[name[6:]] if conditional else (VALUED | CALLERS)[name]
    y, x = world(seed)
    rng, later = np.random.default_rng(seed), np.arange(ROWS) - cutoff
    other_y = np.where(later > 0, 10 ** rng.uniform(-2, 5, ROWS), y)
    other_y[:, cutoff + 1] = rng.choice([np.nan, 1e4, 0.0, -5.0])
    other_x = np.where(later > HORIZON * conditional, rng.normal(0, 1e3, ROWS), x)
    options = {"window": window, "refit": refit}
    if conditional or isinstance(model, sc.Learner):
        options["regressors"] = "x"

    before = made_by(cutoff, y, x, model, **options)
    after = made_by(cutoff, other_y, other_x, model, **options)

    assert before.height == 2 * 2 * HORIZON
    assert_frame_equal(before, after, check_exact=True)


@pytest.mark.parametrize("name", VALUED)
def test_each_origin_agrees_with_a_fresh_fit(name):
    (y,), (x,) = world(7)
    frame, model = pl.DataFrame({"ds": range(ROWS), "y": y, "x": x}), VALUED[name]
    # A radial basis is anchored to a series' first row, which a sliding window leaves behind.
    for window in [None] if name == "radial-basis" else [None, 40]:
        table = sc.backtest(frame, HORIZON, [model], window, start=48, step=6).forecasts
        for stop in (48, 54, 60):
            fresh = sc.forecast(frame[stop - (window or stop) : stop], HORIZON, model)
            replayed = table.filter(cutoff=stop - 1).head(HORIZON).select(fresh.columns)
            assert_frame_equal(replayed, fresh, rel_tol=1e-6)


def test_realised_regressors_are_used_and_declared():
    (y,), (x,) = world(8)
    frame = pl.DataFrame({"ds": range(ROWS), "y": y, "x": x})
    result = sc.backtest(frame, 2, [AUTO, sc.Drift()], start=62, regressors="x")

    fresh = sc.forecast(frame[:62], 2, AUTO, future=frame[62:].drop("y"), regressors="x")
    assert_allclose(result.forecasts["forecast"][:2], fresh["forecast"])
    assert result.verdict.count("conditional") == 1
    assert "auto-arima are conditional" in result.verdict


@pytest.mark.parametrize("window", [None, 20])
def test_frozen_coefficients_are_those_of_the_first_origin(window):
    y = np.random.default_rng(9).normal(size=(3, 50))
    model = sc.ARIMA(order=(1, 0, 0), constant=False)
    table = sc.backtest(panel(y), 2, [model], window, start=20, refit=False).forecasts

    for series, values in enumerate(y):
        ar1 = model.fit(values[:20]).coef["ar1"]
        expected = np.outer(values[19:48], [ar1, ar1**2]).ravel()
        assert_allclose(table.filter(model="arima", unique_id=series)["forecast"], expected)


@pytest.mark.parametrize("name", VALUED)
def test_a_frozen_fit_survives_windows_that_hold_almost_nothing(name):
    (y,), (x,) = world(10)
    y = np.concatenate([y[:30], np.full(32, np.nan), y[30:38]])
    frame = pl.DataFrame({"ds": range(70), "y": y, "x": np.resize(x, 70)})
    result = sc.backtest(frame, 1, [VALUED[name]], window=28, refit=False)

    assert result.forecasts["forecast"].is_finite().all()
    assert result.scores["n_forecasts"].n_unique() == 1


@pytest.mark.parametrize("refit", [True, False])
def test_results_do_not_depend_on_threads_row_order_or_other_series(refit):
    y, x = world(11, series=12)
    frame = panel(y, x=x)
    models = [AUTO, sc.Coin(), sc.Signal("x")]

    def run(data, threads):
        return sc.backtest(data, 2, models, start=40, refit=refit, threads=threads)

    whole, shuffled = run(frame, 1), run(frame.sample(fraction=1, shuffle=True, seed=0), 3)
    alone = run(frame.filter(unique_id=7), 1)
    for name in ("scores", "by_step", "variants", "forecasts"):
        assert_frame_equal(whole.table(name), shuffled.table(name), check_exact=True)
        assert_frame_equal(
            whole.table(name).filter(unique_id=7), alone.table(name), check_exact=True
        )


def test_forecast_regressors_agree_with_a_fresh_forecast_and_see_no_future():
    (y,), (x,) = world(8)
    frame = pl.DataFrame({"ds": range(ROWS), "y": y, "x": x})
    result = sc.backtest(frame, 2, [AUTO], start=62, future="forecast", regressors="x")

    fresh = sc.forecast(frame[:62], 2, AUTO, future="forecast", regressors="x")
    assert_frame_equal(result.forecasts.head(2).select(fresh.columns), fresh)
    assert "given forecasts of x" in result.verdict and "conditional" not in result.verdict


@pytest.mark.parametrize("level", [None, 80])
def test_a_hierarchy_is_reconciled_at_each_origin_as_a_fresh_forecast_is(level):
    frame = panel(world(12, series=4)[0]).filter((pl.col("unique_id") > 0) | (pl.col("ds") > 20))
    frame = frame.with_columns(state=pl.col("unique_id") // 2).drop_nulls()
    asked = {"id": ["state", "unique_id"], "hierarchy": [["state"]], "level": level}
    result = sc.backtest(frame, 2, [AUTO], start=58, step=4, **asked)

    for stop in (58, 62):
        fresh = sc.forecast(frame.filter(pl.col("ds") < stop), 2, AUTO, **asked)
        replayed = result.forecasts.filter(model="auto-arima", cutoff=stop - 1)
        assert_frame_equal(replayed.select(fresh.columns), fresh, check_row_order=False)
    levels = result.levels.filter(model="auto-arima")
    assert levels["level", "n_series"].rows() == [
        ("state/unique_id", 4),
        ("state", 2),
        ("total", 1),
    ]
    total = result.scores.filter(pl.col("state").is_null(), model="auto-arima")
    assert levels["wape"][-1] == pytest.approx(total["wape"].item())
    assert "for total" in result.verdict
    assert all(result.table(name) is not None for name in result.tables)
