"""How columns of text are read, judged once so that every partition reads them as the whole would.

01/02/2020 and 1.234 each have two meanings, and a partition may lack some of a regressor's labels.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import polars as pl

from steadycast.adapters.columns import Roles
from steadycast.io.labels import MAX_LABELS, find_labels, label_text
from steadycast.io.options import DataOptions, frequency_of
from steadycast.io.parsing.dates import choose_reading, parse_iso, regularity
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.parsing.times import read_times
from steadycast.io.table import Table

_MOST_CELLS = 10 * MAX_LABELS  # Each label may be written in a few ways.


class Evidence(NamedTuple):
    """What one partition shows of a column."""

    cells: list[str]
    blank_majority: int  # its blank cells less its others


def evidence_in(rows: pl.DataFrame, roles: Roles) -> dict[str, Evidence]:
    """Return the cells of each column that bear on how it is read."""
    found = {}
    for column in rows.cast(pl.String):
        cells = column.drop_nulls().unique(maintain_order=True)
        if column.name != roles.time:
            kept = [*cells.head(_MOST_CELLS), *_one_of_each_form(cells.slice(_MOST_CELLS))]
        else:
            kept = cells.to_list() if len(cells) and not parse_iso(cells) else []
        blanks = int((label_text(column) == "").sum()) if column.name in roles.others else 0
        found[column.name] = Evidence(kept, 2 * blanks - len(column))
    return found


class Spellings(NamedTuple):
    """The judgement of a table's text."""

    dates: dict[str, str]  # ISO 8601 for each cell of the time column
    samples: dict[str, list[str]]  # for each column of numbers, a cell of every form in it
    labels: dict[str, list[str]]

    @classmethod
    def of(cls, seen: Sequence[dict[str, Evidence]], roles: Roles, options: DataOptions) -> Self:
        """Judge by the evidence of all partitions."""
        judged = cls({}, {}, {})
        for name in seen[0]:
            every = [cell for partition in seen for cell in partition[name].cells]
            cells = pl.Series(name, every, pl.String).unique(maintain_order=True)
            if name == roles.time:
                judged.dates.update(_in_iso(cells, options))
                continue
            if name in roles.others:
                mostly_blank = sum(partition[name].blank_majority for partition in seen) > 0
                judged.labels.update(_labels(cells, mostly_blank, options))
            if name not in judged.labels and not options.get("decimal"):
                judged.samples[name] = _one_of_each_form(cells)
        return judged

    def applied(self, rows: pl.DataFrame, roles: Roles) -> pl.DataFrame:
        """Return the rows with no date or number left to judge."""
        if self.dates:
            rows = rows.with_columns(rows[roles.time].cast(pl.String).replace(self.dates))
        # Read after the samples, a partition's cells come under the same judgement as all others.
        longest = max(map(len, self.samples.values()), default=0)
        columns = [
            pl.Series(name, cells, pl.String)
            .extend_constant(None, longest - len(cells))
            .append(rows[name].cast(pl.String))
            for name, cells in self.samples.items()
        ]
        table = Table(frame=pl.DataFrame(columns))
        return rows.with_columns(
            pl.Series(name, parse_numbers(table, name, None)[0][longest:]) for name in self.samples
        )


def _labels(cells: pl.Series, mostly_blank: bool, options: DataOptions) -> dict[str, list[str]]:
    """Find labels in a short column that has the same words, and is as blank, as the whole."""
    words = cells.filter(label_text(cells) != "")
    column = words.extend_constant(None, len(words) + 1 if mostly_blank else 0)
    return find_labels(Table(frame=column.to_frame()), [cells.name], options.get("decimal"))


def _one_of_each_form(cells: pl.Series) -> list[str]:
    """Keep one of the cells that differ only in digits other than zero."""
    return cells.filter(cells.str.replace_all("[1-9]", "1").is_first_distinct()).to_list()


def _in_iso(cells: pl.Series, options: DataOptions) -> dict[str, str]:
    """Read distinct times as a local run does, unless ISO 8601 would lose part of that."""
    if cells.is_empty():
        return {}
    given = frequency_of(options)
    table, readings = read_times(Table(frame=cells.to_frame()), cells.name, [], None)
    dated = table.frame[cells.name]
    reading = choose_reading(readings, lambda moments: regularity(moments, given), dated)
    moments = reading.moments
    if moments.kind == "number" or moments.zone or reading.months_long is not None:
        return {}
    times = pl.Series(moments.wall).cast(pl.Datetime("us")).dt.to_string("iso")
    return dict(zip(dated, times, strict=True))
