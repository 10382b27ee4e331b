"""Measures and wraps text so that it fits into a chart.

The reader's browser chooses the font, so widths are estimates for common sans-serif faces.
"""

import unicodedata
from functools import cache

_MAX_CHARACTERS = 400  # No figure has room for more.
_WIDE_CHARACTERS = "MWmw%@…"
_NARROW_CHARACTERS = "iljtfr.,:;|!'() "
# The widths of the kinds of character, as shares of the font size.
_WIDE = 0.95
_CAPITAL = 0.72
_ORDINARY = 0.56
_NARROW = 0.34


def width(text: str, size: float) -> float:
    """Return the width of the text's longest line, in pixels, at this font size."""
    return size * max(sum(map(_character_width, line)) for line in text.split("\n"))


def wrap(text: str, room: float, size: float, lines: int) -> str:
    """Return the text in at most `lines` lines, each `room` pixels wide at the font `size`.

    A text that does not fit loses a part of its middle, since long names often differ at the end.
    """
    characters = text[:_MAX_CHARACTERS]
    rest = "".join(character if character.isprintable() else " " for character in characters)
    rest = rest.strip()
    wrapped: list[str] = []
    while rest and width(rest, size) > room:
        fitting = _characters_that_fit(rest, room, size)
        if len(wrapped) == lines - 1:
            return "\n".join([*wrapped, _without_its_middle(rest, room, size, fitting)])
        line_end = _line_end(rest, fitting)
        wrapped.append(rest[:line_end].rstrip())
        rest = rest[line_end:].lstrip()
    if rest:
        wrapped.append(rest)
    return "\n".join(wrapped)


def _without_its_middle(text: str, room: float, size: float, fitting: int) -> str:
    """Return as much of a text's beginning and end as fits on a line, with "…" between them."""
    for kept in range(fitting - 1, 0, -1):
        ending = (kept + 1) // 2
        shortened = f"{text[: kept - ending]}…{text[-ending:]}"
        if width(shortened, size) <= room:
            return shortened
    return "…"


def _characters_that_fit(text: str, room: float, size: float) -> int:
    """Return how many characters of a text that is too wide fit in the room, but at least 1."""
    count = 1
    while count < len(text) and width(text[: count + 1], size) <= room:
        count += 1
    return count


def _line_end(text: str, fitting: int) -> int:
    """Return where to break a text of which only `fitting` characters fit on the line.

    That is after a space or an underscore, unless the line would be very short. A phrase in
    brackets that starts late in the line moves to the next one whole.
    """
    end = max(text.rfind(" ", 0, fitting + 1), text.rfind("_", 0, fitting)) + 1
    if end <= fitting / 3:
        end = fitting
    bracket = text.rfind(" (", 0, end)
    is_unclosed = bracket > text.rfind(")", 0, end)
    if is_unclosed and bracket > fitting / 2:
        return bracket + 1
    return end


@cache
def _character_width(character: str) -> float:
    """Return a character's width as a share of the font size."""
    if unicodedata.east_asian_width(character) in ("W", "F") or character in _WIDE_CHARACTERS:
        return _WIDE
    if character in _NARROW_CHARACTERS:
        return _NARROW
    return _CAPITAL if character.isupper() else _ORDINARY
