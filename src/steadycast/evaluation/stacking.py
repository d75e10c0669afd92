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
from steadycast.io.table import texts

Record = TypeVar("Record", bound=Rows)
Part = tuple[Ints, Mapping[str, Any]]  # some rows of a table: the series of each, and the columns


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
        blocks = [np.reshape([p[n] for n in names], (len(names), len(p.values))) for p in pieces]
        return cls(names=tuple(names), values=np.hstack(blocks).T.copy())

    def __getitem__(self, name: str) -> Floats:
        if name not in self.names:
            return np.full(len(self.values), np.nan)
        return self.values[:, self.names.index(name)]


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


def stacked(panel: Panel, parts: Iterable[Part]) -> pl.DataFrame:
    """Make one table of several parts, in the order of the series.

    A column is an array, a Polars series, or one label for all of a part's rows. Empty text in an
    array becomes null.
    """
    owners, pieces = zip(*parts, strict=True)
    series = np.concatenate(owners)
    order, columns = np.argsort(series, kind="stable"), dict[str, Any]()
    which = np.repeat(np.arange(len(owners)), list(map(len, owners)))[order]
    for name, first in pieces[0].items():
        values = [piece[name] for piece in pieces]
        if isinstance(first, pl.Series):
            columns[name] = pl.concat(values)[order]
        elif not isinstance(first, np.ndarray):
            columns[name] = pl.Series(values)[which]
        elif first.dtype.kind in "OU":
            columns[name] = texts(np.concatenate(values)[order]).replace("", None)
        else:
            columns[name] = np.concatenate(values)[order]
    return panel.table(series[order], columns)


def _in_order(names: Iterable[str]) -> list[str]:
    """Sort names as a reader would, with ar2 before ar10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))


def labelled(part: Part, **labels: Any) -> Part:
    """Put columns that are the same in all of a part's rows before the others."""
    return part[0], {**labels, **part[1]}
