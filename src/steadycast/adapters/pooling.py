"""The passes that make a pool on a cluster. Partitions hand over sums and a bounded sample."""

import warnings
from collections.abc import Sequence

import polars as pl
import pyarrow as pa

from steadycast.core.pool import Totals
from steadycast.errors import NoSeriesLeft
from steadycast.io.options import DataOptions
from steadycast.io.reader import load_panel
from steadycast.models.pool.gathering import FEWEST, partition_totals


def census(rows: pa.Table, ids: Sequence[str]) -> pl.DataFrame:
    """Return the ids of a partition's series, as text."""
    return pl.DataFrame(rows.select(ids)).unique().cast(pl.String)


def groupings(seen: Sequence[pl.DataFrame]) -> list[str]:
    """Name the id columns that make any group. By the others, sums would be the rows themselves."""
    ids = pl.concat(seen)
    return [column.name for column in ids if (column.unique_counts() >= FEWEST).any()]


def totals_of(rows: pa.Table, columns: Sequence[str], options: DataOptions) -> Totals | None:
    # The job reads these rows again, and says then what is wrong with them.
    with warnings.catch_warnings(action="ignore"):
        try:
            return partition_totals(load_panel(rows, **options), columns)
        except NoSeriesLeft:
            return None
