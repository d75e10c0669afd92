"""The one reader behind every job."""

import sys
import traceback
import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from steadycast.core import limits
from steadycast.core.export import describe_type
from steadycast.core.panel import TIME, Panel
from steadycast.core.time.frequency import Frequency, parse_frequency
from steadycast.core.time.intake import Survey
from steadycast.core.time.units import NUMBERS, Moments
from steadycast.errors import InputError, LeftOutWarning
from steadycast.io.bounds import bounds_of, within
from steadycast.io.columns.roles import Roles, assign_roles
from steadycast.io.description import describe, remarks
from steadycast.io.formats.frames import library_of
from steadycast.io.labels import find_labels, indicator_names, with_indicators
from steadycast.io.matching import rows_in
from steadycast.io.notes import Notes
from steadycast.io.options import DataOptions, frequency_of, remembered
from steadycast.io.orders import order_column
from steadycast.io.parsing.dates import Reading, choose_reading, regularity
from steadycast.io.parsing.numbers import parse_columns
from steadycast.io.parsing.times import drop_summaries, read_times
from steadycast.io.periods import to_panel
from steadycast.io.rows import Rows
from steadycast.io.source import (
    BLANK_ID,
    check_options,
    is_array,
    is_path,
    naming,
    open_table,
    read_ids,
)
from steadycast.io.survey import survey_rows
from steadycast.io.table import Table, free_name, is_unnamed, quoted_list
from steadycast.parallel import refuse_after_fork, thread_count

# The options that later rows and future regressors are read with too.
_REMEMBERED = ("encoding", "date_format", "decimal", "aggregate", "missing")


def read(path: Any, *, threads: int | None = None, **options: Unpack[DataOptions]) -> Any:
    """Read data as every job does, and return it as a tidy table.

    Parameters
    ----------
    path
        A CSV, TSV, JSON, Excel or Parquet file (it may be zipped, and "-" is standard input), a
        pandas, Polars or PyArrow frame, a pandas Series or a 1-D array.
    threads
        As every job takes it. Reading runs on Polars' threads, which `POLARS_MAX_THREADS` limits.
    time, target, id
        Column names, needed only where the choice is not plain. `id` may be several columns.
        Several targets, or "*" for every column of numbers, each become a series.
    regressors
        Columns to keep beside the target.
    freq
        The frequency, such as "M", "W", "B" or "15min", if the dates do not show it. Dates that
        are not on it move to the start of their period.
    sheet
        A workbook's sheet, a zip's file or a key in JSON: its name, or its number counting from 1.
    encoding
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    date_format
        A `strptime` pattern such as "%d/%m/%Y", for dates that are ambiguous or unusual.
    decimal
        The decimal mark, "." or ",", for numbers such as 1.234 that are ambiguous.
    aggregate
        How to combine rows with the same time: "sum", "mean", "median", "min", "max", "first"
        or "last". Without it they are refused. With `freq` it groups rows into longer periods,
        and an unfinished first or last period is left out, with a warning.
    missing
        What a period without a row is: "zero" or "gap". By default it is zero only for
        transactions: rows that are summed, and that come at uneven times or repeat a time.
    since, as_of
        The first and the last day that the data covers. Rows beyond them are left out, and every
        series is forecast from `as_of`. For transactions it is by default the last row's day.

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
    thread_count(threads)
    panel = load_panel(path, **options)
    if panel is not path:
        panel.report_failures({})
    rows = np.flatnonzero(panel.rows_given)
    series = np.arange(len(panel)).repeat(panel.lengths)[rows]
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
    refuse_after_fork()
    check_options(options)
    if isinstance(data, Panel):
        return data
    if is_array(data):
        return _from_array(data, options)
    with naming(data):
        table, roles, labels, given, how, rows, notes = _parse(data, options)
        # Statistics offices print "..." for periods not yet published.
        padded = table.was_wide or (table.from_text and table[roles.target][-1] == "...")
        panel = to_panel(rows, [roles.target, *roles.regressors], given, options, padded, notes)
    cells = table[roles.target]
    signed = cells.dtype == pl.String and cells.str.contains("%", literal=True).any()
    notes.tell(*remarks(panel, table, roles, labels))
    blank = [key.name for key in rows.keys if key.dtype == pl.String and (key == BLANK_ID).any()]
    if blank:
        notes.warn(f"Rows without {quoted_list(blank, 'or')} are kept under the id {BLANK_ID!r}.")
    if notes.cautions:
        warnings.warn(" ".join(notes.cautions), LeftOutWarning, stacklevel=_callers_level())
    library = "polars" if is_path(data) else library_of(data)
    time_name = "ds" if roles.time is None or is_unnamed(roles.time) else roles.time
    typed = [name for name in roles.ids if name in table.types and name not in blank]
    types = {name: describe_type(table.types[name], library) for name in typed}
    if roles.time in table.types and _kind_of(table[roles.time].dtype) == panel.calendar.kind:
        types[time_name] = describe_type(table.types[roles.time], library)
    return replace(
        panel,
        time_name=time_name,
        library=library,
        column_types=types,
        description=describe(panel, table, roles, labels, how),
        labels=labels,
        notes=tuple(notes.all),
        percent=signed or "%" in roles.target,
        options=remembered(options, *_REMEMBERED),
    )


def _kind_of(dtype: pl.DataType) -> str:
    """Name the kind of calendar whose times have this type."""
    return "number" if dtype.is_integer() or dtype.is_decimal() else type(dtype).__name__.lower()


def survey_of(data: Any, **options: Unpack[DataOptions]) -> Survey | None:
    """Survey a partition that holds whole series. Jobs take the merged surveys as `survey=`."""
    check_options(options)
    rows = _parse(data, options).rows
    return survey_rows(within(rows, bounds_of(options, rows.moments), []))


def _callers_level() -> int:
    """Return the `stacklevel` that points a warning at the user's own line."""
    for level, (frame, _) in enumerate(traceback.walk_stack(sys._getframe())):
        if not frame.f_globals.get("__name__", "").startswith("steadycast."):
            return level
    return 1


