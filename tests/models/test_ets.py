from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from smoothing import batch_of, forecast, simulate
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from steadycast.errors import InputError
from steadycast.kernels.ets_filter import BETA, LEVEL, SEASONS, SLOPE
from steadycast.kernels.ets_optimiser import SLOPE_PENALTY
from steadycast.models.families.auto_ets import AutoETS

FORMS = list(product("AM", ["N", "A", "Ad"], "NAM"))
WORDS = {"N": None, "A": "add", "Ad": "add", "M": "mul"}


def pinned(form):
    return AutoETS(error=form[0], trend=form[1], season=form[2])


def oracle(form, y):
    return ETSModel(
        pd.Series(y),
        error=WORDS[form[0]],
        trend=WORDS[form[1]],
        damped_trend=form[1] == "Ad",
        seasonal=WORDS[form[2]],
        seasonal_periods=4,
    )


def oracle_at(form, y, fit):
    """Run statsmodels at our estimates. It lists the seasonal states latest first."""
    states = fit.initial[0] * fit.scale[0]
    seasons = (fit.initial[0] if form[2] == "M" else states)[SEASONS:]
    smoothing = [value[0] for value in fit.coefficients().values() if np.isfinite(value[0])]
    slope = [states[SLOPE]] if form[1] != "N" else []
    seasons = seasons[::-1] if form[2] != "N" else []
    return oracle(form, y).smooth(np.array([*smoothing, states[LEVEL], *slope, *seasons]))


@pytest.mark.parametrize("form", FORMS, ids="".join)
def test_filter_and_likelihood_match_statsmodels(form):
    # statsmodels divides by the updated level in a multiplicative season, where Hyndman et al.
    # divide by the old one, so the two agree only while that season stands still.
    y = simulate(form, 81, gamma=0.0 if form[2] == "M" else 0.3, seed=3)[0]
    batch = batch_of([y], 4)
    fit = pinned(form).estimate(batch)
    ours, theirs = fit.project(batch, 9), oracle_at(form, y, fit)

    assert fit.structure() == [f"ETS({','.join(form)})"]
    assert_allclose(ours.predicted, theirs.fittedvalues, rtol=1e-6)
    assert_allclose(ours.mean[0], theirs.forecast(9), rtol=1e-6)
    assert_allclose(fit.loglik[0], theirs.llf, atol=1e-3)


@pytest.mark.parametrize("form", [form for form in FORMS if form[2] != "M"], ids="".join)
@pytest.mark.filterwarnings("ignore")
def test_the_optimum_is_as_good_as_that_of_statsmodels(form):
    y = simulate(form, 100, seed=5)[0]
    fit, theirs = pinned(form).estimate(batch_of([y], 4)), oracle(form, y).fit(disp=False)

    ours = 2 * fit.loglik[0] - SLOPE_PENALTY * fit.initial[0, BETA] / fit.coefficients()["alpha"]
    share = theirs.beta / theirs.alpha if form[1] != "N" else 0.0
    assert ours > 2 * theirs.llf - SLOPE_PENALTY * share - 0.1


@pytest.mark.parametrize("form", FORMS, ids="".join)
def test_forecast_variances_match_simulated_paths(form):
    batch = batch_of([simulate(form, 40)[0]], 4)
    pattern = np.array([0.2, -0.05, -0.25, 0.1])
    seasons = {"N": 0 * pattern, "A": pattern, "M": 1 + pattern}[form[2]]
    trended, phi = form[1] != "N", 0.9 if form[1] == "Ad" else 1.0
    truth = [0.4, 0.03 * trended, 0.15 * (form[2] != "N"), phi, 1.0, 0.01 * trended, *seasons]
    known = replace(
        pinned(form).estimate(batch),
        initial=np.array([truth]),
        scale=np.array([100.0]),
        noise=np.array([0.04**2]),
        slope_variance=np.zeros(1),
    )
    # With its first value on the prediction, a path starts from known states one step later.
    first = known.project(batch, 1).predicted[:1]
    ours = known.project(batch_of([first], 4), 13)

    paths = simulate(form, 14, paths=40_000, sd=np.r_[0.0, np.full(13, 0.04)])
    assert_allclose(ours.mean[0], paths.mean(axis=0)[1:], rtol=0.005)
    assert_allclose(ours.sd[0], paths.std(axis=0)[1:], rtol=0.02)


