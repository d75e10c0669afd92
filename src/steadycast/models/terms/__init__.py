"""Regression columns that are made from time, or from another column."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_HORIZON, MAX_REGRESSORS, MAX_SEASON_LENGTH
from steadycast.core.stored import Stored
from steadycast.errors import InputError
from steadycast.settings import check_count

_MOST_HARMONICS = 26
_ROWS_PER_HARMONIC = 5
_MOST_CENTRES = 12  # of an automatic radial basis


@dataclass(frozen=True)
class Term(Stored, ABC):
    """A recipe for regression columns. What it learns from a window is one row of settings."""

    part: ClassVar[str] = "regressors"  # the component of an explanation that it belongs to

    @property
    @abstractmethod
    def label(self) -> str:
        """The name under which its columns count as one."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the data that it reads."""
        return ()

    def steps_needed(self, horizon: int) -> int:
        """Return how many future values of those columns a forecast needs."""
        return horizon

    def learn(self, batch: Batch) -> Floats:
        """Return (windows, settings)."""
        return np.empty((len(batch), 0))

    def names(self, settings: Floats) -> list[str]:
        """Name the columns that any of these windows needs."""
        return [self.label]

    @abstractmethod
    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        """Return (rows, width). A column that a window does not use is zero there."""


@dataclass(frozen=True)
class Trend(Term):
    """A straight line in time, which rises by one each period."""

    stored_as: ClassVar = "term.trend"

    part: ClassVar = "trend"

    @property
    def label(self) -> str:
        return "trend"

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        return (batch.positions[:, None] + 1).astype(float)


