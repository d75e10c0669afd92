"""Carry a path forward: by its cycles, its growth from year to year, and a smoothed level.

"Year" stands for the longest cycle, and "week" for a shorter one inside it.
"""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import ROUNDING, Bools, Floats, zeroed
from steadycast.core.time.days import MONTHS_IN_YEAR
from steadycast.kernels.selection import MEAN_TO_SD
from steadycast.models.pool.means import (
    PRIOR_ROWS,
    TINY,
    by_phase,
    centred_mean,
    deviations,
    diagonal,
    levels,
    mean,
    median,
    products,
    shrunk,
)


class Trust(NamedTuple):
    """What is believed of a kind of path before its history is seen."""

    shape: float  # the share of past years' smooth shape that comes back
    detail: float  # and of their single dates
    growth: float  # the share of its growth that goes on


OF_INDEX = Trust(shape=1.0, detail=0.7, growth=1.0)
OF_REST = Trust(shape=0.65, detail=0.25, growth=0.3)  # what the index leaves of a series

_YEAR_DECAY, _WEEK_DECAY = 0.75, 0.94
_ECHO_DECAY = 0.8  # of the level from which a season and its echoes are measured
_GAINS = np.array([0.01, 0.04, 0.1, 0.2, 0.4, 0.7, 1.0])
_USUAL_GAIN = 0.6  # over the root of the reach
_WILD = 2.5  # mean absolute deviations: a value moves the level as if it lay no further out
_ODD = 3.5  # median gaps between the years
_REACHES = 16  # of history, to judge the gains by
_ERROR_GROWTH = 1.7


class Cycles(NamedTuple):
    week: int  # 1 for none
    year: float  # 0 for none

    @property
    def reach(self) -> int:
        """A typical distance ahead, in steps."""
        return max(round(np.sqrt(self.year)) + 1, 3)


class Path(NamedTuple):
    """Parts that add up, each (windows, dates + horizon). At a past date they predict it."""

    level: Floats
    growth: Floats
    season: Floats
    hindsight: Floats  # 0, or NaN where the season was read from that very date
    variance: Floats  # (windows, horizon)


def carry(values: Floats, cycles: Cycles, horizon: int, trust: Trust, spread: Floats) -> Path:
    """Forecast (windows, dates) values. `spread` is a guess at the variance of their errors."""
    width = values.shape[1]
    dates, season = np.arange(-width, horizon), np.zeros((len(values), width + horizon))
    line, unearned = np.zeros_like(season), np.zeros(values.shape, dtype=bool)
    if cycles.week > 1:
        season += _week(values, cycles.week)[:, dates % cycles.week]
    if width > (year := max(round(cycles.year), 1)):
        left = values - season[:, :width]
        changes = left[:, year:] - left[:, :-year]
        # Three years show which was the odd one. Noise would hide that in a single series.
        shown = np.count_nonzero(~np.isnan(changes), axis=1)[:, None] >= 2 * year - 1
        if doubting := trust is OF_INDEX and shown.any():
            changes = np.where(shown, changes - _wild(changes - median(changes)), changes)
        line = zeroed(levels(changes, 1 - 1 / (3 * max(year, 3)))[:, -1:]) / year * dates
        if cycles.year:
            left = left - line[:, :width]
            left = np.where(shown, _recurring(left, year), left) if doubting else left
            yearly, unearned = _year(left, cycles, horizon, trust)
            season += yearly
    line *= trust.growth
    left = values - (season + line)[:, :width]
    level, variance = _level(left, unearned, cycles.reach, horizon, spread)
    hindsight = np.zeros_like(season)
    hindsight[:, :width][unearned] = np.nan
    return Path(level, line, season, hindsight, variance)


def _wild(gaps: Floats) -> Floats:
    """Return the part of each gap that is beyond the usual ones: all of it, from twice as far."""
    sizes = np.abs(gaps)
    bar = _ODD * median(np.where(sizes > 0, sizes, np.nan))
    return zeroed(np.sign(gaps) * (2 * (sizes - bar)).clip(0, sizes))


def _recurring(values: Floats, year: int) -> Floats:
    """Return the values less their trend, and less what one year did that the others did not."""
    wild, phases = np.zeros_like(values), np.arange(-values.shape[1], 0) % year
    for _ in range(2):  # The first round's trend is bent by what is wild.
        detrended = values - centred_mean(values - wild, year)
        smooth = _smooth(detrended, year)
        wild = _wild(smooth - median(by_phase(smooth, year))[:, phases, 0])
    return detrended - wild


def _smooth(values: Floats, year: float) -> Floats:
    """Return the shape of a year of many dates, without its single dates."""
    if year <= MONTHS_IN_YEAR:
        return values
    return centred_mean(values, round(np.sqrt(year) * 0.7) | 1) + 0 * values


def _week(values: Floats, week: int) -> Floats:
    """Return the shape of recent weeks, by the phase of the first step, shrunk by its noise."""
    found = values - centred_mean(values, week)
    weeks = by_phase(found, week)
    shape = zeroed(levels(weeks, _WEEK_DECAY)[..., -1])
    repeats = np.minimum((~np.isnan(found)).sum(axis=1) / week, 2 / (1 - _WEEK_DECAY)) - 1
    noise = mean((weeks - shape[..., None]).reshape(len(found), -1) ** 2)
    signal = (shape**2).mean(axis=1) * np.maximum(repeats, 0)
    return shape * (signal / (signal + noise + TINY))[:, None]


