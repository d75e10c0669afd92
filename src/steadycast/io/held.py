"""The rows behind a panel, which an update reads again together with its own."""

import numpy as np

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
    rows = rows.keep(rows.spread(series))
    return Held(
        ids=tuple(map(id_array, rows.keys)),
        offsets=rows.offsets,
        wall=rows.wall,
        instant=rows.instant,
        values=np.column_stack(rows.columns),
        orders=rows.orders,
        order_name=rows.order_name,
    )


def rows_of(panel: Panel) -> Rows:
    """Return the rows that a panel was read from."""
    calendar, held = panel.calendar, panel.held
    if held is None:
        return _from_periods(panel, panel.lengths > 0)
    rows = Rows(
        Moments(held.wall, held.instant, calendar.kind, calendar.zone),
        held.offsets,
        list(map(id_column, panel.id_names, held.ids)),
        list(held.values.T),
        held.orders,
        held.order_name,
    )
    others = panel.lengths > 0
    owners = owners_of(panel, rows)
    others[owners[owners >= 0]] = False
    # An empty column of a wide sheet is no series.
    rows = rows.keep(rows.spread((owners >= 0) | (rows.count(~rows.blank) > 0)))
    return merge_rows(rows, _from_periods(panel, others))[0] if others.any() else rows


def _from_periods(panel: Panel, chosen: Bools) -> Rows:
    given = panel.rows_given[chosen.repeat(panel.lengths)]
    panel = panel.take(np.flatnonzero(chosen))
    times = panel.calendar.times(np.arange(len(panel)).repeat(panel.lengths), places(panel.lengths))
    columns = [panel.values, *panel.regressors.T]
    rows = Rows(moments_of(times), panel.offsets, panel.id_columns, columns)
    if panel.transactions:  # A file of an earlier format does not say which zeros had no row.
        given &= panel.values != 0
        given[rows.starts] = given[rows.lasts] = True
    return rows.keep(given)
