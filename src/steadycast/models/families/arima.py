"""Seasonal ARIMA of a given order."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import ClassVar

import numpy as np

from steadycast.core.batch import Batch
from steadycast.errors import InputError
from steadycast.kernels.arma import AR, CONSTANT, MA, SAR, SMA
from steadycast.models.arima.dynamics import (
    BLOCK_NAMES,
    MAX_DIFFERENCES,
    MAX_LAG,
    MAX_ORDER,
)
from steadycast.models.arima.family import ArimaFamily
from steadycast.models.arima.search import Found, Plan, better, make_plan, run_search
from steadycast.settings import check_choice, check_count


@dataclass(frozen=True)
class ARIMA(ArimaFamily):
    """Seasonal ARIMA with regressors, by exact maximum likelihood.

    Signs follow R: `y = ar1 * y[-1] + e + ma1 * e[-1]`. See `Model` for the shared settings.

    Parameters
    ----------
    order : (p, d, q)
    seasonal_order : (P, D, Q)
    constant : bool, optional
        A mean, or a drift if the model has one difference. By default a mean and no drift.
    fixed : dict, optional
        Coefficients to hold at given values, such as `{"ma1": -0.4}`.
    regression : "errors" or "equation"
        Regression with ARIMA errors, or regressors in the difference equation, where their
        effect carries into later periods.

    Examples
    --------
    >>> import steadycast as sc
    >>> fit = sc.ARIMA(order=(1, 0, 0), fixed={"ar1": 0.5, "intercept": 0}).fit([1.0, 3.0, 8.0])
    >>> fit.forecast(2).point
    array([4., 2.])
    """

    name: ClassVar = "arima"
    every_cycle: ClassVar = False

    order: tuple[int, int, int] = (0, 0, 0)
    seasonal_order: tuple[int, int, int] = (0, 0, 0)
    constant: bool | None = field(default=None, kw_only=True)
    fixed: Mapping[str, float] | None = field(default=None, kw_only=True, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("order", "seasonal_order"):
            order = getattr(self, name)
            if not isinstance(order, tuple | list) or len(order) != 3:
                raise InputError(f"{name} is {order!r}; give three numbers, such as (0, 1, 1).")
            for value, most in zip(order, (MAX_ORDER, MAX_DIFFERENCES, MAX_ORDER), strict=True):
                check_count(f"An entry of {name}", value, 0, most)
            object.__setattr__(self, name, tuple(map(int, order)))
        check_choice("constant", self.constant, (None, False, True))
        if self.constant and self._differences > 1:
            raise InputError(
                "constant=True with two or more differences would be a quadratic trend; "
                "leave the constant out, or difference once."
            )
        values = self.fixed.values() if isinstance(self.fixed, Mapping) else [self.fixed or 0]
        if not all(isinstance(value, Real) and math.isfinite(value) for value in values):
            raise InputError(f"fixed is {self.fixed!r}; give numbers by name: {{'ma1': -0.4}}.")

    @property
    def _differences(self) -> int:
        return self.order[1] + self.seasonal_order[1]

    def find(self, batch: Batch) -> Found:
        (p, d, q), (sp, sd, sq) = self.order, self.seasonal_order
        season = batch.season if any(self.seasonal_order) else np.ones_like(batch.season)
        longest = max(p + d + (sp + sd) * season.max(), q + sq * season.max())
        if longest > MAX_LAG:
            raise InputError(
                f"This model reaches back {longest:,} periods; the limit is {MAX_LAG:,}. "
                "Describe a long season with a Fourier term instead."
            )
        implied = not self._differences or (
            self._differences == 1 and "drift" in (self.fixed or ())
        )
        orders = np.array([p, q, sp, sq, implied if self.constant is None else self.constant])
        forms = np.column_stack([np.full_like(season, d), np.full_like(season, sd), season])
        plan = make_plan(
            batch, forms, orders, orders, (p, q, sp, sq), self.regression == "equation"
        )
        self._hold_fixed(plan, batch.names, bool(orders[CONSTANT]))
        found = run_search(batch, plan)
        if (p and q) or (sp and sq):
            found = self._climb_from_halves(batch, plan, found)
        if any(self.seasonal_order):
            found.dynamics.failure[season == 1] = (
                "seasonal_order needs a season, and this series shows none; set season_length"
            )
        return found

    def _hold_fixed(self, plan: Plan, regressors: tuple[str, ...], constant: bool) -> None:
        places = {
            f"{name}{place - plan.blocks[kind] + 1}": place
            for kind, name in enumerate(BLOCK_NAMES)
            for place in range(plan.blocks[kind], plan.blocks[kind + 1])
        }
        if constant:
            places["drift" if self._differences else "intercept"] = plan.blocks[CONSTANT]
        places |= {name: plan.blocks[CONSTANT] + 1 + i for i, name in enumerate(regressors)}
        for name, value in (self.fixed or {}).items():
            if name not in places:
                known = ", ".join(places) or "no coefficients"
                raise InputError(f"fixed names {name!r}, but this model has {known}.")
            place = places[name]
            plan.coef[:, place], plan.free[:, place], plan.fixed[:, place] = value, False, True

    def _climb_from_halves(self, batch: Batch, plan: Plan, found: Found) -> Found:
        """Start again from the best pure AR and pure MA fits: a mixed model has several peaks."""
        for left_out in ([AR, SAR], [MA, SMA]):
            orders = plan.bounds[:, 1].copy()
            orders[:, left_out] = 0
            half = run_search(batch, plan.only(orders)).dynamics
            start = np.where(plan.fixed, plan.coef, half.coef)
            found = better(found, run_search(batch, replace(plan, coef=start)))
        return found
