import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from steadiness_worlds import AR4, autoregression, frame, regressions, shocked, walk

import steadycast as sc
from steadycast.checks.stress.shaking import Shocking
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def copy_of(y, model, repeat=1):
    batch = Windows.whole(Panel.from_arrays(y)).batch()
    return Shocking().apply(model, batch, np.array([repeat])).y


def test_shocks_throw_auto_arima_and_not_steady_arima(rng):
    y = autoregression(rng, 1000, AR4)
    result = sc.stress(y, sc.AutoARIMA(), repeats=5)
    plain = result.summary.row(0, named=True)
    steady = sc.stress(y, sc.SteadyARIMA(), repeats=5).summary.row(1, named=True)

    assert list(plain) == [
        "model",
        "robust",
        "coef_shift",
        "structure_kept",
        "spurious_terms",
        "error_ratio",
    ]
    assert (plain["robust"], steady["robust"]) == (False, True)
    assert plain["coef_shift"] > 0.4 > 0.05 > steady["coef_shift"]
    assert plain["structure_kept"] <= 0.2 < 0.8 <= steady["structure_kept"]
    assert plain["spurious_terms"] >= 1 > 0.3 > steady["spurious_terms"]
    assert plain["error_ratio"] > 1.3 > 1.05 > steady["error_ratio"]
    assert "Plain auto-arima is thrown off" in result.verdict
    assert "Robust auto-arima holds" in result.verdict


def test_one_repeat_matches_fits_made_by_hand(rng):
    y, model = autoregression(rng, 200), sc.ARIMA((1, 0, 0), constant=False)
    z = copy_of(y, model)
    psi, reference = (model.fit(v).coef["ar1"] ** np.arange(11) for v in (z, y))

    def squares(history):
        lagged = np.append(history[132], y[133:-1])
        return (y[133:] - model.fit(history[:133]).coef["ar1"] * lagged) ** 2

    row = sc.stress(y, model, repeats=1).summary.row(0, named=True)

    shift = np.linalg.norm(psi - reference) / np.linalg.norm(reference)
    assert row["coef_shift"] == pytest.approx(shift)
    assert row["error_ratio"] == pytest.approx(np.sqrt(sum(squares(z)) / sum(squares(y))))


def test_a_regression_shifts_by_its_predictions(rng):
    data, names = regressions(rng, 1, 200, 2)
    y, x = data["y"].to_numpy(), np.column_stack([np.ones(200), data.select(names)])
    before, after = (x @ np.linalg.lstsq(x, v)[0] for v in (y, copy_of(y, sc.ARIMA())))

    found = sc.stress(data, sc.ARIMA(), repeats=1, regressors=names).summary["coef_shift"][0]

    assert found == pytest.approx(np.linalg.norm(after - before) / np.linalg.norm(y - before))


def test_without_shocks_nothing_moves(rng):
    summary = sc.stress(walk(rng, 80), shock_share=0, repeats=2).summary

    assert summary.drop("model", "robust").rows() == [(0, 1, 0, 1)] * 2


def test_cleaning_is_worth_it_only_for_a_series_with_shocks(rng):
    y = autoregression(rng, 600, AR4)
    result = sc.stress(frame([y, shocked(rng, y)]), sc.ARIMA((4, 0, 0)), repeats=1)
    cleaned = result.cleaning.filter(data="cleaned")

    assert cleaned.select("n_shocks", "worth_cleaning").rows() == [(0, "no"), (6, "yes")]
    assert "Cleaning this series is worth it" in result.describe_series(1)


def test_a_model_on_logs_gets_no_shock_that_it_would_refuse(rng):
    result = sc.stress(10 + walk(rng, 100) / 3, sc.ARIMA((0, 1, 1), transform="log"), shock_sd=50)

    assert result.repeats["coef_shift"].null_count() == 0


def test_results_follow_the_seed_and_ignore_other_series(rng):
    series = [walk(rng, n) for n in (300, 60)]
    given = series[1].copy()
    together, alone = sc.stress(frame(series), repeats=3), sc.stress(series[1], repeats=3)

    for name in together.tables:
        own = together.table(name).filter(unique_id=1).drop("unique_id")
        assert_frame_equal(own, alone.table(name), rel_tol=1e-9)
    assert not sc.stress(series[1], repeats=3, seed=1).summary.equals(alone.summary)
    assert np.array_equal(series[1], given)


@pytest.mark.parametrize(
    "setting",
    [{"shock_share": 2}, {"shock_sd": -1}, {"shock_sd": np.nan}, {"repeats": 0}, {"seed": -1}],
)
def test_bad_settings_are_refused(rng, setting):
    with pytest.raises(sc.InputError, match=f"{next(iter(setting))} is"):
        sc.stress(walk(rng, 50), **setting)


def test_a_constant_series_is_not_said_to_hold(rng):
    alone = sc.stress(np.full(30, 5.0), sc.Naive(), repeats=2)
    panel = sc.stress(frame([np.full(30, 5.0), walk(rng, 30)]), sc.Naive(), repeats=2)

    assert alone.verdict.startswith("Nothing was tested")
    assert "1 constant series" in panel.notes[0]
    assert "Plain naive" in panel.describe_series(1)


def test_the_verdict_on_a_large_panel_does_not_replay_the_cleaning():
    y = np.random.default_rng(0).normal(size=51 * 30)
    panel = pl.DataFrame({"unique_id": np.arange(51).repeat(30), "ds": [*range(30)] * 51, "y": y})
    result = sc.stress(panel, sc.Naive(), repeats=1)

    assert "table `cleaning`" in result.verdict and callable(result.tables["cleaning"])
    assert result.cleaning.height == 2 * 51


def test_a_long_series_is_cleaned_on_the_latest_rows_behind_each_origin(monkeypatch):
    seen, estimate = [], sc.Drift.estimate
    y = np.random.default_rng(0).normal(size=8000).cumsum()
    y[5000] += 40
    result = sc.stress(y, sc.Drift(), repeats=1)
    monkeypatch.setattr(
        sc.Drift, "estimate", lambda *given: seen.append(given[1]) or estimate(*given)
    )

    assert result.cleaning["n_shocks"].to_list() == [1, 1]
    assert max(batch.lengths.max() for batch in seen) == 3000
    assert max(batch.stops.max() for batch in seen) == 8000
