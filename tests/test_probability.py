import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from steadycast import probability


@given(st.lists(st.floats(-30, 30) | st.just(np.nan), max_size=6))
def test_the_normal_distribution_is_scipys(scores):
    assert_allclose(probability.normal_cdf([scores]), stats.norm.cdf([scores]), rtol=1e-9)


@given(st.lists(st.floats(1e-300, 1, exclude_max=True) | st.just(np.nan), max_size=6))
def test_normal_quantiles_are_scipys(shares):
    assert_allclose(probability.normal_quantile([shares]), stats.norm.ppf([shares]), atol=1e-12)


def test_the_table_is_good_to_a_millionth():
    scores = np.random.default_rng(0).uniform(-8, 8, 10_000)

    read = np.interp(scores, *probability.normal_table())

    assert_allclose(read, stats.norm.cdf(scores), atol=1e-6)


def test_students_t_is_scipys():
    t, freedom = np.array([[-2.0, 0.3], [4.0, 1.0]]), np.array([[3, 40.5], [3, np.nan]])

    assert_allclose(probability.t_cdf(t, freedom), stats.t.cdf(t, freedom))
    assert_allclose(probability.t_p_value(t, freedom), 2 * stats.t.sf(abs(t), freedom))
    assert_allclose(probability.t_critical(90, freedom), stats.t.ppf(0.95, freedom))
