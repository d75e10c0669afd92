"""All that the page says of each series, short of the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Bools, Floats, places
from steadycast.charts.thinning import as_array, outline, rows_shown
from steadycast.checks.case import Case
from steadycast.checks.finding import Card
from steadycast.checks.shocks.story import Told
from steadycast.core.readout import LEVELS
from steadycast.forecasting.tables import summary_rows
from steadycast.page.dates import periods
from steadycast.page.plot import Plot, Span, Trace
from steadycast.report.audited import Audited
from steadycast.report.figures import (
    Comparison,
    Tile,
    amount_tiles,
    compare,
    error_tile,
    level_tiles,
)
from steadycast.report.verdict import action, attention, overall, series_verdict
from steadycast.wording import number

# Older history is thinned, so that neither a series nor the page holds more than so many values.
_MOST_VALUES, _MOST_IN_PAGE, _FEWEST_VALUES = 5_000, 1_000_000, 100


@dataclass
class Sheet:
    """The fields with a default stay so for a series without a forecast."""

    series: int
    label: str
    status: str
    verdict: tuple[str, str]
    attention: str
    action: str
    card: Card
    story: list[Told]
    forecast: Floats  # (horizon, columns): the point, then the ends of each interval
    tiles: Sequence[Tile] = ()
    plot: Plot | None = None
    assumed: Sequence[str] = ()  # of the regressors, and of the series' peers
    figure: float = np.nan  # the forecast's total, or the last value of a level's
    earlier: Comparison | None = None


def sheets(audited: Audited, levels: Bools) -> list[Sheet]:
    """Return each series' sheet, the most pressing first."""
    case, every = audited.case, {}
    for series in audited.order:
        card = audited.cards[series]
        every[series] = Sheet(
            series=series,
            label=case.panel.label(series),
            status=overall(card),
            verdict=series_verdict(card),
            attention=attention(card),
            action=action(card),
            card=card,
            story=audited.stories.get(series, []),
            forecast=audited.forecasts[series],
        )
    panel, kept = case.panel, np.delete(np.arange(len(case)), list(audited.missing))
    stops, future, peers = panel.lengths[kept], assumed_future(case), _peers(case)
    lengths = stops + case.horizon
    dates = (
        case.dates(kept, positions)
        for positions in (stops + case.point[kept].argmax(axis=1), case.ends[kept] - 1, lengths - 1)
    )
    axes = np.split(
        as_array(panel.calendar.times(np.repeat(kept, lengths), places(lengths))),
        lengths.cumsum()[:-1],
    )
    most = int(np.clip(_MOST_IN_PAGE // len(kept), _FEWEST_VALUES, _MOST_VALUES))
    for series, axis, peak, now, then in zip(kept.tolist(), axes, *dates, strict=True):
        sheet, point, last = every[series], case.point[series], case.last_values[series]
        rows, frequency = (
            slice(*panel.offsets[series : series + 2]),
            panel.calendar.frequency(series),
        )
        if levels[series]:
            sheet.figure, sheet.earlier = point[-1], Comparison(point[-1], last, 1, False)
            tiles = level_tiles(last, now, sheet.forecast[-1], then)
        else:
            sheet.figure, sheet.earlier = point.sum(), compare(panel.values[rows], point, frequency)
            tiles = amount_tiles(point, sheet.earlier, peak, frequency)
        sheet.tiles = [*tiles, error_tile(audited.errors[series], point, frequency)]
        title = f"The next {periods(frequency, case.horizon)}"
        sheet.plot = _plot(title, axis, panel.values[rows], sheet, most)
        sheet.assumed = _assumed(panel.regressor_names, future[series], panel.regressors[rows])
        if who := peers.get(series):
            sheet.assumed.append(f"It behaves like its peers, from whom it borrows: {who}.")
    return list(every.values())


def assumed_future(case: Case) -> Floats:
    """Return the (series, horizon, regressors) values that the forecasts rest on, or NaN."""
    if case.future is not None:
        return case.future
    future = np.full((len(case), case.horizon, len(case.panel.regressor_names)), np.nan)
    for series, own in case.fits.map(
        lambda fit, batch: (batch.series, case.forecast(fit, batch).future)
    ):
        future[series] = own
    return future


def _peers(case: Case) -> dict[int, str]:
    """Name whom each series borrowed from."""
    pieces = case.fits.map(summary_rows) if case.panel.pool else []
    return {
        s: who
        for rows in pieces
        for s, who in zip(rows.series.tolist(), rows.columns["peers"], strict=True)
    }


def _assumed(names: Sequence[str], future: Floats, past: Floats) -> list[str]:
    """Set each regressor's future values beside its latest."""
    lines = []
    for name, ahead, before in zip(names, future.T, past[-len(future) :].T, strict=True):
        ahead, before = ahead[~np.isnan(ahead)], before[~np.isnan(before)]
        if len(ahead):
            line = f"{name} is {number(ahead.mean())}"
            if ahead.min() < ahead.max():
                line += f" on average, from {number(ahead.min())} to {number(ahead.max())}"
            if len(before):
                line += f"; lately it averaged {number(before.mean())}"
            lines.append(f"{line}.")
    return lines


def _plot(title: str, axis: np.ndarray, values: Floats, sheet: Sheet, most: int) -> Plot:
    """Draw the whole history and the forecast, and the end of them close up if they are long."""
    forecast, story = sheet.forecast, sheet.story
    older = max(len(values) - rows_shown(len(forecast)), 0)
    rows = np.append(outline(values[:older], most), np.arange(older, len(axis)))
    start = len(rows) - len(forecast)
    traces = [
        Trace("Actual", values[rows[:start]]),
        Trace("Forecast", forecast[:, 0], "blue", start=start),
    ]
    for place, level in reversed(list(enumerate(LEVELS))):
        low, high = forecast[:, 1 + 2 * place], forecast[:, 2 + 2 * place]
        traces.append(Trace(f"{level}% range", low, "blue", upper=high, start=start))
    spans = [
        Span(first, last, "Unusual")
        for first, last in np.searchsorted(rows, [told.episode[:2] for told in story]).tolist()
    ]
    if 2 * older < len(values):
        return Plot(f"{title}, after the whole history", axis[rows], traces, spans)
    close_up = title, int(np.searchsorted(rows, older))
    return Plot("The whole history", axis[rows], traces, spans, close_up=close_up)
