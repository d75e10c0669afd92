"""`steadycast effect`."""

from typing import Any

import click

from steadycast.checks.effect.check import effect
from steadycast.cli.models import model_options
from steadycast.cli.options import Source, data_options, job_option, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit
from steadycast.models.choice import chosen
from steadycast.models.model import Model


@click.command("effect")
@click.option("--start", required=True, metavar="TIME", help="The first time of the span.")
@click.option("--end", metavar="TIME", help="Its last time. [default: the last value's]")
@job_option(effect, "--level", "PERCENT", "Of intervals.")
@data_options
@model_options
@output_options
@threads_option
def command(source: Source, output: Output, model: Model | None, **settings: Any) -> Exit:
    """Compare a span with what the data before it predicted. Regressors are controls.

    Tables: summary, path and placebos.
    """
    return output.show(effect(source.load(chosen(model)), model=model, **settings))
