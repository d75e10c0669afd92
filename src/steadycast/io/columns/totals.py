"""Rows and columns that are labelled as totals, and equal the sum of others."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats
from steadycast.errors import InputError
from steadycast.io.columns.wide import end_to_end
from steadycast.io.parsing.cells import TOTAL
from steadycast.io.parsing.numbers import has_number, parse_numbers
from steadycast.io.table import SAMPLE, Table, matches, quoted_list

ROUNDING = 0.01  # the share by which rounded parts may miss their total
_WHOLE_ROUNDING = 0.05  # and the share by which whole numbers may miss it by 1
_AGREEING = 0.75  # of the periods; in the rest a part may be missing or mistyped
# Words that are too common to mark a total unless the numbers agree.
_LABEL = rf"{TOTAL}|^\s*(all|alle|tous|todos|ensemble)\b|\b(overall|result|resultado|résultat)\b"
_GLANCE = 10_000  # rows of a long table
_PROBED = 8  # of its times
_MOST_LEVELS = 32  # sets of columns that subtotals sum over


def is_labelled(labels: pl.Series) -> Bools:
    return matches(labels, _LABEL)


def total_rows(
    labels: pl.DataFrame, times: pl.Series, values: Floats, blank: bool = False
) -> Bools:
    """Mark the rows that have a total's label, and equal a sum of other rows at most times.

    The parts may be the rows that share its other labels, those just above or below it, or all.
    With `blank`, a blank label may stand for a total too.
    """
    names = [str(place) for place in range(labels.width)]
    frame = pl.DataFrame(dict(zip(names, labels.cast(pl.String), strict=True)))
    (marked, doubtful), keys, kinds = np.zeros((2, len(times)), bool), [], []
    for column in frame:
        distinct = column.drop_nulls().unique()
        words = distinct.filter(is_labelled(distinct))
        groups = words.str.replace_all(_LABEL, "").str.strip_chars(" -:()")  # of "North Total"
        is_group = groups.is_in(distinct.implode())
        cells, is_word = pl.col(column.name), _among(column, words)
        keys.append(cells.replace(words, groups.set(~is_group, None)).alias(f"key{column.name}"))
        kinds.append(
            pl.when(cells.is_null() | pl.Series(is_word)).then(cells).otherwise(pl.lit(""))
        )
        marked |= is_word | (column.is_null().to_numpy() & blank)
        doubtful |= _among(column, words.filter(~is_group & (groups != "")))  # as "Total Care" is
    if len(times) > _GLANCE:  # A few times show whether there are any totals.
        seen = times.filter(marked).unique(maintain_order=True)
        some = _among(times, seen.gather_every(len(seen) // _PROBED + 1))
        if (
            not some.all()
            and not total_rows(labels.filter(some), times.filter(some), values[some], blank).any()
        ):
            return np.zeros_like(some)
    # Rows with the same words for a total are judged together, so that none agrees by chance.
    frame = frame.select(
        *keys, *kinds, time=times, value=pl.Series(values, nan_to_null=True), doubtful=doubtful
    )
    value, part = pl.col("value"), pl.col("part")
    rounding = ROUNDING * value.abs() + (_WHOLE_ROUNDING * value.abs()).clip(0, 1) * (
        value % 1 == 0
    )
    is_close = pl.col("error") <= rounding * pl.col("several")
    is_close = is_close.filter((value != 0) | (pl.col("error") > 0))
    agrees = (is_close.mean() >= _AGREEING) & (is_close.sum() > 2 * pl.col("doubtful").max())

    def equal_sums(parts: Bools) -> Bools:
        rows = frame.with_columns(total=pl.Series(~parts), part=value * pl.Series(parts))
        found = np.zeros(len(parts), bool)
        for applies, by in _groupings(rows, [f"key{name}" for name in names]):
            sums = rows.with_columns(
                error=(value - part.sum().over("time", *by)).abs(),
                several=(part != 0).sum().over("time", *by) > 1,
            ).filter("total")
            found[~parts] |= (
                sums.select(agrees.over(names).fill_null(False) & applies).to_series().to_numpy()
            )
        return found

    found = equal_sums(~marked)
    if (doubtful & ~found).any():
        found |= equal_sums(~marked | (doubtful & ~found))
    return found


def _among(column: pl.Series, values: pl.Series) -> Bools:
    return column.is_in(values.implode()).fill_null(False).to_numpy()


def _groupings(
    rows: pl.DataFrame, keys: list[str]
) -> Iterator[tuple[pl.Expr, list[str | pl.Expr]]]:
    """Yield which totals could sum over a grouping of the rows, and that grouping."""
    nulls = pl.col(keys).is_null()
    levels = rows.filter("total").select(nulls).unique(maintain_order=True).head(_MOST_LEVELS)
    for level in levels.rows():
        applies = pl.all_horizontal(
            pl.col(k).is_null() == n for k, n in zip(keys, level, strict=True)
        )
        yield applies, [key for key, summed in zip(keys, level, strict=True) if not summed]
    below = rows.select(pl.col("total").cum_sum().over("time")).to_series()
    for by in ([], [pl.lit(below)], [pl.lit(below - rows["total"])]):
        yield pl.lit(True), [*by]


def numbers_in(table: Table, cells: pl.Series) -> Floats:
    """Return the cells' numbers, or none if there is a fault, which their real reading names."""
    if cells.dtype == pl.String:
        odd = cells.cast(pl.Float64, strict=False).is_null().arg_true()
        cells = cells.clone().scatter(odd.filter(~has_number(cells.gather(odd))), None)
    try:
        return parse_numbers(
            Table(frame=cells.to_frame(), separator=table.separator), cells.name, None
        )[0]
    except InputError:
        return np.full(len(cells), np.nan)


