"""The chances of each event: that it lasts, comes back a cycle on, or keeps coming at any time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, run_means, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.time.days import MONTHS_IN_YEAR, first_day_of, month_of
from steadycast.core.time.units import DAY, PLAIN_YEAR
from steadycast.models.dynamics import Dynamics
from steadycast.models.stages.causes import BRIEF
from steadycast.models.stages.episodes import SLIP
from steadycast.models.stages.shocks import PULSE, SHIFT, UNDECIDED, Shocks
from steadycast.models.stages.transforms import Transform

_LASTING_LAG = 23  # what is left of an innovation after so many steps is taken to last
_DOUBTFUL = 0.25  # neither reading of a credible jump has less chance than this
_LEAST_BELIEF = 0.03  # enough for a 95% interval to reach the jump
_ABSURD = 40.0  # standard deviations: a lone jump this large is as likely a typing slip as news
_MOST_FROM_SLIP = 0.1  # the share of the level that a likely keying error may add to the mean
# A less likely reading lies outside the 80% interval, and the mean stays inside only if that
# reading moves it by no more than so many standard deviations.
_UNLIKELY, _MOST_PULL = 0.12, 0.6
_SEASONAL = 0.2  # the chance that a move at a time of year that was seen only once belongs to it
_UNSEASONAL = 15.0  # times the usual value: so large a peak is as likely a keying error
# Several days that looked like the day of rest were holidays, of which half keep their date.
_FEWEST_HOLIDAYS, _HOLIDAY = 3, 0.5
_CEASED = 0.01  # the odds that spikes have stopped coming, before the wait for one counts


class Jump(NamedTuple):
    """Each window's undecided jump, on the transformed scale, and the chance that it lasts."""

    size: Floats  # 0 for none
    ratio: Floats  # of the value to what was expected; NaN if the series was ever negative
    belief: Floats
    hidden: Floats  # the variance of the lasting news that it hides, over that of an innovation


def weighed(
    shocks: Shocks,
    transform: Transform,
    dynamics: Dynamics,
    batch: Batch,
    cleaned: Batch,
    cycles: Floats,
) -> Shocks:
    """Return the events with their chances."""
    if not shocks.kinds.any():
        return shocks
    precedents = _precedents(shocks, cleaned)
    belief = last_jump(shocks, transform, dynamics, batch, precedents).belief[:, None]
    # Where moves like the last have come and stayed, as a rate's do, it is news and no event.
    since = batch.stops - np.maximum(shocks.run_at_end(batch), BRIEF)
    real = (belief <= 1 - _DOUBTFUL) | (shocks.positions < since[:, None])
    shocks = replace(shocks.only(real), kinds=shocks.kinds * real)
    actual, usual = with_and_without(shocks, transform, batch)
    moves = np.where(shocks.kinds == PULSE, actual - usual, 0.0)
    returns, rates = np.zeros((2, *moves.shape))
    rows, cycle = shocks.positions - batch.starts[:, None], np.rint(cycles.max(axis=1))[:, None]
    once = (rows < cycle) & (rows + cycle >= batch.lengths[:, None])
    for side in (moves < 0, moves > 0):
        # The more such events there were, the less any one says about its time of year.
        count = (side & shocks.firsts).sum(axis=1, keepdims=True)
        returns += side * once * _SEASONAL / count.clip(1)
        spikes = np.abs(moves) * side * ((shocks.lengths <= BRIEF) | (moves > 0))
        rates += _rates(shocks, spikes, np.abs(usual), batch)
    excess = np.divide(moves, usual, out=np.full_like(moves, np.inf), where=np.abs(usual) > 0)
    returns /= 1 + (excess / _UNSEASONAL) ** 4
    if ((dips := (moves < 0) & (cycle == PLAIN_YEAR) & (shocks.lengths <= BRIEF)) & once).any():
        weeks = batch.at(rows[..., None] + np.r_[-10:-3, 4:11], batch.y)
        rest = np.sort(weeks)[..., 1]  # the higher of two weeks' lowest days
        restful = dips & (np.abs(actual - rest) < (usual - rest) / 2)
        several = (restful & shocks.firsts).sum(axis=1, keepdims=True) >= _FEWEST_HOLIDAYS
        returns[restful & several & once] = _HOLIDAY
    sd = transform.moved(usual, np.sqrt(dynamics.sigma2)[:, None] * np.ones_like(usual)) - usual
    most = _MOST_PULL * sd / np.where(actual == usual, np.nan, np.abs(actual - usual))
    # A first value below zero is a write-off, or a slip in its sign.
    lone = (run_sums(batch.y < 0, batch.offsets)[:, None] == 1) & (actual < 0)
    belief = np.where(lone, np.minimum(belief, _LEAST_BELIEF), belief)
    lasts = np.where(belief < _UNLIKELY, np.fmin(belief, most), belief)
    lasts = np.where(shocks.kinds == UNDECIDED, zeroed(lasts).clip(0, 1), shocks.kinds == SHIFT)
    return replace(shocks, lasts=lasts, returns=returns, rates=rates)


