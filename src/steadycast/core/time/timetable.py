"""Opening hours: the times of the week at which a series has rows.

A calendar holds all its timetables in one sorted array. An entry is a timetable's number times
`WEEK`, plus a time since Monday's midnight. Slots count the open times since 1970.
"""

from calendar import THURSDAY

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.units import DAY, WEEK


def split_weeks(stamps: Ints) -> tuple[Ints, Ints]:
    """Return each stamp's week, and its time since that week's start."""
    return np.divmod(stamps + THURSDAY * DAY, WEEK)


def slot_of(timetables: Ints, numbers: Ints, stamps: Ints) -> Ints:
    """Return the last open time at or before each stamp."""
    first, count = _extent(timetables, numbers)
    weeks, times = split_weeks(stamps)
    return weeks * count + np.searchsorted(timetables, numbers * WEEK + times, "right") - first - 1


def stamp_of_slot(timetables: Ints, numbers: Ints, slots: Ints) -> Ints:
    first, count = _extent(timetables, numbers)
    weeks, places = np.divmod(slots, count)
    return weeks * WEEK + timetables[first + places] % WEEK - THURSDAY * DAY


def _extent(timetables: Ints, numbers: Ints) -> tuple[Ints, Ints]:
    first = np.searchsorted(timetables, numbers * WEEK)
    return first, np.searchsorted(timetables, (numbers + 1) * WEEK) - first
