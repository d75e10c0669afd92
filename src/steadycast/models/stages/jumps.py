"""How far to believe a jump at the end of a window, which may last or pass."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, run_sums
from steadycast.core.batch import Batch
from steadycast.models.dynamics import Dynamics
from steadycast.models.stages.episodes import SLIP
from steadycast.models.stages.shocks import PULSE, SHIFT, Shocks
from steadycast.models.stages.transforms import Transform

_LASTING_LAG = 23  # what is left of an innovation after so many steps is taken to last
_DOUBTFUL = 0.25  # neither reading of a credible jump has less chance than this
_LEAST_BELIEF = 0.03  # enough for a 95% interval to reach the jump
_ABSURD = 40.0  # standard deviations: a lone jump this large is as likely a typing slip as news
_MOST_FROM_SLIP = 0.1  # the share of the level that a likely keying error may add to the mean


class Jump(NamedTuple):
    """Each window's undecided jump, on the transformed scale, and the chance that it lasts."""

    size: Floats  # 0 for none
    ratio: Floats  # of the value to what was expected; NaN if the series was ever negative
    belief: Floats
    hidden: Floats  # the variance of the lasting news that it hides, over that of an innovation


def last_jump(shocks: Shocks, transform: Transform, dynamics: Dynamics, batch: Batch) -> Jump:
    """Weigh a jump by how the model treats news, by earlier jumps, and by how long it has held."""
    size = shocks.last_jump(batch)
    if not size.any():
        return Jump(size, *np.zeros((3, len(batch))))
    left = np.nan_to_num(dynamics.psi(_LASTING_LAG + 1))[:, -1].clip(0, 1)
    lasting = left.clip(_DOUBTFUL, 1 - _DOUBTFUL)
    held = shocks.run_at_end(batch)
    lasted = (shocks.kinds == SHIFT).sum(axis=1)
    passed = (shocks.firsts & (shocks.kinds == PULSE)).sum(axis=1) - (held > 1)
    odds = (lasted + lasting) / (passed + 1 - lasting) * held
    belief = (odds / (1 + odds)).clip(max=1 - _DOUBTFUL)
    usual = _ABSURD**2 * np.nan_to_num(dynamics.sigma2)
    credible = np.where(held == 1, usual / np.maximum(usual + size**2, np.finfo(float).tiny), 1)
    belief = np.maximum(belief * credible, _LEAST_BELIEF)

    ends = batch.offsets[1:] - 1
    expected = transform.inverse(transform.forward(batch)[ends] - size)
    amount = (run_sums(batch.y < 0, batch.offsets) == 0) | (
        batch.transactions & (batch.y[ends] >= 0)
    )
    ratio = batch.y[ends] / np.where(amount & (expected > 0), expected, np.nan)
    slip = (held == 1) & ((ratio >= SLIP) | (ratio <= 1 / SLIP))
    belief[slip] = np.minimum(_LEAST_BELIEF, _MOST_FROM_SLIP / np.abs(ratio[slip] - 1))
    return Jump(size, ratio, belief, np.where(size != 0, held * left**2, 0.0))
