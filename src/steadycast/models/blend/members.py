"""A blend's members, and those that the default tries on each kind of series."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from steadycast.arrays import Floats, among
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.models.arima.grounds import has_plateau
from steadycast.models.blend.preparation import CLEANED, DRIVEN, EVERYDAY, Preparation
from steadycast.models.blend.rhythm import DAILY, HOURLY, PLAIN, SEASONAL, WEEKLY, Rhythm
from steadycast.models.families.auto_ets import AutoETS
from steadycast.models.families.autoregression import Autoregression
from steadycast.models.families.drift import Drift
from steadycast.models.families.intermittent import Intermittent
from steadycast.models.families.median_regression import MedianRegression
from steadycast.models.families.periodic_regression import PeriodicRegression
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.recent import ends_of_values, latest_values
from steadycast.models.recipe import Recipe
from steadycast.models.run import Run


@dataclass(frozen=True, kw_only=True)
class Member(Rows):
    """Any model's fit, and what it was given."""

    stored_as: ClassVar = "blend.member"

    name: str
    view: str  # one of `preparation.VIEWS`
    fitted: Fitted
    role: str = ""  # what the combiner takes it for, if not the default member of its name

    def run(self, preparation: Preparation, future: Floats) -> Run:
        batch = seen_by(self.fitted.model, self.view, preparation)
        return self.fitted.run(batch, future.shape[1], future if batch.names else None)


def seen_by(model: Recipe, view: str, preparation: Preparation) -> Batch:
    """Return a member's series. One with its own use for the regressors gets them too."""
    batch = preparation.series(view)
    return preparation.run.batch.but(y=batch.y) if model.regressors_by == "own" else batch


class Candidate(NamedTuple):
    name: str
    model: Model
    view: str
    kinds: tuple[int, ...]  # of `Rhythm`
    zeros: tuple[float, float]  # it is for shares of chance zeros from the first up to the second
    drifts: bool = False  # It carries the past slope on, and so is not for a plateau.


_SLOW, _FAST = (PLAIN, SEASONAL), (WEEKLY, DAILY, HOURLY)
# A slow mover has this share of zeros, and they come and go this often beside those of chance.
SPARSE, _BY_CHANCE = 0.05, 0.25
# Beyond a third of zeros, smooth models add nothing, and a floor at zero lifts their means.
_DENSE, _SMOOTH, _SLOW_MOVING = (0, SPARSE), (0, 1 / 3), (SPARSE, np.inf)
# After adding one, run benchmarks/fit_combiner.py. Until then it is weighed as a user's would be.
CANDIDATES = (
    Candidate("auto-ets", AutoETS(lower=None, quick=True), CLEANED, _SLOW, _SMOOTH, drifts=True),
    Candidate(
        "median-regression", MedianRegression(), EVERYDAY, _SLOW + _FAST, _SMOOTH, drifts=True
    ),
    Candidate("intermittent", Intermittent(lower=None), EVERYDAY, _SLOW + _FAST, _SLOW_MOVING),
    Candidate("drift", Drift(), CLEANED, (*_SLOW, WEEKLY, DAILY), _DENSE, drifts=True),
    Candidate("autoregression", Autoregression(), EVERYDAY, (HOURLY,), _SMOOTH),
    Candidate("periodic-regression", PeriodicRegression(), DRIVEN, (HOURLY,), _DENSE),
)


def default_members(preparation: Preparation) -> Iterator[Member]:
    """Fit each candidate to the windows that it is for. The others are blank to it."""
    first, rhythm = preparation.run.fitted, preparation.rhythm
    zeros = chance_zeros(preparation.series(EVERYDAY), rhythm)
    observed, present = preparation.run.batch.observed, set(rhythm.kind.tolist())
    usable, level = first.ok & (observed > 1), has_plateau(first.dynamics)
    for name, model, view, kinds, (fewest, most), drifts in CANDIDATES:
        if present.isdisjoint(kinds):
            continue
        wanted = usable & among(rhythm.kind, kinds) & (fewest <= zeros) & (zeros < most)
        wanted &= ~(drifts & level)
        if wanted.any():
            batch = seen_by(model, view, preparation)
            batch = batch.but(
                y=np.where(batch.spread(wanted), batch.y, np.nan), seasons=first.cycles
            )
            yield Member(name=name, view=view, fitted=model.learn(batch))


def chance_zeros(batch: Batch, rhythm: Rhythm) -> Floats:
    """Return the share of each window's latest values that are zero by chance.

    Zeros that come back with the cycle, as in a shop that closes at night, are a pattern.
    """
    if not (batch.y <= 0).any():
        return np.zeros(len(batch))
    ends = ends_of_values(batch)
    now, before = (latest_values(batch, ends - lag) for lag in (0, rhythm.short_cycle))
    empty, was_empty = ((a <= 0) if batch.transactions else (a == 0) for a in (now, before))
    pairs = ~np.isnan(now + before)
    zeros = empty.sum(axis=1) / np.maximum((~np.isnan(now)).sum(axis=1), 1)
    switches = ((empty != was_empty) & pairs).sum(axis=1) + 1
    by_chance = 2 * zeros * (1 - zeros) * pairs.sum(axis=1) + 1
    return zeros * ((rhythm.cycle == 1) | (switches > _BY_CHANCE * by_chance))