def test_psi_is_the_response_of_the_forecasts_to_the_last_error():
    y = simulate(("A", "Ad", "A"), 200, beta=0.2)[0]
    fit = pinned(("A", "Ad", "A")).estimate(batch_of([y], 4))
    nudged = y + (np.arange(200) == 199)

    response = fit.project(batch_of([nudged], 4), 9).mean - fit.project(batch_of([y], 4), 9).mean

    assert_allclose(fit.psi(10)[0], [1.0, *response[0]], atol=1e-9)


@pytest.mark.parametrize("form", [("A", "Ad", "A"), ("M", "Ad", "M")], ids="".join)
def test_coefficients_are_recovered_from_long_series(form):
    paths = simulate(form, 1500, paths=60, sd=0.005, beta=0.1, gamma=0.2)

    found = pinned(form).estimate(batch_of(list(paths), 4)).coefficients()

    means = [found[name].mean() for name in ("alpha", "beta", "gamma", "phi")]
    assert_allclose(means, [0.4, 0.1, 0.2, 0.9], atol=0.02)


def test_the_search_finds_the_true_form():
    paths = simulate(("M", "A", "M"), 240, paths=40, beta=0.0, gamma=0.05, alpha=0.2)
    plain = simulate(("A", "N", "N"), 240, paths=40)

    assert AutoETS().estimate(batch_of(list(paths), 4)).structure().count("ETS(M,A,M)") >= 34
    found = AutoETS().estimate(batch_of(list(plain), 4)).structure()
    assert sum(name.endswith("N,N)") for name in found) >= 32


@pytest.mark.parametrize("missing", [0.0, 0.3])
def test_intervals_cover_when_the_model_is_right(missing):
    paths = simulate(("M", "A", "M"), 128, paths=600, beta=0.0, alpha=0.6, gamma=0.0)
    past = np.where(np.random.default_rng(1).random((600, 120)) < missing, np.nan, paths[:, :120])
    batch = batch_of(list(past), 4)

    ours = AutoETS().estimate(batch).project(batch, 8)

    assert 0.91 < np.mean(np.abs(paths[:, 120:] - ours.mean) < 1.96 * ours.sd) < 0.97


def test_a_kept_form_that_a_zero_rules_out_is_chosen_again():
    y = simulate(("M", "A", "M"), 120, beta=0.0)[0]
    fit = AutoETS().estimate(batch_of([y], 4))

    refit = AutoETS().estimate(batch_of([np.append(y, 0.0)], 4), like=fit)

    assert fit.structure() == ["ETS(M,A,M)"]
    assert refit.failure[0] == "" and "M" not in refit.structure()[0]


def test_a_frozen_multiplicative_season_survives_a_run_of_zeros():
    y = simulate(("M", "N", "M"), 140, alpha=0.8, gamma=0.15)[0]
    fit = pinned(("M", "N", "M")).estimate(batch_of([y[:100]], 4))
    closed = np.where((np.arange(140) > 105) & (np.arange(140) < 114), 0.0, y)

    after, usual = (fit.project(batch_of([values], 4), 4).mean for values in (closed, y))

    assert_allclose(after, usual, rtol=0.3)


def test_exact_patterns_are_continued_exactly():
    t = np.arange(60.0)
    pattern = np.tile(np.arange(1.0, 13), 5)
    for y in (100 - 2.5 * t, t + pattern - 9, (t + 10) * pattern):
        assert_allclose(forecast(AutoETS(), y[:48], 12, 12), y[48:], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "y", "period", "words"),
    [
        (AutoETS(error="M"), [1.0, 0.0, 2.0, 3.0], 1, "above zero"),
        (AutoETS(season="A"), np.arange(30.0), 1, "season length from 2 to 24"),
        (AutoETS(season="M"), np.arange(1.0, 20), 12, "at least 24 values"),
        (AutoETS(trend="Ad"), [1.0, 2.0, 4.0], 1, "at least 6 values"),
    ],
)
def test_a_pinned_form_that_cannot_be_fitted_says_why(model, y, period, words):
    assert words in model.estimate(batch_of([y], period)).failure[0]


def test_an_unknown_letter_is_refused():
    with pytest.raises(InputError, match="trend is 'M'; choose from None, 'N', 'A', 'Ad'"):
        AutoETS(trend="M")
