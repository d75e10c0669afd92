"""The sets of recurring days that an effect can be tied to, without anyone naming them.

Each has a code, `KINDS` times its kind plus a number. Saved models hold these, so they must not
change.
"""

from datetime import MAXYEAR, MINYEAR
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from dateutil.easter import easter

from steadycast.arrays import Floats, Ints
from steadycast.core.time.days import (
    DAYS_IN_WEEK,
    FOUR_WEEKS,
    MONTHS_IN_QUARTER,
    MONTHS_IN_YEAR,
    first_day_of,
    month_of,
    weekday_of,
)
from steadycast.models.terms.spans import EPOCH, year_of
from steadycast.wording import count

KINDS = 512
DATE, WEEKDAY, MONTH_DAY, EASTER = range(4)
WHOLE_MONTH, MOVED_BACK, MOVED_ON, MONTH_WEEKDAY, CYCLE, HOLIDAY = range(7, 13)
A_MONTH = 31  # days, at the most
_PLACES = ["first", "second", "third", "fourth", "last"]
# The numbers of MONTH_DAY beyond the month's days, and those of WHOLE_MONTH
LAST_DAY, FIRST_WORKING_DAY, LAST_WORKING_DAY, QUARTER = range(A_MONTH, 35)
LEAP_DAY, EASTER_TIME, WORKING_DAYS = range(3)
EASTER_SUNDAY = 100  # its number; those of the other days count from it
WEEKDAYS_OF_MONTH = len(_PLACES) * DAYS_IN_WEEK
BLACK_FRIDAY = MONTHS_IN_YEAR * WEEKDAYS_OF_MONTH  # follows the numbers of the other weekdays
LONGEST_CYCLE = 92  # a quarter

_DECADE = 10
_LEAP_YEAR = np.datetime64("1972-01")
# Easter time is the eight days to Easter Monday. This share of it falls in March in the long run.
_EASTER_TIME, _EASTER_IN_MARCH = np.arange(-6, 2), 0.375

_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_OTHER_DAYS = {
    LAST_DAY: "last day of the month",
    FIRST_WORKING_DAY: "first working day of the month",
    LAST_WORKING_DAY: "last working day of the month",
    QUARTER: "first day of the quarter",
}
_OF_MONTHS = {LEAP_DAY: "leap day", EASTER_TIME: "Easter time", WORKING_DAYS: "working days"}


class Days(NamedTuple):
    """Days since 1970 in order, and how much each counts."""

    days: Ints
    weights: Floats


def name_of(code: int, first: int = 0, last: int = 0) -> str:
    """Name the days from `first` to `last` after each of a code's days."""
    kind, number = divmod(code, KINDS)
    if kind == DATE:
        month, day = divmod(number, A_MONTH)
        ends = (_LEAP_YEAR + month).astype("M8[D]") + day + np.array([first, last])
        dates = [f"{end.day} {_MONTHS[end.month - 1]}" for end in ends.tolist()]
        return " to ".join(dict.fromkeys(dates))
    if kind == CYCLE and number == DAYS_IN_WEEK:
        ends = weekday_of(np.array([first, last]))
        return " to ".join(dict.fromkeys(f"{_WEEKDAYS[day]}s" for day in ends))
    if kind == CYCLE and number % DAYS_IN_WEEK == 0 and first == last:
        weekday = _WEEKDAYS[weekday_of(np.array(first))]
        return f"{weekday} of week {first // DAYS_IN_WEEK + 1} in {number // DAYS_IN_WEEK}"
    if kind == CYCLE:
        return f"{_numbered(first, last)} of a cycle of {number} days"
    if kind == MONTH_DAY and number + last < LAST_DAY:
        return f"{_numbered(number + first, number + last)} of the month"
    if kind == EASTER:
        offset = number - EASTER_SUNDAY
        return "Easter Sunday" + around(first + offset, last + offset)
    return _plain_name(kind, number) + around(first, last)


def _plain_name(kind: int, number: int) -> str:
    if kind == WHOLE_MONTH:
        return _OF_MONTHS[number]
    if kind == MONTH_DAY:
        return _OTHER_DAYS.get(number, f"day {number + 1} of the month")
    if kind in (MOVED_BACK, MOVED_ON):
        side = "before" if kind == MOVED_BACK else "after"
        return f"day {number + 1} of the month or the working day {side}"
    if number == BLACK_FRIDAY:
        return "Black Friday"
    month, place, weekday = np.unravel_index(number, (MONTHS_IN_YEAR, len(_PLACES), DAYS_IN_WEEK))
    where = _MONTHS[month] if kind == WEEKDAY else "the month"
    return f"{_PLACES[place]} {_WEEKDAYS[weekday]} of {where}"


def _numbered(first: int, last: int) -> str:
    return f"day {first + 1}" if first == last else f"days {first + 1} to {last + 1}"


def around(first: int, last: int) -> str:
    """Word a stretch of days about a holiday, to follow its name."""
    if first == last:
        return away(first, "day")
    start, end = (away(offset, "day")[2:] or "the day" for offset in (first, last))
    return f", {start} to {end}"


