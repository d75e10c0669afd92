import threading
import time
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def last(y, horizon):
    return np.full(horizon, y[-1])


def banded(y, horizon):
    steps = np.sqrt(np.arange(1, horizon + 1))
    return {share: y[-1] + norm.ppf(share) * steps for share in (0.1, 0.5, 0.9)}


def frame_of(values):
    count, rows = values.shape
    ids, times = np.repeat(np.arange(count), rows), np.tile(np.arange(rows), count)
    return pl.DataFrame({"unique_id": ids, "ds": times, "y": values.ravel()})


def walks(count=3, rows=60):
    return 100 + np.random.default_rng(0).normal(size=(count, rows)).cumsum(axis=1)


def test_a_naive_function_gets_the_point_scores_of_naive():
    scores = sc.backtest(frame_of(walks()), 3, models=[sc.Custom(last)]).scores

    own, naive = (scores.filter(model=name)["mae", "rmse", "mase"] for name in ("last", "naive"))
    assert own.height == 3
    assert_array_equal(own, naive)


@given(st.integers(1, 6), st.sampled_from([None, 12]))
def test_a_function_sees_nothing_after_its_cutoff(horizon, window):
    seen = []

    def spy(y, horizon, future_times):
        seen.append((y.base, y.max(), future_times[0]))
        return last(y, horizon)

    result = sc.backtest(frame_of(np.arange(40.0)[None]), horizon, models=[spy], window=window)

    assert all(base is None and latest == first - 1 for base, latest, first in seen)
    forecasts = result.forecasts.filter(model="spy")
    assert_array_equal(forecasts["forecast"], forecasts["cutoff"])


def test_a_function_that_changes_its_input_changes_no_result():
    def vandal(y, horizon):
        forecast = last(y, horizon)
        y[:] = 0
        return forecast

    frame = frame_of(walks())

    assert sc.forecast(frame, 3, sc.Custom(vandal)).equals(sc.forecast(frame, 3, sc.Custom(last)))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, "moody raised ZeroDivisionError: division by zero"),
        (lambda: exit(3), "moody raised SystemExit: 3"),
        (lambda: [1.0, np.nan], "moody returned NaN"),
        (lambda: [1.0, 2.0, 3.0], "moody returned 3 values for a horizon of 2"),
        (lambda: 4.0, "moody returned 1 value for a horizon of 2"),
        (lambda: None, "other than numbers (NoneType)"),
        (lambda: ["a", "b"], "other than numbers"),
        (lambda: {"mean": [1.0, 2.0]}, "the keys ['mean']"),
        (lambda: {0.9: [1.0, 2.0]}, "both sides of 0.5"),
    ],
)
def test_a_fault_fails_its_own_series_alone(fault, words):
    def moody(y, horizon):
        return fault() if y[0] < 0 else last(y, horizon)

    frame = frame_of(walks() * [[1], [-1], [1]])

    with pytest.warns(sc.SeriesWarning) as caught:
        forecasts = sc.forecast(frame, 2, moody)
    failures = sc.backtest(frame, 2, models=[moody]).failures

    assert forecasts.equals(sc.forecast(frame.remove(unique_id=1), 2, last))
    assert any(words in str(warning.message) for warning in caught)
    assert failures["unique_id"].to_list() == [1] and words in failures["error"][0]


def test_a_failure_at_one_horizon_does_not_outlast_it():
    fits = sc.fit(walks()[0], lambda y, horizon: y[-1:])

    with pytest.raises(sc.InputError, match="1 value for a horizon of 2"):
        fits.forecast(2)

    assert fits.forecast(1)["forecast"].to_list() == [walks()[0, -1]]


def test_its_own_quantiles_are_kept_and_those_beyond_are_extended_with_a_note():
    y, model = walks()[0], sc.Custom(banded)

    forecast = model.fit(y).forecast(4)

    assert_allclose(forecast.lo[80], banded(y, 4)[0.1], rtol=1e-12)
    assert_allclose(forecast.hi[95], y[-1] + norm.ppf(0.975) * np.sqrt([1, 2, 3, 4]))
    assert "from 0.1 to 0.9 only" in model.notes[0]


def test_quantiles_that_cross_are_sorted_and_a_missing_median_lies_between():
    forecast = sc.Custom(lambda y, h: {0.1: [5.0], 0.9: [1.0]}).fit([1.0, 2.0]).forecast(1)

    assert_allclose([forecast.lo[80], forecast.point, forecast.hi[80]], [[1], [3], [5]])


@pytest.mark.parametrize("summed", [True, False])
def test_intervals_from_replay_errors_cover_and_are_labelled(summed):
    noise = np.random.default_rng(1).normal(size=(300, 86))
    values, model = noise.cumsum(axis=1) if summed else noise, sc.Custom(last)

    table = sc.forecast(frame_of(values[:, :80]), 6, model)

    actual = values[:, 80:].ravel()
    for level, slack in ((80, 9), (95, 3)):
        inside = (table[f"lo_{level}"] <= actual) & (table[f"hi_{level}"] >= actual)
        assert abs(100 * inside.mean() - level) < slack
    assert "errors in a replay" in model.notes[0]


def test_a_replay_is_paid_for_only_when_intervals_are_asked_for():
    calls = []
    model = sc.Custom(lambda y, horizon: calls.append(len(y)) or last(y, horizon))

    sc.forecast(frame_of(walks()), 2, model, level=None)

    assert calls == [60] * 3 and model.notes == ()


