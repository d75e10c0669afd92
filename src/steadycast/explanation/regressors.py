"""Credit the regression to each regressor, by linear SHAP."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.explanation.background import Background, moments
from steadycast.explanation.shapley import shapley_weights
from steadycast.models.fitted import Run
from steadycast.models.stages.design import Design
from steadycast.models.terms.dated import Dated


@dataclass(frozen=True)
class Credit:
    """How each window's regression is shared out. Trend, season and calendar are not in it."""

    design: Design  # the columns that are credited
    places: Ints  # where they are in the fit's own design
    slopes: Floats  # (windows, columns): 0 where a column is not used
    mean: Floats  # of the background, as it acts on the series
    weights: Floats | None  # (windows, regressors, columns), if correlations count

    @property
    def base(self) -> Floats:
        """Each window's regression at the background's mean."""
        return (self.slopes * self.mean).sum(axis=1)

    def contributions(self, windows: Ints, columns: Floats) -> dict[str, Floats]:
        """Return each regressor's contribution, given the window and the columns of each row."""
        moves = np.nan_to_num(columns[:, self.places] - self.mean[windows])
        if self.weights is None:
            effects = moves * self.slopes[windows]
            return {group.label: effects[:, group.columns].sum(1) for group in self.design.groups}
        return {
            group.label: (moves * self.weights[windows, i]).sum(axis=1)
            for i, group in enumerate(self.design.groups)
        }


def credit_of(run: Run, background: Background | None, correlated: bool) -> Credit | None:
    """Prepare to credit a run's regressors, or return None if it has none."""
    whole, batch = run.fitted.design, run.batch
    kept = [term.part == "regressors" and not isinstance(term, Dated) for term in whole.terms]
    design = replace(
        whole,
        terms=tuple(compress(whole.terms, kept)),
        settings=tuple(compress(whole.settings, kept)),
        term_names=tuple(compress(whole.term_names, kept)),
        priors=None,
    )
    if not design.names:
        return None
    mean, covariance = moments(design.columns(batch), batch.offsets, correlated)
    if background is not None:
        own = mean, covariance
        mean, covariance = background.moments(design, batch, correlated)
        # A background's rows say nothing of events, which keep their share of the history.
        for term, place in zip(design.terms, design.places, strict=True):
            if not term.columns:
                mean[:, place] = own[0][:, place]
                covariance[:, place] = covariance[:, :, place] = 0.0
                covariance[:, place, place] = own[1][:, place, place]
    # Held for good, a value acts with all of its carry-over.
    held = batch.head(np.ones_like(batch.lengths)).with_columns(mean, design.names)
    places = np.array([whole.names.index(name) for name in design.names])
    slopes = np.nan_to_num(run.fitted.slopes[:, places])
    players = [group.columns for group in design.groups]
    weights = shapley_weights(slopes, covariance, players) if correlated else None
    return Credit(design, places, slopes, run.fitted.dynamics.carry(held), weights)
