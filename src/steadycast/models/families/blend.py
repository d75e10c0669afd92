"""A weighted mean of several models' forecasts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Floats, Ints, run_means
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.core.soundness import check_array
from steadycast.errors import InputError
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.families.auto_ets import AutoETS
from steadycast.models.families.steady_arima import SteadyARIMA
from steadycast.models.families.theta import Theta
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.models.pipeline import fit_batch

# Equal weights are hard to beat, so a default member's is halved only when it trails the best by
# this much in -2 log L. That takes a long series.
_FAR_BEHIND = 150.0
_ROUNDING = 1e-20  # squared errors this small, relative to the values, are an exact fit


def _weighted(values: Iterable[Floats], weights: Floats) -> Floats:
    """Average arrays over the members that have a value. `weights` is (first axis, members)."""
    stacked = np.stack(list(values))
    weights = weights.T.reshape(stacked.shape[:2] + (1,) * (stacked.ndim - 2)) * ~np.isnan(stacked)
    with np.errstate(invalid="ignore"):
        return reduce(np.add, np.nan_to_num(stacked) * weights) / reduce(np.add, weights)


@dataclass(frozen=True, kw_only=True)
class BlendDynamics(Dynamics):
    """Each member's whole fit, and its weight in each window."""

    stored_as: ClassVar = "blend"

    members: tuple[Fitted, ...]
    weights: Floats  # (windows, members): they sum to 1, and a member that failed has none
    pooling: Floats  # the blend's one-step error over the weighted mean of its members'

    def project(self, batch: Batch, horizon: int) -> Projection:
        runs = [member.run(batch, horizon) for member in self.members]
        mean = _weighted((run.point for run in runs), self.weights)
        spreads = (
            run.in_units(run.mean + run.sd) - run.in_units(run.mean - run.sd) for run in runs
        )
        sd = _weighted(spreads, self.weights) / 2 * self.pooling[:, None]
        weights = batch.spread(self.weights)
        predicted = _weighted((run.predicted for run in runs), weights)
        for run, weight in zip(runs, weights.T, strict=True):
            predicted[np.isnan(run.predicted) & (weight > 0)] = np.nan
        return Projection(predicted, mean, sd)

    def psi(self, lags: int) -> Floats:
        return _weighted((member.dynamics.psi(lags) for member in self.members), self.weights)

    def coefficients(self) -> dict[str, Floats]:
        labels = [member.model.name for member in self.members]
        if len(set(labels)) < len(labels):
            labels = [f"{label}{i + 1}" for i, label in enumerate(labels)]
        return {
            f"{label}.{name}": values
            for label, member in zip(labels, self.members, strict=True)
            for name, values in member.coefficients().items()
        }

    def check(self, columns: int) -> None:
        check_array("weights", self.weights, (len(self.failure), len(self.members)), 0, 1)
        for member in self.members:
            member.check()

    def structure(self) -> list[str]:
        forms = np.array([member.structure() for member in self.members], dtype=object).T
        used = self.weights > 0
        return [f"Blend[{'; '.join(row[ok])}]" for row, ok in zip(forms, used, strict=True)]


