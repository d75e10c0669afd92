"""The complexity check in words."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from steadycast.checks.implied import no_excess
from steadycast.checks.members import member_of, predicts_rows
from steadycast.evaluation.significance import SIGNIFICANCE
from steadycast.models.model import Model
from steadycast.wording import Reason, count, number, p_value, percent

Row = Mapping[str, Any]

# With fewer rows than this behind the origin, the verdict says how little they can show.
_FEW_ROWS = 30
_TOO_FEW = "So few rows can show very little: read the interval, not its centre."


def series_verdict(row: Row) -> str:
    """Word the result for one series, given its row of the summary and of the details."""
    given = f" and {count(row['n_regressors'], 'regressor')}" if row["n_regressors"] else ""
    fit = f"{row['structure']}, fitted to the first {count(row['n_train'], 'row')}{given},"
    if row["mse_in"] is None:
        return (
            f"{row['structure']} shows no errors within its sample, so its parameters cannot be "
            f"counted. From {count(row['n_out'], 'origin')} after the first "
            f"{count(row['n_train'], 'row')}, its one-step RMSE is {number(row['mse_out'] ** 0.5)}."
        )
    if row["k_implied"] is None:
        return f"{fit} leaves no error there, so the growth of its errors implies no count."
    sentences = [
        f"{fit} has {number(row['mse_out'] / row['mse_in'])} times the mean squared error on the "
        f"next {row['n_out']:,}. That implies about {row['k_implied']:,.0f} parameters "
        f"(95% interval {row['k_lo']:,.0f} to {row['k_hi']:,.0f}).",
        _judgement(row),
    ]
    if row["k_effective_se"] is not None:
        sentences.append(
            f"With its search counted, the model uses {row['k_effective']:.1f} degrees of freedom "
            f"(standard error {row['k_effective_se']:.1f})."
        )
    if row["too_many_regressors"]:
        sentences.append(f"{crowding(row)}.")
    if row["n_train"] < _FEW_ROWS:
        sentences.append(_TOO_FEW)
    return " ".join(sentences)


def _judgement(row: Row) -> str:
    if row["k_reported"] is None:
        return "The model reports no count to hold that against."
    reported, p = f"the {row['k_reported']:,} reported", p_value(row["p"])
    if row["dredged"] == "yes":
        return (
            f"That is more than {reported} can explain ({p}): the fit looks dredged, unless the "
            "series changed after those rows. Try a smaller model."
        )
    if row["errors_grew"]:
        cause = "nothing was searched, so the series itself changed"
        if row["beyond_search"]:
            cause = "a search this small cannot be the cause: the series itself changed"
        elif row["p"] >= SIGNIFICANCE:
            cause = "so did a naive forecast's: the series became harder to forecast"
        return f"The errors grew more than {reported} can explain, but {cause}."
    if row["dredged"] == "no":
        agreement = no_excess(reported, row["k_reported"] > row["k_hi"])
        return f"{agreement} ({p}): there is no sign of a hidden search."
    return (
        f"The result is inconclusive: {reported} could explain it ({p}), but so could half as "
        "many parameters as there are rows."
    )


def crowding(row: Row) -> Reason:
    """Word a finding of too many regressors."""
    sentence = f"{count(row['n_regressors'], 'regressor')} are too many for {row['n_train']:,} rows"
    if row["regressor_gain"] is not None and row["regressor_gain"] <= 0:
        sentence += ", and the model forecasts the later rows no worse without them"
    return Reason(sentence, "keep the few that you have a reason to expect")


def panel_verdict(summary: pl.DataFrame, details: pl.DataFrame) -> str:
    """Word the result for many series."""
    if not summary["mse_in"].count():
        return "The model shows no errors within its sample, so its parameters cannot be counted."
    yes, no = (int((summary["dredged"] == call).sum()) for call in ("yes", "no"))
    total = summary.height
    finding = f"The fit looks dredged in none of {count(total, 'series')}."
    if yes:
        finding = (
            f"The fit looks dredged in {yes:,} of {count(total, 'series')} "
            f"({percent(yes / total)}), where chance alone gives up to 5%."
        )
    sentences = [finding]
    if unclear := total - yes - no:
        sentences.append(
            f"The result is inconclusive in {unclear:,}, and a hidden search is unlikely in {no:,}."
        )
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
    if few := int((summary["n_train"] < _FEW_ROWS).sum()):
        sentences.append(
            f"In {count(few, 'series')} the fit has under {_FEW_ROWS} rows. {_TOO_FEW}"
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
