"""A forecaster against the best of its rivals, series by series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadycast.arrays import ROUNDING, Floats
from steadycast.evaluation.record import Record
from steadycast.evaluation.scores import rmse_of, versus


class Baseline(NamedTuple):
    """The rival with the lowest RMSE in each series."""

    names: np.ndarray  # of str objects, one for each series
    point: Floats  # (origins, horizon)
    rmse: Floats


class Comparison(NamedTuple):
    """One entry for each series of the record."""

    baseline: np.ndarray  # of str objects
    rmse: Floats
    baseline_rmse: Floats
    ratio: Floats  # of the two; NaN if the baseline made no error
    p: Floats  # that the squared errors are smaller; one minus it, that they are larger


def best_of(record: Record, rivals: Sequence[str]) -> Baseline:
    """Choose each series' baseline. Of rivals that tie, the first is taken."""
    first, *others = rivals
    names = np.full(len(record.series), first, dtype=object)
    point, lowest = record[first].point, rmse_of(record, record[first].point)
    for name in others:
        rmse = rmse_of(record, record[name].point)
        if (better := rmse < (1 - ROUNDING) * lowest).any():
            names[better], lowest[better] = name, rmse[better]
            point = np.where(record.spread(better)[:, None], record[name].point, point)
    return Baseline(names, point, lowest)


def compare(record: Record, name: str, rivals: Sequence[str]) -> Comparison:
    """Compare a forecaster with the best of these others."""
    best, rmse = best_of(record, rivals), rmse_of(record, record[name].values)
    ratio = rmse / np.where(best.rmse > 0, best.rmse, np.nan)
    return Comparison(best.names, rmse, best.rmse, ratio, versus(record, name, best.point))
