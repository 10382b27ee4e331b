"""Finds markers: numbers such as -999 that stand for "missing" in a numeric column.

A marker must be repeated. A conventional one, such as 99 or -999, must also lie apart from the real
values, be negative where they are not, or be negative and far more common than its neighbours.
Any other number counts only if it lies very far from all the rest.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.checks.screening.records import Marker

# These are 97, 98, 99, 997, 998, 999 and so on, as surveys code their kinds of missing answer.
_SURVEY_CODES = [10**digits - offset for digits in range(2, 10) for offset in (1, 2, 3)]
_WITH_EITHER_SIGN = np.array([*_SURVEY_CODES, 999.9, 9999.9, 99.99, 999.99, 888, 8888], float)
_ONLY_NEGATIVE = [-9, -99.9, -100, -200, -1000, -10_000]
_CONVENTIONAL_MARKERS = np.concatenate([_WITH_EITHER_SIGN, -_WITH_EITHER_SIGN, _ONLY_NEGATIVE])

_FEWEST_ROWS = 3  # A rarer number is more likely an outlier or a typing error.
_FEWEST_VALUES = 10  # With fewer distinct values, a column says little about what is typical.
_NEIGHBOURS = 5  # the distinct values on each side with which a value's count is compared
_SPIKE_FACTOR = 30  # A spike is this many times as common as its neighbours on average.
_FAR_RANGES = 10  # A far value's distance from the other values is this many times their range.


def find_marker(column: np.ndarray) -> Marker | None:
    """Return the commonest marker in a column, or None if it has none."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    candidates = [*_conventional_markers(values, counts), *_far_extremes(values, counts)]
    if not candidates:
        return None
    commonest = max(candidates, key=lambda position: counts[position])
    return Marker(value=values[commonest], rows=counts[commonest])


def _conventional_markers(values: np.ndarray, counts: np.ndarray) -> Iterator[int]:
    """Yield the positions of the conventional markers that do not look like real values.

    `values` are a column's distinct values in rising order, and `counts` their numbers of rows.
    """
    is_conventional = np.isin(values, _CONVENTIONAL_MARKERS)
    real_values = values[~is_conventional]
    if len(real_values) < 2:
        return
    for position in np.flatnonzero(is_conventional & (counts >= _FEWEST_ROWS)).tolist():
        value = values[position]
        lies_apart = np.abs(real_values - value).min() > np.ptp(real_values)
        is_only_negative = value < 0 <= real_values[0]
        # A positive spike is often real, such as a price of 99.
        may_be_spike = value < 0 and len(real_values) >= _FEWEST_VALUES
        if lies_apart or is_only_negative or (may_be_spike and _is_spike(counts, position)):
            yield position


def _is_spike(counts: np.ndarray, position: int) -> bool:
    """Return whether the value at `position` is far more common than the values around it."""
    other_counts = np.delete(counts, position)
    neighbours = other_counts[max(position - _NEIGHBOURS, 0) : position + _NEIGHBOURS]
    return bool(counts[position] > _SPIKE_FACTOR * neighbours.mean())


def _far_extremes(values: np.ndarray, counts: np.ndarray) -> Iterator[int]:
    """Yield the position of the lowest or highest value, if it is repeated and lies far out."""
    if len(values) <= _FEWEST_VALUES:
        return
    for position in (0, len(values) - 1):
        other_values = np.delete(values, position)
        distance = np.abs(other_values - values[position]).min()
        if counts[position] >= _FEWEST_ROWS and distance > _FAR_RANGES * np.ptp(other_values):
            yield position
