"""A table's rows once parsed: grouped by id, put in order, and rid of repeated times."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints, next_known, offsets_of, ranges
from steadycast.core import limits
from steadycast.core.panel import run_starts
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import stamp_text
from steadycast.core.time.units import Moments, naive
from steadycast.errors import InputError
from steadycast.io.table import free_name, option, quoted_list
from steadycast.io.time.runs import Runs
from steadycast.wording import count


@dataclass(frozen=True)
class Rows(Runs):
    """Series `i` has the id `keys[i]` and the rows from `offsets[i]`, in order of time."""

    keys: list[pl.Series]
    columns: list[Floats]
    orders: Ints | None = None  # each row's order number, if the export has them
    order_name: str = ""  # of that column
    long_years: tuple[int, ...] | None = None  # those with a week 53, if the rows number weeks

    @property
    def blank(self) -> Bools:
        return np.isnan(self.columns[0])

    def label(self, row: int) -> str:
        """Name a row's time, and its series if there are ids."""
        time = self.time(row)
        return f"{time} in series {self.names(self.series[[row]])[0]!r}" if self.keys else time

    def time(self, row: int) -> str:
        return stamp_text(self.moments.wall[row], self.moments.kind)

    def names(self, series: Ints) -> list[str]:
        return ["/".join(map(str, key)) for key in pl.DataFrame(self.keys)[series].iter_rows()]

    def at(self, rows: Bools | Ints, lengths: Ints, **changed: Any) -> "Rows":
        """Return these rows, as series of these lengths."""
        taken: dict[str, Any] = {
            "moments": self.moments.take(rows),
            "columns": [column[rows] for column in self.columns],
            "orders": None if self.orders is None else self.orders[rows],
        }
        return replace(self, offsets=offsets_of(lengths), **taken | changed)

    def keep(self, rows: Bools) -> "Rows":
        """Return the marked rows, and only the series that have any."""
        if rows.all():
            return self
        counts = self.count(rows)
        return self.at(rows, counts[counts > 0], keys=[key.filter(counts > 0) for key in self.keys])

    def without_empty(self, notes: list[str]) -> "Rows":
        """In a wide layout an empty column is a placeholder, not a series that failed."""
        empty = self.all(self.blank)
        if empty.all() or not empty.any():
            return self
        names = quoted_list(self.names(np.flatnonzero(empty)))
        notes.append(f"Skipped series without values: {names}.")
        return self.keep(~self.spread(empty))

    def moved(self, rows: Bools, to: Moments) -> "Rows":
        """Give the marked rows the times that they have in `to`."""
        wall = np.where(rows, to.wall, self.moments.wall)
        instant = np.where(rows, to.instant, self.moments.instant)
        return replace(self, moments=self.moments._replace(wall=wall, instant=instant))

    def groups(self, periods: Ints) -> Ints:
        """Number the runs of rows that share a series and a period."""
        return np.cumsum(self.changes(periods)) - 1

    def known_ends(self) -> tuple[Ints, Ints]:
        """Return each series' first and last rows with a value, or its last row if it has none."""
        if not (blank := self.blank).any():
            return self.starts, self.lasts
        firsts = np.minimum(next_known(self.columns[0], self.starts), self.lasts)
        return firsts, np.maximum(self.max(np.arange(len(self)) * ~blank), firsts)

    def repeats(self) -> Ints:
        """Return the rows that have the time of the row before them."""
        return np.flatnonzero(~self.changes(self.moments.instant))


def number_series(ids: list[pl.Series]) -> tuple[list[pl.Series], Ints, Ints]:
    """Return the sorted distinct ids, and the series and length of each run of equal ids."""
    starts = run_starts(ids)
    heads = pl.DataFrame([_plain(column[starts]) for column in ids])
    first = heads.to_series()
    if first.is_sorted() and first.n_unique() == len(first):
        keys, series = heads, np.arange(len(starts))
    else:
        keys = heads.unique().sort(heads.columns)
        series = places_among(keys, heads)
    for key in keys:
        if key.dtype == pl.String and max(map(len, map(str.encode, key))) > limits.MAX_ID_LENGTH:
            raise InputError(
                f"The id column {key.name!r} has an entry past the limit of "
                f"{limits.MAX_ID_LENGTH:,} bytes; is a quotation mark left open?"
            )
    return keys.get_columns(), series, np.append(starts[1:], len(ids[0])) - starts


def places_among(keys: pl.DataFrame, rows: pl.DataFrame) -> Ints:
    """Return each row's place among the distinct keys, or -1."""
    place = free_name("place", keys.columns)
    joined = rows.join(keys.with_row_index(place), keys.columns, "left", maintain_order="left")
    return joined[place].cast(pl.Int64).fill_null(-1).to_numpy()


