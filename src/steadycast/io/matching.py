"""Matching a table's rows to the series and calendars of a panel."""

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import in_zone
from steadycast.core.time.units import Moments
from steadycast.errors import InputError
from steadycast.io.options import DataOptions, frequency_of
from steadycast.io.orders import as_numbers
from steadycast.io.parsing.dates import Reading, choose_reading, parse_iso
from steadycast.io.parsing.numbers import parse_columns
from steadycast.io.parsing.times import read_times
from steadycast.io.rows import Rows, places_among, sort_rows
from steadycast.io.source import read_ids
from steadycast.io.table import Table, quoted
from steadycast.io.time.inference import is_step
from steadycast.io.weeks import renumbered


def in_series(panel: Panel, series: int) -> str:
    return f" in series {quoted(panel.label(series))}" if panel.ids else ""


def rows_in(
    table: Table, ids: list[pl.Series], reading: Reading, columns: list[Floats], order_name: str
) -> Rows:
    """Return a table's sorted rows, from its parsed columns."""
    moments, orders = reading.moments, as_numbers(table[order_name]) if order_name else None
    offsets = np.array([0, table.frame.height])
    return sort_rows(
        ids, Rows(moments, offsets, [], columns, orders, order_name, reading.long_years)
    )


def parse_rows(
    panel: Panel,
    table: Table,
    time: str,
    ids: list[str],
    names: list[str],
    options: DataOptions,
    notes: list[str],
) -> Rows:
    """Return a table's sorted rows.

    Ambiguous dates are read in the way that fills most of the periods that come next.
    """
    calendar, date_format = panel.calendar, options.get("date_format")
    column = table[time]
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
        series = series_of(panel, keys) if keys else np.full(reach, panel.lengths.argmax())
        series, moments = series[series >= 0], moments.take(series >= 0)
        positions, on_grid = calendar.match(series, in_zone(moments, calendar.zone))
        ahead = positions - panel.lengths[series]
        exact = calendar.stamps(series, positions) == moments.wall
        landed = on_grid & (ahead >= 0) & (ahead < reach)
        # Any day of a month lands on it; the series' own day counts twice.
        score = len(np.unique((series * reach + ahead)[landed])) + np.sum(landed & exact)
        # Rows that repeat or correct the past land nowhere, but have the series' own dates.
        return 2 * score + 0.5 if exact.all() and not panel.transactions else score

    reading = choose_reading(readings, landings, table[time])
    columns = parse_columns(table, names, options.get("decimal"), notes)
    numbered = panel.held and panel.held.order_name and table.find(panel.held.order_name)
    reading = reading._replace(moments=in_zone(reading.moments, calendar.zone))
    return renumbered(rows_in(table, keys, reading, columns, numbered or ""), panel.long_years)


def owners_of(panel: Panel, rows: Rows) -> Ints:
    """Return the panel's series for each of the rows' series, or -1 for none."""
    return series_of(panel, rows.keys) if rows.keys else np.zeros(rows.n_series, dtype=np.int64)


def grouping_of(panel: Panel, options: DataOptions) -> Frequency | None:
    """Return the periods into which these options combine rows, if they do."""
    period = frequency_of(options) if options.get("aggregate") else None
    return period if period and is_step(period, panel.calendar.kind) else None


def series_of(panel: Panel, keys: list[pl.Series]) -> Ints:
    """Match ids across types, such as a frame's 7 and a file's "7". No ids match a lone series."""
    pairs = list(zip(panel.id_columns, keys, strict=True))
    if all(own.equals(key, check_dtypes=True, null_equal=False) for own, key in pairs):
        return np.arange(len(panel))
    ours, theirs = {}, {}
    for own, key in pairs:
        common: pl.DataType = own.dtype if own.dtype == key.dtype else pl.String()
        if own.dtype.is_float() or (own.dtype.is_numeric() and key.dtype.is_float()):
            common = pl.Float64()
        ours[own.name], theirs[own.name] = own.cast(common), key.cast(common, strict=False)
    return places_among(pl.DataFrame(ours), pl.DataFrame(theirs))
