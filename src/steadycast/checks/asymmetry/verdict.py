"""The asymmetry check in words."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from steadycast.evaluation.thresholds import SIGNIFICANCE
from steadycast.wording import Row, count, listing, number, p_value

# Below these, the test rejects too often or too seldom to be taken at its word.
_FEW_ROWS = 100
_FEW_MOVES = 10


def series_verdict(rows: Callable[[str], pl.DataFrame], target: str, driver: str) -> str:
    """Describe one series, given a function that returns its rows of each table."""
    effects = {row["term"]: row for row in rows("effects").iter_rows(named=True)}
    summary, sample = rows("summary").row(0, named=True), rows("sample").row(0, named=True)
    sentences = [
        _finding(effects, summary, target, driver),
        _lag_dependence(rows("by_lags"), summary["asymmetric"]),
        "" if summary["asymmetric"] else _later_gap(rows("response")),
        _duration(summary),
        _shortcuts(effects, summary, sample),
    ]
    if _is_thin(rows("sample")).item():
        sentences.append(
            f"With {count(sample['n_rows'], 'row')}, {count(sample['n_rises'], 'rise')} and "
            f"{count(sample['n_falls'], 'fall')}, the test is only a rough guide."
        )
    return " ".join(filter(None, sentences))


def panel_verdict(effects: pl.DataFrame, id_names: Sequence[str], driver: str) -> str:
    """Count the asymmetric series against what chance would give."""
    tests = effects.filter(pl.col("term") == "difference").sort("p", maintain_order=True)
    p = tests["p"].to_numpy()
    flagged = int((p < SIGNIFICANCE).sum())
    # Benjamini and Hochberg's rule, which holds the share of false findings to 5%.
    passing = np.flatnonzero(p <= SIGNIFICANCE * np.arange(1, len(p) + 1) / len(p))
    opening = (
        f"Rises and falls in {driver} have different effects in {flagged:,} of "
        f"{count(len(p), 'series')} at the 5% level, where chance alone would give about "
        f"{number(SIGNIFICANCE * len(p), 2)}."
    )
    if not len(passing):
        return f"{opening} Allowing for the number of tests, no series shows asymmetry."
    firm = tests.head(int(passing[-1]) + 1)
    rises = int((firm["estimate"] > 0).sum())
    names = ["/".join(map(str, key)) for key in firm.select(id_names).rows()]
    return (
        f"{opening} Allowing for the number of tests, asymmetry holds in {firm.height:,}: "
        f"{listing(names)}. The slope for rises is the higher one in {rises:,} of them."
    )


def caveats(sample: pl.DataFrame, has_gaps: bool) -> tuple[str, ...]:
    """Say what was left out or added, and how many series of a panel are thin."""
    notes = []
    if has_gaps:
        notes.append("Rows that have a missing value, or need one as a lag, are left out.")
    if seasonal := int((sample["season_length"] > 1).sum()):
        where = f" in {count(seasonal, 'series')}" if sample.height > 1 else ""
        notes.append(f"A seasonal pattern was found and allowed for{where}.")
    if sample.height > 1 and (thin := int(_is_thin(sample).sum())):
        notes.append(
            f"In {count(thin, 'series')} with under {_FEW_ROWS} rows or {_FEW_MOVES} moves each "
            "way, the test is only a rough guide."
        )
    return tuple(notes)


def _is_thin(sample: pl.DataFrame) -> pl.Series:
    few_moves = (sample["n_rises"] < _FEW_MOVES) | (sample["n_falls"] < _FEW_MOVES)
    return few_moves | (sample["n_rows"] < _FEW_ROWS)


def _matters(row: Row) -> bool:
    return row["p"] is not None and row["p"] < SIGNIFICANCE


def _finding(effects: Mapping[str, Row], summary: Row, target: str, driver: str) -> str:
    up, down, difference = effects["up"], effects["down"], effects["difference"]
    sizes = (
        f"in the same period, a unit rise changes {target} by {number(up['estimate'])} and a "
        f"unit fall by {number(-down['estimate'])} (equal effects: {p_value(difference['p'])})."
    )
    if not summary["asymmetric"]:
        reach = (
            f"The two slopes could still differ by {number(difference['lo'], 2)} to "
            f"{number(difference['hi'], 2)}."
        )
        if not any(map(_matters, (up, down, effects["symmetric"]))):
            reach = f"Neither immediate effect of {driver} is clearly different from zero."
        return (
            f"No evidence of asymmetry in how {target} first responds to {driver}: {sizes} {reach}"
        )
    more, less = (
        ("rises", "falls") if abs(up["estimate"]) > abs(down["estimate"]) else ("falls", "rises")
    )
    if _matters(up) and _matters(down) and up["estimate"] * down["estimate"] < 0:
        way = "up" if up["estimate"] > 0 else "down"
        pattern = f"goes {way} whichever way {driver} moves"
    elif summary["persistence"] == "permanent" and _evens_out(summary):
        pattern = f"follows {more} in {driver} faster than {less} at first"
    else:
        pattern = f"responds more to {more} in {driver} than to {less}"
    return f"Asymmetric: {target} {pattern}. {sizes[0].upper()}{sizes[1:]}"


def _evens_out(summary: Row) -> bool:
    return summary["long_run_p"] is not None and summary["long_run_p"] >= SIGNIFICANCE


def _lag_dependence(by_lags: pl.DataFrame, asymmetric: bool) -> str:
    dissent = by_lags.filter((pl.col("p") < SIGNIFICANCE) != asymmetric)
    if dissent.is_empty():
        return ""
    lags = dissent["lags"].to_list()
    outcome = "not significant" if asymmetric else "significant"
    return (
        f"This depends on the number of lags: with {listing(lags, last='or')} "
        f"{'lag' if lags == [1] else 'lags'} the difference is {outcome} "
        f"({', '.join(map(p_value, dissent['p']))})."
    )


def _later_gap(response: pl.DataFrame) -> str:
    """Mention an asymmetry that the test on impact cannot see, if it survives Bonferroni's rule."""
    later = response.filter(pl.col("lag") > 0, pl.col("p") < SIGNIFICANCE / response.height)
    if later.is_empty():
        return ""
    first = later.row(0, named=True)
    return (
        f"The test covers the same period only, and the responses do part after "
        f"{count(first['lag'], 'period')} ({p_value(first['p'])})."
    )


