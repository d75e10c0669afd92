import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from statsmodels.tsa.arima_process import arma2ma

import steadycast as sc
from steadycast.checks.distance import psi_distance
from steadycast.checks.stability.measures import rank_agreement, selection_consistency
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows
from steadycast.models.pipeline import fit_batch


@given(arrays(bool, st.tuples(st.integers(2, 9), st.integers(1, 5))), st.integers(0, 4))
def test_selection_consistency_is_nogueiras_index(chosen, never):
    fits, terms = chosen.shape
    p = np.pad(chosen.mean(axis=0), (0, never))
    expected = 1.0
    if (p * (1 - p)).any():
        expected = 1 - fits / (fits - 1) * (p * (1 - p)).mean() / (p.mean() * (1 - p.mean()))

    found = selection_consistency(chosen, np.array([0, fits]), np.array([terms + never]))

    assert found[0] == pytest.approx(max(expected, 0), abs=1e-12)


@given(arrays(float, (2, 6), elements=st.sampled_from([np.nan, 0.0, 0.5, 1.0, 2.0, 3.0])))
def test_rank_agreement_is_spearmans_correlation_over_the_terms_of_either(sizes):
    a, b = np.nan_to_num(sizes[:, ~np.isnan(sizes).all(axis=0)])
    defined = len(set(a)) > 1 and len(set(b)) > 1
    expected = (1 + spearmanr(a, b).statistic) / 2 if defined else np.nan

    assert_allclose(rank_agreement(sizes[:1], sizes[1:]), [expected], atol=1e-12)


def test_psi_distance_includes_the_differencing():
    batch = Windows.whole(Panel.from_arrays(np.random.default_rng(0).normal(size=50))).batch()
    one = fit_batch(sc.ARIMA((0, 1, 1), fixed={"ma1": -0.4}), batch)
    other = fit_batch(sc.ARIMA((1, 0, 0), fixed={"ar1": 0.7}), batch)
    psi, reference = arma2ma([1, -1], [1, -0.4], 11), arma2ma([1, -0.7], [1], 11)

    expected = np.linalg.norm(psi - reference) / np.linalg.norm(reference)
    assert psi_distance(one, other)[0] == pytest.approx(expected)
