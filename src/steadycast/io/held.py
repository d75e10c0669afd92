"""The rows behind a panel, which an update reads again together with its own."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.arrays import Bools, places
from steadycast.core.panel import Panel, id_array, id_column
from steadycast.core.time.intake import Held
from steadycast.core.time.moments import moments_of
from steadycast.core.time.units import Moments
from steadycast.io.matching import owners_of
from steadycast.io.rows import Rows, merge_rows


def hold(rows: Rows, series: Bools) -> Held | None:
    """Keep the rows of those series whose periods will not give them back."""
    if not series.any():
        return None
    rows = rows.keep(rows.runs.spread(series))
    return Held(
        ids=tuple(map(id_array, rows.keys)),
        offsets=rows.offsets,
        wall=rows.moments.wall,
        instant=rows.moments.instant,
        values=np.column_stack(rows.columns),
        orders=None if rows.orders is None else rows.orders.to_numpy(),
        order_name="" if rows.orders is None else rows.orders.name,
    )


def rows_of(panel: Panel) -> Rows:
    """Return the rows that a panel was read from."""
    calendar, held = panel.calendar, panel.held
    if held is None:
        return _from_periods(panel, panel.lengths > 0)
    rows = Rows(
        [id_column(name, ids) for name, ids in zip(panel.id_names, held.ids, strict=True)],
        held.offsets,
        Moments(held.wall, held.instant, calendar.kind, calendar.zone),
        list(held.values.T),
        None if held.orders is None else pl.Series(held.order_name, held.orders),
    )
    others = panel.lengths > 0
    owners = owners_of(panel, rows)
    others[owners[owners >= 0]] = False
    # An empty column of a wide sheet is no series.
    rows = rows.keep(rows.runs.spread((owners >= 0) | (rows.runs.count(~rows.blank) > 0)))
    return merge_rows(rows, _from_periods(panel, others))[0] if others.any() else rows


def _from_periods(panel: Panel, chosen: Bools) -> Rows:
    series = np.flatnonzero(chosen)
    panel = replace(panel.take(series), has_row=panel.rows_given[np.repeat(chosen, panel.lengths)])
    times = panel.calendar.times(
        np.repeat(np.arange(len(panel)), panel.lengths), places(panel.lengths)
    )
    moments = moments_of(times)
    rows = Rows(panel.id_columns, panel.offsets, moments, [panel.values, *panel.regressors.T])
    given = panel.rows_given
    if panel.transactions:  # A file of an earlier format does not say which zeros had no row.
        given = given & (panel.values != 0)
        given[panel.offsets[:-1]] = given[panel.offsets[1:] - 1] = True
    return rows.keep(given)
