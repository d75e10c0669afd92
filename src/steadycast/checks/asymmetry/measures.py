"""Every number of the asymmetry check, for a whole panel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from steadycast.arrays import Floats, Ints, run_means, run_sums
from steadycast.checks.asymmetry.lagged import (
    DOWN,
    LONG_RUN,
    UP,
    fit_lagged,
    has_season,
    long_run,
    responses,
)
from steadycast.checks.asymmetry.persistence import persistence
from steadycast.checks.asymmetry.sample import Sample
from steadycast.checks.asymmetry.static import ERROR_MODELS, choose_static
from steadycast.checks.regression import Regression, p_values
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.parallel import run_pieces, split

if TYPE_CHECKING:
    from steadycast.core.panel import Panel

DEFAULT_LAGS = 3
TERMS = ("intercept", "trend", "up", "down", "difference", "symmetric")
# The response is followed this far, to show where it settles.
_RESPONSE_PERIODS = 12
_LONGEST_SEASON = 24
# Arrays with one entry for each series. Most are columns of the tables. A triple is (estimate, se,
# degrees of freedom): `effects` and `controls` hold one for each term, and `response` and `by_lags`
# the effects up and down followed by the triple of their difference.
Measures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Study:
    """A panel and the question asked of it."""

    panel: Panel
    driver: str
    is_level: bool
    lags: int

    @property
    def controls(self) -> list[str]:
        """The other regressors, but for those read only for a model's terms."""
        others = (self.driver, *self.panel.auxiliary)
        return [name for name in self.panel.regressor_names if name not in others]

    @property
    def lag_counts(self) -> list[int]:
        """The lag counts that are compared."""
        return sorted({*range(DEFAULT_LAGS + 1), self.lags})

    def seasons(self, threads: int | None) -> Ints:
        """Return each series' season length if it needs seasonal means, else 1."""
        natural = self.panel.calendar.seasons[:, 0]
        usable = (natural > 1) & (natural <= _LONGEST_SEASON) & (natural % 1 == 0)
        candidates = np.where(usable, natural, 1).astype(np.int64)

        def test(sample: Sample) -> Measures:
            seasonal = sample.season_length > 1 and has_season(sample, max(self.lags, 1))
            return {"season": np.where(seasonal, np.full(len(sample), sample.season_length), 1)}

        return self._each(test, candidates, threads)["season"] if usable.any() else candidates

    def measure(self, threads: int | None) -> Measures:
        """Fit every model to every series."""
        return self._each(self._measure, self.seasons(threads), threads)

    def partial_effects(self, series: int, season: int) -> tuple[Sample, Floats]:
        """Return one series' variables, and what is left of y once all but the impact is out."""
        sample = self._sample(np.array([series]), season)
        with np.errstate(all="ignore"):
            if self.lags:
                fit = fit_lagged(sample, self.lags)
            else:
                fit = choose_static(sample, persistence(sample)[0]).fit()
        return sample, fit.residuals + fit.coef[0, UP:] @ sample.moves

    def _sample(self, series: Ints, season: int) -> Sample:
        return Sample.of(self.panel, series, [self.driver, *self.controls], self.is_level, season)

    def _each(
        self, work: Callable[[Sample], Measures], seasons: Ints, threads: int | None
    ) -> Measures:
        """Run `work` on batches that share a season; join its arrays in the panel's order."""
        # However short a series is, it takes a square array with a row for each variable.
        costs = self.panel.lengths + 5 * len(self.controls) + 2 * self.lags
        groups = (np.flatnonzero(seasons == season) for season in np.unique(seasons))
        batches = [group[piece] for group in groups for piece in split(costs[group], threads)]

        def run(series: Ints) -> Measures:
            with np.errstate(all="ignore"):  # A series that cannot be fitted gives NaN.
                return work(self._sample(series, int(seasons[series[0]])))

        order = np.argsort(np.concatenate(batches))
        parts = run_pieces(run, batches, threads)
        return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

    def _measure(self, sample: Sample) -> Measures:
        permanent, has_effect = persistence(sample)
        static = choose_static(sample, permanent)
        fits = {n: fit_lagged(sample, n) if n else static.fit() for n in self.lag_counts}
        deciding, unlagged = fits[self.lags], fits[0]
        if self.lags:
            symmetric = fit_lagged(sample, self.lags, symmetric=True)
            response = responses(deciding, self.lags, max(self.lags, _RESPONSE_PERIODS))
            final = long_run(deciding, len(sample.controls))
        else:
            symmetric, response = static.fit(symmetric=True), _impact(deciding)[:, None]
            final = dict.fromkeys(LONG_RUN, np.full(len(sample), np.nan))
        hinges = [deciding.term(UP), deciding.term(DOWN), deciding.gap(UP, DOWN)]
        controls = [unlagged.term(len(sample.fixed) + j) for j in range(len(sample.controls))]
        tests = p_values(np.stack(hinges))
        has_effect |= (tests < SIGNIFICANCE).any(axis=0)
        used, fitted = ~np.isnan(deciding.residuals), ~np.isnan(unlagged.freedom)
        found = final | {
            "effects": np.stack(
                [*static.intercept_and_trend(unlagged), *hinges, symmetric.term(-1)], axis=1
            ),
            "controls": np.reshape(controls, (-1, *hinges[0].shape)).swapaxes(0, 1),
            "response": response,
            "by_lags": np.stack([_impact(fit) for fit in fits.values()], axis=1),
            "p": tests[-1],
            "freedom": deciding.freedom,
            "asymmetric": tests[-1] < SIGNIFICANCE,
            "persistence": np.where(
                has_effect & fitted, np.where(permanent, "permanent", "temporary"), ""
            ),
            "lags": np.full(len(sample), self.lags),
            "season_length": np.full(len(sample), sample.season_length),
            "errors": np.where(fitted, np.take(ERROR_MODELS, static.errors), ""),
            "n_rows": run_sums(used, sample.offsets).astype(np.int64),
        }
        # The moves that the test saw are counted, and all of them are averaged.
        for way, hinge in zip(("rise", "fall"), sample.moves, strict=True):
            moved = (np.abs(hinge) > 0) & ~np.isnan(sample.dy)
            found[f"n_{way}s"] = run_sums(moved & used, sample.offsets).astype(np.int64)
            found[f"mean_{way}"] = run_means(np.where(moved, hinge, np.nan), sample.offsets)
            found[f"mean_after_{way}"] = run_means(
                np.where(moved, sample.dy, np.nan), sample.offsets
            )
        return found


def _impact(fit: Regression) -> Floats:
    return np.column_stack([fit.term(UP)[:, 0], fit.term(DOWN)[:, 0], fit.gap(UP, DOWN)])
