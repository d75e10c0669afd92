"""What happened over a span, beside what the rows before it predicted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution, respond
from steadycast.core.forecaster import Forecaster
from steadycast.core.marginals import NODE_WEIGHTS, NODES
from steadycast.core.panel import TIME
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows, failures_of, replay
from steadycast.evaluation.origins import FEW_ORIGINS, Schedule, halfway, schedule
from steadycast.evaluation.recording import with_realised
from steadycast.evaluation.stacking import Part, join_records
from steadycast.forecasting.notes import Remarks


@dataclass(frozen=True, kw_only=True)
class Totals(Rows):
    """Sums over those steps after each window that have both a value and a forecast."""

    series: Ints
    starts: Ints
    periods: Ints
    actual: Floats
    expected: Floats
    sd: Floats  # of the sum, as the model has it; NaN for a placebo, or without intervals


class Replayed(NamedTuple):
    """The spans of one piece of a panel."""

    totals: Totals
    path: Part
    failures: dict[int, str]
    remarks: Remarks


def placebo_origins(before: Windows, steps: Ints, seasons: Ints) -> Schedule:
    """Spread origins over the later two thirds of the rows, so that their spans end among them."""
    rows = np.zeros(len(before.panel), dtype=np.int64)
    rows[before.series] = before.stops
    last = rows - steps
    first = halfway(2 * rows // 3, last, seasons)
    return schedule(before.panel, seasons, first, last, most=FEW_ORIGINS)


def in_order(pieces: list[Totals]) -> Totals:
    """Join the sums that hold any period, series by series."""
    joined = join_records(pieces)
    order = np.argsort(joined.series, kind="stable")
    return joined.take(order[joined.periods[order] > 0])


def _totals(batch: Batch, actual: Floats, expected: Floats, sd: Floats) -> Totals:
    both = np.isfinite(actual) & np.isfinite(expected)
    return Totals(
        series=batch.series,
        starts=batch.stops,
        periods=both.sum(axis=1),
        actual=np.where(both, actual, 0.0).sum(axis=1),
        expected=np.where(both, expected, 0.0).sum(axis=1),
        sd=sd,
    )


def _sd_of_sum(actual: Floats, forecast: Distribution) -> Floats:
    """Return the spread of each sum, from that of its steps and from how they move together."""
    deviations = forecast.marginals.at(NODES) - forecast.mean[:, :, None]
    sd = np.sqrt((deviations**2 * NODE_WEIGHTS).sum(axis=2))
    sd[np.isnan(actual) | np.isnan(forecast.mean)] = 0.0
    psi, drift = forecast.dependence()
    bias = np.sqrt(drift)[:, None] * np.cumsum(psi, axis=1)
    scales = sd / np.sqrt(np.cumsum(psi**2, axis=1) + bias**2)
    # Run backwards, the response gives what each innovation adds to all the later steps.
    loads = respond(psi, scales[:, ::-1])
    return np.sqrt((loads**2).sum(axis=1) + (scales * bias).sum(axis=1) ** 2)


def by_length(
    model: Forecaster, windows: Windows, steps: Ints, use: Any, threads: int | None
) -> list[Any]:
    """Forecast each span from the rows before it, given the controls' actual values.

    `steps` is by series of the panel. Return `use(fitted, batch, actual, forecast)` for pieces
    whose spans have one length.
    """

    def forecast(own: Windows, length: int, fitted: Any, batch: Batch, piece: slice) -> Any:
        return use(
            fitted,
            batch,
            own[piece].after(length)[0],
            with_realised(fitted, batch, own[piece], length),
        )

    lengths, pieces = steps[windows.series], []
    for length in np.unique(lengths).tolist():
        own = windows[lengths == length]
        pieces += replay(model, own, partial(forecast, own, length), threads, length)
    return pieces


def of_span(
    level: float, fitted: Any, batch: Batch, actual: Floats, forecast: Distribution
) -> Replayed:
    (low, high), length = forecast.interval(level), actual.shape[1]
    times = batch.stops[:, None] + np.arange(length)
    columns = {TIME: times, "actual": actual, "expected": forecast.mean, "lo": low, "hi": high}
    return Replayed(
        _totals(batch, actual, forecast.mean, _sd_of_sum(actual, forecast)),
        (batch.series.repeat(length), {name: cells.ravel() for name, cells in columns.items()}),
        failures_of(fitted, batch),
        Remarks.of(fitted, batch),
    )


def of_placebo(_: Any, batch: Batch, actual: Floats, forecast: Distribution) -> Totals:
    return _totals(batch, actual, forecast.mean, np.full(len(batch), np.nan))
