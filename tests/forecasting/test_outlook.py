"""Regressors that are forecast too, and scenarios."""

from io import StringIO

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.signal import lfilter

import steadycast as sc
from steadycast.cli.main import run

Z95 = 1.959964
PLAIN = {"order": (0, 0, 0)}
SALES = {"target": "sales", "regressors": ["price", "promo"]}


def panel_of(y, **regressors):
    series, rows = np.divmod(np.arange(y.size), y.shape[1])
    columns = {name: x.ravel() for name, x in regressors.items()}
    return pl.DataFrame({"unique_id": series, "ds": rows, "y": y.ravel(), **columns})


def spread(table):
    return ((table["hi_95"] - table["lo_95"]) / (2 * Z95)).to_numpy()


def unknown(y, horizon, model, named=True, **regressors):
    data = panel_of(y[None], **regressors)
    names = list(regressors) if named else None
    return sc.forecast(data, horizon, model, future="forecast", regressors=names)


@pytest.fixture
def walk():
    """A long random walk with unit steps, and small noise."""
    rng = np.random.default_rng(0)
    return rng.normal(size=3000).cumsum(), rng.normal(0, 0.1, 3000)


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
def test_intervals_hold_where_a_point_forecast_of_the_regressor_fails():
    rng = np.random.default_rng(1)
    x = lfilter([1], [1, -0.9], rng.normal(size=(150, 106)))
    y = 100 + 3 * x + lfilter([1], [1, -0.4], rng.normal(size=x.shape))
    data = panel_of(y[:, :100], x=x[:, :100])
    fits = sc.fit(data, regressors="x")
    guess = sc.forecast(data.drop("y"), 6, "steady-arima", target="x").rename({"forecast": "x"})

    def coverage(future):
        table, actual = fits.forecast(6, future=future), y[:, 100:].ravel()
        low, high = table["lo_95", "hi_95"].to_numpy().T
        return ((low <= actual) & (actual <= high)).mean()

    assert coverage(guess) < 0.6 and 0.9 < coverage("forecast") < 0.99


def test_a_random_walks_doubt_grows_as_the_root_of_the_steps(walk):
    x, noise = walk

    table = unknown(2 * x + noise, 9, sc.ARIMA(**PLAIN), x=x)

    assert_allclose(spread(table), 2 * np.sqrt(np.arange(1, 10)), rtol=0.05)
    assert_allclose(table["forecast"], 2 * x[-1], atol=0.2)


def test_a_total_carries_the_doubt_of_every_step(walk):
    x, noise = walk
    data = panel_of((2 * x + noise)[None], x=x)

    table = sc.forecast(
        data, 5, sc.ARIMA(**PLAIN), future="forecast", regressors="x", total_by="horizon"
    )

    assert_allclose(spread(table), 2 * np.sqrt(1 + 4 + 9 + 16 + 25), rtol=0.05)


def test_a_lag_is_known_for_its_first_steps(walk):
    x, noise = walk
    model = sc.ARIMA(**PLAIN, terms=[sc.Lag("x", 2)])

    table = unknown(2 * np.roll(x, 2) + noise, 4, model, named=False, x=x)

    assert_allclose(spread(table), [0.1, 0.1, 2, 2 * np.sqrt(2)], rtol=0.05)


def test_a_hinge_expects_the_mean_rise(walk):
    x, noise = walk
    y = 5 * np.maximum(np.diff(x, prepend=0), 0) + noise

    table = unknown(y, 3, sc.ARIMA(**PLAIN, terms=[sc.Hinge("x")]), named=False, x=x)

    assert_allclose(table["forecast"], 5 / np.sqrt(2 * np.pi), rtol=0.06)
    assert_allclose(spread(table), 5 * np.sqrt(1 / 2 - 1 / (2 * np.pi)), rtol=0.06)


def test_an_equation_carries_the_doubt_over():
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    y = lfilter([1], [1, -0.8], 2 * x + rng.normal(0, 0.1, 3000))

    table = unknown(y, 5, sc.ARIMA((1, 0, 0), regression="equation"), x=x)

    assert_allclose(spread(table), 2 * np.sqrt(np.cumsum(0.64 ** np.arange(5))), rtol=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_correlated_regressors_add_or_cancel(sign):
    rng = np.random.default_rng(3)
    a, b = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 3000).T

    table = unknown(a + sign * b + rng.normal(0, 0.01, 3000), 2, sc.ARIMA(**PLAIN), a=a, b=b)

    assert_allclose(spread(table), np.sqrt(2 + sign * 1.8), rtol=0.05)


