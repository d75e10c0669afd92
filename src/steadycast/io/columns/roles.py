"""Which column is the time, which the target and which the id, where that is plain."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import polars as pl

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.columns import outline, totals, wide
from steadycast.io.columns.id_finder import find_ids, sole_key
from steadycast.io.columns.time_finder import (
    COUNTER_NAMES,
    PART_NAMES,
    YEAR_NAMES,
    counts_time,
    find_time,
    is_time_name,
    refuse_fiscal_years,
    whole_numbers,
)
from steadycast.io.options import DataOptions, as_names
from steadycast.io.parsing.cells import DATE, NUMBER, TEXT, TIME_OF_DAY, TOTAL, column_kind, sample
from steadycast.io.parsing.numbers import has_number
from steadycast.io.parsing.spellings import part_name
from steadycast.io.parsing.times import drop_untimed
from steadycast.io.table import (
    Table,
    free_name,
    is_unnamed,
    name_key,
    option,
    quoted,
    quoted_list,
)
from steadycast.settings import first_repeated

EVERY_COLUMN = "*"
_INDEX_NAMES = {"id", "index", "row", *COUNTER_NAMES}
_CODE = re.compile(r"\n0\d+$", re.MULTILINE)


@dataclass(frozen=True)
class Roles:
    time: str | None  # None if the rows are simply in order
    target: str
    ids: list[str]
    regressors: list[str]

    @property
    def columns(self) -> list[str | None]:
        return [self.time, self.target, *self.ids, *self.regressors]


def assign_roles(table: Table, options: DataOptions) -> tuple[Table, Roles]:
    """Return the table in long form, and its columns' roles."""
    table = outline.filled_down(table, as_names(options.get("regressors")))
    if (split := outline.unfolded(table, as_names(options.get("id")))) is not table:
        table, options = split, options | {"time": None}
    table, roles = _roles(table, options)
    # Rows that stay apart may hold a total, which is a series like any other.
    if roles.time and (table.was_wide or options.get("aggregate")):
        others = table.others(roles.columns)
        labels = [name for name in others if column_kind(table[name]) == TEXT]
        if suspects := labels + roles.ids * table.was_wide:
            table = totals.without_total_rows(
                table, suspects, roles.ids + labels, roles.time, roles.target
            )
    return table, roles


def _roles(table: Table, options: DataOptions) -> tuple[Table, Roles]:
    ids = [table.require(name, "id") for name in as_names(options.get("id"))]
    if not ids and (found := table.find("unique_id")):
        ids = [found]
    regressors = [table.require(name, "regressor") for name in as_names(options.get("regressors"))]
    limits.check_size(len(regressors), limits.MAX_REGRESSORS, "regressors")
    asked = as_names(options.get("target"))
    targets = [] if asked == [EVERY_COLUMN] else [table.require(name, "target") for name in asked]
    if not asked and (found := table.find("y")) and found not in ids + regressors:
        targets = [found]

    taken, time = ids + regressors, options.get("time")
    if not targets:
        crossed = _stack_years(table, taken)
        if not crossed and time is None and (periods := _periods(table)):
            return _stack_periods(table, periods, ids, regressors)
        if crossed := crossed or _stack_parts(table, taken):
            return _roles(crossed, options | {"time": None, "target": None})
        targets = _durations(table, [*taken, time])
    taken += targets
    table, time = find_time(table, time, taken)
    taken += filter(None, [time])
    if twice := first_repeated(taken):
        raise InputError(f"Column {quoted(twice)} is given two roles; it can have only one.")
    kinds = {name: column_kind(table[name]) for name in table.others(taken)}
    unread = [name for name, kind in kinds.items() if kind in (TEXT, DATE, TIME_OF_DAY)]
    if time is None and unread:
        raise InputError(
            f"No column holds dates that can be read. If {quoted_list(unread, 'or')} does, give "
            f"{option('time')} and {option('date_format')}; for an id, give {option('id')}."
        )
    numeric = [name for name, kind in kinds.items() if kind == NUMBER]
    if not targets and len(numeric) == 1:  # It must be the target.
        del kinds[numeric[0]]
    if time and not ids and kinds and options.get("aggregate") is None:
        ids = find_ids(table, time, kinds)
    if not targets:
        targets = _find_targets(table, [n for n in numeric if n not in ids], bool(asked))
    if len(targets) == 1:
        return table, Roles(time, targets[0], ids, regressors)
    if time:
        table = drop_untimed(table, time, targets)
    kept = [*ids, *regressors, *filter(None, [time])]
    key = pl.Series(free_name("series" if ids else "unique_id", kept), targets)
    roles = Roles(time, free_name("y", kept), [*ids, key.name], regressors)
    return wide.stack(table, targets, kept, key, roles.target), roles


def _durations(table: Table, taken: list[str | None]) -> list[str]:
    """Return the one column like 7:30 of a table without numbers. It is no time of day."""
    clocks = []
    for name in table.others(taken):
        kind = column_kind(table[name])
        if kind == NUMBER and not is_time_name(name):
            return []
        clocks += [name] * (kind == TIME_OF_DAY)
    return clocks if len(clocks) == 1 else []


def _periods(table: Table) -> Mapping[str, str | int]:
    """Return the columns that are periods, each with its time, or nothing for a long table."""
    names = table.frame.columns
    periods = {names[place]: names[place] for place in wide.period_columns(names)}
    found = periods or wide.numbered_columns(names)
    others = table.others(found)
    if not found or any(map(is_time_name, others)):
        return {}
    kinds = {column_kind(table[name]) for name in others}
    # Numbered columns beside dates are series; beside names they are periods.
    return found if periods or (TEXT in kinds and DATE not in kinds) else {}


