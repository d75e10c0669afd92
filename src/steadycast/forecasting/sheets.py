"""The sheets of a workbook to plan in."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints, offsets_of, ranges, run_sums
from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.request import ALL
from steadycast.forecasting.spans import PERIODS, periods_of
from steadycast.io.bounds import on_wall
from steadycast.io.formats.workbook import MOST_COLUMNS, Sheet
from steadycast.io.table import free_name, texts
from steadycast.page.dates import periods_in_year

# A grid is mostly blank if the series' dates differ widely. It may be this large all the same.
_MOST_CELLS = 5_000_000
_SUMS = "total", "last year"  # the columns that follow the plan's periods


def plan_sheets(
    forecasts: Forecasts,
    table: pl.DataFrame,
    notes: Sequence[str],
    audited: Mapping[str, pl.Series] | None = None,
) -> dict[str, Sheet]:
    """Return the long table, series by periods for each of its numbers, failures and notes.

    `audited` has columns to set beside the plan, with a row for each series of the panel.
    """
    panel, time = forecasts.panel, forecasts.panel.time_name
    keys, periods = table.columns[: table.columns.index(time)], table[time].unique().sort()
    rows = len(forecasts.scenarios) * len(panel)
    failed = np.array(sorted(forecasts.failures | panel.problems), dtype=np.int64)
    if audited is None:
        status = np.where(np.isin(np.arange(len(panel)), failed), "no forecast", "not audited")
        audited = {"status": texts(status.tolist())}
        notes = [*notes, "For each series' status, write the workbook with steadycast audit."]
    width = len(keys) + len(periods) + len(_SUMS) + len(audited)
    grids = {}
    if width > MOST_COLUMNS or rows * len(periods) > _MOST_CELLS:
        notes = [*notes, f"{len(periods):,} periods are too many for sheets of series by periods."]
    else:
        grids = _grids(forecasts, table, keys, periods, failed, audited)
    said = pl.DataFrame({"note": notes}, {"note": pl.String})
    rest = {"failures": Sheet(forecasts.failed), "notes": Sheet(said)}
    return {"forecast": Sheet(table)} | grids | rest


def _grids(
    forecasts: Forecasts,
    table: pl.DataFrame,
    keys: list[str],
    periods: pl.Series,
    failed: Ints,
    about: Mapping[str, pl.Series],
) -> dict[str, Sheet]:
    """Lay out series by periods. The plan also has its totals, `about`, and the failed series."""
    panel, request = forecasts.panel, forecasts.request
    labels = table.select(keys) if keys else pl.DataFrame({"series": [panel.label(0)]})
    row = np.broadcast_to(labels.to_struct().rle_id().to_numpy(), table.height)
    labels = labels.unique(maintain_order=True)
    place = periods.search_sorted(table[panel.time_name]).to_numpy()
    _, order = forecasts.table_order()
    values = {"plan": table["forecast"].to_numpy(), "last year": _year_before(forecasts)[order]}
    sheets = {}
    ends = {name: table[name].to_numpy() for name in request.readout.names[1:]}
    for name, column in (values | ends).items():
        grid = np.full((len(periods), labels.height), np.nan)
        grid[place, row] = column
        cells = pl.DataFrame({f"<{i}>": period for i, period in enumerate(grid)})
        sheets[name] = Sheet(labels.hstack(cells.fill_nan(None)), periods, ALL)
    if np.isnan(values["last year"]).all():
        del sheets["last year"]

    offsets = offsets_of(np.bincount(row))
    sums = [run_sums(column, offsets) for column in values.values()]
    if request.total_by == "cumulative":
        sums = [column[offsets[1:] - 1] for column in values.values()]
    series = forecasts.series[order][offsets[:-1]]
    made = {n: pl.Series(x, nan_to_null=True) for n, x in zip(_SUMS, sums, strict=True)}
    made |= {name: column.gather(series) for name, column in about.items()}
    plan = sheets["plan"].frame.with_columns(**{free_name(n, keys): x for n, x in made.items()})
    if len(failed):
        lost = {free_name(name, keys): column.gather(failed) for name, column in about.items()}
        plan = pl.concat([plan, panel.table(failed, lost)], how="diagonal")
    return sheets | {"plan": Sheet(plan, periods, ALL, len(made))}


def _year_before(forecasts: Forecasts) -> Floats:
    """Return the actual value, or total, a year before each row of the forecasts; NaN if unknown.

    Days and weeks go back by whole weeks, to the same weekday, and longer totals by the calendar.
    """
    panel, series, total_by = forecasts.panel, forecasts.series, forecasts.request.total_by
    calendar, ends = panel.calendar, panel.lengths[series]
    year = np.array([periods_in_year(calendar.frequency(one)) for one in range(len(panel))])[series]
    starts, stops = forecasts.positions - year, forecasts.positions + 1 - year
    if period := PERIODS.get(total_by):
        first = pl.Series(
            periods_of(calendar, series, forecasts.positions, period), dtype=pl.Datetime
        )
        first = first.dt.offset_by("-52w" if total_by == "W" else "-1y")
        starts, stops = (
            calendar.first_from(
                series, on_wall(edge.to_physical().to_numpy(), calendar.kind, calendar.zone)
            )
            for edge in (first, first.dt.offset_by(period.interval))
        )
    elif total_by is not None:
        starts = ends - year
        stops = stops if total_by == "cumulative" else starts + forecasts.request.horizon
    known = (year > 0) & (starts >= 0) & (stops <= ends)
    lengths = np.where(known, stops - starts, 0)
    values = panel.values[ranges(panel.offsets[series] + starts, lengths)]
    return np.where(known, run_sums(values, offsets_of(lengths)), np.nan)
