"""Choose among the named tables of one file: a workbook's sheets, a zip's files, JSON's keys."""

from collections.abc import Mapping

import polars as pl

from steadycast.errors import InputError
from steadycast.io.table import option, quoted, quoted_list

# A table is plainly the data if it has this many times more numbers than any other.
_DOMINANCE = 10


def named(names: list[str], sheet: str | int, noun: str) -> str:
    """Find a table by name, or by its number counting from 1."""
    by_key = {str(n): name for n, name in enumerate(names, 1)} | {n.lower(): n for n in names}
    if found := str(sheet) if sheet in names else by_key.get(str(sheet).lower()):
        return found
    raise InputError(f"There is no {noun} {quoted(sheet)}; the {noun}s are {quoted_list(names)}.")


def fullest(grids: Mapping[str, pl.DataFrame], noun: str, notes: list[str]) -> pl.DataFrame:
    """Return the table of text that holds nearly all the numbers, and note any others."""
    if len(grids) == 1:
        return next(iter(grids.values()))
    counts = {
        name: sum(cells.str.contains(r"^\W*\d[\d\s.,:eE+-]*\W*$").sum() for cells in grid)
        for name, grid in grids.items()
    }
    most = max(counts.values(), default=0)
    rivals = [name for name, count in counts.items() if count * _DOMINANCE > most]
    return grids[sole(rivals, list(grids), noun, notes)]


def sole(rivals: list[str], names: list[str], noun: str, notes: list[str]) -> str:
    """Return the only one of `names` that could be the data, and note any others."""
    if not rivals:
        raise InputError(f"No {noun} in it holds numbers.")
    if len(rivals) > 1:
        raise InputError(
            f"The {noun}s {quoted_list(rivals)} all hold data; choose one with {option('sheet')}."
        )
    if others := [name for name in names if name != rivals[0]]:
        notes.append(f"Used the {noun} {quoted(rivals[0])}, not {quoted_list(others, 'or')}.")
    return rivals[0]
