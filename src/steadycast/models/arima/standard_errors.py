"""Standard errors of ARIMA coefficients."""

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.kernels.arma import CONSTANT
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.search import covariance, plan_like, run_search

# The step for differencing the gradient, as a share of a coefficient's rough standard error.
_STEP = 0.01


def standard_errors(dynamics: ArimaDynamics, batch: Batch) -> Floats:
    """Return standard errors from the observed information, laid out like `dynamics.coef`."""
    plan = plan_like(batch, dynamics)
    rough = np.diagonal(run_search(batch, plan, tolerance=np.inf).curvature, axis1=1, axis2=2)
    # At an MA root on the unit circle the rough information vanishes, though the true one does not.
    least = dynamics.n_used[:, None] * (np.arange(rough.shape[1]) < dynamics.blocks[CONSTANT])
    steps = _STEP * np.maximum(np.where(rough > 0, rough, 1.0), least) ** -0.5
    hessian = np.zeros(rough.shape + rough.shape[1:])
    for i in np.flatnonzero(dynamics.estimated.any(axis=0)):
        windows = np.flatnonzero(dynamics.estimated[:, i])
        part, step = batch.take(windows), steps[windows, i]
        for sign in (1, -1):
            moved = plan.take(windows)
            moved.coef[:, i] += sign * step
            found = run_search(part, moved, tolerance=np.inf)
            gradient = np.where(found.score[:, None] < np.inf, found.gradient, np.nan)
            hessian[windows, i] += sign * gradient / (2 * step[:, None])
    hessian = (hessian + hessian.transpose(0, 2, 1)) / 2
    errors = np.sqrt(np.diagonal(covariance(hessian, dynamics.estimated), axis1=1, axis2=2))
    return np.where(dynamics.estimated & (dynamics.sigma2 == 0)[:, None], 0.0, errors)
