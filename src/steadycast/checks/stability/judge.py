"""The audit's finding on stability: a change that still weighs on the fit, or jumpy forecasts."""

from collections.abc import Iterator

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_sums
from steadycast.checks.advice import Candidate
from steadycast.checks.case import LEARNING_ROWS, Case
from steadycast.checks.distance import on_scale_of
from steadycast.checks.finding import OK, UNCLEAR, WARN, Change, Finding, Findings, skipped
from steadycast.checks.members import member_of
from steadycast.checks.registry import Check
from steadycast.checks.revisions import judge_revisions
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.stability.drift import FEWEST_VALUES, drift_test
from steadycast.checks.terms import alike_terms
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.rules import is_sparse
from steadycast.evaluation.significance import diebold_mariano
from steadycast.evaluation.stacking import Named
from steadycast.evaluation.thresholds import MATERIAL, SUGGESTIVE
from steadycast.models.copies import spread_of
from steadycast.models.fitted import Fitted
from steadycast.page.dates import typed
from steadycast.page.parts import Evidence
from steadycast.page.plot import PALETTE, Plot, Trace
from steadycast.wording import count, number, percent

# The drift score that about one sound series in fifty exceeds. `stability` simulates each series'
# own bar, which would take most of an audit's time.
_USUAL_DRIFT = 20.0
_DRIFTING = Can.SIMULATION | Can.RESIDUALS | Can.SPEED
_EARLY = 0.35  # of the rows
_TRIVIAL = 1e-4  # of the series' variance: squared errors this small do not matter


def drift(case: Case) -> tuple[Floats, Ints]:
    """Return each series' drift score, and the recent row that splits it best.

    That is about the data, so one member of a blend does. It means little for a series that is
    often zero, which gets NaN.
    """
    scores, splits = np.full(len(case), np.nan), np.zeros(len(case), dtype=np.int64)
    if _DRIFTING in case.model.can and len(dense := np.flatnonzero(~is_sparse(case.panel))):
        whole = Windows.from_start(case.recent, dense, case.recent_ends[dense])
        test = drift_test(case.model.parametric, whole, case.threads, rounds=(0,))
        scores[dense], splits[dense] = test.drift, test.split
    return scores, splits


def changed(case: Case) -> Bools:
    """Tell which series drift more than chance would make them, and enough to matter."""
    material = 2 * np.log1p(MATERIAL) * case.recent_ends
    return case.once(drift)[0] > np.maximum(_USUAL_DRIFT, material)


def _splits(case: Case) -> Ints:
    """Return the recent row at which each series changed: by its largest shift, if it has one."""
    splits = case.once(drift)[1].copy()
    for series, episodes in case.once(shocked).episodes.items():
        if shifts := [e for e in episodes if e.lasting and e.first > case.unseen[series]]:
            splits[series] = max(shifts, key=lambda e: e.weight).first - case.unseen[series]
    return splits


def _settled(case: Case) -> Ints:
    """Return the recent rows that a series needs before its later stretch can be fitted."""
    return case.once(_splits) + np.maximum(2 * case.seasons + 2, LEARNING_ROWS)


def _burden(case: Case) -> Floats:
    """Return how much larger the one-step errors since a change are for the rows before it.

    The second row holds the p-value of that. The later stretch's own fit pays for its parameters,
    as in Akaike's final prediction error.
    """
    ends, split, model = case.recent_ends, case.once(_splits), case.model
    burden = np.full((2, len(case)), np.nan)
    if not len(series := np.flatnonzero(changed(case) & (_settled(case) <= ends))):
        return burden

    def compare(whole: Fitted, batch: Batch) -> None:
        own = series[batch.series]
        starts = case.unseen[own] + split[own]
        since = batch.positions >= batch.spread(starts)
        later = Windows(case.panel, own, starts, batch.stops).batch()
        apart, predicted = model.learn(later), np.full(len(batch.y), np.nan)
        predicted[since] = apart.run(later).predicted
        rival, values = on_scale_of(whole, batch, predicted), whole.transform.forward(batch)
        errors = np.column_stack([values - whole.run(batch).one_step, values - rival])
        errors[np.isnan(errors).any(axis=1)] = np.nan
        losses = errors**2 + _TRIVIAL * batch.spread(spread_of(batch, values))[:, None] ** 2
        counted = apart.n_params + np.count_nonzero(apart.shocks.kinds, axis=1)
        losses[:, 1] *= batch.spread(1 + counted / run_sums(since, batch.offsets))
        mse = run_means(losses, batch.offsets)
        p = diebold_mariano(losses[:, 1] - losses[:, 0], batch.offsets, np.ones_like(own))
        with np.errstate(divide="ignore", invalid="ignore"):
            burden[:, own] = np.sqrt(mse[:, 0] / mse[:, 1]) - 1, p

    case.take(series).fits.map(compare)
    return burden


