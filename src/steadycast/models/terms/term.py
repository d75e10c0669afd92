"""What every term provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.stored import Stored


@dataclass(frozen=True)
class Term(Stored, ABC):
    """A recipe for regression columns. What it learns from a window is one row of settings."""

    spec: ClassVar[str]  # how it is written on the command line
    part: ClassVar[str] = "regressors"  # the component of an explanation that it belongs to

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read what follows the colon in `spec`, or raise `ValueError`."""
        if text:
            raise ValueError(text)
        return cls()

    @property
    @abstractmethod
    def label(self) -> str:
        """The name under which its columns count as one."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the data that it reads."""
        return ()

    @property
    def reach(self) -> int:
        """How many rows back it reads those columns."""
        return 0

    def steps_needed(self, horizon: int) -> int:
        """Return how many future values of those columns a forecast needs."""
        return horizon

    def learn(self, batch: Batch) -> Floats:
        """Return (windows, settings)."""
        return np.empty((len(batch), 0))

    def learned(self, batch: Batch) -> tuple[Term, Floats]:
        """Return the term that a fit keeps, with its settings. That is this one, as a rule."""
        return self, self.learn(batch)

    def names(self, settings: Floats) -> list[str]:
        """Name the columns that any of these windows needs."""
        return [self.label]

    def effects(self, names: tuple[str, ...]) -> list[tuple[str, int]]:
        """Divide the columns into effects that are explained apart: a label and a count each."""
        return [(self.label, len(names))]

    def priors(self, settings: Floats) -> tuple[Floats | float, Floats | float]:
        """Return the mean and the standard deviation that each slope is expected to have.

        Columns with a prior, even an infinite one, are fitted once and held while the family finds
        its dynamics. NaN leaves them to the family.
        """
        return 0.0, np.nan

    @abstractmethod
    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        """Return (rows, width). A column that a window does not use is zero there."""


@dataclass(frozen=True)
class OfColumn(Term):
    """A term that is made from one column of the data."""

    column: str

    @classmethod
    def from_text(cls, text: str) -> Self:
        if not text:
            raise ValueError(text)
        return cls(text)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def delayed(self, batch: Batch, lag: int) -> Floats:
        """Return the column `lag` rows earlier in the same window, or NaN."""
        return batch.earlier(batch.column(self.column), lag)
