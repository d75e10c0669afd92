"""`steadycast fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import Source, data_options, threads_option
from steadycast.cli.output import Output, table_options
from steadycast.cli.saved import write_fits
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model


@click.command("fit")
@data_options
@model_options
@table_options
@threads_option
def command(source: Source, output: Output, model: Model | None, threads: int | None) -> Exit:
    """Fit a model to each series of FILE. Tables: summary, coefficients, residuals, shocks.

    With --output sales.model, or any name that is not a table's, it saves the model for
    `forecast` and `update`.
    """
    from steadycast.forecasting.jobs import fit
    from steadycast.models.choice import chosen

    model = chosen(model)
    return write_fits(fit(source.load(model), model, threads=threads), output)
