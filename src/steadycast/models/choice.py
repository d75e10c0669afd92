"""From what a user passes as `model=` to a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import MISSING, fields
from typing import Any

from steadycast.errors import InputError
from steadycast.models.families import family
from steadycast.models.model import Model

DEFAULT = "blend"


def chosen(model: Any) -> Model:
    """Return the model, the one of this name, or the default of every job for None."""
    if model is None or isinstance(model, str):
        return from_name(model or DEFAULT)
    if not isinstance(model, Model):
        raise InputError(f"model is {model!r}; give a model such as sc.AutoARIMA().")
    return model


def from_name(text: str, **settings: Any) -> Model:
    """Make a model from its name. A setting that has no default follows that after a colon."""
    name, _, given = text.partition(":")
    kind: Any = family(name)
    needed = [f.name for f in fields(kind) if f.default is f.default_factory is MISSING]
    if bool(given) != bool(needed):
        raise InputError(
            f"Write the model {text!r} as {':'.join([name, *map(str.upper, needed)])}."
        )
    return kind(**settings | dict.fromkeys(needed, given))


def named(models: Any, taken: Sequence[str] = ()) -> dict[str, Model]:
    """Return one model or several by name. A name met before, or `taken`, gets a number."""
    several = models if isinstance(models, list | tuple) else [models]
    distinct, seen = {}, Counter(taken)
    for model in map(chosen, several):
        seen[model.name] += 1
        number = f"-{seen[model.name]}" if seen[model.name] > 1 else ""
        distinct[model.name + number] = model
    return distinct
