"""Judge every series that was forecast, in groups that bound the memory."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.checks.case import MOST_ORIGINS, Case
from steadycast.checks.finding import Card
from steadycast.checks.latest.judge import dormant
from steadycast.checks.residuals.judge import tested_rows
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.shocks.story import Told, stories
from steadycast.forecasting.tables import TableRows
from steadycast.report.judging import judge_all, long_stopped, without_forecast
from steadycast.report.total import past_totals
from steadycast.report.verdict import at_stake, most_pressing

_FORECASTS_KEPT = 400_000  # past forecasts in a group


class Audited(NamedTuple):
    """What is kept of the checks. Series go by their index in the panel."""

    case: Case
    forecasts: Floats  # (series, horizon, columns of the forecast table)
    missing: set[int]  # the series without a forecast
    dormant: set[int]
    cards: dict[int, Card]
    stakes: Floats
    order: list[int]  # the most pressing first
    errors: Floats  # the typical size of a past forecast's error
    totals: list[pl.DataFrame]  # past forecasts and actual values, summed by time
    stories: dict[int, list[Told]]
    residuals: list[TableRows]
    shocks: list[TableRows]


def audit_series(case: Case, forecasts: Floats, failures: Mapping[int, str]) -> Audited:
    """Judge the series of the case. Nothing is spent on those that have failed or stopped."""
    cards = {series: without_forecast(reason) for series, reason in failures.items()}
    kept = np.setdiff1d(np.arange(len(case)), list(failures))
    stopped = {int(kept[place]): rows for place, rows in dormant(case.take(kept)).items()}
    cards |= {series: long_stopped(case.periods(series, n)) for series, n in stopped.items()}
    stakes, errors = np.full((2, len(case)), np.nan)
    found = Audited(
        case, forecasts, set(failures), set(stopped), cards, stakes, [], errors, [], {}, [], []
    )
    live = np.setdiff1d(kept, list(stopped))
    size = max(_FORECASTS_KEPT // (MOST_ORIGINS * case.horizon), 1)
    for first in range(0, len(live), size):
        group = case.take(series := live[first : first + size])
        cards.update(zip(series.tolist(), judge_all(group), strict=True))
        if (trial := group.trial) is not None:
            errors[series[trial.series]] = trial.means(abs(group.errors))
            errors[series[list(group.untried)]] = np.nan
            found.totals.append(past_totals(trial, group.errors))
        found.stories.update({int(series[i]): told for i, told in group.once(stories).items()})
        found.residuals.extend(TableRows(series[i], rows) for i, rows in group.once(tested_rows))
        found.shocks.extend(TableRows(series[i], rows) for i, rows in group.once(shocked).rows)
    if not len(live):  # The tables need their columns.
        idle = case.take(kept[:1])
        found.residuals.extend(_none_of(idle.once(tested_rows)))
        found.shocks.extend(_none_of(idle.once(shocked).rows))
    expected = case.doubt.sum(axis=1)
    stakes[kept] = [
        at_stake(cards[s], expected[s], case.horizon * errors[s]) for s in kept.tolist()
    ]
    return found._replace(order=most_pressing(cards, stakes, failures))


def _none_of(pieces: list[TableRows]) -> list[TableRows]:
    return [TableRows(series[:0], {k: v[:0] for k, v in rows.items()}) for series, rows in pieces]
