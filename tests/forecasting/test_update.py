from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import steadycast as sc
from steadycast.cli.main import run

pytestmark = pytest.mark.filterwarnings("ignore::steadycast.SeriesWarning")


def walk(n, seed=0):
    rng = np.random.default_rng(seed)
    return 100 + rng.normal(size=n).cumsum() + 5 * np.sin(np.arange(n) * np.pi / 2)


def panel(**series):
    frames = [{"unique_id": name, "ds": range(len(y)), "y": y} for name, y in series.items()]
    return pl.concat(map(pl.DataFrame, frames))


def cut(frame, at):
    return frame.filter(pl.col("ds") < at), frame.filter(pl.col("ds") >= at)


def test_kept_coefficients_agree_with_statsmodels_filtering_the_whole_series():
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    x = np.random.default_rng(1).normal(size=126)
    y = walk(120) + 2 * x[:120]
    y[105] = np.nan
    past, new = cut(panel(a=y).with_columns(x=x[:120]), 90)
    fits = sc.fit(past, sc.ARIMA((1, 1, 1), (0, 1, 1), season_length=4), regressors="x")
    future = pl.DataFrame({"ds": range(120, 126), "x": x[120:]})

    found = fits.update(new).forecast(6, future=future)

    fit = fits["a"]
    peer = SARIMAX(
        y, x[:120], order=(1, 1, 1), seasonal_order=(0, 1, 1, 4), use_exact_diffuse=True
    ).filter([*(fit.coef[name] for name in ("x", "ar1", "ma1", "sma1")), fit.sigma2])
    expected = peer.get_forecast(6, exog=x[120:])
    assert found["ds"].to_list() == list(range(120, 126))
    assert_allclose(found["forecast"], expected.predicted_mean, rtol=1e-8)
    assert_allclose(found.select("lo_95", "hi_95"), expected.conf_int(), rtol=1e-8)


@pytest.mark.parametrize("model", [sc.SteadyARIMA(), sc.AutoETS(), sc.Theta(), sc.Blend()])
def test_each_kind_of_refit_keeps_what_it_should(model):
    whole = panel(a=walk(90), b=walk(80, 1))
    past, new = cut(whole, 60)
    fits = sc.fit(past, model, freq=1)
    before = fits.forecast(2)

    kept, refitted, searched = (fits.update(new, x) for x in ("none", "coefficients", "structure"))

    assert kept.coefficients.equals(fits.coefficients)
    assert kept["a"].se == pytest.approx(fits["a"].se, nan_ok=True)
    assert kept.residuals["actual"].equals(whole["y"])
    assert refitted.summary["structure"].equals(fits.summary["structure"])
    assert refitted.summary["sigma2"][0] != fits.summary["sigma2"][0]
    assert searched.forecast(2).equals(sc.forecast(whole, 2, model))
    assert fits.forecast(2).equals(before)


def test_refitted_coefficients_are_those_of_the_whole_series():
    y, model = walk(150), sc.ARIMA((2, 1, 0))

    updated = sc.fit(y[:80], model).update(y[80:], refit="coefficients")

    assert updated["y"].coef == pytest.approx(model.fit(y).coef, abs=1e-4)


@given(st.lists(st.integers(41, 69), max_size=4, unique=True), st.integers(0, 3))
def test_updates_in_steps_and_with_repeats_equal_one_update(cuts, repeated):
    whole = panel(a=walk(70), b=walk(70, 1))
    past, new = cut(whole, 40)
    fits = stepped = sc.fit(past, sc.Blend(season_length=4, robust=False))

    edges = [40, *sorted(cuts), 70]
    for start, stop in pairwise(edges):
        stepped = stepped.update(whole.filter(pl.col("ds").is_between(start - repeated, stop - 1)))

    assert stepped.forecast(3).equals(fits.update(new).forecast(3))


@pytest.mark.parametrize("refit", ["none", "coefficients", "structure"])
def test_a_series_that_was_too_short_joins_in_its_place(refit, tmp_path):
    past = panel(a=walk(40), b=walk(40, 1)[:1], c=walk(40, 2))
    fits = sc.fit(past, sc.AutoARIMA())
    assert fits.failures["unique_id"].to_list() == ["b"]

    fits.update(panel(b=walk(40, 1)), refit).save(tmp_path / "model")
    updated = sc.load(tmp_path / "model")

    assert updated.failures.is_empty()
    assert list(updated) == updated.summary["unique_id"].to_list() == ["a", "b", "c"]
    assert updated.residuals["unique_id"].is_sorted()
    assert updated["b"].coef == sc.AutoARIMA().fit(walk(40, 1)).coef
    assert updated["c"].coef == pytest.approx(fits["c"].coef, abs=1e-3)


