"""Fit the default's combiner to real tasks and to simulations, and write `combiner.json`.

    python benchmarks/fit_combiner.py FOLDER... [--alike A=B ...] [--left-out DIR] [--keep FILE]

Each FOLDER holds tasks as `study_blend.py` describes. A task may also name its `data` file, the id
columns in `groups`, and how many rows to `keep` of each series, or a list of them in `young`.

With `--left-out`, it is fitted again without each fifth of the data sets, and judged on those. Data
whose names begin with the same word are one set, as are those joined by `--alike`. DIR gets the
combiner that never saw each task, for `study_blend.py --combiners`. `--keep` saves the members'
forecasts, which take most of the time, or reads them if the file exists.
"""

import argparse
import json
import pickle
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import harness  # noqa: F401  (one thread for every library)
import numpy as np
from combiner_cases import MEMBERS, SHARES, Cases, joined, real_cases, real_tasks, simulated_cases

from steadycast.models.blend.combiner import Combiner
from steadycast.models.blend.evidence import OF_PEERS

NETWORKS, UNITS, ROUNDS, SAMPLE, RATE, DECAY, FOLDS, NOISE = 4, 14, 2500, 512, 0.01, 0.3, 5, 1.4
# Beside a real task's usual steps, what its steps far ahead count for, and one simulated series.
FAR_SAY, SIMULATED_SAY = 0.25, 0.006
ALONE = 4  # One window in so many goes without its peers, as under `pool=False`.
WILDEST = 10  # no window counts for more than this many times its task's mean loss
# The deciles are the usual score. The ends of the 95% interval would count for little beside them.
SHARE_SAY = np.where(np.abs(SHARES - 0.5) > 0.45, 3.0, 1.0).astype(np.float32)


class Task(NamedTuple):
    name: str
    source: str  # the data set, or "" for a simulation
    cases: Cases


class Sample(NamedTuple):
    """Cases as the network takes them."""

    x: np.ndarray  # (cases, inputs)
    faults: np.ndarray  # (cases, faults, members)
    absent: np.ndarray  # (cases, members): the log of its credit, or -inf if it said nothing
    misses: np.ndarray  # (cases, members, SHARES and the mean): less the actual value, scaled
    floor: np.ndarray

    @classmethod
    def of(cls, cases: Cases, shape: Combiner) -> "Sample":
        blank = np.full(len(cases["far"]), np.nan)
        x = np.column_stack([cases.get(f"input {name}", blank) for name in shape.inputs])
        x = np.where(np.isnan(x), shape.typical, x).clip(shape.lowest, shape.highest)
        said = np.isfinite(cases["misses"]).all(axis=2)
        arrays = (
            np.column_stack([x, np.ones(len(x))]),
            np.stack([cases[f"fault {name}"] for name in shape.faults], axis=1),
            np.where(said, np.log(cases["credit"]), -np.inf),
            np.where(said[:, :, None], cases["misses"], 0),
            cases["floor"][:, None],
        )
        return cls(*(array.astype(np.float32) for array in arrays))


def losses(sample: Sample, hidden: np.ndarray, output: np.ndarray, say: np.ndarray | None = None):  # noqa: ANN201
    """Return the (cases, SHARES) pinball losses or, given each case's `say`, their gradients."""
    units = np.column_stack([np.tanh(sample.x @ hidden.T), sample.x[:, -1]])
    out = units @ output.T
    prices, widening = np.exp(out[:, len(MEMBERS) : -1]), np.exp(out[:, -1:])
    scores = out[:, : len(MEMBERS)] - (prices[:, None] @ sample.faults)[:, 0] + sample.absent
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    pooled = (weights[:, None] @ sample.misses)[:, 0]
    excess = pooled[:, :-1] - pooled[:, -1:]
    # The members' disagreement widens it too. The gradient takes that as given.
    apart = (weights * (sample.misses[:, :, -1] - pooled[:, -1:]) ** 2).sum(axis=1, keepdims=True)
    sd = (pooled[:, -2:-1] - pooled[:, :1]) / 3.92  # rough, as the 95% interval may have no width
    widening = np.maximum(widening * np.sqrt(1 + np.minimum(apart / (sd**2 + 1e-12), 4)), 1)
    misses = np.maximum(pooled[:, -1:] + widening * excess, sample.floor)
    slopes = ((misses > 0) - SHARES).astype(np.float32)
    if say is None:
        return 2 * slopes * misses

    slopes *= SHARE_SAY * say[:, None] * (misses > sample.floor)
    by_pooled = np.column_stack([widening * slopes, (1 - widening[:, 0]) * slopes.sum(axis=1)])
    by_weights = (sample.misses @ by_pooled[:, :, None])[:, :, 0]
    by_scores = weights * (by_weights - (weights * by_weights).sum(axis=1, keepdims=True))
    by_prices = -prices * (sample.faults @ by_scores[:, :, None])[:, :, 0]
    by_widening = widening * (slopes * excess).sum(axis=1, keepdims=True) * (widening > 1)
    by_out = np.column_stack([by_scores, by_prices, by_widening])
    return ((by_out @ output) * (1 - units**2))[:, :-1].T @ sample.x, by_out.T @ units


