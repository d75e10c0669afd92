"""Columns of numbers as people write them."""

import numpy as np
import polars as pl

from steadycast.arrays import Bools, Floats
from steadycast.errors import InputError
from steadycast.io.table import (
    GLANCE,
    LEFT_COLUMNS,
    TEXT_TYPES,
    Table,
    matches,
    option,
    quoted,
    quoted_list,
)

_MISSING = (
    "|-|--|---|–|—|.|..|...|…|:|?|x|na|n/a|n.a.|n.a|<na>|nan|nat|nd|n/d|n.d.|null|(null)|none|\\n"
    "|missing|(blank)|unknown|not available|no data|#n/a|#na|#nv|#div/0!|#value!|#ref!|#num!"
    "|#null!|#name?"
)
MISSING_WORDS = frozenset(_MISSING.split("|"))
_FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SCALES = {"K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9}
_PARTS = (
    r"^(?P<open>\()?(?P<sign>[+-])?\s*(?P<before>[A-Z]{0,2}\p{Sc}|[A-Z]{3}\s)?\s*(?P<inner>[(+-])?"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9.])?|[.,][0-9]+)(?P<power>[eE][+-]?[0-9]+)?"
    r"(?P<scale>[KkMB]\b)?\s*(?P<after>[^0-9\s()+\-.,][^0-9\s()+\-]*)?(?P<close>[)-])?$"
)
# Digits that are well formed under each decimal mark. Groups of two are India's.
_WELL_FORMED = {
    ".": r"^(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$",
    ",": r"^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?$",
}
_MAYBE_THOUSANDS = r"^[+-]?([1-9]\d{0,2}\.\d{3}|\d{1,3})$"
_MONTH = r"^(\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d?)$"  # 01.2020 says nothing of decimals
DURATION = r"^\s*(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*$"
# Statistics offices mark a value as provisional, revised, a break and so on. A mark in brackets or
# a footnote's sign is always a status. Bare letters are Eurostat's and Statistics Canada's.
STATUS_SIGN = r"\s*(?:\([A-Za-z]{1,3}\)|\[[A-Za-z]{1,4}\]|[*†‡]{1,3})"
_STATUS_LETTERS = r"\s+[bcdefnprsuz]{1,3}|\s*[preACDEFPR]"


def parse_numbers(table: Table, name: str, decimal: str | None) -> tuple[Floats, list[str]]:
    """Return a column as floats, with NaN where it is missing, and notes on how it was read."""
    column = table[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy(), []
    if column.dtype == pl.Duration:
        return column.dt.total_hours(fractional=True).to_numpy(), _hours_note(name)
    if column.dtype not in TEXT_TYPES:
        raise InputError(f"Column {quoted(name)} holds {column.dtype}, not numbers.")
    column = column.cast(pl.String)
    values = column.cast(pl.Float64, strict=False)
    if decimal == "." or (decimal is None and not _may_group_with_points(column, table.separator)):
        if values.null_count() == column.null_count():
            return values.to_numpy(), []
        rest = column.filter(values.is_null()).drop_nulls().unique().str.strip_chars()
        if _is_missing(rest).all():
            return values.to_numpy(), _missing_note(name, rest)
    return _parse_written(table, column, decimal)


def parse_columns(
    table: Table, names: list[str], decimal: str | None, notes: list[str]
) -> list[Floats]:
    """Do as `parse_numbers` for several columns, and add to the notes."""
    parsed = [parse_numbers(table, name, decimal) for name in names]
    notes += [note for _, remarks in parsed for note in remarks]
    return [values for values, _ in parsed]


def has_number(column: pl.Series) -> Bools:
    if column.dtype.is_numeric():
        return ~np.isnan(column.cast(pl.Float64).to_numpy())
    if column.dtype != pl.String:
        return column.is_not_null().to_numpy()
    number = r"^(\W*|[A-Z]{1,3}\W+)\d[^\p{L}=:/]*([eE][+-]?\d+)?\p{L}{0,12}"
    return matches(column, rf"{number}({STATUS_SIGN})?\s*$|{DURATION}")


def _may_group_with_points(column: pl.Series, separator: str | None) -> bool:
    """Tell whether the first numbers are all like 987 or 1.234, and any has a point."""
    top = column.drop_nulls().head(GLANCE)
    if not (top.str.contains(_MAYBE_THOUSANDS) | ~top.str.contains(r"\d")).all():
        return False
    if separator == ",":  # Here only the likes of 987 can show that a point groups thousands.
        short = column.filter(column.str.len_bytes() <= len("-987"))
        if not short.str.contains(r"\d{3}").any():
            return False
    return column.str.contains(".", literal=True).any()


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(list(MISSING_WORDS))


def _missing_note(name: str, words: pl.Series) -> list[str]:
    shown = sorted(set(words) - {""})
    return [f"In {quoted(name)}, read {quoted_list(shown)} as missing."] if shown else []


def _hours_note(name: str) -> list[str]:
    return [f"In {quoted(name)}, read durations as hours, so that 1:30 is 1.5."]


def _hours(durations: pl.Series) -> pl.Series:
    sign, *parts = durations.str.extract_groups(DURATION).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64).fill_null(0) for part in parts)
    return (hours + (minutes + seconds / 60) / 60) * (sign + "1").cast(pl.Float64).fill_null(1)


