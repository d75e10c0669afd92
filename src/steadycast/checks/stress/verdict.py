"""The stress test in words."""

import math

import polars as pl

from steadycast.checks.members import member_of, predicts_rows
from steadycast.checks.stress.shaking import Shocking, shifts_by_forecasts
from steadycast.core.forecaster import Can
from steadycast.evaluation.thresholds import TIE
from steadycast.models.model import Model
from steadycast.wording import Row, count, listing, number, p_value, percent

MEASURES = ("coef_shift", "structure_kept", "spurious_terms", "error_ratio")
# Beyond these, a fit counts as thrown: a fifth of its response, or its structure half of the time.
_MOST_SHIFT, _LEAST_KEPT = 0.2, 0.5


def _thrown(model: Model) -> pl.Expr:
    moved = (pl.col("coef_shift") > _MOST_SHIFT) | (pl.col("error_ratio") > TIE)
    if not member_of(model):  # One member's structure says little of a blend.
        moved |= pl.col("structure_kept") < _LEAST_KEPT
    return moved.fill_null(False)


def opening(shocking: Shocking) -> str:
    least = " (one at least)" if shocking.share else ""
    return (
        f"Shocks of {number(shocking.sd)} standard deviations were added to "
        f"{number(100 * shocking.share)}% of the values{least}, in "
        f"{count(shocking.repeats, 'copy', 'copies')} of the data."
    )


ASK = "Ask for the table `cleaning` to tell where cleaning the data is worth it."
CONSTANT = "Nothing was tested: the series never changes, so shocks in proportion to it are zero."


def caveats(model: Model, lost: int, constant: int, n_series: int) -> tuple[str, ...]:
    """Say what was skipped: for the model, for fits that failed, and for constant series."""
    notes = list(model.notes)
    if not predicts_rows(model.parametric):
        notes.append(
            f"{model.name} shows no coefficients, so coef_shift is the shift of its forecasts, "
            "over their RMSE, and its structure was not compared."
        )
    elif member := member_of(model):
        notes.append(
            "coef_shift is the shift of the blend's forecasts, over their RMSE. The structure and "
            f"the terms are those of its {member} member alone."
        )
    if Can.VARIANTS not in model.can:
        notes.append(f"{model.name} was run only as it is, so cleaning was not tried.")
    if lost:
        notes.append(f"Left out {count(lost, 'shocked fit')} that failed.")
    if constant and n_series > 1:
        notes.append(
            f"Shocks are zero in {count(constant, 'constant series')}, which prove nothing."
        )
    return tuple(notes)


def series_verdict(model: Model, summary: pl.DataFrame) -> list[str]:
    """Word the result for one series, given its rows of the summary."""
    lines = []
    for row in summary.with_columns(_thrown(model).alias("<thrown>")).to_dicts():
        if all(row[name] is None for name in MEASURES):
            lines.append(f"{_way(row)} could not be measured on any shocked copy.")
            continue
        outcome = "is thrown off" if row["<thrown>"] else "holds"
        if row["<thrown>"] and (row["error_ratio"] or math.inf) <= TIE:
            outcome = "changes its mind, at little cost in accuracy"
        lines.append(f"{_way(row)} {outcome}: {_effects(model, row)}.")
    return lines


def panel_verdict(model: Model, summary: pl.DataFrame) -> list[str]:
    """Word the result for many series."""
    lines = []
    for own in summary.partition_by("robust", maintain_order=True):
        thrown = own.filter(_thrown(model)).height
        median = own.select(MEASURES).median().row(0, named=True)
        lines.append(
            f"{_way(own.row(0, named=True))} is thrown off in {thrown:,} of "
            f"{count(own.height, 'series')}. At the median, {_effects(model, median)}."
        )
    return lines


def panel_cleaning(cleaning: pl.DataFrame) -> str:
    answers = cleaning.filter(pl.col("data") == "raw")["worth_cleaning"]
    yes, no, unclear = ((answers == answer).sum() for answer in ("yes", "no", "unclear"))
    doubt = f"; in {unclear:,} the replay cannot tell" if unclear else ""
    return (
        f"Cleaning the data's own shocks is worth it in {count(int(yes), 'series')} and not in "
        f"{no:,}{doubt}."
    )


def _way(row: Row) -> str:
    return f"{'Robust' if row['robust'] else 'Plain'} {row['model']}"


def _effects(model: Model, row: Row) -> str:
    effects = [f"its coefficients shift by {number(row['coef_shift'], 2)}"]
    if shifts_by_forecasts(model):
        effects = [f"its forecasts shift by {percent(row['coef_shift'])} of their RMSE"]
    if row["error_ratio"] is not None:
        effects.append(f"its errors are {row['error_ratio']:,.2f} times as large")
    if row["structure_kept"] is not None:
        member, spurious = member_of(model), number(row["spurious_terms"], 2)
        effects.append(
            f"{f'its {member} member' if member else 'it'} keeps its structure "
            f"{percent(row['structure_kept'])} of the time, with {spurious} spurious "
            f"{'term' if spurious == '1' else 'terms'}"
        )
    return listing(effects)


def series_cleaning(cleaning: pl.DataFrame) -> str:
    if cleaning.is_empty():
        return "The series is too short to tell whether cleaning it is worth it."
    raw, cleaned = cleaning.to_dicts()
    if not raw["n_shocks"]:
        return "Cleaning this series is not worth it: no shock was found in the data itself."
    answer = {
        "yes": "Cleaning this series is worth it",
        "no": "Cleaning this series is not worth it",
        "unclear": "It is unclear whether cleaning this series is worth it",
    }[raw["worth_cleaning"]]
    return (
        f"{answer}: it has {count(raw['n_shocks'], 'shock')} of its own, and in a replay robust "
        f"fitting takes the mean absolute error from {number(raw['mae'])} to "
        f"{number(cleaned['mae'])} ({p_value(raw['p'])} for a gain)."
    )
