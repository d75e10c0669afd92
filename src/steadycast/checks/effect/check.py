"""Measure what a law, a campaign or a lockdown did, against what the earlier data predicted."""

from __future__ import annotations

from functools import partial
from typing import Any, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.checks.effect.result import Effect
from steadycast.checks.effect.significance import FEWEST_PLACEBOS, Judged, judge
from steadycast.checks.effect.spans import (
    Totals,
    by_length,
    in_order,
    of_placebo,
    of_span,
    placebo_origins,
)
from steadycast.checks.needs import load_for_values
from steadycast.core.limits import MAX_HORIZON, check_size
from steadycast.core.panel import TIME, Panel
from steadycast.core.windows import Windows
from steadycast.distributed import distribute, engine_of
from steadycast.errors import InputError
from steadycast.evaluation.origins import FEWEST_ROWS, ends_of
from steadycast.evaluation.stacking import stacked
from steadycast.forecasting.notes import left_out_notes
from steadycast.io.options import DataOptions
from steadycast.models.inputs import seasons_of
from steadycast.settings import check_levels
from steadycast.wording import Reason, count

_FIGURES = ("actual", "expected", "effect", "lo", "hi", "percent", "percent_lo", "percent_hi", "p")
SUMMARY_COLUMNS = dict.fromkeys(_FIGURES, float)

_NO_PERIOD = Reason(
    "no period of the span has both a value and a forecast",
    "check the span's values and controls, or choose another model",
)


def effect(
    data: Any,
    start: Any,
    end: Any = None,
    model: Any = None,
    level: float = 95,
    *,
    threads: int | None = None,
    **options: Unpack[DataOptions],
) -> Effect:
    """Compare a span of each series with what the data before it, and any controls, predicted.

    Parameters
    ----------
    data, model, threads, **options
        As for `forecast`. The `regressors` are controls: series that the event did not touch.
    start, end
        The first and last time of the span, both included: dates, text such as "2020-03", or whole
        numbers if time is counted. Without an `end`, it runs to each series' last value.
    level : float
        Of the intervals, in percent.

    Returns
    -------
    Effect
        With the tables `summary`, `path` and `placebos`.

    Notes
    -----
    The counterfactual is a forecast, as in Box and Tiao (1976) and Brodersen and others (2015). The
    same is done at earlier dates, when nothing happened, and the interval is wide enough for those
    errors as well as for the model's own.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = 100 + np.random.default_rng(0).normal(size=60)
    >>> y[50:] *= 1.2
    >>> found = sc.effect(y, start=50).summary
    >>> round(found["percent"].item(), -1), found["p"].item() < 0.001
    (20.0, True)
    """
    if engine_of(data):
        return distribute(effect, locals(), SUMMARY_COLUMNS)
    levels = check_levels(level)
    if len(levels) != 1:
        raise InputError(f"level is {level!r}; give one percentage, such as 95.")
    model, panel = load_for_values(model, data, options)
    asked, steps, failures = _locate(panel, start, end)

    pieces = by_length(model, asked, steps, partial(of_span, levels[0]), threads)
    spans = in_order([piece.totals for piece in pieces])
    failures |= dict.fromkeys(np.setdiff1d(asked.series, spans.series).tolist(), _NO_PERIOD)
    for piece in pieces:
        failures |= piece.failures
    failed = panel.report_failures(failures)

    before = Windows.from_start(panel, spans.series, spans.starts)
    origins, spacing = placebo_origins(before, steps, seasons_of([model], panel))
    nothing = spans.take(np.arange(0))
    placebos = in_order([nothing, *by_length(model, origins, steps, of_placebo, threads)])
    lowest = before.map(lambda batch, _: np.fmin.reduceat(batch.y, batch.offsets[:-1]), threads)
    overlap = (steps / spacing)[spans.series]
    judged = judge(spans, placebos, overlap, np.concatenate(lowest), levels[0])

    kept = np.isin(asked.series, spans.series).repeat(steps[asked.series])
    notes = left_out_notes([piece.remarks for piece in pieces], len(panel))
    return Effect(
        tables={
            "summary": panel.table(spans.series, _summary(spans, judged)),
            "path": lambda: stacked(panel, [piece.path for piece in pieces]).filter(kept),
            "placebos": lambda: _placebo_table(panel, placebos, judged),
        },
        notes=(*model.notes, *notes, *_notes(spans, placebos, steps, len(panel))),
        panel=panel,
        failed=failed,
        level=levels[0],
        spans=spans,
        by_placebos=judged.by_placebos,
    )


