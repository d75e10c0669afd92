"""Fits spread over a cluster, for a job that joins its series on the driver."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from steadycast.core.batch import Batch
from steadycast.core.forecaster import Forecaster
from steadycast.core.windows import Windows


def replay_on(
    run_all: Callable[[list[bytes]], list[bytes]], tasks: int, pack: Callable[[Any], bytes]
) -> Callable[..., list[Any]]:
    """Return a `replay` that has `run_all` apply `fit_parcel` to at most so many parcels.

    `pack` is the engine's own pickler, which can send a user's function.
    """

    def replay(
        model: Forecaster, windows: Windows, use: Any, threads: int | None, horizon: int = 0
    ) -> list[Any]:
        pieces = windows.map(lambda batch, piece: (_to_send(batch), piece), tasks, horizon)
        count = min(tasks, len(pieces))
        parcels = [pack((model, use, pieces[first::count])) for first in range(count)]
        outcomes: list[Any] = [None] * len(pieces)
        for first, done in enumerate(run_all(parcels)):
            outcomes[first::count] = pickle.loads(done)
        return outcomes

    return replay


def _to_send(batch: Batch) -> Batch:
    return replace(batch, pool=batch.pool and batch.pool.only(batch.series))


def fit_parcel(parcel: bytes) -> bytes:
    model, use, pieces = pickle.loads(parcel)
    return pickle.dumps([use(model.learn(batch), batch, piece) for batch, piece in pieces])
