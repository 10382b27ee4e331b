"""The values at which a feature is probed, and how a curve over them is summed up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from xaudit.core import arrays
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature, Value
from xaudit.data.summaries.distribution import Distribution

Shape = Literal["flat", "linear", "rising", "falling", "complex", "by level"]

CONSTANT = "It has a single value in the explained rows."
_TAILS = 0.01  # a few outliers should not stretch the axis
_FLAT = 0.01  # of the predictions' standard deviation


@dataclass(frozen=True)
class Grid:
    """Points as matrix entries, missing last, with the share of the rows at each."""

    feature: Feature
    points: np.ndarray
    shares: np.ndarray
    levels_left_out: int = 0

    @property
    def values(self) -> list[Value]:
        return [self.feature.value(point) for point in self.points]

    def importance(self, curve: np.ndarray) -> float:
        """The curve's standard deviation over the data, averaged over outputs."""
        return float(arrays.weighted_sd(curve, self.shares).mean())

    def shapes(self, curve: np.ndarray, spread: float) -> list[Shape]:
        return [self._shape(output, spread) for output in curve.T]

    def _shape(self, curve: np.ndarray, spread: float) -> Shape:
        known = ~np.isnan(self.points) | self.feature.has_levels
        x, y = self.points[known], curve[known]
        if len(y) < 2 or np.ptp(y) <= _FLAT * spread + 1e-12 * np.abs(y).max():
            return "flat"
        if self.feature.has_levels:
            return "by level"
        off_line = np.abs(y - np.interp(x, x[[0, -1]], y[[0, -1]])).max()
        if len(x) > 2 and off_line <= 0.05 * np.ptp(y):
            return "linear"
        # Monotone if it never gives back more than a tenth of its range.
        if (np.maximum.accumulate(y) - y).max() <= 0.1 * np.ptp(y):
            return "rising"
        if (y - np.minimum.accumulate(y)).max() <= 0.1 * np.ptp(y):
            return "falling"
        return "complex"


def build(feature: Feature, seen: Distribution, most: int, given: list[str] | None = None) -> Grid:
    """Observed values only, so a whole number stays whole and missing is a point of its own."""
    distinct, left_out = seen.values, 0
    if given:
        points = np.unique([parse_value(feature, text) for text in given])
    elif len(distinct) <= most:
        points = distinct
    elif feature.has_levels:
        points, left_out = seen.commonest(most), len(distinct) - most
    else:
        points = np.unique(seen.quantiles(np.linspace(_TAILS, 1 - _TAILS, most)))
        if len(points) < 3:  # nearly all rows share one value
            points = np.union1d(points, distinct[np.linspace(0, len(distinct) - 1, 5).astype(int)])
    return over(feature, points, seen, left_out)


def over(feature: Feature, points: np.ndarray, seen: Distribution, left_out: int = 0) -> Grid:
    """A row between two points counts towards both, by its nearness."""
    mass = np.zeros(len(points))
    if feature.has_levels:
        by_level = np.bincount(seen.values.astype(int), seen.weights, len(feature.levels))
        mass = by_level[points.astype(int)]
    elif len(points):
        place = np.interp(seen.values, points, np.arange(len(points)))
        lower, size = place.astype(int), len(points) + 1
        upper_weights = seen.weights * (place - lower)
        mass += np.bincount(lower, seen.weights - upper_weights, size)[:-1]
        mass += np.bincount(lower + 1, upper_weights, size)[:-1]
    if seen.missing:
        points, mass = np.append(points, np.nan), np.append(mass, seen.missing)
    total = seen.weights.sum() + seen.missing
    mass = mass / total if mass.any() else np.full(len(mass), 1 / len(mass))
    return Grid(feature, points, mass, left_out)
