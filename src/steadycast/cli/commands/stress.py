"""`steadycast stress`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from steadycast.cli import specs
from steadycast.cli.models import model_options
from steadycast.cli.options import Source, data_options, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model

truth_option = click.option(
    "--truth",
    type=specs.fixed,
    multiple=True,
    callback=lambda _, __, groups: {name: x for group in groups for name, x in group.items()},
    metavar="NAME=X",
    help="A true coefficient to draw.",
)


@click.command("stress")
@click.option("--shock-share", default=0.01, metavar="X", help="Share of values to shock.")
@click.option("--shock-sd", default=8.0, metavar="X", help="Size, in sd of the series.")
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
    from steadycast.checks.stress.check import stress

    return output.show(stress(source.load(model), model, **asked))
