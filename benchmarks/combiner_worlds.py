"""Simulated series for the combiner: cases that real data holds too seldom to learn from."""

from collections.abc import Iterator

import business_worlds
import numpy as np
import pandas as pd
from arima_worlds import AIRLINE_MA, AR4, arima, with_shocks


def wave(rng, n, season):
    return np.sin(2 * np.pi * (np.arange(n) / season + rng.random()))


def autoregression(rng, n, season):
    ar = [[rng.uniform(-0.8, 0.95)], [1.2, -rng.uniform(0.4, 0.9)]][rng.integers(2)]
    return rng.choice([0, 50]) + arima(rng, n, ar=ar)


def shocked(rng, n, season):
    ar = [AR4, [rng.uniform(0.8, 1.4), -rng.uniform(0.45, 0.9)]][rng.integers(2)]
    return rng.choice([0, 50]) + with_shocks(rng, arima(rng, n, ar=ar))


def walk(rng, n, season):
    return 100 + arima(rng, n, d=1)


def price(rng, n, season):
    """A walk in logs, with heavy tails and spells of calm and turmoil."""
    sd = 0.01 * np.exp(0.1 * arima(rng, n, ar=[0.97]))
    return 100 * np.exp(np.cumsum(sd * rng.standard_t(5, n)))


def drifting(rng, n, season):
    y = arima(rng, n, ma=[rng.choice([0, -0.5, 0.3])], d=1, drift=rng.normal(0, 0.3))
    return 100 * np.exp(y / 100) if rng.random() < 0.5 else y


def line(rng, n, season):
    rise = 10 * rng.uniform(-3, 8) * np.arange(n) / n
    shape = rng.choice([0, 20]) * wave(rng, n, season) if season > 1 else 0
    return 100 + rise + shape + 10 ** rng.uniform(0, 1) * arima(rng, n, ar=[rng.uniform(0, 0.5)])


def growth(rng, n, season):
    return np.exp(rng.uniform(1, 6) * np.arange(n) / n + rng.normal(0, 0.05, n))


def compounding(rng, n, season):
    """Growth so fast and steady that only a model in logs keeps up with it."""
    rate = min(rng.uniform(0.02, 0.07), 10 / n)
    return np.exp(rate * np.arange(n) + rng.normal(0, rng.uniform(0.02, 0.08), n))


def cycle(rng, n, season):
    if season == 12 and rng.random() < 0.5:
        return 500 + arima(rng, n, ma=AIRLINE_MA, d=1, season=12)
    whole = round(season)
    pattern = (
        np.resize(rng.uniform(0.5, 1.5, whole), n) if whole == season else wave(rng, n, season)
    )
    return 200 + 100 * pattern + rng.normal(0, 10 ** rng.uniform(0, 1.5), n)


def counts(rng, n, season):
    rate = 10 ** rng.uniform(-1, 2)
    return rng.poisson(rate * rng.gamma(*rng.choice([(1e6, 1e-6), (2, 0.5)]), n)).astype(float)


def bulk_orders(rng, n, season):
    usual = rng.choice([0, 0.5, 20])
    orders = (rng.random(n) < rng.uniform(0.01, 0.06)) * rng.poisson(15 * max(usual, 2), n)
    return (rng.poisson(usual, n) + orders).astype(float)


def faint_line(rng, n, season):
    rise = rng.choice([1, 1, -0.3]) * rng.uniform(0.1, 0.4) * np.arange(n)
    return 200 + rise + 10 * arima(rng, n, ar=[rng.uniform(0, 0.4)])


def saturation(rng, past, future):
    time = np.arange(past + future) / past - rng.uniform(0.42, 0.56)
    noise = rng.normal(1, rng.uniform(0.005, 0.03), len(time))
    noise += rng.choice([0, 0.005, 0.015]) * arima(rng, len(time), d=1)
    return 1e3 / (1 + np.exp(-time * rng.uniform(7.5, 11))) * noise


