"""The audit's finding on shocks. Old ones that the model handled are information."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.arrays import Bools, places
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case
from steadycast.checks.finding import OK, UNCLEAR, WARN, Change, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.checks.shocks.episodes import NEAR, Episode, shocked
from steadycast.checks.shocks.story import stories
from steadycast.core.forecaster import Can
from steadycast.core.panel import TIME
from steadycast.io.table import free_name
from steadycast.page.dates import typed
from steadycast.page.parts import Evidence, grid
from steadycast.wording import count


def judge(case: Case) -> Findings:
    found, told, findings = case.once(shocked), case.once(stories), {}
    for series, values in enumerate(case.observed.tolist()):
        if series in told:
            n, named = len(found.episodes[series]), told[series][0]
            fact = f"{named.what} {named.response}".strip()
            if n > 1:
                which = "latest" if named.open else "largest"
                fact += f" That is the {which} of {n:,} unusual episodes."
            status, advice = _status(case, named.open)
            findings[series] = Finding(status, fact, advice, n, named.what, stake=named.bend)
        elif series in found.searched:
            fact = f"Not one of its {values:,} values is a shock or a level shift."
            findings[series] = Finding(OK, fact, value=0)
        else:
            findings[series] = skipped(
                f"its {count(values, 'value')} are too few, too patchy or too often unchanged for "
                "a shock to stand out",
                "Look at the chart for odd values yourself.",
            )
    return findings


def _status(case: Case, fresh: bool) -> tuple[str, str]:
    if fresh:
        return WARN, "Find the cause, and forecast again as new values come."
    if case.model.robust:
        return OK, ""
    if Can.VARIANTS in case.model.can and Can.BASELINE not in case.model.can:
        return WARN, "Find the cause, and check that it has not bent the forecast."
    return UNCLEAR, "Check how the model treats such values."


def candidates(case: Case, wanting: Bools) -> Iterator[Candidate]:
    """Fitting around shocks, and an event for the largest episode of several rows."""
    model, episodes = case.model, case.once(shocked).episodes
    if Can.VARIANTS not in model.can or Can.BASELINE in model.can:
        return
    series = [one for one in sorted(episodes) if wanting[one]]
    if not model.robust:
        change = Change("fitting around shocks", "--robust", "robust=True")
        yield Candidate(np.array(series, dtype=np.int64), change, model.around_shocks())
    largest = {one: max(episodes[one], key=lambda episode: episode.weight) for one in series}
    events = {
        s: e for s, e in largest.items() if e.last > e.first or (e.lasting and not model.robust)
    }
    if events and model.regressors_by in ("stage", "family"):
        yield _event_candidate(case, events)


def _event_candidate(case: Case, events: dict[int, Episode]) -> Candidate:
    """Give each series its own event as a regressor, so that one replay tries them all."""
    panel, (first, last, earliest) = case.recent, np.zeros((3, len(case)), dtype=np.int64)
    for series, episode in events.items():
        first[series], last[series] = episode.first, episode.last
        earliest[series] = episode.last + NEAR - case.unseen[series]
        if episode.lasting:
            last[series] = case.panel.lengths[series]
    rows = places(panel.lengths) + np.repeat(case.unseen, panel.lengths)
    inside = (rows >= np.repeat(first, panel.lengths)) & (rows <= np.repeat(last, panel.lengths))
    marked = replace(
        panel,
        regressors=np.column_stack([panel.regressors, inside]),
        regressor_names=(*panel.regressor_names, free_name("event", list(panel.regressor_names))),
    )

    def describe(series: int) -> Change:
        episode = events[series]
        positions = [episode.first] if episode.lasting else [episode.first, episode.last]
        ends = [typed(case.panel.calendar, series, position) for position in positions]
        return Change(
            f"marking an event from {' to '.join(case.dates([series] * len(ends), positions))}",
            f"--term event:{'..'.join(ends)}",
            f"terms=[sc.Event({', '.join(map(repr, ends))})]",
        )

    return Candidate(np.array(list(events)), describe, case.model, marked, earliest=earliest)


def evidence(case: Case) -> Evidence:
    ((series, columns),) = case.once(shocked).rows
    if not len(series):
        return Evidence()
    actual, sizes = case.panel.values[columns[TIME]], columns["size"]
    if not (case.panel.values < 0).any():  # Nothing below zero was expected.
        sizes = np.minimum(sizes, actual)
    cells = {"When": case.dates(series, columns[TIME]), "Kind": columns["kind"].tolist()}
    table = pl.DataFrame(cells | {"Actual": actual, "Actual less expected": sizes})
    order = np.argsort(-np.abs(sizes), kind="stable")
    return Evidence(grids=[grid("Shocks in the data, largest first", table[order], 8)])


CHECK = Check(
    name="shocks",
    question="Are there shocks in the data?",
    place=5,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
)
