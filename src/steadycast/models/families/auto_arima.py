"""The automatic ARIMA of Hyndman and Khandakar (2008), with the defaults of R's auto.arima."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Floats, Ints
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.kernels.arma import CONSTANT
from steadycast.kernels.task import MIXED, SKIP
from steadycast.models.arima import differencing
from steadycast.models.arima.automatic import MOVES, ROOT_MARGIN, automatic_plan, room_for
from steadycast.models.arima.dynamics import MAX_DIFFERENCES, MAX_ORDER
from steadycast.models.arima.family import ArimaFamily
from steadycast.models.arima.grounds import LIKELIHOOD, SETTING, TESTS, grounds, lead
from steadycast.models.arima.screening import search_orders
from steadycast.models.arima.search import RANKED, Found, Plan, Route, better, refit
from steadycast.settings import check_choice, check_count

# R's five starting models, with the smaller ones first so that they can start the largest.
_STEPWISE = Route(
    np.array([(0, 0, 0, 0, 0), (0, 0, 0, 0, 1), (1, 0, 1, 0, 1), (0, 1, 0, 1, 1), (2, 2, 1, 1, 1)]),
    MOVES,
    like_r=True,
)
# With this few values, the criterion would rather forecast zero than pay for a mean.
_ALWAYS_MEAN = 8


@dataclass(frozen=True, kw_only=True)
class AutoARIMA(ArimaFamily):
    """Choose an ARIMA model as R's `auto.arima` does.

    D comes from the strength of the season and d from KPSS tests. Orders are then searched by an
    information criterion. See `Model` for the shared settings.

    Parameters
    ----------
    search : "stepwise" or "grid"
        Walk from a few starting models, or try every order whose sum is at most `max_order`.
    ic : "aicc", "aic" or "bic"
    d : int, "search" or None
        None tests for it. "search" lets the criterion choose, with every candidate's likelihood
        taken over the same observations.
    D : int, optional
    max_p, max_q, max_P, max_Q, max_d, max_D, max_order : int
    constant : bool, optional
        Always or never include a mean or drift. By default the criterion decides.
    regression : "errors" or "equation"
        As for `ARIMA`.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = np.random.default_rng(3).normal(size=200).cumsum()
    >>> sc.AutoARIMA(ic="bic").fit(y).order
    (0, 1, 0)
    """

    name: ClassVar = "auto-arima"
    can: ClassVar = ArimaFamily.can | Can.SEARCH
    every_cycle: ClassVar = False
    longest_season: ClassVar = 200

    search: Literal["stepwise", "grid"] = "stepwise"
    ic: Literal["aicc", "aic", "bic"] = "aicc"
    d: int | Literal["search"] | None = None
    D: int | None = None
    max_p: int = 5
    max_q: int = 5
    max_P: int = 2
    max_Q: int = 2
    max_d: int = 2
    max_D: int = 1
    max_order: int = 5
    constant: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("search", self.search, ("stepwise", "grid"))
        check_choice("ic", self.ic, ("aicc", "aic", "bic"))
        check_choice("d", self.d, (None, "search", *range(MAX_DIFFERENCES + 1)))
        check_choice("D", self.D, (None, 0, 1))
        check_choice("constant", self.constant, (None, False, True))
        limits = {"max_P": 5, "max_Q": 5, "max_d": MAX_DIFFERENCES, "max_D": 1}
        for name in ("max_p", "max_q", "max_order", *limits):
            check_count(name, getattr(self, name), 0, limits.get(name, MAX_ORDER))

    def find(self, batch: Batch) -> Found:
        tested = differencing.series_to_test(batch)
        seasonal_d = (batch.season > 1) * (self.max_D if self.D is None else self.D)
        strength = np.full(len(batch), np.nan)
        if self.D is None and self.max_D:
            strength = differencing.strength_of_season(batch, tested)
            seasonal_d *= strength > differencing.STRONG_SEASON
        if self.d == "search" and self.max_d:
            found, margin = self._search_differences(batch, seasonal_d)
            return found.on_grounds(grounds(LIKELIHOOD, strength, margin=margin))
        if self.d is None or self.d == "search":
            statistics = differencing.kpss_statistics(tested, seasonal_d, self.max_d)
            d = differencing.differences(statistics, batch.observed - seasonal_d * batch.season)
            why = grounds(TESTS if self.max_d else SETTING, strength, statistics[:, 0])
        else:
            d, why = np.full_like(seasonal_d, self.d), grounds(SETTING, strength)
        return search_orders(batch, self._plan(batch, d, seasonal_d), self._route()).on_grounds(why)

    def _search_differences(self, batch: Batch, seasonal_d: Ints) -> tuple[Found, Floats]:
        """Compare each d on the rows that the highest one leaves, then refit on all rows.

        Also return how far apart the best scores with and without a difference are.
        """
        most = np.clip(batch.observed - seasonal_d * batch.season - 4, 0, self.max_d)
        results = []
        for d in range(self.max_d + 1):
            plan = self._plan(batch, np.minimum(d, most), seasonal_d)
            plan.forms[:, SKIP] = most + seasonal_d * batch.season
            results.append(search_orders(batch, plan, self._route(), RANKED))
        scores = np.array([found.score for found in results])
        return refit(batch, reduce(better, results).dynamics), lead(scores)

    def _route(self) -> Route:
        if self.search == "stepwise":
            return _STEPWISE
        spans = (range(min(most, self.max_order) + 1) for most in self._widths)
        grid = [
            order for order in product(*spans, (0, 1)) if sum(order[:CONSTANT]) <= self.max_order
        ]
        return Route(np.array(grid))

    @property
    def _widths(self) -> tuple[int, ...]:
        return self.max_p, self.max_q, self.max_P, self.max_Q

    def _plan(self, batch: Batch, d: Ints, seasonal_d: Ints) -> Plan:
        widths = room_for(batch, self._widths)
        plan = automatic_plan(batch, d, seasonal_d, widths, self.regression == "equation")
        constant = plan.bounds[:, :, CONSTANT]
        if self.constant is not None:
            constant[:] = constant[:, 1:] * self.constant
        else:  # On a transformed scale, zero depends on the data's units.
            forced = (batch.observed <= _ALWAYS_MEAN) | (self.transform is not None)
            constant[:, 0] = forced & (d + seasonal_d == 0)
        used = np.maximum(batch.observed - d - seasonal_d * batch.season, 2)
        plan.penalties[:, :MIXED] = np.log(used)[:, None] if self.ic == "bic" else 2.0
        plan.radii[:, :2], plan.radii[:, 2:] = ROOT_MARGIN, ROOT_MARGIN ** batch.season[:, None]
        return replace(plan, small_sample=self.ic == "aicc")
