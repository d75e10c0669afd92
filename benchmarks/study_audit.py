"""The figures in docs/audit.md. Usage: study_audit.py [sound|planted] [DRAWS] [SEED]."""

import sys

import audit_worlds as worlds
import numpy as np
import polars as pl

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


if __name__ == "__main__":
    which, draws, seed = (*sys.argv[1:], *("sound", "100", "2718")[len(sys.argv) - 1 :])
    {"sound": sound, "planted": planted}[which](np.random.default_rng(int(seed)), int(draws))
