"""Which members suit a series, before any replay: by its frequency, its zeros and its trend."""

from __future__ import annotations

import numpy as np

from steadycast.arrays import Floats, run_means
from steadycast.core.batch import Batch
from steadycast.models.blend.rhythm import PLAIN, Rhythm
from steadycast.models.recent import ends_of_values, latest_values

MEMBERS = (
    "steady-arima", "auto-ets", "theta", "median-regression", "recent-values", "intermittent",
    "naive", "autoregression",
)  # fmt: skip
# Each member's prior weight. The first rows are the kinds of `Rhythm`.
PRIORS = np.array(
    [
        [0.35, 0.17, 0.16, 0.19, 0.13, 0.00, 0.00, 0.00],  # no season
        [0.22, 0.16, 0.16, 0.28, 0.18, 0.00, 0.00, 0.00],  # quarterly, monthly
        [0.20, 0.00, 0.00, 0.44, 0.36, 0.00, 0.00, 0.00],  # weekly
        [0.28, 0.00, 0.00, 0.52, 0.20, 0.00, 0.00, 0.00],  # daily
        [0.28, 0.00, 0.00, 0.37, 0.00, 0.00, 0.00, 0.35],  # hourly
        [0.05, 0.00, 0.00, 0.05, 0.00, 0.90, 0.00, 0.00],  # sparse
        [0.53, 0.00, 0.00, 0.30, 0.00, 0.00, 0.17, 0.00],  # wandering, weekly or faster
        [0.56, 0.23, 0.21, 0.00, 0.00, 0.00, 0.00, 0.00],  # wandering, without a season
        [0.48, 0.37, 0.15, 0.00, 0.00, 0.00, 0.00, 0.00],  # wandering, quarterly or monthly
    ]
)
_SPARSE, _WANDERING = 5, np.array([7, 8, 6, 6, 6])
# Without a season, ARIMA leaves little to others once its order is known. With this many rows,
# its prior is doubled; it grows with their square.
_ROWS_FOR_ARIMA = 70.0
# Each trait goes from none to full between two values: of the share of zeros, of their switches
# over those of chance, and of the growth of changes over a random walk's.
_ZEROS, _BY_CHANCE, _GROWTH = (0.05, 0.35), (0.25, 0.6), (0.7, 0.9)
_SHORTEST_SPAN = 4


def prior_weights(batch: Batch, rhythm: Rhythm, sparse: Floats) -> Floats:
    """Return (windows, MEMBERS) prior weights, given their `sparseness`."""
    sparse, wandering = sparse[:, None], _wandering(batch, rhythm)[:, None]
    usual = PRIORS[rhythm.kind] * (1 - wandering) + PRIORS[_WANDERING[rhythm.kind]] * wandering
    usual[:, 0] *= 1 + (rhythm.kind == PLAIN) * (batch.observed / _ROWS_FOR_ARIMA) ** 2
    return usual / usual.sum(axis=1, keepdims=True) * (1 - sparse) + PRIORS[_SPARSE] * sparse


def sparseness(batch: Batch, rhythm: Rhythm) -> Floats:
    """Return, from 0 to 1, how far each window is a slow mover: its zeros are many, and by chance.

    Zeros that come back with the cycle, as in a shop that closes at night, are a pattern.
    """
    ends = ends_of_values(batch)
    now, before = (latest_values(batch, ends - lag) for lag in (0, rhythm.short_cycle))
    empty, was_empty = ((a <= 0) if batch.transactions else (a == 0) for a in (now, before))
    pairs = ~np.isnan(now + before)
    zeros = empty.sum(axis=1) / np.maximum((~np.isnan(now)).sum(axis=1), 1)
    switches = ((empty != was_empty) & pairs).sum(axis=1) + 1
    by_chance = 2 * zeros * (1 - zeros) * pairs.sum(axis=1) + 1
    chance = np.where(rhythm.cycle > 1, _between(switches / by_chance, *_BY_CHANCE), 1.0)
    return _between(zeros, *_ZEROS) * chance


def _wandering(batch: Batch, rhythm: Rhythm) -> Floats:
    """Return, from 0 to 1, how far each window's changes grow with their span, as a price's do."""
    lags = np.maximum(rhythm.short_cycle, _SHORTEST_SPAN)
    near, far = (
        run_means(np.abs(batch.y - batch.earlier(batch.y, lag)), batch.offsets)
        for lag in (1, batch.spread(lags))
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return _between(np.nan_to_num(far / near / np.sqrt(lags), posinf=0.0), *_GROWTH)


def _between(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)
