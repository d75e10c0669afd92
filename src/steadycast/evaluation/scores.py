"""Score a record. Every measure is an array with one entry for each of its series, or NaN."""

import numpy as np

from steadycast.arrays import Bools, Floats, run_sums
from steadycast.evaluation.record import NAIVE, Record
from steadycast.evaluation.significance import SIGNIFICANCE, diebold_mariano, pesaran_timmermann

Scores = dict[str, Floats]

EVERY_STEP = slice(None)
ERRORS = ("mae", "rmse", "mape", "smape", "mase")

# A move smaller than this share of the series' size is no move.
_UNCHANGED = 1e-9
# Values this close differ only by rounding, which must not pass for a steady gain or a miss.
_ROUNDING = 1e-12


def score(record: Record, name: str, steps: slice = EVERY_STEP) -> Scores:
    """Score one model over these steps ahead, which count from 0.

    Besides the tables' columns there is `n_tested`, the number of calls behind `direction_p`.
    """
    forecasts, scored = record[name], record.scored[:, steps]
    actual, point = record.actual[:, steps], forecasts.point[:, steps]
    n = _total(record, scored, True)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        error = np.abs(actual - (np.nan if forecasts.direction_only else point))
        losses = (
            error,
            error**2,
            100 * error / np.abs(actual),
            np.where(error == 0, 0.0, 200 * error / (np.abs(actual) + np.abs(point))),
            error / record.scale[:, None],
        )
        scores = {
            key: _total(record, scored, loss) / n for key, loss in zip(ERRORS, losses, strict=True)
        }
        scores["rmse"] = np.sqrt(scores["rmse"])
        scores |= _direction(record, name, steps)
        scores["vs_naive_p"] = versus(record, name, NAIVE, steps)
        for level in record.levels:
            held = covered(record, name, level, steps)
            scores[f"coverage_{level}"] = _mean(record, held)
    return {"n_forecasts": n} | {k: np.where(np.isinf(v), np.nan, v) for k, v in scores.items()}


def versus(record: Record, name: str, baseline: str, steps: slice = EVERY_STEP) -> Floats:
    """Return the p-value that a model's squared errors are smaller than the baseline's.

    One minus it is the p-value that they are larger.
    """
    ours, theirs = record[name], record[baseline]
    if name == baseline or ours.direction_only or theirs.direction_only:
        return np.full(len(record.series), np.nan)
    actual, a, b = record.actual[:, steps], ours.point[:, steps], theirs.point[:, steps]
    scored = record.scored[:, steps]
    with np.errstate(invalid="ignore", over="ignore"):
        differs = scored & (np.abs(a - b) > _ROUNDING * np.abs(b))
        extra = np.where(differs, (actual - a) ** 2 - (actual - b) ** 2, 0.0)
        differences = extra.sum(axis=1) / scored.sum(axis=1)
    return diebold_mariano(differences, record.offsets, _overlap(record, steps))


def covered(record: Record, name: str, level: float, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): 1 where the interval held the actual value, 0 where it missed.

    It is NaN where there is no interval or nothing to score.
    """
    low, high = (record.column(name, f"{end}_{level}")[:, steps] for end in ("lo", "hi"))
    actual = record.actual[:, steps]
    slack = _ROUNDING * np.abs(actual)
    held = (low - slack <= actual) & (actual <= high + slack)
    return np.where(record.scored[:, steps] & ~np.isnan(low), held, np.nan)


def calls_of(record: Record, name: str, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): 1 where a model foresaw a rise, -1 a fall, and 0 neither."""
    forecasts = record[name]
    point = forecasts.point[:, steps]
    return point if forecasts.direction_only else _moves(record, point)


def _moves(record: Record, values: Floats) -> Floats:
    change = values - record.last
    size = np.fmax(np.abs(record.last), record.scale[:, None])
    return np.where(np.abs(change) > _UNCHANGED * size, np.sign(change), 0.0)


def _direction(record: Record, name: str, steps: slice) -> Scores:
    moves = _moves(record, record.actual[:, steps]) * record.scored[:, steps]
    calls, moved = calls_of(record, name, steps), moves != 0
    p, tested = pesaran_timmermann(
        calls[:, -1], moves[:, -1], record.offsets, _overlap(record, steps)
    )
    return {
        "direction": _total(record, moved, (1 + calls * moves) / 2) / _total(record, moved, True),
        "n_calls": _total(record, moved, calls != 0),
        "direction_p": p,
        "n_tested": tested,
    }


def _overlap(record: Record, steps: slice) -> np.ndarray:
    return record.overlap(steps.stop or record.horizon)


def _total(record: Record, where: Bools, values: np.ndarray | float) -> Floats:
    return run_sums(np.where(where, values, 0.0).sum(axis=1), record.offsets)


def _mean(record: Record, values: Floats) -> Floats:
    known = ~np.isnan(values)
    return _total(record, known, values) / _total(record, known, True)


def pool(scores: Scores, naive: Scores) -> dict[str, float]:
    """Sum up one model over a panel, giving each series equal weight.

    Series are seldom independent, so their tests are counted and not combined.
    """
    tests = ("direction_p", "vs_naive_p", "n_tested")
    pooled = {"n_series": float(len(scores["n_forecasts"]))}
    for key, values in scores.items():
        if key not in tests:
            known = values[~np.isnan(values)]
            summary = np.sum if key.startswith("n_") else np.mean
            pooled[key] = float(summary(known)) if len(known) else np.nan
    p, comparable = scores["vs_naive_p"], (naive["rmse"] > 0) & ~np.isnan(scores["rmse"])
    ratios = scores["rmse"][comparable] / naive["rmse"][comparable]
    counted = {
        "n_lower": ratios < 1 - _UNCHANGED,
        "n_tested": ~np.isnan(p),
        "n_better": p < SIGNIFICANCE,
        "n_worse": p > 1 - SIGNIFICANCE,
    }
    pooled["rmse_ratio"] = float(np.median(ratios)) if len(ratios) else np.nan
    return pooled | {key: float(where.sum()) for key, where in counted.items()}
