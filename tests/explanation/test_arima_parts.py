import json

import numpy as np
import pytest
from explaining import arma_series, assert_adds_up, seasonal_series, values
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import convolution_matrix, null_space, toeplitz

import steadycast as sc
from steadycast.explanation.arima_forecast import split_forecasts
from steadycast.explanation.canonical import decompose
from steadycast.explanation.roots import Thresholds, allocate

ROOT_PARTS = ["trend", "seasonal", "transitory"]


def arima(order, seasonal=(0, 0, 0), season=None, constant=False, **fixed):
    return sc.ARIMA(order, seasonal, season_length=season, constant=constant, fixed=fixed)


def present(table):
    return [name for name in ROOT_PARTS if table[name].null_count() == 0]


@pytest.mark.parametrize(
    "name",
    ["airline_log_airpassengers", "quarterly_log_johnsonjohnson", "transitory_log_airpassengers"],
)
def test_history_and_forecasts_agree_with_seats(shared, name):
    seats = json.loads((shared / "reference" / "seats" / f"{name}.json").read_text())
    model = arima(seats["order"], seats["seasonal_order"], seats["season_length"], **seats["coef"])

    result = sc.explain(np.array(seats["y"]), 36, model)

    assert result.summary["history"].item() == "exact"
    for part, expected in seats["history"].items():
        assert_allclose(values(result.history, part), expected, rtol=0, atol=2e-5)
        assert_allclose(values(result.components, part), seats["forecast"][part], rtol=0, atol=2e-5)


def test_an_ar_root_on_a_random_walk_splits_as_algebra_says():
    y = arma_series([1, -0.8, -0.2])
    change, steps = y[-1] - y[-2], np.arange(1, 9)

    parts = sc.explain(y, 8, arima((1, 1, 0), ar1=-0.2)).components

    assert_allclose(parts["trend"], y[-1] + change * -0.2 / 1.2)
    assert_allclose(parts["transitory"], change * 0.2 / 1.2 * (-0.2) ** steps, atol=1e-12)
    assert parts["irregular"].to_list() == [0.0] * 8


def test_a_random_walk_has_the_known_trend_filter():
    y = arma_series([1, -1])

    history = sc.explain(y, 1, arima((0, 1, 0))).history

    assert_allclose(history["trend"][1:-1], np.convolve(y, [0.25, 0.5, 0.25], "valid"), atol=1e-9)


def cycle(modulus, angle):
    return {"ar1": 2 * modulus * np.cos(angle), "ar2": -(modulus**2)}


@pytest.mark.parametrize(
    ("model", "thresholds", "expected"),
    [
        (arima((1, 0, 0), ar1=0.4), {}, ["trend"]),
        (arima((1, 0, 0), ar1=0.39), {}, ["transitory"]),
        (arima((1, 0, 0), ar1=0.6), {"trend_mod": 0.7}, ["transitory"]),
        (arima((1, 0, 0), constant=True, ar1=0.2), {}, ["trend", "transitory"]),
        (arima((1, 1, 0), ar1=0.0), {}, ["trend"]),
        (arima((0, 1, 1), ma1=-0.4), {}, ["trend"]),
        (arima((0, 1, 2), ma1=-0.4, ma2=-0.1), {}, ["trend", "transitory"]),
        (arima((1, 0, 0), season=12, ar1=-0.6), {}, ["seasonal"]),
        (arima((1, 0, 0), season=7, ar1=-0.6), {}, ["transitory"]),
        (arima((2, 0, 0), **cycle(0.9, 0.1)), {}, ["transitory"]),
        (arima((2, 0, 0), **cycle(0.9, 0.1)), {"trend_width": 0.11}, ["trend"]),
        (arima((2, 0, 0), season=4, **cycle(0.9, 1.5)), {}, ["transitory"]),
        (arima((2, 0, 0), season=4, **cycle(0.9, 1.5)), {"seasonal_width": 0.1}, ["seasonal"]),
        (arima((0, 0, 0), (1, 0, 0), 12, sar1=0.6), {}, ["trend", "seasonal"]),
        (arima((0, 0, 0), (1, 0, 0), 168, sar1=-0.6), {}, ["transitory"]),
        (arima((2, 0, 0), ar1=0.8, ar2=-0.41 * 0.39), {}, ["trend"]),
    ],
)
def test_roots_go_where_the_thresholds_say(model, thresholds, expected):
    result = sc.explain(arma_series([1, -0.5], n=400), 6, model, **thresholds)

    assert present(result.components) == present(result.history) == expected
    assert not result.summary["regrouped"].item()
    assert_adds_up(result.components)


