"""A backtest's origins, tables, failures, chart and command."""

import io
import json
import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from backtest_worlds import led_by_signal, panel
from hypothesis import given
from hypothesis import strategies as st

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.cli.main import run

WALK = 100 + np.random.default_rng(0).normal(size=60).cumsum()
MONTHLY = pl.DataFrame(
    {"month": pl.date_range(date(2020, 1, 1), date(2024, 12, 1), "1mo", eager=True), "sales": WALK}
)
MEASURES = ["n_forecasts", "mae", "rmse", "mape", "smape", "mase", "direction", "n_calls"]
MEASURES += ["direction_p", "vs_naive_p", "coverage_80", "coverage_95"]
MEASURES += ["bias", "wape", "quantile_loss", "vs_baseline_p"]


def cutoffs(data, **settings):
    return sc.backtest(data, models=[], **settings).forecasts["cutoff"].unique().sort().to_list()


def test_the_default_backtest_has_the_documented_tables():
    result = sc.backtest(MONTHLY, 2)

    assert result.scores["model"].to_list() == ["blend", "naive"]
    assert result.scores.columns == ["model", *MEASURES]
    assert result.by_step.columns == ["model", "step", *MEASURES]
    assert result.variants.columns == ["model", "variant", *MEASURES, "task"]
    assert result.variants["variant"].to_list() == ["raw", "log", "fitted once"] * 2
    assert result.forecasts.columns == [
        *["model", "cutoff", "step", "month", "actual", "forecast"],
        *["lo_80", "hi_80", "lo_95", "hi_95"],
    ]
    first = (date(2022, 6, 1), 1, date(2022, 7, 1), WALK[30])
    assert result.forecasts.row(0)[1:5] == first
    assert pickle.loads(pickle.dumps(result)).verdict == result.verdict


def test_tables_keep_the_callers_frame_and_time_types():
    series = pd.Series(WALK, pd.period_range("2020-01", periods=60, freq="M"))
    table = sc.backtest(series, models=sc.Drift()).forecasts

    assert table["cutoff"].iloc[0] == pd.Period("2022-06", "M")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, range(29, 59)),
        ({"window": 10}, range(9, 59)),
        ({"window": 10, "start": 50, "horizon": 3, "step": 2}, range(49, 57, 2)),
        ({"start": np.int64(58), "step": 10**30}, [57]),
        ({"start": "50"}, range(50, 59)),
    ],
)
def test_origins(settings, expected):
    assert cutoffs(WALK, **settings) == list(expected)


@pytest.mark.parametrize("start", [date(2023, 12, 1), "2023-12", "2023Q4", 48, 2023])
def test_start_is_a_row_count_or_the_first_cutoff(start):
    assert cutoffs(MONTHLY, start=start)[0] == date(2023, 12, 1)


def test_the_default_start_waits_for_two_seasons_and_ignores_trailing_blanks():
    assert cutoffs(MONTHLY.head(36))[0] == date(2022, 2, 1)
    assert cutoffs(np.append(WALK, [np.nan] * 9)) == cutoffs(WALK)


def test_a_long_series_gets_only_its_latest_origins_and_says_so():
    result = sc.backtest(np.random.default_rng(1).normal(size=100_000), models=[], step=100)

    assert result.forecasts["cutoff"].to_list() == list(range(97_098, 99_999, 100))
    assert "some origins of 1 series were left out" in result.notes[0]


def test_without_a_step_those_origins_cover_the_second_half_at_a_bounded_cost():
    short, long = (np.array(cutoffs(np.arange(float(n)))) for n in (100, 1000))

    assert (long[0], long[-1]) == (499, 998) and np.diff(long).max() < 50
    assert long.sum() < 15 * short.sum()


def test_models_that_share_a_name_are_told_apart():
    models = [sc.Naive(lower=99), sc.Drift(), sc.Naive(), sc.Drift(transform="log")]
    result = sc.backtest(WALK, models=models)

    assert result.scores["model"].to_list() == ["naive-2", "drift", "naive", "drift-2"]
    assert "drift-2 is Drift(transform='log')." in result.notes


def test_an_origin_that_one_model_fails_is_lost_to_all():
    y = WALK.copy()
    y[30] = -1.0
    result = sc.backtest(y, models=[sc.Drift(transform="log")], window=10)

    assert result.scores["n_forecasts"].to_list() == [40, 40]
    assert result.forecasts.height == 80
    assert result.notes[0].startswith("10 of 50 origins left out for every model, as drift")


