"""From a panel and a request to its forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.predictor import Part, Predictor
from steadycast.forecasting.request import Request
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import require_use
from steadycast.models.model import Model
from steadycast.parallel import run_pieces, split

Pieces = Sequence[tuple[Ints, Fitted]]


def predict(
    model: Model,
    panel: Panel,
    request: Request,
    threads: int | None,
    pieces: Pieces | None = None,
    fit_all: Callable[..., list[Part]] = replay,
) -> Forecasts:
    """Forecast a panel from the fits in `pieces`, or else from fits that are not kept.

    All fitting is done by `fit_all`, which a cluster replaces with its own `replay`.
    """
    require_use(model, panel)
    if request.hierarchy is not None:
        # These import SciPy.
        from steadycast.forecasting.hierarchy.forecast import forecast_nodes
        from steadycast.forecasting.hierarchy.nodes import to_one_end
        from steadycast.forecasting.hierarchy.tree import spelled

        spelled(panel, request.hierarchy)
        panel = to_one_end(panel)
    predictor = Predictor.of(model, panel, request)
    if pieces is None:
        parts = fit_all(
            predictor.expecting(model), Windows.whole(panel), predictor, threads, request.horizon
        )
    else:
        parts = _from_pieces(panel, predictor, pieces, threads)
    forecasts = Forecasts.of(panel, predictor, parts)
    if request.hierarchy is not None:
        forecasts = forecast_nodes(model, forecasts, predictor, parts, threads, fit_all)
    return replace(forecasts, notes=[*model.notes, *forecasts.notes])


def _from_pieces(
    panel: Panel, predictor: Predictor, pieces: Pieces, threads: int | None
) -> list[Part]:
    """Run stored fits. Their pieces were sized without a horizon, so a long one cuts them up."""

    def forecast(piece: tuple[Ints, Fitted, slice]) -> Part:
        series, fitted, cut = piece
        if len(own := series[cut]) < len(series):
            fitted = fitted.take(np.arange(cut.start, cut.stop))
        return predictor(fitted, Windows.from_start(panel, own, panel.lengths[own]).batch())

    cuts = [
        (series, fitted, cut)
        for series, fitted in pieces
        for cut in split(np.full(len(series), predictor.request.horizon), 1)
    ]
    return run_pieces(forecast, cuts, threads)
