"""Writing tables safely: atomically, never over an input, and with users' text left as text."""

from __future__ import annotations

import io
import os
import re
import shutil
import signal
import threading
import uuid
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
        draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
        with _removing(draft):
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _removing(draft: Path) -> Iterator[None]:
    """Delete a file when the block ends, or before a signal ends the process."""

    def end(number: int, _: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = []
    if threading.current_thread() is threading.main_thread():
        known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
        fatal = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, end)
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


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
            content = io.BytesIO()  # Polars would hide a full disk in an error of its own.
            frame.write_parquet(content)
            file.write(content.getbuffer())
        elif format == "xlsx":
            from steadycast.io.formats.workbook import Sheet, workbook

            file.write(workbook({"Sheet1": Sheet(frame)}))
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


def iso_times(times: pl.Series) -> pl.Series:
    """Return date-times as ISO 8601 text."""
    offset = "%:z" if getattr(times.dtype, "time_zone", None) else ""
    return times.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset}")


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    return frame.with_columns(iso_times(each) for each in frame if each.dtype == pl.Datetime)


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
