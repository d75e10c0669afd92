"""Join neighbouring shocks into episodes, and measure each against what was expected."""

from bisect import insort
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means
from steadycast.checks.case import Case
from steadycast.checks.shocks.slides import slides
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.panel import TIME
from steadycast.core.time.days import DAYS_IN_WEEK
from steadycast.core.windows import Windows, replay
from steadycast.forecasting.tables import TableRows, shock_rows
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.stages.shocks import KIND_NAMES, SHIFT, UNDECIDED, can_show_shocks

# Shocks this close are one episode. So are level shifts twice as far apart, or two weeks of days.
NEAR = 3
_LASTING = 0.5  # the share of the largest shock that the shifts together must come to
_FEWEST_AVERAGED, _MOST_AVERAGED = 4, 24  # rows that make a level: a season, if it is so short


class Episode(NamedTuple):
    """A stretch of shocks. `actual` and `expected` are those of the row that lay furthest apart."""

    first: int
    last: int
    actual: float
    expected: float
    shifts: int
    lasting: bool  # whether it left the level changed
    undecided: bool  # whether it reaches the last value
    slide: bool = False  # whether `actual` and `expected` are the levels after and before it
    rows: int = 1  # until the series was back where it had been, or else until its end
    passed: bool = False  # whether it did get back

    @property
    def weight(self) -> float:
        """How much of the series it moved."""
        return abs(self.actual - self.expected) * self.rows


class Shocked(NamedTuple):
    rows: list[TableRows]
    searched: set[int]
    episodes: dict[int, list[Episode]]  # by series, in time order


def nearness(case: Case) -> Ints:
    """Return how many rows apart each series' level shifts may be within an episode."""
    short = (case.seasons > _FEWEST_AVERAGED) & (case.seasons <= DAYS_IN_WEEK)
    return np.where(short, 2 * case.seasons, 2 * NEAR)


def finder(model: Model) -> Model:
    """Return a model that looks for shocks: this one if it can."""
    if Can.VARIANTS | Can.SPEED in model.parametric.can:
        return model.parametric.around_shocks()
    return SteadyARIMA(season_length=model.season_length)


def shocked(case: Case) -> Shocked:
    """Find the data's own shocks. A model that does not look for them leaves that to `finder`."""
    searched: set[int] = set()

    def listed(fitted: Fitted, batch: Batch, _: object = None) -> TableRows:
        searched.update(batch.series[can_show_shocks(batch, batch.y)].tolist())
        return shock_rows(fitted, batch)

    if case.model.robust:
        rows = case.fits.map(listed)
    else:
        rows = replay(finder(case.model), Windows.whole(case.panel), listed, case.threads)
    near, episodes = nearness(case), dict[int, list[Episode]]()
    for series, columns in rows:
        positions, kinds, sizes = columns[TIME], columns["kind"], columns["size"]
        actual = case.panel.values[case.panel.offsets[series] + positions]
        if not len(series):
            continue
        apart = _apart(series, positions, kinds == KIND_NAMES[SHIFT], near)
        edges = np.flatnonzero(np.concatenate([[True], apart, [True]]))
        for first, stop in pairwise(edges):
            events = (each[first:stop] for each in (positions, kinds, sizes, actual))
            episodes.setdefault(int(series[first]), []).append(_episode(*events))
    for one, own in episodes.items():
        own[:] = [_followed(case, one, episode) for episode in own]
    for one, start, end, after, before in slides(case.panel):
        own, reach = episodes.setdefault(one, []), end - start
        # Shocks that were found nearby tell it better, if they come to half of it.
        nearby = [e for e in own if e.first <= end + reach and e.last >= start - reach]
        told = [e for e in nearby if e.lasting or e.last - e.first >= reach]
        if not any(2 * abs(e.actual - e.expected) > abs(after - before) for e in told):
            slide = Episode(start, end, after, before, 1, lasting=True, undecided=False, slide=True)
            insort(own, _followed(case, one, slide))
    return Shocked(rows, searched, episodes)


def _followed(case: Case, series: int, episode: Episode) -> Episode:
    """Measure an episode in its series' values: how far it went, and for how long."""
    values, season = (
        case.panel.values[case.panel.offsets[series] :][: case.ends[series]],
        case.seasons[series],
    )
    first, last = episode[:2]
    width = int(max(season if season <= _MOST_AVERAGED else 0, _FEWEST_AVERAGED))
    level, later = _mean(values[:first][-width:]), values[last:]
    if episode.shifts > 1 and not np.isnan(level):
        # The sizes of its shocks leave out the part that the model followed by itself.
        reached = later[:width] if episode.lasting else values[first:last]
        episode = episode._replace(actual=_mean(reached), expected=level)
    if not (values < 0).any():
        episode = episode._replace(expected=max(episode.expected, 0.0))
    if not episode.lasting:
        # A standstill is one episode, however few of its rows were taken for shocks.
        still = int(np.append(later != later[0], True).argmax())
        last += still - 1 if still > NEAR else 0
        return episode._replace(last=last, rows=last - first + 1)
    means = np.convolve(later, np.full(width, 1 / width))[width - 1 : len(later)]
    back = np.flatnonzero((means - level) * (episode.actual - episode.expected) <= 0)
    end = last + int(back[0]) + width // 2 if len(back) else len(values)
    return episode._replace(rows=end - first, passed=bool(len(back)))


def _mean(values: Floats) -> float:
    return float(run_means(values, np.array([0, len(values)]))[0])


def _apart(series: Ints, positions: Ints, shifts: Bools, near: Ints) -> Bools:
    """Tell whether each shock and the next belong to different episodes."""
    apart = (np.diff(series) != 0) | (np.diff(positions) > NEAR)
    for one, other in pairwise(np.flatnonzero(shifts).tolist()):
        if series[one] == series[other] and positions[other] - positions[one] <= near[series[one]]:
            apart[one:other] = False
    return apart


def _episode(positions: Ints, kinds: np.ndarray, sizes: Floats, actual: Floats) -> Episode:
    shifts, largest = sizes[kinds == KIND_NAMES[SHIFT]], np.abs(sizes).argmax()
    return Episode(
        first=int(positions[0]),
        last=int(positions[-1]),
        actual=float(actual[largest]),
        expected=float(actual[largest] - sizes[largest]),
        shifts=len(shifts),
        lasting=bool(abs(shifts.sum()) > _LASTING * abs(sizes[largest])),
        undecided=bool(kinds[-1] == KIND_NAMES[UNDECIDED]),
    )
