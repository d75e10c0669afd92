"""The distributions behind outside replies: their own quantiles, or else their past errors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.marginals import Marginals, Normal, Tabulated
from steadycast.evaluation.origins import off_season
from steadycast.models.outside.exchange import Question, Reply
from steadycast.probability import normal_quantile

# Returns a reply to each question, or why there is none.
Ask = Callable[[Sequence[Question]], list[Reply | str]]

REPLAYED = "{} gives no intervals; those shown come from its errors in a replay."

_ORIGINS = 20
_ORIGINS_PER_HORIZON = 4  # Closer origins would mostly repeat each other's errors.
_FEWEST_ERRORS = 3  # A step with fewer takes its spread from the steps before.
# An estimate from n independent errors is widened by sqrt(1 + this / n), about as Student's t is.
_DOUBT = 2.5


@dataclass(frozen=True)
class Replies(Marginals):
    """The replies for a batch. Earlier origins wait until more than a point is asked for."""

    points: Floats  # (windows, horizon), NaN without a reply
    answered: list[tuple[Question, Reply]]
    ask: Ask
    note: Callable[[str], None]  # takes a sentence, with {} for the forecaster's name

    def at(self, scores: Floats) -> Floats:
        values = np.where(scores == 0, self.points[:, :, None], np.nan)
        if not scores.any():
            return values
        for shares, (windows, marginals) in self._parts.items():
            values[windows] = marginals.at(scores if scores.ndim == 1 else scores[windows])
            if len(shares) > 1 and (shares[0] > 0.025 or shares[-1] < 0.975):
                self.note(
                    f"{{}} gives quantiles from {shares[0]:g} to {shares[-1]:g} only; those beyond "
                    "are extended along a normal curve."
                )
        return values

    def mean(self) -> Floats:
        if all(len(reply.probabilities) == 1 for _, reply in self.answered):
            return self.points
        return super().mean()

    @cached_property
    def _parts(self) -> dict[tuple[float, ...], tuple[list[int], Marginals]]:
        """The windows that gave each set of probabilities, and their distributions."""
        groups = defaultdict(list)
        for question, reply in self.answered:
            groups[reply.probabilities].append((question, reply))
        parts: dict[tuple[float, ...], tuple[list[int], Marginals]] = {}
        for shares, group in groups.items():
            windows = [question.window for question, _ in group]
            values = np.full((*self.points[windows].shape, len(shares)), np.nan)
            for row, (question, reply) in zip(values, group, strict=True):
                row[: question.horizon] = reply.values.T
            if len(shares) > 1:
                parts[shares] = windows, Tabulated(normal_quantile(shares), values)
            else:
                self.note(REPLAYED)
                spread = _past_spread(group, self.ask, values.shape[1])
                parts[shares] = windows, Normal(values[..., 0], spread)
        return parts


@dataclass(frozen=True)
class Replayed(Marginals):
    """Normal about some points, with a spread that is worked out only if it is needed."""

    points: Floats
    spread: Callable[[], Floats]

    @cached_property
    def _normal(self) -> Normal:
        return Normal(self.points, self.spread())

    def at(self, scores: Floats) -> Floats:
        if scores.any():
            return self._normal.at(scores)
        return self.points[:, :, None] + scores

    def mean(self) -> Floats:
        return self.points


def _past_spread(answered: list[tuple[Question, Reply]], ask: Ask, horizon: int) -> Floats:
    """Return (windows, horizon) standard deviations, from earlier origins within each window."""
    earlier = [{_key(past): past for past in _earlier(question)} for question, _ in answered]
    replies: dict[tuple, Reply | str] = {_key(question): reply for question, reply in answered}
    new = {key: past for own in earlier for key, past in own.items() if key not in replies}
    replies.update(zip(new, ask(list(new.values())), strict=True))

    spread = np.full((len(answered), horizon), np.nan)
    for row, (question, _), own in zip(spread, answered, earlier, strict=True):
        steps = question.horizon
        actual = np.concatenate([question.y, np.full(steps, np.nan)])
        errors = [
            actual[len(past.y) : len(past.y) + steps] - reply.point
            for key, past in own.items()
            if isinstance(reply := replies[key], Reply)
        ]
        row[:steps] = spread_of_errors(np.reshape(errors, (-1, steps)), _stride(question))
    return spread


def _stride(question: Question) -> int:
    """Return the rows between origins, which never line up with the season."""
    wanted = min(-(-question.horizon // _ORIGINS_PER_HORIZON), len(question.y) // (2 * _ORIGINS))
    if wanted <= 1:
        return 1
    seasons = np.array([[question.season_length]])
    return int(off_season(np.array([wanted]), seasons, downward=True)[0])


def _earlier(question: Question) -> list[Question]:
    """Ask from the later half of the window, at fixed places so that longer windows share them."""
    rows, stride = len(question.y), _stride(question)
    origins = range((rows - 1) // stride * stride, max(rows // 2, 2) - 1, -stride)
    return [question.from_origin(origin) for origin in origins[:_ORIGINS]]


def _key(question: Question) -> tuple:
    """Tell apart any two questions that might get different replies."""
    batch, window = question.batch, question.window
    digest = blake2b(question.y.tobytes() + question.x.tobytes(), digest_size=16).digest()
    return batch.series[window], batch.starts[window], question.horizon, digest


def spread_of_errors(errors: Floats, stride: int) -> Floats:
    """Turn (origins, horizon) errors, NaN where unknown, into a spread that never shrinks."""
    counts, steps = (~np.isnan(errors)).sum(axis=0), np.arange(1, errors.shape[1] + 1)
    seen = (counts >= _FEWEST_ERRORS) | ((steps == 1) & (counts > 0))
    if not seen.any():
        return np.full(len(steps), np.nan)
    independent = np.maximum(counts * np.minimum(stride / steps, 1), 1)
    squares = np.nansum(errors**2, axis=0) / np.maximum(counts, 1) * (1 + _DOUBT / independent)
    variance = np.maximum.accumulate(np.interp(steps, steps[seen], squares[seen]))
    # Past the last step that was seen, it grows as a random walk's does.
    return np.sqrt(variance * np.maximum(steps / steps[seen][-1], 1))
