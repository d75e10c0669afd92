"""Credit the regression to each regressor, by linear SHAP, and to each calendar effect."""

from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means
from steadycast.explanation.background import Background, moments
from steadycast.explanation.parts import Parts, Regressor, sum_known
from steadycast.explanation.shapley import shapley_weights
from steadycast.models.outlook import only_terms
from steadycast.models.run import Run
from steadycast.models.stages.design import Design
from steadycast.models.terms.curve import Curve
from steadycast.models.terms.dated import Dated
from steadycast.models.terms.interaction import Interaction


class Comparison(NamedTuple):
    """What the regressors are measured against; by default, each series' history."""

    background: Background | None = None
    correlated: bool = False


class Credit(NamedTuple):
    """The columns that are compared with the background. Trend, season and calendar are not."""

    design: Design
    places: Ints  # in the fit's design
    mean: Floats  # (windows, columns): of the background, as it acts on the series
    covariance: Floats


def credit_of(run: Run, comparison: Comparison) -> Credit | None:
    """Return the background of a run's regressors, or None if it has none."""
    (background, correlated), batch = comparison, run.batch
    design, places = only_terms(
        run.fitted.design, lambda term: term.part == "regressors" and not isinstance(term, Dated)
    )
    if not design.names:
        return None
    mean, covariance = own = moments(design.columns(batch), batch.offsets, correlated)
    if background:
        mean, covariance = background.moments(design, batch, correlated)
        # A background's rows say nothing of events, which keep their share of the history.
        for term, place in zip(design.terms, design.places, strict=True):
            if not term.columns:
                mean[:, place] = own[0][:, place]
                covariance[:, place] = covariance[:, :, place] = 0.0
                covariance[:, place, place] = own[1][:, place, place]
    # Held for good, a value acts with all of its carry-over.
    held = batch.head(np.ones_like(batch.lengths)).with_columns(mean, design.names)
    return Credit(design, places, run.fitted.parametric.dynamics.carry(held), covariance)


def regression_parts(run: Run, windows: Ints, columns: Floats, comparison: Comparison) -> Parts:
    """Split the regression at some rows, given the window and the design's columns of each."""
    parts, offsets = Parts(), run.batch.offsets
    if credit := credit_of(run, comparison):
        slopes, players = (
            np.nan_to_num(run.fitted.slopes[:, credit.places]),
            _players(credit.design),
        )
        moves = np.nan_to_num(columns[:, credit.places] - credit.mean[windows])
        parts["base"] = (slopes * credit.mean).sum(axis=1)[windows]
        if comparison.correlated:
            weights = shapley_weights(slopes, credit.covariance, [*players.values()])
            effects = (moves * own[windows] for own in weights.swapaxes(0, 1))
        else:
            effects = (moves[:, own] * slopes[:, own][windows] for own in players.values())
        parts.update(zip(players, (each.sum(axis=1) for each in effects), strict=True))
    for label, part, place in run.fitted.design.groups:
        if credit and place.start in credit.places:
            continue
        own, slopes = columns[:, place], run.fitted.slopes[windows, place]
        # A calendar effect is measured from an ordinary day, on which it is nothing. What every
        # row has some of, as a month has Saturdays, is measured from its mean.
        past, named = run.columns[:, place], part == "regressors"
        if named and (always := np.minimum.reduceat(past, offsets[:-1]) > 0).any():
            usual = np.where(always, run_means(past, offsets), np.nan)[windows]
            parts += {"trend": sum_known((usual * slopes).T)}
            own = own - np.nan_to_num(usual)
        parts += {Regressor(label) if named else part: sum_known((own * slopes).T)}
    return parts


def _players(design: Design) -> dict[Regressor, Ints]:
    """Return the columns that are credited as one. A regressor's curve is part of its effect."""
    bent = {
        term.label: term.column for term in design.terms if isinstance(term, Curve | Interaction)
    }
    players: dict[Regressor, Ints] = {}
    for label, _, columns in design.groups:
        key = Regressor(bent.get(label, label))
        players[key] = np.r_[players.get(key, slice(0)), columns]
    return players


def closure_parts(run: Run, marks: Bools, fall: Floats) -> Parts:
    """Share each row's `fall` among the regressors that (rows, closures) marks as closing it."""
    names = run.fitted.closures.names if run.fitted.closures else ()
    falls = np.where(marks.T, fall / marks.sum(axis=1).clip(1), np.nan)
    return Parts(zip(map(Regressor, names), falls, strict=True))


def calendar_effects(design: Design) -> list[Regressor]:
    """Return the contributions that come from holidays and other days of the calendar."""
    dated, _ = only_terms(design, lambda term: isinstance(term, Dated))
    return [Regressor(group.label) for group in dated.groups[len(dated.asked(0)) :]]
