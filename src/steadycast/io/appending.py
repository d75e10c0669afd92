"""New rows for a panel: they join those that it was read from, and all are read again."""

from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from steadycast.arrays import Ints
from steadycast.core.panel import Panel, as_floats
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.moments import moments_of
from steadycast.errors import InputError
from steadycast.io.absent import as_far_as_covered, note_absent
from steadycast.io.assembly import find_calendar
from steadycast.io.bounds import Bounds, bounds_of, within
from steadycast.io.held import rows_of
from steadycast.io.matching import grouping_of, owners_of, series_of
from steadycast.io.merging import merge_lines, merge_values
from steadycast.io.new_rows import parse_new
from steadycast.io.notes import Notes
from steadycast.io.options import DataOptions, frequency_of, remembered
from steadycast.io.periods import to_panel
from steadycast.io.present import NOTHING_BY_AS_OF, lengths_before, resized
from steadycast.io.rows import Rows, merge_rows, settle_repeats
from steadycast.io.source import check_options, is_array, naming
from steadycast.io.survey import note_hole, survey_rows
from steadycast.io.table import quoted, quoted_list
from steadycast.io.time.inference import IRREGULAR
from steadycast.io.weeks import renumbered
from steadycast.parallel import refuse_after_fork
from steadycast.wording import count

_FROM_ROWS = (
    *("values", "offsets", "regressors", "has_row", "ids", "problems"),
    *("transactions", "takes_new", "survey", "held", "bounds", "long_years"),
)


class Appended(NamedTuple):
    panel: Panel
    places: Ints  # the index that each old series has now, or -1
    cautions: list[str]  # those of the panel's notes that Python should warn of


def append_rows(
    panel: Panel,
    new_rows: Any,
    revise: bool = False,
    partial: bool = False,
    **options: Unpack[DataOptions],
) -> Appended:
    """Return the panel that the old rows and the new would give if they were read together.

    Only with `revise` may a row contradict an old one. With `partial`, the series that the new
    rows do not name stay where they were. An array continues a lone series.
    """
    refuse_after_fork()
    check_options(options)
    notes = Notes()
    given = {key: value for key, value in options.items() if value is not None}
    with naming(new_rows):
        if is_array(new_rows):
            grown = _continued(panel, new_rows)
        else:
            grown = _read_again(
                panel, *parse_new(panel, new_rows, given, notes), revise, partial, notes
            )
    places = series_of(grown, panel.id_columns)
    if newcomers := [grown.label(new) for new in np.setdiff1d(np.arange(len(grown)), places)]:
        notes.warn(f"Added {count(len(newcomers), 'new series')}: {quoted_list(newcomers)}.")
    added = np.count_nonzero(~np.isnan(grown.values)) - np.count_nonzero(~np.isnan(panel.values))
    description = f"{'Removed' if added < 0 else 'Added'} {count(abs(int(added)), 'value')}."
    grown = replace(grown, description=description, notes=tuple(notes.all))
    return Appended(grown, places, [note for note in notes.cautions if note not in panel.notes])


def _continued(panel: Panel, array: Any) -> Panel:
    if len(panel) > 1 or panel.regressor_names:
        raise InputError("An array can only continue one series without regressors; give a table.")
    values = as_floats(array, "new_rows").reshape(-1)
    grown = resized(panel, panel.lengths + len(values))
    has_row = np.append(panel.rows_given, np.ones(len(values), dtype=bool))
    values = np.append(panel.values, values)
    return replace(grown, values=values, has_row=has_row, held=None, bounds=(panel.bounds[0], None))


