"""The one reader behind every job."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.core.export import describe_type
from steadycast.core.panel import NO_VALUES, TIME, Panel
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.frequency import Frequency, parse_frequency
from steadycast.core.time.units import NUMBERS, Moments
from steadycast.errors import InputError
from steadycast.io.appending import append_rows
from steadycast.io.assembly import assemble, find_calendar, snap_to_periods
from steadycast.io.columns.roles import Roles, assign_roles
from steadycast.io.description import describe, remarks
from steadycast.io.formats.frames import library_of
from steadycast.io.future import load_future
from steadycast.io.options import DataOptions
from steadycast.io.parsing.dates import Reading, choose_reading, regularity
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.parsing.times import drop_summaries, read_times
from steadycast.io.rows import Rows, settle_repeats, sort_rows
from steadycast.io.source import check_options, is_array, is_path, naming, open_table, read_ids
from steadycast.io.table import Table, free_name, is_unnamed, quoted_list
from steadycast.io.time.inference import IRREGULAR

__all__ = ["append_rows", "load_future", "load_panel", "read"]

# The options that later rows and future regressors are read with too.
_REMEMBERED = ("encoding", "date_format", "decimal", "aggregate")


def read(path: Any, **options: Unpack[DataOptions]) -> Any:
    """Read data as every job does, and return it as a tidy table.

    Parameters
    ----------
    path
        A CSV, TSV, Excel or Parquet file (text may be gzipped, and "-" is standard input), a
        pandas, Polars or PyArrow frame, a pandas Series or a 1-D array.
    time, target, id
        Column names, needed only where the choice is not plain. `id` may be several columns.
        Several targets, or "*" for every column of numbers, each become a series.
    regressors
        Columns to keep beside the target.
    freq
        The frequency, such as "M", "W", "B" or "15min", if the dates do not show it. Dates that
        are not on it move to the start of their period.
    sheet
        An Excel sheet's name, or its number counting from 1.
    encoding
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    date_format
        A `strptime` pattern such as "%d/%m/%Y", for dates that are ambiguous or unusual.
    decimal
        The decimal mark, "." or ",", for numbers such as 1.234 that are ambiguous.
    aggregate
        How to combine rows with the same time: "sum", "mean", "median", "min", "max", "first"
        or "last". Without it they are refused.

    Returns
    -------
    frame
        `unique_id`, `ds`, `y` and the regressors, sorted by id and time. Several id columns are
        joined with "/", and a lone series is named after its target.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.read("examples/stores.csv").row(0)
    ('east', datetime.date(2017, 1, 1), 245.3)
    """
    panel = load_panel(path, **options)
    if panel is not path:
        panel.report_failures({})
    series = np.repeat(np.arange(len(panel)), panel.lengths)
    rows = np.arange(len(series)) if panel.has_row is None else np.flatnonzero(panel.has_row)
    series = series[rows]
    columns = {TIME: rows - panel.offsets[series], "y": panel.values[rows]}
    for name, values in zip(panel.regressor_names, panel.regressors[rows].T, strict=True):
        columns[free_name(name, ["unique_id", "ds", "y"])] = values
    types = {"ds": panel.column_types.get(panel.time_name)}
    if len(panel.ids) == 1:
        ids, types["unique_id"] = panel.ids[0], panel.column_types.get(panel.id_names[0])
    else:
        ids = np.array([panel.label(series) for series in range(len(panel))])
    tidy = replace(panel, ids=(ids,), id_names=("unique_id",), time_name="ds", column_types=types)
    return tidy.export(tidy.table(series, columns))


def load_panel(data: Any, **options: Unpack[DataOptions]) -> Panel:
    """Read whatever `read` does into a panel. A panel passes through."""
    check_options(options)
    if isinstance(data, Panel):
        return data
    freq = options.get("freq")
    given = None if freq is None else parse_frequency(freq)
    if is_array(data):
        return _from_array(data, options, given)
    with naming(data):
        table, roles = assign_roles(open_table(data, options), options)
        if given is None and (period := getattr(table.types.get(roles.time or ""), "freq", None)):
            given = parse_frequency(period)  # a pandas Period knows its own
        table, reading = _times(table, roles, options, given)
        rows, notes = _parse(table, roles, reading, options)
        rows, calendar, fit = _find_calendar(rows, given, options.get("aggregate"), notes)
        # Statistics offices print "..." for periods not yet published.
        padded = table.was_wide or (table.from_text and table.frame[roles.target][-1] == "...")
        panel = assemble(rows, calendar, fit, [roles.target, *roles.regressors], padded)
        panel.require_survivor(panel.problems)
    notes += remarks(panel, table, roles, rows)
    if table.was_wide:
        panel = _without_empty_series(panel, notes)
    library = "polars" if is_path(data) else library_of(data)
    time_name = "ds" if roles.time is None or is_unnamed(roles.time) else roles.time
    types = {n: describe_type(table.types[n], library) for n in roles.ids if n in table.types}
    if roles.time in table.types:
        dtype = table.frame[roles.time].dtype
        kind = "number" if dtype.is_integer() else dtype.base_type().__name__.lower()
        if kind == calendar.kind:
            types[time_name] = describe_type(table.types[roles.time], library)
    remembered = {key: value for key, value in options.items() if key in _REMEMBERED}
    return replace(
        panel,
        time_name=time_name,
        library=library,
        column_types=types,
        description=describe(panel, table, roles, reading.how),
        notes=tuple(notes),
        options=remembered
        | {"freq": None if freq is None else str(getattr(freq, "freqstr", freq))},
    )


def _without_empty_series(panel: Panel, notes: list[str]) -> Panel:
    """In a wide layout an empty column is a placeholder, not a series that failed."""
    empty = [series for series, reason in panel.problems.items() if reason == NO_VALUES]
    if not empty:
        return panel
    notes.append(f"Skipped series without values: {quoted_list(map(panel.label, empty))}.")
    return replace(panel.take(np.delete(np.arange(len(panel)), empty)), has_row=panel.has_row)


def _from_array(data: Any, options: DataOptions, given: Frequency | None) -> Panel:
    if named := [key for key in ("time", "target", "id", "regressors") if options.get(key)]:
        raise InputError(
            f"An array has no columns for {quoted_list(named, 'or')} to name; give a frame."
        )
    panel = Panel.from_arrays(data)
    if given is None:
        return panel
    return replace(panel, calendar=replace(panel.calendar, seasons=np.array([given.seasons])))


def _times(
    table: Table, roles: Roles, options: DataOptions, given: Frequency | None
) -> tuple[Table, Reading]:
    if roles.time is None:
        count = pl.int_range(pl.len())
        order = (
            table.frame.select(count.over(roles.ids) if roles.ids else count).to_series().to_numpy()
        )
        return table, Reading(Moments(order, order, "number"))
    dated = False if given and given.unit == NUMBERS else None
    table, readings = read_times(
        table, roles.time, [roles.target], options.get("date_format"), dated
    )
    reading = choose_reading(readings, lambda m: regularity(m, given), table.frame[roles.time])
    return drop_summaries(table, reading, roles.ids)


def _parse(
    table: Table, roles: Roles, reading: Reading, options: DataOptions
) -> tuple[Rows, list[str]]:
    columns, notes = [], list(table.notes)
    for name in [roles.target, *roles.regressors]:
        values, remarks = parse_numbers(table, name, options.get("decimal"))
        columns.append(values)
        notes += remarks
    return sort_rows(read_ids(table, roles.ids), reading.moments, columns), notes


def _find_calendar(
    rows: Rows, given: Frequency | None, aggregate: str | None, notes: list[str]
) -> tuple[Rows, Calendar, Ints]:
    rows = settle_repeats(rows, aggregate, notes)
    calendar, fit = find_calendar(rows.runs, given)
    off_grid = fit == IRREGULAR
    if given and off_grid.any() and (given.unit == NUMBERS) == (calendar.kind == "number"):
        notes.append(
            f"Moved the times of {off_grid.sum():,} series onto their periods ({given.name}); "
            "check that the first and last periods are complete."
        )
        rows = settle_repeats(snap_to_periods(rows, off_grid, given), aggregate, notes, given)
        calendar, fit = find_calendar(rows.runs, given)
    return rows, calendar, fit
