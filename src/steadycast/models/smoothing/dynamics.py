"""A fitted exponential smoothing model for each window, ready to filter and forecast."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_SPAN
from steadycast.core.soundness import check_array
from steadycast.kernels.ets_filter import (
    ALPHA,
    BETA,
    GAMMA,
    LEVEL,
    PHI,
    SEASONS,
    SLOPE,
    TAPE_WIDTH,
    project_windows,
)
from steadycast.models.dynamics import Dynamics, Part, Projection
from steadycast.models.smoothing.fitting import (
    DAMPED,
    LETTERS,
    MULTIPLICATIVE,
    NONE,
    Candidates,
    Sample,
    slope_doubt,
    value_spans,
)


@dataclass(frozen=True, kw_only=True)
class ETSDynamics(Dynamics):
    """Smoothing coefficients and initial states.

    `sigma2` is in the units of the data for every form, so that families can be compared.
    """

    stored_as: ClassVar = "ets"

    forms: Ints  # (windows, 3): the codes of error, trend and season
    periods: Ints
    scale: Floats  # the unit of the next three fields
    initial: Floats  # laid out as in `ets_filter`, just before the first value
    noise: Floats  # the variance of the errors, relative to the prediction if multiplicative
    slope_variance: Floats  # the error of estimation left in the last slope
    starts: Ints  # the position of the first row of the window that was fitted
    leads: Ints  # its blank rows before the first value

    @classmethod
    def gather(cls, sample: Sample, best: Candidates, n_params: Ints, failure: np.ndarray) -> Self:
        """Put each fit in its window's place. `failure` is kept for the windows that have none."""
        batch = sample.batch

        def placed(values: np.ndarray, absent: float = np.nan) -> Any:
            if len(values) == len(batch):
                return values
            out = np.full((len(batch), *values.shape[1:]), absent, dtype=values.dtype)
            out[best.windows] = values
            return out

        counts, scale = sample.counts[best.windows], sample.scale[best.windows]
        noise = best.mse * counts / np.maximum(counts - n_params, 1)
        relative = best.forms[:, 0] == MULTIPLICATIVE
        variance = noise * np.where(relative, sample.mean_squares()[best.windows], 1.0)
        with np.errstate(over="ignore"):
            sigma2 = variance * scale * scale
        alpha, phi = best.coefficients[:, ALPHA], best.coefficients[:, PHI]
        doubt = slope_doubt(alpha, counts) * phi ** (2 * counts)
        constant = 1.0 + np.log(2.0 * np.pi) + 2.0 * np.log(scale)
        failure[best.windows] = ""
        return cls(
            failure=failure,
            sigma2=placed(sigma2),
            loglik=placed(-0.5 * (best.deviance + counts * constant)),
            n_used=sample.counts,
            n_params=placed(n_params, 0),
            forms=placed(best.forms, NONE),
            periods=placed(best.periods, 1),
            scale=sample.scale,
            initial=placed(best.coefficients),
            noise=placed(noise),
            slope_variance=placed(variance * doubt * (best.forms[:, 1] != NONE)),
            starts=batch.starts.copy(),
            leads=sample.begins - batch.offsets[:-1],
        )

    def project(self, batch: Batch, horizon: int) -> Projection:
        history, future = self._run(batch, horizon)
        scale = self.scale[:, None]
        return Projection(
            history[0] * batch.spread(self.scale), future[0] * scale, future[2] * scale
        )

    def parts(self, batch: Batch, horizon: int) -> dict[str, Part]:
        (_, level, season), (mean, base, _) = self._run(batch, horizon)
        kind = self.forms[:, 2]
        season = np.where(batch.spread(kind == MULTIPLICATIVE), level * (season - 1.0), season)
        seasonal_scale = np.where(kind == NONE, np.nan, self.scale)
        return {
            "trend": Part(level * batch.spread(self.scale), base * self.scale[:, None]),
            "seasonal": Part(
                season * batch.spread(seasonal_scale), (mean - base) * seasonal_scale[:, None]
            ),
        }

    def psi(self, lags: int) -> Floats:
        """Return the weights of the additive form, which a multiplicative one has in proportion."""
        alpha, beta, gamma, phi = self.initial[:, [ALPHA, BETA, GAMMA, PHI]].T[:, :, None]
        steps = np.arange(1, lags)
        weights = np.ones((len(alpha), lags))
        weights[:, 1:] = alpha + beta * np.cumsum(phi**steps, axis=1)
        weights[:, 1:] += gamma * (steps % self.periods[:, None] == 0)
        return weights

    def coefficients(self) -> dict[str, Floats]:
        _, trend, season = self.forms.T
        return {
            "alpha": self.initial[:, ALPHA],
            "beta": np.where(trend != NONE, self.initial[:, BETA], np.nan),
            "gamma": np.where(season != NONE, self.initial[:, GAMMA], np.nan),
            "phi": np.where(trend == DAMPED, self.initial[:, PHI], np.nan),
        }

    def structure(self) -> list[str]:
        return [
            f"ETS({LETTERS[error]},{LETTERS[trend]},{LETTERS[season]})" if error != NONE else ""
            for error, trend, season in self.forms.tolist()
        ]

    def check(self, columns: int) -> None:
        n, width = len(self.failure), self.initial.shape[-1]
        check_array("initial", self.initial, (n, width))
        check_array("forms", self.forms, (n, 3), 0, len(LETTERS) - 1)
        check_array("periods", self.periods, (n,), 1, width - SEASONS)
        for name in ("starts", "leads"):
            check_array(name, getattr(self, name), (n,), 0, MAX_SPAN)

    def _run(self, batch: Batch, horizon: int) -> tuple[Floats, Floats]:
        """Return what `project_windows` writes, in units of `scale`."""
        y = batch.y / batch.spread(self.scale)
        firsts, stops, counts = value_spans(batch)
        usable = (self.forms[:, 0] != NONE) & (counts > 0)
        begins, states = batch.offsets[:-1] + self.leads, self.initial.copy()
        moved = usable & ((batch.starts != self.starts) | (begins >= stops))
        if moved.any():
            shifts = firsts - begins + batch.starts - self.starts
            begins[moved] = firsts[moved]
            states[moved] = self.take(np.flatnonzero(moved))._moved(shifts[moved], y[firsts[moved]])
        steps = int(batch.lengths.max(initial=0)) + horizon + 1
        history, future = np.full((3, len(y)), np.nan), np.full((3, len(batch), horizon), np.nan)
        project_windows(
            y,
            begins,
            np.where(usable, batch.offsets[1:], begins),
            states,
            self.periods,
            self.forms[:, 2] == MULTIPLICATIVE,
            self.forms[:, 0] == MULTIPLICATIVE,
            np.where(moved, 0.0, np.inf),
            self.noise,
            self.slope_variance,
            np.empty((steps, TAPE_WIDTH)),
            np.empty((3, states.shape[1])),
            np.empty(steps),
            history,
            future,
        )
        history[0, begins[moved]] = np.nan  # That value set the level, so it was not predicted.
        return history, future

    def _moved(self, shifts: Ints, values: Floats) -> Floats:
        """Return the states for stretches that start `shifts` rows later, at these values.

        The slope and the seasonal pattern carry over; the old level says nothing about the new.
        """
        states = self.initial.copy()
        phases = (np.arange(states.shape[1] - SEASONS) + shifts[:, None]) % self.periods[:, None]
        states[:, SEASONS:] = np.take_along_axis(states[:, SEASONS:], phases, axis=1)
        states[:, SLOPE] *= states[:, PHI] ** np.maximum(shifts, 0)
        season, ratios = states[:, SEASONS], self.forms[:, 2] == MULTIPLICATIVE
        base = np.divide(values, season, out=values - season, where=ratios)
        states[:, LEVEL] = base - states[:, PHI] * states[:, SLOPE]
        return states