def _read_again(
    old: Panel,
    new: Rows,
    options: DataOptions,
    padded: bool,
    revise: bool,
    partial: bool,
    notes: Notes,
) -> Panel:
    asked = bounds_of(options, new.moments)
    stored = renumbered(replace(rows_of(old), long_years=old.long_years), new.long_years)
    if asked.stop is not None:
        late = stored.wall >= asked.stop
        if partial:
            late &= stored.spread(np.isin(owners_of(old, stored), owners_of(old, new)))
        if late.any():
            notes.warn(f"Left out {count(late.sum(), 'row')} after as_of that the model had.")
        stored = stored.keep(~late)
    all_new, new = new, within(new, asked, notes.all)
    if not len(new) and (asked.stop is None or not len(stored)):
        raise InputError("No row lies between since and as_of.")
    given = frequency_of(options)
    names = [old.target_name, *old.regressor_names]
    if not (len(new) and len(stored)):
        rows = new if len(new) else stored
    elif options.get("aggregate"):
        rows = merge_lines(old, stored, new, grouping_of(old, options), revise, notes)
    else:
        new = settle_repeats(_on_own_stamps(old, stored, new, given), None, notes.all)
        rows = merge_values(stored, new, names, revise, notes)
    if old.transactions and old.survey and len(new):
        note_hole(old.survey, new.wall.min(), notes)

    # An `as_of` holds until a row passes it. That of a partial export is not the others'.
    start, stop = old.bounds
    after = int(rows.wall.max()) + 1
    if asked.stop is not None:
        stop = max(asked.stop, after, stop or after) if partial else asked.stop
    bounds = Bounds(start, stop if stop is not None and stop >= after else None)
    if old.survey and old.survey.repeats and not len(rows.repeats()):  # Only their sums are stored.
        survey = survey_rows(rows)
        options = options | {"survey": survey and replace(survey, repeats=True)}
    panel = _like(old, to_panel(rows, names, given, options, padded, notes, bounds), options)

    before = _lengths_before(old, panel, asked.stop is not None)
    named = np.isin(np.arange(len(panel)), owners_of(panel, all_new))
    if partial:
        return as_far_as_covered(panel, before, named, asked.stop, new)
    if panel.transactions:
        absent = ~named & (before > 0) & (panel.lengths > before)
        note_absent(panel, rows, new, absent, asked.stop is not None, notes)
    return panel


def _lengths_before(old: Panel, panel: Panel, may_end: bool) -> Ints:
    """Count the periods up to where each series ended. Refuse to lose one to a faulty row."""
    places = series_of(panel, old.id_columns)
    kept = np.flatnonzero((places >= 0) & (old.lengths > 0))
    for series in np.intersect1d(places[kept], list(panel.problems)).tolist():
        if not (may_end and panel.problems[series] == NOTHING_BY_AS_OF):
            raise InputError(f"Series {quoted(panel.label(series))}: {panel.problems[series]}.")
    everyone = np.arange(len(panel))
    ends = panel.calendar.wall(everyone, np.zeros_like(everyone))
    ends[places[kept]] = old.calendar.wall(kept, old.lengths[kept])
    return lengths_before(panel, ends)


def _on_own_stamps(panel: Panel, stored: Rows, new: Rows, given: Frequency | None) -> Rows:
    """Let any day of a month stand for the month, where the times as written have no calendar."""
    calendar, series = panel.calendar, new.spread(owners_of(panel, new))
    series[series < 0] = panel.lengths.argmax()
    positions, matches = calendar.match(series, new.moments)
    due = moments_of(calendar.times(series, positions * matches))
    moved = matches & (due.instant != new.instant) & (panel.lengths[series] > 0)
    if not moved.any():
        return new
    rows, is_new = merge_rows(stored, new)
    irregular = find_calendar(rows.distinct(), given)[1] == IRREGULAR
    return new.moved(moved & rows.spread(irregular)[is_new], due)


def _like(old: Panel, panel: Panel, options: DataOptions) -> Panel:
    """Return the new panel, with what the first reading found in the table and not in its rows."""
    types, calendar = dict(old.column_types), panel.calendar
    for key in panel.id_columns:
        if (categories := (types.get(key.name) or {}).get("categories")) is not None:
            added = sorted(set(key) - set(categories))
            types[key.name] = types[key.name] | {"categories": [*categories, *added]}
    if calendar.kind != old.calendar.kind:
        types.pop(old.time_name, None)
    if calendar.kind == "number" and options.get("freq") is None:  # An array's were given.
        calendar = replace(calendar, seasons=old.calendar.seasons[:1].repeat(len(panel), axis=0))
    return replace(
        old,
        **{name: getattr(panel, name) for name in _FROM_ROWS},
        calendar=calendar,
        column_types=types,
        options=old.options | remembered(options, "aggregate", "missing"),
    )
