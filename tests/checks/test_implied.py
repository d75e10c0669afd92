import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from implied_worlds import dredged, honest
from scipy import stats

import steadycast as sc
from steadycast.charts.figure import render
from steadycast.checks.implied_count import implied_count, tail_factor

pytestmark = pytest.mark.filterwarnings("error")


def count_all(draws, k_reported):
    inside, outside = (np.array(part) for part in zip(*draws, strict=True))
    offsets = np.arange(len(inside) + 1)
    n, n_out = inside.shape[1], outside.shape[1]
    tails = tail_factor(inside.ravel(), n * offsets, outside.ravel(), n_out * offsets)
    ratio = (outside**2).mean(axis=1) / (inside**2).mean(axis=1)
    return implied_count(n, ratio, n_out, k_reported, tails)


def test_the_count_inverts_the_expected_growth_of_errors():
    assert sc.implied_parameters(n=100, mse_in=80, mse_out=120).k == pytest.approx(20)
    assert sc.implied_parameters(n=100, mse_in=80, mse_out=60).k == 0


@pytest.mark.parametrize(
    ("n", "k", "n_out"), [(100, 5, 50), (100, 20, 100), (100, 50, 50), (30, 6, 30)]
)
def test_honest_regressions_are_covered_and_seldom_accused(n, k, n_out):
    rng = np.random.default_rng(k)

    found = count_all([honest(rng, n, k, n_out) for _ in range(2000)], k)

    assert 0.93 <= np.mean((found.lo <= k) & (k <= found.hi)) <= 0.97
    assert 0.02 <= found.dredged.count("yes") / 2000 <= 0.07


def test_forward_selection_among_noise_is_called_dredged():
    rng = np.random.default_rng(0)

    found = count_all([dredged(rng) for _ in range(300)], 6)

    assert found.dredged.count("yes") / 300 >= 0.9


@given(n=st.integers(3, 400), log_ratio=st.floats(-3, 8), n_out=st.integers(1, 500))
def test_the_interval_spans_the_counts_that_pass_on_a_fine_grid(n, log_ratio, n_out):
    ratio, k = np.exp(log_ratio), np.linspace(0, n - 2, 4001)
    expected = n * (n - 1) / ((n - k) * (n - k - 1))
    tail = stats.f.sf(ratio / expected, 1 / (1 / n_out + k / (n * (n - k))), n - k)
    passing = k[(tail >= 0.025) & (tail <= 0.975)]

    found = sc.implied_parameters(n=n, mse_in=1, mse_out=ratio, n_out=n_out, k_reported=0)

    assert 0 <= found.lo <= found.k <= found.hi <= n
    assert found.p == pytest.approx(tail[0])
    if len(passing):
        assert found.lo == pytest.approx(min(passing[0], found.k), abs=n / 2000)
        assert found.hi == pytest.approx(max(passing[-1], found.k), abs=n / 2000)


def test_errors_give_the_figures_and_heavy_tails_widen_the_interval():
    rng = np.random.default_rng(1)
    inside, outside = rng.standard_t(3, 200), 1.3 * rng.standard_t(3, 100)
    figures = {"n": 200, "n_out": 100, "mse_in": np.mean(inside**2), "mse_out": np.mean(outside**2)}
    pooled = np.r_[inside / figures["mse_in"] ** 0.5, outside / figures["mse_out"] ** 0.5]

    gaussian = sc.implied_parameters(**figures)
    found = sc.implied_parameters(residuals=[np.nan, *inside], errors=outside)

    assert found.k == pytest.approx(gaussian.k)
    assert found.hi > gaussian.hi
    tails = tail_factor(inside, np.array([0, 200]), outside, np.array([0, 100]))
    assert tails == pytest.approx((np.mean(pooled**4) - 1) / 2)


def test_fits_that_allow_no_answer_leave_the_others_alone():
    found = implied_count(
        [100, 2, 100, 100, 100], [1.5, 1.5, np.nan, 1.5, np.inf], [50, 50, 50, 0, 9], 5
    )

    assert np.isnan([found.k[1:4], found.lo[1:4], found.hi[1:4], found.p[1:4]]).all()
    assert found.dredged[1:] == [None, None, None, "yes"]
    assert found.k[[0, 4]] == pytest.approx([20, 100])


@pytest.mark.parametrize(
    ("figures", "call", "words"),
    [
        ({"n": 30, "mse_out": 9, "n_out": 30, "k_reported": 6}, "yes", "looks dredged"),
        ({"n": 500, "mse_out": 1.02, "n_out": 250, "k_reported": 5}, "no", "no sign"),
        ({"n": 16, "mse_out": 1.8, "n_out": 5, "k_reported": 3}, "inconclusive", "So few points"),
        ({"n": 50, "mse_out": 2}, None, "Give k_reported"),
    ],
)
def test_the_verdict_always_carries_the_interval(figures, call, words):
    found = sc.implied_parameters(mse_in=1, **figures)

    assert found.dredged == found.summary["dredged"].item() == call
    assert words in found.verdict and "95% interval" in found.verdict
    assert any("taken as exact" in note for note in found.notes) == ("n_out" not in figures)
    assert b"Implied" in render(found.plot(), "svg")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"n": 2}, "n is 2"),
        ({"n": 10.5}, "whole number"),
        ({"n": None}, "n is missing"),
        ({"mse_in": 0}, "above 0"),
        ({"mse_out": float("nan")}, "finite"),
        ({"mse_out": "2"}, "finite number"),
        ({"n_out": 0}, "n_out is 0"),
        ({"k_reported": 29}, "at most 28"),
        ({"residuals": [1, 2, 3], "errors": [1]}, "not both"),
    ],
)
def test_bad_figures_are_refused(change, words):
    with pytest.raises(sc.InputError, match=words):
        sc.implied_parameters(**{"n": 30, "mse_in": 1, "mse_out": 2, **change})


@pytest.mark.parametrize("errors", [None, [], ["a"], [np.inf], [[1.0], [2.0]]])
def test_bad_errors_are_refused(errors):
    with pytest.raises(sc.InputError, match="errors"):
        sc.implied_parameters(residuals=[1, -2, 1, 3], errors=errors)
