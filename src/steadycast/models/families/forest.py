"""A random forest that is small enough to be trained at every origin."""

from dataclasses import dataclass, field
from typing import Any

from steadycast.models.learner import Learner, from_sklearn


def _trees() -> Any:
    return from_sklearn("ensemble").RandomForestRegressor(
        n_estimators=30, max_depth=6, min_samples_leaf=3, max_features=0.5, random_state=0
    )


@dataclass(frozen=True)
class Forest(Learner):
    """The `Learner` of the command line, which cannot be handed an estimator."""

    estimator: Any = field(default_factory=_trees)
