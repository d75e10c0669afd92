"""A driver's rises and falls, and their running totals."""

import math

from steadycast.arrays import Floats, Floats2D, Ints
from steadycast.kernels.compiler import kernel


@kernel
def split_moves(driver: Floats, offsets: Ints, is_level: bool, hinges: Floats2D) -> None:
    """Fill the NaN rows of `hinges` with max(dx, 0), min(dx, 0) and the running total of each.

    The net move of a level across a gap enters the totals, but is no one period's move.
    """
    for s in range(len(offsets) - 1):
        rises = falls = 0.0
        last = math.nan
        for t in range(offsets[s], offsets[s + 1]):
            if math.isnan(driver[t]):
                continue
            move = driver[t] - last if is_level else driver[t]
            last = driver[t]
            if not math.isnan(move):
                up, down = (move, 0.0) if move > 0.0 else (0.0, move)
                rises += up
                falls += down
                if not (is_level and math.isnan(driver[t - 1])):
                    hinges[0, t], hinges[1, t] = up, down
            hinges[2, t], hinges[3, t] = rises, falls