def _year(values: Floats, cycles: Cycles, horizon: int, trust: Trust) -> tuple[Floats, Bools]:
    """Return the season that earlier years imply, as far as such implications have come true.

    The first year has none before it, and takes its own shape. Its dates are marked.
    """
    (week, year), width = cycles, values.shape[1]
    values = values - mean(values)[:, None]
    # Where a year has many dates, its smooth shape and its single dates earn their trust apart.
    smooth = _smooth(values, year)
    kinds, prior = [(smooth, year, 1)], [trust.shape]
    if year > MONTHS_IN_YEAR:
        # A date may keep its weekday, as Thanksgiving does, or its place in the year or the month.
        lags = [(year, week), (year, 1), (year / MONTHS_IN_YEAR, 1)] if week > 1 else [(year, 1)]
        kinds += [(values - smooth, *lag) for lag in lags]
        prior += [trust.detail / len(lags)] * len(lags)
    echoes = np.stack(
        [_echo(*kind, horizon, _YEAR_DECAY ** (kind[1] / year)) for kind in kinds], axis=1
    )
    known, echoes = ~np.isnan(echoes[:, 0, :width] + values), zeroed(echoes)
    both = np.where(known[:, None], np.hstack([values[:, None], echoes[..., :width]]), np.nan)
    moves = zeroed(deviations(both, _ECHO_DECAY))
    sums = products(moves, moves)
    doubt = PRIOR_ROWS * np.sqrt(year) * mean(deviations(values, _ECHO_DECAY) ** 2) + TINY
    precision = diagonal(doubt[:, None] * np.ones(len(prior)))
    shares = shrunk(sums[:, 1:, 1:], sums[:, 1:, 0], np.array(prior), precision).clip(0, 1.15)
    # Until some date has come round again, the season cannot be told from a trend.
    shares *= known.any(axis=1, keepdims=True)
    season = (shares[..., None] * echoes).sum(axis=1)
    season[:, :width] = np.where(known, season[:, :width], shares[:, :1] * zeroed(smooth))
    return season, ~known & (shares[:, :1] > 0)


def _echo(values: Floats, period: float, step: int, horizon: int, decay: float) -> Floats:
    """Return the fading mean of the values whole periods before, each rounded to `step` dates."""
    width = values.shape[1]
    known = np.array([zeroed(values), ~np.isnan(values)])
    sums = np.zeros((2, len(values), width + horizon))
    for turn in range(1, int((width + horizon) / period) + 1):
        lag = round(turn * period / step) * step
        if (count := min(width, width + horizon - lag)) > 0:
            sums[..., lag : lag + count] += decay**turn * known[..., :count]
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def _level(
    values: Floats, unearned: Bools, reach: int, horizon: int, spread: Floats
) -> tuple[Floats, Floats]:
    """Average exponential smoothers by how each did one step ahead, and `reach` steps ahead."""
    found = deviations(values, 0.7)
    limit = _WILD * mean(np.abs(found))[:, None]
    calm = values - zeroed(found - found.clip(-limit, limit))
    smoothed = np.stack([levels(calm, 1 - gain) for gain in _GAINS], axis=1)
    paths, variances, counts = [], [], []
    values = np.where(unearned, np.nan, values)
    for steps in (1, reach):
        judged = np.arange(steps, values.shape[1])[-_REACHES * reach :]
        errors = values.take(judged, axis=1)[:, None] - smoothed.take(judged - steps + 1, axis=2)
        count = (~np.isnan(errors[:, 0])).sum(axis=1)
        losses = np.log(zeroed(np.abs(errors)).sum(axis=2) + ROUNDING)
        prior = np.log(_GAINS * np.sqrt(reach) * steps**0.3 / _USUAL_GAIN) ** 2 / 2
        costs = (count[:, None] / np.sqrt(steps)) ** 0.75 * losses + prior
        weights = np.exp(costs.min(axis=1, keepdims=True) - costs)
        weights = (weights / weights.sum(axis=1, keepdims=True))[..., None]
        paths.append((weights * (smoothed if steps == 1 else smoothed[..., -1:])).sum(axis=1))
        variances.append((MEAN_TO_SD * mean(np.abs((weights * errors).sum(axis=1)))) ** 2)
        counts.append(count)
    near, far = variances
    near = (near * counts[0] + PRIOR_ROWS * spread) / (counts[0] + PRIOR_ROWS)
    guess = 2 * PRIOR_ROWS
    far = np.maximum((far * counts[1] + guess * _ERROR_GROWTH * near) / (counts[1] + guess), near)
    steps_on = np.arange(horizon)
    first, share = paths[0][:, -1:], np.minimum(np.log1p(steps_on) / np.log(reach), 1)
    level = np.hstack([paths[0][:, :-1], first + share * (paths[1] - first)])
    return level, near[:, None] + (far - near)[:, None] * (steps_on / (reach - 1)) ** 0.7
