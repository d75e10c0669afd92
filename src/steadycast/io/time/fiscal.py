"""Find the financial year of whole weeks that a series' dates follow."""

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.time.days import first_day_of, month_of, weekday_of
from steadycast.core.time.fiscal import NO_WINDOW, PERIODS, REACH, STARTS, YEAR, Rule
from steadycast.io.time.runs import Runs

# Fewer rows than this fit some rule by chance.
MIN_ROWS = 8
_MEAN_GAP = (28, 38)  # days, allowing for a few absent periods
_MONDAY, _FRIDAY, _SATURDAY, _SUNDAY = 0, 4, 5, 6
# Years end on the weekday nearest a month's end or on the last in it, or start on the first in it.
_NEAREST, _LAST, _FIRST = -3, -6, 0


def find_rules(runs: Runs, days: Ints) -> Ints:
    """Return the rule that each series' days follow, or -1."""
    spans = days[runs.offsets[1:] - 1] - days[runs.starts]
    mean_gap = spans / np.maximum(runs.lengths - 1, 1)
    pending = (runs.lengths >= MIN_ROWS) & (mean_gap >= _MEAN_GAP[0]) & (mean_gap <= _MEAN_GAP[1])
    if pending.any():
        pending &= np.isin(runs.each(np.gcd, runs.gaps(days)), (7, 28)) & ~_by_months(runs, days)
    return runs.rules(days, pending, _rule_of, follow)


def follow(runs: Runs, days: Ints, anchor: int) -> Bools:
    """Tell which series have all their days on this rule's periods."""
    rule = Rule.of(np.array([anchor]))
    return runs.each(np.logical_and, rule.day_of(rule.period_of(days)) == days)


def _by_months(runs: Runs, days: Ints) -> Bools:
    """Tell the likes of each month's first Friday, or last, which are 4 or 5 weeks apart too."""
    months = month_of(days)
    weeks = (days - first_day_of(months)) // 7
    same_week = runs.each(np.minimum, weeks) == runs.each(np.maximum, weeks)
    return same_week | runs.each(np.logical_and, month_of(days + 7) > months)


def _rule_of(days: Ints) -> int | None:
    """Try each layout, with the first day in each of its periods, under each possible window."""
    at_end = int(weekday_of(days[0]) in (_FRIDAY, _SATURDAY))
    layout, place, early = np.indices((*STARTS.shape, 8)).reshape(3, -1)
    start = days[0] + at_end - STARTS[layout, place]
    window = start - early
    months = month_of(window + REACH)
    shift = window - first_day_of(months)
    has_window = early < 7
    rules = Rule(layout, np.full_like(layout, at_end), start % YEAR, months % 12, shift)
    rules = rules._replace(month=np.where(has_window, rules.month, NO_WINDOW))
    # Until a 53rd week is seen, many rules fit. It is foretold by a usual one whose year starts
    # with the data, or with January or February, where it mostly ends on the nearest weekday.
    nearest, last = (has_window & (shift == usual) for usual in (_NEAREST, _LAST))
    winter, opens = months % 12 < 2, place == 0
    likely = [nearest & winter & opens, last & opens, nearest & opens, nearest & winter]
    others = [~has_window, nearest, last, shift == _FIRST]
    ranks = np.select([*likely, *others], range(8), 8)
    order = np.lexsort((place, ranks))
    if not (np.diff(days) % 28).any():  # Anything may come every four weeks.
        is_usual = weekday_of(days[0] + at_end) in (_SUNDAY, _MONDAY) and len(days) > PERIODS.max()
        order = order[(ranks[order] == 0) & is_usual]
    anchors = rules.anchors[order]
    tried = Rule.of(anchors[:, None])
    periods = tried.period_of(days[None, :])
    fits = (tried.day_of(periods) == days).all(axis=1)
    # The rule that leaves the fewest periods absent, and of those the most usual.
    spans = np.where(fits, periods[:, -1] - periods[:, 0], len(days) * PERIODS.max())
    return int(anchors[spans.argmin()]) if fits.any() else None
