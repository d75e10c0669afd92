"""The default against Chronos-2 on real series, in accuracy and in CPU time, side by side.

    python benchmarks/study_blend.py FOLDER [--models default chronos also holidays] [--keep FILE]

FOLDER holds `tasks.json`, a list of tasks with a name, a group, a horizon, the lag that scales
errors, a number of windows, the step between them, and any regressors and country; and
`data/NAME.parquet` with unique_id, ds, y and the regressors. `chronos` and `also` need the extra
`chronos`. With `--keep`, scores are added to that JSON file, and those already there are shown too.
With `--combiners`, each task gets the combiner that `fit_combiner.py --left-out` made without it.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness  # noqa: F401  (one thread for every library)
import numpy as np
import polars as pl

import steadycast as sc
from steadycast.models.blend import blended
from steadycast.models.blend.combiner import Combiner

DECILES = [share / 10 for share in range(1, 10)]


def model_of(name: str, task: dict) -> Any:
    if name == "holidays":
        daily = task["group"] == "daily" and "country" in task
        return sc.Blend(terms=[sc.Holidays(*task["country"].split("-"))]) if daily else None
    return sc.Blend(also=[sc.Chronos()]) if name == "also" else name.replace("default", "blend")


def cuts(task: dict, data: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield the rows before and after each origin, counted back from each series' own end."""
    left = pl.int_range(pl.len()).reverse().over("unique_id")
    for window in range(task["windows"]):
        skipped = window * task["step"]
        train = data.filter(left >= skipped + task["horizon"])
        train = train.filter(pl.col("y").count().over("unique_id") >= 6)
        test = data.filter(left.is_between(skipped, skipped + task["horizon"] - 1))
        yield train, test.join(train, on="unique_id", how="semi")


def score(model: Any, task: dict, data: pl.DataFrame) -> dict[str, float]:
    """Return the mean over series of the scaled loss of the deciles, coverage, and CPU seconds."""
    y, parts, seconds = pl.col("y"), [], 0.0
    misses = [y - pl.col(f"q_{q}") for q in DECILES]
    pinball = sum(
        pl.max_horizontal(q * e, (q - 1) * e) for q, e in zip(DECILES, misses, strict=True)
    )
    for train, test in cuts(task, data):
        given = {"regressors": task["regressors"], "future": test} if "regressors" in task else {}
        began = time.process_time()
        found = sc.forecast(train, task["horizon"], model, quantiles=DECILES, threads=1, **given)
        seconds += time.process_time() - began
        scales = train.group_by("unique_id").agg(scale=y.diff(task["lag"]).abs().mean())
        rows = test.drop_nulls("y").join(found, on=["unique_id", "ds"]).join(scales, "unique_id")
        measures = {
            x: y.is_between(pl.col(f"lo_{x}"), pl.col(f"hi_{x}")).mean() for x in ("80", "95")
        }
        loss = (2 * pinball / len(DECILES) / pl.col("scale")).mean()
        parts.append(
            rows.filter(pl.col("scale") > 0).group_by("unique_id").agg(loss=loss, **measures)
        )
    return pl.concat(parts).drop("unique_id").mean().row(0, named=True) | {"seconds": seconds}


def show(name: str, scores: dict[str, dict], tasks: list[dict]) -> None:
    own, groups = scores[name], {task["name"]: task["group"] for task in tasks}
    cover = [np.mean([s[x] for t, s in own.items() if groups[t] != "counts"]) for x in ("80", "95")]
    print(f"{name}: {sum(s['seconds'] for s in own.values()):.1f} s, covers {np.round(cover, 3)}")
    if name != "chronos" and "chronos" in scores:
        shares = {task: s["loss"] / scores["chronos"][task]["loss"] for task, s in own.items()}
        for group in [*dict.fromkeys(groups[task] for task in own), "all"]:
            values = [share for task, share in shares.items() if group in (groups[task], "all")]
            mean, lost = np.exp(np.mean(np.log(values))), sum(share > 1 for share in values)
            print(f"| {group} | {len(values)} | {mean:.3f} | {max(values):.2f} | {lost} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["chronos", "default"])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--combiners", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    listed = json.loads((options.folder / "tasks.json").read_text())
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    for label in options.models:
        kept[label] = {}
        for each in listed:
            if chosen := model_of(label, each):
                table = pl.read_parquet(options.folder / "data" / f"{each['name']}.parquet")
                table = table.with_columns(pl.col("y").cast(pl.Float64).fill_nan(None))
                if options.combiners:
                    unseen = Combiner.read(options.combiners / f"{each['name']}.json")
                    blended.fitted_combiner = lambda unseen=unseen: unseen
                if not kept[label]:  # Loading and compiling are not timed.
                    sc.forecast(table.head(300), 1, chosen)
                kept[label][each["name"]] = score(chosen, each, table)
        if options.keep:
            options.keep.write_text(json.dumps(kept))
    for label in kept:
        show(label, kept, listed)
