"""What a model learned from a batch, held as arrays with one row per window."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from steadycast.arrays import Ints


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A record whose array fields all run over the windows on their first axis.

    A field may also be another `Rows`, a tuple of them, or a plain setting common to all windows.
    Keeping to this is what lets any fit be sliced, frozen, saved and loaded by the same code.
    """

    def take(self, windows: Ints) -> Self:
        """Return the record of these windows, which may repeat."""
        taken = {f.name: _take(getattr(self, f.name), windows) for f in fields(self)}
        return replace(self, **taken)


def _take(value: Any, windows: Ints) -> Any:
    if isinstance(value, np.ndarray):
        return value[windows]
    if isinstance(value, Rows):
        return value.take(windows)
    if isinstance(value, tuple):
        return tuple(_take(item, windows) for item in value)
    return value
