"""Tells from its name whether a column may be a protected trait, such as sex or age."""

import re
from collections.abc import Iterable

_TRAITS = {
    "race",
    "ethnicity",
    "ethnic",
    "sex",
    "gender",
    "male",
    "female",
    "age",
    "marital",
    "maritalstatus",
    "married",
    "religion",
    "disability",
    "nationality",
}
# With one of these words, an age is that of a thing, as in `veh_age` or `age_of_account`.
_THINGS = {
    *("account", "acct", "building", "business", "car", "company", "credit", "device", "firm"),
    *("home", "house", "housing", "line", "loan", "machine", "policy", "product", "property"),
    *("veh", "vehicle"),
}
# A word is a run of capitals, or of small letters after at most one capital.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def named_like_traits(columns: Iterable[str]) -> list[str]:
    """Return those of these columns' names that have a word such as race, sex or age in them."""
    return [name for name in columns if _is_named_like_a_trait(name)]


def _is_named_like_a_trait(name: str) -> bool:
    words = {word.lower() for word in _WORD.findall(name)}
    if "age" in words and not words.isdisjoint(_THINGS):
        words.remove("age")
    return not words.isdisjoint(_TRAITS) or words >= {"senior", "citizen"}
