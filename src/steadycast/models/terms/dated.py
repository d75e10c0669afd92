"""What holidays and the calendar effects that are found unasked have in common."""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.models.terms.term import Term


@dataclass(frozen=True, kw_only=True)
class Dated(Term):
    """Effects of certain days, a column each, whose slopes are shrunk towards what was learned.

    The settings start with each column's mean, then its spread: infinite if a window lacks it.
    """

    column_names: tuple[str, ...]

    @property
    def label(self) -> str:
        return "calendar"

    def effects(self, names: tuple[str, ...]) -> list[tuple[str, int]]:
        return [(name, 1) for name in names]

    def names(self, settings: Floats) -> list[str]:
        return list(self.column_names)

    def priors(self, settings: Floats) -> tuple[Floats, Floats]:
        width = len(self.column_names)
        return settings[:, :width], settings[:, width : 2 * width]


def sums_by(keys: Ints, values: Floats, size: int) -> Floats:
    """Sum the values of each key from 0 to `size`, in their order."""
    return np.bincount(keys, values, size).astype(float, copy=False)


def means_by(keys: Ints, values: Floats, size: int) -> Floats:
    """Average the known values of each key from 0 to `size`; NaN for a key with none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return sums_by(keys[known], values[known], size) / np.bincount(keys[known], None, size)
