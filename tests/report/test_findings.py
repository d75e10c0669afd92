import pickle
import sys

import audit_worlds as worlds
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats
from steadiness_worlds import airline, autoregression, frame, walk

import steadycast as sc
import steadycast.checks
from steadycast.checks.backtest.judge_intervals import too_few
from steadycast.checks.finding import skipped
from steadycast.checks.registry import checks
from steadycast.checks.shocks.slides import slides
from steadycast.io.reader import load_panel
from steadycast.wording import Reason

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CHECKS = ["accuracy", "intervals", "residuals", "stability", "shocks", "asymmetry", "complexity"]
CHECKS += ["latest"]
FLAGS = ["warn", "fail"]


def finding(result, check):
    return result.table().filter(check=check).select("status", "message").row(0)


def test_sound_series_are_seldom_flagged():
    rng = np.random.default_rng(11)

    statuses = pl.concat([worlds.sound(rng, world, 72, draws=100) for world in worlds.SOUND])

    for check in CHECKS:
        assert statuses[check].is_in(FLAGS).mean() <= 0.05, check
    assert statuses["status"].is_in(FLAGS).mean() <= 0.10
    assert (statuses["status"] == "fail").mean() <= 0.01


FAINT = ("late break in level, 4 sd", "break in dynamics, 144", "jumpy function")


@pytest.mark.parametrize("name", [name for name in worlds.PLANTED if not name.endswith("400")])
def test_planted_trouble_is_caught(name):
    caught = worlds.PLANTED[name](np.random.default_rng(12), 20).is_in(FLAGS).mean()

    assert caught >= (0.6 if name in FAINT else 0.85)


def test_a_sound_function_is_told_from_those():
    statuses = worlds.outside(np.random.default_rng(13), 60, "status")

    assert statuses.is_in(FLAGS).mean() <= 0.1


def test_a_function_without_intervals_is_judged_on_what_it_has():
    def last_value(y, horizon):
        return np.full(horizon, y[-1])

    result = sc.audit(100 + walk(np.random.default_rng(1), 200), 6, sc.Custom(last_value))

    assert finding(result, "accuracy")[0] == "unclear"
    assert "interval held" in finding(result, "intervals")[1]
    assert any("intervals" in note and "errors" in note for note in result.notes)
    assert finding(result, "stability")[0] == "ok"
    assert finding(result, "complexity")[0] == "skipped"
    assert "Total, next 6 periods" in result.to_html()


def test_a_model_far_worse_than_a_baseline_fails_and_gets_a_fix():
    y = 100 + airline(np.random.default_rng(0), 144)

    result = sc.audit(y, 1, sc.ARIMA((0, 0, 0), season_length=12))

    assert finding(result, "accuracy")[0] == "fail"
    assert finding(result, "residuals")[0] == "warn"
    assert result.findings["fix"][0] == "--model blend"
    assert result.verdict.startswith("Do not rely")


def test_a_pass_needs_a_lower_error_than_the_best_rule():
    rng = np.random.default_rng(2)
    series = [100 + make(rng, 80) for make in (walk, autoregression) for _ in range(20)]

    found = sc.audit(frame(series), 6, sc.SteadyARIMA()).findings.filter(check="accuracy")

    assert found.filter(status="ok")["value"].max() < 1 < found["value"].max()
    assert (found["status"][:20] == "unclear").mean() >= 0.8


def test_figures_are_those_of_the_backtest(examples):
    result = sc.audit(examples / "nile.csv", 3, sc.ARIMA((0, 1, 1)))

    scores = {row["model"]: row for row in result.backtest.scores.to_dicts()}
    ratio = scores["arima"]["rmse"] / min(scores[name]["rmse"] for name in ("naive", "drift"))
    assert set(scores) == {"arima", "naive", "drift", "blend"}
    expected = [ratio, scores["arima"]["coverage_95"]]
    np.testing.assert_allclose(result.findings["value"][:2], expected)
    assert f"{1 - ratio:.0%} lower than that of repeating the last value" in result.verdict


def test_the_coverage_test_is_binomial():
    p = too_few(np.array([30, 40]) / 40, np.array([40.0, 40.0]), 95)

    np.testing.assert_allclose(p, stats.binom.cdf([30, 40], 40, 0.95))


def test_a_reason_brings_its_advice_as_a_field():
    assert skipped(Reason("a; b", "do c"))[1:3] == ("Not checked: a; b.", "Do c.")
    assert skipped("it said: a; b", "Wait.")[1:3] == ("Not checked: it said: a; b.", "Wait.")


NEW_CHECK = """
import numpy as np
from steadycast.checks.finding import Finding
from steadycast.checks.registry import Check
from steadycast.page.parts import Evidence

def judge(case):
    lowest = np.fmin.reduceat(case.panel.values, case.panel.offsets[:-1])
    return {s: Finding("warn" if x < 0 else "ok", f"It falls to {x}.", value=x)
            for s, x in enumerate(lowest)}

CHECK = Check(name="sign", question="Is it ever negative?", place=9, judge=judge,
              evidence=lambda case: Evidence(["Zero is the limit."]))
"""


