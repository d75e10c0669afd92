"""Measure how often the backtest's tests reject, with and without skill to find.

python benchmarks/study_backtest.py
"""

import polars as pl
from backtest_worlds import as_good_as_naive, drifting_walks, led_by_signal, rejected
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression

import steadycast as sc
from steadycast.models.families.forest import Forest

SERIES = 4000


def of(scores: pl.DataFrame, model: str) -> pl.DataFrame:
    return scores.filter(model=model)


def sizes() -> None:
    print("| Origins | Horizon | `vs_naive_p` | `direction_p` |\n|---|---|---|---|")
    for origins, horizon in ((30, 1), (200, 1), (32, 4), (200, 4), (200, 12)):
        walks = drifting_walks(SERIES, 3 + origins + horizon, seed=origins + horizon)
        models = [as_good_as_naive(), sc.Signal("signal")]
        scores = sc.backtest(walks, horizon, models, window=4).scores
        accuracy = rejected(of(scores, "arima"), "vs_naive_p")
        direction = rejected(of(scores, "signal:signal"), "direction_p")
        print(f"| {origins} | {horizon} | {accuracy:.1%} | {direction:.1%} |")


def drift_is_no_skill() -> None:
    scores = sc.backtest(drifting_walks(1000, 230), models=[sc.Drift()], window=30).scores
    drift = of(scores, "drift")
    against_coin = ndtr(-((2 * drift["direction"] - 1) * drift["n_calls"].sqrt()).to_numpy())
    print(
        f"\nDrift on drifting walks: direction {drift['direction'].mean():.1%}, credited in "
        f"{rejected(drift, 'direction_p'):.1%}; against a coin, {(against_coin < 0.05).mean():.1%}"
    )


def planted_signal() -> None:
    models = [sc.Signal("signal"), Forest(), sc.Learner(LogisticRegression()), sc.Coin()]
    result = sc.backtest(led_by_signal(1, 300), models=models, window=100, regressors="signal")
    print("\nA planted signal:", result.scores.select("model", "direction", "direction_p"))


if __name__ == "__main__":
    sizes()
    drift_is_no_skill()
    planted_signal()
