"""The sets of recurring days that an effect can be tied to, without anyone naming them.

Each has a code, `KINDS` times its kind plus a number. Saved models hold these, so they must not
change.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.time.days import first_day_of, month_of, weekday_of
from steadycast.wording import count

KINDS = 512
DATE, WEEKDAY, MONTH_DAY, EASTER = range(4)
WHOLE_MONTH, MOVED_BACK, MOVED_ON, MONTH_WEEKDAY, CYCLE, HOLIDAY = range(7, 13)
# The numbers of MONTH_DAY beyond the 31 days, and those of WHOLE_MONTH
LAST_DAY, FIRST_WORKING_DAY, LAST_WORKING_DAY, QUARTER = range(31, 35)
LEAP_DAY, EASTER_TIME, WORKING_DAYS = range(3)
EASTER_SUNDAY = 100  # its number; those of the other days count from it
BLACK_FRIDAY = 420  # follows the 420 numbers of the other weekdays
LONGEST_CYCLE = 92  # a quarter

_LAST = 4  # in place of the fifth such weekday of a month
# Of Easter time, the eight days to Easter Monday, this share falls in March in the long run.
_EASTER_IN_MARCH = 0.375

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
_PLACES = ["first", "second", "third", "fourth", "last"]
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
        leap_year = first_day_of(np.array([24 + number // 31]))
        ends = leap_year + number % 31 + np.array([first, last])
        dates = [f"{day.day} {_MONTHS[day.month - 1]}" for day in ends.astype("M8[D]").tolist()]
        return " to ".join(dict.fromkeys(dates))
    if kind == CYCLE and number == 7:
        ends = weekday_of(np.array([first, last]))
        return " to ".join(dict.fromkeys(f"{_WEEKDAYS[day]}s" for day in ends))
    if kind == CYCLE and number % 7 == 0 and first == last:
        return f"{_WEEKDAYS[weekday_of(np.array(first))]} of week {first // 7 + 1} in {number // 7}"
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
    month, place, weekday = np.unravel_index(number, (12, 5, 7))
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
    """Return the days of Western Easter, by the Gregorian computus (Meeus 1991)."""
    golden, (century, year) = years % 19, np.divmod(years, 100)
    moon = (century - (century + 8) // 25 + 1) // 3
    full = (19 * golden + century - century // 4 - moon + 15) % 30
    sunday = (32 + 2 * (century % 4) + 2 * (year // 4) - full - year % 4) % 7
    late = (golden + 11 * full + 22 * sunday) // 451
    return first_day_of(12 * (years - 1970) + 2) + 21 + full + sunday - 7 * late


def decades_around(first_year: int, last_year: int) -> tuple[int, int]:
    """Return whole decades that reach two years past these, so that lists of days are reused."""
    return (first_year - 2) // 10 * 10, (last_year + 2) // 10 * 10 + 9


def days_of(code: int, first_year: int, last_year: int) -> Days:
    """Return a code's days in these years."""
    codes, days, weights = _of_kind(code // KINDS, first_year, last_year)
    own = slice(*np.searchsorted(codes, [code % KINDS, code % KINDS + 1]))
    return Days(days[own], weights[own])


_Lists = list[tuple[Ints, Ints | int, Floats | float]]


@lru_cache(maxsize=64)
def _of_kind(kind: int, first_year: int, last_year: int) -> tuple[Ints, Ints, Floats]:
    """Return the numbers, days and weights of one kind, sorted in that order."""
    years = np.arange(first_year, last_year + 1)
    lists = _listed(
        kind, np.arange(*first_day_of(12 * (np.array([first_year, last_year + 1]) - 1970))), years
    )
    each = [[a.ravel() for a in np.broadcast_arrays(*entry)] for entry in lists]
    days, numbers, weights = map(np.concatenate, zip(*each, strict=True))
    order = np.lexsort((days, numbers))
    return numbers[order], days[order], weights[order]


def _listed(kind: int, days: Ints, years: Ints) -> _Lists:
    months, weekday = month_of(days), weekday_of(days)
    month, day, left = months % 12, days - first_day_of(months), first_day_of(months + 1) - 1 - days
    easter = easter_sundays(years)[:, None]
    if kind == DATE:
        return [(days, 31 * month + day, 1.0)]
    if kind in (WEEKDAY, MONTH_WEEKDAY):
        number, early, late = 35 * month * (kind == WEEKDAY) + weekday, day < 28, left < 7
        return [
            (days[early], (number + 7 * (day // 7))[early], 1.0),
            (days[late], number[late] + 7 * _LAST, 1.0),
            (days[(month == 10) & (weekday == 4) & (day >= 22) & (day < 29)], BLACK_FRIDAY, 1.0),
        ]
    if kind == MONTH_DAY:
        return [
            (days, day, 1.0),
            (days[left == 0], LAST_DAY, 1.0),
            (_working(days[day == 0], "forward"), FIRST_WORKING_DAY, 1.0),
            (_working(days[left == 0], "backward"), LAST_WORKING_DAY, 1.0),
            (days[(day == 0) & (month % 3 == 0)], QUARTER, 1.0),
        ]
    if kind in (MOVED_BACK, MOVED_ON):
        due = np.minimum(days[day == 0, None] + np.arange(LAST_DAY), days[left == 0, None])
        roll = "backward" if kind == MOVED_BACK else "forward"
        return [(_working(due, roll), np.arange(LAST_DAY), 1.0)]
    if kind == EASTER:
        numbers = np.arange(2 * EASTER_SUNDAY)
        return [(easter + numbers - EASTER_SUNDAY, numbers, 1.0)]
    if kind == CYCLE:
        return [(days[days % n == 0], n, 1.0) for n in range(2, LONGEST_CYCLE + 1)]
    # Each of these sums to nothing over the years in every month, so it is no part of the season.
    extra = days[day >= 28]  # The first four weeks hold the same working days in every month.
    return [
        (days[(month == 1) & (day == 28)], LEAP_DAY, 1.0),
        (days[(month == 1) & (day == 27)], LEAP_DAY, -0.25),
        (easter + np.arange(-6, 2), EASTER_TIME, 1 / 8),
        (days[(month == 2) & (day == 27)], EASTER_TIME, -_EASTER_IN_MARCH),
        (days[(month == 3) & (day == 7)], EASTER_TIME, _EASTER_IN_MARCH - 1),
        (extra, WORKING_DAYS, np.where(weekday_of(extra) < 5, 1.0, -2.5)),
    ]


def _working(days: Ints, roll: Any) -> Ints:
    return np.busday_offset(days.view("M8[D]"), 0, roll).view(np.int64)
