"""Fit a blend's other members beside its lead, replay them all, and weigh them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, run_sums
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.models.blend import weighing
from steadycast.models.blend.autoregression import Autoregression
from steadycast.models.blend.blended import Blended, fields_of
from steadycast.models.blend.median_regression import MedianRegression
from steadycast.models.blend.member import Member, ModelMember
from steadycast.models.blend.priors import MEMBERS, prior_weights, sparseness
from steadycast.models.blend.recent_values import RecentValues
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.shape import Shape
from steadycast.models.blend.view import View
from steadycast.models.families.auto_ets import AutoETS
from steadycast.models.families.naive import Naive
from steadycast.models.families.theta import Theta
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model

_MODELS = {model.name: model for model in (AutoETS(lower=None), Theta(lower=None), Naive())}


def default_blend(blend: Model, lead: Fitted, batch: Batch, also: Sequence[Model]) -> Blended:
    """Add the members that suit each window, and any that were asked for, weighted by a replay."""
    rhythm = Rhythm.of(lead.cycles, batch.lengths)
    view = View(lead.run(batch), rhythm)
    sparse = sparseness(view.rough, rhythm)
    priors = prior_weights(view.rough, rhythm, sparse) * lead.ok[:, None]
    wanted = [i for i in range(1, priors.shape[1]) if priors[:, i].any()]
    members = [_default(MEMBERS[i], view, rhythm, priors[:, i] > 0) for i in wanted]
    members += [_given(model, view) for model in also]
    ok = np.column_stack([lead.ok, *(member.ok for member in members)])
    losses, own = weighing.losses(view, rhythm, members), 1 + len(wanted)
    priors = priors[:, [0, *wanted]] * ok[:, :own]
    weights = weighing.weigh(priors, losses[:, :, :own], weighing.sharpness(batch, rhythm))
    if also:
        weights = weighing.with_guests(weights, losses, ok[:, own:])
    whole = run_sums(batch.y % 1 > 0, batch.offsets) == 0
    return Blended(
        **fields_of(lead),
        blend=blend,
        rhythm=rhythm,
        members=tuple(members),
        priors=priors,
        weighed_at=batch.stops,
        weights=weights,
        losses=losses[:, 1],
        shape=Shape.learn(view.run),
        counts=whole & (sparseness(batch, rhythm) > 0),
    )


def given_blend(
    blend: Model, lead: Fitted, batch: Batch, others: Sequence[Model], weights: Sequence[float]
) -> Blended:
    """Add these members, at these weights. The first weight is the lead's."""
    view = View(lead.run(batch), Rhythm.of(lead.cycles, batch.lengths))
    members = [_given(model, view) for model in others]
    shares = np.column_stack([lead.ok, *(member.ok for member in members)]) * np.array(weights)
    total = shares.sum(axis=1, keepdims=True)
    reasons = np.where(lead.ok, "no member with any weight fits it", lead.failure)
    failure = np.where(total[:, 0] > 0, "", reasons).astype(object)
    return Blended(
        **fields_of(replace(lead, failure=failure)),
        blend=blend,
        rhythm=view.rhythm,
        priors=np.empty((len(batch), 0)),
        weighed_at=batch.stops,
        members=tuple(members),
        weights=(shares / np.where(total > 0, total, 1))[:, None].repeat(2, axis=1),
        losses=np.full(shares.shape, np.nan),
        shape=Shape.gaussian(len(batch)),
        counts=np.zeros(len(batch), dtype=bool),
    )


def _given(model: Model, view: View) -> Member:
    return ModelMember.of(
        model.learn(view.cleaned if Can.VARIANTS in model.can else view.run.batch)
    )


def _default(name: str, view: View, rhythm: Rhythm, wanted: Bools) -> Member:
    """Fit one of the default members. The windows that do not want it cost nothing."""

    def only(batch: Batch) -> Batch:
        batch = replace(batch, seasons=view.run.fitted.cycles)
        return replace(batch, y=np.where(batch.spread(wanted), batch.y, np.nan))

    if name in _MODELS:
        return ModelMember.of(_MODELS[name].learn(only(view.cleaned)))
    if name in ("intermittent", "recent-values"):
        return RecentValues.learn(only(view.rough), name)
    if name == "autoregression":
        return Autoregression.learn(only(view.rough), rhythm)
    return MedianRegression.learn(only(view.rough), rhythm)
