"""Join what the pieces of a replay return, and stack it into tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from steadycast.arrays import Floats, Ints
from steadycast.core.panel import Panel
from steadycast.core.rows import Rows

Record = TypeVar("Record", bound=Rows)


@dataclass(frozen=True, kw_only=True)
class Named(Rows):
    """A number for each fit and term, NaN where the fit lacks the term."""

    names: tuple[str, ...]
    values: Floats  # (fits, names)

    @classmethod
    def of(cls, columns: dict[str, Floats], fits: int) -> Named:
        names = tuple(name for name, values in columns.items() if not np.isnan(values).all())
        values = np.reshape([columns[name] for name in names], (len(names), fits))
        return cls(names=names, values=values.T)

    @classmethod
    def joined(cls, pieces: Sequence[Named]) -> Named:
        names = _in_order({name for piece in pieces for name in piece.names})
        places = {name: place for place, name in enumerate(names)}
        values, row = np.full((sum(len(piece.values) for piece in pieces), len(names)), np.nan), 0
        for piece in pieces:
            columns = [places[name] for name in piece.names]
            values[row : row + len(piece.values), columns] = piece.values
            row += len(piece.values)
        return cls(names=tuple(names), values=values)


def join_records(pieces: Sequence[Record]) -> Record:
    """Put records end to end. A setting that is common to all rows is taken from the first."""
    joined: dict[str, Any] = {}
    for field in fields(pieces[0]):
        parts = [getattr(piece, field.name) for piece in pieces]
        if isinstance(parts[0], Named):
            joined[field.name] = Named.joined(parts)
        elif isinstance(parts[0], Rows):
            joined[field.name] = join_records(parts)
        elif isinstance(parts[0], np.ndarray):
            joined[field.name] = np.concatenate(parts)
    return replace(pieces[0], **joined)


def stacked(
    panel: Panel,
    series: Sequence[Ints],
    labels: Mapping[str, Sequence[Any]],
    parts: Sequence[Mapping[str, Any]],
) -> pl.DataFrame:
    """Make one table of several parts, each under its own labels, in the order of the series.

    A column is an array, or a Polars series if it holds text.
    """
    every = np.concatenate(series)
    order = np.argsort(every, kind="stable")
    which = np.repeat(np.arange(len(parts)), [len(each) for each in series])[order]
    columns: dict[str, Any] = {name: pl.Series(own).gather(which) for name, own in labels.items()}
    for name, first in parts[0].items():
        join: Any = pl.concat if isinstance(first, pl.Series) else np.concatenate
        columns[name] = join([part[name] for part in parts])[order]
    return panel.table(every[order], columns)


def _in_order(names: Iterable[str]) -> list[str]:
    """Sort names as a reader would, with ar2 before ar10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))
