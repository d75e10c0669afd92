import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from steadycast.core.distribution import Dependence
from steadycast.core.marginals import NODES, Mapped, Normal, Tabulated
from steadycast.core.readout import Readout
from steadycast.probability import normal_quantile


@given(st.floats(-3, 3), st.floats(0.01, 1))
def test_undoing_a_log_gives_the_lognormal_distribution(centre, sd):
    found = Mapped(Normal(np.array([[centre]]), np.array([[sd]])), np.exp)

    truth = stats.lognorm(sd, scale=np.exp(centre))
    assert_allclose(found.mean(), truth.mean(), rtol=1e-4)
    assert_allclose(found.at(normal_quantile([0.01, 0.6]))[0, 0], truth.ppf([0.01, 0.6]))


@given(st.integers(0, 1000))
def test_a_table_is_straight_between_its_scores(seed):
    rng = np.random.default_rng(seed)
    values, scores = np.sort(rng.normal(size=len(NODES))), rng.uniform(-5, 5, 9)

    table = Tabulated(NODES, values[None, None])

    for asked in (scores, scores[None, None]):
        assert_allclose(table.at(asked)[0, 0], np.interp(scores, NODES, values), atol=1e-12)


def test_the_steps_of_a_random_walk_move_together_as_theory_says():
    noise = np.random.default_rng(0).normal(size=(1, 40_000, 5))

    scores = Dependence(np.ones((1, 4)), np.zeros(1)).scores(noise)[0]

    steps = np.arange(1, 5)
    truth = np.sqrt(np.minimum.outer(steps, steps) / np.maximum.outer(steps, steps))
    assert_allclose(np.cov(scores.T), truth, atol=0.03)


def test_quantiles_from_arithmetic_get_plain_names():
    assert Readout.of(quantiles=np.arange(0.1, 0.35, 0.1)).names[1:] == ["q_0.1", "q_0.2", "q_0.3"]
