"""ARIMA against statsmodels' exact filter."""

import warnings

import numpy as np
import pytest
from arima_worlds import AIRLINE_MA, arima
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from statsmodels.regression.linear_model import GLS
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.statespace.sarimax import SARIMAX

import steadycast as sc

CASES = {
    "white noise": ((0, 0, 0), (0, 0, 0), 1, {}),
    "arma": ((2, 0, 1), (0, 0, 0), 1, {"ar1": 0.5, "ar2": -0.3, "ma1": 0.4}),
    "near unit root": ((1, 0, 1), (0, 0, 0), 1, {"ar1": 0.995, "ma1": -0.9}),
    "ma on the circle": ((0, 1, 1), (0, 0, 0), 1, {"ma1": -1.0}),
    "twice differenced": ((1, 2, 2), (0, 0, 0), 1, {"ar1": 0.3, "ma1": -0.8, "ma2": 0.1}),
    "airline": ((0, 1, 1), (0, 1, 1), 12, {"ma1": -0.4, "sma1": -0.6}),
    "every block": (
        (3, 0, 0),
        (1, 1, 2),
        4,
        {"ar1": 0.3, "ar2": 0.1, "ar3": -0.1} | {"sar1": -0.4, "sma1": -0.3, "sma2": 0.2},
    ),
    "tiny seasonal terms": ((1, 0, 0), (1, 0, 1), 7, {"ar1": 0.6, "sar1": 0.002, "sma1": 0.003}),
}
GAPS = {
    "none": [],
    "inside": [30, 31, 55, 80],
    "at the end": [40, 98, 99],
    "in start-up": [1, 5, 17],
}


def oracle(y, x, order, seasonal, m, params):
    seasonal_order = (*seasonal, m if any(seasonal) else 0)
    model = SARIMAX(y, x, order, seasonal_order, use_exact_diffuse=True)
    model.ssm.tolerance = 0
    return model.filter(params)


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("regressors", [0, 2])
@pytest.mark.parametrize("case", CASES)
def test_likelihood_and_intervals_agree_at_given_coefficients(case, regressors, gaps):
    order, seasonal, m, coef = CASES[case]
    rng = np.random.default_rng(1)
    x = rng.normal(size=(130, regressors))
    slopes = {f"x{i + 1}": 1.5 - i for i in range(regressors)}
    y = arima(rng, 100, ar=[0.5], d=order[1]) + x[:100] @ np.array([*slopes.values()])
    y[GAPS[gaps]] = np.nan
    past, future = (x[:100], x[100:]) if regressors else (None, None)

    model = sc.ARIMA(order, seasonal, season_length=m, constant=False, fixed=slopes | coef)
    fit = model.fit(y, past)
    forecast = fit.forecast(30, future)

    expected = oracle(y, past, order, seasonal, m, [*slopes.values(), *coef.values(), fit.sigma2])
    diffuse = expected.filter_results.forecasts_error_diffuse_cov
    regular = np.ones(100, dtype=bool) if diffuse is None else diffuse[0, 0] < 1e-8
    assert fit.loglik == pytest.approx(expected.llf_obs[regular].sum(), abs=1e-6)
    ahead = expected.get_forecast(30, exog=future)
    assert_allclose(forecast.point, ahead.predicted_mean, atol=1e-6)
    assert_allclose(np.c_[forecast.lo[95], forecast.hi[95]], ahead.conf_int(0.05), atol=1e-6)
    assert_allclose(fit.residuals[regular], expected.resid[regular], atol=1e-6)


def test_seasonal_and_plain_lags_may_overlap():
    y = arima(np.random.default_rng(0), 80, ar=[0.5])
    expanded = -np.convolve([1, -0.3, -0.2], [1, 0, 0.4])[1:]
    fixed = {"ar1": 0.3, "ar2": 0.2, "sar1": -0.4}

    fit = sc.ARIMA((2, 0, 0), (1, 0, 0), season_length=2, constant=False, fixed=fixed).fit(y)

    expected = oracle(y, None, (4, 0, 0), (0, 0, 0), 1, [*expanded, fit.sigma2])
    assert fit.loglik == pytest.approx(expected.llf, abs=1e-6)
    assert_allclose(fit.forecast(9).point, expected.forecast(9), atol=1e-6)


