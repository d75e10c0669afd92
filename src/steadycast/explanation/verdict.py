"""An explanation in words."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from steadycast.forecasting.notes import NAMED
from steadycast.wording import count, listing, number, percent

NAMES = {
    "level": "its level alone",
    "trend": "the trend",
    "seasonal": "the season",
    "transitory": "the transitory part",
    "regressors": "the regressors",
    "other": "what no part accounts for",
}
DIGITS = 4
_NEGLIGIBLE = 1e-3  # of one end of a range, beside the other

_NOTES = {
    "regrouped": (
        "In {}, some AR roots were moved from the components that the thresholds gave them, "
        "where they would have cancelled each other at large sizes."
    ),
    "unsplit": (
        "In {}, the model's own forecast cannot be split, so all of it is shown as trend: a point "
        "of the season was never observed."
    ),
    "partless": (
        "In {}, the forecast cannot be split, so all of it is shown as trend: the model has no "
        "trend or season of its own. The default model has both."
    ),
    "news": "In {}, the last value is a jump; the trend holds as much of it as should last.",
    "shifts": (
        "In {}, the history has level shifts. Its trend is at today's level throughout, so that "
        "it runs on into the forecast; before a shift, `shocks` holds the distance from that level."
    ),
}


def remark_notes(flags: np.ndarray, n_series: int) -> list[str]:
    """Word each kind of flag that any series has."""
    return [
        text.format(count(flags[kind].sum(), "series") if n_series > 1 else "this series")
        for kind, text in _NOTES.items()
        if flags[kind].any()
    ]


def series_verdict(table: Callable[[str], pl.DataFrame], unsplit: bool) -> str:
    """Say what drives the forecast of a lone series, given its tables by name."""
    facts = table("summary").row(0, named=True)
    components, ranking = table("components"), table("ranking")
    level = components["trend"].fill_null(0.0) + components["base"].fill_null(0.0)
    first, last = (number(level[end], DIGITS) for end in (0, -1))
    direction = "rises" if level[-1] > level[0] else "falls"
    course = f"stays at {first}" if first == last else f"{direction} from {first} to {last}"
    name = "trend, with the regressors' base," if components["base"][0] else "trend"
    sentences = [_opening(facts["driver"], ranking), f"The {name} {course}."]
    if unsplit:
        sentences = [f"The model's own forecast cannot be split into parts. It {course}."]

    moving = [part for part in ("seasonal", "transitory", "regressors", "other") if facts[part]]
    moving.sort(key=lambda part: -facts[part])
    if moving:
        spans = [f"{_span(components[part])} from {NAMES[part]}" for part in moving]
        sentences.append(f"On top of that come {listing(spans)}.")
    leading = ranking.filter(pl.col("importance") > 0).select("regressor", "share").rows()
    if len(leading) > 1:
        named = [f"{regressor} ({percent(share)})" for regressor, share in leading]
        sentences.append(f"By size, the regressors are {listing(named, NAMED)}.")
    scale = f" on the {facts['transform']} scale" if facts["transform"] else ""
    weights = table("members").group_by("member", maintain_order=True).agg(pl.col("weight").sum())
    if weights.height > 1:
        ranked = weights.sort("weight", descending=True, maintain_order=True).rows()
        shares = [f"{name} ({percent(weight / components.height)})" for name, weight in ranked]
        sentences.append(
            f"The parts are those of a blend of {listing(shares, len(shares))}{scale}."
        )
    else:
        sentences.append(f"The model is {facts['structure']}{scale}.")
    if facts["history"] == "approximate":
        sentences.append("Its history is approximate: that of the nearest model that has one.")
    if not facts["history"]:
        sentences[-1] += f"\nThere is no history: {table('missing_history')['reason'][0]}."
    return " ".join(sentences)


def _opening(driver: str, ranking: pl.DataFrame) -> str:
    if driver == "level":
        return "The forecast is flat, or nearly so: its level is what drives it."
    if driver != "regressors":
        return f"The forecast is driven most by {NAMES[driver]}."
    leader = ranking["regressor"][0]
    who = f"the regressor {leader}" if ranking.height == 1 else f"the regressors, led by {leader}"
    return f"The forecast is driven most by {who}."


def signed(value: float) -> str:
    """Write a number, with a plus sign if it is positive."""
    return f"+{number(value)}" if value > 0 else number(value)


def _span(values: pl.Series) -> str:
    ends = values.sort()[[0, -1]]
    least = _NEGLIGIBLE * max(map(abs, ends))
    low, high = (signed(end if abs(end) > least else 0.0) for end in ends)
    return low if low == high else f"{low} to {high}"


def panel_verdict(drivers: list[str], leaders: list[str]) -> str:
    """Say what drives a panel's forecasts, given each series' driver and first regressor."""
    tallies = [f"{NAMES[driver]} in {n:,}" for driver, n in _tally(drivers)]
    text = f"Of {count(len(drivers), 'series')}, the forecast is driven most by {listing(tallies)}."
    if tallies := [f"{regressor} in {n:,}" for regressor, n in _tally(leaders)]:
        text += f" The regressor that matters most is {listing(tallies, NAMED)}."
    return text


def _tally(names: list[str]) -> list[tuple[str, int]]:
    return Counter(sorted(names)).most_common()