def test_close_roots_follow_the_larger_unless_both_are_persistent():
    roots = np.array([[0.45, 0.37, 0.29, 0.1], [0.99, 0.95 + 0.06j, 0.95 - 0.06j, 0.1]])

    assert allocate(roots, 1, Thresholds()).tolist() == [[0, 0, 0, 2], [0, 2, 2, 2]]


def test_a_weak_root_under_a_seasonal_ma_term_does_not_explode():
    y, *_ = seasonal_series()
    model = arima((1, 0, 0), (0, 0, 1), 12, constant=True, ar1=0.45, sma1=0.5)

    result = sc.explain(y, 24, model)

    assert result.components["transitory"].abs().max() < np.ptp(y)
    assert result.summary["regrouped"].item()
    assert "roots were moved" in result.notes[0]


@pytest.mark.parametrize("season", [24, 52, 168])
@pytest.mark.parametrize(
    "fixed",
    [{"ma1": -0.8, "sma1": -0.8}, {"ar1": -0.2, "ma1": -0.7, "sar1": 0.2, "sma1": -0.9}],
)
def test_long_seasons_are_recovered(season, fixed):
    y, trend, wave = seasonal_series(12 * season, season)
    order = (int("ar1" in fixed), 1, 1)
    model = arima(order, order, season, **fixed)

    result = sc.explain(y, 2 * season, model)

    assert_adds_up(result.components)
    assert_adds_up(result.history)
    assert np.std(values(result.history, "trend") - trend) < 0.4
    assert np.std(values(result.history, "seasonal") - wave) < wave.std() / 10
    assert np.std(values(result.components, "seasonal") - wave[: 2 * season]) < wave.std() / 10
    # The history of blank rows reaches the forecast's parts by quite different algebra.
    blank = sc.explain(np.append(y, [np.nan] * 2 * season), 1, model).history[len(y) :]
    for name in ROOT_PARTS:
        assert_allclose(values(blank, name), values(result.components, name), atol=1e-3)


def dense_estimates(y, canonical):
    """Estimate the components by generalised least squares on the observed rows alone."""
    n, seen, covariances, starts = len(y), ~np.isnan(y), [], []
    frequencies = 2 * np.pi * (np.arange(4096) + 0.5) / 4096
    waves = np.cos(np.outer(np.arange(n), frequencies))
    for part in canonical.components:
        differences, ar, moving = part.differences[0], part.ar[0], part.covariances[0]
        top = 2 * moving @ waves[: len(moving)] - moving[0]
        spectrum = top / np.abs(np.polyval(ar, np.exp(1j * frequencies))) ** 2
        assert spectrum.min() > -1e-6
        matrix = convolution_matrix(differences, n, "valid")
        inverse = np.linalg.pinv(matrix)
        covariances.append(
            inverse @ toeplitz((waves * spectrum).mean(1)[: len(matrix)]) @ inverse.T
        )
        starts.append(null_space(matrix))
    x = np.hstack(starts)[seen]
    total = (sum(covariances) + canonical.irregular * np.eye(n))[np.ix_(seen, seen)]
    system = np.block([[total, x], [x.T, np.zeros((x.shape[1],) * 2)]])
    solved = np.linalg.solve(system, np.append(y[seen], np.zeros(x.shape[1])))
    weights, *levels = np.split(solved, np.cumsum([len(x), *(s.shape[1] for s in starts[:2])]))
    each = zip(covariances, starts, levels, strict=True)
    return [own[:, seen] @ weights + start @ level for own, start, level in each]


@pytest.mark.parametrize("gaps", [[], [1, 2, 9, *range(30, 47), 60, 78, 79]])
@pytest.mark.parametrize(
    "model",
    [
        arima((0, 1, 1), (0, 1, 1), 4, ma1=-0.5, sma1=-0.6),
        arima((2, 0, 1), (1, 1, 1), 4, ar1=0.5, ar2=0.2, ma1=-0.2, sar1=0.3, sma1=-0.7),
        arima((1, 1, 0), (1, 0, 0), 4, ar1=-0.3, sar1=0.5),
        arima((0, 1, 3), ma1=-0.6, ma2=-0.1, ma3=0.05),
        arima((3, 0, 0), ar1=0.6, ar2=-0.2, ar3=0.3),
        arima((0, 1, 1), (0, 1, 1), 4, ma1=-0.4, sma1=0.5),  # These two are inadmissible.
        arima((1, 1, 0), ar1=0.3),
    ],
)
def test_the_banded_history_equals_dense_least_squares(model, gaps):
    y = seasonal_series(80, 4)[0] - 110
    y[gaps] = np.nan
    fit = model.fit(y)
    run, dynamics = fit.fitted.run(fit.batch), fit.fitted.dynamics
    (split,) = split_forecasts(dynamics, run.core, fit.fitted.ok, Thresholds())
    polynomials = dynamics.ar_polynomial(), dynamics.ma_polynomial()
    expected = dense_estimates(y, decompose(split, np.array([0]), *polynomials))

    history = sc.explain(y, 1, model).history

    for name, estimate in zip(ROOT_PARTS, expected, strict=True):
        assert_allclose(values(history, name), estimate, atol=1e-6)
    assert history["irregular"].is_null().arg_true().to_list() == gaps


