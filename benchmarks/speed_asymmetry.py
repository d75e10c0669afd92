"""Time the asymmetry check on a panel against a loop over statsmodels, one thread each.

python benchmarks/speed_asymmetry.py
"""

import asymmetry_reference as reference
import numpy as np
from harness import compare, seconds

SERIES, LENGTH = 1000, 300
SAMPLED = 25  # The loop is timed on this many series, and scaled up.


def whole_check(y: np.ndarray, x: np.ndarray) -> None:
    """Fit the same regressions as the check; its tables and response intervals are left out."""
    reference.static_model(y, x, reference.is_permanent(y, x))
    totals = reference.hinges(x)[1]
    fits = [reference.lagged_model(y, totals, lags) for lags in (1, 2, 3)]
    reference.responses(fits[-1].params, 3, 12)
    reference.lagged_model(y, [x])


def main() -> None:
    import steadycast as sc

    data = reference.world(0, n=LENGTH, draws=SERIES, up=20, down=0, noise="ar")
    ys, xs = (data[name].to_numpy().reshape(SERIES, LENGTH)[:SAMPLED] for name in "yx")
    ours = seconds(lambda: sc.asymmetry(data, "x", threads=1).verdict)
    loop = seconds(lambda: list(map(whole_check, ys, xs))) * SERIES / SAMPLED
    compare(f"asymmetry, {SERIES:,} series of {LENGTH}", ours, statsmodels=loop)


if __name__ == "__main__":
    main()
