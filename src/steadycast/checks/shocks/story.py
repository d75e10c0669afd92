"""What happened in a series, and what it did to the forecast, in words."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.checks.case import Case
from steadycast.checks.shocks.episodes import NEAR, Episode, nearness, shocked
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.evaluation.rules import is_sparse
from steadycast.models.fitted import Fitted
from steadycast.wording import against_expected, number

_MOST_TOLD = 4


class Told(NamedTuple):
    episode: Episode
    what: str
    response: str
    open: bool  # whether it is too fresh to be settled, or bends the forecast
    bend: float  # what it moves the forecast by, over the horizon; 0 if that is not known


def stories(case: Case) -> dict[int, list[Told]]:
    """Tell each series' episodes: any that is still open, and then those that moved it most."""
    settling, without, chosen = 2 * nearness(case), _without_latest(case), []
    bends = np.abs(case.point - without).sum(axis=1)
    lumpy = is_sparse(case.panel)  # A large order is no news there.
    bent = bends > case.doubt.sum(axis=1)
    for series, own in case.once(shocked).episodes.items():
        latest = own[-1]
        # So near the end, the next values may yet join it.
        fresh = case.ends[series] - latest.last <= (settling[series] if latest.lasting else NEAR)
        open_ = latest if (fresh and not (latest.passed or lumpy[series])) or bent[series] else None
        ranked = sorted(own, key=lambda episode: (episode is not open_, -episode.weight))
        chosen += [(series, e, e is latest, e is open_) for e in ranked[:_MOST_TOLD]]
    owners = [series for series, *_ in chosen]
    spans = np.array([(e.first, e.last, e.first + e.rows) for _, e, *_ in chosen])
    dates = (case.dates(owners, positions) for positions in spans.T)
    told: dict[int, list[Told]] = {}
    for (series, episode, is_latest, is_open), first, last, back in zip(
        chosen, *dates, strict=True
    ):
        response, bend = _response(case, episode, back), bends[series] if is_latest else np.nan
        if bend >= 0 and bent[series]:
            now, otherwise = (number(each[series].mean()) for each in (case.point, without))
            response = f"Because of it, the forecast averages {now} and not {otherwise}."
        elif bend >= 0 and not is_open:
            response += " It moves the forecast by less than the error to expect."
        what = _what(episode, first, last)
        told.setdefault(series, []).append(
            Told(episode, what, response.strip(), is_open, float(np.nan_to_num(bend)))
        )
    return told


def _without_latest(case: Case) -> Floats:
    """Forecast with each series' latest episode blanked out, if it is a passing one; else NaN."""
    points, (first, last) = np.full_like(case.point, np.nan), np.full((2, len(case)), -1)
    for series, own in case.once(shocked).episodes.items():
        if not own[-1].lasting:
            first[series], last[series] = own[-1].first, own[-1].last
    if Can.FREEZING not in case.model.can or not len(series_ := np.flatnonzero(first > 0)):
        return points
    some = case.take(series_)

    def forecast(fitted: Fitted, batch: Batch) -> None:
        own, rows = series_[batch.series], batch.positions
        inside = (rows >= batch.spread(first[own])) & (rows <= batch.spread(last[own]))
        blanked = replace(batch, y=np.where(inside, np.nan, batch.y))
        points[own] = some.forecast(fitted, blanked).distribution.point()

    some.fits.map(forecast)
    return points


def _what(episode: Episode, first: str, last: str) -> str:
    gap = against_expected(episode.actual, episode.expected)
    if episode.slide:
        levels = f"from about {number(episode.expected)} to {number(episode.actual)}"
        way = "rose" if episode.actual > episode.expected else "fell"
        gap = gap.replace("what was expected", "where it had been")
        return f"Between {first} and {last} it {way} {levels}, {gap}."
    if first != last:
        return f"From {first} to {last}, values ran as far as {gap}."
    if episode.lasting:
        return f"From {first}{'' if episode.passed else ' on'}, the level was {gap}."
    return f"The value for {first} was {gap}."


def _response(case: Case, episode: Episode, back: str) -> str:
    if episode.undecided:
        return "It is too soon to tell whether that will last."
    if episode.passed:
        return f"It was back at its earlier level by {back}."
    stayed = "It has not been back at its earlier level since. " if episode.lasting else ""
    if Can.VARIANTS not in case.model.can:
        return stayed
    if not case.model.robust:
        return f"{stayed}This model takes that at face value."
    return stayed or "The model set that aside."
