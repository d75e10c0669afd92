"""Regressors that hold text, as one 0/1 column for each label but the first: `weather=rain`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from steadycast.errors import InputError
from steadycast.io.parsing import cells
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.table import TEXT_TYPES, Table, quoted, quoted_list

Labels = Mapping[str, Sequence[str]]  # each text column's labels, starting with its baseline

MAX_LABELS = 100
# Among labels, the likes of "none" and "unknown" are labels too.
_BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null"]


def find_labels(table: Table, names: Sequence[str], decimal: str | None) -> dict[str, list[str]]:
    """Return the labels of those columns that hold words rather than numbers with a slip."""
    found = {}
    for name in names:
        if table[name].dtype not in TEXT_TYPES:
            continue
        try:
            parse_numbers(table, name, decimal)
        except InputError:
            text = label_text(table[name])
            labels = text.filter(text != "").unique().sort()
            kinds = list(map(cells.cell_kind, cells.sample(labels)))
            if kinds.count(cells.TEXT) <= kinds.count(cells.NUMBER):
                raise
            if len(labels) > MAX_LABELS:
                raise InputError(
                    f"Column {quoted(name)} has {len(labels):,} different labels, past the limit "
                    f"of {MAX_LABELS} for a regressor; merge the rare ones, or leave it out."
                ) from None
            # A column that names events is blank on ordinary days.
            is_events = len(labels) == 1 or (text == "").sum() > len(text) / 2
            found[name] = ["", *labels] if is_events else labels.to_list()
    return found


def indicator_names(names: Sequence[str], labels: Labels) -> list[str]:
    """Return the regressors that these columns become."""
    return [
        column
        for name in names
        for column in (
            [f"{name}={label}" for label in labels[name][1:]] if name in labels else [name]
        )
    ]


def source_names(regressors: Sequence[str], labels: Labels) -> list[str]:
    """Return the columns that these regressors come from."""
    sources = {column: name for name in labels for column in indicator_names([name], labels)}
    return list(dict.fromkeys(sources.get(name, name) for name in regressors))


def with_indicators(table: Table, labels: Labels) -> Table:
    """Replace each text column that the table has with its indicators."""
    for name, known in labels.items():
        if (found := table.find(name)) is None:
            continue
        text = label_text(table[found])
        if (unseen := ~text.is_in(["", *known])).any():
            row = unseen.arg_max() or 0
            raise table.fault(
                found,
                row,
                f"the label {quoted(text[row])} is not in the data that was fitted, so its effect "
                f"is unknown; use {quoted_list(filter(None, known), 'or')}, or fit again on rows "
                "that have it",
            )
        if "" not in known:
            text = text.replace("", None)
        columns = zip(indicator_names([name], labels), known[1:], strict=True)
        indicators = [(text == label).cast(pl.Float64).alias(column) for column, label in columns]
        table = replace(table, frame=table.frame.drop(found).with_columns(indicators))
    return table


def label_text(column: pl.Series) -> pl.Series:
    """Return the cells without padding, and the blank ones empty."""
    text = column.cast(pl.String).str.strip_chars().str.normalize("NFC").fill_null("")
    return text.set(text.str.to_lowercase().is_in(_BLANKS), "")
