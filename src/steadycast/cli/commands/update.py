"""`steadycast update`."""

import click

from steadycast.cli.options import Source, announce, data_options, threads_option
from steadycast.cli.output import Output, table_options
from steadycast.cli.saved import load_model, write_fits
from steadycast.cli.status import Exit, announcing_compilation
from steadycast.errors import InputError
from steadycast.forecasting.storage.file import is_saved_model, names_a_table
from steadycast.io.formats.output import check_destination


@click.command("update")
# Not an INPUT_FILE, because --output may name it: the new model replaces the old in one step.
@click.argument("saved", metavar="MODEL", type=click.Path(readable=False))
@click.option(
    "--refit",
    type=click.Choice(["none", "coefficients", "structure"]),
    default="none",
    help="Keep the coefficients, estimate them again, or search again.",
)
@click.option("--revise", is_flag=True, help="Let the new rows correct known values.")
@click.option("--partial", is_flag=True, help="FILE covers only the series that it names.")
@data_options
@table_options
@threads_option
def command(
    saved: str,
    source: Source,
    output: Output,
    refit: str,
    revise: bool,
    partial: bool,
    threads: int | None,
) -> Exit:
    """Add the rows of FILE to a saved MODEL, and save the result as --output.

    New series are fitted. To update a model in place, give its own name as --output.
    """
    from steadycast.forecasting.notes import Remarks, left_out_notes
    from steadycast.forecasting.update import carry_forward
    from steadycast.io.appending import append_rows

    if is_saved_model(source.file):
        raise click.UsageError(f"{source.file} is a saved model; give it first, then the new rows.")
    if output.path is None:
        raise click.UsageError(f"Name the updated model with --output, which may be {saved}.")
    try:
        if names_a_table(output.path):
            check_destination(output.path, [saved])
        fits = load_model(saved, threads)
    except InputError as error:  # Raised as it is, it would be blamed on FILE.
        raise click.UsageError(str(error)) from error
    appended = append_rows(fits.panel, source.file, revise, partial, **source.options)
    panel = announce(appended.panel)
    with announcing_compilation():
        fits, notes = carry_forward(fits, appended, refit)
    panel.require_survivor(fits.reasons | panel.problems)
    return write_fits(fits, output, notes + left_out_notes(fits.map(Remarks.of), len(panel)))
