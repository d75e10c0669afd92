"""Other libraries' models give here what they give at home."""

import numpy as np
import pandas as pd
import pytest
from cluster_worlds import stores
from numpy.testing import assert_allclose
from statsforecast import StatsForecast, models

import steadycast as sc

pytestmark = pytest.mark.filterwarnings("ignore")

PAST, FUTURE = (
    frame.rename(columns={"store": "unique_id", "month": "ds", "sales": "y"}).sort_values(
        ["unique_id", "ds"], ignore_index=True
    )
    for frame in stores(2, short=())
)
PLAIN = PAST.drop(columns="price")
ONE, PLAN = (f[f["unique_id"] == "s0"].set_index("ds").asfreq("MS") for f in (PAST, FUTURE))


@pytest.mark.parametrize(
    "model", [models.SeasonalNaive(12), models.AutoETS(12, "ANA"), models.Theta(12)], ids=str
)
def test_a_statsforecast_model_gives_its_own_forecasts_and_intervals(model):
    ours = sc.forecast(PLAIN, 3, model)

    theirs = StatsForecast([model], "MS").forecast(3, PLAIN, level=[80, 95])
    names = [f"{model}{end}" for end in ("", "-lo-80", "-hi-80", "-lo-95", "-hi-95")]
    assert_allclose(ours.iloc[:, 2:], theirs[names], rtol=1e-6)


def test_a_statsforecast_model_gets_regressors_and_its_backtest_is_its_cross_validation():
    model = models.ARIMA((1, 0, 0), alias="theirs")

    ours = sc.backtest(PAST, 2, models=[model], regressors="price", start=42, step=2).forecasts

    theirs = StatsForecast([model], "MS").cross_validation(2, PAST, n_windows=3, step_size=2)
    assert_allclose(ours[ours["model"] == "theirs"]["forecast"], theirs["theirs"], rtol=1e-5)


def test_one_without_intervals_gets_those_of_its_replay_and_gaps_are_bridged():
    y = np.arange(30.0)
    y[-2] = np.nan
    fits = sc.fit(y, models.WindowAverage(3))

    table = fits.forecast(1)

    assert table["forecast"].item() == 28
    assert table["hi_95"].item() > 30
    assert ["replay" in note for note in fits.model.notes] == [True, False]
    assert "gaps" in fits.model.notes[1]


def test_an_sktime_forecaster_gives_its_own_forecasts_and_stays_unfitted():
    forecaster = pytest.importorskip("sktime.forecasting.naive").NaiveForecaster(sp=12)

    ours = sc.forecast(ONE["y"], 3, forecaster, level=90)

    assert not forecaster.is_fitted
    fitted = forecaster.clone().fit(ONE["y"].to_period("M"), fh=[1, 2, 3])
    assert_allclose(ours["forecast"], fitted.predict())
    assert_allclose(ours[["lo_90", "hi_90"]], fitted.predict_interval(coverage=0.9))


def test_an_sktime_forecaster_gets_regressors():
    forecaster = pytest.importorskip("sktime.forecasting.sarimax").SARIMAX()

    ours = sc.forecast(PAST, 3, forecaster, future=FUTURE, regressors="price")

    theirs = forecaster.clone().fit(ONE["y"], ONE[["price"]]).predict([1, 2, 3], PLAN[["price"]])
    assert_allclose(ours["forecast"][:3], theirs)


@pytest.mark.parametrize("freq", ["h", "D", "B", "W-MON", "QS", "2MS"])
def test_an_sktime_forecaster_gets_an_index_that_it_can_use(freq):
    forecaster = pytest.importorskip("sktime.forecasting.theta").ThetaForecaster(sp=7)
    y = pd.Series(9.0 + np.arange(60) % 7, pd.date_range("2020", periods=60, freq=freq))

    assert_allclose(sc.forecast(y, 2, forecaster)["forecast"], [13, 14], atol=0.01)
