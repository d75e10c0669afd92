import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf
from steadiness_worlds import autoregression

import steadycast as sc
from steadycast.arrays import offsets_of
from steadycast.checks.residuals.measures import examine, residual_tests

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def run_tests(series, season=0, arma=0):
    each = np.ones(len(series), dtype=np.int64)
    offsets = offsets_of(np.array([len(y) for y in series]))
    return examine(np.concatenate(series), offsets, season * each, arma * each)


def test_statistics_match_statsmodels_and_scipy():
    errors = 0.2 + np.random.default_rng(0).standard_t(5, size=150)

    found = run_tests([errors], season=12, arma=2)

    box = acorr_ljungbox(errors, [24], model_df=2).iloc[0]
    sizes = acorr_ljungbox(np.abs(errors - errors.mean()), [5]).iloc[0]
    correlations = acf(errors, nlags=24)[1:]
    assert found.ljung_box[0] == pytest.approx(box["lb_stat"])
    assert found.ljung_box_p[0] == pytest.approx(box["lb_pvalue"])
    assert found.volatility_p[0] == pytest.approx(sizes["lb_pvalue"])
    assert found.worst_lag[0] == 1 + np.abs(correlations).argmax()
    assert found.worst_acf[0] == pytest.approx(correlations[found.worst_lag[0] - 1])
    assert found.bias_p[0] == pytest.approx(stats.ttest_1samp(errors, 0).pvalue)
    assert found.normality_p[0] == pytest.approx(stats.jarque_bera(errors).pvalue)


def test_gaps_keep_the_size_of_the_test():
    rng = np.random.default_rng(1)
    noise = np.where(rng.random((1000, 200)) < 0.3, np.nan, rng.normal(size=(1000, 200)))

    assert 0.03 < (run_tests(list(noise)).ljung_box_p < 0.05).mean() < 0.08


@given(st.lists(st.integers(1, 90), min_size=2, max_size=5), st.integers(0, 99))
def test_a_series_does_not_depend_on_its_neighbours(lengths, seed):
    rng = np.random.default_rng(seed)
    series = [rng.normal(size=n) for n in lengths]

    together, alone = run_tests(series, season=12), run_tests(series[-1:], season=12)

    for name, values in vars(alone).items():
        np.testing.assert_array_equal(getattr(together, name)[-1:], values, name)


def test_arma_coefficients_cost_degrees_of_freedom():
    fit = sc.ARIMA((2, 0, 1)).fit(autoregression(np.random.default_rng(2), 200))

    found = residual_tests(fit.fitted.run(fit.batch))

    expected = acorr_ljungbox(fit.residuals[~np.isnan(fit.residuals)], [10], model_df=3)
    assert found.ljung_box_p[0] == pytest.approx(expected["lb_pvalue"].item())