def test_the_doubt_is_added_on_the_fitted_scale(walk):
    x, noise = walk

    table = unknown(np.exp(0.2 * x + noise), 4, sc.ARIMA(**PLAIN, transform="log"), x=x)

    expected = Z95 * np.sqrt(0.04 * np.arange(1, 5) + 0.01)
    assert_allclose(np.log(table["hi_95"] / table["forecast"]), expected, rtol=0.05)
    assert_allclose(np.log(table["forecast"] / table["lo_95"]), expected, rtol=0.05)


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
def test_a_regressor_without_doubt_widens_nothing():
    y = np.random.default_rng(6).gamma(4, size=(1, 80))
    y[0, [20, 50]] += 60
    fits = sc.fit(panel_of(y, x=np.ones(80)), regressors="x")

    assert_frame_equal(fits.forecast(3, future="forecast"), fits.forecast(3, future=np.ones(3)))


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
def test_company_changes_no_bit():
    rng = np.random.default_rng(4)
    x, z = rng.normal(size=(2, 6, 60)).cumsum(axis=2)
    data = panel_of(50 + np.arange(6)[:, None] * x + rng.normal(size=x.shape), x=x, z=z)
    options = {"future": "forecast", "regressors": ["x", "z"], "model": sc.Blend(pool=False)}

    alone = [sc.forecast(part, 3, **options) for part in data.partition_by("unique_id")]

    assert_frame_equal(pl.concat(alone), sc.forecast(data, 3, **options), check_exact=True)


def test_a_missing_future_offers_to_forecast_it(examples):
    with pytest.raises(sc.InputError, match=r'future="forecast" \(--future forecast\)'):
        sc.forecast(examples / "sales.csv", 3, **SALES)


@pytest.fixture
def plans(examples):
    plan = pl.read_csv(examples / "sales_plan.csv", try_parse_dates=True)
    return {"usual": plan, "cheap": plan.with_columns(pl.col("price") - 1)}


def stacked(plans):
    return pl.concat(plan.with_columns(Scenario=pl.lit(name)) for name, plan in plans.items())


def test_each_scenario_is_the_forecast_with_its_future(examples, plans):
    fits = sc.fit(examples / "sales.csv", **SALES)
    futures = plans | {"unknown": "forecast", "file": examples / "sales_plan.csv"}

    table = fits.forecast(4, future=futures)

    assert table.columns[:3] == ["scenario", "month", "forecast"]
    assert table["scenario"].unique(maintain_order=True).to_list() == list(futures)
    for name, future in futures.items():
        own = table.filter(scenario=name).drop("scenario")
        assert_frame_equal(own, fits.forecast(4, future=future))
    assert_frame_equal(fits.forecast(4, future=stacked(plans)), table.head(8))
    assert_frame_equal(
        fits.forecast(4, future=plans["usual"].to_dict(as_series=False)),
        table.head(4).drop("scenario"),
    )


def test_a_file_of_scenarios_gives_one_table_and_one_chart(examples, plans, tmp_path, capsys):
    stacked(plans).write_csv(tmp_path / "plans.csv")

    run(
        f"forecast {examples / 'sales.csv'} --horizon 3 --regressor price --regressor promo "
        f"--future {tmp_path / 'plans.csv'} --plot {tmp_path / 'plans.svg'}".split()
    )

    usual, cheap = pl.read_csv(StringIO(capsys.readouterr().out))["forecast"].reshape((2, 3))
    assert_allclose(cheap - usual, 25, rtol=0.2)
    assert all(f">{name}<" in (tmp_path / "plans.svg").read_text() for name in plans)


def test_a_fault_names_its_scenario_and_other_jobs_take_only_one(examples, plans):
    with pytest.raises(sc.InputError, match=r"Scenario 'cheap'.*2025-03-01"):
        short = stacked(plans | {"cheap": plans["cheap"].head(2)})
        sc.forecast(examples / "sales.csv", 3, future=short, **SALES)
    for future in (plans, stacked(plans)):
        with pytest.raises(sc.InputError, match="several scenarios"):
            sc.explain(examples / "sales.csv", 3, future=future, **SALES)


def test_an_id_called_scenario_is_an_id(examples, plans):
    history = pl.read_csv(examples / "sales.csv", try_parse_dates=True)
    data = stacked(dict.fromkeys(plans, history))

    table = sc.forecast(data, 2, future=stacked(plans), id="Scenario", **SALES)

    assert table.columns[:2] == ["Scenario", "month"] and table.height == 4


def test_a_fault_of_the_future_file_names_that_file_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "past.csv").write_text("ds,y,x\n1,1,2\n2,3,1\n3,2,5\n4,5,3\n")
    (tmp_path / "plan.csv").write_text("ds,z\n5,1\n")

    code = run(["forecast", "past.csv", "--horizon=1", "--regressor=x", "--future=plan.csv"])

    assert code == 2
    assert "Error: plan.csv: " in capsys.readouterr().err
