import pickle

import audit_worlds as worlds
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from steadiness_worlds import airline, autoregression, frame, walk

import steadycast as sc
from steadycast.checks.backtest.judge_intervals import too_few

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CHECKS = ["accuracy", "intervals", "residuals", "stability", "shocks", "asymmetry", "complexity"]
CHECKS += ["latest"]
FLAGS = ["warn", "fail"]


def finding(result, check):
    return result.table().filter(check=check).select("status", "message").row(0)


def test_sound_series_are_seldom_flagged():
    rng = np.random.default_rng(11)
    cases = [(world, n) for world in worlds.SOUND for n in (60, 144)]

    statuses = pl.concat([worlds.sound(rng, *case, draws=14) for case in cases])

    # Two standard errors above a true rate of 5%, with 84 series.
    for check in CHECKS:
        assert statuses[check].is_in(FLAGS).mean() <= 0.11, check
    assert (statuses["status"] == "fail").mean() <= 0.02


@pytest.mark.parametrize(
    "world",
    [
        worlds.shocks,
        worlds.level_break,
        worlds.one_sided,
        worlds.crowded,
        worlds.growing_noise,
    ],
)
def test_planted_trouble_is_caught(world):
    assert world(np.random.default_rng(12), 10).is_in(FLAGS).mean() >= 0.9


def test_a_model_far_worse_than_a_baseline_fails():
    y = 100 + airline(np.random.default_rng(0), 144)

    result = sc.audit(y, 1, sc.ARIMA((0, 0, 0), season_length=12))

    assert finding(result, "accuracy")[0] == "fail"
    assert finding(result, "residuals")[0] == "warn"
    assert result.verdict.startswith("Do not rely")


def test_figures_are_those_of_the_backtest(examples):
    result = sc.audit(examples / "nile.csv", 3, sc.ARIMA((0, 1, 1)))

    scores = {row["model"]: row for row in result.backtest.scores.to_dicts()}
    gain = 1 - scores["arima"]["rmse"] / min(scores[name]["rmse"] for name in ("naive", "drift"))
    assert set(scores) == {"arima", "naive", "drift", "blend"}
    assert f"{gain:.1%} lower" in finding(result, "accuracy")[1]
    assert f"held {scores['arima']['coverage_80']:.0%} of" in finding(result, "intervals")[1]


def test_the_coverage_test_is_binomial():
    p = too_few(np.array([30, 40]) / 40, np.array([40.0, 40.0]), 95)

    np.testing.assert_allclose(p, stats.binom.cdf([30, 40], 40, 0.95))


def test_tables_keep_the_contract_and_the_callers_frame_type(examples):
    data = pd.read_csv(examples / "stores.csv", parse_dates=["month"])

    result = sc.audit(data, 4)

    assert list(result.findings.columns) == ["store", "check", "status", "message"]
    assert result.findings["check"].tolist() == CHECKS * 4
    assert result.findings["message"].str.fullmatch(r"[A-Z].*\. [A-Z].*\.").all()
    pd.testing.assert_frame_equal(result.forecast, sc.forecast(data, 4))
    pd.testing.assert_frame_equal(result.explanation.components, sc.explain(data, 4).components)
    assert len(result.stress.summary) == 8 and len(result.stability.summary) == 4
    assert result.asymmetry is None
    assert pickle.loads(pickle.dumps(result)).findings.equals(result.findings)


def test_findings_depend_on_neither_neighbours_nor_threads(monkeypatch):
    rng = np.random.default_rng(3)
    data = frame([100 + walk(rng, n) for n in (90, 7, 40, 18, 200)])

    together = sc.audit(data, 6, threads=2).findings
    monkeypatch.setattr("steadycast.report.audited._FORECASTS_KEPT", 1)

    assert_frame_equal(sc.audit(data, 6, threads=1).findings, together)
    alone = sc.audit(data.filter(unique_id=2), 6).findings
    assert_frame_equal(alone, together.filter(unique_id=2))


