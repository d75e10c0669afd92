"""`steadycast audit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import (
    Source,
    data_options,
    future_option,
    horizon_option,
    threads_option,
)
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model

_ARGUMENTS = "steadycast.arguments"


class _Remembering(click.Command):
    """Keeps its arguments as they were typed, for the page to show."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)


@click.command("audit", cls=_Remembering)
@horizon_option()
@future_option
@click.option("--driver", metavar="COLUMN", help="Test this column's rises against its falls.")
@click.option(
    "--fail-on",
    type=click.Choice(["warn", "fail"]),
    help="Exit with 3 if any series' status is this bad or worse.",
)
@data_options
@model_options
@output_options
@threads_option
def command(
    source: Source,
    output: Output,
    model: Model | None,
    horizon: int,
    future: str | None,
    driver: str | None,
    fail_on: str | None,
    threads: int | None,
) -> Exit:
    """Forecast FILE, which holds data or a saved model, and run every check.

    With --output report.html, write the report, and with plan.xlsx, a workbook. Tables: findings,
    forecast, overview, residuals and shocks.
    """
    from steadycast.cli.saved import load_model
    from steadycast.forecasting.storage.file import is_saved_model
    from steadycast.models.choice import chosen
    from steadycast.report.audit import audit_loaded
    from steadycast.report.recipe import shell_recipe

    data = (
        load_model(source.file, threads)
        if is_saved_model(source.file)
        else source.load(chosen(model), *[] if driver is None else [driver])
    )
    recipe = shell_recipe(click.get_current_context().meta[_ARGUMENTS])
    inputs = source.file, *output.inputs
    result = audit_loaded(
        data, horizon, model, future, driver, threads, source.options, recipe, inputs
    )

    code = output.show(result, result.sheets)
    is_met = fail_on and {fail_on, "fail"}.intersection(result.table("overview")["status"])
    return Exit.FINDING_MET if is_met else code
