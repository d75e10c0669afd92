import numpy as np
import pytest
from polars.testing import assert_frame_equal
from steadiness_worlds import (
    AR4,
    airline,
    autoregression,
    dredged_regressions,
    frame,
    regressions,
    walk,
)

import steadycast as sc
from steadycast.checks.complexity.effective import effective_count
from steadycast.core.windows import Windows
from steadycast.io.reader import load_panel


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def dredged(result):
    return (result.summary["dredged"] == "yes").mean()


def test_a_regression_matches_least_squares(rng):
    data, names = regressions(rng, 1, 90, 9)
    y, x = data["y"].to_numpy(), np.column_stack([np.ones(90), data.select(names)])
    errors = y - x @ np.linalg.lstsq(x[:60], y[:60])[0]
    published = sc.implied_parameters(residuals=errors[:60], errors=errors[60:], k_reported=10)

    row = sc.complexity(data, sc.ARIMA(), regressors=names).summary.row(0, named=True)

    del row["unique_id"]
    assert " ".join(row) == (
        "n_train n_out k_reported mse_in mse_out k_implied k_lo k_hi k_effective p dredged"
    )
    assert row == pytest.approx(published.summary.row(0, named=True) | {"k_effective": 10})


def test_a_model_without_regressors_is_refitted_on_the_way(rng):
    y, model = autoregression(rng, 60), sc.ARIMA((1, 0, 0))
    errors = [y[n] - model.fit(y[:n]).forecast(1).point[0] for n in range(40, 60)]

    row = sc.complexity(y, model).summary.row(0, named=True)

    assert row["mse_out"] == pytest.approx(np.mean(np.square(errors)))
    assert row["mse_in"] == pytest.approx(np.mean(model.fit(y[:40]).residuals ** 2))


@pytest.mark.parametrize("k", [5, 20])
def test_honest_regressions_are_covered_and_rarely_accused(rng, k):
    data, names = regressions(rng, 1000, 90, k - 1)
    result = sc.complexity(data, sc.ARIMA(), regressors=names)

    assert 0.93 <= ((result.summary["k_lo"] <= k) & (result.summary["k_hi"] >= k)).mean() <= 0.97
    assert dredged(result) <= 0.07


def test_regressors_picked_from_noise_are_caught(rng):
    data, names = dredged_regressions(rng, 1000, 30, 45)

    assert dredged(sc.complexity(data, sc.ARIMA(), regressors=names)) >= 0.9


@pytest.mark.parametrize(("world", "season"), [(autoregression, 1), (airline, 12)])
def test_steady_arima_is_rarely_accused(rng, world, season):
    data = frame([100 + world(rng, 100) for _ in range(150)])

    assert dredged(sc.complexity(data, sc.SteadyARIMA(season_length=season), repeats=0)) <= 0.07


@pytest.mark.parametrize("model", [sc.Drift(), sc.SteadyARIMA()], ids=repr)
def test_a_series_that_gets_noisier_is_not_called_dredged(rng, model):
    y = (rng.normal(size=300) * np.where(np.arange(300) < 200, 1, 3)).cumsum()
    result = sc.complexity(y, model, repeats=0)

    assert result.summary["dredged"][0] == "inconclusive"
    assert "errors grew" in result.verdict
    assert "dredged" not in result.verdict


@pytest.mark.parametrize(
    ("model", "k"),
    [(sc.ARIMA((4, 0, 0)), 5), (sc.ARIMA(terms=[sc.Fourier(12, 4)]), 9), (sc.Naive(), 0)],
    ids=repr,
)
def test_simulation_finds_the_parameters_of_a_fixed_model(rng, model, k):
    windows = Windows.whole(load_panel(autoregression(rng, 300, AR4)))
    count, error = effective_count(model, windows, 1000, 0, None)

    assert count[0] == pytest.approx(k, abs=0.5)
    assert error[0] < 0.2


def test_a_search_uses_more_than_it_reports(rng):
    data = frame(rng.normal(size=(5, 150)))
    means = sc.complexity(data, sc.AutoARIMA()).summary.mean()

    assert means["k_effective"][0] > means["k_reported"][0] + 0.5


@pytest.mark.parametrize(
    ("k", "slope", "expected"),
    [(40, 0.0, True), (15, 0.0, True), (15, 1.0, False), (3, 0.0, False)],
)
def test_too_many_regressors(rng, k, slope, expected):
    data, names = regressions(rng, 1, 144, k, slope)
    result = sc.complexity(data, sc.ARIMA(), regressors=names)

    assert result.details["too_many_regressors"][0] is expected
    assert ("too many" in result.verdict) is expected


@pytest.mark.parametrize("model", [None, sc.ARIMA()], ids=repr)
@pytest.mark.parametrize(
    ("name", "regressors"), [("hibbs", ["growth"]), ("fair", ["Ig3", "Ip151md", "In1md", "DUR"])]
)
def test_elections_admit_how_little_they_show(shared, name, regressors, model):
    result = sc.complexity(shared / f"data/tidy/election_{name}.csv", model, regressors=regressors)

    assert "So few rows can show very little" in result.verdict
    assert result.summary["k_hi"][0] > result.summary["k_lo"][0] + 3


def test_results_follow_the_seed_and_ignore_other_series(rng):
    series = [walk(rng, n) for n in (300, 60)]
    together = sc.complexity(frame(series), repeats=20).summary
    alone = sc.complexity(series[1], repeats=20).summary

    assert_frame_equal(together.tail(1).drop("unique_id"), alone, rel_tol=1e-9)
    assert not sc.complexity(series[1], repeats=20, seed=1).summary.equals(alone)


def test_growth_that_no_search_could_cause_is_put_down_to_the_series(rng):
    # The season is lost late on. Naive's errors shrink there, so they do not give the change away.
    season = 10 * np.sin(np.arange(300) * np.pi / 2) * (np.arange(300) < 240)
    y, model = 100 + season + rng.normal(size=300), sc.AutoARIMA(season_length=4)
    result = sc.complexity(y, model, repeats=20)

    assert result.summary["k_lo"][0] > 3 * result.summary["k_effective"][0]
    assert result.summary["dredged"][0] == "inconclusive"
    assert "the series itself changed" in result.verdict
    assert "dredged" not in result.verdict


def test_errors_that_shrink_are_not_called_consistent_with_the_count(rng):
    y = rng.normal(size=300) * np.where(np.arange(300) < 200, 3, 1)
    figures = {"n": 200, "mse_in": 9, "mse_out": 1, "n_out": 100, "k_reported": 3}

    for result in (sc.complexity(y, sc.ARIMA((2, 0, 0))), sc.implied_parameters(**figures)):
        assert "easier to forecast" in result.verdict
        assert "consistent" not in result.verdict


def test_a_panel_of_short_series_is_not_cleared(rng):
    data, names = regressions(rng, 3, 15, 2)
    result = sc.complexity(data, sc.ARIMA(), regressors=names)

    assert "a hidden search is unlikely in 0" in result.verdict
    assert "So few rows" in result.verdict
    assert "10 rows and 2 regressors" in result.describe_series(0)
