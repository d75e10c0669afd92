"""Old names, until the report has switched."""

from typing import Any

from steadycast.checks.backtest import trial
from steadycast.checks.backtest.trial import Trial as Trial
from steadycast.core.readout import Readout
from steadycast.evaluation import recording


def run_trial(models: Any, windows: Any, horizon: int, levels: Any, threads: Any) -> Trial:
    return trial.run_trial(models, windows, horizon, Readout(levels), True, threads)


def play(model: Any, windows: Any, horizon: int, levels: Any, refit: bool, threads: Any) -> Any:
    return recording.play(model, windows, horizon, Readout(levels), threads, refit)
