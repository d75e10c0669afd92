"""How well the sum of a panel's series was forecast in the past."""

import numpy as np
import polars as pl

from steadycast.arrays import places
from steadycast.checks.case import Case


def past_totals(case: Case) -> list[pl.DataFrame]:
    """Sum the series' past errors and values by time, with whole forecasts laid end to end."""
    if (trial := case.trial) is None:
        return []
    between = places(np.diff(trial.offsets)) % trial.spread(trial.overlap(case.horizon)) > 0
    origins, ahead = np.nonzero(trial.scored)
    series, positions = trial.windows.series[origins], trial.windows.stops[origins] + ahead
    cells = {
        "series": series,
        "time": trial.panel.calendar.stamps(series, positions),
        "error": case.errors[trial.scored],
        "actual": trial.actual[trial.scored],
    }
    once = pl.DataFrame(cells)[np.argsort(between[origins], kind="stable")]
    once = once.unique(["series", "time"], keep="first", maintain_order=True)
    return [once.group_by("time").agg(pl.sum("error", "actual"), pl.len())]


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
