"""The history of a hierarchy: its series brought to one end, and their sums."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from steadycast.arrays import Floats, offsets_of, ranges, run_sums
from steadycast.core import limits
from steadycast.core.panel import Panel, id_column
from steadycast.errors import InputError
from steadycast.forecasting.hierarchy.members import silences
from steadycast.forecasting.hierarchy.tree import Tree
from steadycast.forecasting.request import ALL

# A sum is itself a gap where more than this share of it stands in for its members' gaps.
_MOST_FILLED = 0.25
_SLIGHT = 1e-9  # the weight of a series that matters only where it is alone
_STEPS_COMPARED = (0, 1, 2, 3, 200)  # calendars that agree this far ahead are the same


@dataclass(frozen=True, kw_only=True)
class Nodes(Panel):
    """A panel whose ids are masked arrays. An id that a series sums over is null in tables."""

    @cached_property
    def id_columns(self) -> list[pl.Series]:
        return [
            id_column(name, np.ma.getdata(ids)).scatter(np.ma.getmaskarray(ids).nonzero()[0], None)
            for name, ids in zip(self.id_names, self.ids, strict=True)
        ]

    def label(self, series: int) -> str:
        parts = (ids[series] for ids in self.ids)
        return "/".join(ALL if part is np.ma.masked else str(part) for part in parts)

    def index(self, key: Any) -> int:
        """Return the node with this id, in which None or "all" stands for a sum."""
        parts = key if isinstance(key, tuple) else [key]
        return super().index(tuple(ALL if part is None else part for part in parts))

    @cached_property
    def _series_by_name(self) -> dict[tuple[str, ...] | str, int]:
        return {self.label(series): series for series in reversed(range(len(self)))}


def to_one_end(panel: Panel) -> Panel:
    """Return the panel with gaps after each series that ends before the last one does."""
    calendar, series = panel.calendar, np.flatnonzero(panel.lengths)
    last = series[[calendar.stamps(series, panel.lengths[series]).argmax()]]
    ends = calendar.locate(series, calendar.times(last, panel.lengths[last])[0])
    ahead = np.column_stack([calendar.stamps(series, ends + step) for step in _STEPS_COMPARED])
    if len(others := series[(ahead != ahead[0]).any(axis=1)]):
        first, other = (
            f"{panel.label(one)!r} is {calendar.frequency(one).name} from {calendar.text(one, 0)}"
            for one in (series[0], others[0])
        )
        raise InputError(
            f"A hierarchy adds up series on one calendar, but {first} and {other}; put them on "
            "one with freq= (--freq) and aggregate= (--aggregate)."
        )
    lengths = panel.lengths.copy()
    lengths[series] = ends
    if not (added := lengths.sum() - len(panel.values)):
        return panel
    limits.check_size(added, limits.MAX_GAPS, "periods after the ends of series")
    offsets = offsets_of(lengths)
    rows = ranges(offsets[:-1], panel.lengths)
    values = np.full(offsets[-1], np.nan)
    regressors = np.full((offsets[-1], panel.regressors.shape[1]), np.nan)
    values[rows], regressors[rows] = panel.values, panel.regressors
    return replace(panel, values=values, offsets=offsets, regressors=regressors, has_row=None)


def with_sums(panel: Panel, tree: Tree, weights: Floats | None = None) -> Nodes:
    """Return every node of a panel whose series end together.

    A series counts as 0 before its start and once it has ended, and as its last value in a gap.
    A sum's regressors are the means of its members', with any (series, regressors) `weights`.
    """
    weights = np.ones((len(panel), panel.regressors.shape[1])) if weights is None else weights
    if len(tree.ended):
        silent, values = silences(panel)[tree.ended], panel.values.copy()
        values[ranges(panel.offsets[tree.ended + 1] - silent, silent)] = 0
        panel = replace(panel, values=values)
    members = panel if len(tree.members) == len(panel) else panel.take(tree.members)
    parents = tree.parents.ravel()
    by_length = np.lexsort((-np.tile(members.lengths, len(tree.parents)), parents))
    longest = by_length[np.searchsorted(parents[by_length], np.arange(tree.n_sums))]
    sources = np.concatenate([np.arange(len(panel)), tree.members[longest % len(members)]])
    ends = np.cumsum(panel.lengths[sources[len(panel) :]])
    limits.check_size(ends[-1], limits.MAX_ROWS, "values in the hierarchy's sums")

    def summed(values: Floats) -> Floats:
        sums = np.zeros(ends[-1])
        for parent in tree.parents:
            rows = ranges(ends[parent] - members.lengths, members.lengths)
            sums += np.bincount(rows, values, len(sums))
        return sums

    gaps = np.isnan(members.values)  # No series starts with one.
    filled = pl.Series(members.values, nan_to_null=True).forward_fill().to_numpy()
    values = summed(filled)
    if gaps.any():
        values[summed(np.abs(filled) * gaps) > _MOST_FILLED * summed(np.abs(filled))] = np.nan
    regressors = np.empty((len(values), panel.regressors.shape[1]))
    for mean, column, own in zip(regressors.T, members.regressors.T, weights.T, strict=True):
        weight = own[tree.members].repeat(members.lengths) * ~np.isnan(column)
        with np.errstate(invalid="ignore"):
            mean[:] = summed(np.nan_to_num(column) * weight) / summed(weight)

    ids = []
    for name, column in zip(panel.id_names, panel.ids, strict=True):
        summed_over = np.array([False, *(name not in names for names in tree.groupings)])
        ids.append(np.ma.array(column[sources], mask=summed_over[tree.levels]))
    return replace(
        Nodes(**{field.name: getattr(panel, field.name) for field in fields(panel)}),
        values=np.concatenate([panel.values, values]),
        offsets=np.concatenate([panel.offsets, panel.offsets[-1] + ends]),
        regressors=np.concatenate([panel.regressors, regressors]),
        calendar=panel.calendar.take(sources),
        has_row=None,
        ids=tuple(ids),
    )


def slopes_of(panel: Panel) -> Floats:
    """Return how far each series moves with each regressor, from period to period.

    With these as weights, the mean of a regressor is in proportion to its effect on a sum.
    """
    dy, dx = (np.diff(each, axis=0, prepend=np.nan) for each in (panel.values, panel.regressors))
    dy[panel.offsets[:-1][panel.lengths > 0]] = np.nan
    dx[np.isnan(dy)] = np.nan
    moved, varied = (
        run_sums(np.nan_to_num(dx * each), panel.offsets) for each in (dy[:, None], dx)
    )
    slopes = np.divide(np.abs(moved), varied, np.zeros_like(moved), where=varied > 0)
    return slopes + _SLIGHT * (slopes.max(axis=0) + _SLIGHT)


def future_of_nodes(tree: Tree, future: Floats, weights: Floats) -> Floats:
    """Return every node's future regressors, from those of the series that go on."""
    weights = weights[:, None].copy()
    weights[tree.ended] *= _SLIGHT
    sums, shares = (tree.add_up(each)[len(future) :] for each in (future * weights, weights))
    return np.concatenate([future, sums / shares])
