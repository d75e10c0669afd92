"""The findings on accuracy and on the intervals, which share one backtest.

Origins overlap, so a test over the whole horizon has few independent cases, and a test one step
ahead is blind to faults that build up. Each finding tests both, and corrects for doing so.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from steadycast.arrays import Floats, Ints, run_rms, run_sums
from steadycast.checks.backtest.replay import Trial
from steadycast.checks.backtest.scores import covered, versus
from steadycast.checks.backtest.verdict import relative
from steadycast.checks.distance import rounding
from steadycast.evaluation.significance import FEWEST_ORIGINS, SIGNIFICANCE
from steadycast.models.inputs import realised_columns
from steadycast.report.finding import FAIL, OK, WARN, Finding, Findings, skipped
from steadycast.report.replays import LEVELS, Replays
from steadycast.wording import count, p_value, percent

# A warning needs a significant gap that is also large enough to matter; a failure, a gross one
# beyond any doubt.
_CERTAIN = 0.001
_WORSE, _FAR_WORSE = 1.05, 1.5  # RMSE over the best baseline's
_SHORTFALL = 0.05  # of an interval's coverage
_FAR_TOO_NARROW = 0.7  # the 95% interval's coverage
_BASELINES = {
    "naive": "repeating the last value",
    "seasonal-naive": "repeating the last season",
    "drift": "extending a straight line",
}


class Comparison(NamedTuple):
    """The model against the baseline with the lowest RMSE, for each series of a trial."""

    baseline: list[str]
    ratio: Floats  # of their RMSEs
    better_p: Floats
    worse_p: Floats


def compare(trial: Trial) -> Comparison:
    """Compare a trial's first model with the best of the others."""
    name, *rivals = trial.models
    each = np.arange(len(trial.series))
    cells = trial.offsets * trial.horizon
    errors = (
        np.where(trial.scored, trial.actual - f.point, np.nan) for f in trial.forecasts.values()
    )
    rmse = np.array([run_rms(error.ravel(), cells) for error in errors])
    whole = trial.windows[trial.offsets[1:] - 1].batch()
    rmse = np.maximum(rmse, rounding(whole, whole.y))
    # Of baselines that tie, as they do without a season, the simplest is named.
    order = np.argsort([rival != "naive" for rival in rivals], kind="stable")
    best = order[rmse[1:][order].argmin(axis=0)]
    ratio = rmse[0] / rmse[1 + best, each]

    reach = np.minimum(_testable_steps(trial), _steps(trial))
    far = np.full(len(each), np.nan)
    for steps in np.unique(reach).tolist():
        alike = reach == steps
        part = trial.take(np.flatnonzero(np.repeat(alike, np.diff(trial.offsets))))
        p = np.array([versus(part, name, rival, slice(0, steps)) for rival in rivals])
        far[alike] = p[best[alike], np.arange(alike.sum())]
    near = np.array([versus(trial, name, rival, slice(0, 1)) for rival in rivals])[best, each]
    tests = 1 + (reach > 1)
    better, worse = (np.minimum(tests * np.fmin(*p), 1) for p in ((near, far), (1 - near, 1 - far)))
    return Comparison([trial.models[rivals[i]].name for i in best], ratio, better, worse)


def _origins(trial: Trial) -> Ints:
    return run_sums(trial.scored.sum(axis=1) > 0, trial.offsets).astype(np.int64)


def _steps(trial: Trial) -> Ints:
    """Return the furthest step ahead at which each series has something scored."""
    return ((run_sums(trial.scored, trial.offsets) > 0) * np.arange(1, trial.horizon + 1)).max(
        axis=1
    )


