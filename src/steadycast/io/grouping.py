"""Combine rows into longer periods, of which only the whole ones count."""

from dataclasses import dataclass, replace

import numpy as np

from steadycast.arrays import Bools, Ints, equal_runs
from steadycast.core.time.frequency import Frequency
from steadycast.core.time.intake import Survey
from steadycast.core.time.moments import stamp_text
from steadycast.io.assembly import snap_to_periods
from steadycast.io.bounds import Bounds, first_from
from steadycast.io.notes import Notes
from steadycast.io.rows import Rows, settle_repeats
from steadycast.io.survey import latest_of
from steadycast.io.time.edges import Rhythm
from steadycast.io.time.runs import Runs
from steadycast.wording import count

# Of the rows that are due in a period. A week of business days may lose two to holidays.
_FEWEST_FOR_A_SUM, _FEWEST_UNREMARKED = 0.6, 0.9


@dataclass(frozen=True)
class Grouping:
    """Rows, and the period that each belongs to. The arrays have an entry per series."""

    rows: Rows
    period: Frequency
    first: Ints  # the first whole period
    last: Ints
    present: Ints | None  # the last whole period by `as_of`
    rhythm: Rhythm | None  # of each series' own rows, unless absent rows are zeros

    @classmethod
    def of_export(cls, rows: Rows, period: Frequency, bounds: Bounds, survey: Survey) -> "Grouping":
        """All series share the export's rhythm and edges."""
        days = Runs.single(survey.moments).days()
        rhythm = Rhythm.of(latest_of(survey), days, period, survey.shows_transactions)
        ends = survey.moments.take(slice(0, 1)), survey.moments.take(slice(-1, None))
        first, last = (e.repeat(rows.n_series) for e in rhythm.whole(period, *ends, bounds.start))
        if bounds.stop is None:
            return cls(rows, period, first, last, None, None)
        last[:] = rhythm.whole_by(period, bounds.stop)
        return cls(rows, period, first, last, last, None)

    @classmethod
    def of_each(cls, rows: Rows, period: Frequency, bounds: Bounds, aggregate: str) -> "Grouping":
        """Each series has its own edges."""
        times = rows.distinct()
        rhythm = Rhythm.of(times, times.days(), period, False)
        firsts, lasts = (rows.moments.take(ends) for ends in rows.known_ends())
        first, last = rhythm.whole(period, firsts, lasts, None)
        if aggregate != "sum":  # Nothing says that a reading taken now and then is missing.
            first = np.where(rhythm.regular, first, period.period_of(firsts.wall))
            last = np.where(rhythm.regular, last, period.period_of(lasts.wall))
        present = None
        if bounds.stop is not None:
            present = rhythm.whole_by(period, bounds.stop)
            last = np.where(period.period_of(lasts.wall) >= present, present, last)
        return cls(rows, period, first, last, present, rhythm)

    def beyond(self) -> tuple[Bools, Bools]:
        """Mark the rows before their series' whole periods, and those after."""
        periods, runs = self.period.period_of(self.rows.wall), self.rows
        late = periods > runs.spread(self.last)
        return (periods < runs.spread(self.first)) & ~late, late

    def combined(self, kept: Bools, chosen: Bools, aggregate: str, notes: Notes) -> Rows:
        """Return the kept rows, with one for each period in the chosen series."""
        rows = self.rows
        if aggregate == "sum" and self.rhythm is not None:
            rows = self._without_thin_sums(self.rhythm, kept & rows.spread(chosen), notes)
        rows = snap_to_periods(rows, chosen, self.period).keep(kept)
        combined = settle_repeats(rows, aggregate, [])
        notes.tell(
            f"Combined {count(len(rows), 'row')} into {count(len(combined), 'period')} "
            f"({self.period.name}) with the {aggregate}."
        )
        return combined

    def _without_thin_sums(self, rhythm: Rhythm, counted: Bools, notes: Notes) -> Rows:
        """Blank the periods that lack so many of their rows that a sum would mislead."""
        rows, period = self.rows, self.period
        series, periods = rows.series, period.period_of(rows.wall)
        groups = Runs(rows.moments, equal_runs(rows.groups(periods)))
        heads, known = groups.starts, groups.count(~rows.blank)
        series = series[heads]
        starts, stops = (
            first_from(rhythm.calendar, series, period.start_of(periods[heads] + later))
            for later in (0, 1)
        )
        judged = counted[heads] & rhythm.regular[series] & (known > 0)
        # A history of whole periods, each stamped with its start, may come before finer rows.
        is_part = rows.wall != period.start_of(periods)
        parts = np.cumsum(is_part)
        judged &= parts[groups.lasts] > (parts - is_part)[rows.starts[series]]
        thin = judged & (known < _FEWEST_FOR_A_SUM * (stops - starts))
        short = judged & ~thin & (known < _FEWEST_UNREMARKED * (stops - starts))
        for found, fate in ((thin, "Made gaps of"), (short, "Summed what there is of")):
            if found.any():
                notes.warn(
                    f"{fate} {count(found.sum(), 'period')} with rows absent or blank, such "
                    f"as that of {rows.label(heads[found.argmax()])}; if an absent row means "
                    "zero, give missing='zero' (--missing zero)."
                )
        blanked = np.where(groups.spread(thin), np.nan, rows.columns[0])
        return replace(rows, columns=[blanked, *rows.columns[1:]])

    def name(self, cut: Bools) -> str:
        """Name the periods of these rows, and count the rows."""
        periods = np.unique(self.period.period_of(self.rows.wall[cut]))
        start = stamp_text(self.period.start_of(periods)[0], self.rows.moments.kind)
        which = f"from {start}" if len(periods) == 1 else "of each series"
        return f"{which} ({count(cut.sum(), 'row')})"
