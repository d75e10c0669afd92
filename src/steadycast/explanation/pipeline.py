"""What the stages in front of the dynamics add to an explanation."""

from dataclasses import dataclass

import numpy as np

from steadycast.arrays import Floats, Ints, run_means
from steadycast.explanation.background import Background
from steadycast.explanation.parts import Parts, add_known
from steadycast.explanation.regressors import credit_of
from steadycast.explanation.roots import Thresholds
from steadycast.models.run import Run
from steadycast.models.stages.design import Design
from steadycast.models.terms.dated import Dated


@dataclass(frozen=True)
class Settings:
    """How to explain: the arguments of `explain` that change its numbers."""

    thresholds: Thresholds
    background: Background | None = None
    correlated: bool = False


def calendar_effects(design: Design) -> list[str]:
    """Name the contributions that come from holidays and other days of the calendar."""
    pairs = zip(design.terms, design.term_names, strict=True)
    dated = [
        (term, names)
        for term, names in pairs
        if isinstance(term, Dated) and term.part == "regressors"
    ]
    return [label for term, names in dated for label, _ in term.effects(names)]


def regression_parts(run: Run, windows: Ints, columns: Floats, settings: Settings) -> Parts:
    """Split the regression at some rows, given the window and the design's columns of each."""
    parts = Parts(windows)
    if credit := credit_of(run, settings.background, settings.correlated):
        parts = Parts(
            windows, {"base": credit.base[windows]}, credit.contributions(windows, columns)
        )
    design, slopes = run.fitted.design, run.fitted.slopes
    credited, offsets = credit.places if credit else (), run.batch.offsets
    for label, part, place in design.groups:
        if place.start not in credited:
            total, named = np.full(len(windows), np.nan), part == "regressors"
            for column in range(place.start, place.stop):
                own, slope, past = (
                    columns[:, column],
                    slopes[windows, column],
                    run.columns[:, column],
                )
                # A calendar effect is measured from an ordinary day, on which it is nothing. What
                # every row has some of, as a month has Saturdays, is measured from its mean.
                if named and (always := np.minimum.reduceat(past, offsets[:-1]) > 0).any():
                    usual = np.where(always, run_means(past, offsets), np.nan)[windows]
                    parts += Parts(windows, {"trend": usual * slope})
                    own = own - np.nan_to_num(usual)
                total = add_known(total, own * slope)
            parts += Parts(windows, {}, {label: total}) if named else Parts(windows, {part: total})
    return parts