def away(offset: int, unit: str) -> str:
    """Word a distance from a holiday, to follow its name."""
    if not offset:
        return ""
    return f", {count(abs(offset), unit)} {'before' if offset < 0 else 'after'}"


def easter_sundays(years: Ints) -> Ints:
    """Return the days of Western Easter, in those years that dates can have."""
    days = [(easter(year) - EPOCH).days for year in years.tolist() if MINYEAR <= year <= MAXYEAR]
    return np.array(days, dtype=np.int64)


def decades_around(first_year: int, last_year: int) -> tuple[int, int]:
    """Return whole decades that reach two years past these, so that lists of days are reused."""
    return (first_year - 2) // _DECADE * _DECADE, ((last_year + 2) // _DECADE + 1) * _DECADE - 1


def days_of(code: int, first_year: int, last_year: int) -> Days:
    """Return a code's days in these years."""
    days, weights, edges = _of_kind(code // KINDS, first_year, last_year)
    own = slice(edges[code % KINDS], edges[code % KINDS + 1])
    return Days(days[own], weights[own])


_Lists = list[tuple[Ints, Ints | int, Floats | float]]


@lru_cache(maxsize=64)
def _of_kind(kind: int, first_year: int, last_year: int) -> tuple[Ints, Floats, list[int]]:
    """Return the days of one kind and their weights, and where those of each number start."""
    edges = first_day_of(MONTHS_IN_YEAR * (np.array([first_year, last_year + 1]) - EPOCH.year))
    lists = _listed(kind, np.arange(*edges))
    each = [[a.ravel() for a in np.broadcast_arrays(*entry)] for entry in lists]
    days, numbers, weights = map(np.concatenate, zip(*each, strict=True))
    order = np.lexsort((days, numbers))
    return days[order], weights[order], numbers[order].searchsorted(range(KINDS + 1)).tolist()


def _listed(kind: int, days: Ints) -> _Lists:
    if kind == CYCLE:
        return [(days[days % n == 0], n, 1.0) for n in range(2, LONGEST_CYCLE + 1)]
    months = month_of(days)
    month, day, left = (
        months % MONTHS_IN_YEAR,
        days - first_day_of(months),
        first_day_of(months + 1) - 1 - days,
    )
    firsts, lasts = days[day == 0], days[left == 0]
    if kind == DATE:
        return [(days, A_MONTH * month + day, 1.0)]
    if kind in (WEEKDAY, MONTH_WEEKDAY):
        number = WEEKDAYS_OF_MONTH * month * (kind == WEEKDAY) + weekday_of(days)
        early, late = day < FOUR_WEEKS, left < DAYS_IN_WEEK
        novembers = firsts[_MONTHS.index("November") :: MONTHS_IN_YEAR]
        return [
            (days[early], (number + day - day % DAYS_IN_WEEK)[early], 1.0),
            (days[late], number[late] + FOUR_WEEKS, 1.0),
            (_working(novembers, "forward", 3, "Thu") + 1, BLACK_FRIDAY, 1.0),
        ]
    if kind == MONTH_DAY:
        return [
            (days, day, 1.0),
            (lasts, LAST_DAY, 1.0),
            (_working(firsts, "forward"), FIRST_WORKING_DAY, 1.0),
            (_working(lasts, "backward"), LAST_WORKING_DAY, 1.0),
            (firsts[::MONTHS_IN_QUARTER], QUARTER, 1.0),
        ]
    if kind in (MOVED_BACK, MOVED_ON):
        numbers, roll = np.arange(A_MONTH), "backward" if kind == MOVED_BACK else "forward"
        return [
            (_working(np.minimum(firsts[:, None] + numbers, lasts[:, None]), roll), numbers, 1.0)
        ]
    januaries, februaries, marches, aprils, *_ = firsts.reshape(-1, MONTHS_IN_YEAR).T
    easters = easter_sundays(year_of(januaries))[:, None]
    if kind == EASTER:
        numbers = np.arange(2 * EASTER_SUNDAY)
        return [(easters + numbers - EASTER_SUNDAY, numbers, 1.0)]
    # Each of these sums to nothing over the years in every month, so it is no part of the season.
    extra = day >= FOUR_WEEKS  # The first four weeks hold the same working days in every month.
    return [
        (days[extra & (month == 1)], LEAP_DAY, 1.0),
        (februaries + FOUR_WEEKS - 1, LEAP_DAY, -0.25),
        (easters + _EASTER_TIME, EASTER_TIME, 1 / len(_EASTER_TIME)),
        (marches + FOUR_WEEKS - 1, EASTER_TIME, -_EASTER_IN_MARCH),
        (aprils + DAYS_IN_WEEK, EASTER_TIME, _EASTER_IN_MARCH - 1),
        (days[extra], WORKING_DAYS, np.where(np.is_busday(days[extra].view("M8[D]")), 1.0, -2.5)),
    ]


def _working(days: Ints, roll: Any, later: int = 0, week: str = "Mon Tue Wed Thu Fri") -> Ints:
    """Roll each day to one of the week's, and go on by so many of those."""
    return np.busday_offset(days.view("M8[D]"), later, roll, week).view(np.int64)
