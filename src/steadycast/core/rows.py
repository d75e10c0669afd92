"""What a model learned from a batch, held as arrays with one row per window."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.stored import Stored


@dataclass(frozen=True, kw_only=True)
class Rows(Stored):
    """A record whose array fields all run over the windows on their first axis.

    A field may also be another `Rows`, a tuple of them, or a plain setting common to all windows.
    Keeping to this is what lets any fit be sliced, frozen, saved and loaded by the same code.
    """

    def take(self, windows: Ints) -> Self:
        """Return the record of these windows, which may repeat."""
        return type(self)(**{f.name: _take(getattr(self, f.name), windows) for f in fields(self)})

    def put(self, windows: Ints, other: Self) -> Self:
        """Return this record with the rows of `other` in place of these windows."""
        merged = {
            f.name: _put(getattr(self, f.name), windows, getattr(other, f.name))
            for f in fields(self)
        }
        return type(self)(**merged)


def _take(value: Any, windows: Ints) -> Any:
    if isinstance(value, np.ndarray):
        return value[windows]
    if isinstance(value, Rows):
        return value.take(windows)
    if isinstance(value, tuple):
        return tuple(_take(item, windows) for item in value)
    return value


def _put(value: Any, windows: Ints, other: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.copy()
        value[windows] = other
    elif isinstance(value, Rows):
        value = value.put(windows, other)
    return value
