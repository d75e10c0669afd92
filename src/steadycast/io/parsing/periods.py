"""What the numbered parts of a year are, which only their whole column can tell."""

from collections.abc import Callable

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.time.days import MONTHS_IN_YEAR
from steadycast.core.time.fiscal import MOST_PERIODS, MOST_WEEKS
from steadycast.io.parsing.spellings import Spelling, full_years

_PERIODS = {"Yn", "nY", "YPn", "PnY", "nPn"}


def in_context(
    spelt: list[Spelling], is_summary: Callable[[Ints, Ints], bool]
) -> list[list[Spelling]]:
    """Reread 2019-20 as a financial year, 2019-37 as a week, and P7 as a month or a thirteenth.

    Return each possible reading, the likeliest first. `is_summary` tells from each spelling's year
    and number whether a thirteenth period stands for its year.
    """
    shapes = {spelling.shape for spelling in spelt}
    if shapes == {"Yn"} and len(spelt) > 2:
        pairs = [spelling.numbers for spelling in spelt]
        if all((year + 1) % 100 == part for year, part in pairs):
            return [[Spelling("Y", pair[:1]) for pair in pairs]]
        if sum(part > MONTHS_IN_YEAR for _, part in pairs) > len(pairs) / 3:
            return [_from_one([Spelling("YWn", pair) for pair in pairs])]
    if shapes == {"YWn"}:
        return [_from_one(spelt)]
    if not shapes & _PERIODS:
        return [spelt]
    every = [s.fields() if s.shape in _PERIODS else {} for s in spelt]
    full = full_years({f["y"] for f in every if f and f["y"] < 100})
    years, parts = np.array(
        [(full.get(year := f.get("y", 0), year), f.get("p", f.get("m", 0))) for f in every]
    ).T

    def written(marker: str) -> list[Spelling]:
        return [
            Spelling(f"Y{marker}n", (int(year), int(part))).whole if s.shape in _PERIODS else s
            for s, year, part in zip(spelt, years, parts, strict=True)
        ]

    last, is_marked = parts.max(), any("P" in shape for shape in shapes)
    ended = set(years[parts == last])
    is_usual = ended >= {year for year in years[parts == last - 1] if year < years.max()}
    if last == MOST_PERIODS and is_summary(years, parts):
        return [written("M")]
    if last == MOST_PERIODS and is_usual and (is_marked or len(ended) > 1):
        return [written("P")]
    if not is_marked:
        return [spelt]
    if last in (MOST_WEEKS - 1, MOST_WEEKS):
        return [_from_one(written("W"))]
    if last == 24 and shapes <= _PERIODS:  # pay periods, from the 1st and the 16th
        halves = zip(years.tolist(), parts.tolist(), strict=True)
        return [[Spelling("Ynn", (y, (n + 1) // 2, 1 if n % 2 else 16)) for y, n in halves]]
    if last > MONTHS_IN_YEAR:
        return []
    return [written("Q" if last == 4 and min(ended) < years.max() else "M"), written("P")]


def _from_one(weeks: list[Spelling]) -> list[Spelling]:
    """Renumber the weeks of `%U` and `%W`, which has 0 for the days before the first whole one."""
    pairs = {week.numbers for week in weeks}
    early = {pair[0] for pair in pairs if pair[1:] == (0,)}
    if not early or any(week.shape != "YWn" for week in weeks):
        return weeks
    if (first := min(pairs)[0], MOST_WEEKS) not in pairs:  # Its start is not shown, but its end is.
        early.add(first)
    return [Spelling("YWn", (y, n + (y in early))) for y, n in (week.numbers for week in weeks)]


def sums_up_its_year(years: Ints, parts: Ints, values: Floats) -> bool:
    """Tell whether period 13 holds the mean or the sum of the others, but for rounding."""
    known = np.isfinite(values)
    years, is_last, values = years[known], parts[known] == MOST_PERIODS, values[known]
    n_last, n_rest, last, rest = (
        np.bincount(years, x) for x in (is_last, ~is_last, values * is_last, values * ~is_last)
    )
    if not (whole := (n_last > 0) & (n_rest == MONTHS_IN_YEAR * n_last)).any():
        return False
    last, rest = last[whole] / n_last[whole], rest[whole] / n_rest[whole]
    decimals = max(len(np.format_float_positional(x).partition(".")[2]) for x in values[is_last])
    return any(np.allclose(last / n, rest, atol=10**-decimals) for n in (1, MONTHS_IN_YEAR))
