"""Any scikit-learn estimator as a forecaster of the next change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import pairwise
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from steadycast.arrays import Floats, Ints, equal_runs, places, run_means, run_rms
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.errors import InputError
from steadycast.models.dynamics import Dynamics, Projection
from steadycast.models.opaque import Calls, Opaque
from steadycast.models.outside.noting import Noting
from steadycast.models.outside.spread import REPLAYED, Replayed, spread_of_errors
from steadycast.models.stages.design import hold_known
from steadycast.settings import check_count

MAX_LAGS = 1_000
_FEWEST_EXAMPLES = 3
_MOST_ORIGINS = 100  # whose errors give the intervals
# A change this many times the usual one has run away, and would soon overflow the estimator.
_RUNAWAY = 1e30


def from_sklearn(module: str) -> ModuleType:
    try:
        return import_module(f"sklearn.{module}")
    except ImportError:
        raise InputError(
            "Learner and forest need scikit-learn; run: pip install scikit-learn"
        ) from None


def _history(batch: Batch, regressors: tuple[str, ...]) -> tuple[Floats, Floats]:
    """Return (rows, 1 + regressors) levels, held over gaps, and their changes."""
    levels = hold_known(batch, np.column_stack([batch.y, *map(batch.column, regressors)]))
    changes = np.diff(levels, axis=0, prepend=0.0)
    changes[batch.offsets[:-1]] = 0.0
    return levels, changes


@dataclass(frozen=True, kw_only=True)
class Trained(Opaque):
    """One estimator for each window, and the scales of the columns that it was trained on."""

    estimators: np.ndarray  # of objects; None where training failed
    early_copies: np.ndarray  # of functions that train a copy on the earlier rows, as `_train` does
    unseen: Ints  # the position in the series of the first row that such a copy has not seen
    note: Callable[[str], None]
    regressors: tuple[str, ...]
    lags: int
    units: Floats  # (windows, 1 + regressors): the root mean square of each column's changes
    centres: Floats  # (windows, regressors): the mean of each regressor
    spreads: Floats  # and its standard deviation

    def scaled(self, batch: Batch) -> tuple[Floats, Floats]:
        """Return the series held over gaps, and each row's features on the training scale.

        Those are the latest changes, newest first, then the regressors' levels.
        """
        levels, changes = _history(batch, self.regressors)
        back = np.minimum(np.arange(self.lags), places(batch.lengths)[:, None])
        latest = (changes / batch.spread(self.units))[np.arange(len(back))[:, None] - back]
        standard = (levels[:, 1:] - batch.spread(self.centres)) / batch.spread(self.spreads)
        return levels[:, 0], np.column_stack([latest.reshape(len(back), -1), standard])

    def groups(self) -> Iterator[tuple[Any, slice]]:
        """Yield each estimator with its windows. A frozen one serves many, in one call."""
        for first, stop in pairwise(equal_runs(np.array([*map(id, self.estimators)]))):
            if self.estimators[first] is not None:
                yield self.estimators[first], slice(first, stop)


@dataclass(frozen=True, kw_only=True)
class TrainedRegressors(Trained):
    def project(self, batch: Batch, horizon: int) -> Projection:
        y, features = self.scaled(batch)
        ends = batch.offsets[1:] - 1
        next_change, moves = np.full(len(y), np.nan), np.full((len(batch), horizon), np.nan)
        for estimator, windows in self.groups():
            rows = slice(batch.offsets[windows.start], batch.offsets[windows.stop])
            next_change[rows] = np.ravel(estimator.predict(features[rows]))
            moves[windows] = self._moves(estimator, features[ends[windows]], horizon)
        predicted = np.roll(y + next_change * batch.spread(self.units[:, 0]), 1)
        predicted[places(batch.lengths) <= self.lags] = np.nan
        mean = y[ends, None] + moves * self.units[:, :1]
        marginals = Replayed(mean, partial(self._spread, batch, horizon))
        return Projection(predicted, mean, np.full_like(mean, np.nan), marginals)

    def psi(self, lags: int) -> Floats:
        """It forecasts changes, so errors are taken to last, as in a random walk."""
        return np.ones((len(self.failure), lags))

    def _moves(self, estimator: Any, latest: Floats, horizon: int) -> Floats:
        """Return (origins, horizon) scaled changes since each origin, given its features."""
        latest, width = latest.copy(), self.units.shape[1]
        changes = np.full((len(latest), horizon), np.nan)
        for step in range(horizon):
            if not (calm := np.abs(latest[:, 0]) < _RUNAWAY).any():
                break
            changes[calm, step] = np.ravel(estimator.predict(latest[calm]))
            # The forecast becomes the newest change; regressors stay where they were.
            latest[:, width : self.lags * width] = latest[:, : (self.lags - 1) * width]
            latest[:, 0], latest[:, 1:width] = changes[:, step], 0.0
        return changes.cumsum(axis=1)

    def _spread(self, batch: Batch, horizon: int) -> Floats:
        """Return (windows, horizon) standard deviations, from the errors of the early copies.

        An estimator's errors on the rows that it was trained on say little: a tree has none.
        """
        self.note(REPLAYED)
        y, features = self.scaled(batch)
        spread = np.full((len(batch), horizon), np.nan)
        for window, (first, stop) in enumerate(pairwise(batch.offsets.tolist())):
            unseen = first + max(self.unseen[window] - batch.starts[window], self.lags + 1)
            origins = np.arange(unseen - 1, stop - 1)[-_MOST_ORIGINS:]
            if len(origins) and (copy := self.early_copies[window]()[0]) is not None:
                reach = min(horizon, len(origins))
                moves = self._moves(copy, features[origins], reach) * self.units[window, 0]
                rows = origins[:, None] + 1 + np.arange(reach)
                actual = np.where(rows < stop, batch.y[np.minimum(rows, stop - 1)], np.nan)
                errors = np.full((len(origins), horizon), np.nan)
                errors[:, :reach] = actual - y[origins, None] - moves
                spread[window] = spread_of_errors(errors, stride=1)
        return spread


@dataclass(frozen=True, kw_only=True)
class TrainedClassifiers(Trained, Calls):
    def calls(self, batch: Batch, horizon: int) -> Floats:
        latest = self.scaled(batch)[1][batch.offsets[1:] - 1]
        calls = np.full((len(batch), horizon), np.nan)
        for estimator, windows in self.groups():
            calls[windows] = 2.0 * np.reshape(estimator.predict(latest[windows]), (-1, 1)) - 1
        return calls


@dataclass(frozen=True)
class Learner(Noting):
    """Learn the next change from the latest changes of the series and of its named regressors.

    Features are scaled inside each window, and no future regressor is read. Later steps feed on
    the forecasts before them. Intervals come from the errors that a copy, trained on the first two
    thirds of the window, makes in the rest. See `Model` for the shared settings.

    Parameters
    ----------
    estimator
        A scikit-learn regressor, or a classifier, which calls only the direction. It is cloned
        for each window, and any `random_state` left at None is set to 0.
    lags : int
        How many of the latest changes of each column it sees.

    Examples
    --------
    >>> import steadycast as sc
    >>> from sklearn.linear_model import LinearRegression
    >>> y = [0.0, 3.0, 1.0, 4.0, 2.0, 5.0, 3.0, 6.0]
    >>> sc.Learner(LinearRegression(), lags=1).fit(y).forecast(2).point.round(6)
    array([4., 7.])
    """

    every_cycle: ClassVar = False
    regressors_by: ClassVar = "features"

    estimator: Any
    lags: int = 7

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("lags", self.lags, 1, MAX_LAGS)
        is_estimator = isinstance(self.estimator, from_sklearn("base").BaseEstimator)
        if not is_estimator or not hasattr(self.estimator, "predict"):
            raise InputError(
                f"estimator is {self.estimator!r}; give a scikit-learn regressor or classifier, "
                "such as RandomForestRegressor()."
            )
        if self.classifies and (self.transform or self.robust or self.terms):
            raise InputError("A classifier takes no transform, robust or terms; leave them out.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return "forest" if type(self.estimator).__name__.startswith("RandomForest") else "learner"

    @property
    def can(self) -> Can:  # type: ignore[override]
        can = Can.FREEZING | Can.SEARCH
        if self.classifies:
            return can
        return can | Can.VALUES | Can.INTERVALS | Can.RESIDUALS | Can.VARIANTS

    @property
    def classifies(self) -> bool:
        """Whether the estimator calls only the direction."""
        return bool(from_sklearn("base").is_classifier(self.estimator))

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> Trained:
        levels, changes = _history(batch, batch.regressors)
        centres = run_means(levels[:, 1:], batch.offsets)
        kind: type[Trained] = TrainedClassifiers if self.classifies else TrainedRegressors
        early = 2 * np.maximum(batch.lengths - self.lags - 1, 0) // 3  # of the examples
        trained = kind(
            **Opaque.blanks(batch),
            label=self.name,
            estimators=np.full(len(batch), None),
            early_copies=np.full(len(batch), None),
            unseen=batch.starts + self.lags + 1 + early,
            note=self.note,
            regressors=batch.regressors,
            lags=self.lags,
            units=_size(changes, batch),
            centres=centres,
            spreads=_size(levels[:, 1:] - batch.spread(centres), batch),
        )
        features, template = trained.scaled(batch)[1], from_sklearn("base").clone(self.estimator)
        for key, value in template.get_params().items():
            if value is None and key.endswith("random_state"):
                template.set_params(**{key: 0})
        for window, (first, stop) in enumerate(pairwise(batch.offsets.tolist())):
            target = np.diff(batch.y[first + self.lags : stop]) / trained.units[window, 0]
            known = features[first + self.lags : stop - 1]
            own = slice(early[window])
            trained.early_copies[window] = cache(
                partial(self._train, template, known[own], target[own])
            )
            trained.estimators[window], trained.failure[window] = self._train(
                template, known, target
            )
        return trained

    def _train(self, template: Any, features: Floats, target: np.ndarray) -> tuple[Any, str]:
        """Return a trained copy of the estimator, or else None and the reason."""
        usable = ~np.isnan(target)
        if usable.sum() < _FEWEST_EXAMPLES:
            return None, (
                f"it needs {self.lags + 1 + _FEWEST_EXAMPLES} rows to learn from {self.lags} lags; "
                "use more rows or fewer lags"
            )
        if self.classifies:
            usable &= (target != 0) | ~target[usable].any()
            target = (target > 0).astype(int)
            if np.ptp(target[usable]) == 0:  # Many classifiers refuse to learn a single class.
                template = from_sklearn("dummy").DummyClassifier()
        try:
            estimator = from_sklearn("base").clone(template).fit(features[usable], target[usable])
            estimator.predict(features[-1:])  # Some, like nearest neighbours, only now miss rows.
        except ValueError as error:
            return None, str(error).strip().partition("\n")[0]
        return estimator, ""


def _size(values: Floats, batch: Batch) -> Floats:
    """Return each window's root mean square of each column, or 1 in place of zero."""
    size = run_rms(values, batch.offsets)
    return np.where(size > 0, size, 1.0)
