"""Carry a holiday on past the last year for which its dates are published."""

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.days import first_day_of, month_of
from steadycast.models.terms.almanac import easter_sundays

YEAR, _MOON = 365.2425, 29.530589  # days
_APART = 7  # Days of one name that are no further apart are one festival.


def beginnings(days: list[int]) -> Ints:
    """Return the first day of each festival among these sorted days."""
    listed = np.array(days, dtype=np.int64)
    return listed[np.diff(listed, prepend=-np.inf) > _APART]


def foretell(days: list[int], year: int) -> list[int]:
    """Return a holiday's days in a later year, by the rule that fits these earlier ones best."""
    starts = beginnings(days)
    rules = _rules(starts, np.arange(_years(starts[:1])[0] - 1, year + 2))
    misses = [np.abs(starts[:, None] - rule).min(axis=1).mean() for rule in rules]
    rule = rules[int(np.argmin(misses))]
    following = np.array([day for day in days if day >= starts[-1]]) - starts[-1]
    found = (rule[:, None] + following).ravel()
    return found[_years(found) == year].tolist()


def _years(days: Ints) -> Ints:
    return 1970 + month_of(days) // 12


def _rules(starts: Ints, years: Ints) -> list[Ints]:
    """Return its days over these years if it kept a date, a weekday, Easter or the moon."""
    last, later = starts[-1:], years - _years(starts[-1:])
    dated = first_day_of(month_of(last) + 12 * later) + last - first_day_of(month_of(last))
    early = (starts - last + YEAR / 2) % YEAR - YEAR / 2
    middle = dated + (early.min() + early.max()) / 2 - last
    lunar_years = np.arange(2 * later[0], 2 * later[-1] + 1)
    return [
        dated,
        easter_sundays(years) + last - easter_sundays(_years(last)),
        *(last + np.rint(np.rint(middle / step) * step).astype(np.int64) for step in (7, _MOON)),
        last + np.rint(12 * _MOON * lunar_years).astype(np.int64),
    ]
