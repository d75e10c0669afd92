"""A regressor whose rises and falls act differently."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.models.terms.term import OfColumn


@dataclass(frozen=True)
class Hinge(OfColumn):
    """A column's rises, max(change, 0), and its falls, min(change, 0), as two regressors."""

    stored_as: ClassVar = "term.hinge"
    spec: ClassVar = "hinge:COLUMN"

    @property
    def label(self) -> str:
        return f"{self.column}_hinge"

    @property
    def reach(self) -> int:
        return 1

    def names(self, settings: Floats) -> list[str]:
        return [f"{self.column}_up", f"{self.column}_down"]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        change = self.delayed(batch, 0) - self.delayed(batch, 1)
        return np.column_stack([np.maximum(change, 0), np.minimum(change, 0)])
