import numpy as np
import polars as pl
import pytest
from driver_worlds import NOISES, regression_panel
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
REGRESSORS = ["x", "slow", "idle"]


def row_of(table, term):
    return table.filter(term=term).row(0, named=True)


def one_series(noise="Gaussian", rows=200, seed=0):
    return regression_panel(noise, 1, rows, seed)[0].drop("unique_id")


@pytest.mark.parametrize("noise", NOISES)
def test_intervals_cover_the_truth_and_noise_is_seldom_significant(noise):
    frame, truth = regression_panel(noise, 1000, 150)
    model = sc.SteadyARIMA(max_p=1, max_q=0)

    table = sc.fit(frame, model, regressors=REGRESSORS, threads=1).coefficients

    slopes = table.filter(pl.col("term").is_in(REGRESSORS))
    true = slopes["term"].replace_strict(truth)
    assert 0.93 <= ((slopes["lo"] < true) & (true < slopes["hi"])).mean() <= 0.97
    assert (table.filter(term="idle")["p"] < 0.05).mean() <= 0.08


@pytest.mark.parametrize("name", ["frozen_juice", "us_inflation"])
def test_shock_removal_does_not_make_noise_significant(shared, name):
    data = pl.read_csv(shared / "data" / "tidy" / f"{name}.csv").select("ds", "y")
    frame = pl.DataFrame({"unique_id": range(200)}).join(data, how="cross")
    frame = frame.with_columns(idle=np.random.default_rng(0).normal(size=frame.height))

    idle = sc.fit(frame, sc.SteadyARIMA(), regressors="idle").coefficients.filter(term="idle")

    assert idle.height == 200
    assert ((idle["estimate"] / idle["se"]).abs() > 1.96).mean() <= 0.08


def test_without_dynamics_the_errors_are_those_of_hc3():
    sm = pytest.importorskip("statsmodels.api")
    frame = one_series("growing", 1000)
    ols = sm.OLS(frame["y"].to_numpy(), sm.add_constant(frame.select(REGRESSORS).to_numpy()))

    table = sc.fit(frame, sc.ARIMA((0, 0, 0)), regressors=REGRESSORS).coefficients

    assert_allclose(table["se"], ols.fit(cov_type="HC3").bse, rtol=0.01)
    assert row_of(table, "x")["se"] > 1.15 * ols.fit().bse[1]


@pytest.mark.parametrize("regression", ["errors", "equation"])
def test_under_gaussian_noise_with_gaps_the_robust_errors_approach_the_textbooks(regression):
    generator = np.random.default_rng(0)
    x, noise = generator.normal(size=(2, 6000))
    acting = lfilter([1], [1, -0.6], x) if regression == "equation" else x
    y = acting + lfilter([1, 0.3, 0, 0, -0.5, -0.15], [1, -0.6, 0, 0, -1, 0.6], noise)
    y[generator.integers(1, 5999, 200)] = np.nan
    model = sc.ARIMA((1, 0, 1), (0, 1, 1), season_length=4, constant=True, regression=regression)

    fits = sc.fit(pl.DataFrame({"ds": range(6000), "y": y, "x": x}), model, regressors="x")

    assert dict(fits.coefficients.select("term", "se").rows()) == pytest.approx(fits[0].se, 0.07)


def test_an_event_of_one_period_has_the_doubt_of_one_value():
    y = np.random.default_rng(0).normal(size=200)

    row = row_of(sc.fit(y, sc.ARIMA(terms=[sc.Event(90, 90)])).coefficients, "event_90..90")

    assert row["se"] == pytest.approx(1, rel=0.1)
    assert row["hi"] - row["lo"] == pytest.approx(2 * 1.97 * row["se"], rel=0.01)


@pytest.mark.parametrize("family", [sc.SteadyARIMA, sc.Blend])
def test_a_regressor_that_was_left_out_keeps_its_row_and_says_why(family):
    frame = one_series().with_columns(flat=3.0, twice=2 * pl.col("x"))
    whole = sc.fit(frame, sc.SteadyARIMA(select_regressors=False), regressors=REGRESSORS)

    fits = sc.fit(frame, family(), regressors=[*REGRESSORS, "flat", "twice"])

    table, expected = fits.coefficients, row_of(whole.coefficients, "idle")
    reasons = dict(table.drop_nulls("left_out").select("term", "left_out").rows())
    assert reasons == {"idle": "no clear effect", "flat": "constant", "twice": "collinear"}
    for name in ("estimate", "se", "p"):
        assert row_of(table, "idle")[name] == pytest.approx(expected[name], rel=0.01)
    assert row_of(table, "flat")["estimate"] is None
    assert "idle" not in fits[0].coef
    assert "left out: no clear effect" in fits[0].summary()


def test_the_scale_is_shown_and_the_summary_prints_the_tables_figures():
    frame = one_series().with_columns(pl.col("y") + 100)

    plain, logs = (sc.fit(frame, sc.ARIMA(transform=t), regressors="slow") for t in (None, "log"))

    assert [row_of(each.coefficients, "slow")["scale"] for each in (plain, logs)] == [
        "units",
        "log",
    ]
    printed = next(line for line in logs[0].summary().splitlines() if line.startswith("slow"))
    expected = [row_of(logs.coefficients, "slow")[n] for n in ("estimate", "se", "lo", "hi", "p")]
    assert_allclose(list(map(float, printed.split()[1:])), expected, rtol=1e-3, atol=1e-4)


def test_a_staged_regression_has_errors_and_smoothing_weights_have_none():
    table = sc.fit(one_series(), sc.AutoETS(), regressors=REGRESSORS).coefficients

    assert row_of(table, "x")["se"] == pytest.approx((200 * 1.25) ** -0.5, rel=0.2)
    assert row_of(table, "alpha")["p"] is None


@settings(max_examples=10)
@given(st.lists(st.integers(8, 120), min_size=2, max_size=5), st.integers(0, 99))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_series_has_the_same_rows_in_any_company(lengths, seed):
    shift = pl.col("y") + 30 * (pl.col("ds") > 60)
    frames = [
        one_series("t(3)", rows, seed + i).with_columns(shift, unique_id=i)
        for i, rows in enumerate(lengths)
    ]

    def table(frame):
        return sc.fit(frame, sc.SteadyARIMA(), id="unique_id", regressors=REGRESSORS).coefficients

    together = table(pl.concat(frames))

    assert_frame_equal(together, pl.concat(map(table, frames)), check_exact=True)
    assert (together["lo"] <= together["hi"]).all()