def judge(case: Case) -> Findings:
    if _DRIFTING not in case.model.can:
        return judge_revisions(case)
    scores, (burden, p), found = case.once(drift)[0], _burden(case), {}
    drifting, sparse = changed(case), is_sparse(case.panel)
    moved = [s for s, own in case.once(shocked).episodes.items() if any(e.lasting for e in own)]
    # The model may have coped if it took the change out as a shift, or most rows came after it.
    old = case.once(_splits) <= _EARLY * case.recent_ends
    old[moved] |= case.model.robust
    dated = np.union1d(np.flatnonzero(drifting), np.array(moved, dtype=np.int64))
    dates = case.dates(dated, (case.unseen + case.once(_splits))[dated])
    when = dict(zip(dated.tolist(), dates, strict=True))
    for series, score in enumerate(scores.tolist()):
        if case.observed[series] < FEWEST_VALUES:
            have = count(int(case.observed[series]), "value")
            found[series] = skipped(f"it has {have}, and the test needs {FEWEST_VALUES}")
        elif np.isnan(score):
            reason = (
                "it is too often zero" if sparse[series] else "its stretches could not be fitted"
            )
            found[series] = skipped(reason, "Look at the chart for a change yourself.")
        elif drifting[series]:
            found[series] = _after_change(
                when[series], score, burden[series], p[series], old[series]
            )
        else:
            fact = "There is no clear change in how it moves from one period to the next."
            if series in when:
                fact = f"Its level moved around {when[series]}. Apart from that, t{fact[1:]}"
            found[series] = Finding(OK, fact, value=score)
    return found


def _after_change(when: str, score: float, burden: float, p: float, old: bool) -> Finding:
    change = f"The series changed its behaviour around {when}"
    advice = "Find out what changed, and watch the next values."
    if np.isnan(burden):
        fact = f"{change}, too lately to tell whether the model has learned the new one."
        return Finding(UNCLEAR, fact, advice, score)
    if not (burden > MATERIAL and p < SUGGESTIVE):
        if not old:
            fact = f"{change}, and the model fits both stretches as one."
            return Finding(WARN, fact, advice, score)
        fact = (
            f"{change}. The model has coped: a fit to the later rows alone is not clearly better."
        )
        return Finding(OK, fact, value=score)
    size = percent(burden) if burden < 10 else "far"
    errors = f"its one-step errors since are {size} larger than those of a fit to the later rows"
    fact = f"{change}, and the earlier rows still mislead the model: {errors}."
    return Finding(WARN, fact, advice, score, f"{change}, and the model has not caught up.")


def candidates(case: Case, wanting: Bools) -> Iterator[Candidate]:
    """A start at the change."""
    if not len(series := np.flatnonzero(wanting & changed(case))):
        return
    split = case.once(_splits)

    def describe(one: int) -> Change:
        position = int(case.unseen[one] + split[one])
        when, start = case.dates([one], [position])[0], typed(case.panel.calendar, one, position)
        return Change(f"leaving out the data before {when}", f"--since {start}", f"since={start!r}")

    yield Candidate(series, describe, case.model, starts=split, earliest=_settled(case))


def evidence(case: Case) -> Evidence:
    if _DRIFTING not in case.model.can:
        return Evidence()
    text = (
        f"Fitting two stretches apart gains {number(case.once(drift)[0][0])} in twice the log "
        f"likelihood. This drift score shows a change if it is above {_USUAL_DRIFT:g}, and "
        f"worth {percent(MATERIAL)} of the error."
    )
    if case.trial is None or Can.COEFFICIENTS not in case.model.can:
        return Evidence([text])
    windows, model = case.trial.windows, case.model.parametric
    path = Named.joined(
        replay(model, windows, lambda fit, batch, _: Named.of(fit.coefficients(), len(batch)), 1)
    )
    whose = f" of its {model.name} member" if member_of(case.model) else ""
    plots = [
        Plot(
            f"{kind}{whose} as data arrived",
            case.times(case.unseen + windows.stops - 1),
            [Trace(name, path[name], colour) for name, colour in zip(names, PALETTE, strict=False)],
        )
        for kind, names in alike_terms([path], {}).items()
    ]
    return Evidence([text], plots)


CHECK = Check(
    name="stability",
    question="Has the series changed?",
    place=4,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
)
