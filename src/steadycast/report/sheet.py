"""All that the page says of each series, short of the evidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Floats, ranges
from steadycast.checks.case import LEVELS
from steadycast.checks.finding import Card
from steadycast.checks.shocks.story import Told
from steadycast.page.dates import periods
from steadycast.page.plot import Plot, Span, Trace, outline
from steadycast.report.audited import Audited
from steadycast.report.figures import Comparison, Tile, compare, forecast_tiles
from steadycast.report.verdict import overall, series_verdict

# The history drawn close up, in horizons and at least in rows; before that it may be thinned, so
# that neither a series nor the whole page holds more than so many values.
_HORIZONS_SHOWN, _FEWEST_SHOWN = 4, 48
_MOST_VALUES, _MOST_IN_PAGE, _FEWEST_VALUES = 5_000, 1_000_000, 100


class Sheet(NamedTuple):
    series: int
    label: str
    status: str
    verdict: tuple[str, str]
    card: Card
    tiles: list[Tile]
    plot: Plot
    story: list[Told]
    forecast: Floats  # (horizon, columns): the point, then the ends of each interval
    earlier: Comparison
    error: float


def sheets(audited: Audited) -> Iterator[Sheet]:
    """Yield each series' sheet, the most pressing first."""
    case, order = audited.case, np.array(audited.order)
    panel, horizon = case.panel, case.horizon
    forecasts = audited.forecasts[order]
    peaks = case.dates(order, panel.lengths[order] + forecasts[:, :, 0].argmax(axis=1))
    lengths = panel.lengths[order] + horizon
    times = panel.calendar.times(np.repeat(order, lengths), ranges(np.zeros_like(order), lengths))
    if times.dtype == pl.Datetime:
        times = times.dt.replace_time_zone(None)
    axes = np.split(times.to_numpy(), lengths.cumsum()[:-1])
    most = int(np.clip(_MOST_IN_PAGE // len(order), _FEWEST_VALUES, _MOST_VALUES))
    for series, forecast, peak, axis in zip(order.tolist(), forecasts, peaks, axes, strict=True):
        values = panel.values[panel.offsets[series] : panel.offsets[series + 1]]
        frequency, card = panel.calendar.frequency(series), audited.cards[series]
        earlier, error = compare(values, forecast[:, 0], frequency), audited.errors[series]
        story, title = audited.stories.get(series, []), f"The next {periods(frequency, horizon)}"
        yield Sheet(
            series=series,
            label=panel.label(series),
            status=overall(card),
            verdict=series_verdict(card),
            card=card,
            tiles=forecast_tiles(forecast[:, 0], earlier, peak, error, frequency),
            plot=_plot(title, axis, values, forecast, story, most),
            story=story,
            forecast=forecast,
            earlier=earlier,
            error=error,
        )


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
