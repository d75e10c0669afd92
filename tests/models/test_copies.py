from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from steadiness_worlds import airline, autoregression, frame, walk, wave

import steadycast as sc
from steadycast.core.windows import Windows
from steadycast.io.reader import load_panel
from steadycast.models.copies import draw_shocks, over_copies, simulate_copies
from steadycast.models.pipeline import fit_batch


def repeated(y, count):
    return Windows.whole(load_panel(y))[np.zeros(count, dtype=np.int64)]


def copies(model, y, count, seed=0):
    windows = repeated(y, count)
    fitted = fit_batch(model, windows[:1].batch()).take(windows.series)
    return fitted, simulate_copies(fitted, windows.batch(), np.arange(count), seed)


@pytest.mark.parametrize(
    "model",
    [
        sc.ARIMA((2, 0, 0)),
        sc.ARIMA((1, 1, 0), constant=True, transform="log"),
        sc.ARIMA((1, 0, 0), terms=[sc.Trend(), sc.Fourier(12, 1)]),
        sc.AutoETS(error="A", trend="A", season="A", season_length=12),
        sc.Drift(),
        sc.SeasonalNaive(season_length=12),
    ],
    ids=repr,
)
def test_the_fit_recovers_the_innovations_of_its_copy(model):
    y = 200 + wave(120) + autoregression(np.random.default_rng(0), 120)
    fitted, (batch, innovations) = copies(model, y, 3)

    late = batch.positions > 14
    assert_allclose(fitted.run(batch).residuals[late], innovations[late], atol=1e-8)


def test_innovations_are_independent_gaussians_of_the_fitted_variance():
    fitted, (_, innovations) = copies(sc.Drift(), walk(np.random.default_rng(1), 200), 500)
    z = innovations.reshape(500, 200) / np.sqrt(fitted.dynamics.sigma2[0])

    assert_allclose([z.mean(), z.var(), (z**4).mean() / 3], [0, 1, 1], atol=0.03)
    assert abs((z[1:] * z[:-1]).mean()) < 0.015
    assert abs((z[:, 1:] * z[:, :-1]).mean()) < 0.015


def test_copies_of_an_airline_model_give_back_its_coefficients():
    model = sc.ARIMA((0, 1, 1), (0, 1, 1), season_length=12)
    fitted, (batch, _) = copies(model, airline(np.random.default_rng(2), 240), 100)
    again = fit_batch(model, batch).coefficients()

    for name in ("ma1", "sma1"):
        assert again[name].mean() == pytest.approx(fitted.coefficients()[name][0], abs=0.03)


def test_a_copy_keeps_the_gaps_and_loses_the_shocks():
    y = autoregression(np.random.default_rng(3), 200)
    y[[20, 21]], y[100] = np.nan, 60.0
    batch = copies(sc.ARIMA((1, 0, 0), robust=True), y, 1)[1].batch

    assert_array_equal(np.isnan(batch.y), np.isnan(y))
    assert np.nanmax(np.abs(batch.y)) < 6


def test_a_copy_depends_on_the_seed_and_on_no_other_series():
    rng, model = np.random.default_rng(4), sc.ARIMA((1, 1, 0))
    series = [walk(rng, n) for n in (30, 700, 90)]

    def draw(fitted, batch, numbers):
        return simulate_copies(fitted, batch, numbers, 0).batch.y

    windows = Windows.whole(load_panel(frame(series)))
    together = np.concatenate(over_copies(windows, 0, 2, partial(fit_batch, model), draw, 2))

    assert_array_equal(together[-180:], copies(model, series[2], 2)[1].batch.y)
    assert not np.allclose(together[-180:], copies(model, series[2], 2, seed=1)[1].batch.y)


@pytest.mark.parametrize(("share", "expected"), [(0.0, 0), (0.001, 1), (0.05, 5)])
def test_shocks_have_the_stated_number_and_size_and_avoid_gaps(share, expected):
    y = walk(np.random.default_rng(5), 200)
    y[1::2] = np.nan
    batch = repeated(y, 50).batch()
    shocks = draw_shocks(batch, np.arange(50), 0, share, 8.0).reshape(50, 200)

    assert_array_equal(np.count_nonzero(shocks, axis=1), expected)
    assert_allclose(np.abs(shocks[shocks != 0]), 8 * np.nanstd(y))
    assert not shocks[:, 1::2].any()
    assert len(set(np.sign(shocks.ravel()))) == (3 if expected else 1)
    scaled = draw_shocks(replace(batch, y=10 * batch.y), np.arange(50), 0, share, 8.0)
    assert_allclose(scaled, 10 * shocks.ravel())
