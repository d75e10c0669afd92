"""What makes a move no event: a regressor or the calendar explains it, it recurs, or it fades."""

from typing import NamedTuple, Self

import numpy as np

from steadycast.arrays import (
    Bools,
    Floats,
    Ints,
    among,
    equal_runs,
    offsets_of,
    ranges,
    run_means,
    run_rms,
    run_sums,
    zeroed,
)
from steadycast.core.batch import Batch
from steadycast.models.arima.differencing import SHORT_CYCLES
from steadycast.models.stages.design import Design
from steadycast.models.terms import Event

BRIEF = 3  # rows: a step that no more of them show may yet pass, and so short a run is a spike
_SHARP = 3.0  # times a column's mean change
_RARE = 5.0  # standard deviations from its mean: such rows all but decide a column's slope
_ECHO, _PER_SLIP = 0.4, 0.1  # the share of a move that is a like one, and more for each row off
_AWAY = np.array([-1, 1, -2, 2])  # the cycles that are looked at
_CHAIN = 3  # so many equal gaps between events are a cycle, whatever its length
_CLEAR = 3.0  # standard deviations
# A shift must keep all but this share of its size over so many seasons and rows.
_FADED, _LASTING_SEASONS, _LASTING_ROWS = 0.4, 3, 12
_LASTING_SHORT_CYCLES = 7  # a storm or a holiday outlasts three days, and a heat wave three weeks


class Runs(NamedTuple):
    """The stretches of consecutive rows that are marked in a batch."""

    rows: Ints
    offsets: Ints  # of each run in `rows`
    windows: Ints  # of each run

    @classmethod
    def of(cls, batch: Batch, marked: Bools) -> Self:
        rows = np.flatnonzero(marked)
        windows = np.searchsorted(batch.offsets, rows, side="right") - 1
        offsets = equal_runs(rows + windows - np.arange(len(rows)))
        return cls(rows, offsets, windows[offsets[:-1]])

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def rows_of(self, chosen: Bools) -> Ints:
        return self.rows[chosen.repeat(self.lengths)]


def explained_rows(design: Design, batch: Batch) -> tuple[Bools, Bools]:
    """Mark the rows near a column's sharp move or unusual value, and those that keep their values.

    The latter lie inside an event that covers under half of the window, or at a rare value of any
    column. Taking a shock out there would take away the effect that the user asked about.
    """
    moving = design.special_days(batch)
    spared = moving.copy()
    events = {term.label for term in design.terms if isinstance(term, Event)}
    for group in design.groups:
        if group.part != "regressors" or design.held[group.columns].all():
            continue
        for x in batch.x[:, group.columns].T:
            changes = np.abs(x - batch.earlier(x, 1))
            moving |= changes > _SHARP * batch.spread(run_means(changes, batch.offsets))
            away = np.abs(x - batch.spread(run_means(x, batch.offsets)))
            sd = batch.spread(run_rms(away, batch.offsets))
            moving |= away > 2 * sd
            spared |= away > (1.0 if group.label in events else _RARE) * sd
    inside = batch.positions[1:] > batch.spread(batch.starts)[1:]
    return moving | np.append(False, moving[:-1] & inside) | np.append(
        moving[1:] & inside, False
    ), spared


def recurs(batch: Batch, cycles: Floats, runs: Runs, sizes: Floats) -> Bools:
    """Tell which runs of events, of these sizes by row, have a like move a cycle away.

    It must show in half of the nearest cycles, and the window's events must have more such echoes
    than chance would give them.
    """
    windows, found = runs.windows, np.zeros(len(runs.windows), dtype=bool)
    if not len(windows):
        return found
    # The other rows of events, of which small ones could not pass for an echo of a large one.
    squares = run_sums(sizes[runs.rows] ** 2, runs.offsets) + np.finfo(float).tiny
    rows, total = (np.bincount(windows, each)[windows] for each in (runs.lengths, squares))
    others = np.minimum(rows * squares, total * runs.lengths) / squares - runs.lengths
    for cycle in [*cycles[windows].T, _usual_gap(runs)]:
        # A yearly date moves by a day or two against the whole number of periods.
        play = np.where(cycle > runs.lengths, 1 * (cycle % 1 > 0) + (cycle > 300), -1)
        stride = np.where(cycle > batch.season[windows], batch.season[windows], 1)
        if play.max() < 0:
            continue
        slips = np.arange(-play.max(), play.max() + 1)
        distances = np.rint(cycle[:, None, None] * _AWAY).astype(np.int64) + slips[:, None]
        every = _echoes(batch, runs, sizes, distances.reshape(len(windows), -1), stride)
        for slip, shares in zip(slips, np.split(every, len(slips), axis=1), strict=True):
            seen = ~np.isnan(shares) & (abs(slip) <= play)[:, None]
            like = seen & (shares > _ECHO + _PER_SLIP * abs(slip))
            if not (near := like[:, :2].sum(axis=1)).any():
                continue
            chance = np.bincount(
                windows, seen[:, :2].sum(axis=1) * others.clip(0) / batch.lengths[windows]
            )
            # A count with its continuity correction, in which one coincidence is two echoes.
            real = np.bincount(windows, near) + 0.5 > chance + _CLEAR * np.sqrt(2 * chance)
            found |= real[windows] & (near > 0) & (2 * like.sum(axis=1) + 1 >= seen.sum(axis=1))
    return found


