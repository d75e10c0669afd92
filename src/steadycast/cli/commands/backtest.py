"""`steadycast backtest`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.commands.forecast import hierarchy_option, point_option, quantiles_option
from steadycast.cli.models import models_options
from steadycast.cli.options import (
    Source,
    data_options,
    horizon_option,
    level_option,
    start_option,
    threads_option,
    window_option,
)
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit

if TYPE_CHECKING:
    from steadycast.models.model import Model


@click.command("backtest")
@horizon_option(default=1)
@window_option
@start_option("the first full window, or half of the series")
@click.option(
    "--step",
    type=int,
    metavar="N",
    help="Rows between origins. [default: 1, or more in a long series]",
)
@click.option("--refit/--no-refit", default=True, help="Or freeze the first origin's fit.")
@click.option(
    "--baseline",
    metavar="NAME",
    help="What to beat: a model, or a column of your forecasts. [default: the best simple rule]",
)
@click.option(
    "--future",
    type=click.Choice(["forecast"]),
    help="Forecast the regressors too. [default: use their realised values]",
)
@level_option
@quantiles_option
@point_option
@hierarchy_option
@data_options
@models_options
@output_options
@threads_option
def command(
    source: Source,
    output: Output,
    models: list[Model] | None,
    baseline: str | None,
    **asked: Any,
) -> Exit:
    """Forecast FILE from many past origins, and score each model against simple rules.

    Tables: scores, by_step, variants, forecasts, pooled, baselines, revisions, regressors and, with
    --hierarchy, levels.
    """
    from steadycast.checks.backtest.check import backtest
    from steadycast.checks.backtest.plan import baseline_column

    panel = source.load(models or [], *baseline_column(models, baseline))
    return output.show(backtest(panel, models=models, baseline=baseline, **asked))
