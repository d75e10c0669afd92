"""Calls of up or down by chance alone."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from steadycast.arrays import Floats, scramble, zeroed
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.models.dynamics import Dynamics
from steadycast.models.opaque import Calls, Opaque
from steadycast.models.walk import Baseline
from steadycast.settings import check_count


@dataclass(frozen=True, kw_only=True)
class Tosses(Calls):
    stored_as: ClassVar = "coin"

    seed: int

    def calls(self, batch: Batch, horizon: int) -> Floats:
        # A toss is a hash of where the window ends and on what value, because a generator's
        # stream would tie it to the other windows of the batch.
        last = zeroed(batch.y[batch.offsets[1:] - 1]).view(np.uint64)
        state = scramble(np.full(len(batch), self.seed, dtype=np.uint64))
        state = scramble(scramble(state + batch.stops.astype(np.uint64)) ^ last)
        bits = scramble(state[:, None] + np.arange(horizon, dtype=np.uint64))
        return np.where(bits >> np.uint64(63), 1.0, -1.0)


@dataclass(frozen=True)
class Coin(Baseline):
    """Call up or down at random, to show what luck alone scores in a backtest.

    The same seed and series always give the same calls.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = np.random.default_rng(0).normal(size=2000).cumsum()
    >>> round(sc.backtest(y, models=[sc.Coin()], window=10).scores["direction"][0], 1)
    0.5
    """

    name: ClassVar = "coin"
    can: ClassVar = Can.FREEZING | Can.SPEED

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("seed", self.seed, 0, 2**64 - 1)

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Tosses:
        return Tosses(**Opaque.blanks(batch), label=self.name, seed=int(self.seed))
