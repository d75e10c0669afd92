from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from arima_worlds import frame
from explaining import PARTS, arma_series, assert_adds_up, seasonal_series, values
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import steadycast as sc


def blend(members, weights, season):
    return sc.Blend(members, weights, season_length=season, robust=False, transform=None)


@pytest.mark.parametrize("season", [2, 7, 12])
def test_a_season_that_only_another_member_sees_is_seasonal(season):
    y = seasonal_series(10 * season, season)[0]

    parts = sc.explain(y, 30, blend([sc.Drift(), sc.SeasonalNaive()], [3, 1], season)).components

    cycle, line = np.resize(y[-season:], 30), sc.Drift().fit(y).forecast(30).point
    assert_allclose(parts["seasonal"], (cycle - y[-season:].mean()) / 4, atol=1e-6)
    assert_allclose(parts["trend"], 0.75 * line + y[-season:].mean() / 4, atol=1e-6)


def test_the_leads_season_and_after_effects_count_as_much_as_the_lead_does():
    y = 50 + arma_series([1, -1.2, 0.7]) + np.resize([3.0, -1, 0, -2], 200)
    lead = sc.ARIMA((2, 0, 0), (0, 1, 0), season_length=4)

    alone = sc.explain(y, 9, lead).components
    parts = sc.explain(y, 9, blend([lead, sc.Naive()], [1, 1], 4)).components

    assert_allclose(parts["seasonal"], alone["seasonal"] / 2, atol=1e-6)
    assert_allclose(parts["transitory"], alone["transitory"] / 2, atol=1e-6)
    assert_allclose(parts["trend"], (alone["trend"] + y[-1]) / 2, atol=1e-6)


def test_members_without_a_season_give_the_blend_none():
    y = 100 + arma_series([1, -0.9])

    result = sc.explain(y, 6, blend([sc.Drift(), sc.ARIMA((1, 0, 0))], [1, 1], 4))

    assert result.components["seasonal"].null_count() == 6
    assert "a blend of arima (50%) and drift (50%)" in result.verdict


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(1, 30), st.sampled_from([1, 7, 12, (4, 12)]))
def test_a_steps_parts_do_not_depend_on_the_horizon(seed, horizon, season):
    y, model = seasonal_series(seed=seed)[0], sc.Blend(season_length=season)

    short, long = (sc.explain(y, steps, model).components for steps in (horizon, 50))

    assert_adds_up(long)
    for name in PARTS:
        assert_allclose(short[name], long[name][:horizon], atol=1e-9)


@pytest.mark.parametrize("transform", [None, "log"])
def test_a_contribution_is_what_the_regressor_does_to_the_blends_forecast(transform):
    y, _, _ = seasonal_series(132)
    promo = (np.random.default_rng(1).random(132) < 0.2).astype(float)
    promo[120:] = np.arange(12) == 4
    frame = pl.DataFrame({"ds": range(132), "y": y + 30 * promo, "promo": promo})
    model = sc.Blend(season_length=12, transform=transform)

    planned, idle = (
        sc.explain(frame[:120], 12, model, plan, [0.0], regressors="promo").components
        for plan in (frame[120:], frame[120:].with_columns(promo=0.0))
    )

    assert_allclose(values(planned, "regressors"), planned["forecast"] - idle["forecast"], atol=1.5)
    assert_allclose(planned["trend"], idle["trend"], atol=0.3)
    assert planned["regressors"][4] == pytest.approx(30, rel=0.2)


@pytest.mark.parametrize("member", [sc.Naive(), sc.Theta(), sc.AutoARIMA()], ids=repr)
def test_all_the_weight_on_one_member_gives_that_members_residuals_and_parts(member):
    y = seasonal_series()[0]
    y[50] += 60
    member = replace(member, season_length=12)
    whole = sc.Blend([sc.SteadyARIMA(), member], weights=[0, 1])

    ours, its = (sc.explain(y, 14, model) for model in (whole, member))

    assert_allclose(whole.fit(y).residuals, member.fit(y).residuals, atol=1e-9)
    for name in PARTS:
        assert_allclose(values(ours.components, name), values(its.components, name), atol=1e-9)
        assert_allclose(values(ours.history, name), values(its.history, name), atol=1e-9)


def test_residuals_are_those_of_the_blended_prediction():
    y = 100 + arma_series([1, -0.9])
    members = [sc.ARIMA((1, 0, 0)), sc.Naive()]

    found = blend(members, [1, 3], 1).fit(y).residuals

    assert_allclose(found[1:], 0.25 * members[0].fit(y).residuals[1:] + 0.75 * np.diff(y))


def test_the_members_average_to_the_forecast_and_a_partless_one_is_left_over():
    y = seasonal_series()[0]

    def high(values, horizon):
        return np.full(horizon, values[-1] + 40)

    result = sc.explain(y, 3, blend([sc.Drift(), high], [3, 1], 1))

    line, members = sc.Drift().fit(y).forecast(3).point, result.members
    assert members.columns == ["ds", "member", "weight", "forecast"]
    summed = members.group_by("ds", maintain_order=True).agg(pl.col("weight").dot("forecast"))
    assert_allclose(summed["weight"], result.components["forecast"], rtol=1e-3)
    assert_allclose(result.components["trend"], line)
    assert_allclose(result.components["other"], (y[-1] + 40 - line) / 4, rtol=0.02)


def test_the_trend_runs_on_from_the_history_and_the_season_is_adjusted_away():
    for seed in range(5):
        y, _, wave = seasonal_series(seed=seed)

        result = sc.explain(y, 12, sc.Blend(season_length=12))

        assert abs(result.components["trend"][0] - result.history["trend"][-1]) < 0.6
        assert result.components["other"].abs().mean() < 0.3
        assert np.std((values(result.history, "adjusted") - (y - wave))[24:]) < 0.8


def test_noise_is_not_said_to_be_driven_by_a_season():
    rng = np.random.default_rng(0)
    data = frame([rng.poisson(8, 72).astype(float) for _ in range(60)])

    drivers = sc.explain(data, 12, sc.Blend(season_length=12)).summary["driver"]

    assert (drivers == "seasonal").mean() <= 0.08
