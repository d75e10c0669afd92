"""`steadycast explain`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.models import model_options
from steadycast.cli.options import (
    INPUT_FILE,
    Source,
    data_options,
    future_option,
    horizon_option,
    threads_option,
)
from steadycast.cli.output import Output, output_options
from steadycast.cli.status import Exit
from steadycast.errors import InputError

if TYPE_CHECKING:
    from steadycast.models.model import Model


def _threshold(flag: str, default: float, help: str) -> Any:
    return click.option(flag, default=default, metavar="X", help=help)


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
@click.option("--top-k", default=10, metavar="N", help="Regressors per date.")
@_threshold("--trend-mod", 0.4, "The least modulus of a trend or seasonal root.")
@_threshold("--trend-width", 0.035, "A trend root's greatest angle, in radians.")
@_threshold("--seasonal-width", 0.035, "The same around each seasonal frequency.")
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
    from steadycast.explanation.explain import explain
    from steadycast.models.choice import chosen

    if date is not None and output.plot is None:
        raise InputError("--date chooses the date to draw; add --plot FILE.")
    result = explain(source.load(chosen(model)), model=model, **settings)
    return output.show(result, date=date)