def block_of(table: Table, columns: list[str]) -> Floats:
    """Return (rows, periods) numbers for some of these periods."""
    some = columns[:: len(columns) // SAMPLE + 1]
    return numbers_in(table, end_to_end(table.frame, some)).reshape(len(some), -1).T


def total_series(labels: pl.DataFrame, block: Floats, blank: bool = False) -> Bools:
    """Do what `total_rows` does, for series with a row each of labels and of `block`."""
    series, times = np.indices(block.shape).reshape(2, -1)
    return total_rows(labels[series], pl.Series(times), block.ravel(), blank)[:: block.shape[1]]


def without_total_columns(table: Table, columns: list[str]) -> list[str]:
    names = pl.Series(columns)
    if not is_labelled(names).any():
        return columns
    some = table.frame.gather_every(table.frame.height // SAMPLE + 1)
    block = numbers_in(table, end_to_end(some, columns)).reshape(len(columns), -1)
    found = total_series(names.to_frame(), block)
    return names.filter(~found).to_list()


def without_total_rows(
    table: Table, suspects: list[str], labels: list[str], time: str, target: str
) -> Table:
    """Drop the totals from a table with a row per observation, if any of `suspects` names one."""
    frame = table.frame
    # A total comes with every time, so it shows among the last rows or among scattered ones.
    some = frame[suspects].sample(_GLANCE, with_replacement=True, seed=0)
    if not any(is_labelled(cells).any() for cells in some.vstack(frame[suspects].tail(_GLANCE))):
        return table
    values = numbers_in(table, frame[target])
    return skipping(table, total_rows(frame[labels], frame[time], values), labels)


def skipping(table: Table, totals: Bools, labels: list[str]) -> Table:
    if not totals.any():
        return table
    rows = table.frame[labels].filter(totals).cast(pl.String).unique(maintain_order=True).rows()
    names = quoted_list("/".join(filter(None, row)) for row in rows)
    note = f"Skipped {names}, as totals of other rows; a hierarchy forecasts such sums."
    return table.noting(note).keep(~totals)
