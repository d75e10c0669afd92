"""Plan an order search for a batch, and run it in the kernel."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, offsets_of
from steadycast.core.batch import Batch
from steadycast.core.rows import Rows
from steadycast.kernels.arma import CONSTANT, ORDER_SIZE, REGRESSORS
from steadycast.kernels.lanes import LANES, lane_array
from steadycast.kernels.likelihood import CARRY, MOST_GAINS, PER_PASS, USED, Problem
from steadycast.kernels.optimiser import solver_space
from steadycast.kernels.search import Record, search
from steadycast.kernels.task import (
    LOGLIK,
    MIXED,
    N_PARAMS,
    N_USED,
    SCORE,
    SETTLE,
    SKIP,
    SUM_OF_SQUARES,
    Task,
)
from steadycast.models.arima.dynamics import ArimaDynamics, filter_space
from steadycast.parallel import raise_if_stopped

NO_ORDERS = np.zeros((0, ORDER_SIZE), dtype=np.int64)
_USUAL_HASTE = 0.02
_MOST_STEPS = 94  # candidates in a stepwise walk, as in R

# Gains in -2 log L at which to stop: for a result, to compare searches, for a first estimate.
FINAL, RANKED, ROUGH = 1e-7, 1e-3, 0.05


@dataclass(frozen=True, kw_only=True)
class Plan(Rows):
    """Which models to try on each window. `kernels.task.Task` explains the arrays."""

    forms: Ints
    bounds: Ints
    penalties: Floats
    radii: Floats
    haste: Floats
    coef: Floats
    free: Bools
    fixed: Bools
    blocks: tuple[int, ...]
    equation: bool
    small_sample: bool = False

    def only(self, orders: Ints) -> "Plan":
        """Return the plan that fits just these orders, whatever their roots."""
        bounds = np.stack([orders, orders], axis=1)
        return replace(self, bounds=bounds, radii=np.zeros_like(self.radii))

    def holding(self, slopes: Floats) -> "Plan":
        """Return the plan that keeps the regressors at these slopes, which makes it far cheaper."""
        coef, free, start = self.coef.copy(), self.free.copy(), self.blocks[REGRESSORS]
        coef[:, start:], free[:, start:] = slopes, False
        return replace(self, coef=coef, free=free)


@dataclass(frozen=True, kw_only=True)
class Found(Rows):
    """The winner of each window's search."""

    dynamics: ArimaDynamics
    score: Floats  # the criterion, up to a constant; infinite where nothing could be fitted
    gradient: Floats  # of -log L
    curvature: Floats  # its Gauss-Newton Hessian

    def slope_covariance(self) -> Floats:
        """Return (windows, columns, columns) for the regression; NaN where there is no estimate."""
        dynamics, start = self.dynamics, self.dynamics.blocks[CONSTANT]
        # The regression and the ARMA coefficients are asymptotically uncorrelated.
        inverse = covariance(self.curvature[:, start:, start:], dynamics.estimated[:, start:])
        # The curvature is scaled by the variance without its correction for degrees of freedom.
        correction = dynamics.n_used / np.maximum(dynamics.n_used - dynamics.n_params, 1)
        return inverse[:, 1:, 1:] * correction[:, None, None]

    def untimed(self) -> "Found":
        """Undo `ArimaDynamics.timed`. The other coefficients keep their doubt about the trend."""
        shared, own = self.curvature[:, :-1, -1:], self.curvature[:, -1:, -1:]
        lost = shared * shared.transpose(0, 2, 1) / np.where(own > 0, own, np.inf)
        return replace(
            self,
            dynamics=self.dynamics.untimed(),
            gradient=self.gradient[:, :-1],
            curvature=self.curvature[:, :-1, :-1] - lost,
        )

    def on_grounds(self, grounds: Floats | None) -> "Found":
        return replace(self, dynamics=replace(self.dynamics, grounds=grounds))

    def t_squares(self) -> Floats:
        """Return (windows, columns) squared t statistics; NaN where there is no estimate."""
        return self.dynamics.slopes() ** 2 / self.slope_covariance().diagonal(0, 1, 2)


class Route(NamedTuple):
    """The orders to try first, and the steps to try from the best so far."""

    seeds: Ints
    moves: Ints = NO_ORDERS
    like_r: bool = False


ONE_ORDER = Route(np.zeros((1, ORDER_SIZE), dtype=np.int64))


def make_plan(
    batch: Batch,
    forms: Ints,
    lowest: Ints,
    highest: Ints,
    widths: tuple[int, ...],
    equation: bool = False,
) -> Plan:
    """Plan to fit orders between two bounds, with everything free, no penalty and any roots.

    `forms` holds d, D and the season. `widths` is the room for each kind of ARMA coefficient.
    """
    n, blocks = len(batch), offsets_of(np.array([*widths, 1, batch.x.shape[1]]))
    bounds = np.empty((n, 2, ORDER_SIZE), dtype=np.int64)
    bounds[:, 0], bounds[:, 1] = lowest, highest
    padded = np.zeros((n, SETTLE + 1), dtype=np.int64)
    padded[:, :SKIP] = forms
    return Plan(
        forms=padded,
        bounds=bounds,
        penalties=np.zeros((n, MIXED + 1)),
        radii=np.zeros((n, CONSTANT)),
        haste=np.full(n, _USUAL_HASTE),
        coef=np.zeros((n, blocks[-1])),
        free=np.ones((n, blocks[-1]), dtype=bool),
        fixed=np.zeros((n, blocks[-1]), dtype=bool),
        blocks=tuple(blocks.tolist()),
        equation=equation,
    )


