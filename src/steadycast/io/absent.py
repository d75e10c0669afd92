"""The series that an update does not name: they sold nothing, or the export is partial."""

import numpy as np

from steadycast.arrays import Bools, Ints
from steadycast.core.panel import Panel
from steadycast.core.time.calendar import UNIT
from steadycast.core.time.units import DAY, ELAPSED
from steadycast.errors import InputError
from steadycast.io.matching import owners_of
from steadycast.io.notes import Notes
from steadycast.io.present import lengths_as_of, lengths_before, resized
from steadycast.io.rows import Rows
from steadycast.io.table import option, quoted_list
from steadycast.wording import count

_STRETCHES = 8  # as long as the silence and just before it, which show what is usual
_A_SLIVER = 0.1  # of the quietest of them


def as_far_as_covered(
    panel: Panel, before: Ints, named: Bools, stop: int | None, new: Rows
) -> Panel:
    """Leave the other series at their lengths `before`, and end the named ones with the export."""
    covered, (_, common_stop) = panel.lengths, panel.bounds
    if panel.transactions and panel.survey:
        last = int(new.wall.max()) if stop is None else stop - 1
        if panel.calendar.kind != "number" and panel.calendar.grids[0, UNIT] < ELAPSED:
            last += DAY - 1 - last % DAY
        # Earlier updates of other series may go further. The period of their next row is open.
        later = panel.survey.wall[panel.survey.wall > last].tolist()
        if later or common_stop not in (None, stop):
            covered = np.maximum(lengths_before(panel, (later or [last + 1])[0] + 1) - 1, 1)
    elif stop is not None and stop != common_stop:
        covered = lengths_as_of(panel, stop)
    elif stop is None and common_stop is not None:
        covered = lengths_before(panel, int(new.wall.max()) + 1)
    lengths = np.maximum(before, np.where(named | (before == 0), covered, 0))
    return resized(panel, np.minimum(lengths, panel.lengths))


def note_absent(
    panel: Panel, rows: Rows, new: Rows, absent: Bools, is_sure: bool, notes: Notes
) -> None:
    """Count the series that moved on without a new row. Refuse if they hold most of the volume."""
    if not absent.any():
        return
    names = quoted_list(map(panel.label, np.flatnonzero(absent).tolist()))
    which = f"The new rows have nothing for {count(absent.sum(), 'series')} ({names})"
    leave = "if the export covers only the series that it names, give partial=True (--partial)"
    owners = owners_of(panel, rows)
    if not is_sure and (share := _usual_share(rows, new, absent[owners] & (owners >= 0))) > 0.5:
        raise InputError(
            f"{which}, and lack {share:.0%} of the usual volume; {leave}, or if they sold nothing, "
            f"give its last day as {option('as_of')}."
        )
    notes.warn(f"{which}, which count as unsold; {leave}.")


def _usual_share(rows: Rows, new: Rows, absent: Bools) -> float:
    """Return the share of the usual volume that is absent.

    A series counts by its chance of selling in each of two such stretches, since on any one day
    most of a range sells nothing.
    """
    wall, series = rows.wall, rows.series
    silent_since = wall[absent[series] | (wall < new.wall.min())].max()
    silence = wall.max() - silent_since
    if not silence:
        return 0.0
    ages = (silent_since - wall) // silence
    whole = np.clip(ages.max(), 1, _STRETCHES)
    recent = (ages >= 0) & (ages < whole) & ~rows.blank
    volumes = np.zeros((rows.n_series, whole))
    np.add.at(volumes, (series[recent], ages[recent]), np.abs(rows.columns[0][recent]))
    stretches, sold = volumes.sum(axis=0), np.nansum(np.abs(rows.columns[0][ages < 0]))
    if sold < _A_SLIVER * stretches.min():  # as of one small shop, which has the best sellers too
        return float(1 - sold / stretches.mean())
    missed = volumes[absent].sum(axis=1) @ (volumes[absent] > 0).mean(axis=1) ** 2
    return float(missed / stretches.sum()) if missed else 0.0
