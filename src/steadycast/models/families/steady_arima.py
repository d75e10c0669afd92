"""An automatic ARIMA that changes its mind only for good reason."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from steadycast.arrays import Bools, Floats, Ints, among, run_means, run_sums
from steadycast.core.batch import Batch
from steadycast.core.forecaster import Can
from steadycast.kernels.arma import AR, CONSTANT, MA, REGRESSORS, SAR, SMA
from steadycast.kernels.task import MIXED, SKIP
from steadycast.models.arima import differencing
from steadycast.models.arima.automatic import MOVES, ROOT_MARGIN, automatic_plan, room_for
from steadycast.models.arima.dynamics import MAX_ORDER, ArimaDynamics
from steadycast.models.arima.family import ArimaFamily
from steadycast.models.arima.grounds import (
    LEVELLED_OFF,
    LIKELIHOOD,
    PLAIN,
    SHORT_CYCLE,
    grounds,
    lead,
)
from steadycast.models.arima.held import less_first_estimate
from steadycast.models.arima.screening import ENOUGH_ROWS, rank_roughly
from steadycast.models.arima.search import Found, Plan, Route, better
from steadycast.models.arima.selection import idle_regressors
from steadycast.models.dynamics import Dynamics
from steadycast.models.stages.transforms import Scale
from steadycast.settings import check_choice, check_count

# The prices below are in units of -2 log L. They were chosen on M3 and on simulated series.
# Once a series is differenced, smoothing (MA) and drift hold up out of sample far better than
# extrapolated momentum (AR), so they pay only this share of the BIC price.
_MA_SHARE, _SEASONAL_MA_SHARE = 0.5, 0.3
_SEASONAL_MA_DISCOUNT = 2.0
_MOMENTUM_PRICE = 3.0
_MOMENTUM_MARGIN = 1.1  # AR roots nearer the unit circle than this make forecasts run away
_MIXED_PRICE = 4.0  # for each AR and MA pair, which can cancel and so come and go
# Going without a difference pays this for each unit of KPSS above its 5% point, within limits.
_KPSS_PRICE, _MOST_CREDIT, _MOST_DOUBT = 20.0, 3.0, 10.0
_UNEVEN_CREDIT = 6.0
_ONE_BURST = 2.0  # an unevenness that puts over 85% of the changes' variance in one quarter
# A line is carried on for ever, and real ones bend, so it pays this many times the BIC price.
_TREND_SHARE, _ROWS_FOR_TREND = 2.0, 30
_CLEAR_PULL = 20.0  # rows * (1 - the sum of the AR coefficients): Dickey and Fuller's 1% point
_ROWS_FOR_TWO = 50  # before a second difference
_ROWS_TO_SPARE = 50
_MOVES = MOVES[np.abs(MOVES).sum(axis=1) == 1]  # Moving two orders at once gains nothing here.
_SEEDS = [(0, 0, 0, 0, 0), (0, 0, 0, 0, 1), (0, 1, 0, 1, 1), (1, 0, 1, 0, 1), (1, 1, 1, 1, 1)]


@dataclass(frozen=True, kw_only=True)
class SteadyARIMA(ArimaFamily):
    """A robust automatic ARIMA that prefers the models that hold.

    It fits around shocks and closures, picks its transform and its floor,
    prices coefficients by BIC, leaves out regressors
    that earn no place, models long and multiple seasons with Fourier terms, and widens its
    intervals for what the fit cannot know. See `Model` for the shared settings.

    Parameters
    ----------
    select_regressors : bool
        Leave out named regressors that do not pay their BIC price. They are always reported.
    max_p, max_q, max_P, max_Q : int
    regression : "errors" or "equation"
        As for `ARIMA`.

    Examples
    --------
    >>> import numpy as np, steadycast as sc
    >>> y = np.random.default_rng(0).normal(size=300)
    >>> y[150] += 12
    >>> sc.SteadyARIMA().fit(y).order, sc.fit(y).shocks["kind"].to_list()
    ((0, 0, 0), ['pulse'])
    """

    name: ClassVar = "steady-arima"
    can: ClassVar = ArimaFamily.can | Can.SEARCH
    longest_season: ClassVar = 24
    calibrated: ClassVar = True
    starts_at_once: ClassVar = True
    exact: ClassVar = False

    robust: bool = True
    calendar: bool = True
    transform: Scale = "auto"
    lower: float | Literal["auto"] | None = "auto"
    upper: float | Literal["auto"] | None = "auto"
    select_regressors: bool = True
    max_p: int = 5
    max_q: int = 5
    max_P: int = 2
    max_Q: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("select_regressors", self.select_regressors, (False, True))
        for name, most in (("max_p", MAX_ORDER), ("max_q", MAX_ORDER), ("max_P", 5), ("max_Q", 5)):
            check_count(name, getattr(self, name), 0, most)

    def estimate(self, batch: Batch, like: Dynamics | None = None) -> ArimaDynamics:
        dynamics = super().estimate(batch, like)
        new = np.flatnonzero(batch.observed == 1)
        return (
            dynamics.put(new, _around(batch.take(new), dynamics.take(new)))
            if len(new)
            else dynamics
        )

    def find(self, batch: Batch) -> Found:
        # Searches on parts of the batch are merged, so all must lay out coefficients alike.
        widths = room_for(batch, (self.max_p, self.max_q, self.max_P, self.max_Q))
        found = self._search(batch, widths)
        if not (self.select_regressors and batch.regressors):
            return found
        idle = idle_regressors(found, batch.regressors)
        again = np.flatnonzero(idle.any(axis=1))
        if not len(again):
            return found
        fewer = batch.take(again)
        fewer = fewer.but(x=fewer.x * fewer.spread(~idle[again]))
        # In a long window, so weak a regressor has had no say in the orders.
        long = _has_rows_to_spare(fewer)
        if len(these := np.flatnonzero(long)):
            like = found.dynamics.take(again[these])
            like.block(REGRESSORS)[idle[again[these]]] = 0.0
            found = found.put(again[these], self.refit(fewer.take(these), like))
        if len(these := np.flatnonzero(~long)):
            found = found.put(again[these], self._search(fewer.take(these), widths))
        return found

    def _search(self, whole: Batch, widths: tuple[int, ...]) -> Found:
        """Search with one difference, and let a mean or a trend, and two, challenge the winner."""
        held = _has_rows_to_spare(whole) & (self.regression == "errors")
        ranked, batch = less_first_estimate(whole, held), whole.latest(ENOUGH_ROWS)
        tested = differencing.series_to_test(batch)
        strength = differencing.strength_of_season(batch, tested)
        strength = np.maximum(strength, differencing.early_strength(batch))
        seasonal_d = (strength > differencing.STRONG_SEASON).astype(np.int64)
        kpss = differencing.kpss_statistics(tested, seasonal_d, 2)
        rows = batch.observed - seasonal_d * batch.season
        # Likelihoods say nothing about a tiny series, or one that differencing makes constant.
        plain = (np.isnan(kpss[:, -1]) & (rows > 4)) | (rows < 4)
        capped = (seasonal_d > 0) & among(batch.season, differencing.SHORT_CYCLES) & ~plain
        usual = np.where(plain, differencing.differences(kpss, rows), ~capped)
        # On a plateau, or after a decline, the way there says nothing about the way on.
        level = differencing.has_levelled_off(tested) & ~plain
        open_ = ~plain & ~capped & ~level
        twice = open_ & (rows >= _ROWS_FOR_TWO) & (kpss[:, 1] > differencing.KPSS_5_PERCENT)
        # A slope that has only just appeared, as at a launch, is no slope that wanders.
        if twice.any():
            twice[twice] = differencing.unevenness(tested.take(np.flatnonzero(twice))) < _ONE_BURST

        doubt = _doubt(kpss[:, 0], seasonal_d)
        # One late sale among zeros is no new level.
        mostly_zero = 2 * run_sums(batch.y == 0, batch.offsets) > batch.observed
        doubt[mostly_zero & (kpss[:, 0] < differencing.KPSS_5_PERCENT)] = -_MOST_DOUBT
        # Where the values keep coming back to a sloping line, that line stands in for the mean.
        lines, price = differencing.fit_lines(tested), _TREND_SHARE * np.log(np.maximum(rows, 2))
        sloping = (lines.dickey_fuller < differencing.CLEAR_RETURN) & (lines.gain > price)
        sloping &= open_ & (seasonal_d == 0) & (rows >= _ROWS_FOR_TREND) & ~mostly_zero
        sloping &= self.regression == "errors"
        trend = np.where(sloping, lines.slope, np.nan)
        if len(windows := np.flatnonzero(sloping)):
            about = differencing.kpss_about_lines(tested.take(windows), trend[windows])
            doubt[windows] = _doubt(about, seasonal_d[windows]) + price[windows]
        most = _most_orders(tested, seasonal_d, level)

        def search(windows: Ints, d: Ints, slopes: Floats | None = None) -> Found:
            part = ranked.take(windows)
            part = part if slopes is None else differencing.detrended(part, slopes)
            plan = self._plan(part, d, seasonal_d[windows], widths)
            plan.forms[:, SKIP] = (usual + twice + seasonal_d * batch.season)[windows]
            plan.bounds[:, 1] = np.minimum(plan.bounds[:, 1], most[windows])
            plan.bounds[:, 1, CONSTANT] |= plan.bounds[:, 0, CONSTANT]
            # A stepwise walk can stall below a pure autoregression, so each one is a seed.
            ladder = [(p, 0, 0, 0, 1) for p in range(2, self.max_p + 1)]
            return rank_roughly(part, plan, Route(np.array(_SEEDS + ladder), _MOVES))

        found = search(np.arange(len(batch)), usual)
        scores = np.where(np.arange(3)[:, None] == 1, found.score, np.inf)  # by d
        if len(windows := np.flatnonzero(open_)):
            rival = search(windows, np.zeros_like(windows), trend[windows])
            rival.dynamics.trend[:] = trend[windows]
            # Memory and a changing variance both make the test surer than it should be. That is
            # allowed for only where the series clearly reverts.
            pull = rival.dynamics.ar_polynomial().cumsum(axis=1)[:, -1] * rows[windows]
            reverts = windows[(pull > _CLEAR_PULL) & (seasonal_d[windows] == 0) & ~sloping[windows]]
            if len(reverts := reverts[batch.lengths[reverts] >= differencing.LONG]):
                doubt[reverts] = np.minimum(doubt[reverts], _lenient_doubt(tested.take(reverts)))
            rival.score[:] += doubt[windows]
            scores[0, windows] = rival.score
            found = found.put(windows, better(found.take(windows), rival))
        if len(windows := np.flatnonzero(twice)):
            rival = search(windows, np.full_like(windows, 2))
            scores[2, windows] = rival.score
            found = found.put(windows, better(found.take(windows), rival))
        rule = np.full(len(batch), LIKELIHOOD)
        rule[level], rule[capped], rule[plain] = LEVELLED_OFF, SHORT_CYCLE, PLAIN
        tests = kpss[:, 0], np.where(seasonal_d, np.nan, lines.dickey_fuller)
        found.dynamics.estimated[held, found.dynamics.blocks[REGRESSORS] :] = True
        why = grounds(rule, strength, *tests, lead(scores))
        return self.refit(whole, found.on_grounds(why).dynamics)

    def _plan(self, batch: Batch, d: Ints, seasonal_d: Ints, widths: tuple[int, ...]) -> Plan:
        plan = automatic_plan(batch, d, seasonal_d, widths, self.regression == "equation")
        plan.bounds[:, 0, CONSTANT] = d + seasonal_d == 0
        bic = np.log(np.maximum(batch.observed - seasonal_d * batch.season - 1, 2))
        share = np.where(d, _MA_SHARE, 1)
        seasonal_share = np.where(seasonal_d, _SEASONAL_MA_SHARE, 1)
        prices = plan.penalties
        prices[:, AR], prices[:, SAR] = bic + _MOMENTUM_PRICE * (d > 0), bic
        prices[:, MA], prices[:, SMA] = bic * share, (bic - _SEASONAL_MA_DISCOUNT) * seasonal_share
        prices[:, CONSTANT], prices[:, MIXED] = (
            bic * np.minimum(share, seasonal_share),
            _MIXED_PRICE,
        )
        plan.radii[:] = ROOT_MARGIN
        short = (seasonal_d > 0) & among(batch.season, differencing.SHORT_CYCLES)
        # There an AR root near 1 stands in for the difference, and must not lose to a false drift.
        prices[short, CONSTANT], plan.radii[short, AR] = 2 * bic[short], 1.0
        # A seasonal MA root on the unit circle is a fixed seasonal pattern, which is a fine answer.
        plan.radii[d > 0, AR], plan.radii[:, SMA] = _MOMENTUM_MARGIN, 0.0
        return replace(plan, small_sample=True)


def _has_rows_to_spare(batch: Batch) -> Bools:
    """Tell where a first estimate of the regression is good enough to rank the orders."""
    return batch.observed >= _ROWS_TO_SPARE + 2 * batch.used_columns.sum(axis=1)


def _doubt(kpss: Floats, seasonal_d: Ints) -> Floats:
    """Return what going without a difference pays, given the KPSS statistic."""
    doubt = _KPSS_PRICE * (kpss - differencing.KPSS_5_PERCENT)
    return doubt.clip(-_MOST_CREDIT * (1 - seasonal_d), _MOST_DOUBT)


def _lenient_doubt(tested: Batch) -> Floats:
    doubt = _doubt(differencing.coarse_kpss(tested), np.zeros(len(tested), dtype=np.int64))
    credit = np.where(doubt < _MOST_DOUBT, _UNEVEN_CREDIT * differencing.unevenness(tested), 0.0)
    return np.fmin(doubt - credit, _MOST_DOUBT)


def _most_orders(tested: Batch, seasonal_d: Ints, simple: Bools) -> Ints:
    """Return (windows, 5) limits on the orders. A simple window only smooths level and season."""
    most = np.full((len(tested), CONSTANT + 1), MAX_ORDER)
    if simple.any():
        most[simple] = 0
        most[simple, MA] = differencing.is_jagged(tested, np.ones_like(seasonal_d))[simple]
        most[simple, SMA] = (seasonal_d * differencing.is_jagged(tested, tested.season))[simple]
    return most


def _around(batch: Batch, layout: ArimaDynamics) -> ArimaDynamics:
    """Return noise around each window's only value, with a spread of that value's size."""
    value, constant = run_means(batch.y, batch.offsets), layout.blocks[CONSTANT]
    estimated = np.broadcast_to(np.arange(layout.blocks[-1]) == constant, layout.coef.shape)
    return replace(
        layout,
        failure=np.full(len(batch), "", dtype=object),
        sigma2=np.where(value == 0, 1.0, value**2),
        loglik=np.full(len(batch), np.nan),
        n_used=batch.observed,
        n_params=batch.observed,
        forms=np.tile([0, 0, 1], (len(batch), 1)),
        orders=np.tile([0, 0, 0, 0, 1], (len(batch), 1)),
        coef=np.where(estimated, value[:, None], 0.0),
        estimated=estimated,
    )
