"""The full results of the jobs behind an audit's findings, which run only when asked for."""

from steadycast.checks.backtest.check import Backtest
from steadycast.checks.backtest.plan import line_up
from steadycast.checks.case import Case
from steadycast.checks.complexity.check import Complexity, complexity
from steadycast.checks.stability.check import Stability
from steadycast.checks.stability.plan import lay_out
from steadycast.checks.stress.check import FEW_REPEATS, Stress
from steadycast.checks.stress.shaking import Shocking
from steadycast.core.forecaster import Can
from steadycast.evaluation.origins import FEW_ORIGINS
from steadycast.models.choice import DEFAULT, from_name, named


def backtest(case: Case) -> Backtest:
    """The audit's own past forecasts, with the simple rules and the default model beside them."""
    trial, model = case.trial, case.model
    failed = case.recent.report_failures(case.untried)
    assert trial is not None
    rules = [name for name in trial.rivals if name not in ("mean", model.name)]
    rivals = [from_name(name, season_length=model.season_length) for name in rules]
    if model.name != DEFAULT:
        shared = ["season_length", "terms"] if Can.VARIANTS in model.can else ["season_length"]
        rivals.append(from_name(DEFAULT, **{name: getattr(model, name) for name in shared}))
    others = {k: v for k, v in line_up([model, *rivals]).items() if k != model.name}
    return Backtest.of(trial.without(case.untried).joined_by(others), failed)


def stability(case: Case) -> Stability:
    plan = lay_out(case.recent, case.seasons, most=FEW_ORIGINS)
    return Stability.of(named(case.model), plan, case.threads)


def stress(case: Case) -> Stress:
    return Stress.of(case.model, case.recent, Shocking(repeats=FEW_REPEATS), case.threads)


def counts(case: Case) -> Complexity:
    return complexity(case.recent, case.model, repeats=0, threads=case.threads)
