"""The figures in docs/audit.md. Usage: study_audit.py [sound|planted|m3] [DRAWS] [SEED]."""

import sys

import audit_worlds as worlds
import numpy as np
import polars as pl

import steadycast as sc
from steadycast.checks.registry import checks

CHECKS = [check.name for check in checks()]
FLAGS = ["warn", "fail"]


def report(name: str, statuses: pl.DataFrame) -> None:
    shares = [statuses[check].is_in(FLAGS).mean() for check in (*CHECKS, "status")]
    shares.append((statuses["status"] == "fail").mean())
    print(f"| {name} | {statuses.height} | " + " | ".join(f"{s:.1%}" for s in shares), flush=True)


def sound(rng: np.random.Generator, draws: int) -> None:
    """How often each check flags a well-behaved series, with so many of each kind and length."""
    print(f"| Series | Draws | {' | '.join(CHECKS)} | Any flag | Any fail |")
    every = []
    for world in worlds.SOUND:
        for n in worlds.LENGTHS:
            every.append(worlds.sound(rng, world, n, draws))
            report(f"{world}, {n}", every[-1])
    report("all", pl.concat(every))
    flagged = worlds.outside(rng, 4 * draws, "status").is_in(FLAGS)
    print(f"A sound outside function is flagged in {flagged.mean():.0%}.")


def planted(rng: np.random.Generator, draws: int) -> None:
    """How often the check that should flag each kind of trouble does."""
    for name, world in worlds.PLANTED.items():
        print(f"| {name} | {world(rng, draws).is_in(FLAGS).mean():.0%} |", flush=True)


def m3(_: np.random.Generator, draws: int) -> None:
    """What the finding on accuracy says of the held-out error, in about so many of each kind."""
    rows = []
    for kind, total in (("monthly", 1428), ("quarterly", 756)):
        data, actual, horizon = worlds.held_out(kind, max(total // draws, 1))
        result = sc.audit(data, horizon)
        ours, naive = (
            np.abs(table["forecast"].to_numpy().reshape(actual.shape) - actual).mean(axis=1)
            for table in (result.forecast, sc.forecast(data, horizon, sc.SeasonalNaive()))
        )
        rows.append(result.findings.filter(check="accuracy").with_columns(ratio=ours / naive))
    print(pl.concat(rows).group_by("status").agg(pl.len(), pl.col("ratio").median()).sort("status"))


if __name__ == "__main__":
    which, draws, seed = (*sys.argv[1:], *("sound", "100", "2718")[len(sys.argv) - 1 :])
    {"sound": sound, "planted": planted, "m3": m3}[which](
        np.random.default_rng(int(seed)), int(draws)
    )
