"""Scoring a table of past forecasts."""

import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from backtest_worlds import panel
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MONTHS = pl.date_range(date(2020, 1, 1), date(2023, 12, 1), "1mo", eager=True)
VALUES = 100 + np.random.default_rng(0).normal(size=(2, 48)).cumsum(axis=1)
ACTUALS = pl.DataFrame(
    {"store": np.repeat(["a", "b"], 48), "month": MONTHS.extend(MONTHS), "sales": VALUES.ravel()}
)
CUTOFFS = [25, 26, 30, 37, 38]


def plans(**extra):
    """Forecasts from uneven cutoffs that are too high by their step."""
    rows = [
        (store, MONTHS[cutoff + step], MONTHS[cutoff], values[cutoff + step] + step)
        for store, values in zip("ab", VALUES, strict=True)
        for cutoff in CUTOFFS
        for step in (1, 2, 3)
    ]
    schema = ["store", "month", "cutoff", "plan"]
    return pl.DataFrame(rows, schema, orient="row").with_columns(**extra)


def test_uneven_cutoffs_are_scored_beside_the_simple_rules_and_a_model():
    result = sc.evaluate(plans(), ACTUALS, [sc.ARIMA((1, 0, 0))])
    first = result.scores.filter(store="a")

    assert first["model"].to_list() == ["plan", "arima", "naive", "seasonal-naive", "drift"]
    actual = np.array([VALUES[0, c + 1 : c + 4] for c in CUTOFFS])
    fits = [sc.ARIMA((1, 0, 0)).fit(VALUES[0, : c + 1]).forecast(3).point for c in CUTOFFS]
    seasonal = [VALUES[0, c - 11 : c - 8] for c in CUTOFFS]
    rivals = [np.abs(actual - each).mean() for each in (fits, VALUES[0, CUTOFFS, None], seasonal)]
    assert_allclose(first["mae"][:4], [2, *rivals])
    assert_allclose(first["bias", "wape"].row(0), [30 / actual.sum()] * 2)


def test_revisions_compare_successive_forecasts_of_a_date():
    row = sc.evaluate(plans(), ACTUALS).revisions.row(0, named=True)

    assert (row["n_revisions"], row["improved"]) == (4, 1)
    assert_allclose([row["mean_revision"], row["revision"]], [1, np.sqrt(3 / 14)])


@settings(max_examples=15)
@given(
    seed=st.integers(0, 10**6),
    horizon=st.integers(1, 4),
    step=st.integers(1, 3),
    window=st.sampled_from([None, 15]),
)
def test_a_backtests_own_forecasts_give_its_scores(seed, horizon, step, window):
    rng = np.random.default_rng(seed)
    y = rng.poisson([[0.5], [30]], (2, 50)).astype(float)
    y[:, rng.integers(3, 45, 3)] = np.nan
    models = [sc.ARIMA((1, 0, 0), season_length=4), sc.Coin()]
    backtest = sc.backtest(panel(y), horizon, models, window, step=step, quantiles=[0.3])

    shuffled = backtest.forecasts.sample(fraction=1, shuffle=True, seed=0).sort("model")
    found = sc.evaluate(shuffled, panel(y), season_length=4, window=window)

    for name in ("scores", "by_step", "baselines", "revisions", "forecasts"):
        assert_frame_equal(found.table(name), backtest.table(name))


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), window=st.sampled_from([None, 4, 9]))
def test_the_simple_rules_forecast_as_the_models_of_their_names_do(seed, window):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((2, 30)) < 0.3, np.nan, rng.normal(size=(2, 30)))
    y[:, [0, 1, 27, 28, 29]] = 1.0, 2.0, 3.0, 5.0, 4.0
    models = [sc.SeasonalNaive(season_length=4), sc.Drift()]
    trial = sc.backtest(panel(y), 1, models, window, start=3).trial

    for name, played in trial.forecasts.items():
        assert_allclose(
            trial.reserves[name].point[trial.made], played.point[trial.made], atol=1e-12
        )


