"""One fitted series, seen as arrays and plain numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from steadycast.arrays import Floats
from steadycast.core.batch import Batch
from steadycast.core.distribution import Point
from steadycast.core.forecaster import Can
from steadycast.core.limits import check_horizon, check_size
from steadycast.core.panel import Panel
from steadycast.core.readout import LEVELS, Readout
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.arima.grounds import why_differenced
from steadycast.models.fitted import Fitted
from steadycast.models.inference import Coefficients, infer, textbook_errors
from steadycast.models.inputs import require_use, steps_needed
from steadycast.models.recipe import Recipe
from steadycast.models.run import Run
from steadycast.parallel import interruptibly
from steadycast.settings import check_count
from steadycast.wording import listing, number, percent

_MOST_SIMULATED = 20_000_000  # values: making them takes about 80 bytes each
_CELL = 12  # characters, in the printed summary


@dataclass(frozen=True)
class Forecast:
    """Point forecasts, and the ends of the intervals by level: `forecast.lo[95]`."""

    point: Floats
    lo: dict[float, Floats]
    hi: dict[float, Floats]
    quantiles: dict[float, Floats] = field(default_factory=dict)


def _criterion(name: str, description: str) -> Any:
    return property(lambda fit: float(fit.fitted.parametric.criteria()[name][0]), doc=description)


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A model fitted to one series: what `model.fit(y)` and `fits[id]` return."""

    fitted: Fitted
    batch: Batch
    learned_from: Batch | None = None  # the rows behind the estimates, if not all of `batch`

    sigma2 = _criterion("sigma2", "The innovation variance, corrected for degrees of freedom.")
    loglik = _criterion("loglik", "The log likelihood, on the transformed scale.")
    aic = _criterion("aic", "Akaike's information criterion.")
    aicc = _criterion("aicc", "AIC corrected for small samples.")
    bic = _criterion("bic", "The Bayesian information criterion.")

    @property
    def model(self) -> Recipe:
        return self.fitted.model

    @property
    def structure(self) -> str:
        """The form that was fitted, such as "ARIMA(0,1,1)(0,1,1)[12]"."""
        return self.fitted.structure()[0]

    @property
    def transform(self) -> str | None:
        """The transform that was applied, such as "log"."""
        return self.fitted.transform.labels()[0] or None

    @property
    def season_length(self) -> float | tuple[float, ...]:
        """The season's length, or a tuple if there are several; 1 without one."""
        cycles = [int(m) if m.is_integer() else m for m in self.fitted.cycles[0].tolist() if m]
        return tuple(cycles) if len(cycles) > 1 else (*cycles, 1)[0]

    @property
    def order(self) -> tuple[int, int, int] | None:
        """(p, d, q), or None for another family."""
        return self._orders(0)

    @property
    def seasonal_order(self) -> tuple[int, int, int] | None:
        """(P, D, Q), or None for another family."""
        return self._orders(1)

    def _orders(self, level: int) -> tuple[int, int, int] | None:
        dynamics = self.fitted.parametric.dynamics
        if not isinstance(dynamics, ArimaDynamics):
            return None
        p, q = dynamics.orders[0, 2 * level : 2 * level + 2].tolist()
        return p, int(dynamics.forms[0, level]), q

    @cached_property
    def coef(self) -> dict[str, float]:
        """The coefficients by name."""
        values = {name: float(value[0]) for name, value in self.fitted.coefficients().items()}
        return {name: value for name, value in values.items() if not math.isnan(value)}

    @cached_property
    def se(self) -> dict[str, float]:
        """Their standard errors: NaN for one that is fixed, or that the family has none for.

        These are the textbook's, as R gives them. A model that fits around shocks has none such,
        and gives the robust ones of `summary` and `Fits.coefficients`.
        """
        if self.fitted.parametric.model.robust:
            errors = dict(zip(self._inferred.term, self._inferred.se, strict=True))
        else:
            textbook = textbook_errors(self.fitted.parametric, self.learned_from or self.batch)
            errors = {name: values[0] for name, values in textbook.items()}
        return {name: float(errors.get(name, math.nan)) for name in self.coef}

    @cached_property
    def _inferred(self) -> Coefficients:
        return infer(self.fitted, self.learned_from or self.batch)

    @property
    def dropped(self) -> list[str]:
        """The regressors and terms that were left out: constant, collinear or earning no place."""
        return [name for name, dropped in self.fitted.dropped().items() if dropped[0]]

    @cached_property
    def residuals(self) -> Floats:
        """The one-step errors on the transformed scale: NaN at gaps and while starting up."""
        return self.fitted.run(self.batch).residuals

    def forecast(
        self,
        horizon: int,
        X: Any = None,
        level: Any = LEVELS,
        quantiles: Any = None,
        point: Point | None = None,
    ) -> Forecast:
        """Forecast `horizon` steps. `X` holds the regressors' future values, a row for each."""
        asked = Readout.of(level, quantiles, point)
        columns = asked.columns(self.run(horizon, X).distribution)
        return Forecast(
            point=columns["forecast"][0],
            lo={each: columns[f"lo_{each}"][0] for each in asked.levels},
            hi={each: columns[f"hi_{each}"][0] for each in asked.levels},
            quantiles={each: columns[f"q_{each}"][0] for each in asked.quantiles},
        )

    def simulate(self, horizon: int, paths: int = 1000, seed: int = 0, X: Any = None) -> Floats:
        """Return (paths, horizon) random futures, in the data's units."""
        check_count("paths", paths, 1)
        check_count("seed", seed, 0)
        check_size(paths * check_horizon(horizon), _MOST_SIMULATED, "simulated values")
        if Can.INTERVALS not in self.model.can:
            raise InputError(
                f"{self.model.name} forecasts no spread, so it has no paths; choose another model."
            )
        simulated = self.run(horizon, X).distribution.paths(paths, seed)[0]
        if np.isnan(simulated).any():
            raise InputError(
                "The spread of some step is unknown, so there are no paths; give more data, or "
                "choose a model with fewer coefficients."
            )
        return simulated

    def forward(self, y: Any, h: int, level: Any = None, **arguments: Any) -> dict[str, Floats]:
        """Forecast from other values at these coefficients, as `StatsForecast` asks for it."""
        from steadycast.models.statsforecast import Aliased

        return Aliased(self.model, repr(self.model), self).forward(y, h, level=level, **arguments)

    def run(self, horizon: int, X: Any) -> Run:
        """Return the forecast with all its parts, on the transformed scale too."""
        horizon = check_horizon(horizon)
        future = _future(self.model, self.batch, horizon, X)
        run = self.fitted.run(self.batch, horizon, future[None])
        if not run.fitted.ok[0]:
            raise InputError(f"The series cannot be forecast: {run.fitted.failure[0]}.")
        return run

    def summary(self) -> str:
        """Describe the fit: its form, its coefficients as in `Fits.coefficients`, its criteria."""
        lines = [self.structure + (f" on the {self.transform} scale" if self.transform else "")]
        if self.fitted.parametric is not self.fitted:
            members = self.fitted.weighted_members(self.batch)
            shares = [f"{name} {percent(weight[0])}" for name, weight, _ in members if weight[0]]
            lines.append(f"A blend of {listing(shares, len(shares))}.")
            lines.append(f"The orders, lag coefficients and criteria are those of {members[0][0]}.")
        if isinstance(dynamics := self.fitted.parametric.dynamics, ArimaDynamics):
            lines += why_differenced(dynamics)
        if len(self._inferred.term):
            lines += _coefficient_lines(self._inferred)
        if not math.isnan(self.sigma2):
            criteria = self.fitted.parametric.criteria()
            lines.append(", ".join(f"{name} {number(x[0], 6)}" for name, x in criteria.items()))
        if self.dropped:
            lines.append(f"Left out: {listing(self.dropped, most=len(self.dropped))}")
        if shocks := np.count_nonzero(self.fitted.shocks.kinds):
            lines.append(f"Shocks fitted around: {shocks}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Fit {self.structure}>"


def _coefficient_lines(found: Coefficients) -> list[str]:
    """Lay out the table of coefficients as text."""
    columns = found.columns()
    width = max(map(len, ["term", *found.term]))
    styles = {"estimate": ".5g", "se": ".4g", "lo": ".4g", "hi": ".4g", "p": ".4f"}
    lines = ["term".ljust(width) + "".join(name.rjust(_CELL) for name in styles)]
    for row, (term, reason) in enumerate(zip(found.term, found.left_out, strict=True)):
        figures = [(columns[name][row], style) for name, style in styles.items()]
        cells = ["" if math.isnan(value) else format(value, style) for value, style in figures]
        line = term.ljust(width) + "".join(cell.rjust(_CELL) for cell in cells)
        lines.append(f"{line}  left out: {reason}" if reason else line.rstrip())
    if not np.isnan(found.se).all():
        lines.append("Standard errors are robust to changing variance; lo to hi is a 95% interval.")
    return lines


def fit_one(model: Recipe, learn: Callable[[Batch], Fitted], y: Any, X: Any) -> Fit:
    """Fit one series given as arrays, or as a pandas Series with dates."""
    panel = Panel.from_arrays(y, X)
    if hasattr(getattr(y, "index", None), "freq"):
        panel = _on_its_dates(y, panel)
    read = {name.casefold() for name in model.columns}
    # Here X cannot tell regressors from the columns that are there for a term; terms come first.
    auxiliary = tuple(name for name in panel.regressor_names if name.casefold() in read)
    panel = replace(panel, auxiliary=auxiliary) if auxiliary else panel
    require_use(model, panel)
    batch = Windows.whole(panel).batch()
    fitted = interruptibly(lambda: learn(batch), len(batch.y))
    if not fitted.ok[0]:
        raise InputError(f"The series cannot be fitted: {fitted.failure[0]}.")
    return Fit(fitted, batch)


def _on_its_dates(y: Any, arrays: Panel) -> Panel:
    """Read a pandas Series by its index, so that gaps and the season are found."""
    from steadycast.io.reader import load_panel

    frame = y.iloc[len(y) - len(arrays.values) :].to_frame("y")
    frame[list(arrays.regressor_names)] = arrays.regressors
    return load_panel(frame, target="y", regressors=arrays.regressor_names)


def _future(model: Recipe, batch: Batch, horizon: int, X: Any) -> Floats:
    """Return (horizon, columns) future values from `X`, matched by name where it has names."""
    steps = steps_needed(model, batch.names, batch.auxiliary, horizon)
    values = np.full((horizon, len(batch.names)), np.nan)
    if X is None:
        if steps:
            raise InputError(f"The future values of {listing([*steps])} are needed; give X.")
        return values
    if not batch.names:
        raise InputError("X was given, but the model was fitted without regressors.")
    rows = len(next(iter(X.values()))) if isinstance(X, dict) else len(X)
    given = Panel.from_arrays(np.zeros(rows), X)
    names = given.regressor_names
    if "x1" in names + batch.names and len(names) == len(batch.names):
        names = names if set(names) == set(batch.names) else batch.names
    for name, count in steps.items():
        if name not in names:
            raise InputError(f"X has no future values of {name!r}; it has {listing(names)}.")
        column = given.regressors[:count, names.index(name)]
        if len(column) < count or np.isnan(column).any():
            raise InputError(f"X needs {count} rows with future values of {name!r}, and no gaps.")
        values[:count, batch.names.index(name)] = column
    return values
