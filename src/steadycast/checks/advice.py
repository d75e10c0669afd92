"""Advice is replayed before it is given."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, places, run_sums
from steadycast.checks.case import Case
from steadycast.checks.finding import Change, Fix
from steadycast.checks.gain import gain_over
from steadycast.core.panel import Panel
from steadycast.evaluation.origins import at_most
from steadycast.evaluation.significance import FEWEST_ORIGINS
from steadycast.evaluation.thresholds import SUGGESTIVE
from steadycast.models.model import Model

# The best of several changes looks good by luck, so a gain must be large, and show in the mean
# absolute error too, be steady from origin to origin, and still hold in the latest third.
_LEAST_GAIN, _LATEST = 0.08, 2 / 3


class Candidate(NamedTuple):
    """One kind of change, for some series of a case.

    Attributes
    ----------
    change
        The same for all of them, or a function that words it for one series that it helped.
    panel
        Stands in for the case's recent rows, if the model needs other columns.
    starts, earliest
        For each series of the case, the first row to fit, and the fewest rows behind an origin.
        Both count in the recent rows. `earliest` keeps hindsight out of the replay.
    rare
        Whether it acts on few dates, which were found to stand out. Its gain need not be steady.
    """

    series: Ints
    change: Change | Callable[[int], Change]
    model: Model
    panel: Panel | None = None
    starts: Ints | None = None
    earliest: Ints | None = None
    rare: bool = False


def best_fixes(case: Case, candidates: Iterable[Candidate]) -> dict[int, Fix]:
    """Replay the candidates, and return the one that helped each series most, if any did."""
    fixes: dict[int, Fix] = {}
    for candidate in candidates:
        for series, gain in _gains(case, candidate).items():
            if series not in fixes or gain > fixes[series].gain:
                change = candidate.change
                fixes[series] = Fix(change(series) if callable(change) else change, gain)
    return fixes


def _gains(case: Case, candidate: Candidate) -> dict[int, float]:
    if case.trial is None:
        return {}
    windows = case.trial.windows
    usable = np.isin(windows.series, candidate.series)
    if candidate.earliest is not None:
        usable &= windows.stops >= candidate.earliest[windows.series]
    usable &= case.trial.spread(run_sums(usable, case.trial.offsets) >= FEWEST_ORIGINS)
    if not usable.any():
        return {}
    trial = case.trial.take(np.flatnonzero(usable))
    windows = replace(trial.windows, panel=candidate.panel or trial.panel)
    if candidate.starts is not None:
        windows = at_most(windows, windows.stops - candidate.starts[windows.series])
    # The model is played again, so that both are fitted at the same origins.
    ours, theirs = trial.play(candidate.model, windows).point, trial.play(case.model).point
    ours = np.where(np.isfinite(ours), ours, theirs)
    gain = gain_over(trial, ours, theirs, trial.overlap(case.horizon))

    def saves(actual: Floats) -> Bools:
        new, old = (trial.means(np.abs(actual - point)) for point in (ours, theirs))
        return new < (1 - _LEAST_GAIN) * old

    helped = (gain.ratio < 1 - _LEAST_GAIN) & saves(trial.actual)
    if not candidate.rare:
        counts = np.diff(trial.offsets)
        latest = places(counts) >= _LATEST * trial.spread(counts)
        helped &= (gain.p < SUGGESTIVE) & saves(np.where(latest[:, None], trial.actual, np.nan))
    return dict(zip(trial.series[helped].tolist(), (1 - gain.ratio[helped]).tolist(), strict=True))
