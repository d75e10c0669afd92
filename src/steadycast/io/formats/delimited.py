"""Delimited text to a grid of cells."""

import math
import re
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.formats.quotes import SAMPLE_BYTES, mend_quotes
from steadycast.io.table import cause, option

# A table has too few letters to be judged as language, so these settings turn the judging off.
_FIRST_THAT_DECODES: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
    "preemptive_behaviour": False,
}
_SEPARATORS = ",;\t|"


def to_utf8(raw: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """Return the text as UTF-8 with plain line ends. Note it if its encoding is a guess."""
    if encoding is not None:
        try:
            text = raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"Cannot read it as {encoding!r} ({error}); check {option('encoding')}."
            ) from None
    elif match := from_bytes(raw, **_FIRST_THAT_DECODES).best():
        text = str(match)
        if match.encoding == "cp1252":
            notes.append(
                f"Read it as Windows-1252; if names look wrong, give {option('encoding')}."
            )
    else:
        raise InputError(
            "It is not CSV text in UTF-8, UTF-16 or Windows-1252, nor Excel or Parquet; if it "
            f"is text, give {option('encoding')}."
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return text.encode(errors="replace")


def read_grid(text: bytes) -> tuple[pl.DataFrame, str]:
    """Return one row per line, with every cell as text, and the separator."""
    if hint := re.match(rb'"?sep=([ -!#-~\t])"?\s*\n', text):  # a line for Excel
        separator, text = hint[1].decode(), text[text.index(b"\n") :]
    else:
        separator = _separator(_sample(text).decode())
    mark = separator.encode()
    if separator == " ":  # Columns are lined up with runs of spaces.
        text = re.sub(rb'(?m)("[^"\n]*")|^ +| +$|( ) +', rb"\1\2", text)
    text = mend_quotes(text, mark)
    try:
        try:
            return _parse(text, separator, _width(_sample(text), mark)), separator
        except pl.exceptions.ComputeError:  # A wider row came later, so measure them all.
            return _parse(text, separator, _width(text, mark)), separator
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"It is not valid CSV ({cause(error)}).") from None


def _sample(text: bytes) -> bytes:
    end = text.find(b"\n", SAMPLE_BYTES)
    return text[:end] if end > 0 else text


def _separator(sample: str) -> str:
    marks = [mark for mark in _SEPARATORS if mark in sample]
    lines = [line for line in sample.split("\n") if line.strip()] or [""]
    shares = [sum(mark in line for line in lines) / len(lines) for mark in marks]
    if shares == [1]:  # There is nothing to detect, and clevercsv is slow to import.
        return marks[0]
    if max(shares, default=0) < 0.5:  # Otherwise spaces are padding.
        marks.append(" ")
    import clevercsv

    dialect = clevercsv.Detector().detect(sample[: 2 * SAMPLE_BYTES].replace("\0", ""), marks)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _width(text: bytes, mark: bytes) -> int:
    """Return the most fields in a row."""
    lines = re.sub(rb'"[^"]*"', b"", text).split(b"\n")
    return 1 + max(line.count(mark) for line in lines)


def _parse(text: bytes, separator: str, width: int) -> pl.DataFrame:
    limits.check_size(width, limits.MAX_COLUMNS, "columns")
    limits.check_size(text.count(b"\n") * width, limits.MAX_CELLS, "cells")
    schema = {str(place): pl.String for place in range(width)}
    return pl.read_csv(
        text, has_header=False, separator=separator, schema=schema, missing_columns="insert"
    )
