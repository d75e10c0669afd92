import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadycast as sc

FAMILIES = [sc.Blend, sc.SteadyARIMA, sc.AutoARIMA, sc.AutoETS, sc.Theta, sc.Naive, sc.Drift]


def sales(seed=0):
    steps = np.random.default_rng(seed).normal(0.01, 0.08, 96)
    return 100 * np.exp(steps.cumsum() + np.resize([0.2, 0, -0.3, 0.1], 96))


@pytest.mark.parametrize("family", FAMILIES)
def test_paths_agree_with_the_mean_and_the_quantiles(family):
    fit, shares = family(season_length=4).fit(sales()), [0.05, 0.5, 0.95]

    paths, forecast = fit.simulate(8, 20_000), fit.forecast(8, quantiles=shares, point="mean")

    assert np.abs((paths.mean(axis=0) - forecast.point) / paths.std(axis=0)).max() < 0.03
    for share in shares:
        assert_allclose((paths <= forecast.quantiles[share]).mean(axis=0), share, atol=0.012)


@pytest.mark.parametrize("family", FAMILIES)
def test_two_series_have_independent_paths_under_one_seed_and_each_repeats(family):
    first, second = (family(season_length=4).fit(sales(seed)) for seed in (0, 1))

    totals = [fit.simulate(6, 4000, seed=7).sum(axis=1) for fit in (first, second, first)]

    assert abs(np.corrcoef(totals[0], totals[1])[0, 1]) < 0.06
    assert_allclose(totals[0], totals[2], rtol=0)


@pytest.mark.parametrize("y", [[5.0] * 30, [1.0, 2.0], [0.0] * 30, [3.0, 4.0, np.nan, 2.0, np.nan]])
@pytest.mark.parametrize("family", FAMILIES)
def test_paths_are_finite_or_refused(family, y):
    fit = family().fit(y)

    if np.isfinite(fit.forecast(3).hi[80]).all():
        assert np.isfinite(fit.simulate(3, 50)).all()
    else:
        with pytest.raises(sc.InputError, match="no paths"):
            fit.simulate(3, 50)


def test_a_model_without_a_spread_has_no_paths():
    with pytest.raises(sc.InputError, match="no paths"):
        sc.Coin().fit(sales()).simulate(3)


def test_more_values_than_memory_holds_are_refused_at_once():
    with pytest.raises(sc.InputError, match="simulated values"):
        sc.Naive().fit(sales()).simulate(100_000, paths=2000)
