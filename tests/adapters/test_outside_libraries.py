"""Other libraries' models give here what they give at home."""

import numpy as np
import pandas as pd
import pytest
from cluster_worlds import stores
from numpy.testing import assert_allclose

import steadycast as sc

StatsForecast = pytest.importorskip("statsforecast").StatsForecast
models = pytest.importorskip("statsforecast.models")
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


def index_given_to_sktime(times):
    class Spy(pytest.importorskip("sktime.forecasting.naive").NaiveForecaster):
        def _fit(self, y, X, fh):
            seen.append(y.index)
            return super()._fit(y, X, fh)

    seen = []
    fits = sc.fit(pd.Series(9.0 + np.arange(len(times)) % 5, times), Spy(sp=5))
    assert fits.forecast(2)["forecast"].to_list() == [9, 10]
    return seen[0], fits.model.notes


@pytest.mark.parametrize("freq", ["B", "2W-MON", "3D", "2MS", "6MS", "15min"])
def test_an_sktime_forecaster_gets_the_dates(freq):
    times = pd.date_range("2020", periods=60, freq=freq)

    index, notes = index_given_to_sktime(times)

    assert list(getattr(index, "start_time", index)) == list(times)
    assert not notes


@pytest.mark.parametrize("last", ["2021-03-28 01:00", "2021-03-29", "2021-11-01"])
def test_across_a_clock_change_sktime_gets_even_hours_on_the_clock_of_the_cutoff(last):
    times = pd.date_range(end=last, periods=60, freq="h", tz="Europe/Berlin")

    index, _ = index_given_to_sktime(times)

    assert list(index) == list(pd.date_range(end=last, periods=60, freq="h"))


def test_a_note_tells_when_sktime_gets_no_dates():
    times = pd.bdate_range("2020", periods=60, freq="C", weekmask="Mon Tue Wed Thu Fri Sat")

    index, notes = index_given_to_sktime(times)

    assert list(index) == list(range(60))
    assert "Spy got row numbers" in notes[0]


@pytest.mark.parametrize(
    "model",
    [
        models.UCM(),
        models.LocalLevel(),
        models.MSTL(12, models.ARIMA((1, 0, 0))),
        models.AutoMFLES(3, config={"smoother": [False]}),
    ],
    ids=str,
)
def test_a_statsforecast_model_that_can_use_regressors_gets_them(model):
    past, future = (frame[["price"]].to_numpy() for frame in (ONE, PLAN))

    ours = sc.forecast(PAST, 3, model, future=FUTURE, regressors="price", level=None)

    theirs = model.forecast(y=ONE["y"].to_numpy(), h=3, X=past, X_future=future[:3])
    assert_allclose(ours["forecast"][:3], theirs["mean"], rtol=1e-5)


def test_mstl_refuses_regressors_that_its_trend_model_would_ignore():
    with pytest.raises(sc.InputError, match="does not use regressors"):
        sc.forecast(PAST, 3, models.MSTL(12), future=FUTURE, regressors="price")
