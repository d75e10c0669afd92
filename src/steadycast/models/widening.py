"""The intervals stage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Floats
from steadycast.models.batch import Batch
from steadycast.models.rows import Rows

if TYPE_CHECKING:
    from steadycast.models.fitted import Fitted


@dataclass(frozen=True, kw_only=True)
class Widening(Rows):
    factor: Floats

    def apply(self, sd: Floats) -> Floats:
        return sd * self.factor[:, None]


def no_widening(windows: int) -> Widening:
    return Widening(factor=np.ones(windows))


def learn_widening(fitted: Fitted, batch: Batch) -> Widening:
    return no_widening(len(batch))
