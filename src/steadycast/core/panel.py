"""A panel: many series end to end in one array, each on its own calendar."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of, ranges
from steadycast.core import limits
from steadycast.core.stored import Stored
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.intake import Held, Survey
from steadycast.errors import InputError, NoSeriesLeft, SeriesWarning
from steadycast.parallel import refuse_after_fork
from steadycast.settings import first_repeated

if TYPE_CHECKING:
    import polars as pl

    from steadycast.core.pool import Pool

TIME = "<time>"  # the key, in `Panel.table`, of the positions that become the time column
NO_VALUES = "it has no values"


@dataclass(frozen=True, kw_only=True)
class Panel(Stored):
    """Series sorted by id. Series `i` is `values[offsets[i]:offsets[i + 1]]`.

    Gaps are NaN in their place. Leading blanks are trimmed and trailing ones kept. A series in
    `problems` keeps its index and has no rows. Fields are arrays, a calendar or JSON values.
    """

    stored_as: ClassVar = "panel"

    values: Floats
    offsets: Ints
    regressors: Floats  # (rows, k), NaN where unknown
    regressor_names: tuple[str, ...] = ()
    auxiliary: tuple[str, ...] = ()  # of those, the ones read only for a term or a signal
    labels: dict[str, list[str]] = field(default_factory=dict)  # of text columns, baseline first
    calendar: Calendar
    has_row: Bools | None = None  # as read: False at the gaps that had no row, if there are any
    transactions: bool = False  # the values are sums of sales, never negative but for returns
    takes_new: bool = False  # a series with one value is a new product, and gets a forecast
    percent: bool = False  # the values, or their heading, were written with %
    problems: dict[int, str] = field(default_factory=dict)
    ids: tuple[np.ndarray, ...] = ()  # one array per id column, one entry per series
    id_names: tuple[str, ...] = ()
    time_name: str = "ds"
    target_name: str = "y"
    description: str = ""
    notes: tuple[str, ...] = ()
    library: str = "polars"  # of the caller's frames; or "pandas", "pyarrow"
    column_types: dict[str, Any] = field(default_factory=dict)  # of the caller's id and time
    options: dict[str, Any] = field(default_factory=dict)  # for reading rows that join it later
    survey: Survey | None = None  # of the export, if rows were combined or absent ones are zeros
    held: Held | None = None  # the rows that were combined, left out or could not be read
    bounds: tuple[int | None, int | None] = (None, None)  # `since` and `as_of`, as stamps
    long_years: tuple[int, ...] | None = None  # those with a week 53, if the rows numbered weeks
    pool: Pool | None = None  # for a model that pools; it is made from the rows, and not saved

    @classmethod
    def from_arrays(cls, y: Any, x: Any = None, names: Sequence[str] | None = None) -> Panel:
        """Make a panel of one series whose times are 0, 1, 2, ..."""
        values = as_floats(y, "y")
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise InputError(
                f"y has shape {values.shape}; give one series as a 1-D array, or several as a "
                "long frame with an id column."
            )
        limits.check_size(len(values), limits.MAX_SPAN, "values in one series")
        regressors, names = _regressor_matrix(x, names, len(values))
        calendar = Calendar.counting()
        if not len(values) or np.isnan(values[0]):
            known = np.flatnonzero(~np.isnan(values))
            if not len(known):
                raise InputError("y has no values.")
            values, regressors = values[known[0] :], regressors[known[0] :]
            calendar = calendar.starting_at(known[:1])
        return cls(
            values=values,
            offsets=np.array([0, len(values)]),
            regressors=regressors,
            regressor_names=names,
            calendar=calendar,
            description=f"Read {len(values):,} values from an array.",
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def new(self) -> Bools:
        """Which series are new products: they have one period, and get a forecast all the same."""
        return (self.lengths == 1) & self.takes_new

    def take(self, series: Ints) -> Panel:
        """Return these series, in this order. A series may be repeated."""
        series = np.asarray(series, dtype=np.int64)
        lengths = self.lengths[series]
        rows = ranges(self.offsets[series], lengths)
        failed = np.flatnonzero(np.isin(series, list(self.problems))) if self.problems else ()
        return replace(
            self,
            values=self.values[rows],
            offsets=offsets_of(lengths),
            regressors=self.regressors[rows],
            calendar=self.calendar.take(series),
            has_row=None,
            problems={int(place): self.problems[int(series[place])] for place in failed},
            ids=tuple(column[series] for column in self.ids),
            pool=self.pool and self.pool.take(series),
        )

    @property
    def rows_given(self) -> Bools:
        """`has_row`, even if it is true throughout."""
        return np.ones(len(self.values), dtype=bool) if self.has_row is None else self.has_row

    def label(self, series: int) -> str:
        """Return a series' id as text, or the target's name if there are no ids."""
        return "/".join(str(column[series]) for column in self.ids) or self.target_name

    def index(self, key: Any) -> int:
        """Return the series with this id: a value, a tuple of them, or the label."""
        parts = tuple(map(str, key if isinstance(key, tuple) else [key]))
        label = "/".join(parts)
        for name in (parts, label):
            if name in self._series_by_name:
                return self._series_by_name[name]
        known = ", ".join(repr(self.label(series)) for series in range(min(len(self), 5)))
        more = ", ..." if len(self) > 5 else ""
        raise InputError(f"There is no series {label!r}; the ids are {known}{more}.")

    @cached_property
    def _series_by_name(self) -> dict[tuple[str, ...] | str, int]:
        """Each series by its label and by its ids, since ids with slashes can share a label."""
        keys = list(zip(*(map(str, ids) for ids in self.ids), strict=True)) or [(self.target_name,)]
        return {name: series for series, key in enumerate(keys) for name in (key, "/".join(key))}

    @cached_property
    def id_columns(self) -> list[pl.Series]:
        """The id columns, with one row per series."""
        return [id_column(name, ids) for name, ids in zip(self.id_names, self.ids, strict=True)]

    def table(self, series: Ints, columns: Mapping[str, Any]) -> pl.DataFrame:
        """Make a table with one row per entry of `series`: the id columns, then `columns`.

        NaN becomes null. The key `TIME` holds positions, and becomes the time column.
        """
        import polars as pl

        refuse_after_fork()
        series = np.asarray(series, dtype=np.int64)
        parts = [column[series] for column in self.id_columns]
        for name, values in columns.items():
            if name == TIME:
                part = self.calendar.times(series, values).alias(self.time_name)
            elif isinstance(values, np.ndarray) and values.dtype.kind == "f":
                part = pl.Series(name, values, nan_to_null=True)
            else:
                part = pl.Series(name, values, strict=False)
                part = part.fill_nan(None) if part.dtype.is_float() else part
            parts.append(part)
        if (clash := first_repeated(part.name for part in parts)) is not None:
            raise InputError(
                f"The column {clash!r} has the name of a column in the results; rename it."
            )
        return pl.DataFrame(parts)

    def export(self, table: pl.DataFrame) -> Any:
        """Convert a table to the caller's frame type, with their id and time types."""
        from steadycast.core.export import export_frame

        return export_frame(table, self.library, self.column_types, self.time_name)

    def report_failures(self, failures: Mapping[int, str]) -> pl.DataFrame:
        """Return the id and `error` of each series that failed or could not be read.

        Warns once if there are any, and raises `InputError` if no series is left.
        """
        if reasons := {**failures, **self.problems}:
            self.require_survivor(reasons)
            message = f"{len(reasons):,} of {len(self):,} series failed. {self._first(reasons)}"
            warnings.warn(message, SeriesWarning, stacklevel=3)
        return self.failure_table(failures)

    def failure_table(self, failures: Mapping[int, str]) -> pl.DataFrame:
        """Return what `report_failures` does, without a warning or an error."""
        import polars as pl

        reasons = dict(sorted({**failures, **self.problems}.items()))
        errors = pl.Series(list(reasons.values()), dtype=pl.String)
        return self.table(np.array(list(reasons), dtype=np.int64), {"error": errors})

    def require_survivor(self, reasons: Mapping[int, str]) -> None:
        """Raise `InputError` if every series has a reason to fail."""
        if len(reasons) >= len(self):
            count = f"All {len(self):,} series failed. " if len(self) > 1 else ""
            error = NoSeriesLeft(count + self._first(reasons))
            error.reasons = dict(reasons)
            error.failed = self.failure_table(reasons)
            raise error

    def _first(self, reasons: Mapping[int, str]) -> str:
        shown = [
            f"{self.label(series)!r}: {reasons[series].rstrip('.')}."
            for series in sorted(reasons)[:3]
        ]
        if len(reasons) > len(shown):
            shown.append("...")
        return "Series " + " ".join(shown)