def launch(rng, past, future):
    """Next to nothing, and then a rise that ends soon after the origin."""
    time = (np.arange(past + future) - past + rng.uniform(0, 12)) / rng.uniform(1, 4)
    share = rng.choice([0.001, 0.01, 0.05]) + (1 + np.tanh(time / 2)) / 2
    return np.ceil(1e3 * share * rng.lognormal(0, rng.uniform(0.03, 0.2), len(time)))


def short_season(rng, n, season):
    """A peak, or the only sales, at a few points of the season."""
    whole = round(season)
    inside = (np.arange(n) + rng.integers(whole)) % season < rng.integers(1, 4)
    if rng.random() < 0.6:
        return 1.0 * rng.poisson(rng.uniform(20, 200) * np.where(inside, rng.uniform(2, 10), 1))
    return 1.0 * rng.poisson(rng.uniform(2, 10) * inside * rng.gamma(0.5, 2, n))


KINDS = (
    *(autoregression, shocked, walk, price, drifting, line, faint_line, growth),
    *(cycle, short_season, counts, bulk_orders, compounding),
)
# The dates' frequency, the season, the range of lengths, and the horizon.
PACES = {
    "yearly": ("YS", 1, (15, 450), 6),
    "monthly": ("MS", 12, (24, 240), 12),
    "weekly": ("W", 52.18, (60, 400), 13),
    "daily": ("D", 7, (60, 700), 21),
    "hourly": ("h", 24, (200, 900), 24),
}


def simulations(count: int, reach: int) -> Iterator[tuple[str, pd.DataFrame, int, int]]:
    """Yield a name, a long table, its horizon, and how many of its last rows are the future."""
    for place, (pace, (freq, season, lengths, horizon)) in enumerate(PACES.items()):
        for number, kind in enumerate(KINDS):
            rng, future = np.random.default_rng([place, number]), reach * horizon
            sizes = np.exp(rng.uniform(*np.log(lengths), count)).astype(int) + future
            series = [kind(rng, n, season) for n in sizes]
            yield f"{kind.__name__} {pace}", business_worlds.dated(series, freq), horizon, future
        series = [
            saturation(rng, n, future) for n in rng.integers(36, 90, count) * -(-horizon // 12)
        ]
        yield f"saturation {pace}", business_worlds.dated(series, freq), horizon, future
        series = [launch(rng, n, future) for n in rng.integers(30, 250, 2 * count)]
        yield f"launch {pace}", business_worlds.dated(series, freq), horizon, future
    yield from _more(count, reach)
    for name, pace in business_worlds.PACES.items():
        worlds = (
            world
            for kind in business_worlds.KINDS
            for world in business_worlds.draw(kind, name, count // 2, seed=1000)
        )
        series = [np.append(world.past, world.future) for world in worlds]
        yield f"business {name}", business_worlds.dated(series, pace.freq), *[pace.horizon] * 2


def _more(count: int, reach: int) -> Iterator[tuple[str, pd.DataFrame, int, int]]:
    """Yield hours with a regressor whose effect differs by hour, and plenty of plain walks.

    Real prices have mostly risen, so without the latter any walk would be given a drift.
    """
    rng, hours = np.random.default_rng(0), np.arange(24 * 70)
    winds = np.array([arima(rng, len(hours), ar=[0.7]) for _ in range(count)])
    slopes = rng.uniform(0, 4, (count, 1)) * np.sin(
        2 * np.pi * hours / 24 + rng.normal(size=(count, 1))
    )
    noise = 10 ** rng.uniform(-0.5, 0.5, (count, 1)) * rng.normal(size=winds.shape)
    table = business_worlds.dated(50 + slopes * winds + 2 * np.roll(winds, 1, axis=1) + noise, "h")
    yield "driven hourly", table.assign(x=winds.ravel()), 24, reach * 24
    for pace in ("weekly", "daily"):
        freq, season, lengths, horizon = PACES[pace]
        series = [walk(rng, n + reach * horizon, season) for n in rng.integers(*lengths, 4 * count)]
        yield f"more walks {pace}", business_worlds.dated(series, freq), horizon, reach * horizon