def _from_array(data: Any, options: DataOptions) -> Panel:
    if named := [key for key in ("time", "target", "id", "regressors") if options.get(key)]:
        raise InputError(
            f"An array has no columns for {quoted_list(named, 'or')} to name; give a frame."
        )
    panel = Panel.from_arrays(data)
    if options.get("since") is not None or options.get("as_of") is not None:
        panel = load_panel(read(panel).drop("unique_id"), **(options | {"freq": None}))
    if (freq := options.get("freq")) is None:
        return panel
    seasons = np.array([parse_frequency(freq).seasons])
    return replace(panel, calendar=replace(panel.calendar, seasons=seasons))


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
    reading = choose_reading(readings, lambda m: regularity(m, given), table[roles.time])
    return drop_summaries(table, reading, roles.ids)


class _Parsed(NamedTuple):
    table: Table
    roles: Roles  # with an indicator in place of each text regressor
    labels: dict[str, list[str]]
    given: Frequency | None
    how: str  # the dates were read
    rows: Rows
    notes: Notes


def _parse(data: Any, options: DataOptions) -> _Parsed:
    given = frequency_of(options)
    table, roles = assign_roles(open_table(data, options), options)
    if given is None and (period := getattr(table.types.get(roles.time or ""), "freq", None)):
        given = parse_frequency(period)  # a pandas Period knows its own
    table, reading = _times(table, roles, options, given)
    if (labels := options.get("labels")) is None:
        labels = find_labels(table, roles.regressors, options.get("decimal"))
    table = with_indicators(table, labels)
    roles = replace(roles, regressors=indicator_names(roles.regressors, labels))
    limits.check_size(len(roles.regressors), limits.MAX_REGRESSORS, "regressors")
    notes, names = Notes(list(table.notes)), [roles.target, *roles.regressors]
    columns = parse_columns(table, names, options.get("decimal"), notes.all)
    orders = order_column(table, roles, reading.moments) if options.get("aggregate") else ""
    rows = rows_in(table, read_ids(table, roles.ids), reading, columns, orders)
    return _Parsed(table, roles, labels, given, reading.how, rows, notes)
