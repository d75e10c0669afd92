"""Zeros that chance does not explain: a series that has stopped, or days when it never sells."""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.marginals import NODE_WEIGHTS, NODES, Marginals, probability_of, score_of
from steadycast.models.terms.dated import sums_by
from steadycast.models.terms.spans import row_days

_SURPRISE = 7.0  # -log of the chance of the run, at which a stop is as likely as not
_MOST_SURPRISE = 5.0  # of one zero, which is thus never a stop by itself
_FEWEST_SALES = 5
_EVEN_ODDS = 3.5  # after so many periods, or months if fewer, a closure is as likely to be for good
_CLOSED = 0.01  # the odds that a holiday or a point of the season is closed, before it is seen
_NEGLIGIBLE = 0.05  # a smaller chance of that, or of the opposite, is none


@dataclass(frozen=True)
class Stopped(Marginals):
    """Zero, unless the series goes on, which it does with (windows, horizon) chances."""

    going_on: Marginals
    chance: Floats
    rest: Floats  # (windows,): zero, or the bound that is nearest to it

    def at(self, scores: Floats) -> Floats:
        stopped = self.chance < 1
        scores = np.broadcast_to(scores, (*stopped.shape, scores.shape[-1])).copy()
        above = probability_of(-scores[stopped]) / self.chance[stopped, None].clip(1e-300)
        scores[stopped] = -score_of(above)
        values, rest = self.going_on.at(scores).copy(), self.rest[np.nonzero(stopped)[0], None]
        values[stopped] = np.where(above < 1, np.maximum(values[stopped], rest), rest)
        return values

    def table(self) -> Floats:
        return np.where(self.chance[:, :, None] < 1, self.at(NODES), self.going_on.table())

    def mean(self) -> Floats:
        means, rest = self.going_on.mean(), self.rest[:, None]
        return np.where(self.chance < 1, rest + self.chance * np.maximum(means - rest, 0), means)


def with_stops(marginals: Marginals, chance: Floats, rest: Floats) -> Marginals:
    """Let the forecasts be at `rest`, but for these (windows, horizon) chances of going on."""
    if (chance == 1).all():
        return marginals
    # As far as the forecast is at rest by itself, the stop is already in it.
    alive = ((marginals.at(NODES) > rest[:, None, None]) * NODE_WEIGHTS).sum(axis=2)
    return Stopped(marginals, chance / np.where(chance > 0, np.maximum(alive, chance), 1), rest)


def chance_of_selling(batch: Batch, cycles: Floats, columns: Floats, ahead: Floats) -> Floats:
    """Return the chance that each step is open, given the design's columns so far and ahead."""
    chance, zeros = np.ones(ahead.shape[:2]), run_sums(batch.y == 0, batch.offsets)
    if len(windows := np.flatnonzero((zeros > 0) & (zeros < batch.observed))):
        days = columns[batch.rows(windows)] != 0, np.abs(ahead[windows]) > 0
        chance[windows] = _chance_of_selling(batch.take(windows), cycles[windows], *days)
    return chance


def _chance_of_selling(batch: Batch, cycles: Floats, days: Bools, days_ahead: Bools) -> Floats:
    rows, active = np.arange(len(batch.y)), zeroed(batch.y) != 0
    last_active = np.maximum.accumulate(np.where(active, rows, -1))
    started = last_active >= batch.spread(batch.offsets[:-1])
    zeros = np.cumsum(batch.y == 0)
    quiet = started * (zeros - zeros[last_active])  # the length of the run of zeros so far
    in_run = rows > batch.spread(last_active[batch.offsets[1:] - 1])
    before = started & ~in_run & ~np.isnan(batch.y)
    sales = run_sums(active, batch.offsets)
    overall = batch.spread(sales / (run_sums(before, batch.offsets) + 0.5))

    steps, usual = np.arange(1, days_ahead.shape[1] + 1), overall
    chance, open_ = np.ones(days_ahead.shape[:2]), before
    for cycle in np.maximum(cycles.T, 1):
        hits, seen, places = sales_by_point(batch, cycle, before)
        usual = np.minimum(usual, (hits.flat[places] + 0.1 * overall) / (seen.flat[places] + 0.1))
        opening = open_by_point(*sales_by_point(batch, cycle, open_)[:2])
        opening[cycle % 1 > 0] = 1.0  # A cycle that slips against the rows has no fixed points.
        points = (batch.stops[:, None] - 1 + steps) % cycle[:, None]
        chance *= np.take_along_axis(opening, points.astype(np.int64), axis=1)
        open_ = open_ & (opening.flat[places] > 0)
    hits, left = (run_sums(days & each[:, None], batch.offsets) for each in (active, open_))
    rate = sales / (run_sums(open_, batch.offsets) + 1)
    opening = _chance_of_opening(rate[:, None], left * (hits == 0))
    chance *= np.where(days_ahead, opening[:, None], 1).min(axis=2, initial=1)

    surprises = np.minimum(-np.log1p(-usual), _MOST_SURPRISE)
    surprise = run_sums(np.where(in_run & (batch.y == 0), surprises, 0.0), batch.offsets)
    by_chance = (1 - np.tanh((surprise - _SURPRISE) / 2))[:, None] / 2
    # Each earlier run of this length has ended. Beyond that, the longer it lasts, the surer it is.
    length, months = quiet[batch.offsets[1:] - 1], np.rint(row_days(batch) / 30).clip(1)
    ended = run_sums(before & (quiet == batch.spread(length)), batch.offsets)
    ends = (ended + 1 / (1 + (length * months / _EVEN_ODDS) ** 3)) / (ended + 1)
    ended_by = ends[:, None] * steps / (steps + length[:, None])
    stopped = (surprise > _MOST_SURPRISE) & (sales >= _FEWEST_SALES)
    return chance * np.where(stopped[:, None], ended_by + (1 - ended_by) * by_chance, 1.0)


def sales_by_point(batch: Batch, cycle: Floats | Ints, rows: Bools) -> tuple[Floats, Floats, Ints]:
    """Count the (windows, points of the cycle) sales and values among these rows.

    Also return each row's place in those arrays, when they are flat.
    """
    width = int(np.ceil(cycle.max()))
    places = batch.spread(width * np.arange(len(batch))) + batch.positions % batch.spread(cycle)
    places, counted = places.astype(np.int64), (rows & (batch.y != 0), rows)
    sales, seen = (sums_by(places, each.astype(float), width * len(batch)) for each in counted)
    return sales.reshape(-1, width), seen.reshape(-1, width), places


def open_by_point(sales: Floats, seen: Floats) -> Floats:
    """Return the chance that each point is open. The first sale at a point says only that it is."""
    again, tries = (((each - 1) * (sales > 0)).sum(axis=1, keepdims=True) for each in (sales, seen))
    return _chance_of_opening(again / (tries + 1), seen * (sales == 0))


def _chance_of_opening(rate: Floats, zeros: Floats) -> Floats:
    """Weigh a closure against so many zeros by chance, at this rate of sales."""
    by_chance = (1 - rate) ** zeros
    return ((by_chance / (by_chance + _CLOSED) - _NEGLIGIBLE) / (1 - 2 * _NEGLIGIBLE)).clip(0, 1)
