"""Group an update's rows as the first ones were, together with those that the panel holds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import Survey
from steadycast.io.bounds import Bounds
from steadycast.io.grouping import Grouping
from steadycast.io.held import Joined, hold, join_held
from steadycast.io.matching import owners_of
from steadycast.io.notes import Notes
from steadycast.io.rows import Rows
from steadycast.wording import count


class Regrouped(NamedTuple):
    panel: Panel  # with the rows that it holds now, and blanks for the periods that changed
    rows: Rows  # one for each whole period that is new or changed
    stop: int  # where the present begins


def regroup(
    panel: Panel,
    new: Rows,
    survey: Survey | None,
    period: Frequency,
    bounds: Bounds,
    aggregate: str,
    sparse: bool,
    revise: bool,
    notes: Notes,
) -> Regrouped:
    """Combine again the periods that new rows touch. `survey` is of the old rows and the new."""
    joined = join_held(panel, new, period, revise)
    rows = _without_removed(joined, panel.transactions)
    if sparse and survey:
        grouping = Grouping.of_export(rows, period, bounds, survey)
    else:
        grouping = Grouping.of_each(rows, period, bounds, aggregate, panel.survey)
    early, late = grouping.beyond()
    periods = period.period_of(rows.moments.wall)
    groups = rows.groups(periods)
    places, ahead = _places(panel, rows, period, periods)
    values = np.where(places >= 0, panel.values[places], np.nan)

    changed = np.isin(groups, groups[joined.added | joined.removed])
    # Other known values came as whole periods, and `merged` guards them.
    rebuilt = np.isin(groups, groups[~joined.added]) | (values == 0)
    rebuilt &= changed & (places >= 0)
    moving = rows.runs.spread(joined.updated | (bounds.stop is not None))
    waiting, unfinished_first = late & ahead, early & ~rebuilt
    kept = (changed | ahead) & moving & ~waiting & ~unfinished_first

    if (left_out := unfinished_first & joined.added).any():
        notes.warn(
            f"Left out the period {grouping.name(left_out)}, which the rows cover only in part."
        )
    grouping.warn_of_last(waiting & rows.runs.spread(joined.updated), notes)
    _note_changes(joined, rebuilt, notes)
    combined = grouping.combined(kept, np.ones(rows.n_series, dtype=bool), aggregate, notes)
    held = hold(rows.keep(~joined.removed & ~(unfinished_first & ~np.isnan(values))))
    last = grouping.last if grouping.present is None else grouping.present
    return Regrouped(
        replace(_blanked(panel, places[rebuilt]), held=held),
        combined,
        int(period.start_of(last.max(keepdims=True) + 1)[0]),
    )


def _without_removed(joined: Joined, transactions: bool) -> Rows:
    """Make the removed rows count for nothing. A period whose only sale is cancelled is zero."""
    target, *regressors = (np.where(joined.removed, np.nan, x) for x in joined.rows.columns)
    if transactions:
        target[joined.removed] = 0.0
    return replace(joined.rows, columns=[target, *regressors])


def _places(panel: Panel, rows: Rows, period: Frequency, periods: Ints) -> tuple[Ints, Bools]:
    """Return where the panel has each row's period, or -1, and whether that is still to come."""
    owners = owners_of(panel, rows)
    firsts = period.period_of(panel.calendar.wall(owners.clip(min=0), np.zeros_like(owners)))
    series, positions = rows.runs.spread(owners), periods - rows.runs.spread(firsts)
    ahead = (series < 0) | (positions >= panel.lengths[series])
    return np.where(ahead | (positions < 0), -1, panel.offsets[series] + positions), ahead


def _blanked(panel: Panel, places: Ints) -> Panel:
    values, regressors = panel.values.copy(), panel.regressors.copy()
    values[places] = regressors[places] = np.nan
    return replace(panel, values=values, regressors=regressors)


def _note_changes(joined: Joined, in_known_periods: Bools, notes: Notes) -> None:
    rows, removed = joined.rows, joined.removed
    times = rows.groups(rows.moments.instant)
    revised = removed & np.isin(times, times[joined.added])
    if revised.any():
        notes.tell(f"Revised {count(int(revised.sum()), 'row')}.")
    late = joined.added & in_known_periods & ~np.isin(times, times[revised])
    for found, what in (
        (late, "Added {} to periods that were known"),
        (removed & ~revised, "Removed {} that the new rows replace or no longer have"),
    ):
        if found.any():
            counted = what.format(count(int(found.sum()), "row"))
            notes.warn(f"{counted}, such as that of {rows.label(int(found.argmax()))}.")
