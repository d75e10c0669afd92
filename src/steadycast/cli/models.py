"""The options that choose and configure models."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from steadycast.cli import specs
from steadycast.cli.options import bundle, choice, option
from steadycast.cli.status import announcing_compilation
from steadycast.errors import InputError
from steadycast.models.families import family_names, names_on_offer
from steadycast.wording import listing

if TYPE_CHECKING:
    from steadycast.models.model import Model

_LIMITS = {
    "p": "AR order",
    "q": "MA order",
    "P": "seasonal AR order",
    "Q": "seasonal MA order",
    "d": "number of differences",
    "D": "number of seasonal differences",
    "order": "p+q+P+Q",
}


class Rivals(NamedTuple):
    """What to set beside a table of forecasts. A season alone is for the simple rules."""

    models: list[Model] | None
    season_length: Any


# Each key is the name of the models' field that the option sets.
_SETTINGS = {
    "order": option("--order", "p,d,q", "Alone, implies arima.", type=specs.order),
    "seasonal_order": option(
        "--seasonal-order", "P,D,Q", "The seasonal part of arima.", type=specs.order
    ),
    "season_length": option(
        "--season-length",
        "M",
        "Such as 12, or 24,168, or auto. [default: from dates]",
        type=specs.season_length,
    ),
    "terms": option(
        "--term", "SPEC", f"{specs.TERMS}. Repeatable.", type=specs.term, multiple=True
    ),
    "transform": option(
        "--transform", "none|log|boxcox|auto|POWER", "The scale to fit.", type=specs.transform
    ),
    "robust": option("--robust/--no-robust", "", "Find shocks and fit around them."),
    "pool": option("--pool/--no-pool", "", "Let the series borrow from each other."),
    "curves": option(
        "--curves/--no-curves", "", "Let a regressor's effect bend if it clearly does."
    ),
    "calendar": option(
        "--calendar/--no-calendar", "", "Find the effects of recurring days, such as Christmas."
    ),
    "lower": option("--lower", "auto|none|X", "No forecast falls below this.", type=specs.bound),
    "upper": option("--upper", "auto|none|X", "No forecast rises above this.", type=specs.bound),
    "regression": choice("--regression", ["errors", "equation"], "Where regressors enter."),
    "constant": option("--constant/--no-constant", "", "Include a mean or drift."),
    "fixed": option("--fixed", "NAME=X", "Hold a coefficient.", type=specs.fixed, multiple=True),
    "ic": choice("--ic", ["aicc", "aic", "bic"], "Ranks the candidates."),
    "search": choice("--search", ["stepwise", "grid"], "The order search."),
    "d": option("--d", "N|search", "Differences.", type=specs.differences),
    "D": option("--D", "N", "Seasonal differences.", type=int),
} | {
    f"max_{name}": option(f"--max-{name}", "N", f"Largest {what} to try.", type=int)
    for name, what in _LIMITS.items()
}


def build_models(names: Sequence[str], settings: dict[str, Any]) -> list[Model]:
    """Make the named models, giving each the settings that it has a field for."""
    from steadycast.models.choice import DEFAULT, from_name

    settings = {key: None if value == "none" else value for key, value in settings.items()}
    if "fixed" in settings:
        settings["fixed"] = {name: x for group in settings["fixed"] for name, x in group.items()}
    if not names:
        # A setting of ARIMA's own implies the ARIMA model that has it.
        implied = (n for n in (DEFAULT, "steady-arima") if settings.keys() <= _fields(n))
        ordered = settings.keys() & {"order", "seasonal_order"}
        names = ["arima" if ordered else next(implied, DEFAULT)]
    for key in settings:
        if not any(key in _fields(name) for name in names):
            takers = [name for name in family_names() if key in _fields(name)]
            raise InputError(
                f"--{key.replace('_', '-')} does not apply to {listing(names, last='or')}. "
                f"Leave it out, or use --model {listing(takers, last='or')}."
            )
    models = []
    for name in dict.fromkeys(names):
        own = {key: value for key, value in settings.items() if key in _fields(name)}
        if ":" in name and "" not in sys.path:  # `module:function` may name a file of this folder.
            sys.path.append("")  # Last, so that no file there can stand in for a library.
        with redirect_stdout(sys.stderr):
            models.append(_quiet(from_name(name, **own)))
    return models


def _fields(name: str) -> set[str]:
    from steadycast.models.choice import kind_of

    return {field.name for field in fields(kind_of(name))}


def _quiet(model: Model) -> Model:
    """Send what a user's function prints to standard error, as the results go to the output."""
    if (function := getattr(model, "function", None)) is None:
        return model

    @wraps(function)
    def printing_apart(*arguments: Any, **named: Any) -> Any:
        with redirect_stdout(sys.stderr):
            return function(*arguments, **named)

    return replace(model, function=printing_apart)  # type: ignore[call-arg]


@contextmanager
def _several(names: Sequence[str] = (), **settings: Any) -> Iterator[list[Model] | None]:
    with announcing_compilation():
        yield build_models(names, settings) if names or settings else None


@contextmanager
def _one(names: Sequence[str] = (), **settings: Any) -> Iterator[Model | None]:
    if len(set(names)) > 1:
        raise InputError("This job takes one --model. To compare several, use backtest.")
    with _several(names, **settings) as models:
        yield models[0] if models else None


@contextmanager
def _beside(names: Sequence[str] = (), **settings: Any) -> Iterator[Rivals]:
    season_length = settings.get("season_length")
    if not names and settings.keys() == {"season_length"}:
        settings = {}
    with _several(names, **settings) as models:
        yield Rivals(models, season_length)


def _with_names(remark: str, default: str = "blend") -> dict[str, Any]:
    text = f"{names_on_offer()}. Write signal:COLUMN.{remark} [default: {default}]"
    return {"names": option("--model", "NAME", text, multiple=True)} | _SETTINGS


model_options = bundle("model", _with_names(""), _one)
"""Add the options for one model; the command gets `model`, None if no such option was given."""

models_options = bundle("models", _with_names(" Repeatable."), _several)
"""Add the options for several models; the command gets `models`, a list or None."""

rivals_options = bundle("rivals", _with_names(" Repeatable.", default="none"), _beside)
"""Add the same options for a job that needs no model; the command gets `rivals`."""

truth_option = click.option(
    "--truth",
    type=specs.fixed,
    multiple=True,
    callback=lambda _, __, groups: {name: x for group in groups for name, x in group.items()},
    metavar="NAME=X",
    help="A true coefficient to draw.",
)
