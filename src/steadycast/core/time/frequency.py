"""A frequency: how it is written in `freq=`, what it is called, and its natural seasons."""

import re
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time import fiscal, units
from steadycast.core.time.days import DAYS_IN_WEEK, FOUR_WEEKS, MONTHS_IN_QUARTER, MONTHS_IN_YEAR
from steadycast.core.time.units import (
    CLOCK,
    DAY,
    DAYS,
    ELAPSED,
    EVERY_DAY,
    FISCAL,
    HALVES,
    HOUR,
    MINUTE,
    MONDAY_TO_FRIDAY,
    MONTH_END,
    MONTHS,
    NUMBERS,
    OPEN,
    PARTS,
    SECOND,
    WEEK,
)
from steadycast.errors import InputError


class Frequency(NamedTuple):
    unit: int
    step: int
    anchor: int = 0

    def period_of(self, stamps: Ints) -> Ints:
        """Return the number of the period, since 1970, that each stamp falls in."""
        return units.index_of(self.unit, stamps, np.array([self.anchor])) // self.step

    def start_of(self, periods: Ints) -> Ints:
        """Return the stamp at which each period starts."""
        anchor = 1 if self.unit == MONTHS else self.anchor
        return units.stamp_of(self.unit, periods * self.step, np.array([anchor]))

    @property
    def seasons(self) -> tuple[float, float]:
        """The natural season lengths, shortest first, 0 for none."""
        cycles: tuple[float, ...] = ()
        if self.unit == MONTHS and MONTHS_IN_YEAR % self.step == 0:
            cycles = (MONTHS_IN_YEAR,)
        elif self.unit == FISCAL:
            cycles = (int(fiscal.PERIODS[self._layout]),)
        elif self.unit in (PARTS, HALVES):
            cycles = (self.anchor if self.unit == PARTS else 2 * MONTHS_IN_YEAR,)
        elif self == (DAYS, FOUR_WEEKS, EVERY_DAY):  # a year of 13 periods
            cycles = (fiscal.YEAR,)
        elif self.unit == DAYS and self.anchor != EVERY_DAY:
            cycles = (int(units.DAYS_OPEN[self.anchor]),)
        elif self.unit == DAYS:
            cycles = (DAYS_IN_WEEK, units.DAYS_IN_YEAR) if self.step == 1 else (units.DAYS_IN_YEAR,)
        elif self.unit >= ELAPSED and self.step >= SECOND:
            fine = (MINUTE, HOUR) if self.step < MINUTE else (HOUR, DAY)
            cycles = fine if self.step < 5 * MINUTE else (DAY, WEEK)
            cycles = tuple(cycle for cycle in cycles if cycle % self.step == 0)
        lengths = [cycle / self.step for cycle in cycles if cycle >= 2 * self.step] + [0.0, 0.0]
        return lengths[0], lengths[1]

    @property
    def _layout(self) -> int:
        return int(fiscal.Rule.of(np.array(self.anchor)).layout)

    @property
    def name(self) -> str:
        if self.unit == FISCAL:
            return f"in periods of a {fiscal.LAYOUTS[self._layout]} year"
        if self.unit == PARTS:
            return f"in {self.anchor} periods from each 1 January"
        if self.unit == HALVES:
            return "twice a month"
        if self.unit == OPEN:
            return f"{self._replace(unit=CLOCK).name} in opening hours"
        if self.unit == NUMBERS:
            return f"in steps of {self.step}"
        if self.unit == DAYS and self.anchor != EVERY_DAY:
            days = [day for bit, day in enumerate(_WEEKDAYS) if self.anchor >> bit & 1]
            return "business days" if self.anchor == MONDAY_TO_FRIDAY else "on " + "/".join(days)
        size, noun, adjective = next(
            entry for entry in _NAMES[min(self.unit, ELAPSED)] if self.step % entry[0] == 0
        )
        return adjective if self.step == size else f"every {self.step // size} {noun}"


_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MILLISECOND = 1000
_NAMES = {
    MONTHS: [
        (MONTHS_IN_YEAR, "years", "yearly"),
        (MONTHS_IN_QUARTER, "quarters", "quarterly"),
        (1, "months", "monthly"),
    ],
    DAYS: [(DAYS_IN_WEEK, "weeks", "weekly"), (1, "days", "daily")],
    ELAPSED: [
        (HOUR, "hours", "hourly"),
        (MINUTE, "minutes", "every minute"),
        (SECOND, "seconds", "every second"),
        (_MILLISECOND, "milliseconds", "every millisecond"),
        (1, "microseconds", "every microsecond"),
    ],
}
# pandas' and Polars' spellings. Letter case matters only for those that clash.
_CASED = {"ms": Frequency(ELAPSED, _MILLISECOND), "m": Frequency(ELAPSED, MINUTE)}
_SPELLINGS = {
    "y ys a as year years yearly annual": Frequency(MONTHS, MONTHS_IN_YEAR, 1),
    "ye": Frequency(MONTHS, MONTHS_IN_YEAR, MONTH_END),
    "q qs quarter quarters quarterly": Frequency(MONTHS, MONTHS_IN_QUARTER, 1),
    "qe bqe": Frequency(MONTHS, MONTHS_IN_QUARTER, MONTH_END),
    "m ms bms mo month months monthly": Frequency(MONTHS, 1, 1),
    "me bm bme": Frequency(MONTHS, 1, MONTH_END),
    "w week weeks weekly": Frequency(DAYS, DAYS_IN_WEEK, EVERY_DAY),
    "d day days daily": Frequency(DAYS, 1, EVERY_DAY),
    "b business": Frequency(DAYS, 1, MONDAY_TO_FRIDAY),
    "h hour hours hourly": Frequency(ELAPSED, HOUR),
    "t min minute minutes": Frequency(ELAPSED, MINUTE),
    "s second seconds": Frequency(ELAPSED, SECOND),
    "i": Frequency(NUMBERS, 1),
}
_BY_WORD = {word: base for words, base in _SPELLINGS.items() for word in words.split()}


def parse_frequency(freq: str | int) -> Frequency:
    """Read `freq=`. Anchors such as the -MON of W-MON are taken from the dates instead."""
    text = str(getattr(freq, "freqstr", freq)).strip()
    match = re.fullmatch(r"([1-9]\d{0,5})? ?([A-Za-z]*)(-[A-Za-z]{3})?", text)
    if match and (match[1] or match[2]):
        count, word = int(match[1] or 1), match[2] or "i"
        # A bare "m" is a month to most people; Polars' minutes always come with a count.
        base = (_CASED.get(word) if match[1] else None) or _BY_WORD.get(word.lower())
        if base:
            return base._replace(step=base.step * count)
    raise InputError(
        f"freq is {freq!r}; use Y, Q, M, W, D, B (business days), h, min or s, with a count if "
        "needed (15min), or a whole number when the times are numbers."
    )
