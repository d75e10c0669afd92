import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from explaining import PARTS, assert_adds_up, seasonal_series, values
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.cli.main import run
from steadycast.core.panel import Panel
from steadycast.explanation import history
from steadycast.explanation.explain import explain_runs

AIRLINE = {"order": (0, 1, 1), "seasonal_order": (0, 1, 1), "season_length": 12}
HELD = {**AIRLINE, "fixed": {"ma1": -0.6, "sma1": -0.7}}
SEASONAL_FAMILIES = [sc.AutoARIMA, sc.SteadyARIMA, sc.AutoETS, sc.Theta, sc.SeasonalNaive, sc.Blend]


@pytest.fixture(scope="module")
def sales(examples):
    options = {"target": "sales", "regressors": ["price", "promo"]}
    return sc.explain(examples / "sales.csv", 12, future=examples / "sales_plan.csv", **options)


@pytest.mark.parametrize("transform", [None, "log", "boxcox"])
@pytest.mark.parametrize("family", SEASONAL_FAMILIES)
def test_every_family_finds_the_true_trend_and_season(family, transform):
    y, trend, wave = seasonal_series()
    y[[20, 21, 70]] = np.nan
    model = family(season_length=12, transform=transform)

    result = sc.explain(y, 12, model)

    assert_allclose(result.components["forecast"], sc.forecast(y, 12, model)["forecast"])
    assert_adds_up(result.components)
    assert_adds_up(result.history)
    assert np.std(values(result.components, "seasonal") - wave[:12]) < 1.5
    assert np.abs(values(result.history, "trend") - trend).mean() < 1.5
    assert np.abs(values(result.history, "seasonal") - wave).mean() < 1.5
    assert "driven most by the season" in result.verdict


def test_a_blend_credits_its_regressors_once(examples):
    options = {"target": "sales", "regressors": ["price", "promo"]}
    plan = pl.read_csv(examples / "sales_plan.csv")

    result = sc.explain(examples / "sales.csv", 12, sc.Blend(), plan, **options)

    promo = result.contributions.filter(regressor="promo")["value"]
    assert promo.max() - promo.min() == pytest.approx(80, rel=0.1)
    assert_adds_up(result.components)
    assert_adds_up(result.history)


def test_a_drift_is_all_trend():
    result = sc.explain([1.0, 4.0, 5.0], 2, sc.Drift())

    assert result.components.columns == ["ds", "forecast", *PARTS, "other"]
    assert result.components.row(0) == (3, 7.0, 7.0, None, None, 0.0, None, None, 0.0)
    assert result.history.columns == ["ds", "actual", *PARTS, "shocks", "adjusted"]
    assert result.contributions.columns == ["ds", "regressor", "value", "share"]
    assert "The trend rises from 7 to 9." in result.verdict


def test_a_model_without_parts_says_so():
    linear = pytest.importorskip("sklearn.linear_model")

    result = sc.explain(seasonal_series()[0], 3, sc.Learner(linear.Ridge()))

    assert_allclose(result.components["trend"], result.components["forecast"])
    assert "cannot be split" in result.notes[0]
    assert "There is no history" in result.verdict


@pytest.mark.parametrize("y", [[5.0] * 40, [0.0] * 40, [1.0, 2.0], [0.0] * 30 + [9.0] + [0.0] * 9])
@pytest.mark.parametrize("family", SEASONAL_FAMILIES)
@pytest.mark.filterwarnings("error")
def test_degenerate_series_are_explained(family, y):
    result = sc.explain(y, 3, family(season_length=4))

    assert_adds_up(result.components)
    assert_adds_up(result.history)
    assert result.history.height == len(y)
    assert result.verdict


def test_under_a_log_the_trend_is_the_exponential_and_the_other_parts_keep_their_ratios():
    y = seasonal_series()[0]

    logs = sc.explain(np.log(y), 12, sc.ARIMA(**HELD))
    units = sc.explain(y, 12, sc.ARIMA(**HELD, transform="log"))

    ahead, past = logs.components, logs.history
    assert_allclose(units.components["trend"], np.exp(ahead["trend"]))
    assert_allclose(
        units.components["seasonal"], np.exp(ahead["trend"]) * np.expm1(ahead["seasonal"])
    )
    assert_allclose(units.history["trend"], np.exp(past["trend"]))
    ratios = (table["irregular"] / table["seasonal"] for table in (units.history, past))
    assert_allclose(*ratios, rtol=1e-6)


