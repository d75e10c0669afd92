"""The few figures that a manager reads first."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.time.frequency import Frequency
from steadycast.page.dates import noun, periods, periods_in_year
from steadycast.wording import number, percent


class Tile(NamedTuple):
    what: str
    value: str
    note: str = ""


class Comparison(NamedTuple):
    """The first periods of a forecast, and as many earlier ones."""

    ahead: float
    before: float
    rows: int
    yearly: bool  # whether they are the same periods a year earlier, or only the latest

    @property
    def change(self) -> float:
        """The share by which the forecast is higher; NaN unless both are amounts."""
        return self.ahead / self.before - 1 if self.before > 0 <= self.ahead else np.nan


def compare(values: Floats, point: Floats, frequency: Frequency) -> Comparison:
    """Set a forecast against the year before, or failing that against the latest periods."""
    year = periods_in_year(frequency)
    yearly = 0 < year <= len(values)
    rows = min(len(point), year if yearly else len(values))
    before = values[-(year if yearly else rows) :][:rows]
    known = ~np.isnan(before)
    return Comparison(point[:rows][known].sum(), before[known].sum(), rows, yearly)


def forecast_tiles(
    point: Floats, earlier: Comparison, peak: str, error: float, frequency: Frequency
) -> list[Tile]:
    """Return the total, its change, the peak with its date, and the typical error."""
    unit, mean = noun(frequency), point.mean()
    tiles = [
        Tile(
            f"Total, next {periods(frequency, len(point))}",
            amount(point.sum()),
            f"{amount(mean)} per {unit} on average",
        ),
        change_tile(earlier, len(point), frequency),
        Tile("Peak", amount(point.max()), peak),
    ]
    if np.isnan(error):
        return [*tiles, Tile("Typical error", "–", "too little data to tell")]
    share = f", or {percent(error / mean)}" if point.min() >= 0 and 0 < error < mean else ""
    return [*tiles, Tile("Typical error", f"±{amount(error, 3)}", f"per {unit}{share}")]


def change_tile(earlier: Comparison, horizon: int, frequency: Frequency) -> Tile:
    span = periods(frequency, earlier.rows)
    what = "Change on the year before" if earlier.yearly else f"Change on the last {span}"
    note = f"from {amount(earlier.before)}"
    if earlier.rows < horizon:
        note = f"in the first {noun(frequency) if earlier.rows == 1 else span}, {note}"
    if np.isnan(earlier.change):
        gap = earlier.ahead - earlier.before
        return Tile(what, f"{'+' if gap > 0 else ''}{amount(gap)}", note)
    return Tile(what, f"{earlier.change:+z,.1%}", note)


def amount(value: float, digits: int = 4) -> str:
    """Write a figure that fits a tile.

    >>> amount(1234.56), amount(2.5e9)
    ('1,235', '2.5 billion')
    """
    for size, word in ((1e12, "trillion"), (1e9, "billion")):
        if size <= abs(value) < 1e3 * size:
            return f"{number(value / size, digits)} {word}"
    return number(value, digits)
