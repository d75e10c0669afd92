"""Delimited text to a grid of cells."""

import csv
import io
import math
import re
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.table import option

# A table has too few letters to be judged as language, so these settings turn the judging off.
_FIRST_THAT_DECODES: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
    "preemptive_behaviour": False,
}
_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 16_000


def to_utf8(raw: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Return the text as UTF-8 with plain line ends, and a note if its encoding is a guess."""
    if encoding is None:
        match = from_bytes(raw, **_FIRST_THAT_DECODES).best()
        if match is None:
            raise InputError(
                "It is not CSV text in UTF-8, UTF-16 or Windows-1252, nor Excel or Parquet; if it "
                f"is text, give {option('encoding')}."
            )
        text, guessed = str(match), match.encoding == "cp1252"
    else:
        try:
            text, guessed = raw.decode(encoding).removeprefix("\ufeff"), False
        except (LookupError, ValueError) as error:
            raise InputError(
                f"Cannot read it as {encoding!r} ({error}); check {option('encoding')}."
            ) from None
    note = f"Read it as Windows-1252; if names look wrong, give {option('encoding')}."
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return text.encode(errors="replace"), [note] * guessed


def read_grid(text: bytes) -> tuple[pl.DataFrame, str]:
    """Return one row per line, with every cell as text, and the separator."""
    end = text.find(b"\n", _SAMPLE_BYTES)
    sample = text[: end if end > 0 else None].decode()
    if hint := re.match(r'"?sep=([^\n"])"?\s*\n', sample):  # a line for Excel
        separator, text = hint[1], text[text.index(b"\n") :]
    else:
        separator = _separator(sample)
    mark = re.escape(separator)
    # Polars needs quotes to hug the separators, and rows no wider than those it was told of.
    if separator != " " and not re.search(rf'[^{mark}\n"]"[^{mark}\n"]', sample):
        width = max(len(row) for row in _records(sample, separator, strict=False) or [[]])
        limits.check_size(width, limits.MAX_COLUMNS, "columns")
        limits.check_size(text.count(b"\n") * width, limits.MAX_CELLS, "cells")
        try:
            return pl.read_csv(
                text,
                has_header=False,
                separator=separator,
                schema={str(place): pl.String for place in range(max(width, 1))},
                missing_columns="insert",
            ), separator
        except (pl.exceptions.PolarsError, OSError, ValueError):
            pass
    return _read_loosely(text.decode(), separator), separator


def _separator(sample: str) -> str:
    lines = [line for line in re.sub(r'"[^"]*"', "q", sample).split("\n") if line.strip()]
    even = [
        mark
        for mark in _SEPARATORS
        if len(counts := {line.count(mark) for line in lines}) == 1 and 0 not in counts
    ]
    if len(even) == 1:
        return even[0]
    # Titles and footers have marks of their own; a separator is on most lines that have digits.
    lines = [line for line in lines if re.search(r"\d", line)]
    common = [mark for mark in _SEPARATORS if sum(mark in line for line in lines) > len(lines) / 3]
    if (
        "," in common
        and len(common) > 1
        and not re.search(r",\D|\D,", "\n".join(lines[len(lines) // 3 : -len(lines) // 3]))
    ):
        common.remove(",")  # only ever inside numbers
    if not common:
        spaced = sum(bool(re.search(r"\d\s+[+-]?[\d.]+\s*$", line)) for line in lines)
        return " " if spaced > len(lines) / 2 else ","
    if len(common) == 1:
        return common[0]
    import clevercsv

    dialect = clevercsv.Detector().detect(
        "\n".join(lines)[:_SAMPLE_BYTES].replace("\0", ""), delimiters=common
    )
    return dialect.delimiter if dialect and dialect.delimiter else common[0]


def _records(text: str, separator: str, strict: bool) -> list[list[str]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    records: list[list[str]] = []
    try:
        for record in reader:
            records.append(record)
    except csv.Error as error:
        raise InputError(
            f"Line {len(records) + 1} is not valid CSV ({error}); check its quotation marks."
        ) from None
    return records


def _read_loosely(text: str, separator: str) -> pl.DataFrame:
    """Read ragged rows, padded fields and stray quotation marks, at Python's speed."""
    if separator != " ":
        text = re.sub(rf'" +(?={re.escape(separator)}|\n|$)', '"', text)
    records = _records(text, separator, strict=True)
    width = max(map(len, records), default=0)
    limits.check_size(width, limits.MAX_COLUMNS, "columns")
    limits.check_size(len(records) * width, limits.MAX_CELLS, "cells")
    rows = pl.Series(records, dtype=pl.List(pl.String))
    return pl.DataFrame(
        [rows.list.get(n, null_on_oob=True).replace("", None).alias(str(n)) for n in range(width)]
    )
