"""Words for limits and differences that the summaries of several checks share."""

from xaudit.core.wording import number, percent
from xaudit.data.records import Schema

_FRACTIONS = {0.1: "one tenth", 0.2: "one fifth", 0.25: "one quarter", 0.5: "one half"}


def as_gini(data: Schema, headline_score: float) -> float:
    """Return a classifier's ROC AUC as its Gini. Any other headline score stays as it is."""
    return 2 * headline_score - 1 if data.classes else headline_score


def largest_fall(share: float, start: float) -> str:
    """Return a sentence on how far a figure may fall from `start`, and to what."""
    lowest = f", from {number(start)} to {number(start * (1 - share))}" if start > 0 else ""
    return f"The limit is a fall of {_FRACTIONS.get(share, percent(share))}{lowest}."


def percentage_points(difference: float) -> str:
    """Return the size of a difference between two shares, such as "7.4 percentage points"."""
    points = 100 * abs(difference)
    digits = f"{points:.2g}" if points < 1 else f"{points:.1f}".removesuffix(".0")
    return "1 percentage point" if digits == "1" else f"{digits} percentage points"