def test_under_a_log_the_base_joins_the_trend(examples):
    options = {"target": "sales", "regressors": "price", "future": examples / "sales_plan.csv"}

    result = sc.explain(examples / "sales.csv", 12, sc.ARIMA(**AIRLINE, transform="log"), **options)

    assert result.components["base"].to_list() == [0.0] * 12
    assert_allclose(result.contributions["value"], result.components["regressors"])
    assert_adds_up(result.components)


def test_what_a_bound_cuts_off_comes_out_of_the_trend():
    y = seasonal_series()[0]

    free, bounded = (sc.explain(y, 12, sc.ARIMA(**HELD, upper=u)).components for u in (None, 120))

    assert bounded["forecast"].max() == 120 < free["forecast"].max()
    assert_allclose(bounded["seasonal"], free["seasonal"])
    assert_adds_up(bounded)


@pytest.mark.parametrize("transform", [None, "log"])
def test_shocks_are_a_part_of_their_own_and_the_trend_runs_on_into_the_forecast(transform):
    y, trend, wave = seasonal_series(noise=0.5)
    y[40] += 30
    y[80:] += 25

    result = sc.explain(y, 12, sc.ARIMA(**HELD, robust=True, transform=transform))

    shocks, found = values(result.history, "shocks"), values(result.history, "trend")
    assert_allclose([shocks[40] - shocks[39], shocks[80] - shocks[79]], [30, 25], atol=3)
    assert not shocks[80:].any()
    assert np.abs(np.diff([*found, result.components["trend"][0]])).max() < 2
    assert_allclose((found + shocks)[:40], trend[:40], atol=1.5)
    assert_allclose(values(result.history, "seasonal")[:24], wave[:24], atol=2)
    assert any("level shifts" in note for note in result.notes)


def test_what_a_last_jump_adds_to_the_forecast_is_trend():
    y = np.random.default_rng(0).normal(size=200).cumsum()
    y[-1] += 30

    result = sc.explain(y, 3, sc.ARIMA((0, 1, 0), robust=True))

    assert_allclose(result.components["trend"], result.components["forecast"])
    assert "last value is a jump" in result.notes[0]


def test_a_series_has_the_same_parts_alone_as_in_a_panel_on_any_threads(examples):
    stores = pl.read_csv(examples / "stores.csv")
    panel = sc.explain(stores, 6, sc.AutoARIMA(), threads=2)

    for (store,), rows in stores.group_by("store"):
        alone = sc.explain(rows, 6, sc.AutoARIMA(), id="store", threads=1)
        for name in ("components", "history", "summary"):
            mine = panel.table(name).filter(store=store)
            assert_frame_equal(mine, alone.table(name), check_exact=True)
    assert panel.verdict.startswith("Of 4 series")


@pytest.mark.parametrize(
    "model", [sc.ARIMA((1, 1, 1), (0, 1, 1), season_length=4), sc.Blend(pool=False)]
)
def test_series_of_unequal_length_with_gaps_have_the_history_that_each_has_alone(model):
    series = [seasonal_series(n, 4, seed=n)[0] for n in (19, 30, 41, 52, 60, 300)]
    series[1][[7, 8]] = series[4][50] = np.nan
    frames = [pl.DataFrame({"unique_id": len(y), "ds": range(len(y)), "y": y}) for y in series]

    def history_of(frame):
        return sc.explain(frame, 1, model, freq="Q").history

    together = history_of(pl.concat(frames))

    assert together["unique_id"].n_unique() > 3
    assert_frame_equal(together, pl.concat(map(history_of, frames)), check_exact=True)


def test_a_failed_series_is_listed_and_the_rest_come_back_in_the_callers_frame_type():
    frame = pd.DataFrame({"unique_id": ["a"] + ["b"] * 30, "ds": [0, *range(30)], "y": range(31)})

    with pytest.warns(sc.SeriesWarning):
        result = sc.explain(frame, 2)

    assert list(result.failures["unique_id"]) == ["a"]
    assert isinstance(result.history, pd.DataFrame)
    assert set(result.history["unique_id"]) == set(result.components["unique_id"]) == {"b"}
    assert result.plot().axes[0].get_title("left") == "b"


