"""Find the financial year of whole weeks that a series' dates follow."""

from calendar import FRIDAY, MONDAY, SATURDAY, SUNDAY

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time.days import (
    DAYS_IN_WEEK,
    FOUR_WEEKS,
    MONTHS_IN_YEAR,
    first_day_of,
    month_of,
    weekday_of,
)
from steadycast.core.time.fiscal import MOST_PERIODS, NO_WINDOW, REACH, STARTS, YEAR, Rule
from steadycast.io.time.runs import Runs

# Fewer rows than this fit some rule by chance.
MIN_ROWS = 8
_LONGEST_MEAN_GAP = 38  # days, which allows for a few absent periods
# Years end on the weekday nearest a month's end or on the last in it, or start on the first in it.
_NEAREST, _LAST, _FIRST = -3, -6, 0


def find_rules(runs: Runs, days: Ints) -> Ints:
    """Return the rule that each series' days follow, or -1."""
    pending = (runs.lengths >= MIN_ROWS) & (runs.common_step(runs.gaps(days)) % DAYS_IN_WEEK == 0)
    pending &= runs.range(days) <= _LONGEST_MEAN_GAP * (runs.lengths - 1)
    return runs.rules(days, pending & ~_by_months(runs, days), _rule_of, follow)


def follow(runs: Runs, days: Ints, anchor: int) -> Bools:
    """Tell which series have all their days on this rule's periods."""
    rule = Rule.of(np.array([anchor]))
    return runs.all(rule.day_of(rule.period_of(days)) == days)


def _by_months(runs: Runs, days: Ints) -> Bools:
    """Tell the likes of each month's first Friday, or last, which are 4 or 5 weeks apart too."""
    months = month_of(days)
    same_week = runs.range((days - first_day_of(months)) // DAYS_IN_WEEK) == 0
    return same_week | runs.all(month_of(days + DAYS_IN_WEEK) > months)


def _rule_of(days: Ints) -> int | None:
    """Try each layout, with the first day in each of its periods, under each possible window."""
    at_end = int(weekday_of(days[0]) in (FRIDAY, SATURDAY))
    layout, place, early = np.indices((*STARTS.shape, DAYS_IN_WEEK + 1)).reshape(3, -1)
    start = days[0] + at_end - STARTS[layout, place]
    window = start - early
    months = month_of(window + REACH)
    shift = window - first_day_of(months)
    has_window = early < DAYS_IN_WEEK
    month = np.where(has_window, months % MONTHS_IN_YEAR, NO_WINDOW)
    rules = Rule(layout, np.full_like(layout, at_end), start % YEAR, month, shift)
    # Until a 53rd week is seen, many rules fit. It is foretold by a usual one whose year starts
    # with the data, or with January or February, where it mostly ends on the nearest weekday.
    nearest, last = (has_window & (shift == usual) for usual in (_NEAREST, _LAST))
    winter, opens = month < 2, place == 0
    likely = [nearest & winter & opens, last & opens, nearest & opens, nearest & winter]
    likely += [~has_window, nearest, last, shift == _FIRST]
    ranks = np.select(likely, range(len(likely)), len(likely))
    order = np.lexsort((place, ranks))
    if not (np.diff(days) % FOUR_WEEKS).any():  # Anything may come every four weeks.
        is_usual = weekday_of(days[0] + at_end) in (SUNDAY, MONDAY) and len(days) > MOST_PERIODS
        order = order[(ranks[order] == 0) & is_usual]
    anchors = rules.anchors[order]
    tried = Rule.of(anchors[:, None])
    periods = tried.period_of(days[None, :])
    fits = (tried.day_of(periods) == days).all(axis=1)
    # The rule that leaves the fewest periods absent, and of those the most usual.
    spans = np.where(fits, periods[:, -1] - periods[:, 0], len(days) * MOST_PERIODS)
    return int(anchors[spans.argmin()]) if fits.any() else None
