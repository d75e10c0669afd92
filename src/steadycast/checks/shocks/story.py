"""What happened in a series, and what the model did about it, in words."""

from typing import NamedTuple

from steadycast.checks.case import Case
from steadycast.checks.shocks.episodes import Episode, shocked
from steadycast.core.forecaster import Can
from steadycast.wording import against_expected

_MOST_TOLD = 5


class Told(NamedTuple):
    episode: Episode
    what: str
    response: str


def stories(case: Case) -> dict[int, list[Told]]:
    """Tell each series' largest episodes and its latest, in time order."""
    chosen = [
        (series, episode)
        for series, own in case.once(shocked).episodes.items()
        for episode in sorted({*sorted(own, key=lambda e: -e.weight)[:_MOST_TOLD], own[-1]})
    ]
    owners = [series for series, _ in chosen]
    firsts = case.dates(owners, [episode.first for _, episode in chosen])
    lasts = case.dates(owners, [episode.last for _, episode in chosen])
    told: dict[int, list[Told]] = {}
    for (series, episode), first, last in zip(chosen, firsts, lasts, strict=True):
        words = _what(episode, first, last), _response(case, episode)
        told.setdefault(series, []).append(Told(episode, *words))
    return told


def _what(episode: Episode, first: str, last: str) -> str:
    gap = against_expected(episode.actual, episode.expected)
    if first != last:
        after = ", and the level stayed changed" if episode.lasting else ""
        return f"From {first} to {last}, values ran as far as {gap}{after}."
    if episode.lasting:
        return f"From {first} on, the level was {gap}."
    return f"The value for {first} was {gap}."


def _response(case: Case, episode: Episode) -> str:
    if episode.undecided:
        return "It is too soon to tell whether that will last."
    if Can.VARIANTS not in case.model.can:
        return ""
    if not case.model.robust:
        return "This model takes that at face value."
    if episode.lasting:
        return "The model moved to the new level."
    if episode.shifts:
        return "The model followed its changes of level, and set the rest aside."
    return "The model set that aside, so it does not bend the forecast."
