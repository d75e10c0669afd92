"""SteadyARIMA, and the shocks stage, on series with known truth."""

import numpy as np
import polars as pl
import pytest
from arima_worlds import AIRLINE_MA, AR4, arima, coverage, frame, seasonal_sales, with_shocks
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import steadycast as sc
from steadycast.core.marginals import NODES
from steadycast.models.stages.mixtures import mix
from steadycast.probability import student_quantile


@pytest.mark.parametrize(("shocked", "least"), [(False, 0.93), (True, 0.90)])
def test_the_true_order_is_found(shocked, least):
    rng = np.random.default_rng(11)
    series = [arima(rng, 400, AR4) for _ in range(150)]

    summary = sc.fit(frame([with_shocks(rng, y) if shocked else y for y in series])).summary

    assert summary["structure"].str.starts_with("ARIMA(4,0,0)").mean() >= least


@pytest.mark.parametrize("shift", [0, 3])
def test_shocks_leave_the_coefficients_alone(shift):
    rng = np.random.default_rng(12)
    series = [arima(rng, 1000, AR4) for _ in range(30)]
    series = [with_shocks(rng, y) + shift * y.std() * (np.arange(1000) >= 600) for y in series]

    fits = sc.fit(frame(series))

    found = [[fits[i].coef.get(f"ar{lag}", 0) for lag in (1, 2, 3, 4)] for i in fits]
    assert np.median(np.abs(found - AR4).max(axis=1)) <= 0.04


@pytest.mark.parametrize(
    "world",
    [
        {"ar": [0.5]},
        {"d": 1, "drift": 0.3},
        {"d": 1, "ar": [0.6]},
        {"d": 1, "season": 12, "ma": AIRLINE_MA},
    ],
)
def test_intervals_cover_gaussian_series(world):
    rng = np.random.default_rng(13)
    y = 500 + np.array([arima(rng, 126, **world) for _ in range(700)])
    model = sc.SteadyARIMA(season_length=world.get("season", 1))

    assert 0.93 <= coverage(sc.forecast(frame(y[:, :120]), 6, model), y[:, 120:]) <= 0.97


@pytest.mark.parametrize("world", [{"d": 1}, {"ar": AR4}, {"ar": [0.5]}])
@pytest.mark.parametrize("lasts", [False, True])
def test_a_last_jump_is_covered_whichever_it_turns_out_to_be(world, lasts):
    rng = np.random.default_rng(14)
    y = np.array([arima(rng, 201, **world) for _ in range(150)])
    y[:, 199 : 201 if lasts else 200] += 8 * (1 if "d" in world else y.std())

    table = sc.forecast(frame(y[:, :200]), 1, sc.SteadyARIMA())

    assert coverage(table, y[:, 200]) >= 0.85
    if "d" in world:  # A random walk's news lasts, so the median is within one step of the jump.
        assert np.median(np.abs(table["forecast"].to_numpy() - y[:, 199])) < 1


def test_a_series_whose_jumps_were_slips_takes_the_next_for_one():
    y = arima(np.random.default_rng(15), 300, d=1)
    level = y[-2]
    y[[50, 90, 170, 230, 299]] += 15

    assert sc.SteadyARIMA().fit(y).forecast(1).point[0] == pytest.approx(level, abs=4.5)


def test_shocks_are_listed_and_the_data_is_untouched():
    y = arima(np.random.default_rng(16), 300, AR4)
    y[[2, 120]] += [20, -15]
    y[200:] += 9
    given = y.copy()

    shocks = sc.fit(y).shocks

    assert shocks.select("ds", "kind").rows() == [
        (2, "pulse"),
        (120, "pulse"),
        (200, "level shift"),
    ]
    assert_allclose(shocks["size"], [20, -15, 9], atol=2)
    assert np.array_equal(y, given)


def test_long_series_are_searched_in_every_segment():
    y = arima(np.random.default_rng(17), 12_000, [0.6])
    at = [5, 1999, 2000 + 61, 4000, 7777, 11_990]
    y[at] += 12

    assert set(at) <= set(sc.fit(y).shocks["ds"]) and sc.fit(y).shocks.height <= len(at) + 1


def test_the_nile_has_its_shift(examples):
    shocks = sc.fit(examples / "nile.csv").shocks

    assert [(when.year, kind) for when, kind, _ in shocks.rows()] == [(1899, "level shift")]


@pytest.mark.parametrize(("n", "season"), [(26, 12), (40, 12), (120, 12), (120, None)])
def test_a_recurring_peak_is_no_shock(n, season):
    y = 100 + np.random.default_rng(18).normal(size=n) + 60 * (np.arange(n) % 12 == 11)

    assert sc.fit(y, sc.SteadyARIMA(season_length=season)).shocks.is_empty()


def test_a_promotion_that_a_regressor_explains_is_no_shock():
    rng = np.random.default_rng(19)
    promo = np.isin(np.arange(96), [17, 40, 71]).astype(float)

    fit = sc.SteadyARIMA(season_length=12).fit(seasonal_sales(rng) + 90 * promo, promo)

    assert not fit.fitted.shocks.kinds.any()


@pytest.mark.parametrize("world", [{}, {"d": 1}, {"d": 1, "season": 12, "ma": AIRLINE_MA}])
def test_clean_series_are_seldom_flagged(world):
    rng = np.random.default_rng(20)
    data = frame([arima(rng, 400, **world) for _ in range(200)])

    fits = sc.fit(data, sc.Naive(robust=True, season_length=world.get("season", 1)))

    assert (fits.summary["n_shocks"] > 0).mean() <= 0.07


