"""What happened over a span, beside what the rows before it predicted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, ranges
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution, respond
from steadycast.core.forecaster import Forecaster
from steadycast.core.marginals import NODE_WEIGHTS, NODES
from steadycast.core.panel import TIME
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows, failures_of, replay
from steadycast.evaluation.origins import Schedule, halfway, schedule
from steadycast.evaluation.stacking import join_records
from steadycast.forecasting.notes import Remarks
from steadycast.forecasting.tables import TableRows

PLACEBOS = 24  # at most, as each costs a fit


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
    path: TableRows
    failures: dict[int, str]
    remarks: Remarks


def replay_spans(
    model: Forecaster, before: Windows, steps: Ints, level: float, threads: int | None
) -> list[Replayed]:
    """Forecast each series' span from the rows before it. `steps` is by series of the panel."""

    def span(fitted: Any, batch: Batch, windows: Windows, length: int) -> Replayed:
        actual, forecast = _counterfactual(fitted, batch, windows, length)
        low, high = forecast.interval(level)
        times = ranges(batch.stops, np.full(len(batch), length))
        columns = {"actual": actual, "expected": forecast.mean, "lo": low, "hi": high}
        path = {TIME: times, **{name: values.ravel() for name, values in columns.items()}}
        return Replayed(
            _totals(batch, actual, forecast.mean, _sd_of_sum(actual, forecast)),
            TableRows(batch.series.repeat(length), path),
            failures_of(fitted, batch),
            Remarks.of(fitted, batch),
        )

    return _by_length(model, before, steps, span, threads)


def placebo_origins(before: Windows, steps: Ints, seasons: Ints) -> Schedule:
    """Spread origins over the later two thirds of the rows, so that their spans end among them."""
    rows = np.zeros(len(before.panel), dtype=np.int64)
    rows[before.series] = before.stops
    last = rows - steps
    first = halfway(2 * rows // 3, last, seasons)
    return schedule(before.panel, seasons, first, last, about=PLACEBOS, most=PLACEBOS)


def replay_placebos(
    model: Forecaster, origins: Windows, steps: Ints, threads: int | None
) -> list[Totals]:
    """Treat each origin as if the span had started there."""

    def placebo(fitted: Any, batch: Batch, windows: Windows, length: int) -> Totals:
        actual, forecast = _counterfactual(fitted, batch, windows, length)
        return _totals(batch, actual, forecast.mean, np.full(len(batch), np.nan))

    return _by_length(model, origins, steps, placebo, threads)


def in_order(pieces: list[Totals]) -> Totals:
    """Join the sums that hold any period, series by series."""
    joined = join_records(pieces)
    order = np.argsort(joined.series, kind="stable")
    return joined.take(order[joined.periods[order] > 0])


def _by_length(
    model: Forecaster, windows: Windows, steps: Ints, use: Any, threads: int | None
) -> list[Any]:
    """Return `use(fitted, batch, windows, length)` for pieces whose spans have one length."""

    def pieces(own: Windows, length: int) -> list[Any]:
        return replay(
            model, own, lambda fit, batch, part: use(fit, batch, own[part], length), threads, length
        )

    lengths = steps[windows.series]
    return [
        piece
        for length in np.unique(lengths).tolist()
        for piece in pieces(windows[lengths == length], length)
    ]


def _counterfactual(
    fitted: Any, batch: Batch, windows: Windows, steps: int
) -> tuple[Floats, Distribution]:
    """Return what followed the windows, and its forecast given the controls' actual values."""
    actual, controls = windows.after(steps)
    return actual, fitted.forecast(batch, steps, controls if batch.names else None)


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
