"""The default model: ARIMA and a few unlike members, weighted by a replay of each series."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Literal

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.models.blend import fixed_mean  # noqa: F401  (saved files may hold it)
from steadycast.models.blend.blended import Blended
from steadycast.models.blend.learning import default_blend, given_blend
from steadycast.models.choice import chosen
from steadycast.models.dynamics import Dynamics
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.stages.transforms import Scale


@dataclass(frozen=True)
class Blend(Model):
    """Several models' quantiles, averaged level by level. The default of every job.

    One member leads: by default `SteadyARIMA`. It finds the shocks and fits the regressors and
    terms for all, and a fit shows its orders, coefficients and residuals. The others are chosen by
    the kind of series, and weighted by their errors in a replay of it; `Fits.weights` shows how.
    The forecast is the mean. See `Model` for the shared settings.

    Parameters
    ----------
    models : sequence of models, optional
        These in place of the default members, with equal weights.
    weights : sequence of numbers, optional
        One for each of `models`, scaled to sum to 1.
    also : sequence of models
        These beside the default members, weighted by the replay.

    Examples
    --------
    >>> import steadycast as sc
    >>> line = sc.Blend([sc.Naive(), sc.Drift()], weights=[3, 1], lower=None).fit([2.0, 6.0, 10.0])
    >>> line.forecast(2).point.round(6)
    array([11., 12.])
    """

    name: ClassVar = "blend"

    models: Sequence[Any] | None = None
    weights: Sequence[float] | None = None
    also: Sequence[Any] = field(default=(), kw_only=True)
    robust: bool = field(default=True, kw_only=True)
    calendar: bool = field(default=True, kw_only=True)
    curves: bool = field(default=True, kw_only=True)
    transform: Scale = field(default="auto", kw_only=True)
    lower: float | Literal["auto"] | None = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "also", _members("also", self.also))
        if self.models is not None:
            object.__setattr__(self, "models", _members("models", self.models or None))
        elif self.weights is not None:  # These are the members that such weights have always meant.
            object.__setattr__(
                self, "models", _members("models", ["steady-arima", "auto-ets", "theta"])
            )
        if self.models and self.also:
            raise InputError("also adds to the default members; with models, list them all there.")
        if self.weights is not None:
            count, weights = len(self.models or ()), np.atleast_1d(self.weights)
            usable = weights.dtype.kind in "iuf" and weights.shape == (count,)
            if not (usable and weights.min() >= 0 and 0 < weights.sum() < np.inf):
                raise InputError(
                    f"weights is {self.weights!r}; give {count} numbers, one for each model, none "
                    "negative and not all zero."
                )
            object.__setattr__(self, "weights", tuple(weights.tolist()))

    @cached_property
    def _listed(self) -> Sequence[Model]:
        """Every member. If none of those given can lead, a weightless ARIMA does it for them."""
        if not self.models:
            return [SteadyARIMA(), *self.also]
        return self.models if any(map(_can_lead, self.models)) else [*self.models, SteadyARIMA()]

    @cached_property
    def _leading(self) -> int:
        """The place of the first ARIMA model, or else of the first member that can lead."""
        ranks = [(not _can_lead(model), model.regressors_by != "family") for model in self._listed]
        return ranks.index(min(ranks))

    @cached_property
    def lead(self) -> Model:
        model = self._listed[self._leading]
        if not self.models:
            return replace(model, **{f.name: getattr(self, f.name) for f in fields(Model)})
        return replace(
            self._in_step(model),
            robust=self.robust or model.robust,
            calendar=self.calendar and model.calendar,
            curves=self.curves and model.curves,
            terms=(*model.terms, *self.terms),
            lower=self.lower,
            upper=self.upper,
        )

    @cached_property
    def _others(self) -> list[Model]:
        """The other members. Shocks that the lead takes out are not sought again."""
        others = [model for place, model in enumerate(self._listed) if place != self._leading]
        return [
            replace(self._in_step(model), robust=model.robust and not self.robust)
            if Can.VARIANTS in model.can
            else replace(model, season_length=model.season_length or self.season_length)
            for model in others
        ]

    def _in_step(self, model: Model) -> Model:
        """Give a member the blend's season and transform, unless it has its own."""
        transform = model.transform if self.transform in (None, "auto") else self.transform
        season_length = model.season_length or self.season_length
        return replace(model, transform=transform, season_length=season_length)

    @property
    def can(self) -> Can:  # type: ignore[override]
        """What the lead can, as long as every member is as fast and can be frozen too."""
        can = (self.lead.can | Can.SEARCH) & ~Can.BASELINE
        for model in self._others:
            can &= model.can | ~(Can.SPEED | Can.FREEZING)
        return can

    @property
    def columns(self) -> tuple[str, ...]:
        return self.lead.columns

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [note for model in (self.lead, *self._others) for note in model.notes]
        faults = [fault for model in self._others for fault in model.faults]
        return (*notes, *(f"{fault}; the blend went without it there." for fault in faults))

    def effort(self, seasons: Floats) -> Floats | float:
        return reduce(np.minimum, (model.effort(seasons) for model in (self.lead, *self._others)))

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Dynamics:
        return self.lead.estimate(batch, like)

    def learn(self, batch: Batch, like: Fitted | None = None) -> Fitted:
        lead = self.lead.learn(batch, like if isinstance(like, Blended) else None)
        if not self.models:
            return default_blend(self, lead, batch, self._others)
        weights = list(self.weights or [1.0] * len(self.models))
        weights += [0.0] * (len(self._listed) - len(weights))
        weights.insert(0, weights.pop(self._leading))
        return given_blend(self, lead, batch, self._others, weights)


def _can_lead(model: Model) -> bool:
    return Can.VARIANTS in model.can and model.regressors_by in ("stage", "family")


def _members(setting: str, given: Any) -> tuple[Model, ...]:
    if not isinstance(given, list | tuple):
        raise InputError(f"{setting} is {given!r}; give a list such as [sc.Theta()].")
    models = tuple(map(chosen, given))
    for model in models:
        if model.columns:
            raise InputError(
                f"{model.name} reads a column of the data, but a blend's members see only the "
                "series; give such terms to the Blend itself."
            )
        if Can.VALUES not in model.can:
            raise InputError(f"{model.name} forecasts no values, so it cannot join a blend.")
    return models