def test_gaps_in_actuals_and_in_future_regressors_are_left_out_for_all():
    frame = led_by_signal(1, 60).with_columns(
        pl.when(pl.col("ds") != 45).then("y"), pl.when(pl.col("ds") != 50).then("signal")
    )
    result = sc.backtest(frame, models=[sc.ARIMA(order=(0, 1, 0))], start=40, regressors="signal")

    assert result.scores["n_forecasts"].to_list() == [18, 18]
    assert [note[:22] for note in result.notes] == [
        "1 forecast left out fo",
        "1 forecast of each mod",
    ]
    after_gap = result.forecasts.filter(model="naive", cutoff=45)
    assert after_gap["forecast"].item() == frame["y"][44]


def test_bad_series_fail_alone():
    frame = panel(np.stack([WALK, -WALK, WALK, WALK]))
    frame = frame.filter((pl.col("unique_id") != 0) | (pl.col("ds") < 5))
    with pytest.warns(sc.SeriesWarning, match="2 of 4 series failed") as caught:
        result = sc.backtest(frame, models=[sc.Drift(transform="log")])

    short, negative = result.failures["error"]
    assert len(caught) == 1
    assert "it has 5 rows" in short and "drift could not be fitted" in negative
    for name in ("scores", "by_step", "variants", "forecasts"):
        assert set(result.table(name)["unique_id"]) == {2, 3}
    assert result.plot().axes[0].get_title("left").startswith("2:")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 60}, "smaller start or horizon"),
        ({"window": 60}, "smaller window"),
        ({"window": 1}, "window"),
        ({"start": 500}, "it has 60 rows"),
        ({"start": 0.5}, "0.5"),
        ({"start": "2031"}, "it has 60 rows"),
        ({"start": "soon"}, "not a date"),
        ({"step": 0}, "step"),
        ({"refit": "no"}, "refit"),
        ({"level": 0.95}, "level"),
        ({"models": [3]}, "give a model"),
        ({"models": [sc.Signal("tweets")]}, "tweets"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(sc.InputError, match=words):
        sc.backtest(MONTHLY, **settings)


@pytest.mark.filterwarnings("error")
@given(
    values=st.lists(st.sampled_from([0.0, 0.0, 1.0, -3.0, np.nan]), min_size=8, max_size=30),
    unit=st.sampled_from([1e-130, 1.0, 1e130]),
    horizon=st.integers(1, 3),
    refit=st.booleans(),
)
def test_awkward_series_give_nulls_and_words_without_warnings(values, unit, horizon, refit):
    y = unit * np.array([1.0, 2.0, 1.0, 0.0, 1.0, *values, 1.0])
    result = sc.backtest(y, horizon, [sc.AutoARIMA(), sc.Coin()], window=4, refit=refit)

    for name in result.tables:
        floats = result.table(name).select(pl.selectors.float())
        assert all(column.is_finite().all() for column in floats)
    assert "undefined" not in result.verdict


def test_the_verdict_holds_a_model_to_the_best_simple_rule():
    seasonal = MONTHLY.with_columns(pl.col("sales") + 20 * pl.col("month").dt.month())
    model = sc.ARIMA(order=(0, 1, 1))
    alone = sc.backtest(seasonal, models=[model])
    named = sc.backtest(seasonal, models=[model], baseline=sc.SeasonalNaive())

    assert alone.verdict.startswith("arima does not beat seasonal-naive (the best simple rule)")
    assert alone.baselines.rows() == [("seasonal-naive", named.scores["rmse"][2])]
    assert alone.scores["vs_baseline_p"][0] == named.scores["vs_baseline_p"][0] > 0.95
    assert named.scores["model"].to_list() == ["arima", "naive", "seasonal-naive"]


def test_a_panel_is_not_called_the_same_as_a_rule_without_error():
    values = [1.0] * 10 + [9.0] * 30
    data = pl.DataFrame({"unique_id": np.repeat([1, 2], 40), "y": values * 2})

    verdict = sc.backtest(data, models=[sc.Drift()], horizon=1).verdict

    assert "its RMSE is lower in 0 of 2 series. " in verdict


def test_a_column_of_the_data_can_be_the_baseline(tmp_path, capsys):
    data = MONTHLY.with_columns(plan=pl.col("sales") + 0.1)
    data.write_csv(file := tmp_path / "sales.csv")
    result = sc.backtest(data, 2, [sc.ARIMA((1, 0, 0))], baseline="plan")

    assert result.scores.filter(model="plan")["mae"].item() == pytest.approx(0.1)
    assert result.verdict.startswith("arima does not beat plan, and is worse beyond chance")
    assert result.scores["mae"][0] == sc.backtest(MONTHLY, 2, sc.ARIMA((1, 0, 0))).scores["mae"][0]
    assert run(["backtest", str(file), "--horizon=2", "--order=1,0,0", "--baseline=plan"]) == 0
    assert result.verdict in capsys.readouterr().err


def test_sparse_series_are_judged_by_measures_that_suit_them():
    counts = np.random.default_rng(0).poisson(0.3, (30, 60)).astype(float)
    result = sc.backtest(panel(counts), models=[sc.ARIMA((1, 0, 0))])

    assert (result.baselines["baseline"] == "mean").mean() > 0.9
    assert "WAPE" in result.verdict
    assert "MAPE" not in result.verdict and "up/down" not in result.verdict


def test_a_regressor_is_replayed_with_and_without():
    rng = np.random.default_rng(0)
    x, noise, idle = rng.normal(size=(3, 120))
    data = pl.DataFrame({"ds": range(120), "y": 2 * x + noise, "x": x, "idle": idle})
    result = sc.backtest(data, models=sc.ARIMA(), regressors=["x", "idle"])
    bare = sc.backtest(data.drop("x"), models=sc.ARIMA(), regressors="idle")

    useful, useless = result.regressors.to_dicts()
    assert useful["rmse_ratio"] == pytest.approx(result.scores["rmse"][0] / bare.scores["rmse"][0])
    assert useful["p"] < 0.001 and useless["p"] > 0.05
    assert "With x, the RMSE of arima is" in result.verdict
    assert sc.backtest(WALK, models=sc.Drift()).regressors.is_empty()


def test_a_column_that_a_term_reads_is_tried_like_a_regressor():
    model = sc.ARIMA((0, 1, 0), terms=[sc.Lag("signal", 1), sc.Lag("signal", 2)])
    (row,) = sc.backtest(led_by_signal(1, 150), models=model).regressors.to_dicts()

    assert row["regressor"] == "signal" and row["rmse_ratio"] < 0.8


def test_a_coin_that_passes_the_test_is_called_lucky():
    result = sc.backtest(WALK, models=[sc.Coin(seed) for seed in range(100)], start=2)

    assert result.verdict.count("that is luck") == (result.scores["direction_p"] < 0.05).sum() > 0


def test_a_gain_without_enough_origins_is_not_called_a_win():
    verdict = sc.backtest(WALK + 3 * np.arange(60), 12, [sc.Drift()], step=3).verdict

    assert verdict.startswith("drift is ahead of naive")
    assert "a test needs 8 origins" in verdict


@pytest.mark.parametrize(("horizon", "step"), [(1, 1), (6, 1), (2, 5)])
def test_the_chart_shows_forecasts_and_errors(horizon, step):
    result = sc.backtest(MONTHLY, horizon, [sc.Drift(), sc.Coin()], step=step)
    chart = result.plot()

    actual, drift, _ = (line.get_ydata() for line in chart.axes[0].lines)
    table = result.forecasts.filter(model="drift")
    assert list(actual) == table.unique("month").sort("month")["actual"].to_list()
    assert list(drift[:horizon]) == table["forecast"][:horizon].to_list()
    assert list(chart.axes[1].lines[0].get_ydata()) == list(actual - drift)
    assert render(chart, "png").startswith(b"\x89PNG")


def test_the_command_matches_the_library(examples, capsys):
    file = examples / "coin.csv"
    models = "--model auto-arima --d search --search grid --ic aic --model signal:tweets"
    options = f"--target price --window 30 --start 2024-10-31 {models}".split()

    assert run(["backtest", str(file), *options]) == 0

    out, err = capsys.readouterr()
    grid = sc.AutoARIMA(d="search", search="grid", ic="aic")
    result = sc.backtest(file, 1, [grid, sc.Signal("tweets")], 30, "2024-10-31", target="price")
    assert pl.read_csv(io.StringIO(out))["mae"].to_list() == result.scores["mae"].to_list()
    assert result.verdict in err and "conditional" not in err


def test_the_command_writes_every_table_and_counts_failures(examples, capsys):
    options = ["--model", "drift", "--start", "70", "--no-refit", "--format", "json"]

    assert run(["backtest", str(examples / "stores.csv"), *options]) == 1

    tables = json.loads(capsys.readouterr().out)
    assert list(tables) == [
        *["scores", "by_step", "variants", "forecasts", "pooled"],
        *["baselines", "revisions", "regressors", "failures"],
    ]
    assert [row["store"] for row in tables["failures"]] == ["west"]


def test_the_running_lead_ends_where_the_scores_do():
    y = 100 + np.random.default_rng(5).normal(size=120).cumsum()
    result = sc.backtest(y, 7, [sc.Drift()])

    lead = result.plot().axes[2].lines[0].get_ydata()

    drift, naive = result.scores["rmse"]
    assert lead[-1] == pytest.approx(100 * (1 - (drift / naive) ** 2))
