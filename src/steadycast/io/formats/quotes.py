"""Mend quotation marks that break the rules of CSV, as those in footnotes and inches do."""

import re
from collections import Counter

from steadycast.errors import InputError

_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
SAMPLE_BYTES = 16_000  # also the longest field that is mended, so that the cost stays linear


def mend_quotes(text: bytes, separator: bytes) -> bytes:
    """Return the text with every field that holds a quotation mark quoted as RFC 4180 asks."""
    if b'"' not in text:
        return text
    ends = rb"[%s\n]" % re.escape(separator)
    inside = rb"[^%s\n]" % re.escape(separator)
    sound = re.compile(rb'(?:[^"]*+(?<!%s)%s(?!%s))*+' % (inside, _QUOTED, inside))
    padded = re.compile(rb" *(%s) *(?=%s|\Z)" % (_QUOTED, ends))
    undoubled = re.compile(rb' *"([^\n]{0,%d}?)" *(?=%s|\Z)' % (SAMPLE_BYTES, ends))
    bare = re.compile(rb"(%s*)" % inside)
    parts, done = [], 0
    while (match := sound.match(text, done)) and (quote := text.find(b'"', match.end())) >= 0:
        start = max(done, *(text.rfind(mark, done, quote) + 1 for mark in (separator, b"\n")))
        if field := padded.match(text, start):
            mended = field[1]
        else:
            field = undoubled.match(text, start) or bare.match(text, start)
            assert field
            if field.re is bare and field[1].lstrip().startswith(b'"'):
                _refuse_in_a_row(text, start, separator)
            mended = b'"%s"' % field[1].replace(b'"', b'""')
        parts += [text[done:start], mended]
        done = field.end()
    return b"".join([*parts, text[done:]]) if parts else text


def _refuse_in_a_row(text: bytes, place: int, separator: bytes) -> None:
    """Refuse a quotation that stays open in a line as wide as the table's. In a note it is text."""
    start = text.rfind(b"\n", 0, place) + 1
    line = text[start : start + SAMPLE_BYTES].partition(b"\n")[0]
    widths = Counter(row.count(separator) for row in text[:SAMPLE_BYTES].split(b"\n") if row)
    is_open = line.count(b'"') % 2 == 1
    if is_open and line.count(separator) >= max(widths.most_common(1)[0][0], 1):
        number = text.count(b"\n", 0, place) + 1
        raise InputError(f"Line {number} is not valid CSV; check its quotation marks.")
