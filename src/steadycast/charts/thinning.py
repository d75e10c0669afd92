"""A series as any chart draws it: which of its rows, and at which times."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadycast.arrays import Floats, Ints

_HORIZONS_SHOWN, _FEWEST_SHOWN = 4, 48


def rows_shown(horizon: int) -> int:
    """Return how much history to draw before a forecast, so that it stays wide enough to read."""
    return max(_HORIZONS_SHOWN * horizon, _FEWEST_SHOWN)


def outline(values: Floats, most: int) -> Ints:
    """Choose about `most` rows that keep a long series' look: each stretch's lowest and highest.

    >>> outline(np.array([1.0, 9, 2, 3, 5, 4, 0, 6]), 4).tolist()
    [0, 1, 6, 7]
    """
    if len(values) <= most:
        return np.arange(len(values))
    size = -(-2 * len(values) // most)
    stretches = np.append(values, np.full(-len(values) % size, np.nan)).reshape(-1, size)
    lowest = np.nan_to_num(stretches, nan=np.inf).argmin(axis=1)
    highest = np.nan_to_num(stretches, nan=-np.inf).argmax(axis=1)
    firsts = size * np.arange(len(stretches))
    return np.union1d(firsts + lowest, firsts + highest)


def as_array(column: pl.Series | NDArray[Any]) -> NDArray[Any]:
    """Return a column as an array, in which zoned times are their local clock time."""
    if isinstance(column, pl.Series) and column.dtype == pl.Datetime:
        column = column.dt.replace_time_zone(None)
    return np.asarray(column)
