"""Amazon's pretrained Chronos networks."""

from __future__ import annotations

import inspect
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.errors import InputError
from steadycast.models.outside.exchange import Question
from steadycast.models.outside.model import Outside
from steadycast.settings import check_count

# Values in one call: on a CPU, a second or two of work, so that Ctrl-C is prompt.
_VALUES_PER_CALL = {"cpu": 4_096, "gpu": 262_144}
# Chronos-3 has these on by default. The first would show a window the later ones in its call. The
# others round and floor whatever it is handed, which may be logs, or what a regression left.
_TURNED_OFF = ("cross_learning", "snap_integers", "clip_nonnegative")
# Single precision has seven digits, and must hold the squares of the values.
_FARTHEST_MEAN, _WIDEST_SD = 1e3, 1e9


@lru_cache(maxsize=2)
def _pipeline(source: str) -> Any:
    try:
        import torch
        from chronos import BaseChronosPipeline, ForecastType
    except ImportError:
        raise InputError(
            "Chronos needs PyTorch and chronos-forecasting; run: pip install chronos-forecasting "
            "(the extra 'chronos')."
        ) from None
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        pipeline = BaseChronosPipeline.from_pretrained(source, device_map=device)
    except Exception as error:  # The hub, the file system and transformers each have their own.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"The Chronos model {source!r} could not be loaded ({cause}). Give a name on "
            "huggingface.co, such as amazon/chronos-2, or, without a connection, a folder that "
            "'hf download amazon/chronos-2 --local-dir FOLDER' has filled."
        ) from error
    if pipeline.forecast_type != ForecastType.QUANTILES:
        raise InputError(
            f"{source!r} draws random samples; use Chronos-2, Chronos-3 or Chronos-Bolt."
        )
    return pipeline


@dataclass(frozen=True)
class Chronos(Outside):
    """Forecast with a pretrained Chronos-2, -3 or -Bolt network (Ansari and others, 2025).

    It needs the extra `chronos`, downloads its weights on first use, and runs on a GPU if PyTorch
    sees one. Each series is forecast on its own. Bolt takes no regressors and gives only deciles,
    so wider intervals are extended from them, with a note. See `Model` for the shared settings.

    Parameters
    ----------
    source : str or path
        A model's name on the Hugging Face hub, or a folder that holds one.
    context : int
        How many of the latest rows it sees.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.forecast("examples/co2.csv", 12, sc.Chronos())  # doctest: +SKIP
    """

    name: ClassVar = "chronos"

    source: str = "amazon/chronos-2"
    context: int = 2048

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.source, str | os.PathLike):
            raise InputError(f"source is {self.source!r}; give a model's name or a folder.")
        object.__setattr__(self, "source", os.fspath(self.source))
        check_count("context", self.context, 2)
        check_count("context", self.context, 2, _pipeline(self.source).model_context_length)

    @property
    def regressors_by(self) -> str:  # type: ignore[override]
        return "none" if type(_pipeline(self.source)).__name__ == "ChronosBoltPipeline" else "stage"

    def groups(self, questions: Sequence[Question]) -> list[list[int]]:
        # A call has one horizon and pads its windows to the longest, so it gets like lengths.
        sizes = np.array([self._size(question) for question in questions], dtype=np.int64)
        horizons = np.array([question.horizon for question in questions], dtype=np.int64)
        order = np.lexsort((sizes, horizons))
        on_cpu = _pipeline(self.source).model.device.type == "cpu"
        calls = np.cumsum(sizes[order]) // _VALUES_PER_CALL["cpu" if on_cpu else "gpu"]
        groups = np.split(order, np.flatnonzero(np.diff(calls) | np.diff(horizons[order])) + 1)
        return [group.tolist() for group in groups if len(group)]

    def _size(self, question: Question) -> int:
        return (min(len(question.y), self.context) + question.horizon) * (1 + question.x.shape[1])

    def predict(self, questions: Sequence[Question]) -> list[Any]:
        import torch

        pipeline, horizon = _pipeline(self.source), questions[0].horizon
        inputs: list[Any] = []
        scales = [_centre_and_unit(question.y[-self.context :]) for question in questions]
        for question, (centre, unit) in zip(questions, scales, strict=True):
            y = torch.from_numpy((question.y[-self.context :] - centre) / unit).float()
            inputs.append(_with_regressors(y, question) if question.x.shape[1] else y)
        settings = inspect.signature(pipeline.predict).parameters
        off = {name: False for name in _TURNED_OFF if name in settings}
        forecasts = pipeline.predict(inputs, prediction_length=horizon, **off)
        rows = [forecast.double().numpy().reshape(-1, horizon) for forecast in forecasts]
        return [
            dict(zip(pipeline.quantiles, centre + unit * own, strict=True))
            for own, (centre, unit) in zip(rows, scales, strict=True)
        ]


def _centre_and_unit(values: Floats) -> tuple[float, float]:
    """Return what to standardise by, where single precision would cost the values their detail.

    Other values go as they are, since Chronos-3 takes account of where zero lies.
    """
    known = np.ma.masked_invalid(values)
    mean, sd = (float(np.ma.filled(figure, np.nan)) for figure in (known.mean(), known.std()))
    if abs(mean) < _FARTHEST_MEAN * sd and 1 / _WIDEST_SD < sd < _WIDEST_SD:
        return 0.0, 1.0
    return mean, sd or 1.0


def _with_regressors(y: Any, question: Question) -> dict[str, Any]:
    past, future = {}, {}
    for place, column in enumerate(question.x[len(question.y) - len(y) :].T):
        centre, unit = _centre_and_unit(column[: len(y)])
        values = ((column - centre) / unit).astype(np.float32)
        past[f"x{place}"], future[f"x{place}"] = values[: len(y)], values[len(y) :]
    return {"target": y, "past_covariates": past, "future_covariates": future}
