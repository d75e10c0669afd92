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
from steadycast.core.panel import Panel
from steadycast.core.windows import Windows, replay
from steadycast.io.reader import load_panel
from steadycast.models.blend.combiner import inputs_of, places_of
from steadycast.models.blend.evidence import gather
from steadycast.models.blend.members import CANDIDATES
from steadycast.probability import normal_quantile

MEMBERS = [sc.Blend().parametric.name, *(candidate.name for candidate in CANDIDATES)]
SHARES = np.array([0.025, *np.arange(1, 10) / 10, 0.975])
REACH = 3  # times a task's horizon, so that there is evidence of steps far ahead
NEAR_STEPS, FAR_STEPS = 8, 4  # drawn from each window
ROWS_A_TASK, FEWEST_WINDOWS, MOST_WINDOWS, SIMULATED = 200_000, 48, 600, 60
Cases = dict[str, np.ndarray]


def real_cases(folder: Path) -> Iterator[tuple[str, str, Cases]]:
    """Yield the name of each task in the folder, that of its data, and its cases."""
    for task in json.loads((folder / "tasks.json").read_text()):
        data, horizon = task.get("data", task["name"]), task["horizon"]
        panel = load_panel(
            pl.read_parquet(folder / "data" / f"{data}.parquet"),
            id=[*task.get("groups", []), "unique_id"],
            time="ds",
            target="y",
            regressors=task.get("regressors") or None,
        )
        rng = np.random.default_rng(zlib.crc32(task["name"].encode()))
        length = int(np.median(panel.lengths))
        kept = task.get("young") or [task.get("keep", length)]
        count = int(np.clip(ROWS_A_TASK / max(kept), FEWEST_WINDOWS, MOST_WINDOWS))
        origins = max(min(-(-2 * count // len(panel)), FEWEST_WINDOWS), task["windows"], 2)
        stride = max(min(task["step"], (length - horizon) // (2 * origins)), 1)
        series, back = np.divmod(np.sort(rng.permutation(len(panel) * origins)[:count]), origins)
        stops = panel.lengths[series] - horizon - back * stride
        starts = np.maximum(stops - rng.choice(kept, len(stops)), 0) * (kept != [length])
        windows = Windows(panel, series, starts, stops)[stops - starts >= 4]
        yield task["name"], data, _cases(windows, horizon, rng)


def simulated_cases() -> Iterator[tuple[str, Cases]]:
    for name, table, horizon, future in simulations(SIMULATED, REACH):
        panel: Panel = load_panel(table)
        windows = Windows.from_start(panel, np.arange(len(panel)), panel.lengths - future)
        yield name, _cases(windows, horizon, np.random.default_rng(0))


def _cases(windows: Windows, horizon: int, rng: np.random.Generator) -> Cases:
    """Return arrays with a row for each of some steps of each window."""

    def use(fitted: Any, batch: Any, piece: slice) -> Cases:
        actual, future = windows[piece].after(REACH * horizon)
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
        cases = {f"input {name}": x[own] for name, x in inputs_of(names, evidence).items()}
        for name, faults in evidence.faults.items():
            cases[f"fault {name}"] = np.zeros((len(own), len(MEMBERS)))
            cases[f"fault {name}"][:, places] = faults.T[own]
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

    return joined(replay(sc.Blend(), windows, use, 1, REACH * horizon))


def joined(parts: list[Cases]) -> Cases:
    """Put cases end to end. An input that some lack is NaN for them."""
    names = sorted({name for part in parts for name in part})
    blanks = [np.full(len(part["far"]), np.nan, dtype=np.float32) for part in parts]
    pairs = list(zip(parts, blanks, strict=True))
    return {
        name: np.concatenate([part.get(name, blank) for part, blank in pairs]) for name in names
    }
