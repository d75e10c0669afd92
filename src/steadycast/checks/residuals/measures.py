"""Do a fit's one-step errors look like noise? Tests for many series at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from steadycast.arrays import Floats, Ints, places, run_means, run_rms, run_sums
from steadycast.checks.distance import USUAL_LAGS, rounding
from steadycast.core.rows import Rows
from steadycast.models.run import Run
from steadycast.probability import t_p_value

FEWEST_ERRORS = 15
_ERRORS_PER_LAG, _MOST_LAGS = 5, 120
_SPARE_LAGS = 3  # beyond the ARMA coefficients, so that the test keeps degrees of freedom
_VOLATILITY_LAGS, _LATEST = 5, 10


@dataclass(frozen=True, kw_only=True)
class ResidualTests(Rows):
    """One entry for each window. Statistics are NaN with too few errors, or an exact fit."""

    n: Ints
    lags: Ints
    ljung_box: Floats
    ljung_box_p: Floats
    worst_lag: Ints
    worst_acf: Floats
    bias: Floats  # the mean error, in root mean squared errors
    bias_p: Floats
    volatility_acf: Floats  # the mean autocorrelation of the errors' sizes, over the first lags
    volatility_p: Floats
    latest_size: Floats  # of the last few errors, in root mean squared errors
    skewness: Floats
    kurtosis: Floats
    normality_p: Floats


def residual_tests(run: Run) -> ResidualTests:
    """Test the residuals of each window of a run."""
    # One member's ARMA coefficients whiten a blend's errors only as far as it has weight.
    batch, weight = run.batch, run.fitted.weighted_members()[0][1]
    arma = np.rint(weight * run.fitted.parametric.dynamics.n_lag_params).astype(np.int64)
    seasons = np.rint(run.fitted.cycles[:, 0]).astype(np.int64)
    least = rounding(batch, run.fitted.transform.forward(batch))
    return examine(beyond(least, run.residuals, batch.offsets), batch.offsets, seasons, arma)


def beyond(least: Floats, errors: Floats, offsets: Ints) -> Floats:
    """Make the errors of a run zero if they are only rounding."""
    exact = np.repeat(run_rms(errors, offsets) <= least, np.diff(offsets))
    return np.where(exact & ~np.isnan(errors), 0.0, errors)


def examine(
    errors: Floats, offsets: Ints, seasons: Ints | int = 0, arma: Ints | int = 0
) -> ResidualTests:
    """Test runs of errors, NaN at gaps, left by fits with `arma` ARMA coefficients.

    Autocorrelation is tested as by Ljung and Box (1978). The same test on absolute errors finds
    changing volatility, as that of McLeod and Li (1983) does on squares, which single large errors
    upset more. Normality is tested as by Jarque and Bera (1980), and bias by Student's t.
    """
    counts = np.diff(offsets)
    n = run_sums(~np.isnan(errors), offsets).astype(np.int64)
    lags = np.minimum(np.maximum(2 * seasons, USUAL_LAGS), n // _ERRORS_PER_LAG)
    lags = np.maximum(np.minimum(lags, _MOST_LAGS), arma + _SPARE_LAGS)
    latest = np.repeat(counts, counts) - places(counts) <= _LATEST
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.where(n >= FEWEST_ERRORS, run_rms(errors, offsets), np.nan)
        scaled = errors / np.repeat(size, counts)
        bias = run_means(scaled, offsets)
        centred = scaled - np.repeat(bias, counts)
        second = run_means(centred**2, offsets)
        standard = centred / np.repeat(np.sqrt(second), counts)
        skewness, kurtosis = (run_means(standard**power, offsets) for power in (3, 4))
        acf, q = _portmanteau(scaled, offsets, lags)
        near = np.minimum(lags, _VOLATILITY_LAGS)
        sizes_acf, sizes_q = _portmanteau(np.abs(centred), offsets, near)
        worst = np.abs(np.nan_to_num(acf)).argmax(axis=1)
        return ResidualTests(
            n=n,
            lags=lags,
            ljung_box=q,
            ljung_box_p=chdtrc(lags - arma, q),
            worst_lag=worst + 1,
            worst_acf=acf[np.arange(len(n)), worst],
            bias=bias,
            bias_p=t_p_value(bias * np.sqrt((n - 1) / second), n - 1),
            volatility_acf=sum(sizes_acf.T) / near,
            volatility_p=chdtrc(near, sizes_q),
            latest_size=run_rms(np.where(latest, scaled, np.nan), offsets),
            skewness=skewness,
            kurtosis=kurtosis,
            normality_p=chdtrc(2, n * (skewness**2 + (kurtosis - 3) ** 2 / 4) / 6),
        )


def autocorrelations(values: Floats, offsets: Ints, lags: int) -> tuple[Floats, Floats]:
    """Return (runs, lags) autocorrelations from lag 1 on, and the pairs of values behind each."""
    counts = np.diff(offsets)
    known, age = ~np.isnan(values), places(counts)
    centred = np.nan_to_num(values - np.repeat(run_means(values, offsets), counts))
    products, pairs = np.empty((2, len(counts), lags))
    for lag in range(1, lags + 1):
        both = known & np.roll(known, lag) & (age >= lag)
        products[:, lag - 1] = run_sums(np.where(both, centred * np.roll(centred, lag), 0), offsets)
        pairs[:, lag - 1] = run_sums(both, offsets)
    with np.errstate(invalid="ignore"):
        return products / run_sums(centred**2, offsets)[:, None], pairs


def _portmanteau(values: Floats, offsets: Ints, lags: Ints) -> tuple[Floats, Floats]:
    """Return the autocorrelations, zero beyond each run's own lags, and Ljung and Box's Q."""
    acf, pairs = autocorrelations(values, offsets, int(lags.max()))
    acf = np.where(np.arange(acf.shape[1]) < lags[:, None], acf, 0.0)
    n = run_sums(~np.isnan(values), offsets)
    # Summed lag by lag, so that the lags of other runs cannot change the rounding.
    return acf, n * (n + 2) * sum((acf**2 / np.maximum(pairs, 1)).T)
