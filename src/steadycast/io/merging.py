"""Put new values into a panel: those of its own series, and whole new series."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import Calendar
from steadycast.errors import InputError
from steadycast.io.assembly import assemble, find_calendar
from steadycast.io.matching import Placed, in_series, off_calendar
from steadycast.io.notes import Notes
from steadycast.io.present import resized
from steadycast.io.rows import Rows
from steadycast.io.table import quoted
from steadycast.io.time.inference import EXACT, IRREGULAR, MIN_ROWS_NEAR, frequencies_of
from steadycast.wording import count

# Text and single precision round a value differently, without changing it.
_ROUNDING = 1e-7


def merged(panel: Panel, new: Placed, revise: bool, notes: Notes) -> Panel:
    """Return the panel with these values. A blank never replaces a known one."""
    lengths = panel.lengths.copy()
    np.maximum.at(lengths, new.series, new.positions + 1)
    grown = resized(panel, lengths, np.bincount(new.series, minlength=len(panel)))
    places = grown.offsets[new.series] + new.positions
    before = np.column_stack([grown.values[places], grown.regressors[places]])
    known = ~np.isnan(before) & ~np.isnan(new.values)
    clash = known & ~np.isclose(before, new.values, rtol=_ROUNDING, atol=0)
    if clash.any() and not revise:
        row, column = np.argwhere(clash)[0]
        series, name = new.series[row], (panel.target_name, *panel.regressor_names)[column]
        raise InputError(
            f"{quoted(name)} at {panel.calendar.text(series, new.positions[row])}"
            f"{in_series(panel, series)} was {before[row, column]:.10g}, and is now "
            f"{new.values[row, column]:.10g}; to correct the past, give all the rows of that "
            "period and revise=True (--revise)."
        )
    if clash.any():
        revised = count(len(np.unique(new.series[clash.any(axis=1)])), "series")
        notes.tell(f"Revised {count(int(clash.sum()), 'value')} in {revised}.")
    both = np.where(np.isnan(before) | clash, new.values, before)
    values, regressors = grown.values.copy(), grown.regressors.copy()
    values[places], regressors[places] = both[:, 0], both[:, 1:]
    has_row = grown.rows_given.copy()
    has_row[places] = True
    calendar = panel.calendar
    if calendar.moved is not None and new.moments is not None:
        stamps = calendar.own_stamps(new.series, new.moments)
        calendar = calendar.with_moved(new.series, new.positions, stamps)
    return replace(grown, values=values, regressors=regressors, calendar=calendar, has_row=has_row)


def with_newcomers(panel: Panel, rows: Rows, sparse: bool) -> Panel:
    """Return the panel followed by series that it does not have."""
    calendar, fit = _calendar_for(panel, rows, sparse)
    names = [panel.target_name, *panel.regressor_names]
    return replace(
        panel.joined(assemble(rows, calendar, fit, names, False, sparse)), takes_new=True
    )


def _calendar_for(panel: Panel, rows: Rows, sparse: bool) -> tuple[Calendar, Ints]:
    """Give new series the panel's commonest calendar, unless their rows show another."""
    usable = np.flatnonzero(panel.lengths)
    frequencies, places = frequencies_of(panel.calendar.grids[usable])
    common = int(np.bincount(places).argmax())
    model = usable[np.argmax(places == common)]
    fitting = ~off_calendar(panel, rows, np.full(rows.n_series, model))
    own, fit = find_calendar(rows.runs, None)
    others, places = frequencies_of(own.grids)
    differs: Bools = np.array([other != frequencies[common] for other in others])[places]
    shows_own = differs & (fit != IRREGULAR) & (rows.runs.lengths >= MIN_ROWS_NEAR) & (not sparse)
    borrows = fitting & ~shows_own
    both = replace(panel.calendar, moved=None).take(np.array([model])).joined(own)
    return both.take(np.where(borrows, 0, np.arange(1, len(both)))), np.where(borrows, EXACT, fit)


def in_order_of_ids(panel: Panel) -> tuple[Panel, Ints]:
    """Return the panel sorted by id, and the index that each of its series has there."""
    ids = pl.DataFrame([key.alias(str(place)) for place, key in enumerate(panel.id_columns)])
    order = ids.select(pl.arg_sort_by(ids.columns)).to_series().to_numpy()
    types = {**panel.column_types}
    for key in panel.id_columns:
        if (categories := (types.get(key.name) or {}).get("categories")) is not None:
            added = sorted(set(key) - set(categories))
            types[key.name] = types[key.name] | {"categories": [*categories, *added]}
    return replace(panel.take(order), column_types=types), np.argsort(order)