def a_cycle_on(batch: Batch, positions: Ints, cycles: Floats) -> Ints:
    """Return (windows, events) positions a longest cycle later. Days keep their dates."""
    cycle = np.rint(cycles.max(axis=1, keepdims=True)).astype(np.int64)
    if batch.calendar.kind == "number" or PLAIN_YEAR not in cycle:
        return positions + cycle
    days = batch.calendar.wall(batch.series.repeat(positions.shape[1]), positions.ravel()) // DAY
    year = first_day_of(month_of(days) + MONTHS_IN_YEAR) - first_day_of(month_of(days))
    return positions + np.where(cycle == PLAIN_YEAR, year.reshape(positions.shape), cycle)


def with_and_without(shocks: Shocks, transform: Transform, batch: Batch) -> tuple[Floats, Floats]:
    """Return the value at each event, and what it would have been, in the data's units."""
    actual = batch.at(shocks.positions - batch.starts[:, None], batch.y)
    return actual, transform.moved(actual, -shocks.sizes)


def _rates(shocks: Shocks, sizes: Floats, usual: Floats, batch: Batch) -> Floats:
    """Return the chance of each spike's like at any step.

    One is an accident, and so are two that would double the mean. The largest counts for no more
    than the second, and all count for less once the next is long overdue.
    """
    spikes, rows = sizes > 0, batch.observed[:, None]
    count = (spikes & shocks.firsts).sum(axis=1, keepdims=True).clip(1)
    counted = np.minimum(sizes, np.sort(sizes, axis=1)[:, -2:][:, :1])
    added = np.where(spikes, counted * count, np.nan) / rows
    accidents = 1 + (added / np.fmax(added, usual + np.finfo(float).tiny)) ** 4
    ages = batch.stops[:, None] - shocks.positions
    newest = ages.min(axis=1, keepdims=True, where=spikes, initial=ages.max())
    oldest = ages.max(axis=1, keepdims=True, where=spikes, initial=1)
    by_chance = (1 - newest / oldest).clip(0) ** (count - 1)
    share = (1 - (accidents / count) ** 2).clip(0) * by_chance / (by_chance + _CEASED)
    return np.nan_to_num(share * added / count / sizes)


def _precedents(shocks: Shocks, cleaned: Batch) -> Floats:
    """Count the earlier moves like the undecided jump that are neither event, season nor noise."""
    size, held = np.abs(shocks.last_jump(cleaned)), shocks.run_at_end(cleaned)
    if not size.any():
        return size
    moves = cleaned.y - cleaned.earlier(cleaned.y, cleaned.spread(held))
    unseasonal = moves - cleaned.earlier(moves, cleaned.spread(cleaned.season))
    noise = run_means(np.abs(moves), cleaned.offsets)
    large = cleaned.spread(np.maximum(size / SLIP, SLIP * noise))
    return run_sums(np.minimum(np.abs(moves), np.abs(unseasonal)) > large, cleaned.offsets) / held


def last_jump(
    shocks: Shocks,
    transform: Transform,
    dynamics: Dynamics,
    batch: Batch,
    precedents: Floats | float = 0.0,
) -> Jump:
    """Weigh a jump by how the model treats news, by earlier jumps, and by how long it has held."""
    if not (shocks.sizes.size and (size := shocks.last_jump(batch)).any()):
        return Jump(*np.zeros((4, len(batch))))
    left = zeroed(dynamics.psi(_LASTING_LAG + 1))[:, -1].clip(0, 1)
    ends, held = batch.offsets[1:] - 1, shocks.run_at_end(batch)
    expected = transform.inverse(transform.forward(batch)[ends] - size)
    amount = (run_sums(batch.y < 0, batch.offsets) == 0) | (
        batch.transactions & (batch.y[ends] >= 0)
    )
    ratio = batch.y[ends] / np.where(amount & (expected > 0), expected, np.nan)
    if shocks.lasts is not None:
        belief = shocks.lasts.max(axis=1, where=shocks.kinds == UNDECIDED, initial=0)
    else:
        lasting, kept = left.clip(_DOUBTFUL, 1 - _DOUBTFUL), precedents * left**2
        lasted = (shocks.kinds == SHIFT).sum(axis=1) + kept
        passed = (shocks.firsts & (shocks.kinds == PULSE)).sum(axis=1) - (held > 1)
        odds = (lasted + lasting) / (passed / (1 + kept) + 1 - lasting) * held
        belief = np.minimum(odds / (1 + odds), np.where(kept > 1, 1, 1 - _DOUBTFUL))
        usual = _ABSURD**2 * zeroed(dynamics.sigma2)
        credible = usual / np.maximum(usual + size**2, np.finfo(float).tiny)
        belief = np.maximum(belief * np.where(held == 1, credible, 1), _LEAST_BELIEF)
        slip = (held == 1) & ((ratio >= SLIP) | (ratio <= 1 / SLIP))
        belief[slip] = np.minimum(_LEAST_BELIEF, _MOST_FROM_SLIP / np.abs(ratio[slip] - 1))
    return Jump(size, ratio, belief, np.where(size != 0, held * left**2, 0.0))
