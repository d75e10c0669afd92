"""A table's rows once parsed: grouped by id, put in order, and rid of repeated times."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints, offsets_of, ranges
from steadycast.core import limits
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import stamp_text
from steadycast.core.time.units import DAY, Moments
from steadycast.errors import InputError
from steadycast.io.table import option
from steadycast.io.time.runs import Runs
from steadycast.wording import count


@dataclass(frozen=True)
class Rows:
    """Series `i` has the id `keys[i]` and the rows from `offsets[i]`, in order of time."""

    keys: list[pl.Series]
    offsets: Ints
    moments: Moments
    columns: list[Floats]
    orders: pl.Series | None = None  # each row's order number, if the export has them
    long_years: tuple[int, ...] | None = None  # those with a week 53, if the rows number weeks

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def n_series(self) -> int:
        return len(self.offsets) - 1

    @property
    def runs(self) -> Runs:
        return Runs(self.moments, self.offsets)

    @property
    def blank(self) -> Bools:
        return np.isnan(self.columns[0])

    def label(self, row: int) -> str:
        """Name a row's time, and its series if there are ids."""
        series = int(np.searchsorted(self.offsets, row, side="right")) - 1
        time = stamp_text(self.moments.wall[row], self.moments.kind)
        return f"{time} in series {self.names(np.array([series]))[0]!r}" if self.keys else time

    def names(self, series: Ints) -> list[str]:
        return ["/".join(map(str, key)) for key in pl.DataFrame(self.keys)[series].iter_rows()]

    def row_keys(self) -> list[pl.Series]:
        """Return the id columns with an entry for each row."""
        series = self.runs.spread(np.arange(self.n_series))
        return [key.gather(series) for key in self.keys]

    def keep(self, rows: Bools) -> "Rows":
        """Return the marked rows, and only the series that have any."""
        if rows.all():
            return self
        counts = self.runs.count(rows)
        return Rows(
            [key.filter(counts > 0) for key in self.keys],
            offsets_of(counts[counts > 0]),
            self.moments.take(rows),
            [column[rows] for column in self.columns],
            None if self.orders is None else self.orders.filter(rows),
            self.long_years,
        )

    def inserting(self, places: Ints, moments: Moments, columns: list[Floats]) -> "Rows":
        """Add a row at each of these rising places, to the series of the row before it."""
        pairs = zip(self.columns, columns, strict=True)
        return Rows(
            self.keys,
            self.offsets + np.searchsorted(places, self.offsets, side="right"),
            self.moments._replace(
                wall=np.insert(self.moments.wall, places, moments.wall),
                instant=np.insert(self.moments.instant, places, moments.instant),
            ),
            [np.insert(old, places, new) for old, new in pairs],
        )

    def distinct(self) -> Runs:
        """Return each series' times, each once."""
        repeats = self.repeats()
        first = np.ones(len(self), dtype=bool)
        first[repeats] = False
        return Runs(self.moments.take(first), self.offsets - np.searchsorted(repeats, self.offsets))

    def groups(self, periods: Ints) -> Ints:
        """Number the runs of rows that share a series and a period."""
        begins = self.runs.gaps(periods) != 0
        begins[self.offsets[:-1]] = True
        return np.cumsum(begins) - 1

    def known_ends(self) -> tuple[Ints, Ints]:
        """Return each series' first and last rows with a value, or its last row if it has none."""
        starts, lasts = self.offsets[:-1], self.offsets[1:] - 1
        known = np.append(np.flatnonzero(~np.isnan(self.columns[0])), len(self) - 1)
        firsts = np.minimum(known[np.searchsorted(known, starts)], lasts)
        return firsts, np.maximum(known[np.searchsorted(known[:-1], lasts, "right") - 1], firsts)

    def repeats(self) -> Ints:
        """Return the rows that have the time of the row before them."""
        same = self.moments.instant[1:] == self.moments.instant[:-1]
        same[self.offsets[1:-1] - 1] = False
        return np.flatnonzero(same) + 1


def number_series(ids: list[pl.Series]) -> tuple[list[pl.Series], Ints, Ints]:
    """Return the sorted distinct ids, and the series and length of each run of equal ids."""
    changes = np.zeros(len(ids[0]), dtype=bool)
    changes[0] = True
    for column in ids:
        changes[1:] |= (column[1:] != column[:-1]).to_numpy()
    starts = np.flatnonzero(changes)
    heads = pl.DataFrame(
        [_plain(column.gather(starts)).alias(str(place)) for place, column in enumerate(ids)]
    )
    if len(ids) == 1 and (heads[1:, 0] > heads[:-1, 0]).all():
        keys, series = heads, np.arange(len(starts))
    else:
        keys = heads.unique().sort(heads.columns)
        joined = heads.join(keys.with_row_index(), heads.columns, "left", maintain_order="left")
        series = joined["index"].to_numpy().astype(np.int64)
    named = [key.alias(column.name) for key, column in zip(keys, ids, strict=True)]
    return named, series, np.diff(starts, append=len(changes))


def _plain(ids: pl.Series) -> pl.Series:
    """Return ids in a type that NumPy holds without Python objects."""
    if ids.dtype.is_integer() or ids.dtype in (pl.Float64, pl.Float32, pl.Boolean, pl.Date):
        return ids
    if ids.dtype.is_nested() or ids.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"The id column {ids.name!r} holds {ids.dtype}; use text or numbers.")
    ids = ids.cast(pl.String)
    if (ids.str.len_bytes() > limits.MAX_ID_LENGTH).any():
        raise InputError(
            f"The id column {ids.name!r} has an entry past the limit of "
            f"{limits.MAX_ID_LENGTH:,} bytes; is a quotation mark left open?"
        )
    return ids