def _locate(panel: Panel, start: Any, end: Any) -> tuple[Windows, Ints, dict[int, str]]:
    """Return the rows before each span, every series' span length, and why some have none."""
    if start is None:
        raise InputError("start is None; give the first time that the event could have touched.")
    series, calendar = np.flatnonzero(panel.lengths), panel.calendar
    first, stop = calendar.locate(series, start), ends_of(panel)[series]
    if end is not None:
        asked = calendar.locate(series, end, side="right")
        if ((asked <= first) & (first > 0)).all():
            raise InputError(
                f"The span from {start} to {end} holds none of the data's times; put the earlier "
                "date first, and cover at least one period."
            )
        stop = np.minimum(stop, asked)
    short = Reason(f"it has fewer than {FEWEST_ROWS} periods before {start}", "give earlier data")
    over = Reason(f"it has no value from {start} on", "choose a start within the data")
    failures: dict[int, str] = dict.fromkeys(series[stop <= first].tolist(), over)
    failures |= dict.fromkeys(series[first < FEWEST_ROWS].tolist(), short)
    panel.require_survivor(failures | panel.problems)
    kept = (stop > first) & (first >= FEWEST_ROWS)
    steps = np.ones(len(panel), dtype=np.int64)
    steps[series[kept]] = (stop - first)[kept]
    check_size(int(steps.max()), MAX_HORIZON, "periods in the span")
    return Windows.from_start(panel, series[kept], first[kept]), steps, failures


def _percent(actual: Floats, expected: Floats) -> Floats:
    """Return how far `actual` lies above `expected`; NaN where signs would make that misleading."""
    return 100 * (actual / np.where((expected > 0) & (actual >= 0), expected, np.nan) - 1)


def _summary(spans: Totals, judged: Judged) -> dict[str, Floats]:
    # The most that was to be expected gives the least effect.
    references = spans.expected, judged.high, judged.low
    effects = [spans.actual - reference for reference in references]
    percents = [_percent(spans.actual, reference) for reference in references]
    percents = [np.where(np.isnan(percents[0]), np.nan, each) for each in percents]
    figures = [spans.actual, spans.expected, *effects, *percents, judged.p]
    return dict(zip(SUMMARY_COLUMNS, figures, strict=True))


def _placebo_table(panel: Panel, placebos: Totals, judged: Judged) -> pl.DataFrame:
    columns = {
        TIME: placebos.starts,
        "actual": placebos.actual,
        "expected": placebos.expected,
        "effect": placebos.actual - placebos.expected,
        "percent": _percent(placebos.actual, placebos.expected),
        "as_large": judged.as_large,
    }
    return panel.table(placebos.series, columns)


def _notes(spans: Totals, placebos: Totals, steps: Ints, n_series: int) -> list[str]:
    notes = []
    if skipped := int((steps[spans.series] - spans.periods).sum()):
        notes.append(f"The sums skip {count(skipped, 'period')} without a value or a control.")
    counts = np.bincount(placebos.series, minlength=n_series)[spans.series]
    if n_series > 1 and (unchecked := int((counts < FEWEST_PLACEBOS).sum())):
        notes.append(
            f"In {count(unchecked, 'series')}, the data before the span is too short for placebos; "
            "an earlier end would leave room for them."
        )
    return notes
