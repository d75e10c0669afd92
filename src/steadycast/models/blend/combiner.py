"""Weights and widening as a function of a window's features, its members' faults and the step.

A small network reads the features and the step. It gives each member a prior, each kind of fault a
price, and the intervals a widening: weight = prior * exp(-prices . faults), scaled to sum to 1.
`benchmarks/fit_combiner.py` fits its parameters, which are `combiner.json`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, zeroed
from steadycast.models.blend.evidence import Evidence
from steadycast.models.pool.member import NAME as PEERS

# Where a fit keeps its weights: 0 is step 1, 1 the usual horizon, and each 1 more twice that.
KNOTS = np.array([0, 0.5, 1, 2, 3, 4])


class Combiner(NamedTuple):
    members: list[str]
    faults: list[str]
    inputs: list[str]  # features, each member's loss, and "step"
    # (inputs,): it says nothing of values beyond those it was fitted to, and takes NaN as typical.
    lowest: Floats
    typical: Floats
    highest: Floats
    hidden: Floats  # (units, inputs + 1): the last is a constant
    output: Floats  # (members + faults + 1, units + 1)

    @classmethod
    def read(cls, file: Traversable) -> Combiner:
        stored = json.loads(file.read_text())
        members, faults, inputs, *arrays = (stored[name] for name in cls._fields)
        return cls(members, faults, inputs, *map(np.array, arrays))

    def weigh(self, names: Sequence[str], evidence: Evidence) -> tuple[Floats, Floats]:
        """Return (windows, KNOTS, members) weights, and the (windows, KNOTS) widening.

        Members that it was not fitted for have, together, the prior of all the others.
        """
        known = np.array([name in self.members for name in names])
        given, blank = inputs_of(names, evidence), np.full(len(evidence.launched), np.nan)
        x = np.array([given.get(name, blank) for name in self.inputs]).T[:, None].copy()
        x = np.where(np.isnan(x), self.typical, x).clip(self.lowest, self.highest)
        step = self.inputs.index("step")
        further = KNOTS.clip(max=self.highest[step]) - self.typical[step]
        hidden = _layer(self.hidden, x) + np.outer(further, self.hidden[:, step])
        out = np.exp(_layer(self.output, np.tanh(hidden)))
        ok = evidence.credit.T[:, None] > 0
        priors = evidence.credit.T[:, None] * np.where(
            known, out[:, :, [self.members.index(n) if n in self.members else 0 for n in names]], 1
        )
        priors = _shares(priors * (ok & known)) + _shares(priors * (ok & ~known))
        # ARIMA may carry a launch on for ever, so it has no say far beyond the launch's age.
        priors[:, :, 0] /= np.maximum(2 ** (KNOTS - 1) / (2 * evidence.launched[:, None]), 1) ** 2
        if names[-1] == PEERS:
            # For a grown series, half of what is best on average keeps most gain at less risk.
            priors[:, :, -1] *= (1 + evidence.features["young"][:, None]) / 2
        prices = out[:, :, len(self.members) : -1, None].transpose(2, 0, 1, 3)
        costs = sum(
            price * evidence.faults[name].T[:, None]
            for name, price in zip(self.faults, prices, strict=True)
        )
        costs = np.where(ok, costs, np.inf)
        with np.errstate(invalid="ignore"):
            weights = zeroed(priors * np.exp(costs.min(axis=2, keepdims=True) - costs))
        return _shares(weights), out[:, :, -1]


@cache
def fitted_combiner() -> Combiner:
    return Combiner.read(files(__package__) / "combiner.json")


def inputs_of(names: Sequence[str], evidence: Evidence) -> dict[str, Floats]:
    """Return each (windows,) input by name, but for the step."""
    losses = np.where(evidence.credit > 0, evidence.faults["loss"], np.nan)
    return evidence.features | {
        f"{name} loss": x for name, x in zip(names[1:], losses[1:], strict=True)
    }


def places_of(horizon: int, usual: Ints) -> Floats:
    """Return where each of (windows, horizon) steps lies on the scale of `KNOTS`."""
    steps, usual = np.arange(1, horizon + 1), usual[:, None]
    return np.where(steps < usual, np.log(steps) / np.log(usual), 1 + np.log2(steps / usual))


def _layer(matrix: Floats, x: Floats) -> Floats:
    # A matrix product would round a window's sums differently in another batch.
    return np.einsum("wki,ui->wku", x, matrix[:, :-1]) + matrix[:, -1]


def _shares(values: Floats) -> Floats:
    """Scale the last axis to sum to 1. It is summed in order, so that a zero changes no bit."""
    return values / np.maximum(np.cumsum(values, axis=-1)[..., -1:], np.finfo(float).tiny)