def untrained(cases: Cases) -> Combiner:
    """Return a combiner with equal priors, no widening, and a price on the past loss alone."""
    inputs, faults = ([n[6:] for n in cases if n.startswith(kind)] for kind in ("input", "fault"))
    x = np.column_stack([cases[f"input {name}"] for name in inputs])
    ranges = np.nanquantile(np.where(np.isinf(x), np.nan, x), [0.002, 0.5, 0.998], axis=0)
    output = np.zeros((len(MEMBERS) + len(faults) + 1, UNITS + 1))
    output[len(MEMBERS) : -1, -1] = [-1 if name.startswith("early") else 1 for name in faults]
    return Combiner(MEMBERS, faults, inputs, *ranges, np.zeros((UNITS, len(inputs) + 1)), output)


def says(task: Task, start: Combiner) -> np.ndarray:
    """Weigh a task's cases so that a gain of 1% counts alike in every task."""
    loss = losses(Sample.of(task.cases, start), start.hidden, start.output).mean(axis=1)
    say, windows = np.zeros(len(loss)), task.cases["window"].astype(int)
    for far, share in enumerate((1, FAR_SAY)):
        if (rows := task.cases["far"] == far).any():
            own = (np.bincount(windows, loss * rows) / np.maximum(np.bincount(windows, rows), 1))[
                windows[rows]
            ]
            capped = 1 / np.maximum(own / (WILDEST * own.mean()), 1)
            say[rows] = share * capped / (capped * loss[rows]).sum()
    return say * (1 if task.source else SIMULATED_SAY * len(np.unique(windows)))


