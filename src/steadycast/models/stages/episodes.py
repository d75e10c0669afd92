"""The episodes stage: closures, slumps, booms and steps, which scale an amount.

They last too long, or are too large, for the shock search, whose pilot they would bend. So they
are found first and in the data's own units, and join the shocks afterwards.
"""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, run_means, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.time.days import FORTNIGHT
from steadycast.kernels.episodes import CLIMB, STEP, USUAL, VAST, find_episodes
from steadycast.models.stages.causes import BRIEF, Runs, recurs
from steadycast.models.terms.spans import DAILY, MONTHLY, grains_of

MOST_GAPS = 0.25  # beyond this share, the shock search would describe the filling, not the data
SLIP = 4.0  # a lone amount this many times too large or too small is likely a keying error
_FEWEST_FOR_SLIP, _FEWEST_VALUES = 6, 12
_LONGEST_SEASON = 168  # a week of hours; a year of days has too few cycles for an index


class Episodes(NamedTuple):
    """What was found at each row of a batch."""

    usual: Floats  # what an interrupted row would have been; NaN at the others
    steps: Floats  # the log of the ratio by which the level steps there, or 0
    climbing: Bools  # in a take-off at the window's end, whose values are no shocks

    def mended(self, batch: Batch) -> Floats:
        """Return the values as they would have been without the interruptions."""
        return np.where(np.isnan(self.usual), batch.y, self.usual)

    def slips(self, batch: Batch) -> Bools:
        """Mark the months and quarters that are too far out for any calendar to explain."""
        far = np.abs(batch.y) > np.exp(VAST) * np.abs(self.usual)
        return far & batch.spread(grains_of(batch) == MONTHLY) if far.any() else far

    def without(self, batch: Batch, explained: Bools) -> "Episodes":
        """Drop the episodes that begin at these rows, but for changes of unit."""
        runs, usual = Runs.of(batch, ~np.isnan(self.usual)), self.usual.copy()
        usual[runs.rows_of(explained[runs.rows[runs.offsets[:-1]]])] = np.nan
        if (vast := np.abs(self.steps) > VAST).any():
            # It takes more than a holiday or a promotion: a regressor must have stayed changed.
            since = np.maximum.reduceat(batch.ages * vast, batch.offsets[:-1])
            away = batch.x - batch.spread(run_means(batch.x, batch.offsets))
            later = np.where((batch.ages <= batch.spread(since))[:, None], away, np.nan)
            changed = 2 * run_means(later, batch.offsets) ** 2 > run_means(away**2, batch.offsets)
            explained = explained & (~vast | batch.spread(changed.sum(axis=1) > 0))
        return Episodes(usual, np.where(explained, 0.0, self.steps), self.climbing)


def no_episodes(batch: Batch) -> Episodes:
    rows = len(batch.y)
    return Episodes(np.full(rows, np.nan), np.zeros(rows), np.zeros(rows, dtype=bool))


def learn_episodes(batch: Batch, cycles: Floats) -> Episodes:
    """Find the episodes of the windows that hold an amount. `cycles` has all of their seasons."""
    usable = (cycles <= _LONGEST_SEASON) & (2 * cycles <= batch.lengths[:, None])
    seasons = np.maximum(np.rint(np.where(usable, cycles, 0).max(axis=1)), 1).astype(np.int64)
    searched = batch.observed >= _FEWEST_VALUES
    if not batch.transactions:
        searched &= run_sums(batch.y < 0, batch.offsets) <= 1  # A write-off is an event.
    found, room = np.array(no_episodes(batch), dtype=float), int(batch.lengths.max()) + 1
    work, places = np.empty((4, room)), np.empty(room, dtype=np.int64)
    find_episodes(batch.y, batch.offsets, np.where(searched, seasons, 0), work, places, found)

    usual = found[USUAL]
    if len((runs := Runs.of(batch, ~np.isnan(usual))).rows):
        false = recurs(batch, cycles, runs, zeroed(batch.y - usual))
        # Days may be out of stock in the same weeks of two years. The calendar's search can tell.
        spell = (runs.lengths > BRIEF) & (runs.lengths <= FORTNIGHT)
        false &= ~(spell & (grains_of(batch) == DAILY)[runs.windows])
        # Interruptions are the exception: beside the longest, they take few of the rows.
        longest = np.zeros(len(batch), dtype=np.int64)
        np.maximum.at(longest, runs.windows, runs.lengths)
        others = np.bincount(runs.windows, runs.lengths, len(batch)) - longest
        usual[runs.rows_of(false | (others > MOST_GAPS * batch.lengths)[runs.windows])] = np.nan
        usual[np.isnan(batch.y)] = np.nan
    usual = np.where(np.isnan(usual), _beside_slips(batch), usual)
    return Episodes(usual, found[STEP], found[CLIMB] > 0)


def _beside_slips(batch: Batch) -> Floats:
    """Return the mean of the other values at a window's one outsize value, and else NaN.

    At the start, or among gaps or zeros, it decides any fit that could find it. The more the
    others vary, the further out it must be.
    """
    sales = run_sums(np.abs(batch.y) > 0, batch.offsets)
    # A first sale may be a launch, but a write-off needs no others to stand out from.
    others = np.where(run_sums(batch.y < 0, batch.offsets) == sales, batch.observed, sales)
    size, firsts = np.abs(batch.y), batch.offsets[:-1]
    rest = np.where(size < batch.spread(np.fmax.reduceat(size, firsts)), batch.y, np.nan)
    second = np.fmax.reduceat(np.abs(rest), firsts)
    spread = second / run_means(np.where(rest == 0, np.nan, np.abs(rest)), batch.offsets)
    lone = run_sums(~np.isnan(rest), batch.offsets) == batch.observed - 1
    lone &= others >= _FEWEST_FOR_SLIP
    slip = batch.spread(lone) & (size > batch.spread(second * np.fmax(SLIP, spread**2)))
    return np.where(slip, batch.spread(run_means(rest, batch.offsets)), np.nan)
