"""`steadycast explain`."""

from typing import Any

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import (
    INPUT_FILE,
    Source,
    data_options,
    future_option,
    horizon_option,
    job_option,
    threads_option,
)
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit
from steadycast.errors import InputError
from steadycast.explanation.explain import explain
from steadycast.models.choice import chosen
from steadycast.models.model import Model


@click.command("explain")
@horizon_option()
@future_option
@click.option(
    "--background",
    type=INPUT_FILE,
    metavar="FILE",
    help="Regressor values to compare with. [default: the history]",
)
@click.option("--correlated", is_flag=True, help="Share credit among correlated regressors.")
@job_option(explain, "--top-k", "N", "Regressors per date.", int)
@job_option(explain, "--trend-mod", "X", "The least modulus of a trend or seasonal root.")
@job_option(explain, "--trend-width", "X", "A trend root's greatest angle, in radians.")
@job_option(explain, "--seasonal-width", "X", "The same around each seasonal frequency.")
@click.option("--date", metavar="TIME", help="The date of --plot's waterfall. [default: first]")
@data_options
@model_options
@output_options
@threads_option
def command(
    source: Source, output: Output, model: Model | None, date: str | None, **settings: Any
) -> Exit:
    """Split each forecast into trend, season, transitory part and regressors.

    Other tables: contributions, history, ranking, summary and missing_history.
    """
    if date is not None and output.plot is None:
        raise InputError("--date chooses the date to draw; add --plot FILE.")
    result = explain(source.load(chosen(model)), model=model, **settings)
    return output.show(result, date=date)
