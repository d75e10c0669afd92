"""The options that say which data to read, and the means of bundling options into one argument."""

from __future__ import annotations

import inspect
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from steadycast.cli.status import say
from steadycast.errors import InputError, LeftOutWarning

if TYPE_CHECKING:
    from steadycast.core.panel import Panel
    from steadycast.io.options import DataOptions
    from steadycast.models.model import Model

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
Option = Callable[[str], Decorator]  # given the name of its argument

# The type of every argument or option that names a file to read. No output may replace one.
INPUT_FILE = click.Path(readable=False, allow_dash=True)


def option(flag: str, metavar: str, help: str, **settings: Any) -> Option:
    """Describe an option of a bundle. It is None, or empty, unless the user gives it."""
    return partial(click.option, flag, metavar=metavar or None, help=help, default=None, **settings)


def choice(flag: str, words: Sequence[str], help: str) -> Option:
    return option(flag, "", help, type=click.Choice(words))


def bundle(
    argument: str,
    options: Mapping[str, Option],
    build: Callable[..., AbstractContextManager[Any]],
) -> Decorator:
    """Add options to a command, and pass it what `build` makes of those given as one argument."""
    # Click keeps one namespace for a command's options, and folds its names to lower case.
    names = {f"{argument}_{i}": key for i, key in enumerate(options)}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**values: Any) -> Any:
            taken = {key: values.pop(name) for name, key in names.items()}
            given = {key: value for key, value in taken.items() if value not in (None, ())}
            with ExitStack() as stack:
                try:
                    built = stack.enter_context(build(**given))
                except InputError as error:  # The options are at fault, not the file.
                    raise click.UsageError(str(error)) from error
                return command(**values, **{argument: built})

        decorated: Command = bundled
        for name, key in reversed(names.items()):
            decorated = options[key](name)(decorated)
        return decorated

    return decorate


@dataclass(frozen=True)
class Source:
    """The file named on the command line, and how to read it."""

    file: str
    options: DataOptions

    def load(self, models: Model | Sequence[Model] | None = None, *also: str) -> Panel:
        """Read the panel, with any columns that the models need, and say what was read."""
        from steadycast.io.reader import load_panel

        if sys.platform != "win32":
            # Polars, now imported, has asked that Ctrl-C not end a wait on a pipe.
            signal.siginterrupt(signal.SIGINT, True)
        with warnings.catch_warnings(action="ignore", category=LeftOutWarning):  # The notes say it.
            if models is None:
                return announce(load_panel(self.file, **self.options))
            from steadycast.models.inputs import load_for

            several = models if isinstance(models, Sequence) else [models]
            return announce(load_for(several, self.file, also, **self.options))


def announce(panel: Panel) -> Panel:
    """Say what was read and how, and anything that was skipped."""
    for line in (panel.description, *panel.notes):
        say(line)
    return panel


@contextmanager
def _source(file: str, **options: Any) -> Iterator[Source]:
    for key, values in options.items():
        if isinstance(values, tuple):
            options[key] = list(values) if len(values) > 1 else values[0]
    try:
        yield Source(file, cast("DataOptions", options))
    except InputError as error:
        name = "standard input" if file == "-" else Path(file).name
        future = click.get_current_context().params.get("future")
        if name.lower() in str(error).lower() or str(error).startswith(f"{future}: "):
            raise
        raise InputError(f"{name}: {error}") from error


_DATA_OPTIONS: dict[str, Option] = {
    "file": partial(click.argument, metavar="FILE", type=INPUT_FILE),
    "time": option("--time", "COLUMN", "The dates or whole-number times."),
    "target": option(
        "--target", "COLUMN", "The values. Several, or '*', each become a series.", multiple=True
    ),
    "id": option("--id", "COLUMN", "Tells series apart. Repeatable.", multiple=True),
    "regressors": option("--regressor", "COLUMN", "A regressor to use. Repeatable.", multiple=True),
    "freq": option("--freq", "STEP", "The step between rows. [default: from dates]"),
    "sheet": option("--sheet", "NAME", "A sheet, zipped file or JSON key."),
    "encoding": option("--encoding", "NAME", "The text encoding, such as cp1251."),
    "date_format": option("--date-format", "FORMAT", "Such as %d/%m/%Y."),
    "decimal": choice("--decimal", ".,", "The decimal mark."),
    "missing": choice(
        "--missing",
        ["zero", "gap"],
        "What a period without a row is. [default: zero for summed transactions]",
    ),
    "since": option("--since", "DATE", "Leave out earlier rows."),
    "as_of": option("--as-of", "DATE", "The last day that the data covers."),
    "aggregate": option("--aggregate", "HOW", "Combine repeated dates: sum, mean..."),
}

data_options = bundle("source", _DATA_OPTIONS, _source)
"""Add FILE and the options for reading it; the command gets `source: Source`."""

threads_option = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="Threads. [default: every core]"
)

window_option = click.option(
    "--window", type=int, metavar="N", help="Fit on the last N rows. [default: all]"
)
future_option = click.option(
    "--future", type=INPUT_FILE, metavar="FILE", help="The regressors' values over the horizon."
)


def job_option(job: Command, flag: str, metavar: str, help: str, type: type = float) -> Decorator:
    """Add an option for one of a job's arguments, with the job's own default."""
    default = inspect.signature(job).parameters[flag[2:].replace("-", "_")].default
    return click.option(flag, type=type, default=default, metavar=metavar, help=help)


def horizon_option(default: int | None = None) -> Decorator:
    """Add --horizon, which is required unless it has a default."""
    presence = {"required": True} if default is None else {"default": default}
    return click.option("--horizon", type=int, metavar="H", help="Periods ahead.", **presence)


def start_option(default: str) -> Decorator:
    """Add --start, which is a count of rows or a date."""

    def read(_: click.Context, __: click.Parameter, text: str | None) -> int | str | None:
        return int(text) if text and text.removeprefix("-").isdecimal() else text

    help = f"The first origin. [default: {default}]"
    return click.option("--start", metavar="N|DATE", callback=read, help=help)


def numbers(text: str) -> tuple[float, ...]:
    """Read numbers with commas between them. Whole ones come back as `int`."""
    values = map(float, text.split(","))
    return tuple(int(value) if value.is_integer() else value for value in values)


def all_numbers(wanted: str, _: click.Context, __: click.Parameter, texts: Sequence[str]) -> Any:
    """Read the numbers of a repeatable option."""
    try:
        return [number for text in texts for number in numbers(text)]
    except ValueError:
        raise click.BadParameter(f"give {wanted}.") from None


level_option = click.option(
    "--level",
    multiple=True,
    default=["80,95"],
    metavar="PERCENT",
    callback=partial(all_numbers, "percentages, such as 80,95"),
    help="Levels of the intervals. Repeatable.",
)
