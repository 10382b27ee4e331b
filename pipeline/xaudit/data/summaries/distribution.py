"""A column as its distinct values and their weights, so that one sort serves every method."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xaudit.core import arrays

_MOST_VALUES = 2000


@dataclass(frozen=True)
class Distribution:
    values: np.ndarray  # rising, and without missing
    weights: np.ndarray
    missing: float  # the weight of the rows without a value

    @classmethod
    def of(cls, column: np.ndarray, weights: np.ndarray) -> Self:
        known = ~np.isnan(column)
        missing = weights[~known].sum()
        if weights.min() == weights.max():
            values, counts = np.unique(column[known], return_counts=True)
            return cls(values, counts * float(weights[0]), missing)
        values, place = np.unique(column[known], return_inverse=True)
        return cls(values, np.bincount(place, weights[known]), missing)

    @classmethod
    def of_levels(cls, codes: np.ndarray, weights: np.ndarray) -> Self:
        """The same without a sort."""
        weights = np.bincount(np.fmax(codes + 1, 0).astype(int), weights, 1)
        return cls(
            np.flatnonzero(weights[1:]).astype(float), weights[1:][weights[1:] > 0], weights[0]
        )

    def __add__(self, other: "Distribution") -> "Distribution":
        values, place = np.unique(np.r_[self.values, other.values], return_inverse=True)
        weights = np.bincount(place, np.r_[self.weights, other.weights], len(values))
        return Distribution(values, weights, self.missing + other.missing)

    def thinned(self, most: int = _MOST_VALUES) -> "Distribution":
        """Runs of rare values become their median, which moves no share by over 1 / `most`."""
        if len(self.values) <= most:
            return self
        running = self.weights.cumsum()
        run = ((running - self.weights / 2) * (most / running[-1])).astype(int)
        weights = np.bincount(run, self.weights)
        weights = weights[weights > 0]
        middles = np.searchsorted(running, weights.cumsum() - weights / 2)
        return Distribution(self.values[middles], weights, self.missing)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return arrays.quantiles_of_sorted(self.values, self.weights, shares)

    def commonest(self, most: int) -> np.ndarray:
        """In rising order. Of two that are equally common, the lower comes in first."""
        return np.sort(self.values[np.argsort(-self.weights, kind="stable")[:most]])
