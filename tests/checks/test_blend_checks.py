"""The checks judge a blend itself, and say what is only a member's."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from steadiness_worlds import autoregression, frame, walk, wave

import steadycast as sc

RNG = np.random.default_rng(0)
SEASONAL = 50 + wave(96) + autoregression(RNG, 96)
WALK = 50 + walk(RNG, 60)
PLAIN = {"robust": False, "transform": None, "lower": None}


def last(y, horizon):
    return np.full(horizon, y[-1])


def all_on(member):
    return sc.Blend([sc.SteadyARIMA(), member], weights=[0, 1])


@pytest.mark.parametrize("member", [sc.Naive(), sc.Theta(), sc.ARIMA((1, 0, 1))], ids=repr)
@pytest.mark.parametrize(
    ("check", "settings"),
    [(sc.stability, {"step": 7}), (sc.stress, {"repeats": 3}), (sc.complexity, {"repeats": 5})],
)
def test_a_blend_with_all_its_weight_on_one_member_has_that_members_tables(check, settings, member):
    blend, alone = (check(SEASONAL, model, **settings) for model in (all_on(member), member))

    for name in alone.tables:
        tables = (each.table(name).drop("model", strict=False) for each in (blend, alone))
        assert_frame_equal(*tables, rel_tol=1e-4, abs_tol=1e-4)


@pytest.mark.parametrize("member", [sc.Naive(), sc.ARIMA((1, 0, 1)), last], ids=str)
def test_it_has_that_members_finding_on_the_residuals(member):
    blend, alone = (
        sc.audit(SEASONAL, 1, model).findings.filter(check="residuals")["status", "value"].row(0)
        for model in (all_on(member), member)
    )

    assert blend == (alone[0], pytest.approx(alone[1], abs=1e-4))


def test_the_residuals_of_a_blend_with_an_outside_member_include_that_member():
    def too_low(y, horizon):
        return np.full(horizon, y[-1] - 10)

    findings = sc.audit(WALK, 1, sc.Blend([sc.SteadyARIMA(), too_low])).findings

    assert findings.filter(check="residuals")["status"].item() == "warn"


def test_the_weights_at_each_origin_are_those_of_a_fit_to_its_rows():
    result = sc.stability(SEASONAL, [sc.Blend(season_length=12), sc.Naive()], step=30)

    assert result.weights.columns == ["model", "n_train", "ds", "member", "weight"]
    assert result.weights.filter(model="naive")["weight"].to_list() == [1] * 3
    for (rows,), own in result.weights.filter(model="blend").group_by("n_train"):
        fitted = sc.fit(SEASONAL[:rows], sc.Blend(season_length=12)).weights
        expected = dict.fromkeys(own["member"], 0) | dict(fitted["member", "weight"].rows())
        assert dict(own["member", "weight"].rows()) == pytest.approx(expected)


def test_the_chart_draws_the_weights_and_says_whose_the_coefficients_are():
    result = sc.stability(SEASONAL, step=10)

    weights, coefficients = result.plot().axes[:2]

    for drawn in weights.lines:
        if drawn.get_label() in result.weights["member"]:
            assert_allclose(
                drawn.get_ydata(), result.weights.filter(member=drawn.get_label())["weight"]
            )
    assert set(result.weights["member"]) <= {each.get_label() for each in weights.lines}
    assert "steady-arima member" in coefficients.get_title(loc="left")
    assert "Its steady-arima member" in result.verdict and "final weights" in result.verdict


def test_a_weightless_arima_that_only_prepares_the_series_is_never_shown():
    blend = sc.Blend([sc.Naive(), sc.Drift()])

    for result in (sc.stability(WALK, blend), sc.stress(WALK, blend), sc.complexity(WALK, blend)):
        shown = [result.verdict, *result.notes]
        shown += [result.table(name).write_csv() for name in result.tables]
        assert "arima" not in " ".join(shown).lower()


def test_a_blends_distance_is_that_of_its_own_predictions():
    blend = sc.Blend([sc.ARIMA(), sc.Naive()], weights=[1, 3], **PLAIN)

    distance = sc.stability(WALK, blend, start=30, step=30).origins["distance"][0]

    errors = WALK[1:] - WALK.mean() / 4 - 3 * WALK[:-1] / 4
    sd = np.sqrt(np.mean(np.append(errors, WALK[0] - WALK.mean()) ** 2))
    gaps = abs(WALK[:30].mean() - WALK.mean()) * np.array([1] + [1 / 4] * 29)
    assert distance == pytest.approx(np.sqrt(np.mean(gaps**2)) / sd, rel=1e-4)


def test_stress_measures_the_blends_forecasts_and_not_one_members_coefficients():
    def summary(weights):
        blend = sc.Blend([sc.ARIMA((1, 0, 0)), sc.Naive()], weights=weights, **PLAIN)
        return sc.stress(WALK, blend, 0.1, repeats=4, seed=1)

    thrown, held = summary([1, 1e-9]), summary([1e-9, 1])
    naive = sc.stress(WALK, sc.Naive(), 0.1, repeats=4, seed=1).summary

    assert thrown.summary["error_ratio"][0] > 1.1
    assert held.summary["error_ratio"][0] == pytest.approx(naive["error_ratio"][0])
    assert "its arima member keeps its structure" in held.verdict


def test_complexity_sets_the_blends_own_errors_in_and_out_of_sample_side_by_side():
    blend = sc.Blend([sc.ARIMA(), sc.Naive()], weights=[1, 3], **PLAIN)

    row = sc.complexity(WALK, blend, repeats=0).summary.row(0, named=True)

    inside = np.append(
        WALK[1:40] - WALK[:40].mean() / 4 - 3 * WALK[:39] / 4, WALK[0] - WALK[:40].mean()
    )
    outside = [WALK[n] - WALK[:n].mean() / 4 - 3 * WALK[n - 1] / 4 for n in range(40, 60)]
    assert row["mse_in"] == pytest.approx(np.mean(inside**2), rel=1e-4)
    assert row["mse_out"] == pytest.approx(np.mean(np.square(outside)), rel=1e-4)


def test_later_rows_do_not_move_the_weights_that_forecast_earlier_ones():
    y = np.tile(SEASONAL, 2)
    changed = np.where(np.arange(192) < 130, y, y[::-1] * 2)

    errors = sc.complexity(frame([y, changed]), repeats=0).errors.reshape(2, -1)

    assert_allclose(errors[0, :130], errors[1, :130])


def test_the_default_is_seldom_called_dredged_on_sound_series():
    rng = np.random.default_rng(1)
    series = [100 + world(rng, 60) for world in (autoregression, walk) for _ in range(30)]

    summary = sc.complexity(frame(series), repeats=0).summary

    assert summary.filter(pl.col("dredged") == "yes").height <= 6


def test_on_a_pooled_panel_each_origin_has_the_weights_and_forecast_of_the_rows_up_to_it():
    rng = np.random.default_rng(2)
    shared = wave(48) + walk(rng, 48)
    panel = frame([100 + shared + rng.normal(size=48) for _ in range(12)])
    model = sc.Blend(season_length=12)

    result = sc.stability(panel, model, start=40, step=8)

    fits = sc.fit(panel.filter(pl.col("ds") < 40), model)
    assert "peers" in result.weights["member"]
    assert_allclose(result.origins.filter(n_train=40)["forecast"], fits.forecast(1)["forecast"])
    both = result.weights.filter(n_train=40).join(fits.weights, on=["unique_id", "member"])
    assert_allclose(both["weight"], both["weight_right"])