def plan_like(batch: Batch, like: ArimaDynamics) -> Plan:
    """Plan to fit the structure of `like` again, starting from its coefficients."""
    widths = tuple(np.diff(like.blocks)[:CONSTANT].tolist())
    plan = make_plan(batch, like.forms, like.orders, like.orders, widths, like.equation)
    return replace(plan, coef=like.coef, free=like.estimated, fixed=like.fixed)


def run_search(
    batch: Batch, plan: Plan, route: Route = ONE_ORDER, tolerance: float = FINAL
) -> Found:
    """Find each window's best model by exact maximum likelihood."""
    n, width, rows = len(batch), plan.blocks[-1], max(int(batch.lengths.max()), 1)
    arma, kalman = filter_space(plan.forms, plan.bounds[:, 1], width, rows)
    sizes = np.zeros(USED + 1, dtype=np.int64)
    sizes[CARRY] = plan.equation
    problem = Problem(
        data=np.empty((2 + batch.x.shape[1], rows)),
        sizes=sizes,
        blocks=np.array(plan.blocks),
        order=np.zeros(ORDER_SIZE, dtype=np.int64),
        free=np.zeros(width, dtype=np.int64),
        sums=np.zeros(1),
        gradient=np.zeros(width),
        curvature=np.zeros((width, width)),
        gains=np.empty(min(rows * len(arma.gamma), MOST_GAINS) if batch.x.size else 0),
        effect=np.empty(rows),
        series=lane_array(rows),
        residuals=lane_array(rows * -(-width // PER_PASS)),
        state=lane_array(3 * len(arma.gamma) + LANES),
    )
    room = len(route.seeds) + (_MOST_STEPS if len(route.moves) else 0)
    record = Record(
        orders=np.empty((room + 1, ORDER_SIZE), dtype=np.int64),
        values=np.empty(room + 1),
        coef=np.empty((room + 1, width)),
        units=np.ones(width),
        scratch=np.empty((4, width + 1)),
    )
    task = Task(
        y=batch.y,
        x=batch.x,
        offsets=batch.offsets,
        forms=plan.forms,
        bounds=plan.bounds,
        seeds=route.seeds,
        moves=route.moves,
        penalties=plan.penalties,
        radii=plan.radii,
        small_sample=plan.small_sample,
        tolerance=tolerance,
        like_r=route.like_r,
        haste=plan.haste,
        coef=plan.coef.copy(),
        free=plan.free.copy(),
        orders=np.zeros((n, ORDER_SIZE), dtype=np.int64),
        totals=np.zeros((n, N_PARAMS + 1)),
        gradient=np.zeros((n, width)),
        curvature=np.zeros((n, width, width)),
    )
    search(task, problem, arma, kalman, solver_space(width), record)
    raise_if_stopped()
    return _read(task, plan)


def _read(task: Task, plan: Plan) -> Found:
    totals, failed = task.totals, task.totals[:, SCORE] == np.inf
    failure = np.full(len(totals), "", dtype=object)
    if failed.any():
        failure[failed] = (
            "it has too few values for this model, or the fixed coefficients are not stationary; "
            "choose lower orders, fewer regressors or more data"
        )
        totals[failed, LOGLIK], task.coef[failed] = np.nan, 0.0
    dynamics = ArimaDynamics(
        failure=failure,
        sigma2=totals[:, SUM_OF_SQUARES] / np.maximum(totals[:, N_USED] - totals[:, N_PARAMS], 1),
        loglik=totals[:, LOGLIK].copy(),
        n_used=totals[:, N_USED].astype(np.int64),
        n_params=totals[:, N_PARAMS].astype(np.int64),
        forms=plan.forms[:, :SKIP].copy(),
        orders=task.orders,
        coef=task.coef,
        estimated=task.free,
        fixed=plan.fixed,
        blocks=plan.blocks,
        equation=plan.equation,
        trend=np.full(len(totals), np.nan),
    )
    return Found(
        dynamics=dynamics, score=totals[:, SCORE], gradient=task.gradient, curvature=task.curvature
    )


def refit(
    batch: Batch, like: ArimaDynamics, settle: Ints | int = 0, tolerance: float = FINAL
) -> Found:
    """Estimate the coefficients of `like` again. A window for which it has no fit gets none."""
    if not np.isnan(like.trend).all():
        like, batch = like.timed(batch)
        return refit(batch, like, settle, tolerance).untimed()
    plan = plan_like(batch, like)
    plan.forms[:, SETTLE] = settle
    # No likelihood is left after skipping every row.
    plan.forms[:, SKIP] = batch.lengths * (like.failure != "")
    return run_search(batch, plan, tolerance=tolerance)


def better(first: Found, second: Found) -> Found:
    """Return, window by window, the result with the lower score; the first on a tie."""
    wins = np.flatnonzero(second.score < first.score)
    if len(wins) == len(first.score):
        return second
    return first.put(wins, second.take(wins)) if len(wins) else first


def covariance(information: Floats, estimated: Bools) -> Floats:
    """Invert each window's information on its estimated coefficients; NaN unless definite."""
    diagonal = np.diagonal(information, axis1=1, axis2=2)
    scale = np.where(estimated & (diagonal > 0), diagonal, 1.0) ** -0.5
    outer, both = scale[:, :, None] * scale[:, None], estimated[:, :, None] & estimated[:, None]
    unit = np.where(both, np.nan_to_num(information * outer), np.eye(estimated.shape[1]))
    definite = np.linalg.eigvalsh(unit)[:, 0] > 1e-13
    unit[~definite] = np.eye(estimated.shape[1])
    return np.where(both & definite[:, None, None], np.linalg.inv(unit) * outer, np.nan)
