"""Group an update's rows as the first ones were, together with those that were held for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import Survey
from steadycast.io.bounds import Bounds
from steadycast.io.grouping import Grouping
from steadycast.io.held import hold, with_held
from steadycast.io.matching import owners_of
from steadycast.io.notes import Notes
from steadycast.io.rows import Rows
from steadycast.wording import count


class Regrouped(NamedTuple):
    panel: Panel  # with the rows that are held now, and any late sales added
    rows: Rows  # one for each whole period
    stop: int  # where the present begins


def regroup(
    panel: Panel,
    new: Rows,
    part: Survey | None,
    period: Frequency,
    bounds: Bounds,
    aggregate: str,
    sparse: bool,
    revise: bool,
    notes: Notes,
) -> Regrouped:
    """Combine new rows into whole periods. `part` is their survey."""
    rows, has_new = with_held(panel, new, revise)
    whole = Survey.merged([panel.survey, part])
    if sparse and whole:
        grouping = Grouping.of_export(rows, period, bounds, whole, part or whole)
    else:
        grouping = Grouping.of_each(rows, period, bounds, aggregate, panel.survey)
    early, late = grouping.beyond()
    series = rows.runs.spread(owners_of(panel, rows))
    places = _stored_places(panel, rows, series, period)
    stored = places >= 0
    seen_until = panel.survey.instant[-1] if panel.survey else np.iinfo(np.int64).max

    # A period that was taken for whole may have gone on after the last export.
    added = stored & (rows.moments.instant > seen_until) & (aggregate == "sum")
    # A rolling export starts inside a period that is known in full. A file of corrections does not.
    is_rolling = part is not None and part.instant[-1] >= seen_until
    known = stored | ((series >= 0) & (places == _BEFORE_START))
    repeated = early & ~added & (known if is_rolling else np.zeros_like(known))
    added &= ~_in_periods_with(rows, period, ~added & ~repeated)
    unfinished_first = early & (series < 0) & (not sparse)
    waiting = late & ~stored
    if bounds.stop is None:
        waiting |= ~rows.runs.spread(has_new)

    if repeated.any():
        notes.warn(
            f"Skipped the period {grouping.name(repeated)}, which is known in full and which the "
            "new rows cover only in part; to correct it, give all its rows and nothing later."
        )
    if unfinished_first.any():
        notes.warn(f"Left out the unfinished first period {grouping.name(unfinished_first)}.")
    grouping.warn_of_last(waiting & rows.runs.spread(has_new), notes)
    values = panel.values.copy()
    if added.any():
        np.add.at(values, places[added], np.nan_to_num(rows.columns[0][added]))
        notes.tell(f"Added {count(int(added.sum()), 'row')} to the last known period.")
    kept = ~(added | repeated | unfinished_first | waiting)
    combined = grouping.combined(kept, np.ones(rows.n_series, dtype=bool), aggregate, notes)
    last = grouping.last if grouping.present is None else grouping.present
    return Regrouped(
        replace(panel, values=values, held=hold(rows.keep(waiting))),
        combined,
        int(period.start_of(last.max(keepdims=True) + 1)[0]),
    )


_NOT_STORED, _BEFORE_START = -1, -2


def _stored_places(panel: Panel, rows: Rows, series: Ints, period: Frequency) -> Ints:
    """Return where the panel has a value for each row's period, or why it has none."""
    known = np.flatnonzero(series >= 0)
    firsts = period.period_of(panel.calendar.wall(series[known], np.zeros_like(known)))
    positions = period.period_of(rows.moments.wall[known]) - firsts
    places = np.full(len(rows), _NOT_STORED)
    places[known[positions < 0]] = _BEFORE_START
    inside = (positions >= 0) & (positions < panel.lengths[series[known]])
    found = panel.offsets[series[known[inside]]] + positions[inside]
    places[known[inside]] = np.where(np.isnan(panel.values[found]), _NOT_STORED, found)
    return places


def _in_periods_with(rows: Rows, period: Frequency, marked: Bools) -> Bools:
    """Tell which rows share their series and period with a marked one."""
    groups = rows.groups(period.period_of(rows.moments.wall))
    return np.isin(groups, groups[marked])
