"""Where a command's tables, verdict and chart go."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from steadycast.cli.options import INPUT_FILE, Option, bundle, choice, option
from steadycast.cli.status import Exit, say, showing_progress
from steadycast.errors import InputError
from steadycast.io.formats.output import (
    atomic_path,
    check_destination,
    csv_text,
    json_text,
    safe_text,
    write_table,
    write_text,
)
from steadycast.wording import count, listing

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from steadycast.io.formats.workbook import Sheet
    from steadycast.result import Answer

    Tables = Mapping[str, Callable[[], pl.DataFrame]]

_CHART_SUFFIXES = (".png", ".svg", ".pdf")
_OTHER_SUFFIXES = (".parquet", ".xlsx", ".tsv", ".gz")
_PAGE_SUFFIXES = (".html", ".htm")
_NAMED = 20  # failed series, or tables, in a message


@dataclass(frozen=True)
class Output:
    """What the user asked to have written. It is checked before the work starts."""

    inputs: tuple[str, ...]
    format: str | None = None
    path: str | None = None
    table: str | None = None
    plot: str | None = None
    series: str | None = None

    def __post_init__(self) -> None:
        for path in filter(None, (self.path, self.plot)):
            check_destination(path, self.inputs)
        if self.format and _suffix(self.path) in _OTHER_SUFFIXES:
            raise InputError(f"--format {self.format} does not fit {self.path}; leave it out.")
        if self.series is not None and self.plot is None:
            raise InputError("--series chooses the series to draw; add --plot FILE.")
        if self.plot is not None and _suffix(self.plot) not in _CHART_SUFFIXES:
            raise InputError(
                f"--plot {self.plot} must end in {listing(_CHART_SUFFIXES, last='or')}."
            )
        if self.plot and self.path and os.path.realpath(self.plot) == os.path.realpath(self.path):
            raise InputError(f"--plot and --output both name {self.path}; use two files.")

    def show(
        self, result: Answer, sheets: Callable[[], Mapping[str, Sheet]] | None = None, **chart: Any
    ) -> Exit:
        """Write the result of a check, as `write` does. Other keywords go to its `plot`."""
        return self.write(
            {name: partial(result.table, name) for name in result.tables},
            verdict=result.verdict,
            notes=result.notes,
            failures=getattr(result, "failed", None),
            plot=partial(result.plot, **chart),
            null=result.null,
            save=getattr(result, "to_html", None) if _suffix(self.path) in _PAGE_SUFFIXES else None,
            sheets=sheets,
        )

    def write(
        self,
        tables: Tables,
        *,
        verdict: str = "",
        notes: Sequence[str] = (),
        failures: pl.DataFrame | None = None,
        plot: Callable[..., Figure] | None = None,
        null: str = "",
        save: Callable[[str], None] | None = None,
        sheets: Callable[[], Mapping[str, Sheet]] | None = None,
    ) -> Exit:
        """Write everything that was asked for, and return the exit code.

        Parameters
        ----------
        tables
            Functions that make Polars tables, by name and with the main one first.
        failures
            The table from `Panel.report_failures`.
        plot
            Draws the series with a given id, or without one, a series of its own choice.
        null
            How a terminal shows a null.
        save
            Writes the file named by --output, in place of the table, which is then printed.
        sheets
            Makes the workbook for an .xlsx file, unless --table asks for one table.
        """
        if self.table is not None and self.table not in tables:
            raise InputError(
                f"There is no table {self.table!r}; use {listing([*tables], _NAMED, 'or')}."
            )
        series, code = [] if self.series is None else [self.series], Exit.DONE
        chart = plot(*series) if plot and self.plot else None
        if failures is not None and failures.height:
            _name_failures(failures)
            tables, code = {**tables, "failures": failures.clone}, Exit.SOME_FAILED
        for note in notes:
            say(note)
        if save and self.path:
            save(self.path)
        if sheets and self.path and _suffix(self.path) == ".xlsx" and self.table is None:
            from steadycast.io.formats.workbook import workbook

            content = workbook(sheets())
            with atomic_path(self.path, self.inputs) as draft:
                draft.write_bytes(content)
        else:
            self._write_tables(tables, verdict, null, None if save else self.path)
        if chart is not None and self.plot:
            from steadycast.charts.figure import render

            with atomic_path(self.plot, self.inputs) as draft:
                draft.write_bytes(render(chart, _suffix(self.plot)[1:]))
        if written := [path for path in (self.path, self.plot) if path]:
            say(f"Wrote {listing(written)}.")
        return code

    def _write_tables(self, tables: Tables, verdict: str, null: str, path: str | None) -> None:
        tables = {self.table: tables[self.table]} if self.table else tables
        main = next(iter(tables.values()))
        on_terminal = path is None and sys.stdout.isatty()
        usual = "table" if on_terminal else "json" if _suffix(path) == ".json" else "csv"
        format = self.format or usual
        if format == "table":
            from steadycast.cli.terminal import render

            text = render(main(), verdict, null, on_terminal=on_terminal, whole=bool(self.format))
            self._emit(text, path)
            return
        if format == "json":
            self._emit(json_text({name: make() for name, make in tables.items()}), path)
        elif path:
            write_table(main(), path, self.inputs, self.format)
        else:
            self._emit(csv_text(main()), None)
        for paragraph in verdict.splitlines():
            say(paragraph)

    def _emit(self, text: str, path: str | None) -> None:
        if path:
            write_text(text, path, self.inputs)
        elif sys.stdout.isatty():
            # CSV keeps users' control codes, on which a terminal would act.
            click.echo("\n".join(map(safe_text, text.split("\n"))), nl=False)
        else:
            with suppress(BrokenPipeError):  # A reader such as `head` has all that it wants.
                click.echo(text.encode(), nl=False)


def _suffix(path: str | None) -> str:
    return Path(path or "").suffix.lower()


def _name_failures(failures: pl.DataFrame) -> None:
    say(f"{count(failures.height, 'series')} failed:")
    for *key, error in failures.head(_NAMED).iter_rows():
        say(f"  {'/'.join(map(str, key))}: {error}")
    if failures.height > _NAMED:
        say(f"  and {failures.height - _NAMED:,} more; --format json lists them all.")


@contextmanager
def _output(path: str | None = None, **asked: Any) -> Iterator[Output]:
    context = click.get_current_context()
    files = (context.params[p.name] for p in context.command.params if p.type is INPUT_FILE)
    output = Output(tuple(filter(None, files)), path=None if path == "-" else path, **asked)
    with showing_progress():
        yield output


_TABLE_OPTIONS: dict[str, Option] = {
    "format": choice(
        "--format", ["table", "csv", "json"], "[default: table on a terminal, else csv]"
    ),
    "path": partial(
        click.option,
        "--output",
        "-o",
        metavar="PATH",
        help="Write a .csv, .tsv, .json, .parquet or .xlsx file.",
    ),
    "table": option("--table", "NAME", "Write this table in place of the main one."),
}
_PLOT = {"plot": option("--plot", "FILE", "Draw a chart: .png, .svg or .pdf.")}
_SERIES = {"series": option("--series", "ID", "The series to draw. [default: first]")}

# With any of these, a command gets `output: Output`, and returns the exit code that it gives.
table_options = bundle("output", _TABLE_OPTIONS, _output)
chart_options = bundle("output", _TABLE_OPTIONS | _PLOT, _output)
output_options = bundle("output", _TABLE_OPTIONS | _PLOT | _SERIES, _output)
