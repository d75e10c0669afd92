"""Fill the record of past forecasts by replaying any forecaster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from steadycast.arrays import equal_runs, places
from steadycast.core.batch import Batch
from steadycast.core.distribution import Distribution
from steadycast.core.forecaster import Can, Forecaster
from steadycast.core.readout import Readout
from steadycast.core.windows import Expecting, Windows, replay
from steadycast.evaluation.record import Forecasts
from steadycast.evaluation.stacking import join_records

# Forecasts so many steps from a fit, given its batch and the windows that the batch was cut from.
Predict = Callable[[Any, Batch, Windows, int], Distribution]


def with_realised(fitted: Any, batch: Batch, windows: Windows, horizon: int) -> Distribution:
    """Forecast with the values that the regressors went on to take."""
    return fitted.forecast(batch, horizon, windows.after(horizon)[1] if batch.names else None)


def play(
    model: Forecaster,
    windows: Windows,
    horizon: int,
    readout: Readout,
    threads: int | None = None,
    predict: Predict = with_realised,
    most_fits: int | None = None,
    freeze: Callable[[Any], Any] = lambda fitted: fitted,
) -> Forecasts:
    """Forecast with one model from every window.

    A model that can be frozen is fitted at no more than `most_fits` of a series' windows. Each
    fit then serves the windows up to the next, as `freeze` leaves it.
    """

    def cut_from(batch: Batch) -> Windows:
        return Windows(windows.panel, batch.series, batch.starts, batch.stops)

    def forecast(fitted: Any, batch: Batch, _: slice) -> Forecasts:
        if Can.VALUES not in model.can:
            calls = Forecasts.of_points(fitted.calls(batch, horizon), readout)
            return replace(calls, failure=fitted.failure, direction_only=True)
        distribution = predict(fitted, batch, cut_from(batch), horizon)
        return Forecasts(
            point=distribution.point(readout.point),
            quantiles=distribution.quantiles(list(readout.probabilities.values())),
            failure=fitted.failure,
        )

    if most_fits is None or Can.FREEZING not in model.can:
        told = Expecting(model, lambda batch: cut_from(batch).after(horizon)[1])
        learner = told if predict is with_realised and hasattr(model, "learn_for") else model
        return join_records(replay(learner, windows, forecast, threads, horizon))
    counts = np.diff(equal_runs(windows.series))
    fresh = places(counts) * most_fits % np.repeat(counts, counts) < most_fits
    fitted_at, later = np.flatnonzero(fresh), np.flatnonzero(~fresh)
    fit_of = np.searchsorted(fitted_at, later) - 1

    def frozen(fitted: Any, fits: slice) -> list[Forecasts]:
        served = slice(*np.searchsorted(fit_of, [fits.start, fits.stop]))

        def reuse(batch: Batch, piece: slice) -> Forecasts:
            return forecast(fitted.take(fit_of[served][piece] - fits.start), batch, piece)

        return windows[later[served]].map(reuse, threads, horizon)

    def keep(fitted: Any, batch: Batch, piece: slice) -> tuple[Forecasts, Any, slice]:
        return forecast(fitted, batch, piece), freeze(fitted), piece

    fits = replay(model, windows[fitted_at], keep, threads, horizon)
    pieces = [own for own, *_ in fits] + [piece for _, *fit in fits for piece in frozen(*fit)]
    played = join_records(pieces).take(np.argsort(np.append(fitted_at, later)))
    # A fit may have failed, or be unable to take the new rows, as one on logs is a zero.
    if most_fits > 1 and len(lost := later[np.isnan(played.point[later, 0])]):
        return played.put(lost, play(model, windows[lost], horizon, readout, threads, predict))
    return played
