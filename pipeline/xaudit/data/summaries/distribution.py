"""A column as its distinct values and their weights, so that one sort serves every method."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xaudit.core import arrays

_MOST_VALUES = 2000


@dataclass(frozen=True)
class Distribution:
    """The weighted distribution of one column."""

    values: np.ndarray  # the distinct values in rising order, without NaN
    weights: np.ndarray  # the total weight of the rows that have each value
    missing: float  # the total weight of the rows without a value

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> Self:
        """Return the distribution of a column whose rows have these weights.

        The column must have at least one row. A value is kept even if its weight is zero.
        """
        is_present = ~np.isnan(column)
        missing = weights[~is_present].sum()
        if weights.min() == weights.max():  # Counting is faster than finding each row's value.
            values, counts = np.unique(column[is_present], return_counts=True)
            return cls(values, counts * float(weights[0]), missing)
        values, value_of_row = np.unique(column[is_present], return_inverse=True)
        return cls(values, np.bincount(value_of_row, weights[is_present]), missing)

    def __add__(self, other: "Distribution") -> "Distribution":
        """Return the distribution of the rows of both."""
        all_values = np.concatenate([self.values, other.values])
        all_weights = np.concatenate([self.weights, other.weights])
        values, positions = np.unique(all_values, return_inverse=True)
        weights = np.bincount(positions, all_weights, len(values))
        return Distribution(values, weights, self.missing + other.missing)

    @property
    def missing_share(self) -> float:
        """Return the share of the weight that has no value."""
        return float(self.missing / (self.missing + self.weights.sum()))

    def thinned(self, most: int = _MOST_VALUES) -> "Distribution":
        """Return a distribution with at most about `most` values.

        Neighbouring rare values are merged into their median, which moves no cumulative share by
        more than 1 / `most`.
        """
        if len(self.values) <= most:
            return self
        cumulative = self.weights.cumsum()
        # The total weight is cut into `most` equal groups, and a value joins that of its midpoint.
        group_of_value = ((cumulative - self.weights / 2) * (most / cumulative[-1])).astype(int)
        group_weights = np.bincount(group_of_value, self.weights)
        group_weights = group_weights[group_weights > 0]
        medians = np.searchsorted(cumulative, group_weights.cumsum() - group_weights / 2)
        return Distribution(self.values[medians], group_weights, self.missing)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """Return for each share the least value with at least that share of the weight up to it."""
        return arrays.quantiles_of_sorted(self.values, self.weights, shares)

    def commonest(self, most: int) -> np.ndarray:
        """Return the `most` commonest values in rising order. A tie goes to the lower value."""
        commonest_first = np.argsort(-self.weights, kind="stable")
        return np.sort(self.values[commonest_first[:most]])
