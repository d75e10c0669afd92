"""An Excel sheet to a grid of cells."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.table import cause, option, quoted, quoted_list

# A sheet is plainly the data if it has this many times more numbers than any other.
_DOMINANCE = 10
_PLAN_SHEETS = ["forecast", "plan"]  # how our own workbook starts; the rest repeat the first
_NO_DAY = r"^1899-12-3[01] "  # what precedes a time of day in a cell without a date


def read_sheet(raw: bytes, sheet: str | int | None) -> tuple[pl.DataFrame, list[str]]:
    """Return the chosen sheet's cells as text, and a note if it was one of several."""
    try:
        if raw.startswith(b"PK"):
            _check_size(raw)
        book = fastexcel.read_excel(raw)
        names = book.sheet_names
        if sheet is not None:
            return _grid(book, _named(names, sheet)), []
        if names[:2] == _PLAN_SHEETS:
            return _grid(book, names[0]), []
        grids = {name: _grid(book, name) for name in names}
    except InputError:
        raise
    except (
        ValueError,
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        OSError,
    ) as error:
        raise InputError(
            f"It is not a readable Excel workbook ({cause(error)}); unpack it first if it is a zip."
        ) from None
    counts = {
        name: sum(cells.str.contains(r"^\W*\d[\d\s.,eE+-]*\W*$").sum() for cells in grid)
        for name, grid in grids.items()
    }
    most = max(counts.values(), default=0)
    if not most:
        raise InputError("No sheet holds numbers.")
    rivals = [name for name, count in counts.items() if count * _DOMINANCE > most]
    if len(rivals) > 1:
        raise InputError(
            f"The sheets {quoted_list(rivals)} all hold data; choose one with {option('sheet')}."
        )
    others = [name for name in names if name != rivals[0]]
    notes = (
        [f"Used the sheet {quoted(rivals[0])}, not {quoted_list(others, 'or')}."] if others else []
    )
    return grids[rivals[0]], notes


def _named(names: list[str], sheet: str | int) -> str:
    """Find a sheet by name, or by its number counting from 1."""
    for keys in (names, [name.lower() for name in names], map(str, range(1, len(names) + 1))):
        by_key = dict(zip(keys, names, strict=True))
        if found := by_key.get(str(sheet)) or by_key.get(str(sheet).lower()):
            return found
    raise InputError(f"There is no sheet {quoted(sheet)}; the sheets are {quoted_list(names)}.")


def _check_size(raw: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        members = archive.infolist()
        limits.check_size(
            sum(m.file_size for m in members), limits.MAX_FILE_BYTES, "unpacked bytes"
        )
        for member in members:
            # One stray cell in a far corner makes the reader allocate everything up to it.
            with archive.open(member) as content:
                corner = re.search(
                    rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', content.read(2000)
                )
            if corner:
                width = sum(26**n * (letter - 64) for n, letter in enumerate(corner[1][::-1]))
                limits.check_size(
                    width * int(corner[2]), limits.MAX_SHEET_CELLS, "cells in a sheet"
                )


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    texts, floats = (
        pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))
        for kind in ("string", "float")
    )
    # As text, fastexcel rounds numbers to nine decimals; as numbers, it turns 007 into 7.
    rounded = [
        text.cast(pl.Float64, strict=False) != exact
        for text, exact in zip(texts, floats, strict=True)
    ]
    return pl.DataFrame(
        [
            exact.cast(pl.String).zip_with(lost.fill_null(False), text).str.replace(_NO_DAY, "")
            for text, exact, lost in zip(texts, floats, rounded, strict=True)
        ]
    )
