"""`steadycast evaluate`."""

from __future__ import annotations

from typing import Any

import click

from steadycast.cli.models import Rivals, rivals_options
from steadycast.cli.options import INPUT_FILE, Source, data_options, threads_option, window_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit


@click.command("evaluate")
@click.option("--baseline", metavar="NAME", help="What to beat. [default: the best simple rule]")
@click.option("--cutoff", metavar="COLUMN", help="The last time known to each forecast.")
@click.option(
    "--column", "columns", multiple=True, metavar="COLUMN", help="Forecasts to score. Repeatable."
)
@click.option("--forecasts-sheet", metavar="NAME", help="The sheet of FILE; --sheet is ACTUALS'.")
@window_option
@data_options
@click.argument("actuals", required=False, type=INPUT_FILE)
@rivals_options
@output_options
@threads_option
def command(
    source: Source, actuals: str | None, output: Output, rivals: Rivals, **asked: Any
) -> Exit:
    """Score the past forecasts in FILE against the values in ACTUALS, or in its own column y.

    Simple rules, and any --model, are replayed at the same cutoffs. With --output x.html, write a
    page. Tables: those of backtest.
    """
    from steadycast.checks.evaluate.check import evaluate

    panel = None if actuals is None else Source(actuals, source.options).load(rivals.models)
    asked |= rivals._asdict() | source.options
    return output.show(evaluate(source.file, panel, **asked))
