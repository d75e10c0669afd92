"""`steadycast asymmetry`."""

from dataclasses import replace
from typing import Any

import click

from steadycast.checks.asymmetry.check import asymmetry, with_driver
from steadycast.cli.options import Source, data_options, job_option, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit, announcing_compilation


@click.command("asymmetry")
@click.option("--driver", required=True, metavar="COLUMN", help="Whose rises and falls to study.")
@job_option(asymmetry, "--lags", "N", "Lags of the driver.", int)
@click.option(
    "--driver-is",
    type=click.Choice(["level", "change"]),
    default="level",
    help="What the driver's column holds.",
)
@data_options
@output_options
@threads_option
def command(source: Source, output: Output, driver: str, **asked: Any) -> Exit:
    """Test whether a driver's rises and falls have equal effects. Regressors are controls."""
    panel = replace(source, options=with_driver(source.options, driver)).load()
    with announcing_compilation():
        return output.show(asymmetry(panel, driver, **asked))
