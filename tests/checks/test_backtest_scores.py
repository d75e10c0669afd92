"""The measures and tests of a backtest, against plain arithmetic and simulations."""

import numpy as np
import polars as pl
import pytest
from backtest_worlds import as_good_as_naive, drifting_walks, led_by_signal, panel, rejected
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import steadycast as sc
from steadycast.evaluation.significance import diebold_mariano, pesaran_timmermann


def row(table, model, **keys):
    return table.filter(model=model, **keys).row(0, named=True)


def plain_dm(d, overlap):
    n = len(d)
    waves = np.arange(1, min(max(n // overlap, 3), n - 1) + 1)
    power = 2 / n * (np.cos(np.pi * np.outer(waves, np.arange(n) + 0.5) / n) @ d) ** 2
    variance = power.sum() / (np.sinc(waves * (overlap - 1) / (2 * n)) ** 2).sum()
    return stats.t.cdf(d.mean() * np.sqrt(n / variance), len(waves))


@given(seed=st.integers(0, 10**6), overlaps=st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_diebold_mariano_matches_the_formula_in_any_company_and_units(seed, overlaps):
    rng = np.random.default_rng(seed)
    runs = [rng.normal(size=rng.integers(8, 60)) for _ in overlaps]
    offsets = np.cumsum([0, *map(len, runs)])
    scaled = np.concatenate([run * 10.0 ** rng.integers(-200, 200) for run in runs])

    found = diebold_mariano(scaled, offsets, np.array(overlaps))

    assert_allclose(found, list(map(plain_dm, runs, overlaps)), rtol=1e-8)


def test_diebold_mariano_at_its_edges():
    def p(d, overlap):
        return diebold_mariano(d, np.array([0, len(d)]), np.array([overlap]))[0]

    noise = np.random.default_rng(0).normal(size=40)
    assert p(noise, 1) == pytest.approx(stats.ttest_1samp(noise, 0, alternative="less").pvalue)
    assert p(np.insert(noise, 7, np.nan), 2) == p(noise, 2)
    assert np.isnan([p(noise[:7], 1), p(np.zeros(40), 1), p(np.full(40, -0.1), 1)]).all()


@pytest.mark.parametrize(("n", "overlap"), [(8, 1), (12, 3), (8, 12), (32, 4), (32, 12), (200, 12)])
def test_diebold_mariano_stays_near_its_size_when_origins_overlap(n, overlap):
    noise = np.random.default_rng(3).normal(size=(4_000, n + overlap - 1))
    summed = np.lib.stride_tricks.sliding_window_view(noise, overlap, axis=1).sum(axis=2)

    p = diebold_mariano(summed.ravel(), np.arange(4_001) * n, np.full(4_000, overlap))

    assert 0.035 < (p < 0.05).mean() < 0.07


def test_pesaran_timmermann_is_the_signed_chi_square_of_calls_that_do_not_overlap():
    rng = np.random.default_rng(1)
    moves = rng.choice([-1.0, 0.0, 1.0], 300, p=[0.3, 0.1, 0.6])
    calls = np.where(rng.random(300) < 0.3, moves, rng.choice([-1.0, 0.0, 1.0], 300))

    p, n = pesaran_timmermann(calls, moves, np.array([0, 300]), np.array([3]))

    table = [[((calls == c) & (moves == m))[::3].sum() for c in (-1, 1)] for m in (-1, 1)]
    assert n[0] == np.sum(table)
    assert p[0] == pytest.approx(stats.chi2_contingency(table, correction=False).pvalue / 2)


@pytest.mark.parametrize(("horizon", "step"), [(1, 1), (4, 1), (5, 2)])
def test_scores_follow_from_their_definitions(horizon, step):
    y = 50 + np.random.default_rng(2).normal(0.1, 1, 160).cumsum()
    result = sc.backtest(y, horizon, [sc.Drift(season_length=4)], window=20, step=step, level=70)

    stops, ahead = np.arange(20, 161 - horizon, step), np.arange(1, horizon + 1)
    last, actual = y[stops - 1, None], y[stops[:, None] + ahead - 1]
    forecast = last + (last - y[stops - 20, None]) / 19 * ahead
    error = np.abs(actual - forecast)
    scale = [[np.abs(y[s - 16 : s] - y[s - 20 : s - 4]).mean()] for s in stops]
    extra = error**2 - (actual - last) ** 2
    table = result.forecasts.filter(model="drift")
    expected = {
        "n_forecasts": error.size,
        "mae": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "mape": 100 * (error / actual).mean(),
        "smape": 200 * (error / (actual + forecast)).mean(),
        "mase": (error / scale).mean(),
        "direction": ((forecast > last) == (actual > last)).mean(),
        "n_calls": error.size,
        "vs_naive_p": plain_dm(extra.mean(axis=1), -(-horizon // step)),
        "coverage_70": table["actual"].is_between(table["lo_70"], table["hi_70"]).mean(),
    }
    found = row(result.scores, "drift")
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    for h in ahead:
        at_step = row(result.by_step, "drift", step=h)
        assert at_step["mae"] == pytest.approx(error[:, h - 1].mean())
        assert at_step["vs_naive_p"] == pytest.approx(plain_dm(extra[:, h - 1], -(-h // step)))
    assert found["direction_p"] == at_step["direction_p"]


def test_naive_makes_no_calls_and_unchanged_values_are_not_scored():
    y = [1.0, 2.0, 3.0, 3.0, 4.0, 4.0, 2.0, 5.0]
    scores = sc.backtest(y, models=[sc.Drift()], start=2).scores

    assert [row(scores, "drift")[key] for key in ("direction", "n_calls")] == [0.75, 4]
    naive = row(scores, "naive")
    assert [naive[key] for key in ("direction", "n_calls", "direction_p")] == [0.5, 0, None]


def test_rounding_is_neither_a_call_nor_a_gain():
    y = 1e5 + np.random.default_rng(3).normal(size=200).cumsum()
    walk = sc.ARIMA(order=(0, 1, 0), constant=False, transform="log")
    result = sc.backtest(y, models=[walk], window=20)

    assert (row(result.scores, "arima")["n_calls"], result.scores["vs_naive_p"][0]) == (0, None)
    assert "its errors are the same" in result.verdict


def test_undefined_measures_are_null_and_noted():
    result = sc.backtest([0.0] * 10 + [2.0, 0.0], models=[], start=8)

    naive = row(result.scores, "naive")
    assert (naive["mape"], naive["mase"], naive["smape"]) == (None, None, 100.0)
    assert [note[:4] for note in result.notes] == ["MAPE", "MASE"]


def test_mase_falls_back_to_single_steps_in_a_window_shorter_than_the_season():
    y = np.arange(20.0)
    scores = sc.backtest(y, models=[sc.Naive(season_length=12)], window=6).scores

    assert scores["mase"].to_list() == [1.0]


@pytest.mark.parametrize("horizon", [1, 4])
def test_both_tests_hold_their_size(horizon):
    walks = drifting_walks(1500, 120, seed=horizon)
    models = [as_good_as_naive(), sc.Signal("signal")]
    scores = sc.backtest(walks, horizon, models, window=4, level=None).scores

    assert 0.03 <= rejected(scores.filter(model="arima"), "vs_naive_p") <= 0.07
    assert 0.03 <= rejected(scores.filter(model="signal:signal"), "direction_p") <= 0.07


def test_drift_is_not_taken_for_skill_in_direction():
    scores = sc.backtest(drifting_walks(200, 230), models=[sc.Drift()], window=30).scores
    drift = scores.filter(model="drift")

    assert drift["direction"].mean() > 0.58
    assert rejected(drift, "direction_p") < 0.05


def test_real_skill_is_found_and_worded():
    model = sc.AutoARIMA(terms=[sc.Lag("signal", 1), sc.Lag("signal", 2)])
    result = sc.backtest(led_by_signal(1, 150), models=[model])

    assert result.verdict.startswith("auto-arima beats naive")
    assert ", more than chance" in result.verdict
    assert "conditional" not in result.verdict


def test_the_pooled_view_sums_up_the_series():
    noise = np.random.default_rng(4).normal(size=(5, 80))
    y = 100 + np.vstack([(noise[:4] + 2).cumsum(axis=1), noise[4:].cumsum(axis=1)])
    result = sc.backtest(panel(y), models=[sc.Drift()], window=10)

    own, naive = (result.scores.filter(model=name) for name in ("drift", "naive"))
    pooled = row(result.pooled, "drift")
    assert [pooled[f"n_{key}"] for key in ("series", "forecasts", "better")] == [5, 350, 4]
    assert pooled["mase"] == pytest.approx(own["mase"].mean())
    assert pooled["rmse_ratio"] == pytest.approx((own["rmse"] / naive["rmse"]).median())
    assert result.verdict.startswith("drift beats naive in most series")


def test_variants_equal_the_backtests_they_stand_for():
    y = np.exp(np.random.default_rng(5).normal(0.02, 0.1, (3, 90)).cumsum(axis=1))
    frame = panel(y).filter(pl.col("ds") < 35 + 27 * pl.col("unique_id"))
    variants = sc.backtest(frame, 2, [sc.Drift(transform="boxcox")], start=30).variants

    def variant(name):
        return variants.filter(variant=name, model="drift").drop("variant", "task")

    for name, transform in (("raw", None), ("log", "log")):
        direct = sc.backtest(frame, 2, [sc.Drift(transform=transform)], start=30).scores
        assert_frame_equal(variant(name), direct.filter(model="drift"))
    for (key,), series in frame.group_by("unique_id"):
        direct = sc.backtest(series, len(series) - 30, [sc.Drift(transform="boxcox")], start=30)
        assert_frame_equal(variant("fitted once").filter(unique_id=key), direct.scores.head(1))


def test_a_series_with_a_zero_has_no_log_variant():
    y = np.append(np.arange(20.0, 0, -1), [0, 1, 2])
    variants = sc.backtest(y, models=[sc.Drift()], window=5).variants.filter(model="drift")

    assert variants["n_forecasts"].to_list() == [18, 0, 18]
    assert variants["mae"].is_null().to_list() == [False, True, False]


def test_on_bitcoin_the_gain_comes_from_the_horizon(shared):
    prices = pl.read_csv(shared / "data/tidy/bitcoin_daily.csv").filter(pl.col("ds") < "2021-04")
    model = sc.AutoARIMA(season_length=1)
    result = sc.backtest(prices, models=[model], window=30, start="2020-09-12")

    assert result.scores["n_forecasts"].to_list() == [200, 200]
    assert result.scores["mape"].to_list() == [
        pytest.approx(2.95, abs=0.05),
        pytest.approx(2.80, abs=0.005),
    ]
    assert result.verdict.startswith("auto-arima does not beat naive")
    assert "a different task" in result.verdict
    assert (result.variants.filter(variant="fitted once")["mape"] > 40).all()
