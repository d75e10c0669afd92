import numpy as np
import pytest
from numpy.testing import assert_allclose
from smoothing import batch_of, forecast, simulate
from statsmodels.tsa.forecasting.theta import ThetaModel

from steadycast.errors import InputError
from steadycast.models.families.theta import Theta


@pytest.mark.parametrize("theta", [1, 2, 4])
def test_a_line_is_continued_at_the_stated_share_of_its_slope(theta):
    ahead = forecast(Theta(theta=theta), 3 + 2.0 * np.arange(30), 3)

    assert_allclose(ahead, 61 + 2 * (1 - 1 / theta) * np.arange(1, 4), atol=1e-3)


def test_the_classical_method_agrees_with_statsmodels():
    y = simulate(("M", "A", "M"), 120, alpha=0.7, beta=0.0, gamma=0.0)[0]

    theirs = ThetaModel(y, period=4).fit().forecast(8)

    assert_allclose(forecast(Theta(theta=2), y, 8, 4), theirs, rtol=0.005)


def test_a_clear_trend_is_followed_and_a_doubtful_one_halved():
    walk = np.random.default_rng(4).normal(size=100).cumsum()
    walk -= np.polyfit(np.arange(100), walk, 1)[0] * np.arange(100)
    batch = batch_of([walk + slope * np.arange(100) for slope in (0.05, 2.0)])

    assert_allclose(Theta().estimate(batch).coefficients()["drift"], [0.025, 2.0], rtol=0.03)


def test_the_season_is_multiplicative_only_for_positive_values():
    y = simulate(("A", "N", "A"), 60)[0]

    fit = Theta().estimate(batch_of([y, y - 100, simulate(("A", "N", "N"), 60)[0]], 4))

    assert fit.structure() == ["Theta(M)[4]", "Theta(A)[4]", "Theta"]


def test_two_years_show_a_clear_season_and_noise_seldom_does():
    noise = 100 + np.random.default_rng(0).normal(size=(400, 24))
    season = 3 * np.sin(np.arange(24) * np.pi / 6)

    found = [Theta().estimate(batch_of(list(y), 12)).periods > 1 for y in (noise, noise + season)]

    assert found[0].mean() < 0.05 and found[1].mean() > 0.95


def test_intervals_cover_a_drifting_level():
    paths = simulate(("M", "A", "M"), 128, paths=600, beta=0.0, alpha=0.6, gamma=0.0)
    batch = batch_of(list(paths[:, :120]), 4)

    ours = Theta().estimate(batch).project(batch, 8)

    assert 0.92 < np.mean(np.abs(paths[:, 120:] - ours.mean) < 1.96 * ours.sd) < 0.97


@pytest.mark.parametrize("theta", [0.5, float("nan"), "2"])
def test_a_theta_below_one_is_refused(theta):
    with pytest.raises(InputError, match="1 or more"):
        Theta(theta=theta)
