"""Fill the record of past forecasts from a user's table of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.checks.evaluate import columns as names
from steadycast.checks.evaluate.columns import CALL, POINT, ByForecaster, Keys
from steadycast.checks.evaluate.placing import Places, place
from steadycast.core.limits import MAX_GAPS, MAX_ROWS, check_horizon, check_size
from steadycast.core.panel import Panel
from steadycast.core.readout import Readout
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.evaluation.origins import starting_at
from steadycast.evaluation.record import Forecasts
from steadycast.io.columns.wide import period_columns, stack
from steadycast.io.labels import label_text
from steadycast.io.matching import in_series
from steadycast.io.options import DataOptions
from steadycast.io.parsing.cells import BLANK, column_kind
from steadycast.io.parsing.numbers import parse_numbers
from steadycast.io.reader import load_panel
from steadycast.io.source import naming, open_table, read_ids
from steadycast.io.table import Table, free_name, option, quoted, quoted_list
from steadycast.wording import count

_AGREE = 1e-4  # Two tables' actual values may differ by this share, as single precision does.


class Past(NamedTuple):
    """A table of past forecasts, laid out on the panel of their actual values."""

    windows: Windows
    readout: Readout
    forecasts: dict[str, Forecasts]
    notes: list[str]


def read_past(
    data: Any,
    panel: Panel | None,
    cutoff: str | None,
    wanted: Sequence[str],
    options: DataOptions,
) -> Past:
    """Read past forecasts. Without a panel, the actual values are those in the table itself."""
    with naming(data, "forecasts"):
        table = _in_long_form(open_table(data, options))
        keys = names.find_keys(table, panel, cutoff, options)
        unwanted = panel.regressor_names if panel is not None else ()
        values = names.find_values(table, keys, unwanted)
        if table.was_wide:  # Numbers beside the periods, such as a total, are no forecasts.
            values = table.frame.columns[-1:]
        if panel is not None and keys.actual and not names.by_forecaster(values):
            # The only forecasts are named after what they foresee.
            values, keys = [keys.actual], keys._replace(actual=None)
        forecasters = names.by_forecaster(_chosen(table, values, wanted))
        if not forecasters:
            raise InputError(
                f"None of {quoted_list(table.frame.columns)} holds forecasts; give a column of "
                "numbers for each model."
            )
        used = [column for own in forecasters.values() for column in own.values()]
        table = table.noting_unused([*keys.columns, *used, CALL])
    if panel is None:
        panel = _own_actuals(data, keys, options)
    with naming(data, "forecasts"):
        places = place(table, keys, used, panel, options)
        return _laid_out(places, keys, forecasters, panel, options.get("decimal"))


def _in_long_form(table: Table) -> Table:
    """Stack a table that has a column for each period, without its blank cells."""
    columns = table.frame.columns
    if not (periods := [columns[place] for place in period_columns(columns)]):
        return table
    heading, value = (free_name(name, columns) for name in ("heading", POINT))
    kept = [name for name in table.others(periods) if column_kind(table.frame[name]) != BLANK]
    long = stack(table, periods, kept, pl.Series(heading, periods), value)
    return long.keep((label_text(long.frame[value]) != "").to_numpy())


def _chosen(table: Table, values: list[str], wanted: Sequence[str]) -> list[str]:
    """Keep the wanted columns, with the intervals and quantiles that are theirs or nobody's."""
    if not wanted:
        return values
    points = [table.require(name, "forecast") for name in wanted]
    parts = {name: names.part_of(name) for name in values if name not in points}
    return points + [name for name, part in parts.items() if part[0] in (None, *points)]


def _own_actuals(data: Any, keys: Keys, options: DataOptions) -> Panel:
    if keys.actual is None or (isinstance(data, str) and data == "-"):
        raise InputError(
            "Give the actual values as well, or, in a file or frame of forecasts, name their "
            f"column with {option('target')}."
        )
    roles: DataOptions = {"time": keys.time, "target": keys.actual, "id": keys.ids or None}
    panel = load_panel(data, **options | roles | {"aggregate": "last"})
    return replace(panel, notes=())


