"""The words for what was read and how."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.core.panel import Panel
from steadycast.core.time.moments import stamp_text
from steadycast.io.columns.roles import Roles
from steadycast.io.labels import source_names
from steadycast.io.table import Table, is_unnamed, quoted, quoted_list
from steadycast.io.time.inference import frequencies_of
from steadycast.wording import count


def describe(panel: Panel, table: Table, roles: Roles, how: str) -> str:
    """Return one line on what was read and how."""
    usable = np.flatnonzero(panel.lengths)
    frequencies = [frequency.name for frequency in frequencies_of(panel.calendar.grids[usable])[0]]
    gaps = int(np.count_nonzero(np.isnan(panel.values)))
    firsts = panel.calendar.stamps(usable, np.zeros_like(usable))
    lasts = panel.calendar.stamps(usable, panel.lengths[usable] - 1)
    if panel.calendar.zone:
        first, last = firsts.argmin(), lasts.argmax()
        start = panel.calendar.text(usable[first], 0)
        end = panel.calendar.text(usable[last], panel.lengths[usable[last]] - 1)
    else:
        start, end = (
            stamp_text(stamp, panel.calendar.kind) for stamp in (firsts.min(), lasts.max())
        )
    source = [quoted(roles.time)] if roles.time and not is_unnamed(roles.time) else []
    if how or not roles.time:
        source.append(how or "in row order")
    parts = [
        f"Read {count(len(panel.values) - gaps, 'value')}"
        + (" from a wide layout" if table.was_wide else f" of {quoted(roles.target)}")
        + (f" in {len(panel):,} series by {quoted_list(roles.ids)}" if roles.ids else ""),
        " or ".join(frequencies if len(frequencies) <= 4 else [*frequencies[:4], "other"]),
        f"{start} to {end}" + (f" ({', '.join(source)})" if source else ""),
    ]
    if gaps:
        parts.append(f"{gaps:,} missing")
    if roles.regressors:
        parts.append(f"regressors {quoted_list(source_names(roles.regressors, panel.labels))}")
    return ", ".join(parts) + "."


def remarks(panel: Panel, table: Table, roles: Roles) -> list[str]:
    """Return notes on the columns and rows that were left out, or moved."""
    used = [roles.time, roles.target, *roles.ids, *roles.regressors]
    notes = list(replace(table, notes=()).noting_unused(used).notes)
    if (moved := panel.calendar.moved) is not None:
        notes.append(
            f"Times slightly off the calendar ({len(moved):,}) count as the nearest period."
        )
    for name, labels in panel.labels.items():
        baseline = quoted(labels[0]) if labels[0] else "a blank"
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
