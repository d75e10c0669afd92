"""From what a user passes as `model=` to a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import MISSING, fields, replace
from functools import cache
from pkgutil import resolve_name
from typing import Any

from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.models.families import family, family_names
from steadycast.models.model import Model

DEFAULT = "blend"


def chosen(model: Any) -> Model:
    """Return the model, the one of this name, or the default of every job for None.

    A function, a `Forecaster`, and a model of statsforecast or sktime are wrapped as models.
    """
    if model is None or isinstance(model, str):
        return from_name(model or DEFAULT)
    if isinstance(model, Model):
        return model
    from steadycast.models.outside.custom import Custom
    from steadycast.models.outside.libraries import from_library
    from steadycast.models.outside.protocol import Wrapped

    if wrapped := from_library(model):
        return wrapped
    if not isinstance(model, type):
        if hasattr(model, "learn") and isinstance(getattr(model, "can", None), Can):
            return Wrapped(model)
        if callable(model):
            return Custom(model)
    raise InputError(
        f"model is {model!r}; give a model such as sc.AutoARIMA(), a function of (y, horizon), or "
        "a model of statsforecast or sktime."
    )


@cache  # Finding a family lists a folder.
def kind_of(text: str) -> type[Model]:
    """Return the class whose settings a model of this name takes."""
    name, _, given = text.partition(":")
    if name == "chronos":
        from steadycast.models.outside.chronos import Chronos

        return Chronos
    if given and name not in family_names():
        return Model
    return family(name)


def from_name(text: str, **settings: Any) -> Model:
    """Make a model from its name, or import one from `module:name`.

    A setting that has no default follows the name after a colon, as may the source of Chronos.
    """
    name, _, given = text.partition(":")
    kind: Any = kind_of(text)
    if kind is Model:
        return replace(chosen(_imported(text)), **settings)
    if name == "chronos":
        return kind(given, **settings) if given else kind(**settings)
    needed = [f.name for f in fields(kind) if f.default is f.default_factory is MISSING]
    if bool(given) != bool(needed):
        raise InputError(
            f"Write the model {text!r} as {':'.join([name, *map(str.upper, needed)])}."
        )
    return kind(**settings | dict.fromkeys(needed, given))


def _imported(text: str) -> Any:
    try:
        return resolve_name(text)
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise InputError(
            f"The model {text!r} could not be imported ({type(error).__name__}: {error}). For the "
            "function f in the file mine.py of this folder, write mine:f."
        ) from error


def named(models: Any, taken: Sequence[str] = ()) -> dict[str, Model]:
    """Return one model or several by name. A name met before, or `taken`, gets a number."""
    several = models if isinstance(models, list | tuple) else [models]
    distinct, seen = {}, Counter(taken)
    for model in map(chosen, several):
        seen[model.name] += 1
        number = f"-{seen[model.name]}" if seen[model.name] > 1 else ""
        distinct[model.name + number] = model
    return distinct
