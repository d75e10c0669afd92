"""Choose among the named tables of one file: a workbook's sheets, a zip's files, JSON's keys."""

from collections.abc import Mapping

import polars as pl

from steadycast.errors import InputError
from steadycast.io.table import option, quoted, quoted_list

# A table is plainly the data if it has this many times more numbers than any other.
_DOMINANCE = 10


def named(names: list[str], sheet: str | int, noun: str) -> str:
    """Find a table by name, or by its number counting from 1."""
    for keys in (names, [name.lower() for name in names], map(str, range(1, len(names) + 1))):
        by_key = dict(zip(keys, names, strict=True))
        if found := by_key.get(str(sheet)) or by_key.get(str(sheet).lower()):
            return found
    raise InputError(f"There is no {noun} {quoted(sheet)}; the {noun}s are {quoted_list(names)}.")


def fullest(grids: Mapping[str, pl.DataFrame], noun: str) -> tuple[str, list[str]]:
    """Return the table of text that holds nearly all the numbers, and a note of any others."""
    if len(grids) == 1:
        return next(iter(grids)), []
    counts = {
        name: sum(cells.str.contains(r"^\W*\d[\d\s.,:eE+-]*\W*$").sum() for cells in grid)
        for name, grid in grids.items()
    }
    most = max(counts.values(), default=0)
    rivals = [name for name, count in counts.items() if count * _DOMINANCE > most]
    return sole(rivals, list(grids), noun)


def sole(rivals: list[str], names: list[str], noun: str) -> tuple[str, list[str]]:
    """Return the only one of `names` that could be the data, and a note of any others."""
    if not rivals:
        raise InputError(f"No {noun} in it holds numbers.")
    if len(rivals) > 1:
        raise InputError(
            f"The {noun}s {quoted_list(rivals)} all hold data; choose one with {option('sheet')}."
        )
    others = [name for name in names if name != rivals[0]]
    note = f"Used the {noun} {quoted(rivals[0])}, not {quoted_list(others, 'or')}."
    return rivals[0], [note] if others else []
