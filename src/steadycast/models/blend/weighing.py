"""Move the members' prior weights by their losses in a replay of each window."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from steadycast.arrays import Bools, Floats, run_means
from steadycast.core.batch import Batch
from steadycast.models.blend.member import Member, Replay
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.view import View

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


def sharpness(batch: Batch, rhythm: Rhythm) -> Floats:
    """Return the power of its loss by which each window's members are weighed."""
    horizons = batch.observed / rhythm.horizon
    return _SHARPNESS[rhythm.kind] * horizons / (horizons + _EVIDENCE)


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
    errors = np.array([own.swapaxes(1, 2) for own in each], order="C")
    steps = np.arange(replay.steps)[:, None]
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
        found.append((own * (lead[0] / lead)).T)
    return np.stack(found, axis=1)


def _sum(values: Floats) -> Floats:
    """Sum over members in order, so that one that is absent or weightless changes no bit."""
    return np.cumsum(values, axis=-1)[..., -1]


def weigh(prior: Floats, loss: Floats, sharpness: Floats) -> Floats:
    """Return (windows, 2, members) weights. A member far behind the best gets next to none."""
    logs = np.log(np.where(np.isnan(loss), np.nan_to_num(loss[:, :, :1], nan=1.0), loss))
    behind = logs - np.where(prior[:, None] > 0, logs, np.inf).min(axis=2, keepdims=True)
    behind = np.maximum(behind, 0)
    far = np.maximum(behind - _FAR_BEHIND, 0)
    price = sharpness[:, None, None] * behind + _STEEPNESS * far**2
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
