"""Find installed fonts for the scripts that the charts' own font lacks."""

import logging
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from steadycast.charts.style import FONT

_found: list[tuple[str, FT2Font]] = []


def families_for(text: str) -> list[str]:
    """Return the families to draw this text with, in the order that they are tried."""
    others = (_family_with(character) for character in text if not character.isascii())
    return ["sans-serif", *dict.fromkeys(filter(None, others))]


@cache
def _family_with(character: str) -> str | None:
    code = ord(character)
    if font_manager.get_font(font_manager.findfont(FONT)).get_char_index(code):
        return None
    for family, font in _found:
        if font.get_char_index(code):
            return family
    for path in _installed():
        with suppress(OSError, RuntimeError):  # It is damaged, or made of bitmaps.
            font = FT2Font(path)
            # The Last Resort font has a box for everything.
            if font.get_char_index(code) and "resort" not in font.family_name.lower():
                font_manager.fontManager.addfont(path)
                _found.append((font.family_name, font))
                logging.getLogger(font_manager.__name__).addFilter(_is_news)
                return font.family_name
    return None


def _is_news(record: logging.LogRecord) -> bool:
    """Pass over Matplotlib's complaint that a font found here has no bold for titles."""
    message = record.getMessage()
    return not ("font weight" in message and any(family in message for family, _ in _found))


@cache
def _installed() -> list[str]:
    """List the system's fonts, plain ones first. Matplotlib's own list misses later installs."""
    paths = sorted(font_manager.findSystemFonts())
    return sorted(
        paths, key=lambda path: ("sans" not in path.lower(), "regular" not in path.lower())
    )
