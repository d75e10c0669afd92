"""From a panel and a request to its forecasts."""

from collections.abc import Sequence

from steadycast.arrays import Ints
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.request import Request
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import require_use
from steadycast.models.model import Model
from steadycast.parallel import run_pieces

Pieces = Sequence[tuple[Ints, Fitted]]


def predict(
    model: Model, panel: Panel, request: Request, threads: int | None, pieces: Pieces | None = None
) -> Forecasts:
    """Forecast a panel from the fits in `pieces`, or else from fits that are not kept."""
    require_use(model, panel)
    forecasts = Forecasts(model, panel, request)
    if pieces is None:
        windows, horizon = Windows.whole(panel), request.horizon
        replay(model, windows, lambda fit, batch, _: forecasts.add(fit, batch), threads, horizon)
        return forecasts

    def add(piece: tuple[Ints, Fitted]) -> None:
        series, fitted = piece
        forecasts.add(fitted, Windows.from_start(panel, series, panel.lengths[series]).batch())

    run_pieces(add, pieces, threads)
    return forecasts
