"""How far apart two fits of the same series are."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import PRECISION, Floats, run_rms
from steadycast.core.batch import Batch
from steadycast.evaluation.thresholds import NEGLIGIBLE, TINY
from steadycast.models.copies import spread_of
from steadycast.models.fitted import Fitted
from steadycast.models.stages.seasons import divide_seasons

USUAL_LAGS = 10  # over which a fit is looked at, or two seasons if that is more


def rounding(batch: Batch, values: Floats) -> Floats:
    """Return, for each window, the size of error at which a fit of `values` counts as exact."""
    size, spread = run_rms(values, batch.offsets), spread_of(batch, values)
    return np.fmax(PRECISION * size + NEGLIGIBLE * spread, TINY)


def residual_sd(batch: Batch, values: Floats, predicted: Floats) -> Floats:
    """Return each window's root mean squared one-step error, which is never quite zero."""
    return np.maximum(run_rms(values - predicted, batch.offsets), rounding(batch, values))


def own_season(fitted: Fitted) -> Floats:
    """Return the season that each window's dynamics model themselves, or 0."""
    return divide_seasons(fitted.parametric.model, fitted.cycles)[0][:, 0]


def psi_distance(fitted: Fitted, reference: Fitted) -> Floats:
    """Return |psi - psi_ref| / |psi_ref| over lags 0 to max(10, two seasons)."""
    lags = np.maximum(np.rint(2 * own_season(reference)).astype(np.int64), USUAL_LAGS)
    psi, psi_ref = (
        each.parametric.dynamics.psi(int(lags.max()) + 1) for each in (fitted, reference)
    )
    squares = np.cumsum([(psi - psi_ref) ** 2, psi_ref**2], axis=2)
    gap, size = squares[:, np.arange(len(lags)), lags]
    return np.where(fitted.ok & reference.ok, np.sqrt(gap / size), np.nan)


def forget_pulses(fitted: Fitted) -> Fitted:
    """Return the fit with its level shifts only, to be run on data that hold no pulses."""
    return replace(fitted, shocks=fitted.shocks.shifts)


def without_pulses(fitted: Fitted, batch: Batch) -> Batch:
    """Return the batch less the pulses that the fit found in it."""
    pulses = fitted.shocks.pulses.effect(batch)
    if not pulses.any():
        return batch
    cleaned = fitted.transform.inverse(fitted.transform.forward(batch) - pulses, batch)
    return replace(batch, y=np.where(pulses != 0, cleaned, batch.y))


def on_scale_of(fitted: Fitted, batch: Batch, values: Floats) -> Floats:
    """Return a value for each row of the batch, on the fit's transformed scale."""
    return fitted.transform.forward(batch.with_values(values))