def test_statsforecasts_frame_gets_utilsforecasts_losses():
    pytest.importorskip("statsforecast")
    from statsforecast import StatsForecast
    from statsforecast.models import HistoricAverage, RandomWalkWithDrift
    from utilsforecast import losses

    data = ACTUALS.rename({"store": "unique_id", "month": "ds", "sales": "y"}).to_pandas()
    engine = StatsForecast([HistoricAverage(), RandomWalkWithDrift()], "MS")
    frame = engine.cross_validation(4, data, n_windows=3, step_size=2, level=[80])

    for scores in (sc.evaluate(frame, data).scores, sc.evaluate(frame).scores):
        ours, theirs = scores[scores["model"] == "RWD"], frame.drop(columns="cutoff")
        for name, loss, factor in [
            ("mae", losses.mae, 1),
            ("rmse", losses.rmse, 1),
            ("mape", losses.mape, 100),
            ("smape", losses.smape, 200),
            ("wape", losses.nd, 1),
        ]:
            assert_allclose(ours[name], factor * loss(theirs, ["RWD"])["RWD"], rtol=1e-5)
        pinball = losses.mqloss(theirs, {"RWD": ["RWD-lo-80", "RWD-hi-80"]}, np.array([0.1, 0.9]))
        assert_allclose(ours["quantile_loss"], pinball["RWD"], rtol=1e-5)
        assert_allclose(ours["coverage_80"], losses.coverage(theirs, ["RWD"], 80)["RWD"])


def test_our_forecast_is_taken_as_it_is():
    forecast = sc.forecast(ACTUALS.filter(pl.col("month") < date(2023, 1, 1)), 12, sc.Drift())
    scores = sc.evaluate(forecast, ACTUALS).scores

    assert_allclose(scores.filter(model="forecast")["mae"], scores.filter(model="drift")["mae"])


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.rename({"store": "shop", "month": "for", "cutoff": "snapshot"}),
        lambda table: table.with_columns(pl.col("month", "cutoff").dt.month_end()),
        lambda table: table.with_columns(pl.col("month", "cutoff").dt.strftime("%d/%m/%Y")),
        lambda table: table.with_columns(pl.col("month", "cutoff").dt.strftime("%b %Y")),
        lambda table: table.with_columns(pl.col("cutoff").dt.offset_by("1mo14d")),
        lambda table: table.with_columns(pl.col("cutoff").dt.month_end()),
        lambda table: table.drop("cutoff").with_columns(lag=np.tile([1, 2, 3], 10)),
        lambda table: table.rename({"plan": "sales"}).with_row_index(""),
    ],
)
def test_files_as_people_save_them(change, tmp_path):
    change(plans()).write_csv(file := tmp_path / "plan.csv", separator=";", decimal_comma=True)
    expected = sc.evaluate(plans(), ACTUALS).by_step.drop("model")

    assert_frame_equal(sc.evaluate(file, ACTUALS).by_step.drop("model"), expected)


@pytest.mark.parametrize(
    ("first", "every", "made"),
    [
        (datetime(2020, 1, 1), "1mo", "14d"),
        (datetime(2020, 1, 31), "1mo", "-16d"),
        (datetime(2020, 1, 1), "3mo", "1mo"),
        (datetime(1980, 1, 1), "1y", "9mo3d"),
        (datetime(2024, 1, 1), "1w", "2d"),  # Mondays
        (datetime(2024, 1, 1), "1w", "4d"),
        (datetime(2024, 1, 7), "1w", "3d"),  # Sundays
        (datetime(2024, 1, 6), "1w", "-5d"),  # Saturdays
        (datetime(2024, 1, 1), "1d", "14h"),
        (datetime(2024, 1, 1), "1h", "40m"),
    ],
)
def test_a_period_that_is_under_way_at_the_cutoff_is_not_known(first, every, made):
    times = pl.select(pl.lit(first).dt.offset_by(every)).to_series()
    times = pl.datetime_range(first, first + 41 * (times[0] - first), every, eager=True)[:36]
    if first.day == 31:
        times = times.dt.month_end()
    y = VALUES[0, :36]
    plan = pl.DataFrame(
        {"ds": times[25:], "cutoff": times[24:-1].dt.offset_by(made), "planner": y[23:-2]}
    )

    result = sc.evaluate(plan, pl.DataFrame({"ds": times, "y": y}))

    errors = dict(result.scores["model", "mae"].rows())
    assert errors["planner"] == errors["naive"]
    assert set(result.forecasts["step"]) == {2} and "inside a period" in result.notes[0]


