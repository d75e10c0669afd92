"""Calendar effects as files of format 2 hold them. No fit makes one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.time.days import weekday_of
from steadycast.models.terms.almanac import DATE, EASTER, KINDS, MONTH_DAY, days_of, decades_around
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.spans import count_days, spans_of, years_of

_OF_WEEKS = {4: DATE, 5: MONTH_DAY, 6: EASTER}  # Weekly data had kinds of its own for these.


@dataclass(frozen=True, kw_only=True)
class Recurring(Dated):
    """A column for each code. The settings end with each day of the week's share of an effect."""

    stored_as: ClassVar = "term.recurring"

    codes: tuple[int, ...]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        spans, columns = spans_of(batch), np.zeros((len(batch.y), width))
        years = decades_around(*years_of(spans))
        for column, (kind, number) in enumerate(divmod(code, KINDS) for code in self.codes):
            days = days_of(KINDS * _OF_WEEKS.get(kind, kind) + number, *years)
            columns[:, column] = count_days(spans.first, spans.after, *days)
        windows = batch.spread(np.arange(len(batch)))
        shares = settings[:, -7:][windows, weekday_of(spans.first)]
        return columns * shares[:, None] * np.isfinite(self.priors(settings)[1])[windows]
