"""`since=` and `as_of=`: the stretch of time that the data is said to cover."""

from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.calendar import Calendar
from steadycast.core.time.moments import in_zone
from steadycast.core.time.periods import period_bounds
from steadycast.core.time.units import DAY, Moments
from steadycast.errors import InputError
from steadycast.io.options import DataOptions
from steadycast.io.rows import Rows
from steadycast.io.table import option
from steadycast.wording import count


class Bounds(NamedTuple):
    """Stamps on the wall clock, or None where the rows themselves set the bound."""

    start: int | None
    stop: int | None  # the first that is not covered


def bounds_of(options: DataOptions, moments: Moments) -> Bounds:
    start = stop = None
    if (since := options.get("since")) is not None:
        start = _period("since", since, moments)[0]
    if (as_of := options.get("as_of")) is not None:
        first, stop = _period("as_of", as_of, moments)
        # pandas writes a day as its midnight.
        is_midnight = moments.kind != "number" and stop == first + 1 and first % DAY == 0
        if is_midnight and not isinstance(as_of, str) and first != moments.wall.max():
            stop = first + DAY
    return Bounds(start, stop)


def _period(name: str, when: Any, moments: Moments) -> tuple[int, int]:
    try:
        first, stop = period_bounds(when, moments.kind, moments.zone)
    except InputError as error:
        raise InputError(f"{option(name)}: {error}") from None
    return int(first.wall[0]), int(stop.wall[0])


def on_wall(stamps: Ints, kind: str, zone: str | None) -> Moments:
    """Return the moments at which a zone's clocks show these stamps."""
    return in_zone(Moments(stamps, stamps, kind), zone)


def first_from(calendar: Calendar, series: Ints, stamps: Ints | int) -> Ints:
    """Return each series' first position at or after its stamp on the wall clock."""
    wall = np.full(series.shape, stamps)
    return calendar.first_from(series, on_wall(wall, calendar.kind, calendar.zone))


def within(rows: Rows, bounds: Bounds, notes: list[str]) -> Rows:
    """Leave out the rows beyond the bounds. There may be none left."""
    sides = (bounds.start, np.less, "before since"), (bounds.stop, np.greater_equal, "after as_of")
    for stamp, is_beyond, where in sides:
        if stamp is not None and (beyond := is_beyond(rows.wall, stamp)).any():
            before, rows = rows.n_series, rows.keep(~beyond)
            lost = before - rows.n_series
            series = f", and with them {count(lost, 'series')}" if lost else ""
            notes.append(f"Left out {count(beyond.sum(), 'row')} {where}{series}.")
    return rows