def _laid_out(
    places: Places,
    keys: Keys,
    forecasters: ByForecaster,
    panel: Panel,
    decimal: str | None,
) -> Past:
    notes, table = list(places.table.notes), places.table
    if keys.actual:
        notes += _disagreement(places, parse_numbers(table, keys.actual, decimal)[0], panel)
    due = places.cutoffs + 1 < panel.lengths[places.series]
    due &= places.cutoffs + 1 + places.ahead >= 0
    if not due.any():
        raise InputError("No forecast is for a time that the actual values cover.")
    if not due.all():
        notes.append(f"Skipped {count(int((~due).sum()), 'row')} outside the actual values' dates.")
        table = table.keep(due)
        places = Places(table, *(column[due] for column in places[1:]))
    windows, origins = _windows(panel, places, notes)
    horizon, readout = check_horizon(places.ahead.max() + 1), names.readout_of(forecasters)
    cells, numbers = origins * horizon + places.ahead, {}
    for name in {*(c for own in forecasters.values() for c in own.values()), table.find(CALL)}:
        if name is not None:
            numbers[name], remarks = parse_numbers(table, name, decimal)
            notes += remarks

    forecasts: dict[str, Forecasts] = {}
    for model, rows in _by_model(table, keys):
        rows = _latest(places, cells, rows, panel, notes)
        for owner, own in forecasters.items():
            size = len(windows) * horizon * (len(forecasts) + 1) * len(readout.names)
            check_size(size, 2 * MAX_ROWS, "values (cutoffs times steps times columns)")
            name = (
                owner if model is None else model if len(forecasters) == 1 else f"{model} {owner}"
            )
            given = {key: numbers[column][rows] for key, column in own.items()}
            if calls := np.isnan(given[POINT]).all() and CALL in numbers:
                given[POINT] = np.sign(numbers[CALL][rows])
            if np.isnan(given[POINT]).all():
                notes.append(f"Skipped {quoted(name)}, which has no forecasts.")
            else:
                made = _scattered(given, cells[rows], (len(windows), horizon), readout)
                forecasts[name] = replace(made, direction_only=bool(calls))
    if not forecasts:
        raise InputError("Every forecast is blank.")
    return Past(windows, readout, forecasts, list(dict.fromkeys(notes)))


def _scattered(
    given: dict[str, Floats], cells: Ints, shape: tuple[int, int], readout: Readout
) -> Forecasts:
    """Put a forecaster's columns in their cells. Each quantile is stored in one stretch."""
    keys = readout.names if len(given) > 1 else [POINT]
    values = np.full((len(keys), *shape), np.nan)
    for key, column in given.items():
        values[keys.index(key)].put(cells, column)
    points = Forecasts.of_points(values[0], readout)
    return replace(points, quantiles=values[1:].transpose(1, 2, 0)) if len(given) > 1 else points


def _by_model(table: Table, keys: Keys) -> Iterator[tuple[str | None, Ints]]:
    """Yield the name and rows of each model in a long table, in the order of first mention."""
    if keys.model is None:
        yield None, np.arange(table.frame.height)
        return
    (models,) = read_ids(table, [keys.model])
    for model in models.unique(maintain_order=True):
        yield str(model), np.flatnonzero(models == model)


def _latest(places: Places, cells: Ints, rows: Ints, panel: Panel, notes: list[str]) -> Ints:
    """Keep one of these rows for each cell: the last issued. Refuse rows that repeat."""
    if np.bincount(cells[rows]).max() == 1:
        return rows
    rows = rows[np.lexsort((places.issued[rows], cells[rows]))]
    shared = np.diff(cells[rows]) == 0
    if (repeated := shared & (np.diff(places.issued[rows]) == 0)).any():
        pair = rows[repeated.argmax() :][:2]
        series, cutoff = places.series[pair[0]], places.cutoffs[pair[0]]
        time = panel.calendar.text(series, cutoff + 1 + places.ahead[pair[0]])
        raise InputError(
            f"{places.table.where(pair).capitalize()} both forecast {time}"
            f"{in_series(panel, series)} from one cutoff; delete one, tell them apart in a column "
            f"named model, or name the cutoffs with {option('cutoff')}."
        )
    notes.append("Of forecasts whose cutoffs fall within one period, the last is scored.")
    return rows[np.append(~shared, True)]


def _windows(panel: Panel, places: Places, notes: list[str]) -> tuple[Windows, Ints]:
    """Return a window for each series and cutoff, and the window of each row."""
    lowest = places.cutoffs.min()
    span = places.cutoffs.max() - lowest + 1
    keys = places.series * span + places.cutoffs - lowest
    heads = np.flatnonzero(np.diff(keys, prepend=-1))
    distinct, which = np.unique(keys[heads], return_inverse=True)
    series, stops = distinct // span, distinct % span + lowest + 1
    kept, firsts, series = np.unique(series, return_index=True, return_inverse=True)
    if unused := len(panel) - len(kept) - len(panel.problems):
        notes.append(f"There are no forecasts to score for {count(unused, 'series')}.")
    blanks = np.maximum(1 - stops[firsts], 0)
    panel = panel.take(np.append(kept, list(panel.problems)))
    check_size(int(blanks.sum()), MAX_GAPS, "periods between cutoffs and the first actual values")
    panel = starting_at(panel, -np.pad(blanks, (0, len(panel) - len(kept))))
    windows = Windows.from_start(panel, series, stops + blanks[series])
    return windows, np.repeat(which, np.diff(heads, append=len(keys)))


def _disagreement(places: Places, stated: Floats, panel: Panel) -> list[str]:
    """Say if the table's own actual values are not those that are scored."""
    positions = places.cutoffs + 1 + places.ahead
    inside = (positions >= 0) & (positions < panel.lengths[places.series])
    actual = panel.values[np.where(inside, panel.offsets[places.series] + positions, 0)]
    if not (differs := inside & (np.abs(stated - actual) > _AGREE * np.abs(actual))).any():
        return []
    return [
        f"In {count(int(differs.sum()), 'row')} the table's own actual value is not the one that "
        f"is scored, first in {places.table.where(int(differs.argmax()))}."
    ]
