"""The only classes that a saved file can name. A class may move; its key may never change.

A model's key is its family's name. Every other class states its own in `stored_as`.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from steadycast.core.stored import Stored
from steadycast.models.dynamics import Dynamics
from steadycast.models.families import family, family_names


@cache
def stored_class(key: str) -> Any:
    """Return the class that is stored under this key."""
    group, _, name = key.partition(".")
    if group == "model" and name in family_names():
        return family(name)
    # A file names its model first, which imports every class that its fits can hold.
    for kind in _descendants(Stored):
        if key_of(kind) == key:
            return kind
    raise ValueError(f"there is no class {key!r}")


@cache
def key_of(kind: type) -> str | None:
    """Return the key of one of steadycast's own classes, or None if it cannot be stored."""
    package, _, home = kind.__module__.partition(".")
    if package != "steadycast":
        return None
    if key := vars(kind).get("stored_as"):
        return f"dynamics.{key}" if issubclass(kind, Dynamics) else key
    name = home.removeprefix("models.families.").replace("_", "-")
    return f"model.{name}" if name in family_names() and kind is family(name) else None


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
