"""How sure a fit is of its coefficients, and what became of the regressors that it left out."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.batch import Batch
from steadycast.kernels.arma import REGRESSORS
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.spurious import least_errors
from steadycast.models.fitted import FamilyFit, Fitted
from steadycast.models.recipe import Recipe
from steadycast.models.sandwich import sandwich
from steadycast.models.stages.regression import pilot_regression
from steadycast.models.stages.shocks import SHIFT
from steadycast.probability import t_critical, t_p_value

LEVEL = 95
_MOST_SHIFTS = 7  # the latest, whose sizes count as estimated along with the coefficients


class Coefficients(NamedTuple):
    """An entry for each coefficient of each window, in window order."""

    windows: Ints
    term: np.ndarray
    estimate: Floats  # for a regressor that was left out, the one that it would have had
    se: Floats
    freedom: Floats
    left_out: np.ndarray  # the reason, or ""

    def columns(self) -> dict[str, np.ndarray]:
        """Return the terms with their estimates, 95% intervals and two-sided p-values."""
        margin = t_critical(LEVEL, self.freedom) * self.se
        with np.errstate(divide="ignore", invalid="ignore"):
            p = t_p_value(self.estimate / self.se, self.freedom)
        return {
            "term": self.term,
            "estimate": self.estimate,
            "se": self.se,
            "lo": self.estimate - margin,
            "hi": self.estimate + margin,
            "p": p,
        }


def infer(whole_fit: Fitted, batch: Batch) -> Coefficients:
    """Return every coefficient with its robust standard error, given the batch that was fitted."""
    fitted, named = whole_fit.parametric, whole_fit.coefficients()
    estimates = np.reshape([*named.values()], (-1, len(batch))).T
    spreads, reasons = np.full((2, *estimates.shape), np.nan), np.full(estimates.shape, "", object)
    _, regressed, _ = fitted.cleaned(batch)
    first = len(fitted.dynamics.coefficients())
    slopes = slice(first, first + len(fitted.design.names))
    if (dynamics := _regression(fitted, regressed)) is not None:
        found = _spreads(fitted, dynamics, regressed)
        spreads[:, :, slopes] = found[:, :, dynamics.blocks[REGRESSORS] : -1]
        if dynamics is fitted.dynamics:
            own = [list(dynamics.named(each).values()) for each in found]
            spreads[:, :, : slopes.start] = np.transpose(own, (0, 2, 1))
        left_out = _left_out(fitted)
        if len(windows := np.flatnonzero(left_out.any(axis=1))):
            part, out = regressed.take(windows), left_out[windows]
            whole = _with_columns(fitted.model, dynamics.take(windows), part, out)
            found = _spreads(fitted.take(windows), whole, part)[:, :, whole.blocks[REGRESSORS] : -1]
            would_be = np.where((whole.failure == "")[:, None], whole.slopes(), np.nan)
            estimates[:, slopes][left_out] = would_be[out]
            spreads[:, :, slopes][:, left_out] = found[:, out]
            reasons[:, slopes][left_out] = _reasons(whole, part)[out]
    windows, terms = listed = np.nonzero(~np.isnan(estimates) | (reasons != ""))
    se, freedom = spreads[:, windows, terms]
    names = np.array(list(named), dtype=object)[terms]
    return Coefficients(windows, names, estimates[listed], se, freedom, reasons[listed])


def textbook_errors(fitted: FamilyFit, batch: Batch) -> dict[str, Floats]:
    """Return the standard errors from the observed information, by name, where there are any."""
    _, regressed, _ = fitted.cleaned(batch)
    errors = fitted.dynamics.standard_errors(regressed)
    dynamics = _regression(fitted, regressed)
    if dynamics is not None and dynamics is not fitted.dynamics:
        staged = dynamics.standard_errors(regressed)
        errors |= {name: staged[name] for name in fitted.design.names}
    return errors


def _regression(fitted: FamilyFit, regressed: Batch) -> ArimaDynamics | None:
    """Return the ARIMA fit that the slopes come from: the family's own, or else the stage's."""
    if isinstance(fitted.dynamics, ArimaDynamics):
        return fitted.dynamics
    if not fitted.design.names:
        return None
    return pilot_regression(regressed, drift=not fitted.design.has_trend)


def _spreads(fitted: FamilyFit, dynamics: ArimaDynamics, regressed: Batch) -> Floats:
    """Return (2, windows, width): standard errors and degrees of freedom, allowing for shocks."""
    shocks, positions = fitted.shocks, regressed.positions
    windows, _ = events = np.nonzero(shocks.kinds)
    rows = regressed.offsets[windows] + shocks.positions[events] - regressed.starts[windows]
    sizes = np.zeros(len(positions))
    sizes[rows] = shocks.sizes[events]
    latest = -np.sort(np.where(shocks.kinds == SHIFT, -shocks.positions, 0), axis=1)
    steps = [
        (positions < regressed.spread(starts)).astype(float)
        for starts in latest.T[:_MOST_SHIFTS]
        if starts.any()
    ]
    se, freedom = sandwich(dynamics, regressed, sizes, steps)
    named = se[:, dynamics.blocks[REGRESSORS] :][:, : len(fitted.design.regressors)]
    np.maximum(
        named, np.nan_to_num(least_errors(dynamics, regressed, named.shape[1], LEVEL)), out=named
    )
    if (priors := fitted.design.priors) is not None:
        # A calendar effect is shrunk towards its prior, which is all there is for one never seen.
        slopes, shrunk = slice(dynamics.blocks[REGRESSORS], -1), np.isfinite(priors.spreads)
        with np.errstate(divide="ignore"):
            precision = np.nan_to_num(se[:, slopes] ** -2.0) + priors.spreads**-2.0
        se[:, slopes][shrunk] = precision[shrunk] ** -0.5
        freedom[:, slopes][shrunk & np.isnan(freedom[:, slopes])] = np.inf
    return np.array([se, freedom])


def _left_out(fitted: FamilyFit) -> Bools:
    """Return (windows, columns): the columns of what was asked for and is not used."""
    out = np.zeros(fitted.slopes.shape, dtype=bool)
    for group in fitted.design.asked(len(fitted.model.terms)):
        unused = np.isnan(fitted.slopes[:, group.columns]).all(axis=1)
        out[:, group.columns] = (unused & fitted.ok)[:, None]
    return out


def _with_columns(
    model: Recipe, dynamics: ArimaDynamics, batch: Batch, added: Bools
) -> ArimaDynamics:
    """Fit the same orders again with these columns too. A stage has tried them all already."""
    if model.regressors_by != "family":
        return dynamics
    estimated = dynamics.estimated.copy()
    estimated[:, dynamics.blocks[REGRESSORS] :] |= added
    return cast(ArimaDynamics, model.estimate(batch, replace(dynamics, estimated=estimated)))


def _reasons(whole: ArimaDynamics, batch: Batch) -> np.ndarray:
    """Return (windows, columns): why each would be left out, given the fit that was offered all."""
    x, starts = np.where(np.isnan(batch.y)[:, None], np.nan, batch.x), batch.offsets[:-1]
    cases = {
        "constant": np.fmax.reduceat(x, starts) == np.fmin.reduceat(x, starts),
        "too few rows": (whole.failure != "")[:, None],
        "collinear": np.isnan(whole.slopes()),
    }
    return np.select(list(cases.values()), list(cases), "no clear effect")
