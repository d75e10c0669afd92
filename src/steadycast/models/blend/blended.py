"""A fitted blend: its preparation, its members and their weights."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.core.soundness import check_array, require
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.blend.combiner import KNOTS, fitted_combiner
from steadycast.models.blend.evidence import gather
from steadycast.models.blend.members import Member
from steadycast.models.blend.preparation import DATA, VIEWS, Preparation
from steadycast.models.blend.rhythm import Rhythm
from steadycast.models.blend.shape import Shape
from steadycast.models.fitted import FamilyFit, Fitted, future_or_unknown
from steadycast.models.pool.member import Borrowed
from steadycast.models.run import Run

# A member that has never erred gets all the weight, and has no spread of its own.
LEAST_SPREAD = 0.3


@dataclass(frozen=True, kw_only=True)
class Weights(Rows):
    """How each window's members are combined, at each of `KNOTS`."""

    stored_as: ClassVar = "blend.weights"

    shares: Floats  # (windows, KNOTS, members): they sum to 1
    widening: Floats  # (windows, KNOTS): a factor on each quantile's distance from the mean
    losses: Floats  # (windows, members): mean absolute errors in the past; NaN if not measured
    stops: Ints | None = None  # where each window ended then; None for weights that were given
    least_spread: float = 0.0  # the share of the first member's spread that is always kept
    adds_disagreement: bool = False  # the variance between the members adds to that within them

    @classmethod
    def given(cls, shares: Floats) -> Self:
        """Hold (windows, members) weights, whatever the step and the rows."""
        total = shares.sum(axis=1, keepdims=True)
        return cls(
            shares=(shares / np.where(total > 0, total, 1))[:, None].repeat(len(KNOTS), axis=1),
            widening=np.ones((len(shares), len(KNOTS))),
            losses=np.full(shares.shape, np.nan),
        )

    @classmethod
    def earned(cls, preparation: Preparation, members: tuple[Member, ...], runs: list[Run]) -> Self:
        """Ask the combiner, given each member's run on its own view."""
        evidence = gather(preparation, [member.view for member in members], runs)
        shares, widening = fitted_combiner().weigh([m.role or m.name for m in members], evidence)
        return cls(
            shares=shares,
            widening=widening,
            losses=evidence.losses.T.copy(),
            stops=preparation.run.batch.stops,
            least_spread=LEAST_SPREAD,
            adds_disagreement=True,
        )

    @property
    def usual(self) -> Floats:
        """(windows, members): the mean weights up to the usual horizon."""
        return self.shares[:, KNOTS <= 1].mean(axis=1)


@dataclass(frozen=True, kw_only=True)
class Blended(Fitted):
    """The first member is the one that was fitted along with the preparation."""

    stored_as: ClassVar = "blended"

    rhythm: Rhythm
    members: tuple[Member, ...]
    weights: Weights
    shape: Shape  # of the first member's errors
    counts: Bools  # the values are small whole numbers, and so are the quantiles
    point: str = "mean"

    @classmethod
    def around(cls, first: Fitted, /, **own: Any) -> Blended:
        """Make a blend on the preparation of this fit."""
        return cls(**{f.name: getattr(first, f.name) for f in fields(Fitted)} | own)

    @property
    def parametric(self) -> FamilyFit:
        return replace(self.members[0].fitted.parametric, shocks=self.shocks)

    @property
    def n_params(self) -> Ints:
        """The members' counts by their weights, and the regression that they share."""
        slopes = (~np.isnan(self.slopes)).sum(axis=1)
        counts = [
            member.fitted.n_params + slopes * (member.view != DATA) for member in self.members
        ]
        return np.rint(sum(self.weights.usual.T * counts)).astype(np.int64)

    def weighted_members(self, batch: Batch | None = None) -> list[tuple[str, Floats, Floats]]:
        moved = batch is not None and self.moved(batch).any()
        weights = self.run(batch).weights if batch and moved else self.weights
        return list(zip(self.names, weights.usual.T, weights.losses.T, strict=True))

    @property
    def names(self) -> list[str]:
        """The members' names. One that was met before gets a number."""
        seen: Counter[str] = Counter()
        names = []
        for member in self.members:
            seen[member.name] += 1
            names.append(member.name + f"-{seen[member.name]}" * (seen[member.name] > 1))
        return names

    def moved(self, batch: Batch) -> Bools:
        """Tell which windows earned their weights on other rows than these."""
        stops = self.weights.stops
        return batch.stops != (batch.stops if stops is None else stops)

    def structure(self) -> list[str]:
        """Name the first member's form or, where members were given, that of each with weight."""
        if self.weights.stops is not None:
            return self.parametric.structure()
        forms = np.array([member.fitted.structure() for member in self.members], object).T
        pairs = zip(forms, self.weights.usual > 0, strict=True)
        return [f"Blend[{'; '.join(row[used])}]" for row, used in pairs]

    def coefficients(self) -> dict[str, Floats]:
        """Return the first member's and the regression's. Other given members add `name.term`."""
        named = self.parametric.coefficients()
        if self.weights.stops is None:
            for name, member in zip(self.names[1:], self.members[1:], strict=True):
                named |= {f"{name}.{term}": x for term, x in member.fitted.coefficients().items()}
        return named

    def uses(self, names: tuple[str, ...]) -> Bools:
        borrowed = borrowed_by(self)
        return super().uses(names) | (borrowed.uses(names) if borrowed else False)

    def cannot_take(self, batch: Batch) -> Bools:
        return np.any([m.fitted.ok & m.fitted.cannot_take(batch) for m in self.members], axis=0)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> BlendedRun:
        future = future_or_unknown(batch, horizon, future)
        first = self.parametric.run(batch, horizon, future)
        return self.run_of(Preparation(first, self.rhythm), future, [])

    def run_of(self, preparation: Preparation, future: Floats, made: list[Run]) -> BlendedRun:
        """Return the run around a preparation, and the members' runs if they are `made` already."""
        shared = {f.name: getattr(preparation.run, f.name) for f in fields(Run)}
        shared["fitted"] = self
        return BlendedRun(**shared, preparation=preparation, future=future, made=made)

    def check(self) -> None:
        super().check()
        weights, count = self.weights, len(self.members)
        check_array("shares", weights.shares, (len(self), len(KNOTS), count), 0, 1)
        check_array("widening", weights.widening, (len(self), len(KNOTS)))
        check_array("losses", weights.losses, (len(self), count))
        require("members", count and all(member.view in VIEWS for member in self.members))
        require("point", self.point in ("mean", "median"))
        self.rhythm.check()
        self.shape.check()
        for member in self.members:
            member.fitted.check()


@dataclass(frozen=True, kw_only=True)
class Primed(Blended):
    """A blend that keeps the run from which it learned its weights, for one forecast."""

    kept: BlendedRun
    source: Batch

    @classmethod
    def of(cls, run: BlendedRun, source: Batch) -> Self:
        own = {f.name: getattr(run.fitted, f.name) for f in fields(Blended)}
        return cls(**own, kept=run, source=source)

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> BlendedRun:
        future = future_or_unknown(batch, horizon, future)
        if batch is self.source and np.array_equal(future, self.kept.future, equal_nan=True):
            return self.kept
        return super().run(batch, horizon, future)


def borrowed_by(fitted: Fitted) -> Borrowed | None:
    """Return what a fit took from its series' peers."""
    last = fitted.members[-1].fitted if isinstance(fitted, Blended) else None
    return last if isinstance(last, Borrowed) else None
