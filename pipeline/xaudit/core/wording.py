"""Formats numbers, intervals and lists for the sentences of reports and messages."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Protocol


def number(value: float | None, digits: int = 3) -> str:
    """Return a computed number to `digits` significant digits, but with all its whole digits."""
    if value is None or math.isnan(value):
        return "n/a"
    if abs(value) < 1e-12:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    rounded = float(f"{value:.{digits - 1}e}")  # Rounding may add a digit, as from 9.999 to 10.0.
    magnitude = math.floor(math.log10(abs(rounded)))
    decimals = max(digits - 1 - magnitude, 0)
    return f"{value:,.{decimals}f}"


def unless_negligible(value: float, scale: float) -> float:
    """Return a value, or 0 if it is too small beside `scale` to tell a reader anything."""
    return 0.0 if abs(value) < 1e-4 * abs(scale) else value


def signed(value: float, digits: int = 3) -> str:
    """Return a `number` with a plus sign if it is positive."""
    text = number(value, digits)
    return f"+{text}" if value > 0 and text != "0" else text


def exact(value: float) -> str:
    """Return a data value with all its digits, so that typing it in gives the same number."""
    if value == int(value) and abs(value) < 1e15:
        return f"{int(value):,}" if abs(value) >= 10_000 else str(int(value))
    # A value such as 20.310000000000002 is only what arithmetic has left of 20.31.
    short = f"{value:.15g}"
    if len(short) <= 12:  # Rounding left only a few digits, so the rest were noise.
        return repr(float(short))
    return repr(float(value))


def with_short_numbers(text: str) -> str:
    """Return a text with any endless number rounded, as 0.7806451612903226 to 0.78065."""
    return re.sub(r"\d+\.\d{8,}", lambda match: number(float(match[0]), 5), text)


def letter_decimals(value: float) -> int:
    """Return the decimals to show in a letter to a customer: two, or enough for four digits."""
    magnitude = math.floor(math.log10(abs(value))) if abs(value) > 1e-12 else 0
    return max(2, 3 - magnitude)


def in_full(value: float) -> str:
    """Return a number with all its digits and no exponent. A year gets no thousands mark."""
    digits = Decimal(repr(float(value) + 0.0)).normalize()  # Adding 0.0 turns -0.0 into 0.0.
    return f"{digits:,f}" if abs(value) >= 10_000 else f"{digits:f}"


def apart(first: float, second: float, digits: int = 3) -> tuple[str, str]:
    """Return two numbers with as many more digits as it takes to show that they differ."""
    for shown_digits in range(digits, digits + 6):
        first_text = number(first, shown_digits)
        second_text = number(second, shown_digits)
        if first_text != second_text:
            return first_text, second_text
    return number(first, digits), number(second, digits)


def from_to(first: float, second: float, digits: int = 3) -> str:
    """Return a change as "from 0.51 to 0.52", with enough digits to show it."""
    return "from {} to {}".format(*apart(first, second, digits))


def fit(r2: float, digits: int = 3) -> str:
    """Return an R². How far below zero it lies tells a reader nothing, so that is omitted."""
    return "0 or less (it explains nothing)" if r2 <= 0 else number(r2, digits)


def percent(share: float) -> str:
    """Return a share as a percentage. Only 0 is shown as 0%, and only 1 as 100%."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def p_value(value: float) -> str:
    """Return a p-value with three decimals, or "" if there is none."""
    if math.isnan(value):
        return ""
    return "under 0.001" if value < 0.001 else f"{value:.3f}"


def count(amount: int, noun: str) -> str:
    """Return an amount with its noun, such as "1 row" or "1,200 rows"."""
    plural_ending = "" if amount == 1 else "s"
    return f"{amount:,} {noun}{plural_ending}"


def listing(items: Iterable[str], joiner: str = "and", most: int = 8) -> str:
    """Return items as "a, b and c". Of more than `most`, the last ones are only counted."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}"


def sentence(text: str) -> str:
    """Return the text with a capital first letter."""
    return text[:1].upper() + text[1:]


# These words open many sentences, and are never the name of a column or a metric.
_ORDINARY_OPENINGS = (
    "The ", "This ", "There ", "It ", "An ", "No ", "Nothing ", "Every ", "Too ", "Where ", "For ",
    "Of ", "Actual minus ",
)  # fmt: skip


def mid_sentence(text: str) -> str:
    """Return a sentence as it reads after a comma. A word that may be a name keeps its capital."""
    if text.startswith(_ORDINARY_OPENINGS):
        return text[0].lower() + text[1:]
    return text


class Interval(Protocol):
    """A value with the ends of its confidence interval."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def interval(estimate: Interval, digits: int = 3) -> str:
    """Return an estimate as "0.81 (0.78 to 0.84)", with the same decimals for all three."""
    has_width = estimate.high - estimate.low > 1e-12  # This is false if either end is NaN.
    if math.isnan(estimate.value) or not has_width:
        return number(estimate.value, digits)
    parts = (estimate.value, estimate.low, estimate.high)
    largest = max(map(abs, parts))
    # A score whose interval ends at 1 keeps the decimals of other scores. So does a ratio near 1,
    # which two digits would turn into "1.0 (0.9 to 1.1)".
    if 0.9 < largest <= (2 if digits == 2 else 1):
        largest = 0.9
    largest_text = number(largest, digits)
    if "e" in largest_text or largest_text == "0":
        value, low, high = (number(part, digits) for part in parts)
    else:
        decimals = len(largest_text.partition(".")[2])
        value, low, high = (f"{part:z,.{decimals}f}" for part in parts)
    return f"{value} ({low} to {high})"
