"""Series that an audit should pass, and series with planted trouble that it should catch."""

from functools import partial

import numpy as np
from steadiness_worlds import airline, autoregression, frame, shocked, walk

import steadycast as sc

LEVEL = 100
LENGTHS = (60, 144, 400)
SOUND = {"AR(1)": (autoregression, 1), "airline": (airline, 12), "random walk": (walk, 1)}


def overview(series, horizon=12, season=1, regressors=(), family=sc.SteadyARIMA, **options):
    """Audit these series as one panel, and return their statuses."""
    data = frame([LEVEL + y for y in series], regressors)
    return sc.audit(data, horizon, family(season_length=season), **options).overview


def sound(rng, world, n, draws, **options):
    make, season = SOUND[world]
    series = [make(rng, n) for _ in range(draws)]
    unrelated = rng.normal(size=(draws, n, 1)).cumsum(axis=1)
    return overview(series, season=season, regressors=unrelated, driver="x0", **options)


def shocks(rng, draws, n=144):
    """Shocks of 8 standard deviations on 1% of the values."""
    return overview([shocked(rng, autoregression(rng, n)) for _ in range(draws)])["shocks"]


def _broken(rng, draws, n, before, after):
    cuts = rng.integers(0.4 * n, 0.6 * n, size=draws)
    series = [np.where(np.arange(n) < cut, before(), after()) for cut in cuts]
    return overview(series)["stability"]


def level_break(rng, draws, n=144, size=7.5):
    """An AR(1), whose standard deviation is 1.25, with a step of `size` in its mean."""
    return _broken(
        rng, draws, n, lambda: autoregression(rng, n), lambda: size + autoregression(rng, n)
    )


def dynamics_break(rng, draws, n=144):
    """An AR(1) whose coefficient goes from 0.7 to -0.3."""
    before, after = (lambda a=a: autoregression(rng, n, (a,)) for a in (0.7, -0.3))
    return _broken(rng, draws, n, before, after)


def one_sided(rng, draws, n=144):
    """A driver's rises add 1.5 noise deviations for each unit, and its falls nothing."""
    moves = rng.normal(size=(draws, n))
    series = [1.5 * np.maximum(move, 0) + autoregression(rng, n) for move in moves]
    return overview(series, regressors=moves.cumsum(axis=1)[:, :, None], driver="x0")["asymmetry"]


def crowded(rng, draws, n=60, k=20, horizon=3):
    """20 regressors of pure noise for 60 rows."""
    x = rng.normal(size=(draws, n + horizon, k))
    whole = frame([LEVEL + autoregression(rng, n + horizon) for _ in range(draws)], x)
    past, future = whole.filter(whole["ds"] < n), whole.filter(whole["ds"] >= n).drop("y")
    names = [f"x{j}" for j in range(k)]
    return sc.audit(past, horizon, future=future, regressors=names).overview["complexity"]


def missed_season(rng, draws, n=144):
    """The airline model, forecast by a random walk."""
    series = [airline(rng, n) for _ in range(draws)]
    return overview(series, season=12, family=sc.Naive)


def growing_noise(rng, draws, n=144):
    """Noise that grows tenfold, under a model that does not widen its intervals."""
    series = [rng.normal(size=n) * np.geomspace(1, 10, n) for _ in range(draws)]
    return overview(series, family=sc.AutoARIMA)["intervals"]


PLANTED = {
    "shocks": shocks,
    "break in level, 6 sd": level_break,
    "break in level, 4 sd": partial(level_break, size=5.0),
    "break in dynamics, 144": dynamics_break,
    "break in dynamics, 400": partial(dynamics_break, n=400),
    "one-sided effect": one_sided,
    "too many regressors": crowded,
    "missed season (accuracy)": lambda rng, draws: missed_season(rng, draws)["accuracy"],
    "missed season (residuals)": lambda rng, draws: missed_season(rng, draws)["residuals"],
    "growing noise": growing_noise,
}
