"""A measure of spread that a few outliers do not decide."""

from steadycast.arrays import Floats, Ints
from steadycast.kernels.compiler import kernel

_OUTLYING, _ROUNDS = 5.0, 5  # no value counts for more than this many times the mean


@kernel
def capped_spreads(values: Floats, offsets: Ints, out: Floats) -> None:
    """Write each run's mean absolute deviation, once its outliers are drawn in. Gaps are NaN."""
    for run in range(len(out)):
        own = values[offsets[run] : offsets[run + 1]]
        for _ in range(_ROUNDS):
            count = total = size = 0.0
            for value in own:
                if value == value:
                    count, total = count + 1, total + value
            mean = total / count
            for value in own:
                size += abs(value - mean) if value == value else 0.0
            out[run] = size / count
            bar, capped = _OUTLYING * out[run], False
            for t in range(len(own)):
                if abs(own[t] - mean) > bar:
                    own[t], capped = mean + (bar if own[t] > mean else -bar), True
            if not capped:
                break