def fit(tasks: list[Task], seed: int = 0) -> Combiner:
    """Minimise the tasks' mean relative loss by Adam, with decay towards `untrained`."""
    cases, rng = joined([task.cases for task in tasks]), np.random.default_rng(seed)
    start = untrained(cases)
    alone = cases["window"] % ALONE == 0
    cases["credit"][alone, -1], cases["input peers loss"][alone] = 0, np.nan
    for name in OF_PEERS:
        cases[f"input {name}"][alone] = 0
    sample, say = Sample.of(cases, start), np.concatenate([says(task, start) for task in tasks])
    centre, spread = (
        np.append(sample.x.mean(axis=0)[:-1], 0),
        np.append(sample.x.std(axis=0)[:-1], 1),
    )
    spread[spread == 0] = 1
    sample = sample._replace(x=((sample.x - centre) / spread).astype(np.float32))
    # Cases are drawn by the root of their say, and weighted by the rest of it.
    chances = np.sqrt(say) / np.sqrt(say).sum()
    say, found = np.sqrt(say / say.mean()).astype(np.float32), []
    for _ in range(NETWORKS):
        hidden = rng.normal(0, 1 / np.sqrt(len(centre)), start.hidden.shape)
        parameters = [hidden.astype(np.float32), start.output.astype(np.float32)]
        moments = [np.zeros((2, *each.shape), dtype=np.float32) for each in parameters]
        for done, rows in enumerate(rng.choice(len(say), (ROUNDS, SAMPLE), p=chances), 1):
            rate, drawn = (
                RATE * (1 - done / ROUNDS),
                Sample(*(a.take(rows, axis=0) for a in sample)),
            )
            # Noise in the inputs keeps it from knowing a data set by their exact values.
            drawn.x[:, :-1] += NOISE * (rng.random(drawn.x[:, :-1].shape, np.float32) - 0.5)
            gradients = losses(drawn, *parameters, say[rows])
            for values, (mean, square), gradient in zip(
                parameters, moments, gradients, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += max(0.005, 1 / done) * (gradient**2 - square)
                values -= rate * mean / (np.sqrt(square) + 1e-12)
                values[:, :-1] *= 1 - rate * DECAY
        found.append(parameters)

    # The mean of several networks is one wider network, which owes less to their starts.
    hidden = np.vstack([own for own, _ in found]) / spread
    hidden[:, -1] -= hidden @ centre
    constant = sum(own[:, -1] for _, own in found)
    output = np.column_stack([*(own[:, :-1] for _, own in found), constant]) / NETWORKS
    return start._replace(hidden=hidden, output=output)


def relative_loss(task: Task, combiner: Combiner) -> float:
    """Return the deciles' loss at a task's usual steps, as a share of the untrained one's."""
    plain = untrained(task.cases).output
    start = combiner._replace(hidden=0 * combiner.hidden[:UNITS], output=plain)
    sample, say = Sample.of(task.cases, combiner), says(task, start) * (task.cases["far"] == 0)
    fitted, plain = (
        losses(sample, c.hidden, c.output)[:, 1:-1].sum(axis=1) @ say for c in (combiner, start)
    )
    return fitted / plain


def left_out(tasks: list[Task]) -> dict[str, Combiner]:
    """Return, for each real task, a combiner that was fitted without its data set."""
    sources, found = list(dict.fromkeys(task.source for task in tasks if task.source)), {}
    for fold in range(FOLDS):
        combiner = fit([task for task in tasks if task.source not in sources[fold::FOLDS]])
        found |= {task.name: combiner for task in tasks if task.source in sources[fold::FOLDS]}
    return found


def write(combiner: Combiner, path: Path) -> None:
    lines = [
        f' "{name}": ' + json.dumps(x if isinstance(x, list) else x.astype(float).round(4).tolist())
        for name, x in combiner._asdict().items()
    ]
    path.write_text('{\n "version": 1,\n' + ",\n".join(lines).replace("], [", "],\n  [") + "\n}\n")


def gathered(folders: list[Path], alike: dict[str, str]) -> list[Task]:
    names, tasks, tables = zip(
        *(each for folder in folders for each in real_tasks(folder)), strict=True
    )
    with ProcessPoolExecutor(
        None, get_context("spawn"), warnings.simplefilter, ("ignore",)
    ) as pool:
        simulated = pool.submit(simulated_cases)
        real = [
            Task(task["name"], alike.get(name, name).split("_")[0], cases)
            for name, task, cases in zip(
                names, tasks, pool.map(real_cases, tasks, tables), strict=True
            )
        ]
        return real + [Task(name, "", cases) for name, cases in simulated.result().items()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--alike", nargs="+", default=[])
    parser.add_argument("--left-out", type=Path)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.keep and options.keep.exists():
        every = [Task(*each) for each in pickle.loads(options.keep.read_bytes())]
    else:
        every = gathered(options.folders, dict(pair.split("=") for pair in options.alike))
        if options.keep:
            options.keep.write_bytes(pickle.dumps([tuple(task) for task in every]))
    final = fit(every)
    write(final, Path(str(files("steadycast.models.blend") / "combiner.json")))
    judges = {"fitted to all": {task.name: final for task in every}}
    if options.left_out:
        judges["left out"] = left_out(every)
        options.left_out.mkdir(exist_ok=True)
        for label, unseen in judges["left out"].items():
            write(unseen, options.left_out / f"{label}.json")
    for label, by_task in judges.items():
        shares = [relative_loss(task, by_task[task.name]) for task in every if task.source]
        print(f"{label}: {np.exp(np.log(shares).mean()):.4f} of the plain loss", max(shares))
