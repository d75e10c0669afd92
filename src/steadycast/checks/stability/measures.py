"""How steady a path of fits is."""

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats, Ints, run_means, run_rms, run_sums
from steadycast.checks.stability.path import Path
from steadycast.evaluation.significance import diebold_mariano
from steadycast.evaluation.thresholds import SIGNIFICANCE

Measures = dict[str, np.ndarray]

# A distance of 0.1 residual standard deviations is 1% of the error variance.
SETTLED = 0.1
# The distance ends at zero by construction, so settling later than this share says nothing.
LATEST_SETTLING = 0.8
COUNTS = pl.col("settled_at", "structure_changes").cast(pl.Int64)


def measure(path: Path) -> Measures:
    """Return the columns of the summary, with one entry for each series of the path."""
    rmse = run_rms(path.actual - path.forecast, path.offsets)
    changed = path.structure != np.roll(path.structure, 1)
    changed[path.offsets[:-1]] = False
    sizes = path.importances.values
    agreement = rank_agreement(sizes, path.spread(sizes[path.finals]))
    selection = selection_consistency(~np.isnan(sizes), path.offsets, path.selectable[path.finals])
    return {
        "settled_at": settled_at(path),
        "structure_changes": np.where(
            path.has_coefficients, run_sums(changed, path.offsets), np.nan
        ),
        "selection_consistency": np.where(path.has_coefficients, selection, np.nan),
        "rank_consistency": run_means(agreement, path.offsets),
        "revision": run_rms(path.revision, path.offsets) / np.where(rmse > 0, rmse, np.nan),
        "rmse": rmse,
    }


def settled_at(path: Path) -> Floats:
    """Return the rows behind the first origin from which every fit is close to the final one."""
    places = np.arange(len(path.series))
    earliest = np.where(path.distance <= SETTLED, path.spread(path.offsets[:-1]), places + 1)
    origins = np.minimum(np.maximum.reduceat(earliest, path.offsets[:-1]), path.finals)
    rows = path.stops[origins]
    return np.where(rows <= LATEST_SETTLING * path.stops[path.finals], rows, np.nan)


def selection_consistency(chosen: Bools, offsets: Ints, selectable: Ints) -> Floats:
    """Return 1 if the fits of a run choose the same terms, down to 0 if they choose as by lot.

    `chosen` is (fits, terms), and `selectable` counts each run's terms, chosen or not.

    Nogueira, Sechidis and Brown (2018), JMLR 18.
    """
    fits, times = np.diff(offsets), run_sums(chosen, offsets)
    terms = np.maximum(selectable, np.count_nonzero(times, axis=1))
    # In whole counts, which sum exactly whatever terms the other runs add.
    scatter, total = (times * (fits[:, None] - times)).sum(axis=1), times.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        by_lot = total * (fits - total / terms) * (fits - 1) / fits
        return np.where(scatter > 0, np.maximum(1 - scatter / by_lot, 0), 1.0)


def rank_agreement(sizes: Floats, reference: Floats) -> Floats:
    """Return (1 + Spearman's correlation) / 2 for each row, over the terms present in either.

    A term that is absent from one of the two counts as zero there.
    """
    present = ~(np.isnan(sizes) & np.isnan(reference))
    a, b = _centred_ranks(sizes, present), _centred_ranks(reference, present)
    with np.errstate(invalid="ignore"):
        return (1 + (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))) / 2


def _centred_ranks(sizes: Floats, present: Bools) -> Floats:
    """Return twice each rank less twice their mean. Ties share their mean rank."""
    values = np.where(present, np.nan_to_num(sizes), np.nan)
    ranks = np.zeros(values.shape)
    for other in values.T[:, :, None]:
        ranks += values > other
        ranks -= values < other
    return ranks


def across_series(path: Path) -> dict[str, float | str]:
    """Tell how alike the final fits of the series are. Ranks are held against the mean ones."""
    final = path.take(path.finals)
    sizes, count = final.importances.values, len(final.series)
    chosen = ~np.isnan(sizes)
    typical = np.where(chosen.any(axis=0), np.nan_to_num(sizes).mean(axis=0), np.nan)
    everything, several = (
        np.array([0, count]),
        1.0 if count > 1 and path.has_coefficients else np.nan,
    )
    agreement = rank_agreement(sizes, np.broadcast_to(typical, sizes.shape))
    selection = selection_consistency(chosen, everything, final.selectable.max(keepdims=True))
    structures, counts = np.unique(final.structure, return_counts=True)
    return {
        "n_series": count,
        "selection_consistency": selection[0] * several,
        "rank_consistency": run_means(agreement, everything)[0] * several,
        "structure": structures[counts.argmax()],
        "structure_share": counts.max() / count,
    }


def rank_models(paths: list[Path]) -> Measures:
    """Return (models, series): whether a model is as accurate as the best, and the steadiest such.

    Those models are compared in pairs on the size of their revisions, when they settle and their
    changes of structure. The steadiest loses least often; revisions break a tie.
    """

    path = paths[0]
    measures = list(map(measure, paths))
    rmse, revision, settled, changes = (
        np.array([own[name] for own in measures])
        for name in ("rmse", "revision", "settled_at", "structure_changes")
    )
    best = np.nan_to_num(rmse, nan=np.inf).argmin(axis=0)
    losses = np.array([(own.actual - own.forecast) ** 2 for own in paths])
    excess = losses - losses[path.spread(best), np.arange(losses.shape[1])]
    p = np.array([diebold_mariano(-row, path.offsets, np.ones_like(best)) for row in excess])
    # An exact fit leaves the test no variance to work with, and needs no test.
    accurate = ~(p < SIGNIFICANCE) & ((rmse == 0) | (np.fmin.reduce(rmse) != 0))
    revised = np.nan_to_num(revision * rmse)
    flaws = np.array([revised, np.nan_to_num(settled, nan=np.inf), np.nan_to_num(changes)])
    if not path.can_freeze:  # Revisions are all that every model has.
        flaws = flaws[:1]
    defeats = ((flaws[:, :, None] > flaws[:, None]) & accurate).sum(axis=(0, 2))
    steadiest = np.lexsort((revised, defeats, ~accurate), axis=0)[0]
    return {
        "vs_best_p": p,
        "equally_accurate": accurate,
        "steadiest": np.arange(len(paths))[:, None] == steadiest,
    }
