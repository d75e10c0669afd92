"""The few figures that a manager reads first."""

import re
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_sums
from steadycast.checks.case import Case
from steadycast.core.readout import LEVELS
from steadycast.core.time.frequency import Frequency
from steadycast.evaluation.rules import lagged
from steadycast.page.dates import noun, periods, periods_in_year
from steadycast.wording import amount, percent

_LEVELS = re.compile(
    r"%|\b(price|rate|ratio|index|close|yield|percent|pct|inflation|cpi|temp|temperature)s?\b"
)
_AMOUNTS = re.compile(r"\b(sale|revenue|turnover|demand|unit|quantity|qty|volume|order|cost)s?\b")
_RELATED = 0.15  # how much more often two changes go the same way than not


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


def are_levels(case: Case, several_targets: bool) -> Bools:
    """Tell which series are prices, rates or the like, whose sum over time means nothing.

    How the rows were combined tells, or else the name. Failing both, a level is a dated series of
    fractions that wanders: its changes are neither undone in the next period nor seasonal.
    """
    panel, how = case.panel, case.panel.options.get("aggregate")
    if how is not None:
        return np.full(len(panel), how not in ("sum", "count"))
    changes = panel.values - lagged(panel, panel.values, np.array(1))

    def correlation(lags: Ints) -> Floats:
        earlier = lagged(panel, changes, lags.repeat(panel.lengths))
        with np.errstate(all="ignore"):
            return run_means(np.sign(changes * earlier), panel.offsets)

    seasonal = (case.seasons > 1) & (correlation(case.seasons) > _RELATED)
    levels = (correlation(np.ones_like(case.seasons)) > -_RELATED) & ~seasonal
    levels &= (run_sums(panel.values % 1 > 0, panel.offsets) > 0) & (
        panel.calendar.kind != "number"
    )
    names = [panel.label(series) for series in range(len(panel))]
    if not several_targets:
        names, levels = [panel.target_name], np.array([levels[panel.lengths > 0].mean() > 0.5])
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower() for name in names]
    for words, is_level in ((_AMOUNTS, False), (_LEVELS, True)):
        levels[[bool(words.search(name)) for name in names]] = is_level
    return np.broadcast_to(levels, len(panel))


def amount_tiles(point: Floats, earlier: Comparison, peak: str, frequency: Frequency) -> list[Tile]:
    """Return the total, its change, and the peak with its date."""
    total = Tile(
        f"Total, next {periods(frequency, len(point))}",
        amount(point.sum()),
        f"{amount(point.mean())} per {noun(frequency)} on average",
    )
    return [
        total,
        change_tile(earlier, len(point), frequency),
        Tile("Peak", amount(point.max()), peak),
    ]


def level_tiles(last: float, now: str, final: Floats, then: str) -> list[Tile]:
    """Return the last value, and the last period's forecast with its first interval."""
    point, low, high, *_ = final
    change = f"{'+' if point > last else ''}{amount(point - last, 2)}"
    return [
        Tile("Last value", amount(last), now),
        Tile("Forecast", amount(point), f"{then}: {change}"),
        Tile(f"{LEVELS[0]}% range then", f"{amount(low, 3)} to {amount(high, 3)}"),
    ]


def error_tile(error: float, point: Floats, frequency: Frequency) -> Tile:
    if np.isnan(error):
        return Tile("Typical error", "–", "not tested on the past")
    mean = point.mean()
    share = f", or {percent(error / mean)}" if point.min() >= 0 and 0 < error < mean else ""
    return Tile("Typical error", f"±{amount(error, 3)}", f"per {noun(frequency)}{share}")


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
