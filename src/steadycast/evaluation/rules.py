"""What the simple rules said at each origin, and the scale of its errors.

All are read off the panel by index, so that their cost does not grow with a window's length.
"""

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints, next_known, places, run_sums
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows

NAIVE, SEASONAL_NAIVE, DRIFT, MEAN = RULES = "naive", "seasonal-naive", "drift", "mean"
# A series is sparse if at least this share of its values are zero.
_SPARSE = 0.25


def is_sparse(panel: Panel) -> Bools:
    """Tell which series are often zero. Percentage errors and directions mean little there."""
    zeros, known = (
        run_sums(rows, panel.offsets) for rows in (panel.values == 0, ~np.isnan(panel.values))
    )
    return zeros >= _SPARSE * np.maximum(known, 1)


def last_values(windows: Windows) -> Floats:
    """Return the last value that each window holds, or NaN."""
    starts, stops = _bounds(windows)
    rows = _last_rows(windows.panel, stops)
    return np.where(rows >= starts, windows.panel.values[rows], np.nan)


def mean_change(windows: Windows, seasons: Ints) -> Floats:
    """Return each window's mean absolute change over a season, or one row if it spans none."""
    panel, (starts, stops) = windows.panel, _bounds(windows)

    def over(lags: Ints) -> Floats:
        changes = np.abs(panel.values - lagged(panel, panel.values, lags.repeat(panel.lengths)))
        return _means(panel, changes, np.minimum(starts + lags[windows.series], stops), stops)

    seasonal = over(seasons)
    if not np.isnan(seasonal).any():
        return seasonal
    return np.where(np.isnan(seasonal), over(np.ones_like(seasons)), seasonal)


def simple_rules(windows: Windows, horizon: int, seasons: Ints) -> dict[str, Floats]:
    """Return (origins, horizon) forecasts of the rules that suit some series, simplest first.

    The mean so far is a rule only for sparse series, where the last value is too easy to beat.
    """
    panel, (starts, stops) = windows.panel, _bounds(windows)
    last = np.repeat(last_values(windows)[:, None], horizon, axis=1)
    rules = {NAIVE: last}
    if seasons[windows.series].max() > 1:
        rules[SEASONAL_NAIVE] = _last_season(windows, seasons, last)
    final = _last_rows(panel, stops)
    first = np.minimum(next_known(panel.values, starts), final)
    slope = (panel.values[final] - panel.values[first]) / np.maximum(final - first, 1)
    rules[DRIFT] = last + slope[:, None] * ((stops - final)[:, None] + np.arange(horizon))
    if (sparse := is_sparse(panel)[windows.series]).any():
        mean = np.where(sparse, _means(panel, panel.values, starts, stops), np.nan)
        rules[MEAN] = np.repeat(mean[:, None], horizon, axis=1)
    return rules


def full_season(windows: Windows, seasons: Ints) -> Bools:
    """Tell which windows hold more values than their series' season."""
    return _counts(windows.panel.values, *_bounds(windows)) > seasons[windows.series]


def _running_sums(values: Floats, lengths: Ints) -> Floats:
    """Return each run's cumulative sums, whose rounding owes nothing to the other runs."""
    table = pl.DataFrame({"run": np.repeat(np.arange(len(lengths)), lengths), "value": values})
    return table.select(pl.col("value").cum_sum().over("run")).to_series().to_numpy()


def _bounds(windows: Windows) -> tuple[Ints, Ints]:
    """Return the rows of the panel at which the windows start and stop."""
    offsets = windows.panel.offsets[windows.series]
    return offsets + windows.starts, offsets + windows.stops


def _last_rows(panel: Panel, stops: Ints) -> Ints:
    """Return the last row with a value before each stop, or -1."""
    known = np.append(np.flatnonzero(~np.isnan(panel.values)), -1)
    return known[np.searchsorted(known[:-1], stops) - 1]


def _counts(values: Floats, starts: Ints, stops: Ints) -> Ints:
    seen = np.concatenate([[0], np.cumsum(~np.isnan(values))])
    return seen[stops] - seen[starts]


def _means(panel: Panel, values: Floats, starts: Ints, stops: Ints) -> Floats:
    """Average stretches of a value for each row of the panel, skipping NaN."""
    through = _running_sums(np.nan_to_num(values), panel.lengths)
    before = np.append(0.0, through)
    before[panel.offsets[:-1]] = 0.0
    counts = _counts(values, starts, stops)
    return (through[stops - 1] - before[starts]) / np.where(counts > 0, counts, np.nan)


def _last_season(windows: Windows, seasons: Ints, last: Floats) -> Floats:
    """Return the latest value at the same point of the season, or else the last value."""
    values, (starts, stops) = windows.panel.values, _bounds(windows)
    lags = np.where(full_season(windows, seasons), seasons[windows.series], 1)[:, None]
    rows = stops[:, None] - lags + np.arange(last.shape[1]) % lags
    found = values[rows]
    origins, steps = np.nonzero(np.isnan(found))
    rows = rows[origins, steps]
    while len(rows):
        rows = rows - lags[origins, 0]
        inside = rows >= starts[origins]
        found[origins, steps] = np.where(inside, values[np.maximum(rows, 0)], last[origins, steps])
        blank = inside & np.isnan(found[origins, steps])
        origins, steps, rows = origins[blank], steps[blank], rows[blank]
    return found


def lagged(panel: Panel, values: Floats, lags: Ints) -> Floats:
    """Return, for each row of the panel, the value so many rows before it in its series, or NaN."""
    source = places(panel.lengths) - lags
    inside = (source >= 0) & (source < np.repeat(panel.lengths, panel.lengths))
    return np.where(inside, values.take(np.arange(len(values)) - lags, mode="clip"), np.nan)
