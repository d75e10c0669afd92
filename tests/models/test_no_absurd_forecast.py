"""Series as businesses hold them, and awkward ones of any kind, get a sensible forecast."""

import business_worlds as worlds
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steadycast as sc

ROBUST = pytest.mark.parametrize("model", [sc.SteadyARIMA(), None], ids=["steady", "default"])
SERIES_A_KIND = {"monthly": 60, "weekly": 30, "daily": 30, "hourly": 20}
FAMILIES = [
    sc.Blend, sc.SteadyARIMA, sc.AutoARIMA, sc.AutoETS, sc.Theta, sc.Intermittent, sc.Naive,
    sc.SeasonalNaive, sc.Drift,
]  # fmt: skip


def monthly(y):
    return worlds.dated([np.array(y, dtype=float)], "MS")


@ROBUST
@pytest.mark.parametrize("pace", worlds.PACES)
@pytest.mark.parametrize("kind", worlds.KINDS)
def test_a_business_series_gets_a_sensible_forecast(kind, pace, model):
    absurd, covered = worlds.judge(worlds.draw(kind, pace, SERIES_A_KIND[pace]), pace, model)

    assert absurd <= 0.05 and covered >= 0.85


def awkward_series(rng):
    """Draw a series of any length, scale and kind, with gaps in any pattern."""
    n = int(rng.choice([rng.integers(4, 15), rng.integers(15, 60), rng.integers(60, 200)]))
    t, noise = np.arange(n), rng.normal(size=n)
    kinds = [
        lambda: 20 + noise.cumsum(),
        lambda: np.exp(rng.uniform(0.1, 1) * noise.cumsum()),
        lambda: np.exp(rng.uniform(0.5, 3) * noise),
        lambda: 1 + np.round(abs(rng.standard_cauchy(n))),
        lambda: rng.poisson(rng.uniform(0.05, 2), n) * 1.0,
        lambda: (t % 12 < 3) * (100 + 10 * noise) + rng.choice([0, 0.01, 1]),
        lambda: np.round(1000 * np.exp(-t / rng.uniform(1, 10) + noise)),
        lambda: 10 + np.cumsum(rng.random(n) < 0.05) * 1.0,
        lambda: 100 + noise + 1000 * (rng.random(n) < 0.05),
        lambda: np.where(t < rng.integers(n), 0, 100 + 10 * noise),
    ]
    y = kinds[rng.integers(len(kinds))]() * 10.0 ** rng.integers(-3, 7)
    start = rng.integers(n)
    gaps = [
        t < 0,
        t < 0,
        rng.random(n) < rng.random(),
        t % 7 > 4,
        (start < t) & (t < start + n // 2),
    ]
    missing = gaps[rng.integers(len(gaps))]
    missing[[0, 1, -2, -1]] = False
    return np.where(missing, np.nan, y)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("freq", ["MS", "D"])
@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_forecasts_are_finite_ordered_and_on_the_scale_of_the_data(family, freq, seed):
    rng = np.random.default_rng(seed)
    series = [awkward_series(rng) for _ in range(25)]
    largest = np.array([np.nanmax(np.abs(y)) for y in series])[:, None]

    table = sc.forecast(worlds.dated(series, freq), 12, family(), point="mean", freq=freq)

    bounds = table[["lo_95", "lo_80", "hi_80", "hi_95"]].to_numpy().reshape(25, 12, 4)
    assert (np.diff(bounds).min(axis=2) >= -1e-12 * largest).all()
    assert (np.abs(bounds).max(axis=2) <= 100 * largest).all()
    assert (np.abs(table["forecast"].to_numpy()).reshape(25, 12) <= 20 * largest).all()


@ROBUST
def test_one_value_after_a_closure_restores_the_level(model):
    y = [*np.random.default_rng(0).normal(1000, 20, 40), 0, 0, 0, 0, 1010]

    assert sc.forecast(monthly(y), 12, model)["forecast"].between(940, 1060).all()


def test_the_longer_a_closure_lasts_the_less_is_expected():
    sales = np.random.default_rng(1).normal(1000, 20, 40)

    tables = [
        sc.forecast(monthly([*sales, *[0] * zeros]), 12, sc.SteadyARIMA(), point="mean")
        for zeros in (2, 4, 8)
    ]

    assert (np.diff([table["forecast"].sum() for table in tables]) < 0).all()
    assert tables[0]["lo_95"].max() == 0 and tables[0]["hi_95"].min() > 950
    assert tables[2]["forecast"].max() < 50


def test_a_yearly_closure_is_neither_a_stop_nor_a_shock():
    days = pd.date_range("2021-01-01", "2023-08-20")
    y = np.random.default_rng(2).normal(100, 5, len(days)) * (days.month != 8)

    table = sc.forecast(pd.Series(y, days), 60, sc.SteadyARIMA())

    assert table["forecast"][:8].max() < 30 and table["forecast"][-30:].min() > 70


@ROBUST
@pytest.mark.parametrize(
    "y",
    [
        [9.99] * 20 + [6.99] * 3 + [9.99] * 20,
        [10] * 20 + [20] * 20,
        [10] + [11] * 30,
        ([0] * 11 + [1]) * 3,
    ],
    ids=["offer", "doubled", "raised early", "a sale a year"],
)
def test_a_series_that_has_moved_gets_an_interval(y, model):
    table = sc.forecast(monthly(y), 12, model)

    assert (table["hi_95"] - table["lo_95"]).max() > 0.01 * y[-1]


@pytest.mark.parametrize("family", [sc.AutoETS, sc.Theta])
def test_spikes_do_not_compound_in_a_multiplicative_form(family):
    series = np.round(20 * np.abs(np.random.default_rng(3).standard_cauchy((40, 300)))) + 1

    table = sc.forecast(worlds.dated(series, "D"), 28, family())

    assert (table["hi_95"].to_numpy().reshape(40, 28).max(axis=1) < 10 * series.max(axis=1)).all()


@ROBUST
def test_a_last_keying_slip_hardly_moves_the_mean(model):
    y = np.random.default_rng(4).normal(100, 8, 48)
    y[-1] *= 10

    assert sc.forecast(monthly(y), 12, model, point="mean")["forecast"].between(90, 120).all()


@ROBUST
def test_a_new_product_is_forecast_from_its_first_sale(model):
    days = pd.to_datetime(["2024-01-03", "2024-01-03", "2024-02-07", "2024-03-31", "2024-03-09"])
    sales = pd.DataFrame({"unique_id": list("aaaab"), "ds": days, "y": [1, 2, 3, 4, 7.0]})

    new = sc.forecast(sales, 2, model, freq="M", aggregate="sum").query("unique_id == 'b'")

    assert new["forecast"].tolist() == pytest.approx([7, 7], rel=0.02)
    assert (new["lo_95"] < 3.5).all() and new["hi_95"].between(10, 30).all()


@ROBUST
def test_intervals_hold_through_a_pandemic(shared, model):
    data = pd.read_csv(shared / "data/tidy/spain_gasoline_covid.csv", parse_dates=["ds"])
    stops = np.flatnonzero(data["ds"].between("2020-05", "2021-04")) + 1
    pasts = worlds.dated([data["y"].to_numpy()[:stop] for stop in stops], "MS")
    actual = np.concatenate([data["y"][stop : stop + 12] for stop in stops])

    table, naive = (sc.forecast(pasts, 12, each) for each in (model, sc.Naive()))

    assert np.mean((table["lo_95"] <= actual) & (actual <= table["hi_95"])) >= 0.75
    assert (table["hi_95"] - table["lo_95"]).mean() < (naive["hi_95"] - naive["lo_95"]).mean()


@ROBUST
def test_two_quarters_of_deflation_are_not_yet_believed(shared, model):
    data = pd.read_csv(shared / "data/tidy/us_inflation.csv", parse_dates=["ds"])

    table = sc.forecast(data[:-3], 3, model)

    assert (table["lo_95"] < -6).all() and (table["hi_95"] > data["y"][-3:].max()).all()
    assert (table["forecast"] > -3).all()


@ROBUST
@pytest.mark.parametrize("point", ["mean", "median"])
def test_each_kind_gets_the_same_bits_in_any_company(model, point):
    series = [world.past for kind in worlds.KINDS for world in worlds.draw(kind, "monthly", 2)]
    series += [awkward_series(np.random.default_rng(seed)) for seed in range(20)]
    data, model = worlds.dated(series, "MS"), model or sc.Blend(pool=False)

    def numbers(rows):
        return sc.forecast(rows, 6, model, point=point, freq="MS").iloc[:, 2:].to_numpy()

    alone = np.vstack([numbers(rows) for _, rows in data.groupby("unique_id")])
    assert np.array_equal(numbers(data), alone)


def test_weeks_of_closed_hours_end_where_sales_resume():
    y = np.random.default_rng(5).normal(100, 3, 3000)
    y[1500:2800] = 0

    shocks = sc.fit(y, sc.SteadyARIMA()).shocks

    assert shocks["ds"].to_list() == list(range(1500, 2800))


def test_a_season_that_has_moved_by_some_hours_is_no_run_of_shocks():
    hours = np.arange(984)
    truth = 21 + 7 * np.sin(2 * np.pi * (hours + 6 * (hours >= 870)) / 24)
    y = truth[:960] + np.random.default_rng(0).normal(0, 0.05, 960)

    table = sc.forecast(worlds.dated([y], "h"), 24)

    assert np.abs(table["forecast"] - truth[960:]).mean() < 1
