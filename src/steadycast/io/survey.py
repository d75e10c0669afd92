"""Look over a whole export: are its rows transactions, and what calendar do its series share?"""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.core.time.calendar import UNIT, Calendar
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import LATEST, Survey
from steadycast.core.time.moments import stamp_text
from steadycast.core.time.units import ELAPSED
from steadycast.errors import InputError
from steadycast.io.assembly import usual_calendar
from steadycast.io.bounds import Bounds
from steadycast.io.notes import Notes
from steadycast.io.rows import Rows
from steadycast.io.table import option
from steadycast.io.time.edges import is_even
from steadycast.io.time.inference import IRREGULAR
from steadycast.io.time.runs import ROWS_TO_SHOW_A_STEP, Runs
from steadycast.io.time.strays import LONG_SILENCE, ROWS_TO_SPOT_A_STRAY, far_at_end
from steadycast.wording import count


def survey_rows(rows: Rows) -> Survey | None:
    """Survey rows that hold whole series. Without a single value there is nothing to find."""
    moments = rows.moments.take(~rows.blank)
    if not len(moments.wall):
        return None
    times = pl.Series(moments.instant)
    wall, instant, kind, zone = moments.take(times.arg_unique().to_numpy())
    counts = times.unique_counts().cast(pl.Int64).to_numpy()
    survey = Survey(wall=wall, instant=instant, counts=counts, kind=kind, zone=zone)
    if len(rows.repeats()):
        return Survey.merged([replace(survey, repeats=True)])
    judged = rows.lengths >= ROWS_TO_SHOW_A_STEP
    calendar, fit, usual = usual_calendar(rows, None)
    uneven = judged & ~is_even(rows.keep(usual), calendar, fit)
    return Survey.merged([replace(survey, uneven=int(uneven.sum()), judged=int(judged.sum()))])


def latest_of(survey: Survey) -> Runs:
    """Return the export's last distinct times as one series."""
    return Runs.single(survey.moments.take(slice(-LATEST, None)))


def shared_calendar(survey: Survey, given: Frequency | None) -> tuple[Calendar, int, bool]:
    """Return the export's one calendar, how its times sit on it, and whether all of them do."""
    latest = latest_of(survey)
    calendar, fit, usual = usual_calendar(latest, given)
    # Any busy till's times lie on a grid of minutes.
    by_chance = (
        calendar.grids[0, UNIT] >= ELAPSED and not is_even(latest.keep(usual), calendar, fit)[0]
    )
    return calendar, IRREGULAR if by_chance and given is None else int(fit[0]), bool(usual.all())


def note_hole(earlier: Survey, start: int, notes: Notes) -> None:
    """Warn if an export seems to have been skipped, since its sales would count as zero."""
    end = earlier.wall[-1]
    if len(earlier.wall) > ROWS_TO_SPOT_A_STRAY and start - end > 2 * np.diff(earlier.wall).max():
        notes.warn(
            f"No series has a row between {stamp_text(end, earlier.kind)} and "
            f"{stamp_text(start, earlier.kind)}; if an export was skipped, add it in another "
            "update."
        )


def without_strays(rows: Rows, survey: Survey, bounds: Bounds, notes: Notes) -> tuple[Rows, Survey]:
    """Keep a mistyped year from becoming every series' present, or a long past of zeros."""
    wall = survey.wall

    def name(time: int) -> str:
        found = np.flatnonzero(rows.wall == time)  # A partition may not have the row.
        return rows.label(found[0]) if len(found) else stamp_text(time, survey.kind)

    if bounds.stop is None and (late := far_at_end(wall, survey.rows)):
        raise InputError(
            f"The time {stamp_text(wall[-late], survey.kind)} lies far beyond the others, which "
            f"end at {stamp_text(wall[-late - 1], survey.kind)}; correct the row for "
            f"{name(wall[-late])}, or give the last day that the data covers as {option('as_of')}."
        )
    early = far_at_end(-wall[::-1], survey.rows[::-1]) if bounds.start is None else 0
    # A launch may well have an early order, and a few zeros after it do no harm.
    if early and wall[early] - wall[early - 1] > min(wall[-1] - wall[early], LONG_SILENCE):
        if (before := rows.wall < wall[early]).any():
            notes.warn(
                f"Left out {count(before.sum(), 'row')} from long before the others, such as "
                f"that of {name(wall[0])}; if the date is right, give it as {option('since')}."
            )
        return rows.keep(~before), survey.keep(wall >= wall[early])
    return rows, survey
