"""A hierarchy of 30,000 series and 12,000 sums: its cost beside plain forecasts, and the time to
reconcile beside hierarchicalforecast's sparse minimum trace with the same kind of weights.

    python benchmarks/speed_hierarchy.py [ITEMS]

Each of 3,000 items is sold in 10 stores in 3 states. hierarchicalforecast runs in this environment.
"""

import resource
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import harness  # noqa: F401  (limits the libraries' threads)
import numpy as np
import polars as pl
from scipy import sparse

import steadycast as sc
from steadycast.forecasting.hierarchy.nodes import with_sums
from steadycast.forecasting.hierarchy.reconcile import Limits, reconcile
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.io.reader import load_panel

IDS = ["group", "item", "state", "store"]
GROUPINGS = (("group", "item"), ("group", "item", "state"), ("group",), ("state", "store"))
ROWS, HORIZON = 36, 12


def sales(items: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    item, store = np.divmod(np.arange(items * 10), 10)
    common = np.exp(rng.normal(0, 0.05, (items, ROWS)).cumsum(axis=1))[item]
    y = rng.poisson(rng.lognormal(1.5, 1.5, (len(item), 1)) * common)
    ids = dict(zip(IDS, [item % 7, item, store % 3, store], strict=True))
    columns = {name: values.repeat(ROWS) for name, values in ids.items()}
    return pl.DataFrame(columns | {"ds": np.tile(np.arange(ROWS), len(item)), "y": y.ravel() * 1.0})


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def peer_means(tree: Tree, mean: np.ndarray, width: np.ndarray, **options: bool) -> np.ndarray:
    """Reconcile with the peer, which wants the sums first and takes variances of residuals."""
    from hierarchicalforecast.methods import MinTraceSparse

    n = tree.n_bottom
    summing = sparse.csr_matrix(sparse.vstack([tree.summing, sparse.eye_array(n)]))
    residuals = np.roll(width[:, :1], -n, axis=0) * [1.0, -1.0, 2.0]
    found = MinTraceSparse("wls_var", **options).fit_predict(
        S=summing,
        y_hat=np.roll(mean, -n, axis=0),
        y_insample=residuals,
        y_hat_insample=0 * residuals,
    )
    return np.roll(found["mean"], n, axis=0)


def main(items: int) -> None:
    data = sales(items)
    panel = load_panel(data, id=IDS)
    tree = Tree.of(panel, GROUPINGS)
    values = with_sums(panel, tree).values
    node, times = np.divmod(np.arange(len(values)), ROWS)
    flat = pl.DataFrame({"unique_id": node, "ds": times, "y": values})
    sc.forecast(sales(2), HORIZON, id=IDS, hierarchy=GROUPINGS)

    whole = timed(lambda: sc.forecast(data, HORIZON, id=IDS, hierarchy=GROUPINGS, threads=1))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    base, plain = timed(lambda: sc.forecast(flat, HORIZON, point="mean", threads=1))
    print(f"{tree.n_bottom:,} series and {tree.n_sums:,} sums, {HORIZON} steps, CPU seconds")
    print(f"hierarchy {whole:.3g}, plain {plain:.3g} ({whole / plain:.2f}x); peak {peak:.2f} GB")

    mean = base["forecast"].to_numpy().reshape(-1, HORIZON)
    width = (base["hi_95"] - base["lo_95"]).to_numpy().reshape(-1, HORIZON)
    width = np.maximum(width[:, :1], 0.1).repeat(
        HORIZON, axis=1
    )  # The peer has one set of weights.
    peer_means(tree, mean[:, :1], width)
    never = np.full(tree.n_bottom, np.inf)
    for job, lower, options in (
        ("unbounded", -never, {}),
        ("not negative, against its heuristic", 0 / never, {"nonnegative": True, "qp": False}),
    ):
        limits = Limits(lower, never)
        ours, own = timed(lambda limits=limits: reconcile(tree, mean, width, limits, threads=1))
        theirs, peer = timed(lambda options=options: peer_means(tree, mean, width, **options))
        gap = np.abs(theirs - ours).max() / ours.max()
        print(f"reconcile, {job}: {own:.3g}, peer {peer:.3g} ({peer / own:.1f}x); gap {gap:.1g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]) if sys.argv[1:] else 3000)
