"""`steadycast read`."""

from functools import partial

import click

from steadycast.cli.options import Source, data_options
from steadycast.cli.output import Output, table_options
from steadycast.cli.status import Exit


@click.command("read")
@data_options
@table_options
def command(source: Source, output: Output) -> Exit:
    """Show FILE as every job sees it: unique_id, ds, y and the regressors."""
    from steadycast.io.reader import read

    panel = source.load()
    return output.write({"data": partial(read, panel)}, failures=panel.report_failures({}))
