"""The number of parameters that someone else's published errors imply."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from steadycast.arrays import Floats
from steadycast.checks.implied_count import FEWEST_POINTS, implied_count, tail_factor
from steadycast.core.panel import as_floats
from steadycast.errors import InputError
from steadycast.result import Answer, Table
from steadycast.wording import Row, count, number, p_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 10**12
_COLUMNS = (
    dict.fromkeys(["n_train", "n_out"], pl.Int64)
    | dict.fromkeys(["k_reported", "mse_in", "mse_out"], pl.Float64)
    | dict.fromkeys(["k_implied", "k_lo", "k_hi", "p"], pl.Float64)
    | {"dredged": pl.String}
)
FEW_POINTS = 30  # With fewer, the verdict says how little they can show.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ImpliedParameters(Answer):
    """The result of `implied_parameters`.

    Attributes
    ----------
    k, lo, hi
        The implied number of parameters and its 95% interval.
    p
        The chance of errors growing this much had only `k_reported` parameters been estimated.
    dredged
        "yes", "no" or "inconclusive". Like `p`, it is None without `k_reported`.
    summary
        The figures given and the ones above, as a table of one row.
    """

    title = "Implied parameters"
    summary = Table()

    k: float
    lo: float
    hi: float
    p: float | None
    dredged: str | None

    def describe(self) -> str:
        row = self.table().row(0, named=True)
        ask = "" if self.dredged else "Give k_reported to test whether the fit used more."
        return (
            f"The mean squared error out of sample is {number(row['mse_out'] / row['mse_in'])} "
            f"times that on the {count(row['n_train'], 'point')} in it. "
            f"{implication(row, 'points', ask)}"
        )

    def plot(self) -> Figure:
        """Draw the implied count and its interval against the reported count."""
        from steadycast.checks.complexity.chart import implied_chart

        return implied_chart(self.table())


def implied_parameters(
    *,
    n: int | None = None,
    mse_in: float | None = None,
    mse_out: float | None = None,
    n_out: int | None = None,
    k_reported: float | None = None,
    residuals: ArrayLike | None = None,
    errors: ArrayLike | None = None,
) -> ImpliedParameters:
    """Tell how many parameters a fit really used, from how much its errors grew out of sample.

    Give either the figures `n`, `mse_in` and `mse_out`, or `residuals` and `errors`.

    Parameters
    ----------
    n
        The number of points that the model was fitted to.
    mse_in
        The sum of squared residuals divided by `n`, with no correction for degrees of freedom.
    mse_out
        The mean squared error of forecasts for points outside the sample.
    n_out
        The number of those forecasts. Without it `mse_out` is taken as exact.
    k_reported
        The number of coefficients that the model admits to, the variance not among them.
    residuals, errors
        The errors in and out of sample, in place of the figures. Missing values are skipped.
        They let the interval allow for heavy tails.

    Notes
    -----
    Solves Akaike's final prediction error, mse_out / mse_in = (n + k) / (n - k), for k.

    Examples
    --------
    >>> import steadycast as sc
    >>> found = sc.implied_parameters(n=30, mse_in=1.0, mse_out=9.0, n_out=30, k_reported=6)
    >>> found.k, found.dredged
    (24.0, 'yes')
    """
    notes, tails = [], 1.0
    if residuals is not None or errors is not None:
        if any(figure is not None for figure in (n, mse_in, mse_out, n_out)):
            raise InputError(
                "Give either n, mse_in and mse_out, or residuals and errors; not both."
            )
        inside, outside = _known("residuals", residuals), _known("errors", errors)
        n, n_out = len(inside), len(outside)
        mse_in, mse_out = float(np.mean(inside**2)), float(np.mean(outside**2))
        tails = tail_factor(inside, np.array([0, n]), outside, np.array([0, n_out]))[0]
    else:
        notes.append("From figures alone the errors are taken as Gaussian; heavy tails would widen "
                     "the interval.")  # fmt: skip
    n = _whole("n", n, FEWEST_POINTS)
    mse_in, mse_out = _figure("mse_in", mse_in), _figure("mse_out", mse_out)
    if mse_in == 0:
        raise InputError("mse_in is 0; it must be above 0. A perfect fit gives no ratio to judge.")
    if n_out is None:
        notes.append("Without n_out, mse_out is taken as exact, so the interval is too narrow.")
    else:
        n_out = _whole("n_out", n_out, 1)
    if k_reported is not None and _figure("k_reported", k_reported) > n - 2:
        raise InputError(f"k_reported is {k_reported}; on {n} points it can be at most {n - 2}.")

    reported = math.nan if k_reported is None else k_reported
    found = implied_count(n, mse_out / mse_in, n_out or math.inf, reported, tails)
    k, lo, hi = float(found.k[0]), float(found.lo[0]), float(found.hi[0])
    p, dredged = None if k_reported is None else float(found.p[0]), found.dredged[0]
    row = (n, n_out, k_reported, mse_in, mse_out, k, lo, hi, p, dredged)
    summary = pl.DataFrame([row], schema=_COLUMNS, orient="row")
    return ImpliedParameters(
        tables={"summary": summary}, notes=tuple(notes), k=k, lo=lo, hi=hi, p=p, dredged=dredged
    )


def _figure(name: str, value: object) -> float:
    if value is None:
        raise InputError(f"{name} is missing. Give n, mse_in and mse_out, or residuals and errors.")
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} is {value!r}; it must be a finite number, 0 or more.")
    return float(value)


def _whole(name: str, value: object, least: int) -> int:
    figure = _figure(name, value)
    if not figure.is_integer() or not least <= figure <= _MOST_POINTS:
        raise InputError(
            f"{name} is {value}; it must be a whole number from {least} to {_MOST_POINTS:.0e}."
        )
    return int(figure)


def _known(name: str, values: ArrayLike | None) -> Floats:
    if values is None:
        raise InputError(f"{name} is missing. Give both residuals and errors.")
    array = as_floats(values, name)
    if array.ndim != 1 or np.isnan(array).all():
        raise InputError(f"{name} must be one sequence of numbers, with at least one.")
    return array[~np.isnan(array)]


def implication(row: Row, noun: str, judgement: str = "") -> str:
    """Word a row of a summary: its count, and what that says of the reported one."""
    text = (
        f"That implies about {row['k_implied']:,.0f} parameters (95% interval {row['k_lo']:,.0f} "
        f"to {row['k_hi']:,.0f}). {judgement or _judgement(row)}"
    )
    return f"{text} {little_shown(noun)}" if row["n_train"] < FEW_POINTS else text


def little_shown(noun: str) -> str:
    return f"So few {noun} can show very little: read the interval, not its centre."


def _judgement(row: Row) -> str:
    reported, p = f"the {number(row['k_reported'])} reported", p_value(row["p"])
    if row["dredged"] == "yes":
        return (
            f"That is more than {reported} can explain ({p}): the fit looks dredged, unless the "
            "process itself changed after the sample."
        )
    if row["dredged"] != "no":
        return (
            f"The result is inconclusive: {reported} could explain it ({p}), but so could a search "
            "through half as many parameters as there are points."
        )
    agreement = f"That is consistent with {reported}"
    if row["k_reported"] > row["k_hi"]:
        agreement = f"The later points were easier to forecast than {reported} would suggest"
    return f"{agreement} ({p}): there is no sign of a hidden search."
