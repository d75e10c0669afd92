"""Write a page: one file that opens offline and requests nothing."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from steadycast import __version__
from steadycast.io.formats.output import safe_text

_LONGEST_TEXT = 2_000  # characters of a name or a message; no input can blow up the page
_SCRIPTS = ("axes.js", "charts.js", "browse.js")


def render(template: str, **values: Any) -> str:
    """Fill one of the templates. Whatever is not markup stays text."""
    return _environment().get_template(template).render(values)


def _as_text(value: Any) -> Any:
    """Spell out control codes in whatever is not markup, and cut what is absurdly long."""
    if isinstance(value, Markup):
        return value
    text = safe_text(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steadycast.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    folder = files("steadycast.page") / "templates"
    script = "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS)
    environment.globals.update(
        version=__version__,
        style=Markup((folder / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=Markup(b64encode(sha256(script.encode()).digest()).decode()),
    )
    return environment
