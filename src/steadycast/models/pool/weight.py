"""The weight of the peers in a blend: more as they fit a series, and less as it knows itself."""

import numpy as np

from steadycast.arrays import Floats
from steadycast.models.pool.member import BorrowedRun

# The log odds of the weight are linear in the features. `benchmarks/fit_pooling.py` fits these.
LOG_ODDS = {"constant": 0.28, "young": 5.25, "rows": -0.4, "few peers": -3.72, "lead": 1.73}
_FAR_BEHIND = 0.25  # in log loss: peers that trail by more, over many rows, have no say
_SHORTEST_YEAR = 4
_HALF_TRUSTED = 30  # rows, since few flatter whichever member has most coefficients


def features_of(run: BorrowedRun, lead: Floats) -> dict[str, Floats]:
    """`lead` is the log of the other members' past loss over the peers', or 0 if it is unknown."""
    rows, fitted = np.maximum(run.batch.observed, 1), run.fitted
    years = rows / np.maximum(fitted.cycles.max(axis=1), _SHORTEST_YEAR)
    return {
        "constant": np.ones(len(rows)),
        "young": np.exp(-((years / 2) ** 2)),  # A season takes two years to see twice.
        "rows": np.log(rows),
        "few peers": 1 / np.sqrt(1 + fitted.loan.peers[:, 0]),
        "lead": lead * rows / (rows + _HALF_TRUSTED),
    }


def with_peers(shares: Floats, run: BorrowedRun, losses: Floats) -> Floats:
    """Add a last member to (windows, knots, members) weights, given all their log losses."""
    lead = np.cumsum(shares[:, 1].T * losses[:-1], axis=0)[-1] - losses[-1]
    features = features_of(run, lead)
    odds = sum(slope * features[name] for name, slope in LOG_ODDS.items())
    weight = np.where(run.fitted.ok, run.fitted.loan.worth * (1 + np.tanh(odds / 2)) / 2, 0.0)
    seasoned = (run.batch.observed / (run.batch.observed + _HALF_TRUSTED)) ** 3
    # With a weekly cycle to go on, the other members soon know as much as the peers do.
    weight = np.minimum(weight, 1 - (run.fitted.cycles[:, 1:] > 0).any(axis=1) * seasoned * 2 / 3)
    weight *= np.exp(-((np.minimum(lead, 0) * seasoned / _FAR_BEHIND) ** 4))
    weight = weight[:, None, None].repeat(shares.shape[1], axis=1)
    return np.concatenate([shares * (1 - weight), weight], axis=2)
