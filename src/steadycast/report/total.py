"""How well the sum of a panel's series was forecast in the past."""

import numpy as np
import polars as pl

from steadycast.arrays import Floats
from steadycast.checks.backtest.trial import Trial


def past_totals(trial: Trial, errors: Floats) -> pl.DataFrame:
    """Sum the series' past errors and values by time, with whole forecasts laid end to end."""
    shown = origins, _ = trial.end_to_end()
    times = trial.panel.calendar.stamps(trial.windows.series[origins], trial.positions[shown])
    cells = pl.DataFrame({"time": times, "error": errors[shown], "actual": trial.actual[shown]})
    return cells.drop_nans().group_by("time").agg(pl.sum("error", "actual"), pl.len())


def error_and_bias(totals: list[pl.DataFrame]) -> tuple[float, float] | None:
    """Return the total's errors, and by how much it ran too high, as shares of the total.

    Times at which few of the series were forecast say little of their total, and are left out.
    """
    if not totals:
        return None
    sums = pl.concat(totals).group_by("time").sum().filter(2 * pl.col("len") > pl.max("len"))
    errors, actual = sums.sort("time").select("error", "actual").to_numpy().T
    if (whole := actual.sum()) <= 0:
        return None
    return np.abs(errors).sum() / whole, -errors.sum() / whole
