"""What a search's choice of differences rested on, kept with the fit and put into words."""

import math

import numpy as np

from steadycast.arrays import Bools, Floats, Ints
from steadycast.models.arima.differencing import (
    CLEAR_RETURN,
    DICKEY_FULLER_1_PERCENT,
    KPSS_5_PERCENT,
    STRONG_SEASON,
)
from steadycast.models.arima.dynamics import ArimaDynamics
from steadycast.models.dynamics import Dynamics

# What decided the number of ordinary differences.
TESTS, LIKELIHOOD, SHORT_CYCLE, LEVELLED_OFF, SETTING, PLAIN = range(6)
_REASONS = {
    TESTS: "by the KPSS test, repeated after each difference",
    SHORT_CYCLE: "since the seasonal difference of a short cycle already follows the level",
    LEVELLED_OFF: "and without drift, since the series came a long way and has levelled off",
    SETTING: "as asked",
    PLAIN: "since the series is too short or too regular for models to be compared",
}


def grounds(
    rule: Ints | int,
    strength: Floats | float = np.nan,
    kpss: Floats | float = np.nan,
    dickey_fuller: Floats | float = np.nan,
    margin: Floats | float = np.nan,
) -> Floats:
    """Return a row for each window. `margin` is the winner's lead over the other side's best."""
    return np.column_stack(np.broadcast_arrays(rule, strength, kpss, dickey_fuller, margin))


def lead(scores: Floats) -> Floats:
    """Return the gap between the score without a difference and the best with, given each d's."""
    with np.errstate(invalid="ignore"):
        return np.abs(scores[0] - scores[1:].min(axis=0))


def is_chosen(dynamics: ArimaDynamics) -> Bools:
    """Tell which windows' differences were chosen from their own values."""
    if dynamics.grounds is None:
        return np.zeros(len(dynamics.failure), dtype=bool)
    return dynamics.grounds[:, 0] != SETTING


def has_plateau(dynamics: Dynamics) -> Bools:
    """Tell where the search found that the series has levelled off."""
    if isinstance(dynamics, ArimaDynamics) and dynamics.grounds is not None:
        return dynamics.grounds[:, 0] == LEVELLED_OFF
    return np.zeros(len(dynamics.failure), dtype=bool)


def why_differenced(dynamics: ArimaDynamics) -> list[str]:
    """Word why the first window was differenced, or was not."""
    if dynamics.grounds is None:
        return []
    rule, strength, kpss, dickey_fuller, margin = dynamics.grounds[0].tolist()
    d, seasonal_d, _ = dynamics.forms[0].tolist()
    done = ("Not differenced", "Differenced once", "Differenced twice", "Differenced 3 times")[d]
    lines = []
    if strength > 0:
        lines.append(
            f"{'One' if seasonal_d else 'No'} seasonal difference: the season's strength is "
            f"{strength:.2f}, and one is taken above {STRONG_SEASON}."
        )
    done += " beyond that" * bool(lines and seasonal_d)
    if rule == LIKELIHOOD:
        trend = "" if math.isnan(dynamics.trend[0]) else "a trend with "
        winner, rival = ("it", "without") if d else (f"{trend}stationary errors", "with")
        lead = f" by {margin:.1f} in penalised -2 log L" if math.isfinite(margin) else ""
        lines.append(f"{done}: {winner} beat the best model {rival} a difference{lead}.")
    else:
        lines.append(f"{done}, {_REASONS[rule]}.")
    if not math.isnan(kpss):
        lines.append(f"KPSS is {kpss:.2f}; above {KPSS_5_PERCENT} it rejects a steady level at 5%.")
    if not math.isnan(dickey_fuller):
        lines.append(
            f"Dickey-Fuller about a line is {dickey_fuller:.2f}; below {DICKEY_FULLER_1_PERCENT} "
            f"it rejects a random walk at 1%, and below {CLEAR_RETURN:g} a clear trend is tried."
        )
    return lines
