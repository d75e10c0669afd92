"""What the stages in front of the dynamics add to an explanation."""

from dataclasses import dataclass

from steadycast.arrays import Floats, Ints
from steadycast.explanation.background import Background
from steadycast.explanation.parts import Parts
from steadycast.explanation.regressors import credit_of
from steadycast.explanation.roots import Thresholds
from steadycast.models.fitted import Run


@dataclass(frozen=True)
class Settings:
    """How to explain: the arguments of `explain` that change its numbers."""

    thresholds: Thresholds
    background: Background | None = None
    correlated: bool = False


def regression_parts(run: Run, windows: Ints, columns: Floats, settings: Settings) -> Parts:
    """Split the regression at some rows, given the window and the design's columns of each."""
    parts = Parts(windows)
    if credit := credit_of(run, settings.background, settings.correlated):
        parts = Parts(
            windows, {"base": credit.base[windows]}, credit.contributions(windows, columns)
        )
    for _, part, place in run.fitted.design.groups:
        if part != "regressors":
            for column in range(place.start, place.stop):
                effect = columns[:, column] * run.fitted.slopes[windows, column]
                parts = parts.plus(**{part: effect})
    return parts
