"""What a cell, or a column, looks like. This chooses columns; parsing them checks every cell."""

import re
from collections import Counter
from functools import lru_cache

import numpy as np
import polars as pl

from steadycast.io.parsing.numbers import DURATION, MISSING_WORDS, STATUS_SIGN
from steadycast.io.parsing.spellings import CLOCK, DATE_AND_CLOCK, LONGEST, spell
from steadycast.io.table import SAMPLE, TEXT_TYPES

BLANK, NUMBER, DATE, TIME_OF_DAY, TEXT = "blank", "number", "date", "time of day", "text"
OTHER = "other"  # flags, lists and the like, which play no role unless named
# For both Python's and Polars' regular expressions, in the languages that spreadsheets come in.
TOTAL = (
    r"(?i)\b(grand|gran|sub|sous|eind)?[ -]?tota(ls?|le|les|li|lt|al|ux|is)"
    r"( (g[eé]n[eé]rale?|geral|complessivo))?\b"
    r"|\b(sum|average|mean|\w*summ[ae]|som[ma]|somm[ae]|suma( końcowa)?|(ins)?gesamt\w*|ergebnis"
    r"|razem|ogółem|celkem|összesen|végösszeg|yhteensä|i alt|(genel )?toplam|(общий )?итого?|всего"
    r"|σύνολο|ukupno|jumlah|разом|(ال)?(مجموع|إجمالي))\b|[合总總総小集][计計]|汇总|총?합계|소계"
)
_NUMBER = re.compile(
    r"[(+\-−–]?\s?([A-Z]{0,2}[$€£¥₹₵₦]|[A-Z]{3}\s)?\s?[+\-−–]?"
    r"(?:(\d[\d.,'’\s]*|[.,]\d+)([eE][+-]?\d+)?(\s[^\d\s]{1,12}|\s?[%$€£¥KMB])?|(?i:inf(inity)?))"
    rf"([)\-]|{STATUS_SIGN}|[pre])?"
)
_WITHHELD = re.compile(r": [a-z]{1,3}")  # Eurostat's blank, with a status
_BARE_NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?")
_SURE_DATE = re.compile(r"\d{4}-\d\d-\d\d|0[01]\d\.(19|20)\d\d$")  # ISO's, or SAP's period
_PLAIN_NUMBER = re.compile(r"[+-]?[\d\s]*[.,]?\d*")


@lru_cache
def cell_kind(cell: str | None) -> str:
    text = (cell or "").strip()
    if text.lower() in MISSING_WORDS or _WITHHELD.fullmatch(text):
        return BLANK
    if len(text) > LONGEST:
        return TEXT
    if _SURE_DATE.match(text):
        return DATE
    if _PLAIN_NUMBER.fullmatch(text):
        return NUMBER
    parts = re.match(DATE_AND_CLOCK, text)
    spelling = spell(parts["date"]) if parts else None
    if spelling and spelling.shape != "Y":
        return DATE
    if re.fullmatch(CLOCK, text) or re.match(DURATION, text):
        return TIME_OF_DAY
    return NUMBER if _NUMBER.fullmatch(text) else TEXT


def sample(column: pl.Series) -> list:
    """Return some of a column's cells that are not null, first and last included."""
    known = column.drop_nulls() if column.null_count() else column  # Tables can be very wide.
    if len(known) > SAMPLE:
        known = known.gather(np.linspace(0, len(known) - 1, SAMPLE).astype(np.int64))
    return known.to_list()


def column_kind(column: pl.Series) -> str:
    """Return what most of a column holds, allowing for titles, footers and slips."""
    dtype = column.dtype
    if column.null_count() == len(column):
        return BLANK
    if dtype.is_numeric():
        return NUMBER
    if dtype in (pl.Date, pl.Datetime, pl.Time, pl.Duration):
        return DATE if dtype in (pl.Date, pl.Datetime) else TIME_OF_DAY
    if dtype not in TEXT_TYPES:
        return OTHER
    cells = sample(column)
    if all(map(_BARE_NUMBER.fullmatch, cells)):  # As each of 100,000 series side by side may be.
        return NUMBER
    kinds = Counter(map(cell_kind, cells))
    if set(kinds) == {BLANK}:  # a sparse column
        kinds = Counter(map(cell_kind, sample(column.unique().sort())))
    del kinds[BLANK]
    if not kinds:
        return BLANK
    kind = max((NUMBER, DATE, TIME_OF_DAY), key=kinds.__getitem__)
    return kind if kinds[kind] >= kinds.total() / 4 else TEXT
