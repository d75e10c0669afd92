"""A known event."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.errors import InputError
from steadycast.models.terms.term import Term


@dataclass(frozen=True)
class Event(Term):
    """A known event: 1 from `start` to `end`, both included, and 0 elsewhere.

    Without an `end` it lasts for good, like a change in the law. Give dates, text such as
    "2020-03", or whole numbers if time is counted.
    """

    stored_as: ClassVar = "term.event"
    spec: ClassVar = "event:START[..END]"

    start: Any
    end: Any = None

    @classmethod
    def from_text(cls, text: str) -> Self:
        start, _, end = text.partition("..")
        return cls(start, end or None)

    @property
    def label(self) -> str:
        return f"event_{self.start}" + ("" if self.end is None else f"..{self.end}")

    def learn(self, batch: Batch) -> Floats:
        """Return the first position inside the event and the first one after it."""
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
        first, after = batch.spread(settings).T
        return ((batch.positions >= first) & (batch.positions < after))[:, None].astype(float)
