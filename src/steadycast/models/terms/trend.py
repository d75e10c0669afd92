"""A straight line in time."""

from dataclasses import dataclass
from typing import ClassVar

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.models.terms.term import Term


@dataclass(frozen=True)
class Trend(Term):
    """A straight line in time, which rises by one each period."""

    stored_as: ClassVar = "term.trend"
    spec: ClassVar = "trend"
    part: ClassVar = "trend"

    @property
    def label(self) -> str:
        return "trend"

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        return (batch.positions[:, None] + 1).astype(float)
