"""`steadycast compile`."""

import click

from steadycast.cli.options import threads_option
from steadycast.cli.status import Exit, say, showing_progress


@click.command("compile")
@threads_option
def command(threads: int | None) -> Exit:
    """Compile every kernel for this machine now, so that no job has to. For container images."""
    from steadycast.kernels.ahead import compile_all

    with showing_progress():
        count, folder = compile_all(threads)
    say(f"All {count} kernels are compiled, in {folder}.")
    return Exit.DONE
