"""Learns, by probing, how a Pipeline's transformers turn features into the inputs of its trees.

The compiled code in `models.trees` needs each split restated on one of the user's features.
Transformers may run any code, so they are treated as a black box, and fed made-up rows.

`InputTables` has each input at all values that its feature has in the data. Between a number's
values, the grid is refined here until each place is located at which an input crosses a split
threshold. Such a crossing is located to the decimals that the data has.

The result divides each feature into intervals, within which all trees take the same paths.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaudit.core import arrays
from xaudit.models import probing
from xaudit.models.predictor import RowFunction
from xaudit.models.probing import Probes
from xaudit.models.trees.binned import InputSource
from xaudit.models.trees.flat import ZERO, Ensemble, Unsupported
from xaudit.models.wrapped.input_tables import InputTables

_POINTS_OVER_RANGE = 4096  # The first refinement spreads this many over a feature's whole range.
_POINTS_PER_CROSSING = 16  # Each later one puts this many between two points around a crossing.
_MAX_NEW_POINTS = 2**22  # If a feature needs more in one refinement, there is no fast path.


@dataclass(frozen=True)
class ConstantIntervals:
    """The closed intervals of one feature within which the trees are known not to change."""

    lows: np.ndarray  # in rising order
    highs: np.ndarray
    integers_only: bool  # whether only the whole numbers in them were probed
    includes_missing: bool  # whether a missing value was probed

    def contain(self, values: np.ndarray) -> np.ndarray:
        """Return for each value whether the probes have shown what the trees do with it."""
        interval = np.searchsorted(self.highs, values)
        # A value above the last interval is compared with NaN, and so lies in none.
        is_inside = np.append(self.lows, np.nan)[interval] <= values
        if self.integers_only:
            is_inside &= values == np.round(values)
        if self.includes_missing:
            is_inside |= np.isnan(values)
        return is_inside


class _Curve(NamedTuple):
    """The inputs that are made from one feature, at some of its values."""

    points: np.ndarray  # the feature's values, in rising order and without NaN
    inputs: np.ndarray  # [point, input of this feature]


class InputMap:
    """How each input of an ensemble follows from one feature.

    `prepare` turns rows [row, feature] into the inputs [row, input] that the ensemble splits on.
    The constructor raises Unsupported if an input depends on several features.
    """

    sources: list[InputSource]  # by input: its value in each interval or level of its feature
    intervals: dict[int, ConstantIntervals]  # by feature: where the `sources` are known to hold

    def __init__(
        self, ensemble: Ensemble, prepare: RowFunction, probes: Probes, stated_features: np.ndarray
    ) -> None:
        self._prepare = prepare
        self._probes = probes
        self._features = probes.schema.columns
        self._base_row = probes.real_rows[0]

        input_tables = InputTables(prepare, probes, stated_features)
        self.untraced_inputs = input_tables.untraced_inputs
        input_count = len(input_tables.feature_of_input)
        self._tabulate = input_tables.tabulate
        self._inputs_of = input_tables.inputs_of
        self._tables = input_tables.tables
        self._thresholds = _split_thresholds(ensemble, input_count)

        self._present_values = {
            feature: values[~np.isnan(values)] for feature, values in enumerate(probes.values)
        }
        refined_curves = self._refine(self._continuous_curves())
        self.intervals = {}
        source_of_input: dict[int, InputSource] = {}
        for feature in range(len(self._features)):
            if feature in self._inputs_of:
                source_of_input |= self._map_feature(feature, refined_curves.get(feature))
            else:
                # The trees ignore this feature, at least over the range that was probed.
                values = self._present_values[feature]
                self.intervals[feature] = self._make_intervals(feature, values[:1], values[-1:])
        self.sources = [source_of_input[column] for column in range(input_count)]

    def _curve_in_data(self, feature: int) -> _Curve:
        """Return the feature's inputs at its values in the data, other than a missing one."""
        points = self._present_values[feature]
        return _Curve(points, self._tables[feature][: len(points)])

    def _continuous_curves(self) -> dict[int, _Curve]:
        """Return the curves of the features that can also take values between the data's."""
        coded_features = probing.features_taken_as_codes(
            self._probes.schema, self._prepare, self._base_row, self._present_values
        )
        return {
            feature: self._curve_in_data(feature)
            for feature in self._inputs_of
            if not self._features[feature].has_levels and feature not in coded_features
        }

    def _crossings(self, feature: int, curve: _Curve) -> np.ndarray:
        """Return for each pair of neighbouring points whether a split lies between their inputs."""
        is_crossing = np.zeros(len(curve.points[1:]), bool)
        for column, values in zip(self._inputs_of[feature], curve.inputs.T):
            thresholds_below = np.searchsorted(self._thresholds[column], values)
            bins = np.where(np.isnan(values), -1, thresholds_below)  # NaN has a bin of its own.
            is_crossing |= bins[1:] != bins[:-1]
        return is_crossing

    def _refine(self, curves: dict[int, _Curve]) -> dict[int, _Curve]:
        """Return the curves with more points, so that every crossing is located exactly.

        That is so once no number with the feature's decimals lies between the points around it.
        """
        curves = dict(curves)
        # An input may cross a threshold and return between two values of the data. So the first
        # points are spread over the whole range, and not only around the known crossings.
        new_points = {
            feature: self._points_between(
                feature, curve, curve.points[:1], curve.points[-1:], _POINTS_OVER_RANGE
            )
            for feature, curve in curves.items()
        }
        while True:
            for feature, inputs in self._tabulate(new_points).items():
                curves[feature] = _merge(curves[feature], _Curve(new_points[feature], inputs))
            new_points = {
                feature: self._points_at_crossings(feature, curve)
                for feature, curve in curves.items()
            }
            largest_count = max((len(points) for points in new_points.values()), default=0)
            if largest_count == 0:
                return curves
            if largest_count > _MAX_NEW_POINTS:
                raise Unsupported("its preprocessing is too irregular for xaudit to trace")

    def _points_at_crossings(self, feature: int, curve: _Curve) -> np.ndarray:
        """Return new points between the neighbours around each of the curve's crossings."""
        is_crossing = self._crossings(feature, curve)
        lows = curve.points[:-1][is_crossing]
        highs = curve.points[1:][is_crossing]
        return self._points_between(feature, curve, lows, highs, _POINTS_PER_CROSSING)

    def _points_between(
        self, feature: int, curve: _Curve, lows: np.ndarray, highs: np.ndarray, count: int
    ) -> np.ndarray:
        """Return up to `count` points strictly between each low and its high, in rising order.

        The points have the feature's decimals, and are not on the curve yet.
        """
        # A tick is a step in the feature's last decimal, such as a cent.
        ticks_per_unit = 10.0 ** self._features[feature].decimals
        first_ticks = arrays.first_tick(np.nextafter(lows, np.inf), ticks_per_unit)
        # The last tick below a high is the mirror image of the first tick above its negative.
        last_ticks = -arrays.first_tick(np.nextafter(-highs, np.inf), ticks_per_unit)
        has_room = first_ticks <= last_ticks
        ticks = np.linspace(first_ticks, last_ticks, count)[:, has_room].round()
        points = np.unique(ticks) / ticks_per_unit + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        return np.setdiff1d(points, curve.points)

    def _map_feature(self, feature: int, refined: _Curve | None) -> dict[int, InputSource]:
        """Set the feature's `intervals`, and return the source of each of its inputs.

        A `refined` curve has an interval from each crossing to the next. Without one, the feature
        holds levels or codes, and each of its values is an interval by itself.
        """
        curve = refined or self._curve_in_data(feature)
        is_first_in_interval = np.ones(len(curve.points), bool)
        is_last_in_interval = np.ones(len(curve.points), bool)
        if refined:
            is_crossing = self._crossings(feature, curve)
            is_first_in_interval[1:] = is_crossing
            is_last_in_interval[:-1] = is_crossing
        lows = curve.points[is_first_in_interval]
        highs = curve.points[is_last_in_interval]
        self.intervals[feature] = self._make_intervals(feature, lows, highs)

        by_bin = self._inputs_by_bin(feature, _Curve(lows, curve.inputs[is_first_in_interval]))
        edges = None if self._features[feature].has_levels else highs[:-1]
        return {
            int(column): InputSource(feature, values, edges=edges)
            for column, values in zip(self._inputs_of[feature], by_bin.T)
        }

    def _inputs_by_bin(self, feature: int, by_interval: _Curve) -> np.ndarray:
        """Return the feature's inputs [bin, input], with NaN for a bin that was never probed.

        Bin 0 is for a missing value. The others are for the level codes or the intervals, in order.
        """
        if self._features[feature].has_levels:
            bin_count = len(self._features[feature].levels)
            positions = by_interval.points.astype(int)
        else:
            bin_count = max(len(by_interval.points), 1)
            positions = np.arange(len(by_interval.points))
        by_bin = np.full((1 + bin_count, len(self._inputs_of[feature])), np.nan)
        by_bin[1 + positions] = by_interval.inputs
        if self._has_missing(feature):
            by_bin[0] = self._tables[feature][-1]  # NaN is the last of a feature's values.
        return by_bin

    def _make_intervals(
        self, feature: int, lows: np.ndarray, highs: np.ndarray
    ) -> ConstantIntervals:
        integers_only = self._features[feature].integer
        return ConstantIntervals(lows, highs, integers_only, self._has_missing(feature))

    def _has_missing(self, feature: int) -> bool:
        return len(self._present_values[feature]) < len(self._probes.values[feature])


def _merge(first: _Curve, second: _Curve) -> _Curve:
    """Return one curve with the points of both, in rising order."""
    points = np.append(first.points, second.points)
    order = np.argsort(points)
    return _Curve(points[order], np.vstack([first.inputs, second.inputs])[order])


def _split_thresholds(ensemble: Ensemble, input_count: int) -> list[np.ndarray]:
    """Return for each input the sorted values just above which some split changes its side."""
    columns = np.concatenate([tree.column for tree in ensemble.trees])
    thresholds = np.concatenate([tree.threshold for tree in ensemble.trees])
    by_input = [[thresholds[columns == column]] for column in range(input_count)]
    for tree in ensemble.trees:
        # A category code, and the band of values that count as zero, each have two edges.
        for node, codes in tree.listed.items():
            by_input[tree.column[node]] += [codes, np.nextafter(codes, -np.inf)]
        for node in tree.zero_is_missing:
            by_input[tree.column[node]].append(np.array([np.nextafter(-ZERO, -1), ZERO]))
    return [np.unique(np.concatenate(parts)) for parts in by_input]
