"""The seasons that a model's dynamics leave, as harmonics that nobody has to ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, offsets_of, ranges, run_means, run_sums
from steadycast.core.batch import Batch
from steadycast.models.terms.fourier import Fourier
from steadycast.models.terms.spans import row_days
from steadycast.models.terms.term import Term

# With fewer cycles than this, a long season can be told from a trend only by how well the second
# cycle repeats the first. Both are cut into this many blocks, of which the fewest must overlap.
_ENOUGH_CYCLES, _BLOCKS, _FEWEST_PAIRS = 1.9, 52, 8
_CLEAR = 2.0  # their correlation, times the root of their number
_SEASONS_AHEAD = np.array([0, 91, 182, 273])  # days; a clock that changes differs between two


@dataclass(frozen=True)
class Cycle(Fourier):
    """The Fourier term for a season that the dynamics leave, whose period differs by window."""

    stored_as: ClassVar = "term.cycle"

    period: float = 2
    rank: int = 0  # the column of `Batch.seasons`
    on_clock: bool = True  # a day or a week follows the local clock when that changes

    @property
    def label(self) -> str:
        return f"season{self.rank + 1}"

    def periods(self, batch: Batch) -> Floats:
        return batch.seasons[:, self.rank]

    def positions(self, batch: Batch, periods: Floats) -> Floats:
        positions = super().positions(batch, periods)
        if not (self.on_clock and batch.calendar.zone):
            return positions
        local = batch.calendar.on_clock(batch.spread(batch.series), batch.positions)
        return np.where(batch.spread(_in_whole_days(batch, periods)), local, positions)

    def priors(self, settings: Floats) -> tuple[float, float]:
        return 0.0, np.inf


def learn_cycles(batch: Batch, terms: Sequence[Term], others: Floats) -> list[tuple[Term, Floats]]:
    """Return a term and its settings for each season in `others` that no term covers."""
    given = [term.period for term in terms if isinstance(term, Fourier)]
    own, others = batch.seasons[:, :1], others.copy()
    # Seasonal lags count rows, so the fixed part of a day whose clock changes becomes a term too.
    shifting = others.any(axis=1) & _clock_changes(batch)
    others[shifting, 0] = np.maximum(others[shifting, 0], own[shifting, 0])
    cycles: list[tuple[Term, Floats]] = []
    for rank in np.flatnonzero(others.any(axis=0)).tolist():
        # A term of the user's own takes the place of a season of about its length.
        wanted = ~np.isclose(others[:, rank, None], given, rtol=0.02).any(axis=1)
        wanted &= _seen_enough(batch, others[:, rank])
        cycle = Cycle(rank=rank)
        learned = cycle.learn(replace(batch, seasons=others * wanted[:, None]))
        harmonics = np.arange(1, learned.shape[1])
        for shorter in (own, *others.T[:rank, :, None]) if rank else ():
            turns = harmonics * shorter / np.maximum(learned[:, :1], 1)
            learned[:, 1:] *= (turns % 1 > 0) | (turns == 0)  # The shorter season has that wave.
        cycles.append((cycle, learned))
    return cycles


def _in_whole_days(batch: Batch, periods: Floats) -> Bools:
    days = periods * row_days(batch)
    return np.isclose(days, np.rint(days))


def _clock_changes(batch: Batch) -> Bools:
    """Tell which windows have a day for their own season, and a clock that changes in a year."""
    if not batch.calendar.zone:
        return np.zeros(len(batch), dtype=bool)
    positions = (batch.stops[:, None] + _SEASONS_AHEAD * batch.season[:, None]).ravel()
    series = batch.series.repeat(len(_SEASONS_AHEAD))
    shifts = (batch.calendar.on_clock(series, positions) - positions).reshape(len(batch), -1)
    return (np.ptp(shifts, axis=1) > 0) & _in_whole_days(batch, batch.seasons[:, 0])


def _seen_enough(batch: Batch, periods: Floats) -> Bools:
    """Tell which windows hold about two cycles, or have begun to repeat their first."""
    enough = batch.lengths >= _ENOUGH_CYCLES * periods
    size = np.maximum(np.rint(periods / _BLOCKS), 1).astype(np.int64)
    apart, counts = np.rint(periods / size).astype(np.int64), batch.lengths // size
    overlapping = (counts >= apart + _FEWEST_PAIRS) & (size % batch.season == 0)
    windows = np.flatnonzero(overlapping & ~enough)
    if not len(windows):
        return enough
    size, counts = size[windows], counts[windows]
    rows = ranges(batch.offsets[windows + 1] - size * counts, size * counts)
    means = run_means(batch.y[rows], offsets_of(size.repeat(counts)))
    blocks = replace(batch.take(windows), y=means, offsets=offsets_of(counts))
    changes = means - blocks.earlier(means, 2)
    changes -= blocks.spread(run_means(changes, blocks.offsets))
    before = blocks.earlier(changes, blocks.spread(apart[windows]))
    together, both = (
        run_sums(np.nan_to_num(a), blocks.offsets)
        for a in (2 * changes * before, changes**2 + before**2)
    )
    pairs = run_sums(~np.isnan(changes * before), blocks.offsets)
    enough[windows] = together * np.sqrt(pairs) > _CLEAR * both
    return enough