@given(
    ar=st.floats(-0.95, 0.95),
    ma=st.floats(-1.5, 1.5),
    sma=st.floats(-0.95, 0.95),
    d=st.integers(0, 1),
    n=st.integers(12, 300),
)
def test_any_coefficients_agree(ar, ma, sma, d, n):
    y = arima(np.random.default_rng(n), n, d=d)
    fixed = {"ar1": ar, "ma1": ma, "sma1": sma}

    fit = sc.ARIMA((1, d, 1), (0, 0, 1), season_length=4, constant=False, fixed=fixed).fit(y)

    expected = oracle(y, None, (1, d, 1), (0, 0, 1), 4, [ar, ma, sma, fit.sigma2])
    assert fit.loglik == pytest.approx(expected.llf_obs[d:].sum(), abs=1e-6)
    assert_allclose(fit.forecast(9).point, expected.forecast(9), atol=1e-6)


@pytest.mark.parametrize("gaps", [[], [20, 21, 90]])
@pytest.mark.parametrize("columns", [1, 9])
def test_estimates_and_standard_errors_agree(gaps, columns):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(200, columns))
    y = 5 + arima(rng, 200, ar=[0.6], ma=[0.3]) + 2 * x[:, 0]
    y[gaps] = np.nan

    fit = sc.ARIMA((1, 0, 1)).fit(y, x)

    with warnings.catch_warnings(action="ignore"):
        model = SARIMAX(y, np.c_[np.ones(200), x], (1, 0, 1))
        expected = model.fit(disp=0, maxiter=500, method="bfgs", gtol=1e-8, cov_type="approx")
    names = ["intercept", *(f"x{i + 1}" for i in range(columns)), "ar1", "ma1"]
    assert fit.loglik == pytest.approx(expected.llf, abs=1e-5)
    assert fit.aic == pytest.approx(expected.aic, abs=1e-4)
    assert_allclose([fit.coef[name] for name in names], expected.params[:-1], atol=1e-3)
    assert_allclose([fit.se[name] for name in names], expected.bse[:-1], rtol=5e-3)


def test_drift_is_the_mean_change_per_period():
    y = arima(np.random.default_rng(3), 60, d=1, drift=0.5)

    fit = sc.ARIMA((0, 1, 0), constant=True).fit(y)
    seasonal = sc.ARIMA((0, 0, 0), (0, 1, 0), season_length=4, constant=True).fit(y)

    assert fit.coef["drift"] == pytest.approx(np.diff(y).mean())
    assert fit.sigma2 == pytest.approx(np.diff(y).var(ddof=1))
    assert seasonal.coef["drift"] == pytest.approx((y[4:] - y[:-4]).mean() / 4)
    assert_allclose(fit.forecast(3).point, y[-1] + fit.coef["drift"] * np.arange(1, 4))


def test_estimated_ma_terms_are_invertible():
    for seed in range(30):
        y = arima(np.random.default_rng(seed), 25, ma=[-1.6, 0.9])
        coef = sc.ARIMA((0, 0, 2), constant=False).fit(y).coef
        assert np.abs(np.roots([1, coef["ma1"], coef["ma2"]])).max() <= 1 + 1e-6


def test_log_model_is_the_plain_model_of_the_logs():
    z = 5 + 0.02 * arima(np.random.default_rng(4), 120, ma=AIRLINE_MA, d=1, season=12)
    settings = {"order": (0, 1, 1), "seasonal_order": (0, 1, 1), "season_length": 12}

    logged = sc.ARIMA(**settings, transform="log").fit(np.exp(z)).forecast(12)
    plain = sc.ARIMA(**settings).fit(z).forecast(12)

    assert_allclose(np.log(logged.point), plain.point, atol=1e-6)
    assert_allclose(np.log(logged.lo[80]), plain.lo[80], atol=1e-6)


@pytest.mark.parametrize("power", [0.0, 0.5, 1.0])
def test_box_cox_finds_the_power_that_steadies_the_spread(power):
    level = np.linspace(10, 400, 1200)
    y = level + 0.8 * (level / 10) ** (1 - power) * np.random.default_rng(5).normal(size=1200) * 2

    fit = sc.ARIMA((0, 1, 1), season_length=6, transform="boxcox").fit(y)

    assert fit.fitted.transform.power[0] == pytest.approx(power, abs=0.11)