def test_blank_last_rows_get_the_parts_of_the_forecast():
    y = seasonal_series()[0]
    model = arima((1, 0, 1), (0, 1, 1), 12, True, ar1=0.8, ma1=-0.5, sma1=-0.6, drift=0.2)

    forecast = sc.explain(y, 15, model).components
    history = sc.explain(np.append(y, [np.nan] * 15), 1, model).history

    for name in ROOT_PARTS:
        assert_allclose(values(history, name)[-15:], values(forecast, name), atol=1e-6)


def test_an_inadmissible_model_gets_the_history_of_the_nearest_admissible_one():
    y, trend, wave = seasonal_series()

    result = sc.explain(y, 12, arima((0, 1, 1), (0, 1, 1), 12, ma1=-0.4, sma1=0.4))

    assert result.summary["history"].to_list() == ["approximate"]
    assert "history is approximate" in result.verdict
    assert_adds_up(result.history)
    assert np.std(values(result.history, "trend") - trend) < 1
    assert np.std(values(result.history, "seasonal") - wave) < 1


def test_the_history_does_not_jump_where_a_model_stops_being_admissible():
    y = seasonal_series()[0]
    ends, histories = {"exact": 0.0, "approximate": 0.4}, {}
    for _ in range(14):
        middle = np.mean([*ends.values()])
        result = sc.explain(y, 1, arima((0, 1, 1), (0, 1, 1), 12, ma1=-0.4, sma1=middle))
        kind = result.summary["history"].item()
        ends[kind], histories[kind] = middle, result.history["seasonal"]

    assert_allclose(histories["exact"], histories["approximate"], atol=1e-3)


def test_a_history_that_rounding_would_spoil_is_left_out():
    model = arima((1, 2, 1), (1, 1, 1), 168, ar1=0.5, ma1=-0.95, sar1=0.2, sma1=-0.8)

    result = sc.explain(seasonal_series(1000, 168)[0], 1, model)

    assert "rounding" in result.missing_history["reason"].item()
    assert result.summary["history"].item() is None
    with pytest.warns(sc.LeftOutWarning, match="leaves out 1 series"):
        assert result.history.is_empty()
    assert result.plot().axes


def test_a_season_with_an_unseen_point_is_not_split_and_says_so():
    y = seasonal_series(40, 4)[0]
    y[2::4] = np.nan

    result = sc.explain(y, 1, arima((0, 0, 0), (0, 1, 0), 4))

    assert result.components["trend"].item() == pytest.approx(y[-4])
    assert "cannot be split" in result.notes[0]
    assert "never observed" in result.verdict


def test_a_very_long_series_with_gaps_has_its_history():
    y, trend, wave = seasonal_series(100_000, 24)
    y[np.random.default_rng(1).integers(1, len(y), 5_000)] = np.nan

    history = sc.explain(y, 1, arima((0, 1, 1), (0, 1, 1), 24, ma1=-0.9, sma1=-0.95)).history

    assert np.std(values(history, "trend") - trend) < 0.3
    assert np.std(values(history, "seasonal") - wave) < 0.2


coefficient = st.floats(-0.95, 0.95).map(lambda x: round(x, 2))


@given(
    st.lists(coefficient, min_size=5, max_size=5),
    st.sampled_from([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0)]),
    st.sampled_from([4, 7, 12]),
    st.integers(0, 100),
)
def test_each_forecast_component_follows_its_own_roots_and_stays_in_bounds(c, diffs, season, seed):
    fixed = {"ar1": c[0] * (1 - c[1]), "ar2": c[1], "ma1": c[2], "sar1": c[3], "sma1": c[4]}
    model = arima((2, diffs[0], 1), (1, diffs[1], 1), season, **fixed)
    y = arma_series([1, -0.9], n=10 * season, seed=seed)
    fit = model.fit(y)
    core = fit.fitted.run(fit.batch).core

    (split,) = split_forecasts(fit.fitted.dynamics, core, fit.fitted.ok, Thresholds())
    paths, forecast = np.nan_to_num(split.forecasts(60)[0]), fit.forecast(60).point

    # These are the components before the trend takes what is left.
    size = max(np.ptp(y), np.abs(forecast).max())
    assert_allclose(paths.sum(axis=0), forecast, atol=1e-8 * size)
    assert np.abs(paths).max() < 3 * size
