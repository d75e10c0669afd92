import numpy as np
import pandas as pd
import pytest
from cluster_worlds import stores
from numpy.testing import assert_allclose

import steadycast as sc

pytest.importorskip("sktime")

from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.estimator_checks import check_estimator

from steadycast.integrations.sktime import SteadycastForecaster

PAST, FUTURE = (frame.set_index("month").sort_index() for frame in stores(1, short=()))


@pytest.mark.filterwarnings("ignore")
def test_it_passes_check_estimator():
    results = check_estimator(SteadycastForecaster, verbose=False)

    assert len(results) > 100
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


@pytest.mark.parametrize("index", [lambda f: f.to_period("M"), lambda f: f.asfreq("MS")])
def test_forecasts_and_intervals_are_our_own_with_the_season_of_the_index(index):
    past, future = index(PAST), index(FUTURE)
    forecaster = SteadycastForecaster().fit(past["sales"], past[["price"]])

    point = forecaster.predict([1, 2, 3], future[["price"]])
    interval = forecaster.predict_interval([1, 2, 3], future[["price"]], coverage=0.8)

    ours = sc.forecast(PAST, 3, target="sales", regressors="price", future=FUTURE)
    assert forecaster.fit_.season_length == 12
    assert list(point.index) == list(future.index)
    assert_allclose(point, ours["forecast"], rtol=1e-12)
    assert_allclose(interval, ours[["lo_80", "hi_80"]], rtol=1e-12)


@pytest.mark.parametrize(("update_params", "refit"), [(False, "none"), (True, "structure")])
def test_an_update_is_ours(update_params, refit):
    y = PAST["sales"].to_period("M")

    forecaster = SteadycastForecaster().fit(y[:40]).update(y[40:], update_params=update_params)

    ours = sc.fit(y[:40]).update(y[40:], refit).forecast(2)
    assert_allclose(forecaster.predict([1, 2]), ours["forecast"], rtol=1e-12)


def test_gaps_keep_their_place_and_the_past_gets_one_step_predictions():
    y = pd.Series([np.nan, 1.0, 2.0, 4.0, 5.0], index=[9, 10, 11, 13, 14])

    found = SteadycastForecaster(sc.Drift()).fit(y).predict([-9, -1, 0, 2])

    assert_allclose(found, [np.nan, 4.0, 5.0, 7.0])
    assert found.index.tolist() == [5, 13, 14, 16]


@pytest.mark.parametrize(("freq", "rows"), [("D", 301), ("W-SUN", 43), ("h", 2200)])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Santiago"])
def test_no_row_is_lost_across_a_clock_change(freq, rows, zone):
    times = pd.date_range("2023-01-01 06:00", periods=rows + 9, freq=freq, tz=zone)
    y = pd.Series(np.arange(len(times), dtype=float), times)

    forecaster = SteadycastForecaster(sc.Drift()).fit(y[:rows])

    assert forecaster.fit_.batch.observed.tolist() == [rows]
    for fh in (np.arange(1, 10), ForecastingHorizon(times[rows:], is_relative=False)):
        pd.testing.assert_series_equal(forecaster.predict(fh), y[rows:], check_freq=False)
