"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Protocol


def number(value: float | None, digits: int = 3) -> str:
    """A computed number to `digits` significant digits; whole digits are never dropped."""
    if value is None or math.isnan(value):
        return "n/a"
    if abs(value) < 1e-12:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits - 1}e}"))))
    return f"{value:,.{max(digits - 1 - magnitude, 0)}f}"


def signed(value: float, digits: int = 3) -> str:
    text = number(value, digits)
    return f"+{text}" if value > 0 and text != "0" else text


def exact(value: float) -> str:
    """A data value with every digit that it has, so that typing it in gives the same number."""
    if value == int(value) and abs(value) < 1e15:
        return f"{int(value):,}" if abs(value) >= 10_000 else str(int(value))
    short = f"{value:.15g}"  # 20.310000000000002 is what a sum left of 20.31
    return repr(float(short) if len(short) <= 12 else float(value))


def letter_decimals(value: float) -> int:
    """Return how many decimals of a value belong in a letter: cents, or four leading digits."""
    magnitude = math.floor(math.log10(abs(value))) if abs(value) > 1e-12 else 0
    return max(2, 3 - magnitude)


def in_full(value: float) -> str:
    """Return a number with all its digits and no exponent. A year gets no thousands mark."""
    digits = Decimal(repr(float(value) + 0.0)).normalize()
    return f"{digits:,f}" if abs(value) >= 10_000 else f"{digits:f}"


def apart(first: float, second: float, digits: int = 3) -> tuple[str, str]:
    """With as many more digits as it takes to show that they differ."""
    for enough in range(digits, digits + 6):
        if (texts := (number(first, enough), number(second, enough)))[0] != texts[1]:
            return texts
    return number(first, digits), number(second, digits)


def from_to(first: float, second: float, digits: int = 3) -> str:
    return "from {} to {}".format(*apart(first, second, digits))


def fit(r2: float, digits: int = 3) -> str:
    """How far below zero an R² lies tells a reader nothing more."""
    return "0 or less (it explains nothing)" if r2 <= 0 else number(r2, digits)


def percent(share: float) -> str:
    """Never rounds a real share to none or to all."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(items: Iterable[str], joiner: str = "and", most: int = 8) -> str:
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


class Interval(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def interval(estimate: Interval, digits: int = 3) -> str:
    """The ends get the decimals of the largest of the three, so that they read as one."""
    if math.isnan(estimate.value) or not estimate.high - estimate.low > 1e-12:
        return number(estimate.value, digits)
    parts = (estimate.value, estimate.low, estimate.high)
    largest = max(map(abs, parts))
    longest = number(0.9 if 0.9 < largest <= 1 else largest, digits)  # a score may end at 1
    if "e" in longest or longest == "0":
        value, low, high = (number(part, digits) for part in parts)
    else:
        decimals = len(longest.partition(".")[2])
        value, low, high = (f"{part:z,.{decimals}f}" for part in parts)
    return f"{value} ({low} to {high})"
