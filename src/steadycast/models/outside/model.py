"""A model that calls other code for its forecasts, and trusts nothing that comes back."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Dependence
from steadycast.core.forecaster import Can
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.fitted import FamilyFit, Fitted
from steadycast.models.opaque import Opaque
from steadycast.models.outside.exchange import BadReply, Question, Reply, reply_of
from steadycast.models.outside.noting import Noting
from steadycast.models.outside.spread import Replies
from steadycast.models.run import FamilyRun
from steadycast.parallel import stepwise
from steadycast.wording import Reason

_LOCK = threading.RLock()
_turn = ContextVar("turn", default=_LOCK)
_LONGEST_REASON = 300  # characters


@contextmanager
def _alone() -> Iterator[None]:
    """Run one outside call at a time. A job that such a call starts takes turns of its own."""
    with _turn.get():
        token = _turn.set(threading.RLock())
        try:
            yield
        finally:
            _turn.reset(token)


@dataclass(frozen=True, kw_only=True)
class Outside(Noting):
    """A forecaster that is fitted afresh in each call, so that `learn` leaves it alone.

    The shared settings still apply: it sees the series after any transform, shocks and terms.
    """

    can: ClassVar = Can.VALUES | Can.INTERVALS
    every_cycle: ClassVar = False

    @abstractmethod
    def predict(self, questions: Sequence[Question]) -> Sequence[Any]:
        """Return points, or quantiles by probability, for each question of one group."""

    def groups(self, questions: Sequence[Question]) -> list[list[int]]:
        """Return the places of the questions that each call of `predict` gets."""
        return [[place] for place in range(len(questions))]

    def reads(self, batch: Batch) -> tuple[str, ...]:
        """Return the columns that it is given."""
        return () if self.regressors_by == "none" else batch.regressors

    @cached_property
    def faults(self) -> list[str]:  # type: ignore[override]
        """The first reason for having no forecast, once there is one."""
        return []

    def without_gaps(self, y: Floats) -> Floats:
        """Return a copy of the values with straight lines across gaps, for code that needs that."""
        known = ~np.isnan(y)
        if known.all():
            return y.copy()
        self.note("{} takes no gaps, so it was given straight lines across them.")
        return np.interp(np.arange(len(y)), np.flatnonzero(known), y[known])

    def ask(self, questions: Sequence[Question]) -> list[Reply | str]:
        """Return a reply to each question, or why there is none."""
        replies: dict[int, Reply | str] = {}
        for places in stepwise(self.groups(questions)):
            group = [questions[place] for place in places]
            try:
                with _alone():
                    returned = self.predict(group)
            except (Exception, SystemExit) as error:
                said = " ".join(str(error).split())[:_LONGEST_REASON].rstrip(".")
                reason = f"{self.name} raised {type(error).__name__}: {said}"
                replies |= dict.fromkeys(places, reason.removesuffix(": "))
            else:
                replies.update(zip(places, map(self._checked, returned, group), strict=True))
        return [replies[place] for place in range(len(questions))]

    def _checked(self, returned: Any, question: Question) -> Reply | str:
        try:
            return reply_of(returned, question)
        except BadReply as fault:
            return Reason(f"{self.name} {fault.args[0]}", *fault.args[1:])

    def effort(self, seasons: Floats) -> float:
        # Calls take turns and report their own progress, and large pieces share more calls.
        return 0.1

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Asking:
        return Asking(**Opaque.blanks(batch), label=self.name, model=self)

    def learn(self, batch: Batch, like: Fitted | None = None) -> Fitted:
        # The regressors are for the outside code, so the pipeline must not take them out.
        fitted = super().learn(replace(batch, auxiliary=batch.names), like)
        return Deferred(**vars(fitted), refusal=fitted.failure.copy())


@dataclass(frozen=True, kw_only=True)
class Asking(Opaque):
    """Dynamics that ask an outside model. `project` writes why a window got no reply."""

    model: Outside
    regressors: Floats | None = None  # of the batch's rows, and after each window its steps ahead
    names: tuple[str, ...] = ()  # of those
    auxiliary: tuple[str, ...] = ()  # the ones whose future is not known

    def project(self, batch: Batch, horizon: int) -> Projection:
        points = np.full((len(batch), horizon), np.nan)
        questions = list(self._questions(batch, horizon)) if horizon else []
        answered = []
        for question, reply in zip(questions, self.model.ask(questions), strict=True):
            if isinstance(reply, str):
                self.failure[question.window] = reply
                if not self.model.faults:
                    self.model.faults.append(reply)
            else:
                points[question.window, : question.horizon] = reply.point
                answered.append((question, reply))
        replies = Replies(points, answered, self.model.ask, self.model.note)
        return Projection(
            np.full(len(batch.y), np.nan), points, np.full_like(points, np.nan), replies
        )

    def _questions(self, batch: Batch, horizon: int) -> Iterator[Question]:
        every = self.regressors
        if every is None:
            every = np.empty((len(batch.y) + len(batch) * horizon, 0))
        needed = [name not in self.auxiliary for name in self.names]
        for window in np.flatnonzero(self.failure == "").tolist():
            first, stop = batch.offsets[window : window + 2]
            y, x, steps = batch.y[first:stop], every[first + window * horizon :], horizon
            if needed and self.model.regressors_by == "stage":  # They run out as a backtest ends.
                steps = int(
                    np.isfinite(x[len(y) : len(y) + horizon, needed]).all(axis=1).cumprod().sum()
                )
            if steps:
                yield Question(
                    y, steps, x[: len(y) + steps], self.names, self.auxiliary, batch, window
                )


@dataclass(frozen=True, kw_only=True)
class Deferred(FamilyFit):
    """The fit of an outside model. That runs only to forecast, so `failure` is the last run's."""

    dynamics: Asking
    refusal: np.ndarray  # why the pipeline would not fit each window, or ""

    def run(self, batch: Batch, horizon: int = 0, future: Floats | None = None) -> FamilyRun:
        asking = replace(self.dynamics, failure=self.refusal.copy())
        if names := asking.model.reads(batch):
            unknown = np.full((len(batch), horizon, len(batch.names)), np.nan)
            x = batch.extended(unknown if future is None else future)[0].x
            x = x[:, [*map(batch.names.index, names)]]
            asking = replace(asking, regressors=x, names=names, auxiliary=batch.auxiliary)
        asked = replace(self, dynamics=asking, failure=asking.failure)
        run = FamilyFit.run(asked, batch, horizon, future)
        if horizon:
            self.failure[:] = asking.failure
        return DeferredRun(**vars(run))


@dataclass(frozen=True, kw_only=True)
class DeferredRun(FamilyRun):
    def dependence(self) -> Dependence:
        """Let the steps move together as in an ARIMA model of the window, or else a random walk."""
        arima = SteadyARIMA(transform=None).learn(self.core.with_values(self.core.y)).parametric
        psi = arima.dynamics.psi(self.mean.shape[1])
        drift = np.where(arima.ok, arima.widening.drift, 0.0)
        return Dependence(np.where(arima.ok[:, None], psi, 1.0), drift)
