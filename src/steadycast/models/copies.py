"""Random copies of series: simulated from their own fit, or with shocks added.

Copies are made piece by piece inside a replay, so memory does not grow with their number. Each
random number is a hash of the seed, the series' own ups and downs, the copy's number and the row.
A copy thus depends on no other series, nor on the series' id or units.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

import numpy as np

from steadycast.arrays import Floats, Ints, places, ranges, run_means, run_rms, scramble
from steadycast.core.batch import Batch
from steadycast.core.distribution import respond
from steadycast.core.rows import Rows
from steadycast.core.windows import Windows
from steadycast.models.fitted import FamilyFit
from steadycast.models.stages.regression import effect

Known = TypeVar("Known", bound=Rows)
Outcome = TypeVar("Outcome")

MAX_REPEATS = 10_000
MAX_SEED = 2**63 - 1


class Simulated(NamedTuple):
    """Series drawn from a fit, in the data's units."""

    batch: Batch
    innovations: Floats  # (rows,): on the fit's transformed scale


def over_copies(
    windows: Windows,
    first: int,
    counts: Ints | int,
    study: Callable[[Batch], Known],
    use: Callable[[Known, Batch, Ints], Outcome],
    threads: int | None,
) -> list[Outcome]:
    """Repeat each window `counts` times, and return `use(known, batch, numbers)` for each piece.

    `known` is what `study` made of the windows before they were repeated, such as their fit. The
    repeats of each window are numbered from `first`.
    """
    counts = np.broadcast_to(counts, len(windows))
    sources = np.repeat(np.arange(len(windows)), counts)
    numbers = ranges(np.full(len(windows), first), counts)

    @lru_cache(maxsize=2)  # The repeats of a long window span many pieces.
    def studied(start: int, stop: int) -> Known:
        return study(windows[start:stop].batch())

    def work(batch: Batch, piece: slice) -> Outcome:
        own = sources[piece]
        return use(studied(own[0], own[-1] + 1).take(own - own[0]), batch, numbers[piece])

    return windows[sources].map(work, threads)


def simulate_copies(fitted: FamilyFit, batch: Batch, numbers: Ints, seed: int) -> Simulated:
    """Draw a series from each window's fit, with Gaussian innovations and without its shocks.

    A copy has the window's gaps and regressors, and sets out from its first values. Innovations
    act through the psi weights, so a multiplicative model is copied in its additive form.
    """
    run = fitted.run(batch)
    core = run.core
    known, starting = ~np.isnan(core.y), np.isnan(run.one_step)
    before = np.cumsum(known) - known
    first = known & (before == batch.spread(before[batch.offsets[:-1]]))
    given = known & (starting | first)
    blanked = replace(core, y=np.where(given, core.y, np.nan))
    course = np.where(given, core.y, cast(Floats, fitted.dynamics.project(blanked, 0).predicted))

    radius, angle = _uniforms(batch, numbers, seed)
    innovations = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
    innovations *= batch.spread(np.sqrt(fitted.dynamics.sigma2)) * (starting | ~first)
    values = course + _response(fitted, batch, innovations)
    values += effect(run.columns, fitted.slopes, batch.lengths)
    y = np.where(known & batch.spread(fitted.ok), fitted.transform.inverse(values, batch), np.nan)
    return Simulated(replace(batch, y=y), innovations)


def draw_shocks(batch: Batch, numbers: Ints, seed: int, share: float, size: float) -> Floats:
    """Return what to add to each row: on `share` of a window's values, and on one at least,
    `size` standard deviations of the window, of either sign."""
    lots, sides = _uniforms(batch, numbers, seed)
    order = np.lexsort(
        (np.where(np.isnan(batch.y), 2.0, lots), batch.spread(np.arange(len(batch))))
    )
    counts = np.maximum(np.rint(share * batch.observed).astype(np.int64), int(share > 0))
    rows = order[ranges(batch.offsets[:-1], counts)]
    shocks = np.zeros(len(batch.y))
    shocks[rows] = np.where(sides[rows] < 0.5, -size, size)
    return shocks * batch.spread(spread_of(batch, batch.y))


def spread_of(batch: Batch, values: Floats) -> Floats:
    """Return the standard deviation of each window's rows of `values`, skipping NaN."""
    centred = values - batch.spread(run_means(values, batch.offsets))
    return run_rms(centred, batch.offsets)


def _response(fitted: FamilyFit, batch: Batch, innovations: Floats) -> Floats:
    """Pass innovations through each window's psi weights, padded by its own length alone."""
    response = np.empty(len(innovations))
    sizes = 2 ** np.ceil(np.log2(batch.lengths + 1)).astype(np.int64) - 1
    for size in np.unique(sizes).tolist():
        windows = np.flatnonzero(sizes == size)
        rows, inside = batch.rows(windows), np.arange(size) < batch.lengths[windows, None]
        padded = np.zeros(inside.shape)
        padded[inside] = innovations[rows]
        response[rows] = respond(fitted.dynamics.take(windows).psi(size), padded)[inside]
    return response


def _uniforms(batch: Batch, numbers: Ints, seed: int) -> tuple[Floats, Floats]:
    """Return two independent numbers between 0 and 1 for each row."""
    rows = places(batch.lengths)
    rises = (rows > 0) & (batch.y > np.roll(batch.y, 1))
    marks = scramble(rows.astype(np.uint64))
    keys = np.add.reduceat(marks * rises, batch.offsets[:-1])
    keys = scramble(scramble(scramble(keys) + np.uint64(seed)) + numbers.astype(np.uint64))
    halves = scramble(batch.spread(keys) + marks).astype("<u8").view("<u4")
    low, high = (halves.reshape(-1, 2).T + 0.5) / 2**32
    return high, low
