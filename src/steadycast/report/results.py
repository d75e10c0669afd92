"""The full results of the jobs behind an audit's findings, which run only when asked for."""

from steadycast.checks.backtest.check import Backtest
from steadycast.checks.backtest.plan import line_up
from steadycast.checks.case import Case, attempt
from steadycast.checks.stability.check import Stability
from steadycast.checks.stability.plan import lay_out
from steadycast.core.forecaster import Can
from steadycast.errors import NoSeriesLeft
from steadycast.models.choice import DEFAULT, from_name, named

_STABILITY_ORIGINS = 24


def backtest(case: Case) -> Backtest | NoSeriesLeft:
    """The audit's own past forecasts, with the simple rules and the default model beside them."""

    def run() -> Backtest:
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

    return attempt(run)


def stability(case: Case) -> Stability | NoSeriesLeft:
    plan = lay_out(case.recent, case.seasons, most=_STABILITY_ORIGINS)
    return attempt(lambda: Stability.of(named(case.model), plan, case.threads))
