import subprocess
import sys

import numpy as np
import pytest
from cluster_worlds import HORIZON, stores
from numpy.testing import assert_allclose, assert_array_equal

import steadycast as sc

PAST, FUTURE = (
    frame.rename(columns={"store": "unique_id", "month": "ds", "sales": "y"}).sort_values(
        ["unique_id", "ds"], ignore_index=True
    )
    for frame in stores(3, short=())
)
PLAIN = PAST.drop(columns="price")


@pytest.fixture
def engine():
    statsforecast = pytest.importorskip("statsforecast")
    return lambda *models, **more: statsforecast.StatsForecast(list(models), freq="MS", **more)


def test_importing_and_forecasting_need_no_integration():
    code = (
        "import sys, steadycast as sc; sc.forecast([1.0, 2.0, 4.0], 1, sc.Drift());"
        "sc.Drift().forecast(y=[1.0, 2.0], h=1);"
        "print({'dask', 'pyspark', 'sktime', 'statsforecast', 'pandas'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "family", [sc.SteadyARIMA, sc.AutoARIMA, sc.AutoETS, sc.Theta, sc.Blend, sc.SeasonalNaive]
)
def test_forecast_and_fit_predict_give_our_own_numbers(engine, family):
    model = family(season_length=12)
    alone = sc.Blend(season_length=12, pool=False) if family is sc.Blend else model
    ours, name = sc.forecast(PLAIN, 5, alone), repr(model)

    for found in (
        engine(model).forecast(df=PLAIN, h=5, level=[95, 80]),
        engine(model).fit(PLAIN).predict(5, level=[95, 80]),
    ):
        ends = ["", "-lo-95", "-lo-80", "-hi-80", "-hi-95"]
        assert list(found.columns[2:]) == [name + end for end in ends]
        assert_array_equal(
            found.iloc[:, 2:], ours[["forecast", "lo_95", "lo_80", "hi_80", "hi_95"]]
        )


def test_regressors_and_aliases_beside_their_models_in_two_processes(engine):
    from statsforecast.models import Naive

    model = sc.AutoARIMA(season_length=12)
    both = engine(model.aliased("ours"), sc.Naive().aliased("last"), Naive(), n_jobs=2)

    found = both.fit(PAST).predict(HORIZON, X_df=FUTURE)

    ours = sc.forecast(PAST, HORIZON, model, future=FUTURE, regressors="price")
    assert_array_equal(found["ours"], ours["forecast"])
    assert_array_equal(found["last"], found["Naive"])
    assert both.fitted_[0, 0].model_.coef["x1"] == pytest.approx(-3, abs=0.5)


def test_fitted_values_and_their_intervals_match_their_naive(engine):
    from statsforecast.models import Naive

    both = engine(sc.Naive().aliased("ours"), Naive())
    both.forecast(df=PLAIN, h=2, level=[90], fitted=True)

    found = both.forecast_fitted_values()

    for end in ("", "-lo-90", "-hi-90"):
        assert_allclose(found["ours" + end], found["Naive" + end], rtol=1e-6)


@pytest.mark.parametrize("aliased", [False, True])
@pytest.mark.parametrize("refit", [True, False])
def test_cross_validation_agrees_with_backtest(engine, refit, aliased):
    model = sc.AutoARIMA(season_length=12)

    found = engine(model.aliased(repr(model)) if aliased else model).cross_validation(
        df=PAST, h=2, n_windows=4, level=[80], refit=refit
    )

    ours = sc.backtest(PAST, 2, model, start=43, refit=refit, regressors="price").forecasts
    ours = ours[ours["model"] == model.name]
    assert_allclose(found[repr(model)], ours["forecast"], rtol=1e-10)
    assert_allclose(found[f"{model!r}-lo-80"], ours["lo_80"], rtol=1e-10)


def test_a_series_that_we_refuse_goes_to_the_fallback(engine):
    from statsforecast.models import Naive

    data = PLAIN.assign(y=-PLAIN["y"])
    model = sc.AutoARIMA(transform="log")

    found = engine(model, fallback_model=Naive()).fit(data).predict(1, level=[80])

    assert_array_equal(found[repr(model)], data.groupby("unique_id")["y"].last())


def test_a_sliding_window_keeps_its_place_in_time():
    y = 5 + 2.0 * np.arange(40) + np.random.default_rng(0).normal(0, 0.01, 40)
    fit = sc.ARIMA(terms=[sc.Trend()]).fit(y[:20])

    assert fit.forward(y[10:30], h=1)["mean"] == pytest.approx(y[30], abs=0.1)
    assert fit.forward(y[20:39], h=1)["mean"] == pytest.approx(y[39], abs=0.1)


def test_fitted_values_keep_the_rows_of_leading_blanks():
    found = sc.Naive().forecast(y=np.array([np.nan, 1.0, 2.0, 3.0]), h=1, fitted=True)

    assert_array_equal(found["fitted"], [np.nan, np.nan, 1.0, 2.0])