def _stack_parts(table: Table, taken: list[str]) -> Table | None:
    """Stack a table with a row per year and a column per month or quarter."""
    spelt = wide.parts_of_year(table.frame.columns)
    parts = list(spelt)
    if not parts:
        return None
    others = table.others(parts + taken)
    years = [n for n in others if name_key(n) in YEAR_NAMES or counts_time(table[n])]
    if not years:
        return None
    labels = [n for n in others if n != years[0] and column_kind(table[n]) == TEXT]
    table = drop_untimed(table, years[0], parts)
    two_years = pl.Series(["2000", "2001"] * len(parts)).sort()
    refuse_fiscal_years(two_years, pl.Series(parts * 2))
    kept = [*taken, *labels, years[0]]
    if {"ds", "y"} & set(kept):
        return None
    stacked = wide.stack(table, parts, kept, pl.Series("ds", list(spelt.values())), "y")
    year = stacked.frame[years[0]].cast(pl.String).str.strip_chars().str.strip_suffix(".0")
    frame = stacked.frame.with_columns((year + "-" + stacked.frame["ds"]).alias("ds"))
    return replace(stacked, frame=frame.drop(years[0]))


def _stack_years(table: Table, taken: list[str]) -> Table | None:
    """Stack a table with a row per month or quarter and a column per year."""
    names = table.frame.columns
    years = [name for name in names if re.fullmatch(r"(19|20)\d\d", name)]
    if len(years) < 2 or table.find("year"):
        return None
    others = table.others(years + taken)
    labels = [n for n in others if name_key(n) in PART_NAMES or column_kind(table[n]) == TEXT]
    for name in labels:
        cells = table[name].cast(pl.String).str.strip_chars()
        parts = wide.parts_of_year(cells.drop_nulls().unique().to_list())
        if name_key(name) in PART_NAMES or len(parts) > cells.n_unique() / 2:
            stacked = wide.stack(table, years, [*taken, *labels], pl.Series("year", years), "y")
            if name_key(name) in PART_NAMES or any(map(part_name, parts)):
                return stacked
            return replace(stacked, frame=stacked.frame.rename({name: free_name("period", labels)}))
    return None


def _stack_periods(
    table: Table, periods: Mapping[str, str | int], ids: list[str], regressors: list[str]
) -> tuple[Table, Roles]:
    if regressors:
        raise InputError(
            "A table with a column per period has no regressors; use a row per period."
        )
    if len(labels := _row_labels(table, periods)) == 1:
        table = outline.with_groups(table, labels[0], list(periods))
    cells = wide.end_to_end(table.frame, list(periods))
    has_value = has_number(cells).reshape(len(periods), -1).sum(axis=0) > 0
    if not has_value.any():
        raise InputError("The periods' columns hold no numbers.")
    table = table.skipping(~has_value, "without values")
    labels = as_names(ids + _row_labels(table, periods))
    if any(totals.is_labelled(table[n]).any() or table[n].has_nulls() for n in labels):
        block = totals.block_of(table, list(periods))
        table = totals.skipping(
            table, totals.total_series(table.frame[labels], block, True), labels
        )
    frame = table.frame
    if not ids and frame.height > 1:
        labels = _row_labels(table, periods)
        whole = [name for name in labels if not frame[name].has_nulls()]
        left = frame.columns[: frame.get_column_index(next(iter(periods)))]
        left = [name for name in left if not re.search(TOTAL, name)]
        ids = sole_key(frame, whole, []) or sole_key(frame, labels, []) or sole_key(frame, left, [])
        if not ids:
            raise InputError(
                f"No column tells the rows' series apart; add one, and name it with {option('id')}."
            )
    key = pl.Series(free_name("ds", ids), list(periods.values()))
    target = free_name("y", ids)
    return wide.stack(table, list(periods), ids, key, target), Roles(key.name, target, ids, [])


def _row_labels(table: Table, periods: Collection[str]) -> list[str]:
    """Return the columns that could name the rows: those of text, or else the first of numbers."""
    frame = table.frame
    names = [name for name in table.others(periods) if frame[name].n_unique() > 1]
    worded = [name for name in names if column_kind(frame[name]) == TEXT]
    codes = [name for name in names if not re.search(TOTAL, name)][:1]
    return as_names(codes + worded) if all(frame[n].has_nulls() for n in worded) else worded


def _is_label(column: pl.Series) -> bool:
    """Tell digits that measure nothing: parts of the date, row numbers, and codes such as 007."""
    if is_time_name(column.name):
        return whole_numbers(column) is not None
    if (is_unnamed(column.name) or name_key(column.name) in _INDEX_NAMES) and counts_time(column):
        return True
    return column.dtype == pl.String and bool(_CODE.search("\n".join(["", *sample(column)])))


def _find_targets(table: Table, numeric: list[str], every: bool) -> list[str]:
    frame = table.frame
    numeric = [name for name in numeric if not _is_label(frame[name])] or numeric
    if not numeric:
        raise InputError(
            f"No column of {quoted_list(frame.columns)} is left that holds numbers to forecast; "
            f"name one with {option('target')}."
        )
    parts = totals.without_total_columns(table, numeric) if len(numeric) > 1 else numeric
    # Columns that add up to a total are series of one kind.
    if len(parts) == 1 or len(parts) < len(numeric) or every or wide.are_series(numeric):
        return parts
    raise InputError(
        f"The target could be {quoted_list(numeric, 'or')}; choose one with {option('target')}, or "
        f"give '{EVERY_COLUMN}' to take each as a series."
    )
