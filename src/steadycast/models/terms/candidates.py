"""The patterns that the search of the calendar tries, and what each must add to be kept."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Ints, offsets_of
from steadycast.core.time.days import DAYS_IN_WEEK, FORTNIGHT, MONTHS_IN_YEAR, THURSDAY
from steadycast.kernels.evidence import Anchors
from steadycast.models.terms.almanac import (
    A_MONTH,
    BLACK_FRIDAY,
    CYCLE,
    DATE,
    EASTER,
    EASTER_SUNDAY,
    EASTER_TIME,
    FIRST_WORKING_DAY,
    HOLIDAY,
    KINDS,
    LAST_DAY,
    LAST_WORKING_DAY,
    LEAP_DAY,
    LONGEST_CYCLE,
    MONTH_DAY,
    MONTH_WEEKDAY,
    MOVED_BACK,
    MOVED_ON,
    QUARTER,
    WEEKDAY,
    WEEKDAYS_OF_MONTH,
    WHOLE_MONTH,
    WORKING_DAYS,
)
from steadycast.models.terms.holiday_dates import Festival
from steadycast.models.terms.patterns import anchor_days
from steadycast.models.terms.spans import DAILY, MONTHLY, WEEKLY

# A pattern must add this to the log likelihood, plus the log of the number of patterns like it.
_PRICE = 3.8
_HOLIDAYS = 15  # about as many as a country has
_LONG_WEEKEND = 4  # days
_LENT, _HALF_YEAR = 46, 183  # days: the longest festival, and the longest selling season
_OFTEN = 4  # the sightings that a pattern needs if it comes more often than yearly
_CHRISTMAS_EVE = (MONTHS_IN_YEAR - 1) * A_MONTH + 23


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


def _codes(kind: int, *numbers: int) -> list[int]:
    return [KINDS * kind + number for number in numbers]


def _families(grain: int, holidays: list[int], moving: list[int]) -> list[Family]:
    # Months cannot tell most of a festival's stretches apart.
    size = 1 if grain == MONTHLY else _HOLIDAYS
    festivals = Family(moving, 2, (-_LENT, FORTNIGHT), _LENT, size=size)
    if grain == MONTHLY:
        return [
            Family(_codes(WHOLE_MONTH, LEAP_DAY, EASTER_TIME, WORKING_DAYS), 2),
            Family(
                _codes(CYCLE, DAYS_IN_WEEK), _OFTEN, (-THURSDAY, DAYS_IN_WEEK - 1), _LONG_WEEKEND
            ),
            Family(_codes(CYCLE, FORTNIGHT), _OFTEN, (0, FORTNIGHT - 1), size=LONGEST_CYCLE),
            festivals,
        ]
    easter, dates = _codes(EASTER, EASTER_SUNDAY), _codes(DATE, *range(MONTHS_IN_YEAR * A_MONTH))
    black_friday, step = _codes(WEEKDAY, BLACK_FRIDAY), 1 if grain == DAILY else DAYS_IN_WEEK
    cycles = [n for n in range(2, LONGEST_CYCLE + 1) if n != DAYS_IN_WEEK and n % step == 0]
    families = [
        festivals,
        Family(easter, 2, (-52, 60), FORTNIGHT),
        Family(dates, 2, widest=FORTNIGHT),
        Family(_codes(MONTH_DAY, *range(LAST_DAY + 1)), _OFTEN, widest=DAYS_IN_WEEK),
        Family(_codes(MONTH_DAY, 0), _OFTEN, period=A_MONTH),
        Family(_codes(MONTH_DAY, QUARTER), _OFTEN, (-DAYS_IN_WEEK, 0), DAYS_IN_WEEK, LONGEST_CYCLE),
        *(Family(_codes(CYCLE, n), _OFTEN, (0, n - 1), n // 2, n, len(cycles)) for n in cycles),
    ]
    # The turn of the year, Easter and Black Friday matter to so many that one sighting will do.
    if grain == WEEKLY:
        likely = _codes(DATE, 0, _CHRISTMAS_EVE + 1, _CHRISTMAS_EVE) + easter + black_friday
        seasons = Family(dates, 2, widest=_HALF_YEAR)
        return [Family(holidays, 1, size=_HOLIDAYS), Family(likely, 1), *families, seasons]
    moved = _codes(MOVED_BACK, *range(A_MONTH - 1)) + _codes(MOVED_ON, *range(1, A_MONTH))
    return [
        Family(_codes(DATE, _CHRISTMAS_EVE), 1, (0, 9), _LONG_WEEKEND),
        Family(easter, 1, (-3, 1), _LONG_WEEKEND, size=2),
        Family(black_friday, 1, size=10),
        *families,
        Family(_codes(WEEKDAY, *range(BLACK_FRIDAY)), 2),
        Family(_codes(MONTH_DAY, FIRST_WORKING_DAY, LAST_WORKING_DAY), _OFTEN, size=A_MONTH),
        Family(moved + _codes(MONTH_WEEKDAY, *range(WEEKDAYS_OF_MONTH)), _OFTEN),
    ]


@lru_cache(maxsize=16)
def candidates(
    grain: int, festivals: tuple[Festival, ...], first_year: int, last_year: int
) -> tuple[Ints, Anchors]:
    """Return the code of each anchor for data of this grain and these years, and the anchors."""
    holidays = _codes(HOLIDAY, *range(len(festivals)))
    pairs = zip(holidays, festivals, strict=True)
    moving = [code for code, each in pairs if each.swing > 1]
    families = [each for each in _families(grain, holidays, moving) if each.codes]
    codes, sizes = [code for f in families for code in f.codes], [len(f.codes) for f in families]
    days = [anchor_days(code, festivals, first_year, last_year) for code in codes]
    anchors = Anchors(
        days=np.concatenate([each.days for each in days]),
        weights=np.concatenate([each.weights for each in days]),
        offsets=offsets_of(np.array([len(each.days) for each in days])),
        limits=np.repeat([(*f.starts, f.widest, f.period, f.fewest) for f in families], sizes, 0),
        prices=_PRICE + np.log(np.repeat([f.choices for f in families], sizes, 0)),
    )
    return np.array(codes), anchors
