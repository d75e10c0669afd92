"""`steadycast stability`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.models import models_options, truth_option
from steadycast.cli.options import Source, data_options, start_option, threads_option, window_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model


@click.command("stability")
@start_option("20 rows, or three seasons")
@window_option
@click.option(
    "--step", type=int, metavar="N", help="Rows between origins. [default: for 100 origins]"
)
@truth_option
@data_options
@models_options
@output_options
@threads_option
def command(source: Source, output: Output, models: list[Model] | None, **asked: Any) -> Exit:
    """Refit as the rows of FILE arrive, and measure how much each model changes.

    Tables: summary, path, origins, weights, terms, ranking, across and drift.
    """
    from steadycast.checks.stability.check import stability

    return output.show(stability(source.load(models), models, **asked))
