"""Running means along the last axis. Gaps are NaN, and count for nothing."""

import numpy as np

from steadycast.arrays import Floats, Ints, equal_runs, places, zeroed
from steadycast.kernels.fading import fading_means

PRIOR_ROWS = 4.0  # what the peers' spread or loadings count for, beside a series' own rows
TINY = 1e-12  # keeps a variance above zero


def earlier_mean(values: np.ndarray, decay: float, offsets: Ints | None = None) -> Floats:
    """Return the fading mean of the earlier values: of each run, if `offsets` cut the axis up."""
    flat, width = np.ascontiguousarray(values, np.float64).ravel(), values.shape[-1]
    starts = np.arange(0, len(flat), width)
    if offsets is not None:
        starts = (starts[:, None] + offsets[:-1]).ravel()
    means = np.empty_like(flat)
    fading_means(flat, np.append(starts, len(flat)), np.full(len(starts), decay), means)
    return means.reshape(values.shape)


def levels(values: Floats, decay: float) -> Floats:
    """Return the fading mean before each value, and after the last."""
    return earlier_mean(np.concatenate([values, values[..., :1]], axis=-1), decay)


def deviations(values: Floats, decay: float, offsets: Ints | None = None, lag: int = 1) -> Floats:
    """Return each value less the fading mean of those a multiple of `lag` places before it."""
    if lag == 1:
        return values - earlier_mean(values, decay, offsets)
    lengths = np.array(values.shape[-1:]) if offsets is None else np.diff(offsets)
    phases = np.arange(len(lengths)).repeat(lengths) * lag + places(lengths) % lag
    order, found = np.argsort(phases, kind="stable"), np.empty(values.shape)
    found[..., order] = deviations(values.take(order, axis=-1), decay, equal_runs(phases[order]))
    return found


def running_sums(values: np.ndarray, offsets: Ints) -> Floats:
    """Sum each run up to each place. Unlike one long sum, it leaves no rounding to the next run."""
    return zeroed(earlier_mean(values, 1.0, offsets)) * places(np.diff(offsets)) + values


def mean(values: Floats, default: float = 0.0) -> Floats:
    count = np.count_nonzero(~np.isnan(values), axis=-1)
    return np.where(count > 0, zeroed(values).sum(axis=-1) / np.maximum(count, 1), default)


def median(values: Floats) -> Floats:
    """Return the median along the last axis, which it keeps."""
    last = np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True) - 1
    middle = np.concatenate([last // 2, (last + 1) // 2], axis=-1)
    return np.take_along_axis(np.sort(values), middle, axis=-1).mean(axis=-1, keepdims=True)


def by_phase(values: Floats, period: int) -> Floats:
    """Return (windows, period, turns) values. The date after the last has the first phase."""
    padding = np.full((len(values), -values.shape[1] % period), np.nan)
    return np.hstack([padding, values]).reshape(len(values), -1, period).swapaxes(1, 2)


def centred_mean(values: Floats, span: int) -> Floats:
    """Return the mean of the `span` places around each, or at the ends of the nearest so many."""
    width = values.shape[-1]
    low = (np.arange(width) - span // 2).clip(0, max(width - span, 0))
    sums = np.zeros((2, *values.shape[:-1], width + 1))
    np.cumsum([zeroed(values), ~np.isnan(values)], axis=-1, out=sums[..., 1:])
    total, count = sums.take(np.minimum(low + span, width), axis=-1) - sums.take(low, axis=-1)
    return total / np.where(count > 0, count, np.nan)


def products(left: Floats, right: Floats) -> Floats:
    """Return (windows, a, b) sums of products of (windows, a, dates) and (windows, b, dates)."""
    return np.einsum("wat,wbt->wab", left, right)


def shrunk(squares: Floats, crosses: Floats, prior: Floats, precision: Floats) -> Floats:
    """Solve each window's normal equations, with a normal prior of this precision matrix."""
    pulled = crosses + (precision * prior[..., None, :]).sum(axis=-1)
    return np.linalg.solve(squares + precision, pulled[..., None])[..., 0]


def diagonal(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[-1])
