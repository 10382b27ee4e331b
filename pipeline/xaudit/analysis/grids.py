"""The values of a feature at which a model is probed, and summaries of the curve that results.

Partial dependence and its relatives set a feature to each point of a grid in turn, and record the
prediction. That gives a curve of shape [point, output], where an output is a class's probability
or the predicted number.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from xaudit.analysis.curve_parts import turns_of
from xaudit.core import arrays
from xaudit.data.parsing.user_values import parse_value
from xaudit.data.records import Feature, Value
from xaudit.data.summaries.distribution import Distribution

Shape = Literal["flat", "linear", "rising", "falling", "complex", "by level"]

# The reason that the report gives for a feature without a curve.
CONSTANT = "It has a single value in the explained rows."

# A grid leaves out this share of the rows at each end, so that outliers do not stretch the axis.
_TAIL_SHARE = 0.01
# If quantiles give fewer distinct points than this, nearly all rows share one value. The grid then
# gets some more points, which are evenly spaced among the distinct values.
_MIN_POINTS = 3
_ADDED_POINTS = 5

# A curve is flat if its range is within this share of the predictions' standard deviation.
_FLAT_SHARE = 0.1
LEAST_TURN = 0.05  # A wiggle within this share of it is no turn, even in a small effect.
_ROUNDING_ERROR = 1e-12  # This is relative to the curve's largest value.
# A curve is linear if it stays within this share of its range of the line between its ends.
_LINEAR_SHARE = 0.05


@dataclass(frozen=True)
class Grid:
    """The points at which one feature is probed."""

    feature: Feature
    points: np.ndarray  # Encoded as in `Rows.X`. If any row lacks a value, the last point is NaN.
    shares: np.ndarray  # The share of the rows' weight that each point stands for.
    levels_left_out: int = 0  # How many rare levels have no point.

    @property
    def values(self) -> list[Value]:
        """Return the points in the user's terms: numbers, levels, dates, or None for missing."""
        return [self.feature.value(point) for point in self.points]

    def importance(self, curve: np.ndarray) -> float:
        """Return the standard deviation of a curve over the data, averaged over the outputs."""
        return float(arrays.weighted_sd(curve, self.shares).mean())

    def shapes(self, curve: np.ndarray, spread: float) -> list[Shape]:
        """Return the shape of a curve for each output.

        `spread` is the standard deviation of the model's predictions, against which a curve may
        count as flat.
        """
        return [self._shape(output_curve, spread) for output_curve in curve.T]

    def _shape(self, curve: np.ndarray, spread: float) -> Shape:
        """Return the shape of one output's curve [point]."""
        # A missing value has no place among numbers, but among levels it is just one more.
        is_on_axis = ~np.isnan(self.points) | self.feature.has_levels
        x = self.points[is_on_axis]
        y = curve[is_on_axis]
        if len(y) < 2:
            return "flat"
        y_range = np.ptp(y)
        if y_range <= _FLAT_SHARE * spread + _ROUNDING_ERROR * np.abs(y).max():
            return "flat"
        if self.feature.has_levels:
            return "by level"
        straight_line = np.interp(x, x[[0, -1]], y[[0, -1]])
        # Two points always lie on a line, so they are only called rising or falling.
        if len(x) > 2 and np.abs(y - straight_line).max() <= _LINEAR_SHARE * y_range:
            return "linear"
        if turns_of(y, LEAST_TURN * spread):
            return "complex"
        return "rising" if y[-1] > y[0] else "falling"


def build(
    feature: Feature, distribution: Distribution, max_points: int, given: list[str] | None = None
) -> Grid:
    """Return a grid of the user's `given` values, or else of values that the feature takes.

    These are all its distinct values if there are at most `max_points`, and otherwise its commonest
    levels or evenly spaced quantiles. No value is interpolated, so whole numbers stay whole.
    """
    levels_left_out = 0
    if given:
        points = np.unique([parse_value(feature, text) for text in given])
    elif len(distribution.values) <= max_points:
        points = distribution.values
    elif feature.has_levels:
        points = distribution.commonest(max_points)
        levels_left_out = len(distribution.values) - max_points
    else:
        points = _quantile_points(distribution, max_points)
    return over(feature, points, distribution, levels_left_out)


def over(
    feature: Feature, points: np.ndarray, distribution: Distribution, levels_left_out: int = 0
) -> Grid:
    """Return a grid over these sorted points, with one more for missing values if there are any."""
    if feature.has_levels:
        levels = distribution.values.astype(int)
        weight_by_level = np.bincount(levels, distribution.weights, len(feature.levels))
        weights = weight_by_level[points.astype(int)]
    else:
        weights = _weights_at_numbers(points, distribution)
    if distribution.missing:
        points = np.append(points, np.nan)
        weights = np.append(weights, distribution.missing)
    if weights.any():
        shares = weights / (distribution.weights.sum() + distribution.missing)
    else:  # The user has asked only for levels that no row has.
        shares = np.full(len(weights), 1 / len(weights))
    return Grid(feature, points, shares, levels_left_out)


def _quantile_points(distribution: Distribution, max_points: int) -> np.ndarray:
    """Return the distinct values among evenly spaced quantiles, topped up if they are too few."""
    # The inner points are the edges of ALE's bins, so that the two curves can be compared there.
    tail = min(_TAIL_SHARE, 0.5 / max_points)
    probabilities = np.clip(np.linspace(0, 1, max_points), tail, 1 - tail)
    points = np.unique(distribution.quantiles(probabilities))
    if len(points) >= _MIN_POINTS:
        return points
    positions = np.linspace(0, len(distribution.values) - 1, _ADDED_POINTS).astype(int)
    return np.union1d(points, distribution.values[positions])


def _weights_at_numbers(points: np.ndarray, distribution: Distribution) -> np.ndarray:
    """Return the rows' weight at each point.

    A row between two points counts towards both, and more towards the nearer one.
    """
    if not len(points):
        return np.zeros(0)
    # A value halfway between the points 2 and 3 has the position 2.5.
    positions = np.interp(distribution.values, points, np.arange(len(points)))
    point_below = positions.astype(int)
    weight_above = distribution.weights * (positions - point_below)
    weight_below = distribution.weights - weight_above
    # A row at the last point gives a weight of 0 to a bin beyond it, which is then cut off.
    bins = len(points) + 1
    weights = np.bincount(point_below, weight_below, bins)
    weights += np.bincount(point_below + 1, weight_above, bins)
    return weights[:-1]