def run_starts(ids: Sequence[pl.Series]) -> Ints:
    """Return the first row of each run of equal ids. A null equals nothing."""
    same = np.all([(column[1:] == column[:-1]).to_numpy() for column in ids], axis=0)
    return np.flatnonzero(np.append(True, ~same)[: len(ids[0])])


def id_array(column: pl.Series) -> np.ndarray:
    """Return ids as a panel holds them."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column.to_numpy()
    return np.array(column.to_list())


def id_column(name: str, ids: np.ndarray) -> pl.Series:
    import polars as pl

    return pl.Series(name, ids.tolist() if ids.dtype.kind == "U" else ids)


def as_floats(values: Any, name: str) -> Floats:
    """Copy to a contiguous float array, with NaN for anything missing."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        elif hasattr(values, "isna"):
            values = values.to_numpy(na_value=np.nan, dtype=np.float64)
        if np.asarray(values).dtype.kind in "cmM":
            raise TypeError
        floats = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold real numbers, with NaN for a gap.") from None
    if np.isinf(floats).any():
        row = np.argwhere(np.isinf(np.atleast_1d(floats)))[0, 0]
        raise InputError(f"{name} is infinite at position {row}; correct it, or use NaN for a gap.")
    return floats


def _regressor_matrix(
    x: Any, names: Sequence[str] | None, n_rows: int
) -> tuple[Floats, tuple[str, ...]]:
    if x is None:
        return np.empty((n_rows, 0)), ()
    if isinstance(x, Mapping):
        names, x = names or list(x), as_floats(list(x.values()), "X").T
    if names is None:
        names = getattr(x, "column_names", getattr(x, "columns", None))
    if names is None and getattr(x, "name", None):
        names = [x.name]
    matrix = as_floats(x, "X")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or len(matrix) != n_rows:
        raise InputError(f"X has shape {matrix.shape}; it needs {n_rows} rows, one per value of y.")
    limits.check_size(matrix.shape[1], limits.MAX_REGRESSORS, "regressors")
    if names is None:
        names = [f"x{column + 1}" for column in range(matrix.shape[1])]
    if len(set(names)) != matrix.shape[1]:
        raise InputError(f"X has {matrix.shape[1]} columns, and needs as many distinct names.")
    return matrix, tuple(map(str, names))
