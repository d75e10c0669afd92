"""Regressions, honest and dredged, whose true number of parameters is known."""

import numpy as np


def honest(rng, n, k, n_out, noise=None):
    """Fit k Gaussian regressors; return the residuals and the errors on new points."""
    x = rng.normal(size=(n + n_out, k))
    y = x.sum(axis=1) + (noise or rng.normal)(size=n + n_out)
    return _errors(x, y, n)


def dredged(rng, n=30, n_out=30, candidates=100, chosen=5):
    """Pick noise regressors by forward selection; the fit has `chosen` and a constant."""
    x, y = rng.normal(size=(n + n_out, candidates)), rng.normal(size=n + n_out)
    design = np.ones((n + n_out, 1))
    for _ in range(chosen):
        basis = np.linalg.qr(design[:n])[0]
        left = x[:n] - basis @ (basis.T @ x[:n])
        best = np.argmax((y[:n] @ left) ** 2 / (left**2).sum(axis=0))
        design, x = np.column_stack([design, x[:, best]]), np.delete(x, best, axis=1)
    return _errors(design, y, n)


def _errors(x, y, n):
    errors = y - x @ np.linalg.lstsq(x[:n], y[:n])[0]
    return errors[:n], errors[n:]
