"""`steadycast forecast`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import (
    Source,
    data_options,
    future_option,
    horizon_option,
    level_option,
    threads_option,
)
from steadycast.cli.output import Output, output_options
from steadycast.cli.saved import load_model
from steadycast.cli.status import Exit
from steadycast.errors import InputError
from steadycast.forecasting.storage.file import is_saved_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadycast.models.model import Model


@click.command("forecast")
@horizon_option()
@future_option
@level_option
@data_options
@model_options
@output_options()
@threads_option
def command(
    source: Source,
    output: Output,
    model: Model | None,
    horizon: int,
    future: str | None,
    level: tuple[float, ...],
    threads: int | None,
) -> Exit:
    """Forecast each series of FILE, with intervals. FILE holds data, or a saved model."""
    from steadycast.forecasting.jobs import forecast_panel
    from steadycast.forecasting.notes import Remarks, left_out_notes, shock_notes
    from steadycast.models.choice import chosen

    if is_saved_model(source.file):
        if model is not None or source.options:
            raise InputError(
                "It is a saved model, which fixes the model and its data; leave those options out, "
                "or fit again."
            )
        fits = load_model(source.file, threads)
        forecasts, remarks = fits.forecasts(horizon, level, future), fits.map(Remarks.of)
    else:
        model = chosen(model)
        forecasts, remarks = forecast_panel(
            model, source.load(model), horizon, level, future, threads
        )
    panel = forecasts.panel
    failed = panel.report_failures(forecasts.failures)
    table = forecasts.table()

    def plot(key: Any) -> Figure:
        from steadycast.forecasting.plot import plot_forecast
        from steadycast.result import series_to_draw

        return plot_forecast(panel, table, series_to_draw(panel, failed, key))

    notes = left_out_notes(remarks, len(panel)) + shock_notes(remarks)
    return output.write({"forecast": table}, notes=notes, failures=failed, plot=plot)
