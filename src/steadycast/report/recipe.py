"""How to make the same audit again."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

import steadycast
from steadycast.models.model import Model

_FILE = "report.html"


class Recipe(NamedTuple):
    """A shell command or Python code, and anything that its reader must supply."""

    code: str
    remark: str = ""


def shell_recipe(arguments: list[str]) -> Recipe:
    """Quote the arguments of `steadycast audit` for a POSIX shell."""
    remark = "Pipe the same data into it." if "-" in arguments else "Run it in the same folder."
    return Recipe(shlex.join(["steadycast", "audit", *arguments]), remark)


def call_recipe(data: Any, model: Model | None, settings: Mapping[str, Any]) -> Recipe:
    """Repeat a call of `audit`: as a command if it reads only files and uses the default model."""
    given = {name: value for name, value in settings.items() if value is not None}
    tables = {"data": data} | ({"future": given["future"]} if "future" in given else {})
    held = [name for name, table in tables.items() if not isinstance(table, str | os.PathLike)]
    paths = {name: os.fspath(table) for name, table in tables.items() if name not in held}
    given |= paths
    given.pop("data", None)
    if not held and model is None and not isinstance(given.get("sheet"), int):
        flags = []
        for name, values in given.items():
            flag = "--regressor" if name == "regressors" else f"--{name.replace('_', '-')}"
            for value in values if isinstance(values, list | tuple) else [values]:
                flags += [flag, str(value)]
        file = paths["data"]
        if file.startswith("-") and file != "-":
            file = f"./{file}"
        return shell_recipe([file, *flags, "--output", _FILE])

    arguments = [repr(paths["data"]) if "data" in paths else "data"]
    arguments += [f"{k}={k if k in held else _literal(v)}" for k, v in given.items()]
    if "<" in repr(model):  # It is, or holds, a function or an object that cannot be written out.
        arguments.append("model=model")
        held.append("model")
    elif model is not None:
        arguments.append(f"model={model!r}")
    classes = set(re.findall(r"(\w+)\(", repr(model))) & set(steadycast.__all__)
    imports = ["import datetime"] if "datetime." in " ".join(arguments) else []
    imports.append(f"from steadycast import {', '.join([*sorted(classes), 'audit'])}")
    code = "\n".join([*imports, "", f"audit({', '.join(arguments)}).to_html({_FILE!r})"])
    return Recipe(code, f"Supply {' and '.join(held)} as before." if held else "")


def _literal(value: Any) -> str:
    """Write a setting without NumPy's or pandas' types."""
    return repr(value.tolist() if hasattr(value, "tolist") else value)
