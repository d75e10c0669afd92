"""A blend's members, and those that the default tries on each kind of series."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.models.blend.preparation import CLEANED, EVERYDAY, Preparation
from steadycast.models.blend.rhythm import DAILY, HOURLY, PLAIN, SEASONAL, WEEKLY, Rhythm
from steadycast.models.families.auto_ets import AutoETS
from steadycast.models.families.autoregression import Autoregression
from steadycast.models.families.intermittent import Intermittent
from steadycast.models.families.median_regression import MedianRegression
from steadycast.models.families.naive import Naive
from steadycast.models.families.periodic_regression import PeriodicRegression
from steadycast.models.families.theta import Theta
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

    def run(self, preparation: Preparation, horizon: int = 0, future: Floats | None = None) -> Run:
        batch = seen_by(self.fitted.model, self.view, preparation)
        return self.fitted.run(batch, horizon, future if batch.names else None)


def seen_by(model: Recipe, view: str, preparation: Preparation) -> Batch:
    """Return a member's series. One with its own use for the regressors gets them too."""
    batch = preparation.series(view)
    return replace(preparation.run.batch, y=batch.y) if model.regressors_by == "own" else batch


class Candidate(NamedTuple):
    name: str
    model: Model
    view: str
    kinds: tuple[int, ...]  # of `Rhythm`
    sparse: tuple[bool, ...] = (False, True)  # whether it is for slow movers, for others, or both


_SLOW, _FAST = (PLAIN, SEASONAL), (WEEKLY, DAILY, HOURLY)
# After adding one, run benchmarks/fit_combiner.py. Until then it is weighed as a user's would be.
CANDIDATES = (
    Candidate("auto-ets", AutoETS(lower=None), CLEANED, _SLOW),
    Candidate("theta", Theta(lower=None), CLEANED, _SLOW),
    Candidate("median-regression", MedianRegression(), EVERYDAY, _SLOW + _FAST),
    Candidate(
        "recent-values", Intermittent(lower=None), EVERYDAY, (*_SLOW, WEEKLY, DAILY), (False,)
    ),
    Candidate("intermittent", Intermittent(lower=None), EVERYDAY, _SLOW + _FAST, (True,)),
    Candidate("naive", Naive(), CLEANED, _FAST, (False,)),
    Candidate("autoregression", Autoregression(), EVERYDAY, (HOURLY,)),
    Candidate("periodic-regression", PeriodicRegression(), EVERYDAY, (HOURLY,), (False,)),
)
# A slow mover has this share of zeros, and they come and go this often beside those of chance.
_ZEROS, _BY_CHANCE = 0.05, 0.25


def default_members(preparation: Preparation) -> Iterator[Member]:
    """Fit each candidate to the windows that it is for. The others are blank to it."""
    first, rhythm = preparation.run.fitted, preparation.rhythm
    sparse = is_sparse(preparation.series(EVERYDAY), rhythm)
    usable = first.ok & (preparation.run.batch.observed > 1)
    for name, model, view, kinds, movers in CANDIDATES:
        if (wanted := usable & np.isin(rhythm.kind, kinds) & np.isin(sparse, movers)).any():
            batch = seen_by(model, view, preparation)
            batch = replace(
                batch, y=np.where(batch.spread(wanted), batch.y, np.nan), seasons=first.cycles
            )
            yield Member(name=name, view=view, fitted=model.learn(batch))


def is_sparse(batch: Batch, rhythm: Rhythm) -> Bools:
    """Tell which windows are slow movers: they have zeros, and by chance.

    Zeros that come back with the cycle, as in a shop that closes at night, are a pattern.
    """
    ends = ends_of_values(batch)
    now, before = (latest_values(batch, ends - lag) for lag in (0, rhythm.short_cycle))
    empty, was_empty = ((a <= 0) if batch.transactions else (a == 0) for a in (now, before))
    pairs = ~np.isnan(now + before)
    zeros = empty.sum(axis=1) / np.maximum((~np.isnan(now)).sum(axis=1), 1)
    switches = ((empty != was_empty) & pairs).sum(axis=1) + 1
    by_chance = 2 * zeros * (1 - zeros) * pairs.sum(axis=1) + 1
    return (zeros > _ZEROS) & ((rhythm.cycle == 1) | (switches > _BY_CHANCE * by_chance))