def _usual_gap(runs: Runs) -> Ints:
    """Return the distance from each run to the next or the last, if that often occurs, or 0."""
    gaps = np.diff(runs.rows[runs.offsets[:-1]]) * (np.diff(runs.windows) == 0)
    keys = gaps * (runs.windows[-1] + 1) + runs.windows[1:]
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    fewest = np.maximum(_CHAIN, np.bincount(runs.windows) / _CHAIN)
    often = counts[which] >= fewest[runs.windows[1:]]
    return np.maximum(np.append(gaps * often, 0), np.append(0, gaps * often))


def _echoes(batch: Batch, runs: Runs, sizes: Floats, distances: Ints, stride: Ints) -> Floats:
    """Return how much of each run's move shows at (runs, k) distances from it; NaN if unseen.

    Each stretch is compared with the rows either side of it, whole strides away.
    """
    reach = -(-runs.lengths // stride) * stride
    windows, reach, distances = (
        each.repeat(runs.lengths, axis=0) for each in (runs.windows, reach, distances)
    )
    rows = np.column_stack([runs.rows, runs.rows[:, None] + distances])
    rows = rows[:, :, None] + reach[:, None, None] * np.array([0, -1, 1])
    first, stop = (batch.offsets[windows + side, None, None] for side in (0, 1))
    inside = rows.clip(first, stop - 1)
    values = np.where(inside == rows, batch.y[inside], np.nan)
    contrasts = values[:, :, :1] - (values - sizes[inside])[:, :, 1:]
    before, after = (contrasts[:, 1:] - contrasts[:, :1]).transpose(2, 0, 1)
    beyond, size = (np.fmin(before, after) + np.fmax(before, after)) / 2, sizes[runs.rows, None]
    # Least squares, where at least half of the run is seen.
    known = ~np.isnan(beyond)
    products, squares = (
        run_sums(each * size, runs.offsets) for each in (zeroed(beyond), known * size)
    )
    seen = (2 * run_sums(known, runs.offsets) >= runs.lengths[:, None]) & (squares > 0)
    return 1 + products / np.where(seen, squares, np.nan)


def lasted(batch: Batch, cleaned: Floats, rows: Ints, steps: Floats) -> Bools:
    """Tell which of the steps at these rows were still there a few seasons on.

    To a persistent pilot, a large move that fades looks like a shift. Taking it out then leaves a
    step the other way.
    """
    windows, sizes = np.searchsorted(batch.offsets, rows, side="right") - 1, steps[rows]
    seasons = np.maximum(_LASTING_SEASONS, -(-_LASTING_ROWS // batch.season))
    seasons[among(batch.season, SHORT_CYCLES)] = _LASTING_SHORT_CYCLES
    spans = batch.season * np.clip(batch.lengths // (3 * batch.season), 1, seasons)
    changes = cleaned - batch.earlier(cleaned, batch.spread(spans))
    counts = np.minimum(spans[windows], batch.offsets[windows + 1] - rows)
    after = run_means(changes[ranges(rows, counts)], offsets_of(counts))
    faded = (run_means(changes, batch.offsets)[windows] - after) / sizes > _FADED
    # Days and hours swing with the weather, so there a shift must stand out among such swings,
    # and hold for a whole cycle, unless it is so new that it will be undecided.
    swings = run_rms(changes - batch.spread(run_means(changes, batch.offsets)), batch.offsets)
    clear = abs(sizes) >= _CLEAR * swings[windows]
    clear &= (counts >= batch.season[windows]) | (counts <= BRIEF)
    return ~faded & (clear | ~among(batch.season[windows], SHORT_CYCLES))
