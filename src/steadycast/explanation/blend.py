"""Share out what a blend's other members add to the forecast of its lead.

The members need no parts of their own. The distance between the two forecasts is split as a series
would be: what comes back each cycle is season, what is smooth is trend, and the rest is transitory.
"""

from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, Ints, groups_of
from steadycast.explanation.parts import add_known
from steadycast.models.fitted import Run
from steadycast.models.stages.design import hold_known

_LONGEST_CYCLE = 400  # Telling a season takes three cycles of forecasts, so longer ones are trend.
_FAINT = 0.01  # of the one-step error: a ripple below this is the curve of the trend
_GROWTH = 2.0  # the most that a pattern may grow or fade from its first cycle to its second


def far_run(run: Run) -> Run:
    """Forecast far enough to see each season repeat, with the regressors at their last values."""
    batch, periods = run.batch, _periods(run)
    steps = max(run.mean.shape[1], 2 * int(periods.max())) + 2 * int(periods.sum(axis=1).max())
    last = hold_known(batch, batch.x)[batch.offsets[1:] - 1]
    return run.fitted.run(batch, steps, np.repeat(last[:, None], steps, axis=1))


def distance(run: Run) -> Floats:
    """Return the blend's forecast less its lead's, on the transformed scale."""
    count, horizon = run.mean.shape
    points = replace(run.batch, y=run.point.ravel(), offsets=horizon * np.arange(count + 1))
    return np.nan_to_num(run.fitted.transform.forward(points).reshape(count, horizon) - run.mean)


def blended_paths(run: Run, far: Run, lead: dict[str, Floats]) -> dict[str, Floats]:
    """Turn the lead's (windows, steps) components over the `far_run` into the blend's."""
    count, horizon = run.mean.shape
    lacking = np.full(far.mean.shape, np.nan)
    trend, seasonal, transitory = (
        lead.get(name, lacking) for name in ("trend", "seasonal", "transitory")
    )
    # The lead's own after-effects count only as much as the lead does.
    _, weight, _ = run.fitted.weighted_members()[0]
    lost = np.nan_to_num(transitory) * (1 - weight[:, None])
    left = distance(far) + lost
    repeating, rough = np.full((2, count, horizon), np.nan)
    # However faint a pattern is, it may be what cancels the lead's own season.
    faint = np.where(np.isnan(seasonal[:, 0]), _FAINT * np.nan_to_num(run.sd[:, 0]), 0.0)
    for periods, windows in groups_of(_periods(run), run.fitted.ok):
        repeating[windows], rough[windows] = _split(left[windows], periods, faint[windows], horizon)
    smooth = distance(run) + lost[:, :horizon] - np.nan_to_num(repeating) - np.nan_to_num(rough)
    return {
        "trend": np.nan_to_num(trend[:, :horizon]) + smooth,
        "seasonal": add_known(seasonal[:, :horizon], repeating),
        "transitory": add_known((transitory - lost)[:, :horizon], rough),
    }


def _periods(run: Run) -> Ints:
    """Return (windows, cycles) whole season lengths, shortest first, with 0 for none."""
    periods = np.rint(run.fitted.cycles).astype(np.int64)
    return np.where((periods > 1) & (periods <= _LONGEST_CYCLE), periods, 0)


def _split(paths: Floats, periods: list[int], faint: Floats, horizon: int) -> tuple[Floats, Floats]:
    """Return what repeats in each path and what else is not smooth; NaN if nothing repeats."""
    repeating, rough = np.full((2, len(paths), horizon), np.nan)
    periods = [period for period in periods if period]
    for period in periods:
        wave = _wave(paths, period)
        wave[np.abs(wave[:, period : 2 * period]).max(axis=1) <= faint] = np.nan
        repeating = add_known(repeating, wave[:, :horizon])
        paths = paths[:, : wave.shape[1]] - np.nan_to_num(wave)
    if periods:
        mirrored = np.pad(paths, ((0, 0), (periods[0] // 2, 0)), "reflect", reflect_type="odd")
        rough = np.where(np.isnan(repeating), np.nan, _ripple(mirrored, periods[0])[:, :horizon])
    return repeating, rough


def _wave(paths: Floats, period: int) -> Floats:
    """Return the pattern of this period in each path, up to one cycle before its end.

    The first cycle also holds what dies away, so it gets the second cycle's pattern, scaled to fit.
    """
    # Taken twice, the ripple keeps a season whole and nothing of a cubic trend.
    later = _ripple(_ripple(paths, period), period)[:, period % 2 :]
    pattern = later[:, :period]
    moves = np.roll(pattern, -1, axis=1) - pattern  # These sum to zero, so a slope has no say.
    size = (moves**2).sum(axis=1, keepdims=True)
    fit = (np.diff(paths[:, : period + 1]) * moves).sum(axis=1, keepdims=True)
    scale = np.divide(fit, size, out=np.ones_like(size), where=size > 0)
    return np.hstack([pattern * scale.clip(1 / _GROWTH, _GROWTH), later])


def _ripple(paths: Floats, period: int) -> Floats:
    """Return each value less the mean of the cycle around it. Half a cycle is lost at each end."""
    sums = np.pad(paths.cumsum(axis=1), ((0, 0), (1, 0)))
    means = (sums[:, period:] - sums[:, :-period]) / period
    if period % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    return paths[:, period // 2 : -(period // 2)] - means
