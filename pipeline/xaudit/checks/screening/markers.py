"""Finds markers: numbers such as -999 that stand for "missing" in a numeric column.

A marker must be repeated, unless it is unmistakable. A conventional one, such as 99, must also lie
apart from the real values, be negative where they are not, or be negative and far more common than
its neighbours. Any other number counts only if it lies very far from all the rest, or if it is a
pile of zeros that lies well below all the rest.
"""

from collections.abc import Iterator

import numpy as np

from xaudit.checks.screening.records import Marker
from xaudit.core import arrays
from xaudit.data.summaries.distribution import Distribution
from xaudit.metrics.clusters import share_of_rows

# These are 97, 98, 99, 997, 998, 999 and so on, as surveys code their kinds of missing answer.
_SURVEY_CODES = [10**digits - offset for digits in range(2, 10) for offset in (1, 2, 3)]
_WITH_EITHER_SIGN = np.array([*_SURVEY_CODES, 999.9, 9999.9, 99.99, 999.99, 888, 8888], float)
_ONLY_NEGATIVE = [-9, -99.9, -100, -200, -1000, -10_000]
_CONVENTIONAL_MARKERS = np.concatenate([_WITH_EITHER_SIGN, -_WITH_EITHER_SIGN, _ONLY_NEGATIVE])
_NEGATIVE_CODES = _CONVENTIONAL_MARKERS[_CONVENTIONAL_MARKERS < -90]

_FEWEST_ROWS = 3  # A rarer number is more likely an outlier or a typing error.
_LEAST_UNMISTAKABLE = 9997
_FEWEST_VALUES = 10  # With fewer distinct values, a column says little about what is typical.
_NEIGHBOURS = 5  # the distinct values on each side with which a value's count is compared
_SPIKE_FACTOR = 30  # A spike is this many times as common as its neighbours on average.
_FAR_RANGES = 10  # A far value's distance from the other values is this many times their range.
_LEAST_ZEROS = 0.005  # the least share of the rows in a pile of zeros
# Such a pile lies this many interquartile ranges below all but the lowest twentieth of the others.
_ZERO_DISTANCE = 1.5
_LOW_SHARE = 0.05
_MOST_EARLIER_SHARE = 0.1  # A marker is new if the earlier rows had under a tenth of its share.


def find_marker(column: np.ndarray, may_be_zero: bool = True) -> Marker | None:
    """Return the commonest marker in a column, or None if it has none."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return _commonest(values, counts, _candidates(values, counts, may_be_zero))


def find_new_marker(column: np.ndarray, earlier: Distribution) -> Marker | None:
    """Return the commonest marker in a later column that the earlier rows did not have as one."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    candidates = []
    for position in _candidates(values, counts, may_be_zero=True):
        value = values[position]
        earlier_share = earlier.weights[earlier.values == value].sum() / (
            earlier.weights.sum() or 1
        )
        is_new = earlier_share < _MOST_EARLIER_SHARE * counts[position] / counts.sum()
        # A month may have a narrow range, from which an ordinary value of another season lies
        # apart.
        is_ordinary = (earlier.values < value).any() and (earlier.values > value).any()
        if is_new and (value in _NEGATIVE_CODES or not is_ordinary):
            candidates.append(position)
    marker = _commonest(values, counts, candidates)
    if marker is None:
        return None
    return marker.model_copy(
        update={"share": share_of_rows(marker.rows / len(column), len(column))}
    )


def _candidates(values: np.ndarray, counts: np.ndarray, may_be_zero: bool) -> list[int]:
    """Return the positions of the markers among a column's distinct values, in rising order."""
    positions = [*_conventional_markers(values, counts), *_far_extremes(values, counts)]
    if may_be_zero and _is_pile_of_zeros(values, counts):
        positions.append(0)
    return positions


def _commonest(values: np.ndarray, counts: np.ndarray, positions: list[int]) -> Marker | None:
    if not positions:
        return None
    commonest = max(positions, key=lambda position: counts[position])
    return Marker(value=values[commonest], rows=counts[commonest])


def _is_pile_of_zeros(values: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether the lowest value is a repeated 0 that lies far below all the others.

    A blood pressure of 0 was not measured. An income of 0 may be real, and then small incomes occur
    too. Where most rows have 0, it means "none", as for the area of a pool.
    """
    if len(values) <= _FEWEST_VALUES or values[0] != 0:
        return False
    if not max(_FEWEST_ROWS, _LEAST_ZEROS * counts.sum()) <= counts[0] < counts.sum() / 2:
        return False
    shares = np.array([_LOW_SHARE, 0.25, 0.75])
    low, lower_quartile, upper_quartile = arrays.quantiles(values[1:], counts[1:], shares)
    spread = upper_quartile - lower_quartile
    return bool(values[1] > spread > 0 and low > _ZERO_DISTANCE * spread)


def _conventional_markers(values: np.ndarray, counts: np.ndarray) -> Iterator[int]:
    """Yield the positions of the conventional markers that do not look like real values.

    `values` are a column's distinct values in rising order, and `counts` their numbers of rows.
    """
    is_conventional = np.isin(values, _CONVENTIONAL_MARKERS)
    real_values = values[~is_conventional]
    if len(real_values) < 2:
        return
    for position in np.flatnonzero(is_conventional).tolist():
        value = values[position]
        lies_apart = np.abs(real_values - value).min() > np.ptp(real_values)
        if counts[position] < _FEWEST_ROWS:
            # Even once, -999 or 9999 far from the rest is no typing error. But 99 may be a price.
            is_unmistakable = value in _NEGATIVE_CODES or value >= _LEAST_UNMISTAKABLE
            if lies_apart and is_unmistakable and len(real_values) >= _FEWEST_VALUES:
                yield position
            continue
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
