"""The one scorer of past forecasts. A measure has an entry for each series of a record, or NaN."""

import numpy as np

from steadycast.arrays import PRECISION, ROUNDING, Bools, Floats, run_sums
from steadycast.evaluation.record import Record
from steadycast.evaluation.rules import NAIVE
from steadycast.evaluation.significance import diebold_mariano, pesaran_timmermann
from steadycast.evaluation.thresholds import SIGNIFICANCE

Scores = dict[str, Floats]

EVERY_STEP = slice(None)


def score_columns(levels: tuple[float, ...]) -> dict[str, type]:
    """Return the measures that tables show, in order, with their types."""
    return {
        "n_forecasts": int,
        **dict.fromkeys(["mae", "rmse", "mape", "smape", "mase", "direction"], float),
        "n_calls": int,
        **dict.fromkeys(["direction_p", "vs_naive_p"], float),
        **{f"coverage_{level}": float for level in levels},
        **dict.fromkeys(["bias", "wape", "quantile_loss", "vs_baseline_p"], float),
    }


def score(record: Record, name: str, baseline: Floats, steps: slice = EVERY_STEP) -> Scores:
    """Score one forecaster over these steps ahead, which count from 0.

    Besides the tables' columns there are `n_tested`, the number of calls behind `direction_p`, and
    the sums behind `bias` and `wape`.
    """
    forecasts = record[name]
    scored = record.scored[:, steps] & ~np.isnan(forecasts.point[:, steps])
    actual, point = record.actual[:, steps], forecasts.point[:, steps]
    n = _total(record, scored, True)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        excess = forecasts.values[:, steps] - actual
        error, size = np.abs(excess), np.abs(actual)
        losses = {
            "mae": error,
            "rmse": error**2,
            "mape": 100 * error / size,
            "smape": np.where(error == 0, 0.0, 200 * error / (size + np.abs(point))),
        }
        scores = {key: _total(record, scored, loss) / n for key, loss in losses.items()}
        scores["rmse"] = np.sqrt(scores["rmse"])
        scalable = scored & ~np.isnan(record.scale[:, None])
        scaled = _total(record, scalable, error / record.scale[:, None])
        scores["mase"] = scaled / _total(record, scalable, True)
        sums = {"sum_excess": excess, "sum_actual": actual, "sum_error": error, "sum_size": size}
        scores |= {key: _total(record, scored, values) for key, values in sums.items()}
        scores["bias"] = scores["sum_excess"] / scores["sum_actual"]
        scores["wape"] = scores["sum_error"] / scores["sum_size"]
        scores |= _direction(record, name, steps)
        scores["vs_naive_p"] = versus(record, name, record[NAIVE].point, steps)
        scores["vs_baseline_p"] = versus(record, name, baseline, steps)
        for level in record.levels:
            scores[f"coverage_{level}"] = record.means(covered(record, name, level, steps))
        scores["quantile_loss"] = record.means(pinball(record, name, steps))
    return {"n_forecasts": n} | {k: np.where(np.isinf(v), np.nan, v) for k, v in scores.items()}


def rmse_of(record: Record, point: Floats) -> Floats:
    """Return the RMSE of (origins, horizon) forecasts; NaN if they lack one that is comparable."""
    with np.errstate(invalid="ignore", over="ignore"):
        squares = _total(record, record.comparable, (record.actual - point) ** 2)
        return np.sqrt(squares / _total(record, record.comparable, True))


def versus(record: Record, name: str, theirs: Floats, steps: slice = EVERY_STEP) -> Floats:
    """Return the p-value that a forecaster's squared errors are smaller than theirs.

    One minus it is the p-value that they are larger.
    """
    if record[name].direction_only:
        return np.full(len(record.series), np.nan)

    actual = np.where(record.comparable[:, steps], record.actual[:, steps], np.nan)
    extra = extra_loss(actual, record[name].point[:, steps], theirs[:, steps])
    return diebold_mariano(extra, record.offsets, record.overlap(steps.stop))


