"""The table of each window's events, and the search for pulses and level shifts that fills it."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of, places, run_sums, zeroed
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.kernels.pilot import MOST_EVENTS, scan_space
from steadycast.kernels.shocks import find_shocks
from steadycast.models.stages.causes import BRIEF, Runs, lasted, recurs
from steadycast.models.stages.episodes import MOST_GAPS
from steadycast.models.stages.gaps import without_gaps
from steadycast.parallel import raise_if_stopped, stop_flag
from steadycast.probability import student_quantile

# A jump in a window's very last value is undecided: it may be either of the others.
NONE, PULSE, SHIFT, UNDECIDED = range(4)
KIND_NAMES = np.array(["", "pulse", "level shift", "undecided"])

_FEWEST_VALUES = 7
_MOST_REPEATS = 0.4  # a series that so often stands still is intermittent: its moves are no shocks
_MOST_LAGS = 8
_CYCLES_PER_LAG = 6  # a slowly changing season needs several seasonal lags, given the data
_SEGMENT_ROWS = 2_000  # long windows are searched in overlapping segments, which keeps it linear
_MOST_IN_HOURS = 16  # events in a segment, under a season longer than this: storms are no events
_FALSE_ALARMS = 0.0125  # per window, kind and sign
_MAD_EFFICIENCY = 0.37


@dataclass(frozen=True, kw_only=True)
class Shocks(Rows):
    """Each window's events, in time order, padded with the kind `NONE`.

    An event that spans several rows is a run of pulses. Its chances are None until it is weighed.
    """

    stored_as: ClassVar = "stage.shocks"

    positions: Ints  # (windows, events): in the series
    kinds: Ints
    sizes: Floats  # on the transformed scale
    lasts: Floats | None = None  # the chance that it lasts
    returns: Floats | None = None  # that it comes back at the same time in the next cycle
    rates: Floats | None = None  # that its like strikes at any one step
    # (windows,): the share of an undecided jump that the dynamics take as news; NaN if open.
    absorbed: Floats | None = None

    def only(self, chosen: Bools) -> "Shocks":
        """Return the same events, with a size only for the chosen ones."""
        return replace(self, sizes=self.sizes * chosen)

    @property
    def shifts(self) -> "Shocks":
        return self.only(self.kinds == SHIFT)

    @property
    def pulses(self) -> "Shocks":
        return self.only(self.kinds != SHIFT)

    @property
    def firsts(self) -> Bools:
        """Mark the events, but for those that only carry on a run of pulses."""
        sign = np.sign(self.sizes) * ((self.kinds == PULSE) | (self.kinds == UNDECIDED))
        follows = np.zeros(sign.shape, dtype=bool)
        follows[:, 1:] = (sign[:, 1:] * sign[:, :-1] > 0) & (np.diff(self.positions, axis=1) == 1)
        return (self.kinds != NONE) & ~follows

    @property
    def lengths(self) -> Ints:
        """The number of rows in the run that each event is part of."""
        runs = np.cumsum(self.firsts | (self.kinds == NONE)).reshape(self.kinds.shape)
        return np.bincount(runs.ravel())[runs] * (self.kinds != NONE)

    def run_at_end(self, batch: Batch) -> Ints:
        """Return the number of rows from each window's last run of events to its end."""
        return batch.stops - np.max(self.positions * self.firsts, axis=1, initial=0)

    def effect(self, batch: Batch) -> Floats:
        """Return what the events add to each row. The level after the last shift is the norm."""
        total = np.zeros(len(batch.y))
        if not self.sizes.any():
            return total
        windows, slots = np.nonzero(self.kinds)
        rows = self.positions[windows, slots] - batch.starts[windows]
        sizes, kinds = self.sizes[windows, slots], self.kinds[windows, slots]
        if self.absorbed is not None:
            sizes *= 1 - zeroed(self.absorbed[windows]) * (kinds == UNDECIDED)
        pulse = (kinds != SHIFT) & (rows >= 0) & (rows < batch.lengths[windows])
        total[batch.offsets[windows[pulse]] + rows[pulse]] = sizes[pulse]
        if sizes[kinds == SHIFT].any():
            # Running sums within each window, so that a window's bits do not depend on its batch.
            later = np.cumsum(self.shifts.sizes[:, ::-1], axis=1)[:, ::-1]
            ends = np.where(self.kinds, self.positions - batch.starts[:, None], 0)
            ends = np.maximum.accumulate(ends.clip(0, batch.lengths[:, None]), axis=1)
            spans = np.diff(ends, axis=1, prepend=0, append=batch.lengths[:, None])
            total -= np.repeat(np.column_stack([later, np.zeros(len(batch))]), spans.ravel())
        return total

    def last_jump(self, batch: Batch) -> Floats:
        """Return the size of each undecided event that still ends its window, or 0."""
        ends = (self.kinds == UNDECIDED) & (self.positions == batch.stops[:, None] - 1)
        return (self.sizes * ends).sum(axis=1) * (self.absorbed is None or np.isnan(self.absorbed))


def no_shocks(windows: int) -> Shocks:
    empty = np.zeros((windows, 0), dtype=np.int64)
    return Shocks(positions=empty, kinds=empty, sizes=np.zeros((windows, 0)))


