"""Numbered weeks, whose dates depend on which years have a week 53."""

from dataclasses import replace
from datetime import MAXYEAR, MINYEAR

import numpy as np

from steadycast.io.parsing.spellings import week_numbering
from steadycast.io.rows import Rows


def renumbered(rows: Rows, long_years: tuple[int, ...] | None) -> Rows:
    """Date numbered weeks as they would be in a table where these years have a week 53 too."""
    if rows.long_years is None or long_years is None:
        return rows
    both, wall = tuple(sorted({*rows.long_years, *long_years})), rows.wall
    first, last = (np.datetime64(int(t), "us").item().year for t in (wall.min(), wall.max()))
    years = range(max(first - 1, MINYEAR), min(last + 2, MAXYEAR))
    before, after = (
        np.array(list(map(week_numbering(known), years)), "M8[us]").view(np.int64)
        for known in (rows.long_years, both)
    )
    shifts = (after - before)[np.searchsorted(before, wall, "right") - 1]
    moments = rows.moments._replace(wall=wall + shifts, instant=rows.instant + shifts)
    return replace(rows, moments=moments, long_years=both)
