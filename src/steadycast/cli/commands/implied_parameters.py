"""`steadycast implied-parameters`."""

from typing import Any

import click

from steadycast.cli.output import Output, chart_options
from steadycast.cli.status import Exit


@click.command("implied-parameters")
@click.option("--n", type=int, required=True, metavar="N", help="Points the model was fitted to.")
@click.option("--mse-in", type=float, required=True, metavar="X", help="Squared residuals over N.")
@click.option("--mse-out", type=float, required=True, metavar="X", help="The same for forecasts.")
@click.option("--n-out", type=int, metavar="M", help="The number of those forecasts.")
@click.option("--k-reported", type=float, metavar="K", help="Coefficients the model admits to.")
@chart_options
def command(output: Output, **figures: Any) -> Exit:
    """Tell how many parameters a published fit really used, from its mean squared errors."""
    from steadycast.checks.implied import implied_parameters

    return output.show(implied_parameters(**figures))
