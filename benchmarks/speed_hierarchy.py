"""A hierarchy of 30,000 series and 12,000 sums: its cost beside plain forecasts of them all, and
the time to reconcile beside hierarchicalforecast's fastest minimum trace.

    python benchmarks/speed_hierarchy.py [ITEMS]

Each of 3,000 items is sold in 10 stores in 3 states. hierarchicalforecast runs in this environment,
with `MinTraceSparse("wls_struct")`: its "wls_var" takes minutes here. Its non-negative method is a
heuristic, where ours is the optimum.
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


def peer_seconds(data: pl.DataFrame, mean: np.ndarray, tree: Tree) -> tuple[float, float]:
    """Time the peer's `reconcile` on frames, and its solver alone on arrays."""
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTraceSparse
    from hierarchicalforecast.utils import aggregate
    from scipy import sparse

    method = MinTraceSparse("wls_struct", nonnegative=True, qp=False)
    named = [(name + pl.col(name).cast(pl.String)).alias(name) for name in IDS]
    rows = data.filter(pl.col("ds") < HORIZON).with_columns(*named, total=pl.lit("all"))
    levels = [["total", *names] for names in [(), *GROUPINGS, IDS]]
    base, summing, tags = aggregate(rows.to_pandas(), levels, sparse_s=True)
    base["model"] = base.pop("y") * np.random.default_rng(0).lognormal(0, 0.1, len(base))
    peer = HierarchicalReconciliation([method])
    matrix = sparse.csr_matrix(sparse.vstack([tree.summing, sparse.eye_array(tree.n_bottom)]))
    sums_first = np.roll(mean, tree.n_sums, axis=0)
    return (
        timed(lambda: peer.reconcile(Y_hat_df=base, S_df=summing, tags=tags))[1],
        timed(lambda: method.fit_predict(S=matrix, y_hat=sums_first))[1],
    )


def main(items: int) -> None:
    data = sales(items)
    panel = load_panel(data, id=IDS)
    tree = Tree.of(panel, GROUPINGS)
    nodes = with_sums(panel, tree)
    values = nodes.values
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
    limits = Limits.of(sc.Blend(), panel)

    def to_table() -> pl.DataFrame:
        means = reconcile(Tree.of(panel, GROUPINGS), mean, width, limits, threads=1)
        return nodes.table(np.arange(len(nodes)).repeat(HORIZON), {"forecast": means.ravel()})

    ours = timed(to_table)[1], timed(lambda: reconcile(tree, mean, width, limits, threads=1))[1]
    jobs = "reconcile, from ids to a table", "the solver alone"
    for job, own, peer in zip(jobs, ours, peer_seconds(data, mean, tree), strict=True):
        print(f"{job}: {own:.3g}, hierarchicalforecast {peer:.3g} ({peer / own:.1f}x)")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(int(sys.argv[1]) if sys.argv[1:] else 3000)
