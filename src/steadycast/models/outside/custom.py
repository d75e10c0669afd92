"""Any function as a forecaster."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from steadycast.errors import InputError
from steadycast.models.outside.exchange import Question
from steadycast.models.outside.model import Outside
from steadycast.wording import listing

# What a function gets besides the values and the horizon, if it has a parameter of that name.
_EXTRAS: dict[str, Callable[[Question], Any]] = {
    "X": lambda question: question.X,
    "X_future": lambda question: question.X_future,
    "times": lambda question: question.times[: len(question.y)].to_numpy().copy(),
    "future_times": lambda question: question.times[len(question.y) :].to_numpy().copy(),
    "season_length": lambda question: question.season_length,
}


@dataclass(frozen=True, init=False)
class Custom(Outside):
    """Forecast with a function, so that every check can judge it.

    It is called once for each window, never twice at once, with a copy of the values up to the
    cutoff. If it raises or returns no forecast, that window fails and the others go on. See `Model`
    for the shared settings.

    Parameters
    ----------
    function : callable
        `function(y, horizon)` gets an array with NaN at gaps. It returns `horizon` points, or a
        dict of such rows by probability, such as `{0.1: low, 0.5: middle, 0.9: high}`. Points get
        intervals from the function's errors at up to 20 earlier origins.

        It also gets any of these that it names as parameters: `X` and `X_future`, the regressors
        as (rows, columns) arrays or None; `times` and `future_times`; `season_length`.
    name : str, optional
        Its name in tables. By default the function's.

    Examples
    --------
    >>> import steadycast as sc
    >>> def mean_of_three(y, horizon):
    ...     return [y[-3:].mean()] * horizon
    >>> sc.forecast([9.0, 2.0, 4.0, 6.0], 2, sc.Custom(mean_of_three), level=None)["forecast"][0]
    4.0
    """

    function: Callable[..., Any]
    name: str  # type: ignore[misc]

    def __init__(
        self, function: Callable[..., Any], name: str | None = None, **settings: Any
    ) -> None:
        if not callable(function) or isinstance(function, type):
            raise InputError(f"function is {function!r}; give a function of (y, horizon).")
        if name is None:
            own = getattr(function, "__name__", "")
            name = own if own.isidentifier() else "custom"
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"name is {name!r}; give some text.")
        vars(self).update(function=function, name=name)
        super().__init__(**settings)
        try:
            self._signature.bind("y", "horizon", **dict.fromkeys(self._extras))
        except TypeError as error:
            raise InputError(
                f"{self.name} cannot be called with (y, horizon): {error}. Its other parameters "
                f"need defaults, unless they are {listing([*_EXTRAS], last='or')}."
            ) from None

    @cached_property
    def _signature(self) -> inspect.Signature:
        try:
            return inspect.signature(self.function)
        except ValueError:  # Compiled functions may not tell theirs.
            return inspect.signature(lambda y, horizon: None)

    @cached_property
    def _extras(self) -> list[str]:
        # What `functools.partial` has set stays as it is.
        given = getattr(self.function, "keywords", ())
        others = list(self._signature.parameters)[2:]
        return [name for name in others if name in _EXTRAS and name not in given]

    @property
    def regressors_by(self) -> str:  # type: ignore[override]
        if "X_future" in self._extras:
            return "stage"
        return "features" if "X" in self._extras else "none"

    def predict(self, questions: Sequence[Question]) -> list[Any]:
        (question,) = questions
        extras = {name: _EXTRAS[name](question) for name in self._extras}
        return [self.function(question.y.copy(), question.horizon, **extras)]