def test_the_history_is_computed_only_when_asked_for_and_once(monkeypatch):
    calls, extract = [], history.extract
    monkeypatch.setattr(history, "extract", lambda *given: calls.append(1) or extract(*given))
    result = sc.explain(seasonal_series()[0], 3, sc.ARIMA(**HELD))

    assert result.verdict and result.contributions.is_empty() and not calls
    assert result.history.height == 120 and result.missing_history.is_empty() and calls == [1]


def test_splitting_a_forecast_does_not_load_scipys_algebra():
    code = (
        "import sys, steadycast as sc; y = [t % 4 + t**0.5 for t in range(40)];"
        "sc.explain(y, 4, sc.AutoARIMA(season_length=4)).verdict;"
        "sys.exit('scipy.linalg' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_finished_run_is_explained_without_fitting_again():
    y, model = seasonal_series()[0], sc.ARIMA(**AIRLINE)
    fit = model.fit(y)

    panel = Panel.from_arrays(y)
    result = explain_runs(panel, [fit.fitted.run(fit.batch, 5)], panel.report_failures({}))

    expected = sc.explain(y, 5, model)
    assert_frame_equal(result.components, expected.components)
    assert_frame_equal(result.history, expected.history)


@pytest.mark.parametrize(
    "setting",
    [
        {"trend_mod": 1.5},
        {"trend_width": -0.1},
        {"seasonal_width": float("nan")},
        {"top_k": 0},
        {"correlated": "yes"},
        {"background": [[1.0]]},
    ],
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(sc.InputError, match=next(iter(setting))):
        sc.explain([1.0, 2.0, 3.0], 1, **setting)


def test_the_charts_name_the_regressors_and_the_date(sales):
    page, waterfall = render(sales.plot(), "svg"), sales.waterfall("2025-03").axes[0]

    assert all(word in page for word in (b"price", b"promo", b"Seasonal", b"2025-01-01"))
    assert waterfall.get_title("left") == "The forecast for 2025-03-01"
    assert waterfall.lines[0].get_xdata()[-1] == pytest.approx(sales.components["forecast"][2])
    with pytest.raises(sc.InputError, match="from 2025-01-01 to 2025-12-01"):
        sales.waterfall("2024-03")


def test_a_result_can_be_pickled(sales):
    assert pickle.loads(pickle.dumps(sales)).verdict == sales.verdict


def test_the_command_writes_every_table_and_a_chart(examples, tmp_path, capsys):
    plan, chart = str(examples / "sales_plan.csv"), tmp_path / "parts.svg"
    arguments = [str(examples / "sales.csv"), "--target", "sales", "--horizon", "3", "--top-k", "1"]
    arguments += ["--regressor", "price", "--regressor", "promo", "--future", plan, "--correlated"]
    arguments += ["--background", plan, "--plot", str(chart), "--date", "2025-02"]

    assert run(["explain", *arguments, "--format", "json"]) == 0

    tables = json.loads(capsys.readouterr().out)
    assert [len(tables[name]) for name in ("components", "contributions")] == [3, 6]
    assert len(tables["history"]) == 120
    assert "2025-02-01" in chart.read_text(encoding="utf-8")


def test_a_terminal_shows_a_lacking_part_as_a_question_mark(examples, capsys):
    arguments = [str(examples / "nile.csv"), "--horizon", "1", "--model", "naive"]

    assert run(["explain", *arguments, "--format", "table"]) == 0

    assert capsys.readouterr().out.splitlines()[2].split().count("?") == 4


def test_a_forecast_without_parts_is_not_said_to_be_driven_by_a_trend():
    from sklearn.linear_model import Ridge

    seasons = 10 + np.tile([1.0, 5.0, 2.0, -8.0], 15)
    verdict = sc.explain(seasons, 4, sc.Learner(Ridge(), lags=4)).verdict

    assert "cannot be split" in verdict
    assert "driven" not in verdict


def test_a_model_that_only_calls_directions_is_refused():
    with pytest.raises(sc.InputError, match="no forecast to split"):
        sc.explain(seasonal_series()[0], 3, sc.Coin())


def test_a_months_saturdays_are_measured_from_an_ordinary_month():
    days = pd.date_range("2015-01-01", "2022-12-31")
    noise = np.random.default_rng(0).normal(0, 3, len(days))
    months = pd.Series(100 + 150 * (days.weekday == 5) + noise, days).resample("MS").sum()

    history = sc.explain(months, 12).history

    assert history["regressors"].std() > 50
    assert abs(history["trend"].mean() / months.mean() - 1) < 0.01
