"""Give each row of a table of past forecasts its series, its cutoff and its step."""

from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.checks.evaluate.columns import Keys, owners_of
from steadycast.core.panel import Panel
from steadycast.core.time.moments import in_zone, stamp_text
from steadycast.core.time.units import Moments
from steadycast.errors import InputError
from steadycast.io.matching import in_series
from steadycast.io.options import DataOptions
from steadycast.io.parsing.dates import choose_reading, parse_iso
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.parsing.times import read_times
from steadycast.io.rows import number_series
from steadycast.io.source import read_ids
from steadycast.io.table import Table, option, quoted, quoted_list
from steadycast.wording import count


class Places(NamedTuple):
    """One entry for each row of the table, which keeps only the rows that can be placed."""

    table: Table
    series: Ints
    cutoffs: Ints  # the position of the last row known, which may lie before the series' first
    ahead: Ints  # from 0
    issued: Ints  # orders forecasts whose cutoffs fall within one period


def place(
    table: Table, keys: Keys, values: list[str], panel: Panel, options: DataOptions
) -> Places:
    """Match the rows to the panel. Refuse a forecast that is dated at or before its cutoff."""
    dated = panel.calendar.kind != "number"
    for name in filter(None, (keys.time, keys.cutoff)):
        if table.frame[name].null_count() or table.from_text:  # Drops footers and empty rows.
            table = read_times(table, name, values, _format(table, name, options), dated)[0]
    table, series = _with_series(table, keys, panel)
    times = _moments(table, keys.time, series, panel, options)
    positions, on_grid = panel.calendar.match(series, times)
    if not on_grid.all():
        row = int(on_grid.argmin())
        raise InputError(
            f"{table.where(row).capitalize()}: {_text(times, row)} is not a period of the actual "
            f"values{in_series(panel, series[row])}, the nearest being "
            f"{panel.calendar.text(series[row], positions[row])}; give both at one frequency, if "
            f"need be with {option('freq')}."
        )
    if keys.cutoff is not None:
        given = _moments(table, keys.cutoff, series, panel, options)
        table, cutoffs = _cutoffs(table, panel, series, given, times, positions)
        issued = given.instant
    elif keys.step is not None:
        issued = cutoffs = positions - _steps(table, keys.step)
    else:
        firsts = np.full(len(panel), positions.max())
        np.minimum.at(firsts, series, positions)
        issued = cutoffs = firsts[series] - 1
        table = table.noting(
            "There is no cutoff column, so each series' rows are taken as one forecast, made just "
            f"before the first of them; otherwise name it with {option('cutoff')}."
        )
    if (early := positions <= cutoffs).any():
        row = int(early.argmax())
        raise InputError(
            f"{table.where(row).capitalize()}: the forecast for {_text(times, row)}"
            f"{in_series(panel, series[row])} is dated at or before its cutoff, "
            f"{panel.calendar.text(series[row], cutoffs[row])} ({count(int(early.sum()), 'row')} "
            "in all). A cutoff is the last time whose value was known; correct it, or delete the "
            "fitted values."
        )
    return Places(table, series, cutoffs, positions - cutoffs - 1, issued)


def _with_series(table: Table, keys: Keys, panel: Panel) -> tuple[Table, Ints]:
    """Return the rows of series that have actual values, and the series of each."""
    if not keys.ids:
        return table, np.zeros(table.frame.height, dtype=np.int64)
    distinct, runs, lengths = number_series(read_ids(table, keys.ids))
    owners = owners_of(panel, distinct)
    if not (unknown := owners < 0).any():
        return table, np.repeat(owners[runs], lengths)
    labels = ["/".join(map(str, key)) for key in pl.DataFrame(distinct).filter(unknown).rows()]
    if unknown.all():
        known = quoted_list(map(panel.label, range(min(len(panel), 3))))
        raise InputError(
            f"The forecasts are for {quoted_list(labels[:3])}, but the actual values are for "
            f"{known}; give both the same ids."
        )
    series = np.repeat(owners[runs], lengths)
    note = f"Skipped {count(len(labels), 'series')} without actual values: {quoted_list(labels)}."
    return table.keep(series >= 0).noting(note), series[series >= 0]


def _format(table: Table, name: str, options: DataOptions) -> str | None:
    """Return the date format, unless it is there for the other table's sake."""
    column, given = table.frame[name], options.get("date_format")
    return None if given and column.dtype == pl.String and parse_iso(column) else given


def _moments(table: Table, name: str, series: Ints, panel: Panel, options: DataOptions) -> Moments:
    """Read a column of times. Ambiguous dates are read as they best fit the actual values."""
    calendar = panel.calendar
    dated = calendar.kind != "number"
    readings = read_times(table, name, [], _format(table, name, options), dated)[1]
    if (readings[0].moments.kind != "number") != dated:
        wanted = "dates" if dated else "whole numbers"
        raise InputError(
            f"Column {quoted(name)} must hold {wanted}, as the actual values' times do."
        )

    def landings(moments: Moments) -> float:
        own = in_zone(moments, calendar.zone)
        positions = calendar.nearest(series, own)
        inside = (positions >= -1) & (positions < panel.lengths[series])
        exact = calendar.stamps(series, positions) == calendar.own_stamps(series, own)
        return float(inside.sum() + exact.sum()) / max(np.ptp(positions) / len(positions), 1.0)

    return in_zone(choose_reading(readings, landings, table.frame[name]).moments, calendar.zone)


def _cutoffs(
    table: Table, panel: Panel, series: Ints, given: Moments, times: Moments, positions: Ints
) -> tuple[Table, Ints]:
    """Return the position of the last period that is dated at or before each cutoff."""
    calendar = panel.calendar
    nearest, names_it = calendar.match(series, given)
    gap = calendar.own_stamps(series, given) - calendar.stamps(series, nearest)
    if not gap.any():
        return table, nearest
    # The table may date a period by its first day where the actual values use its last.
    offset = calendar.own_stamps(series, times) - calendar.stamps(series, positions)
    cutoffs = nearest - ((gap < 0) & ~(names_it & (offset < 0)))
    if (between := (gap != 0) & (offset == 0)).any():
        row = int(between.argmax())
        table = table.noting(
            f"Cutoffs such as {_text(given, row)} fall between the dates of the actual values; "
            f"those up to {calendar.text(series[row], cutoffs[row])} count as known there."
        )
    return table, cutoffs


def _steps(table: Table, name: str) -> Ints:
    steps = parse_numbers(table, name, None)[0]
    if (bad := ~(np.abs(steps) < 2**31) | (steps != np.rint(steps))).any():
        raise InputError(
            f"Column {quoted(name)}, {table.where(int(bad.argmax()))}: a step is a whole number of "
            "periods after the cutoff; correct it, or add a cutoff column."
        )
    return steps.astype(np.int64)


def _text(moments: Moments, row: int) -> str:
    return stamp_text(moments.wall[row], moments.kind)
