"""One module for each model family. The command line and saved files find a family by its name.

That is the module's name with hyphens. Saved files hold it, so it must not change.
"""

from __future__ import annotations

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from steadycast.errors import InputError

if TYPE_CHECKING:
    from steadycast.models.model import Model


def family_names() -> list[str]:
    """Name every family, without importing any."""
    return sorted(module.name.replace("_", "-") for module in iter_modules(__path__))


def names_on_offer() -> str:
    """List every way to name a model, for help and messages."""
    return ", ".join([*family_names(), "chronos", "MODULE:FUNCTION"])


def family(name: str) -> type[Model]:
    """Return the model class that the module of this name defines."""
    from steadycast.models.model import Model

    if name not in family_names():
        raise InputError(f"There is no model {name!r}. Use one of: {names_on_offer()}.")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    own = (x for x in vars(module).values() if getattr(x, "__module__", "") == module.__name__)
    return next(x for x in own if isinstance(x, type) and issubclass(x, Model))