def _testable_steps(trial: Trial) -> Ints:
    """Return how far ahead each series has origins enough for the Diebold-Mariano test."""
    first, stops = trial.offsets[:-1], trial.windows.stops
    return np.maximum(_origins(trial) // FEWEST_ORIGINS * (stops[first + 1] - stops[first]), 1)


def judge_accuracy(replays: Replays) -> Findings:
    """Warn if the model is significantly worse than the best simple baseline."""
    found, trial = _untried(replays), replays.trial
    if trial is None:
        return found
    given = bool(realised_columns(replays.model, trial.panel, trial.horizon))
    rows = zip(trial.series.tolist(), _origins(trial).tolist(), *compare(trial), strict=True)
    judged = {series: _accuracy(given, *row) for series, *row in rows if series not in found}
    return _within_reach(judged, trial, replays.horizon) | found


def _accuracy(
    given: bool, origins: int, baseline: str, ratio: float, better: float, worse: float
) -> Finding:
    rule = _BASELINES[baseline]
    fact = (
        f"Over {count(origins, 'past forecast')}{' with the regressors known' * given}, its "
        f"typical error (RMSE) was {relative(ratio)} "
        f"{'than' if relative(ratio).endswith('er') else 'as'} that of {rule}, the best simple rule"
    )
    # Errors that differ by the same amount every time leave nothing to chance, and no p-value.
    certain = np.isnan(worse) and ratio > _FAR_WORSE
    if ratio > _WORSE and (worse < SIGNIFICANCE or certain):
        gross = ratio > _FAR_WORSE and (worse < _CERTAIN or certain)
        return Finding(
            FAIL if gross else WARN,
            f"{fact}{f' ({p_value(worse)})' * (not certain)}.",
            f"Use the model {baseline} instead, or try the blend.",
        )
    if ratio < 1 and better < SIGNIFICANCE:
        return Finding(OK, f"{fact} ({p_value(better)}).")
    p = better if ratio < 1 else worse
    doubt = "" if np.isnan(p) else f", a gap that chance could explain ({p_value(p)})"
    if ratio > _WORSE:
        return Finding(OK, f"{fact}{doubt}.", "Compare the two again as data arrives.")
    doubt *= bool(p >= SIGNIFICANCE)
    advice = "Do not count on it to beat that rule."
    return (
        Finding(OK, f"{fact}{doubt}.", advice) if doubt or ratio >= 1 else Finding(OK, f"{fact}.")
    )


def coverage(trial: Trial) -> tuple[Floats, Floats]:
    """Return (levels, series): the share held by the first model's intervals, and a p-value.

    The test is binomial, against too many misses. Over the whole horizon, only origins that do not
    overlap count as trials.
    """
    name, steps = next(iter(trial.models)), _steps(trial)
    first, stops = trial.offsets[:-1], trial.windows.stops
    overlap = np.ceil(steps / (stops[first + 1] - stops[first]))
    shares, tests = [], []
    with np.errstate(divide="ignore", invalid="ignore"):
        for level in LEVELS:
            held = covered(trial, name, level)
            hits, cases = (run_sums(each, trial.offsets) for each in (held == 1, ~np.isnan(held)))
            shares.append(hits.sum(axis=1) / cases.sum(axis=1))
            near = _too_few(hits[:, 0] / cases[:, 0], cases[:, 0], level)
            far = _too_few(shares[-1], np.maximum(_origins(trial) / overlap, 1), level)
            tests.append(np.minimum((1 + (steps > 1)) * np.fmin(near, far), 1))
    return np.array(shares), np.array(tests)


def _too_few(share: Floats, trials: Floats, level: float) -> Floats:
    """Return the binomial chance of so low a share of hits, for trials that need not be whole."""
    misses = (1 - share) * trials
    return np.where(misses == 0, 1.0, betainc(misses, trials - misses + 1, 1 - level / 100))


def judge_intervals(replays: Replays) -> Findings:
    """Warn if the intervals held significantly fewer past values than they promise."""
    found, trial = _untried(replays), replays.trial
    if trial is None:
        return found
    shares, p = coverage(trial)
    rows = zip(trial.series.tolist(), shares.T.tolist(), p.T.tolist(), strict=True)
    calibrated = replays.model.calibrated
    judged = {series: _intervals(held, tests, calibrated) for series, held, tests in rows}
    return _within_reach(judged, trial, replays.horizon) | found


def _intervals(held: list[float], tests: list[float], calibrated: bool) -> Finding:
    if np.isnan(held).any():
        return skipped("this model gives no intervals", "Choose another model if you need them.")
    fact = (
        f"In past forecasts, the 80% interval held {percent(held[0])} of the actual values and the "
        f"95% interval held {percent(held[1])}"
    )
    short = [
        p
        for level, share, p in zip(LEVELS, held, tests, strict=True)
        if share < level / 100 - _SHORTFALL
    ]
    p = min(1.0, len(LEVELS) * min(short, default=1.0))
    if p < SIGNIFICANCE:
        return Finding(
            FAIL if held[1] < _FAR_TOO_NARROW and p < _CERTAIN else WARN,
            f"{fact}, fewer than they promise ({p_value(p)}).",
            "Plan for a wider range than the intervals show"
            + ("." if calibrated else ", or use steady-arima, which widens them."),
        )
    if short:
        fact = f"{fact}, a shortfall that chance could explain."
        return Finding(OK, fact, "Leave some margin, and check again as data arrives.")
    return Finding(OK, f"{fact}.")


def _within_reach(judged: Findings, trial: Trial, horizon: int) -> Findings:
    """Withhold a pass from a series that is too short to have been tried at the whole horizon."""
    return judged | {
        series: skipped(
            f"its past forecasts show no fault, but the data lets them reach only {steps:,} of the "
            f"{horizon:,} periods ahead",
            f"Use a horizon of {steps:,} or less, or treat the later forecasts as untested.",
        )
        for series, steps in zip(trial.series.tolist(), _steps(trial).tolist(), strict=True)
        if steps < horizon and series in judged and judged[series].status == OK
    }


def _untried(replays: Replays) -> Findings:
    """Say why a series has no backtest to judge by."""
    reasons, trial = dict(replays.too_short), replays.trial
    if trial is not None:
        for series, origins in zip(trial.series.tolist(), _origins(trial).tolist(), strict=True):
            if origins < FEWEST_ORIGINS:
                reasons[series] = (
                    f"forecasts from only {count(origins, 'past date')} could be scored, and a "
                    f"backtest needs {FEWEST_ORIGINS}"
                )
        reasons |= trial.failures()
    return {series: skipped(reason) for series, reason in reasons.items()}
