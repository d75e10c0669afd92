"""What a check must know of blends. Errors are a blend's own; coefficients are a member's."""

from dataclasses import replace

from steadycast.core.forecaster import Can
from steadycast.models.blend.blended import Blended
from steadycast.models.blend.blended_run import BlendedRun
from steadycast.models.families.blend import Blend
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.run import FamilyRun, Run


def member_of(model: Model) -> str | None:
    """Name the member whose coefficients are shown, if the model weighs several."""
    if not isinstance(model, Blend) or sum(map(bool, model.weights or model.models or ())) == 1:
        return None
    return model.parametric.name


def member_run(model: Model, run: Run) -> FamilyRun:
    """Return the run of `model.parametric`, and not of a weightless ARIMA that prepares for it."""
    if isinstance(run, BlendedRun) and run.fitted.members[0].name != model.parametric.name:
        return run.runs[1].parametric
    return run.parametric


def predicts_rows(model: Model) -> bool:
    """Tell whether a fit has a one-step prediction of each row, from all of its members."""
    return (Can.RESIDUALS | Can.FREEZING) in model.can


def frozen(fitted: Fitted) -> Fitted:
    """Return a fit that learns nothing from the rows that it is run on, not even weights."""
    if isinstance(fitted, Blended):
        return replace(fitted, weights=replace(fitted.weights, stops=None))
    return fitted
