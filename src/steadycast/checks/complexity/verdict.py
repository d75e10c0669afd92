"""The complexity check in words."""

from math import sqrt

import polars as pl

from steadycast.checks.implied import FEW_POINTS, implication, little_shown
from steadycast.checks.members import member_of, predicts_rows
from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.models.model import Model
from steadycast.wording import Row, count, number


def series_verdict(row: Row) -> str:
    """Word the result for one series, given its row of the summary and of the details."""
    given = f" and {count(row['n_regressors'], 'regressor')}" if row["n_regressors"] else ""
    fit = f"{row['structure']}, fitted to the first {count(row['n_train'], 'row')}{given},"
    if row["mse_in"] is None:
        return (
            f"{row['structure']} shows no errors within its sample, so its parameters cannot be "
            f"counted. From {count(row['n_out'], 'origin')} after the first "
            f"{count(row['n_train'], 'row')}, its one-step RMSE is {number(sqrt(row['mse_out']))}."
        )
    if row["k_implied"] is None:
        return f"{fit} leaves no error there, so the growth of its errors implies no count."
    sentences = [
        f"{fit} has {number(row['mse_out'] / row['mse_in'])} times the mean squared error on the "
        f"next {row['n_out']:,}. {implication(row, 'rows', _cause(row))}",
    ]
    if row["dredged"] == "yes":
        sentences.append("Try a smaller model.")
    if row["k_effective_se"] is not None:
        sentences.append(
            f"With its search counted, the model uses {row['k_effective']:.1f} degrees of freedom "
            f"(standard error {row['k_effective_se']:.1f})."
        )
    if row["too_many_regressors"]:
        sentences += crowding(row["n_regressors"], row["n_train"], row["regressor_gain"])
    return " ".join(sentences)


def crowding(regressors: int, rows: int, gain: float | None) -> tuple[str, str]:
    """Word a finding of too many regressors, and what to do."""
    fact = f"{count(regressors, 'regressor')} are too many for {rows:,} rows"
    if gain is not None and gain <= 0:
        fact += ", and the model forecasts the later rows no worse without them"
    return f"{fact}.", "Keep the few that you have a reason to expect."


def panel_verdict(summary: pl.DataFrame, details: pl.DataFrame) -> str:
    """Word the result for many series."""
    if not summary["mse_in"].count():
        return "The model shows no errors within its sample, so its parameters cannot be counted."
    yes, no = (int((summary["dredged"] == call).sum()) for call in ("yes", "no"))
    total = summary.height
    sentences = [
        f"The fit looks dredged in {yes:,} of {count(total, 'series')}, where chance alone gives "
        f"up to 5%. The result is inconclusive in {total - yes - no:,}, and a hidden search is "
        f"unlikely in {no:,}."
    ]
    if grew := int((details["errors_grew"] & (summary["dredged"] != "yes")).sum()):
        sentences.append(f"In {grew:,}, errors grew for a reason other than a search.")
    reported, effective = summary.select("k_reported", "k_effective").mean().row(0)
    if effective is not None and details["searched"].any():
        sentences.append(
            f"On average the model reports {reported:.1f} parameters, and with its search counted "
            f"uses {effective:.1f}."
        )
    if crowded := int(details["too_many_regressors"].sum()):
        sentences.append(f"There are too many regressors for the rows of {crowded:,} series.")
    if few := int((summary["n_train"] < FEW_POINTS).sum()):
        sentences.append(
            f"In {count(few, 'series')} the fit has under {FEW_POINTS} rows. {little_shown('rows')}"
        )
    return " ".join(sentences)


def caveats(model: Model, details: pl.DataFrame) -> tuple[str, ...]:
    """Say what a reader of the figures should know."""
    notes = list(model.notes)
    if not predicts_rows(model):
        notes.append(f"{model.name} has no residuals, so every count and the test were skipped.")
    elif member_of(model):
        notes.append("A blend reports its members' parameters, each counted at its weight.")
    if transformed := details["transform"].count():
        where = "" if details.height == 1 else f" for {count(transformed, 'series')}"
        notes.append(f"Errors are measured on the model's log or Box-Cox scale{where}.")
    return tuple(notes)


def _cause(row: Row) -> str:
    """Say what stands in the place of a test, or why errors grew if no search is to blame."""
    if row["k_reported"] is None:
        return "The model reports no count to hold that against."
    if row["dredged"] == "yes" or not row["errors_grew"]:
        return ""
    cause = "nothing was searched, so the series itself changed"
    if row["beyond_search"]:
        cause = "a search this small cannot be the cause: the series itself changed"
    elif row["p"] >= SIGNIFICANCE:
        cause = "so did a naive forecast's: the series became harder to forecast"
    return f"The errors grew more than the {row['k_reported']:,} reported can explain, but {cause}."
