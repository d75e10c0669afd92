"""Find the two days of the month that a series' dates keep to."""

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time.parts import HALVES_SHAPE, day_of_half, half_of
from steadycast.core.time.units import HOLIDAY_MOVE
from steadycast.io.time.runs import Runs

_FEWEST_ROWS = 4
_GAPS = range(13, 19)  # days from one to the other
_LATEST = 96  # rows, which show the rule


def find_halves(runs: Runs, days: Ints) -> Ints:
    """Return the anchor that each series' days follow, or -1."""
    short = runs.count(np.abs(runs.gaps(days) - np.mean(_GAPS)) < len(_GAPS))
    pending = (runs.lengths >= _FEWEST_ROWS) & (2 * short >= runs.lengths)
    return runs.rules(days, pending, _anchor_of, follow)


def follow(runs: Runs, days: Ints, anchor: int) -> Bools:
    """Tell which series have one row at or near each of their half-months, and most right at it."""
    anchors = np.array([anchor])
    halves = half_of(days, anchors)
    misses = np.abs(day_of_half(halves, anchors) - days)
    close = runs.all((misses <= HOLIDAY_MOVE) & runs.changes(halves))
    return close & (3 * runs.count(misses > 0) < runs.lengths)


def _anchor_of(days: Ints) -> int:
    _, first, second = np.indices(HALVES_SHAPE).reshape(3, -1)
    # Of those that fit alike: one that never moves, and a month's end rather than its 30th.
    anchors = np.flatnonzero(np.isin(second - first, _GAPS)).reshape(HALVES_SHAPE[0], -1)
    tried, days = anchors[:, ::-1].reshape(-1, 1), days[None, -_LATEST:]
    return int(tried[(day_of_half(half_of(days, tried), tried) == days).sum(axis=1).argmax(), 0])
