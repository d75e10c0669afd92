"""`steadycast changes`."""

import click

from steadycast.cli.options import INPUT_FILE, future_option, horizon_option, threads_option
from steadycast.cli.output import Output, output_options
from steadycast.cli.saved import load_model
from steadycast.cli.status import Exit


@click.command("changes")
@click.argument("old", metavar="OLD_MODEL", type=INPUT_FILE)
@click.argument("new", metavar="NEW_MODEL", type=INPUT_FILE)
@horizon_option()
@future_option
@output_options
@threads_option
def command(
    old: str, new: str, output: Output, horizon: int, future: str | None, threads: int | None
) -> Exit:
    """Say how far each series moved between two saved models and why, by what is at stake.

    The chart is of the series that moved most, unless --series names another.
    """
    from steadycast.forecasting.changes import changes

    return output.show(changes(load_model(old, threads), load_model(new, threads), horizon, future))