def test_a_new_check_is_one_module(tmp_path, monkeypatch, request):
    (tmp_path / "sign").mkdir()
    (tmp_path / "sign" / "judge.py").write_text(NEW_CHECK)
    monkeypatch.setattr(steadycast.checks, "__path__", [*steadycast.checks.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    checks.cache_clear()
    request.addfinalizer(checks.cache_clear)

    result = sc.audit([3.0, -1.0, 4.0], 1)

    assert result.findings.row(-1)[:4] == (
        "sign",
        "warn",
        "It falls to -1.0. No action is needed.",
        -1,
    )
    assert result.overview["sign"].item() == "warn" and "It falls to -1.0." in result.verdict
    assert all(text in result.to_html() for text in ("ever negative?", "Zero is the limit."))


def test_tables_keep_the_contract_and_the_callers_frame_type(examples):
    data = pd.read_csv(examples / "stores.csv", parse_dates=["month"])

    result = sc.audit(data, 4)

    assert list(result.findings.columns) == ["store", "check", "status", "message", "value", "fix"]
    assert result.findings["check"].tolist() == CHECKS * 4
    assert result.findings["message"].str.fullmatch(r"[A-Z].*\. [A-Z].*\.").all()
    pd.testing.assert_frame_equal(result.forecast, sc.forecast(data, 4))
    pd.testing.assert_frame_equal(result.explanation.components, sc.explain(data, 4).components)
    assert len(result.stress.summary) == 8 and len(result.stability.summary) == 4
    assert result.asymmetry is None
    assert pickle.loads(pickle.dumps(result)).findings.equals(result.findings)


def test_findings_depend_on_neither_threads_nor_neighbours_that_are_not_pooled(monkeypatch):
    rng = np.random.default_rng(3)
    data = frame([100 + walk(rng, n) for n in (90, 7, 40, 18, 200)])

    together = sc.audit(data, 12, threads=2).findings
    monkeypatch.setattr("steadycast.report.audited._FORECASTS_KEPT", 1)

    assert_frame_equal(sc.audit(data, 12, threads=1).findings, together)
    alone, among = (
        sc.audit(rows, 12, sc.Blend(pool=False)).findings
        for rows in (data.filter(unique_id=2), data)
    )
    assert_frame_equal(alone, among.filter(unique_id=2))


def test_a_driver_leaves_the_forecast_alone(examples):
    result = sc.audit(examples / "fuel.csv", 4, driver="crude")

    assert_frame_equal(result.forecast, sc.forecast(examples / "fuel.csv", 4, target="petrol"))
    assert finding(result, "asymmetry")[0] == "warn"
    assert result.asymmetry.summary["asymmetric"].item()


def test_asymmetry_that_the_model_allows_for_is_no_fault(examples):
    model = sc.ARIMA((1, 1, 0), terms=[sc.Hinge("crude")])

    result = sc.audit(examples / "fuel.csv", 1, model, future=np.array([50.0]), driver="crude")

    assert finding(result, "asymmetry")[0] == "ok"


def test_a_long_run_asymmetry_is_not_called_none(shared):
    result = sc.audit(shared / "data/tidy/bike_daily.csv", 1, sc.Naive(), driver="temp")

    assert result.asymmetry.summary["long_run_p"].item() < 0.05
    assert "unequally in the long run" in finding(result, "asymmetry")[1]


def test_regressors_can_be_forecast_too():
    rng = np.random.default_rng(4)
    x = autoregression(rng, 80)
    data = frame([50 + 5 * x + rng.normal(size=80)], [x[:, None]])
    options = {"model": sc.ARIMA((0, 0, 0)), "regressors": "x0"}

    unknown = sc.audit(data, 2, future="forecast", **options)
    known = sc.audit(data, 2, future=np.zeros(2), **options)

    assert_frame_equal(unknown.forecast, sc.forecast(data, 2, future="forecast", **options))
    assert unknown.findings["value"][0] > 2 * known.findings["value"][0]
    assert "regressors known" in finding(known, "accuracy")[1]
    assert "regressors known" not in finding(unknown, "accuracy")[1]


@pytest.mark.parametrize(
    ("model", "row", "status", "words"),
    [
        (sc.SteadyARIMA(), 60, "ok", "set that aside"),
        (sc.AutoARIMA(), 60, "warn", "face value"),
        (sc.SteadyARIMA(), 99, "warn", "too soon to tell"),
    ],
)
def test_a_shock_is_judged_by_what_it_means_for_the_forecast(model, row, status, words):
    y = 100 + 0.5 * autoregression(np.random.default_rng(4), 100)
    y[row] = 50

    found, message = finding(sc.audit(y, 3, model), "shocks")

    assert found == status and words in message
    assert f"The value for {row} was 50% below what was expected" in message


def test_an_old_break_that_the_model_handled_is_information(examples):
    result = sc.audit(examples / "nile.csv", 5)

    assert finding(result, "stability")[0] == finding(result, "shocks")[0] == "ok"
    assert "From 1899 on" in finding(result, "shocks")[1]


def test_the_collapse_of_air_traffic_is_told_once(shared):
    result = sc.audit(shared / "data/tidy/uk_flights_covid.csv", 7, sc.SteadyARIMA())

    story = [told.what for told in result.audited.stories[0] if "March 2020" in told.what]

    assert len(story) == 1 and any(f"{share}% below" in story[0] for share in range(80, 93))


def test_neighbouring_shifts_are_one_episode():
    steps = 20.0 * (np.clip(np.arange(120) - 58, 0, 6) // 2)
    y = 100 + 0.3 * np.random.default_rng(0).normal(size=120) - steps

    (told,) = sc.audit(y, 3).audited.stories[0]

    assert told.what.startswith("From 60 to 64, values ran as far as 6")


@pytest.mark.parametrize(("yearly", "count"), [(False, 1), (True, 0)])
def test_a_gradual_collapse_is_found_unless_it_comes_every_year(yearly, count):
    day = np.arange(1100) % 364 if yearly else np.arange(1100)
    y = np.interp(day, [200, 212, 240, 363], [100, 20, 20, 100])
    data = pl.DataFrame({"ds": np.datetime64("2020-01-01") + np.arange(1100), "y": y})

    found = list(slides(load_panel(data)))

    assert len(found) == count
    for _, first, last, after, before in found:
        assert first <= 201 and last >= 211 and (after, before) == pytest.approx((20, 100), abs=1)


def monthly(series):
    start = pl.date(2015, 1, 1).dt.offset_by(pl.format("{}mo", "ds"))
    return frame(series).with_columns(ds=start)


def test_the_overview_leads_with_gross_faults_and_then_with_what_is_at_stake():
    rng = np.random.default_rng(5)
    series = [rng.poisson(mean, 48).astype(float) for mean in np.geomspace(10, 1000, 30)]
    series[2][-1] *= 10
    series[20][-1] *= 10
    series[5] = series[5][:-1]
    series[25][-1] = np.nan
    series[29][-6:] = 1000

    result = sc.audit(monthly(series), 3, sc.SteadyARIMA())

    overview = result.overview
    assert overview["unique_id"][:2].to_list() == [20, 2]
    assert overview["at_stake"][2:].is_sorted(descending=True)
    assert {29, 25, 5} <= set(overview.filter(latest="warn")["unique_id"])
    latest = result.findings.filter(check="latest")["message"]
    assert "stop at November 2018, 1 month before" in latest[5]
    assert "stood at 1,000 for 6 months" in latest[29]


def test_series_with_no_end_in_common_are_not_stale():
    series = [np.random.default_rng(n).normal(size=n) for n in range(20, 30)]

    assert set(sc.audit(monthly(series), 1, sc.Naive()).overview["latest"]) == {"ok"}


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
    assert "5 values" in finding(result, "stability")[1]
    assert "could not be put to the test" in result.verdict
    assert len(result.forecast) == 2 and result.backtest is None


def test_a_horizon_beyond_any_backtest_gets_no_pass():
    y = 100 + np.arange(40.0) % 4 + 0.01 * np.random.default_rng(5).normal(size=40)

    status, message = finding(sc.audit(y, 100, sc.ARIMA((0, 0, 0))), "accuracy")

    assert status == "unclear" and "only 20 of the 100 periods" in message


def test_a_long_series_is_replayed_on_its_latest_rows(monkeypatch):
    monkeypatch.setattr("steadycast.checks.case.MOST_ROWS", 200)
    y = autoregression(np.random.default_rng(6), 1000) + 12 * (np.arange(1000) >= 900)

    result = sc.audit(y, 2)

    assert "latest 200 rows" in result.notes[-1]
    assert "around 900" in finding(result, "stability")[1]
    assert_frame_equal(result.forecast, sc.forecast(y, 2))


def test_thinned_origins_visit_every_period_of_the_season():
    y = 100 + airline(np.random.default_rng(7), 1000)

    result = sc.audit(y, 1, sc.SeasonalNaive(season_length=12))

    assert set(result.audited.case.trial.windows.stops % 12) == set(range(12))


def test_failed_series_are_warned_of_once_and_have_no_findings():
    data = frame([100 + walk(np.random.default_rng(8), 40), np.full(2, np.nan), np.arange(4.0)])

    with pytest.warns(sc.SeriesWarning) as caught:
        result = sc.audit(data, 2)

    assert len(caught) == 1 and result.failures["unique_id"].to_list() == [1]
    assert set(result.findings["unique_id"]) == {0, 2}
    assert result.overview.select("unique_id", "status", "at_stake").row(0) == (1, "fail", None)
    assert "1 got no forecast" in result.verdict and "It has no forecast" in result.to_html()


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([0.0, 1.0, -3.5, 1e6, np.nan]), max_size=40),
    st.integers(1, 30),
)
@example([0.0, 0.0, 0.0, 0.0, 0.0, np.nan, 1e6], 1)
def test_any_series_gets_every_finding_in_words_and_a_page(values, horizon):
    result = sc.audit(np.array([1.0, 2.0, *values]), horizon)

    assert result.findings["check"].to_list() == CHECKS
    assert not result.findings["message"].str.contains(r"\b(nan|None|inf|undefined)\b").any()
    assert "What the checks found" in result.to_html()
