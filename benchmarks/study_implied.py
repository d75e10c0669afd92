"""How often `implied_parameters` is right about regressions whose true size is known.

python benchmarks/study_implied.py
"""

from functools import partial

import numpy as np
from implied_worlds import dredged, honest

import steadycast as sc

DRAWS = 2000


def report(label: str, k: int, draws: list[tuple[np.ndarray, np.ndarray]]) -> None:
    found = [sc.implied_parameters(residuals=a, errors=b, k_reported=k) for a, b in draws]
    counts = [one.k for one in found]
    print(
        f"{label:34} implied {np.median(counts):4.1f} (sd {np.std(counts):4.1f}), "
        f"covers {np.mean([one.lo <= k <= one.hi for one in found]):5.1%}, "
        f"dredged {np.mean([one.dredged == 'yes' for one in found]):5.1%}"
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for n, k, n_out in ((100, 5, 50), (100, 20, 50), (100, 50, 50), (30, 6, 30)):
        report(f"n={n}, k={k}, n_out={n_out}", k, [honest(rng, n, k, n_out) for _ in range(DRAWS)])
    heavy = partial(rng.standard_t, 5)
    report(
        "n=100, k=5, n_out=50, t(5) noise",
        5,
        [honest(rng, 100, 5, 50, heavy) for _ in range(DRAWS)],
    )
    report("n=30, 5 of 100 noise regressors", 6, [dredged(rng) for _ in range(DRAWS)])
