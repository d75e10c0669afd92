"""What stability, stress and complexity have in common: any model, any data, and a command."""

import json
import pickle
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from steadiness_worlds import autoregression, frame, regressions, walk, wave

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CHECKS = {
    "stability": partial(sc.stability, step=15),
    "stress": partial(sc.stress, repeats=2),
    "complexity": partial(sc.complexity, repeats=5),
}
each_check = pytest.mark.parametrize("check", CHECKS.values(), ids=list(CHECKS))


def assert_sound(result):
    """Every table can be made and holds only finite numbers or nulls; the verdict has no holes."""
    for name in result.tables:
        floats = result.table(name).select(pl.col(pl.Float64))
        assert all(column.drop_nulls().is_finite().all() for column in floats), name
    assert not {"nan", "None", "inf"} & set(result.verdict.split())


@each_check
@pytest.mark.parametrize(
    "model",
    [
        sc.AutoETS(season_length=12),
        sc.Theta(season_length=12),
        sc.Blend(season_length=12),
        sc.SeasonalNaive(season_length=12),
        sc.Drift(transform="boxcox"),
        sc.SteadyARIMA(season_length=(4, 12)),
        sc.ARIMA(terms=[sc.RadialBasis(), sc.Fourier(12), sc.Event(30)]),
        sc.Learner(Ridge(), lags=2),
    ],
    ids=repr,
)
def test_every_family_on_a_series_with_gaps(check, model):
    y = 50 + wave(72) + autoregression(np.random.default_rng(0), 72)
    y[[5, 40, 41, 60, 71]] = np.nan
    result = check(y, model)

    assert_sound(result)
    measured = {"rmse", "error_ratio", "mse_out"} & set(result.summary.columns)
    assert result.summary[measured.pop()].min() > 0


@each_check
def test_regressors_in_a_family_that_stages_them(check):
    data, names = regressions(np.random.default_rng(0), 1, 60, 8)
    data[20, "x0"] = None

    assert_sound(check(data, sc.AutoETS(), regressors=names))
    with pytest.raises(sc.InputError, match="does not use regressors"):
        check(data, sc.Naive(), regressors=names)


@each_check
def test_awkward_series_are_checked_or_fail_in_words(check):
    rng = np.random.default_rng(0)
    spike, lone = np.zeros(40), np.full(40, np.nan)
    spike[30], lone[[0, 39]] = 5, 1
    series = [np.ones(3), lone, np.zeros(40), np.arange(40.0), spike, 1e-9 * walk(rng, 40)]
    with pytest.warns(sc.SeriesWarning, match="2 of 6 series failed"):
        result = check(frame(series))

    assert result.failures["unique_id"].to_list() == [0, 1]
    assert "it has 3" in result.failures["error"][0]
    assert_sound(result)
    for place in range(2, 6):
        assert result.describe_series(place)
        assert result.plot(place).axes


@each_check
@settings(max_examples=10)
@given(st.lists(st.sampled_from([np.nan, 0, 1, 2, -3.5, 1e6]), min_size=4, max_size=30))
def test_any_short_series_gives_a_sound_result_or_an_input_error(check, values):
    try:
        result = check(np.array([1.0, *values]))
    except sc.InputError as error:
        assert "Series 'y': " in str(error)
    else:
        assert_sound(result)


@each_check
def test_results_come_back_in_the_callers_frames_and_can_be_drawn_and_pickled(check, examples):
    import pandas as pd

    result = check(pd.read_csv(examples / "stores.csv"), sc.ARIMA((0, 1, 1)))

    assert isinstance(result.summary, pd.DataFrame)
    assert b"north" in render(result.plot("north"), "svg")
    assert pickle.loads(pickle.dumps(result)).verdict == result.verdict


@pytest.mark.parametrize(
    ("job", "options", "settings"),
    [
        (
            "stability",
            "--start 1950 --window 30 --step 5",
            {"start": 1950, "window": 30, "step": 5},
        ),
        ("stress", "--shock-share .1 --shock-sd 3", {"shock_share": 0.1, "shock_sd": 3}),
        ("complexity", "--repeats 9 --seed 2", {"repeats": 9, "seed": 2}),
    ],
)
def test_the_command_gives_the_librarys_result(job, options, settings, examples, capsys):
    file = examples / "nile.csv"
    expected = getattr(sc, job)(file, sc.AutoARIMA(), **settings)

    assert run([job, str(file), *options.split(), "--model=auto-arima", "--format=json"]) == 0

    printed = json.loads(capsys.readouterr().out)
    assert list(printed) == list(expected.tables)
    assert printed["summary"][0] == pytest.approx(expected.summary.row(0, named=True))