@dataclass(frozen=True)
class Blend(Model):
    """The weighted mean of several models, which is usually more accurate than any of them.

    Shocks, regressors, terms and long seasons are taken out once, and each member is fitted to
    what is left. See `Model` for the shared settings.

    Parameters
    ----------
    models : sequence of models, optional
        By default `SteadyARIMA`, `AutoETS` and `Theta`.
    weights : sequence of numbers, optional
        One for each model, scaled to sum to 1. By default they are equal, except that a
        default member whose one-step errors are far larger than the best one's gets less.

    Examples
    --------
    >>> import steadycast as sc
    >>> sc.Blend([sc.Naive(), sc.Drift()], weights=[3, 1]).fit([2.0, 6.0, 10.0]).forecast(2).point
    array([11., 12.])
    """

    name: ClassVar = "blend"
    can: ClassVar = Model.can | Can.SEARCH
    longest_season: ClassVar = SteadyARIMA.longest_season
    calibrated: ClassVar = True
    # Smoothing has multiplicative forms of its own, so only plain exponential growth needs logs.
    transform_prices: ClassVar = (np.inf, 100.0)

    models: Sequence[Model] | None = None
    weights: Sequence[float] | None = None
    robust: bool = field(default=True, kw_only=True)
    transform: Literal["log", "boxcox", "auto"] | None = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.models is not None:
            listed = isinstance(self.models, list | tuple) and len(self.models) > 0
            if not listed or not all(isinstance(model, Model) for model in self.models):
                raise InputError(f"models is {self.models!r}; give a list such as [sc.Theta()].")
            object.__setattr__(self, "models", tuple(self.models))
            if self.transform == "auto" and any(model.transform for model in self.models):
                object.__setattr__(self, "transform", None)  # The members choose their own.
        if reading := [model.name for model in self.members if model.columns]:
            raise InputError(
                f"{reading[0]} reads a column of the data, but a blend's members see only the "
                "series; give such terms to the Blend itself."
            )
        if self.weights is not None:
            weights = np.atleast_1d(self.weights)
            usable = weights.dtype.kind in "iuf" and weights.shape == (len(self.members),)
            if not (usable and weights.min() >= 0 and 0 < weights.sum() < np.inf):
                raise InputError(
                    f"weights is {self.weights!r}; give {len(self.members)} numbers, one for each "
                    "model, none negative and not all zero."
                )
            object.__setattr__(self, "weights", tuple(weights.tolist()))

    @property
    def members(self) -> list[Model]:
        """The models as they are fitted: shocks that the blend takes out are not sought again."""
        if self.models is None:
            return [SteadyARIMA(robust=False, transform=None), AutoETS(), Theta()]
        return [replace(model, robust=False) if self.robust else model for model in self.models]

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> BlendDynamics:
        kept = like.members if isinstance(like, BlendDynamics) else [None] * len(self.members)
        pairs = zip(self.members, kept, strict=True)
        members = tuple(fit_batch(model, batch, before, widen=False) for model, before in pairs)
        ok = np.column_stack([member.ok for member in members])
        errors = np.column_stack([batch.y - member.run(batch).predicted for member in members])
        errors = np.where(batch.spread(ok), errors, 0.0)
        errors[np.isnan(errors).any(axis=1)] = np.nan  # Members are compared on the same rows.
        squares = np.nan_to_num(run_means(errors**2, batch.offsets))
        squares[squares < _ROUNDING * run_means(batch.y**2, batch.offsets)[:, None]] = 0.0

        weights = ok * np.array(self.weights or 1.0, dtype=float)
        if self.models is None and self.weights is None:
            weights *= _merit(np.where(ok, squares, np.inf), batch.observed)
        total = weights.sum(axis=1)
        weights /= np.where(total > 0, total, 1)[:, None]
        blended = (errors * batch.spread(weights)).sum(axis=1)
        sigma2 = np.nan_to_num(run_means(blended**2, batch.offsets))
        apart = (weights * np.sqrt(squares)).sum(axis=1)
        counts = np.column_stack([member.n_params for member in members])
        reasons = np.where(ok[:, 0], "no member with any weight fits it", members[0].failure)
        return BlendDynamics(
            failure=np.where(total > 0, "", reasons).astype(object),
            sigma2=sigma2,
            loglik=np.full(len(batch), np.nan),
            n_used=batch.observed,
            n_params=np.rint((weights * counts).sum(axis=1)).astype(np.int64),
            members=members,
            weights=weights,
            pooling=np.divide(np.sqrt(sigma2), apart, out=np.ones(len(batch)), where=apart > 0),
        )


def _merit(squares: Floats, rows: Ints) -> Floats:
    """Weigh members equally, but for one whose likelihood is far below the best one's."""
    best = squares.min(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        behind = np.where(squares > best, rows[:, None] * np.log(squares / best), 0.0)
    return 1 / (1 + (behind / _FAR_BEHIND) ** 4)