def _duration(summary: Row) -> str:
    up, down, p = summary["long_run_up"], summary["long_run_down"], summary["long_run_p"]
    if summary["persistence"] == "temporary":
        return "The effect is temporary: it fades once the driver stops moving."
    opening = "The effect is permanent. " if summary["persistence"] == "permanent" else ""
    if p is not None:
        agreement = "do not differ" if _evens_out(summary) else "differ"
        return (
            f"{opening}The long-run effects, {number(up)} for rises and {number(down)} for falls, "
            f"{agreement} ({p_value(p)})."
        )
    if opening and summary["lags"]:
        return f"{opening}No long-run effects are given, since no return to a level is evident."
    return opening.strip()


def _shortcuts(effects: Mapping[str, Row], summary: Row, sample: Row) -> str:
    """Say where the naive means or the symmetric fit would mislead."""
    after_rise, after_fall = summary["mean_after_rise"], summary["mean_after_fall"]
    naive_up, naive_down = after_rise / sample["mean_rise"], after_fall / sample["mean_fall"]
    difference = effects["difference"]
    means = (
        f"The mean changes after rises and falls, {number(after_rise)} and {number(after_fall)}, "
        "mislead: they"
    )
    # The means mislead when their gap, per unit move, is far from the one found.
    if not summary["asymmetric"]:
        reach = difference["hi"] - difference["lo"]
        lopsided = abs(naive_up - naive_down) > max(reach, max(abs(naive_up), abs(naive_down)) / 2)
        return (
            f"{means} suggest an asymmetry that the regression does not find." if lopsided else ""
        )
    reports = f"it reports {number(effects['symmetric']['estimate'])} in both directions."
    if (naive_up - naive_down) / difference["estimate"] < 0.5:
        return f"{means} hide the asymmetry. A symmetric fit misleads too: {reports}"
    return f"A symmetric fit misleads: {reports}"
