"""Which steps of a forecast each total adds up."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints, places
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import ANCHOR, UNIT, Calendar
from steadycast.core.time.days import FOUR_WEEKS
from steadycast.core.time.fiscal import Rule
from steadycast.core.time.units import DAY, FISCAL
from steadycast.errors import InputError


class Period(NamedTuple):
    noun: str
    interval: str  # as Polars writes it
    most_days: int


PERIODS: dict[Any, Period] = {
    "W": Period("week", "1w", 7),
    "M": Period("month", "1mo", 31),
    "Q": Period("quarter", "1q", 92),
    "Y": Period("year", "1y", 366),
}
TOTALS = ("horizon", "cumulative", *PERIODS)


class Spans(NamedTuple):
    """(series, rows) steps, counted from 0 at the first forecast.

    A span that starts below 0 holds actual values too. A series with fewer rows than the others
    ends in spans that stop at 0.
    """

    starts: Ints
    stops: Ints

    @property
    def real(self) -> Bools:
        return self.stops > 0

    def take(self, series: Ints | slice) -> Spans:
        return Spans(self.starts[series], self.stops[series])

    def add_up(self, values: Floats) -> Floats:
        """Sum (series, horizon, ...) values over the steps of each span."""
        running = np.zeros((len(values), 1 + values.shape[1], *values.shape[2:]))
        np.cumsum(values, axis=1, out=running[:, 1:])
        series = np.arange(len(values))[:, None]
        return running[series, self.stops] - running[series, self.starts.clip(min=0)]


def check_period(panel: Panel, total_by: str | None) -> None:
    """Refuse calendar totals of series that have no dates, or whose steps are longer."""
    if total_by not in PERIODS:
        return
    calendar, period = panel.calendar, PERIODS[total_by]
    if calendar.kind == "number":
        raise InputError(
            f"Totals by {period.noun} need dates, but the times are numbers; use the total "
            "'horizon' or 'cumulative'."
        )
    series = np.flatnonzero(panel.lengths)
    first, second = (calendar.stamps(series, panel.lengths[series] + step) for step in (0, 1))
    # A financial period stands for a month, though it may have five or six weeks.
    steps = np.where(calendar.grids[series, UNIT] == FISCAL, FOUR_WEEKS * DAY, second - first)
    if len(coarse := series[steps > period.most_days * DAY]):
        raise InputError(
            f"Totals by {period.noun} need steps no longer than that, but series "
            f"{panel.label(coarse[0])!r} is {calendar.frequency(coarse[0]).name}; total by a "
            "longer period."
        )


def spans_of(
    calendar: Calendar, series: Ints, ends: Ints, horizon: int, total_by: str | None
) -> Spans:
    """Return the spans of series whose forecasts start at the positions `ends`."""
    if total_by in PERIODS:
        return _calendar_spans(calendar, series, ends, horizon, PERIODS[total_by])
    stops = np.array([horizon]) if total_by == "horizon" else np.arange(1, horizon + 1)
    starts = stops - 1 if total_by is None else np.zeros_like(stops)
    return Spans(*(edge[None].repeat(len(series), axis=0) for edge in (starts, stops)))


def _calendar_spans(
    calendar: Calendar, series: Ints, ends: Ints, horizon: int, period: Period
) -> Spans:
    """Return the periods that end within the horizon."""

    def periods_at(steps: Ints) -> Ints:
        positions = ends[:, None] + steps
        owners = series.repeat(positions.shape[1])
        return periods_of(calendar, owners, positions.ravel(), period).reshape(positions.shape)

    ahead = periods_at(np.arange(horizon + 1))
    reach, first = 1, np.zeros((len(series), 1), dtype=np.int64)
    while (periods_at(first - reach) == ahead[:, :1]).any():
        reach *= 2
    while reach := reach // 2:
        first[periods_at(first - reach) == ahead[:, :1]] -= reach

    closing = ahead[:, 1:] != ahead[:, :-1]
    counts, (owners, last_steps) = closing.sum(axis=1), np.nonzero(closing)
    stops = np.zeros((len(series), max(counts.max(), 1)), dtype=np.int64)
    stops[owners, places(counts)] = last_steps + 1
    return Spans(np.where(stops > 0, np.hstack([first, stops[:, :-1]]), 0), stops)


def periods_of(calendar: Calendar, series: Ints, positions: Ints, period: Period) -> Ints:
    """Return the start of the calendar period that each position counts in.

    That is the one of its date, or of a financial period's middle, whose date may be in the month
    before or after.
    """
    wall = calendar.wall(series, positions)
    if (fiscal := calendar.grids[series, UNIT] == FISCAL).any():
        own = series[fiscal]
        first = positions[fiscal] - Rule.of(calendar.grids[own, ANCHOR]).at_end
        wall[fiscal] = (calendar.wall(own, first) + calendar.wall(own, first + 1)) // 2
    return pl.Series(wall.astype("M8[us]")).dt.truncate(period.interval).to_physical().to_numpy()
