"""A weighted mean of several models' forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, Literal

import numpy as np

from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.models.blend import fixed_mean  # noqa: F401  (saved files may hold it)
from steadycast.models.blend.blended import Blended, fields_of
from steadycast.models.dynamics import Dynamics
from steadycast.models.families.auto_ets import AutoETS
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.families.theta import Theta
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model


@dataclass(frozen=True)
class Blend(Model):
    """The weighted mean of several models, which is usually more accurate than any of them.

    Shocks, regressors, terms and long seasons are taken out once, and each member is fitted to
    what is left. See `Model` for the shared settings.

    Parameters
    ----------
    models : sequence of models, optional
        By default `SteadyARIMA`, `AutoETS` and `Theta`.
    weights : sequence of numbers, optional
        One for each model, scaled to sum to 1. By default they are equal, except that a
        default member whose one-step errors are far larger than the best one's gets less.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Blend([sc.Naive(), sc.Drift()], weights=[3, 1]).fit([2.0, 6.0, 10.0]).forecast(2).point
    array([11., 12.])
    """

    name: ClassVar = "blend"
    can: ClassVar = Model.can | Can.SEARCH
    longest_season: ClassVar = SteadyARIMA.longest_season
    calibrated: ClassVar = True

    models: Sequence[Model] | None = None
    weights: Sequence[float] | None = None
    robust: bool = field(default=True, kw_only=True)
    transform: Literal["log", "boxcox", "auto"] | None = field(default="auto", kw_only=True)
    lower: float | Literal["auto"] | None = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.models is not None:
            listed = isinstance(self.models, list | tuple) and len(self.models) > 0
            if not listed or not all(isinstance(model, Model) for model in self.models):
                raise InputError(f"models is {self.models!r}; give a list such as [sc.Theta()].")
            object.__setattr__(self, "models", tuple(self.models))
            if self.transform == "auto" and any(model.transform for model in self.models):
                object.__setattr__(self, "transform", None)  # The members choose their own.
        if reading := [model.name for model in self.members if model.columns]:
            raise InputError(
                f"{reading[0]} reads a column of the data, but a blend's members see only the "
                "series; give such terms to the Blend itself."
            )
        if self.weights is not None:
            weights = np.atleast_1d(self.weights)
            usable = weights.dtype.kind in "iuf" and weights.shape == (len(self.members),)
            if not (usable and weights.min() >= 0 and 0 < weights.sum() < np.inf):
                raise InputError(
                    f"weights is {self.weights!r}; give {len(self.members)} numbers, one for each "
                    "model, none negative and not all zero."
                )
            object.__setattr__(self, "weights", tuple(weights.tolist()))

    @property
    def members(self) -> list[Model]:
        return list(self.models or [SteadyARIMA(), AutoETS(), Theta()])

    @property
    def lead(self) -> Model:
        first = self.members[0]
        shared = {f.name: getattr(self, f.name) for f in fields(Model)}
        if self.models is not None and self.transform in ("auto", None):
            del shared["transform"]
        return replace(first, **shared)

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Dynamics:
        return self.lead.estimate(batch, like)

    def learn(self, batch: Batch, like: Fitted | None = None) -> Fitted:
        lead = self.lead.learn(batch, like if isinstance(like, Blended) else None)
        others = [replace(model, season_length=self.season_length) for model in self.members[1:]]
        members = tuple(model.learn(batch.with_values(batch.y)) for model in others)
        weights = np.column_stack([np.ones(len(batch)), *(member.ok for member in members)])
        if self.models is None:
            weights[:, 1:] *= 0.1 * (not batch.names and not self.terms)
            weights[np.count_nonzero(lead.shocks.kinds, axis=1) > 0, 1:] = 0.0
        weights *= np.array(self.weights or 1.0)
        weights /= weights.sum(axis=1, keepdims=True)
        losses = np.full_like(weights, np.nan)
        return Blended(
            **fields_of(lead), blend=self, members=members, weights=weights, losses=losses
        )
