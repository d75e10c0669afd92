"""Wide layouts: a column per period, or a column per series."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.core.time.days import MONTHS_IN_YEAR
from steadycast.core.time.fiscal import MOST_WEEKS
from steadycast.core.time.parts import PARTS_IN_A_YEAR
from steadycast.io.parsing.cells import DATE, cell_kind
from steadycast.io.parsing.spellings import spell
from steadycast.io.table import Table

# So many columns of numbers are series side by side, not a target among its regressors.
_MANY_SERIES = 20
_MANY_NUMBERED = 10
_FEWEST_NAMES, _MOST_YEARS_APART = 3, 10
_PARTS_IN_A_YEAR = {
    "YWn": PARTS_IN_A_YEAR[1:],
    "YN": (MONTHS_IN_YEAR,),
    "YMn": (MONTHS_IN_YEAR,),
    "YPn": (MONTHS_IN_YEAR, *PARTS_IN_A_YEAR),
    "YQn": (4,),
}


def period_columns(names: list[str]) -> list[int]:
    """Return the places of the names that are periods, if they make up a wide layout."""
    dates = [place for place, name in enumerate(names) if cell_kind(name) == DATE]
    if len(dates) >= 2:
        return dates if len({names[place] for place in dates}) > len(dates) / 2 else []
    periods = {  # the likes of 2020 and 202001, which are periods only in a row
        place: spelling.numbers
        for place, name in enumerate(names)
        if name[-1:] in "0123456789] "
        and (spelling := spell(name.strip()))
        and (spelling.shape == "Y" or name.isdigit())
    }
    if len(periods) < _FEWEST_NAMES:
        return []
    written = list(periods.values())
    in_order = sorted(set(written)) in (written, written[::-1])
    is_close = np.median(abs(np.diff([year for year, *_ in written]))) <= _MOST_YEARS_APART
    are_most = sum(map(bool, names[min(periods) :])) < 2 * len(periods)
    return list(periods) if in_order and is_close and are_most else []


def numbered_columns(names: list[str]) -> dict[str, int]:
    """Return the names that count periods, such as d_1, d_2, ..., each with its number."""
    found = {name: match for name in names if (match := re.fullmatch(r"(\D*)(\d{1,9})", name))}
    numbers = [int(match[2]) for match in found.values()]
    one_stem = len({match[1] for match in found.values()}) == 1
    if len(found) >= _MANY_NUMBERED and one_stem and (np.diff(numbers) == 1).all():
        return dict(zip(found, numbers, strict=True))
    return {}


def parts_of_year(names: list[str]) -> dict[str, str]:
    """Return the names that number all the parts of a year, each as it would follow its year."""
    if not min(_PARTS_IN_A_YEAR["YQn"]) <= len(names) <= 2 * MOST_WEEKS:
        return {}
    written = {name: "P" + name if name.isdigit() else name for name in names}
    spelt = {name: spell(f"2000 {part}") for name, part in written.items()}
    for shape, counts in _PARTS_IN_A_YEAR.items():
        found = {name: s.numbers[1] for name, s in spelt.items() if s and s.shape == shape}
        if len(found) in counts and sorted(found.values()) == [*range(1, len(found) + 1)]:
            return {name: written[name] for name in found}
    return {}


def are_series(names: list[str]) -> bool:
    """Tell whether columns of numbers are series of one kind, such as store_1, store_2, ..."""
    stems = {re.sub(r"(\d+|[\W_][A-Za-z])$", "", name) for name in names}
    return len(names) >= _MANY_SERIES or (len(names) >= _FEWEST_NAMES and len(stems) == 1)


def end_to_end(frame: pl.DataFrame, columns: list[str]) -> pl.Series:
    """Return columns as one. A call to Polars costs more than a short column's cells do."""
    parts = [frame[name] for name in columns]
    if len({part.dtype for part in parts}) > 1:
        numeric = all(part.dtype.is_numeric() or part.dtype == pl.Null for part in parts)
        parts = [part.cast(pl.Float64 if numeric else pl.String) for part in parts]
    return pl.concat(parts, rechunk=True)


def stack(table: Table, columns: list[str], kept: list[str], key: pl.Series, value: str) -> Table:
    """Put `columns` one below the other as `value`, beside `kept` and each one's entry of `key`."""
    table = table.noting_unused([*columns, *kept])
    frame = table.frame
    places, rows = np.indices((len(columns), frame.height)).reshape(2, -1)
    stacked = [
        *(frame[name].gather(rows) for name in kept),
        key.gather(places),
        end_to_end(frame, columns).alias(value),
    ]
    return replace(table, frame=pl.DataFrame(stacked), lines=table.numbers(rows), was_wide=True)
