"""`steadycast fit`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import Source, data_options, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model


@click.command("fit")
@data_options
@model_options
@output_options(plot=False)
@threads_option
def command(source: Source, output: Output, model: Model | None, threads: int | None) -> Exit:
    """Fit a model to each series of FILE. Tables: summary, coefficients, residuals, shocks."""
    from steadycast.forecasting.jobs import fit
    from steadycast.models.inputs import chosen

    model = chosen(model)
    fits = fit(source.load(model), model, threads=threads)
    names = ("summary", "coefficients", "residuals", "shocks")
    tables = {name: partial(fits.table, name) for name in names}
    verdict = fits[next(iter(fits))].summary() if len(fits.panel) == 1 else ""
    return output.write(tables, verdict=verdict, failures=fits.failed)