def test_replays_are_shared_between_origins_without_changing_them():
    y, calls = walks(1, 100)[0], []
    model = sc.Custom(lambda y, horizon: calls.append(len(y)) or last(y, horizon))

    forecasts = sc.backtest(y, 1, models=[model], level=80, threads=1).forecasts

    assert len(calls) == len(set(calls))
    latest = forecasts.filter(model="custom")[-1]
    assert latest["lo_80"].item() == sc.forecast(y[:-1], 1, model)["lo_80"].item()


def test_paths_pile_up_as_the_series_does():
    noise = np.random.default_rng(2).normal(size=200)

    together, apart = (
        np.corrcoef(sc.Custom(banded).fit(y).simulate(9, 500)[:, -2:].T)[0, 1]
        for y in (noise.cumsum(), noise)
    )

    assert together > 0.85 and abs(apart) < 0.2


def test_it_gets_the_regressors_dates_and_season_that_it_names(examples):
    def regression(y, horizon, X, X_future, times, future_times, season_length):
        got.update(times=times, future_times=future_times, season_length=season_length)
        return X_future @ np.linalg.lstsq(X, y)[0]

    got, x = {}, np.arange(1.0, 27.0) ** 2
    months = pl.date_range(pl.date(2020, 1, 1), pl.date(2022, 2, 1), "1mo", eager=True)
    frame = pl.DataFrame({"ds": months, "y": 3 * x, "x": x})

    table = sc.forecast(frame[:24], 2, regression, None, frame[24:].drop("y"), regressors="x")

    assert_allclose(table["forecast"], 3 * x[24:])
    assert_array_equal(np.r_[got["times"], got["future_times"]], months)
    assert got["season_length"] == 12
    scores = sc.backtest(frame, 3, models=[regression], regressors="x").scores
    assert scores.filter(model="regression")["mae"].item() < 1e-9
    with pytest.raises(sc.InputError, match="last does not use regressors"):
        sc.forecast(frame[:24], 2, last, future=frame[24:], regressors="x")


def test_the_shared_settings_act_around_it():
    def drift(y, horizon):
        return y[-1] + (y[-1] - y[-2]) * np.arange(1, horizon + 1)

    model = sc.Custom(drift, transform="log", upper=50)

    assert_allclose(model.fit([2.0, 4.0, 8.0]).forecast(3).point, [16, 32, 50])


def test_no_two_calls_overlap_and_a_function_may_start_a_job_of_its_own():
    busy = threading.Lock()

    def jealous(y, horizon):
        assert busy.acquire(blocking=False)
        time.sleep(0.001)  # Lets another thread in.
        inner = sc.forecast(y[-5:], horizon, last, level=None)["forecast"]
        busy.release()
        return inner

    values = walks(12, 20_000)

    table = sc.forecast(frame_of(values), 1, jealous, level=None, threads=4)

    assert_array_equal(table["forecast"], values[:, -1])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sc.Custom("last"), "give a function"),
        (lambda: sc.Custom(lambda y: y), r"cannot be called with \(y, horizon\)"),
        (lambda: sc.Custom(lambda y, h, prices: y), "need defaults, unless they are X"),
        (lambda: sc.Custom(last, name=3), "name is 3"),
        (lambda: sc.forecast([1.0, 2.0], 1, sc.Naive), "give a model such as"),
    ],
)
def test_slips_are_told_at_once(make, words):
    with pytest.raises(sc.InputError, match=words):
        make()


def test_what_a_partial_has_set_is_left_alone():
    model = sc.Custom(partial(lambda y, h, season_length: [season_length], season_length=7), "p")

    assert model.name == "p" and model.fit([1.0, 2.0]).forecast(1).point == [7]


def test_saving_is_refused_and_leaves_no_file(tmp_path):
    with pytest.raises(sc.InputError, match="Custom cannot be saved"):
        sc.fit(walks()[0], last).save(tmp_path / "model")

    assert list(tmp_path.iterdir()) == []


def test_a_blend_weighs_it_by_its_replay_and_goes_on_without_it_where_it_fails():
    def knowing(y, horizon, future_times):
        if y[0] < 0:
            raise ValueError("not this one")
        return values[0, future_times]

    def absurd(y, horizon):
        return last(y, horizon) + 50

    values = walks(2, 90) * [[1], [-1]]
    frame = frame_of(values[:, :60])

    fits = sc.fit(frame, sc.Blend(also=[knowing, absurd]))

    weights = dict(fits.weights.filter(unique_id=0)["member", "weight"].rows())
    assert max(weights, key=weights.get) == "knowing" and weights.get("absurd", 0) < 0.02
    assert_allclose(fits.forecast(3).filter(unique_id=1)["forecast"], values[1, 59], atol=3)


def test_a_blend_of_functions_alone_is_their_weighted_mean():
    model = sc.Blend([last, lambda y, horizon: last(y, horizon) + 4], weights=[3, 1])

    assert_allclose(model.fit(walks()[0]).forecast(2).point, walks()[0, -1] + 1)


def test_the_checks_of_refits_compare_its_forecasts():
    def jumpy(y, horizon):
        return last(y, horizon) + 5 * (-1) ** len(y)

    y = walks(1, 120)[0]

    summary = sc.stability(y, models=[last, jumpy]).summary

    revisions = dict(summary.select("model", pl.col("revision") * pl.col("rmse")).rows())
    assert revisions["jumpy"] == pytest.approx(10, rel=0.1) and revisions["last"] < 3
    assert sc.stress(y, last, shock_share=0.1).summary["error_ratio"].min() > 2
