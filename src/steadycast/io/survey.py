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
from steadycast.io.assembly import ROWS_TO_SPOT_A_STRAY, find_calendar
from steadycast.io.notes import Notes
from steadycast.io.rows import Rows
from steadycast.io.table import option
from steadycast.io.time.edges import is_even
from steadycast.io.time.inference import IRREGULAR
from steadycast.io.time.runs import Runs

_ROWS_TO_JUDGE = 3
_MOST_STRAYS = 3  # distinct times


def survey_rows(rows: Rows) -> Survey | None:
    """Survey rows that hold whole series. Without a single value there is nothing to find."""
    moments = rows.moments.take(~np.isnan(rows.columns[0]))
    if not len(moments.wall):
        return None
    wall, instant, kind, zone = moments.take(pl.Series(moments.instant).arg_unique().to_numpy())
    survey = Survey(wall=wall, instant=instant, kind=kind, zone=zone)
    if len(rows.repeats()):
        return Survey.merged([replace(survey, repeats=True)])
    judged = rows.runs.lengths >= _ROWS_TO_JUDGE
    uneven = judged & ~is_even(rows.runs, *find_calendar(rows.runs, None))
    return Survey.merged([replace(survey, uneven=int(uneven.sum()), judged=int(judged.sum()))])


def latest_of(survey: Survey) -> Runs:
    """Return the export's last distinct times as one series."""
    return Runs.single(survey.moments.take(slice(-LATEST, None)))


def shared_calendar(survey: Survey, given: Frequency | None) -> tuple[Calendar, int]:
    """Return the one calendar that the export's times follow, and how they sit on it."""
    latest = latest_of(survey)
    calendar, fit = find_calendar(latest, given)
    # Any busy till's times lie on a grid of minutes.
    by_chance = calendar.grids[0, UNIT] >= ELAPSED and not is_even(latest, calendar, fit)[0]
    return calendar, IRREGULAR if by_chance and given is None else int(fit[0])


def note_hole(earlier: Survey, later: Survey, notes: Notes) -> None:
    """Warn if an export seems to have been skipped, since its sales would count as zero."""
    end, start = earlier.wall[-1], later.wall[0]
    if len(earlier.wall) > ROWS_TO_SPOT_A_STRAY and start - end > 2 * np.diff(earlier.wall).max():
        notes.warn(
            f"No series has a row between {stamp_text(end, earlier.kind)} and "
            f"{stamp_text(start, later.kind)}; if an export was skipped, add it in another "
            "update."
        )


def refuse_stray_end(survey: Survey) -> None:
    """Keep one mistyped year from becoming every series' present."""
    wall = survey.wall
    for stray in range(max(len(wall) - _MOST_STRAYS, ROWS_TO_SPOT_A_STRAY), len(wall)):
        if wall[stray] - wall[stray - 1] > wall[stray - 1] - wall[0]:
            before, time = (stamp_text(stamp, survey.kind) for stamp in wall[stray - 1 : stray + 1])
            raise InputError(
                f"The time {time} lies far beyond the others, which end at {before}; correct it, "
                f"or give the last day that the data covers as {option('as_of')}."
            )