@dataclass(frozen=True)
class Fourier(Term):
    """A season of any length, as sines and cosines.

    Parameters
    ----------
    period : float
        The season's length in periods, such as 365.25 for the year in daily data.
    harmonics : int, optional
        The number of sine and cosine pairs. By default each window keeps those that earn a place.
    """

    stored_as: ClassVar = "term.fourier"

    part: ClassVar = "seasonal"

    period: float
    harmonics: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.period, Real) or not 2 <= self.period <= 100 * MAX_SEASON_LENGTH:
            raise InputError(f"period is {self.period!r}; it must be a number, 2 or more.")
        if self.harmonics is not None:
            check_count("harmonics", self.harmonics, 1, min(self.period // 2, MAX_REGRESSORS // 2))

    @property
    def label(self) -> str:
        return f"fourier_{self.period:g}"

    def periods(self, batch: Batch) -> Floats:
        """Return each window's period, or 0 where the term does not apply."""
        return np.full(len(batch), float(self.period))

    def learn(self, batch: Batch) -> Floats:
        """Return the period, then a 1 for each harmonic that is a candidate."""
        periods = self.periods(batch)
        most = self.harmonics or np.clip(batch.observed // _ROWS_PER_HARMONIC, 1, _MOST_HARMONICS)
        counts = np.minimum(periods // 2, most)
        return np.column_stack([periods, np.arange(counts.max()) < counts[:, None]])

    def names(self, settings: Floats) -> list[str]:
        count = np.flatnonzero(settings[:, 1:].any(axis=0)).max(initial=-1) + 1
        return [f"{self.label}_{wave}{k + 1}" for k in range(count) for wave in ("sin", "cos")]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        period = batch.spread(np.maximum(settings[:, 0], 1.0))
        first = np.exp(2j * np.pi * (batch.positions % period) / period)
        waves, wave = np.zeros((width, len(first))), first
        for k in range(width // 2):
            if settings[:, 1 + k].any():
                used = batch.spread(settings[:, 1 + k])
                # At two points a cycle the sine is zero, but for rounding.
                waves[2 * k] = wave.imag * used * (period != 2 * (k + 1))
                waves[2 * k + 1] = wave.real * used
            wave = wave * first
        return waves.T


@dataclass(frozen=True)
class RadialBasis(Term):
    """Gaussian bumps in time, which let the level wander. Each is as wide as their spacing.

    Parameters
    ----------
    centres : int or sequence of dates, optional
        How many bumps to spread over the window, or where to put them. By default they sit on
        fixed multiples of a power of two, so that they stay in place as data arrive.
    """

    stored_as: ClassVar = "term.radial-basis"

    part: ClassVar = "trend"

    centres: int | Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.centres, list | tuple | np.ndarray | range):
            object.__setattr__(self, "centres", tuple(self.centres))
            check_count("The number of centres", len(self.centres), 1, MAX_REGRESSORS)
        elif self.centres is not None:
            check_count("centres", self.centres, 1, MAX_REGRESSORS)

    @property
    def label(self) -> str:
        return "radial_basis"

    def learn(self, batch: Batch) -> Floats:
        """Return the width, then the centres' positions, with NaN for those a window lacks."""
        starts, lengths = batch.starts[:, None], np.maximum(batch.lengths, 1)[:, None]
        if self.centres is None:
            width = 2 ** np.ceil(np.log2(np.maximum(lengths / (_MOST_CENTRES - 1), 8)))
            centres = (np.ceil(starts / width) + np.arange(_MOST_CENTRES)) * width
            centres[centres >= starts + lengths] = np.nan
        elif isinstance(self.centres, Integral | int):
            width = lengths / int(self.centres)
            centres = starts + (np.arange(int(self.centres)) + 0.5) * width - 0.5
        else:
            places = [batch.calendar.locate(batch.series, when) for when in self.centres]
            centres = np.sort(np.column_stack(places), axis=1).astype(float)
            gaps = np.diff(centres, axis=1)
            width = np.maximum(gaps.mean(axis=1, keepdims=True), 1) if gaps.size else lengths / 4
            # The far tail of a bump that lies ahead would be fitted with a huge coefficient.
            centres[(centres > starts + lengths + width) | (centres < starts - width)] = np.nan
        return np.column_stack([width, centres])

    def names(self, settings: Floats) -> list[str]:
        return [f"{self.label}_{i}" for i in range(1, settings.shape[1])]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        spread = batch.spread(settings)
        distance = (batch.positions[:, None] - spread[:, 1:]) / spread[:, :1]
        return np.nan_to_num(np.exp(-(distance**2)))


@dataclass(frozen=True)
class _OfColumn(Term):
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def delayed(self, batch: Batch, lag: int) -> Floats:
        """Return the column `lag` rows earlier in the same window, or NaN."""
        return batch.earlier(batch.column(self.column), lag)


@dataclass(frozen=True)
class Lag(_OfColumn):
    """A column's value `lag` periods earlier. That many steps ahead need no future values."""

    stored_as: ClassVar = "term.lag"

    lag: int = 1

    def __post_init__(self) -> None:
        check_count("lag", self.lag, 0, MAX_HORIZON)

    @property
    def label(self) -> str:
        return f"{self.column}_lag{self.lag}"

    def steps_needed(self, horizon: int) -> int:
        return max(horizon - self.lag, 0)

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        return self.delayed(batch, self.lag)[:, None]


@dataclass(frozen=True)
class Hinge(_OfColumn):
    """A column's rises, max(change, 0), and its falls, min(change, 0), as two regressors."""

    stored_as: ClassVar = "term.hinge"

    @property
    def label(self) -> str:
        return f"{self.column}_hinge"

    def names(self, settings: Floats) -> list[str]:
        return [f"{self.column}_up", f"{self.column}_down"]

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        change = self.delayed(batch, 0) - self.delayed(batch, 1)
        return np.column_stack([np.maximum(change, 0), np.minimum(change, 0)])


@dataclass(frozen=True)
class Event(Term):
    """A known event: 1 from `start` to `end`, both included, and 0 elsewhere.

    Without an `end` it lasts for good, like a change in the law. Give dates, text such as
    "2020-03", or whole numbers if time is counted.
    """

    stored_as: ClassVar = "term.event"

    start: Any
    end: Any = None

    @property
    def label(self) -> str:
        return f"event_{self.start}" + ("" if self.end is None else f"..{self.end}")

    def learn(self, batch: Batch) -> Floats:
        """Return the first position inside the event and the first one after it."""
        first = batch.calendar.locate(batch.series, self.start)
        if self.end is None:
            return np.column_stack([first, np.full(len(batch), np.inf)])
        after = batch.calendar.locate(batch.series, self.end, side="right")
        # For a series that starts after the event, both are 0; that is no fault of the event.
        if ((after <= first) & (first > 0)).all():
            raise InputError(
                f"The event from {self.start} to {self.end} holds none of the data's times; "
                "put the earlier date first, and cover at least one period."
            )
        return np.column_stack([first, after]).astype(float)

    def build(self, batch: Batch, settings: Floats, width: int) -> Floats:
        first, after = batch.spread(settings).T
        return ((batch.positions >= first) & (batch.positions < after))[:, None].astype(float)
