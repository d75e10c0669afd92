"""Fit the weight of the peers in a blend, and judge it with whole data sets left out.

    python benchmarks/fit_pooling.py FOLDER ... [--alike NAME=OTHER ...]

Folders are those of `fit_combiner.py`. It prints the numbers for `models/pool/weight.py`.
"""

import argparse
import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit

import steadycast as sc
from steadycast.arrays import run_means
from steadycast.core.windows import Windows
from steadycast.models.inputs import future_for, load_for
from steadycast.models.pool import weight

DECILES, GRID = np.arange(1, 10) / 10, np.linspace(0, 1, 11)
NAMES = list(weight.LOG_ODDS)
HARM, RIDGE = 5.0, 2e-5  # A task that gets worse counts this many times.


class Task(NamedTuple):
    name: str
    data: str
    losses: np.ndarray  # (series, GRID): at each weight, as shares of the task's loss alone
    features: np.ndarray  # (series, NAMES)
    worth: np.ndarray

    def log_loss(self, odds: np.ndarray) -> float:
        place = expit(self.features @ odds) * self.worth * (len(GRID) - 1)
        nearness = (1 - np.abs(place[:, None] - np.arange(len(GRID)))).clip(0)
        return float(np.log((self.losses * nearness).sum()))


def origin(task: dict[str, Any], data: pl.DataFrame, back: int) -> list[np.ndarray]:
    """Return the fields of a `Task` at one origin. With `young`, a third of the series are cut."""
    horizon, model, rng = task["horizon"], sc.Blend(), np.random.default_rng(back)
    age = pl.int_range(pl.len()).reverse().over("unique_id") - horizon - back * task["step"]
    ids = data["unique_id"].unique(maintain_order=True)
    kept = np.full(len(ids), task.get("keep", data.height))
    young = rng.permutation(len(ids))[: len(ids) // 3 * ("young" in task)]
    kept[young] = np.resize(task.get("young", 0), len(young))
    past = data.filter(age >= 0, age < pl.col("unique_id").replace_strict(ids, kept))
    past = past.filter(pl.col("y").count().over("unique_id") >= 4)
    later = data.filter(age < 0, age >= -horizon)
    regressors, names = task.get("regressors") or None, [*task.get("groups", []), "unique_id"]
    panel = load_for([model], past, id=names, time="ds", target="y", regressors=regressors)
    batch, seen = Windows.whole(panel).batch(), []

    def without_say(*arguments: Any) -> dict[str, np.ndarray]:
        seen.append(features_of(*arguments))
        return dict.fromkeys(NAMES, np.zeros(len(batch))) | {"constant": np.full(len(batch), -1)}

    features_of = weight.features_of
    with patch.object(weight, "features_of", without_say), patch.dict(weight.LOG_ODDS, constant=99):
        fitted = model.learn(batch)
    if not seen:
        return [np.empty((0, len(GRID))), np.empty((0, len(NAMES))), np.empty(0)]
    run = fitted.run(batch, horizon, future_for(model, panel, regressors and later, horizon))
    peers = run.runs[-1].distribution
    peers = replace(
        peers, marginals=run.parametric.within_bounds(peers.marginals, run.preparation.drastic)
    )
    alone, lent = run.distribution.quantiles(DECILES), peers.quantiles(DECILES)
    by_id = dict(later.group_by("unique_id").agg("y").iter_rows())
    actual = np.array([by_id[name] for name in panel.ids[-1][batch.series]], dtype=float)
    errors = (actual[..., None] - alone)[..., None] - np.nan_to_num(lent - alone)[..., None] * GRID
    losses = np.nansum(errors * (DECILES[:, None] - (errors < 0)), axis=(1, 2))
    if "lag" in task:  # Unrelated series count alike; those of a business, by their size.
        change = np.abs(batch.y - batch.earlier(batch.y, task["lag"]))
        losses /= np.where((scale := run_means(change, batch.offsets)) > 0, scale, np.inf)[:, None]
    if len(young):
        losses *= np.isin(panel.ids[-1][batch.series], ids.gather(young).to_numpy())[:, None]
    borrowed = run.runs[-1].fitted
    return [losses, np.column_stack([seen[0][n] for n in NAMES]), borrowed.loan.worth * borrowed.ok]


def tasks_in(folder: Path, alike: dict[str, str]) -> list[Task]:
    tasks = []
    for task in json.loads((folder / "tasks.json").read_text()):
        name = task.get("data", task["name"])
        data = pl.read_parquet(folder / "data" / f"{name}.parquet")
        if data["unique_id"].n_unique() > 2:
            origins = [origin(task, data, back) for back in range(min(task["windows"], 4))]
            losses, *others = map(np.concatenate, zip(*origins, strict=True))
            if len(losses):
                shares = losses / losses[:, 0].sum()
                tasks.append(Task(task["name"], alike.get(name, name), shares, *others))
    return tasks


def fit(tasks: list[Task]) -> np.ndarray:
    def cost(odds: np.ndarray) -> float:
        logs = np.array([task.log_loss(odds) for task in tasks])
        return np.maximum(logs, HARM * logs).mean() + RIDGE * odds @ odds

    return minimize(cost, np.zeros(len(NAMES)), method="L-BFGS-B").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--alike", nargs="*", default=[], help="data sets to leave out together")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    alike = dict(pair.split("=") for pair in options.alike)
    tasks = [task for folder in options.folders for task in tasks_in(folder, alike)]
    odds = fit(tasks)
    without = {data: fit([t for t in tasks if t.data != data]) for data in {t.data for t in tasks}}
    logs = [(task.log_loss(odds), task.log_loss(without[task.data])) for task in tasks]
    print("Loss as a share of that without peers: fitted to all, and with its data left out")
    for name, pair in zip(
        [*(t.name for t in tasks), "all"], [*logs, np.mean(logs, 0)], strict=True
    ):
        print(f"{name:28} {np.exp(pair[0]):.3f} {np.exp(pair[1]):.3f}")
    print("LOG_ODDS =", json.dumps(dict(zip(NAMES, odds.round(2).tolist(), strict=True))))


if __name__ == "__main__":
    main()
