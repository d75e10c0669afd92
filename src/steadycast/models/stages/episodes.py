"""The episodes stage: closures, slumps and steps, which scale an amount rather than add to it.

They last too long, or are too large, for the shock search, whose pilot they would bend. So they
are found first and in the data's own units, and join the shocks afterwards.
"""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, equal_runs, run_means, run_sums
from steadycast.core.batch import Batch
from steadycast.kernels.episodes import CLIMB, STEP, USUAL, find_episodes

MOST_GAPS = 0.25  # beyond this share, the shock search would describe the filling, not the data
SLIP = 4.0  # a lone amount this many times too large or too small is likely a keying error
_FEWEST_FOR_SLIP, _FEW_VALUES, _STEADY = 6, 24, 2.0  # the last: the others' highest over lowest
_FEWEST_VALUES = 12
_LONGEST_SEASON = 168  # a week of hours; a year of days has too few cycles for an index
_ECHO = 0.4  # a dip of this share of an episode's depth, one season away, makes it a season
# Interruptions are rare: a window may have this many, and one more for so many rows.
_MOST_EPISODES, _ROWS_PER_EPISODE = 2, 1_000
_SHUT = 0.1  # of the usual level: closures are counted apart from dips


class Episodes(NamedTuple):
    """What was found at each row of a batch."""

    usual: Floats  # what an interrupted row would have been; NaN at the others
    steps: Floats  # the log of the ratio by which the level steps there, or 0
    climbing: Bools  # in a take-off at the window's end, whose values are no shocks

    def mended(self, batch: Batch) -> Floats:
        """Return the values as they would have been without the interruptions."""
        return np.where(np.isnan(self.usual), batch.y, self.usual)

    def without(self, batch: Batch, explained: Bools) -> "Episodes":
        """Drop the episodes that begin at these rows."""
        rows, offsets, _ = _stretches(batch, self.usual)
        usual = self.usual.copy()
        usual[rows[np.repeat(explained[rows[offsets[:-1]]], np.diff(offsets))]] = np.nan
        return Episodes(usual, np.where(explained, 0.0, self.steps), self.climbing)


def ages(batch: Batch) -> Ints:
    """Return how many rows of its window follow each row."""
    return batch.spread(batch.offsets[1:] - 1) - np.arange(len(batch.y))


def no_episodes(batch: Batch) -> Episodes:
    rows = len(batch.y)
    return Episodes(np.full(rows, np.nan), np.zeros(rows), np.zeros(rows, dtype=bool))


def learn_episodes(batch: Batch, cycles: Floats) -> Episodes:
    """Find the episodes of the windows that hold an amount. `cycles` has all of their seasons."""
    usable = (cycles <= _LONGEST_SEASON) & (2 * cycles <= batch.lengths[:, None])
    seasons = np.maximum(np.rint(np.where(usable, cycles, 0).max(axis=1)), 1).astype(np.int64)
    searched = batch.observed >= _FEWEST_VALUES
    if not batch.transactions:
        searched &= run_sums(batch.y < 0, batch.offsets) == 0
    found, room = np.array(no_episodes(batch), dtype=float), int(batch.lengths.max()) + 1
    work, places = np.empty((4, room)), np.empty(room, dtype=np.int64)
    find_episodes(batch.y, batch.offsets, np.where(searched, seasons, 0), work, places, found)

    usual = found[USUAL]
    rows, offsets, windows = _stretches(batch, usual)
    if len(rows):
        allowed = _MOST_EPISODES + batch.lengths // _ROWS_PER_EPISODE
        shut = run_means(batch.y[rows], offsets) < _SHUT * run_means(usual[rows], offsets)
        alike = 2 * windows + shut
        false = np.bincount(alike)[alike] > allowed[windows]
        for cycle in np.where(np.rint(cycles) > seasons[:, None], cycles, 0).T:
            false |= _comes_back(batch, usual, np.rint(cycle).astype(np.int64))
        usual[rows[np.repeat(false, np.diff(offsets))]] = np.nan
        usual[np.isnan(batch.y)] = np.nan
    thin = batch.observed < np.maximum(_FEW_VALUES, (1 - MOST_GAPS) * batch.lengths)
    if thin.any():
        usual = np.fmin(usual, _beside_slips(batch, thin))
    return Episodes(usual, found[STEP], found[CLIMB] > 0)


def _beside_slips(batch: Batch, thin: Bools) -> Floats:
    """Return the mean of the other values at a thin window's one outsize value, and else NaN.

    In so few values, or among so many gaps, such a slip decides any fit that could find it.
    """
    others = batch.y < batch.spread(np.fmax.reduceat(batch.y, batch.offsets[:-1]))
    rest = np.where(others, batch.y, np.nan)
    lowest, highest = (f.reduceat(rest, batch.offsets[:-1]) for f in (np.fmin, np.fmax))
    lone = run_sums(others, batch.offsets) == batch.observed - 1
    lone &= (batch.observed >= _FEWEST_FOR_SLIP) & thin
    lone &= highest < _STEADY * lowest
    slip = batch.spread(lone) & (batch.y > SLIP * batch.spread(highest))
    return np.where(slip, batch.spread(run_means(rest, batch.offsets)), np.nan)


def _stretches(batch: Batch, usual: Floats) -> tuple[Ints, Ints, Ints]:
    """Return the interrupted rows, the offsets of each episode among them, and its window."""
    rows = np.flatnonzero(~np.isnan(usual))
    windows = np.searchsorted(batch.offsets, rows, side="right") - 1
    offsets = equal_runs(rows - np.arange(len(rows)) + windows) if len(rows) else np.zeros(1, int)
    return rows, offsets, windows[offsets[:-1]]


def _comes_back(batch: Batch, usual: Floats, cycle: Ints) -> Bools:
    """Tell which episodes have a like dip one cycle before or after them."""
    rows, offsets, windows = _stretches(batch, usual)
    owners = np.repeat(windows, np.diff(offsets))
    depth = run_means(usual[rows] - batch.y[rows], offsets)
    echoed = np.zeros(len(windows), dtype=bool)
    for other in (rows - cycle[owners], rows + cycle[owners]):
        inside = (other >= batch.offsets[owners]) & (other < batch.offsets[owners + 1])
        there = np.where(inside, batch.y[np.where(inside, other, rows)], np.nan)
        echoed |= run_means(usual[rows] - there, offsets) > _ECHO * depth
    return echoed & (cycle[windows] > np.diff(offsets))
