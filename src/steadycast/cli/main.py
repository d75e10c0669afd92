"""The `steadycast` command: find the job, run it, and turn its outcome into an exit code."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from steadycast import __version__
from steadycast.cli.status import Exit, say
from steadycast.errors import InputError, SeriesWarning

# Kept here so that `--help` imports no job.
JOBS = {
    "forecast": "Forecast each series, with intervals.",
    "audit": "Forecast, run every check and write a report.",
    "backtest": "Does the model beat simple baselines?",
    "evaluate": "Score a file of past forecasts.",
    "stability": "Does the model hold as data arrives?",
    "stress": "How far do a few shocks throw the model?",
    "asymmetry": "Do a driver's rises and falls have equal effects?",
    "complexity": "How many parameters did the model really use?",
    "implied-parameters": "The same, from someone else's published errors.",
    "explain": "Split the forecast into trend, season and regressors.",
    "effect": "What did a law, a campaign or a lockdown do?",
    "fit": "Fit a model; show it or save it.",
    "update": "Bring a saved model up to date with new rows.",
    "changes": "Rank what moved between two saved models.",
    "read": "Show a file as steadycast reads it.",
    "compile": "Compile ahead of time, as for a container image.",
}


class _Jobs(click.Group):
    """Imports only the job that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(JOBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in JOBS:
            return None
        return import_module(f"steadycast.cli.commands.{cmd_name.replace('-', '_')}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Jobs"):
            formatter.write_dl(list(JOBS.items()))


@click.group(
    cls=_Jobs,
    subcommand_metavar="JOB [FILE] [OPTIONS]",
    options_metavar="",
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
        # So that jobs and options may be spelled as in the library.
        "token_normalize_func": lambda token: token.replace("_", "-"),
    },
    epilog="Try: steadycast forecast sales.csv --horizon 12",
)
@click.version_option(__version__, prog_name="steadycast", message="%(prog)s %(version)s")
def cli() -> None:
    """Very fast automatic ARIMA forecasting that checks itself."""


def run(arguments: Sequence[str]) -> int:
    """Run one command in this process and return its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SeriesWarning)  # The output lists failures itself.
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
            code = cli.main(list(arguments) or ["--help"], "steadycast", standalone_mode=False)
        return code or Exit.DONE
    except (click.Abort, KeyboardInterrupt):
        return Exit.INTERRUPTED
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "steadycast"
        problem = f"{error.format_message()} See `{command} --help`."
    except (InputError, OSError) as error:
        problem = str(error)
    except MemoryError:
        problem = "Out of memory. Try fewer series at a time, or fewer --threads."
    say(f"Error: {problem}")
    return Exit.BAD_INPUT


def main() -> NoReturn:
    """Run the command line as a process of its own."""
    # Imports make many objects and little garbage; collecting as usual slows them by a tenth.
    gc.set_threshold(500_000)
    # The work is shared among steadycast's own threads, and OpenBLAS's take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack some of the characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = run(sys.argv[1:])
    except Exception:
        sys.excepthook(*sys.exc_info())
        code = Exit.BUG
    # Every write has been flushed. A normal exit would wait for any kernel still running after
    # Ctrl-C, and then take a quarter of a second to unload the libraries.
    os._exit(code)
