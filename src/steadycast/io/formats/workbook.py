"""Tables to an Excel workbook, with formats to read them by and nothing lost to Excel's limits."""

from __future__ import annotations

import io
from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xlsxwriter

from steadycast.errors import InputError
from steadycast.io.formats.output import iso_times

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
_EXACT_BELOW = 10**15  # Excel keeps 15 digits of a number
_FIRST_DATE = date(1900, 3, 1)  # Excel has no earlier year, and a 29 February in this one
_WIDTHS = 10, 80  # of a column, in characters


class Sheet(NamedTuple):
    """A table, or with `periods`, a grid: its keys, those times, and some `further` columns."""

    frame: pl.DataFrame
    periods: pl.Series | None = None
    null_key: str | None = None  # shown for a null in a grid's first columns
    further: int = 0


def workbook(sheets: Mapping[str, Sheet]) -> bytes:
    """Return an .xlsx file. Text stays text, and never becomes a formula or a link."""
    for sheet in sheets.values():
        if sheet.frame.height > MOST_ROWS:
            raise InputError(
                f"Excel cannot hold {sheet.frame.height:,} rows; write .csv or .parquet."
            )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        for name, sheet in sheets.items():
            _write(book, name, sheet)
    return content.getvalue()


def _write(book: xlsxwriter.Workbook, name: str, sheet: Sheet) -> None:
    page, frame = book.add_worksheet(name), sheet.frame

    @cache
    def style(pattern: str, heading: bool = False, right: bool = False) -> Any:
        look = {"num_format": pattern, "bold": heading, "bottom": int(heading)}
        return book.add_format(look | ({"align": "right"} if right else {}))

    def put(row: int, place: int, value: Any, look: Any) -> None:
        if value is not None:
            (page.write_string if isinstance(value, str) else page.write)(row, place, value, look)

    headings: list[tuple[Any, str]] = [(name, "General") for name in frame.columns]
    keys, end, shared = frame.width, frame.width - sheet.further, None
    if sheet.periods is not None:
        periods, pattern = _as_cells(sheet.periods)
        keys = end - len(periods)
        headings[keys:end] = [(period, pattern) for period in periods]
        shared = _number_pattern(pl.concat(frame.get_columns()[keys:end]))
    for place, (column, (heading, heading_pattern)) in enumerate(zip(frame, headings, strict=True)):
        cells, pattern = (column, shared) if shared and keys <= place < end else _as_cells(column)
        page.set_column(place, place, _width(cells, heading))
        put(0, place, heading, style(heading_pattern, True, cells.dtype != pl.String))
        look, null = style(pattern), sheet.null_key if place < keys else None
        for row, value in enumerate(cells.to_list(), start=1):
            put(row, place, null if value is None else value, look)
    page.freeze_panes(1, 0 if sheet.periods is None else keys)
    if frame.height and keys:
        page.autofilter(0, 0, frame.height, frame.width - 1)


def _as_cells(column: pl.Series) -> tuple[pl.Series, str]:
    """Return a column as Excel can hold it, and its format. What Excel would change is text."""
    kind = column.dtype
    if kind.is_float():
        return column.fill_nan(None), _number_pattern(column)
    if kind.is_integer() and not (column.cast(pl.Float64).abs() >= _EXACT_BELOW).any():
        return column, "0"
    if kind == pl.Boolean:
        return column, "General"
    if kind == pl.Date and not (column < _FIRST_DATE).any():
        return column, "yyyy-mm-dd"
    if isinstance(kind, pl.Datetime):
        early, fractions = (column.dt.date() < _FIRST_DATE).any(), column.dt.nanosecond().max()
        if early or fractions or kind.time_zone:
            return iso_times(column), "@"
        if column.dt.second().max():
            return column, "yyyy-mm-dd hh:mm:ss"
        return column, "yyyy-mm-dd hh:mm" if column.dt.time().to_physical().max() else "yyyy-mm-dd"
    return column.cast(pl.String), "@"


def _number_pattern(values: pl.Series) -> str:
    """Show enough decimals for all but the smallest tenth of the values."""
    sizes = values.filter(values.is_finite() & (values != 0)).abs()
    if (sizes >= _EXACT_BELOW).any():
        return "0.000E+00"
    if (sizes == sizes.round()).all() or (sizes.quantile(0.1) or 0) >= 1000:
        return "#,##0"
    usual = np.median(sizes)
    if usual >= 0.1:
        return "#,##0.00"
    return "0.0000" if usual >= 0.001 else "0.000E+00"


def _width(cells: pl.Series, heading: Any) -> int:
    if cells.dtype.is_float():
        largest = cells.abs().drop_nulls().to_numpy().max(initial=0)
        longest = len(f"{min(largest, _EXACT_BELOW):,.4f}")
    else:
        longest = cells.cast(pl.String).str.len_chars().drop_nulls().to_numpy().max(initial=0)
    return min(max(_WIDTHS[0], longest, len(str(heading)) + 1), _WIDTHS[1]) + 2
