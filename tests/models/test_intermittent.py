import numpy as np
import polars as pl
import pytest
from arima_worlds import frame
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import steadycast as sc


@pytest.mark.parametrize("model", [sc.Intermittent(), sc.Blend()], ids=repr)
def test_poisson_counts_get_their_mean_and_their_quantiles(model):
    counts = np.random.default_rng(0).poisson(0.8, (300, 60)).astype(float)
    shares = [0.25, 0.6, 0.9]

    found = sc.forecast(frame(list(counts)), 1, model, level=None, quantiles=shares)

    assert found["forecast"].mean() == pytest.approx(0.8, rel=0.05)
    assert [found[f"q_{share}"].median() for share in shares] == [*stats.poisson(0.8).ppf(shares)]


@pytest.mark.parametrize("model", [sc.Intermittent(), sc.Blend()], ids=repr)
@given(st.lists(st.sampled_from([0, 0, 0, 1, 2, 7]), min_size=4, max_size=80))
def test_quantiles_and_paths_of_counts_are_counts(model, values):
    fit = model.fit([0, 1, 0, *values, *[0] * (len(values) // 2)])

    forecast, paths = fit.forecast(3), fit.simulate(3, paths=20)

    every = np.concatenate([*forecast.lo.values(), *forecast.hi.values(), paths.ravel()])
    assert (every >= 0).all()
    assert (every % 1 == 0).all()


def test_paths_average_to_the_forecast():
    y = np.random.default_rng(1).poisson(0.3, 50) * 4.0
    fit = sc.Intermittent().fit(y)

    assert_allclose(fit.simulate(2, paths=40_000).mean(axis=0), fit.forecast(2).point, rtol=0.05)


def test_a_steady_seller_that_stops_is_obsolete_but_a_slow_mover_is_not():
    steady, slow = [3.0, 2, 4, 3] * 10, [0.0, 0, 0, 0, 0, 0, 0, 3] * 5

    stopped, resting = (sc.Intermittent().fit(y + [0.0] * 6).forecast(1) for y in (steady, slow))

    assert stopped.point < 0.05
    assert stopped.hi[95] == 0
    assert resting.point > 0.2
    assert resting.hi[95] == 3


def test_a_new_product_is_forecast_from_its_one_sale():
    rows = {"id": ["a", "a", "a", "b"], "week": [1, 2, 3, 3], "y": [1.0, 0.0, 2.0, 6.0]}

    found = sc.forecast(pl.DataFrame(rows), 1, sc.Intermittent(), id="id", missing="zero")

    new = found.row(1, named=True)
    assert new["lo_95"] <= 6 <= new["forecast"] < new["hi_95"]
