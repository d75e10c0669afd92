"""Which columns tell series apart."""

import polars as pl

from steadycast.data.cells import NUMBER, TEXT
from steadycast.data.table import Table, listing, name_key, option
from steadycast.data.time_finder import DATE_NAMES, whole_numbers
from steadycast.errors import InputError

# A few repeated times are slips. If this share of rows repeat one, there are several series.
_PANEL_SHARE = 0.1


def find_ids(table: Table, time: str, kinds: dict[str, str]) -> list[str]:
    """Return the columns, among those in `kinds`, that account for repeated times."""
    frame = table.frame.filter(table.frame[time].cast(pl.String).str.contains(r"\d"))
    if frame[time].n_unique() >= frame.height * (1 - _PANEL_SHARE):
        return []
    busiest = int(frame[time].unique_counts().to_numpy().max())
    labels, codes = [], []
    for name, kind in kinds.items():
        column = frame[name]
        is_plain = not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary)
        if kind not in (TEXT, NUMBER) or not is_plain or name_key(name) in DATE_NAMES:
            continue
        n_distinct = column.n_unique()
        if (
            column.null_count() > frame.height * _PANEL_SHARE
            or not 1 < n_distinct <= frame.height / 2
        ):
            continue
        if kind == TEXT:
            labels.append(name)
        elif n_distinct <= 2 * busiest and whole_numbers(column) is not None:
            codes.append(name)
    return (
        sole_key(frame, labels, [time])
        or sole_key(frame, labels + codes, [time])
        or _near_key(frame, labels, time)
    )


def sole_key(frame: pl.DataFrame, names: list[str], beside: list[str]) -> list[str]:
    """Return the one column that tells rows apart, or the one set in which each is needed."""

    def tells_apart(columns: list[str]) -> bool:
        return bool(columns) and frame.n_unique(columns + beside) == frame.height

    if not tells_apart(names):
        return []
    needed = [name for name in names if not tells_apart([n for n in names if n != name])]
    if tells_apart(needed):
        return needed
    rivals = [name for name in names if tells_apart([name])] or names
    if len(rivals) == 1:
        return rivals
    raise InputError(f"The series could be named by {listing(rivals)}; choose with {option('id')}.")


def _near_key(frame: pl.DataFrame, labels: list[str], time: str) -> list[str]:
    """Return the ids of a panel with a few repeated rows, so that the message can point at them."""
    is_near = labels and frame.n_unique([*labels, time]) >= frame.height * (1 - _PANEL_SHARE)
    return labels if is_near else []
