"""The sheets of a workbook to plan in."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from steadycast.forecasting.forecasts import Forecasts
from steadycast.forecasting.request import ALL
from steadycast.io.formats.workbook import MOST_COLUMNS, Sheet

# A grid is mostly blank if the series' dates differ widely. It may be this large all the same.
_MOST_CELLS = 5_000_000


def plan_sheets(
    forecasts: Forecasts, table: pl.DataFrame, notes: Sequence[str]
) -> dict[str, Sheet]:
    """Return the long table, series by periods for each of its numbers, failures and notes."""
    time, names = forecasts.panel.time_name, forecasts.request.readout.names
    keys, periods = table.columns[: table.columns.index(time)], table[time].unique().sort()
    rows = len(forecasts.scenarios) * len(forecasts.panel)
    sheets = {"forecast": Sheet(table)}
    if len(keys) + len(periods) > MOST_COLUMNS or rows * len(periods) > _MOST_CELLS:
        notes = [*notes, f"{len(periods):,} periods are too many for sheets of series by periods."]
    else:
        labels = (
            table.select(keys) if keys else pl.DataFrame({"series": [forecasts.panel.label(0)]})
        )
        row = labels.to_struct().rle_id().to_numpy()
        labels = labels.unique(maintain_order=True)
        place = periods.search_sorted(table[time]).to_numpy()
        for name in names:
            grid = np.full((len(periods), labels.height), np.nan)
            grid[place, row] = table[name].to_numpy()
            cells = pl.DataFrame(grid, [f"<{i}>" for i in range(len(grid))], orient="col")
            frame = labels.hstack(cells.fill_nan(None))
            sheets["plan" if name == "forecast" else name] = Sheet(frame, periods, ALL)
    said = pl.DataFrame({"note": notes}, {"note": pl.String})
    return sheets | {"failures": Sheet(forecasts.failed), "notes": Sheet(said)}
