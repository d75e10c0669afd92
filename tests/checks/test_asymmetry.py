import pickle
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from asymmetry_reference import (
    NOISES,
    hinges,
    is_permanent,
    lagged_model,
    responses,
    static_model,
    world,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.io.reader import load_panel

pytestmark = pytest.mark.filterwarnings("error")


def effect(result, term):
    return result.effects.filter(term=term).row(0, named=True)


def with_control_and_gaps(data, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=data.height).cumsum()
    y = data["y"].to_numpy() + 4 * z
    y[rng.choice(np.arange(5, data.height - 5), 6)] = np.nan
    return data.with_columns(y=y, z=z)


@pytest.mark.parametrize("lags", [1, 3, 5])
@pytest.mark.parametrize("noise", NOISES)
def test_lagged_model_agrees_with_statsmodels_in_levels(lags, noise):
    data = with_control_and_gaps(world(1, up=[9, 4], down=[2, 6], noise=noise, permanent=True))
    y, x, z = (data[name].to_numpy() for name in "yxz")
    fit = lagged_model(y, hinges(x)[1], lags, [z])
    unit = np.eye(len(fit.params))
    test = fit.t_test([unit[0], unit[lags + 1], unit[0] - unit[lags + 1]])
    symmetric = lagged_model(y, [x], lags, [z])

    found = sc.asymmetry(data, "x", lags, regressors="z")

    ours = found.effects.filter(pl.col("term").is_in(["up", "down", "difference"]))
    expected = np.column_stack([test.effect, test.sd, test.conf_int(), test.pvalue])
    assert_allclose(ours.select("estimate", "se", "lo", "hi", "p"), expected, rtol=1e-6)
    assert effect(found, "symmetric")["estimate"] == pytest.approx(symmetric.params[0])
    assert effect(found, "symmetric")["se"] == pytest.approx(symmetric.bse[0])
    assert found.sample["n_rows"].item() == fit.nobs


def test_responses_and_long_run_agree_with_statsmodels():
    data = world(2, up=[9, 4], down=[2, 6], permanent=True)
    fit = lagged_model(data["y"].to_numpy(), hinges(data["x"].to_numpy())[1])

    def gap(params):
        return np.subtract(*responses(params, 3, 12))

    steps = 1e-6 * np.eye(len(fit.params))
    slopes = np.array([gap(fit.params + step) - gap(fit.params - step) for step in steps]) / 2e-6
    se = np.sqrt(np.diag(slopes.T @ fit.cov_params() @ slopes))
    quantile = (fit.conf_int()[0, 1] - fit.params[0]) / fit.bse[0]
    equal = fit.t_test(np.r_[np.ones(4), -np.ones(4), np.zeros(4)])

    found = sc.asymmetry(data, "x")

    assert_allclose(found.response.select("up", "down").transpose(), responses(fit.params, 3, 12))
    assert_allclose(found.response["hi"], gap(fit.params) + quantile * se, rtol=1e-5)
    final = found.summary.select("long_run_up", "long_run_down", "long_run_p").row(0)
    assert_allclose(final, [*responses(fit.params, 3, 500)[:, -1], equal.pvalue], rtol=1e-6)


@pytest.mark.parametrize("permanent", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_model_without_lags_agrees_with_statsmodels(noise, permanent):
    data = with_control_and_gaps(world(3, up=12, down=3, noise=noise, permanent=permanent))
    y, x, z = (data[name].to_numpy() for name in "yxz")
    assert is_permanent(y, x, [z]) == permanent
    ar, fit = static_model(y, x, permanent, [z])

    found = sc.asymmetry(data, "x", lags=0, regressors=["z"])

    assert found.summary["persistence"].item() == ("permanent" if permanent else "temporary")
    ours = [effect(found, "up"), effect(found, "down"), found.controls.row(0, named=True)]
    assert_allclose([row["estimate"] for row in ours], fit.params[:3], rtol=1e-6)
    assert_allclose([row["se"] for row in ours], fit.bse[:3], rtol=1e-6)
    if found.sample["errors"].item() == "random walk":
        assert effect(found, "intercept")["estimate"] is None
        assert effect(found, "trend")["estimate"] == pytest.approx(fit.params[3])
    else:
        trend = fit.params[4] / (1 - ar.sum())
        intercept = (fit.params[3] - trend * ar @ np.arange(1, len(ar) + 1)) / (1 - ar.sum())
        assert effect(found, "trend")["estimate"] == pytest.approx(trend)
        assert effect(found, "intercept")["estimate"] == pytest.approx(intercept)


@pytest.mark.parametrize(("up", "down"), [(20, 0), (10, 10)])
def test_two_worlds_with_the_same_naive_means_are_told_apart(up, down):
    found = sc.asymmetry(world(4, n=1000, draws=600, up=up, down=down), "x")

    means = dict(found.effects.group_by("term").agg(pl.mean("estimate")).rows())
    assert_allclose([means["up"], means["down"], means["intercept"]], [up, down, 100], atol=0.2)
    assert means["trend"] == pytest.approx(0.2, abs=0.001)
    assert means["symmetric"] == pytest.approx(10, abs=1)
    naive = found.summary.select("mean_after_rise", "mean_after_fall").mean().row(0)
    assert_allclose(naive, [9, -10.3], atol=0.5)
    assert (found.summary["asymmetric"] == (up != down)).mean() >= 0.93


@pytest.mark.parametrize("noise", NOISES)
def test_a_symmetric_world_is_rejected_one_time_in_twenty(noise):
    summary = sc.asymmetry(world(5, draws=1200, noise=noise, momentum=0.8), "x").summary

    assert 0.03 <= summary["asymmetric"].mean() <= 0.08
    if noise == "walk":
        assert summary["long_run_p"].is_not_null().mean() < 0.1


@pytest.mark.parametrize("permanent", [False, True])
@pytest.mark.parametrize("effects", [[10], [10, 10], [0, 20]])
def test_persistence_is_right_even_when_the_effect_comes_late(effects, permanent):
    data = world(6, draws=100, up=effects, down=effects, noise="ar", permanent=permanent)

    found = sc.asymmetry(data, "x").summary["persistence"]

    assert found.eq_missing("permanent" if permanent else "temporary").mean() >= 0.97


def test_a_driver_without_effect_has_no_persistence():
    found = sc.asymmetry(world(7, draws=200, up=0, down=0), "x")

    assert found.summary["persistence"].is_null().mean() > 0.8


def test_a_season_shared_with_the_driver_is_not_taken_for_asymmetry():
    months = pl.date_range(date(2000, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    december = 1.0 * (pl.col("ds") % 12 == 11)
    data = world(8, draws=300, up=0, down=0).with_columns(
        pl.col("y") + 60 * december, pl.col("x") + 3 * december.cum_sum().over("unique_id")
    )
    dated = data.with_columns(ds=months.gather(data["ds"]))

    assert sc.asymmetry(data, "x").summary["asymmetric"].mean() > 0.9
    found = sc.asymmetry(dated, "x")
    assert found.summary["asymmetric"].mean() < 0.09
    assert set(found.sample["season_length"]) == {12}
    assert "seasonal" in found.notes[0]


def test_gasoline_follows_rises_faster_but_equally_far(shared):
    found = sc.asymmetry(shared / "data/tidy/gasoline_weekly.csv", "crude")

    summary = found.summary.row(0, named=True)
    assert summary["asymmetric"] and summary["long_run_p"] > 0.05
    assert_allclose([summary["long_run_up"], summary["long_run_down"]], 1, atol=0.06)
    assert found.by_lags["p"].lt(0.05).to_list() == [False, False, False, True]
    assert "faster than falls at first" in found.verdict
    assert "depends on the number of lags" in found.verdict


def test_the_verdict_says_which_shortcuts_mislead():
    one_sided = sc.asymmetry(world(9, n=1000, up=20, down=0), "x").verdict
    even = sc.asymmetry(world(9, n=1000), "x").verdict

    assert one_sided.startswith("Asymmetric: y responds more to rises")
    assert "hide the asymmetry" in one_sided and "symmetric fit misleads" in one_sided
    assert "temporary" in one_sided
    assert even.startswith("No evidence") and "mislead" not in even


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"up": 0, "down": 20}, "responds more to falls"),
        ({"up": 10, "down": -10}, "goes up whichever way"),
        ({"up": [0, 20], "down": 0}, "part after 1 period"),
        ({"up": 0, "down": 0}, "Neither immediate effect"),
        ({"n": 50}, "rough guide"),
        ({"draws": 20}, "no series shows asymmetry"),
        ({"draws": 20, "up": 30}, "asymmetry holds in 20"),
    ],
)
def test_the_verdict_describes_the_pattern(settings, words):
    assert words in sc.asymmetry(world(10, **settings), "x").verdict


