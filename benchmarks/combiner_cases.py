"""What each member forecast at past origins, what the combiner knew, and what happened."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from combiner_worlds import simulations

import steadycast as sc
from steadycast.arrays import run_means
from steadycast.core.marginals import NODES, Tabulated
from steadycast.core.windows import Windows
from steadycast.models.blend.combiner import inputs_of, places_of
from steadycast.models.blend.evidence import gather
from steadycast.models.blend.members import CANDIDATES
from steadycast.models.inputs import load_for
from steadycast.models.pool.member import NAME
from steadycast.probability import normal_quantile

MODEL = sc.Blend()
MEMBERS = [MODEL.parametric.name, *(candidate.name for candidate in CANDIDATES), NAME]
SHARES = np.array([0.025, *np.arange(1, 10) / 10, 0.975])
REACH = 4  # times a task's horizon, so that there is evidence of steps far ahead
NEAR_STEPS, FAR_STEPS = 8, 4  # drawn from each window
ROWS_A_TASK, FEWEST_WINDOWS, MOST_WINDOWS, SIMULATED = 250_000, 120, 800, 80
CUTS = 6  # origins of a task whose series are cut short, each of which needs a pool of its own
# By the days between rows: the longer period that a task's data is also tried in, and the horizon.
COARSER = {0: ("1d", 14), 1: ("1w", 8), 7: ("1mo", 6), 31: ("1q", 6), 92: ("1y", 4)}
Cases = dict[str, np.ndarray]
Settings = dict[str, Any]


def real_tasks(folder: Path) -> Iterator[tuple[str, Settings, pl.DataFrame]]:
    """Yield the name of each task's data, its settings and its rows.

    Each data set is also tried in longer periods, since there are few of any one frequency. Long
    panels are tried with young series too, and hourly ones with a regressor.
    """
    seen = set()
    for task in json.loads((folder / "tasks.json").read_text()):
        name = task.get("data", task["name"])
        data = pl.read_parquet(folder / "data" / f"{name}.parquet")
        yield name, task, data
        if name not in seen and (coarser := _coarser(task, data)):
            yield name, *coarser
        if (
            name not in seen
            and "lag" in task
            and len(data) > data["unique_id"].n_unique() * 60 > 1e3
        ):
            ages = [task["horizon"] * n // 4 + 3 for n in (0, 2, 5, 10)]
            yield name, task | {"name": f"{name} young", "young": ages, "share": 0.5}, data
        if task.get("lag") == 24 and data["unique_id"].n_unique() > 1:
            yield name, *_driven(task, data)
        seen.add(name)


def _coarser(task: Settings, data: pl.DataFrame) -> tuple[Settings, pl.DataFrame] | None:
    days = data["ds"].diff().median().days
    if not (longer := [each for most, each in COARSER.items() if days <= most]):
        return None
    (period, horizon), groups = longer[0], task.get("groups", [])
    means = data.group_by(*groups, "unique_id", pl.col("ds").dt.truncate(period)).agg(
        pl.col("y").mean()
    )
    whole = pl.col("ds").is_between(pl.col("ds").min(), pl.col("ds").max(), "none")
    means = means.filter(whole.over("unique_id")).sort("unique_id", "ds")
    means = means.filter(pl.col("y").count().over("unique_id") >= 4 * horizon)
    own = {"name": f"{task['name']} by {period}", "horizon": horizon, "step": horizon, "lag": 1}
    return (own | {"groups": groups, "share": 0.5}, means) if len(means) else None


def _driven(task: Settings, data: pl.DataFrame) -> tuple[Settings, pl.DataFrame]:
    """Give each hourly series a regressor: the next one, as a noisy forecast would tell it."""
    ids, rng = data["unique_id"].unique(maintain_order=True), np.random.default_rng(0)
    other = pl.col("unique_id").replace_strict(ids.shift(-1).fill_null(ids[0]), ids)
    told = data.select(other, "ds", x=pl.col("y") * rng.lognormal(0, 0.03, len(data)))
    data = data.join(told, on=["unique_id", "ds"], maintain_order="left")
    data = data.with_columns(pl.col("x").fill_nan(None).forward_fill().over("unique_id"))
    return task | {"name": f"{task['name']} driven", "regressors": ["x"], "share": 0.5}, data


def real_cases(task: Settings, data: pl.DataFrame) -> Cases:
    horizon, rng = task["horizon"], np.random.default_rng(zlib.crc32(task["name"].encode()))
    ids = data["unique_id"].unique(maintain_order=True)
    kept = task.get("young") or [task.get("keep", len(data) // len(ids))]
    count = int(
        task.get("share", 1) * np.clip(ROWS_A_TASK / max(kept), FEWEST_WINDOWS, MOST_WINDOWS)
    )
    columns = {
        "id": [*task.get("groups", []), "unique_id"],
        "time": "ds",
        "target": "y",
        "regressors": task.get("regressors") or None,
    }
    if not {"young", "keep"} & task.keys():
        panel = load_for([MODEL], data, **columns)
        origins = max(-(-2 * count // len(panel)), task.get("windows", 2))
        room = int(np.median(panel.lengths)) - horizon
        series, back = np.divmod(np.sort(rng.permutation(len(panel) * origins)[:count]), origins)
        back = np.rint(back * min(task["step"] + 1 / 3, room / (2 * origins))).astype(int)
        stops = panel.lengths[series] - horizon - back
        return _cases(Windows.from_start(panel, series, stops)[stops >= 4], task, rng)

    parts = []
    for cut in range(CUTS):
        back = horizon + cut * task["step"] * max(task["windows"] - 1, 1) // (CUTS - 1)
        short = ids.gather(rng.permutation(len(ids))[: len(ids) // (3 if "young" in task else 1)])
        rows = pl.col("unique_id").replace_strict(
            short, np.resize(kept, len(short)), default=len(data)
        )
        age = pl.int_range(pl.len()).reverse().over("unique_id")
        panel = load_for([MODEL], data.filter(age < back + rows), **columns)
        series = np.flatnonzero(np.isin(panel.ids[-1], short.to_numpy()) & (panel.lengths > back))
        series = np.sort(rng.permutation(series)[: count // CUTS])
        parts.append(
            _cases(Windows.from_start(panel, series, panel.lengths[series] - back), task, rng)
        )
        parts[-1]["window"] += cut * count
    return joined(parts)


def simulated_cases() -> dict[str, Cases]:
    cases = {}
    for name, table, horizon, future in simulations(SIMULATED, REACH):
        panel = load_for([MODEL], table, regressors=["x"] if "x" in table else None)
        windows = Windows.from_start(panel, np.arange(len(panel)), panel.lengths - future)
        cases[name] = _cases(windows, {"horizon": horizon, "lag": 1}, np.random.default_rng(0))
    return cases


def _cases(windows: Windows, task: Settings, rng: np.random.Generator) -> Cases:
    """Return arrays with a row for each of some steps of each window."""
    horizon = task["horizon"]

    def use(batch: Any, piece: slice) -> Cases:
        actual, future = windows[piece].after(REACH * horizon)
        fitted = MODEL.learn_for(batch, future)
        run, names = fitted.run(batch, REACH * horizon, future), fitted.names
        evidence = gather(run.preparation, [member.view for member in fitted.members], run.runs)
        steps = np.hstack([
            rng.integers(horizon, size=(len(batch), NEAR_STEPS)),
            rng.integers(horizon, REACH * horizon, size=(len(batch), FAR_STEPS)),
        ])  # fmt: skip
        own, steps = np.arange(len(batch)).repeat(steps.shape[1]), steps.ravel()
        places = [MEMBERS.index(name) for name in names]
        said = np.full((len(own), len(MEMBERS), len(SHARES) + 1), np.nan)
        for place, table in zip(places, run.tables(), strict=True):
            marginals = Tabulated(NODES, table[own, steps, None])
            said[:, place] = np.hstack(
                [marginals.at(normal_quantile(SHARES))[:, 0], marginals.mean()]
            )
        lag = batch.spread(batch.season * (batch.lengths > 2 * batch.season))
        scale = run_means(
            np.abs(batch.y - batch.earlier(batch.y, np.maximum(lag, 1))), batch.offsets
        )
        if "lag" not in task:  # Unrelated series count alike; those of a business, by their size.
            scale[:] = 1
        cases = {f"input {name}": x[own] for name, x in inputs_of(names, evidence).items()}
        by_member = {f"fault {name}": faults for name, faults in evidence.faults.items()}
        for name, values in (by_member | {"credit": evidence.credit}).items():
            cases[name] = np.zeros((len(own), len(MEMBERS)))
            cases[name][:, places] = values.T[own]
        with np.errstate(invalid="ignore", divide="ignore"):
            cases |= {
                "input step": places_of(REACH * horizon, fitted.rhythm.horizon)[own, steps],
                "misses": (said - actual[own, steps, None, None]) / scale[own, None, None],
                "floor": ((fitted.bounds.floor(batch)[:, None] - actual) / scale[:, None])[
                    own, steps
                ],
                "window": piece.start + own,
                "far": steps >= horizon,
            }
        usable = np.isfinite(cases["misses"][:, 0]).all(axis=1)
        return {name: values[usable].astype(np.float32) for name, values in cases.items()}

    return joined(windows.map(use, 1, REACH * horizon))


def joined(parts: list[Cases]) -> Cases:
    """Put cases end to end. An input that some lack is NaN for them."""
    names = sorted({name for part in parts for name in part})
    blanks = [np.full(len(part["far"]), np.nan, dtype=np.float32) for part in parts]
    pairs = list(zip(parts, blanks, strict=True))
    return {
        name: np.concatenate([part.get(name, blank) for part, blank in pairs]) for name in names
    }