def _plain(ids: pl.Series) -> pl.Series:
    """Return ids in a type that NumPy holds without Python objects."""
    if ids.dtype.is_integer() or ids.dtype in (pl.Float64, pl.Float32, pl.Boolean, pl.Date):
        return ids
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"The id column {ids.name!r} holds {ids.dtype}; use text or numbers.")
    return ids.cast(pl.String)


def sort_rows(ids: list[pl.Series], rows: Rows) -> Rows:
    """Divide rows among their ids, and order them by id and time. Ties keep their order."""
    if not ids:
        return _in_order(rows, rows.starts)[0]
    keys, series, lengths = number_series(ids)
    return _in_order(replace(rows, offsets=offsets_of(lengths), keys=keys), series)[0]


def _in_order(runs: Rows, series: Ints) -> tuple[Rows, Ints | slice]:
    """Sort runs of rows, each of which belongs to one of `series`. Also return their order."""
    if len(series) > series.max() + 1 or runs.gaps(runs.instant).min() < 0:
        order = _order(runs.spread(series), runs.instant)
    elif (series[1:] > series[:-1]).all():
        return runs, slice(None)
    else:  # Each series is one run, in order of time.
        order = ranges(runs.starts[by_id := series.argsort()], runs.lengths[by_id])
    return runs.at(order, np.bincount(series, runs.lengths).astype(np.int64)), order


def merge_rows(old: Rows, new: Rows) -> tuple[Rows, Bools]:
    """Return both in order, the old first where they tie, and which are the new."""
    keys, series, orders = old.keys, np.zeros(2, dtype=np.int64), old.orders
    if keys:
        keys, series, runs = number_series(list(map(pl.concat, zip(keys, new.keys, strict=True))))
        series = series.repeat(runs)
    instant = np.append(old.instant, new.instant)
    wall = np.append(old.wall, new.wall) if old.moments.zone else instant
    kind = naive(wall).kind if old.moments.kind == "date" else old.moments.kind
    if orders is not None:
        orders = np.append(orders, np.zeros_like(new.wall) if new.orders is None else new.orders)
    moments = Moments(wall, instant, kind, old.moments.zone)
    offsets = np.append(old.starts, new.offsets + len(old))
    columns = list(map(np.append, old.columns, new.columns))
    both = Rows(moments, offsets, keys, columns, orders, old.order_name, old.long_years)
    rows, order = _in_order(both, series)
    return rows, np.arange(len(rows))[order] >= len(old)


def _order(series: Ints, stamps: Ints) -> Ints:
    """Sort stably by series and stamp: as one packed integer if that fits, which is far faster."""
    since = stamps - stamps.min()
    since //= max(np.gcd.reduce(since), 1)
    n_times, n_rows = int(since.max()) + 1, len(stamps)
    if (int(series.max()) + 1) * n_times * n_rows > np.iinfo(np.int64).max:
        return np.lexsort((stamps, series))
    packed = (series * n_times + since) * n_rows + np.arange(n_rows)
    packed.sort()
    return packed % n_rows


def settle_repeats(
    rows: Rows,
    aggregate: str | None,
    notes: list[str],
    period: Frequency | None = None,
) -> Rows:
    """Combine rows that share a time and add a note, or refuse them if nothing says how."""
    repeats = rows.repeats()
    if not len(repeats):
        return rows
    if aggregate is not None:
        notes.append(f"Combined {len(repeats):,} repeated times with the {aggregate}.")
        return _combine(rows, aggregate)
    what = f"The period ({period.name}) of" if period else "The time"
    raise InputError(
        f"{what} {rows.label(repeats[0])} appears more than once ("
        f"{count(len(repeats), 'duplicate row')} in all); say how to combine them with "
        f"{option('aggregate')}, such as sum, mean or last, or name the column that tells series "
        f"apart with {option('id')}."
    )


def _combine(rows: Rows, aggregate: str) -> Rows:
    """Merge rows that share a time. Under "sum" regressors are averaged: prices do not add up."""
    table = pl.DataFrame(rows.columns, orient="col", nan_to_null=True)
    merges: list[pl.Expr] = []
    for name in table.columns:
        how = "mean" if aggregate == "sum" and merges else aggregate
        known = pl.col(name).drop_nulls()
        # Sorted, so that rounding does not depend on the order of the rows.
        merged = getattr(known if how in ("first", "last") else known.sort(), how)()
        merges.append(pl.when(pl.col(name).count() > 0).then(merged))
    first = rows.changes(rows.instant)
    groups = table.group_by(pl.Series("group", np.cumsum(first)), maintain_order=True).agg(merges)
    columns = [groups[name].to_numpy() for name in table.columns]
    return rows.at(first, rows.count(first), columns=columns, orders=None)
