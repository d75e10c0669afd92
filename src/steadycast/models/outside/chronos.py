"""Amazon's pretrained Chronos networks."""

from __future__ import annotations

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
            f"{source!r} draws random samples; use amazon/chronos-2 or a Chronos-Bolt model."
        )
    return pipeline


@dataclass(frozen=True)
class Chronos(Outside):
    """Forecast with a pretrained Chronos-2 or Chronos-Bolt network (Ansari and others, 2025).

    It needs the extra `chronos`, downloads its weights on first use, and runs on a GPU if PyTorch
    sees one. Chronos-2 takes regressors. Bolt gives only deciles, so wider intervals are extended
    from them, with a note. See `Model` for the shared settings.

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
        return "stage" if type(_pipeline(self.source)).__name__ == "Chronos2Pipeline" else "none"

    def groups(self, questions: Sequence[Question]) -> list[list[int]]:
        # A call pads its windows to the longest, so it gets those of like length.
        sizes = np.array([self._size(question) for question in questions], dtype=np.int64)
        order = np.argsort(sizes, kind="stable")
        on_cpu = _pipeline(self.source).model.device.type == "cpu"
        calls = np.cumsum(sizes[order]) // _VALUES_PER_CALL["cpu" if on_cpu else "gpu"]
        groups = np.split(order, np.flatnonzero(np.diff(calls)) + 1)
        return [group.tolist() for group in groups if len(group)]

    def _size(self, question: Question) -> int:
        return (min(len(question.y), self.context) + question.horizon) * (1 + question.x.shape[1])

    def predict(self, questions: Sequence[Question]) -> list[Any]:
        import torch

        pipeline, horizon = _pipeline(self.source), max(each.horizon for each in questions)
        scaled = [_standardised(question.y[-self.context :]) for question in questions]
        inputs: list[Any] = [torch.from_numpy(values) for values, _, _ in scaled]
        if questions[0].x.shape[1]:
            inputs = [
                _with_regressors(y, question, horizon)
                for y, question in zip(inputs, questions, strict=True)
            ]
        shares, replies = list(pipeline.quantiles), []
        forecasts = pipeline.predict(inputs, prediction_length=horizon)
        for question, (_, centre, unit), forecast in zip(questions, scaled, forecasts, strict=True):
            rows = forecast.double().numpy().reshape(len(shares), horizon)[:, : question.horizon]
            replies.append(dict(zip(shares, centre + unit * rows, strict=True)))
        return replies


def _standardised(values: Floats) -> tuple[np.ndarray, float, float]:
    """Return the values in single precision, their centre and their unit.

    The network standardises too, but only after rounding has cost large values their detail.
    """
    known = np.ma.masked_invalid(values)
    centre, unit = (float(np.ma.filled(figure, np.nan)) for figure in (known.mean(), known.std()))
    return ((values - centre) / (unit or 1.0)).astype(np.float32), centre, unit


def _with_regressors(y: Any, question: Question, horizon: int) -> dict[str, Any]:
    rows = question.x[len(question.y) - len(y) :]
    rows = np.pad(rows, ((0, horizon - question.horizon), (0, 0)), mode="edge")
    past, future = {}, {}
    for place, column in enumerate(rows.T):
        # Measured on the past alone, so that the horizon changes no earlier step.
        _, centre, unit = _standardised(column[: len(y)])
        values = ((column - centre) / (unit or 1.0)).astype(np.float32)
        past[f"x{place}"], future[f"x{place}"] = values[: len(y)], values[len(y) :]
    return {"target": y, "past_covariates": past, "future_covariates": future}