def sort_rows(
    ids: list[pl.Series], moments: Moments, columns: list[Floats], orders: pl.Series | None = None
) -> Rows:
    """Order rows by id and time. Rows that tie keep their order."""
    n_rows = len(moments.instant)
    keys, series, lengths = (
        number_series(ids) if ids else ([], np.zeros(1, int), np.array([n_rows]))
    )
    n_series = len(keys[0]) if keys else 1
    offsets = offsets_of(np.bincount(series, lengths, n_series).astype(np.int64))
    run_offsets = offsets_of(lengths)
    rising = moments.instant[1:] >= moments.instant[:-1]
    rising[run_offsets[1:-1] - 1] = True
    if len(series) == n_series and rising.all():
        if (series[1:] > series[:-1]).all():
            return Rows(keys, offsets, moments, columns, orders)
        runs = np.argsort(series)
        order = ranges(run_offsets[runs], lengths[runs])
    else:
        order = _order(np.repeat(series, lengths), n_series, moments.instant)
    orders = None if orders is None else orders.gather(order)
    return Rows(keys, offsets, moments.take(order), [column[order] for column in columns], orders)


def merge_rows(old: Rows, new: Rows) -> tuple[Rows, Bools]:
    """Return both in order, the old first where they tie, and which are the new."""
    both, keys, series = (old, new), old.keys, np.zeros(2, dtype=np.int64)
    if old.keys:
        keys, series, runs = number_series(
            list(map(pl.concat, zip(old.keys, new.keys, strict=True)))
        )
        series = np.repeat(series, runs)
    series = np.repeat(series, np.append(old.runs.lengths, new.runs.lengths))
    offsets = offsets_of(np.bincount(series))
    instant = np.append(old.moments.instant, new.moments.instant)
    wall = np.append(old.moments.wall, new.moments.wall) if old.moments.zone else instant
    kind = "datetime" if old.moments.kind == "date" and (new.moments.wall % DAY).any() else None
    order, orders = _order(series, len(offsets) - 1, instant), None
    if old.orders is not None:
        numbers = [np.zeros(len(x), np.int64) if x.orders is None else x.orders for x in both]
        orders = pl.Series(old.orders.name, np.concatenate(numbers)[order])
    moments = Moments(wall, instant, kind or old.moments.kind, old.moments.zone).take(order)
    columns = [np.append(*pair)[order] for pair in zip(old.columns, new.columns, strict=True)]
    return Rows(keys, offsets, moments, columns, orders, old.long_years), order >= len(old)


def _order(series: Ints, n_series: int, stamps: Ints) -> Ints:
    """Sort stably by series and stamp: as one packed integer if that fits, which is far faster."""
    since = stamps - stamps.min()
    since //= max(int(np.gcd.reduce(since)), 1)
    row_bits, time_bits = len(stamps).bit_length(), int(since.max()).bit_length()
    if n_series.bit_length() + time_bits + row_bits > 63:
        return np.lexsort((stamps, series))
    packed = series
    packed <<= time_bits
    packed |= since
    packed <<= row_bits
    packed |= np.arange(len(stamps))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def settle_repeats(
    rows: Rows,
    aggregate: str | None,
    notes: list[str],
    period: Frequency | None = None,
    has_target: bool = True,
) -> Rows:
    """Combine rows that share a time and add a note, or refuse them if nothing says how."""
    repeats = rows.repeats()
    if not len(repeats):
        return rows
    if aggregate is not None:
        notes.append(f"Combined {len(repeats):,} repeated times with the {aggregate}.")
        return _combine(rows, repeats, aggregate, has_target)
    what = f"The period ({period.name}) of" if period else "The time"
    raise InputError(
        f"{what} {rows.label(repeats[0])} appears more than once ("
        f"{count(len(repeats), 'duplicate row')} in all); say how to combine them with "
        f"{option('aggregate')}, such as sum, mean or last, or name the column that tells series "
        f"apart with {option('id')}."
    )


def _combine(rows: Rows, repeats: Ints, aggregate: str, has_target: bool) -> Rows:
    """Merge rows that share a time. Under "sum" regressors are averaged: prices do not add up."""
    first = np.ones(len(rows.moments.instant), dtype=bool)
    first[repeats] = False
    table = pl.DataFrame({str(n): column for n, column in enumerate(rows.columns)}).fill_nan(None)
    merges = []
    for place, name in enumerate(table.columns):
        is_target = has_target and place == 0
        how = "mean" if aggregate == "sum" and not is_target else aggregate
        known = pl.col(name).drop_nulls()
        # Sorted, so that rounding does not depend on the order of the rows.
        merged = getattr(known if how in ("first", "last") else known.sort(), how)()
        merges.append(pl.when(pl.col(name).count() > 0).then(merged))
    groups = table.group_by(pl.Series("group", np.cumsum(first)), maintain_order=True).agg(merges)
    return replace(
        rows,
        offsets=rows.offsets - np.searchsorted(repeats, rows.offsets),
        moments=rows.moments.take(first),
        orders=None,
        columns=[groups[name].to_numpy() for name in table.columns],
    )
