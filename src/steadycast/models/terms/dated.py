"""What holidays and the calendar effects that are found unasked have in common."""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.models.terms.term import Term


@dataclass(frozen=True, kw_only=True)
class Dated(Term):
    """Effects of certain days, a column each, whose slopes are shrunk towards what was learned.

    The settings start with each column's mean, then its spread: infinite if a window lacks it.
    """

    column_names: tuple[str, ...]

    def names(self, settings: Floats) -> list[str]:
        return list(self.column_names)

    def priors(self, settings: Floats) -> tuple[Floats, Floats]:
        width = len(self.column_names)
        return settings[:, :width], settings[:, width : 2 * width]

    def tally(
        self, batch: Batch, settings: Floats, rows: Ints, columns: Ints, weights: Floats
    ) -> Floats:
        """Return the columns that hold these weights, in the windows that have them."""
        width = len(self.column_names)
        windows = np.searchsorted(batch.offsets, rows, side="right") - 1
        used = np.isfinite(self.priors(settings)[1])[windows, columns]
        sums = sums_by(rows * width + columns, weights * used, len(batch.y) * width)
        return sums.reshape(len(batch.y), width)


def sums_by(keys: Ints, values: Floats, size: int) -> Floats:
    """Sum the values of each key from 0 to `size`, in their order."""
    return np.bincount(keys, values, size).astype(float, copy=False)


def means_by(keys: Ints, values: Floats, size: int) -> Floats:
    """Average the known values of each key from 0 to `size`; NaN for a key with none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return sums_by(keys[known], values[known], size) / np.bincount(keys[known], None, size)
