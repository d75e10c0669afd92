import json
import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from driver_worlds import KINDS, intervention_panel
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.checks.effect.check import SUMMARY_COLUMNS
from steadycast.cli.main import run


def noisy(n=80, seed=0, level=100.0):
    return level + np.random.default_rng(seed).normal(size=n)


@pytest.mark.parametrize("controls", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_intervals_hold_the_true_effect_and_no_effect_is_seldom_significant(kind, controls):
    calm = intervention_panel(kind, controls, draws=100, before=72, after=6)
    # Half of the series get an effect of 3 in each period.
    frame = calm.with_columns(pl.col("y") + 3 * (pl.col("ds") >= 72) * (pl.col("unique_id") % 2))
    options = {"regressors": "control"} if controls else {}

    found = sc.effect(frame, 72, model=sc.SteadyARIMA(season_length=12), **options).summary

    truth = 18 * (found["unique_id"] % 2)
    held = (found["lo"] < truth) & (truth < found["hi"])
    assert held.mean() >= 0.92
    assert ((found["p"] < 0.05) == ((found["lo"] > 0) | (found["hi"] < 0))).all()
    assert (found["effect"] - truth).mean() == pytest.approx(0, abs=3)


@pytest.mark.parametrize("controls", [None, ["kms", "petrol_price"]])
def test_the_seat_belt_law_saved_about_a_fifth(shared, controls):
    path = shared / "data" / "tidy" / "uk_driver_deaths.csv"

    result = sc.effect(path, "1983-02", "1984-01", target="y", regressors=controls)

    assert -28 < result.summary["percent"].item() < -15
    assert result.summary["p"].item() < 0.05
    assert result.path["ds"][[0, -1]].to_list() == [date(1983, 2, 1), date(1984, 1, 1)]
    assert "clearly below" in result.verdict


def test_without_placebos_a_random_walks_interval_is_that_of_algebra():
    y = np.random.default_rng(0).normal(size=30).cumsum() - 50
    y[15] = np.nan

    result = sc.effect(y, 12, model=sc.ARIMA((0, 1, 0)), level=80)

    counted = np.arange(1, 19)[~np.isnan(y[12:])]
    variance = np.mean(np.diff(y[:12]) ** 2) * np.minimum.outer(counted, counted).sum()
    effect, margin = np.nansum(y[12:] - y[11]), stats.t.ppf(0.9, 8) * np.sqrt(variance)
    expected = [effect, effect - margin, effect + margin]
    assert_allclose(result.summary.select("effect", "lo", "hi").row(0), expected, rtol=1e-4)
    assert result.summary["percent"].item() is None
    assert "rests on the model alone" in result.verdict
    assert "skip 1 period" in result.notes[0]


def test_placebos_widen_the_interval_of_a_model_that_is_too_sure():
    walks = intervention_panel("random walk", False, draws=100, before=100, after=4)
    sure = sc.ARIMA((0, 0, 0))

    result = sc.effect(walks, 100, model=sure)

    assert (result.summary["p"] < 0.05).mean() < 0.15
    assert result.by_placebos.mean() > 0.9


def test_a_placebo_is_the_effect_of_a_span_that_ends_before_the_start():
    y = noisy()

    placebos = sc.effect(y, 70, 75).placebos

    start = placebos["ds"][3]
    assert placebos["ds"].max() + 6 == 70
    assert placebos["effect"][3] == pytest.approx(
        sc.effect(y, start, start + 5).summary["effect"][0]
    )


def test_a_control_takes_out_what_the_event_did_not_do():
    control = noisy(seed=1, level=50) + 20 * (np.arange(80) >= 70)
    frame = pl.DataFrame({"ds": range(80), "y": 2 * control + 0.1 * noisy(), "control": control})

    alone, controlled = (sc.effect(frame, 70, target="y", regressors=r) for r in (None, "control"))

    assert alone.summary["p"].item() < 0.001
    assert "no clear effect" in controlled.verdict


def test_any_function_will_do_as_the_model():
    y = noisy()
    y[70:] += 5

    found = sc.effect(y, 70, model=lambda y, horizon: np.full(horizon, y.mean())).summary

    assert found["effect"].item() == pytest.approx(y[70:].sum() - 10 * y[:70].mean(), abs=1)
    assert found["p"].item() < 0.001


@pytest.mark.parametrize(("before", "after", "p"), [(5, 5, 1), (0, 0, 1), (5, 0, 0), (0, 3, 0)])
@pytest.mark.filterwarnings("error")
def test_constant_series_have_certain_answers(before, after, p):
    result = sc.effect([before] * 40 + [after] * 4, 40)

    assert result.summary["effect"].item() == pytest.approx(4 * (after - before), abs=1e-9)
    assert result.summary["p"].item() == pytest.approx(p, abs=1e-3)
    assert result.verdict and result.plot().axes


@settings(max_examples=5)
@given(st.lists(st.integers(31, 50), min_size=2, max_size=4), st.integers(0, 99))
def test_a_series_has_the_same_tables_in_any_company(lengths, seed):
    frames = [
        pl.DataFrame({"unique_id": i, "ds": range(n), "y": noisy(n, seed + i, level=3 * i)})
        for i, n in enumerate(lengths)
    ]

    together = sc.effect(pl.concat(frames), 30, model=sc.Blend(pool=False), threads=2)

    alone = [sc.effect(frame, 30, id="unique_id", threads=1) for frame in frames]
    for name in ("summary", "path", "placebos"):
        expected = pl.concat(each.table(name) for each in alone)
        assert_frame_equal(together.table(name), expected, check_exact=True)
    assert together.summary.columns == ["unique_id", *SUMMARY_COLUMNS]
    assert together.verdict.startswith(f"Of {len(lengths)} series")


def test_series_without_a_span_or_a_past_fail_alone():
    times = {"whole": range(60), "ended": range(40), "new": range(47, 60)}
    frame = pd.concat(
        pd.DataFrame({"unique_id": name, "ds": ds, "y": noisy(len(ds))})
        for name, ds in times.items()
    )

    with pytest.warns(sc.SeriesWarning):
        result = sc.effect(frame, 50)

    errors = dict(result.failures.to_numpy())
    assert "no value from 50 on" in errors["ended"] and "fewer than 8" in errors["new"]
    assert list(result.summary["unique_id"]) == ["whole"]
    assert b"Placebo" in render(result.plot(), "svg")
    assert pickle.loads(pickle.dumps(result)).verdict == result.verdict


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": 50, "end": 40}, "earlier date first"),
        ({"start": 500}, "within the data"),
        ({"start": None}, "start is None"),
        ({"start": "soon"}, "soon"),
        ({"start": 50, "level": (80, 95)}, "one percentage"),
        ({"start": 50, "model": "coin"}, "calls only up or down"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(sc.InputError, match=message):
        sc.effect(noisy(), **settings)


def test_the_command_writes_every_table_and_a_chart(examples, tmp_path, capsys):
    arguments = [str(examples / "nile.csv"), "--start", "1899", "--end", "1905", "--level", "90"]

    assert run(["effect", *arguments, "--format", "json", "--plot", str(tmp_path / "a.svg")]) == 0

    tables = json.loads(capsys.readouterr().out)
    assert tables["summary"][0]["hi"] < 0
    assert len(tables["path"]) == 7 and tables["placebos"]
    assert "90% interval" in (tmp_path / "a.svg").read_text(encoding="utf-8")
