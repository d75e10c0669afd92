"""Credit the regression to each regressor, by linear SHAP."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.explanation.background import Background, moments
from steadycast.explanation.shapley import shapley_weights
from steadycast.models.run import Run
from steadycast.models.stages.design import Design
from steadycast.models.terms.curve import Curve
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.interaction import Interaction


@dataclass(frozen=True)
class Credit:
    """How each window's regression is shared out. Trend, season and calendar are not in it."""

    places: Ints  # where the columns that are credited are in the fit's design
    slopes: Floats  # (windows, columns): 0 where a column is not used
    mean: Floats  # of the background, as it acts on the series
    players: dict[str, Ints]  # the columns of each regressor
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
            return {name: effects[:, own].sum(axis=1) for name, own in self.players.items()}
        return {
            name: (moves * self.weights[windows, i]).sum(axis=1)
            for i, name in enumerate(self.players)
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
    players = _players(design)
    weights = shapley_weights(slopes, covariance, [*players.values()]) if correlated else None
    return Credit(places, slopes, run.fitted.parametric.dynamics.carry(held), players, weights)


def _players(design: Design) -> dict[str, Ints]:
    """Return the columns that are credited as one. A regressor's curve is part of its effect."""
    bent = {
        term.label: term.column for term in design.terms if isinstance(term, Curve | Interaction)
    }
    players: dict[str, list[int]] = {}
    for label, _, columns in design.groups:
        players.setdefault(bent.get(label, label), []).extend(range(columns.start, columns.stop))
    return {name: np.array(columns, dtype=np.int64) for name, columns in players.items()}
