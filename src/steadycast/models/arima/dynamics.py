"""Fitted ARIMA models: their forecasts, their polynomials and their names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, zeroed
from steadycast.core.batch import Batch
from steadycast.core.limits import MAX_SEASON_LENGTH
from steadycast.core.soundness import check_array, require
from steadycast.kernels.arma import AR, CONSTANT, MA, REGRESSORS, SAR, SMA, Arma, arma_space
from steadycast.kernels.kalman import Kalman, kalman_space
from steadycast.kernels.lanes import lane_array
from steadycast.kernels.polynomials import divide
from steadycast.kernels.projection import project
from steadycast.models.arima.polynomials import expand, multiply
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.parallel import raise_if_stopped, stop_flag

MAX_ORDER = 60
MAX_DIFFERENCES = 3
# Forecasting costs the square of the longest lag at each step.
MAX_LAG = 1_200
BLOCK_NAMES = ("ar", "ma", "sar", "sma")


def filter_space(forms: Ints, orders: Ints, width: int, rows: int) -> tuple[Arma, Kalman]:
    """Allocate what the kernels need for any of these (d, D, m) and (p, q, P, Q, ...)."""
    d, seasonal_d, season = forms[:, :3].max(axis=0).tolist()
    p, q, seasonal_p, seasonal_q = orders[:, :CONSTANT].max(axis=0).tolist()
    size = max(p + d + (seasonal_p + seasonal_d) * season, q + seasonal_q * season + 1) + 1
    terms = (max(p, q, d) + 1) * (max(seasonal_p, seasonal_q, seasonal_d) + 1)
    return arma_space(width, terms, size, stop_flag()), kalman_space(rows, size)


@dataclass(frozen=True, kw_only=True)
class ArimaDynamics(Dynamics):
    """One seasonal ARIMA model for each window, with its regression."""

    stored_as: ClassVar = "arima"

    forms: Ints  # (windows, 3): d, D and the season
    orders: Ints  # (windows, 5): p, q, P, Q, and 1 if there is a constant
    coef: Floats  # (windows, width): [ar | ma | sar | sma | constant | regressors], 0 if absent
    estimated: Bools  # like coef
    fixed: Bools  # like coef
    blocks: tuple[int, ...]  # where each of the six blocks starts, and the width
    equation: bool  # regressors enter the difference equation, so their effects carry over
    # Without differences, the mean's rise each period from the series' first row; NaN for none.
    trend: Floats
    grounds: Floats | None = None  # of a search's differences: see `grounds.py`

    @property
    def n_lag_params(self) -> Ints:
        return self.estimated[:, : self.blocks[CONSTANT]].sum(axis=1)

    def block(self, kind: int) -> Floats:
        """Return one block of the coefficients, such as `AR`."""
        return self.coef[:, self.blocks[kind] : self.blocks[kind + 1]]

    def keeping(self, columns: Bools) -> Self:
        """Return the models with these regression columns only."""
        kept = np.append(np.ones(self.blocks[REGRESSORS], dtype=bool), columns)
        return replace(
            self,
            coef=self.coef.compress(kept, axis=1),
            estimated=self.estimated.compress(kept, axis=1),
            fixed=self.fixed.compress(kept, axis=1),
            blocks=(*self.blocks[:-1], int(kept.sum())),
        )

    def with_slopes(self, slopes: Floats, added: Bools) -> Self:
        """Return the models with more columns: those `added` among all that `slopes` has."""
        own = np.append(np.ones(self.blocks[REGRESSORS], dtype=bool), ~added)
        coef = np.zeros((len(slopes), len(own)))
        estimated, fixed = np.zeros((2, *coef.shape), dtype=bool)
        coef[:, own], estimated[:, own], fixed[:, own] = self.coef, self.estimated, self.fixed
        estimated[:, ~own] = ~np.isnan(slopes[:, added]) & (self.failure == "")[:, None]
        coef[:, ~own] = np.where(estimated[:, ~own], slopes[:, added], 0.0)
        n_params = self.n_params + estimated[:, ~own].sum(axis=1)
        freedom, left = (np.maximum(self.n_used - k, 1) for k in (self.n_params, n_params))
        return replace(
            self,
            sigma2=self.sigma2 * (freedom / left),
            n_params=n_params,
            coef=coef,
            estimated=estimated,
            fixed=fixed,
            blocks=(*self.blocks[:-1], len(own)),
        )

    def timed(self, batch: Batch) -> tuple[Self, Batch]:
        """Return the same models and batch, with the trend as one more regression column."""
        used = ~np.isnan(self.trend)
        x = np.column_stack([batch.x, batch.positions * batch.spread(used)])
        return replace(
            self,
            coef=np.column_stack([self.coef, zeroed(self.trend)]),
            estimated=np.column_stack([self.estimated, used]),
            fixed=np.column_stack([self.fixed, np.zeros_like(used)]),
            blocks=(*self.blocks[:-1], self.blocks[-1] + 1),
            trend=np.full(len(used), np.nan),
        ), batch.with_columns(x, (*batch.names, "drift"))

    def untimed(self) -> Self:
        """Undo `timed`."""
        slopes = self.slopes()
        others = np.arange(slopes.shape[1]) < slopes.shape[1] - 1
        return replace(self.keeping(others), trend=slopes[:, -1].copy())

    def line(self, batch: Batch, windows: Ints, rows: Ints) -> Floats:
        """Return the mean, drift or trend of these windows at rows counted from their starts."""
        differenced = self.forms[windows, :2].any(axis=-1)
        constant = self.block(CONSTANT)[windows, 0] * np.where(differenced, rows, 1)
        return constant + zeroed(self.trend[windows]) * (batch.starts[windows] + rows)

    def line_of(self, batch: Batch) -> Floats:
        """Return `line` at every row of the batch."""
        return self.line(batch, batch.spread(np.arange(len(batch))), batch.places)

    def _factor(self, kind: int) -> Floats:
        sign = -1.0 if kind in (AR, SAR) else 1.0
        used = self.block(kind)[:, : self.orders[:, kind].max()]
        return np.column_stack([np.ones(len(used)), sign * used])

    def ar_polynomial(self) -> Floats:
        """Return the expanded stationary AR polynomials, 1 - ar1 B - ..., in rising powers."""
        return multiply(self._factor(AR), self._factor(SAR), self.forms[:, 2])

    def ma_polynomial(self) -> Floats:
        """Return the expanded MA polynomials, 1 + ma1 B + ..., in rising powers."""
        return multiply(self._factor(MA), self._factor(SMA), self.forms[:, 2])

    def project(self, batch: Batch, horizon: int) -> Projection:
        forms = self.forms * (self.failure == "")[:, None]
        rows = int(batch.lengths.max()) + horizon
        arma, kalman = filter_space(forms, self.orders, self.blocks[-1], rows)
        predicted = np.full(len(batch.y), np.nan)
        future = np.full((2, len(batch), horizon), np.nan)
        blocks, trend = np.array(self.blocks), zeroed(self.trend)
        risen = batch.spread(trend) * batch.positions if trend.any() else 0.0
        project(
            batch.y - risen, batch.offsets, forms, self.orders, blocks, self.coef, arma, kalman,
            lane_array(rows), predicted, future,
        )  # fmt: skip
        raise_if_stopped()
        mean = future[0] + trend[:, None] * (batch.stops[:, None] + np.arange(horizon))
        return Projection(predicted + risen, mean, future[1] * np.sqrt(self.sigma2)[:, None])

    def psi(self, lags: int) -> Floats:
        return expand(*self._ratio, lags)

    @cached_property
    def _ratio(self) -> tuple[Floats, Floats]:
        """The MA polynomial, and the AR polynomial with its differences."""
        denominator = self.ar_polynomial()
        for column, stride in ((0, 1), (1, self.forms[:, 2])):
            for done in range(self.forms[:, column].max()):
                once = np.ones((len(denominator), 2))
                once[:, 1] = np.where(self.forms[:, column] > done, -1.0, 0.0)
                denominator = multiply(denominator, once, stride)
        return self.ma_polynomial(), denominator

    @property
    def carries(self) -> bool:
        return self.equation

    def carry(self, batch: Batch) -> Floats:
        if not self.equation or not batch.x.size:
            return batch.x

        # As in the likelihood, a regressor is taken to have always held its first value.
        ar, first = self.ar_polynomial(), batch.x[batch.offsets[:-1].clip(max=len(batch.x) - 1)]
        columns = np.ascontiguousarray((batch.x - batch.spread(first)).T)
        for column in columns:
            divide(column, batch.offsets, ar)
        return columns.T + batch.spread(first / ar.sum(axis=1, keepdims=True))

    def named(self, values: Floats) -> dict[str, Floats]:
        """Name the ARMA, constant and trend entries of a `timed` model's `coef`, or the like."""
        out = {
            f"{name}{i + 1}": np.where(
                self.orders[:, kind] > i, values[:, self.blocks[kind] + i], np.nan
            )
            for kind, name in enumerate(BLOCK_NAMES)
            for i in range(self.blocks[kind + 1] - self.blocks[kind])
        }
        constant = np.where(self.orders[:, CONSTANT], values[:, self.blocks[CONSTANT]], np.nan)
        differenced = self.forms[:, :2].any(axis=1)
        out["intercept"] = np.where(differenced, np.nan, constant)
        trend = np.where(np.isnan(self.trend), np.nan, values[:, -1])
        out["drift"] = np.where(differenced, constant, trend)
        return out

    def coefficients(self) -> dict[str, Floats]:
        return self.named(np.column_stack([self.coef, self.trend]))

    def slopes(self) -> Floats:
        used = (self.estimated | self.fixed)[:, self.blocks[REGRESSORS] :]
        return np.where(used, self.block(REGRESSORS), np.nan)

    def standard_errors(self, batch: Batch) -> dict[str, Floats]:
        from steadycast.models.arima.standard_errors import standard_errors

        errors = standard_errors(*self.timed(batch))
        slopes = errors[:, self.blocks[REGRESSORS] : -1].T
        return self.named(errors) | dict(zip(batch.names, slopes, strict=True))

    def check(self, columns: int) -> None:
        n, widths = len(self.failure), np.diff(self.blocks)
        require("blocks", self.blocks[0] == 0 and widths[CONSTANT:].tolist() == [1, columns])
        check_array("blocks", widths[:CONSTANT], (CONSTANT,), 0, MAX_ORDER)
        for name in ("coef", "estimated", "fixed"):
            check_array(name, getattr(self, name), (n, self.blocks[-1]))
        check_array("trend", self.trend, (n,))
        check_array("orders", self.orders, (n, REGRESSORS), 0, widths[:REGRESSORS])
        highest = (MAX_DIFFERENCES, MAX_DIFFERENCES, MAX_SEASON_LENGTH)
        check_array("forms", self.forms, (n, 3), (0, 0, 1), highest)
        _, seasonal_d, season = self.forms.T
        seasonal_lags = (self.orders[:, SAR:CONSTANT] + seasonal_d[:, None]) * season[:, None]
        # The differences and the MA part may each reach the limit.
        require("forms", seasonal_lags.max() <= 2 * MAX_LAG)

    def structure(self) -> list[str]:
        rows = np.column_stack([self.orders, self.forms, ~np.isnan(self.trend)])
        distinct, which = np.unique(rows, axis=0, return_inverse=True)
        names = [_name(*row) for row in distinct.tolist()]
        return [names[i] for i in which.tolist()]


def _name(
    p: int, q: int, sp: int, sq: int, constant: int, d: int, sd: int, season: int, trend: int
) -> str:
    seasonal = f"({sp},{sd},{sq})[{season}]" if sp or sd or sq else ""
    suffix = "" if not constant else " with drift" if d or sd else " with mean"
    return f"ARIMA({p},{d},{q}){seasonal}{suffix}{' and drift' * trend}"
