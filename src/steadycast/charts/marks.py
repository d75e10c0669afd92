"""Lines, bands and dots that stay light however long the series is.

Each takes Polars columns or arrays; a null or NaN is a gap. Other keywords go to Matplotlib.
"""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from numpy.typing import NDArray

from steadycast.arrays import Floats, Ints
from steadycast.charts.style import BLUE, GREY

Column = pl.Series | NDArray[Any]

# About one stretch for each pixel of a panel's width: more detail than that cannot be seen.
_STRETCHES = 500
_MOST_DOTS = 400


def as_array(column: Column) -> NDArray[Any]:
    """Return a column as Matplotlib takes it. Zoned times are shown as their local clock time."""
    if not isinstance(column, pl.Series):
        return np.asarray(column)
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None)
    return column.to_numpy()


def line(axes: Axes, x: Column, y: Column, **look: Any) -> None:
    """Draw a line. A long one keeps the lowest and highest point of each stretch."""
    xs, ys = as_array(x), as_array(y).astype(float)
    if len(ys) > 2 * _STRETCHES:
        kept = np.unique([*_peaks(ys), *_peaks(-ys), 0, len(ys) - 1])
        xs, ys = xs[kept], ys[kept]
        look.setdefault("linewidth", 0.8)
    known = np.pad(np.isfinite(ys), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    if alone.any() and "marker" not in look:  # A point between two gaps has no line to show it.
        look |= {"marker": "o", "markevery": alone.tolist()}
    axes.plot(xs, ys, **look)


def band(axes: Axes, x: Column, lo: Column, hi: Column, **look: Any) -> None:
    """Shade between two bounds. A long band keeps the widest extent of each stretch."""
    xs, los, his = as_array(x), as_array(lo).astype(float), as_array(hi).astype(float)
    look = {"color": BLUE, "alpha": 0.18, "linewidth": 0, **look}
    if len(xs) == 1:
        look["linewidth"] = 8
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
    if len(ys) > _MOST_DOTS:
        sample = np.linspace(0, len(ys) - 1, _MOST_DOTS).astype(int)
        kept = np.unique([*sample, xs.argmin(), xs.argmax(), ys.argmin(), ys.argmax()])
        xs, ys = xs[kept], ys[kept]
    look = {"linestyle": "none", "marker": "o", "markeredgewidth": 0, **look}
    axes.plot(xs, ys, **look)


def guide(axes: Axes, *, x: Any = None, y: float | None = None, **look: Any) -> None:
    """Draw a thin reference line across the panel, at `x`, at `y` or at both."""
    look = {"color": GREY, "linewidth": 0.8, "zorder": 1, **look}
    if x is not None:
        axes.axvline(as_array(pl.Series([x]))[0], **look)
    if y is not None:
        axes.axhline(y, **look)


def _peaks(values: Floats) -> Ints:
    """Return where each stretch is highest; for one that is all gaps, where it starts."""
    size = -(-len(values) // _STRETCHES)
    padded = np.pad(values, (0, -len(values) % size), constant_values=np.nan)
    stretches = np.where(np.isnan(padded), -np.inf, padded).reshape(-1, size)
    return stretches.argmax(axis=1) + size * np.arange(len(stretches))