def test_a_driver_leaves_the_forecast_alone(examples):
    result = sc.audit(examples / "fuel.csv", 4, driver="crude")

    assert_frame_equal(result.forecast, sc.forecast(examples / "fuel.csv", 4, target="petrol"))
    assert finding(result, "asymmetry")[0] == "warn"
    assert result.asymmetry.summary["asymmetric"].item()


def test_asymmetry_that_the_model_allows_for_is_no_fault(examples):
    model = sc.ARIMA((1, 1, 0), terms=[sc.Hinge("crude")])

    result = sc.audit(examples / "fuel.csv", 1, model, future=np.array([50.0]), driver="crude")

    assert finding(result, "asymmetry")[0] == "ok"


@pytest.mark.parametrize("model", [sc.SteadyARIMA(), sc.AutoARIMA()])
@pytest.mark.parametrize(("row", "words"), [(60, "one-off rise"), (99, "The last value (99)")])
def test_shocks_in_the_data_are_named(model, row, words):
    y = autoregression(np.random.default_rng(4), 100)
    y[row] += 15

    status, message = finding(sc.audit(y, 3, model), "shocks")

    assert status == "warn" and words in message and str(row) in message


def test_errors_that_grow_after_a_change_are_not_blamed_on_the_model():
    rng = np.random.default_rng(9)
    y = np.append(autoregression(rng, 280, (0.9,)), autoregression(rng, 120, (-0.9,)))

    result = sc.audit(y, 1)

    assert finding(result, "stability")[0] == "warn"
    assert finding(result, "complexity")[0] != "warn"


def test_a_short_series_is_skipped_with_reasons_and_not_called_sound():
    result = sc.audit([3.0, 1.0, 4.0, 1.0, 5.0], 2)

    assert set(result.findings["status"]) == {"skipped"}
    assert "5 rows" in finding(result, "accuracy")[1]
    assert "5 values" in finding(result, "complexity")[1]
    assert "could not be put to the test" in result.verdict
    assert len(result.forecast) == 2 and result.backtest is None


def test_a_horizon_beyond_any_backtest_gets_no_pass():
    result = sc.audit(100 + np.random.default_rng(5).normal(size=30), 100)

    status, message = finding(result, "accuracy")
    assert status == "skipped" and "only 15 of the 100 periods" in message


def test_a_long_series_is_replayed_on_its_latest_rows(monkeypatch):
    monkeypatch.setattr("steadycast.checks.case.MOST_ROWS", 200)
    y = autoregression(np.random.default_rng(6), 1000) + 12 * (np.arange(1000) >= 900)

    result = sc.audit(y, 2)

    assert "latest 200 rows" in result.notes[-1]
    assert "near 900" in finding(result, "stability")[1]
    assert_frame_equal(result.forecast, sc.forecast(y, 2))


def test_thinned_origins_visit_every_period_of_the_season():
    y = 100 + airline(np.random.default_rng(7), 1000)

    result = sc.audit(y, 1, sc.SeasonalNaive(season_length=12))

    assert set(result.replays.origins.stops % 12) == set(range(12))


def test_failed_series_are_warned_of_once_and_have_no_findings():
    data = frame([100 + walk(np.random.default_rng(8), 40), np.ones(1), np.arange(4.0)])

    with pytest.warns(sc.SeriesWarning) as caught:
        result = sc.audit(data, 2)

    assert len(caught) == 1 and result.failures["unique_id"].to_list() == [1]
    assert set(result.findings["unique_id"]) == {0, 2}


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([0.0, 1.0, -3.5, 1e6, np.nan]), max_size=40),
    st.integers(1, 30),
)
def test_any_series_gets_seven_findings_in_words(values, horizon):
    findings = sc.audit(np.array([1.0, 2.0, *values]), horizon).findings

    assert findings["check"].to_list() == CHECKS
    assert not findings["message"].str.contains(r"\b(nan|None|inf|undefined)\b").any()
