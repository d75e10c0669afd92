"""The only classes that a saved file can name. A class may move; its key may never change.

A family needs no entry here: its model's key is its name, and its dynamics state their own.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from steadycast.models.dynamics import Dynamics
from steadycast.models.families import family, family_names

_SHARED = {
    "panel": "data.panel.Panel",
    "calendar": "data.time.calendar.Calendar",
    "term.trend": "models.stages.terms.Trend",
    "term.fourier": "models.stages.terms.Fourier",
    "term.cycle": "models.stages.seasons.Cycle",
    "term.radial-basis": "models.stages.terms.RadialBasis",
    "term.lag": "models.stages.terms.Lag",
    "term.hinge": "models.stages.terms.Hinge",
    "term.event": "models.stages.terms.Event",
    "fitted": "models.fitted.Fitted",
    "stage.transform": "models.stages.transforms.Transform",
    "stage.design": "models.stages.design.Design",
    "stage.shocks": "models.stages.shocks.Shocks",
    "stage.widening": "models.stages.widening.Widening",
}


def stored_class(key: str) -> Any:
    """Return the class that is stored under this key."""
    if key in _SHARED:
        module, _, name = _SHARED[key].rpartition(".")
        return getattr(import_module(f"steadycast.{module}"), name)
    group, _, name = key.partition(".")
    if group == "model" and name in family_names():
        return family(name)
    # A file names its model first, which imports the dynamics that the model can have.
    for kind in _descendants(Dynamics):
        if key_of(kind) == key:
            return kind
    raise ValueError(f"there is no class {key!r}")


@cache
def key_of(kind: type) -> str | None:
    """Return the key of one of steadycast's own classes, or None if it cannot be stored."""
    package, _, home = kind.__module__.partition(".")
    if package != "steadycast":
        return None
    if issubclass(kind, Dynamics):
        return f"dynamics.{kind.stored_as}" if "stored_as" in vars(kind) else None
    name = home.removeprefix("models.families.").replace("_", "-")
    if name in family_names() and kind is family(name):
        return f"model.{name}"
    return next((key for key, path in _SHARED.items() if path == f"{home}.{kind.__name__}"), None)


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
