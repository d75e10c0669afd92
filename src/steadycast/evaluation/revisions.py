"""How much the forecast of one date moved from each cutoff to the next."""

import numpy as np

from steadycast.arrays import Ints, run_sums
from steadycast.evaluation.record import Record
from steadycast.evaluation.scores import rmse_of


def revisions_of(record: Record) -> dict[str, dict[str, np.ndarray]]:
    """Return each forecaster's measures, with an entry for each series."""
    earlier, found = earlier_cells(record), {}
    counts = run_sums((earlier >= 0).sum(axis=1), record.offsets).astype(np.int64)
    for name, each in record.forecasts.items():
        new = each.values
        old, rmse = np.append(new, np.nan)[earlier], rmse_of(record, new)
        gain = np.abs(record.actual - old) - np.abs(record.actual - new)
        found[name] = {
            "n_revisions": counts,
            "mean_revision": record.means(np.abs(new - old)),
            "revision": np.sqrt(record.means((new - old) ** 2)) / np.where(rmse > 0, rmse, np.nan),
            "improved": record.means(np.where(np.isnan(gain) | (new == old), np.nan, gain > 0)),
        }
    return found


def earlier_cells(record: Record) -> Ints:
    """Return (origins, horizon): the flat index of the last earlier forecast of its time, or -1."""
    cells = np.flatnonzero(record.made)
    cells = cells[np.argsort(record.targets.take(cells), kind="stable")]
    again = np.diff(record.targets.take(cells)) == 0
    earlier = np.full(record.made.shape, -1)
    earlier.put(cells[1:][again], cells[:-1][again])
    return earlier
