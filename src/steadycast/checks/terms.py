"""Which terms a fit chose, how much each matters, and how many it could have chosen."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.checks.distance import own_season
from steadycast.errors import InputError
from steadycast.evaluation.stacking import Named
from steadycast.models.copies import spread_of
from steadycast.models.fitted import Fitted
from steadycast.models.run import FamilyRun
from steadycast.models.stages.seasons import divide_seasons
from steadycast.models.terms import Fourier
from steadycast.settings import check_number

_SEASONAL = re.compile(r"sar\d+|sma\d+|gamma")
_LARGE = 2.5  # beyond the usual size of an ARMA or smoothing coefficient


def importances(run: FamilyRun) -> dict[str, Floats]:
    """Return each term's importance in each window, or NaN where it is absent.

    That is the size of its coefficient, times sd(column) / sd(y) if it has a column: an intercept's
    is constant, and a drift's is time. A sine and its cosine count as one term.
    """
    fitted, batch = run.fitted, run.batch
    spread = spread_of(batch, fitted.transform.forward(batch))
    spread = np.where(spread > 0, spread, np.inf)
    columns = {"intercept": np.zeros(len(batch)), "drift": np.sqrt((batch.lengths**2 - 1) / 12)}
    found = {}
    for name, values in fitted.dynamics.coefficients().items():
        found[name] = np.abs(values) * (columns[name] / spread if name in columns else 1.0)
    design = fitted.design
    sizes = np.abs(fitted.slopes) * spread_of(batch, run.columns) / spread[:, None]
    found |= dict(zip(design.names, sizes.T, strict=True))
    for term, names in zip(design.terms, design.term_names, strict=True):
        for k in range(len(names) // 2 if isinstance(term, Fourier) else 0):
            pair = np.array([found.pop(name) for name in names[2 * k : 2 * k + 2]])
            both = np.hypot(*np.nan_to_num(pair))
            found[f"{term.label}_{k + 1}"] = np.where(np.isnan(pair).all(axis=0), np.nan, both)
    return {name: np.where(fitted.ok, values, np.nan) for name, values in found.items()}


def selectable(run: FamilyRun) -> Ints:
    """Count the terms that each window could have chosen, whatever others share its batch."""
    fitted, design = run.fitted, run.fitted.design
    names = fitted.dynamics.coefficients()
    seasonal = sum(bool(_SEASONAL.fullmatch(name)) for name in names)
    total = len(names) - seasonal * (own_season(fitted) < 2) + len(design.regressors)
    for term, place in zip(design.terms, design.places, strict=True):
        if isinstance(term, Fourier):
            left = replace(run.batch, seasons=divide_seasons(fitted.model, fitted.cycles)[1])
            total += np.count_nonzero(term.learn(left)[:, 1:], axis=1)
        elif term in fitted.model.terms:
            total += place.stop - place.start
        else:  # It was found in the data, perhaps in other windows' alone.
            total += np.count_nonzero(~np.isnan(fitted.slopes[:, place]), axis=1)
    return total


def is_constant(name: str) -> bool:
    """Tell whether a coefficient is a mean or a drift."""
    return name in ("intercept", "drift")


def checked_truth(truth: Any) -> dict[str, float]:
    """Check the true coefficients of a simulated series."""
    if not isinstance(truth, Mapping | None):
        raise InputError(f"truth is {truth!r}; give coefficients by name, such as {{'ar1': 0.7}}.")
    for name, value in (truth or {}).items():
        check_number(f"The true {name}", value, -sys.float_info.max, sys.float_info.max)
    return {str(name): float(value) for name, value in (truth or {}).items()}


def terms_of(fitted: Fitted) -> dict[str, np.ndarray]:
    """Tell which windows hold each coefficient other than the constant."""
    coefficients = fitted.coefficients()
    return {name: ~np.isnan(v) for name, v in coefficients.items() if not is_constant(name)}


def alike_terms(paths: Sequence[Named], truth: Mapping[str, float]) -> dict[str, list[str]]:
    """Group the terms that can share a chart: the true ones first, then the most often chosen."""
    seen = Named.joined([*paths, Named.of({n: np.array([v]) for n, v in truth.items()}, 1)])
    names = [name for name in seen.names if not np.isnan(seen[name]).all()]
    names.sort(key=lambda name: (name not in truth, np.isnan(seen[name]).sum()))
    groups: dict[bool, list[str]] = {}
    for name in names:
        large = np.nanmedian(np.abs(seen[name])) > _LARGE
        # The series' own level tells nothing, and would flatten the rest.
        if not large or name != "intercept" or name in truth or len(names) == 1:
            groups.setdefault(large, []).append(name)
    kinds = ("Coefficients", "Larger coefficients")
    return {kind: groups[large] for kind, large in zip(kinds, sorted(groups), strict=False)}
