"""How often the asymmetry check is right on simulated worlds.

    python benchmarks/study_asymmetry.py [GASOLINE_CSV]

The optional file has the columns ds, y and crude.
"""

import sys
import warnings

import polars as pl
from asymmetry_reference import NOISES, world

import steadycast as sc

DRAWS = 2000


def two_worlds() -> None:
    print("Effects at n=1000: means over draws")
    for up, down in ((20, 0), (10, 10)):
        found = sc.asymmetry(world(1, n=1000, draws=DRAWS, up=up, down=down), "x")
        effects = dict(found.effects.group_by("term").agg(pl.mean("estimate")).rows())
        summary = found.summary
        print(
            f"  truth ({up}, {down}): up {effects['up']:.2f}, down {effects['down']:.2f}, "
            f"symmetric {effects['symmetric']:.2f}, naive means "
            f"{summary['mean_after_rise'].mean():.1f} and {summary['mean_after_fall'].mean():.1f}, "
            f"right verdict {(summary['asymmetric'] == (up != down)).mean():.1%}"
        )


def false_alarms() -> None:
    print("Symmetric worlds: called asymmetric / persistence right / long run given")
    for n, momentum, permanent in (
        (300, 0.0, False),
        (300, 0.8, False),
        (300, 0.8, True),
        (60, 0.8, False),
    ):
        truth = "permanent" if permanent else "temporary"
        print(f"  n={n}, moves autocorrelated at {momentum}, {truth} effect")
        for seed, noise in enumerate(NOISES):
            data = world(
                seed, n=n, draws=DRAWS, noise=noise, momentum=momentum, permanent=permanent
            )
            summary = sc.asymmetry(data, "x").summary
            print(
                f"    {noise:16}{summary['asymmetric'].mean():6.1%}"
                f"{summary['persistence'].eq_missing(truth).mean():8.1%}"
                f"{summary['long_run_p'].is_not_null().mean():8.1%}"
            )


def late_effects() -> None:
    print("Effects that arrive over several periods, n=300: persistence right, by noise")
    for effect in ([10, 10], [0, 20], [2, 5, 5]):
        for truth in ("temporary", "permanent"):
            shares = []
            for noise in NOISES:
                settings = {"up": effect, "down": effect, "permanent": truth == "permanent"}
                summary = sc.asymmetry(world(7, draws=500, noise=noise, **settings), "x").summary
                shares.append(f"{noise} {summary['persistence'].eq_missing(truth).mean():.1%}")
            print(f"  {effect} {truth}: {', '.join(shares)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sc.SeriesWarning)  # A few short drivers hardly ever fall.
    two_worlds()
    false_alarms()
    late_effects()
    for path in sys.argv[1:]:
        print(sc.asymmetry(path, "crude").verdict)
