import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose
from smoothing import batch_of, simulate
from statsmodels.tsa.seasonal import seasonal_decompose

from steadycast.kernels.ets_filter import SEASONS
from steadycast.kernels.ets_likelihood import Form, deviance, linearise, workspace
from steadycast.kernels.ets_optimiser import highest_beta
from steadycast.models.smoothing.fitting import ADDITIVE, MULTIPLICATIVE, Sample, Seasons


@njit
def deviance_and_gradient(y, point, form, count, work):
    value, mse = deviance(y, point, form, work)
    linearise(y, point, form, count, work)
    return value, mse


@njit
def beta_bound(point, period):
    return highest_beta(point, period)


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("ratios", [False, True])
def test_the_gradient_matches_central_differences(relative, ratios):
    y = simulate(("M", "A", "M"), 50)[0] / 100
    y[[7, 20, 21, 22]] = np.nan
    states = np.array([0.15, -0.05, -0.2, 0.1]) + ratios
    point = np.array([0.4, 0.2, 0.3, 0.9, 1.0, 0.01, *states])
    form, work = Form(relative, ratios, 4, 9, 4), workspace(len(y), 4)
    work.free[:9] = np.arange(9)

    _, mse = deviance_and_gradient(y, point, form, 46, work)
    gradient = 2 * work.gradient[:9] / mse

    moves = 1e-6 * np.eye(9, 10)
    moves[SEASONS:, -1] = -1e-6
    rises = [
        deviance_and_gradient(y, point + move, form, 46, work)[0]
        - deviance_and_gradient(y, point - move, form, 46, work)[0]
        for move in moves
    ]
    assert_allclose(gradient, np.array(rises) / 2e-6, rtol=1e-5, atol=1e-5)


@given(
    period=st.integers(2, 24),
    alpha=st.floats(0.01, 0.99),
    share=st.floats(0.01, 0.99),
    phi=st.sampled_from([0.8, 0.9, 0.98, 1.0]),
)
def test_the_bound_on_beta_keeps_the_filter_stable(period, alpha, share, phi):
    beta = alpha * beta_bound(np.array([alpha, 0.0, share]), period)
    transition = np.zeros((period + 2, period + 2))
    transition[:2, :2] = [[1, phi], [0, phi]]
    transition[2:, 2:] = np.roll(np.eye(period), 1, axis=0)
    gain, reading = np.zeros((2, period + 2))
    gain[:3], reading[[0, 1, -1]] = [alpha, beta, share * (1 - alpha)], [1, phi, 1]

    roots = np.linalg.eigvals(transition - np.outer(gain, reading))

    assert np.abs(roots).max() < 1 + 1e-8


def indices_of(y, period, kind):
    sample = Sample.of(batch_of([y], period))
    indices = Seasons.of(sample, np.array([0]), np.array([kind])).indices[0]
    return indices if kind == MULTIPLICATIVE else indices * sample.scale


@pytest.mark.parametrize("period", [2, 7, 12])
def test_two_seasons_on_a_line_give_the_exact_pattern(period):
    pattern = np.sin(np.arange(period) * 2.0)
    y = 3 + 0.7 * np.arange(2 * period) + np.tile(pattern, 2)

    assert_allclose(indices_of(y, period, ADDITIVE), pattern - pattern.mean(), atol=1e-10)


def test_seasonal_ratios_match_classical_decomposition_even_with_gaps():
    y = simulate(("M", "A", "M"), 400, gamma=0.0, beta=0.0)[0]
    classical = seasonal_decompose(y, "multiplicative", period=4).seasonal[:4]
    gappy = np.where((np.arange(400) % 12 == 2) | (np.arange(400) % 28 == 7), np.nan, y)

    assert_allclose(indices_of(y, 4, MULTIPLICATIVE), classical, atol=1e-3)
    assert_allclose(indices_of(gappy, 4, MULTIPLICATIVE), classical, atol=4e-3)
