"""Numbered weeks, whose dates depend on which years have a week 53."""

from dataclasses import replace

import numpy as np

from steadycast.core.time.units import DAY, month_of
from steadycast.io.parsing.spellings import week_numbering
from steadycast.io.rows import Rows


def renumbered(rows: Rows, long_years: tuple[int, ...] | None) -> Rows:
    """Date numbered weeks as they would be in a table where these years have a week 53 too."""
    if rows.long_years is None or long_years is None:
        return rows
    both, wall = tuple(sorted({*rows.long_years, *long_years})), rows.moments.wall
    first, last = 1970 + month_of(np.array([wall.min(), wall.max()]) // DAY) // 12
    years = range(max(first - 1, 1), min(last + 2, 9999))
    before, after = (
        np.array(list(map(week_numbering(known), years)), "M8[us]").view(np.int64)
        for known in (rows.long_years, both)
    )
    shifts = (after - before)[np.searchsorted(before, wall, "right") - 1]
    moments = rows.moments._replace(wall=wall + shifts, instant=rows.moments.instant + shifts)
    return replace(rows, moments=moments, long_years=both)
