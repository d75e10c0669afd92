"""What an outside forecaster is asked, and what is made of its reply."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import ends_of_interval
from steadycast.core.marginals import Tabulated
from steadycast.probability import normal_quantile
from steadycast.wording import count

if TYPE_CHECKING:
    import polars as pl

MEDIAN = 0.5
# The intervals to ask for. Others are read between them, which is exact where they are Gaussian.
LEVELS = [50, 80, 90, 95, 99]
ENDS = sorted(end for level in LEVELS for end in ends_of_interval(level))


class Question(NamedTuple):
    """One window to forecast from. It holds no value of the series after the window's end."""

    y: Floats  # NaN at gaps
    horizon: int
    x: Floats  # (len(y) + horizon, regressors)
    names: tuple[str, ...]  # of the columns of x
    auxiliary: tuple[str, ...]  # those of them that are not regressors
    batch: Batch
    window: int

    @property
    def X(self) -> Floats | None:
        return self.x[: len(self.y)].copy() if self.x.shape[1] else None

    @property
    def X_future(self) -> Floats | None:
        return self.x[len(self.y) :].copy() if self.x.shape[1] else None

    @property
    def season_length(self) -> int:
        return int(self.batch.season[self.window])

    @property
    def times(self) -> pl.Series:
        """The time of each row of `y`, then of each step ahead, on the data's own clock."""
        positions = self.batch.starts[self.window] + np.arange(len(self.y) + self.horizon)
        series = np.full(len(positions), self.batch.series[self.window])
        times = self.batch.calendar.times(series, positions)
        return times.dt.replace_time_zone(None) if self.batch.calendar.zone else times

    def from_origin(self, rows: int) -> Question:
        """Ask the same of the window's first rows."""
        return self._replace(y=self.y[:rows], x=self.x[: rows + self.horizon])


class Reply(NamedTuple):
    """Quantiles at rising probabilities. One half is among them, and alone for a point forecast."""

    probabilities: tuple[float, ...]
    values: Floats  # (probabilities, horizon)

    @property
    def point(self) -> Floats:
        return self.values[self.probabilities.index(MEDIAN)]


class BadReply(Exception):
    """What was returned is no forecast. It holds a cause, to follow a name, and any advice."""


def around_the_point(point: Any, ends: Any) -> dict[float, Any]:
    """Return the point, with the quantiles at `ENDS` kept to their side of it if all are known."""
    if not np.isfinite(ends).all():
        return {MEDIAN: point}
    return {MEDIAN: point} | {
        share: (np.minimum if share < MEDIAN else np.maximum)(row, point)
        for share, row in zip(ENDS, ends, strict=True)
    }


def reply_of(returned: Any, question: Question) -> Reply:
    """Check points, or a mapping from probabilities to quantiles."""
    if isinstance(returned, BadReply):
        raise returned
    by_share = returned if isinstance(returned, Mapping) else {MEDIAN: returned}
    shares = _probabilities(tuple(by_share))
    values = _table([by_share[share] for share in shares], question.horizon)
    if not np.isfinite(values).all():
        if np.isnan(question.y).any():
            raise BadReply("returned NaN for a series with gaps", "let it handle NaN in y")
        raise BadReply("returned NaN or an infinite value")
    values.sort(axis=0)  # Quantiles that were estimated one by one may cross.
    if MEDIAN in shares:
        return Reply(shares, values)
    with_median = tuple(sorted([*shares, MEDIAN]))
    known = Tabulated(normal_quantile(shares), values.T[None])
    return Reply(with_median, known.at(normal_quantile(with_median))[0].T)


@cache
def _probabilities(keys: tuple[Any, ...]) -> tuple[float, ...]:
    are_shares = keys and all(isinstance(key, Real) and 0 < float(key) < 1 for key in keys)
    if not are_shares or not min(keys) <= MEDIAN <= max(keys):
        raise BadReply(
            f"returned the keys {list(keys)}",
            "give probabilities on both sides of 0.5, such as 0.1, 0.5 and 0.9",
        )
    return tuple(sorted(keys))


def _table(rows: list[Any], horizon: int) -> Floats:
    try:
        values = np.array(rows, dtype=float)
    except (TypeError, ValueError):
        values = None
    if values is None or rows[0] is None:
        raise BadReply(
            f"returned something other than numbers ({type(rows[0]).__name__})",
            "return one for each step, or a dict of such rows by probability",
        )
    if values.size != len(rows) * horizon or max(values.shape[1:], default=1) != horizon:
        given = count(values.size // len(rows), "value")
        raise BadReply(f"returned {given} for a horizon of {horizon}")
    return values.reshape(len(rows), horizon)
