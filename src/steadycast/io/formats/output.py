"""Writing tables safely: atomically, never over an input, and with users' text left as text."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from steadycast.errors import InputError

if TYPE_CHECKING:
    import polars as pl

PathLike = str | os.PathLike[str]
SAVED_MODEL = b"steadycast model "  # how such a file starts
_GZIP_LEVEL = 1  # The default takes many times as long, to save little on digits.
_EXCEL_ROWS = 1_048_575
# Control codes, line separators, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def safe_text(text: object) -> str:
    r"""Spell out whatever a terminal would act on.

    >>> print(safe_text("north\x1b[2J"))
    north\x1b[2J
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def check_destination(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Raise `InputError` if `path` is one of the inputs, by any name, or cannot be a file."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file to write.")
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise InputError(f"Cannot write {path}: its folder does not exist.")
    if not os.path.isfile(path):
        return
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        try:
            status = os.fstat(0) if source == "-" else os.stat(source)
        except OSError:
            continue
        if os.path.samestat(status, os.stat(path)):
            raise InputError(
                f"{path} is an input, and would be overwritten; write to another file."
            )


@contextmanager
def atomic_path(path: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    check_destination(path, inputs)
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            yield Path(path)  # a pipe or device must be written to, not replaced
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(text: str, path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Write UTF-8 text atomically, refusing to replace any of `inputs`."""
    with atomic_path(path, inputs) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_table(
    frame: pl.DataFrame, path: PathLike, inputs: Iterable[object] = (), format: str | None = None
) -> None:
    """Write a table atomically, in the format that the file's suffix names (CSV if none does)."""
    format = format or Path(path).suffix.lower().lstrip(".")
    with atomic_path(path, inputs) as draft, draft.open("wb") as file:
        if format == "parquet":
            frame.write_parquet(file)
        elif format == "xlsx":
            file.write(_workbook(frame))
        elif format == "json":
            _with_iso_times(frame).write_json(file)
        elif format == "gz":
            import gzip

            file.write(gzip.compress(csv_text(frame).encode(), _GZIP_LEVEL))
        else:
            _for_spreadsheets(frame).write_csv(file, separator="\t" if format == "tsv" else ",")


def csv_text(frame: pl.DataFrame) -> str:
    """Return CSV with ISO dates. Text that a spreadsheet would run gets a leading apostrophe."""
    return _for_spreadsheets(frame).write_csv()


def json_text(tables: Mapping[str, pl.DataFrame]) -> str:
    """Return `{"table name": [rows]}` with ISO dates, and null for what is not finite."""
    import json

    parts = (f"{json.dumps(name)}:{_with_iso_times(t).write_json()}" for name, t in tables.items())
    # JSON escapes the low control codes; terminals act on a few more.
    text = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", ",".join(parts))
    return "{" + text + "}\n"


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    return frame.with_columns(
        pl.col(name).dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(dtype.time_zone))
        for name, dtype in frame.schema.items()
        if isinstance(dtype, pl.Datetime)
    )


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    def defuse(text: pl.Series) -> pl.Series:
        risky = text.str.contains(_FORMULA_START)
        if not risky.any():
            return text
        return (
            ("'" + text).alias(text.name).zip_with(risky & ~text.str.contains(_PLAIN_NUMBER), text)
        )

    texts = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    frame = _with_iso_times(frame.with_columns(defuse(text.cast(pl.String)) for text in texts))
    frame.columns = defuse(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return frame


def _workbook(frame: pl.DataFrame) -> bytes:
    import io

    import polars as pl
    import xlsxwriter

    if frame.height > _EXCEL_ROWS:
        raise InputError(f"Excel cannot hold {frame.height:,} rows; write .csv or .parquet.")
    zoned = frame.select(pl.selectors.datetime(time_zone="*"))  # Excel has no time zones
    frame = frame.with_columns(_with_iso_times(zoned))
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        for place, column in enumerate(frame):
            if column.dtype == pl.Date and column.dt.year().lt(1900).any():
                column = column.cast(pl.String)  # nor dates before 1900
            pattern = "yyyy-mm-dd" + " hh:mm:ss" * (column.dtype == pl.Datetime)
            style = book.add_format({"num_format": pattern}) if column.dtype.is_temporal() else None
            sheet.set_column(place, place, 20)
            sheet.write_string(0, place, column.name)
            for row, value in enumerate(column, start=1):
                write = sheet.write_string if isinstance(value, str) else sheet.write
                write(row, place, value, style)
    return content.getvalue()