def _without_status(name: str, text: pl.Series) -> tuple[pl.Series, list[str]]:
    """Take status marks off the ends of cells, and return a note that lists them."""
    marks = STATUS_SIGN
    if text.str.contains(r"\d\s*[ACD]$").any():  # Grades of quality, among which B is no billion.
        marks += rf"|{_STATUS_LETTERS}|\s*B"
    elif not text.str.contains(r"\p{Sc}|\d\s*([KkMBm]|bn|mn)$").any():  # or p is pence, b billions
        marks += f"|{_STATUS_LETTERS}"
    marked = rf"^(.*[\d%]|:|\.\.+)({marks})$"
    found = text.filter(text.str.contains(marked)).str.extract(marked, 2)
    found = found.str.strip_chars().unique().sort()
    if found.is_empty():
        return text, []
    note = f"In {quoted(name)}, read {quoted_list(found)} as status marks, and kept their values."
    return text.str.replace(marked, "${1}"), [note]


def _parse_written(
    table: Table, column: pl.Series, decimal: str | None
) -> tuple[Floats, list[str]]:
    cells = column.drop_nulls().unique(maintain_order=True)
    text, notes = _without_status(column.name, cells.str.normalize("NFKC").str.strip_chars())
    missing = _is_missing(text)
    notes += _missing_note(column.name, text.filter(missing))
    cells, text = cells.filter(~missing), text.filter(~missing)

    def refuse(wrong: pl.Series, reason: str) -> None:
        if wrong.any():
            cell = cells.filter(wrong)[0]
            raise table.fault(column.name, column.index_of(cell) or 0, f"{quoted(cell)} {reason}")

    def by_row(values: pl.Series) -> Floats:
        parsed = column.replace_strict(cells, values, default=None, return_dtype=pl.Float64)
        return parsed.cast(pl.Float64).to_numpy()

    if (timed := text.str.contains(DURATION)).sum() > len(text) / 2:
        refuse(~timed & (text != "0"), "is not a duration like the others, such as 1:30:00")
        return by_row(_hours(text)), notes + _hours_note(column.name)

    lower = text.str.to_lowercase()
    text = lower.replace_strict(_FLAGS, default=text, return_dtype=pl.String)
    text = text.str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    text = text.str.replace(r"^(\p{Sc}\s*-|-\s*\p{Sc})$", "0")  # as accounts write it
    infinite = lower.str.contains(r"^[+-]?(inf|infinity|∞)$")
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    digits = parts["digits"]
    opened = parts["open"].is_not_null() | parts["inner"].eq_missing("(")
    minuses = sum(parts[part].eq_missing("-").cast(pl.Int8) for part in ("sign", "inner", "close"))
    negative = opened.cast(pl.Int8) + minuses
    malformed = digits.is_null() | (opened != parts["close"].eq_missing(")")) | (negative > 1)
    refuse(malformed & ~infinite, "is not a number; correct it or leave it blank")

    units = parts["before"].fill_null("").str.strip_chars() + parts["after"].fill_null("")
    symbols = units.filter(units != "").unique()
    # Accounts print a currency sign on some rows only. But beside 5%, 0.05 could be 5% too.
    if not (len(symbols) == 1 and symbols.str.contains(r"^\p{Sc}$").all()):
        has_size = digits.str.contains("[1-9]").fill_null(False)
        refuse(
            units.ne_missing(units.filter(has_size).mode().sort().first()) & has_size,
            "is not a number in the same unit as the others; correct it or leave it blank",
        )

    if decimal is None:
        # A fourth digit shows that the mark of 1,234E+05 does not group thousands.
        evidence = digits + parts["power"].str.replace(".+", "0").fill_null("")
        decimal, doubt = _decimal_mark(table, column.name, evidence.drop_nulls())
        notes += doubt
    refuse(
        ~digits.str.contains(_WELL_FORMED[decimal]).fill_null(True),
        f"is not a number with {decimal!r} as its decimal mark; correct it, or set "
        + option("decimal"),
    )
    plain = digits.str.replace_all(rf"[^0-9{decimal}]", "").str.replace(",", ".", literal=True)
    values = (plain + parts["power"].fill_null("")).cast(pl.Float64, strict=False)
    values *= parts["scale"].replace_strict(_SCALES, default=1.0, return_dtype=pl.Float64)
    return by_row((values * (1 - 2 * negative)).fill_null(np.inf)), notes