def test_a_day_of_issue_that_happens_to_be_the_first_does_not_name_its_month():
    made = [date(2022, 3, 1), date(2022, 4, 12), date(2022, 5, 31)]
    plan = pl.DataFrame({"month": MONTHS[[26, 27, 29]], "cutoff": made, "plan": 100.0})

    found = sc.evaluate(plan, ACTUALS.filter(store="a").drop("store")).forecasts

    assert found["cutoff"].to_list() == MONTHS[[25, 26, 28]].to_list()


def test_actual_values_at_month_ends_match_forecasts_at_month_starts():
    ends = ACTUALS.with_columns(pl.col("month").dt.month_end())

    assert_frame_equal(sc.evaluate(plans(), ends).scores, sc.evaluate(plans(), ACTUALS).scores)


@pytest.mark.parametrize("ends", [("p10", "p90"), ("0.1", "0.9"), ("plan-q-10", "plan-q-90")])
def test_quantiles_under_other_names_make_an_interval(ends):
    table = plans(**{ends[0]: pl.col("plan") - 1.5, ends[1]: pl.col("plan") + 1})

    assert sc.evaluate(table, ACTUALS).scores["coverage_80"][0] == pytest.approx(1 / 3)


def test_forecasts_without_a_history_are_scored_all_the_same():
    result = sc.evaluate(plans(), ACTUALS.filter(pl.col("month") > MONTHS[25]))

    assert result.scores.filter(store="a")["n_forecasts"].to_list() == [15, 12, 12, 12]
    assert "give the earlier history" in result.notes[-1]
    assert render(result.plot(), "png")


def test_one_forecaster_can_be_the_baseline_of_another():
    result = sc.evaluate(plans(old=pl.col("plan") + 5), ACTUALS, baseline="old")

    assert result.verdict.startswith("plan is ahead of old, but that is not proven")
    assert result.baselines["baseline"].to_list() == ["old", "old"]


def test_a_series_that_a_forecaster_lacks_fails_alone():
    table = plans(other=pl.when(pl.col("store") == "a").then("plan"))
    with pytest.warns(sc.SeriesWarning, match="other has no forecast"):
        result = sc.evaluate(table, ACTUALS)

    assert result.failures["store"].to_list() == ["b"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (plans(cutoff=pl.col("cutoff").dt.offset_by("1mo")), "at or before its cutoff"),
        (pl.concat([plans(), plans().tail(1)]), "both forecast 2023-06-01 in series 'b'"),
        (plans(store=pl.lit("c")), "the same ids"),
        (plans().drop("store"), "which series"),
        (plans().drop("plan"), "holds forecasts"),
        (plans(plan=None), "blank"),
        (plans(cutoff=3), "dates"),
        (plans(month=pl.col("month").dt.offset_by("9000mo")).head(1), "a time that|no forecast"),
    ],
)
def test_bad_tables_are_refused(table, words):
    with pytest.raises(sc.InputError, match=words):
        sc.evaluate(table, ACTUALS)


def test_the_command_writes_the_scores_and_a_page(tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("plan.csv", "sales.csv")]
    plans().rename({"plan": "<b>plan"}).write_csv(files[0])
    ACTUALS.write_csv(files[1])

    assert run(["evaluate", *files, "--format=json", "-o", str(tmp_path / "x.html")]) == 0
    assert run(["evaluate", *files, "-o", files[1]]) == 2

    assert json.loads(capsys.readouterr().out)["scores"][0]["mae"] == pytest.approx(2)
    page = (tmp_path / "x.html").read_text()
    assert "&lt;b&gt;plan" in page and "<b>plan" not in page
    with pytest.raises(sc.InputError):
        sc.evaluate(*files).to_html(files[1])


