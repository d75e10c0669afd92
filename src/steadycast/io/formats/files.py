"""A file, or standard input, to a table. The content tells the format, not the name."""

import io
import os
import sys
from dataclasses import replace

import polars as pl

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.formats.archives import GZIP, ZIP, capped, from_gzip, from_zip
from steadycast.io.formats.delimited import read_grid, to_utf8
from steadycast.io.formats.output import SAVED_MODEL
from steadycast.io.formats.records import is_json, read_json
from steadycast.io.formats.stacked import choose_table
from steadycast.io.options import DataOptions
from steadycast.io.table import Table, cause

_PARQUET, _WORKBOOKS = b"PAR1", (*ZIP, b"\xd0\xcf\x11\xe0")


def read_file(path: str | os.PathLike[str], options: DataOptions) -> Table:
    raw, sheet, notes = _content(path), options.get("sheet"), list[str]()
    if raw.startswith(ZIP):
        raw, sheet = from_zip(raw, sheet, notes)
    if raw.startswith(GZIP):
        raw = from_gzip(raw)
    table = _table(raw, options | {"sheet": sheet}, notes)
    return replace(table, notes=(*notes, *table.notes))


def _table(raw: bytes, options: DataOptions, notes: list[str]) -> Table:
    if raw.startswith(SAVED_MODEL):
        raise InputError("It is a saved model, not data; see sc.load, `forecast` and `update`.")
    if raw.startswith(_PARQUET):
        return _parquet(raw)
    if raw.startswith(_WORKBOOKS):
        from steadycast.io.formats.excel import read_workbook

        return read_workbook(raw, options, notes)
    text = to_utf8(raw, options.get("encoding"), notes)
    if is_json(text):
        return read_json(text, options.get("sheet"), notes)
    grid, separator = read_grid(text)
    return replace(choose_table(grid, options), separator=separator)


def _content(path: str | os.PathLike[str]) -> bytes:
    try:
        if path == "-":
            raw = capped(sys.stdin.buffer)
        else:
            path = os.path.expanduser(path)
            limits.check_size(os.path.getsize(path), limits.MAX_FILE_BYTES, "bytes")
            with open(path, "rb") as file:
                raw = file.read() if os.path.isfile(path) else capped(file)  # A pipe has no size.
    except FileNotFoundError:
        raise InputError("There is no such file; check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    return raw


def _parquet(raw: bytes) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(raw))
        n_cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        limits.check_size(n_cells, limits.MAX_CELLS, "cells")
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"It is not readable Parquet ({cause(error)}); copy it again.") from None
    return Table(frame=frame, types=dict(frame.schema))
