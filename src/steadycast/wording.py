"""How numbers and lists are written in verdicts, notes and tables meant for people."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

Row = Mapping[str, Any]  # of a table, by its columns' names

UNDEFINED = "undefined"
COUNTLESS = 1_000  # a ratio that is too large to quote
_ROUNDING = 1e-12


class Reason(str):
    """Why a series failed or was left out. It is its own text, so it goes wherever text does.

    >>> reason = Reason("it has 3 rows", "use a longer series")
    >>> print(reason, "|", reason.advice)
    it has 3 rows; use a longer series | use a longer series
    """

    cause: str
    advice: str

    def __new__(cls, cause: str, advice: str = "") -> Self:
        reason = super().__new__(cls, f"{cause}; {advice}" if advice else cause)
        reason.cause, reason.advice = cause, advice
        return reason

    @classmethod
    def of(cls, text: str) -> Self:
        """Take plain text, such as an outside model's message, as a cause without advice."""
        return text if isinstance(text, cls) else cls(text)


def sentence(words: str) -> str:
    """Start with a capital and end with a full stop.

    >>> sentence("use AutoARIMA"), sentence("")
    ('Use AutoARIMA.', '')
    """
    return f"{words[0].upper()}{words[1:].rstrip('.')}." if words else ""


def number(value: float | None, digits: int = 3) -> str:
    """Write `digits` significant digits, keeping every digit before the point.

    >>> number(0.50412), number(1234.5), number(2e-9), number(None)
    ('0.504', '1,234', '2e-09', 'undefined')
    """
    if value is None or math.isnan(value):
        return UNDEFINED
    if 10**digits - 0.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"  # Adding zero drops the sign of -0.0.


def amount(value: float, digits: int = 4) -> str:
    """Write a value in the data's units.

    >>> amount(12.3456), amount(1234.56), amount(2.5e9)
    ('12.35', '1,235', '2.5 billion')
    """
    for size, word in ((1e12, "trillion"), (1e9, "billion")):
        if size <= abs(value) < 1e3 * size:
            return f"{number(value / size, digits)} {word}"
    return number(value, digits)


def p_value(p: float | None) -> str:
    """Write a p-value with its label.

    >>> p_value(0.0271), p_value(0.55), p_value(1e-9)
    ('p = 0.027', 'p = 0.55', 'p < 0.001')
    """
    if p is None or math.isnan(p):
        return f"p {UNDEFINED}"
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def percent(share: float | None, decimals: int = 0) -> str:
    """Write a share as a percentage, never rounding a part to none or to all.

    >>> percent(0.604), percent(0.028, 1), percent(0.001), percent(0.999)
    ('60%', '2.8%', '<1%', '>99%')
    """
    if share is None or math.isnan(share):
        return UNDEFINED
    least = 10.0 ** -(decimals + 2)
    if 0 < share < least / 2:
        return f"<{least:.{decimals}%}"
    if 1 - least / 2 <= share < 1:
        return f">{1 - least:.{decimals}%}"
    return f"{share:,.{decimals}%}"


def against_expected(actual: float, expected: float) -> str:
    """Say how far a value lay from what was expected, as a share if both have a natural zero.

    >>> against_expected(13, 100), against_expected(-3, 2)
    ('87% below what was expected', '5 below what was expected')
    """
    side = "above" if actual > expected else "below"
    if actual < 0 or expected <= 0 or actual > COUNTLESS * expected:
        return f"{number(abs(actual - expected))} {side} what was expected"
    if actual >= 3 * expected:
        return f"{number(actual / expected, 2)} times what was expected"
    return f"{percent(abs(actual / expected - 1))} {side} what was expected"


def count(n: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun.

    >>> count(1, "row"), count(1200, "row"), count(2, "series")
    ('1 row', '1,200 rows', '2 series')
    """
    if n != 1:
        noun = plural or (noun if noun.endswith("series") else f"{noun}s")
    return f"{n:,} {noun}"


def moment(time: object) -> str:
    """Write a date, a date-time or a whole-number time.

    >>> from datetime import datetime
    >>> moment(datetime(2020, 3, 1)), moment(1898)
    ('2020-03-01', '1898')
    """
    return str(time).removesuffix(" 00:00:00")


def listing(items: Sequence[object], most: int = 5, last: str = "and") -> str:
    """Join items as a sentence would, naming at most `most` of them.

    >>> listing(["a", "b", "c"]), listing([1, 2], last="or"), listing("abcd", most=2)
    ('a, b and c', '1 or 2', 'a, b and 2 more')
    """
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def column_cells(values: Sequence[object], null: str = "") -> list[str]:
    """Write the values of a table's column, its floats to a common decimal place.

    >>> column_cells([445.6312, 21.5, None], null="?"), column_cells([True, 2020])
    (['445.63', '21.50', '?'], ['yes', '2020'])
    """
    largest = max((abs(v) for v in values if isinstance(v, float) and math.isfinite(v)), default=0)
    magnitude = math.floor(math.log10(largest)) if largest else 0
    decimals = min(max(4 - magnitude, 0), 4)
    style = f"z,.{decimals}f" if -3 < magnitude < 15 else ".3e"

    def write(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if not isinstance(value, float):
            return str(value)
        # A value far smaller than its neighbours keeps two digits, unless it is only rounding.
        dwarfed = style != ".3e" and _ROUNDING * largest < abs(value) < 10.0 ** (1 - decimals)
        return format(value, ".2g" if dwarfed else style)

    return [null if value is None else write(value) for value in values]


def shares(weights: Mapping[str, float]) -> str:
    """Name whatever has a share, the largest first.

    >>> shares({"a": 0.25, "b": 0.0, "c": 0.75})
    'c 75% and a 25%'
    """
    ranked = sorted(weights.items(), key=lambda pair: -pair[1])
    return listing([f"{name} {percent(share)}" for name, share in ranked if share > 0], len(ranked))