@pytest.mark.parametrize(("across", "suffix"), [("month", "csv"), ("cutoff", "parquet")])
def test_a_column_for_each_month_or_each_cutoff_is_read(across, suffix, tmp_path):
    wide = plans().pivot(across, values="plan").with_columns(total=999.0)
    getattr(wide, f"write_{suffix}")(file := tmp_path / f"plan.{suffix}")

    expected = sc.evaluate(plans().rename({"plan": "forecast"}), ACTUALS).scores
    assert_frame_equal(sc.evaluate(file, ACTUALS).scores, expected)


def test_a_season_on_the_command_line_is_for_the_rules_and_adds_no_model(tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("plan.csv", "y.csv")]
    pl.DataFrame({"ds": [10, 11], "cutoff": [9, 10], "plan": [3.0, 3.0]}).write_csv(files[0])
    pl.DataFrame({"ds": range(12), "y": [1.0, 5.0, 2.0] * 4}).write_csv(files[1])

    assert run(["evaluate", *files, "--season-length=3", "--format=json"]) == 0

    errors = {row["model"]: row["mae"] for row in json.loads(capsys.readouterr().out)["scores"]}
    assert list(errors) == ["plan", "naive", "seasonal-naive", "drift"]
    assert errors["seasonal-naive"] == 0


def test_a_seasonal_rule_without_a_season_of_history_is_pointed_out():
    late = ACTUALS.filter(pl.col("month") >= MONTHS[20])

    assert "At 6 of 10 cutoffs there is under a season" in sc.evaluate(plans(), late).notes[-1]
    assert not sc.evaluate(plans(), ACTUALS).notes


def test_a_mistyped_baseline_is_answered_with_the_tables_own_forecasters():
    with pytest.raises(sc.InputError, match="baseline is 'plna'; give 'plan', 'naive'"):
        sc.evaluate(plans(), ACTUALS, baseline="plna")


def test_a_mistyped_model_as_baseline_is_answered_with_each_name_once():
    table = sc.backtest(ACTUALS, 1, sc.Drift(), step=5).forecasts

    with pytest.raises(sc.InputError, match=r"'drift', 'naive' or 'seasonal-naive', or .* theta"):
        sc.evaluate(table, ACTUALS, baseline="thta")


def test_a_model_mistyped_in_one_row_is_not_blamed_on_gaps():
    table = plans(model=pl.Series(["planer"] + ["planner"] * 29))

    with pytest.raises(sc.InputError, match=r"'planer' and 'planner' have no .* mistyped name"):
        sc.evaluate(table, ACTUALS)


def test_a_dead_tie_has_no_winner_and_a_colon_splits_no_sentence():
    table = plans(**{"b: new": pl.col("plan")}).rename({"plan": "a: old"})

    result = sc.evaluate(table, ACTUALS)

    assert result.verdict.startswith("a: old and b: new are tied.")
    assert '"headline">a: old and b: new are tied<' in result.to_html()


def test_the_winner_has_the_lower_total_error_and_every_series_is_listed():
    rng, sizes = np.random.default_rng(1), np.append(np.ones(250), 10_000.0)[:, None]
    y = sizes * (100 + rng.normal(size=(251, 30)))
    errors = sizes * np.abs(rng.normal(size=(2, 251, 30)))
    small = np.where(sizes == 1, 0.1, 3) * errors[0]  # It wins every series but the large one.
    table = panel(y, small=y + small, large=y + errors[1]).filter(pl.col("ds") >= 5)

    result = sc.evaluate(table.with_columns(cutoff=pl.col("ds") - 1).drop("y"), panel(y))

    gain = 1 - errors[1, :, 5:].sum() / small[:, 5:].sum()
    assert result.verdict.startswith(
        f"large is more accurate than small. The total error of large is {gain:.0%} lower than "
        "that of small (likely"
    )
    assert all(f"<tr><td>{series}</td>" in result.to_html() for series in (0, 249, 250))
