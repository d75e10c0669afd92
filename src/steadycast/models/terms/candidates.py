"""The patterns that the search of the calendar tries, and what each must add to be kept."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Ints, offsets_of
from steadycast.kernels.evidence import Anchors
from steadycast.models.terms import almanac
from steadycast.models.terms.almanac import (
    CYCLE,
    DATE,
    EASTER,
    EASTER_SUNDAY,
    HOLIDAY,
    KINDS,
    LONGEST_CYCLE,
    MONTH_DAY,
    WEEKDAY,
)
from steadycast.models.terms.holiday_dates import Festival
from steadycast.models.terms.patterns import anchor_days
from steadycast.models.terms.spans import DAILY, MONTHLY, WEEKLY

# A pattern must add this to the log likelihood, plus the log of the number of patterns like it.
_PRICE = 3.8
_HOLIDAYS = 15  # about as many as a country has
_FORTNIGHT = 14
_LENT, LONGEST_STRETCH = 46, 183  # days: the longest festival, and half a year


class Family(NamedTuple):
    """Anchors that are alike, and the stretches of days that are tried about each."""

    codes: Sequence[int]
    fewest: int  # sightings
    starts: tuple[int, int] = (0, 0)  # the first and last day on which a stretch may start
    widest: int = 1
    period: int = 0  # of a shape from one day of the anchor to the next
    size: int = 0  # of the whole family, if it has more than these codes

    @property
    def choices(self) -> tuple[int, int, int]:
        """How many single days, longer stretches and shapes it offers."""
        anchors = self.size or len(self.codes)
        days = anchors * (self.starts[1] - self.starts[0] + 1)
        return days, days * self.widest, anchors


def _codes(kind: int, numbers: Sequence[int]) -> list[int]:
    return [KINDS * kind + number for number in numbers]


def _families(grain: int, holidays: list[int], moving: list[int]) -> list[Family]:
    festival = (-_LENT, _FORTNIGHT), _LENT
    easter = _codes(EASTER, [EASTER_SUNDAY])
    # Months cannot tell most of a festival's stretches apart.
    festivals = Family(moving, 2, *festival, size=1 if grain == MONTHLY else _HOLIDAYS)
    if grain == MONTHLY:
        return [
            Family(_codes(almanac.WHOLE_MONTH, range(3)), 2),
            Family(_codes(CYCLE, [7]), 4, (-3, 6), 4),
            Family(_codes(CYCLE, [14]), 4, (0, 13), size=LONGEST_CYCLE),
            festivals,
        ]
    christmas_eve = _codes(DATE, [11 * 31 + 23])
    black_friday = _codes(WEEKDAY, [almanac.BLACK_FRIDAY])
    cycles = [n for n in range(2, LONGEST_CYCLE + 1) if n != 7 and (grain == DAILY or n % 7 == 0)]
    families = [
        festivals,
        Family(easter, 2, (-49, 60), _FORTNIGHT),
        Family(_codes(DATE, range(12 * 31)), 2, widest=_FORTNIGHT),
        Family(_codes(MONTH_DAY, range(almanac.LAST_DAY + 1)), 4, widest=7),
        Family(_codes(MONTH_DAY, [0]), 4, period=31),
        Family(_codes(MONTH_DAY, [almanac.QUARTER]), 4, (-7, 0), 7, LONGEST_CYCLE),
        *(Family(_codes(CYCLE, [n]), 4, (0, n - 1), n // 2, n, len(cycles)) for n in cycles),
    ]
    # The turn of the year, Easter and Black Friday matter to so many that one sighting will do.
    if grain == WEEKLY:
        likely = _codes(DATE, [0, 11 * 31 + 24]) + christmas_eve + easter + black_friday
        seasons = Family(_codes(DATE, range(12 * 31)), 2, widest=LONGEST_STRETCH)
        return [Family(holidays, 1, size=_HOLIDAYS), Family(likely, 1), *families, seasons]
    working = _codes(MONTH_DAY, [almanac.FIRST_WORKING_DAY, almanac.LAST_WORKING_DAY])
    moved = _codes(almanac.MOVED_BACK, range(30)) + _codes(almanac.MOVED_ON, range(1, 31))
    return [
        Family(christmas_eve, 1, (0, 9), 4),
        Family(easter, 1, (-3, 1), 4, size=2),
        Family(black_friday, 1, size=10),
        *families,
        Family(_codes(WEEKDAY, range(almanac.BLACK_FRIDAY)), 2),
        Family(working, 4, size=31),
        Family(moved + _codes(almanac.MONTH_WEEKDAY, range(35)), 4),
    ]


@lru_cache(maxsize=16)
def candidates(
    grain: int, festivals: tuple[Festival, ...], first_year: int, last_year: int
) -> tuple[Ints, Anchors]:
    """Return the code of each anchor for data of this grain and these years, and the anchors."""
    holidays = _codes(HOLIDAY, range(len(festivals)))
    pairs = zip(holidays, festivals, strict=True)
    moving = [code for code, each in pairs if each.swing > 1]
    listed = [(code, each) for each in _families(grain, holidays, moving) for code in each.codes]
    days = [anchor_days(code, festivals, first_year, last_year) for code, _ in listed]
    anchors = Anchors(
        days=np.concatenate([each.days for each in days]),
        weights=np.concatenate([each.weights for each in days]),
        offsets=offsets_of(np.array([len(each.days) for each in days])),
        limits=np.array([(*f.starts, f.widest, f.period, f.fewest) for _, f in listed]),
        prices=_PRICE + np.log([f.choices for _, f in listed]),
    )
    return np.array([code for code, _ in listed]), anchors
