"""Series that have stopped: a last run of zeros that neither chance nor the season explains."""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of, run_sums
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals
from steadycast.models.stages.mixtures import probability_of, score_of

_SURPRISE = 7.0  # -log of the chance of the run, at which a stop is as likely as not
_MOST_SURPRISE = 5.0  # of one zero, which is thus never a stop by itself
_FEWEST_SALES = 5
_EVEN_ODDS = 3.5  # after so many periods, a closure is as likely to be for good as to end


@dataclass(frozen=True)
class Stopped(Marginals):
    """Zero, unless the series goes on, which it does with (windows, horizon) chances."""

    going_on: Marginals
    chance: Floats
    rest: Floats  # (windows,): zero, or the bound that is nearest to it

    def at(self, scores: Floats) -> Floats:
        stopped = (self.chance < 1).any(axis=1)
        scores = np.broadcast_to(scores, (*self.chance.shape, scores.shape[-1])).copy()
        above = probability_of(-scores[stopped]) / self.chance[stopped, :, None]
        scores[stopped] = -score_of(above)
        values, rest = self.going_on.at(scores).copy(), self.rest[stopped, None, None]
        values[stopped] = np.where(above < 1, np.maximum(values[stopped], rest), rest)
        return values

    def mean(self) -> Floats:
        means, rest = self.going_on.mean(), self.rest[:, None]
        return np.where(self.chance < 1, rest + self.chance * np.maximum(means - rest, 0), means)


def with_stops(
    marginals: Marginals, batch: Batch, cycles: Floats, horizon: int, rest: Floats
) -> Marginals:
    """Let the forecasts of each window that has stopped be zero, as far as that is likely."""
    windows = np.flatnonzero(batch.y[batch.offsets[1:] - 1] == 0)
    if not len(windows):
        return marginals
    chance = np.ones((len(batch), horizon))
    chance[windows] = _chance_of_going_on(batch.take(windows), cycles[windows], horizon)
    if (chance == 1).all():
        return marginals
    # As far as the forecast is at rest by itself, the stop is already in it.
    alive = ((marginals.at(NODES) > rest[:, None, None]) * NODE_WEIGHTS).sum(axis=2)
    return Stopped(marginals, chance / np.maximum(alive, chance), rest)


def _chance_of_going_on(batch: Batch, cycles: Floats, horizon: int) -> Floats:
    rows, active = np.arange(len(batch.y)), np.nan_to_num(batch.y) != 0
    last_active = np.maximum.accumulate(np.where(active, rows, -1))
    started = last_active >= batch.spread(batch.offsets[:-1])
    zeros = np.cumsum(batch.y == 0)
    quiet = np.where(
        started, zeros - zeros[last_active], 0
    )  # the length of the run of zeros so far
    length = quiet[batch.offsets[1:] - 1]
    in_run = started & (rows > batch.spread(last_active[batch.offsets[1:] - 1]))
    before = started & ~in_run & ~np.isnan(batch.y)

    sales = run_sums(active, batch.offsets)
    overall = sales / (run_sums(before, batch.offsets) + 0.5)
    usual = batch.spread(overall)
    for cycle in cycles.T:
        usual = np.minimum(usual, _share_active(batch, cycle, active, before, overall))
    surprises = np.minimum(-np.log1p(-usual), _MOST_SURPRISE)
    surprise = run_sums(np.where(in_run & (batch.y == 0), surprises, 0.0), batch.offsets)
    by_chance = (1 - np.tanh((surprise - _SURPRISE) / 2)) / 2

    # Each earlier run of this length has ended. Beyond that, the longer it lasts, the surer it is.
    ended = run_sums(before & (quiet == batch.spread(length)), batch.offsets)
    ends = (ended + 1 / (1 + (length / _EVEN_ODDS) ** 3)) / (ended + 1)
    steps = np.arange(1, horizon + 1)
    ended_by = ends[:, None] * steps / (steps + length[:, None])
    chance = ended_by + (1 - ended_by) * by_chance[:, None]
    stopped = (surprise > _MOST_SURPRISE) & (sales >= _FEWEST_SALES)
    return np.where(stopped[:, None], chance, 1.0)


def _share_active(
    batch: Batch, cycle: Floats, active: Bools, before: Bools, overall: Floats
) -> Floats:
    """Return how often each row's point of the cycle was other than zero before the last run."""
    cycle = np.maximum(cycle, 1)
    sizes: Ints = np.ceil(cycle).astype(np.int64)
    phases = (batch.positions % batch.spread(cycle)).astype(np.int64)
    slots = batch.spread(offsets_of(sizes)[:-1]) + phases
    hits, seen = (np.bincount(slots, rows, sizes.sum())[slots] for rows in (active, before))
    return (hits + 0.1 * batch.spread(overall)) / (seen + 0.1)