def test_changes_give_the_same_impact_as_levels():
    data = world(11, up=20, down=0)
    changes = data.with_columns(pl.col("x").diff())

    by_level, by_change = sc.asymmetry(data, "x"), sc.asymmetry(changes, "x", driver_is="change")

    assert_frame_equal(by_level.effects, by_change.effects, rel_tol=1e-6)


def test_gaps_in_the_driver_leave_the_long_run_intact():
    data = world(12, n=2000, up=12, down=4, permanent=True)
    gappy = data.with_columns(x=pl.when(pl.col("ds") % 25 != 7).then("x"))

    found = sc.asymmetry(gappy, "x")

    final = found.summary.select("long_run_up", "long_run_down").row(0)
    assert_allclose(final, [12, 4], atol=0.6)
    assert "left out" in found.notes[0]


@pytest.mark.parametrize(("up", "down"), [(20, 0), (10, 10), (0, 0)])
@pytest.mark.parametrize("permanent", [False, True])
def test_data_without_noise_gives_the_exact_effects(up, down, permanent):
    data = world(13)
    rise, fall = hinges(data["x"].to_numpy())[permanent]
    exact = data.with_columns(y=5 + 0.5 * np.arange(300) + up * rise + down * fall)

    found = sc.asymmetry(exact, "x")

    assert effect(found, "up")["estimate"] == pytest.approx(up, abs=1e-6)
    assert effect(found, "down")["estimate"] == pytest.approx(down, abs=1e-6)
    assert found.summary["asymmetric"].item() == (up != down)
    if up:
        assert found.summary["persistence"].item() == ("permanent" if permanent else "temporary")


