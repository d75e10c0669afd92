"""New values that are far out of line: keying errors, or real promotions. Later rows tell which."""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_sums
from steadycast.core.batch import Batch
from steadycast.models.continuation import with_jumps_decided
from steadycast.models.fitted import Fitted
from steadycast.models.stages.shocks import (
    NONE,
    SHIFT,
    UNDECIDED,
    Shocks,
    can_show_shocks,
    student_quantile,
)

_FALSE_ALARMS = 1e-4  # per new value and sign
_FEWEST_ERRORS = 6  # to judge a new one by
_LUMPY_MARGIN = 3.0  # times its largest error so far, for a series that is often zero or blank
_ROUNDING = 1e-9
_MOST_IN_AN_UPDATE = 8  # for one series. More are a change of pattern, which needs a new fit.


def first_surprises(
    fitted: Fitted, batch: Batch, fresh: Bools, open_: Bools
) -> tuple[Ints, Floats]:
    """Return each window's first `open_` row that is far out of line, or -1, and its error.

    The limit is a far quantile of the errors on the rows that are not `fresh`, or their largest.
    """
    errors = fitted.run(batch).residuals
    old = np.where(fresh, np.nan, errors)
    counts = run_sums(~np.isnan(old), batch.offsets)
    spread = np.sqrt(run_sums(np.nan_to_num(old) ** 2, batch.offsets) / np.maximum(counts, 1))
    largest = np.maximum.reduceat(np.abs(np.nan_to_num(old)), batch.offsets[:-1])
    margin = np.where(can_show_shocks(batch, batch.y), 1.0, _LUMPY_MARGIN)
    far = student_quantile(np.full(len(batch), _FALSE_ALARMS), np.maximum(counts / 2, 3))
    limits = np.maximum(far * spread, margin * largest)
    limits[(counts < _FEWEST_ERRORS) | ~fitted.ok] = np.inf
    # After a gap, the prediction reaches further.
    rows = np.arange(len(errors))
    steps = np.diff(np.maximum.accumulate(np.where(np.isnan(batch.y), 0, rows)), prepend=0)
    allowed = batch.spread(limits) * np.sqrt(np.maximum(steps, 1))
    rounding = _ROUNDING * np.abs(fitted.transform.forward(batch))
    wild = open_ & (np.abs(errors) > allowed + rounding)
    first = np.minimum.reduceat(np.where(wild, rows, len(rows)), batch.offsets[:-1])
    found = first < len(rows)
    return np.where(found, first, -1), errors[np.where(found, first, 0)]


def with_surprises(fitted: Fitted, batch: Batch, fresh: Bools) -> Fitted:
    """Return a frozen fit with an event at each fresh row that is far out of line.

    Events that were found at rows that are now fresh, since they were revised, are forgotten.
    """
    kinds = np.where(at_rows(fitted.shocks, batch, fresh), NONE, fitted.shocks.kinds)
    fitted = with_jumps_decided(_with_events(fitted, replace(fitted.shocks, kinds=kinds)), batch)
    open_ = fresh.copy()
    windows = np.flatnonzero(run_sums(fresh, batch.offsets))
    for _ in range(_MOST_IN_AN_UPDATE):
        if not len(windows):
            break
        rows = batch.rows(windows)
        own = fitted.take(windows), batch.take(windows)
        first, errors = first_surprises(*own, fresh[rows], open_[rows])
        found = first >= 0
        windows, first = windows[found], rows[first[found]]
        if not len(windows):
            break
        open_[first] = False
        fitted = _with_jumps(fitted, windows, batch.positions[first], errors[found])
        fitted = with_jumps_decided(fitted, batch)
    return fitted


def left_behind(fitted: Fitted, batch: Batch, learned_from: Ints) -> Bools:
    """Tell which frozen fits have seen the level move since they were learned, and miss it still.

    A mean or a slowly moving state stays at the level that it was estimated on.
    """
    shocks = fitted.shocks
    later = (shocks.kinds != NONE) & (shocks.positions >= learned_from[:, None] - 1)
    moved = (later & (shocks.kinds == SHIFT)).any(axis=1) | (later.sum(axis=1) > 1)
    if len(windows := np.flatnonzero(moved & fitted.ok)):
        own = batch.take(windows)
        lasts = own.offsets[1:] - 1
        forecast = fitted.take(windows).forecast(own.head(own.lengths - 1), 1, own.x[lasts, None])
        lo, hi = (end[:, 0] for end in forecast.interval(95))
        moved[windows] = (
            (own.y[lasts] < lo) | (own.y[lasts] > hi) | (later.sum(axis=1)[windows] > 2)
        )
    return moved & fitted.ok


def at_rows(shocks: Shocks, batch: Batch, marked: Bools) -> Bools:
    """Tell which events lie at marked rows of windows that hold their whole series."""
    rows = np.minimum(batch.offsets[:-1, None] + shocks.positions, len(marked) - 1)
    return (shocks.kinds != NONE) & marked[rows]


def _with_jumps(fitted: Fitted, windows: Ints, positions: Ints, sizes: Floats) -> Fitted:
    old, pad = fitted.shocks, ((0, 0), (0, 1))
    shocks = Shocks(
        positions=np.pad(old.positions, pad),
        kinds=np.pad(old.kinds, pad),
        sizes=np.pad(old.sizes, pad),
    )
    shocks.positions[windows, -1], shocks.sizes[windows, -1] = positions, sizes
    shocks.kinds[windows, -1] = UNDECIDED
    return _with_events(fitted, shocks)


def _with_events(fitted: Fitted, shocks: Shocks) -> Fitted:
    """Give a fit these events, in time order and with no more padding than they need."""
    real = shocks.kinds != NONE
    order = np.lexsort((shocks.positions, ~real))[:, : real.sum(axis=1).max()]
    positions, kinds, sizes = (
        np.take_along_axis(np.where(real, field, 0), order, axis=1)
        for field in (shocks.positions, shocks.kinds, shocks.sizes)
    )
    return replace(fitted, shocks=Shocks(positions=positions, kinds=kinds, sizes=sizes))
