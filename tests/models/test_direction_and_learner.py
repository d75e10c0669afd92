import sys

import numpy as np
import polars as pl
import pytest
from backtest_worlds import drifting_walks, led_by_signal
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

import steadycast as sc
from steadycast.models.families.forest import Forest

CALLERS = [sc.Coin(), sc.Signal("signal"), sc.Learner(LogisticRegression())]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (sc.Signal("signal"), "signal:signal"),
        (Forest(), "forest"),
        (sc.Learner(LinearRegression()), "learner"),
        (sc.Learner(make_pipeline(StandardScaler(), LogisticRegression())), "learner"),
    ],
    ids=["signal", "forest", "linear", "classifier"],
)
def test_a_planted_signal_is_found(model, name):
    result = sc.backtest(led_by_signal(1, 140), models=[model], start=90, regressors="signal")

    row = result.scores.row(0, named=True)
    assert row["model"] == name
    assert row["direction"] > 0.7 and row["direction_p"] < 0.01
    assert "conditional" not in result.verdict


def test_a_signals_column_reaches_no_other_model():
    frame, others = led_by_signal(1, 60), [sc.AutoARIMA(), sc.Learner(LinearRegression())]
    beside = sc.backtest(frame, models=[*others, sc.Signal("SIGNAL")]).scores

    assert_frame_equal(beside[:2], sc.backtest(frame, models=others).scores[:2])


def test_a_signal_calls_its_last_known_change_within_the_window():
    signal = [1, 2, None, 1, 1, None, None, None, 5, 0]
    frame = pl.DataFrame({"ds": range(10), "y": np.arange(10.0), "signal": signal})
    table = sc.backtest(frame, models=[sc.Signal("signal")], window=4, start=2).forecasts

    assert table.filter(model="signal:signal")["call"].to_list() == [1, 1, -1, 0, 0, 0, 0, 0]


def test_a_coin_is_fair_and_independent_across_seeds_series_origins_and_steps():
    result = sc.backtest(drifting_walks(50, 203), 2, [sc.Coin(), sc.Coin(1)], start=2)
    calls = result.forecasts["call"].to_numpy().reshape(50, 3, 200, 2)[:, :2]

    assert set(calls.ravel()) == {-1, 1} and abs(calls.mean()) < 0.02
    for axis in range(4):
        assert abs((calls * np.roll(calls, 1, axis)).mean()) < 0.025


@pytest.mark.parametrize("model", CALLERS, ids=lambda model: model.name)
def test_direction_models_give_no_values(model):
    frame = led_by_signal(1, 40)
    result = sc.backtest(frame, models=[model])

    row = result.scores.row(0, named=True)
    assert [key for key, value in row.items() if value is not None] == [
        *["unique_id", "model", "n_forecasts", "direction", "n_calls", "direction_p"]
    ]
    assert result.forecasts.filter(model=model.name)["forecast"].is_null().all()
    with pytest.raises(sc.InputError, match="only up or down"):
        sc.forecast(frame, 2, model)


def test_a_linear_learner_is_least_squares_on_the_changes():
    y = 1e6 + np.random.default_rng(0).normal(size=80).cumsum()
    fit = sc.Learner(LinearRegression(), lags=2).fit(y)

    changes = list(np.diff(y))
    design = np.column_stack([np.ones(77), changes[1:-1], changes[:-2]])
    coef = np.linalg.lstsq(design, changes[2:])[0]
    assert_allclose(fit.residuals, [np.nan] * 3 + list(changes[2:] - design @ coef), atol=1e-8)
    for _ in range(4):
        changes.append(coef @ [1, changes[-1], changes[-2]])
    assert_allclose(fit.forecast(4).point - y[-1], np.cumsum(changes[-4:]), atol=1e-8)


def test_a_learner_is_repeatable_and_leaves_its_estimator_alone():
    tree, y = ExtraTreeRegressor(), np.random.default_rng(1).normal(size=60)
    first, second = (sc.forecast(y, 5, sc.Learner(tree)) for _ in range(2))

    assert_frame_equal(first, second)
    assert tree.random_state is None and not hasattr(tree, "tree_")
    assert (first["lo_95"] < first["forecast"]).all()


def test_a_runaway_learner_is_a_failure_and_not_a_crash():
    with pytest.raises(sc.InputError, match="not a finite number"):
        sc.forecast(3.0 ** np.arange(12), 800, sc.Learner(LinearRegression(), lags=1))


@pytest.mark.parametrize("estimator", [LogisticRegression(), DecisionTreeClassifier()])
def test_a_classifier_that_has_seen_only_rises_calls_a_rise(estimator):
    scores = sc.backtest(np.arange(30.0) ** 2, models=[sc.Learner(estimator, lags=2)]).scores

    assert scores["direction"][0] == 1


def test_windows_too_short_for_an_estimator_are_lost_origins():
    y = np.random.default_rng(2).normal(size=30)
    result = sc.backtest(y, models=[sc.Learner(KNeighborsRegressor(5), lags=2)], start=4)

    assert result.scores["n_forecasts"].to_list() == [22, 22]


@pytest.mark.parametrize(
    "make",
    [
        lambda: sc.Coin(seed=-1),
        lambda: sc.Signal(3),
        lambda: sc.Learner("forest"),
        lambda: sc.Learner(LinearRegression),
        lambda: sc.Learner(StandardScaler()),
        lambda: sc.Learner(LinearRegression(), lags=0),
        lambda: sc.Learner(LogisticRegression(), transform="log"),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(sc.InputError):
        make()


def test_a_missing_scikit_learn_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)

    with pytest.raises(sc.InputError, match="pip install scikit-learn"):
        Forest()
