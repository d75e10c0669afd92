"""`steadycast stress`."""

from typing import Any

import click

from steadycast.checks.stress.check import stress
from steadycast.cli.models import model_options, truth_option
from steadycast.cli.options import Source, data_options, job_option, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit
from steadycast.models.model import Model


@click.command("stress")
@job_option(stress, "--shock-share", "X", "Share of values to shock.")
@job_option(stress, "--shock-sd", "X", "Size, in sd of the series.")
@click.option("--repeats", type=int, metavar="N", help="Shocked copies. [default: 20; 3 if slow]")
@truth_option
@click.option("--seed", default=0, metavar="N", help="Decides the shocks.")
@data_options
@model_options
@output_options
@threads_option
def command(source: Source, output: Output, model: Model | None, **asked: Any) -> Exit:
    """Add shocks to copies of FILE's series, and compare plain and robust fitting.

    Tables: summary, repeats, terms, cleaning and path.
    """
    return output.show(stress(source.load(model), model, **asked))
