"""Where the series and the rows of an earlier panel are in a later one."""

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, ranges
from steadycast.core.panel import Panel
from steadycast.core.time.moments import moments_of
from steadycast.errors import InputError
from steadycast.io.bounds import on_wall
from steadycast.io.matching import series_of
from steadycast.io.table import quoted, quoted_list


def sources_of(old: Panel, new: Panel) -> Ints:
    """Return each new series' index in the old panel, or -1 unless both could read it."""
    if len(old.ids) != len(new.ids):
        raise InputError(
            f"The old fits have the ids {quoted_list(old.id_names) or 'none'}, and the new ones "
            f"{quoted_list(new.id_names) or 'none'}; compare fits of the same series."
        )
    sources = series_of(old, new.id_columns)
    return np.where((old.lengths[sources] > 0) & (new.lengths > 0), sources, -1)


def old_ends(old: Panel, sources: Ints, new: Panel, series: Ints) -> Ints:
    """Return where old series ended, as positions in these new ones, whose steps must agree."""
    calendar, ends = new.calendar, old.lengths[sources]
    here, following = (
        calendar.nearest(
            series, on_wall(old.calendar.wall(sources, at), calendar.kind, calendar.zone)
        )
        for at in (ends, ends + 1)
    )
    other_kind = (old.calendar.kind == "number") != (calendar.kind == "number")
    if (differs := (following != here + 1) | other_kind).any():
        pair = differs.argmax()
        raise InputError(
            f"Series {quoted(new.label(series[pair]))} was "
            f"{old.calendar.frequency(sources[pair]).name}, and is now "
            f"{calendar.frequency(series[pair]).name}; compare fits of the same frequency."
        )
    return here


def in_place(old: Panel, sources: Ints, new: Panel, series: Ints) -> Bools:
    """Tell which old series keep their seasons, and their first and last periods, in these."""
    positions = np.append(np.zeros_like(sources), old.lengths[sources] - 1)
    times = moments_of(old.calendar.times(np.tile(sources, 2), positions))
    kept = (new.calendar.nearest(np.tile(series, 2), times) == positions).reshape(2, -1).all(axis=0)
    return kept & (old.calendar.seasons[sources] == new.calendar.seasons[series]).all(axis=1)


def old_values(old: Panel, sources: Ints, new: Panel, series: Ints, ends: Ints) -> Floats:
    """Return what each new row held before, or NaN, given the `ends` of the old series in it."""
    firsts = (ends - old.lengths[sources]).clip(0)
    counts = (np.minimum(ends, new.lengths[series]) - firsts).clip(0)
    values = np.full(len(new.values), np.nan)
    rows = ranges(old.offsets[sources + 1] - ends + firsts, counts)
    values[ranges(new.offsets[series] + firsts, counts)] = old.values[rows]
    return values
