"""Each member's weight: a prior for the kind of series, moved by its loss in a replay."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from steadycast.arrays import Bools, Floats, run_means
from steadycast.core.batch import Batch
from steadycast.models.blend.member import Member, Replay
from steadycast.models.blend.rhythm import PLAIN, Rhythm
from steadycast.models.blend.view import View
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
# How sharply weights follow the replay, by kind; and the horizons of data that give half of that.
_SHARPNESS, _EVIDENCE = np.array([4.0, 7.0, 5.5, 3.0, 5.5]), 20.0
# Beyond this log of a member's loss over the best, its weight falls like a Gaussian tail.
_FAR_BEHIND, _STEEPNESS = 0.3, 2.0
_ORIGINS, _HALF_LIFE = 24, 8.0
# Rows between origins, by kind. None shares a factor with its season.
_STRIDES = np.array([1, 1, 3, 5, 17])
# Members that were asked for are replayed afresh, at few origins; the others, with hindsight.
_GUEST_SHARPNESS, _HINDSIGHT = 1.0, 1.1
_CALMEST = 0.1  # of the mean error, added to that of each origin
_TINY = np.finfo(float).tiny
_ROUNDING = 1e-9  # errors this small, relative to the values, are an exact fit


def priors(batch: Batch, rhythm: Rhythm, sparse: Floats, wandering: Floats) -> Floats:
    """Return (windows, MEMBERS) prior weights, given the `traits`."""
    sparse, wandering = sparse[:, None], wandering[:, None]
    usual = PRIORS[rhythm.kind] * (1 - wandering) + PRIORS[_WANDERING[rhythm.kind]] * wandering
    usual[:, 0] *= 1 + (rhythm.kind == PLAIN) * (batch.observed / _ROWS_FOR_ARIMA) ** 2
    return usual / usual.sum(axis=1, keepdims=True) * (1 - sparse) + PRIORS[_SPARSE] * sparse


def sharpness(batch: Batch, rhythm: Rhythm) -> Floats:
    horizons = batch.observed / rhythm.horizon
    return _SHARPNESS[rhythm.kind] * horizons / (horizons + _EVIDENCE)


def traits(batch: Batch, rhythm: Rhythm) -> tuple[Floats, Floats]:
    """Return, from 0 to 1, how far each window is a slow mover, and how far a price."""
    values = latest_values(batch, ends_of_values(batch))
    zeros = (values <= 0 if batch.transactions else values == 0).sum(axis=1)
    zeros = zeros / np.maximum((~np.isnan(values)).sum(axis=1), 1)
    # The changes of a random walk grow with the square root of their span.
    lags = np.where(rhythm.inner > 1, rhythm.inner, np.maximum(rhythm.cycle, 4))
    near, far = (
        run_means(np.abs(batch.y - batch.earlier(batch.y, lag)), batch.offsets)
        for lag in (1, batch.spread(lags))
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        growth = np.nan_to_num(far / near / np.sqrt(lags))
    wandering = ((growth - 0.7) / 0.2).clip(0, 1)
    return ((zeros - 0.05) / 0.3).clip(0, 1), wandering


def _replay_of(batch: Batch, rhythm: Rhythm) -> Replay:
    """Return origins that stay in place as rows arrive, so that the weights move smoothly."""
    stride = _STRIDES[rhythm.kind]
    latest = (batch.stops - 1) // stride * stride - batch.starts
    origins = latest[:, None] - stride[:, None] * np.arange(_ORIGINS)
    return Replay(np.maximum(origins, 1), int(rhythm.horizon.max()))


def losses(view: View, rhythm: Rhythm, members: Sequence[Member]) -> Floats:
    """Return (windows, 2, members) mean absolute errors: of the first steps, and of all.

    The lead comes first. A member that was replayed at fewer origins is compared with it at those.
    """
    batch, replay = view.run.batch, _replay_of(view.run.batch, rhythm)
    each = [view.lead_errors(replay), *(view.errors(member, replay) for member in members)]
    # With steps before origins, sums over steps run in order, and their padding changes no bit.
    errors, steps = (
        np.array([own.swapaxes(1, 2) for own in each], order="C"),
        np.arange(replay.steps)[:, None],
    )
    scored = (replay.origins[:, None] > 1) & (steps < rhythm.horizon[:, None, None])
    known = scored & ~np.isnan(errors[0]) & ~np.isnan(errors)
    sizes = np.where(known, np.abs(errors), 0.0)
    # A stormy origin counts for less than its errors would make it.
    storm = sizes[0].sum(axis=1) / np.maximum(known[0].sum(axis=1), 1)
    storm += _CALMEST * storm.mean(axis=1, keepdims=True)
    counts = 0.5 ** (np.arange(_ORIGINS) / _HALF_LIFE) / np.sqrt(np.where(storm > 0, storm, 1.0))
    exact = _ROUNDING * np.nan_to_num(run_means(np.abs(batch.y), batch.offsets)) + _TINY
    found, leads = [], sizes[0] * known
    for by_step in (1 / (1 + steps) ** 2, 1.0):
        own, lead, total = (((a * by_step).sum(2) * counts).sum(2) for a in (sizes, leads, known))
        with np.errstate(invalid="ignore"):
            own, lead = own / total + exact, lead / total + exact
        found.append((own / lead * lead[0]).T)
    return np.stack(found, axis=1)


def _sum(values: Floats) -> Floats:
    """Sum over members in order, so that one that is absent or weightless changes no bit."""
    return np.cumsum(values, axis=-1)[..., -1]


def weigh(prior: Floats, loss: Floats, sharpness: Floats) -> Floats:
    """Return (windows, 2, members) weights. A member far behind the best gets next to none."""
    logs = np.log(np.where(np.isnan(loss), np.nan_to_num(loss[:, :, :1], nan=1.0), loss))
    behind = logs - np.where(prior[:, None] > 0, logs, np.inf).min(axis=2, keepdims=True)
    behind = np.maximum(behind, 0)
    price = (
        sharpness[:, None, None] * behind + _STEEPNESS * np.maximum(behind - _FAR_BEHIND, 0) ** 2
    )
    weights = prior[:, None] * np.exp(-price)
    return weights / np.maximum(_sum(weights), _TINY)[:, :, None]


def with_guests(weights: Floats, loss: Floats, ok: Bools) -> Floats:
    """Add the members that were asked for. Together, their prior is that of all the others."""
    own = weights.shape[2]
    usual = np.exp(_sum(weights * np.log(np.nan_to_num(loss[:, :, :own], nan=1.0))))
    prior = np.column_stack([np.ones(len(ok)), ok / ok.shape[1]])
    rivals = np.concatenate([usual[:, :, None] * _HINDSIGHT, loss[:, :, own:]], axis=2)
    # A few first steps say little, so their losses over all steps decide.
    shares = weigh(prior, rivals[:, 1:], np.full(len(ok), _GUEST_SHARPNESS))
    return np.concatenate([weights * shares[:, :, :1], shares[:, :, 1:].repeat(2, axis=1)], axis=2)
