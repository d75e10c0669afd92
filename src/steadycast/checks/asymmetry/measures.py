"""Every number of the asymmetry check, for a whole panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from steadycast.arrays import Floats, Ints, run_means, run_sums
from steadycast.checks.asymmetry.lagged import DOWN, UP, fit_lagged, has_season, long_run, responses
from steadycast.checks.asymmetry.persistence import persistence
from steadycast.checks.asymmetry.sample import Sample
from steadycast.checks.asymmetry.static import choose_static
from steadycast.checks.regression import Regression, p_values
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.parallel import run_pieces, split

if TYPE_CHECKING:
    from steadycast.core.panel import Panel

DEFAULT_LAGS = 3
TERMS = ("intercept", "trend", "up", "down", "difference", "symmetric")
# The response is followed this far, to show where it settles.
_RESPONSE_PERIODS = 12
_LONGEST_SEASON = 24


class Measures(NamedTuple):
    """Arrays with one entry for each series. A triple is (estimate, se, degrees of freedom)."""

    effects: Floats  # (term, triple)
    controls: Floats  # (control, triple)
    response: Floats  # (period, up + down + the triple of their difference)
    by_lags: Floats  # (lag count, the same on impact)
    long_run: Floats  # up, down, p
    permanent: Floats  # 1 or 0; NaN without an effect to judge
    errors: Floats  # an index into ERROR_MODELS
    rows: Floats  # in the deciding regression
    freedom: Floats  # of that regression; NaN if too little
    moves: Floats  # (rise or fall, count + mean move + mean change in y)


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

        def test(sample: Sample) -> list[np.ndarray]:
            if sample.season_length == 1:
                return [np.zeros(len(sample), dtype=bool)]
            return [has_season(sample, max(self.lags, 1))]

        if not usable.any():
            return candidates
        return np.where(self._each(test, candidates, threads)[0], candidates, 1)

    def measure(self, seasons: Ints, threads: int | None) -> Measures:
        """Fit every model to every series."""
        return Measures(*self._each(self._measure, seasons, threads))

    def partial_effects(self, series: int, season: int) -> tuple[Sample, Floats]:
        """Return one series' variables, and what is left of y once all but the impact is out."""
        sample = self._sample(np.array([series]), season)
        with np.errstate(all="ignore"):
            if self.lags:
                fit = fit_lagged(sample, self.lags)
            else:
                fit = choose_static(sample, persistence(sample)[0]).fit()
        return sample, fit.residuals + fit.coef[0, UP] * sample.up + fit.coef[0, DOWN] * sample.down

    def _sample(self, series: Ints, season: int) -> Sample:
        return Sample.of(self.panel, series, [self.driver, *self.controls], self.is_level, season)

    def _each(
        self, work: Callable[[Sample], Sequence[np.ndarray]], seasons: Ints, threads: int | None
    ) -> list[np.ndarray]:
        """Run `work` on batches that share a season; join its arrays in the panel's order."""
        # However short a series is, it takes a square array with a row for each variable.
        costs = self.panel.lengths + 5 * len(self.controls) + 2 * self.lags
        groups = (np.flatnonzero(seasons == season) for season in np.unique(seasons))
        batches = [group[piece] for group in groups for piece in split(costs[group], threads)]

        def run(series: Ints) -> Sequence[np.ndarray]:
            with np.errstate(all="ignore"):  # A series that cannot be fitted gives NaN.
                return work(self._sample(series, int(seasons[series[0]])))

        order = np.argsort(np.concatenate(batches))
        parts = zip(*run_pieces(run, batches, threads), strict=True)
        return [np.concatenate(part)[order] for part in parts]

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
            symmetric = static.fit(symmetric=True)
            response = _impact(deciding)[:, None]
            final = np.full((len(sample), 3), np.nan)
        hinges = [deciding.term(UP), deciding.term(DOWN), deciding.gap(UP, DOWN)]
        effects = [*static.intercept_and_trend(unlagged), *hinges, symmetric.term(-1)]
        controls = [unlagged.term(len(sample.fixed) + j) for j in range(len(sample.controls))]
        has_effect |= (p_values(np.stack(hinges)) < SIGNIFICANCE).any(axis=0)
        used = ~np.isnan(deciding.residuals)
        return Measures(
            effects=np.stack(effects, axis=1),
            controls=np.reshape(controls, (-1, len(sample), 3)).swapaxes(0, 1),
            response=response,
            by_lags=np.stack([_impact(fit) for fit in fits.values()], axis=1),
            long_run=final,
            permanent=np.where(has_effect & ~np.isnan(unlagged.freedom), permanent, np.nan),
            errors=np.where(np.isnan(unlagged.freedom), np.nan, static.errors),
            rows=run_sums(used, sample.offsets),
            freedom=deciding.freedom,
            moves=np.stack([_moves(sample, move, used) for move in (sample.up, sample.down)], 1),
        )


def _impact(fit: Regression) -> Floats:
    return np.column_stack([fit.term(UP)[:, 0], fit.term(DOWN)[:, 0], fit.gap(UP, DOWN)])


def _moves(sample: Sample, hinge: Floats, used: np.ndarray) -> Floats:
    """Count the moves that the test saw; average all of them, and the changes in y beside them."""
    moved = (np.abs(hinge) > 0) & ~np.isnan(sample.dy)
    means = [run_means(np.where(moved, v, np.nan), sample.offsets) for v in (hinge, sample.dy)]
    return np.column_stack([run_sums(moved & used, sample.offsets), *means])
