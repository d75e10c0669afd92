"""What every reading of data shares: opening it, checking the options and parsing the ids."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.columns.levels import Level, stack_levels
from steadycast.io.formats.frames import import_frame, library_of
from steadycast.io.formats.output import safe_text
from steadycast.io.options import AGGREGATES, FROM_CLUSTERS, MISSING, DataOptions
from steadycast.io.table import Table, free_name, literal_name, quoted_list, unnamed

BLANK_ID = "(blank)"  # as spreadsheets show it; a hierarchy's sums have null
_PADDING = " \t\n\0\u00a0\u200b\u3000\ufeff"
# Each with a family that takes it.
_MODEL_SETTINGS = {
    **dict.fromkeys(["lower", "upper", "season_length", "transform", "terms", "robust"], "Blend"),
    **dict.fromkeys(["order", "seasonal_order"], "ARIMA"),
}


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def files_in(data: Any) -> tuple[str, ...]:
    """Return the full path of `data` if it is a file's, "-" for standard input, or else nothing."""
    if not is_path(data):
        return ()
    return ("-",) if data == "-" else (os.path.abspath(os.path.expanduser(data)),)


def is_array(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], dict))
    is_arrow = type(data).__module__.startswith("pyarrow") and not hasattr(data, "schema")
    return is_arrow or isinstance(data, np.ndarray | pl.Series | range)


def check_options(options: DataOptions) -> None:
    if unknown := sorted(set(options) - set(DataOptions.__annotations__)):
        if (setting := unknown[0]) in _MODEL_SETTINGS:
            raise InputError(
                f"{setting} is a setting of the model, not of the job; give "
                f"model=sc.{_MODEL_SETTINGS[setting]}({setting}={options.get(setting)!r})."
            )
        known = [name for name in DataOptions.__annotations__ if name not in FROM_CLUSTERS]
        raise InputError(
            f"There is no option {quoted_list(unknown, 'or')}; those for reading are "
            f"{', '.join(known)}."
        )
    for name, allowed in (("aggregate", AGGREGATES), ("decimal", (".", ",")), ("missing", MISSING)):
        if (value := options.get(name)) not in (None, *allowed):
            raise InputError(f"{name} is {value!r}; use one of {quoted_list(allowed, 'or')}.")


@contextmanager
def naming(data: Any, otherwise: str = "") -> Iterator[None]:
    """Start any message about this input with its name."""
    name = ("standard input" if data == "-" else os.fspath(data)) if is_path(data) else otherwise
    try:
        yield
    except InputError as error:
        error.args = (safe_text(f"{name}: {error}" if name else error),)
        raise error from None


def open_table(data: Any, options: DataOptions) -> Table:
    if is_path(data):
        from steadycast.io.formats.files import read_file

        table = read_file(data, options)
    else:
        frame, types = import_frame(data)
        table = Table(frame=frame, types=types)
        if library_of(data) == "pandas" and data.ndim > 1 and data.columns.nlevels > 1:
            table = _with_levels(table, data.columns, options)
    if not table.frame.height:
        raise InputError("The table has no rows.")
    columns = table.frame.columns
    names = [literal_name(name) or free_name(unnamed(0), columns) for name in columns]
    if names != columns:
        table = replace(table, frame=pl.DataFrame(dict(zip(names, table.frame, strict=True))))
    limits.check_size(table.frame.height, limits.MAX_ROWS, "rows")
    return table


def _with_levels(table: Table, header: Any, options: DataOptions) -> Table:
    """Read a pandas header of several levels as a file's header of several rows is."""
    plain = {str(cells): str(cells[0]) for cells in header if cells[-1] == ""}
    header = header[[str(cells) not in plain for cells in header]]
    levels = [
        Level(name and str(name), header.get_level_values(place).map(str).tolist())
        for place, name in enumerate(header.names)
    ]
    table = replace(table, frame=table.frame.rename(plain))
    return stack_levels(table, list(map(str, header)), levels, options) or table


def read_ids(table: Table, names: list[str]) -> list[pl.Series]:
    """Return the id columns, with a name for blanks.

    In files, padding and the way accents are stored do not count.
    """
    columns = []
    for name in names:
        column = table[name]
        if table.from_text:
            column = column.str.strip_chars(_PADDING)
            if column.str.len_bytes().sum() != column.str.len_chars().sum():
                column = column.str.normalize("NFC")
        elif column.dtype.is_float():
            column = column.fill_nan(None)
        if column.null_count():
            if column.dtype.is_float() and (column % 1 == 0).all():  # pandas' integers with a gap
                column = column.cast(pl.String).str.strip_suffix(".0")
            column = column.cast(pl.String).fill_null(BLANK_ID)
        columns.append(column)
    return columns
