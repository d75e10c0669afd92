"""Give each row of a table of past forecasts its series, its cutoff and its step."""

from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.checks.evaluate.columns import Keys, owners_of
from steadycast.core.limits import MAX_SPAN
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import ORIGIN, UNIT, Calendar
from steadycast.core.time.days import first_day_of, month_of, weekday_of
from steadycast.core.time.moments import in_zone, stamp_text
from steadycast.core.time.units import DAY, DAYS, LAST_WEEKDAY, MINUTE, MONTH_END, MONTHS, Moments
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

_WEEKS_END_ON = (4, 5)  # Friday and Saturday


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
        table, cutoffs = _cutoffs(table, panel, series, given, times)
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
        known = quoted_list(map(panel.label, range(len(panel))))
        raise InputError(
            f"The forecasts are for {quoted_list(labels)}, but the actual values are for "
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
    table: Table, panel: Panel, series: Ints, given: Moments, times: Moments
) -> tuple[Table, Ints]:
    """Return the position of the last period that was known at each cutoff.

    Cutoffs either all name periods, as the table's other times do, or are the dates on which the
    forecasts were made. On such a date only the periods that have ended are known.
    """
    calendar = panel.calendar
    nearest, names_it = calendar.match(series, given)
    stamps = calendar.own_stamps(series, given)
    gap = stamps - calendar.stamps(series, nearest)
    if calendar.kind == "number" or not gap.any():
        return table, nearest - (gap < 0)
    # The table may date a period by its first day where the actual values use its last.
    monthly = calendar.grids[series, UNIT] == MONTHS
    alike = _into_period(given.wall, monthly) == _into_period(times.wall, monthly)
    if ((gap == 0) | (names_it & alike)).all():
        return table, nearest
    # For periods of whole days, a date covers its day, and 23:59 its minute.
    in_days = calendar.grids[series, UNIT] <= DAYS
    covered = stamps + np.where(stamps % DAY == 0, DAY, MINUTE) * in_days
    cutoffs = nearest - (_ends(calendar, series, nearest) > covered)
    cutoffs -= _ends(calendar, series, cutoffs) > covered
    if (inside := _ends(calendar, series, cutoffs) < covered - MINUTE * in_days).any():
        row = int(inside.argmax())
        table = table.noting(
            f"Cutoffs such as {_text(given, row)} fall inside a period, so only the periods up to "
            f"{calendar.text(series[row], cutoffs[row])} count as known there."
        )
    return table, cutoffs


def _into_period(stamps: Ints, monthly: Bools) -> Ints:
    """Return how long after the start of its month, or else of its day, each stamp lies."""
    return stamps - DAY * np.where(monthly, first_day_of(month_of(stamps // DAY)), stamps // DAY)


def _ends(calendar: Calendar, series: Ints, positions: Ints) -> Ints:
    """Return the first moment after each period.

    A period is dated by its start, unless by the end of a month, or by a Friday or Saturday. A
    Sunday may start a week or end it; taking it for the start lets nobody see ahead.
    """
    own, following = (calendar.stamps(series, positions + ahead) for ahead in (0, 1))
    unit, step, anchor = calendar.grids[series, :ORIGIN].T
    day = own // DAY
    closes_week = (step == 1) | np.isin(weekday_of(day), _WEEKS_END_ON)
    closes = np.where(unit == MONTHS, np.isin(anchor, (MONTH_END, LAST_WEEKDAY)), closes_week)
    in_days = np.where(closes, day + 1, following // DAY) * DAY
    return np.where(unit <= DAYS, in_days, np.minimum(own + step, following))


def _steps(table: Table, name: str) -> Ints:
    steps = parse_numbers(table, name, None)[0]
    if (bad := ~(np.abs(steps) <= MAX_SPAN) | (steps != np.rint(steps))).any():
        raise InputError(
            f"Column {quoted(name)}, {table.where(int(bad.argmax()))}: a step is a whole number of "
            "periods after the cutoff; correct it, or add a cutoff column."
        )
    return steps.astype(np.int64)


def _text(moments: Moments, row: int) -> str:
    return stamp_text(moments.wall[row], moments.kind)