def test_the_threshold_is_students_quantile():
    tail, freedom = np.meshgrid([2e-3, 1e-4, 1e-7, 1e-10], [3.0, 4.0, 8.0, 30.0, 700.0, 1e6])

    assert_allclose(student_quantile(tail, freedom), stats.t.isf(tail, freedom), rtol=1e-3)


def test_idle_regressors_are_left_out_and_reported():
    rng = np.random.default_rng(21)
    x = dict(zip(["real", "noise1", "noise2"], rng.normal(size=(3, 150)), strict=True))
    data = pl.DataFrame({"ds": range(150), "y": 2 * x["real"] + arima(rng, 150, [0.5]), **x})

    with pytest.warns(sc.LeftOutWarning, match="noise1 and noise2"):
        fits = sc.fit(data, regressors=list(x))
    keeping = sc.fit(data, sc.SteadyARIMA(select_regressors=False), regressors=list(x))

    assert fits.summary["dropped"].to_list() == ["noise1, noise2"]
    assert fits["y"].coef["real"] == pytest.approx(2, abs=0.2)
    assert set(x) <= set(keeping["y"].coef)


@pytest.mark.parametrize("at", [0, 30, 58, 59])
def test_one_slip_does_not_choose_a_transform(at):
    y = 100 + np.random.default_rng(23).normal(size=60)
    y[at] *= 10

    assert sc.SteadyARIMA().fit(y).transform is None


def test_the_transform_follows_the_noise():
    rng = np.random.default_rng(22)
    t = np.arange(240)
    wave = np.sin(2 * np.pi * t / 12)
    growing = np.exp(0.02 * t + 0.2 * wave + 0.05 * rng.normal(size=240))
    steady = 50 + 2 * t + 10 * wave + 3 * rng.normal(size=240)

    summary = sc.fit(
        frame([growing, steady, growing - 5]), sc.SteadyARIMA(season_length=12)
    ).summary

    assert summary["transform"].to_list() == ["log", None, None]


@pytest.mark.parametrize("model", [sc.SteadyARIMA(), sc.Blend()], ids=lambda model: model.name)
@pytest.mark.parametrize("name", ["spain_gasoline_covid", "uk_flights_covid"])
def test_a_collapse_is_not_repeated_as_a_season(shared, name, model):
    data = pl.read_csv(shared / f"data/tidy/{name}.csv", try_parse_dates=True)
    past = data.filter(pl.col("ds") < pl.date(2021, 3, 1))

    table = sc.forecast(past, 12 if "spain" in name else 120, model)

    april = table.filter(pl.col("ds").dt.month() == 4)["forecast"].mean()
    assert april > 0.85 * table.filter(pl.col("ds").dt.month() == 3)["forecast"].mean() > 0


def test_series_with_and_without_a_season_can_share_a_batch():
    import pandas as pd

    noise = np.random.default_rng(0).normal(size=(2, 60))
    # Only the yearly series is tried with two differences.
    frames = [
        pd.DataFrame(
            {"unique_id": freq, "ds": pd.date_range("1950", periods=60, freq=freq), "y": y}
        )
        for freq, y in (("MS", noise[0]), ("YS", noise[1].cumsum().cumsum() + np.arange(60) ** 2))
    ]

    together = sc.forecast(pd.concat(frames), 2)["forecast"].tolist()

    assert together == [x for frame in frames for x in sc.forecast(frame, 2)["forecast"]]


def test_months_inside_an_event_are_no_shocks():
    y = seasonal_sales(np.random.default_rng(24))
    y[60:64] -= [40, 160, 100, 20]
    months = pl.date_range(pl.date(2015, 1, 1), pl.date(2022, 12, 1), "1mo", eager=True)
    model = sc.SteadyARIMA(transform=None, terms=[sc.Event("2020-01", "2020-04")])

    fits = sc.fit(pl.DataFrame({"ds": months, "y": y}), model)

    assert not set(fits.shocks["ds"]) & set(months[60:64])
    assert fits["y"].coef["event_2020-01..2020-04"] == pytest.approx(-80, rel=0.35)


def test_a_noisy_era_is_neither_shocks_nor_a_unit_root():
    rng = np.random.default_rng(25)
    noise = rng.normal(size=(200, 200)) * np.where(np.arange(200) < 70, 3, 1)

    summary = sc.fit(frame(lfilter([1], [1, -0.3], noise)), sc.SteadyARIMA()).summary

    assert (summary["d"] > 0).mean() <= 0.12 and summary["n_shocks"].mean() < 0.5


def test_consumption_growth_is_not_differenced(shared):
    data = pl.read_csv(shared / "data/tidy/us_change.csv", columns=["ds", "y", "income"])

    fit = sc.fit(data, sc.SteadyARIMA(), regressors=["income"])["y"]

    assert fit.order[1] == 0 and fit.coef["income"] > 0.15


def test_a_mixture_has_the_quantiles_of_its_density():
    first, second = NODES[None, None], 6 + 0.5 * NODES[None, None]
    scores = np.array([-2, -0.5, 1, 2.0])

    found = mix(first, second, np.array([0.3])).at(scores)[0, 0]

    shares = 0.7 * stats.norm.cdf(found) + 0.3 * stats.norm.cdf(found, 6, 0.5)
    assert_allclose(shares, stats.norm.cdf(scores), atol=1e-3)
