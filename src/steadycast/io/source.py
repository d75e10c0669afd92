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
from steadycast.io.formats.frames import import_frame
from steadycast.io.formats.output import safe_text
from steadycast.io.options import AGGREGATES, FROM_CLUSTERS, MISSING, DataOptions
from steadycast.io.table import Table, free_name, literal_name, quoted, quoted_list, unnamed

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
    if not table.frame.height:
        raise InputError("The table has no rows.")
    columns = table.frame.columns
    names = [literal_name(name) or free_name(unnamed(0), columns) for name in columns]
    if names != columns:
        table = replace(table, frame=pl.DataFrame(dict(zip(names, table.frame, strict=True))))
    limits.check_size(table.frame.height, limits.MAX_ROWS, "rows")
    return table


def read_ids(table: Table, names: list[str]) -> list[pl.Series]:
    """Return the id columns. In files, padding and the way accents are stored do not count."""
    columns = []
    for name in names:
        column = table.frame[name]
        if table.from_text:
            column = column.str.strip_chars(_PADDING)
            if column.str.len_bytes().sum() != column.str.len_chars().sum():
                column = column.str.normalize("NFC")
        elif column.dtype.is_float():
            column = column.fill_nan(None)
        if column.null_count():
            raise InputError(
                f"Column {quoted(name)}, {table.where(column.is_null().arg_max() or 0)}: the id "
                "is blank; give every row the id of its series."
            )
        columns.append(column)
    return columns
