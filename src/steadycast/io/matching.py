"""Matching a table's rows to the series and calendars of a panel."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.frequency import Frequency, parse_frequency
from steadycast.core.time.moments import in_zone
from steadycast.core.time.units import NUMBERS, Moments
from steadycast.errors import InputError
from steadycast.io.assembly import snap_to_periods
from steadycast.io.options import DataOptions
from steadycast.io.orders import as_numbers
from steadycast.io.parsing.dates import choose_reading, parse_iso
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.parsing.times import read_times
from steadycast.io.rows import Rows, settle_repeats, sort_rows
from steadycast.io.source import read_ids
from steadycast.io.table import Table, quoted
from steadycast.io.weeks import renumbered


@dataclass(frozen=True)
class Placed:
    """Rows matched to a panel's series and positions."""

    series: Ints
    positions: Ints
    values: Floats  # (rows, columns)


def in_series(panel: Panel, series: int) -> str:
    return f" in series {quoted(panel.label(series))}" if panel.ids else ""


def parse_rows(
    panel: Panel,
    table: Table,
    time: str,
    ids: list[str],
    names: list[str],
    options: DataOptions,
    notes: list[str],
) -> tuple[Rows, Ints]:
    """Return a table's sorted rows, and the panel's series for each of their ids (-1 for none).

    Ambiguous dates are read in the way that fills most of the periods that come next.
    """
    calendar, date_format = panel.calendar, options.get("date_format")
    column = table.frame[time]
    if date_format and column.dtype == pl.String and parse_iso(column):
        date_format = None  # a plan need not share the history's odd format
    n_notes = len(table.notes)
    table, readings = read_times(table, time, names, date_format, calendar.kind != "number")
    notes += table.notes[n_notes:]
    if (readings[0].moments.kind == "number") != (calendar.kind == "number"):
        wanted = "whole numbers" if calendar.kind == "number" else "dates"
        raise InputError(f"Column {quoted(time)} must hold {wanted}, as the series' times are.")
    keys, reach = read_ids(table, ids), table.frame.height

    def landings(moments: Moments) -> float:
        series = (
            series_of(panel, keys) if keys else np.full(table.frame.height, panel.lengths.argmax())
        )
        known = series >= 0
        positions, on_grid = calendar.match(
            series[known], in_zone(moments, calendar.zone).take(known)
        )
        ahead = positions - panel.lengths[series[known]]
        exact = calendar.stamps(series[known], positions) == moments.wall[known]
        landed = on_grid & (ahead >= 0) & (ahead < reach)
        periods = series[known] * reach + ahead
        # Any day of a month lands on it; the series' own day counts twice.
        score = len(np.unique(periods[landed])) + int(np.sum(landed & exact))
        # Rows that repeat or correct the past land nowhere, but have the series' own dates.
        return 2 * score + 0.5 if exact.all() and not panel.transactions else score

    reading = choose_reading(readings, landings, table.frame[time])
    columns = []
    for name in names:
        values, remarks = parse_numbers(table, name, options.get("decimal"))
        columns.append(values)
        notes += remarks
    numbered = panel.held and panel.held.order_name and table.find(panel.held.order_name)
    orders = pl.Series(as_numbers(table.frame[numbered])) if numbered else None
    rows = sort_rows(keys, in_zone(reading.moments, calendar.zone), columns, orders)
    rows = renumbered(replace(rows, long_years=reading.long_years), panel.long_years)
    return rows, owners_of(panel, rows)


def owners_of(panel: Panel, rows: Rows) -> Ints:
    """Return the panel's series for each of the rows' series, or -1 for none."""
    return series_of(panel, rows.keys) if rows.keys else np.zeros(rows.n_series, dtype=np.int64)


def grouping_of(panel: Panel, options: DataOptions) -> Frequency | None:
    """Return the periods into which these options combine rows, if they do."""
    if (freq := options.get("freq")) is None or not options.get("aggregate"):
        return None
    period = parse_frequency(freq)
    return period if (period.unit == NUMBERS) == (panel.calendar.kind == "number") else None


def off_calendar(panel: Panel, rows: Rows, owners: Ints) -> Bools:
    """Tell which series have a time that is no period of the panel's, or two in one period."""
    times = rows.distinct()
    series = times.spread(np.where(owners < 0, panel.lengths.argmax(), owners))
    positions, on_grid = panel.calendar.match(series, times.moments)
    return ~(times.each(np.logical_and, on_grid) & times.steps(positions, None)[1])


def group_rows(
    panel: Panel, rows: Rows, owners: Ints, options: DataOptions, notes: list[str], has_target: bool
) -> Rows:
    """Combine the rows that share a time or a period, as `options` say."""
    if period := grouping_of(panel, options):
        rows = snap_to_periods(rows, off_calendar(panel, rows, owners), period)
    return settle_repeats(rows, options.get("aggregate"), notes, has_target=has_target)


def series_of(panel: Panel, keys: list[pl.Series]) -> Ints:
    """Match ids across types, such as a frame's 7 and a file's "7"."""
    ours, theirs = {}, {}
    for place, (own, key) in enumerate(zip(panel.id_columns, keys, strict=True)):
        common: pl.DataType = own.dtype if own.dtype == key.dtype else pl.String()
        if (
            own.dtype != key.dtype
            and own.dtype.is_numeric()
            and (key.dtype.is_float() or own.dtype.is_float())
        ):
            common = pl.Float64()
        ours[str(place)], theirs[str(place)] = own.cast(common), key.cast(common, strict=False)
    joined = pl.DataFrame(theirs).join(
        pl.DataFrame(ours).with_row_index(), list(ours), "left", maintain_order="left"
    )
    return joined["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def place_rows(panel: Panel, rows: Rows, series: Ints, picked: Ints) -> tuple[Placed, Bools]:
    moments = rows.moments.take(picked)
    positions, on_grid = panel.calendar.match(series, moments)
    return Placed(series, positions, np.column_stack(rows.columns)[picked]), on_grid


def refuse_shared_periods(panel: Panel, rows: Placed) -> None:
    shared = (np.diff(rows.positions) == 0) & (np.diff(rows.series) == 0)
    if shared.any():
        series, position = rows.series[shared.argmax()], rows.positions[shared.argmax()]
        raise InputError(
            f"The period of {panel.calendar.text(series, position)}{in_series(panel, series)} "
            "appears more than once; give one row per period."
        )
