"""A known event: a span of time, or a list of dates."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from steadycast.arrays import Floats, Ints, ranges
from steadycast.core.batch import Batch
from steadycast.core.time.units import DAY
from steadycast.errors import InputError
from steadycast.models.terms.spans import WEEKLY, grains_of, spans_of
from steadycast.models.terms.term import Term
from steadycast.settings import check_count

_MOST_DATES = 5_000


@dataclass(frozen=True)
class Event(Term):
    """A known event, as a column that is 1 while it lasts and 0 elsewhere.

    Give dates, text such as "2020-03", or whole numbers if time is counted.

    Parameters
    ----------
    start : date, or sequence of dates
        When it begins. A sequence means these dates only, with one effect; list those to come too.
        In weekly or monthly data each marks the period that holds it, and a week runs from its
        own date to the next.
    end : date, optional
        Its last date. Without one it lasts for good, like a change in the law.
    name : str, optional
        Of its coefficient.

    Examples
    --------
    >>> import steadycast as sc
    >>> sale = sc.Event([2, 5, 7], name="sale")
    >>> y = [10.0, 10, 30, 10, 10, 30, 10]
    >>> sc.ARIMA(terms=[sale]).fit(y).forecast(2).point.round()
    array([30., 10.])
    """

    stored_as: ClassVar = "term.event"
    spec: ClassVar = "event:START[..END] or event:DATE,DATE[,...]"

    start: Any
    end: Any = None
    name: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str | None):
            raise InputError(f"name is {self.name!r}; it must be text.")
        if isinstance(self.start, Iterable) and not isinstance(self.start, str):
            object.__setattr__(self, "start", dates := tuple(self.start))
            check_count("The number of the event's dates", len(dates), 1, _MOST_DATES)
            if self.end is not None:
                raise InputError("An event with a list of dates has no end; list every date.")

    @classmethod
    def from_text(cls, text: str) -> Self:
        start, _, end = text.partition("..")
        if not start:
            raise ValueError(text)
        dates = [date.strip() for date in start.split(",") if date.strip()]
        return cls(dates if "," in start else start, end or None)

    @property
    def label(self) -> str:
        if self.name:
            return self.name
        if isinstance(self.start, tuple):
            return f"event_{self.start[0]}+{len(self.start) - 1}"
        return f"event_{self.start}" + ("" if self.end is None else f"..{self.end}")

    def learn(self, batch: Batch) -> Floats:
        """Return, for each of its spans, the first position inside and the first one after it."""
        if isinstance(self.start, tuple):
            return np.hstack([_period_of(batch, when) for when in self.start]).astype(float)
        first = batch.calendar.locate(batch.series, self.start)
        if self.end is None:
            return np.column_stack([first, np.full(len(batch), np.inf)])
        after = batch.calendar.locate(batch.series, self.end, side="right")
        # For a series that starts after the event, both are 0; that is no fault of the event.
        if ((after <= first) & (first > 0)).all():
            raise InputError(
                f"The event from {self.start} to {self.end} holds none of the data's times; "
                "put the earlier date first, and cover at least one period."
            )
        return np.column_stack([first, after]).astype(float)

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        inside = (settings - batch.starts[:, None]).clip(0, batch.lengths[:, None])
        first, after = (batch.offsets[:-1, None] + inside.astype(np.int64)).reshape(-1, 2).T
        column = np.zeros((len(batch.y), 1))
        column[ranges(first, (after - first).clip(0))] = 1.0
        return column


def _period_of(batch: Batch, when: Any) -> Ints:
    """Return (windows, 2): the positions that a date covers, or else the period that it is in."""
    from steadycast.core.time.periods import period_bounds

    calendar = batch.calendar
    first, after = (calendar.locate(batch.series, when, side) for side in ("left", "right"))
    between = (first == after) & (grains_of(batch) >= WEEKLY)
    if between.any():
        day = period_bounds(when, calendar.kind, calendar.zone)[0].wall[0] // DAY
        offsets = np.arange(len(batch) + 1)
        later = spans_of(replace(batch, y=np.zeros(len(batch)), offsets=offsets, starts=first))
        first = first - (between & (day < later.first))
        after = np.where(between, first + 1, after)
    return np.column_stack([first, after])
