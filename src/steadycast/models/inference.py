"""How sure a fit is of its coefficients."""

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.models.fitted import Fitted
from steadycast.models.stages.regression import pilot_regression


def standard_errors(fitted: Fitted, batch: Batch) -> dict[str, Floats]:
    """Return the standard errors that exist, by name, given the batch that was fitted."""
    _, regressed, _ = fitted.cleaned(batch)
    errors = fitted.dynamics.standard_errors(regressed)
    if fitted.design.names and fitted.model.regressors_by != "family":
        pilot = pilot_regression(regressed, drift=not fitted.design.has_trend).dynamics
        staged = pilot.standard_errors(regressed)
        errors |= {name: staged[name] for name in fitted.design.names}
    return errors
