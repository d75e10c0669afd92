import numpy as np
import polars as pl
import pytest
from arima_worlds import AR4, arima, frame, with_shocks
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadycast as sc
from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.models.blend.combiner import fitted_combiner, inputs_of
from steadycast.models.blend.evidence import gather
from steadycast.models.blend.members import CANDIDATES
from steadycast.models.choice import chosen
from steadycast.models.run import Run


def sales(rng, n=96):
    shape = 200 + 40 * np.sin(np.arange(n) * np.pi / 6)
    return shape + rng.normal(0, 4, n)


def visits(rng, days=70):
    """Hourly counts: busy by day, quiet at night and at weekends."""
    hours = np.arange(24 * days)
    usual = 3 + 200 * np.maximum(np.sin((hours % 24 - 6) * np.pi / 14), 0)
    usual = usual * np.where(hours // 24 % 7 > 4, 0.5, 1)
    return rng.poisson(usual * np.exp(rng.normal(0, 0.15, len(hours)))).astype(float), usual


def weights_of(y, **settings):
    table = sc.fit(y, sc.Blend(**settings)).weights
    return dict(zip(table["member"], table["weight"], strict=True))


def test_it_is_the_default_and_shows_its_arima_member():
    y = sales(np.random.default_rng(0))
    data = pl.DataFrame(
        {"ds": pl.date_range(pl.date(2015, 1, 1), pl.date(2022, 12, 1), "1mo", eager=True), "y": y}
    )

    fits, alone = sc.fit(data), sc.fit(data, sc.SteadyARIMA())

    assert fits.model == sc.Blend()
    assert fits.coefficients.equals(alone.coefficients)
    assert set(fits.coefficients["member"]) == {"steady-arima"}
    assert "criteria are those of steady-arima" in fits[None].summary()
    assert fits.summary.drop("model").equals(alone.summary.drop("model"))
    assert fits.weights.columns == ["member", "weight", "loss"]
    assert fits.weights["weight"].sum() == pytest.approx(1)
    assert fits.forecast(5).equals(sc.forecast(data, 5))


@pytest.mark.parametrize(
    "model",
    [sc.ARIMA((2, 1, 1)), sc.Drift(), sc.Intermittent(lower=None), "median-regression"],
    ids=str,
)
def test_a_short_cut_to_past_forecasts_equals_running_from_each_origin(model):
    y = np.random.default_rng(1).normal(size=230).cumsum() - 50
    batch = Windows.whole(Panel.from_arrays(y)).batch()
    run, origins = chosen(model).learn(batch).run(batch), np.array([[220, 200, 180]])

    # Two of them add the median of their errors, or a rare large value, to a forecast.
    exact = Can.SIMULATION in run.fitted.model.can
    assert_allclose(run.past(origins, 6), Run.past(run, origins, 6), atol=1e-4 if exact else 1)


def test_no_member_sees_past_an_origin():
    y, _ = visits(np.random.default_rng(2))
    batch = Windows.whole(Panel.from_arrays(y)).batch()
    members = sc.Blend(season_length=(24, 168)).learn(batch).members[1:]
    origins, spoiled = np.array([[1600]]), batch.with_values(y.copy())
    spoiled.y[1600:] = spoiled.y[1600:][::-1]  # The same values, so that the range is the same.

    assert {member.name for member in members} >= {"median-regression", "autoregression"}
    for member in members:
        found, expected = (member.fitted.run(each).past(origins, 30) for each in (spoiled, batch))
        assert np.isfinite(found).all()
        assert_allclose(found, expected, atol=1e-6)


def test_weight_goes_to_the_members_that_would_have_been_right():
    rng = np.random.default_rng(3)

    seasonal = weights_of(sales(rng), season_length=12)
    drifting = weights_of(100 + rng.normal(1, 2, 40).cumsum(), season_length=12)
    sparse = weights_of(rng.poisson(0.4, 96).astype(float), season_length=12)

    assert seasonal["drift"] < 0.01 < 0.03 < drifting["drift"]
    assert sparse.keys() == {"steady-arima", "intermittent"} and sparse["intermittent"] > 0.3


def test_weights_move_smoothly_as_rows_arrive():
    y = sales(np.random.default_rng(4), 130)

    paths = [weights_of(y[:n], season_length=12) for n in range(100, 130)]

    moves = np.abs(np.diff([[each[name] for name in paths[0]] for each in paths], axis=0))
    assert moves.mean() < 0.015
    assert moves.max() < 0.1


def test_a_frozen_blend_drops_a_member_that_drifts_away():
    y = arima(np.random.default_rng(0), 2500, ar=AR4)
    early = sc.fit(y[:20] + 0.2 * np.arange(20), sc.Blend(lower=None))

    later = early.update(y[20:]).forecast(1)["forecast"].item()

    assert abs(later) < 5 * y.std()


def test_intervals_are_wider_in_busy_hours_than_at_night():
    y, usual = visits(np.random.default_rng(5), 72)

    forecast = sc.Blend(season_length=(24, 168)).fit(y[:-48]).forecast(48, level=80)

    width, busy = forecast.hi[80] - forecast.lo[80], usual[-48:] > 100
    assert width[busy].mean() > 3 * width[usual[-48:] < 5].mean()
    assert np.abs(forecast.point / usual[-48:] - 1)[busy].mean() < 0.1


def test_intervals_lean_the_way_that_the_errors_did():
    y = 50 + np.random.default_rng(6).exponential(5, 400)

    low, middle, high = (
        sc.Blend().fit(y).forecast(1, quantiles=[0.05, 0.5, 0.95]).quantiles.values()
    )

    assert (high - middle) > 1.5 * (middle - low)  # In truth it is 3.6 times; ETS is symmetric.


def test_intervals_are_wider_after_turmoil():
    rng = np.random.default_rng(7)
    calm, stormy = rng.normal(size=(2, 300))
    stormy[-30:] *= 3
    calm[100:130] *= 3

    widths = [
        np.ptp([(f := sc.Blend().fit(y).forecast(1)).lo[80], f.hi[80]]) for y in (calm, stormy)
    ]

    assert widths[1] > 1.3 * widths[0]


def test_on_a_shocked_autoregression_it_is_as_good_as_its_lead():
    rng = np.random.default_rng(8)
    clean = [arima(rng, 401, ar=AR4) for _ in range(150)]
    data = frame([with_shocks(rng, y[:-1]) for y in clean])
    actual = np.array([y[-1] for y in clean])

    blend, lead = (
        np.sqrt(np.mean((sc.forecast(data, 1, model)["forecast"].to_numpy() - actual) ** 2))
        for model in (sc.Blend(), sc.SteadyARIMA())
    )

    assert blend < 1.03 * lead


@given(st.integers(0, 10_000), st.integers(1, 30), st.sampled_from([1, 4, 7, 12, 24]))
def test_a_step_depends_on_neither_the_horizon_nor_the_company(seed, horizon, season):
    rng = np.random.default_rng(seed)
    series = [
        sales(rng, int(rng.integers(8, 200))),
        rng.poisson(0.5, int(rng.integers(8, 200))).astype(float),
        np.exp(rng.normal(0, 0.1, int(rng.integers(8, 200))).cumsum()),
    ]
    series[0][rng.integers(1, 7)] = np.nan
    series.append(
        (rng.normal(10, 0.3, 150) + np.arange(150) / 5 + 4 * (np.arange(150) == 140)) ** 2
    )
    model = sc.Blend(season_length=season, pool=False)

    together = sc.forecast(frame(series), 30, model)

    for y, part in zip(series, together.partition_by("unique_id"), strict=True):
        alone = model.fit(y).forecast(horizon)
        assert_array_equal(alone.point, part["forecast"][:horizon])
        assert_array_equal(alone.hi[95], part["hi_95"][:horizon])


def test_regressors_act_for_every_member():
    rng = np.random.default_rng(9)
    price = rng.normal(10, 1, 120)
    fit = sc.Blend(season_length=12).fit(sales(rng, 120) - 15 * price + 200, {"price": price})

    cheap, dear = (fit.forecast(3, {"price": [each] * 3}).point for each in (9.0, 11.0))

    assert_allclose(cheap - dear, 30, rtol=0.1)


def test_a_slip_is_taken_out_for_every_member():
    y = sales(np.random.default_rng(12))
    slipped = y.copy()
    slipped[-4] *= 10

    clean, dirty = (sc.Blend(season_length=12).fit(v).forecast(12).point for v in (y, slipped))

    assert_allclose(dirty, clean, rtol=0.03)


def test_exponential_growth_goes_on():
    truth = np.exp(0.05 * np.arange(132))
    copies = truth[:120] * np.exp(0.05 * np.random.default_rng(13).normal(size=(9, 120)))

    ratios = [sc.Blend().fit(y).forecast(12).point / truth[120:] for y in copies]

    assert_allclose(ratios, 1, rtol=0.08)
    assert_allclose(np.median(ratios, axis=0), 1, rtol=0.04)


def test_given_members_are_averaged_at_the_given_weights():
    y = sales(np.random.default_rng(11))
    members = [sc.Theta(season_length=12), sc.AutoARIMA(season_length=12)]

    blend = sc.Blend(members, weights=[1, 3], robust=False).fit(y).forecast(12)

    each = [member.fit(y).forecast(12, point="mean") for member in members]
    assert_allclose(blend.point, 0.25 * each[0].point + 0.75 * each[1].point)
    assert_allclose(blend.hi[95], 0.25 * each[0].hi[95] + 0.75 * each[1].hi[95])


@pytest.mark.parametrize("order", [1, -1])
def test_it_goes_on_without_a_member_that_fails(order):
    fits = sc.fit([3.0, -1, 4, 1, 5, 9], sc.Blend([sc.Naive(transform="log"), sc.Drift()][::order]))

    assert_allclose(fits.forecast(2)["forecast"], [10.2, 11.4])
    assert fits.weights["member"].to_list() == ["drift"]
    assert fits.summary["structure"].item() == "Blend[Drift]"


def test_an_added_member_gets_the_weight_that_it_earns():
    y = sales(np.random.default_rng(14))

    def season(values, horizon):
        return 200 + 40 * np.sin((len(values) + np.arange(horizon)) * np.pi / 6)

    def astray(values, horizon):
        return season(values, horizon) + 60

    assert weights_of(y, season_length=12, also=[season])["season"] > 0.4
    assert weights_of(y, season_length=12, also=[astray])["astray"] < 0.01


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"models": []}, "give a list"),
        ({"models": [sc.Naive()], "also": [sc.Drift()]}, "list them all"),
        ({"models": [sc.Naive()], "weights": [1, 2]}, "give 1 numbers"),
        ({"also": [sc.Coin()]}, "forecasts no values"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(sc.InputError, match=words):
        sc.Blend(**settings)


def test_a_regressor_that_clearly_bends_gets_a_curve_and_keeps_its_average_slope():
    rng = np.random.default_rng(15)
    heat, price = rng.normal(size=(2, 300))
    y = 100 + 3 * heat + 4 * heat**2 - 2 * price + rng.normal(size=300)

    fit = sc.Blend(transform=None).fit(y, {"heat": heat, "price": price})

    ahead = fit.forecast(3, {"heat": [-2.0, 0.0, 2.0], "price": [0.0] * 3}).point
    assert_allclose(ahead, [110, 100, 122], atol=1.5)
    assert fit.coef["heat"] == pytest.approx(np.polyfit(heat, y + 2 * price, 1)[0], abs=0.2)
    assert "price_curve" not in fit.coef
    assert "heat_curve" not in sc.Blend(curves=False).fit(y, {"heat": heat}).coef


def test_given_members_each_show_their_coefficients():
    rng = np.random.default_rng(16)
    data = pl.DataFrame({"ds": range(80), "x": rng.normal(size=80), "y": rng.normal(size=80)})

    table = sc.fit(data, sc.Blend([sc.Drift(), sc.ARIMA((1, 0, 0))]), regressors="x").coefficients

    assert dict(table.select("term", "member").rows()) == {
        "ar1": "arima", "intercept": "arima", "x": None, "drift.drift": "drift",
    }  # fmt: skip


def test_an_effect_that_differs_by_hour_and_acts_late_is_followed():
    rng, hours = np.random.default_rng(17), np.arange(24 * 91)
    wind = arima(rng, len(hours), ar=[0.7])
    truth = 50 + np.where(hours % 24 < 12, 4, -4) * wind + 3 * np.roll(wind, 1)
    y = truth[:-24] + rng.normal(0, 0.5, len(hours) - 24)

    blend, alone = (
        np.abs(model.fit(y, wind[:-24]).forecast(24, wind[-24:]).point - truth[-24:]).mean()
        for model in (sc.Blend(season_length=(24, 168)), sc.SteadyARIMA(season_length=(24, 168)))
    )

    assert blend < 0.4 * alone


def test_the_combiner_was_fitted_for_todays_members_and_evidence():
    """If this fails, run benchmarks/fit_combiner.py."""
    y, _ = visits(np.random.default_rng(18))
    batch = Windows.whole(Panel.from_arrays(y)).batch()
    run = sc.Blend(season_length=(24, 168)).learn(batch).run(batch)

    evidence = gather(run.preparation, [member.view for member in run.fitted.members], run.runs)

    combiner = fitted_combiner()
    assert {candidate.name for candidate in CANDIDATES} <= set(combiner.members)
    assert set(evidence.faults) == set(combiner.faults)
    assert set(inputs_of(run.fitted.names, evidence)) <= set(combiner.inputs)


def test_the_intervals_of_a_random_walk_hold():
    walks = 100 + np.random.default_rng(19).normal(size=(1000, 151)).cumsum(axis=1)

    table = sc.forecast(frame(walks[:, :-1]), 1, sc.Blend(season_length=12))

    low, high = table["lo_80"].to_numpy(), table["hi_80"].to_numpy()
    assert 0.77 < np.mean((low < walks[:, -1]) & (walks[:, -1] < high)) < 0.84


def test_a_forecast_made_while_fitting_has_the_bits_of_one_made_later():
    y, _ = visits(np.random.default_rng(20))
    batch, future = Windows.whole(Panel.from_arrays(y)).batch(), np.empty((1, 30, 0))
    model = sc.Blend(season_length=(24, 168))

    primed, plain = model.learn_for(batch, future), model.learn(batch)

    assert primed.run(batch, 30) is primed.run(batch, 30)
    for horizon in (30, 5):
        assert_array_equal(primed.run(batch, horizon).point, plain.run(batch, horizon).point)


def test_last_years_dates_are_followed_across_a_leap_day():
    days = np.arange("2021-03-01", "2024-06-20", dtype="M8[D]")
    y = np.random.default_rng(21).normal(100, 2, len(days))
    y[np.isin(days, np.array(["2021-06-25", "2022-06-25", "2023-06-25"], "M8[D]"))] = 20

    table = sc.forecast(pl.DataFrame({"ds": days, "y": y}), 10, "median-regression")

    assert str(table["ds"][table["forecast"].arg_min()]) == "2024-06-25"


def test_a_launch_is_not_carried_on_for_half_a_year():
    rng, days = np.random.default_rng(22), np.arange(70)
    launches = 1 + np.round(900 / (1 + np.exp((65 - days) / 2)) * rng.lognormal(0, 0.1, (30, 70)))

    table = sc.forecast(frame(launches), 180, sc.Blend(season_length=7, pool=False))

    highest = table["forecast"].to_numpy().reshape(30, -1).max(axis=1) / launches.max(axis=1)
    assert np.mean(highest > 6) < 0.15
