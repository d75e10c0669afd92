"""Headers of several rows: fields over tickers, years over months."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.io.columns.outline import GROUP, filled_down, level_of
from steadycast.io.columns.wide import end_to_end
from steadycast.io.options import DataOptions, as_names
from steadycast.io.table import Table, free_name, literal_name, name_key, texts

_COARSE_TO_FINE = ("quarter", "period", "month", "week")


class Level(NamedTuple):
    """One row of a header, with a cell for each column of values."""

    name: str | None
    cells: Sequence[str]

    @property
    def kind(self) -> str | None:
        return Counter(map(level_of, dict.fromkeys(self.cells))).most_common(1)[0][0]


def stack_levels(
    table: Table, columns: list[str], levels: list[Level], options: DataOptions
) -> Table | None:
    """Give each level a column, if it takes several to say what `columns` hold.

    The level that has the names of the target and the regressors stays the header.
    """
    targets = set(map(name_key, as_names(options.get("target")))) - {"*", "y"}
    wanted = targets | set(map(name_key, as_names(options.get("regressors"))))
    fields = [level for level in levels if wanted.intersection(map(name_key, level.cells))][-1:]
    keys = _needed([level for level in levels if level not in fields], fields)
    if len(keys) + len(fields) < 2 or (targets and not fields):
        return None
    table = filled_down(table, [])
    kept = table.others(columns)
    names = fields[0].cells if fields else [free_name("y", kept)] * len(columns)
    rows = list(zip(*(level.cells for level in keys), strict=True))
    column_of = dict(zip(zip(names, rows, strict=True), columns, strict=True))
    rows = list(dict.fromkeys(rows))
    absent = free_name("absent", table.frame.columns)
    frame = table.frame.with_columns(pl.lit(None).alias(absent))
    key, row = np.indices((len(rows), frame.height)).reshape(2, -1)
    stacked = {name: frame[name].gather(row) for name in kept}
    for level, cells in zip(keys, zip(*rows, strict=True), strict=True):
        name = (level.name or "series") if level.kind in (GROUP, None) else level.kind
        stacked[free_name(str(name), [*stacked, *names])] = texts(cells).gather(key)
    for name in dict.fromkeys(names):
        values = end_to_end(frame, [column_of.get((name, cells), absent) for cells in rows])
        stacked[free_name(literal_name(name), [*stacked])] = values
    return replace(table, frame=pl.DataFrame(stacked), lines=table.numbers(row), was_wide=True)


def _needed(levels: list[Level], fields: list[Level]) -> list[Level]:
    """Return the levels that give the time, and the fewest others that tell the columns apart."""
    by_kind = {level.kind: level for level in levels}
    parts = [by_kind[kind] for kind in _COARSE_TO_FINE if kind in by_kind]
    time = [by_kind["year"], parts[-1]] if parts and "year" in by_kind else []
    time = [by_kind["date"]] if "date" in by_kind else time
    others = [level for level in levels[::-1] if level not in time]
    for count in range(len(others) + 1):
        for some in combinations(others, count):
            rows = list(zip(*(level.cells for level in (*time, *fields, *some)), strict=True))
            if rows and len(set(rows)) == len(rows):
                return [*some[::-1], *time]
    return []
