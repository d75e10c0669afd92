"""`steadycast forecast`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import (
    Source,
    all_numbers,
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

    from steadycast.io.formats.workbook import Sheet
    from steadycast.models.model import Model


def _groupings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    return [[name for name in text.split(",") if name] for text in texts] or None


quantiles_option = click.option(
    "--quantiles",
    "--quantile",
    multiple=True,
    metavar="SHARE",
    callback=partial(all_numbers, "shares between 0 and 1, such as 0.5,0.95"),
    help="Add quantiles, such as 0.5,0.95. Repeatable.",
)
point_option = click.option(
    "--point",
    type=click.Choice(["mean", "median"]),
    help="What the forecast is. [default: the model's own]",
)
hierarchy_option = click.option(
    "--hierarchy",
    multiple=True,
    metavar="COLUMNS",
    callback=_groupings,
    help="Add the sums by these ids, such as state,region, and the total. Repeatable.",
)


@click.command("forecast")
@horizon_option()
@future_option
@level_option
@quantiles_option
@point_option
@click.option(
    "--total-by",
    type=click.Choice(["horizon", "cumulative", "W", "M", "Q", "Y"], case_sensitive=False),
    metavar="SPAN",
    help="Sum over the horizon, cumulative, or by W, M, Q or Y, with intervals of the sum.",
)
@hierarchy_option
@data_options
@model_options
@output_options
@threads_option
def command(
    source: Source, output: Output, model: Model | None, threads: int | None, **asked: Any
) -> Exit:
    """Forecast each series of FILE, with intervals. FILE holds data, or a saved model."""
    from steadycast.forecasting.notes import bound_notes, left_out_notes, shock_notes
    from steadycast.forecasting.predict import predict
    from steadycast.forecasting.request import Request
    from steadycast.models.choice import chosen

    request = Request.of(**asked)
    if is_saved_model(source.file):
        if model is not None or source.options:
            raise InputError(
                "It is a saved model, which fixes the model and its data; leave those options out, "
                "or fit again."
            )
        fits = load_model(source.file, threads)
        model, panel, pieces = fits.model, fits.panel, fits.pieces
    else:
        model = chosen(model)
        panel, pieces = source.load(model), None
    forecasts = predict(model, panel, request, threads, pieces)
    failed, table = panel.report_failures(forecasts.failures), forecasts.table()

    def plot(key: Any = None) -> Figure:
        from steadycast.forecasting.plot import plot_forecasts

        return plot_forecasts(forecasts, table, key)

    remarks = forecasts.remarks
    notes = left_out_notes(remarks, len(forecasts.panel)) + shock_notes(remarks)
    notes += bound_notes(remarks) + forecasts.notes

    def sheets() -> dict[str, Sheet]:
        from steadycast.forecasting.sheets import plan_sheets

        return plan_sheets(forecasts, table, [panel.description, *panel.notes, *notes])

    return output.write(
        {"forecast": table.clone}, notes=notes, failures=failed, plot=plot, sheets=sheets
    )
