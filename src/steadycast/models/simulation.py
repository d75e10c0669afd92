"""Random futures of a fitted model."""

import numpy as np

from steadycast.arrays import Floats
from steadycast.models.fitted import Run


def respond(psi: Floats, innovations: Floats) -> Floats:
    """Return the running response to innovations, both with time on their last axis."""
    steps = innovations.shape[-1]
    size = 1 << (2 * steps).bit_length()
    return np.fft.irfft(np.fft.rfft(psi, size) * np.fft.rfft(innovations, size), size)[..., :steps]


def simulate(run: Run, paths: int, rng: np.random.Generator) -> Floats:
    """Return (windows, paths, horizon) futures whose spread at each step is that of the intervals.

    The psi weights tie the steps of a path together.
    """
    windows, horizon = run.mean.shape
    psi = run.fitted.dynamics.psi(horizon)[:, None]
    unit = respond(psi, rng.standard_normal((windows, paths, horizon)))
    noise = unit * run.sd[:, None] / np.sqrt(np.cumsum(psi**2, axis=2))
    # An undecided last jump is settled one way or the other, in proportion to the belief in each.
    span = np.where(run.above > run.below, run.above - run.below, 1.0)[:, None, :1]
    upper = rng.random((windows, paths, 1)) < -run.below[:, None, :1] / span
    jump = np.where(upper, run.above[:, None], run.below[:, None])
    return run.in_units(run.mean[:, None] + jump + noise)
