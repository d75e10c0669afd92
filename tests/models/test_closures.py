from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadycast as sc


def shop(days, seed=0, closed=lambda t: t % 7 == 6):
    t = np.arange(days + 14)
    y = (200 + 30 * (t % 7 == 5)) * np.exp(np.random.default_rng(seed).normal(0, 0.05, len(t)))
    dates = [date(2024, 1, 1) + timedelta(int(day)) for day in t]
    table = pl.DataFrame({"ds": dates, "y": y * ~closed(t), "open": 1.0 * ~closed(t)})
    return table[:days], table[days:]


@pytest.mark.parametrize("model", [sc.Blend(), sc.SteadyARIMA()])
def test_a_shop_that_never_sold_when_closed_is_forecast_at_zero(model):
    past, future = shop(140, closed=lambda t: (t % 7 == 6) | (t % 29 == 0))

    table = sc.forecast(past, 14, model, future=future, regressors="open")

    closed = future["open"] == 0
    assert closed.sum() == 3
    assert_array_equal(table.filter(closed).drop("ds"), 0)
    assert_allclose(table.filter(~closed)["forecast"], future.filter(~closed)["y"], rtol=0.15)


def test_a_day_that_was_always_closed_gets_an_ordinary_forecast_when_it_opens():
    past, future = shop(140)

    table = sc.forecast(past, 14, future=future.with_columns(open=1), regressors="open")

    assert table["forecast"].is_between(170, 250).all()
    assert table["hi_95"].max() < 400


def test_two_weeks_out_of_stock_teach_nothing_else():
    y = np.append(np.random.default_rng(0).normal(200, 10, 60), [0, 0])

    fit = sc.Blend().fit(y, {"sold_out": 1.0 * (y == 0)})

    assert_allclose(fit.forecast(3, {"sold_out": [1, 0, 0]}).point, [0, 200, 200], rtol=0.05)


def test_zeros_that_chance_explains_close_nothing():
    y = np.random.default_rng(0).poisson(0.4, 200).astype(float)
    event = np.zeros(200)
    event[np.flatnonzero(y == 0)[10::40]] = 1

    assert sc.Blend().fit(y, {"event": event}).forecast(1, {"event": [1]}).point[0] > 0


def test_a_new_shop_that_has_never_been_closed_learns_from_its_peers_what_that_means():
    shops = [[t.with_columns(unique_id=i) for t in shop(60, i)] for i in range(4)]
    shops[3][0] = shops[3][0][-4:]
    past, future = (pl.concat(tables) for tables in zip(*shops, strict=True))

    table = sc.forecast(past, 14, future=future, regressors="open")

    assert shops[3][0]["open"].min() == 1
    assert_array_equal(table["forecast"] == 0, future["open"] == 0)


def test_closures_that_are_forecast_fall_on_their_weekday():
    past, future = shop(140)

    table = sc.forecast(past, 14, future="forecast", regressors="open")

    assert_array_equal(table["forecast"] == 0, future["open"] == 0)


@pytest.mark.filterwarnings("ignore::steadycast.LeftOutWarning")
@pytest.mark.parametrize("values", [2, 3, 4, 5, 6])
def test_a_few_values_with_regressors_get_a_forecast(values):
    rng = np.random.default_rng(values)
    for _ in range(10):
        y, x = rng.uniform(90, 110, values), rng.uniform(1, 2, (values + 2, 3))

        assert_allclose(sc.Blend().fit(y, x[:values]).forecast(2, x[values:]).point, 100, rtol=0.6)


@pytest.mark.parametrize("step", [1e-9, 1e-3])
def test_a_regressor_that_has_hardly_varied_is_not_extrapolated(step):
    dip = np.arange(80) % 9 == 0
    y = 10 + 3 * dip + np.random.default_rng(0).normal(0, 0.3, 80)

    forecast = sc.Blend().fit(y, {"discount": 1 - step * dip}).forecast(1, {"discount": [0.5]})

    assert 9 < forecast.point[0] < 20


def test_explain_credits_the_closure_with_the_fall_to_zero():
    past, future = shop(140)

    found = sc.explain(past, 14, future=future, regressors="open")

    for table, rows in ((found.components, future), (found.history, past)):
        assert_allclose(table.filter(rows["open"] == 0)["regressors"], -200, rtol=0.15)
    assert_array_equal(found.history["actual"], past["y"])
