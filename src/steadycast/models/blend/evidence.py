"""What the combiner knows of a window: features of the series, and its members' past losses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadycast.arrays import ROUNDING, Floats, Ints, run_means, run_rms, zeroed
from steadycast.core.batch import Batch
from steadycast.models.arima.differencing import fit_lines
from steadycast.models.arima.grounds import has_plateau
from steadycast.models.blend.preparation import EVERYDAY, Preparation
from steadycast.models.blend.rhythm import HOURLY, Rhythm
from steadycast.models.pool.member import BorrowedRun
from steadycast.models.recent import ends_of_values, latest_values
from steadycast.models.run import Run
from steadycast.models.stages.gaps import without_gaps

_ORIGINS, _HALF_LIFE = 24, 8.0
_FAR_BEHIND = 0.3  # the log of a member's loss over that of the best ones
# Rows between origins, by kind. None shares a factor with its season.
_STRIDES = np.array([1, 1, 3, 5, 17])
_CALMEST = 0.1  # of the mean error, added to that of each origin
_NOTHING = 0.1  # of the highest value
OF_PEERS = ("peers", "peers' fit", "peers' seniority")  # features that are 0 without them
_YOUTH = 3.5  # what the log odds of older peers gain for a series that has not seen its season
_SHORTEST_SPAN, _HALF_TRUSTED = 4, 30  # rows


class Evidence(NamedTuple):
    features: dict[str, Floats]  # (windows,) each
    # (members, windows) each. More is worse, and 0 is as good as the first member or unknown.
    faults: dict[str, Floats]
    losses: Floats  # (members, windows): mean absolute errors in the past forecasts
    credit: Floats  # (members, windows): a factor on the prior, which is 0 for one without a fit
    launched: Floats  # (windows,): how many usual horizons ago; inf for no launch


def gather(preparation: Preparation, views: Sequence[str], runs: Sequence[Run]) -> Evidence:
    """Score each member's forecasts from earlier origins, with its present coefficients."""
    batch, rhythm = preparation.run.batch, preparation.rhythm
    origins, steps = _origins(batch, rhythm), np.arange(rhythm.horizon.max())[:, None]
    # With steps before origins, sums over steps run in order, and their padding changes no bit.
    errors = preparation.errors(views, runs, origins, len(steps)).swapaxes(2, 3).copy()
    scored = (origins[:, None] > 1) & (steps < rhythm.horizon[:, None, None])
    known = scored & ~np.isnan(errors[0]) & ~np.isnan(errors)
    sizes, cells = np.where(known, np.abs(errors), 0.0), known.sum(axis=2)
    # An origin with large errors counts for less than they would make it.
    typical = sizes[0].sum(axis=1) / np.maximum(cells[0], 1)
    typical += _CALMEST * typical.mean(axis=1, keepdims=True)
    say = 0.5 ** (np.arange(_ORIGINS) / _HALF_LIFE) / np.sqrt(np.where(typical > 0, typical, 1.0))
    level = zeroed(run_means(np.abs(batch.y), batch.offsets))
    exact = ROUNDING * level + np.finfo(float).tiny
    terms = np.array([np.einsum("mwso,wo->mws", a, say) for a in (sizes, sizes[0] * known, known)])
    if isinstance(last := runs[-1], BorrowedRun):  # Among noisy peers, a few exact hits are luck.
        exact += level * np.sqrt(last.fitted.loan.level_doubt(batch.observed)) * last.fitted.ok

    def compared(by_step: Floats | float) -> tuple[Floats, Floats]:
        """Return the first member's loss, and the log of each one's over it at the same cells."""
        own, first, total = (terms * by_step).cumsum(axis=3)[..., -1]
        own, first = own / total + exact, first / total + exact
        return first[0], np.nan_to_num(np.log(own / first))

    with np.errstate(invalid="ignore", divide="ignore"):
        (loss, overall), (early_loss, early) = compared(1.0), compared(1 / (1 + steps.T) ** 2)
        # Few forecasts are slight evidence, unless they are far out.
        trust = zeroed(np.sqrt(cells.sum(axis=2) / cells[0].sum(axis=1)))
        features = _features(preparation)
        features |= {"noise": np.log(loss / level), "error growth": np.log(loss / early_loss)}
        features["turmoil"] = np.log(
            typical[:, : _ORIGINS // 4].mean(axis=1) / typical.mean(axis=1)
        )
    ok = np.array([run.fitted.ok for run in runs])

    def far_behind(losses: Floats, rank: int = 1) -> Floats:
        """Measure from the first member or the runner-up, as a winner may owe all to its fit."""
        best = np.sort(np.where(ok, losses, np.inf), axis=0)[rank:].min(axis=0, initial=0)
        return np.maximum(losses - best - _FAR_BEHIND, 0) ** 2

    faults = {
        "loss": trust * overall,
        "early loss": trust * early,
        "far behind": far_behind(overall),
        "far behind the best": far_behind(trust * overall, 0),
        "early far behind": far_behind(early),
    }
    credit = ok.astype(float)
    features |= dict.fromkeys(OF_PEERS, np.zeros(len(batch)))
    if isinstance(last, BorrowedRun):
        loan, unseen = last.fitted.loan, last.unseen_share
        features |= zip(
            OF_PEERS, ok[-1] * [np.log1p(loan.peers[:, 0]), loan.fit, unseen], strict=True
        )
        credit[-1] *= loan.worth * np.exp(_YOUTH * features["young"] * unseen)
        # Few rows flatter whichever member has most coefficients, and the peers have fewest.
        for fault in faults.values():
            fault[-1] *= batch.observed / (batch.observed + _HALF_TRUSTED)
    return Evidence(
        features,
        faults,
        np.where(ok, loss * np.exp(overall), np.nan),
        credit,
        _launched(preparation.series(EVERYDAY)) / rhythm.horizon,
    )


def _origins(batch: Batch, rhythm: Rhythm) -> Ints:
    """Return origins that stay in place as rows arrive, so that the weights move smoothly."""
    stride = _STRIDES[rhythm.kind]
    latest = (batch.stops - 1) // stride * stride - batch.starts
    return np.maximum(latest[:, None] - stride[:, None] * np.arange(_ORIGINS), 1)


def _launched(batch: Batch) -> Floats:
    """Count the rows since a window rose from next to nothing, if that was most of its history."""
    highest = batch.spread(np.fmax.reduceat(np.abs(batch.y), batch.offsets[:-1]))
    rows = np.where(np.abs(batch.y) > _NOTHING * highest, batch.ages + 1, 1)
    since = np.maximum.reduceat(rows, batch.offsets[:-1])
    return np.where(2 * since < batch.lengths, since, np.inf)


def _features(preparation: Preparation) -> dict[str, Floats]:
    """Describe each window in numbers that do not depend on its units. NaN is unknown."""
    fitted, rhythm, batch = preparation.run.fitted, preparation.rhythm, preparation.series(EVERYDAY)
    span = np.maximum(rhythm.short_cycle, _SHORTEST_SPAN)
    step, half, whole = (
        run_means(np.abs(batch.y - batch.earlier(batch.y, lag)), batch.offsets)
        for lag in (1, batch.spread(span // 2), batch.spread(span))
    )
    recent = latest_values(batch, ends_of_values(batch))
    psi = fitted.dynamics.psi(int(rhythm.horizon.max()))
    piled = np.cumsum(psi**2, axis=1)[np.arange(len(batch)), rhythm.horizon - 1]
    changes = batch.y - batch.earlier(batch.y, batch.spread(span))
    lines, errors = fit_lines(without_gaps(batch)), preparation.run.residuals
    lately = batch.ages < batch.spread(2 * rhythm.horizon)
    since = np.where(fitted.shocks.kinds, batch.stops[:, None] - fitted.shocks.positions, np.inf)
    return {
        **{f"kind {kind}": 1.0 * (rhythm.kind == kind) for kind in range(HOURLY + 1)},
        "surge": 1.0 * (fitted.widening.surge > 0),
        "plateau": 1.0 * has_plateau(fitted.dynamics),
        "length": np.log(batch.observed / rhythm.horizon),
        "young": np.exp(-((batch.observed / np.maximum(fitted.cycles.max(axis=1), span) / 2) ** 2)),
        "rows": np.log(batch.observed),
        "slope": np.arcsinh(lines.slope * rhythm.horizon / whole),
        "line's gain": np.log1p(lines.gain),
        "line's pull": np.arcsinh(lines.dickey_fuller),
        "growth": run_means(np.where(lately, changes, np.nan), batch.offsets) / whole,
        "tails": np.log(run_rms(errors, batch.offsets) / run_means(np.abs(errors), batch.offsets)),
        "zeros": (recent == 0).sum(axis=1) / (~np.isnan(recent)).sum(axis=1),
        "wandering": np.log(whole / step / np.sqrt(span)),
        "season": np.log(half / whole),
        "drift": np.abs(run_means(changes, batch.offsets)) / whole,
        "memory": np.log(piled),
        "coefficients": np.log1p(fitted.dynamics.n_params),
        "transformed": 1.0 * fitted.transform.applied,
        "regressors": 1.0
        * (~np.isnan(fitted.slopes[:, : len(fitted.design.regressors)])).any(axis=1),
        "shock": np.exp(-since.min(axis=1, initial=np.inf) / rhythm.horizon),
    }
