"""Pivot tables name each group once. Here every row gets the labels of its groups."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats
from steadycast.io.columns import totals
from steadycast.io.columns.time_finder import is_time_name
from steadycast.io.columns.wide import period_columns
from steadycast.io.parsing.cells import DATE, TEXT, TOTAL, cell_kind, column_kind
from steadycast.io.parsing.spellings import part_name
from steadycast.io.table import Table, free_name, quoted, quoted_list

GROUP = "group"
_YEAR = r"\b((?:19|20)\d\d)\b"
_MOST_WRITTEN = 0.75  # as a share of rows; where more have a label, the others' are missing
_GLANCE = 20  # rows, in which the first group's headings and members show
MOST_LEVELS = 4  # of a pivot table's rows or its header, the innermost included


def level_of(cell: str | None) -> str | None:
    """Name the column that a label belongs in: "year", "month" and so on. A total has none."""
    text = (cell or "").strip()
    if not text or re.search(TOTAL, text):
        return None
    if re.fullmatch(r"(FY ?)?(19|20)\d\d(\.0)?|FY ?\d\d", text):
        return "year"
    if re.fullmatch(r"[0-5]?\d", text):
        return "period"
    return part_name(text) or ("date" if cell_kind(text) == DATE else GROUP)


def filled_down(table: Table, regressors: list[str]) -> Table:
    """Repeat the labels of the leading columns that name each group in its first row only."""
    frame, filled = table.frame, list[str]()
    begins = np.zeros(frame.height, dtype=bool)  # a group of the columns to the left
    for name, inner in pairwise(frame.columns):
        if not (cells := frame[name]).has_nulls() or name in regressors:
            break
        is_label = column_kind(frame[inner]) in (TEXT, DATE) or is_time_name(inner)
        if not is_label and len(filled) + 1 >= min(period_columns(frame.columns), default=0):
            break
        written, is_member = cells.is_not_null(), frame[inner].is_not_null()
        labels = pl.DataFrame({"label": cells, "outer": np.cumsum(begins)})
        down = labels.select(pl.col("label").forward_fill().over("outer").alias(name)).to_series()
        labels = labels.filter(written & is_member)
        is_sparse = labels.height <= _MOST_WRITTEN * frame[inner].count()
        is_pivot = is_sparse or totals.is_labelled(cells.filter(~is_member)).any()
        if not is_pivot or labels.is_duplicated().any() or down.filter(is_member).has_nulls():
            break
        frame, begins = frame.with_columns(down), begins | written.to_numpy()
        filled.append(name)
        table = replace(table, frame=frame)
    note = "Repeated the labels of {} in the blank cells below them."
    return table.noting(note.format(quoted_list(filled))) if filled else table


def is_dated(frame: pl.DataFrame) -> bool:
    """Tell at a glance whether a table has a column of times."""
    middle = (column[len(column) // 2] for column in frame)
    return any(map(is_time_name, frame.columns)) or DATE in map(cell_kind, map(str, middle))


def unfolded(table: Table, taken: list[str]) -> Table:
    """Split a first column that has months under years, or the like, into a column per level."""
    cells = table.frame.to_series()
    if cells.dtype != pl.String or cells.name in taken:
        return table
    top = cells.head(_GLANCE)
    is_mixed = len({*map(level_of, set(top))} - {None}) > 1
    if not (is_mixed or (part_name(top[0] or "") and top.str.contains(_YEAR).any())):
        return table
    if is_dated(others := table.frame.drop(cells.name)):
        return table
    distinct = cells.drop_nulls().unique()
    levels = cells.replace_strict(distinct, [*map(level_of, distinct)], return_dtype=pl.String)
    counts = Counter(levels.drop_nulls())
    inner = counts.most_common(1)[0][0]
    outer, is_inner = [*counts][: [*counts].index(inner)], levels.eq_missing(inner)
    columns = {level: cells.set(levels.ne_missing(level), None).forward_fill() for level in outer}
    if outer and cells.filter(levels == outer[0]).is_duplicated().any():
        return table  # Headings are written once; these are ids of several kinds.
    if not outer and inner in ("month", "quarter"):  # The year comes with its total, below.
        years = cells.str.extract(_YEAR).set(is_inner, None).backward_fill()
        if not years.filter(is_inner).has_nulls():
            outer, columns = ["year"], {"year": years}
    has_year = "year" in outer and inner not in (GROUP, "date")
    has_groups = cells.filter(is_inner).is_duplicated().any() and any(
        column.filter(is_inner).n_unique() > 1 for column in columns.values()
    )
    is_wide = inner in (GROUP, "period") and period_columns(others.columns)
    if is_wide or not (has_year or has_groups) or set(others.columns) & {*outer, inner}:
        return table
    skipped = levels.is_in(outer).fill_null(False).to_numpy(writable=True)
    skipped[is_inner.arg_true()[-1] + 1 :] = True
    frame = pl.DataFrame(columns | {inner: cells}).hstack(others.get_columns())
    note = f"Split {quoted(cells.name)} into {quoted_list([*outer, inner])}."
    return replace(table, frame=frame).noting(note).skipping(skipped, "as headings and totals")


def with_groups(table: Table, label: str, periods: list[str]) -> Table:
    """Give headings a column of their own, where they stand in one column with their members.

    A heading's row is blank, or holds the sum of the rows under it.
    """
    cells = table[label]
    is_total = totals.is_labelled(cells)
    if not is_total.any() and cells.n_unique() == len(cells):
        return table
    block = totals.block_of(table, periods)
    is_blank = np.isfinite(block).sum(axis=1) == 0
    rows = np.flatnonzero(~is_total & ~is_blank)
    levels = (
        [np.flatnonzero(is_blank)]
        if is_blank[0] and is_blank[: rows.max(initial=0)].sum() > 1
        else []
    )
    for depth in range(MOST_LEVELS - 1, 0, -1):
        if (is_heading := _headings(np.nan_to_num(block[rows]), depth)).sum() > 1:
            levels.append(rows[is_heading])
            rows = rows[~is_heading]
    frame, skipped = table.frame, np.zeros_like(is_blank)
    for headings in levels:
        skipped[headings] = True
        names = cells.clear(len(cells)).scatter(headings, cells.gather(headings)).forward_fill()
        names = names.scatter(np.flatnonzero(is_total), None).alias(free_name(GROUP, frame.columns))
        frame = frame.clone().insert_column(frame.get_column_index(label), names)
    return replace(table, frame=frame).skipping(skipped, "as the headings of groups")


def _headings(block: Floats, depth: int) -> Bools:
    """Mark the rows that head groups of this many levels, if such groups make up the table."""
    found, running = np.zeros(len(block), dtype=bool), np.cumsum(block, axis=0)
    sizes, row = running.sum(axis=1), 0
    while row < len(block) - 1:
        wanted = running[row] + depth * block[row]  # Each level below adds up to it once.
        last = len(block) - 1 - int(np.abs(sizes[:row:-1] - wanted.sum()).argmin())
        if np.abs(running[last] - wanted).sum() >= totals.ROUNDING * np.abs(block[row]).sum():
            break
        found[row], row = True, last + 1
    return found & (row == len(block))
