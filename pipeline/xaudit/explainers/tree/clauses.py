"""Tests, combines and words the conditions of a tree's splits.

A `Clause` is a condition on one feature: a range of numbers, or a set of levels. Whether a missing
value meets it is stated separately, since a tree may send missing values down either branch.
"""

import math
from typing import NamedTuple

import numpy as np

from xaudit.core import wording
from xaudit.data.records import SECONDS_A_DAY, Feature, show
from xaudit.explainers.tree.records import Clause

_MAX_NAMED_LEVELS = 12
_MIN_BOUND_DIGITS = 6
_MAX_BOUND_DIGITS = 17  # This many digits give any float exactly.


class _ShownBound(NamedTuple):
    """A short value that stands for a split's exact threshold in a text."""

    text: str
    is_on_lower_side: bool  # whether the short value itself is at most the threshold


def holds(clause: Clause, feature: Feature, values: np.ndarray) -> np.ndarray:
    """Return whether each value meets the clause. Levels are given as codes, and missing as NaN."""
    is_met = np.full(values.shape, clause.present)
    if clause.levels is not None:
        level_codes = [feature.code(level) for level in clause.levels]
        is_met &= np.isin(values, level_codes, invert=clause.negated)
    if clause.above is not None:
        is_met &= values > clause.above
    if clause.up_to is not None:
        is_met &= values <= clause.up_to
    return np.where(np.isnan(values), clause.missing, is_met)


def opposite(clause: Clause) -> Clause:
    """Return the clause that the other values meet. The given one may have at most one bound."""
    changes: dict[str, object] = {"missing": not clause.missing}
    if clause.levels is not None:
        changes["negated"] = not clause.negated
    elif clause.above is not None or clause.up_to is not None:
        changes["above"] = clause.up_to
        changes["up_to"] = clause.above
    else:
        changes["present"] = not clause.present
    return clause.model_copy(update=changes)


def intersection(first: Clause, second: Clause) -> Clause:
    """Return the clause, without a text, that is met where two clauses on one feature both are."""
    lower_bounds = [clause.above for clause in (first, second) if clause.above is not None]
    upper_bounds = [clause.up_to for clause in (first, second) if clause.up_to is not None]
    levels, negated = _intersect_levels(first, second)
    return Clause(
        feature=first.feature,
        text="",
        above=max(lower_bounds, default=None),
        up_to=min(upper_bounds, default=None),
        levels=levels,
        negated=negated,
        present=first.present and second.present,
        missing=first.missing and second.missing,
    )


def _intersect_levels(first: Clause, second: Clause) -> tuple[list[str] | None, bool]:
    """Return the fields `levels` and `negated` of two clauses' intersection."""
    if first.levels is None:
        return second.levels, second.negated
    if second.levels is None:
        return first.levels, first.negated
    named_levels = list(dict.fromkeys([*first.levels, *second.levels]))
    if first.negated and second.negated:
        return named_levels, True
    admitted = [level for level in named_levels if _admits(first, level) and _admits(second, level)]
    return admitted, False


def _admits(clause: Clause, level: str) -> bool:
    """Return whether a level meets a clause that lists levels."""
    is_listed = level in (clause.levels or [])
    return not is_listed if clause.negated else is_listed


def with_text(clause: Clause, feature: Feature, known_values: np.ndarray) -> Clause:
    """Return the clause with its text, such as "30 < Age ≤ 45 or missing".

    Bounds are rounded, but only so far that the text still divides `known_values`, the feature's
    sorted values, exactly as the clause does.
    """
    return clause.model_copy(update={"text": _text(clause, feature, known_values)})


def _text(clause: Clause, feature: Feature, known_values: np.ndarray) -> str:
    name = feature.name
    admits_no_level = clause.levels == [] and not clause.negated
    if not clause.present or admits_no_level:
        return f"{name} is missing"

    if clause.levels:
        verb = "is not" if clause.negated else "is"
        text = f"{name} {verb} {wording.listing(clause.levels, 'or', most=_MAX_NAMED_LEVELS)}"
    elif clause.above is not None or clause.up_to is not None:
        text = _range_text(clause, feature, known_values)
    elif clause.missing:
        return f"{name} is anything"
    else:
        return f"{name} is not missing"

    # The words "or missing" are added where a missing value goes against the plain reading. So
    # "is a" excludes it and "is a or missing" includes it, while "is not a" includes it and
    # "is not a or missing" excludes it. A feature without missing values never gets those words.
    reverses_default = clause.missing != clause.negated
    if feature.missing and reverses_default:
        text += " or missing"
    return text


def _range_text(clause: Clause, feature: Feature, known_values: np.ndarray) -> str:
    """Return the text of a clause that has a lower bound, an upper bound, or both."""
    text = feature.name
    if clause.up_to is not None:
        upper = _shown_bound(clause.up_to, feature, known_values)
        operator = "≤" if upper.is_on_lower_side else "<"
        text = f"{text} {operator} {upper.text}"
    if clause.above is None:
        return text

    lower = _shown_bound(clause.above, feature, known_values)
    if clause.up_to is None:
        operator = ">" if lower.is_on_lower_side else "≥"
        return f"{text} {operator} {lower.text}"
    operator = "<" if lower.is_on_lower_side else "≤"
    return f"{lower.text} {operator} {text}"


def _shown_bound(threshold: float, feature: Feature, known_values: np.ndarray) -> _ShownBound:
    """Return a short value near the threshold, such that no known value lies between the two."""
    if feature.integer:
        return _ShownBound(show(feature.value(math.floor(threshold))), is_on_lower_side=True)
    if feature.kind == "date":
        whole_second = math.floor(threshold * SECONDS_A_DAY) / SECONDS_A_DAY
        return _ShownBound(show(feature.value(whole_second)), is_on_lower_side=True)

    lower_count = np.searchsorted(known_values, threshold, "right")
    for digits in range(_MIN_BOUND_DIGITS, _MAX_BOUND_DIGITS + 1):
        rounded = float(f"{threshold:.{digits}g}")
        is_on_lower_side = bool(rounded <= threshold)
        # The text will say "≤ rounded" in the first case, and "< rounded" in the second.
        if is_on_lower_side:
            shown_lower_count = np.searchsorted(known_values, rounded, "right")
        else:
            shown_lower_count = np.searchsorted(known_values, rounded, "left")
        if shown_lower_count == lower_count:
            break
    return _ShownBound(show(rounded), is_on_lower_side)
