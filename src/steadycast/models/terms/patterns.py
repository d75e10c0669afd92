"""Calendar effects that were found in the data: patterns over days, summed to the rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, ranges, run_sums
from steadycast.core.batch import Batch
from steadycast.kernels.evidence import SCALES_WEEK
from steadycast.models.terms import almanac, usual
from steadycast.models.terms.almanac import HOLIDAY, KINDS, LONGEST_CYCLE, Days
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.holiday_dates import Festival
from steadycast.models.terms.spans import count_days, spans_of, years_of

# A column marks a stretch of days, gives those days their own weekly pattern, or has a shape.
STRETCH, OWN_WEEK, SHAPE = range(3)
Pattern = tuple[int, int, int, int]  # a code, the first and last day after it, and one of those


@dataclass(frozen=True, kw_only=True)
class Patterns(Dated):
    """A column for each pattern that any window has.

    After the priors, the settings hold each column's form, each shape, and the usual value.
    """

    stored_as: ClassVar = "term.patterns"

    patterns: tuple[Pattern, ...]
    festivals: tuple[Festival, ...] = ()  # by the number of a code of the kind HOLIDAY

    def expected(self, batch: Batch, settings: Floats) -> Floats:
        """Return what the patterns are expected to add to each row."""
        columns = self.build(batch, settings, len(self.patterns))
        # In order, for the same bits in any batch.
        return (columns * batch.spread(self.priors(settings)[0])).cumsum(axis=1)[:, -1]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        columns, used = np.zeros((len(batch.y), width)), np.isfinite(self.priors(settings)[1])
        if not len(having := np.flatnonzero(used.any(axis=1))):
            return columns
        part, places = batch.with_values(batch.y).take(having), batch.rows(having)
        spans, windows = spans_of(part), part.spread(having)
        years = years_of(spans)
        scales = usual.scales_of(settings[:, -usual.WIDTH :], windows, spans.first)
        forms = settings[:, 2 * width : 3 * width].astype(np.int64)
        shapes = settings[:, 3 * width : -usual.WIDTH].reshape(len(batch), -1, LONGEST_CYCLE)
        shaped = np.cumsum([kind == SHAPE for *_, kind in self.patterns]) - 1
        for column in np.flatnonzero(used.any(axis=0)).tolist():
            code, first, last, kind = self.patterns[column]
            rows = np.flatnonzero(used[windows, column])
            begin, end, own = spans.first[rows], spans.after[rows], windows[rows]
            anchor = anchor_days(code, self.festivals, *years)
            if kind == SHAPE:
                days = ranges(begin, end - begin)
                since = days - anchor.days[np.searchsorted(anchor.days, days, side="right") - 1]
                values = shapes[own.repeat(end - begin), shaped[column], since]
                values = run_sums(values, offsets_of(end - begin))
            else:
                values = count_days(begin, end, *stretch(anchor, first, last))
            columns[places[rows], column] = values * scales[rows, forms[own, column]]
        return columns


def anchor_days(code: int, festivals: tuple[Festival, ...], first: int, last: int) -> Days:
    """Return the days of a code in these years, and in one more on either side at least."""
    if code < KINDS * HOLIDAY:
        return almanac.days_of(code, *almanac.decades_around(first, last))
    days = festivals[code - KINDS * HOLIDAY].starts(first - 1, last + 1)
    return Days(days, np.ones(len(days)))


def stretch(anchor: Days, first: int, last: int) -> Days:
    """Return the days from `first` to `last` after each of these."""
    days: Ints = (anchor.days[:, None] + np.arange(first, last + 1)).ravel()
    order = np.argsort(days, kind="stable")
    return Days(days[order], anchor.weights.repeat(last - first + 1)[order])


def kind_of(form: Ints, waves: Ints) -> Ints:
    """Tell which kind of column holds effects of these forms and numbers of harmonics."""
    return np.where(waves > 0, SHAPE, np.where(form == SCALES_WEEK, OWN_WEEK, STRETCH))


def name_of(pattern: Pattern, festivals: tuple[Festival, ...]) -> str:
    """Return the name under which an effect is shown."""
    code, first, last, kind = pattern
    group, number = divmod(code, KINDS)
    if kind == SHAPE and group == almanac.CYCLE:
        return f"cycle of {number} days"
    if kind == SHAPE:
        return f"shape of the {'quarter' if number == almanac.QUARTER else 'month'}"
    if group >= HOLIDAY:
        name = festivals[code - KINDS * HOLIDAY].name + almanac.around(first, last)
    else:
        name = almanac.name_of(code, first, last)
    return f"{name}, weekly pattern" if kind == OWN_WEEK else name
