"""The recurring days that may have an effect without anyone naming them.

Each has a code, `KINDS` times its kind plus a number. Saved models hold these, so they must not
change.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.time.days import first_day_of, month_of, weekday_of
from steadycast.models.terms.spans import DAILY, MONTHLY, WEEKLY
from steadycast.wording import count

KINDS = 512
# The kinds of daily data, those of weekly data, and the one of monthly data
DATE, WEEKDAY, MONTH_DAY, EASTER, DATE_WEEK, MONTH_WEEK, EASTER_WEEK, WHOLE_MONTH = range(8)
CODES = KINDS * (WHOLE_MONTH + 1)
# The numbers of MONTH_DAY beyond the 31 days, and those of WHOLE_MONTH
LAST_DAY, FIRST_WORKING_DAY, LAST_WORKING_DAY = 31, 32, 33
LEAP_DAY, EASTER_TIME, WORKING_DAYS = range(3)

_EASTER_SUNDAY = 100  # its number; those of the other days count from it
# Carnival, Holy Week, the days after, Ascension, Whitsun and Corpus Christi
_FROM_EASTER = np.array([-48, -47, *range(-7, 3), 39, 50, 60])
_LAST = 4  # in place of the fifth such weekday of a month
_BLACK_FRIDAY = 420  # follows the 420 numbers of the other weekdays
# Of Easter time, the eight days to Easter Monday, this share falls in March in the long run.
_EASTER_IN_MARCH = 0.375
# Christmas Eve to 2 January, as 31 times the month plus the day, both from 0
_TURN_OF_YEAR = [0, 1, *range(11 * 31 + 23, 12 * 31)]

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
}
_OF_MONTHS = {LEAP_DAY: "leap day", EASTER_TIME: "Easter time", WORKING_DAYS: "working days"}


class Occurrences(NamedTuple):
    """Days in order, each with the code of something that falls on it."""

    days: Ints
    codes: Ints
    weights: Floats


def name_of(code: int) -> str:
    """Return the name under which an effect is shown."""
    kind, number = divmod(code, KINDS)
    if kind == DATE:
        return f"{number % 31 + 1} {_MONTHS[number // 31]}"
    if kind == WEEKDAY and number == _BLACK_FRIDAY:
        return "Black Friday"
    if kind == WEEKDAY:
        month, place, weekday = np.unravel_index(number, (12, 5, 7))
        return f"{_PLACES[place]} {_WEEKDAYS[weekday]} of {_MONTHS[month]}"
    if kind == MONTH_DAY:
        return _OTHER_DAYS.get(number, f"day {number + 1} of the month")
    if kind == EASTER:
        return "Easter Sunday" + away(number - _EASTER_SUNDAY, "day")
    if kind == WHOLE_MONTH:
        return _OF_MONTHS[number]
    daily = {DATE_WEEK: DATE, MONTH_WEEK: MONTH_DAY, EASTER_WEEK: EASTER}[kind]
    return f"week of {name_of(KINDS * daily + number)}"


def away(offset: int, unit: str) -> str:
    """Word a distance from a holiday, to follow its name."""
    if not offset:
        return ""
    return f", {count(abs(offset), unit)} {'before' if offset < 0 else 'after'}"


def comes_monthly(codes: Ints) -> Bools:
    """Tell which codes are of a day that every month has, as against every year."""
    return np.isin(codes // KINDS, (MONTH_DAY, MONTH_WEEK))


def likely_codes() -> Ints:
    """Return the codes of the days that matter to so many series that less evidence will do."""
    easter = _EASTER_SUNDAY + np.arange(-3, 2)
    return np.concatenate(
        [
            KINDS * DATE + np.array(_TURN_OF_YEAR),
            KINDS * EASTER + easter,
            [KINDS * WEEKDAY + _BLACK_FRIDAY],
            KINDS * DATE_WEEK + np.array([0, 11 * 31 + 23, 11 * 31 + 24]),
            [KINDS * EASTER_WEEK + _EASTER_SUNDAY],
        ]
    )


def easter_sundays(years: Ints) -> Ints:
    """Return the days of Western Easter, by the Gregorian computus (Meeus 1991)."""
    golden, (century, year) = years % 19, np.divmod(years, 100)
    moon = (century - (century + 8) // 25 + 1) // 3
    full = (19 * golden + century - century // 4 - moon + 15) % 30
    sunday = (32 + 2 * (century % 4) + 2 * (year // 4) - full - year % 4) % 7
    late = (golden + 11 * full + 22 * sunday) // 451
    return first_day_of(12 * (years - 1970) + 2) + 21 + full + sunday - 7 * late


def occurrences(
    grain: int, first_year: int, last_year: int, only: tuple[int, ...] | None = None
) -> Occurrences:
    """Return all that may matter to data of this grain, or only some codes, in these years."""
    decades = first_year // 10 * 10, last_year // 10 * 10 + 10
    return _occurrences(grain, *decades) if only is None else _some(grain, *decades, only)


@lru_cache(maxsize=16)
def _some(grain: int, first_year: int, stop_year: int, only: tuple[int, ...]) -> Occurrences:
    days, codes, weights = _occurrences(grain, first_year, stop_year)
    wanted = np.flatnonzero(np.isin(codes, only))
    return Occurrences(days[wanted], codes[wanted], weights[wanted])


@lru_cache(maxsize=16)
def _occurrences(grain: int, first_year: int, stop_year: int) -> Occurrences:
    edges = first_day_of(12 * (np.array([first_year, stop_year]) - 1970))
    days, easter = np.arange(*edges), easter_sundays(np.arange(first_year, stop_year))
    lists = {DAILY: _of_days, WEEKLY: _of_weeks, MONTHLY: _of_months}[grain](days, easter)
    each = [[a.ravel() for a in np.broadcast_arrays(*entry)] for entry in lists]
    days, codes, weights = map(np.concatenate, zip(*each, strict=True))
    order = np.argsort(days, kind="stable")
    return Occurrences(days[order], codes[order], weights[order])


_Lists = list[tuple[Ints, Ints | int, Floats | float]]


def _split(days: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each day's month, and how many of its days come before and after."""
    months = month_of(days)
    return months % 12, days - first_day_of(months), first_day_of(months + 1) - 1 - days


