"""The rows of unfinished periods, which wait in a panel for the next update to complete them."""

import numpy as np
import polars as pl

from steadycast.arrays import Bools
from steadycast.core.panel import Panel, id_array, id_column
from steadycast.core.time.intake import Held
from steadycast.core.time.units import Moments
from steadycast.errors import InputError
from steadycast.io.rows import Rows, sort_rows


def hold(rows: Rows) -> Held:
    return Held(
        ids=tuple(map(id_array, rows.row_keys())),
        wall=rows.moments.wall,
        instant=rows.moments.instant,
        values=np.column_stack(rows.columns),
    )


def with_held(panel: Panel, new: Rows, revise: bool) -> tuple[Rows, Bools]:
    """Return the held rows and the new ones together, and which of their series have new ones."""
    held = panel.held
    if held is None or not len(held.wall):
        return new, np.ones(new.n_series, dtype=bool)
    keys = [id_column(name, ids) for name, ids in zip(panel.id_names, held.ids, strict=True)]
    moments = Moments(held.wall, held.instant, panel.calendar.kind, panel.calendar.zone)
    old = sort_rows(keys, moments, list(held.values.T))
    if len(new):
        old = old.keep(~_superseded(panel, old, new, revise))
    parts = [part for part in (old, new) if len(part)]
    is_new = np.repeat([0.0, 1.0], [len(old), len(new)])
    both = sort_rows(
        [pl.concat(keys) for keys in zip(*(part.row_keys() for part in parts), strict=True)],
        moments._replace(
            wall=np.concatenate([part.moments.wall for part in parts]),
            instant=np.concatenate([part.moments.instant for part in parts]),
        ),
        [*map(np.concatenate, zip(*(part.columns for part in parts), strict=True)), is_new],
    )
    has_new = both.runs.each(np.maximum, both.columns[-1]) > 0
    return Rows(both.keys, both.offsets, both.moments, both.columns[:-1]), has_new


def _superseded(panel: Panel, old: Rows, new: Rows, revise: bool) -> Bools:
    """Mark the held rows at times that the new rows of the same series give again.

    An export that starts at the very time at which the last one stopped only adds to it.
    """
    stored, given = _numbered(old), _numbered(new)
    time = stored.columns[:-2]

    keys = stored.columns
    stored = stored.with_row_index()
    twice = stored.join(given, time, "semi")
    lacking = twice.drop_nans("value").join(given, keys, "anti")
    again, differs = (
        np.isin(np.arange(len(old)), rows["index"].to_numpy())
        for rows in (twice, twice.join(lacking, time, "semi"))
    )
    if revise or not differs.any():
        return again
    if panel.transactions and new.moments.instant.min() >= old.moments.instant.max():
        return again & ~differs
    raise InputError(
        f"The rows for {old.label(int(differs.argmax()))} differ from those given before; to "
        "correct the past, give revise=True (--revise)."
    )


def _numbered(rows: Rows) -> pl.DataFrame:
    """Return each row's ids, time and value, and its number among the rows that equal it."""
    ids = {f"id{place}": key for place, key in enumerate(rows.row_keys())}
    # Text and single precision round a value differently, without changing it.
    value = pl.Series(rows.columns[0]).cast(pl.Float32)
    table = pl.DataFrame({**ids, "time": rows.moments.instant, "value": value})
    return table.with_columns(copy=pl.int_range(pl.len()).over(table.columns))
