"""Refit a model at each origin, and keep what it chose, estimated and forecast there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steadycast.arrays import PRECISION, Floats, Ints, equal_runs, run_means, run_rms
from steadycast.checks.distance import forget_pulses, residual_sd, without_pulses
from steadycast.checks.members import frozen, member_run
from steadycast.checks.terms import importances, selectable
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.readout import Readout
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.recording import play
from steadycast.evaluation.stacking import Named, join_records
from steadycast.models.fitted import Fitted
from steadycast.models.inputs import realised_columns
from steadycast.models.model import Model
from steadycast.models.run import Run
from steadycast.parallel import run_pieces


@dataclass(frozen=True, kw_only=True)
class Path(Rows):
    """One model's fits, series by series and oldest first. A series' last is its final fit."""

    series: Ints
    starts: Ints
    stops: Ints
    failure: np.ndarray  # of str objects: why an origin has no fit, or ""
    structure: np.ndarray  # of str objects
    coefficients: Named
    importances: Named
    selectable: Ints
    weights: Named  # of the members; any other model is its own only member
    distance: Floats  # from the final fit's predictions, in its residual standard deviations
    forecast: Floats  # one step ahead
    revision: Floats  # that less the forecast of the fit before, from the same data
    actual: Floats
    has_coefficients: bool
    can_freeze: bool  # If not, a revision is from the forecast made a row earlier, news and all.

    @cached_property
    def offsets(self) -> Ints:
        """Where each series' origins start, and where the last ones end."""
        return equal_runs(self.series)

    @property
    def finals(self) -> Ints:
        """The place of each series' final fit."""
        return self.offsets[1:] - 1

    def spread(self, per_series: np.ndarray) -> np.ndarray:
        """Repeat each series' entry over its origins."""
        return np.repeat(per_series, np.diff(self.offsets), axis=0)


class _Piece(NamedTuple):
    """Part of a path, with the fits at its ends, which its neighbours' revisions need."""

    path: Path
    start: int
    first: Fitted
    last: Fitted


def trace(model: Model, windows: Windows, threads: int | None, can_freeze: bool = True) -> Path:
    """Fit the model to every window. They come series by series, oldest first.

    In a blend, the coefficients and the structure are one member's; the rest is the blend's own.
    """
    can_freeze = can_freeze and Can.FREEZING in model.can
    finals = np.searchsorted(windows.series, windows.series, side="right") - 1
    opening = np.diff(windows.series, prepend=-1) != 0
    conditional = bool(realised_columns(model, windows.panel, 1))

    def future(own: Windows) -> Floats | None:
        return own.after(1)[1] if conditional else None

    @lru_cache(maxsize=2)  # A long series spans many pieces.
    def final_fits(places: tuple[int, ...]) -> tuple[Fitted, Floats]:
        whole = windows[np.array(places)].batch()
        final = frozen(model.learn(whole))
        return final, residual_sd(whole, whole.y, final.run(whole).predicted)

    def observe(fitted: Fitted, batch: Batch, piece: slice) -> _Piece:
        ahead, places = future(windows[piece]), np.arange(len(batch))
        run = fitted.run(batch, 1, ahead)
        distinct, which = np.unique(finals[piece], return_inverse=True)
        final, noise = final_fits(tuple(distinct.tolist()))
        gaps = run_rms(run.predicted - final.take(which).run(batch).predicted, batch.offsets)
        gaps[gaps <= PRECISION * run_rms(batch.y, batch.offsets)] = 0.0
        revision, member = np.full(len(batch), np.nan), member_run(model, run)
        weights = {name: weight for name, weight, _ in fitted.weighted_members()}
        if can_freeze:
            revision = _revision(fitted, run, fitted.take(np.maximum(places - 1, 0)), ahead)
        path = Path(
            series=batch.series,
            starts=batch.starts,
            stops=batch.stops,
            failure=fitted.failure,
            structure=np.array(member.fitted.structure(), dtype=object),
            coefficients=Named.of(member.fitted.coefficients(), len(batch)),
            importances=Named.of(importances(member), len(batch)),
            selectable=selectable(member),
            weights=Named.of(weights, len(batch)),
            distance=gaps / noise[which],
            forecast=run.point[:, 0],
            revision=revision,
            actual=windows[piece].after(1)[0][:, 0],
            has_coefficients=Can.COEFFICIENTS in model.parametric.can,
            can_freeze=can_freeze,
        )
        return _Piece(path, piece.start, fitted.take(places[:1]), fitted.take(places[-1:]))

    def mend(pair: tuple[_Piece, _Piece]) -> None:
        before, piece = pair
        own = windows[piece.start : piece.start + 1]
        run = piece.first.run(own.batch(), 1, future(own))
        piece.path.revision[:1] = _revision(piece.first, run, before.last, future(own))

    pieces = replay(model, windows, observe, threads, 1)
    if can_freeze:
        seams = [pair for pair in pairwise(pieces) if not opening[pair[1].start]]
        run_pieces(mend, seams, threads)
    path = join_records([piece.path for piece in pieces])
    if not can_freeze:
        earlier = replace(windows, stops=np.maximum(windows.stops - 1, windows.starts + 1))
        path.revision[:] = path.forecast - play(model, earlier, 2, Readout(), threads).point[:, 1]
    path.revision[opening] = np.nan
    # An exact fit errs and revises only by rounding, and the ratio of those would be noise.
    least = PRECISION * path.spread(run_means(abs(path.forecast), path.offsets))
    path.revision[abs(path.revision) <= least] = 0.0
    np.copyto(path.forecast, path.actual, where=abs(path.actual - path.forecast) <= least)
    return path


def _revision(fitted: Fitted, run: Run, previous: Fitted, future: Floats | None) -> Floats:
    """Return the one-step forecast of some fits less that of the previous ones from the same data.

    Both see the data without the pulses now known. Otherwise a robust model would be called
    unsteady for not following a shock that its previous fit had not met.
    """
    cleaned, fresh = without_pulses(fitted, run.batch), run.point.copy()
    if len(shocked := np.flatnonzero(fitted.shocks.pulses.sizes.any(axis=1))):
        own = forget_pulses(fitted.take(shocked))
        ahead = None if future is None else future[shocked]
        fresh[shocked] = own.forecast(cleaned.take(shocked), 1, ahead).point()
    return (fresh - frozen(forget_pulses(previous)).forecast(cleaned, 1, future).point())[:, 0]


def comparable(paths: dict[str, Path]) -> tuple[dict[str, Path], dict[int, str]]:
    """Keep the origins at which every model has a fit, and say why a series is left with none.

    A series needs its final fit and one before it.
    """
    first = next(iter(paths.values()))
    fitted = np.logical_and.reduce([path.failure == "" for path in paths.values()])
    counts = np.add.reduceat(fitted, first.offsets[:-1], dtype=np.int64)
    usable = fitted[first.finals] & (counts > 1)
    reasons = {}
    for final in first.finals[~usable].tolist():
        origin = final - int(fitted[final])
        name = next(name for name, path in paths.items() if path.failure[origin])
        reasons[int(first.series[final])] = (
            f"{name} could not be fitted to {first.stops[origin] - first.starts[origin]:,} rows: "
            f"{paths[name].failure[origin]}"
        )
    kept = np.flatnonzero(fitted & first.spread(usable))
    if len(kept) < len(fitted):
        paths = {name: path.take(kept) for name, path in paths.items()}
    return paths, reasons
