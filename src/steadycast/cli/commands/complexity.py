"""`steadycast complexity`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import Source, data_options, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model


@click.command("complexity")
@click.option(
    "--repeats",
    type=int,
    metavar="N",
    help="Series to simulate for k_effective; 0 is much faster. [default: 200]",
)
@click.option("--seed", default=0, metavar="N", help="Decides those series.")
@data_options
@model_options
@output_options
@threads_option
def command(source: Source, output: Output, model: Model | None, **asked: Any) -> Exit:
    """Count the parameters that a model really used on each series of FILE.

    Plain regression is --order 0,0,0 with --regressor. Tables: summary and details.
    """
    from steadycast.checks.complexity.check import complexity

    return output.show(complexity(source.load(model), model, **asked))
