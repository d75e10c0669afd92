"""The words for what was read and how."""

import numpy as np
import polars as pl

from steadycast.core.panel import Panel
from steadycast.io.columns.roles import Roles
from steadycast.io.labels import Labels, source_names
from steadycast.io.table import Table, is_unnamed, quoted, quoted_list
from steadycast.io.time.inference import frequencies_of
from steadycast.wording import count, listing, moment


def describe(panel: Panel, table: Table, roles: Roles, labels: Labels, how: str) -> str:
    """Return one line on what was read and how."""
    usable, calendar = np.flatnonzero(panel.lengths), panel.calendar
    frequencies = [frequency.name for frequency in frequencies_of(calendar.grids[usable])[0]]
    gaps = int(np.count_nonzero(np.isnan(panel.values)))
    ends = calendar.times(usable.repeat(2), np.outer(panel.lengths[usable] - 1, (0, 1)).ravel())
    source = [quoted(roles.time)] if roles.time and not is_unnamed(roles.time) else []
    if how or not roles.time:
        source.append(how or "in row order")
    parts = [
        f"Read {count(len(panel.values) - gaps, 'value')}"
        + (" from a wide layout" if table.was_wide else f" of {quoted(roles.target)}")
        + (f" in {len(panel):,} series by {quoted_list(roles.ids)}" if roles.ids else ""),
        listing(frequencies, last="or"),
        f"{moment(ends.min())} to {moment(ends.max())}"
        + (f" ({', '.join(source)})" if source else ""),
    ]
    if gaps:
        parts.append(f"{gaps:,} missing")
    if roles.regressors:
        parts.append(f"regressors {quoted_list(source_names(roles.regressors, labels))}")
    return ", ".join(parts) + "."


def remarks(panel: Panel, table: Table, roles: Roles, labels: Labels) -> list[str]:
    """Return notes on the columns and rows that were left out, or moved."""
    notes = list(table.noting_unused(roles.columns).notes[len(table.notes) :])
    if (moved := panel.calendar.moved) is not None:
        notes.append(
            f"Times slightly off the calendar ({len(moved):,}) count as the nearest period."
        )
    for name, (first, *_) in labels.items():
        baseline = quoted(first) if first else "a blank"
        notes.append(
            f"The effects of the labels in {quoted(name)} are measured against {baseline}."
        )
    if table.from_text and (twins := _look_alike(panel.id_columns)):
        notes.append(f"The ids {quoted_list(twins)} look alike, but are kept as separate series.")
    return notes


def _look_alike(keys: list[pl.Series]) -> list[str]:
    """Return ids that differ only in letter case, spacing or a final full stop."""
    for key in keys:
        ids = key.unique().sort()
        plain = ids.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
        if plain.n_unique() < len(ids):
            return ids.filter(plain.is_duplicated()).to_list()
    return []