def _votes(digits: pl.Series) -> tuple[int, int]:
    """Count the cells that are numbers only with a decimal point, and only with a comma."""
    point, comma = (digits.str.contains(_WELL_FORMED[mark]) for mark in ".,")
    return int((point & ~comma).sum()), int((comma & ~point).sum())


def _decimal_mark(table: Table, name: str, digits: pl.Series) -> tuple[str, list[str]]:
    """Settle whether 1,234 or 1.234 is above a thousand: by the column, the table, then custom."""
    point, comma = _votes(digits)
    marked = digits.filter(digits.str.contains("[.,]"))
    if point or comma or not len(marked):
        return "," if comma > point else ".", []
    example = marked[0]
    mark = "," if "," in example else "."
    # Beside 987, a fixed format would not write 1.020 and a free one would drop its zero.
    has_hundreds = digits.str.contains(r"^\d{3}$").any()
    looks_grouped = has_hundreds and marked.str.ends_with("0").any()
    if mark == "." and table.separator == "," and not looks_grouped:
        return ".", []
    others = table.frame.select(pl.selectors.string()).drop(name, strict=False).head(GLANCE)
    cells = pl.concat(
        [pl.Series(dtype=pl.String), *others.get_columns()[:LEFT_COLUMNS]]
    ).str.strip_chars()
    point, comma = _votes(
        cells.filter(cells.str.contains(r"\d[.,]\d") & ~cells.str.contains(_MONTH))
    )
    if bool(point) != bool(comma):
        return "." if point else ",", []
    decimal: str | None = None
    if looks_grouped:
        decimal = "," if mark == "." else "."
    elif has_hundreds:
        decimal = None if table.separator == ";" else "."
    elif mark == ",":
        decimal = {";": ",", ",": "."}.get(table.separator or "")
    elif table.separator != ";" or not cells.str.contains(r"^\d\d?\.\d\d?\.\d\d").any():
        decimal = "."
    if decimal is None:
        raise InputError(
            f"Column {quoted(name)}: {quoted(example)} could have a decimal or a thousands mark; "
            f"set {option('decimal')} to the decimal mark, '.' or ','."
        )
    if mark == decimal == "." and table.separator != ";":
        return decimal, []
    meaning = "decimal" if decimal == mark else "thousands"
    return decimal, [
        f"In {quoted(name)}, read the {mark!r} of {example} as a {meaning} mark; "
        f"{option('decimal')} changes that."
    ]
