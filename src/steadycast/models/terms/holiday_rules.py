"""Carry a holiday on past the last year for which its dates are published."""

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.time.days import DAYS_IN_WEEK, MONTHS_IN_YEAR, first_day_of, month_of
from steadycast.models.terms.almanac import easter_sundays
from steadycast.models.terms.spans import year_of

YEAR, _MOON = 365.2425, 29.530589  # days


def beginnings(days: list[int]) -> Ints:
    """Return the first day of each festival. Sorted days up to a week apart are one festival."""
    listed = np.array(days, dtype=np.int64)
    return listed[np.diff(listed, prepend=-np.inf) > DAYS_IN_WEEK]


def foretell(days: list[int], year: int) -> list[int]:
    """Return a holiday's days in a later year, by the rule that fits these earlier ones best."""
    starts = beginnings(days)
    rules = _rules(starts, np.arange(year_of(starts[:1])[0] - 1, year + 2))
    misses = [np.abs(starts[:, None] - rule).min(axis=1).mean() for rule in rules]
    rule = rules[int(np.argmin(misses))]
    following = np.array([day for day in days if day >= starts[-1]]) - starts[-1]
    found = (rule[:, None] + following).ravel()
    return found[year_of(found) == year].tolist()


def _rules(starts: Ints, years: Ints) -> list[Ints]:
    """Return its days over these years if it kept a date, a weekday, Easter or the moon."""
    last, later = starts[-1:], years - year_of(starts[-1:])
    dated = (
        first_day_of(month_of(last) + MONTHS_IN_YEAR * later) + last - first_day_of(month_of(last))
    )
    early = (starts - last + YEAR / 2) % YEAR - YEAR / 2
    middle = dated + (early.min() + early.max()) / 2 - last
    lunar_years = np.arange(2 * later[0], 2 * later[-1] + 1)
    return [
        dated,
        easter_sundays(years) + last - easter_sundays(year_of(last)),
        *(
            last + np.rint(np.rint(middle / step) * step).astype(np.int64)
            for step in (DAYS_IN_WEEK, _MOON)
        ),
        last + np.rint(MONTHS_IN_YEAR * _MOON * lunar_years).astype(np.int64),
    ]
