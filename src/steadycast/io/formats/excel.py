"""An Excel sheet to a table."""

import io
import re
import zipfile
from dataclasses import replace
from functools import cache

import fastexcel
import numpy as np
import polars as pl
from xlsxwriter.utility import xl_cell_to_rowcol

from steadycast.core import limits
from steadycast.core.time.units import HOUR
from steadycast.errors import InputError
from steadycast.io.columns.time_finder import DATE_NAMES
from steadycast.io.columns.wide import period_columns
from steadycast.io.formats.archives import DAMAGE, ZIP
from steadycast.io.formats.sheets import fullest, named
from steadycast.io.formats.stacked import choose_table
from steadycast.io.options import DataOptions, wanted_keys
from steadycast.io.parsing.cells import DATE, TOTAL, column_kind
from steadycast.io.table import Table, cause, matches, name_key, quoted

_PLAN_SHEETS = ["forecast", "plan"]  # how our own workbook starts; the rest repeat the first
# A time of day or a duration is stored as a date in the calendar's first years.
_EARLY = r"^(1899-12-3[01]|19[01]\d-\d\d-\d\d) "
_FORMULA = re.compile(
    rb"<c ([^>]*)>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>"
)
_UNCOMPUTED = "0e-0"  # stands for a formula's value, and passes for a number in the layout


def read_workbook(raw: bytes, options: DataOptions, notes: list[str]) -> Table:
    """Return the table in the chosen sheet, with every cell as text."""
    try:
        marked = _with_uncomputed_marked(_parts(raw)) if raw.startswith(ZIP) else None
        book = fastexcel.read_excel(marked or raw)
        names = book.sheet_names
        if (sheet := options.get("sheet")) is not None:
            grid = _grid(book, named(names, sheet, "sheet"))
        elif names[:2] == _PLAN_SHEETS:
            grid = _grid(book, names[0])
        else:
            grid = fullest({name: _grid(book, name) for name in names}, "sheet", notes)
    except InputError:
        raise
    except (fastexcel.FastExcelError, *DAMAGE) as error:
        raise InputError(
            f"It is not a readable Excel workbook ({cause(error)}); save it again."
        ) from None
    table = choose_table(grid, options)
    return _without_uncomputed(table, options) if marked else table


def _parts(raw: bytes) -> dict[str, bytes]:
    """Unpack a workbook, unless it passes the limits."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_size(size, limits.MAX_FILE_BYTES, "unpacked bytes")
        parts = {name: archive.read(name) for name in archive.namelist()}
    for content in parts.values():
        # One stray cell in a far corner makes the reader allocate everything up to it.
        if corner := re.search(rb'<dimension ref="\w+:([A-Z]{1,3}\d{1,9})"', content):
            row, column = xl_cell_to_rowcol(corner[1].decode())
            limits.check_size((row + 1) * (column + 1), limits.MAX_SHEET_CELLS, "cells in a sheet")
    return parts


def _with_uncomputed_marked(parts: dict[str, bytes]) -> bytes | None:
    """Return the workbook with a mark for each formula that was never calculated, if it has any.

    Programs that write formulas store no value, or else 0 for all and a request to calculate.
    """
    sheets = [name for name in parts if "worksheets/" in name and b"</f>" in parts[name]]
    found = [cell for name in sheets for cell in _FORMULA.findall(parts[name])]
    is_stale = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")
    is_stale = is_stale and all(value in (b"", b"0") for _, value in found)

    def mark(cell: re.Match[bytes]) -> bytes:
        if not is_stale and (cell[2] or b't="str"' in cell[1]):
            return cell[0]
        place = b"".join(re.findall(rb'\br="\w+"', cell[1]))
        return b'<c %s t="str"><v>%s</v></c>' % (place, _UNCOMPUTED.encode())

    marked = parts | {name: _FORMULA.sub(mark, parts[name]) for name in sheets}
    if marked == parts:
        return None
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in marked.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _without_uncomputed(table: Table, options: DataOptions) -> Table:
    """Refuse formulas without values, but in totals and in columns that will not be read."""
    frame, wanted = table.frame, {*wanted_keys(options), *DATE_NAMES, "y"}
    has_target = options.get("target") not in (None, "*") or table.find("y")
    is_wide = bool(period_columns(frame.columns))
    in_total = np.any([matches(cells, TOTAL) for cells in frame], axis=0)
    blanked = frame.select(pl.all().replace(_UNCOMPUTED, None))
    for cells in frame:
        rows = np.flatnonzero(matches(cells, f"^{_UNCOMPUTED}$") & ~in_total)
        is_time = column_kind(blanked[cells.name]) == DATE
        is_optional = has_target or (re.search(TOTAL, cells.name) and is_wide)
        if cells.name.startswith(_UNCOMPUTED):
            place = "The header"
        elif len(rows) and (name_key(cells.name) in wanted or is_time or not is_optional):
            place = f"Column {quoted(cells.name)}, {table.where(rows)},"
        else:
            continue
        raise InputError(
            f"{place} holds formulas that were never calculated, so the file has no values for "
            "them; open it in a spreadsheet program, recalculate it and save it."
        )
    return replace(table, frame=blanked)


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    @cache
    def load(kind: fastexcel.DType) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))

    columns = []
    for text, exact in zip(load("string"), load("float"), strict=True):
        # As text, fastexcel rounds numbers to nine decimals; as numbers, it turns 007 into 7.
        rounded = text.cast(pl.Float64, strict=False) != exact
        text = exact.cast(pl.String).zip_with(rounded.fill_null(False), text)
        if (early := text.filter(text.str.contains(_EARLY))).len() and _are_clocks(early, text):
            text = _clocks(load("duration")[exact.name]).fill_null(text)
        columns.append(text)
    return pl.DataFrame(columns)


def _are_clocks(early: pl.Series, text: pl.Series) -> bool:
    """Tell times of day and durations from the dates of a series that starts in 1900."""
    is_timed = early.str.starts_with("1899") | ~early.str.ends_with("00:00:00")
    return is_timed.any() and len(early) == text.str.contains(r"^\d{4}-\d\d-\d\d ").sum()


def _clocks(durations: pl.Series) -> pl.Series:
    """Write durations as a spreadsheet shows them: 37:12:00."""
    micros = durations.dt.total_microseconds()
    rest = (micros.abs() % HOUR).cast(pl.Datetime("us")).dt.to_string(":%M:%S%.f")
    sign = (micros < 0).replace_strict({True: "-", False: ""}, default=None)
    return sign + (micros.abs() // HOUR).cast(pl.String).str.zfill(2) + rest
