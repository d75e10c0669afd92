"""All that the page says of each series, short of the evidence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, places
from steadycast.checks.case import LEVELS, Case
from steadycast.checks.finding import Card
from steadycast.checks.shocks.story import Told
from steadycast.forecasting.tables import summary_rows
from steadycast.page.dates import periods
from steadycast.page.plot import Plot, Span, Trace, outline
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

# The history drawn close up, in horizons and at least in rows; before that it may be thinned, so
# that neither a series nor the whole page holds more than so many values.
_HORIZONS_SHOWN, _FEWEST_SHOWN = 4, 48
_MOST_VALUES, _MOST_IN_PAGE, _FEWEST_VALUES = 5_000, 1_000_000, 100


class Sheet(NamedTuple):
    series: int
    label: str
    status: str
    verdict: tuple[str, str]
    attention: str
    action: str
    card: Card
    tiles: list[Tile]
    plot: Plot | None
    story: list[Told]
    assumed: list[str]  # of the regressors, and of the series' peers
    forecast: Floats  # (horizon, columns): the point, then the ends of each interval
    figure: float  # the forecast's total, or the last value of a level's
    change: float  # of that, as a share
    earlier: Comparison | None


def sheets(audited: Audited, levels: Bools) -> Iterator[Sheet]:
    """Yield each series' sheet, the most pressing first."""
    case, kept = audited.case, np.array([s for s in audited.order if s not in audited.missing])
    panel, horizon, forecasts = case.panel, case.horizon, audited.forecasts
    peers = _peers(case)
    stops, future = panel.lengths[kept], assumed_future(case)
    peaks, lasts, finals = (
        dict(zip(kept.tolist(), case.dates(kept, positions), strict=True))
        for positions in (
            stops + forecasts[kept, :, 0].argmax(axis=1),
            case.ends[kept] - 1,
            stops + horizon - 1,
        )
    )
    lengths = stops + horizon
    times = panel.calendar.times(np.repeat(kept, lengths), places(lengths))
    if times.dtype == pl.Datetime:
        times = times.dt.replace_time_zone(None)
    axes = iter(np.split(times.to_numpy(), lengths.cumsum()[:-1]))
    most = int(np.clip(_MOST_IN_PAGE // len(kept), _FEWEST_VALUES, _MOST_VALUES))
    for series in audited.order:
        card, forecast, story = (
            audited.cards[series],
            forecasts[series],
            audited.stories.get(series, []),
        )
        sheet = Sheet(
            series=series,
            label=panel.label(series),
            status=overall(card),
            verdict=series_verdict(card),
            attention=attention(card),
            action=action(card),
            card=card,
            tiles=[],
            plot=None,
            story=story,
            assumed=[],
            forecast=forecast,
            figure=np.nan,
            change=np.nan,
            earlier=None,
        )
        if series in audited.missing:
            yield sheet
            continue
        rows, point = slice(*panel.offsets[series : series + 2]), forecast[:, 0]
        frequency, last = panel.calendar.frequency(series), case.last_values[series]
        if levels[series]:
            tiles = level_tiles(last, lasts[series], forecast[-1], finals[series])
            sheet = sheet._replace(
                figure=point[-1], change=Comparison(point[-1], last, 1, False).change
            )
        else:
            earlier = compare(panel.values[rows], point, frequency)
            tiles = amount_tiles(point, earlier, peaks[series], frequency)
            sheet = sheet._replace(figure=point.sum(), change=earlier.change, earlier=earlier)
        title = f"The next {periods(frequency, horizon)}"
        yield sheet._replace(
            tiles=[*tiles, error_tile(audited.errors[series], point, frequency)],
            plot=_plot(title, next(axes), panel.values[rows], forecast, story, most),
            assumed=_assumed(panel.regressor_names, future[series], panel.regressors[rows])
            + (
                [f"It behaves like its peers, from whom it borrows: {peers[series]}."]
                if peers.get(series)
                else []
            ),
        )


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
            lines.append(
                f"{line}; lately it averaged {number(before.mean())}."
                if len(before)
                else f"{line}."
            )
    return lines


def _plot(
    title: str, axis: np.ndarray, values: Floats, forecast: Floats, story: list[Told], most: int
) -> Plot:
    """Draw the whole history and the forecast, and the end of them close up if they are long."""
    older = max(len(values) - max(_HORIZONS_SHOWN * len(forecast), _FEWEST_SHOWN), 0)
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
