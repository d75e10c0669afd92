"""What reading remembers of an export beyond its periods, so that later rows can continue it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.core.stored import Stored
from steadycast.core.time.units import DAY, Moments

LATEST = 5_000  # distinct times, which are enough to show a calendar
# A few uneven series are faulty gauges. This share of them makes a log of sales.
_UNEVEN_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Survey(Stored):
    """What is found once, over all the series and partitions of an export."""

    stored_as: ClassVar = "survey"

    # Distinct times of rows that have a value, in order: each day's first, and the latest.
    wall: Ints
    instant: Ints
    kind: str
    zone: str | None
    counts: Ints | None = None  # the rows from each of those times to the next
    repeats: bool = False  # some series has two rows at one time
    uneven: int = 0  # series whose rows come at uneven times
    judged: int = 0  # series with enough rows to tell

    @property
    def moments(self) -> Moments:
        return Moments(self.wall, self.instant, self.kind, self.zone)

    @property
    def rows(self) -> Ints:
        return np.ones_like(self.wall) if self.counts is None else self.counts

    def keep(self, times: Bools) -> Survey:
        return replace(
            self, wall=self.wall[times], instant=self.instant[times], counts=self.rows[times]
        )

    @property
    def shows_transactions(self) -> bool:
        return self.repeats or self.uneven > _UNEVEN_SHARE * self.judged

    @classmethod
    def merged(cls, surveys: Iterable[Survey | None]) -> Survey | None:
        """Return the survey of all these parts of one export. A part without values has None."""
        if not (parts := [survey for survey in surveys if survey is not None]):
            return None
        instant, rows, times = np.unique(
            np.concatenate([part.instant for part in parts]), return_index=True, return_inverse=True
        )
        wall = np.concatenate([part.wall for part in parts])[rows]
        counts = np.bincount(times, np.concatenate([part.rows for part in parts])).astype(np.int64)
        kept = np.arange(len(wall)) >= len(wall) - LATEST
        kept[np.unique(wall // DAY, return_index=True)[1]] = True
        return cls(
            wall=wall[kept],
            instant=instant[kept],
            counts=np.add.reduceat(counts, np.flatnonzero(kept)),
            kind="datetime" if any(p.kind == "datetime" for p in parts) else parts[0].kind,
            zone=parts[0].zone,
            repeats=any(part.repeats for part in parts),
            uneven=sum(part.uneven for part in parts),
            judged=sum(part.judged for part in parts),
        )


@dataclass(frozen=True, kw_only=True)
class Held(Stored):
    """Rows as they were given, where a panel's periods differ. It need not have their series."""

    stored_as: ClassVar = "held"

    ids: tuple[np.ndarray, ...]  # one array per id column, one entry per series
    offsets: Ints
    wall: Ints
    instant: Ints
    values: Floats  # (rows, the target and the regressors)
    orders: Ints | None = None  # each row's order number, as `io.orders` codes it
    order_name: str = ""  # of that column
