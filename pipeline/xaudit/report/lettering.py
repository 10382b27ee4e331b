"""Fits users' text into figures, without measuring fonts."""

import unicodedata
from functools import cache

_AVERAGE_WIDTH = 0.56  # of the font size, for the sans-serif faces that browsers substitute


def width(text: str, size: float) -> float:
    return size * max(sum(map(_character_width, line)) for line in text.split("\n"))


def wrap(text: str, room: float, size: float, lines: int) -> str:
    """Breaks after a space or underscore where it can, and ends in … if it still does not fit."""
    rest = "".join(
        character if character.isprintable() else " " for character in text[:400]
    ).strip()
    done: list[str] = []
    while rest and width(rest, size) > room:
        fits = next(end for end in range(len(rest) + 1) if width(rest[: end + 1], size) > room) or 1
        if len(done) == lines - 1:
            return "\n".join([*done, rest[: fits - 1] + "…"])
        cut = max(rest.rfind(" ", 0, fits + 1), rest.rfind("_", 0, fits)) + 1
        cut = cut if cut > fits / 3 else fits
        if 0 < (bracket := rest.rfind(" (", 0, cut)) > max(rest.rfind(")", 0, cut), fits / 2):
            cut = bracket + 1
        done.append(rest[:cut].rstrip())
        rest = rest[cut:].lstrip()
    return "\n".join([*done, rest] if rest or not done else done)


@cache
def _character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF" or character in "MWmw%@…":
        return 0.95
    if character in "iljtfr.,:;|!'() ":
        return 0.34
    return 0.72 if character.isupper() else _AVERAGE_WIDTH
