import numpy as np
import polars as pl
import pytest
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
