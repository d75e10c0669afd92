"""Which columns tell series apart."""

import re
from functools import cache

import numpy as np
import polars as pl

from steadycast.errors import InputError
from steadycast.io.columns.time_finder import is_time_name, whole_numbers
from steadycast.io.parsing.cells import NUMBER, TEXT
from steadycast.io.table import Table, matches, name_key, option, quoted_list

# A few repeated times are slips. If this share of rows repeat one, there are several series.
_PANEL_SHARE = 0.1
_ID_NAME = re.compile(r"id|(series|store|shop|item|sku|product|station|ticker|symbol)(id|name)?")


def find_ids(table: Table, time: str, kinds: dict[str, str]) -> list[str]:
    """Return the columns, among those in `kinds`, that account for repeated times."""
    frame = table.frame
    if frame[time].has_nulls() or frame[time].dtype == pl.String:  # Units and footers do not count.
        frame = frame.filter(matches(frame[time], r"\d"))
    counts, nearly_all = frame[time].unique_counts(), frame.height * (1 - _PANEL_SHARE)
    if len(counts) >= nearly_all:
        return [n for n in kinds if kinds[n] == TEXT and _names_series(frame[n])][:1]
    labels, codes, patchy = list[str](), list[str](), list[str]()
    for name, kind in kinds.items():
        column = frame[name]
        if is_time_name(name) or name_key(name).endswith(("period", "interval")):
            continue
        is_patchy = column.null_count() > frame.height * _PANEL_SHARE
        if kind == TEXT and 1 < column.n_unique() <= frame.height / 2:
            (patchy if is_patchy else labels).append(name)
        elif kind == NUMBER and not is_patchy:
            codes.append(name)
    if found := sole_key(frame, labels, [time]):
        return found
    most_series = min(2 * counts.to_numpy().max(), frame.height // 2)
    codes = [name for name in codes if 1 < frame[name].n_unique() <= most_series]
    codes = [name for name in codes if whole_numbers(frame[name]) is not None]
    if found := sole_key(frame, labels + codes, [time]) or sole_key(frame, labels + patchy, [time]):
        return found
    # A panel with a few repeated rows: with its ids known, the refusal can point at them.
    return labels if labels and _count_distinct(frame, [*labels, time]) >= nearly_all else []


def _names_series(column: pl.Series) -> bool:
    """Tell an id whose series do not overlap in time: named like one, and in unbroken blocks."""
    if not _ID_NAME.fullmatch(name_key(column.name)) or column.null_count():
        return False
    return len(column.rle()) == column.n_unique() <= len(column) / 2


def sole_key(frame: pl.DataFrame, names: list[str], beside: list[str]) -> list[str]:
    """Return the one column that tells rows apart, or the one set in which each is needed."""

    @cache
    def tells_apart(*columns: str) -> bool:
        return bool(columns) and _count_distinct(frame, [*columns, *beside]) == frame.height

    if not tells_apart(*names):
        return []
    needed = [name for name in names if not tells_apart(*(n for n in names if n != name))]
    if tells_apart(*needed):
        return needed
    rivals = [name for name in names if tells_apart(name)] or names
    if len(rivals) == 1:
        return rivals
    raise InputError(
        f"The series could be named by {quoted_list(rivals, 'or')}; choose with {option('id')}."
    )


def _count_distinct(frame: pl.DataFrame, names: list[str]) -> int:
    """Count by 64-bit hashes, several times faster than by values. It only guides a choice."""
    hashes = np.sort(frame[names].hash_rows().to_numpy())
    return int(np.count_nonzero(np.diff(hashes))) + 1
