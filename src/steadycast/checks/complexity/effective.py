"""The degrees of freedom that a model's whole search uses."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from steadycast.arrays import Floats, Ints, offsets_of, run_means, run_sums
from steadycast.checks.distance import on_scale_of
from steadycast.checks.members import predicts_rows
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows
from steadycast.models.copies import over_copies, simulate_copies
from steadycast.models.fitted import FamilyFit
from steadycast.models.model import Model
from steadycast.models.stages.shocks import no_shocks

# By default, 200 copies; of a long series, only as many as hold this many rows.
_USUAL_REPEATS, _FEWEST_REPEATS, _ROWS_SIMULATED = 200, 20, 400_000


def effective_count(
    model: Model, windows: Windows, repeats: int | None, seed: int, threads: int | None
) -> tuple[Floats, Floats]:
    """Return each window's generalised degrees of freedom, and their standard error.

    The whole search is run again on series simulated from the fit. Each scores the covariance of
    its predictions with its own innovations, which no honest prediction could have seen. A blend
    is refitted whole, weights and all, to series simulated from one member.

    Ye (1998), in the covariance form of Efron (2004).
    """

    def fit(batch: Batch) -> FamilyFit:
        return model.parametric.learn(batch).parametric

    def covariance(truth: FamilyFit, original: Batch, numbers: Ints) -> Floats:
        batch, innovations = simulate_copies(truth, original, numbers, seed)
        refit = model.learn(batch)
        found = refit.run(batch)
        shockless = replace(truth, shocks=no_shocks(len(batch)))
        # The true model's predictions have no such covariance, and take most of the noise away.
        gained = on_scale_of(truth, batch, found.predicted) - shockless.run(batch).one_step
        sigma2 = np.where(refit.ok & (truth.dynamics.sigma2 > 0), truth.dynamics.sigma2, np.nan)
        return run_sums(np.nan_to_num(gained * innovations), batch.offsets) / sigma2

    able = Can.SIMULATION in model.can and predicts_rows(model)
    if repeats == 0 or not able or not len(windows):
        return np.full(len(windows), np.nan), np.full(len(windows), np.nan)
    affordable = _ROWS_SIMULATED // (windows.stops - windows.starts)
    counts = affordable.clip(_FEWEST_REPEATS, _USUAL_REPEATS)
    if repeats is not None:
        counts[:] = repeats
    scores = np.concatenate(over_copies(windows, 0, counts, fit, covariance, threads))
    offsets = offsets_of(counts)
    mean, drawn = run_means(scores, offsets), run_sums(~np.isnan(scores), offsets)
    variance = run_means((scores - np.repeat(mean, counts)) ** 2, offsets)
    return np.maximum(mean, 0), np.sqrt(variance / np.where(drawn > 1, drawn - 1, np.nan))
