"""A column as its distinct values and their weights, so that one sort serves every method."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xaudit.core import arrays

_MOST_VALUES = 2000


@dataclass(frozen=True)
class Distribution:
    values: np.ndarray  # rising, and without missing
    mass: np.ndarray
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
        mass = np.bincount(np.fmax(codes + 1, 0).astype(int), weights, 1)
        return cls(np.flatnonzero(mass[1:]).astype(float), mass[1:][mass[1:] > 0], mass[0])

    def __add__(self, other: "Distribution") -> "Distribution":
        values, place = np.unique(np.r_[self.values, other.values], return_inverse=True)
        mass = np.bincount(place, np.r_[self.mass, other.mass], len(values))
        return Distribution(values, mass, self.missing + other.missing)

    def thinned(self, most: int = _MOST_VALUES) -> "Distribution":
        """Runs of rare values become their median, which moves no share by over 1 / `most`."""
        if len(self.values) <= most:
            return self
        running = self.mass.cumsum()
        run = ((running - self.mass / 2) * (most / running[-1])).astype(int)
        mass = np.bincount(run, self.mass)
        mass = mass[mass > 0]
        middles = np.searchsorted(running, mass.cumsum() - mass / 2)
        return Distribution(self.values[middles], mass, self.missing)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return arrays.quantiles_of_sorted(self.values, self.mass, shares)

    def commonest(self, most: int) -> np.ndarray:
        """In rising order. Of two that are equally common, the lower comes in first."""
        return np.sort(self.values[np.argsort(-self.mass, kind="stable")[:most]])
