"""A chart as plain data. The page's script draws it at the reader's width, with values on hover."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.charts.thinning import as_array

Colour = Literal["ink", "blue", "red", "green", "orange", "grey"]
PALETTE: tuple[Colour, ...] = ("blue", "red", "green", "orange")
MOST_DRAWN = 2_000  # values along the axis of a check's chart

_SHORTEST_DAYS = {"year": 365, "quarter": 89, "month": 28}


class Trace(NamedTuple):
    """Values along the plot's axis from its place `start` on. With `upper`, they are a band."""

    label: str
    values: Floats
    colour: Colour = "ink"
    kind: Literal["line", "dashes", "bars"] = "line"
    upper: Floats | None = None
    start: int = 0


class Span(NamedTuple):
    """A marked stretch of the plot's axis, both ends included."""

    first: int
    last: int
    label: str


class Plot(NamedTuple):
    """One chart.

    Attributes
    ----------
    x
        Rising dates, date-times or numbers. `x_name` says what numbers count.
    close_up
        A title and a place on the axis: the rest from there on is drawn above, enlarged.
    """

    title: str
    x: pl.Series | np.ndarray
    traces: Sequence[Trace]
    spans: Sequence[Span] = ()
    x_name: str = ""
    close_up: tuple[str, int] | None = None

    def data(self) -> dict[str, Any]:
        """Return what the script reads."""
        traces = [
            [t.label, t.colour, t.kind, t.start, packed(t.values), packed(t.upper)]
            for t in self.traces
        ]
        return {
            "title": self.title,
            "x": _axis(self.x),
            "xName": self.x_name,
            "traces": traces,
            "spans": self.spans,
            "closeUp": self.close_up,
        }


def packed(values: Floats | None, digits: int = 7) -> str:
    """Write numbers as one text, which is half the size of a JSON list and can hold NaN.

    >>> packed(np.array([1.0, 1 / 3, np.nan]), 3)
    '1 0.333 nan'
    """
    return "" if values is None else " ".join([f"{v:.{digits}g}" for v in values.tolist()])


def _axis(x: pl.Series | np.ndarray) -> dict[str, Any]:
    """Count times in the coarsest unit that tells them apart, and give the steps between them."""
    counts, unit = as_array(x), "number"
    if counts.dtype.kind == "M":
        stamps = counts.astype("datetime64[ms]")
        closest = np.diff(stamps).min() if len(stamps) > 1 else np.timedelta64(1, "D")
        days = closest / np.timedelta64(1, "D")
        unit = next((name for name, least in _SHORTEST_DAYS.items() if days >= least), "day")
        if days < 1:
            unit = "time"
        code = {"day": "D", "time": "ms"}.get(unit, "M")
        counts = stamps.astype(f"datetime64[{code}]").astype(np.int64)
    steps = np.diff(counts)
    if (steps == steps[:1]).all():
        steps = steps[:1]
    return {"unit": unit, "first": counts[0].item(), "steps": packed(steps, 15), "n": len(counts)}