def test_useless_and_auxiliary_controls_change_nothing():
    data = (
        world(14).with_columns(z=pl.col("ds").sin(), flat=1.0).with_columns(twice=2 * pl.col("z"))
    )
    plain = sc.asymmetry(data, "x", regressors=["z"])

    crowded = sc.asymmetry(data, "x", regressors=["flat", "z", "x", "twice"])
    panel = replace(load_panel(data, regressors=["z", "x"]), auxiliary=("z", "x"))

    assert_frame_equal(plain.effects, crowded.effects, rel_tol=1e-6)
    assert crowded.controls["estimate"].is_null().to_list() == [True, False, True]
    assert_frame_equal(sc.asymmetry(panel, "x").effects, sc.asymmetry(data, "x").effects)


@given(seed=st.integers(0, 999), y_power=st.integers(-9, 15), x_power=st.integers(-9, 9))
def test_units_and_mirroring_change_only_what_they_should(seed, y_power, x_power):
    data = world(seed, n=120, up=15, down=5, noise="ar")
    mirrored = data.with_columns(pl.col("y") * 10.0**y_power, -pl.col("x") * 10.0**x_power)

    before, after = sc.asymmetry(data, "x"), sc.asymmetry(mirrored, "x")

    unit = 10.0 ** (y_power - x_power)
    assert effect(after, "down")["estimate"] / unit == pytest.approx(
        -effect(before, "up")["estimate"]
    )
    assert_allclose(after.by_lags["p"], before.by_lags["p"], rtol=1e-5)


@given(
    seed=st.integers(0, 999), n=st.integers(2, 60), lags=st.integers(0, 8), gaps=st.floats(0, 0.4)
)
def test_any_short_or_gappy_series_gets_an_answer_or_a_reason(seed, n, lags, gaps):
    blank = np.random.default_rng(seed).random((2, n)) < gaps
    data = world(seed, n=n)
    data = data.with_columns(y=data["y"].set(pl.Series(blank[0]), None))
    data = data.with_columns(x=data["x"].set(pl.Series(blank[1]), None))
    try:
        found = sc.asymmetry(data, "x", lags)
    except sc.InputError:
        assert n < 20 + 3 * lags or blank.any()
    else:
        assert 0 <= effect(found, "difference")["p"] <= 1
        assert "rough guide" in found.verdict and "undefined" not in found.verdict


def test_results_do_not_depend_on_threads_order_or_company():
    data = world(15, draws=60, noise="ar").filter(pl.col("ds") < 100 + 3 * pl.col("unique_id"))
    together = sc.asymmetry(data, "x", threads=1)

    shuffled = sc.asymmetry(data.sample(fraction=1, shuffle=True, seed=0), "x", threads=4)
    alone = sc.asymmetry(data.filter(unique_id=17), "x")

    for name in together.tables:
        assert_frame_equal(together.table(name), shuffled.table(name), check_exact=True)
        assert_frame_equal(together.rows(name, 17), alone.table(name), check_exact=True)