def _of_days(days: Ints, easter: Ints) -> _Lists:
    (month, day, left), weekday = _split(days), weekday_of(days)
    by_weekday, early, late = KINDS * WEEKDAY + 35 * month + weekday, day < 28, left < 7
    first = ((weekday < 5) & (day == 0)) | ((weekday == 0) & (day < 3))
    last = ((weekday < 5) & (left == 0)) | ((weekday == 4) & (left < 3))
    black_friday = (month == 10) & (weekday == 4) & (day >= 22) & (day < 29)
    return [
        (days, KINDS * DATE + 31 * month + day, 1.0),
        (days[early], (by_weekday + 7 * (day // 7))[early], 1.0),
        (days[late], by_weekday[late] + 7 * _LAST, 1.0),
        (days[black_friday], KINDS * WEEKDAY + _BLACK_FRIDAY, 1.0),
        (days, KINDS * MONTH_DAY + day, 1.0),
        (days[left == 0], KINDS * MONTH_DAY + LAST_DAY, 1.0),
        (days[first], KINDS * MONTH_DAY + FIRST_WORKING_DAY, 1.0),
        (days[last], KINDS * MONTH_DAY + LAST_WORKING_DAY, 1.0),
        (easter[:, None] + _FROM_EASTER, KINDS * EASTER + _EASTER_SUNDAY + _FROM_EASTER, 1.0),
    ]


def _of_weeks(days: Ints, easter: Ints) -> _Lists:
    month, day, left = _split(days)
    regular, around = (month != 1) | (day < 28), np.array([-7, 0, 7])
    return [
        (days[regular], (KINDS * DATE_WEEK + 31 * month + day)[regular], 1.0),
        (days[day < 28], KINDS * MONTH_WEEK + day[day < 28], 1.0),
        (days[left == 0], KINDS * MONTH_WEEK + LAST_DAY, 1.0),
        (easter[:, None] + around, KINDS * EASTER_WEEK + _EASTER_SUNDAY + around, 1.0),
    ]


def _of_months(days: Ints, easter: Ints) -> _Lists:
    """Each effect sums to nothing over the years in every month, so it is no part of the season."""
    (month, day, _), code = _split(days), KINDS * WHOLE_MONTH
    extra = days[day >= 28]  # The first four weeks hold the same working days in every month.
    return [
        (days[(month == 1) & (day == 28)], code + LEAP_DAY, 1.0),
        (days[(month == 1) & (day == 27)], code + LEAP_DAY, -0.25),
        (easter[:, None] + np.arange(-6, 2), code + EASTER_TIME, 1 / 8),
        (days[(month == 2) & (day == 27)], code + EASTER_TIME, -_EASTER_IN_MARCH),
        (days[(month == 3) & (day == 7)], code + EASTER_TIME, _EASTER_IN_MARCH - 1),
        (extra, code + WORKING_DAYS, np.where(weekday_of(extra) < 5, 1.0, -2.5)),
    ]
