"""The rows behind a panel's periods, by which an update tells a repeat from a late row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel, id_array, id_column
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import Held
from steadycast.core.time.units import DAY, Moments
from steadycast.errors import InputError
from steadycast.io.rows import Rows, sort_rows

# An update that gives this share of the held rows in its span again is an export of all of it.
_SHARE_OF_AN_EXPORT = 0.75
_MOST_CANCELLED_IN_A_ROW = 3  # distinct times; more are a stretch that an export skips


class Joined(NamedTuple):
    """Held rows and new ones, with a row that both have given once."""

    rows: Rows
    added: Bools
    removed: Bools  # held rows that the new ones correct or cancel
    updated: Bools  # by series: it is among the new rows


def hold(rows: Rows) -> Held:
    return Held(
        ids=tuple(map(id_array, rows.keys)),
        offsets=rows.offsets,
        wall=rows.moments.wall,
        instant=rows.moments.instant,
        values=np.column_stack(rows.columns),
    )


def join_held(panel: Panel, new: Rows, period: Frequency, revise: bool) -> Joined:
    """Put new rows among the held ones. Only with `revise` may they contradict those."""
    rows, is_new = _stacked(panel, new)
    updated = rows.runs.count(is_new) > 0
    known = ~np.isnan(rows.columns[0])
    times = rows.groups(rows.moments.instant)
    both_have = _shared_with(times, is_new & known) & _shared_with(times, ~is_new)
    twins = _twins(rows, times, is_new, both_have)
    # A blank never replaces a value.
    repeats = twins | (is_new & ~known & _shared_with(times, ~is_new))
    covered = both_have
    if panel.transactions:
        covered = covered | _cancelled(rows, is_new, twins, both_have, updated)
        if _are_totals(new, rows.moments.wall[~is_new], period):
            covered |= _shared_with(rows.groups(period.period_of(rows.moments.wall)), is_new)
    removed = covered & ~is_new & ~repeats
    if (lost := removed & known).any() and not revise:
        goes_on = new.moments.instant.min() >= rows.moments.instant[~is_new].max()
        if not (panel.transactions and goes_on):
            raise InputError(
                f"The rows for {rows.label(int(lost.argmax()))} differ from those given before; "
                "to correct the past, give all the rows of that time and revise=True (--revise)."
            )
        # The last export stopped within a day, and this one has the rest of it.
        return Joined(rows, is_new, np.zeros_like(is_new), updated)
    once = ~(is_new & repeats)
    return Joined(rows.keep(once), is_new[once], removed[once], updated)


def _stacked(panel: Panel, new: Rows) -> tuple[Rows, Bools]:
    """Return the held rows and the new ones in order, and which are the new."""
    held = panel.held
    if held is None or not len(held.wall):
        return new, np.ones(len(new), dtype=bool)
    keys = [id_column(name, ids) for name, ids in zip(panel.id_names, held.ids, strict=True)]
    moments = Moments(held.wall, held.instant, panel.calendar.kind, panel.calendar.zone)
    old = Rows(keys, held.offsets, moments, list(held.values.T))
    both = sort_rows(
        [pl.concat(pair) for pair in zip(old.row_keys(), new.row_keys(), strict=True)],
        moments._replace(
            wall=np.append(held.wall, new.moments.wall),
            instant=np.append(held.instant, new.moments.instant),
        ),
        [*map(np.append, old.columns, new.columns), np.repeat([0.0, 1.0], [len(old), len(new)])],
    )
    return replace(both, columns=both.columns[:-1]), both.columns[-1] > 0


def _shared_with(groups: Ints, marked: Bools) -> Bools:
    """Tell which rows are in a group with a marked one."""
    return np.bincount(groups, marked)[groups] > 0


def _twins(rows: Rows, times: Ints, is_new: Bools, among: Bools) -> Bools:
    """Pair each held row with at most one new row that equals it, and mark both."""
    # Text and single precision round a value differently, without changing it.
    values = {str(n): pl.Series(x[among]).cast(pl.Float32) for n, x in enumerate(rows.columns)}
    table = pl.DataFrame({"time": times[among], **values, "is_new": is_new[among]})
    table = table.with_columns(copy=pl.int_range(pl.len()).over(table.columns))
    twins = np.zeros_like(among)
    twins[among] = table.drop("is_new").is_duplicated().to_numpy()
    return twins


def _cancelled(rows: Rows, is_new: Bools, twins: Bools, given: Bools, updated: Bools) -> Bools:
    """Mark the held orders that a second export of their span lacks. `given` are at its times.

    A list of late orders says nothing of the others, nor does an export of the times it skips.
    """
    instant = rows.moments.instant
    if not twins.any():
        return np.zeros_like(twins)
    exported = np.unique(instant[is_new])
    inside = (instant >= instant[twins].min()) & (instant <= exported[-1])
    inside &= ~is_new & rows.runs.spread(updated)
    if given[inside].mean() < _SHARE_OF_AN_EXPORT:
        return np.zeros_like(inside)
    lacking = np.setdiff1d(instant[inside], exported)
    holes = np.searchsorted(exported, lacking)
    skipped = lacking[np.bincount(holes)[holes] > _MOST_CANCELLED_IN_A_ROW]
    return inside & ~given & ~np.isin(instant, skipped)


def _are_totals(new: Rows, held: Ints, period: Frequency) -> bool:
    """Tell whether rows are stamped with the starts of periods, where orders have times of day."""
    wall = new.moments.wall
    at_starts = (wall == period.start_of(period.period_of(wall))) & (wall % DAY == 0)
    return bool(at_starts.all() and 2 * np.count_nonzero(held % DAY) > len(held))
