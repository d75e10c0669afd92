"""The audit's finding on stability: a change that still weighs on the fit, or jumpy forecasts."""

from collections.abc import Iterator

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, run_means, run_sums
from steadycast.checks.advice import Candidate
from steadycast.checks.case import Case
from steadycast.checks.distance import on_scale_of
from steadycast.checks.finding import OK, WARN, Change, Finding, Findings, skipped
from steadycast.checks.registry import Check
from steadycast.checks.revisions import judge_revisions
from steadycast.checks.shocks.episodes import shocked
from steadycast.checks.stability.drift import FEWEST_VALUES, DriftTest, drift_test
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.windows import Windows, replay
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.models.copies import spread_of
from steadycast.models.fitted import Fitted
from steadycast.page.dates import typed
from steadycast.page.parts import Evidence
from steadycast.page.plot import Colour, Plot, Trace
from steadycast.wording import count, number, percent

# One copy that drifts as much clears a series, and for most that is soon.
_DRIFT_ROUNDS = (2, 5, 10, 19)
_DRIFTING = Can.SIMULATION | Can.RESIDUALS | Can.SPEED
_FEWEST_SINCE = 12  # rows after a change, or two seasons, from which a fit can be made
_MATERIAL = 0.05  # of the one-step RMSE since the change
_EARLY = 0.35  # of the rows
_TRIVIAL = 1e-4  # of the series' variance: squared errors this small do not matter
_COLOURS: tuple[Colour, ...] = ("blue", "red", "green", "orange")


def drift(case: Case) -> DriftTest:
    whole = Windows.from_start(case.recent, np.arange(len(case)), case.ends - case.unseen)
    return drift_test(case.model.parametric, whole, case.threads, _DRIFT_ROUNDS)


def changed(case: Case) -> Bools:
    """Tell which series drift more than 95% of those simulated from their fits."""
    if _DRIFTING not in case.model.parametric.can:
        return np.zeros(len(case), dtype=bool)
    return case.once(drift).p <= SIGNIFICANCE


def _splits(case: Case) -> Ints:
    """Return the recent row at which each series changed: by its largest shift, if it has one."""
    splits = case.once(drift).split.copy()
    for series, episodes in case.once(shocked).episodes.items():
        if shifts := [e for e in episodes if e.lasting and e.first > case.unseen[series]]:
            splits[series] = max(shifts, key=lambda e: e.weight).first - case.unseen[series]
    return splits


def _settled(case: Case) -> Ints:
    """Return the recent rows that a series needs before its later stretch can be fitted."""
    return case.once(_splits) + np.maximum(2 * case.seasons + 2, _FEWEST_SINCE)


def _burden(case: Case) -> Floats:
    """Return how much larger the one-step errors since a change are for the rows before it.

    The later stretch's own fit pays for its parameters, as in Akaike's final prediction error.
    """
    ends, split, model = case.ends - case.unseen, case.once(_splits), case.model.parametric
    burden = np.full(len(case), np.nan)

    def compare(whole: Fitted, batch: Batch, _: slice) -> None:
        since = batch.positions >= batch.spread(split[batch.series])
        later = Windows(case.recent, batch.series, split[batch.series], batch.stops).batch()
        own, predicted = model.learn(later), np.full(len(batch.y), np.nan)
        predicted[since] = own.run(later).predicted
        rival, values = on_scale_of(whole, batch, predicted), whole.transform.forward(batch)
        errors = np.column_stack([values - whole.run(batch).one_step, values - rival])
        errors[np.isnan(errors).any(axis=1)] = np.nan
        mse, n = run_means(errors**2, batch.offsets), run_sums(since, batch.offsets)
        mse += _TRIVIAL * spread_of(batch, values)[:, None] ** 2
        with np.errstate(divide="ignore", invalid="ignore"):
            price = 1 + (own.n_params + np.count_nonzero(own.shocks.kinds, axis=1)) / n
            burden[batch.series] = np.sqrt(mse[:, 0] / (mse[:, 1] * price)) - 1

    if len(series := np.flatnonzero(changed(case) & (_settled(case) <= ends))):
        replay(model, Windows.from_start(case.recent, series, ends[series]), compare, case.threads)
    return burden


def judge(case: Case) -> Findings:
    if _DRIFTING not in case.model.parametric.can:
        return judge_revisions(case)
    test, burden, found = case.once(drift), _burden(case), {}
    drifting = np.flatnonzero(changed(case))
    dates = case.dates(drifting, (case.unseen + case.once(_splits))[drifting])
    when = dict(zip(drifting.tolist(), dates, strict=True))
    # The model may have coped if it took the change out as a shift, or most rows came after it.
    old = case.once(_splits) <= _EARLY * (case.ends - case.unseen)
    for series, episodes in case.once(shocked).episodes.items():
        old[series] |= case.model.robust and any(episode.lasting for episode in episodes)
    for series, (score, p) in enumerate(zip(test.drift.tolist(), test.p.tolist(), strict=True)):
        if case.observed[series] < FEWEST_VALUES:
            have = count(int(case.observed[series]), "value")
            found[series] = skipped(f"it has {have}, and the test needs {FEWEST_VALUES}")
        elif np.isnan(p):
            reason = "no series could be simulated from the fit and fitted again"
            found[series] = skipped(reason, "Look at the chart for a change yourself.")
        elif series in when:
            found[series] = _after_change(when[series], score, burden[series], old[series])
        else:
            fact = "Its earlier and later stretches differ no more than chance would make them."
            found[series] = Finding(OK, fact, value=score)
    return found


def _after_change(when: str, score: float, burden: float, old: bool) -> Finding:
    change = f"The series changed its behaviour around {when}"
    advice = "Find out what changed, and watch the next values."
    if np.isnan(burden):
        fact = f"{change}, too lately for the model to have learned the new one."
        return Finding(WARN, fact, advice, score)
    if burden <= _MATERIAL and not old:
        return Finding(WARN, f"{change}, and the model fits both stretches as one.", advice, score)
    if burden <= _MATERIAL:
        fact = f"{change}. The model has coped: a fit to the later rows alone does little better."
        return Finding(OK, fact, value=score)
    size = percent(burden) if burden < 10 else "far"
    fact = (
        f"{change}, and the earlier rows still mislead the model: its one-step errors since are "
        f"{size} larger than those of a fit to the later rows alone."
    )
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
    if _DRIFTING not in case.model.parametric.can:
        return Evidence()
    test = case.once(drift)
    text = (
        f"Fitting two stretches apart gains {number(test.drift[0])} in twice the log likelihood "
        f"(the drift score); {test.n_as_high[0]} of {test.n_copies[0]} series simulated from the "
        "fit gained as much. The simulation stops once a change is ruled out."
    )
    if case.trial is None or Can.COEFFICIENTS not in case.model.can:
        return Evidence([text])
    windows = case.trial.windows
    fits = replay(
        case.model.parametric, windows, lambda fit, batch, _: (fit.coefficients(), batch), 1
    )
    last = [name for name, values in fits[-1][0].items() if abs(values[-1]) <= 2]
    traces = [
        Trace(name, np.concatenate([c.get(name, np.full(len(b), np.nan)) for c, b in fits]), colour)
        for name, colour in zip(last, _COLOURS, strict=False)
    ]
    times = case.times(case.unseen + windows.stops - 1)
    return Evidence([text], [Plot("Coefficients as data arrived", times, traces)] if traces else [])


CHECK = Check(
    name="stability",
    question="Has the series changed?",
    place=4,
    judge=judge,
    evidence=evidence,
    candidates=candidates,
)
