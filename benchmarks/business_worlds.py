"""Series as businesses hold them, at four frequencies, each with the way it really goes on.

    python benchmarks/business_worlds.py [SERIES_A_KIND [MODEL]]

prints how often a forecast is absurd, and how much of the continuation the 95% intervals hold.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd


class Pace(NamedTuple):
    """A frequency, and how long things take at it."""

    freq: str
    season: float
    rows: tuple[int, int]
    horizon: int
    unit: int  # the rows that stand for a month in the length of a closure or a slump


PACES = {
    "monthly": Pace("MS", 12, (36, 97), 12, 1),
    "weekly": Pace("W", 52.18, (110, 220), 13, 2),
    "daily": Pace("D", 7, (120, 400), 14, 3),
    "hourly": Pace("h", 24, (400, 700), 24, 8),
}


class World(NamedTuple):
    """A series, its continuation, and the limits of a sensible forecast at each step."""

    past: np.ndarray
    future: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


class Maker:
    """Draws one series of any kind. Its arrays run over the past and the horizon."""

    def __init__(self, rng, pace):
        self.rng, self.pace, self.n = rng, pace, int(rng.integers(*pace.rows))
        self.t = np.arange(self.n + pace.horizon)
        self.level = 10 ** rng.uniform(2, 4)
        wave = np.sin(2 * np.pi * (self.t / pace.season + rng.random()))
        self.usual = self.level * (1 + rng.uniform(0, 0.3) * wave)
        self.noise = rng.lognormal(0, rng.uniform(0.03, 0.1), len(self.t))

    def span(self, fewest, most):
        return int(self.rng.integers(fewest * self.pace.unit, most * self.pace.unit + 1))

    def world(self, values, lowest, highest):
        limits = (np.broadcast_to(limit, values.shape)[self.n :] for limit in (lowest, highest))
        return World(values[: self.n], values[self.n :], *limits)

    def sales(self, factor=1.0):
        return np.round(self.usual * self.noise * factor)

    def dip(self, back, length, depth):
        return np.where((self.t >= self.n - back - length) & (self.t < self.n - back), depth, 1.0)

    def plain(self):
        return self.world(self.sales(), 0.65 * self.usual, 1.5 * self.usual)

    def reopened(self):
        factor = self.dip(self.rng.integers(1, 6 * self.pace.unit), self.span(2, 6), 0)
        return self.world(self.sales(factor), 0.5 * self.usual, 1.6 * self.usual)

    def slump_recovered(self):
        factor = self.dip(self.span(4, 9), self.span(4, 12), self.rng.uniform(0.2, 0.6))
        return self.world(self.sales(factor), 0.6 * self.usual, 1.5 * self.usual)

    def closed(self):
        return self.world(self.sales(self.t < self.n - self.span(6, 12)), 0, 0.25 * self.usual)

    def dying(self):
        left = np.exp(-self.rng.uniform(5, 12) * self.t / self.n)
        return self.world(self.sales(left), 0, 0.03 * self.level + 1)

    def running_out(self):
        left = np.maximum(1 - self.rng.uniform(0.9, 1.1) * self.t / self.n, 0)
        return self.world(self.sales(left), 0, 0.3 * self.level)

    def plateau(self):
        age = (self.t / self.n - self.rng.uniform(0.3, 0.55)) * self.rng.uniform(14, 25)
        top = self.usual if self.n > 5 * self.pace.season else np.full(len(age), self.level)
        values = top / (1 + np.exp(-age)) * self.rng.lognormal(0, 0.03, len(age))
        return self.world(values, 0.75 * top, 1.25 * top)

    def step(self):
        size, since = self.rng.choice([0.05, 0.3, 3, 20]), self.span(5, 24)
        values = self.sales() * np.where(self.t >= self.n - since, size, 1)
        return self.world(values, 0.5 * size * self.usual, 2 * size * self.usual)

    def short_last_period(self):
        values = self.sales(self.dip(0, 1, self.rng.uniform(0.05, 0.5)))
        return self.world(values, 0.8 * values[self.n - 1], 1.6 * self.usual)

    def seasonal_product(self):
        phase = (self.t / self.pace.season + self.rng.random()) % 1
        selling = phase < self.rng.uniform(0.17, 0.35)
        values = np.where(selling, self.sales(), self.rng.poisson(self.rng.integers(2), len(phase)))
        # A year is no whole number of weeks, so the season's first and last weeks are uncertain.
        blur = 2 * (self.pace.season % 1 > 0)
        near = np.array([np.roll(selling, k) for k in range(-blur, blur + 1)])
        near[:, len(selling) - blur :] = np.arange(len(near))[:, None] % 2
        highest = self.usual * np.where(near.any(axis=0), 1.5, 0.08)
        return self.world(values.astype(float), 0.6 * self.usual * near.all(axis=0), highest)

    def take_off(self):
        since = np.clip(self.t - self.n + self.span(4, 13), 0, None) / self.pace.unit
        # Growth goes on for a while, and then the market is full.
        since = np.minimum(since, since[self.n - 1] + self.rng.uniform(0, 3))
        values = self.level * np.exp(self.rng.uniform(0.15, 0.4) * since) * self.noise
        return self.world(values, 0.5 * self.level, 20 * values[: self.n].max())

    def slow_mover(self):
        sold = self.rng.random(len(self.t)) < self.rng.uniform(0.05, 0.3)
        values = sold * np.ceil(self.rng.gamma(2, 3, len(self.t)))
        values[self.n - self.rng.integers(1, 13)] += 1
        return self.world(values, 0, 3 * values[: self.n].mean() + 1)

    def list_price(self):
        raised = self.rng.random(len(self.t)) < 0.06 / self.pace.unit
        raised[self.rng.integers(5, self.n - 5)] = True
        values = 9.99 + np.cumsum(raised * self.rng.choice([0.5, 1, 2], len(raised)))
        return self.world(values, values[self.n - 1] - 0.5, values[self.n - 1] + 4)


KINDS = (
    "plain", "reopened", "slump_recovered", "closed", "dying", "running_out", "plateau", "step",
    "short_last_period", "seasonal_product", "take_off", "slow_mover", "list_price",
)  # fmt: skip


def draw(kind, pace, count, seed=0):
    rngs = (np.random.default_rng([seed, KINDS.index(kind), i]) for i in range(count))
    return [getattr(Maker(rng, PACES[pace]), kind)() for rng in rngs]


def dated(series, freq):
    """Return the series as a long table, all ending on one date."""
    dates = pd.date_range(end="2024-12-01", periods=max(map(len, series)), freq=freq, unit="us")
    return pd.concat(
        pd.DataFrame({"unique_id": i, "ds": dates[-len(y) :], "y": y}) for i, y in enumerate(series)
    )


def is_absurd(world, point, low, high):
    """Tell whether a forecast leaves the limits, or has a negative, vast or hairline interval."""
    stopped = not world.past[-6:].any()
    return not (
        ((point >= world.lowest) & (point <= world.highest)).all()
        and low.min() >= 0
        and high.max() <= 10 * max(world.past.max(), world.highest.max())
        and (stopped or (high - low).max() > 0.01 * point.max())
    )


def judge(worlds, pace, model=None):
    """Return the share of absurd forecasts, and of later values inside the 95% intervals."""
    import steadycast as sc

    freq, horizon = PACES[pace].freq, PACES[pace].horizon
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        table = sc.forecast(dated([w.past for w in worlds], freq), horizon, model, level=95)
    point, low, high = (
        table[name].to_numpy().reshape(-1, horizon) for name in ("forecast", "lo_95", "hi_95")
    )
    future = np.array([w.future for w in worlds])
    absurd = [is_absurd(*each) for each in zip(worlds, point, low, high, strict=True)]
    return np.mean(absurd), np.mean((low <= future) & (future <= high))


if __name__ == "__main__":
    count, model = int(sys.argv[1]) if sys.argv[1:] else 100, (sys.argv[2:] or [None])[0]
    print(f"{'absurd (covered)':18}", *(f"{pace:>13}" for pace in PACES))
    for kind in KINDS:
        results = (judge(draw(kind, pace, count), pace, model) for pace in PACES)
        print(f"{kind:18}", *(f"{absurd:6.1%} ({covered:4.0%})" for absurd, covered in results))
