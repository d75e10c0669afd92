"""Periods that start again with each month or year: half-months, and weeks from 1 January."""

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.days import (
    DAYS_IN_WEEK,
    FOUR_WEEKS,
    OFF_WEEKENDS,
    first_day_of,
    month_of,
    new_year_of,
    weekday_of,
    year_of,
)

# Half-months have an anchor made of their two days, less 1, and the way they move off a weekend.
HALVES_SHAPE = (3, 31, 31)
# The anchor of a year's parts is their number. The last has whatever days are left.
PARTS_IN_A_YEAR = (13, 52, 53)


def day_of_half(halves: Ints, anchors: Ints) -> Ints:
    move, first, second = np.unravel_index(anchors, HALVES_SHAPE)
    months, is_second = np.divmod(halves, 2)
    days = first_day_of(months) + np.where(is_second, second, first)
    days = np.minimum(days, first_day_of(months + 1) - 1)
    return days + OFF_WEEKENDS[move, weekday_of(days)]


def half_of(days: Ints, anchors: Ints) -> Ints:
    """Return the half-month whose day is nearest, since holidays move a pay day either way."""
    before = 2 * month_of(days) - 1
    misses = [np.abs(day_of_half(before + n, anchors) - days) for n in range(4)]
    return before + np.argmin(misses, axis=0)


def day_of_part(parts: Ints, anchors: Ints) -> Ints:
    return new_year_of(parts // anchors) + parts % anchors * days_in(anchors)


def days_in(anchors: Ints) -> Ints:
    return np.where(anchors == PARTS_IN_A_YEAR[0], FOUR_WEEKS, DAYS_IN_WEEK)


def part_of(days: Ints, anchors: Ints) -> Ints:
    years = year_of(days)
    places = (days - new_year_of(years)) // days_in(anchors)
    return years * anchors + np.minimum(places, anchors - 1)
