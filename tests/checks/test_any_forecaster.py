"""The checks judge what a forecaster has: a plain function, or a blend."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from steadiness_worlds import AR4, autoregression, frame, walk

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.checks.stability.plan import lay_out
from steadycast.core.panel import Panel
from steadycast.evaluation.origins import schedule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WALK = 50 + walk(np.random.default_rng(0), 80)


def last(y, horizon):
    return np.full(horizon, y[-1])


def mean(y, horizon):
    return np.full(horizon, y.mean())


def median(y, horizon):
    return np.full(horizon, np.median(y))


@pytest.mark.parametrize("rows", [324, 1236, 2000])
@pytest.mark.parametrize("about", [24, 100])
def test_origins_fall_in_every_month(rows, about):
    plan = lay_out(Panel.from_arrays(np.ones(rows)), np.array([12]), most=about)

    assert set(plan.windows.stops % 12) == set(range(12))
    assert about / 2 < len(plan.windows) < 2 * about


def test_origins_count_back_from_the_last_and_keep_the_latest():
    panel, twelve = Panel.from_arrays(np.ones(100)), np.array([12])
    found = schedule(panel, twelve, np.array([10]), np.array([82]), about=6, most=3)

    assert found.windows.stops.tolist() == [60, 71, 82]


def test_a_function_that_repeats_the_last_value_scores_as_naive():
    scores = sc.backtest(WALK, 3, [sc.Custom(last)]).scores
    points = scores.select("n_forecasts", "mae", "rmse", "mase", "bias", "wape")

    assert points.row(0) == points.row(1)
    assert points["n_forecasts"][0] == 3 * 38  # From row 40 of 80.


def test_without_coefficients_stability_compares_forecasts():
    result = sc.stability(WALK, [sc.Custom(last), sc.Naive()], start=60, step=1)

    for name in ("last", "naive"):
        assert_allclose(result.origins.filter(model=name)["revision"][1:], np.diff(WALK)[59:])
    assert result.summary["structure_changes"].to_list() == [None, 0]
    assert "last shows no coefficients" in result.verdict
    assert "cannot be frozen" in result.notes[0]
    assert render(sc.stability(WALK, sc.Custom(last)).plot(), "png")


def test_without_coefficients_stress_compares_forecasts():
    noise = np.random.default_rng(0).normal(size=200)
    thrown, held = (sc.stress(noise, sc.Custom(f), 0.05, 30) for f in (mean, median))

    assert thrown.summary["coef_shift"].item() > 0.2 > held.summary["coef_shift"].item()
    assert "its forecasts shift by" in thrown.verdict and "median holds" in held.verdict
    assert thrown.repeats.height == 3 and thrown.cleaning.is_empty()
    assert render(thrown.plot(), "png")


def test_without_residuals_complexity_says_what_it_skipped():
    result = sc.complexity(WALK[:60], sc.Custom(last))
    row = result.summary.row(0, named=True)

    assert row["mse_out"] == pytest.approx(np.mean(np.diff(WALK[:60])[39:] ** 2))
    assert (row["k_implied"], row["dredged"]) == (None, "inconclusive")
    assert "cannot be counted" in result.verdict and "skipped" in result.notes[0]
    assert render(result.plot(), "png")


@pytest.mark.parametrize("check", [sc.stability, sc.stress, sc.complexity])
def test_a_function_that_raises_fails_its_series_alone(check):
    def positive(y, horizon):
        if y[0] < 0:
            raise ValueError("no negatives")
        return last(y, horizon)

    with pytest.warns(sc.SeriesWarning, match="no negatives"):
        result = check(frame([WALK, -WALK]), sc.Custom(positive))

    assert result.summary["unique_id"].to_list() == [0]
    assert result.verdict


def test_a_blend_shows_one_members_coefficients_and_its_own_forecasts():
    lead = sc.ARIMA((1, 0, 0))
    blend = sc.Blend([lead, sc.Drift()], weights=[1, 1], robust=False, transform=None, lower=None)
    both, alone, drift = (
        sc.stability(WALK, model, start=60) for model in (blend, lead, sc.Drift())
    )

    assert_frame_equal(*(each.path.drop("model", "structure") for each in (both, alone)))
    for column in ("forecast", "revision", "error"):
        halves = (alone.origins[column] + drift.origins[column]) / 2
        assert_allclose(both.origins[column], halves, atol=1e-4)


def test_the_picture_of_stress_follows_the_coefficients_clean_and_shocked():
    y, truth = autoregression(np.random.default_rng(0), 400, AR4), {"ar1": 0.7, "ar4": -0.8}
    result = sc.stress(y, sc.ARIMA((4, 0, 0)), repeats=1, truth=truth)

    final = result.path.filter(term="ar4", n_train=400)
    off = (final["value"] + 0.8).abs() > 0.2
    assert final.filter(off).select("robust", "data").rows() == [(False, "shocked")]
    clean, shocked, true = result.plot().axes[1].lines[:3]
    plain = result.path.filter(pl.col("robust").not_(), term="ar1")
    assert_allclose([*clean.get_ydata(), *shocked.get_ydata()], plain["value"])
    assert true.get_ydata()[0] == 0.7


def test_the_verdict_on_a_very_long_series_does_not_wait_for_the_drift_test():
    result = sc.stability(walk(np.random.default_rng(0), 30_000), sc.Naive(), step=10_000)

    assert "table `drift`" in result.verdict and callable(result.tables["drift"])


@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeRegressor()])
def test_a_learner_gets_the_intervals_of_errors_that_it_was_not_trained_on(estimator):
    rng = np.random.default_rng(0)
    walks = frame([walk(rng, 130) for _ in range(25)])

    result = sc.backtest(walks, 3, sc.Learner(estimator, lags=2), start=90, step=9)

    held = result.pooled.row(0, named=True)
    assert 0.74 < held["coverage_80"] < 0.88 and 0.92 < held["coverage_95"] < 0.99
    assert any("errors in a replay" in note for note in result.notes)


def test_a_learners_paths_follow_its_intervals():
    fit = sc.Learner(Ridge(), lags=2).fit(walk(np.random.default_rng(0), 200))

    ends = np.quantile(fit.simulate(4, paths=20_000), 0.9, axis=0)

    assert_allclose(ends, fit.forecast(4).hi[80], atol=0.08)


def test_a_text_regressor_is_left_out_as_a_whole():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=120)
    data = frame([5.0 * (kinds > 0) + rng.normal(size=120)]).with_columns(
        weather=pl.Series(["fog", "rain", "sun"]).gather(kinds)
    )

    result = sc.backtest(data, models=sc.ARIMA(), regressors="weather")

    assert result.regressors["regressor"].to_list() == ["weather"]
    # Without it, the variance of 25 * 2/9 joins that of the noise.
    assert result.regressors["rmse_ratio"].item() == pytest.approx((1 + 50 / 9) ** -0.5, abs=0.07)
    assert "weather" in result.verdict and "weather=" not in result.verdict


def test_up_and_down_are_not_quoted_for_a_seasonal_series_whatever_the_baseline():
    y = np.tile([1.0, 9.0, 4.0, 7.0], 15) + np.random.default_rng(0).normal(size=60) / 10

    result = sc.backtest(y, models=sc.Theta(season_length=4), baseline=sc.Drift())

    assert "up/down" not in result.verdict


def test_a_blend_says_that_it_went_without_a_function_that_raised():
    def broken(y, horizon):
        raise KeyError("price")

    with pytest.warns(sc.LeftOutWarning, match="broken raised KeyError.*went without it"):
        without = sc.forecast(WALK, 3, sc.Blend(also=[broken]))

    assert_frame_equal(without, sc.forecast(WALK, 3))


def test_a_function_is_backtested_from_the_origins_of_any_other_model():
    def last(y, horizon):
        return [y[-1]] * horizon

    y = walk(np.random.default_rng(0), 150)
    own, naive = (sc.backtest(y, 2, model).scores[0] for model in (last, sc.Naive()))

    assert_frame_equal(own["n_forecasts", "rmse", "mase"], naive["n_forecasts", "rmse", "mase"])


def test_effect_says_where_a_functions_intervals_come_from():
    found = sc.effect(WALK, len(WALK) - 5, model=lambda y, horizon: [y[-1]] * horizon)

    assert "errors in a replay" in found.notes[0]
