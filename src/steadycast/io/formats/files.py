"""A file, or standard input, to a table. The content tells the format, not the name."""

import io
import os
import sys
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.formats.delimited import read_grid, to_utf8
from steadycast.io.formats.output import SAVED_MODEL
from steadycast.io.formats.stacked import choose_table
from steadycast.io.options import DataOptions
from steadycast.io.table import Table, cause

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CHUNK = 1 << 26


def read_file(path: str | os.PathLike[str], options: DataOptions) -> Table:
    raw = _content(path)
    if not raw or raw.isspace():
        raise InputError("It is empty.")
    if raw.startswith(SAVED_MODEL):
        raise InputError("It is a saved model, not data; see sc.load, `forecast` and `update`.")
    if raw.startswith(_PARQUET):
        return _parquet(raw)
    if raw.startswith(_WORKBOOKS):
        from steadycast.io.formats.excel import read_sheet

        grid, notes = read_sheet(raw, options.get("sheet"))
        separator = None
    else:
        text, notes = to_utf8(raw, options.get("encoding"))
        grid, separator = read_grid(text)
    table = choose_table(grid, options)
    return replace(table, separator=separator, notes=(*notes, *table.notes))


def _content(path: str | os.PathLike[str]) -> bytes:
    try:
        if path == "-":
            raw = _capped(sys.stdin.buffer)
        else:
            path = os.path.expanduser(path)
            limits.check_size(os.path.getsize(path), limits.MAX_FILE_BYTES, "bytes")
            with open(path, "rb") as file:
                raw = file.read() if os.path.isfile(path) else _capped(file)  # A pipe has no size.
    except FileNotFoundError:
        raise InputError("There is no such file; check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    return _unpacked(raw) if raw.startswith(_GZIP) else raw


def _capped(file: BinaryIO | io.BufferedIOBase, keep: bool = True) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(_CHUNK):
        size += len(chunk)
        if size > limits.MAX_FILE_BYTES:
            raise InputError(
                f"Unpacked, it passes the limit of {limits.MAX_FILE_BYTES:,} bytes; split it."
            )
        if keep:
            chunks.append(chunk)
    return b"".join(chunks)


def _unpacked(raw: bytes) -> bytes:
    import gzip
    import zlib

    try:
        # Deflate shrinks by 1,032 times at most. What could pass the limit is measured first,
        # so that refusing it takes no memory.
        if len(raw) * 1032 > limits.MAX_FILE_BYTES:
            _capped(gzip.GzipFile(fileobj=io.BytesIO(raw)), keep=False)
        return _capped(gzip.GzipFile(fileobj=io.BytesIO(raw)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Its gzip data are damaged ({error}); copy it again.") from None


def _parquet(raw: bytes) -> Table:
    try:
        scan = pl.scan_parquet(io.BytesIO(raw))
        n_cells = scan.select(pl.len()).collect().item() * len(scan.collect_schema())
        limits.check_size(n_cells, limits.MAX_CELLS, "cells")
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"It is not readable Parquet ({cause(error)}); copy it again.") from None
    return Table(frame=frame, types=dict(frame.schema))
