"""Every kernel and the types that it is called with, so that it can be compiled without data."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, get_args, get_type_hints

import numba
import numpy as np

from steadycast import kernels

# Annotations give an array's type but not its dimensions. These are the arguments of kernels, and
# the fields of their named tuples, that have more than one.
_DIMENSIONS = {
    "arma.Arma": {2: "coef lags ar ma gamma first second"},
    "banded.factor_bands": {3: "bands"},
    "banded.solve_bands": {2: "values", 3: "factors"},
    "burg.burg": {2: "work polynomials"},
    "episodes.find_episodes": {2: "work out"},
    "ets_filter.project_windows": {2: "states tape moments history", 3: "future"},
    "ets_likelihood.Work": {2: "tape errors tangents jacobian curvature system"},
    "ets_optimiser.minimise": {2: "is_free points scores"},
    "ets_start.adjusted_lines": {2: "indices out"},
    "ets_start.seasonal_indices": {2: "running indices scatter"},
    "evidence.Anchors": {2: "limits prices"},
    "evidence.Window": {2: "scales seen sums by_slot"},
    "gaps.fill_gaps": {2: "work"},
    "hinges.split_moves": {2: "hinges"},
    "kalman.Kalman": {2: "diffuse covariance state phi u c"},
    "likeness.add_nearest": {2: "own weights choices paths terms nearest", 3: "out"},
    "likelihood.Problem": {2: "data curvature series residuals state"},
    "optimiser.Solver": {2: "hessian factors vectors"},
    "orthogonal.back_substitute": {3: "triangles values"},
    "orthogonal.hc3_middle": {2: "q", 3: "middles"},
    "orthogonal.orthogonalise": {2: "variables", 3: "triangles"},
    "periods.score_periods": {2: "work out"},
    "pilot.Scan": {2: "series matches gram events", 3: "responses"},
    "polynomials.add_products": {2: "a b out"},
    "polynomials.divide": {2: "polynomials"},
    "polynomials.undo_news": {2: "psi origins", 3: "out"},
    "profiles.predict": {2: "cycles origins s x", 3: "slopes", 4: "out"},
    "profiles.regress": {2: "cycles steps s x work gram", 3: "slopes errors"},
    "projection.project": {2: "forms orders coef series", 3: "future"},
    "pursuit.Screen": {2: "windows"},
    "pursuit.Search": {2: "scales", 3: "effects sizes shapes"},
    "reconciliation.reconcile_steps": {2: "parents mean variance work out"},
    "regression.Regression": {2: "x errors means weights slopes variances"},
    "regression.Space": {2: "values filtered products sums"},
    "regression.add_effects": {2: "x slopes"},
    "regression.add_weighted": {2: "x out"},
    "regression.write_waves": {2: "settings out"},
    "search.Record": {2: "orders coef scratch"},
    "seasonality.seasonal_strength": {2: "work"},
    "shocks.find_shocks": {2: "segments out"},
    "task.Task": {
        2: "x forms seeds moves penalties radii coef free orders totals gradient",
        3: "bounds curvature",
    },
    "unit_roots.kpss": {2: "out"},
    "walks.last_known": {2: "past", 3: "future"},
    "whitening.whiten": {2: "values forms orders coef"},
}


def all_kernels() -> dict[str, Any]:
    """Return the kernels by names such as "search.search"."""
    found: dict[str, Any] = {}
    for module in pkgutil.iter_modules(kernels.__path__):
        if module.name != "fast_path":  # which only some versions of Numba can import
            members = vars(import_module(f"{kernels.__name__}.{module.name}")).values()
            found |= {_name(each): each for each in members if hasattr(each, "is_kernel")}
    return found


def signature(kernel: Any) -> tuple[Any, ...]:
    """Return the Numba types of a kernel's arguments."""
    return tuple(map(numba.typeof, _examples(kernel.py_func)))


def _name(thing: Any) -> str:
    return f"{thing.__module__.rpartition('.')[2]}.{thing.__name__}"


def _examples(owner: Any) -> Iterator[Any]:
    """Yield a value for each argument of a function, or for each field of a named tuple."""
    listed = _DIMENSIONS.get(_name(owner), {})
    dimensions = {name: number for number, names in listed.items() for name in names.split()}
    hints = get_type_hints(owner)
    hints.pop("return", None)
    for name, hint in hints.items():
        if hint in (bool, int, float):
            yield hint()
        elif hasattr(hint, "_fields"):
            yield hint(*_examples(hint))
        else:
            (scalar,) = get_args(get_args(hint)[-1]) or get_args(hint)[-1:]
            yield np.empty((1,) * dimensions.get(name, 1), dtype=scalar)
