"""Simulated panels with a known truth, for the tests and benchmarks of pooling."""

from datetime import date

import numpy as np
import polars as pl

IDS = ["kind", "item"]


def shops(
    lengths: list[int], horizon: int = 6, seed: int = 0, noise: float = 0.05, related: bool = True
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the past and the future of monthly sales that end together, with their `truth`.

    Items of a kind share a season and an elasticity: -1 for toys, and -2 for hats.
    """
    rng, longest = np.random.default_rng(seed), max(lengths)
    months = pl.date_range(date(2010, 1, 1), date(2100, 1, 1), "1mo", eager=True)
    seasons, frames = rng.normal(0, 0.3, (2, 12)), []
    for item, length in enumerate(lengths):
        t, kind = np.arange(longest - length, longest + horizon), item % 2
        season = seasons[kind] if related else rng.normal(0, 0.3, 12)
        price = np.where(rng.random(len(t)) < 0.2, 8.0, 10.0)
        truth = np.exp(rng.normal(6, 0.5) + season[t % 12]) * (price / 10) ** -(1 + kind)
        columns = {"kind": ["toys", "hats"][kind], "item": f"i{item:02}", "ds": months[t]}
        y = truth * np.exp(rng.normal(0, noise, len(t)))
        frames.append(pl.DataFrame(columns | {"y": y, "price": price, "truth": truth}))
    table = pl.concat(frames)
    past = pl.col("ds") < months[longest]
    return table.filter(past), table.filter(~past)
