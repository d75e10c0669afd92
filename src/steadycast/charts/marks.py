"""Lines, bands and dots that stay light however long the series is.

Each takes Polars columns or arrays; a null or NaN is a gap. Other keywords go to Matplotlib.
"""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from numpy.typing import NDArray

from steadycast.charts.style import BLUE, COLOURS, DASHES, GREY, INK, THICK
from steadycast.charts.thinning import as_array, outline

Column = pl.Series | NDArray[Any]

# About one stretch for each pixel of a panel's width: more detail than that cannot be seen.
_STRETCHES = 500


def line(axes: Axes, x: Column, y: Column, **look: Any) -> None:
    """Draw a line. A long one keeps the lowest and highest point of each stretch."""
    xs, ys = as_array(x), as_array(y).astype(float)
    if len(ys) > 2 * _STRETCHES:
        kept = np.union1d(outline(ys, 2 * _STRETCHES), [0, len(ys) - 1])
        xs, ys = xs[kept], ys[kept]
        look.setdefault("linewidth", 1)
    known = np.pad(np.isfinite(ys), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    if alone.any() and "marker" not in look:  # A point between two gaps has no line to show it.
        look |= {"marker": "o", "markevery": alone.tolist()}
    axes.plot(xs, ys, **look)


def actuals(axes: Axes, x: Column, y: Column, label: str = "Actual") -> None:
    """Draw observed values."""
    line(axes, x, y, color=INK, linewidth=1, label=label)


def look_of(place: int) -> dict[str, Any]:
    """Return the colour and dashes of one among several lines."""
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": DASHES[place % len(DASHES)]}


def band(axes: Axes, x: Column, lo: Column, hi: Column, **look: Any) -> None:
    """Shade between two bounds. A long band keeps the widest extent of each stretch."""
    xs, los, his = as_array(x), as_array(lo).astype(float), as_array(hi).astype(float)
    look = {"color": BLUE, "alpha": 0.18, "linewidth": 0, **look}
    if len(xs) == 1:
        look["linewidth"] = THICK
        axes.vlines(xs, los, his, **look)
        return
    if len(xs) > 2 * _STRETCHES:
        starts = np.linspace(0, len(xs) - 1, _STRETCHES).astype(int)
        xs, los, his = xs[starts], np.fmin.reduceat(los, starts), np.fmax.reduceat(his, starts)
    axes.fill_between(xs, los, his, **look)


def dots(axes: Axes, x: Column, y: Column, **look: Any) -> None:
    """Draw points. Of very many, an even sample is drawn, with the extremes."""
    xs, ys = as_array(x), as_array(y).astype(float)
    known = np.isfinite(ys) & ~np.isnan(xs)
    xs, ys = xs[known], ys[known]
    if len(ys) > _STRETCHES:
        sample = np.linspace(0, len(ys) - 1, _STRETCHES).astype(int)
        kept = np.unique([*sample, xs.argmin(), xs.argmax(), ys.argmin(), ys.argmax()])
        xs, ys = xs[kept], ys[kept]
    look = {"linestyle": "none", "marker": "o", "markeredgewidth": 0, **look}
    axes.plot(xs, ys, **look)


def guide(axes: Axes, *, x: Any = None, y: float | None = None, **look: Any) -> None:
    """Draw a thin reference line across the panel, at `x`, at `y` or at both."""
    look = {"color": GREY, "linewidth": 1, "zorder": 1, **look}
    if x is not None:
        axes.axvline(as_array(pl.Series([x]))[0], **look)
    if y is not None:
        axes.axhline(y, **look)
