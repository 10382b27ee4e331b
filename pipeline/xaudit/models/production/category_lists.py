"""Finds the column to which each of a LightGBM model's lists of categories belongs.

LightGBM keeps a list for every column that had pandas' category type, in column order, but does
not name those columns. They need not be the ones that it splits as categories: an ordered
category is split as a number, and plain codes can be declared categorical. What it does record
is each column's range in training. For a column with a list, that is a range of the list's codes.

A placing gives each list to one column, keeping the order of both. Each placing has a cost, and
the cheapest one is taken.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from xaudit.core.errors import ConfigError
from xaudit.data.records import Feature
from xaudit.models.production.facts import Facts

_Placing = tuple[float, tuple[int, ...]]  # A cost, and for each list the position of its column.
# This small cost makes a list prefer, among equally good columns, one that is split as a category.
_NOT_SPLIT_AS_CATEGORY = 1e-3
# LightGBM cannot take text without a list, so leaving such a column without one outweighs all else.
_TEXT_WITHOUT_LIST = 1e3
_TIE = 1e-4  # Placings whose costs differ by less than this are equally good.


def place(facts: Facts, features: list[Feature], X: np.ndarray, stated: set[str]) -> list[int]:
    """Return for each list the position of its column among the `features`, whose rows are `X`.

    It is the placing that leaves the fewest values outside what the model met in training.
    `stated` are the features whose levels the config lists.
    """
    lists = facts.category_lists
    values = [_distinct_values(feature, codes) for feature, codes in zip(features, X.T)]

    def cost(index: int, position: int) -> float:
        """Return what giving the column this list adds to the share of its unknown values.

        If the list lacks 1 of the column's 4 values, and 3 of the 4 would be outside the range of
        training as plain numbers, the cost is 1/4 - 3/4.
        """
        categories = lists[index] or []
        if not _can_hold(facts, position, categories):
            return np.inf
        feature = features[position]
        spellings = set(categories) | set(map(str, categories))
        known = [value in spellings or name in spellings for value, name in values[position]]
        unknown_with_list = 1 - np.mean(known) if known else 1.0
        if feature.name in stated:  # The config says that its values are no plain numbers.
            unknown_without_list = 1.0
        else:
            column_values = [value for value, _ in values[position]]
            unknown_without_list = _share_outside(column_values, facts, position)
        total = unknown_with_list - unknown_without_list
        if position not in facts.categorical:
            total += _NOT_SPLIT_AS_CATEGORY
        return float(total)

    placings = _two_cheapest(len(lists), len(features), cost)
    if not placings or (len(placings) == 2 and _is_tie(lists, *placings)):
        raise ConfigError(
            f"it is not clear which columns its lists of categories belong to: {lists!s:.200}. "
            "For each column that had the category type, set data.types to categorical, and list "
            "its levels under `levels`."
        )
    return list(placings[0][1])


def _keeps_values(categories: list | None) -> bool:
    """Return whether each category is its own code, so that the list changes nothing."""
    return categories == list(range(len(categories or [])))


def _two_cheapest(lists: int, columns: int, cost: Callable[[int, int], float]) -> list[_Placing]:
    """Return the two cheapest ways of giving the lists, in order, to columns in order."""
    cost = cache(cost)
    # `best[n]` holds the two cheapest placings of the first n lists among the columns so far.
    best: list[list[_Placing]] = [[] for _ in range(lists + 1)]
    best[0].append((0.0, ()))
    for position in range(columns):
        for placed in reversed(range(lists)):  # Counting down, no column is given two lists.
            if best[placed] and np.isfinite(cost(placed, position)):
                extended = [
                    (total + cost(placed, position), (*positions, position))
                    for total, positions in best[placed]
                ]
                best[placed + 1] = sorted(best[placed + 1] + extended)[:2]
    return best[lists]


def _is_tie(lists: list, first: _Placing, second: _Placing) -> bool:
    """Return whether the placings cost the same, and differ in a list that changes values."""
    moved = [
        categories
        for categories, here, there in zip(lists, first[1], second[1])
        if here != there and not _keeps_values(categories)
    ]
    return bool(moved) and second[0] - first[0] < _TIE


def _can_hold(facts: Facts, position: int, categories: list) -> bool:
    """Return whether the column's range in training was one of codes for these categories."""
    ends = facts.trained_ranges[position]
    return ends is None or all(end % 1 == 0 and 0 <= end < len(categories) for end in ends)


def _distinct_values(feature: Feature, codes: np.ndarray) -> list[tuple[object, str]]:
    """Return each of the file's values in a column, with its spelling."""
    if feature.has_levels:
        return list(zip(file_values(feature), feature.levels))
    return [(number, f"{number:g}") for number in np.unique(codes[~np.isnan(codes)]).tolist()]


def file_values(feature: Feature) -> list:
    """Return the file's own value for each level."""
    if not feature.raw:
        return list(feature.levels)
    return feature.raw.values or []


def _share_outside(values: list, facts: Facts, position: int) -> float:
    """Return the share of values that would be beyond the range of training, as plain numbers.

    For a column with text, the result is the penalty `_TEXT_WITHOUT_LIST` instead.
    """
    if any(isinstance(value, str) for value in values):
        return _TEXT_WITHOUT_LIST
    ends = facts.trained_ranges[position]
    numbers = np.array([value for value in values if value is not None], float)
    if ends is None or not len(numbers):
        return 0.0
    return float(np.mean((numbers < ends[0]) | (numbers > ends[1])))