def test_simulated_paths_match_the_intervals_and_the_model():
    fit = sc.ARIMA((1, 0, 0), fixed={"ar1": 0.8}).fit(arima(np.random.default_rng(6), 80, [0.8]))

    paths, forecast = fit.simulate(6, paths=20_000, seed=1), fit.forecast(6)

    assert_allclose(np.quantile(paths, 0.9, axis=0), forecast.hi[80], atol=0.06)
    assert np.polyfit(paths[:, 4], paths[:, 5], 1)[0] == pytest.approx(0.8, abs=0.02)
    assert np.array_equal(paths, fit.simulate(6, paths=20_000, seed=1))


def test_constant_and_collinear_regressors_are_left_out_and_named():
    rng = np.random.default_rng(7)
    a = rng.normal(size=60)
    y = 3 * a + arima(rng, 60, [0.5])
    x = {"flat": np.full(60, 350.0), "a": a, "twice": 2 * a + 1, "never": np.zeros(60)}

    fit = sc.ARIMA((1, 0, 0)).fit(y, x)

    assert fit.dropped == ["flat", "twice", "never"]
    assert fit.coef == pytest.approx(sc.ARIMA((1, 0, 0)).fit(y, {"a": a}).coef, abs=1e-4)
    assert "flat, twice and never" in fit.summary()


def test_future_regressors_are_matched_by_name():
    rng = np.random.default_rng(8)
    a, b = rng.normal(size=(2, 40))
    fit = sc.ARIMA().fit(2 * a - b, {"a": a, "b": b})

    assert_allclose(fit.forecast(1, {"b": [1.0], "a": [5.0]}).point, [9.0], atol=1e-6)
    with pytest.raises(sc.InputError, match="needs 2 rows"):
        fit.forecast(2, {"b": [1.0], "a": [5.0]})
    with pytest.raises(sc.InputError, match="future values of a and b"):
        fit.forecast(2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sc.ARIMA((1, 0)), "three numbers"),
        (lambda: sc.ARIMA((1, -1, 0)), "whole number"),
        (lambda: sc.ARIMA((0, 2, 0), constant=True), "quadratic"),
        (lambda: sc.ARIMA(transform="sqrt"), "choose from"),
        (lambda: sc.ARIMA(lower=2, upper=1), "below upper"),
        (lambda: sc.ARIMA(fixed={"ma1": 0.1}).fit([1.0, 2, 4]), "fixed names 'ma1'"),
        (lambda: sc.ARIMA((1, 0, 0), fixed={"ar1": 1.2}).fit(np.arange(9.0)), "not stationary"),
        (lambda: sc.ARIMA((3, 1, 3)).fit([1.0, 2, 4, 3]), "too few values"),
        (lambda: sc.ARIMA(seasonal_order=(0, 1, 0)).fit(np.arange(30.0)), "season_length"),
        (lambda: sc.ARIMA(transform="log").fit([1.0, 0, 2]), "positive values"),
        (lambda: sc.ARIMA((0, 0, 0), (2, 1, 0), season_length=900).fit([1.0, 2]), "Fourier"),
    ],
)
def test_bad_settings_name_their_cause(make, message):
    with pytest.raises(sc.InputError, match=message):
        make()


@pytest.mark.parametrize("gaps", [[], [9, 30]])
def test_a_unit_ma_root_has_the_standard_error_of_the_likelihoods_curvature(gaps):
    y = np.random.default_rng(1).normal(size=80)
    y[gaps] = np.nan
    fit = sc.ARIMA((0, 1, 1)).fit(y)
    low, top, high = (
        sc.ARIMA((0, 1, 1), fixed={"ma1": fit.coef["ma1"] + step}).fit(y).loglik
        for step in (-1e-3, 0, 1e-3)
    )

    assert fit.coef["ma1"] == pytest.approx(-1, abs=1e-3)
    assert fit.se["ma1"] == pytest.approx(1e-3 / np.sqrt(2 * top - low - high), rel=0.01)


@pytest.mark.parametrize("rows", [120, 900])  # Only in the second do the gains settle.
def test_many_slopes_are_generalised_least_squares_at_the_fitted_dynamics(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 18))
    y = x @ np.arange(18) + lfilter([1, 0, 0, 0, -0.6], [1, -0.5], rng.normal(size=rows))
    fit = sc.ARIMA((1, 0, 0), (0, 0, 1), season_length=4, constant=False).fit(y, x)
    covariance = toeplitz(arma_acovf([1, -fit.coef["ar1"]], [1, 0, 0, 0, fit.coef["sma1"]], rows))

    expected = GLS(y, x, sigma=covariance).fit().params

    assert [fit.coef[f"x{i + 1}"] for i in range(18)] == pytest.approx(expected, abs=1e-4)