def can_show_shocks(batch: Batch, raw: Floats) -> Bools:
    """Tell which windows have enough values, few enough gaps and enough movement to be searched."""
    enough = batch.observed >= np.maximum(_FEWEST_VALUES, (1 - MOST_GAPS) * batch.lengths)
    return enough & ~often_repeats(batch, raw)


def often_repeats(batch: Batch, raw: Floats) -> Bools:
    """Tell which windows mostly stand still, as rare sales and list prices do."""
    repeats = np.append(False, raw[1:] == raw[:-1])
    repeats[batch.offsets[:-1][batch.lengths > 0]] = False
    return run_sums(repeats, batch.offsets) >= _MOST_REPEATS * batch.observed


def learn_shocks(batch: Batch, cycles: Floats, raw: Floats, known: Floats, spared: Bools) -> Shocks:
    """Find the events in windows that have had their regression and the `known` events taken out.

    `known` is (2, rows): each row's pulse and step. `cycles` holds every season of each window,
    and `raw` the values as they were given. No event is sought at the `spared` rows.
    """
    events = known + _search(batch, cycles, raw, spared)
    if not events.any():
        return no_shocks(len(batch))
    pulses, steps = events
    recent = np.where(batch.ages < BRIEF, steps, 0.0)
    if recent.any():
        steps -= recent
        for lag in range(BRIEF):
            pulses += zeroed(batch.earlier(recent, lag))
        pulses[np.isnan(raw)] = 0.0
    shocks = gather(batch, events)
    # The last jump is undecided, unless it is a closure, which `stops` weighs.
    last = (shocks.kinds == PULSE) & (shocks.positions == batch.stops[:, None] - 1)
    closed = (raw[batch.offsets[1:] - 1] == 0) & (shocks.run_at_end(batch) > 1)
    shocks.kinds[last & ~closed[:, None]] = UNDECIDED
    return shocks


def _search(batch: Batch, cycles: Floats, raw: Floats, spared: Bools) -> Floats:
    """Return (2, rows): each row's pulse and step."""
    found, searched = np.zeros((2, len(batch.y))), can_show_shocks(batch, raw)
    if not searched.any():
        return found
    batch = batch.with_values(np.where(spared, np.nan, batch.y))
    segments, thresholds = _segments(batch, np.flatnonzero(searched))
    scan = scan_space(int((segments[:, 1] - segments[:, 0]).max()))
    filled = without_gaps(batch).y
    find_shocks(filled, ~np.isnan(batch.y), segments, thresholds, scan, stop_flag(), found)
    raise_if_stopped()

    if not found.any():
        return found
    pulses, steps = found
    runs = Runs.of(batch, pulses != 0)
    pulses[runs.rows_of(recurs(batch, cycles, runs, pulses))] = 0.0
    if len(rows := np.flatnonzero(steps)):
        steps[rows[~lasted(batch, filled - gather(batch, found).effect(batch), rows, steps)]] = 0.0
    return found


def gather(batch: Batch, events: Floats) -> Shocks:
    """List the pulses and the steps that (2, rows) hold."""
    rows, shifts = np.nonzero(events.T)
    windows = np.searchsorted(batch.offsets, rows, side="right") - 1
    counts = np.bincount(windows, minlength=len(batch))
    slots = (windows, np.arange(len(rows)) - offsets_of(counts)[windows])
    positions, kinds = np.zeros((2, len(batch), counts.max()), dtype=np.int64)
    positions[slots] = rows - batch.offsets[windows] + batch.starts[windows]
    sizes = np.zeros(kinds.shape)
    kinds[slots], sizes[slots] = PULSE + shifts, events[shifts, rows]
    return Shocks(positions=positions, kinds=kinds, sizes=sizes)


def _segments(batch: Batch, windows: Ints) -> tuple[Ints, Floats]:
    """Lay out the kernel's segments for these windows, and give each its threshold."""
    n, season = batch.lengths[windows], batch.season[windows]
    season = np.where((season > 1) & (n >= 2.5 * season + 2), season, 0)
    counts = np.maximum(n // np.maximum(_SEGMENT_ROWS, 8 * season), 1)
    part = places(counts)
    n, season, counts, start = (
        np.repeat(a, counts) for a in (n, season, counts, batch.offsets[windows])
    )
    low, high, margin = n * part // counts, n * (part + 1) // counts, 4 * season + 100
    first, last = np.maximum(low - margin, 0), np.minimum(high + margin, n)
    order = np.minimum(_MOST_LAGS, n // 10)
    cycles = (season > 0) * np.clip(n // np.maximum(_CYCLES_PER_LAG * season, 1), 1, 3)
    spare = last - first - np.maximum(order, cycles * season + 1) - order - 1 - 2 * cycles
    thresholds = student_quantile(_FALSE_ALARMS / n, np.maximum(3, _MAD_EFFICIENCY * spare))
    edges = np.column_stack([first, last, low, high]) + start[:, None]
    most = np.where(season > _MOST_IN_HOURS, _MOST_IN_HOURS, MOST_EVENTS)
    return np.column_stack([edges, order, season, cycles, most]), thresholds
