"""Score a trial. Every measure is an array with one entry for each of its series, or NaN."""

import numpy as np

from steadycast.arrays import Bools, Floats, run_sums
from steadycast.checks.backtest.plan import NAIVE
from steadycast.checks.backtest.replay import Trial
from steadycast.evaluation.significance import SIGNIFICANCE, diebold_mariano, pesaran_timmermann

Scores = dict[str, Floats]

EVERY_STEP = slice(None)
ERRORS = ("mae", "rmse", "mape", "smape", "mase")

# A move smaller than this share of the series' size is no move.
_UNCHANGED = 1e-9
# Values this close differ only by rounding, which must not pass for a steady gain or a miss.
_ROUNDING = 1e-12


def score(trial: Trial, name: str, steps: slice = EVERY_STEP) -> Scores:
    """Score one model over these steps ahead, which count from 0.

    Besides the tables' columns there is `n_tested`, the number of calls behind `direction_p`.
    """
    forecasts, scored = trial.forecasts[name], trial.scored[:, steps]
    actual, point = trial.actual[:, steps], forecasts.point[:, steps]
    n = _total(trial, scored, True)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        error = np.abs(actual - (np.nan if forecasts.direction_only else point))
        losses = (
            error,
            error**2,
            100 * error / np.abs(actual),
            np.where(error == 0, 0.0, 200 * error / (np.abs(actual) + np.abs(point))),
            error / trial.scale[:, None],
        )
        scores = {
            key: _total(trial, scored, loss) / n for key, loss in zip(ERRORS, losses, strict=True)
        }
        scores["rmse"] = np.sqrt(scores["rmse"])
        scores |= _direction(trial, name, steps)
        scores["vs_naive_p"] = versus(trial, name, NAIVE, steps)
        for level in trial.levels:
            held = covered(trial, name, level, steps)
            scores[f"coverage_{level}"] = _total(trial, scored, held) / n
    return {"n_forecasts": n} | {k: np.where(np.isinf(v), np.nan, v) for k, v in scores.items()}


def versus(trial: Trial, name: str, baseline: str, steps: slice = EVERY_STEP) -> Floats:
    """Return the p-value that a model's squared errors are smaller than the baseline's.

    One minus it is the p-value that they are larger.
    """
    ours, theirs = trial.forecasts[name], trial.forecasts[baseline]
    if name == baseline or ours.direction_only or theirs.direction_only:
        return np.full(len(trial.series), np.nan)
    actual, a, b = trial.actual[:, steps], ours.point[:, steps], theirs.point[:, steps]
    scored = trial.scored[:, steps]
    with np.errstate(invalid="ignore", over="ignore"):
        differs = scored & (np.abs(a - b) > _ROUNDING * np.abs(b))
        extra = np.where(differs, (actual - a) ** 2 - (actual - b) ** 2, 0.0)
        differences = extra.sum(axis=1) / scored.sum(axis=1)
    return diebold_mariano(differences, trial.offsets, _overlap(trial, steps))


def covered(trial: Trial, name: str, level: float, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): 1 where the interval held the actual value, 0 where it missed.

    It is NaN where there is no interval or nothing to score.
    """
    bounds = trial.forecasts[name].bounds[:, trial.levels.index(level), :, steps]
    low, high, actual = bounds[:, 0], bounds[:, 1], trial.actual[:, steps]
    slack = _ROUNDING * np.abs(actual)
    held = (low - slack <= actual) & (actual <= high + slack)
    return np.where(trial.scored[:, steps] & ~np.isnan(low), held, np.nan)


def calls_of(trial: Trial, name: str, steps: slice = EVERY_STEP) -> Floats:
    """Return (origins, steps): 1 where a model foresaw a rise, -1 a fall, and 0 neither."""
    forecasts = trial.forecasts[name]
    point = forecasts.point[:, steps]
    return point if forecasts.direction_only else _moves(trial, point)


def _moves(trial: Trial, values: Floats) -> Floats:
    change = values - trial.last
    size = np.fmax(np.abs(trial.last), trial.scale[:, None])
    return np.where(np.abs(change) > _UNCHANGED * size, np.sign(change), 0.0)


def _direction(trial: Trial, name: str, steps: slice) -> Scores:
    moves = _moves(trial, trial.actual[:, steps]) * trial.scored[:, steps]
    calls, moved = calls_of(trial, name, steps), moves != 0
    p, tested = pesaran_timmermann(
        calls[:, -1], moves[:, -1], trial.offsets, _overlap(trial, steps)
    )
    return {
        "direction": _total(trial, moved, (1 + calls * moves) / 2) / _total(trial, moved, True),
        "n_calls": _total(trial, moved, calls != 0),
        "direction_p": p,
        "n_tested": tested,
    }


def _overlap(trial: Trial, steps: slice) -> np.ndarray:
    return trial.overlap(steps.stop or trial.horizon)


def _total(trial: Trial, where: Bools, values: np.ndarray | float) -> Floats:
    return run_sums(np.where(where, values, 0.0).sum(axis=1), trial.offsets)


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