@pytest.mark.parametrize("refit", ["none", "coefficients"])
@pytest.mark.parametrize(
    "model", [sc.SteadyARIMA(), sc.Blend([sc.SteadyARIMA(), sc.Theta()], robust=False)]
)
def test_a_zero_under_a_chosen_transform_starts_a_new_search(model, refit):
    growth = np.exp(0.05 * np.arange(120) + np.random.default_rng(0).normal(0, 0.05, 120))
    whole = panel(a=np.append(growth, [0.0, 0.0]))
    past, new = cut(whole, 120)

    with pytest.warns(sc.LeftOutWarning, match="Searched again for 1 series"):
        updated = sc.fit(past, model).update(new, refit)

    assert updated.forecast(2).equals(sc.forecast(whole, 2, model))


def test_a_zero_under_a_demanded_transform_fails_that_series_aloud():
    past, new = cut(panel(a=walk(41), b=np.append(walk(40), 0.0)), 40)
    fits = sc.fit(past, sc.AutoARIMA(transform="log"))

    with pytest.warns(sc.SeriesWarning, match="'b': the log transform needs positive"):
        updated = fits.update(new)

    assert list(updated) == ["a"]
    with pytest.raises(sc.InputError, match="positive"):
        sc.fit(walk(40), fits.model).update([0.0])


@pytest.mark.parametrize(("level", "kind"), [(130, "level shift"), (100, "pulse")])
def test_new_rows_decide_what_a_last_jump_was(level, kind):
    noise = np.random.default_rng(2).normal(size=84)
    fits = sc.fit(np.append(100 + noise[:80], 130), sc.ARIMA((0, 1, 1), robust=True))
    assert fits.shocks["kind"].to_list() == ["undecided"]

    updated = fits.update(level + noise[81:])

    assert updated.shocks["kind"].to_list() == [kind]
    assert updated["y"].coef == fits["y"].coef
    assert updated.forecast(1)["forecast"][0] == pytest.approx(level, abs=3)


def test_a_wrong_refit_is_refused():
    with pytest.raises(sc.InputError, match="refit is True; choose from 'none'"):
        sc.fit([1.0, 2.0], sc.Naive()).update([3.0], refit=True)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    past, new = cut(panel(a=walk(60), b=walk(60, 1)), 50)
    past.write_csv("past.csv")
    new.write_csv("new.csv")
    assert run(["fit", "past.csv", "--model", "auto-arima", "--output", "saved"]) == 0
    return tmp_path


@pytest.mark.parametrize("refit", ["none", "coefficients", "structure"])
def test_the_commands_fit_update_in_place_and_forecast(files, refit):
    assert run(["update", "saved", "new.csv", "--refit", refit, "--output", "saved"]) == 0
    assert run(["forecast", "saved", "--horizon", "3", "--output", "out.csv"]) == 0

    expected = sc.fit("past.csv", sc.AutoARIMA()).update("new.csv", refit).forecast(3)
    assert_frame_equal(pl.read_csv("out.csv"), expected)


def test_a_table_suffix_gets_the_table_and_says_so(files, capsys):
    assert run(["fit", "past.csv", "--output", "summary.csv"]) == 0

    assert pl.read_csv("summary.csv")["unique_id"].to_list() == ["a", "b"]
    assert "model is not saved" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("update saved new.csv", "--output"),
        ("update new.csv saved -o next", "give it first"),
        ("update past.csv new.csv -o next", "past.csv: It is not a saved"),
        ("update saved new.csv -o new.csv", "is an input"),
        ("forecast saved --horizon 2 -o saved", "is an input"),
        ("forecast saved --horizon 2 --model naive", "saved model"),
        ("forecast saved --horizon 2 --target y", "saved model"),
        ("forecast short --horizon 2", "damaged"),
        ("backtest saved", "saved model"),
    ],
)
def test_slips_are_told_in_one_line_and_change_nothing(files, capsys, command, words):
    (files / "short").write_bytes((files / "saved").read_bytes()[:-1])
    before = {path: path.read_bytes() for path in files.iterdir()}
    capsys.readouterr()

    assert run(command.split()) == 2

    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert {path: path.read_bytes() for path in files.iterdir()} == before
