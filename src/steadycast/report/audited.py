"""Judge every series that was forecast, in groups that bound the memory."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, run_means
from steadycast.checks.case import MOST_ORIGINS, Case
from steadycast.checks.finding import Card
from steadycast.checks.residuals.judge import tested_rows
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.shocks.story import Told, stories
from steadycast.forecasting.tables import TableRows
from steadycast.report.judging import judge_all
from steadycast.report.verdict import most_pressing

_FORECASTS_KEPT = 400_000  # past forecasts in a group


class Audited(NamedTuple):
    """What is kept of the checks. Series go by their index in the panel."""

    case: Case
    forecasts: Floats  # (series, horizon, columns of the forecast table)
    cards: dict[int, Card]
    order: list[int]  # the most pressing first
    errors: Floats  # the typical size of a past forecast's error
    stories: dict[int, list[Told]]
    residuals: list[TableRows]
    shocks: list[TableRows]


def audit_series(case: Case, kept: Ints, forecasts: Floats) -> Audited:
    """Judge these series of the case, which are those that have a forecast."""
    found = Audited(case, forecasts, {}, [], np.full(len(case), np.nan), {}, [], [])
    size = max(_FORECASTS_KEPT // (MOST_ORIGINS * case.horizon), 1)
    for series in np.split(kept, range(size, len(kept), size)):
        group = case.take(series)
        cards, found.errors[series] = judge_all(group), group.typical_errors
        found.cards.update(zip(series.tolist(), cards, strict=True))
        found.stories.update({int(series[i]): told for i, told in group.once(stories).items()})
        found.residuals.extend(TableRows(series[i], rows) for i, rows in group.once(tested_rows))
        found.shocks.extend(TableRows(series[i], rows) for i, rows in group.once(shocked).rows)
    # The history counts too, as a series that has collapsed has a small forecast.
    history = run_means(np.abs(case.panel.values), case.panel.offsets)
    sizes = np.fmax(np.abs(forecasts[:, :, 0]).mean(axis=1), history)
    return found._replace(order=most_pressing(found.cards, sizes))
