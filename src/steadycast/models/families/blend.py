"""The default model: ARIMA and a few unlike members, weighted by a fitted combiner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from typing import Any, ClassVar, Literal

import numpy as np

from steadycast.arrays import Floats, run_sums
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.models.blend.blended import Blended, Primed, Weights
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.blend.members import SPARSE, Member, chance_zeros, default_members, seen_by
from steadycast.models.blend.preparation import CLEANED, DATA, Preparation
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.shape import Shape
from steadycast.models.choice import chosen
from steadycast.models.dynamics import Dynamics
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.fitted import Fitted, future_or_unknown
from steadycast.models.model import Model
from steadycast.models.pipeline import fit_and_run
from steadycast.models.pool.member import NAME, Borrowed
from steadycast.models.stages.transforms import Scale
from steadycast.settings import check_choice

_UNSET: Any = np.True_  # It equals True, and tells the default from a choice.


@dataclass(frozen=True)
class Blend(Model):
    """Several models' quantiles, averaged level by level. The default of every job.

    The scale, regressors, terms and shocks are learned once for all members. The default ones are
    chosen by the kind of series, and weighted by its features and by their past errors on it;
    `Fits.weights` shows how. The forecast is the mean. See `Model` for the shared settings.

    Parameters
    ----------
    models : sequence of models, optional
        These in place of the default members, with equal weights. One that has all the weight
        treats shocks in its own way, unless `robust` is given.
    weights : sequence of numbers, optional
        One for each of `models`, scaled to sum to 1.
    also : sequence of models
        These beside the default members, weighted by their past errors.
    pool : bool
        Let the series of a panel borrow from each other, through the default member `peers`.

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
    pool: bool = field(default=True, kw_only=True)
    robust: bool = field(default=_UNSET, kw_only=True)
    calendar: bool = field(default=True, kw_only=True)
    curves: bool = field(default=True, kw_only=True)
    transform: Scale = field(default="auto", kw_only=True)
    lower: float | Literal["auto"] | None = field(default="auto", kw_only=True)
    upper: float | Literal["auto"] | None = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("pool", self.pool, (False, True))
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
        if self.robust is _UNSET:
            object.__setattr__(self, "robust", len(self._given) != 1 or self._given[0][0].robust)

    @cached_property
    def _given(self) -> list[tuple[Model, float]]:
        """Those of `models` that have weight. The best one to prepare the series comes first."""
        models = self.models or ()
        given = [
            pair
            for pair in zip(models, self.weights or [1.0] * len(models), strict=True)
            if pair[1]
        ]
        if given:
            first = min(
                given, key=lambda pair: (not _prepares(pair[0]), pair[0].regressors_by != "family")
            )
            given.insert(0, given.pop(given.index(first)))
        return given

    @cached_property
    def parametric(self) -> Model:
        """The first member, with the blend's settings."""
        if not self.models:
            return SteadyARIMA(**{f.name: getattr(self, f.name) for f in fields(Model)})
        return self._preparing(self._given[0][0])

    def _preparing(self, model: Model) -> Model:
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
        """The members that were asked for. Shocks that are taken out are not sought again."""
        return [
            replace(self._in_step(model), robust=model.robust and not self.robust)
            if Can.VARIANTS in model.can
            else replace(model, season_length=model.season_length or self.season_length)
            for model in [model for model, _ in self._given] or self.also
        ]

    def _in_step(self, model: Model) -> Model:
        """Give a member the blend's season and transform, unless it has its own."""
        transform = model.transform if self.transform in (None, "auto") else self.transform
        season_length = model.season_length or self.season_length
        return replace(model, transform=transform, season_length=season_length)

    @property
    def can(self) -> Can:  # type: ignore[override]
        """What the first member can, as long as every other is as fast and can be frozen too."""
        can = self.parametric.can | Can.VARIANTS
        if len(self._given) != 1:
            can = (can | Can.SEARCH | Can.INTERVALS) & ~Can.BASELINE
        for model in self._others:
            can &= model.can | ~(Can.SPEED | Can.FREEZING)
        return can

    @property
    def pools(self) -> bool:
        return self.pool and not self.models

    @property
    def columns(self) -> tuple[str, ...]:
        return self.parametric.columns

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [note for model in self._others for note in model.notes]
        faults = [fault for model in self._others for fault in model.faults]
        return (*notes, *(f"{fault}; the blend went without it there." for fault in faults))

    def effort(self, seasons: Floats) -> Floats | float:
        models = (self.parametric, *self._others)
        return reduce(np.minimum, (model.effort(seasons) for model in models))

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Dynamics:
        return self.parametric.estimate(batch, like)

    def learn(self, batch: Batch, like: Fitted | None = None) -> Blended:
        if self.models:
            return self._learn_given(batch, like)
        return self._earned(batch, future_or_unknown(batch, 0, None), like).fitted

    def learn_for(self, batch: Batch, future: Floats) -> Blended:
        return self.learn(batch) if self.models else Primed.of(self._earned(batch, future), batch)

    def _earned(self, batch: Batch, future: Floats, like: Fitted | None = None) -> BlendedRun:
        """Fit the default members, and weigh them by the same runs that forecast."""
        batch = batch if self.pools else batch.but(pool=None)
        kept = like.parametric if like and like.parametric.model == self.parametric else None
        first = fit_and_run(self.parametric, batch, future, kept)
        rhythm = Rhythm.of(first.fitted.cycles, batch.lengths)
        preparation = Preparation(first, rhythm)
        members = [Member(name=self.parametric.name, view=DATA, fitted=first.fitted)]
        members += [*default_members(preparation), *_fitted_members(self._others, preparation)]
        if borrowed := Borrowed.learn(first):
            members.append(Member(name=NAME, view=DATA, fitted=borrowed))
        runs = [first, *(member.run(preparation, future) for member in members[1:])]
        fitted = Blended.around(
            first.fitted,
            model=self,
            rhythm=rhythm,
            members=tuple(members),
            weights=Weights.earned(preparation, tuple(members), runs),
            shape=Shape.learn(first),
            counts=(run_sums(batch.y % 1 > 0, batch.offsets) == 0)
            & (chance_zeros(first.batch, rhythm) >= SPARSE),
        )
        return fitted.run_of(preparation, future, runs)

    def _learn_given(self, batch: Batch, like: Fitted | None) -> Blended:
        batch = batch.but(pool=None)
        first, others, shares = self.parametric, self._others, [share for _, share in self._given]
        needless = len(shares) == 1 and Can.BASELINE in first.can and not batch.regressors
        if _prepares(first) or needless:
            others = others[1:]
        else:  # A weightless ARIMA learns the preparation for them.
            first, shares = self._preparing(SteadyARIMA()), [0.0, *shares]
        fitted = first.learn(batch, like if like and like.parametric.model == first else None)
        rhythm = Rhythm.of(fitted.cycles, batch.lengths)
        members = (
            Member(name=first.name, view=DATA, fitted=fitted),
            *_fitted_members(others, Preparation(fitted.parametric.run(batch), rhythm)),
        )
        weights = Weights.given(np.column_stack([m.fitted.ok for m in members]) * np.array(shares))
        reasons = np.where(fitted.ok, "no member with any weight fits it", fitted.failure)
        return Blended.around(
            fitted,
            model=self,
            failure=np.where(weights.usual.any(axis=1), "", reasons).astype(object),
            rhythm=rhythm,
            members=members,
            weights=weights,
            shape=Shape.gaussian(len(batch)),
            counts=np.zeros(len(batch), dtype=bool),
        )


def _fitted_members(models: Sequence[Model], preparation: Preparation) -> Iterator[Member]:
    for model in models:
        view = CLEANED if Can.VARIANTS in model.can else DATA
        fitted = model.learn(seen_by(model, view, preparation))
        yield Member(name=model.name, view=view, fitted=fitted, role="guest")


def _prepares(model: Model) -> bool:
    """Tell whether a model can fit the regression and the shocks for others."""
    regresses = model.regressors_by in ("stage", "family")
    return regresses and Can.VARIANTS in model.can and not isinstance(model, Blend)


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
