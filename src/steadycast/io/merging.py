"""Put new rows among the stored ones: which repeat, which correct, and which are more."""

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.units import DAY, WEEK
from steadycast.errors import InputError
from steadycast.io.notes import Notes
from steadycast.io.orders import are_orders
from steadycast.io.rows import Rows, merge_rows
from steadycast.io.table import quoted
from steadycast.wording import count

# Text and single precision round a value differently, without changing it.
_ROUNDING = 1e-7
# An update that gives this share of the stored rows in its span again is an export of all of it.
_SHARE_OF_AN_EXPORT = 0.75
_MOST_CANCELLED_IN_A_ROW = 3  # distinct times; more are a stretch that an export skips
_HOW_TO_REVISE = "to correct the past, give all the rows of that time and revise=True (--revise)"


def merge_values(old: Rows, new: Rows, names: list[str], revise: bool, notes: Notes) -> Rows:
    """Join rows that are one to a time. A blank never replaces a value."""
    rows = merge_rows(old, new)[0]
    again = rows.repeats()
    for name, column in zip(names, rows.columns, strict=True):
        before, now = column[again - 1], column[again]
        clash = np.abs(before - now) > _ROUNDING * np.abs(before)
        if clash.any():
            first = clash.argmax()
            if not revise:
                raise InputError(
                    f"{quoted(name)} at {rows.label(again[first])} was {before[first]:.10g}, and "
                    f"is now {now[first]:.10g}; {_HOW_TO_REVISE}."
                )
            notes.tell(f"Revised {count(clash.sum(), 'value')} of {quoted(name)}.")
        column[again - 1] = np.where(clash | np.isnan(before), now, before)
    return rows.keep(rows.changes(rows.instant))


def merge_lines(
    panel: Panel, old: Rows, new: Rows, period: Frequency | None, revise: bool, notes: Notes
) -> Rows:
    """Join rows that may share a time. One that both have counts once."""
    rows, is_new = merge_rows(old, new)
    known, numbered = ~rows.blank, _with_order_numbers(rows, is_new)
    times = rows.groups(rows.instant) if numbered is None else numbered
    stored = _shared_with(times, ~is_new)
    covered = both_have = _shared_with(times, is_new & known) & stored
    twins = _twins(rows, times, is_new, both_have)
    # A blank never replaces a value.
    repeats = twins | (is_new & ~known & stored)
    if panel.transactions:
        covered = covered | _cancelled(rows, is_new, twins, both_have)
        if period and _are_totals(new, old.wall, period):
            covered |= _shared_with(rows.groups(period.period_of(rows.wall)), is_new)
    removed = covered & ~is_new & ~repeats
    # A sum may come again as its parts, or the parts as their sum.
    signs, values = np.where(is_new, 1, -1), np.nan_to_num(rows.columns[0])
    same_sum = abs(np.bincount(times, signs * values)[times]) <= _ROUNDING * abs(values)
    lost = removed & known & ~(same_sum & (np.bincount(times, signs)[times] != 0))
    if lost.any() and not revise:
        where = rows.label(int(lost.argmax()))
        has_lines = panel.transactions and panel.survey and panel.survey.repeats
        if not (has_lines and numbered is None and _goes_on(rows, is_new, twins)):
            raise InputError(
                f"The rows for {where} differ from those given before; {_HOW_TO_REVISE}."
            )
        notes.warn(f"Added the new rows for {where} to those given before; {_HOW_TO_REVISE}.")
        return rows
    late = is_new & ~repeats & ~covered & (rows.instant < old.instant.max())
    for found, say, what in (
        (is_new & twins, notes.tell, "Counted {} once that had been given before"),
        (removed & both_have, notes.tell, "Revised {}"),
        (removed & ~both_have, notes.warn, "Removed {} that the new rows replace or lack"),
        (late & panel.transactions, notes.warn, "Added {} with an earlier date"),
    ):
        if found.any():
            counted = what.format(count(found.sum(), "row"))
            say(f"{counted}, such as that of {rows.label(int(found.argmax()))}.")
    return rows.keep(~removed & ~(is_new & repeats))


def _with_order_numbers(rows: Rows, is_new: Bools) -> Ints | None:
    """Number the groups of rows that share a series, a time and, where all have one, an order."""
    if rows.orders is None:
        return None
    orders, times = rows.orders, rows.groups(rows.instant)
    reused = (orders != 0) & np.isin(orders, np.intersect1d(orders[is_new], orders[~is_new]))
    if not are_orders(orders[reused], rows.instant[reused]):
        return None
    orders = np.where(_shared_with(times, orders == 0), 0, orders)
    # Only at the times that both have do orders need telling apart.
    both = _shared_with(times, is_new) & _shared_with(times, ~is_new)
    pairs = pl.DataFrame({"time": times[both], "order": orders[both]})
    times[both] = len(times) + pairs.to_struct().rank("dense").to_numpy()
    return times


def _goes_on(rows: Rows, is_new: Bools, twins: Bools) -> bool:
    """Tell whether the last export stopped within a day, and this one has the rest of that day."""
    instant = rows.instant
    times = np.unique(instant[~is_new])
    return bool(
        instant[is_new].min() >= times[-1]
        and np.diff(times).min(initial=WEEK) < WEEK
        and twins[~is_new & (instant == times[-1])].mean() < _SHARE_OF_AN_EXPORT
    )


def _shared_with(groups: Ints, marked: Bools) -> Bools:
    """Tell which rows are in a group with a marked one."""
    return np.bincount(groups, marked)[groups] > 0


def _twins(rows: Rows, times: Ints, is_new: Bools, among: Bools) -> Bools:
    """Pair each stored row with at most one new row that equals it, and mark both."""
    values = {str(n): pl.Series(x[among]).cast(pl.Float32) for n, x in enumerate(rows.columns)}
    table = pl.DataFrame({"time": times[among], **values, "is_new": is_new[among]})
    table = table.with_columns(copy=pl.int_range(pl.len()).over(table.columns))
    twins = np.zeros_like(among)
    twins[among] = table.drop("is_new").is_duplicated().to_numpy()
    return twins


def _cancelled(rows: Rows, is_new: Bools, twins: Bools, given: Bools) -> Bools:
    """Mark the stored orders that a second export of their span lacks. `given` are at its times.

    A list of late orders says nothing of the others, nor does an export of the times it skips.
    """
    instant = rows.instant
    if not twins.any():
        return np.zeros_like(twins)
    exported = np.unique(instant[is_new])
    inside = (instant >= instant[twins].min()) & (instant <= exported[-1])
    inside &= ~is_new & rows.spread(rows.count(is_new) > 0)
    if given[inside].mean() < _SHARE_OF_AN_EXPORT:
        return np.zeros_like(inside)
    # An export may start or stop among the orders of one time.
    lacking = np.setdiff1d(instant[inside], exported)
    holes = np.searchsorted(exported, lacking)
    skipped = lacking[np.bincount(holes)[holes] > _MOST_CANCELLED_IN_A_ROW]
    return inside & ~given & ~np.isin(instant, [*skipped, exported[0], exported[-1]])


def _are_totals(new: Rows, stored: Ints, period: Frequency) -> bool:
    """Tell whether rows are stamped with the starts of periods, where orders have times of day."""
    wall = new.wall
    at_starts = (wall == period.start_of(period.period_of(wall))) & (wall % DAY == 0)
    return bool(at_starts.all() and 2 * np.count_nonzero(stored % DAY) > len(stored))