def extra_loss(actual: Floats, ours: Floats, theirs: Floats) -> Floats:
    """Return by how much each origin's squared errors exceed theirs; NaN if none is scored."""
    scored = ~np.isnan(actual)
    with np.errstate(invalid="ignore", over="ignore"):
        differs = scored & (np.abs(ours - theirs) > PRECISION * np.abs(theirs))
        extra = np.where(differs, (actual - ours) ** 2 - (actual - theirs) ** 2, 0.0)
        # Step by step, so that the longer horizons of other series cannot change the rounding.
        return np.where(scored.any(axis=1), extra.cumsum(axis=1)[:, -1], np.nan)


def covered(record: Record, name: str, level: float, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): 1 where the interval held the actual value, 0 where it missed.

    It is NaN where there is no interval or nothing to score.
    """
    low, high = (record.column(name, f"{end}_{level}")[:, steps] for end in ("lo", "hi"))
    actual = record.actual[:, steps]
    slack = PRECISION * np.abs(actual)
    held = (low - slack <= actual) & (actual <= high + slack)
    return np.where(record.scored[:, steps] & ~np.isnan(low + high), held, np.nan)


def pinball(record: Record, name: str, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): the mean pinball loss over the quantiles that a forecast has."""
    actual = np.where(record.scored[:, steps], record.actual[:, steps], np.nan)
    total, counts = np.zeros((2, *actual.shape))
    for column, share in record.readout.probabilities.items():
        shortfall = actual - record.column(name, column)[:, steps]
        if (known := ~np.isnan(shortfall)).any():
            total += np.where(known, np.maximum(share * shortfall, (share - 1) * shortfall), 0.0)
            counts += known
    return total / np.where(counts > 0, counts, np.nan)


def calls_of(record: Record, name: str, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): 1 where a forecaster foresaw a rise, -1 a fall, and 0 neither."""
    forecasts = record[name]
    point = forecasts.point[:, steps]
    return point if forecasts.direction_only else _moves(record, point)


def _moves(record: Record, values: Floats) -> Floats:
    change = values - record.last
    size = np.fmax(np.abs(record.last), record.scale[:, None])
    return np.where(np.abs(change) > ROUNDING * size, np.sign(change), 0.0)


def _direction(record: Record, name: str, steps: slice) -> Scores:
    scored = record.scored[:, steps] & ~np.isnan(record[name].point[:, steps])
    moves = np.where(scored, _moves(record, record.actual[:, steps]), 0.0)
    calls, moved = calls_of(record, name, steps), moves != 0
    overlap = record.overlap(steps.stop)
    p, tested = pesaran_timmermann(calls[:, -1], moves[:, -1], record.offsets, overlap)
    return {
        "direction": _total(record, moved, (1 + calls * moves) / 2) / _total(record, moved, True),
        "n_calls": _total(record, moved, calls != 0),
        "direction_p": p,
        "n_tested": tested,
    }


def _total(record: Record, where: Bools, values: np.ndarray | float) -> Floats:
    cells = where if values is True else np.where(where, values, 0.0)
    return run_sums(cells.ravel(), record.offsets * where.shape[1])


def pool(scores: Scores) -> dict[str, float]:
    """Sum up one forecaster over a panel. Each series has equal weight, but in bias and WAPE.

    Series are seldom independent, so their tests are counted and not combined.
    """
    pooled = {"n_series": float(len(scores["n_forecasts"]))}
    for key, values in scores.items():
        if not (key.endswith("_p") or key.startswith("sum_") or key == "n_tested"):
            known = values[~np.isnan(values)]
            summary = np.sum if key.startswith("n_") else np.mean
            pooled[key] = float(summary(known)) if len(known) else np.nan
    for key, part, whole in (("bias", "excess", "actual"), ("wape", "error", "size")):
        pooled[key] = float(scores[f"sum_{part}"].sum() / (scores[f"sum_{whole}"].sum() or np.nan))
    return pooled


def tally(ratios: Floats, p: Floats) -> dict[str, float]:
    """Sum up each series' ratio of two RMSEs, and the test of it."""
    known = ratios[~np.isnan(ratios)]
    counted = {
        "n_lower": known < 1 - ROUNDING,
        "n_tested": ~np.isnan(p),
        "n_better": p < SIGNIFICANCE,
        "n_worse": p > 1 - SIGNIFICANCE,
    }
    median = float(np.median(known)) if len(known) else np.nan
    return {"rmse_ratio": median} | {key: float(where.sum()) for key, where in counted.items()}