def test_series_that_cannot_be_tested_are_listed_with_the_reason():
    data = world(16)
    members = {
        "a short": data.head(12),
        "b rising": data.with_columns(x=pl.col("ds") ** 1.5),
        "c flat": data.with_columns(y=1.0),
        "d seesaw": data.with_columns(x=1.0 * (pl.col("ds") % 2)),
        "e fine": data,
    }
    panel = pl.concat(rows.with_columns(unique_id=pl.lit(name)) for name, rows in members.items())

    with pytest.warns(sc.SeriesWarning, match="4 of 5"):
        found = sc.asymmetry(panel, "x")

    reasons = ["too few", "0 falls", "never change", "cannot be told apart"]
    for error, reason in zip(found.failures["error"], reasons, strict=True):
        assert reason in error
    assert found.summary["unique_id"].to_list() == ["e fine"]
    assert b"e fine" in render(found.plot(), "svg")
    with pytest.raises(sc.InputError, match="too few"):
        found.plot("a short")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lags": -1}, "lags is -1"),
        ({"lags": 1.5}, "whole number"),
        ({"driver_is": "levels"}, "'level', 'change'"),
        ({"driver": [1.0, 2.0]}, "column's name"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(sc.InputError, match=words):
        sc.asymmetry(world(17), **{"driver": "x", **settings})


def test_tables_have_the_documented_columns_in_the_callers_frame_type():
    found = sc.asymmetry(world(18).drop("unique_id").to_pandas(), "x")

    assert list(found.effects.columns) == ["term", "estimate", "se", "lo", "hi", "p"]
    assert (
        " ".join(found.effects["term"].tolist()) == "intercept trend up down difference symmetric"
    )
    assert " ".join(found.summary.columns) == (
        "asymmetric persistence lags mean_after_rise mean_after_fall "
        "long_run_up long_run_down long_run_p"
    )
    assert " ".join(found.response.columns) == "lag up down difference lo hi p"
    assert pickle.loads(pickle.dumps(found)).summary.equals(found.summary)


@pytest.mark.parametrize("lags", [0, 3])
def test_the_chart_draws_the_fitted_slopes_through_the_points(lags):
    found = sc.asymmetry(world(19, n=400, up=20, down=0), "x", lags)

    points, hinge = found.plot().axes[2].lines[:2]

    dx, partial = points.get_data()
    slopes = np.linalg.lstsq(np.column_stack([dx.clip(max=0), dx.clip(min=0)]), partial)[0]
    assert_allclose(np.diff(hinge.get_ydata()) / np.diff(hinge.get_xdata()), slopes)
    assert slopes[1] == pytest.approx(effect(found, "up")["estimate"])


@pytest.mark.parametrize("control", [0.0, 3.0])
def test_the_chart_draws_the_baseline_that_the_series_stays_above(control):
    moves, noise, z = np.random.default_rng(0).normal(size=(3, 500))
    baseline = 95 + 0.02 * np.arange(500) + control * (z + 10)
    y = baseline + 20 * np.maximum(moves, 0) + noise
    data = pl.DataFrame({"ds": range(500), "y": y, "x": moves.cumsum(), "z": z + 10})

    found = sc.asymmetry(data, "x", regressors=["z"] if control else [])

    assert_allclose(found.plot().axes[0].lines[1].get_ydata(), baseline, atol=0.5)


def test_the_baseline_of_a_random_walk_starts_at_its_first_value():
    moves, noise = np.random.default_rng(0).normal(size=(2, 500))
    y = 50 + 9 * np.maximum(moves, 0) + noise.cumsum()
    found = sc.asymmetry(pl.DataFrame({"ds": range(500), "y": y, "x": moves.cumsum()}), "x")

    drawn = found.plot().axes[0].lines[1].get_ydata()

    assert found.sample["errors"].item() == "random walk"
    assert_allclose(drawn, y[0] + effect(found, "trend")["estimate"] * np.arange(500))


def test_a_permanent_effect_has_no_baseline_to_draw(examples):
    history = sc.asymmetry(examples / "fuel.csv", "crude", target="petrol").plot().axes[0]

    assert len(history.lines) == 1 and "no baseline" in history.get_title(loc="left")
