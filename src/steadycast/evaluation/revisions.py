"""How much the forecast of one date moved from each cutoff to the next."""

import numpy as np

from steadycast.arrays import Floats, offsets_of, run_means, run_rms
from steadycast.evaluation.record import Record
from steadycast.evaluation.scores import rmse_of


def revisions_of(record: Record) -> dict[str, dict[str, np.ndarray]]:
    """Return each forecaster's measures, with an entry for each series."""
    origins, ahead = np.nonzero(record.made)
    places = record.spread(np.arange(len(record.series)))[origins]
    stops = record.windows.stops
    dates = places * (stops.max() + record.horizon) + stops[origins] + ahead
    order = np.argsort(dates, kind="stable")
    again = np.flatnonzero(np.diff(dates[order]) == 0)
    cells = (origins * record.horizon + ahead)[order]
    earlier, later = cells[again], cells[again + 1]
    counts = np.bincount(places[order[again]], minlength=len(record.series))
    offsets, actual = offsets_of(counts), record.actual.ravel()[later]

    def measures(point: Floats) -> dict[str, np.ndarray]:
        old, new, rmse = point.ravel()[earlier], point.ravel()[later], rmse_of(record, point)
        gain = np.abs(actual - old) - np.abs(actual - new)
        closer = np.where(np.isnan(gain) | (new == old), np.nan, gain > 0)
        return {
            "n_revisions": counts,
            "mean_revision": run_means(np.abs(new - old), offsets),
            "revision": run_rms(new - old, offsets) / np.where(rmse > 0, rmse, np.nan),
            "improved": run_means(closer, offsets),
        }

    return {
        name: measures(each.point * np.nan if each.direction_only else each.point)
        for name, each in record.forecasts.items()
    }
